"""What a program printed, as a person would read it once it had finished.

Programs colour their output and redraw their progress. A model pays for every code and every redrawing, and a
colour code in the middle of a key would hide the key from the mask. So both are taken out here, first.
"""

import re
import threading
import time
from typing import IO

from lamarck.tools.workspace import marker

RAW_BYTES = 256 * 1024  # kept of each end. Far more than is shown, since progress bars shrink to one line
CONTROL = re.compile(
    r"""(
        \x1b\[ [0-?]* [ -/]* [@-~]                         # colours, and moves of the cursor
      | \x1b[\]P_] [^\x07\x1b\n]* (?:\x07|\x1b\\)?         # titles and links
      | \x1b [ -/]* [0-~]? | [\r\x07\x08\x0e\x0f]
    )""",
    re.VERBOSE,
)
MOVE = re.compile(r"\x1b\[(\d{0,4})([ABEFGJK])")
SCREEN = re.compile(rb"\x1b\[\?(?:1049|1047|47)([hl])")  # takes the whole screen (h), or gives it back (l)
# The lines between -----BEGIN and -----END are recognised as a private key only all together.
UNFINISHED_KEY = re.compile(
    r"-----BEGIN[A-Z0-9 ]{0,30}PRIVATE KEY[ A-Z]{0,6}-----(?:(?!-----)[\s\S]){0,8000}\Z"
)
REST_OF_A_KEY = re.compile(r"\A(?:[A-Za-z0-9+/=]*\n)+(?=-----END)")


def plain(text: str) -> str:
    """Without colours, and with only the last version of a line that was redrawn."""
    rows, row, at_start = [""], 0, False
    for position, part in enumerate(CONTROL.split(text)):
        if position % 2 == 0 and part:
            first, *others = part.split("\n")
            rows[row] = first if at_start and first else rows[row] + first
            for row, line in enumerate(others, row + 1):  # noqa: B020
                if line or row == len(rows):
                    rows[row : row + 1] = [line]
            at_start = part.endswith("\n")
        elif part == "\r":
            at_start = True
        elif part == "\b":
            rows[row] = rows[row][:-1]
        elif move := MOVE.fullmatch(part):
            count, how = int(move[1] or 0), move[2]
            if how in "ABEF":
                row = min(max(row + (count or 1) * (-1 if how in "AF" else 1), 0), len(rows) - 1)
            elif how == "J" and not count:
                del rows[row + 1 :]
            if how in "ABEF" or (how == "G" and count <= 1):
                at_start = True
            elif (how == "K" and (count or at_start)) or (how == "J" and not count and at_start):
                rows[row] = ""
    return "\n".join(rows)


def then(text: str, line: str) -> str:
    return text + line if text.endswith("\n") or not text else f"{text}\n{line}"


class CapturedOutput:
    """The start and the end of a stream. The first says what was run, and the last how it went."""

    def __init__(self, pipe: IO[bytes], limit: int) -> None:
        self._half = max(limit // 2, 1)  # in bytes, and no character is shorter than one
        self._raw = max(self._half, RAW_BYTES)
        self._kept = bytearray()
        self._total = 0
        self._full_screen_since: float | None = None
        self._lock = threading.Lock()
        self.reader = threading.Thread(target=self._drain, args=(pipe,), daemon=True)
        self.reader.start()

    def _drain(self, pipe: IO[bytes]) -> None:
        with pipe:
            while chunk := pipe.read(65536):
                with self._lock:
                    self._total += len(chunk)
                    self._kept += chunk
                    del self._kept[self._raw : -self._raw]
                    for switch in SCREEN.findall(chunk)[-1:]:
                        self._full_screen_since = time.monotonic() if switch == b"h" else None

    def full_screen_seconds(self) -> float:
        """How long a program such as an editor has had the whole screen."""
        return 0 if (since := self._full_screen_since) is None else time.monotonic() - since

    def text(self) -> str:
        with self._lock:
            kept, missing = bytes(self._kept), self._total - len(self._kept)
        ends = [_cleaned(part) for part in ((kept[: self._raw], kept[self._raw :]) if missing else (kept,))]
        if not missing and len(ends[0]) <= 2 * self._half:
            return _as_text(ends[0])
        head, tail = ends[0][: self._half], ends[-1][-self._half :]
        # Cut between lines if there are any: half a key is no longer recognised as one.
        head = head[: head.rfind(b"\n") + 1] or head
        tail = tail[tail.find(b"\n") + 1 :] or tail
        missing += sum(map(len, ends)) - len(head) - len(tail)
        note = marker(f"{missing:,} bytes cut here; redirect the output to a file to read it all")
        return f"{then(_as_text(head), note)}\n{REST_OF_A_KEY.sub('', _as_text(tail))}"

    def since(self, position: int, *, last: bool = False) -> tuple[str, int]:
        """The whole lines after `position`, and the position after them. Of a flood, only the newest.

        With `last`, also a line that has not been ended.
        """
        with self._lock:
            total, size = self._total, min(self._total - position, self._raw)
            data = bytes(self._kept[len(self._kept) - size :])
        end = size if last else data.rfind(b"\n") + 1
        whole = _cleaned(data[:end])
        if size < total - position or len(whole) > self._half:
            newest = _as_text(whole[-self._half :]).partition("\n")[2]
            text = f"{marker('earlier lines are left out')}\n{REST_OF_A_KEY.sub('', newest)}"
        else:
            text = _as_text(whole)
        if not end or (not last and UNFINISHED_KEY.search(text)):
            return "", position
        return text, total - size + end


def _cleaned(data: bytes) -> bytes:
    if not re.search(rb"[\x1b\r\x07\x08]", data):
        return data
    return plain(_as_text(data)).encode()


def _as_text(data: bytes) -> str:
    return data.decode(errors="replace")  # as a terminal would show it
