"""Giving a new worktree what git leaves out: its `.venv`, its `node_modules` and other ignored files.

Nothing is linked, since a command could write or delete through a link. Files are copied, and paths in them
that name the source checkout are made to name the worktree, so an editable install imports the task's code.

A virtual environment can hold gigabytes, so its packages are not copied. The worktree gets an empty
environment of its own, whose `.pth` file names them. Installers change only the environment that they run in.
"""

import json
import os
import re
import shutil
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from lamarck.guard.sandbox.survey import real, scan
from lamarck.storage.safe_git import store_named_in
from lamarck.storage.sensitive import is_secret
from lamarck.teamwork.worktrees.git import changes
from lamarck.tools.workspace import WORKTREES
from lamarck.tools.worktree_env import BORROWED, IMPORT_PATHS, SOURCES, is_python_environment, noted

RECORD = "lamarck-copied.json"
FIRST_PTH = "00-lamarck.pth"  # Python reads them in order, and the others may import a borrowed package
PROGRAMS = ("bin/*", ".bin/*")  # these scripts name an interpreter, or other folders, by a full path
SITES = "lib*/*/site-packages"
BUILD_FOLDER = ("CACHEDIR.TAG", "CMakeCache.txt", ".git")  # it is tied to its place, and can be made again
MAX_SCRIPT_BYTES = 1_000_000

IsCache = Callable[[str], bool]


@dataclass
class Copies:
    """What a worktree was given, by its path there. None of it is the task's work."""

    environments: list[str] = field(default_factory=list)
    files: dict[str, list[int]] = field(default_factory=dict)  # the others, each with its size and time
    left_out: list[str] = field(default_factory=list)  # too large, or unreadable
    secret: list[str] = field(default_factory=list)  # left out too

    @staticmethod
    def of(tree: Path) -> "Copies":
        with suppress(OSError, ValueError):
            return Copies(**json.loads((store_named_in(tree / ".git") / RECORD).read_bytes()))
        return Copies()

    def explain(self, tree: Path, name: str, is_cache: IsCache) -> bool:
        """Whether all that is at `name` was copied there, and is as it was."""
        if any(map(Path(name).is_relative_to, self.environments)):
            return True
        if name not in self.files and not any(
            one.startswith(name) for one in (*self.files, *self.environments)
        ):
            return False
        found = (path.relative_to(tree).as_posix() for path in _files(tree / name, is_cache))
        return all(self.files.get(one) == _stamp(tree / one) for one in found)


def furnish(
    tree: Path, source: Path, *, max_bytes: int, max_environment_bytes: int, withheld: Collection[Path]
) -> None:
    """Copy from the checkout `source`, unless that has been done before."""
    notes = store_named_in(tree / ".git")
    if (notes / RECORD).exists():
        return
    copier = Copier(tree, source, withheld, notes / "lamarck-unfinished")
    try:
        wanted = copier.wanted()
        copier.copy([path for path in wanted if _is_environment(path)], max_environment_bytes)
        copier.copy([path for path in wanted if not _is_environment(path)], max_bytes)
    finally:  # after Ctrl-C too, or what has been copied would count as the task's work
        shutil.rmtree(copier.unfinished, ignore_errors=True)
        for name, folders in ((SOURCES, [source]), (BORROWED, copier.borrowed)):
            (notes / name).write_bytes(b"\n".join(map(os.fsencode, [*folders, *noted(source, name)])))
        (notes / RECORD).write_text(json.dumps(asdict(copier.copies)))


class Copier:
    def __init__(self, tree: Path, source: Path, withheld: Collection[Path], unfinished: Path) -> None:
        self.tree, self.source, self.unfinished = tree, source, unfinished
        self.withheld = {source / WORKTREES, *map(real, withheld)}
        self.copies = Copies()
        self.borrowed: list[Path] = []

    def wanted(self) -> list[Path]:
        """Each counts as left out until it is in place."""
        untracked = {self.source / name: code for code, name in changes(self.source, "--ignored")}
        found = [p for p, code in untracked.items() if code == "!!" or (code == "??" and _is_environment(p))]
        if not (found := [path for path in found if self._has_room_for(path)]):
            return []
        for kind, path in scan(self.source, skip=[*self.withheld, *filter(_is_environment, found)]):
            self.withheld |= {path, real(path)} if kind == "secret" else {path}
        wanted = list(filter(self._is_wanted, found))
        self.copies.left_out = list(map(self._name, wanted))
        self.copies.secret = list(map(self._name, filter(is_secret, found)))
        return wanted

    def copy(self, paths: list[Path], max_bytes: int) -> None:
        """Smallest first, up to `max_bytes` in all, and never more than half of the room on the disk."""
        max_bytes = min(max_bytes, shutil.disk_usage(self.tree).free // 2)
        sizes = {path: self._size(path, max_bytes) for path in paths}
        for path in sorted(sizes, key=lambda path: (sizes[path], path)):
            if (max_bytes := max_bytes - sizes[path]) >= 0 and self._place(path):
                self.copies.left_out.remove(self._name(path))

    def _name(self, path: Path) -> str:
        return path.relative_to(self.source).as_posix()

    def _has_room_for(self, path: Path) -> bool:
        """The worktree's commit may have a file there, or a link to somewhere else on the way."""
        target = self.tree / path.relative_to(self.source)
        return path not in self.withheld and not os.path.lexists(target) and real(target) == target

    def _is_wanted(self, path: Path) -> bool:
        if _is_environment(path):
            return path not in self.withheld
        return not (_is_made_again(path) or {path, *path.parents} & self.withheld)

    def _size(self, path: Path, enough: int) -> int:
        """Each file counts as a block at least, so the limit bounds their number and the time too."""
        is_whole = _is_environment(path)
        total, waiting = 0, [real(path) if is_whole else path]
        while waiting and total <= enough:
            total += max(_stamp(here := waiting.pop())[0], 4096)
            if _is_folder(here) and not here.match(SITES) and (is_whole or self._is_wanted(here)):
                with suppress(OSError):
                    waiting += here.iterdir()
        return total

    def _place(self, path: Path) -> bool:
        """Whole or not at all, so that a crash leaves no half of an environment."""
        shutil.rmtree(self.unfinished, ignore_errors=True)
        self.unfinished.mkdir(exist_ok=True)
        target = self.tree / self._name(path)
        try:
            self._copy(path, self.unfinished / "copy")
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(self.unfinished / "copy", target)
        except OSError:
            return False
        return True

    def _copy(self, path: Path, target: Path) -> None:
        if _is_environment(path):
            self._copy_environment(path, target)
            self.copies.environments.append(self._name(path))
        elif _is_folder(path):
            _make_like(path, target)
            for child in filter(self._is_wanted, path.iterdir()):
                self._copy(child, target / child.name)
        else:
            self._copy_file(path, target, {self.source: self.tree})
            self.copies.files[self._name(path)] = _stamp(target)

    def _copy_environment(self, path: Path, target: Path) -> None:
        top = real(path)  # it may be a link to one that is kept elsewhere
        moves = {top: self.tree / path.relative_to(self.source), self.source: self.tree}
        sites = {site for site in top.glob(SITES) if real(site) == site}
        found = scan(top, skip=sites)
        skipped = self.withheld | {one for kind, one in found if kind != "obeyed" or one.name == ".git"}

        def copy(folder: Path, copied: Path) -> None:
            _make_like(folder, copied)
            if folder in sites:
                self._borrow(folder, copied, moves)
                return
            for child in (child for child in folder.iterdir() if child not in skipped):
                if _is_folder(child):
                    copy(child, copied / child.name)
                elif child != top / ".gitignore":
                    self._copy_file(child, copied / child.name, moves)

        copy(top, target)
        self.borrowed += [top] if sites else []
        (target / ".gitignore").write_text("*\n")  # whatever becomes of the project's own

    def _borrow(self, site: Path, target: Path, moves: dict[Path, Path]) -> None:
        """Only the files that say where to import from are copied."""
        for file in (file for pattern in IMPORT_PATHS for file in site.glob(pattern)):
            if file not in self.withheld and real(file).is_relative_to(site):
                (target / file.name).write_bytes(_moved(file.read_bytes(), moves))
        inherited = (site / FIRST_PTH).read_bytes() if (target / FIRST_PTH).exists() else b""
        (target / FIRST_PTH).write_bytes(os.fsencode(site) + b"\n" + inherited)

    def _copy_file(self, path: Path, target: Path, moves: dict[Path, Path]) -> None:
        if path.is_symlink():
            link = path.readlink()
            if not Path(os.path.normpath(path.parent / link)).is_relative_to(next(iter(moves))):
                link = Path(os.path.normpath(path.parent / link))  # from the worktree, the way is longer
            target.symlink_to(os.fsdecode(_moved(os.fsencode(link), moves)))
            return
        shutil.copy2(path, target)
        names_paths = any(map(path.match, (*PROGRAMS, *IMPORT_PATHS)))
        if names_paths and _stamp(path)[0] <= MAX_SCRIPT_BYTES and b"\0" not in (script := path.read_bytes()):
            target.unlink()  # it may be read-only
            target.write_bytes(_moved(script, moves))
            shutil.copymode(path, target)


def _moved(text: bytes, moves: dict[Path, Path]) -> bytes:
    new = {os.fsencode(old): os.fsencode(new) for old, new in moves.items()}
    return re.sub(rb"(?<![\w.-])(%b)(?![\w.-])" % b"|".join(map(re.escape, new)), lambda m: new[m[1]], text)


def _is_environment(path: Path) -> bool:
    if path.name == "node_modules":
        return real(path).name == path.name and os.path.isdir(path)  # noqa: PTH112 (this one never raises)
    return is_python_environment(path)


def _is_made_again(path: Path) -> bool:
    return path.name == "__pycache__" or any(os.path.lexists(path / name) for name in BUILD_FOLDER)


def _make_like(folder: Path, target: Path) -> None:
    """What only its owner could read stays so."""
    target.mkdir(mode=folder.stat().st_mode & 0o777 | 0o700)


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _files(path: Path, is_cache: IsCache) -> Iterator[Path]:
    if not _is_folder(path):
        yield path
    elif not _is_environment(path):
        for child in path.iterdir():
            yield from () if is_cache(child.name) else _files(child, is_cache)


def _stamp(path: Path) -> list[int]:
    with suppress(OSError):
        return [(status := path.lstat()).st_size, status.st_mtime_ns]
    return [0, 0]
