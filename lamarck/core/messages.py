"""What a conversation is made of.

Messages are frozen because a conversation only ever grows: provider caches and signed reasoning both
depend on the past staying as it was.
"""

import json
import secrets
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

Json = dict[str, Any]

# "length" is the output limit; "cut" is a stream that ended before the provider said it was done.
Stop = Literal["end", "length", "cut", "refusal"]
Outcome = Literal["ok", "error", "refused", "interrupted"]
PDF = "application/pdf"


@dataclass(frozen=True)
class Attachment:
    """A picture or a PDF. `storage.attachments.attach` makes one from a file's bytes."""

    name: str
    media_type: str
    data: str = field(repr=False)  # base64, as every provider takes it. Empty in a stored message
    text: str = field(default="", repr=False)  # a PDF's, for a model that cannot take the file
    pages: int = 1
    id: str = field(default_factory=lambda: f"a{secrets.token_hex(6)}", compare=False)

    @property
    def tokens(self) -> int:
        """Roughly what providers charge: a page is sent as a picture and as text."""
        return 2_000 * self.pages if self.media_type == PDF else 1_600


@dataclass(frozen=True)
class UserMessage:
    """`source` separates what a person said from what the harness slipped in. Only the first can teach."""

    text: str
    source: Literal["human", "harness"] = "human"
    attachments: tuple[Attachment, ...] = ()


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: str  # JSON exactly as the model wrote it, broken or not

    def parsed(self) -> Json | None:
        """The arguments, or None if they are not one complete JSON object. They are never repaired."""
        try:
            value = json.loads(self.arguments or "{}")
        except (ValueError, RecursionError):
            return None
        return value if isinstance(value, dict) else None


@dataclass(frozen=True)
class Usage:
    input: int = 0  # includes both kinds of cached tokens
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0


@dataclass(frozen=True)
class AssistantMessage:
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    stop: Stop = "end"
    usage: Usage | None = None  # None when the server reported nothing
    origin: str = ""  # the provider and model that wrote this; `state` goes back to them alone
    state: Json | None = None  # signed thinking and the like, opaque to us
    attachments: ClassVar[tuple[Attachment, ...]] = ()  # so that any message can be asked for them


@dataclass(frozen=True)
class ToolResult:
    call_id: str
    name: str
    text: str
    outcome: Outcome = "ok"
    attachments: tuple[Attachment, ...] = ()


Message = UserMessage | AssistantMessage | ToolResult


def with_names(message: Message) -> str:
    """Its text, and a line for each attachment, for a reader that is not given them."""
    return "\n".join(
        filter(None, [message.text, *(f"[attached: {one.name}]" for one in message.attachments)])
    )


def answered_calls(messages: Iterable[Message]) -> list[tuple[ToolCall, ToolResult]]:
    """Each call with its result. Some providers use an id again, so it counts only until the next reply."""
    asked: dict[str, ToolCall] = {}
    pairs = []
    for message in messages:
        if isinstance(message, AssistantMessage):
            asked = {call.id: call for call in message.calls}
        elif isinstance(message, ToolResult) and message.call_id in asked:
            pairs.append((asked[message.call_id], message))
    return pairs


@dataclass(frozen=True)
class ToolSpec:
    """A tool as the model sees it."""

    name: str
    description: str
    parameters: Json


@dataclass(frozen=True)
class Request:
    system: str
    messages: tuple[Message, ...]
    tools: tuple[ToolSpec, ...] = ()
    schema: Json | None = None  # when set, the reply's text should be JSON of this shape
    purpose: str = "chat"
    model: "Model | None" = field(default=None, compare=False, repr=False)  # in place of the agent's own
    cancel: threading.Event = field(default_factory=threading.Event, compare=False, repr=False)


# A model takes a request and a function to stream text to, and returns the whole reply.
Model = Callable[[Request, Callable[[str], None]], AssistantMessage]
