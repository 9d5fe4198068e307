"""Every change to what the agent knows: who made it, why, on what evidence, and how to take it back.

This file has the entries, their states and the questions asked of them. `changed_files.py` writes the files.
"""

import hashlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Literal, TypedDict, Unpack

from lamarck.core.errors import LamarckError
from lamarck.knowledge.memory.withheld import Withheld
from lamarck.learning.journal import file_versions
from lamarck.learning.journal.changed_files import ChangedFiles
from lamarck.learning.journal.conditions import Conditions
from lamarck.learning.journal.remarks import Remarks
from lamarck.storage.changes import Change, Conflict, read_if_there
from lamarck.storage.database import matching
from lamarck.storage.home import Home
from lamarck.storage.text import shorten
from lamarck.storage.transcripts import ERASED, Transcripts

# A person rejects a proposal. Code refuses a lesson, and then the entry has a reason and no changes.
State = Literal["applied", "pending", "undone", "rejected", "refused"]
NOT_REFUSED: tuple[State, ...] = ("applied", "pending", "undone", "rejected")
Actor = Literal["review", "agent", "user", "curator"]
Action = Literal[
    "add",
    "supersede",
    "forget",
    "create",
    "patch",
    "install",
    "stale",
    "archive",
    "restore",
    "merge",
    "delete",
]
VERBS = {
    "forget": "Forgot",
    "supersede": "Updated",
    "install": "Installed",
    "stale": "Marked stale",
    "archive": "Archived",
    "restore": "Restored",
    "merge": "Merged",
    "delete": "Deleted",
}
STATE_CHANGES = ("stale", "archive", "restore")  # these change where a skill is, never what it says
NOTE_LAYERS = ("user", "memory", "project")
EXACT = ("soul", "tool", "code")  # a proposal for these layers is applied as it was shown, or not at all

MIGRATIONS = [
    [
        """CREATE TABLE journal (
            id INTEGER PRIMARY KEY AUTOINCREMENT, time TEXT NOT NULL, state TEXT NOT NULL,
            decided TEXT NOT NULL, actor TEXT NOT NULL, action TEXT NOT NULL, layer TEXT NOT NULL,
            text TEXT NOT NULL, reason TEXT NOT NULL, quote TEXT NOT NULL, session TEXT NOT NULL,
            turn INTEGER NOT NULL
        )""",
        "CREATE INDEX journal_by_turn ON journal (turn)",
        "CREATE TABLE journal_files (hash TEXT PRIMARY KEY, data BLOB NOT NULL)",
        "CREATE TABLE journal_changes (entry INTEGER NOT NULL, path TEXT NOT NULL, old TEXT, new TEXT)",
        "CREATE INDEX journal_changes_by_entry ON journal_changes (entry)",
        "CREATE TABLE journal_owed (entry INTEGER NOT NULL, path TEXT NOT NULL, old TEXT, new TEXT)",
    ],
    [
        "ALTER TABLE journal_changes ADD COLUMN mode INTEGER",
        "ALTER TABLE journal_owed ADD COLUMN mode INTEGER",
        "CREATE INDEX journal_changes_by_path ON journal_changes (path)",
    ],
    [
        # The entries that a forgetting takes back. `was` is the state that it took one from, once it has.
        "CREATE TABLE journal_taken (forgetting INTEGER NOT NULL, entry INTEGER NOT NULL, was TEXT)",
        "CREATE TABLE journal_erased (entry INTEGER PRIMARY KEY)",
    ],
    [
        *file_versions.NEW_TABLES,
        "CREATE INDEX journal_by_action ON journal (action)",
    ],
]
TAKEN_BACK: dict[str | None, State] = {"applied": "undone", "pending": "rejected"}
# Taken back newest first, and restored oldest first.
OUT_OF_STEP = """SELECT forgetting, entry, was FROM journal_taken JOIN journal ON id = forgetting
    WHERE (state = 'applied') = (was IS NULL) ORDER BY CASE WHEN was IS NULL THEN -entry ELSE entry END"""


@dataclass(frozen=True, kw_only=True)
class Entry:
    id: int = 0
    time: str = ""
    state: State = "applied"
    decided: str = ""  # when a person last approved, rejected or undid it
    actor: Actor
    action: Action = "add"
    layer: str = ""
    text: str = ""
    reason: str
    quote: str = ""  # the evidence: a person's words, or a failure and its fix
    session: str = ""
    turn: int = 0

    def line(self) -> str:
        """What the user is told when it happens."""
        text = shorten(self.text, 120)
        if self.divisible and self.action != "forget" and self.quote and self.quote not in self.text:
            text += f' (you said "{shorten(self.quote, 80)}")'  # a model's rewording can be wrong
        if self.state == "pending":
            return f"Proposed ({self.action}, {self.layer}): {text} [lamarck learned approve {self.id}]"
        if self.state == "refused":
            return f"Not kept: {text} [lamarck learned show {self.id}]"
        if self.state in ("undone", "rejected"):
            return f"Took back ({self.layer}): {text} [lamarck learned approve {self.id}]"
        verb = VERBS.get(self.action, "Learned")
        return f"{verb} ({self.layer}): {text} [lamarck learned undo {self.id}]"

    @property
    def divisible(self) -> bool:
        """Is it about a list of notes, where each line stands alone?"""
        return self.action in ("add", "supersede", "forget")


class EntryFilter(TypedDict, total=False):
    """A tuple matches any of its items."""

    state: State | tuple[State, ...] | None
    action: Action | tuple[Action, ...]
    layer: str | tuple[str, ...]
    turn: int | tuple[int, ...]
    actor: Actor
    text: str
    quote: str
    reason: str
    session: str


class Journal:
    def __init__(self, home: Home) -> None:
        self.home, self.db = home, home.db
        self.withheld = Withheld(self.db)
        self.db.migrate("journal", MIGRATIONS)
        self.files = ChangedFiles(home)
        self.recover()
        self._follow_forgettings()

    @property
    def transcripts(self) -> Transcripts:
        """Opened on use, so that the notes can be listed even if these tables are damaged."""
        return Transcripts(self.home)

    def record(
        self,
        entry: Entry,
        changes: Sequence[Change],
        *,
        withhold: Iterable[int] = (),
        take_back: Iterable[int] = (),
    ) -> Entry:
        """Store an entry and, unless it is pending, make its changes.

        While it is applied, the messages in `withhold` are withheld and the entries in `take_back` undone.
        """
        row = asdict(replace(entry, time=self.home.now().isoformat())) | {"id": None}
        writes = changes if entry.state == "applied" else []
        with self.home.writing():
            self.recover()
            with self.db.transaction():
                columns, blanks = ", ".join(row), ", ".join("?" * len(row))
                sql = f"INSERT INTO journal ({columns}) VALUES ({blanks}) RETURNING id"
                number = self.db.run(sql, *row.values())[0][0]
                self.files.keep(number, changes)
                self.withheld.add(withhold, number)
                for other in take_back:
                    self.db.run("INSERT INTO journal_taken VALUES (?, ?, NULL)", number, other)
                self._queue_writes(number, entry.state, writes)
            self._flush_writes([self.get(number)], writes, "pending" if entry.state == "pending" else None)
            self._follow_forgettings()
        return self.get(number)

    def record_all(self, steps: Sequence[tuple[Entry, Change]], net: Change) -> list[Entry]:
        """Many applied entries on one file, which is written once. `net` is all their changes together."""
        with self.home.writing():
            self.recover()
            with self.db.transaction():
                entries = [self.record(entry, []) for entry, _ in steps]
                for entry, (_, change) in zip(entries, steps, strict=True):
                    self.files.keep(entry.id, [change])
                self.files.queue(entries[0].id, [net])
            self._flush_writes(entries, [net], if_failed=None)
        return entries

    def amend(self, number: int, changes: Sequence[Change]) -> None:
        """Make more changes under an entry that is applied, to be shown and undone along with its own."""
        with self.home.writing():
            self.recover()
            with self.db.transaction():
                self.files.keep(number, changes)
                self.files.queue(number, changes)
            self._flush_writes([self.get(number)], changes, if_failed="applied")

    def undo(self, number: int) -> Entry:
        return self.undo_all([number])[0]

    def undo_all(self, numbers: Iterable[int]) -> list[Entry]:
        """Newest first, and every one of them or none."""
        return self._move(sorted(numbers, reverse=True), ("applied",), "undone")

    def approve(self, number: int) -> Entry:
        """Apply a proposal, or bring back an entry that was undone or rejected."""
        apply = partial(self._move, [self.get(number).id], ("pending", "undone", "rejected"), "applied")
        Conditions(self.home).apply(number, apply, partial(self.undo, number))
        return self.get(number)

    def reject(self, number: int) -> Entry:
        return self._move([number], ("pending",), "rejected")[0]

    def get(self, number: int) -> Entry:
        if 0 < number < 2**63 and (found := self._select("WHERE id = ?", number)):
            return found[0]
        raise LamarckError(f"There is no entry {number}. `lamarck learned list` shows them.")

    def newest(self, state: State | tuple[State, ...] | None = None) -> Entry:
        for entry in self.entries(state=state, limit=1):
            return entry
        raise LamarckError("There is no such entry yet. `lamarck learned list` shows them all.")

    def entries(
        self, *, since: str = "", after: int = 0, limit: int = -1, **columns: Unpack[EntryFilter]
    ) -> list[Entry]:
        """Newest first. `since` is an ISO day or time, and `after` an entry's id."""
        where, values = matching(**columns)
        clauses = f"{where} AND time >= ? AND id > ?"
        return self._select(clauses, *values, since, after, limit=limit)

    def since_turn(self, turn: int) -> list[Entry]:
        return self._select("WHERE id IN (SELECT id FROM journal WHERE turn >= ?)", turn)  # by its index

    def applied_to(self, path: Path, text: str | None = None) -> list[Entry]:
        """The entries in force that changed this file, or those of them with this text. Newest first."""
        changed = "SELECT entry FROM journal_changes WHERE path = ?"
        where = f"WHERE state = 'applied' AND id IN ({changed}) AND text = coalesce(?, text)"
        return self._select(where, self.files.name(path), text)

    def touching(self, path: Path) -> list[Entry]:
        """The entries, in any state, that hold a change to this file. Newest first."""
        return self._select(
            "WHERE id IN (SELECT entry FROM journal_changes WHERE path = ?)", self.files.name(path)
        )

    def forgettings(self) -> list[Entry]:
        """Those that are in force and have not been erased, newest first."""
        return self._select("WHERE action = 'forget' AND id NOT IN journal_erased AND state = 'applied'")

    def taken_with(self, number: int) -> list[Entry]:
        return self._select("WHERE id IN (SELECT entry FROM journal_taken WHERE forgetting = ?)", number)

    def scope_of(self, entry: Entry) -> str | None:
        """None for an entry that names no conversation, which may bear on anyone's."""
        return self.transcripts.scope_of(entry.session) if entry.session else None

    def is_erased(self, number: int) -> bool:
        return bool(self.db.run("SELECT 1 FROM journal_erased WHERE entry = ?", number))

    def rewrite(self, number: int, changes: Sequence[Change]) -> None:
        """Keep other versions of an entry's files. No file is written."""
        self.db.run("DELETE FROM journal_changes WHERE entry = ?", number)
        self.files.keep(number, changes)

    def erase(self, numbers: Iterable[int]) -> None:
        """Leave only the fact that there were such entries, and drop the versions that no other one needs."""
        remarks = Remarks(self.db)
        for number in numbers:
            self.db.run("INSERT OR IGNORE INTO journal_erased VALUES (?)", number)
            self.db.run("UPDATE journal SET text = ?, reason = '', quote = '' WHERE id = ?", ERASED, number)
            self.db.run("UPDATE journal SET state = 'rejected' WHERE id = ? AND state = 'pending'", number)
            self.db.run("DELETE FROM journal_taken WHERE ? IN (entry, forgetting)", number)
            self.rewrite(number, [])
            remarks.clear(number)
        self.files.versions.drop_unused()

    def erase_quotes(self, turns: Iterable[int]) -> None:
        for turn in turns:
            self.db.run("UPDATE journal SET quote = '' WHERE turn = ?", turn)

    def changes(self, number: int) -> list[Change]:
        return self.files.changes(number)

    def paths(self, number: int) -> list[Path]:
        """The files of `changes`, without the cost of loading their versions."""
        rows = self.db.run("SELECT path FROM journal_changes WHERE entry = ? ORDER BY rowid", number)
        return [self.home.root / path for (path,) in rows]

    def diff(self, number: int) -> str:
        return "\n".join(change.diff(self.files.name(change.path)) for change in self.changes(number))

    def wrote_unaided(self, path: Path, data: bytes) -> bool:
        """Did the agent itself write exactly this? One edit by a person and the file is theirs."""
        return bool(
            self.db.run(
                "SELECT 1 FROM journal JOIN journal_changes ON entry = id "
                "WHERE path = ? AND new = ? AND actor != 'user' AND state = 'applied' AND decided = '' "
                f"AND action NOT IN {STATE_CHANGES}",
                self.files.name(path),
                hashlib.sha256(data).hexdigest(),
            )
        )

    def recover(self) -> None:
        """Make the writes that a process had queued when it died."""
        self.files.recover(lambda number: self.get(number).divisible)

    def _follow_forgettings(self) -> None:
        """Take back what an applied forgetting takes with it, and restore what an undone one took."""
        if not self.db.run(OUT_OF_STEP):
            return
        with self.home.writing():
            for forgetting, number, was in self.db.run(OUT_OF_STEP):
                now = self.get(number).state
                to = was if now == TAKEN_BACK.get(was) else None if was else TAKEN_BACK.get(now)
                with suppress(Conflict):  # it stays as it is, and does not hold up the others
                    if to:
                        self._move_alone([number], (now,), to)
                sql = "UPDATE journal_taken SET was = ? WHERE forgetting = ? AND entry = ?"
                self.db.run(sql, None if was else now, forgetting, number)

    def _move(self, numbers: list[int], allowed: tuple[State, ...], state: State) -> list[Entry]:
        with self.home.writing():
            moved = self._move_alone(numbers, allowed, state)
            self._follow_forgettings()
        return moved

    def _move_alone(self, numbers: list[int], allowed: tuple[State, ...], state: State) -> list[Entry]:
        with self.home.writing():
            self.recover()
            entries = [self.get(number) for number in numbers]
            for entry in entries:
                if self.is_erased(entry.id):
                    raise LamarckError(f"Entry {entry.id} has been erased, and cannot be brought back.")
                if entry.state not in allowed:
                    raise LamarckError(
                        f"Entry {entry.id} is {entry.state}, not {allowed[0]}. Nothing was changed."
                    )
            try:
                writes = state in ("applied", "undone")
                queued = self._plan_changes(entries, backwards=state == "undone") if writes else []
            except Conflict as conflict:
                raise Conflict(
                    f"{conflict} Nothing was changed. Undo the later entries first, or edit the file by hand."
                ) from None
            now = self.home.now().isoformat()
            with self.db.transaction():
                for number in numbers:
                    self.db.run("UPDATE journal SET decided = ? WHERE id = ?", now, number)
                    self._queue_writes(number, state, queued if number == numbers[0] else [])
            self._flush_writes(entries, queued, if_failed=entries[0].state)
        return [self.get(number) for number in numbers]

    def _plan_changes(self, entries: list[Entry], *, backwards: bool) -> list[Change]:
        """What the entries would do to the files as they are now, worked out before any file is touched."""
        net: dict[Path, Change] = {}
        for entry in entries:
            changes = self.changes(entry.id)
            for change in [c.reversed() for c in reversed(changes)] if backwards else changes:
                earlier = net.get(change.path)
                now = earlier.after if earlier else read_if_there(change.path)
                if now is None and change.after is None and self._archived_since(change.path, entry):
                    raise Conflict(f"{change.path} has been archived since.")
                if entry.layer in EXACT and not backwards and now != change.before:
                    raise Conflict(f"{change.path} has changed since this was proposed.")
                step = change.onto(now, divisible=entry.divisible)
                if earlier:
                    step = replace(step, before=earlier.before, mode=step.mode or earlier.mode)
                net[change.path] = step
        return list(net.values())

    def _archived_since(self, path: Path, entry: Entry) -> bool:
        """Such a file is missing but not gone, so "deleting" it would only seem to work."""
        later = [other for other in self.applied_to(path) if other.id > entry.id]
        return bool(later) and later[0].action == "archive"

    def _select(self, where: str, *values: object, limit: int = -1) -> list[Entry]:
        rows = self.db.run(f"SELECT * FROM journal {where} ORDER BY id DESC LIMIT ?", *values, limit)
        return [Entry(**row) for row in rows]

    def _queue_writes(self, number: int, state: State, changes: Sequence[Change]) -> None:
        self.db.run("UPDATE journal SET state = ? WHERE id = ?", state, number)
        self.withheld.set_active(number, state == "applied")
        self.withheld.set_active(-number, state == "undone")
        entry = self.get(number)
        if state == "undone" or (state, entry.action) == ("applied", "forget"):
            self._leave_conversations(entry)
        self.files.queue(number, changes)

    def _leave_conversations(self, entry: Entry) -> None:
        """Their prompts are made again, and they lose what the harness said of a note that is now gone."""
        transcripts, forgets = self.transcripts, entry.action == "forget"
        transcripts.mark_stale(self.scope_of(entry))
        if entry.layer in NOTE_LAYERS and entry.state == ("applied" if forgets else "undone"):
            for text in filter(None, entry.text.split("; ") if forgets else [entry.text]):
                restated = transcripts.containing(transcripts.scope_of(entry.session), text)
                seqs = [stored.seq for stored in restated if stored.from_harness]
                self.withheld.add(seqs, entry.id if forgets else -entry.id)

    def _flush_writes(self, entries: list[Entry], queued: Sequence[Change], if_failed: State | None) -> None:
        """Make the queued writes. If a file refuses, put the entries back (None: drop them)."""

        def put_back() -> None:
            for entry in entries:
                self.db.run("UPDATE journal SET decided = ? WHERE id = ?", entry.decided, entry.id)
                self._queue_writes(entry.id, if_failed or "rejected", [])
                if if_failed is None:
                    self.db.run("DELETE FROM journal WHERE id = ?", entry.id)

        self.files.flush(entries[0].id, queued, put_back)
