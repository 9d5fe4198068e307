"""Everything that differs between two conversations.

There is no current user and no `chdir` anywhere in Lamarck. Whatever a tool needs to know about who is
asking, and where, it reads from the session, so one agent can hold many conversations at once.
"""

import secrets
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from queue import Queue
from typing import Any, Literal, TypeVar

from lamarck.core.events import Event, Kind
from lamarck.core.messages import AssistantMessage, Message, ToolCall, ToolResult, ToolSpec, UserMessage

OWNER = "owner"
Lasting = Literal["conversation", "always"]
# "direct" is a conversation with whoever called `run`: a terminal, a program or a worker on the board.
SessionKind = Literal["direct", "chat", "job", "subagent", "review"]
State = TypeVar("State")


@dataclass(frozen=True)
class Prefix:
    """The start of every request in a conversation, fixed by the first one."""

    system: str
    tools: tuple[ToolSpec, ...]


@dataclass(frozen=True)
class Choice:
    """One more way to say yes to a question. Call `take`, then return True."""

    word: str  # what to type. In a terminal, its first letter is enough
    meaning: str
    take: Callable[[], None]


@dataclass(frozen=True)
class Approval:
    """A question for a person: may `tool` run? `preview` is the command or the diff."""

    tool: str
    preview: str
    reason: str = ""  # why it is being asked
    covers: str = ""  # what a lasting yes would let through, if one is on offer
    remember: Callable[[Lasting], None] | None = None  # call it to make your yes last, then return True
    always_ask: bool = False  # a yes given in advance, as to a scheduled job, does not answer this one
    choices: tuple[Choice, ...] = ()


@dataclass(kw_only=True, eq=False)
class Session:
    id: str = field(default_factory=lambda: secrets.token_hex(6))  # only a name: never parse it
    kind: SessionKind = "direct"
    chat: str = ""  # `channel:chat_id`, for a conversation in a chat app and for the review of one
    job: int | None = None  # the scheduled job that this is a run of
    parent: str = ""  # the id of the session that started this subagent, or that this review reads
    workspace: Path = field(default_factory=Path.cwd)
    speaker: str = OWNER
    scope: str = OWNER  # whose memory this conversation reads and writes
    approver: Callable[[Approval], bool] | None = None
    unattended: bool = False  # its approver is a fixed policy that approves no command
    messages: list[Message] = field(default_factory=list)
    prefix: Prefix | None = None
    inbox: Queue[UserMessage] = field(default_factory=Queue)
    cancel: threading.Event = field(default_factory=threading.Event)
    record: Callable[[Message], None] | None = None
    spans: list[Event] = field(default_factory=list)  # started and not yet ended, outermost first
    _state: dict[type, Any] = field(default_factory=dict, init=False, repr=False)  # a copy starts without

    @property
    def conversation(self) -> str:
        """The id of the conversation that this session's notices are about."""
        return self.parent if self.kind == "review" else self.id

    def state(self, kind: type[State]) -> State:
        """What a mechanism keeps in memory for this session: one `kind()`, made on first use."""
        found: State = self._state[kind] if kind in self._state else self._state.setdefault(kind, kind())
        return found

    def child(self) -> "Session":
        """A new conversation within this one: the same person and place, and cancelled along with it."""
        return Session(
            kind="subagent",
            parent=self.id,
            workspace=self.workspace,
            speaker=self.speaker,
            scope=self.scope,
            approver=self.approver,
            unattended=self.unattended,
            cancel=self.cancel,
            spans=list(self.spans),
        )

    def add(self, message: Message) -> None:
        if self.record:
            self.record(message)  # on disk first: we never act on what a restart would not know
        self.messages.append(message)

    def drain_inbox(self) -> None:
        while not self.inbox.empty():
            self.add(self.inbox.get())

    def open_calls(self) -> list[ToolCall]:
        """Calls in the last reply that have no result yet."""
        answered = set()
        for message in reversed(self.messages):
            if isinstance(message, ToolResult):
                answered.add(message.call_id)
            elif isinstance(message, AssistantMessage):
                return [call for call in message.calls if call.id not in answered]
        return []


# The messages that the model is still sent. After a compaction, they are fewer than the whole history.
InView = Callable[[Session], Sequence[Message]]


def whole_history(session: Session) -> Sequence[Message]:
    return session.messages


def span_id(session: Session, kind: Kind) -> str:
    """The id of the innermost run, turn, message or tool call that is under way, or nothing."""
    return next((span.id for span in reversed(session.spans) if span.kind == kind), "")


def started_by(session: Session) -> str:
    """For a session made by `session.child()` during a run, the id of the conversation at the top."""
    top = session.spans[0].session if session.spans else session.id
    return "" if top == session.id else top


def is_owner(session: Session) -> bool:
    """Is this turn the owner's, with nobody else listening?"""
    return session.speaker == OWNER and session.scope == OWNER
