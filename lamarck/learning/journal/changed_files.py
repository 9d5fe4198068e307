"""The files that the journal's entries change, written so that a crash loses nothing.

A database row and a file cannot be written in one step. So one transaction stores an entry together with the
writes it queues, and the files follow. If the process dies in between, the next process finishes the writes.
Each version of a file is kept, by its hash, which is what makes an undo exact to the byte.
"""

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib.util import cache_from_source
from pathlib import Path

from lamarck.core.errors import LamarckError
from lamarck.learning.journal.file_versions import FileVersions
from lamarck.storage.changes import Change, Conflict
from lamarck.storage.home import Home

log = logging.getLogger(__name__)


class ChangedFiles:
    """Its tables are among the journal's migrations. A `number` is the id of an entry."""

    def __init__(self, home: Home) -> None:
        self.home, self.db = home, home.db
        self.versions = FileVersions(self.db)

    def keep(self, number: int, changes: Sequence[Change]) -> None:
        """Store what an entry changes, to be shown and undone. No file is written."""
        self._store("journal_changes", number, changes)

    def changes(self, number: int) -> list[Change]:
        return self._load("journal_changes", number)

    def queue(self, number: int, changes: Sequence[Change]) -> None:
        """Call it within the transaction that decides on these writes, and `flush` after that."""
        self._store("journal_owed", number, changes)

    def flush(self, number: int, queued: Sequence[Change], if_refused: Callable[[], None]) -> None:
        """Make the queued writes, or none. `if_refused` runs in the transaction that gives them up."""
        written: list[Change] = []
        try:
            for change in queued:
                self._write(change)
                written.append(change)
        except (LamarckError, OSError):
            self._tidy(change.path)  # an empty folder would hold a skill's name against the next try
            for change in reversed(written):
                self._write(change.reversed())
            with self.db.transaction():
                self._unqueue(number)
                if_refused()
            raise
        self._unqueue(number)

    def recover(self, is_divisible: Callable[[int], bool]) -> None:
        """Make the writes that a process had queued when it died."""
        if not self.db.run("SELECT 1 FROM journal_owed LIMIT 1"):
            return
        with self.home.writing():
            for (number,) in self.db.run("SELECT DISTINCT entry FROM journal_owed"):
                for change in self._load("journal_owed", number):
                    try:
                        self._write(change.rebased(divisible=is_divisible(number)))
                    except Conflict as conflict:
                        log.warning("Entry %d was cut short and could not be finished: %s", number, conflict)
                self._unqueue(number)

    def name(self, path: Path) -> str:
        """Relative to the home where possible, so that the home can be moved."""
        return (path.relative_to(self.home.root) if path.is_relative_to(self.home.root) else path).as_posix()

    def _unqueue(self, number: int) -> None:
        self.db.run("DELETE FROM journal_owed WHERE entry = ?", number)

    def _write(self, change: Change) -> None:
        change.apply()
        if change.path.suffix == ".py":  # Python misses a change within the second that keeps the size
            with suppress(OSError):
                Path(cache_from_source(str(change.path))).unlink()
        if change.after is None:
            self._tidy(change.path)

    def _tidy(self, gone: Path) -> None:
        with suppress(OSError):  # stops at the first folder that still has something in it
            for folder in gone.parents:
                if self.home.root not in folder.parents:
                    break
                folder.rmdir()

    def _store(self, table: str, number: int, changes: Sequence[Change]) -> None:
        for change in changes:
            versions = self.versions.keep(change.before), self.versions.keep(change.after)
            row = number, self.name(change.path), *versions, change.mode
            self.db.run(f"INSERT INTO {table} VALUES (?, ?, ?, ?, ?)", *row)

    def _load(self, table: str, number: int) -> list[Change]:
        rows = self.db.run(f"SELECT path, old, new, mode FROM {table} WHERE entry = ? ORDER BY rowid", number)
        return [
            Change(self.home.root / path, self.versions.fetch(old), self.versions.fetch(new), mode)
            for path, old, new, mode in rows
        ]
