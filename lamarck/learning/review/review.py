"""Read each human turn once, and keep what it teaches.

The review works from the stored transcript and a cursor for each conversation, never from a live session. So
it does not matter how long the turn ran, which process runs the review, or how often one was killed.
"""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout

from lamarck.core.agent import Agent
from lamarck.core.errors import Cancelled, Postponed
from lamarck.core.session import Session
from lamarck.insights.budget import GuestOverBudget
from lamarck.knowledge.memory.memory import Placed
from lamarck.learning.journal.journal import Entry
from lamarck.learning.review import second_opinion
from lamarck.learning.review.evidence import Lesson, with_subject
from lamarck.learning.review.memory_writer import MemoryWriter
from lamarck.learning.review.reading import Reading, Route, related
from lamarck.storage.text import DiskError
from lamarck.storage.transcripts import Stored, Transcripts

MAX_TRIES = 3
NOTES_SHOWN = 40
MAX_COMPARISONS = 5
MIGRATIONS = [
    ["CREATE TABLE review_cursors (session TEXT PRIMARY KEY, seq INTEGER, tries INTEGER)"],
    ["CREATE TABLE review_words_read (seq INTEGER PRIMARY KEY)"],  # of turns that the cursor has not passed
    [
        # The conversations that may have unread turns, so that the thousands that have none are not asked.
        "CREATE TABLE review_waiting (session TEXT PRIMARY KEY)",
        "INSERT INTO review_waiting SELECT id FROM sessions",
        """CREATE TRIGGER review_follows_messages AFTER INSERT ON messages
        WHEN NEW.turn IS NULL AND NEW.imported_id IS NULL
        BEGIN INSERT OR IGNORE INTO review_waiting VALUES (NEW.session); END""",
        """CREATE TRIGGER review_follows_cursors AFTER DELETE ON review_cursors
        BEGIN INSERT OR IGNORE INTO review_waiting VALUES (OLD.session); END""",
    ],
]
UNREAD = """review_waiting w LEFT JOIN review_cursors c ON c.session = w.session
    CROSS JOIN messages m ON m.session = w.session AND m.turn IS NULL AND m.seq > coalesce(c.seq, 0)
    WHERE imported_id IS NULL"""

Finder = Callable[[list[Stored], Session], Iterator[Entry]]
log = logging.getLogger(__name__)


def unread_turns(transcripts: Transcripts) -> list[Stored]:
    """Human messages past their conversation's cursor, oldest first. An imported one is nobody's word."""
    transcripts.db.migrate("review", MIGRATIONS)
    return transcripts.numbered(row[0] for row in transcripts.db.run(f"SELECT m.seq FROM {UNREAD}"))


class Review:
    def __init__(self, agent: Agent, memory_writer: MemoryWriter, finder: Finder | None = None) -> None:
        """`finder` takes the place of `find_in_words`, for an evaluation that compares the two."""
        self.agent = agent
        self.memory_writer = memory_writer
        self.transcripts = memory_writer.transcripts
        self.db = memory_writer.home.db
        self.db.migrate("review", MIGRATIONS)
        self.first_finders: list[Finder] = []  # they need no model, so they do not wait for one that is down
        self.finders: list[Finder] = [finder or self.find_in_words]
        self.routes: dict[str, Route] = {}  # by kind of lesson; the rest go to memory
        self.cancel = threading.Event()
        self._one_at_a_time = FileLock(memory_writer.home.root / "review.lock")

    def catch_up(self, go_on: Callable[[], bool] = lambda: True) -> None:
        """Read the unread turns that have finished, stopping at the first failure."""
        while unread_turns(self.transcripts) and go_on():
            try:
                with self._one_at_a_time.acquire(timeout=0.2):
                    self._read_all(go_on)
                    return
            except Timeout:
                continue  # another process is reviewing, and may or may not reach our turns

    def _read_all(self, go_on: Callable[[], bool]) -> None:
        capped: set[str] = set()  # their turns wait, and must not hold up anyone else's
        for source in unread_turns(self.transcripts):
            if not go_on():
                return
            if source.scope not in capped and (turn := self._finished_turn(source)):
                try:
                    self._read(turn)
                except Cancelled:
                    raise
                except GuestOverBudget:
                    capped.add(source.scope)
                    continue
                except (Postponed, DiskError) as reason:  # no fault of the turn, so not one of its tries
                    log.warning("The review is waiting: %s", reason)
                    return
                except Exception as error:  # of any kind, or one bad turn would block the rest for ever
                    self._count_failure(source, error)
                    return
                self._move_cursor(source)

    def _finished_turn(self, source: Stored) -> list[Stored]:
        if self.transcripts.latest_turn(source.session) > source.seq:
            return self.transcripts.turn(source.seq)
        with self.transcripts.claim(source.session) as idle:
            return self.transcripts.turn(source.seq) if idle else []

    def _read(self, turn: list[Stored]) -> None:
        source = turn[0]
        if self.memory_writer.withheld.covers(source):
            return
        session = self._session_for(source, self.cancel)
        with self.agent.span("agent", session, "review") as span:
            for find in (*self.first_finders, *self.finders):
                for entry in find(turn, session):
                    span.update(entry.line())
                if self.memory_writer.withheld.covers(source):  # the message may have asked for that
                    return

    def read_now(self, live: Session) -> list[Entry]:
        """Read the unread words of a conversation whose turn is still running."""
        while not live.cancel.is_set():
            with suppress(Timeout), self._one_at_a_time.acquire(timeout=0.2):
                return [
                    entry
                    for source in unread_turns(self.transcripts)
                    if source.session == live.id and not self.memory_writer.withheld.covers(source)
                    for entry in self.find_in_words([source], self._session_for(source, live.cancel))
                ]
        raise Cancelled

    def find_in_words(self, turn: list[Stored], session: Session) -> Iterator[Entry]:
        source = turn[0]
        if not self.db.run("SELECT 1 FROM review_words_read WHERE seq = ?", source.seq):
            yield from Reading(self.agent, self.memory_writer, source, session).carry_out(self._route)
            self.mark_words_as_read(source.seq)

    def mark_words_as_read(self, seq: int) -> None:
        self.db.run("INSERT OR IGNORE INTO review_words_read VALUES (?)", seq)

    def _route(self, lesson: Lesson, session: Session) -> list[Entry]:
        return self.routes.get(lesson.kind, self.to_memory)(lesson, session)

    def to_memory(self, lesson: Lesson, session: Session) -> list[Entry]:
        """A note goes only if one question picks it and another agrees that the lesson replaces it."""
        outdated, doubted = [], []
        here = self.memory_writer.memory.notes(session)
        for old in self._rivals(lesson, session):
            subject = second_opinion.replaced_subject(self.agent, session, old.note.text, lesson.text)
            if subject is not None and old in here:
                outdated.append(old)
                lesson = replace(lesson, text=with_subject(lesson.text, subject, old.note.text))
            elif subject is not None:  # in another project, where it may be a wanted exception
                doubted.append(old)
        return self.memory_writer.learn(lesson, session, outdated, doubted)

    def _rivals(self, lesson: Lesson, session: Session) -> list[Placed]:
        """The older notes that the model picks, by number, from those most like the lesson."""
        memory, newer = self.memory_writer.memory, self.memory_writer.journal.since_turn(lesson.source.turn)
        skipped = {lesson.text, *(entry.text for entry in newer)}
        # A rule for one project is an exception, and leaves the general rule alone.
        notes = (
            [p for p in memory.notes(session) if p.layer == "project"]
            if lesson.here
            else memory.everywhere(session)
        )
        notes = [placed for placed in notes if placed.note.text not in skipped]
        alike = related(notes, lesson.text, NOTES_SHOWN)
        picked = second_opinion.pick(self.agent, session, lesson.text, [placed.note.text for placed in alike])
        return [alike[position] for position in picked][:MAX_COMPARISONS]

    def _session_for(self, source: Stored, cancel: threading.Event) -> Session:
        return Session(
            id=f"{source.session}/review",
            kind="review",
            chat=self.transcripts.chat_of(source.session),
            parent=source.session,
            workspace=Path(source.workspace),
            scope=source.scope,
            cancel=cancel,
        )

    def _move_cursor(self, source: Stored) -> None:
        with self.db.transaction():
            self.db.run("INSERT OR REPLACE INTO review_cursors VALUES (?, ?, 0)", source.session, source.seq)
            self.db.run("DELETE FROM review_words_read WHERE seq = ?", source.seq)
            self.db.run(
                f"DELETE FROM review_waiting WHERE NOT EXISTS "
                f"(SELECT 1 FROM {UNREAD} AND w.session = review_waiting.session)"
            )

    def _count_failure(self, source: Stored, error: Exception) -> None:
        tries = self.db.run(
            "INSERT INTO review_cursors VALUES (?, 0, 1) "
            "ON CONFLICT (session) DO UPDATE SET tries = tries + 1 RETURNING tries",
            source.session,
        )[0][0]
        if tries < MAX_TRIES:
            log.warning("The review failed and will try again later: %s", error)
            return
        self._move_cursor(source)
        log.warning(
            "The review gave up on %r after %d tries, so nothing was learned from it: %s",
            self.memory_writer.masked(source.message.text)[:60],
            tries,
            error,
        )
