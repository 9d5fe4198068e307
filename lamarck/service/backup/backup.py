"""The main home and all its profiles as one zip file, taken while they are in use.

Copying a live home goes wrong twice. A database's newest rows are in a second file, and a lesson saved
half-way through the copy is in the journal but not in the notes, or the other way round. So each home's write
lock is held just long enough to fix a view of its database and to copy the files that the journal may write.
"""

import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from itertools import product
from pathlib import Path, PurePosixPath, PureWindowsPath
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from lamarck.core.errors import LamarckError
from lamarck.core.version import __version__
from lamarck.guard.secrets import mask
from lamarck.learning.forgetting.eraser import erase_due
from lamarck.learning.journal import journal
from lamarck.learning.journal.file_versions import FileVersions
from lamarck.service.gateway.revoking import RECORD
from lamarck.service.moving_in import server_keys
from lamarck.service.profiles import profiles
from lamarck.storage.database import Database
from lamarck.storage.home import CHECKPOINTS, REPLACED, RESTORING, Home
from lamarck.storage.sensitive import is_secret
from lamarck.storage.text import MAX_BYTES, TEMPORARY, check_writable, read_text, scrub
from lamarck.tools.mcp.config import parse
from lamarck.tools.mcp.servers import IMPORTED

FORMAT = 1
MANIFEST = "lamarck-backup.json"
MAX_FILES = 100_000
KEYS = ".env"
SERVERS = "mcp.json"
# Paths within a home, whether the main one or a profile.
DATABASES = ("state.db", "kanban.db", "eval/replies.db")
BESIDE_DATABASES = tuple(name + end for name in DATABASES for end in ("-wal", "-shm", "-journal", ".lock"))


@dataclass
class Contents:
    files: dict[str, Path] = field(default_factory=dict)  # by name in the archive
    notes: list[str] = field(default_factory=list)  # what was left out, and why


def within_home(name: str) -> str:
    parts = name.split("/", 2)
    return parts[2] if parts[0] == "profiles" and len(parts) == 3 else name


def is_machinery(name: str) -> bool:
    """It belongs to the processes that use a home, and not to what the home knows."""
    inner = within_home(name)
    return (
        inner.split("/")[0] in ("locks", CHECKPOINTS, REPLACED, RESTORING, MANIFEST)
        or (inner.endswith(".lock") and "/" not in inner)  # a skill's own uv.lock is kept
        or inner in BESIDE_DATABASES
        or name.startswith("profiles/.")
        or name == RECORD
        or fnmatchcase(PurePosixPath(name).name, TEMPORARY.format("*"))
    )


def holds_keys(name: str, path: Path) -> bool:
    """People also paste tokens into their list of servers."""
    if within_home(name) == SERVERS or within_home(name).startswith(f"{IMPORTED}/"):
        with suppress(LamarckError):
            text = read_text(path).plain
            return mask(text) != text or any(server_keys.holds_keys(one.entry) for one in parse(text, path))
    return is_secret(path)


def key_files(root: Path) -> list[tuple[str, Path]]:
    found = ((path.relative_to(root).as_posix(), path) for path in _walk(root, root, {root}))
    return [(name, path) for name, path in found if path.is_file() and holds_keys(name, path)]


def stays_inside(name: str) -> bool:
    """On every system, since a backup may be restored on any."""
    steps = name.replace("\\", "/").split("/")
    return not ({"", ".", ".."} & set(steps) or PureWindowsPath(name).drive or scrub(name) != name)


def back_up(main: Home, target: Path, *, keys: bool = False) -> Contents:
    """`target` is written whole or not at all, and only its owner may read it."""
    _check_target(main, target)
    for name in profiles.names(main):  # a backup would keep the words for ever
        with closing(main.beside(profiles.folder_of(main, name))) as home:
            erase_due(home)
    try:
        with tempfile.TemporaryDirectory(prefix=".lamarck-", dir=target.parent) as scratch:
            draft = Path(scratch, "draft.zip")
            draft.touch(0o600)
            with draft.open("wb") as file:
                with ZipFile(file, "w", ZIP_DEFLATED, strict_timestamps=False) as archive:
                    contents = _fill(archive, main, Path(scratch), keys)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
    except OSError as error:
        raise LamarckError(
            f"No backup was made: {error.filename or target}: {error.strerror}. "
            "Check its permissions and the disk's room."
        ) from None
    return contents


def _check_target(main: Home, target: Path) -> None:
    if target.is_relative_to(main.root):
        raise LamarckError(f"{target} is inside the home, and would be lost with it. Name a place outside.")
    if not target.parent.is_dir():
        raise LamarckError(f"There is no folder {target.parent}. Create it, or name another.")
    check_writable(target)
    if target.exists() and not _is_a_backup(target):
        raise LamarckError(f"{target} is there already, and is not a backup. Choose another name.")


def _is_a_backup(path: Path) -> bool:
    try:
        with ZipFile(path) as archive:
            return MANIFEST in archive.namelist()
    except (BadZipFile, OSError):
        return False


def _fill(archive: ZipFile, main: Home, scratch: Path, keys: bool) -> Contents:
    made = datetime.now(UTC).isoformat(timespec="seconds")
    with ExitStack() as opened:
        with ExitStack() as locks:
            locks.enter_context(main.writing())  # which also stops profiles from coming and going
            main.check_whole()
            for name in profiles.names(main)[1:]:
                locks.enter_context(main.beside(profiles.folder_of(main, name)).writing())
            contents, databases, large = _contents(main.root, keys), {}, {}
            for name, path in contents.files.items():
                if within_home(name) in DATABASES:
                    databases[name] = opened.enter_context(closing(Database(path)))
                    databases[name].hold_still()
                elif path.stat().st_size > MAX_BYTES:  # the journal writes no such file, so it can wait
                    large[name] = path
                else:
                    archive.write(path, name)
        for number, (name, database) in enumerate(databases.items()):
            database.check()
            large[name] = database.copy_to(scratch / f"{number}.db")
            if not keys:
                _forget_key_files(large[name])
    for name, path in large.items():
        archive.write(path, name)
    manifest = {"format": FORMAT, "lamarck": __version__, "made": made, "files": len(contents.files)}
    archive.writestr(MANIFEST, json.dumps(manifest))
    return contents


def _forget_key_files(copy: Path) -> None:
    """The journal keeps each file that it has written or moved, a skill's `.env` among them."""
    with closing(Database(copy)) as db:
        if not db.run("SELECT 1 FROM versions WHERE name = 'journal'"):
            return
        changes = "(SELECT * FROM journal_changes UNION ALL SELECT * FROM journal_owed)"
        paths = [path for (path,) in db.run(f"SELECT DISTINCT path FROM {changes}")]
        if secret := [path for path in paths if is_secret(PurePosixPath(path))]:
            for table, path in product(("journal_changes", "journal_owed"), secret):
                db.run(f"DELETE FROM {table} WHERE path = ?", path)
            db.migrate("journal", journal.MIGRATIONS)
            FileVersions(db).drop_unused()
            db.run("VACUUM")  # or the bytes would still be in the file


def _contents(root: Path, keys: bool) -> Contents:
    contents = Contents()
    for path in _walk(root, root, {root}):
        name = path.relative_to(root).as_posix()
        if not keys and holds_keys(name, path):
            contents.notes.append(f"{name} holds keys. --keys puts it in.")
        elif not path.is_file():
            contents.notes.append(f"{name} is a broken or circular link, or not an ordinary file.")
        elif not stays_inside(name):
            contents.notes.append(f"{name} has a name that a zip file cannot hold. Rename it.")
        else:
            contents.files[name] = path
        if len(contents.files) > MAX_FILES:
            raise LamarckError(f"{root} has over {MAX_FILES:,} files. Move out what is not Lamarck's.")
    return contents


def _walk(folder: Path, root: Path, above: set[Path]) -> Iterator[Path]:
    """Links are followed: notes that are kept among someone's dotfiles are still the agent's notes."""
    for path in sorted(folder.iterdir()):
        if is_machinery(path.relative_to(root).as_posix()):
            continue
        if path.is_dir() and not any(seen.is_relative_to(path.resolve()) for seen in above):
            yield from _walk(path, root, above | {path.resolve()})
        else:
            yield path
