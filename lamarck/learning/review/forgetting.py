"""Requests to forget, and to keep a message out of memory.

The review understands them, in any wording. Two short phrases are also acted on at once, before the model
answers, so that they work even when the review is off or its model is down.
"""

import re
from collections.abc import Callable
from dataclasses import replace

from lamarck.core.agent import Agent, Result
from lamarck.core.messages import Message, UserMessage
from lamarck.core.session import Session
from lamarck.core.stages import RunStage
from lamarck.learning.forgetting.forgetter import FailedUndo
from lamarck.learning.journal.journal import Entry
from lamarck.learning.review import second_opinion
from lamarck.learning.review.evidence import without_pastes
from lamarck.learning.review.memory_writer import MemoryWriter
from lamarck.storage.transcripts import NO_END

FORGET_THAT = re.compile(r"\W*(?:please )?(?:forget that|请?忘掉刚才说的话)(?:,? please)?\W*", re.IGNORECASE)
PRIVATE = re.compile(
    r"\W*(?:please )?(?:off the record|don['’]?t remember this|不要记住这个) ?[,:，：]", re.IGNORECASE
)
MAX_CONFIRMED = 20
FORGOTTEN = "[What the user asks you to forget has been forgotten.]"
PARTLY_FORGOTTEN = "[Part of what the user asks you to forget could not be removed. They have been told.]"
NOTHING_TO_FORGET = "No note or earlier message matched. `lamarck memory list` shows the notes."
OFF_THE_RECORD = "Off the record: nothing is learned from this turn, and later turns will not see it."
NOT_SURE = "You asked to forget something, and this may be it."


class Notice(Entry):
    """A line for the person, with no change behind it."""

    @staticmethod
    def of(text: str) -> "Notice":
        return Notice(actor="review", reason="", text=text)

    def line(self) -> str:
        return self.text


def forget_as_asked(
    agent: Agent, writer: MemoryWriter, session: Session, cause: Entry, subject: str
) -> list[Entry]:
    """One question picks notes and another confirms each. It always gives at least one line."""
    cause = replace(cause, actor="user", reason="You asked.")
    if not subject:  # "vergiss das"
        return forget_last_turn(writer, cause, session, before=cause.turn) or [Notice.of(NOTHING_TO_FORGET)]
    notes = writer.memory.everywhere(session)
    picked = second_opinion.pick(agent, session, subject, [placed.note.text for placed in notes])
    found = [notes[position] for position in picked]
    sure = [
        placed
        for placed in found[:MAX_CONFIRMED]
        if second_opinion.asks_to_forget(agent, session, cause.quote, placed.note.text)
    ]
    entries = []
    for placed in (placed for placed in found if placed not in sure):
        entries += writer.forgetter.forget(
            [placed], session, replace(cause, state="pending", reason=NOT_SURE)
        )
    if sure or not found:
        entries += writer.forgetter.on_request(agent, sure, subject, session, replace(cause, text=subject))
    # The request itself is withheld even then. Its line has the undo, in case it was no such request.
    withheld = writer.journal.entries(turn=cause.turn, action="forget", state="applied", limit=1)
    return entries or [Notice.of(NOTHING_TO_FORGET), *withheld]


def take_back(
    agent: Agent, writer: MemoryWriter, session: Session, cause: Entry, turn: int, is_sure: bool
) -> list[Entry]:
    """For "no, scratch that". That may be about the work, so a turn that taught nothing is left alone."""
    entries = writer.journal.entries(turn=turn, state=("pending", "applied"))
    if not (taught := "; ".join(entry.text for entry in entries if entry.action != "forget")):
        return []
    cause = replace(cause, actor="user", reason="You asked.", text=taught)
    if not (is_sure and second_opinion.asks_to_forget(agent, session, cause.quote, taught)):
        cause = replace(cause, state="pending", reason=NOT_SURE)
    return writer.forgetter.forget_turn(turn, cause)


def keep_private(writer: MemoryWriter, cause: Entry) -> list[Entry]:
    """Under a journal entry, so that a message that the model misread as private can be brought back."""
    cause = replace(cause, actor="user", reason="You asked that it not be remembered.", text="that message")
    return [Notice.of(OFF_THE_RECORD), *writer.forgetter.forget_turn(cause.turn, cause)]


def forget_last_turn(
    writer: MemoryWriter, cause: Entry, session: Session, before: int = NO_END
) -> list[Entry]:
    # In a new conversation, "that" is the last thing this person said anywhere.
    last = writer.transcripts.human_messages(cause.session, 1, before)
    if not (last := last or writer.transcripts.last_turn_of(session.scope, before)):
        return []
    return writer.forgetter.forget_turn(last[0].seq, replace(cause, text="your last message"))


def install(agent: Agent, writer: MemoryWriter, mark_as_read: Callable[[int], None]) -> None:
    def act_at_once(
        message: UserMessage, session: Session, run: Callable[[UserMessage, Session], Result]
    ) -> Result:
        said = without_pastes(message.text) if message.source == "human" else ""
        if FORGET_THAT.fullmatch(said):
            cause = Entry(actor="user", reason="You asked.", quote=said.strip(), session=session.id)
            forgotten = forget_last_turn(writer, cause, session)
            for line in [entry.line() for entry in forgotten] or [NOTHING_TO_FORGET]:
                agent.tell(line, session)
            if forgotten:
                is_partial = any(isinstance(entry, FailedUndo) for entry in forgotten)
                session.inbox.put(UserMessage(PARTLY_FORGOTTEN if is_partial else FORGOTTEN, "harness"))
            _when_saved(writer, message, session, mark_as_read)  # or the review would forget a second time
        elif PRIVATE.match(said):
            agent.tell(OFF_THE_RECORD, session)
            _when_saved(writer, message, session, lambda seq: writer.withheld.add([seq]))
        return run(message, session)

    agent.wrap(RunStage.PRIVACY, act_at_once)


def _when_saved(
    writer: MemoryWriter, said: UserMessage, session: Session, act: Callable[[int], None]
) -> None:
    """In the transaction that stores the message, so that no crash can come between the two."""
    record = session.record

    def record_and_act(message: Message) -> None:
        with writer.home.db.transaction():
            if record:
                record(message)
            if message is said:
                act(writer.transcripts.latest_turn(session.id))

    session.record = record_and_act
