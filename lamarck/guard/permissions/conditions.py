"""Running a command that passed the gate on conditions: in the sandbox, or with git's hooks off."""

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from lamarck.core.session import Session
from lamarck.guard.permissions import unasked_git
from lamarck.guard.permissions.places import FLEETING, Places
from lamarck.guard.permissions.rules import Tier, Verdict
from lamarck.guard.sandbox import sandbox
from lamarck.guard.sandbox.seals import git_folders
from lamarck.storage import safe_git
from lamarck.tools import shell
from lamarck.tools.workspace import marker

WAS_SANDBOXED = "this ran in the sandbox: no network or secrets, and only the workspace is writable"
WAS_READ_ONLY = (
    "this ran in the sandbox: no network or secrets, and nothing is writable but a /tmp of its own. "
    "Change files with edit_file"
)
SEES_LITTLE = (
    "commands like this run in a read-only sandbox, which has the workspace but not the user's other files, "
    "variables, processes or /tmp"
)
WAY_OUT = "If it needs more, put NO_SANDBOX=1 in front to ask the user"
NO_HISTORY = "Git's history is hidden there, since it may hold secret files. Run git as a command of its own"
WALLS = re.compile(
    r"(?i)read-?only (?:file system|database)|network is unreachable|failure in name resolution"
)
MISSING_OBJECT = re.compile(r"fatal: .*(?:object|revision|tree|unable to read|describe|HEAD)")
NOT_SEARCHED = "files that usually hold secrets were not searched"


@dataclass
class ToldOfSandbox:
    already: bool = False


def has_conditions(verdict: Verdict) -> bool:
    return verdict.tier == Tier.SANDBOX or verdict.confined or _is_git(verdict)


@dataclass(frozen=True)
class Passed:
    """One call that the gate has let through."""

    verdict: Verdict
    places: Places
    session: Session
    commands: shell.Commands

    def run(self, argv: Sequence[str], seconds: int, needs: Sequence[Path], env: Mapping[str, str]) -> str:
        verdict = self.verdict
        is_confined = verdict.tier == Tier.SANDBOX or verdict.confined
        added, whole = dict(env), {**os.environ, **env}
        with ExitStack() as stack:
            if verdict.repositories and has_conditions(verdict):
                file = stack.enter_context(unasked_git.secret_attributes())
                needs, setting = [*needs, file], [("core.attributesFile", str(file))]
                added = safe_git.with_settings(added, setting)
                if _is_git(verdict):
                    whole = safe_git.with_settings(safe_git.environment(verdict.repositories, env), setting)
                    added |= {name: value for name, value in whole.items() if name.startswith("GIT_")}
                    is_confined |= not sandbox.unavailable(self.places.workspace)
            if is_confined:
                return shell.report(self._confine(argv, seconds, needs, added), seconds)
            return shell.report(self.commands.run(argv, self.session, seconds, whole), seconds)

    def _confine(
        self, argv: Sequence[str], seconds: int, needs: Sequence[Path], env: Mapping[str, str]
    ) -> shell.Finished:
        verdict, places, looking = self.verdict, self.places, self.verdict.tier != Tier.SANDBOX
        # Git must see secret files to say whether they have changed. It has been told not to print them.
        only_git = looking and not verdict.confined
        history = [] if looking else _history(verdict, places)
        finished = sandbox.run(
            argv,
            places.workspace,
            timeout=seconds,
            writable=not verdict.reads_only,
            whole_checkout=looking,
            readable=[*needs, *places.ruled_out("write")],
            home=places.home,
            hidden=[] if looking else [*places.ruled_out("read"), *history],
            revealed=[safe_git.checkout_of(places.workspace)] if only_git else places.revealed(),
            env=env,
            cancel=self.session.cancel,
            on_lines=self.commands.shown_to(self.session),
        )
        note = _note(finished, verdict, self.session, hid_history=bool(history))
        output = f"{finished.output.rstrip()}\n{marker(note)}".lstrip("\n") if note else finished.output
        return replace(finished, output=output)


def _note(finished: shell.Finished, verdict: Verdict, session: Session, *, hid_history: bool) -> str:
    """What the model should know about where its command ran."""
    if verdict.tier != Tier.SANDBOX:
        return NOT_SEARCHED * verdict.confined
    missed_history = hid_history and bool(MISSING_OBJECT.search(finished.output))
    if finished.code != 0 or missed_history or WALLS.search(finished.output):  # `| tail` hides an exit code
        facts = [WAS_READ_ONLY if verdict.reads_only else WAS_SANDBOXED, *[NO_HISTORY] * missed_history]
    elif lost := next((part for part in verdict.parts if part.reason == FLEETING), None):
        facts = [str(lost)]
    elif _looks(verdict) and not (told := session.state(ToldOfSandbox)).already:
        told.already = True  # or it would take the sandbox's files and variables for the machine's
        facts = [SEES_LITTLE]
    else:
        return NOT_SEARCHED * verdict.confined
    can_ask = session.approver is not None and not session.unattended
    return ". ".join([*facts, *[WAY_OUT] * can_ask])


def _history(verdict: Verdict, places: Places) -> list[Path]:
    """Git's history may hold secret files, which the sandbox must hide as it hides those on disk."""
    is_needed = not _looks(verdict) or verdict.repositories or not all(p.reads_only for p in verdict.parts)
    folder = places.workspace
    stores = list(filter(Path.exists, git_folders(folder) or [folder / ".git"]))
    if not stores or (is_needed and not unasked_git.may_have_held_secrets(folder, places.revealed())):
        return []
    return [store / name for store in stores for name in ("objects", "modules")]


def _looks(verdict: Verdict) -> bool:
    return any(part.may_only_look for part in verdict.parts)


def _is_git(verdict: Verdict) -> bool:
    """Whether it runs git that nobody has approved, among other reads at most."""
    return verdict.tier == Tier.ALLOW and verdict.reads_only and bool(verdict.repositories)
