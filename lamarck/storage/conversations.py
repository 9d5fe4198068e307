"""The conversations that this process has read lately.

The gateway resumes a chat for each message, and a chat may go on for years. Since a conversation only grows,
only its new messages have to be read. Erasing is the exception, so each copy knows its number of erasures.
"""

import threading
from array import array
from bisect import bisect_left
from collections.abc import Callable, MutableSequence, Sequence
from dataclasses import dataclass, field

from lamarck.core.messages import Message

MAX_BYTES = 64_000_000  # for all of them together, besides the one in use
MAX_COUNT = 500
BYTES_PER_MESSAGE = 400


@dataclass
class Conversation:
    """Threads share it, and only `RecentConversations` adds to it."""

    seqs: MutableSequence[int] = field(default_factory=lambda: array("q"))
    messages: list[Message] = field(default_factory=list)
    erasures: int = 0
    size: int = 0

    @property
    def last(self) -> int:
        return self.seqs[-1] if self.seqs else 0

    def position_of(self, seq: int) -> int | None:
        position = bisect_left(self.seqs, seq)
        return position if position < len(self.seqs) and self.seqs[position] == seq else None


class RecentConversations:
    def __init__(self, read_after: Callable[[str, int], Sequence[tuple[int, Message]]]) -> None:
        self._read_after = read_after
        self._kept: dict[str, Conversation] = {}  # the one used longest ago comes first
        self._size = 0
        self._lock = threading.Lock()

    def get(self, session_id: str, erasures: int) -> Conversation:
        known = self._kept.get(session_id)
        if not known or known.erasures != erasures:
            known = Conversation(erasures=erasures)
        new = self._read_after(session_id, known.last)
        with self._lock:
            self._drop(session_id)
            while self._size > MAX_BYTES or len(self._kept) >= MAX_COUNT:
                self._drop(next(iter(self._kept)))
            for seq, message in new:
                if seq > known.last:  # another thread may have read it too
                    known.messages.append(message)
                    known.seqs.append(seq)
                    known.size += BYTES_PER_MESSAGE + len(message.text)
            self._kept[session_id] = known
            self._size += known.size
        return known

    def _drop(self, session_id: str) -> None:
        if known := self._kept.pop(session_id, None):
            self._size -= known.size
