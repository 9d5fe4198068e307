"""`lamarck mcp`: the servers that we use, and ourselves as a server."""

import argparse
import sys
from collections.abc import Awaitable, Callable
from itertools import takewhile
from pathlib import Path
from typing import TypeVar

from lamarck.cli import server_entry
from lamarck.cli.app import Actions, App
from lamarck.cli.terminal.output import Row, listing, say, warn
from lamarck.core.agent import Agent
from lamarck.core.errors import LamarckError
from lamarck.core.messages import Json
from lamarck.guard import secrets
from lamarck.guard.hooks.trust import SERVERS, Trust
from lamarck.learning.journal.journal import Journal
from lamarck.models.scripted import ScriptedModel
from lamarck.service.moving_in.server_keys import holds_keys
from lamarck.storage.changes import Change, read_if_there
from lamarck.storage.text import decode, write_atomically
from lamarck.tools.mcp import config, editing
from lamarck.tools.mcp import servers as mcp_servers
from lamarck.tools.mcp.config import Listed, ServerEntry
from lamarck.tools.mcp.variables import filled, with_env_file
from lamarck.tools.pool import Pool
from lamarck.tools.workspace import project_root

TRUST_AGAIN = "The folder's servers are off until you trust its files as they are now: lamarck trust"
T = TypeVar("T")


def configure(parser: argparse.ArgumentParser) -> None:
    actions = Actions(parser)
    lister = actions.add("list", show_all, json=True)
    lister.add_argument("server", nargs="?", metavar="SERVER", help="start this one, and list its tools")
    adder = actions.add("add", add)
    adder.usage = server_entry.USAGE
    server_entry.add_options(adder)
    adder.add_argument("words", nargs=argparse.PARSER, help=argparse.SUPPRESS)  # from the name on, untouched
    for action in (add_json, remove, enable, disable, login, logout):
        command = actions.add(action.__name__.replace("_", "-"), action)
        command.add_argument("server", metavar="NAME")
        server_entry.add_scope(command)
        if action is add_json:
            command.add_argument("entry", metavar="JSON")
    actions.add("serve", serve)


def show_all(app: App) -> int:
    """list the servers, or the tools of one"""
    if app.args.server is not None:
        rows = _tools(app, _named(app))
        listing(rows, ["name", "effect", "description"], as_json=app.args.json, if_empty="It has no tools.")
        return 0
    servers = _configured(app)
    nothing = f"There are no MCP servers. Use `lamarck mcp add`, or list them in {_home_file(app)}."
    columns = ["name", "state", "transport", "target"]
    listing([_row(app, listed) for listed in servers], columns, as_json=app.args.json, if_empty=nothing)
    for problem in (problems := [listed.problem for listed in servers if listed.problem]):
        warn(problem)
    return 1 if problems else 0


def add(app: App) -> None:
    """add a server"""
    _add(app, *server_entry.from_words(app.args, app.session().workspace))


def add_json(app: App) -> None:
    """add a server from its entry in JSON"""
    _add(app, app.args.server, server_entry.from_json(app.args.entry))


def remove(app: App) -> None:
    """remove a server, and sign out of it"""
    listed = _named(app)
    with app.home.writing():
        _edit(app, listed.source, lambda text: editing.without_server(text, listed.name, listed.source))
    say(f"Removed {listed.name} from {listed.source}.")
    if listed.entry.url and all(other.entry.url != listed.entry.url for other in _configured(app)):
        _drop_tokens(app, listed)


def enable(app: App) -> None:
    """turn a server on"""
    _switch(app, on=True)


def disable(app: App) -> None:
    """turn a server off, and keep its entry"""
    _switch(app, on=False)


def login(app: App) -> None:
    """sign in to a hosted server, in your browser"""
    from lamarck.tools.mcp.web import sign_in

    _with_tokens(app, sign_in)
    say(f"Signed in to {app.args.server}.")


def logout(app: App) -> None:
    """sign out of a hosted server"""
    from lamarck.tools.mcp.web import sign_out

    if (revoked := _with_tokens(app, sign_out)) is None:
        say(f"You were not signed in to {app.args.server}.")
    else:
        _say_signed_out(app.args.server, revoked=revoked)


def _drop_tokens(app: App, listed: Listed) -> None:
    """With the entry gone, `logout` could no longer find them. Without tokens, no host is contacted."""
    import anyio
    from mcp.client.oauth import OAuthError

    from lamarck.tools.mcp.web import TOKENS, sign_out

    if not (app.home.root / TOKENS).is_dir():
        return
    try:
        needed = ServerEntry().model_copy(update={"url": listed.entry.url, "oauth": listed.entry.oauth})
        entry = filled(needed, app.home.env, app.home.root, app.session().workspace)
        if (revoked := anyio.run(sign_out, entry, app.home.root)) is not None:
            _say_signed_out(listed.name, revoked=revoked)
    except (LamarckError, OAuthError, ValueError) as error:
        warn(secrets.mask(f"If you were signed in to {listed.name}, its tokens are still stored: {error}"))


def _say_signed_out(name: str, *, revoked: bool) -> None:
    rest = "" if revoked else " The server did not revoke them; you can do that in its settings."
    say(f"Signed out of {name}, and deleted the tokens.{rest}")


def _add(app: App, name: str, entry: Json) -> None:
    project, is_shared = project_root(app.session().workspace), app.args.scope == "project"
    file = _home_file(app)
    if is_shared:
        file = next(filter(Path.exists, (project / name for name in SERVERS)), project / SERVERS[1])
    elif app.args.scope == "local":
        entry = ({"cwd": str(project)} if "command" in entry else {}) | entry | {"onlyIn": str(project)}
    if (listed := config.listed(name, entry, file)).problem:
        raise LamarckError(listed.problem)
    if is_shared and holds_keys(listed.entry):
        raise LamarckError(
            f"{file} is meant to be shared. Write '${{NAME}}' for the key, and set NAME in .env."
        )
    with app.home.writing():
        if any(other.name == name and _is_home(app, other) != is_shared for other in _configured(app)):
            raise LamarckError(f"There is a server {name[:40]!r} already. First `lamarck mcp remove {name}`.")
        _edit(app, file, lambda text: editing.with_server(text, name, entry, file))
    say(f"Added {name} to {file}.")
    if not is_shared:
        say(app.hint(f"To try it: lamarck mcp list {name}"))


def _switch(app: App, *, on: bool) -> None:
    listed = _named(app)
    if listed.problem:
        raise LamarckError(listed.problem)
    if on and not listed.entry.is_on:  # an imported one may still lack its keys
        try:
            with_env_file(filled(listed.entry, app.home.env, app.home.root, app.session().workspace))
        except LamarckError as error:
            warn(f"It will not start yet: {error}.")
    with app.home.writing():
        _edit(app, listed.source, lambda text: editing.switched(text, listed.name, listed.source, on=on))
    say(f"{listed.name} is {'on' if on else 'off'}, from the next time that Lamarck starts.")


def _edit(app: App, path: Path, change: Callable[[str], str]) -> None:
    file = decode((before := read_if_there(path)) or b"", str(path))
    text = change(file.plain)
    is_empty = not config.parse(text, path)
    if text == file.plain:
        return
    after = file.encode_or_widen(text.replace("\n", file.newline))
    is_imported = path.parent == app.home.root / mcp_servers.IMPORTED
    journal = Journal(app.home)
    imports = journal.applied_to(path) if is_imported else []
    if is_imported and is_empty:
        path.unlink()
    elif imports and journal.changes(imports[0].id)[-1].after == before:
        journal.amend(imports[0].id, [Change(path, before, after)])  # so that the import can still be undone
    else:
        write_atomically(path, after, 0o600 if path.is_relative_to(app.home.root) else 0o666)
    if path.parent != app.home.root and not is_imported:
        warn(app.hint(TRUST_AGAIN))


def _with_tokens(app: App, act: Callable[[ServerEntry, Path], Awaitable[T]]) -> T:
    import anyio
    from mcp.client.oauth import OAuthError

    from lamarck.tools.mcp.web import refusal

    listed = _usable(app, _named(app))
    entry = filled(listed.entry, app.home.env, app.home.root, app.session().workspace)
    if not entry.url or entry.has_own_token:
        how = "has a token in its entry" if entry.url else "is a program on this machine"
        raise LamarckError(f"{listed.name} {how}, so there is no signing in to it.")
    try:
        return anyio.run(act, entry, app.home.root)
    except OAuthError as error:
        raise LamarckError(secrets.mask(f"{listed.name}: {refusal(error, listed.name)}")) from None


def _configured(app: App) -> list[Listed]:
    """The home's servers, and then the workspace's."""
    try:
        offer = Trust(app.home).offer(app.session().workspace)
        theirs = config.parse(*offer.servers()) if offer else []
    except LamarckError as error:
        warn(str(error))
        theirs = []
    return mcp_servers.configured(app.home) + theirs


def _named(app: App) -> Listed:
    scope = getattr(app.args, "scope", None)
    for listed in _configured(app):
        if listed.name == app.args.server and (not scope or _is_home(app, listed) != (scope == "project")):
            return listed
    raise LamarckError(f"There is no server {app.args.server[:40]!r}. `lamarck mcp list` shows them.")


def _usable(app: App, listed: Listed) -> Listed:
    if listed.problem or (not _is_home(app, listed) and _is_untrusted(app, listed)):
        raise LamarckError(listed.problem or TRUST_AGAIN)
    return listed


def _home_file(app: App) -> Path:
    return app.home.root / mcp_servers.FILE


def _is_home(app: App, listed: Listed) -> bool:
    return listed.source.parent in (app.home.root, app.home.root / mcp_servers.IMPORTED)


def _is_untrusted(app: App, listed: Listed) -> bool:
    trust, workspace = Trust(app.home), app.session().workspace
    if not _is_home(app, listed):
        return not trust.trusted(workspace, lambda why: None)
    offer = trust.your_servers(workspace)
    return bool(offer and listed in offer.your_servers and trust.doubt(offer))


def _row(app: App, listed: Listed) -> Row:
    entry = listed.entry
    state = "off" if not entry.is_on else "untrusted" if _is_untrusted(app, listed) else "on"
    state, transport = ("invalid", "") if listed.problem else (state, entry.transport)
    return {"name": listed.name, "state": state, "transport": transport, "target": entry.target}


def _tools(app: App, wanted: Listed) -> list[Row]:
    if not _usable(app, wanted).entry.is_on:
        raise LamarckError(f"{wanted.name} is switched off. To turn it on: lamarck mcp enable {wanted.name}")
    pool = Pool(Agent(ScriptedModel(lambda request: "")))  # its model is never asked
    servers = mcp_servers.Servers(pool, app.home, secrets)
    app.callback(servers.close)
    servers.vouchers.append(Trust(app.home).vouches)
    servers.note_workspace(app.session())
    offer = None if _is_home(app, wanted) else Trust(app.home).offer(app.session().workspace)
    # Adding those before it starts none, and settles a clash of names as a conversation would.
    others = takewhile(lambda one: one != wanted, mcp_servers.configured(app.home))
    servers.add_all([one for one in others if not one.problem])
    tools = servers.add(wanted, offer.folder if offer else None).load()
    return [{"effect": tool.effect, **vars(tool.spec)} for tool in tools]


def serve(app: App) -> None:
    """offer your notes and skills to another MCP client, on standard input and output"""
    from lamarck.cli.searching import open_recall
    from lamarck.knowledge.skills.library import Library
    from lamarck.learning.review.memory_writer import MemoryWriter
    from lamarck.learning.skills.lifecycle import Lifecycle
    from lamarck.service.mcp_offer import offer
    from lamarck.storage.transcripts import Transcripts

    recall, library, journal = open_recall(app), Library(app.home), Journal(app.home)
    library.on_use.append(Lifecycle(library, journal).use)  # or the curator would think them abandoned
    memory_writer = MemoryWriter(recall.memory, Transcripts(app.home), journal)
    server = offer(memory_writer, recall, library, app.session().workspace)
    if sys.stdin.isatty():
        warn("Waiting for an MCP client. This command belongs in that program's settings. Ctrl-D ends it.")
    server.run("stdio")
