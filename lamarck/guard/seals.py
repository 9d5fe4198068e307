"""s19: keeping a sandboxed command from leaving orders behind.

Git, Lamarck or the user's shell obeys some files later, outside the sandbox. Writing one would be a way out.
Those that exist are mounted read-only. A mount cannot cover a link, or a name that does not exist yet, so
those are checked when the command has ended.
"""

import os
import stat
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from lamarck.guard.survey import Kind, checkout_of, pointed_to, real, scan
from lamarck.tools.workspace import WORKTREES, marker

MAX_ROUNDS = 100  # what is set aside or opened may hold more


class Seals:
    """Make this before the command runs, from what `scan` found."""

    def __init__(self, folder: Path, found: Iterable[tuple[Kind, Path]], skip: Collection[Path]) -> None:
        self.folder, self.mode = folder, folder.stat().st_mode
        self.known = {path for kind, path in found if kind in ("obeyed", "closed")}
        above = (parent for parent in folder.parents if parent.is_relative_to(checkout_of(folder)))
        inherited = [path for parent in above for kind, path in scan(parent, deep=False) if kind == "obeyed"]
        others = folder / WORKTREES  # other tasks are at work there
        own = [path for path in self.known if not path.is_relative_to(others)]
        self.watched = {path for path in (*own, *pointed_to([*own, *inherited])) if folder in path.parents}
        self.before = {path: real(path) for path in self.watched if os.path.lexists(path)}
        self.links = {path: path.readlink() for path in self.before if path.is_symlink()}
        # Compared with the folder, so that a link to somewhere else never brings that place in.
        self.read_only = {path for path in (*self.before.values(), real(others)) if folder in path.parents}
        self.read_only = set(filter(os.path.exists, self.read_only))
        self.skip = {*skip, *self.read_only}

    def restore(self) -> str:
        """Undo what the run did where no mount could stop it, and say what. Nothing is deleted."""
        if self.folder.stat().st_mode != self.mode:
            self.folder.chmod(self.mode)
        notes: list[str] = []
        handled: set[Path] = set()
        for _ in range(MAX_ROUNDS):
            if not (new := [pair for pair in self._new() if pair[1] not in handled]):
                break
            for kind, path in sorted(new, key=lambda pair: -len(pair[1].parts)):
                handled.add(path)
                if kind == "obeyed" or not _open_up(path):
                    notes += self._set_aside(path)
        for path, link in self.links.items():
            if not os.path.lexists(path) and _open_up(path.parent):
                path.symlink_to(link if real(path.parent / link) == self.before[path] else self.before[path])
        return "".join(f"\n{marker(note)}" for note in notes)

    def _new(self) -> list[tuple[Kind, Path]]:
        found = [pair for pair in scan(self.folder, skip=self.skip) if pair[0] in ("obeyed", "closed")]
        trees = [path.parent for _, path in found if path.name == ".git" and self._is_new_worktree(path)]
        new = [(kind, path) for kind, path in found if path not in self.known]
        new += [("obeyed", p) for p in self.watched if os.path.lexists(p) and self.before.get(p) != real(p)]
        return [(kind, path) for kind, path in new if not any(map(path.is_relative_to, trees))]

    def _is_new_worktree(self, pointer: Path) -> bool:
        """Another task may make one while we run. Only then does the read-only store point back at it."""
        stores = git_folders(pointer.parent) if pointer.parents[1] == self.folder / WORKTREES else []
        return stores == [self.folder / ".git"] and stores[0] in self.read_only

    def _set_aside(self, path: Path) -> list[str]:
        name = path.relative_to(self.folder).as_posix()[-200:]
        aside = path.with_name(f"{path.name.lstrip('.')[:200]}.from-sandbox-{os.urandom(3).hex()}")
        if not os.path.lexists(path) or not real(path.parent).is_relative_to(self.folder):
            return []
        try:
            _open_up(path.parent)
            path.rename(aside)
        except OSError as error:
            return [f"a sandboxed command made {name}, which could not be set aside: {error.strerror}"]
        return [f"a sandboxed command may not make {name}; it is now {aside.name}"]


def git_folders(folder: Path) -> list[Path]:
    """A worktree's `.git` is a file that points into the main repository, which git has to read."""
    with suppress(OSError, ValueError):
        if not (folder / ".git").is_file():
            return []
        own = (folder / (folder / ".git").read_text().removeprefix("gitdir:").strip()).resolve()
        if own.parent.name != "worktrees":
            return [own] if (own / "HEAD").is_file() and "modules" in own.parts else []  # a submodule
        if (own / (own / "gitdir").read_text().strip()).resolve() == folder / ".git":  # and it points back
            return [own.parents[1]]
    return []


def _open_up(folder: Path) -> bool:
    """A command can take our rights to a folder away, to keep us from tidying it."""
    with suppress(OSError):
        if not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
            folder.chmod(folder.stat().st_mode | stat.S_IRWXU)
        return os.access(folder, os.R_OK | os.X_OK)
    return False
