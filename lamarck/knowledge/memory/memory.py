"""The files of notes: USER.md, MEMORY.md, and a MEMORY.md for each project.

A file is the only copy. A change locks the home, reads the file again, alters one note and replaces the
file in one step, so neither another process nor a person with an editor loses anything.
"""

import hashlib
import logging
import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import chain
from pathlib import Path

from lamarck.core.errors import LamarckError
from lamarck.core.session import OWNER, Session
from lamarck.guard.secrets import known_secrets, mask_speech
from lamarck.knowledge.memory import notes
from lamarck.knowledge.memory.note_files import EMPTY, NoteFile, NoteFiles
from lamarck.knowledge.memory.note_files import Placed as Placed
from lamarck.knowledge.memory.notes import Note
from lamarck.storage.changes import Change, read_if_there
from lamarck.storage.home import Home
from lamarck.storage.text import MAX_BYTES, Unreadable, decode
from lamarck.tools.workspace import project_root

MAX_NOTE_CHARS = 1_000_000
MEMORY_INTRO = "What you remember about the user. Follow every rule here without being asked:"

log = logging.getLogger(__name__)


def layered(home: Home, session: Session) -> dict[str, Path]:
    """The files that this conversation may see. Scope is enforced by never naming anyone else's."""
    return dict(_layers(home.root, session.scope, project_root(session.workspace)))


@lru_cache(maxsize=256)  # several mechanisms ask, at each message and each model call
def _layers(root: Path, scope: str, project: Path) -> dict[str, Path]:
    folder = root / "memory"
    if scope != OWNER:
        folder = folder / "scopes" / _folder_name(scope, scope)
    return {
        "user": folder / "USER.md",
        "memory": folder / "MEMORY.md",
        "project": folder / "projects" / _folder_name(project.name, str(project)) / "MEMORY.md",
    }


def _folder_name(label: str, identity: str) -> str:
    readable = re.sub(r"[^A-Za-z0-9]+", "-", label)[:40].strip("-") or "x"
    return f"{readable}-{hashlib.sha256(ascii(identity).encode()).hexdigest()[:10]}"


class Memory:
    """Reads notes and works out changes. Applying a change is the caller's business."""

    def __init__(self, home: Home) -> None:
        self.home = home
        self.secrets = known_secrets(home.env)
        self._warned: set[str] = set()
        self._files = NoteFiles()

    def files(self, session: Session) -> dict[str, Path]:
        return layered(self.home, session)

    def notes(self, session: Session) -> list[Placed]:
        return self._in(self.files(session).values())

    def everywhere(self, session: Session) -> list[Placed]:
        """This person's notes, with those of their other projects."""
        here = self.files(session)["project"]
        others = sorted(set(here.parents[1].glob("*/MEMORY.md")) - {here})
        return self.notes(session) + self._in(others)

    def read(self, path: Path) -> list[Note]:
        return list(self.open(path).notes)

    def open(self, path: Path) -> NoteFile:
        """One unreadable file is named and left alone. It costs no other file."""
        try:
            return self._files.open(path)
        except Unreadable as error:
            if str(error) not in self._warned:
                self._warned.add(str(error))
                log.warning("%s", error)
            return EMPTY

    def _in(self, paths: Iterable[Path]) -> list[Placed]:
        return list(chain.from_iterable(self.open(path).placed for path in paths))

    def find(self, session: Session, what: str, *, anywhere: bool = False) -> list[Placed]:
        """The one note with this id, this text, or these words in it: once for each file that holds it."""
        wanted = notes.one_line(what).casefold()
        everything = self.everywhere(session) if anywhere else self.notes(session)
        found = [p for p in everything if wanted in (p.note.id, p.note.text.casefold())]
        found = found or [p for p in everything if wanted and wanted in p.note.text.casefold()]
        if not found:
            raise LamarckError(f"No note matches {what[:80]!r}. `lamarck memory list` shows them.")
        if len({p.note.id for p in found}) > 1:
            choices = "; ".join(f"{p.note.id} {p.note.text[:60]}" for p in found[:5])
            raise LamarckError(f"Several notes match {what[:80]!r}. Name one by its id: {choices}")
        return found

    def new_note(self, text: str, quote: str = "") -> Note:
        text = notes.one_line(text)
        if not 0 < len(text) <= MAX_NOTE_CHARS:
            raise LamarckError(f"A note must have 1 to {MAX_NOTE_CHARS:,} characters.")
        if any(mask_speech(part, self.secrets) != part for part in (text, quote)):
            raise LamarckError("That looks like a key or a password, and those are never saved.")
        return Note(text, self.home.now().isoformat(), quote)

    def changes(self, *, add: Placed | None = None, remove: Iterable[Placed] = ()) -> list[Change]:
        """What the files would become. Hold `home.writing()` from here until the changes are applied."""
        remove = list(remove)
        changes = []
        for path in dict.fromkeys(p.path for p in [*remove, add] if p):
            before = read_if_there(path)
            file = decode(before or b"", str(path))
            text = file.text
            for old in remove:
                text = notes.without_note(text, old.note.id) if old.path == path else text
            staying = notes.parse(text) if text != file.text else self.open(path).notes
            if add and add.path == path and add.note.id not in [note.id for note in staying]:
                text = notes.with_note(text, add.note, file.newline)
            if len(after := file.encode_or_widen(text)) > MAX_BYTES:
                raise LamarckError(
                    f"{path} would pass {MAX_BYTES >> 20} MB. Move some of it elsewhere first."
                )
            if text != file.text:
                changes.append(Change(path, before, after))
        return changes


def as_bullet(note: Note) -> str:
    """A small model once turned "uv, never pip" into "use pip", so the person's words go along."""
    repeats = note.quote.casefold().strip(" .!") in note.text.casefold()
    under = f"{note.heading}: " if note.heading else ""
    return f"- {under}{note.text}" + ("" if repeats else f' (they said: "{note.quote}")')
