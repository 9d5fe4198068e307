"""`upgrade_code`: a change to the program itself, tried in a worktree and then proposed.

The model gives exact replacements and never has the worktree, so the tests there are the committed ones.
The sandbox mounts it read-only, so the new code cannot alter them while they run either.
"""

import ast
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from lamarck.core.errors import LamarckError, Refused
from lamarck.core.session import Session
from lamarck.core.tools import Tool
from lamarck.guard.sandbox import sandbox
from lamarck.learning.journal.conditions import Conditions
from lamarck.service.extension.program import NO_CHECKOUT, Program
from lamarck.service.extension.proposals import Proposals
from lamarck.service.extension.settings import ExtensionSettings
from lamarck.service.extension.soul import Reason
from lamarck.service.extension.tool_source import parse
from lamarck.storage.changes import Change, read_if_there
from lamarck.storage.text import decode, first_few
from lamarck.teamwork.worktrees import git
from lamarck.teamwork.worktrees.task_trees import Worktrees
from lamarck.tools.edits import replaced
from lamarck.tools.shell import Finished

OFF = "upgrade_code is off. The user can switch it on: lamarck config set extension.upgrades true"
MODULE = re.compile(r"(?:\w+/)+\w+\.py", re.ASCII)
TESTS = ("*/conftest.py", "*/test_*.py", "*_test.py", "*/tests/*")
JUDGES = (  # of this upgrade and the next. They are for a person to edit
    "*/guard/*",
    "*/core/gate.py",
    "*/core/stages.py",
    "*/service/extension/*",
    "*/assemble.py",
    "*/learning/journal/*",
    "*/storage/changes.py",
    "*/storage/safe_git.py",
    "*/storage/sensitive.py",
)
PASSED = re.compile(r"^PASSED (.+)$", re.MULTILINE)
FAILED = re.compile(r"^(?:FAILED|ERROR) (\S.*?)(?: - .*)?$", re.MULTILINE)
MAX_OUTPUT_CHARS, SHOWN_CHARS = 20_000_000, 3_000


class Edit(BaseModel):
    model_config = ConfigDict(extra="forbid")
    path: str = Field(max_length=200)
    old: str = Field("", max_length=20_000)
    new: str = Field(max_length=20_000)


@dataclass(frozen=True)
class Upgrades:
    proposals: Proposals
    program: Program
    trees: Worktrees
    settings: ExtensionSettings

    def upgrade_code(
        self,
        edits: Annotated[list[Edit], Field(min_length=1, max_length=20)],
        reason: Reason,
        session: Session,
    ) -> str:
        """Propose a change to your own source, when no tool or skill would do. Read it with reflect first.
        Each edit replaces `old`, which occurs once, or with no `old` makes a file. The existing tests must
        pass, and cannot be edited."""
        self.proposals.admit(session, reason, *(edit.new for edit in edits))
        if not self.settings.upgrades:
            raise Refused(OFF)
        if not self.program.commit():
            raise Refused(NO_CHECKOUT)
        if why := sandbox.unavailable():
            raise Refused(f"An upgrade must be tested in the sandbox, but {why}.")
        with self.proposals.examining("code", reason, session):
            changes = self.changes(edits)
            verdict = self.examine(changes, session)
        home = self.proposals.journal.home
        with home.writing():  # so that nobody can approve it before it has its conditions
            conditions = Conditions(home)
            entry = self.proposals.record("code", reason, reason, changes, session)
            for argv in self.program.starts:
                conditions.add(entry.id, argv, self.program.root, self.settings.start_seconds)
        return self.proposals.announce(entry, session, verdict)

    def changes(self, edits: Sequence[Edit]) -> list[Change]:
        found: dict[Path, Change] = {}
        for edit in edits:
            path = self._within_reach(edit.path)
            change = found.get(path) or Change(path, now := read_if_there(path), now)
            if change.after is None and edit.old:
                raise LamarckError(f"There is no {edit.path}. Leave out `old` to make it.")
            file = decode(change.after or b"", edit.path)
            text = replaced(file, edit.old, edit.new, edit.path) if file.text else edit.new
            found[path] = replace(change, after=file.encode_or_widen(text))
        for path, change in found.items():
            if _migrations(change.before, path.name) != _migrations(change.after, path.name):
                raise Refused("That changes a stored format, which putting the files back would not undo.")
        if not (changes := [change for change in found.values() if change.before != change.after]):
            raise LamarckError("These edits change nothing.")
        return changes

    def _within_reach(self, name: str) -> Path:
        path, package = self.program.root / name, self.program.package
        if not MODULE.fullmatch(name) or not path.is_relative_to(package) or path.resolve() != path:
            raise Refused(f"Only Python files in {package.name}/ may change: no tests, settings or links.")
        if any(fnmatchcase(name.lower(), pattern) for pattern in (*TESTS, *JUDGES)):
            raise Refused(f"{name} takes part in judging an upgrade, so no upgrade may change it.")
        return path

    def examine(self, changes: Sequence[Change], session: Session) -> str:
        """Raise unless the tests go as well with the change as without. A skipped test has not passed."""
        after = self._test(changes, session)
        passed, failed = _named(PASSED, after), _named(FAILED, after)
        broken = LamarckError(f"The existing tests fail with this change.\n{_ending(after.output)}")
        if after.code and not (passed and failed):
            raise broken
        if not passed:
            raise LamarckError("No test is reported as PASSED with this change, so nothing is shown to work.")
        before = self._test([], session)
        if failed - _named(FAILED, before):
            raise broken
        if lost := _named(PASSED, before) - passed:
            raise LamarckError(
                f"These tests pass now, and would no longer be run: {first_few(sorted(lost))}."
            )
        anyway = f" Failing there with or without it: {first_few(sorted(failed))}." if failed else ""
        return f"{len(passed)} passed in the sandbox, unchanged.{anyway}"

    def _test(self, changes: Sequence[Change], session: Session) -> Finished:
        """The tests as last committed, on the package as it would be: earlier upgrades are not commits."""
        root, seconds = self.program.root, self.settings.test_seconds
        unsaved = git.changes(root, "--untracked-files=all", "--", self.program.package.name)
        files = {root / name: read_if_there(root / name) for _, name in unsaved}
        files |= {change.path: change.after for change in changes}
        with self.trees.use(root, "upgrade", fresh=True, bare=True) as tree:
            try:
                for path, data in files.items():
                    Change(copy := tree.folder / path.relative_to(root), read_if_there(copy), data).apply()
                finished = sandbox.run(
                    [sys.executable, *self.settings.test_arguments],
                    tree.folder,
                    timeout=seconds,
                    writable=False,
                    hidden=[self.proposals.journal.home.lineage[-1]],
                    env={"PYTHONPATH": str(tree.folder)},  # or `pip install -e` would lead to the old code
                    cancel=session.cancel,
                    max_chars=MAX_OUTPUT_CHARS,
                )
            finally:
                tree.discard()
        if finished.code is None:
            raise LamarckError(f"The tests were stopped after {seconds} s, which is extension.test_seconds.")
        return finished

    def tool(self) -> Tool:
        return Tool.from_function(self.upgrade_code, "learn")


def _migrations(source: bytes | None, name: str) -> list[str]:
    statements = map(ast.unparse, parse(decode(source or b"", name).text, name).body)
    return [text for text in statements if re.match(r"\w*MIGRATIONS\b", text)]


def _named(outcome: re.Pattern[str], run: Finished) -> set[str]:
    return set(outcome.findall(run.output))


def _ending(output: str) -> str:
    return "\n".join(line for line in output.strip().split("\n") if not PASSED.match(line))[-SHOWN_CHARS:]
