"""A week after something is forgotten, its words are taken off the disk.

There are three steps, and each can be repeated. The files go first, while the words to look for are still
known. One transaction then erases the rows, and notes that the database file has yet to be rewritten, since
deleted rows stay in its free pages and in its write-ahead log. Whoever comes next finishes what a crash left.
"""

import logging
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from functools import cache
from pathlib import Path

from filelock import FileLock

from lamarck.core.agent import Agent, Result
from lamarck.core.errors import LamarckError
from lamarck.core.messages import UserMessage
from lamarck.core.session import OWNER, Session
from lamarck.core.stages import RunStage
from lamarck.guard.secrets import mask_speech
from lamarck.knowledge.memory.memory import Memory
from lamarck.knowledge.memory.notes import Note, one_line
from lamarck.knowledge.recall import reindex
from lamarck.knowledge.recall.documents import Documents
from lamarck.learning.forgetting import copies, links, versions
from lamarck.learning.journal.journal import NOTE_LAYERS, Entry, Journal
from lamarck.storage.conversations import Conversation
from lamarck.storage.home import Home
from lamarck.storage.transcripts import Stored, Transcripts

KEPT = timedelta(days=7)
LAYERS = (*NOTE_LAYERS, "history")  # dropping a check, say, forgets none of a person's words
# `since`: when this home first met a release that erases. Nobody's week starts before that.
MIGRATIONS = [["CREATE TABLE erasure (since TEXT NOT NULL, unfinished INTEGER NOT NULL)"]]
log = logging.getLogger(__name__)


class Eraser:
    def __init__(self, home: Home) -> None:
        self.home, self.db = home, home.db
        self.memory, self.transcripts, self.journal = Memory(home), Transcripts(home), Journal(home)
        self.withheld = self.journal.withheld
        self._no_indexing = FileLock(home.root / "recall.lock")
        self.db.migrate("erasure", MIGRATIONS)
        if not self.db.run("SELECT 1 FROM erasure"):
            sql = "INSERT INTO erasure SELECT ?, 0 WHERE NOT EXISTS (SELECT 1 FROM erasure)"
            self.db.run(sql, home.now().isoformat())

    def waiting(self) -> list[Entry]:
        """The forgettings that can still be undone, newest first."""
        return [entry for entry in self.journal.forgettings() if entry.layer in LAYERS]

    def named(self, what: str, session: Session) -> list[Entry]:
        """The forgetting with this number, or of a note with this id or these words, if no note has them."""
        wanted, waiting = one_line(what).casefold(), self.waiting()
        if found := [entry for entry in waiting if wanted == str(entry.id)]:
            return found
        if any(
            wanted == p.note.id or wanted in p.note.text.casefold() for p in self.memory.everywhere(session)
        ):
            return []
        found = [
            entry
            for entry in waiting
            if self._whose(entry) == session.scope
            if wanted in entry.text.casefold() or wanted in (note.id for note, _ in self._removed(entry))
        ]
        if not wanted or len({entry.text for entry in found}) > 1:
            raise LamarckError(
                f"{what[:80]!r} does not name one thing. `lamarck learned list` has the numbers."
            )
        return found

    def erase_due(self) -> None:
        self.journal.recover()
        if any(self._due()):
            with self._no_indexing, self.home.writing():  # so that no undo comes in between
                self.erase(*self._due())
        self._finish()

    def erase(self, forgettings: Sequence[Entry], seqs: Sequence[int] = (), conversation: str = "") -> None:
        """At once: these forgettings, these messages, and all that is left of `conversation`."""
        with self._no_indexing, self.home.writing():
            self.journal.recover()
            going = self._messages({*seqs, *(n for e in forgettings for n in self.withheld.by(e.id))})
            said = [stored for messages in going.values() for stored in messages.values()]
            turns = {stored.seq for stored in said if stored.seq == stored.turn}
            entries = self._entries(forgettings, turns)
            texts = self._texts(entries, said)
            self._erase_files(forgettings, texts.get(OWNER, set()))
            files = {file for entry in forgettings for _, file in self._removed(entry)}
            with self.db.transaction():
                for messages in going.values():
                    copies.of_messages(self.db, messages)
                for scope in texts:
                    copies.of_texts(self.db, scope, texts[scope])
                theirs = [self.transcripts.session_ids(self.journal.scope_of(entry)) for entry in entries]
                copies.prompts(self.db, sorted(set(going).union(*theirs)))
                copies.of_skills(self.db, [c.path for e in entries for c in self.journal.changes(e.id)])
                versions.erase(self.journal, entries)
                self.journal.erase_quotes(turns)
                self.transcripts.erase(said)
                self.withheld.mark_erased([*seqs, *(stored.seq for stored in said)])
                documents = Documents(self.memory, self.transcripts)
                documents.redo(going)
                for file in files:
                    documents.refresh_notes(file)
                reindex.purge(self.db)
                if conversation:
                    copies.of_conversation(self.db, conversation)
                    self.transcripts.delete(conversation)
                self.db.run("UPDATE erasure SET unfinished = unfinished + 1")
        self._finish()

    def delete_conversation(self, session_id: str) -> list[Entry]:
        """What was learned from it stays, and is returned."""
        with self.transcripts.claim(session_id) as ours:
            if not ours:
                raise LamarckError(f"Conversation {session_id!r} is in the middle of a turn. Wait for it.")
            self.erase([], [stored.seq for stored in self.transcripts.conversation(session_id)], session_id)
        learned = self.journal.entries(session=session_id, state="applied")
        return [e for e in learned if e.action != "forget" and not self.journal.is_erased(e.id)]

    def _due(self) -> tuple[list[Entry], list[int]]:
        limit = self.home.now() - KEPT
        if datetime.fromisoformat(self.db.run("SELECT since FROM erasure")[0][0]) > limit:
            return [], []
        return (
            [e for e in self.waiting() if datetime.fromisoformat(e.decided or e.time) <= limit],
            [s.seq for s in self.transcripts.numbered(self.withheld.off_the_record()) if s.time <= limit],
        )

    def _messages(self, seqs: set[int]) -> dict[str, dict[int, Stored]]:
        """By conversation and position, with the copies that searches have made of them."""
        named = self.transcripts.numbered(seqs)
        for scope in {stored.scope for stored in named}:
            seqs |= links.recalled(self.transcripts, scope, [s.seq for s in named if s.scope == scope])
        going = {}
        for session_id in {stored.session for stored in self.transcripts.numbered(seqs)}:
            whole = self.transcripts.conversation(session_id)
            listed = Conversation([stored.seq for stored in whole], [stored.message for stored in whole])
            positions = self.withheld.positions(listed, seqs)
            going[session_id] = {n: whole[n] for n in sorted(positions)}
        return going

    def _entries(self, forgettings: Sequence[Entry], turns: set[int]) -> set[Entry]:
        """The forgettings, what wrote their notes, and whatever came with them and is not in force."""
        entries, others = set(forgettings), [e for turn in turns for e in self.journal.entries(turn=turn)]
        for entry in forgettings:
            others += self.journal.taken_with(entry.id)
            for note, file in self._removed(entry):
                entries.update(links.writers(self.journal, note, file, before=entry.id))
                earlier = self.journal.entries(text=note.text, state=("undone", "rejected", "pending"))
                whose = self.transcripts.scope_of(entry.session)
                others += [e for e in earlier if e.id < entry.id and self._whose(e) == whose]
        return entries | {entry for entry in others if entry.state != "applied"}

    def _texts(self, entries: set[Entry], said: list[Stored]) -> dict[str, set[str]]:
        """By scope, the words to look for in places that keep no link to where they came from."""
        texts: dict[str, set[str]] = {}
        for entry in entries:
            removed = [note.text for note, _ in self._removed(entry)]
            texts.setdefault(self._whose(entry), set()).update([entry.text, entry.quote, *removed])
        for stored in filter(links.is_speech, said):
            text = stored.message.text
            texts.setdefault(stored.scope, set()).update([text, self._masked(text), mask_speech(text)])
        return texts

    def _erase_files(self, forgettings: Sequence[Entry], texts: set[str]) -> None:
        copies.typed(self.home, texts - {""})
        for entry in forgettings:  # the first release left a forgotten note's checks behind
            for note, file in self._removed(entry):
                if all(other.id != note.id for other in self.memory.read(file)):
                    links.check_file(note, file).unlink(missing_ok=True)

    def _finish(self) -> None:
        if unfinished := self.db.run("SELECT unfinished FROM erasure")[0][0]:
            self.db.rewrite()
            self.db.run("UPDATE erasure SET unfinished = 0 WHERE unfinished = ?", unfinished)

    def _removed(self, entry: Entry) -> list[tuple[Note, Path]]:
        changes = self.journal.changes(entry.id)
        return [(note, change.path) for change in changes for note in links.notes_in(change)[0].values()]

    def _whose(self, entry: Entry) -> str:
        return self.transcripts.scope_of(entry.session)

    def _masked(self, text: str) -> str:
        return mask_speech(text, self.memory.secrets)


def erase_due(home: Home, eraser: Callable[[Home], Eraser] = Eraser) -> None:
    """For callers that are about other business: a failure is a warning, and the next caller tries again."""
    try:
        if (home.root / "state.db").exists():
            eraser(home).erase_due()
    except (LamarckError, OSError) as error:
        log.warning("What was forgotten could not be erased yet: %s", error)


def install(agent: Agent, home: Home) -> None:
    eraser = cache(Eraser)

    def erase_first(
        message: UserMessage, session: Session, run: Callable[[UserMessage, Session], Result]
    ) -> Result:
        erase_due(home, eraser)
        return run(message, session)

    erase_due(home, eraser)
    agent.wrap(RunStage.IDLE, erase_first)
