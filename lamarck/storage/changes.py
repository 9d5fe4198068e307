"""A change to a file, as a value that can be shown, applied or turned round.

A change is made against one version of a file, and may meet another: a person has edited it since, or a
later change has. If the two touched different lines, both survive. If not, nothing moves.
"""

import difflib
import re
from dataclasses import dataclass, replace
from pathlib import Path

from lamarck.core.errors import LamarckError
from lamarck.storage.text import TEMPORARY, TextFile, Unreadable, decode, read_bytes, write_atomically


class Conflict(LamarckError):
    """The lines that a change needs are no longer there."""


def read_if_there(path: Path) -> bytes | None:
    return read_bytes(path) if path.exists() else None


@dataclass(frozen=True)
class Change:
    path: Path
    before: bytes | None  # None: there is no such file
    after: bytes | None
    mode: int | None = None  # a moved file's permissions, which it gets back whenever it is written

    def reversed(self) -> "Change":
        return replace(self, before=self.after, after=self.before)

    def apply(self) -> None:
        """The caller holds the home's write lock, so a temporary file here is one that a crash left."""
        for stray in self.path.parent.glob(TEMPORARY.format("*")):
            stray.unlink(missing_ok=True)
        if self.after is None:
            self.path.unlink(missing_ok=True)
            return
        if self.after != self.before:
            is_script = self.after.startswith(b"#!")
            write_atomically(self.path, self.after, 0o766 if is_script else 0o666)
        if self.mode is not None:
            self.path.chmod(self.mode)

    def diff(self, name: str) -> str:
        try:
            old, new = (_lines(decode(data or b"", name)) for data in (self.before, self.after))
        except Unreadable:
            return f"{name}: {len(self.before or b''):,} bytes -> {len(self.after or b''):,} bytes"
        return "\n".join(difflib.unified_diff(old, new, name, name, lineterm="", n=1))

    def rebased(self, *, divisible: bool = True) -> "Change":
        return self.onto(read_if_there(self.path), divisible=divisible)

    def onto(self, now: bytes | None, *, divisible: bool = True) -> "Change":
        """The same edit, made to a file that holds `now`.

        A list of notes is `divisible`: any of its lines make sense without the rest. A skill is not, so
        creating or deleting one cannot be merged with anything.
        """
        if self.before == self.after:
            return Change(self.path, now, now)
        if now in (self.before, self.after):
            return replace(self, before=now)
        if divisible and now and self.after == b"" and self.before and self.before.endswith(b"\n"):
            head, found, tail = now.rpartition(b"\n" + self.before)
            if found:  # an imported note. Comparing whole files would make undoing thousands take minutes
                return Change(self.path, now, head + b"\n" + tail)
        conflict = Conflict(f"{self.path} has changed since, in the same place.")
        if not divisible and None in (self.before, self.after, now):
            raise conflict
        try:
            before, after, current = (
                decode(d or b"", str(self.path)) for d in (self.before, self.after, now)
            )
            lines = _replay(_lines(before), _lines(after), current, divisible)
        except (Unreadable, LookupError):
            raise conflict from None
        if not lines and self.after is None:
            return Change(self.path, now, None)
        return Change(self.path, now, current.encode_or_widen("".join(lines)))


def _lines(file: TextFile) -> list[str]:
    return file.plain.removesuffix("\n").split("\n") if file.text else []


def _replay(before: list[str], after: list[str], file: TextFile, divisible: bool) -> list[str]:
    """Make the edit `before` -> `after` in `file`. A line it must remove and cannot find is a LookupError."""
    current = _lines(file)
    position = {
        old + n: new + n
        for old, new, size in difflib.SequenceMatcher(None, before, current).get_matching_blocks()
        for n in range(size)
    }
    # In a list, a line is the same line wherever a person has moved it, and once is enough.
    anywhere = {line: number for number, line in enumerate(current) if divisible and line.strip()}
    removed: set[int] = set()
    added: dict[int, list[str]] = {}
    for tag, start, end, new_start, new_end in difflib.SequenceMatcher(None, before, after).get_opcodes():
        if tag != "equal":
            removed.update(position[n] if n in position else anywhere[before[n]] for n in range(start, end))
            following = (position[number] for number in range(start, len(before)) if number in position)
            new = [line for line in after[new_start:new_end] if line not in anywhere or line in before]
            added.setdefault(next(following, len(current)), []).extend(line + file.newline for line in new)
    ends = [*re.findall(r"\r\n|\r|\n", file.text), file.newline]  # a line that stays keeps its own
    result = []
    for number, line in enumerate(current):
        result += added.get(number, []) + ([] if number in removed else [line + ends[number]])
    return result + added.get(len(current), [])
