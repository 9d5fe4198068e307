"""A file of notes, parsed once for each version of it.

A turn asks for the notes a dozen times, and there may be thousands. The file is still the only copy: we look
at it each time, so an edit by hand or by another process counts at once.
"""

import hashlib
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from lamarck.knowledge.memory import notes
from lamarck.knowledge.memory.notes import Note
from lamarck.storage.changes import read_if_there
from lamarck.storage.text import decode

SETTLED_NS = 3 * 10**9  # two writes closer together than this may leave a file with the same times


@dataclass(frozen=True)
class Placed:
    """A note, and the file it is in."""

    note: Note
    layer: str
    path: Path


@dataclass(frozen=True, eq=False)
class NoteFile:
    """One version of a file. The same bytes give the same object, so it can be a cache's key."""

    data: bytes = b""
    placed: Sequence[Placed] = ()

    @cached_property
    def notes(self) -> Sequence[Note]:
        return [each.note for each in self.placed]

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.data).hexdigest()


EMPTY = NoteFile()


class NoteFiles:
    def __init__(self) -> None:
        self._opened: dict[Path, tuple[object, NoteFile]] = {}

    def open(self, path: Path) -> NoteFile:
        stamp, (last_stamp, file) = _stamp(path), self._opened.get(path, (None, EMPTY))
        if stamp is None or stamp != last_stamp:
            if (data := read_if_there(path) or b"") != file.data:
                file = NoteFile(data, _parsed(data, path, file))
            self._opened[path] = stamp, file
        return file


def _stamp(path: Path) -> object:
    """What the next write is sure to change, or None if only the bytes can tell."""
    try:
        status = path.stat()
    except OSError:
        return None
    is_settled = time.time_ns() - max(status.st_mtime_ns, status.st_ctime_ns) > SETTLED_NS
    return (status.st_ino, status.st_mtime_ns, status.st_ctime_ns, status.st_size) if is_settled else None


def _parsed(data: bytes, path: Path, earlier: NoteFile) -> Sequence[Placed]:
    file, layer = decode(data, str(path)), _layer(path)
    # Nearly every change is one more learned note after the last, and that cannot alter the others.
    if earlier.data.endswith(b"-->\n") and data.startswith(earlier.data) and not file.guessed:
        number, added = len(earlier.data.splitlines()), data[len(earlier.data) :].decode(errors="replace")
        for note in notes.parse(added)[:1]:
            if added == f"{notes.render(note)}\n":
                return [*earlier.placed, Placed(replace(note, lines=range(number, number + 1)), layer, path)]
    return [Placed(note, layer, path) for note in notes.parse(file.text)]


def _layer(path: Path) -> str:
    if path.name == "USER.md":
        return "user"
    is_project = path.match("projects/*/MEMORY.md") and path.parent.name != "memory"  # a home called projects
    return "project" if is_project else "memory"
