"""Each file as a conversation last saw it, so that a write cannot wipe a change the model never saw.

The copies are on disk, because a conversation outlives its process: every `lamarck ask --session` is a new
one. They are compared by content. A file that was only touched has not changed.
"""

import hashlib
import os
import shlex
import time
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from glob import iglob
from itertools import islice
from pathlib import Path

from lamarck.core.errors import LamarckError
from lamarck.core.session import Session
from lamarck.storage.sensitive import is_secret
from lamarck.storage.text import TextFile, read_text
from lamarck.tools.workspace import locate

MAX_KEPT_CHARS = 1_000_000
MAX_NAMED = 50  # files of one command
KEEP_SECONDS = 30 * 86_400


@dataclass(frozen=True)
class Seen:
    digest: str
    text: str | None  # None if it is too long to keep, or secret

    def matches(self, file: TextFile | None) -> bool:
        return file is not None and self.digest == _digest(file.plain)


@dataclass
class BeforeReply:
    """The calls of one reply were all written before any ran, so what one shows cannot count for the next."""

    reply: str = ""  # its span's id
    seen: dict[Path, Seen] = field(default_factory=dict)


class SeenFiles:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def get(self, path: Path, session: Session) -> Seen | None:
        if earlier := self._earlier(session).get(path):
            return earlier
        try:
            digest, kept, text = zlib.decompress(self._copy(path, session).read_bytes()).partition(b"\n")
        except (OSError, zlib.error):
            return None
        return Seen(digest.decode(), text.decode(errors="surrogatepass") if kept else None)

    def shown(self, path: Path, file: TextFile | None, session: Session) -> None:
        """The model is being shown the file, or how it has changed."""
        if seen := self.get(path, session):
            self._earlier(session)[path] = seen
        self._save(path, file, session)

    def written(self, path: Path, file: TextFile, session: Session) -> None:
        self._earlier(session).pop(path, None)
        self._save(path, file, session)

    def glimpsed(self, path: Path, file: TextFile, session: Session) -> None:
        """The model may have seen some of it. That is a first version to compare with, but no newer one."""
        if self.get(path, session) is None:
            self._save(path, file, session)

    def refused(self, path: Path, content: str | None, session: Session) -> None:
        with suppress(OSError):
            self._copy(path, session).with_suffix(".refused").write_text(_digest(content or ""))

    def was_refused(self, path: Path, session: Session, content: str | None = None) -> bool:
        """Whether a write of this content, or with None of any, has been refused since the last read."""
        try:
            digest = self._copy(path, session).with_suffix(".refused").read_text()
        except OSError:
            return False
        return content is None or digest == _digest(content)

    def named_in(self, command: str, session: Session) -> None:
        """`cat plan.md` reads a file as much as `read_file` does, and after `rm plan.md` none is expected."""
        for name in islice(_names(command, session.workspace), MAX_NAMED):
            with suppress(LamarckError, OSError):
                if not (path := locate(name, session)).exists():
                    self._copy(path, session).unlink(missing_ok=True)
                elif self.get(path, session) is None:
                    self._save(path, read_text(path, MAX_KEPT_CHARS), session)

    def prune(self) -> None:
        with suppress(OSError):
            for conversation in self.folder.iterdir():
                if conversation.stat().st_mtime < time.time() - KEEP_SECONDS:
                    for copy in conversation.iterdir():
                        copy.unlink()
                    conversation.rmdir()

    def _save(self, path: Path, file: TextFile | None, session: Session) -> None:
        copy = self._copy(path, session)
        with suppress(OSError):  # a full home is no reason to fail a read
            copy.unlink(missing_ok=True)
            copy.with_suffix(".refused").unlink(missing_ok=True)
            if file is None:
                return
            if not copy.parent.exists():
                self.prune()
                copy.parent.mkdir(0o700, parents=True, exist_ok=True)
            is_kept = len(file.text) <= MAX_KEPT_CHARS and not is_secret(path)
            record = _digest(file.plain) + (f"\n{file.plain}" if is_kept else "")
            copy.write_bytes(zlib.compress(record.encode(errors="surrogatepass"), 1))

    def _copy(self, path: Path, session: Session) -> Path:
        return self.folder / _digest(session.id)[:24] / _digest(str(path))[:24]

    def _earlier(self, session: Session) -> dict[Path, Seen]:
        reply = next((s.id for s in session.spans if s.kind == "turn" and s.session == session.id), "")
        before = session.state(BeforeReply)
        if not reply or before.reply != reply:
            before.reply, before.seen = reply, {}
        return before.seen


def _names(command: str, workspace: Path) -> Iterator[str]:
    """Each word that could be a file's name, in the workspace or in a folder that an earlier word named."""
    words = shlex.shlex(command, posix=True, punctuation_chars=True)
    words.whitespace_split = True
    folders = [""]
    with suppress(ValueError, OSError):  # a quote is never closed
        for word in islice(words, 10 * MAX_NAMED):
            for name in dict.fromkeys(os.path.join(folder, word) for folder in folders):  # noqa: PTH118
                if os.path.isdir(workspace / name):  # noqa: PTH112 (this one never raises)
                    folders = ["", name]
                elif "*" in name and not Path(name).is_absolute():
                    yield from iglob(name, root_dir=workspace)  # noqa: PTH207
                else:
                    yield name


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()
