"""Finding the files in a folder that hold secrets, and those that a program will later obey.

`storage.sensitive` knows them by name. A file with any name can be obeyed too, when a link, one of git's
settings, an instruction file or a workspace's hook points to it.
"""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal

from lamarck.core.errors import LamarckError
from lamarck.guard.hooks.trust import HOOKS, MAX_FILE_BYTES, SERVERS
from lamarck.storage import instruction_files, safe_git
from lamarck.storage.sensitive import NOTABLE, is_obeyed, is_secret
from lamarck.storage.text import read_text

# closed: a folder that cannot be listed. special: a socket or a pipe, with some program at its other end.
Kind = Literal["secret", "obeyed", "closed", "special"]
SCRIPTS = (".sh", ".bash", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl")
GIT_HOOKS = (
    "pre-commit prepare-commit-msg commit-msg post-commit post-checkout post-merge pre-push pre-rebase"
)
IN_A_STORE = ("config", "config.worktree", "commondir", "hooks")


def scan(folder: Path, *, skip: Collection[Path] = (), deep: bool = True) -> Iterator[tuple[Kind, Path]]:
    """What is notable under `folder`. It follows no link and starts no program."""
    waiting, skipped = [str(folder)], set(map(str, skip))
    while waiting:
        here = waiting.pop()
        try:
            with os.scandir(here) as listing:
                entries = {entry.name: entry for entry in listing}
            if not os.access(here, os.X_OK):
                raise PermissionError
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError:
            yield "closed", Path(here)
            continue
        if "HEAD" in entries and ("commondir" in entries or {"objects", "refs"} <= entries.keys()):
            yield "obeyed", Path(here, "HEAD")  # to git, this folder is a repository, whatever its name
        for name, entry in entries.items():
            if entry.path in skipped:
                continue
            if NOTABLE.match(name):
                yield from _by_name(Path(entry.path))
            if entry.is_dir(follow_symlinks=False):
                waiting += [entry.path] * (deep and name != ".git")
            elif not entry.is_file(follow_symlinks=False) and not entry.is_symlink():
                yield "special", Path(entry.path)


def secrets_in_store(store: Path) -> Iterator[Path]:
    """A remote's address may hold a token."""
    patterns = ("config", "modules/*/config", "modules/*/*/config")
    return filter(is_secret, (file for pattern in patterns for file in store.glob(pattern)))


def pointed_to(obeyed: Iterable[Path]) -> set[Path]:
    """What is obeyed because one of these names it. It need not exist yet."""
    found: set[Path] = set()
    for path in obeyed:
        with suppress(LamarckError, OSError, ValueError):
            found.add(real(path))
            if path.name == ".git":
                found.update(_named_by_git(path.parent, path))
            elif path.name == "HEAD":
                found.update(
                    [*(path.with_name(name) for name in IN_A_STORE), *_links_in(path.with_name("hooks"))]
                )
            else:
                found.update(_links_in(path))
            for file in instruction_files.in_folder(path.parent):
                if file.is_relative_to(path):
                    found.update(instruction_files.with_included(file))
            for name in (HOOKS, *SERVERS):
                if Path(name).parts[0] == path.name and (file := path.parent / name).is_file():
                    found.update(_scripts_in(read_text(file, MAX_FILE_BYTES).plain, path.parent))
    return found | set(map(real, found))


def real(path: Path) -> Path:
    try:
        return Path(os.path.realpath(path))
    except (OSError, ValueError):  # no file can have this name
        return path


def _by_name(path: Path) -> Iterator[tuple[Kind, Path]]:
    if is_obeyed(Path(path.name)):
        yield "obeyed", path
    if path.name == ".git":
        yield from (("secret", file) for file in secrets_in_store(path))
    elif is_secret(path):
        yield "secret", path


def _named_by_git(top: Path, store: Path) -> Iterator[Path]:
    if store.is_file():  # it says where the store is
        yield (store := safe_git.store_named_in(store))
    yield from _links_in(store / "hooks")
    for setting in safe_git.settings(top, safe_git.environment([])):
        yield setting.file
        value = os.path.expanduser(setting.value)  # noqa: PTH111 (this one never raises)
        if setting.key == "core.hookspath":
            hooks = Path(os.path.normpath(top / value))
            yield from [hooks / name for name in GIT_HOOKS.split()] if hooks == top else [hooks]
            yield from _links_in(hooks) if hooks != top else ()
        elif re.fullmatch(r"include(if\..*)?\.path", setting.key):
            yield real(setting.file.parent / value)
        else:
            yield from _scripts_in(value, top)


def _links_in(folder: Path) -> list[Path]:
    children = [folder, *folder.iterdir()] if folder.is_dir() else []
    return [real(child) for child in children if child.is_symlink()]


def _scripts_in(text: str, folder: Path) -> Iterator[Path]:
    """The programs in `folder` that a command names. What those run in turn cannot be known."""
    for word in set(re.findall(r"[\w./@+-]+", re.sub(r"\$\{?\w+\}?[\"'\\]*/", "", text))):
        path = Path(os.path.normpath(folder / word))
        if os.path.isfile(path) and (path.suffix in SCRIPTS or os.access(path, os.X_OK)):  # noqa: PTH113
            yield path
