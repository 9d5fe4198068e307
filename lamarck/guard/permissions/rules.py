"""The four tiers, and the rules by which a user puts a call in one.

A rule that holds the agent back is matched generously, and a rule that lets it go is matched strictly. So
`bash(git push)` under `deny` also stops `/usr/bin/git -C .. push`, and under `allow` it does not admit it.
"""

import re
import shlex
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from pydantic import Field, field_validator

from lamarck.guard.hooks import claude_code
from lamarck.storage.config import Settings
from lamarck.storage.text import shorten

RULE = re.compile(r"([\w*.-]+)(?:\((.*)\))?", re.DOTALL)
FORMS = "a tool's name, bash(git push), read(secrets) or write(docs/*.md)"
WILDCARDS = {"**/": "(?:.*/)?", "*": "[^/]*", "?": "[^/]"}


class Tier(IntEnum):
    """Ordered, so that the strictest of several is their `max`."""

    ALLOW = 0
    SANDBOX = 1
    ASK = 2
    DENY = 3


@dataclass(frozen=True)
class Verdict:
    tier: Tier
    reason: str
    subject: str = ""  # the part of the call that it is about
    always_ask: bool = False  # a question for a person each time, which no earlier yes can answer
    reads_only: bool = False  # in the SANDBOX tier, that is made sure of: the workspace is read-only there
    may_only_look: bool = False  # it must not get a writable workspace by standing beside a build
    moot: bool = False  # a question that need not be asked if the whole command runs in the sandbox
    confined: bool = False  # it only reads, but among secret files, which the sandbox has to hide from it
    repositories: tuple[Path, ...] = ()  # where it runs git, whose settings must not start a program
    parts: tuple["Verdict", ...] = ()

    def __str__(self) -> str:
        subject = shorten(" ".join(self.subject.split()), 60)
        return f"`{subject}` {self.reason}" if subject else self.reason


def strictest(verdicts: Sequence[Verdict]) -> Verdict:
    worst = max(verdicts, key=lambda verdict: (verdict.tier, verdict.always_ask, not verdict.reads_only))
    reads_only = all(verdict.reads_only for verdict in verdicts)
    if worst.tier >= Tier.ASK:  # after a yes, nothing restrains the other parts
        reads_only &= not any(
            one.tier == Tier.SANDBOX or one.repositories or one.confined for one in verdicts
        )
    confined = reads_only and any(verdict.confined for verdict in verdicts)
    folders = tuple(dict.fromkeys(folder for verdict in verdicts for folder in verdict.repositories))
    return replace(
        worst, reads_only=reads_only, confined=confined, repositories=folders, parts=tuple(verdicts)
    )


@dataclass(frozen=True)
class Rule:
    tier: Tier
    text: str
    name: str
    words: tuple[str, ...] = ()  # of a command, or the one pattern of a path

    @staticmethod
    def parse(tier: Tier, text: str) -> "Rule":
        found = RULE.fullmatch(text.strip())
        name, inside = (found[1].lower(), found[2]) if found else ("", None)
        if name in ("read", "write"):
            return Rule(tier, text, name, (_path_pattern(inside or "*", text),))
        if not name or (inside is not None and name != "bash"):
            raise ValueError(f"{text!r} is not a rule. Write {FORMS}")
        try:
            # A rule pasted from a web page may hold no-break spaces, and would then match nothing.
            words = shlex.split(re.sub(r"\s", " ", inside).removesuffix(":*")) if inside else []
        except ValueError:
            raise ValueError(f"{text!r} has a quote that is never closed") from None
        if inside is not None and (not inside.strip() or {"|", "&&", "||", ";", ">"} & set(words)):
            raise ValueError(f"{text!r} must name one command, as in bash(git push). Give each its own rule")
        return Rule(tier, text, name, tuple(words[:-1] if words[-1:] == ["*"] else words))

    def verdict(self, subject: str) -> Verdict:
        reason = f"matches the {self.tier.name.lower()} rule {self.text}"
        return Verdict(self.tier, reason, subject, always_ask=self.tier == Tier.ASK)

    def names_tool(self, tool: str) -> bool:
        is_alias = self.tier >= Tier.ASK and self.text.strip() in claude_code.TOOLS.get(tool, ())
        return not self.words and (is_alias or fnmatchcase(tool.lower(), self.name))

    def names_command(self, argv: Sequence[str]) -> bool:
        if self.name != "bash" or not self.words or not argv:
            return False
        if self.tier < Tier.ASK:
            return len(argv) >= len(self.words) and all(map(fnmatchcase, argv, self.words))
        program, *wanted = self.words
        if not fnmatchcase(program_name(argv[0]), program_name(program)):
            return False
        letters = {letter for word in argv if _is_short(word) for letter in word}  # -rf is -f -r
        rest = iter(argv[1:])
        return all(
            set(want) <= letters
            if _is_short(want)
            else any(fnmatchcase(word.partition("=")[0], want) or word == want for word in argv)
            if want.startswith("--")
            else any(fnmatchcase(word, want) for word in rest)
            for want in wanted
        )

    def names_path(self, access: str, path: Path, workspace: Path) -> bool:
        """A folder stands for all that is in it."""
        if self.name != access or not path.is_relative_to(workspace):
            return False
        wanted, name = self.words[0], path.relative_to(workspace).as_posix()
        if self.tier >= Tier.ASK:  # to macOS, é is one name whether it is one character or two
            wanted, name = (unicodedata.normalize("NFC", text) for text in (wanted, name))
        pieces = re.split(r"(\*\*/|\*|\?)", wanted)
        pattern = "".join(WILDCARDS.get(piece) or re.escape(piece) for piece in pieces)
        flags = re.DOTALL | (re.IGNORECASE if self.tier >= Tier.ASK else 0)  # macOS ignores case
        return bool(re.fullmatch(f"{pattern}(?:/.*)?", name, flags))

    def existing(self, access: str, workspace: Path) -> list[Path]:
        """What a path rule names just now."""
        if self.name != access:
            return []
        spellings = dict.fromkeys(unicodedata.normalize(form, self.words[0]) for form in ("NFC", "NFD"))
        return [path for pattern in spellings for path in workspace.glob(pattern.replace("[", "[[]"))]


class PermissionSettings(Settings):
    table = "permissions"
    deny: list[str] = Field([], description=f"Calls to refuse, even with --yes. Each rule is {FORMS}.")
    ask: list[str] = Field([], description="Calls that need your approval every time.")
    sandbox: list[str] = Field([], description="Commands that run without approval, in the sandbox.")
    allow: list[str] = Field([], description="Calls that run without approval, and with all your rights.")

    @field_validator("deny", "ask", "sandbox", "allow")
    @classmethod
    def _readable(cls, texts: list[str]) -> list[str]:
        for text in texts:
            Rule.parse(Tier.ALLOW, text)
        return texts

    def rules(self) -> list[Rule]:
        """Strictest first, so the first that matches decides."""
        return [
            Rule.parse(tier, text) for tier in reversed(Tier) for text in getattr(self, tier.name.lower())
        ]


def holding_back(rules: Iterable[Rule]) -> list[Rule]:
    return [rule for rule in rules if rule.tier >= Tier.ASK]


def program_name(word: str) -> str:
    return word.rpartition("/")[2].lower().removesuffix(".exe")


def _is_short(word: str) -> bool:
    return bool(re.fullmatch(r"-[a-zA-Z]+", word))


def _path_pattern(inside: str, text: str) -> str:
    path = PurePosixPath(inside.strip().replace("\\", "/"))
    parts = [*path.parts[:-1], "*"] if path.name == "**" else path.parts
    if path.is_absolute() or {"..", "~"} & set(parts) or any("**" in p and p != "**" for p in parts):
        raise ValueError(f"{text!r} must be a path inside the workspace, such as secrets or **/*.pem")
    return "/".join(parts) or "*"
