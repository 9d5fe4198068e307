"""All that the gateway knows about a chat platform.

A channel only translates. It keeps no queue and makes no decision about who may speak: the gateway stores,
deduplicates, admits, orders and retries, once, for all of them. A channel has a class in settings.py, and a
module with `connect(home) -> Channel`, which raises `LamarckError` if a token or the SDK is missing.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Literal, Protocol

from pydantic import Field

from lamarck.core.errors import LamarckError
from lamarck.core.messages import Json
from lamarck.service.channels.extras import Extra
from lamarck.storage.config import Settings

# What the gateway itself understands after a "/", from anyone.
COMMANDS = ("stop", "new", "approve", "deny", "accept", "refuse", "whoami", "help")
# "steer" may join a turn of its sender's that is under way. A "task" is a front end's own request, such as
# for a title: the model alone answers it, and no conversation holds it.
Kind = Literal["turn", "steer", "task"]


class ChannelSettings(Settings):
    """The table is the channel's name. Tokens never go here; they come from the environment."""

    enabled: bool = Field(False, description="Start this channel with the gateway.")
    allow_from: list[str] = Field(
        [], description="User ids that may talk to the agent as guests, without pairing."
    )


@dataclass(frozen=True, kw_only=True)
class Incoming:
    id: str  # the same on every redelivery, and unique within the channel
    chat: str  # in a group, `CHAT~TOPIC` has its own conversation and shares the memory of CHAT
    sender: str
    sender_name: str = ""
    text: str  # the sender's own words, without the mention of the bot
    extras: tuple[Extra, ...] = ()
    kind: Kind = "steer"
    group: bool = False
    addressed: bool = True  # a direct message, a mention, or a reply to the bot
    from_bot: bool = False
    verified: bool = True  # False: `sender` is only a claim, which can never make it the owner
    route: Json = field(default_factory=dict)  # what the channel needs to answer; stored and handed back


@dataclass(frozen=True, kw_only=True)
class Outgoing:
    key: str  # the same on every retry, for platforms that can drop a duplicate
    chat: str
    text: str  # one of the pieces that `split` returned
    route: Json = field(default_factory=dict)  # of the latest message from this chat, however old


class SendFailed(LamarckError):
    def __init__(self, message: str, *, retry_after: float | None = None, permanent: bool = False) -> None:
        super().__init__(message)
        self.retry_after = retry_after
        self.permanent = permanent  # the chat is gone, or the bot is blocked: trying again cannot help


# Returns once the message is on disk. A channel acknowledges to its platform only after that.
Receive = Callable[[Incoming], Awaitable[None]]


class Channel(Protocol):
    """The gateway gives each channel a thread and an event loop, and calls its coroutines there."""

    async def run(self, receive: Receive, ready: Callable[[], None]) -> None:
        """Connect, call `ready`, and deliver messages until cancelled. Raise to be restarted afresh."""

    def split(self, markdown: str) -> list[str]:
        """An answer as pieces that each fit the platform once `send` has rendered them."""

    async def send(self, message: Outgoing) -> None:
        """Return when the platform has accepted it, or raise `SendFailed`. Called only after `ready`."""

    async def progress(self, chat: str, text: str, route: Json) -> None:
        """Show that an answer is coming; `text` is the answer so far. May do nothing, and may fail."""
