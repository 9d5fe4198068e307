"""Each server in mcp.json becomes a group in the pool.

At start-up only the file is read. A server is a name and a line of description until someone wants it.
"""

import logging
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import Field

from lamarck.core.errors import LamarckError
from lamarck.core.session import Session
from lamarck.core.toolbox import Group
from lamarck.storage.config import MAX_CONFIG_BYTES, Settings
from lamarck.storage.home import Home
from lamarck.storage.text import read_text, scrub
from lamarck.tools.pool import Pool
from lamarck.tools.workspace import at_home

if TYPE_CHECKING:
    from lamarck.tools.mcp.config import Listed
    from lamarck.tools.mcp.server import Masking, McpServer

FILE = "mcp.json"
# One file for each imported server. The journal keeps what it writes, and mcp.json may hold keys.
IMPORTED = "mcp.d"
MAX_SERVER_NAME_CHARS, MAX_SUMMARY_CHARS = 24, 200
NEEDS_TRUST = "The MCP server {name} is off here, since it could run the code in {folder}. [lamarck trust]"
log = logging.getLogger(__name__)


class McpSettings(Settings):
    table = "mcp"
    trust_read_only: list[str] = Field(
        [], description="Servers whose tools run without approval if the server marks them read-only."
    )
    start_seconds: float = Field(
        30, gt=0, le=3_600, description="The time limit for a server to start and list its tools."
    )
    call_seconds: float = Field(
        120, gt=0, le=86_400, description="The time limit for one call of an MCP tool."
    )


@dataclass(frozen=True)
class Added:
    group: Group
    workspace: Path | None
    believed: bool
    # One, unless its entry names the workspace: then one for each workspace that has wanted it.
    running: "dict[Path | None, McpServer]"


def configured(home: Home) -> "list[Listed]":
    found: dict[str, Listed] = {}
    for file in filter(Path.exists, [home.root / FILE, *sorted((home.root / IMPORTED).glob("*.json"))]):
        from lamarck.tools.mcp.config import parse

        for listed in parse(scrub(read_text(file, MAX_CONFIG_BYTES).plain), file):
            if (first := found.setdefault(listed.name, listed)) is not listed:
                problem = f"{file}: {first.source} has a server {listed.name[:40]!r} too."
                found[f"{file}/{listed.name}"] = replace(listed, problem=problem)
    return list(found.values())


class Servers:
    def __init__(self, pool: Pool, home: Home, secrecy: "Masking") -> None:
        self.pool, self.home, self.secrecy = pool, home, secrecy
        self.settings = home.settings(McpSettings)
        self.added: dict[str, Added] = {}  # by the middle part of their tools' names
        # Each says whether this server of the home's may run this workspace's code. With none, it may not.
        self.vouchers: list[Callable[[Listed, Path], bool]] = []
        self._latest = Path()  # the workspace in which to start a server only to list its tools
        self._texts: dict[Path, str] = {}
        self._only_believed = False
        self._lock = threading.RLock()

    def add(self, listed: "Listed", workspace: Path | None = None) -> Group:
        """A workspace's server never displaces one of the user's, and is never taken at its word."""
        from lamarck.tools.mcp.server import McpServer
        from lamarck.tools.mcp.tools import safe_name, tools_of
        from lamarck.tools.mcp.variables import follows_workspace

        settings, entry = self.settings, listed.entry
        folder, home = workspace or self.home.root, self.home
        seconds = (settings.start_seconds, settings.call_seconds)
        follows = workspace is None and follows_workspace(entry)
        running: dict[Path | None, McpServer] = {}

        def server_for(session: Session | None) -> McpServer:
            place = (session.workspace if session else self._latest).resolve() if follows else None
            if place:
                self._check_trust(listed, place)
            with self._lock:
                if place not in running:
                    if name not in self.added or self.added[name].running is not running:
                        raise LamarckError(f"The MCP server {listed.name} has been shut down.")
                    running[place] = McpServer(
                        listed, folder, home.env, self.secrecy, seconds, home.root, place
                    )
                return running[place]

        visible = partial(_is_in, workspace) if workspace else None
        if entry.only_in and not workspace:
            visible = partial(_is_under, (home.root / at_home(entry.only_in)).resolve())
        believed = self._is_believed(listed, workspace)
        about = " ".join(entry.description.split())[:MAX_SUMMARY_CHARS]
        with self._lock:
            name = safe_name(listed.name, MAX_SERVER_NAME_CHARS, self.added, salt=str(workspace or ""))
            group = Group(
                f"mcp:{name}",
                about or f"The tools of the MCP server {listed.name[:80]}.",
                [listed.name] if entry.keywords is None else entry.keywords,
                partial(tools_of, server_for, f"mcp__{name}__", believed=believed),
                prefix=f"mcp__{name}__",
                visible=visible,
            )
            self.added[name] = Added(group, workspace, believed, running)
            self.pool.tools.add_group(group)
        return group

    def keep_only_believed(self) -> None:
        """For a read-only run. No tool of another server could be called, and to start one runs a program."""
        with self._lock:
            self._only_believed = True
            self._remove(lambda added: not added.believed)

    def _is_believed(self, listed: "Listed", workspace: Path | None) -> bool:
        return workspace is None and listed.name in self.settings.trust_read_only

    def _remove(self, is_unwanted: Callable[[Added], bool]) -> None:
        for name, added in tuple(self.added.items()):
            if is_unwanted(added):
                self.pool.tools.remove_group(added.group.name)
                _close(self.added.pop(name).running.values())

    def _check_trust(self, listed: "Listed", workspace: Path) -> None:
        from lamarck.tools.mcp.workspace_code import runs_code_of

        try:
            needs_trust = runs_code_of(workspace, listed.entry, self.home.env, self.home.root)
        except LamarckError as error:
            raise LamarckError(f"The MCP server {listed.name} did not start: {error}.") from None
        if needs_trust and not any(vouches(listed, workspace) for vouches in self.vouchers):
            raise LamarckError(NEEDS_TRUST.format(name=listed.name[:80], folder=workspace))

    def add_all(self, servers: "list[Listed]", workspace: Path | None = None) -> None:
        for listed in servers:
            if listed.problem:
                log.warning("%s It is left out.", listed.problem)
            elif listed.entry.is_on and (self._is_believed(listed, workspace) or not self._only_believed):
                self.add(listed, workspace)

    def set_workspace(self, workspace: Path, text: str, source: Path) -> None:
        """Make `text`, in the form of mcp.json, the servers that conversations in `workspace` also have.

        The caller decides whether it is trusted, and passes the very text that it checked. The same text
        again changes nothing; other text stops the servers of the old, and empty text leaves none.
        """
        workspace = workspace.resolve()
        with self._lock:
            if self._texts.get(workspace, "") == text:
                return
            self._texts[workspace] = text
            self._remove(lambda added: added.workspace == workspace)
            from lamarck.tools.mcp.config import parse

            self.add_all(parse(scrub(text), source), workspace)

    def note_workspace(self, session: Session) -> None:
        self._latest = session.workspace

    def close(self) -> None:
        with self._lock:
            added, self.added = self.added, {}
        _close(server for one in added.values() for server in one.running.values())


def _close(servers: "Iterable[McpServer]") -> None:
    servers = list(servers)
    for server in servers:  # all at once, or we would wait for each slow one in turn
        server.hang_up()
    for server in servers:
        server.close()


def _is_in(workspace: Path, session: Session) -> bool:
    return session.workspace.resolve() == workspace


def _is_under(project: Path, session: Session) -> bool:
    return session.workspace.resolve().is_relative_to(project)


def install(pool: Pool, home: Home, secrecy: "Masking") -> Servers:
    servers = pool.agent.mechanisms[Servers] = Servers(pool, home, secrecy)
    pool.agent.cleanup.callback(servers.close)
    pool.before.append(servers.note_workspace)
    try:
        servers.add_all(configured(home))
    except LamarckError as error:  # the agent is still of use, not least for mending the file
        log.warning("No MCP servers are in use. %s", error)
    return servers
