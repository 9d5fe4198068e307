"""A folder may bring a `.env`, hooks and MCP servers of its own. They count only once you have said so.

Cloning a repository must not be enough to run its author's code, or to send your notes to their server. What
you trust is a fingerprint of the files as you saw them, in the folder where you saw them. It is worked out
afresh before each use, because a `git pull` or a change of branch can come in the middle of a conversation.

A server in your own mcp.json that would run the folder's code needs the same yes.

One yes covers them all, but the `.env` has a fingerprint of its own, and so have those servers: a new key
must not switch a guard off.
"""

import hashlib
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from lamarck.core.errors import LamarckError
from lamarck.core.messages import Json
from lamarck.models.presets import PRESETS
from lamarck.storage.config import Environment
from lamarck.storage.database import Database
from lamarck.storage.home import Home
from lamarck.storage.text import decode, read_bytes, scrub
from lamarck.tools.mcp.servers import configured
from lamarck.tools.workspace import WORKTREES, project_root

if TYPE_CHECKING:
    from lamarck.tools.mcp.config import Listed

FOLDER = ".lamarck"
HOOKS = f"{FOLDER}/hooks.toml"
SERVERS = (f"{FOLDER}/mcp.json", ".mcp.json")
MAX_FILES = 200
MAX_FILE_BYTES = 256 * 1024
DOTENV = ".env"
YOUR_SERVERS = "(your MCP servers)"  # no file: only a name to keep their fingerprint under
# Most `.env` files are some application's. Only one with a name like these is worth a notice.
OUR_VARIABLE = re.compile(r"(?:LLM|LAMARCK|TELEGRAM|DISCORD|SLACK|FEISHU|DINGTALK|BRAVE)_\w+|MODEL_ID")
NOT_TRUSTED = "The {what} of the folder {folder!r} are off: {why}. [lamarck trust]"
HOME_STAYS = "LAMARCK_HOME in {file} is ignored. To use another home, export it or give --home."

MIGRATIONS = [
    ["CREATE TABLE trusted (folder TEXT PRIMARY KEY, fingerprint TEXT NOT NULL, time TEXT NOT NULL)"]
]


@dataclass(frozen=True)
class FolderConfig:
    """What a folder would have us run, or else the variables that it would have us use."""

    folder: Path
    files: dict[str, bytes]  # all of .lamarck/: a hook's script matters as much as the line that names it
    variables: dict[str, str] = field(default_factory=dict)
    your_servers: "Sequence[Listed]" = ()  # the home's, which would run `files` and the rest of the folder

    @property
    def path(self) -> Path:
        """What its fingerprint is filed under."""
        return self.folder / (DOTENV if self.variables else YOUR_SERVERS if self.your_servers else "")

    @property
    def what(self) -> str:
        return f"{DOTENV} settings" if self.variables else "hooks and MCP servers"

    @property
    def news(self) -> str:
        return f"{self.path} {self.fingerprint}"

    @property
    def fingerprint(self) -> str:
        listed = [(name, hashlib.sha256(data).hexdigest()) for name, data in sorted(self.files.items())]
        entries = [(one.name, one.entry.model_dump(exclude_defaults=True)) for one in self.your_servers]
        return _digest([*listed, *sorted(self.variables.items()), *entries])

    def servers(self) -> tuple[str, Path]:
        """The text of its list of MCP servers, and the file. With both files, the one meant for us wins."""
        name = next((name for name in SERVERS if name in self.files), SERVERS[0])
        return self.text(name), self.folder / name

    def text(self, name: str) -> str:
        return scrub(decode(self.files.get(name, b""), str(self.folder / name)).plain)


class Trust:
    def __init__(self, home: Home) -> None:
        self.home = home

    def offer(self, workspace: Path) -> FolderConfig | None:
        """The nearest, from the workspace up to the top of its repository. A worktree has its project's."""
        project = project_root(workspace)
        parts = _within(project, workspace)
        folders = (project.joinpath(*parts[:depth]) for depth in range(len(parts), -1, -1))
        return next(filter(None, map(self._read, folders)), None)

    def dotenv(self, folder: Path) -> FolderConfig | None:
        """Of that very folder. A home's own `.env` is nobody's offer."""
        if folder in self.home.lineage or folder.parent == self.home.lineage[-1] / "profiles":
            return None
        variables = dict(Environment(folder / DOTENV, process={}))
        return FolderConfig(folder, {}, variables) if variables else None

    def your_servers(self, workspace: Path) -> FolderConfig | None:
        """The home's servers that would run this folder's code, and the scripts there that they name."""
        from lamarck.tools.mcp.variables import filled
        from lamarck.tools.mcp.workspace_code import programs_in, runs_code_of

        workspace, home, servers, files = workspace.resolve(), self.home, [], {}
        for listed in (one for one in configured(home) if one.entry.is_on and not one.problem):
            with suppress(LamarckError):  # it lacks a variable, and cannot start
                if runs_code_of(workspace, listed.entry, home.env, home.root):
                    servers.append(listed)
                    for file in programs_in(workspace, filled(listed.entry, home.env, home.root, workspace)):
                        files[file.relative_to(workspace).as_posix()] = _script(file)
        return FolderConfig(_original(workspace), files, your_servers=servers) if servers else None

    def vouches(self, listed: "Listed", workspace: Path) -> bool:
        offer = self.your_servers(workspace)
        return bool(offer and listed in offer.your_servers and not self.doubt(offer))

    def offers(self, workspace: Path) -> list[FolderConfig]:
        found = [self.dotenv(workspace), self.offer(workspace)]
        with suppress(LamarckError):  # with a broken mcp.json, none of its servers runs
            found.append(self.your_servers(workspace))
        return list(filter(None, found))

    def doubt(self, offer: FolderConfig) -> str:
        """Why it may not run, or nothing."""
        rows = self._db().run("SELECT fingerprint FROM trusted WHERE folder = ?", str(offer.path))
        if not rows:
            return "you have not trusted it"
        return "" if rows[0][0] == offer.fingerprint else "its files have changed since you trusted it"

    def trusted(self, workspace: Path, tell: Callable[[str], None]) -> FolderConfig | None:
        """The workspace's offer, if it may run. If it may not, `tell` hears why, once."""
        try:
            if not (offer := self.offer(workspace)) or not (why := self.doubt(offer)):
                return offer
            news, notice = offer.news, _notice([offer], why)
        except LamarckError as error:
            news = notice = f"This workspace's own hooks and MCP servers are off. {error}"
        if news not in self.home.told:
            self.home.told.add(news)
            tell(notice)
        return None

    def place(self, offer: FolderConfig, workspace: Path) -> Path:
        """Where its commands run: in the worktree, if we are in one whose files are the same ones."""
        project = project_root(workspace)
        parts = workspace.resolve().relative_to(project).parts
        if parts[:1] == (WORKTREES,):
            copy = self._read(project.joinpath(*parts[:2]) / offer.folder.relative_to(project))
            if copy and copy.files == offer.files:
                return copy.folder
        return offer.folder

    def grant(self, offer: FolderConfig) -> None:
        row = (str(offer.path), offer.fingerprint, self.home.now().isoformat())
        self._db().run("INSERT OR REPLACE INTO trusted VALUES (?, ?, ?)", *row)

    def revoke(self, folder: Path) -> bool:
        paths = (str(folder), str(folder / DOTENV), str(folder / YOUR_SERVERS))
        return bool(self._db().run("DELETE FROM trusted WHERE folder IN (?, ?, ?) RETURNING 1", *paths))

    def rows(self) -> list[Json]:
        return [dict(row) for row in self._db().run("SELECT * FROM trusted ORDER BY folder")]

    def _db(self) -> Database:
        self.home.db.migrate("trust", MIGRATIONS)
        return self.home.db

    def _read(self, folder: Path) -> FolderConfig | None:
        own = folder / FOLDER
        if not (os.path.lexists(own) or os.path.lexists(folder / SERVERS[1])):  # asked at every tool call
            return None
        is_home = own.resolve() in self.home.lineage  # in `~`, that folder is our home, and no workspace's
        names = [SERVERS[1]] if is_home else [HOOKS, *SERVERS]
        if not (found := {name for name in names if os.path.lexists(folder / name)}):
            return None
        for file in _files_in(own) if own.is_dir() and not is_home else ():
            found.add(file.relative_to(folder).as_posix())
            if len(found) > MAX_FILES:
                raise LamarckError(f"{own} has over {MAX_FILES} files, too many to check. Move some out.")
        return FolderConfig(
            folder, {name: read_bytes(folder / name, MAX_FILE_BYTES) for name in sorted(found)}
        )


def admit_dotenv(home: Home) -> None:
    """Lay the current folder's `.env` over the home's if it is trusted. If not, `home.notice` says so."""
    if not home.started_in or not (offer := Trust(home).dotenv(home.started_in)):
        return
    with closing(home.beside(home.root)) as probe:  # the caller may have no other use for the database
        try:
            why = Trust(probe).doubt(offer)
        except LamarckError:  # `doctor` and `restore` must still start
            why = "the list of trusted folders cannot be read"
        off = [offer]
        with suppress(LamarckError):
            if why and (rest := Trust(home).offer(offer.folder)) and Trust(probe).doubt(rest):
                off += [rest] * (rest.folder == offer.folder)
    lines = [HOME_STAYS.format(file=offer.path)] * ("LAMARCK_HOME" in offer.variables)
    if not why:
        for name, value in offer.variables.items():
            if name not in home.env or home.env.file_of(name):  # the process's own still win
                home.env.put(name, value, offer.path)
    else:
        home.env.unused = offer.variables
        if any(map(_is_ours, offer.variables)):
            lines.append(_notice(off, why))
            home.told.update(one.news for one in off)
    home.notice = " ".join(lines)


def fingerprint(offers: Sequence[FolderConfig]) -> str:
    prints = [offer.fingerprint for offer in offers]
    return prints[0] if len(prints) == 1 else _digest(prints)


def _original(workspace: Path) -> Path:
    """For a folder in a task's worktree, the same folder in the project."""
    project = project_root(workspace)
    return project.joinpath(*_within(project, workspace))


def _within(project: Path, workspace: Path) -> tuple[str, ...]:
    """The way down from the top of the project, or of the task's worktree."""
    parts = workspace.resolve().relative_to(project).parts
    return parts[2:] if parts[:1] == (WORKTREES,) else parts


def _script(file: Path) -> bytes:
    """Nothing for an interpreter or a database, which changes with no change to the folder's code."""
    with suppress(LamarckError):
        return b"" if b"\0" in (data := read_bytes(file, MAX_FILE_BYTES)) else data
    return b""


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:32]


def _is_ours(name: str) -> bool:
    return bool(OUR_VARIABLE.fullmatch(name)) or any(name in preset.key_names for preset in PRESETS.values())


def _notice(offers: Sequence[FolderConfig], why: str) -> str:
    what = ", ".join(offer.what for offer in offers)
    return NOT_TRUSTED.format(what=what, folder=offers[0].folder.name, why=why)


def _files_in(folder: Path) -> Iterator[Path]:
    """A link to a folder counts as a file. It cannot be read, so nothing can hide behind it."""
    try:
        entries = list(folder.iterdir())
    except OSError as error:
        raise LamarckError(f"Cannot list {folder}: {error.strerror}. Check its permissions.") from None
    for entry in entries:
        if entry.is_dir() and not entry.is_symlink():
            yield from _files_in(entry)
        elif entry.name != ".DS_Store":  # macOS rewrites it whenever you look at the folder
            yield entry
