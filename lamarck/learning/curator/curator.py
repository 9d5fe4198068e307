"""The curator: a run over the library that marks unused skills stale, and later archives them.

No model is asked. Dates settle this, and a rule gives the same answer twice. Every change is a journal entry,
and a run is just the stretch of the journal that it wrote, so it can be taken back whole.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Literal, Self

from filelock import FileLock, Timeout
from pydantic import Field, model_validator

from lamarck.core.errors import Cancelled, LamarckError, Postponed
from lamarck.learning.curator.references import FindReferrers, Referrer, in_memory, in_skills, named_in
from lamarck.learning.journal.journal import Entry
from lamarck.learning.skills.lifecycle import Lifecycle, Record
from lamarck.storage.config import Settings

RETRY = timedelta(days=1)  # after a run that did not finish
MIGRATIONS = [
    [
        # A run's entries are the curator's that come after entry `follows`, up to where the next run began.
        """CREATE TABLE curator_runs (
            id INTEGER PRIMARY KEY, time TEXT NOT NULL, follows INTEGER NOT NULL,
            finished INTEGER NOT NULL DEFAULT 0, report TEXT NOT NULL DEFAULT ''
        )""",
        "CREATE TABLE curator_paused (since TEXT NOT NULL)",
    ]
]


class CuratorSettings(Settings):
    table = "curator"
    enabled: bool = Field(True, description="Let the curator run by itself.")
    stale_days: float = Field(
        30, ge=0, le=36_500, description="Mark a skill stale after this long without a use."
    )
    archive_days: float = Field(
        90, ge=0, le=36_500, description="Archive a skill after this long without a use."
    )
    every_days: float = Field(7, gt=0, le=36_500, description="The time between the curator's runs.")
    idle_hours: float = Field(
        2, ge=0, le=8_760, description="A run waits until there has been no message for this long."
    )
    max_changes: int = Field(10, ge=1, description="The most skills that one run may change.")

    @model_validator(mode="after")
    def _stale_comes_first(self) -> Self:
        if self.archive_days < self.stale_days:
            raise ValueError("archive_days must be at least stale_days")
        return self


class Busy(LamarckError):
    """Another run has the lock."""


@dataclass(kw_only=True)
class CuratorRun:
    """What the passes of one run share."""

    dry: bool = False
    attended: bool = True  # a person asked for it
    cancel: threading.Event = field(default_factory=threading.Event)
    number: int = 0
    changed: set[str] = field(default_factory=set)  # or would be, in a dry run
    lines: list[str] = field(default_factory=list)

    def report(self) -> str:
        title = "Dry run: nothing was changed." if self.dry else f"Curator run {self.number}."
        return "\n".join([title, *(self.lines or ["Nothing to do."])])


def verdict(record: Record, now: datetime, settings: CuratorSettings) -> Literal["stale", "archive"] | None:
    """What the calendar says, before anyone asks whose skill it is."""
    unused = now - record.idle_since
    if unused >= timedelta(days=settings.archive_days):
        return "archive"
    if unused >= timedelta(days=settings.stale_days) and record.state == "active":
        return "stale"
    return None


def protection(record: Record, sources: list[Referrer]) -> str:
    """Why the curator must leave this skill alone, or ""."""
    if record.owner != "agent":
        return "it is not the agent's own"
    if record.pinned:
        return "it is pinned"
    where = named_in(record.name, sources)
    return where and f"{where} names it"


class Curator:
    def __init__(self, lifecycle: Lifecycle) -> None:
        self.lifecycle = lifecycle
        self.home, self.db, self.journal = lifecycle.home, lifecycle.db, lifecycle.journal
        self.settings = self.home.settings(CuratorSettings)
        self.passes: list[Callable[[CuratorRun], None]] = [self.age]
        self.referrers: list[FindReferrers] = [
            lambda: in_skills(lifecycle.library),
            lambda: in_memory(self.home),
        ]
        self.db.migrate("curator", MIGRATIONS)

    def sources(self) -> list[Referrer]:
        return [source for referrer in self.referrers for source in referrer()]

    def age(self, run: CuratorRun) -> None:
        with self.home.writing():  # nothing is pinned or patched between our look and our move
            now, sources = self.home.now(), self.sources()
            records = map(self.lifecycle.record, self.lifecycle.library.all().values())
            for record in sorted(records, key=lambda record: record.idle_since):
                if record.owner != "agent" or not (action := verdict(record, now, self.settings)):
                    continue
                if why := protection(record, sources):
                    run.lines.append(f"kept      {record.name}: {why}")
                elif len(run.changed) >= self.settings.max_changes:
                    run.lines.append(f"later     {record.name}: this run has made its share of changes")
                else:
                    self._set_state(record, action, run)

    def _set_state(self, record: Record, action: Literal["stale", "archive"], run: CuratorRun) -> None:
        why = f"unused for {(self.home.now() - record.idle_since).days} days"
        move = self.lifecycle.archive if action == "archive" else self.lifecycle.mark_stale
        try:
            if not run.dry:
                move(record.name, "curator", f"It was {why}.")
        except LamarckError as error:  # one skill that cannot move is no reason to leave the rest
            run.lines.append(f"kept      {record.name}: {error}")
            return
        run.changed.add(record.name)
        run.lines.append(f"{action:9} {record.name}: {why}")

    def run(self, *, dry: bool = False) -> CuratorRun:
        with self._alone():
            return self._run(CuratorRun(dry=dry))

    def run_if_due(self, cancel: threading.Event) -> CuratorRun | None:
        if not self.is_due():
            return None
        try:
            with self._alone():
                # Ask again: another process may have finished a run since we first looked.
                return self._run(CuratorRun(attended=False, cancel=cancel)) if self.is_due() else None
        except Busy:
            return None

    def _run(self, run: CuratorRun) -> CuratorRun:
        if not run.dry:  # on record first, so that even a run that is killed can be rolled back
            run.number = self.db.run(
                "INSERT INTO curator_runs (time, follows) "
                "SELECT ?, coalesce(max(id), 0) FROM journal RETURNING id",
                self.home.now().isoformat(),
            )[0][0]
        finished = False
        try:
            for one_pass in self.passes:
                one_pass(run)
            finished = True
        except (Postponed, Cancelled) as reason:
            run.lines.append(f"later     the rest: {str(reason) or 'the agent was wanted'}")
        except LamarckError as error:
            run.lines.append(f"stopped   {error}")
            raise LamarckError(run.report()) from None
        finally:
            sql = "UPDATE curator_runs SET finished = ?, report = ? WHERE id = ?"
            self.db.run(sql, finished, run.report(), run.number)
        return run

    def rollback(self, number: int | None = None) -> list[Entry]:
        """Undo one run: by default, the last that still has a change standing."""
        with self._alone():
            runs = [number] if number else [row[0] for row in self.db.run("SELECT id FROM curator_runs")]
            for run in sorted(runs, reverse=True):
                if entries := self._standing(run):
                    undone = self.journal.undo_all(entry.id for entry in entries)
                    note = f"\nRolled back on {self.home.now():%Y-%m-%d}."
                    self.db.run("UPDATE curator_runs SET report = report || ? WHERE id = ?", note, run)
                    return undone
        raise LamarckError("There is nothing to roll back. `lamarck curator status` shows the last run.")

    def _standing(self, run: int) -> list[Entry]:
        follows = dict(
            map(tuple, self.db.run("SELECT id, follows FROM curator_runs WHERE id IN (?1, ?1 + 1)", run))
        )
        if run not in follows:
            return []
        later = self.journal.entries(state="applied", actor="curator", after=follows[run])
        return [entry for entry in later if entry.id <= follows.get(run + 1, entry.id)]

    def report(self, number: int | None = None) -> str:
        rows = self.db.run(
            "SELECT id, report FROM curator_runs WHERE id = coalesce(?, id) ORDER BY id DESC LIMIT 1", number
        )
        if number and not rows:
            raise LamarckError(f"There is no run {number}. `lamarck curator status` shows the last.")
        if not rows:
            return "No runs yet."
        return rows[0]["report"] or f"Curator run {rows[0]['id']} has not finished."

    def pause(self, paused: bool = True) -> None:
        with self.db.transaction():
            self.db.run("DELETE FROM curator_paused")
            if paused:
                self.db.run("INSERT INTO curator_paused VALUES (?)", self.home.now().isoformat())

    def state(self) -> Literal["on", "paused", "off"]:
        if not self.settings.enabled:
            return "off"
        return "paused" if self.db.run("SELECT 1 FROM curator_paused") else "on"

    def next_run(self) -> datetime:
        rows = self.db.run("SELECT time, finished FROM curator_runs ORDER BY id DESC LIMIT 1")
        last, finished = rows[0] if rows else (self.lifecycle.counting_since, True)
        wait = timedelta(days=self.settings.every_days)
        return datetime.fromisoformat(last) + (wait if finished else min(wait, RETRY))

    def is_due(self) -> bool:
        return self.state() == "on" and self.next_run() <= self.home.now()

    @contextmanager
    def _alone(self) -> Iterator[None]:
        lock = FileLock(self.home.root / "curator.lock")
        try:
            lock.acquire(timeout=0)
        except Timeout:
            raise Busy("The curator is already running. Try again when it has finished.") from None
        try:
            yield
        finally:
            lock.release()
