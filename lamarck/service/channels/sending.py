"""What the chat platforms have in common when a request goes out."""

import hashlib
import time
from collections.abc import Awaitable, Callable

from lamarck.service.channels.base import Outgoing, SendFailed

REQUEST_SECONDS = 20
CLOSE_SECONDS = 2  # how long a dead peer may hold up a stop


class Malformed(SendFailed):
    """The platform will never take this request as it is."""

    def __init__(self, message: str) -> None:
        super().__init__(message, permanent=True)


async def styled_or_plain(post: Callable[[bool], Awaitable[object]]) -> None:
    """`post(True)` sends the styled message. An answer without its bold is better than no answer."""
    try:
        await post(True)
    except Malformed:
        await post(False)


def unreachable(platform: str, error: BaseException) -> SendFailed:
    """Only the kind of error is told. Its text may quote an address, and some addresses hold a token."""
    return SendFailed(
        f"No usable answer from {platform} ({type(error).__name__}). "
        f"Check the network, any proxy, and {platform.lower()}.base_url if you set it."
    )


def slow_down(platform: str, seconds: float | str | None, otherwise: float = 5) -> SendFailed:
    try:
        wait = float(seconds or otherwise)
    except ValueError:  # the header may be a date
        wait = otherwise
    return SendFailed(f"{platform} asks for a pause of {wait:g} s.", retry_after=wait)


def fingerprint(message: Outgoing) -> str:
    """The same on every retry, and short enough for Discord's nonce."""
    return hashlib.sha256(ascii((message.key, message.chat, message.text)).encode()).hexdigest()[:25]


class Throttle:
    """Lets progress through once in so many seconds for each chat. It spends the answer's rate limit."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._until: dict[str, float] = {}

    def due(self, chat: str) -> bool:
        now = time.monotonic()
        if self._until.get(chat, now) > now:
            return False
        self._until = {other: until for other, until in self._until.items() if until > now}
        self._until[chat] = now + self._seconds
        return True
