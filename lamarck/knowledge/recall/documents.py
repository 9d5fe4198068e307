"""The list of everything that may be recalled, kept in step with the files and the transcripts.

This is the one place that decides what is searchable: secrets are masked here and withheld messages are left
out here. It is all derived, so any of it can be thrown away and made again.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from lamarck.core.messages import AssistantMessage, UserMessage
from lamarck.core.session import OWNER
from lamarck.core.version import __version__
from lamarck.guard.secrets import mask_speech
from lamarck.knowledge.memory.memory import Memory
from lamarck.knowledge.memory.notes import Note
from lamarck.knowledge.recall.history import History
from lamarck.knowledge.recall.providers import Document
from lamarck.storage.message_rows import ROLES
from lamarck.storage.transcripts import Stored, Transcripts

BATCH = 500
MIGRATIONS = [
    [
        """CREATE TABLE documents (
            id INTEGER PRIMARY KEY AUTOINCREMENT, shelf TEXT NOT NULL, text TEXT NOT NULL,
            context TEXT NOT NULL, ref TEXT NOT NULL, time TEXT NOT NULL, session TEXT NOT NULL,
            position INTEGER, turn INTEGER NOT NULL, role TEXT NOT NULL, name TEXT NOT NULL
        )""",
        "CREATE INDEX documents_in_order ON documents (session, position)",
        "CREATE INDEX documents_by_shelf ON documents (shelf)",
        "CREATE TABLE documents_removed (id INTEGER PRIMARY KEY AUTOINCREMENT, document INTEGER NOT NULL)",
        "CREATE TABLE documents_seen (source TEXT PRIMARY KEY, version TEXT NOT NULL)",
    ]
]


@dataclass(frozen=True, kw_only=True)
class Hit:
    id: str | int  # a note's id, or a message's: the one it was imported with, if it was
    shelf: str
    text: str
    time: str
    session: str
    turn: int
    role: str
    name: str
    score: float


class Documents:
    def __init__(self, memory: Memory, transcripts: Transcripts) -> None:
        self.memory = memory
        self.transcripts = transcripts
        self.history = History(transcripts)
        self.db = transcripts.db
        self.db.migrate("documents", MIGRATIONS)
        self._listed: dict[str, tuple[str, Sequence[Note]]] = {}  # by shelf: a version, and its notes

    def shelf_of(self, file: Path) -> str:
        return f"notes:{file.relative_to(self.memory.home.root).as_posix()}"

    def refresh_notes(self, file: Path) -> None:
        shelf, opened = self.shelf_of(file), self.memory.open(file)
        version = f"{opened.digest} {__version__}"  # another release may find other notes in the same bytes
        if self.seen(shelf) == version:
            self._listed[shelf] = version, opened.notes
            return
        with self.db.transaction():
            listed, last = self._listed.get(shelf, ("", ()))
            # If notes were only added since this process listed them, the others need no second look.
            is_longer = listed and listed == self.seen(shelf) and opened.notes[: len(last)] == last
            ids = {note.id for note in last} if is_longer else set()
            if is_longer and ids.isdisjoint(note.id for note in opened.notes[len(last) :]):
                self._list_notes(shelf, opened.notes[len(last) :], {})
            else:
                sql = "SELECT id, text, context, ref, time FROM documents WHERE shelf = ?"
                self._list_notes(shelf, opened.notes, {row[1:]: row["id"] for row in self.db.run(sql, shelf)})
            self.mark(shelf, version)
        self._listed[shelf] = version, opened.notes

    def _list_notes(self, shelf: str, notes: Sequence[Note], stale: dict[tuple[str, ...], int]) -> None:
        """`stale` has the documents that these notes take the place of, unless they are the same."""
        for note in {note.id: note for note in notes}.values():
            fields = self._masked(note.text), self._masked(note.heading), json.dumps(note.id), note.time
            if not stale.pop(fields, None):
                self._insert(shelf, *fields)
        self._drop("id IN (SELECT value FROM json_each(?))", json.dumps(list(stale.values())))

    def refresh_messages(self) -> None:
        withheld = self.history.withheld.all()
        cursor = int(self.seen("messages") or 0)
        if changed := withheld ^ set(json.loads(self.seen("withheld") or "[]")):
            with self.db.transaction():  # something was forgotten, or brought back by an undo
                self.redo(
                    {stored.session for stored in self.transcripts.numbered(changed) if stored.seq <= cursor}
                )
                self.mark("withheld", json.dumps(sorted(withheld)))
        while batch := self.transcripts.after(cursor, BATCH):
            cursor = batch[-1].seq
            with self.db.transaction():
                self._add_messages(batch, withheld)
                self.mark("messages", str(cursor))

    def added_after(self, number: int, limit: int) -> list[Document]:
        sql = "SELECT id, shelf, text, context FROM documents WHERE id > ? ORDER BY id LIMIT ?"
        return [Document(*row) for row in self.db.run(sql, number, limit)]

    def removed_after(self, number: int) -> dict[int, int]:
        rows = self.db.run("SELECT id, document FROM documents_removed WHERE id > ?", number)
        return {row["id"]: row["document"] for row in rows}

    def neighbours(self, ids: Sequence[int], reach: int) -> dict[int, list[tuple[int, int]]]:
        """For each message, those near it in the same conversation, and how far after it they are."""
        rows = self.db.run(
            "SELECT a.id, b.id, b.position - a.position FROM json_each(?1) "
            "CROSS JOIN documents a ON a.id = value "
            "CROSS JOIN documents b ON b.session = a.session AND b.id != a.id "
            "AND b.position BETWEEN a.position - ?2 AND a.position + ?2",
            json.dumps(ids),
            reach,
        )
        near: dict[int, list[tuple[int, int]]] = {}
        for one, other, distance in rows:
            near.setdefault(one, []).append((other, distance))
        return near

    def first_on(self, shelves: Sequence[str], ids: Sequence[int], limit: int) -> list[int]:
        """The first of `ids` that are on these shelves."""
        sql = (
            "SELECT value FROM json_each(?) CROSS JOIN documents d ON d.id = value "
            "WHERE shelf IN (SELECT value FROM json_each(?)) LIMIT ?"
        )
        return [row[0] for row in self.db.run(sql, json.dumps(ids), json.dumps(shelves), limit)]

    def containing(self, text: str, shelves: Sequence[str], limit: int) -> list[int]:
        sql = (
            "SELECT id FROM documents WHERE shelf IN (SELECT value FROM json_each(?)) "
            "AND instr(lower(text), lower(?)) ORDER BY id DESC LIMIT ?"
        )
        return [row[0] for row in self.db.run(sql, json.dumps(shelves), text, limit)]

    def hits(self, scores: Mapping[int, float], shelves: Sequence[str]) -> list[Hit]:
        """Newest first, and only what is on these shelves now, whatever a provider says."""
        rows = self.db.run(
            "SELECT * FROM documents WHERE id IN (SELECT value FROM json_each(?)) ORDER BY id DESC",
            json.dumps(list(scores)),
        )
        fields = ("shelf", "text", "time", "session", "turn", "role", "name")
        return [
            Hit(id=json.loads(row["ref"]), score=scores[row["id"]], **{name: row[name] for name in fields})
            for row in rows
            if row["shelf"] in shelves
        ]

    def seen(self, source: str) -> str:
        rows = self.db.run("SELECT version FROM documents_seen WHERE source = ?", source)
        return str(rows[0][0]) if rows else ""

    def mark(self, source: str, version: str) -> None:
        self.db.run("INSERT OR REPLACE INTO documents_seen VALUES (?, ?)", source, version)

    def redo(self, sessions: Iterable[str]) -> None:
        """List these conversations again, as far as they had been read. Call it within a transaction."""
        cursor, withheld = int(self.seen("messages") or 0), self.history.withheld.all()
        for session in sorted(sessions):
            self._drop("session = ?", session)
            read = [stored for stored in self.transcripts.conversation(session) if stored.seq <= cursor]
            self._add_messages(read, withheld)

    def _add_messages(self, batch: list[Stored], withheld: set[int]) -> None:
        for stored in batch:
            message = stored.message
            if stored.seq in withheld or stored.turn in withheld:
                continue
            human = isinstance(message, UserMessage) and message.source == "human"
            if (human or isinstance(message, AssistantMessage)) and message.text.strip():
                sql = "SELECT coalesce(max(position), 0) + 1 FROM documents WHERE session = ?"
                self._add_said("messages", message.text, stored, self.db.run(sql, stored.session)[0][0])
            ends_turn = (
                isinstance(message, AssistantMessage) and not message.calls and stored.imported_id is None
            )
            if ends_turn and (deed := self.history.of(stored.turn)):
                self._add_said("history", deed.text, stored, None)

    def _add_said(self, kind: str, text: str, stored: Stored, position: int | None) -> None:
        name = "" if stored.name == OWNER else stored.name
        context = f"{name} {_in_words(stored.time)}"
        source = (stored.session, position, stored.turn, ROLES[type(stored.message)], name)
        shelf, ref = f"{kind}:{stored.scope}", json.dumps(stored.id)
        self._insert(shelf, self._masked(text), context, ref, stored.time.isoformat(), source)

    def _masked(self, text: str) -> str:
        return mask_speech(text, self.memory.secrets)

    def _insert(
        self,
        shelf: str,
        text: str,
        context: str,
        ref: str,
        time: str,
        source: tuple[object, ...] = ("", None, 0, "", ""),
    ) -> None:
        sql = "INSERT INTO documents VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
        self.db.run(sql, shelf, text, context, ref, time, *source)

    def _drop(self, condition: str, *values: object) -> None:
        self.db.run(
            f"INSERT INTO documents_removed (document) SELECT id FROM documents WHERE {condition}", *values
        )
        self.db.run(f"DELETE FROM documents WHERE {condition}", *values)


def _in_words(time: datetime) -> str:
    """People ask about "March", not about "-03-"."""
    return f"{time.day} {time:%B %Y}"
