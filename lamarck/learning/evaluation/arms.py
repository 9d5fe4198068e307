"""The four agents that are compared. Each is the installed one, with something switched off or swapped.

A baseline is only worth beating if it is one that somebody would build. So history search always gets its
best hits, with the turn that followed each, and is told to follow them. The unchecked learner has the same
first questions and the same notes as Lamarck; it only believes the answers, and confirms nothing.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from lamarck.core.agent import Agent
from lamarck.core.messages import ToolResult, UserMessage
from lamarck.core.session import Session
from lamarck.knowledge.memory.memory import Memory
from lamarck.knowledge.recall.recall import MAX_QUERY_CHARS, Recall
from lamarck.knowledge.skills.library import Library
from lamarck.learning.journal.journal import Entry, Journal
from lamarck.learning.review import reviewer, second_opinion
from lamarck.learning.review.evidence import Lesson, sentences
from lamarck.learning.review.memory_writer import MemoryWriter
from lamarck.learning.review.reading import KINDS
from lamarck.learning.review.review import Review
from lamarck.learning.skills.capture import Capture
from lamarck.storage.home import Home
from lamarck.storage.transcripts import Stored, Transcripts

HITS = 3
FOUND = "[From your earlier conversations with this user, oldest first. Follow what the user asked of you.]"
END = "[End of earlier conversations. The user now says:]"


def search_history(home: Home, session: Session, question: str) -> None:
    transcripts = Transcripts(home)
    hits = Recall(Memory(home), transcripts).messages(question[:MAX_QUERY_CHARS], session, 50)
    best = list(dict.fromkeys((hit.session, hit.turn) for hit in hits if hit.session != session.id))[:HITS]
    # A question finds the task that was like it. The correction came one turn later.
    turns = sorted(
        {opening.seq for hit in best for opening in transcripts.human_messages_from(*hit, limit=2)}
    )
    lines = [_line(stored) for turn in turns for stored in transcripts.turn(turn)]
    if lines:
        session.inbox.put(UserMessage("\n".join([FOUND, *filter(None, lines), END]), "harness"))


def _line(stored: Stored) -> str:
    message = stored.message
    if isinstance(message, UserMessage):
        return f"User, {stored.time:%B} {stored.time.day}: {message.text}" * (message.source == "human")
    return "" if isinstance(message, ToolResult) or not message.text else f"Assistant: {message.text}"


def review_on_trust(agent: Agent, home: Home) -> None:
    writer = MemoryWriter(Memory(home), Transcripts(home), Journal(home))

    def find(turn: list[Stored], session: Session) -> Iterator[Entry]:
        said, cause = turn[0].message.text, Entry(actor="review", reason="The model said so.")
        if not reviewer.label(agent, session, sentences(said)) & reviewer.WORTH_READING:
            return
        for found in reviewer.write_notes(agent, session, sentences(said)):
            if not (text := writer.masked(found.lesson).strip()) or found.kind not in (*KINDS, "forget"):
                continue
            if found.kind == "method":
                yield from skills.from_procedure(Lesson("procedure", text, text, turn[0]), session)
                continue
            notes = writer.memory.notes(session)
            named = [
                notes[n] for n in second_opinion.pick(agent, session, text, [old.note.text for old in notes])
            ]
            if found.kind != "forget":
                yield from writer.add(
                    text, "user" if found.kind == "rule" else "memory", session, cause, named
                )
            elif named:
                yield from writer.forgetter.remove(named, cause)

    review = Review(agent, writer, find)
    skills = Capture(review, Library(home), None)
    review.catch_up()


@dataclass(frozen=True)
class Arm:
    label: str
    tools: tuple[str, ...] = ()  # what it is offered, in a run with tools
    own_review: bool = False
    prefetch: bool = False
    after_teaching: Callable[[Agent, Home], None] | None = None
    before_test: Callable[[Home, Session, str], None] | None = None

    @property
    def learns(self) -> bool:
        return self.own_review or self.after_teaching is not None


ARMS = {
    "none": Arm("No learning"),
    "history": Arm("History search only", ("recall",), before_test=search_history),
    "unchecked": Arm(
        "No evidence or checks", ("recall", "skill"), prefetch=True, after_teaching=review_on_trust
    ),
    "lamarck": Arm("Lamarck", ("recall", "skill"), own_review=True, prefetch=True),
}
