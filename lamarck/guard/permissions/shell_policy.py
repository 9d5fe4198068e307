"""The tier of a shell command is the strictest tier of anything in it.

Each part is looked at twice. First for reasons to hold it back, wherever they may hide. Then for a reason to
let it run, which must be plain to see. If one part gets the sandbox then all of them do, and there a variable
or a loop is no reason to ask. Nothing here runs any of it, or changes anything.
"""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from glob import iglob
from itertools import islice
from pathlib import Path

from lamarck.core.errors import LamarckError
from lamarck.guard.permissions import unasked_git
from lamarck.guard.permissions.forbidden import DISK, FORK_BOMB, forbidden
from lamarck.guard.permissions.places import NOT_YOURS, OBEYED, Places
from lamarck.guard.permissions.programs import (
    BLIND,
    OF_THE_MACHINE,
    READERS,
    RUNNERS,
    look_up,
    operands,
    sure_operands,
)
from lamarck.guard.permissions.rules import Tier, Verdict, holding_back, program_name, strictest
from lamarck.guard.permissions.sandboxed import FILTERS, Purpose, purpose_of
from lamarck.guard.permissions.shell_syntax import (
    IN_BACKGROUND,
    MISSPACED,
    UNREADABLE,
    SimpleCommand,
    Word,
    loose_commands,
    parse,
)
from lamarck.guard.sandbox.seals import git_folders
from lamarck.guard.sandbox.survey import real
from lamarck.storage import safe_git
from lamarck.tools import worktree_env

MAX_CHARS = 100_000
MAX_PARTS = 1_000
MAX_MATCHES = 2_000  # of one wildcard
MAX_WILD_LEVELS = 3  # */*/*/* could walk the whole disk before anyone is asked
MAX_FOLDERS = 16
MAX_LOOSE_WORDS = 40  # how far past a program's name we look for its arguments, in text we cannot parse
OUTSIDE = "NO_SANDBOX"
ONLY_ALONE = "is safe only in a command that does nothing but read"
ASKS_TO_LEAVE = re.compile(rf"\b(?:env|export) {OUTSIDE}=|^{OUTSIDE}=\w+\s*[;&\n]")
LEAVES = "is to run outside the sandbox"
UNKNOWN = "is not a command that I know to be harmless"
PLANTED = "would run a file from the workspace, not the system's program"
DESCRIBES = "only describes the machine"
NOT_TOGETHER = "would not work in the sandbox, which the rest of the command needs"
BUILT_IN = ("set", "sleep", "exit", "read", "type", ":")  # they do nothing to a file
UNNAMED = "would print a file without naming it, so it may hold secrets"
HARMLESS_VARIABLES = {"CI", "LANG", "LC_ALL", "NO_COLOR", "TZ", "RUST_BACKTRACE", "PYTHONUNBUFFERED"}


def judge(command: str, places: Places) -> Verdict:
    if len(command) > MAX_CHARS:
        return Verdict(Tier.DENY, f"Over {MAX_CHARS:,} characters is too much to check. Split it up")
    reading = CommandAnalysis(command, places)
    verdict = _together(list(dict.fromkeys(reading.verdicts())))
    if verdict.tier == Tier.ALLOW and not verdict.reads_only and not reading.blanket:
        # A rule admits the rest, which must run as it is. But then nothing would restrain this part.
        for part in verdict.parts:
            if part.confined or (part.repositories and not reading.admits_git):
                return strictest([*verdict.parts, Verdict(Tier.ASK, ONLY_ALONE, part.subject)])
    if verdict.tier == Tier.ASK and not verdict.always_ask and (inner := _given_to_a_shell(command)):
        return found if (found := judge(inner, places)).tier == Tier.SANDBOX else verdict
    return verdict


def held_back(command: str, places: Places) -> list[Verdict]:
    """What the user's `bash(...)` rules have against a command that another tool would run."""
    reading = CommandAnalysis(command, places)
    runs = (words[start:] for words in loose_commands(command) for start in range(len(words)))
    return [verdict for words in runs for verdict in reading.denied(words)]


class CommandAnalysis:
    def __init__(self, command: str, places: Places) -> None:
        self.command = command
        self.places = places
        self.folders = [places.workspace]  # a `cd` may fail, so each adds to the places where we might be
        self.blanket = next((rule for rule in places.rules if rule.names_tool("bash")), None)
        self.admits_git = False  # a rule lets git run here, settings and all
        self.scratch: set[str] = set()  # files in /tmp that it writes for its own use

    def verdicts(self) -> Iterator[Verdict]:
        script = parse(self.command)
        if script.too_much:
            yield Verdict(Tier.DENY, "So many pipes, or such nesting, is too much to check. Split it up")
            return
        if len(script.parts) + len(script.reads) + len(script.writes) > MAX_PARTS:
            yield Verdict(Tier.DENY, f"Over {MAX_PARTS:,} commands is too much to check. Split it up")
            return
        hides_more = bool(script.puzzles)
        self.scratch = {word.text for word in script.writes if self.is_scratch(word.text)}
        for part in script.parts:
            known = self.known(part)
            yield self.leave(part, known)
            yield from self.limits(part, known)
            hides_more |= known.tier != Tier.ALLOW and _runs_its_arguments(part)
        for word in script.reads:
            yield from self.reading(word.text)
        for word in script.writes:
            yield from self.writing(word.text)
        for text, why in script.puzzles:
            unsure = why in (UNREADABLE, MISSPACED)  # as tree-sitter is about many an ordinary here-document
            moot = "<<" in text if unsure else why != IN_BACKGROUND
            yield self.unless_blanket(Verdict(Tier.ASK, why, text, moot=moot, may_only_look=unsure))
        if ASKS_TO_LEAVE.search(self.command):
            yield Verdict(Tier.ASK, LEAVES, self.command)
        if hides_more:
            yield from self.hidden()
        if self.blanket and self.blanket.tier >= Tier.ASK:
            yield self.blanket.verdict("bash")
        if not script.parts:
            yield Verdict(Tier.ALLOW, "It runs no program", reads_only=True)

    def known(self, part: SimpleCommand) -> Verdict:
        """What our own tables make of one part."""

        def ask(reason: str, *, moot: bool = False, may_only_look: bool = False) -> Verdict:
            return Verdict(Tier.ASK, reason, part.text, moot=moot, may_only_look=may_only_look)

        argv, unclear = self.argv(part), self.unclear(part)
        if OUTSIDE in part.variables or not argv or part.words[0].glob or not part.words[0].fixed:
            return ask(unclear)
        if not unclear and argv[0] == "cd" and len(argv) == 2 and not re.search(r"^-|^$|\.\.", argv[1]):
            return Verdict(Tier.ALLOW, "changes folder", part.text, reads_only=True)
        purpose = purpose_of(argv, self.scratch)
        if found := look_up(READERS, argv):
            if unclear and purpose is not Purpose.REPORTS:  # by itself, `echo $X` is about the real machine
                return ask(unclear, moot=argv[0] != "git", may_only_look=found[0].opens)
            if not (doubt := unclear or found[0].objection(found[1]) or self.doubt(part, argv)):
                folders = tuple(self.folders) if argv[0] == "git" and argv[1] != "--version" else ()
                reason = DESCRIBES if look_up(OF_THE_MACHINE, argv) else "only reads"
                return Verdict(Tier.ALLOW, reason, part.text, reads_only=True, repositories=folders)
            if purpose is None or (doubt == PLANTED and purpose is not Purpose.REPORTS):
                return ask(doubt)
        if purpose:
            reads_only, looks = purpose is not Purpose.BUILDS, purpose is Purpose.LOOKS
            return Verdict(Tier.SANDBOX, purpose.value, part.text, reads_only=reads_only, may_only_look=looks)
        tidies = argv[0] == "rm" and set(operands(argv[1:])) <= self.scratch
        return ask(unclear or UNKNOWN, moot=tidies or argv[0] in BUILT_IN)

    def argv(self, part: SimpleCommand) -> list[str]:
        argv = _unwrapped([name for word in part.words for name in self.expanded(word)])
        if (
            argv[:2] == ["git", "-C"]
            and argv[3:]
            and set(map(real, self.paths(argv[2]))) == {self.folders[0]}
        ):
            return _unwrapped(["git", *argv[3:]])  # it names the folder that it is in
        return argv

    def doubt(self, part: SimpleCommand, argv: Sequence[str]) -> str:
        """About a program that only reads, with options that are harmless."""
        if any(map(self.is_planted, {"bash", argv[0], part.words[0].text})):
            return PLANTED
        if argv[0] == "diff" and any(map(os.path.isdir, self.paths(*argv[1:]))):
            return "would follow the links in a folder"
        return ""

    def unclear(self, part: SimpleCommand) -> str:
        if OUTSIDE in part.variables:
            return LEAVES
        if not HARMLESS_VARIABLES.issuperset(part.variables):
            return "sets a variable, which can change what a program does"
        if not part.words or part.words[0].glob or not all(word.fixed for word in part.words):
            return "has words that are known only when it runs"
        if any(_is_too_wild(word) or len(self.expanded(word)) > MAX_MATCHES for word in part.words):
            return "names too many files to check"
        return ""

    def leave(self, part: SimpleCommand, known: Verdict) -> Verdict:
        """A rule of the user's comes before our tables."""
        argv = _unwrapped([word.text for word in part.words])
        for rule in self.places.rules:
            if rule.tier < Tier.ASK and rule.names_command(argv):
                self.admits_git |= argv[0] == "git"
                return known if self.unclear(part) else _by(rule.verdict(part.text), known)
        return known if OUTSIDE in part.variables else self.unless_blanket(known)

    def unless_blanket(self, verdict: Verdict) -> Verdict:
        """A rule that says just `bash` is about every command, even one that we do not understand."""
        if self.blanket and self.blanket.tier < Tier.ASK:
            return _by(self.blanket.verdict(verdict.subject), verdict)
        return verdict

    def limits(self, part: SimpleCommand, known: Verdict) -> Iterator[Verdict]:
        argv = [name for word in part.words for name in self.expanded(word)]
        for spelling in ([word.text for word in part.words], _unwrapped(argv)):
            yield from self.denied(spelling, surely=True)
        plain = self.argv(part)
        if known.tier == Tier.ALLOW or (known.tier == Tier.SANDBOX and plain[0] in FILTERS):
            usage, rest = look_up(READERS, plain) or (None, plain[1:])
            searching = plain[0] == "rg" or _is_recursive_grep(plain)
            names = operands(rest) if usage is None or usage.opens else []
            # The first word that a search is given is its pattern. With no other, it searches where it is.
            no_place = searching and not any(map(os.path.lexists, self.paths(*sure_operands(rest)[1:])))
            for name in [*names, "."] if no_place else names:
                yield from self.reading(name, searching, blind=plain[0] in BLIND)
            if known.repositories:
                yield from self.reading_history(plain)
        if known.tier == Tier.SANDBOX:
            yield from map(_up_to_the_mounts, self.touching(argv[1:]))
            yield from self.places.fleeting(Path(word.rpartition("=")[2]) for word in argv[1:])
        elif known.tier != Tier.ALLOW:
            yield from self.touching(argv[1:])
        if _unwrapped(argv)[:1] in (["cd"], ["pushd"]):
            entered = (real(path) for path in self.paths(*(operands(argv[1:]) or [str(Path.home())])))
            self.folders = list(dict.fromkeys([*self.folders, *entered]))
            if len(self.folders) > MAX_FOLDERS:
                del self.folders[1:-1]
                yield Verdict(Tier.ASK, "changes folder too often to follow", part.text)

    def denied(self, argv: Sequence[str], *, surely: bool = False) -> Iterator[Verdict]:
        if argv:
            yield from forbidden(argv, self.folders, surely=surely)
            for rule in holding_back(self.places.rules):
                if rule.names_command(argv):
                    yield rule.verdict(" ".join(argv))

    def hidden(self) -> Iterator[Verdict]:
        """`sudo X`, `bash -c "X"` and `echo X | sh` all run X. So any word may be where a command starts."""
        if FORK_BOMB.search(self.command):
            yield Verdict(Tier.DENY, "It would start processes until the machine stops")
        unquoted = (" ".join(word.text for word in part.words) for part in parse(self.command).parts)
        texts = (self.command, re.sub(r"""['"\\]""", "", self.command), *unquoted)
        runs = dict.fromkeys(tuple(words) for text in texts for words in loose_commands(text))
        for words in runs:
            for start in range(len(words)):
                yield from self.denied(words[start : start + MAX_LOOSE_WORDS])
        for found in self.touching([word for words in runs for word in words]):
            yield replace(found, moot=found.reason == OBEYED)

    def touching(self, words: Sequence[str]) -> Iterator[Verdict]:
        """We cannot tell what an unknown program does with a file that it is given, so assume the worst."""
        names = dict.fromkeys(name for word in words for name in (word, word.partition("=")[2]) if name)
        for path in self.paths(*names):
            yield from map(self.unless_blanket, self.places.secrecy(path))
            yield from self.places.limits_on_writing(path, surely=False)
            yield from self.places.limits_on_reading(path)

    def reading(self, name: str, searching: bool = False, *, blind: bool = False) -> Iterator[Verdict]:
        for path in self.paths(name) if name not in self.scratch else ():
            yield from self.places.limits_on_reading(path, searching=searching)
            yield from map(self.unless_blanket, self.places.doubts_about_reading(path, searching=searching))
            yield from map(self.unless_blanket, () if blind else self.places.secrecy(path))

    def reading_history(self, argv: Sequence[str]) -> Iterator[Verdict]:
        paths = self.paths(*unasked_git.files_printed(argv))
        if argv[1] == "remote" and argv[2:]:  # it prints addresses, which may hold a token
            tops = map(safe_git.checkout_of, self.folders)
            paths += [store / "config" for top in tops for store in git_folders(top) or [top / ".git"]]
        try:
            for folder in filter(os.path.isdir, self.folders):
                if unasked_git.names_a_blob(argv, folder):
                    yield self.unless_blanket(Verdict(Tier.ASK, UNNAMED, " ".join(argv)))
                tracked, stored = unasked_git.files_searched(argv, folder)
                if tracked:
                    yield from self.places.limits_on_reading(folder, searching=True)
                    yield from self.places.skipping(tracked)
                elif argv[1] == "grep":  # a setting can make it search a folder that git does not track
                    yield from self.reading(".", searching=True)
                paths += self.places.worth_a_look([*stored, *unasked_git.files_compared(argv, folder)])
            for path in paths:
                yield from self.places.limits_on_reading(path)
                yield from map(self.unless_blanket, self.places.secrecy(path, in_history=True))
        except safe_git.NoGit:
            return
        except LamarckError as error:
            yield self.unless_blanket(Verdict(Tier.ASK, f"cannot be checked: {error}", " ".join(argv)))

    def writing(self, name: str) -> Iterator[Verdict]:
        if DISK.match(name):
            yield Verdict(Tier.DENY, "is a disk, and would be overwritten", name)
        for path in self.paths(name):
            yield from self.places.limits_on_writing(path)
            rule = self.places.allowing(path)
            written = Verdict(Tier.ASK, "is written", name, moot=name in self.scratch)
            yield rule.verdict(name) if rule else self.unless_blanket(written)

    def is_scratch(self, name: str) -> bool:
        """As in `pytest > /tmp/log; tail /tmp/log`. A file that is not named again is meant to last."""
        is_ours = real(Path(name)).is_relative_to(self.places.workspace)
        return bool(re.fullmatch(r"/tmp/\w[\w.-]*", name)) and not is_ours and self.command.count(name) > 1

    def paths(self, *names: str) -> list[Path]:
        return [folder / name for name in names for folder in self.folders]

    def expanded(self, word: Word) -> list[str]:
        """What bash will put in place of a wildcard. A file named `-delete` becomes an option this way."""
        if not word.glob or "\0" in word.glob or _is_too_wild(word):
            return [word.text]
        found = (name for folder in self.folders for name in iglob(word.glob, root_dir=folder))  # noqa: PTH207
        dots = [".."] if re.search(r"(?:^|/)\.[*?.]", word.glob) else []  # an older bash lets .* match ..
        return [*sorted(islice(found, MAX_MATCHES + 1)), *dots] or [word.text]

    def is_planted(self, program: str) -> bool:
        """With `.venv/bin` on the PATH, anything that can write there decides what `ls` means.

        So does a version manager's shim: `.tool-versions` can send it to a program in the workspace.
        """
        path = os.get_exec_path(worktree_env.variables(self.places.workspace, os.environ))
        found = filter(os.path.exists, self.paths(*(f"{entry or '.'}/{program}" for entry in path)))
        first = next(found, None)
        if first and first.parent.name == "shims":
            here = (one for folder in self.folders for one in (folder, *folder.parents))
            inside = (one for one in here if one.is_relative_to(self.places.workspace))
            if any(os.path.lexists(one / ".tool-versions") for one in inside):
                return True
        return first is not None and real(first.parent).is_relative_to(self.places.workspace)


def _together(verdicts: list[Verdict]) -> Verdict:
    """The strictest, once the questions that the sandbox would make pointless are dropped."""
    questions = [verdict for verdict in verdicts if verdict.tier >= Tier.ASK]
    if not any(one.tier == Tier.SANDBOX for one in verdicts) or not all(one.moot for one in questions):
        return strictest(verdicts)
    inside = strictest([replace(v, tier=Tier.SANDBOX, reads_only=True) if v.moot else v for v in verdicts])
    looks = any(verdict.may_only_look for verdict in verdicts)
    for part in verdicts:
        if part.reason == DESCRIBES or (looks and part.tier == Tier.ALLOW and not part.reads_only):
            return strictest([*verdicts, Verdict(Tier.ASK, NOT_TOGETHER, part.subject)])
    return replace(inside, reads_only=inside.reads_only or looks)


def _given_to_a_shell(command: str) -> str:
    """X, if the command is just `bash -c X`."""
    if not re.match(r"(?:ba)?sh -l?c ", command):
        return ""
    script = parse(command)
    words = [word for part in script.parts for word in part.words]
    is_plain = len(words) == 3 and words[2].fixed and not (script.puzzles or script.reads or script.writes)
    return words[2].text if is_plain else ""


def _up_to_the_mounts(found: Verdict) -> Verdict:
    """The sandbox hides or protects a file that a build names. Anywhere else, a person must decide."""
    if found.tier < Tier.ASK or found.reason == NOT_YOURS:
        return found
    return replace(found, tier=Tier.ASK, always_ask=True, moot=True)


def _by(ruled: Verdict, known: Verdict) -> Verdict:
    """A rule changes who is asked. It does not change what a command does, which is what --safe goes by."""
    reads_only = known.reads_only and known.tier == Tier.ALLOW
    return replace(ruled, reads_only=reads_only, confined=known.confined, repositories=known.repositories)


def _unwrapped(argv: list[str]) -> list[str]:
    """Without a start that changes nothing about what the command may do."""
    if len(argv) > 2 and argv[0] == "timeout" and re.fullmatch(r"\d+[sm]?", argv[1]):
        argv = argv[2:]
    elif len(argv) > 1 and argv[0] == "time":
        argv = argv[1:]
    return ["git", *argv[2:]] if argv[:2] == ["git", "--no-pager"] else argv


def _is_too_wild(word: Word) -> bool:
    return sum("*" in level or "?" in level for level in word.glob.split("/")) > MAX_WILD_LEVELS


def _runs_its_arguments(part: SimpleCommand) -> bool:
    if not part.words or not all(word.fixed for word in part.words):
        return True
    return bool(RUNNERS.fullmatch(program_name(_unwrapped([word.text for word in part.words])[0])))


def _is_recursive_grep(argv: Sequence[str]) -> bool:
    return argv[0] == "grep" and any(re.fullmatch(r"-\w*[rR].*|--recursive", word) for word in argv)
