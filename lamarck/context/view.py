"""A compaction is a way of looking at a conversation, not a change to it.

`session.messages` and the transcript stay whole. A small record says how many messages a note stands for,
and `Compaction.view` makes the shorter request from the full one: the same bytes each time, in any process.
"""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

from lamarck.context.window import weight
from lamarck.core.messages import AssistantMessage, Message, Request, ToolResult, UserMessage
from lamarck.core.session import Session
from lamarck.models.adapters.chat_completions import with_gemini_state_only
from lamarck.storage.database import Database

MIGRATIONS = [
    [
        "CREATE TABLE compactions (id INTEGER PRIMARY KEY, session TEXT NOT NULL, record TEXT NOT NULL)",
        "CREATE INDEX compactions_by_session ON compactions (session)",
    ]
]
GAP = UserMessage("[Part of the conversation was forgotten here, as the user asked.]", "harness")


@dataclass(frozen=True)
class Compaction:
    """Every number is a position in the conversation. With no arguments, it changes nothing."""

    covers: int = 0  # the note stands for this many messages
    made_at: int = 0  # how many there were at the time
    pinned: Sequence[int] = ()  # covered and still sent: the request being worked on
    omitted: Sequence[int] = ()  # covered and not summarised, because they were withheld
    summary: str = ""
    note: str = ""  # the summary, the user's rules and the words around them
    system: str = ""  # the new system prompt; empty keeps the old one
    hidden: Sequence[int] = ()  # no longer sent, because they were withheld
    shown: Sequence[int] = ()  # covered, but their attachments are sent with the note

    def view(self, request: Request) -> Request:
        if not (self.covers or self.made_at):
            return request
        whole, hidden = request.messages, set(self.hidden)
        carried = {one.id: one for n in self.shown if n not in hidden for one in whole[n].attachments}
        note = UserMessage(self.note, "harness", tuple(carried.values()))
        messages: list[Message] = [note] if self.covers else []
        turn = open_request(whole).start
        for position in [*self.pinned, *range(self.covers, len(whole))]:
            if position not in hidden:
                message = whole[position]
                messages.append(_unsigned(message, position >= turn) if position < self.made_at else message)
            elif not (messages and messages[-1] is GAP) and _leaves_a_gap(whole, position):
                messages.append(GAP)
        return replace(request, system=self.system or request.system, messages=tuple(messages))

    def tells_of(self, withheld: set[int]) -> bool:
        """Whether the summariser read a message that has been withheld since."""
        return any(position < self.covers for position in withheld.difference(self.omitted))


def _leaves_a_gap(messages: Sequence[Message], position: int) -> bool:
    """A note from the harness can go unremarked, unless it is all that a reply answers."""
    following = messages[position + 1 : position + 2]
    return not (
        _is_from(messages[position], "harness") and following and isinstance(following[0], UserMessage)
    )


def _unsigned(message: Message, in_this_turn: bool) -> Message:
    """Signed reasoning is bound to everything before it, and that has just changed."""
    if not isinstance(message, AssistantMessage):
        return message
    return with_gemini_state_only(message) if in_this_turn else replace(message, state=None)


def open_request(messages: Sequence[Message]) -> range:
    """The request being worked on, with what the harness attached to it. Empty once it is answered."""
    start = len(messages)
    while start and not _is_answer(messages[start - 1]):
        start -= 1
    asked = [n for n in range(start, len(messages)) if _is_from(messages[n], "human")]
    first = last = asked[-1] if asked else start  # a subagent's task comes from no human
    while first > start and _is_from(messages[first - 1], "harness"):
        first -= 1
    while last < len(messages) and isinstance(messages[last], UserMessage):
        last += 1
    return range(first, last)


def find_cut(messages: Sequence[Message], after: int, keep: int) -> int:
    """The earliest safe place from `after` on that leaves at most `keep` tokens, besides the open request."""
    request, cut, kept = open_request(messages), len(messages), 0
    for position in reversed(range(after, len(messages))):
        kept += 0 if position in request else weight([messages[position]])
        if kept > keep:
            break
        if position not in request[1:] and _may_open(messages, position):
            cut = position
    return cut


def _may_open(messages: Sequence[Message], position: int) -> bool:
    """A result never leaves its call, nor an answer its question."""
    if isinstance(messages[position], AssistantMessage):
        return isinstance(messages[position - 1], ToolResult) and not _is_answer(messages[position])
    return isinstance(messages[position], UserMessage)


def _is_answer(message: Message) -> bool:
    return isinstance(message, AssistantMessage) and not message.calls and message.stop == "end"


def _is_from(message: Message, source: str) -> bool:
    return isinstance(message, UserMessage) and message.source == source


class UnsavedCompactions(list[Compaction]):
    """The records of a session that has no transcript."""


class Compactions:
    """A record lasts as long as its conversation: on disk beside a transcript, otherwise in memory."""

    def __init__(self, db: Database) -> None:
        self.db = db
        db.migrate("compactions", MIGRATIONS)

    def add(self, session: Session, record: Compaction) -> None:
        if self.has_transcript(session):
            self.db.run("INSERT INTO compactions VALUES (NULL, ?, ?)", session.id, json.dumps(asdict(record)))
        else:
            session.state(UnsavedCompactions).append(record)

    def latest(self, session: Session, withheld: set[int] | None = None) -> Compaction:
        """The newest record; given `withheld`, the newest that tells of none of those messages."""
        sql = "SELECT record FROM compactions WHERE session = ? ORDER BY id DESC LIMIT ?"
        saved = [
            Compaction(**json.loads(row[0])) for row in self.db.run(sql, session.id, -1 if withheld else 1)
        ]
        for record in saved or reversed(session.state(UnsavedCompactions)):
            if record.made_at <= len(session.messages) and not record.tells_of(withheld or set()):
                return record
        return Compaction()

    def in_view(self, session: Session) -> Sequence[Message]:
        return self.latest(session).view(Request("", tuple(session.messages))).messages

    def has_transcript(self, session: Session) -> bool:
        return bool(self.db.run("SELECT 1 FROM sessions WHERE id = ?", session.id))
