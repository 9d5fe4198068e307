"""Putting a call to a person, and the ways in which their yes can last."""

import json
import os
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from lamarck.core.errors import LamarckError
from lamarck.core.gate import require_yes
from lamarck.core.messages import Json
from lamarck.core.session import Approval, Choice, Lasting, Session, is_owner
from lamarck.core.tools import Tool, show_arguments
from lamarck.guard.permissions.decisions import Decisions
from lamarck.guard.permissions.places import OUTSIDE, SECRET, Places
from lamarck.guard.permissions.rules import Tier, Verdict
from lamarck.guard.sandbox import sandbox

EDITS = "edits"  # the key of a lasting yes to every tool that only writes a file
IN_SANDBOX = "run it in the sandbox (no network; it can change only the workspace, and not .git)"


@dataclass
class Question:
    """One call that needs a yes."""

    tool: Tool
    arguments: Json
    session: Session
    verdict: Verdict  # an answer may change it
    places: Places
    decisions: Decisions
    tell: Callable[[str, Session], None]

    def ask(self, *, can_be_sandboxed: bool) -> str:
        """How the call came to be approved. Raises if it was not."""
        verdict, reason = self.verdict, str(self.verdict)
        if any(part.tier == Tier.SANDBOX for part in verdict.parts):
            reason += ". A yes runs all of it outside the sandbox"
        # A job was given its tools for the workspace, so its yes must not open the rest of the disk.
        in_person = verdict.always_ask or bool(self._outside())
        approval = Approval(self.tool.spec.name, self._preview(), reason, always_ask=in_person)
        choices = []
        if is_owner(self.session) and not verdict.always_ask:
            (keys, covers, label), prefixes = self._reach(approval.preview), self._prefixes()
            grants = [self._granted(_starts(prefix)) for prefix in prefixes]
            if number := self._granted(keys) or (grants and all(grants) and grants[-1]):
                return f"grant {number}"
            approval = replace(approval, covers=covers, remember=partial(self._save, keys[0], covers, label))
            if new := [prefix for prefix, grant in zip(prefixes, grants, strict=True) if not grant]:
                choices.append(
                    Choice("prefix", f"always, for {_like(*new)}, here", partial(self._save_prefixes, new))
                )
        if can_be_sandboxed and not verdict.reads_only and not sandbox.unavailable(self.places.workspace):
            choices.append(Choice("sandbox", IN_SANDBOX, self._confine))
        require_yes(replace(approval, choices=tuple(choices)), self.session, f" (--yes approves). {verdict}.")
        return "sandboxed" if self.verdict.tier == Tier.SANDBOX else "approved"

    def _reach(self, preview: str) -> tuple[list[str], str, str]:
        """How far a lasting yes goes: the keys that would cover this call, in words, and as it is listed."""
        name = self.tool.spec.name
        if path := self._outside():
            folder = path if os.path.isdir(path) else path.parent  # noqa: PTH112 (this one never raises)
            if not Path.home().resolve().is_relative_to(folder):
                keys = [_key("read", str(one)) for one in (folder, *folder.parents)]
                return keys, f"reading in {folder}", f"reading in {folder}"
        if self.tool.writes_file:
            return [EDITS, name], "edits to files in this workspace", "edits to files in this workspace"
        if name.startswith("mcp__"):
            return [name], f"every {name} call in this workspace", f"every {name} call in this workspace"
        fixed = {key: value for key, value in self.arguments.items() if key != "timeout"}
        return (
            [_key(name, fixed, preview)],
            "this exact call, here",
            f"{name}: {brief(self.tool, self.arguments)}",
        )

    def _granted(self, keys: Sequence[str]) -> int | None:
        place, within = self.places.workspace, conversation(self.session)
        return next(filter(None, (self.decisions.granted(key, place, within) for key in keys)), None)

    def _prefixes(self) -> list[list[str]]:
        if self.tool.spec.name != "bash":
            return []
        from lamarck.guard.permissions.prefixes import prefixes_of  # it loads the parser

        return prefixes_of(self.arguments["command"], self.places)

    def _outside(self) -> Path | None:
        """What a file tool would read outside the workspace."""
        parts = self.verdict.parts if self.tool.reads_files else ()
        return next((Path(part.subject) for part in parts if part.reason == OUTSIDE), None)

    def _save(self, key: str, covers: str, label: str, lasting: Lasting) -> None:
        within = "" if lasting == "always" else conversation(self.session)
        number = self.decisions.grant(key, label, self.places.workspace, within)
        span = "from now on" if lasting == "always" else "for this conversation"
        self.tell(f"Allowed {span}: {covers}. [lamarck permissions revoke {number}]", self.session)

    def _save_prefixes(self, prefixes: list[list[str]]) -> None:
        for prefix in prefixes:
            self._save(_starts(prefix)[0], _like(prefix), _like(prefix), "always")

    def _confine(self) -> None:
        self.verdict = replace(self.verdict, tier=Tier.SANDBOX)

    def _preview(self) -> str:
        """What cannot work fails before anyone is asked, unless the reason would tell of a secret's text."""
        try:
            return self.tool.preview(self.arguments, self.session)
        except LamarckError:
            if any(part.reason == SECRET for part in self.verdict.parts):
                return show_arguments(self.arguments, self.session)
            raise


def brief(tool: Tool, arguments: Json) -> str:
    if tool.spec.name == "bash" or tool.writes_file:
        return str(arguments.get("command") or arguments.get("path", ""))
    return ", ".join(f"{key}={value}" for key, value in arguments.items())


def conversation(session: Session) -> str:
    """A sub-agent has a session of its own, but works within the user's conversation."""
    return session.spans[0].session if session.spans else session.id


def _starts(prefix: Sequence[str]) -> list[str]:
    """The keys that cover a prefix, its own first."""
    return [_key("prefix", *prefix[:length]) for length in range(len(prefix), 0, -1)]


def _like(*prefixes: Sequence[str]) -> str:
    return "commands that start with " + " or ".join(f"`{shlex.join(prefix)}`" for prefix in prefixes)


def _key(*parts: object) -> str:
    return json.dumps(parts, sort_keys=True, default=str)
