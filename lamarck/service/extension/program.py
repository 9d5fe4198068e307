"""The program that the agent may read and upgrade, and `reflect`, which shows it."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from lamarck.core.errors import LamarckError, Refused
from lamarck.core.session import Session, is_owner
from lamarck.core.tools import Tool
from lamarck.core.version import __version__
from lamarck.guard.sandbox.toolchains import PACKAGE
from lamarck.learning.journal.journal import EXACT, NOT_REFUSED, Journal
from lamarck.service.extension import FOLDER
from lamarck.storage.home import Home
from lamarck.storage.text import read_text, scrub
from lamarck.teamwork.worktrees.git import NoRepository, attempt
from lamarck.tools.paging import paged

NO_CHECKOUT = (
    "Lamarck is not running from a git checkout, and an installed copy is never patched. "
    "Clone it, and install the clone with `pip install -e .`."
)
VERSIONS_SHOWN = 30


@dataclass(frozen=True)
class Program:
    package: Path  # the folder that is imported
    starts: Sequence[Sequence[str]]  # commands that succeed if it can start

    @staticmethod
    def running(home: Home) -> "Program":
        """The first command builds the whole agent. The second shows that `learned undo` is within reach."""
        profile = ["--profile", home.profile] if home.profile else []
        lamarck = [sys.executable, "-m", "lamarck", "--home", str(home.lineage[-1]), *profile]
        return Program(PACKAGE, [[*lamarck, "prompt", "show"], [*lamarck, "learned", "list", "--limit", "1"]])

    @property
    def root(self) -> Path:
        return self.package.parent

    def commit(self) -> str:
        """Empty unless this is a checkout. Lying somewhere inside one, as a .venv does, is not enough."""
        if {"site-packages", "dist-packages"} & set(self.root.parts) or not (self.root / ".git").exists():
            return ""
        try:
            return attempt(self.root, "log", "-1", "--format=%h", "--", self.package.name).stdout.strip()
        except NoRepository:
            return ""


def reflect_tool(program: Program, journal: Journal) -> Tool:
    home = journal.home.root

    def readable() -> dict[str, Path]:
        """A subject is looked up here and never joined to a path, so there is no way out of the list."""
        own = dict.fromkeys(sorted(program.package.rglob("*.py")), program.root)
        own |= dict.fromkeys((home / "SOUL.md", *sorted((home / FOLDER).glob("*.py"))), home)
        return {
            path.relative_to(top).as_posix(): path
            for path, top in own.items()
            if path.is_file() and (top == home or not path.is_symlink())
        }

    def reflect(session: Session, subject: str = "") -> str:
        """See yourself. With no subject: your version, and past changes. Or give a change's number for its
        diff, "files" for a list of your source, or a path from that list."""
        if not is_owner(session):
            raise Refused("Only the owner may see that, in a direct chat.")
        entries = journal.entries(layer=EXACT, state=NOT_REFUSED)
        if not subject:
            place = f"last committed in {commit}" if (commit := program.commit()) else "not from a checkout"
            rows = [f"{e.id}  {e.time[:10]}  {e.state}  {e.layer}  {e.text}" for e in entries]
            return "\n".join([f"Lamarck {__version__}, {place}.", *rows[:VERSIONS_SHOWN]])
        if entry := next((entry for entry in entries if str(entry.id) == subject), None):
            return f"{entry.state}: {entry.reason}\n{journal.diff(entry.id)}"
        if subject == "files":
            return "\n".join(readable())
        if path := readable().get(subject):
            return scrub(read_text(path).plain)
        raise LamarckError(f'{subject[:80]!r} is neither a change nor a file of yours. "files" lists them.')

    return paged(Tool.from_function(reflect, "read"))
