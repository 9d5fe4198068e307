"""Text files as people really save them.

A file is read together with how it was saved (encoding, BOM, line ends), so that writing it back changes
only what was meant to change: `file.encode(file.text)` is always the bytes that were read. A file is
replaced whole or not at all, and every failure names the file and what to do.
"""

import errno
import os
import re
import secrets
import stat
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from lamarck.core.errors import LamarckError

MAX_BYTES = 16 * 1024 * 1024
UNICODE = ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be", "utf-8")  # the first BOM begins with the third
EAST_ASIAN = ("gb18030", "big5", "cp932", "euc_jp", "cp949")
CODE_PAGES = ("cp1250", "cp1251", "cp1252", "cp1253", "cp1255", "cp1256", "cp866", "koi8-r")
BOM = "\ufeff"
STRAY = re.compile("[\ud800-\udfff]")  # a byte that means nothing in its encoding is kept as one of these
TEMPORARY = ".lamarck-{}.tmp"
DISK_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EIO)
FIXES = {
    errno.ENOENT: "Check the name.",
    errno.ENOTDIR: "Part of the path is a file, not a folder.",
    errno.EACCES: "Check who may use the file and its folder.",
    errno.ELOOP: "Repair the link.",
    errno.ENAMETOOLONG: "Use a shorter name.",
}


class Unreadable(LamarckError):
    """A file that is not text, is too big, or cannot be opened. The message names it."""


class DiskError(LamarckError):
    """The disk or the database failed, not the work. Work that meets this is kept, to be tried again."""


@dataclass(frozen=True)
class TextFile:
    text: str  # without the BOM; line ends as they are on disk; a stray byte is a lone surrogate
    encoding: str = "utf-8"
    bom: bytes = b""
    guessed: bool = False

    @property
    def newline(self) -> str:
        """The line end most of the file uses."""
        both = self.text.count("\r\n")
        counts = {"\n": self.text.count("\n") - both, "\r\n": both, "\r": self.text.count("\r") - both}
        return max(counts, key=lambda end: counts[end])

    @property
    def plain(self) -> str:
        """The text with every line end as \\n."""
        return unify_newlines(self.text)

    @property
    def damaged(self) -> bool:
        """Whether some bytes mean nothing in this encoding. `scrub` the text before showing it."""
        return _has_strays(self.text)

    def encode(self, text: str) -> bytes:
        """`text` in this file's encoding, BOM included. Raises UnicodeEncodeError if it does not fit."""
        return self.bom + text.encode(self.encoding, "surrogateescape" if self.damaged else "strict")

    def encode_or_widen(self, text: str) -> bytes:
        """For files of our own: rather than lose a character, the whole file becomes UTF-8."""
        try:
            return self.encode(text)
        except UnicodeEncodeError:
            return scrub(text).encode()


def decode(data: bytes, name: str) -> TextFile:
    """A guess can be wrong, so a reading counts only if it encodes back to the very same bytes."""
    if b"\0" not in data and data.decode(errors="ignore").encode() == data:
        declared: str | None = "utf-8"
    else:
        declared = next((name for name in UNICODE if data.startswith(BOM.encode(name))), None)
    if encoding := declared or _guess_encoding(data):
        with suppress(UnicodeError):
            text = data.decode(encoding, "surrogateescape")
            bom = BOM.encode(encoding) if text.startswith(BOM) else b""
            file = TextFile(text.removeprefix(BOM), encoding, bom, not declared or _has_strays(text))
            if file.encode(file.text) == data:
                return file
    raise Unreadable(f"{name} is binary, or in an encoding we do not know. If it is text, save it as UTF-8.")


def _has_strays(text: str) -> bool:
    return not text.isascii() and bool(STRAY.search(text))


def _guess_encoding(data: bytes) -> str | None:
    import chardet  # slow to import, and seldom needed

    known = (*UNICODE, *EAST_ASIAN, *CODE_PAGES)
    found = chardet.detect(data, include_encodings=known, compat_names=False, no_match_encoding=None)
    # One accented word fits every code page about equally badly. Other alphabets fill whole words.
    return "cp1252" if found["encoding"] in CODE_PAGES and found["confidence"] < 0.1 else found["encoding"]


def read_bytes(path: Path, limit: int = MAX_BYTES) -> bytes:
    try:
        status = path.stat()  # before opening: opening a pipe waits for a writer, perhaps for ever
        if problem := _not_a_file(status):
            raise Unreadable(f"{path} is {problem}. Name an ordinary file.")
        if status.st_size <= limit:
            with path.open("rb") as file:
                data = file.read(limit + 1)  # it may have grown since
            if len(data) <= limit:
                return data
    except (OSError, ValueError) as error:
        raise Unreadable(f"Cannot read {path}: {_explain(error, 'Check the file and its disk.')}") from None
    raise Unreadable(f"{path} is over the limit of {limit:,} bytes. Split it, or take out the part you need.")


def read_text(path: Path, limit: int = MAX_BYTES) -> TextFile:
    return decode(read_bytes(path, limit), str(path))


def check_writable(path: Path) -> None:
    """Raise now what `write_atomically` could tell without trying."""
    try:
        if path.exists():
            status = path.stat()
            if problem := _not_a_file(status):
                raise LamarckError(f"Cannot write {path}: it is {problem}. Name an ordinary file.")
            # Replacing a file needs no right to the file itself, so the system would not stop us.
            if not status.st_mode & 0o222 or not os.access(path, os.W_OK):
                raise LamarckError(f"Cannot write {path}: it is read-only. Make it writable first.")
        folder = next(parent for parent in path.absolute().parents if parent.exists())
        if not folder.is_dir():
            raise LamarckError(f"Cannot write {path}: {folder} is a file, not a folder. Choose another path.")
        if not os.access(folder, os.W_OK):
            raise LamarckError(f"Cannot write {path}: {folder} is read-only. Make it writable first.")
    except OSError as error:
        raise _write_failed(path, error) from None


def write_atomically(path: Path, data: bytes, new_mode: int = 0o666) -> None:
    """After a crash or a full disk the file is the old one or the new one, never half of each."""
    try:
        target = Path(os.path.realpath(path))  # a link into someone's dotfiles stays a link
        if target.is_symlink():
            raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))
        check_writable(target)
        target.parent.mkdir(parents=True, exist_ok=True)
        _replace(target, data, new_mode)
    except (OSError, ValueError) as error:
        raise _write_failed(path, error) from None


def unify_newlines(text: str) -> str:
    return re.sub(r"\r\n?", "\n", text)


def scrub(text: str) -> str:
    """Replace lone surrogates, which no encoding can hold, with U+FFFD."""
    return text if text.isascii() else STRAY.sub("\ufffd", text)


def shorten(text: str, limit: int) -> str:
    """At most `limit` characters, of which the last is an ellipsis if any were cut."""
    return text if len(text) <= limit else f"{text[: limit - 1]}…"


def first_few(names: Sequence[str], limit: int = 5) -> str:
    return ", ".join(names[:limit]) + f" and {len(names) - limit:,} more" * (len(names) > limit)


def _replace(target: Path, data: bytes, new_mode: int) -> None:
    old = target.stat() if target.exists() else None
    mode = 0o600 if old else new_mode  # less the umask. A private file is never briefly public
    temporary = target.with_name(TEMPORARY.format(secrets.token_hex(6)))
    try:
        with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if old:
            if sys.platform != "win32":
                with suppress(OSError):  # only root may give a file to someone else
                    os.chown(temporary, old.st_uid, old.st_gid)
            temporary.chmod(stat.S_IMODE(old.st_mode))
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def _not_a_file(status: os.stat_result) -> str:
    if stat.S_ISREG(status.st_mode):
        return ""
    return "a folder" if stat.S_ISDIR(status.st_mode) else "a pipe, socket or device"


def _write_failed(path: Path, error: Exception) -> LamarckError:
    cause = _explain(error, "Check that the disk has room and that you may write to it.")
    kind = DiskError if getattr(error, "errno", None) in DISK_FAULTS else LamarckError
    return kind(f"Cannot write {path}: {cause} The file is as it was.")


def _explain(error: Exception, usual_fix: str) -> str:
    if isinstance(error, OSError):
        return f"{error.strerror}. {FIXES.get(error.errno or 0, usual_fix)}"
    return "the name holds a character that no file name can. Check the name."
