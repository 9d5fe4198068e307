"""Writing many notes at once, and knowing later which of them have been erased."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from lamarck.core.errors import LamarckError
from lamarck.knowledge.memory import notes
from lamarck.knowledge.memory.memory import Memory, Placed
from lamarck.knowledge.memory.notes import Note
from lamarck.learning.journal.journal import Entry, Journal
from lamarck.storage.changes import Change
from lamarck.storage.text import MAX_BYTES, decode

# Erasing a note leaves none of its words here, but the other agent's file still has them.
MIGRATIONS = [["CREATE TABLE imported_notes (digest BLOB PRIMARY KEY, entry INTEGER NOT NULL)"]]


class ImportedNotes:
    def __init__(self, memory: Memory, journal: Journal) -> None:
        self.memory, self.journal, self.db = memory, journal, journal.db
        self.db.migrate("imported_notes", MIGRATIONS)

    def was_erased(self, note: Note) -> bool:
        rows = self.db.run("SELECT entry FROM imported_notes WHERE digest = ?", _digest(note))
        return bool(rows) and self.journal.is_erased(rows[0][0])

    def add(self, path: Path, lessons: Sequence[tuple[Entry, Placed]]) -> list[Entry]:
        """The file is written once. Each entry after the first keeps only its own line, to undo."""
        with self.memory.home.writing():
            self.journal.recover()
            there = {note.id for note in self.memory.read(path)}
            if not (lessons := [(entry, one) for entry, one in lessons if one.note.id not in there]):
                return []
            [first] = self.memory.changes(add=lessons[0][1])
            file = decode(first.after or b"", str(path))
            lines = [notes.render(one.note) + file.newline for _, one in lessons[1:]]
            if len(whole := file.encode_or_widen(file.text + "".join(lines))) > MAX_BYTES:
                raise LamarckError(f"{path} would pass {MAX_BYTES >> 20} MB. Import a copy with fewer notes.")
            changes = [first, *(Change(path, b"", line.encode()) for line in lines)]
            steps = [(entry, change) for (entry, _), change in zip(lessons, changes, strict=True)]
            entries = self.journal.record_all(steps, replace(first, after=whole))
            with self.db.transaction():
                for entry, (_, one) in zip(entries, lessons, strict=True):
                    sql = "INSERT OR REPLACE INTO imported_notes VALUES (?, ?)"
                    self.db.run(sql, _digest(one.note), entry.id)
        return entries


def _digest(note: Note) -> bytes:
    return hashlib.sha256(f"imported {note.text.casefold()}".encode()).digest()
