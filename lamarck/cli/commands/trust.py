"""`lamarck trust`: the only way for a folder's own `.env`, hooks and MCP servers to be switched on.

It has no `--yes`. A script must name the fingerprint, which is a yes to those files and to no later ones.
"""

import argparse
import json
import sys
from contextlib import closing
from pathlib import Path
from textwrap import indent

from lamarck.cli.app import Actions, App, stdin_is_terminal
from lamarck.cli.terminal.output import listing, say, warn
from lamarck.core.errors import LamarckError
from lamarck.guard.hooks.hook_set import offered
from lamarck.guard.hooks.trust import DOTENV, HOOKS, SERVERS, YOUR_SERVERS, FolderConfig, Trust, fingerprint
from lamarck.guard.secrets import known_secrets, mask
from lamarck.service.moving_in.server_keys import Blanks
from lamarck.storage.home import Home
from lamarck.tools.mcp import config as mcp_config
from lamarck.tools.workspace import project_root

PROGRAMS_WARNING = (
    "These hooks and servers would run as you, unasked and outside the sandbox. The fingerprint covers the "
    "files named above. It does not cover other files or programs that they run."
)
DOTENV_WARNING = f"This {DOTENV} could choose the server that gets your messages, your notes and your key."


def configure(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(action=grant, fingerprint=None)
    actions = Actions(parser)
    actions.add("grant", grant).add_argument(
        "fingerprint", metavar="FINGERPRINT", nargs="?", help="do not ask, if the files have this one"
    )
    actions.add("list", show_all, json=True)
    actions.add("revoke", revoke).add_argument("folder", metavar="DIR", nargs="?")


def grant(app: App) -> None:
    """show what this folder brings, and ask whether it may count (the default)"""
    trust, workspace = Trust(app.open_home()), app.session().workspace
    if not (offers := trust.offers(workspace)):
        names = ", ".join([DOTENV, HOOKS, " or ".join(SERVERS)])
        raise LamarckError(f"There is nothing to trust: {workspace} has no {names}.")
    for offer in offers:  # a mistake in a file is reported now, and not in a conversation
        offered(offer, offer.folder)
        mcp_config.parse(*offer.servers())
    given = app.args.fingerprint
    if given is None:
        for offer in offers:
            _show(offer)
        say(f"Fingerprint: {fingerprint(offers)}")
        if not any(map(trust.doubt, offers)):
            return warn("You trust these already. `lamarck trust revoke` takes that back.")
        _confirm(offers)
    elif given != fingerprint(offers) and not (offers := [o for o in offers if o.fingerprint == given]):
        raise LamarckError("That is not the fingerprint of the files as they are now. Run `lamarck trust`.")
    for offer in offers:
        trust.grant(offer)
        Trust(app.open_home()).grant(offer)  # the `.env` may have just chosen another profile
    return warn(f"Trusted {offers[-1].folder}, until one of those files changes.")


def _show(offer: FolderConfig) -> None:
    """The files themselves, and no summary: an `env` entry can matter as much as a command."""
    if offer.variables:
        lines = "\n".join(f"{name}={value}" for name, value in offer.variables.items())
        say(f"{offer.path}:\n{indent(mask(lines, known_secrets(offer.variables)), '  | ')}")
    for listed in offer.your_servers:
        entry = json.dumps(Blanks(listed.name).entry(listed.entry), ensure_ascii=False)
        say(f"Your server {listed.name}, in {listed.source}, could run this folder's code:\n  | {entry}")
    in_use = (offer.folder / HOOKS, offer.servers()[1])
    for name, data in offer.files.items():
        if offer.folder / name in in_use:
            say(f"{offer.folder / name}:\n{indent(offer.text(name).strip(), '  | ', lambda line: True)}")
        else:
            unused = f"; not read, as there is a {SERVERS[0]}" if name in SERVERS else ""
            say(f"{offer.folder / name} ({len(data):,} bytes{unused})")


def _confirm(offers: list[FolderConfig]) -> None:
    warn(" ".join(dict.fromkeys(DOTENV_WARNING if one.variables else PROGRAMS_WARNING for one in offers)))
    if not stdin_is_terminal():
        raise LamarckError(f"There is nobody to ask. To agree: lamarck trust grant {fingerprint(offers)}")
    print("Trust them? [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise LamarckError("Nothing was trusted.")


def show_all(app: App) -> None:
    """list the folders that you have trusted"""
    trust, folders = Trust(app.open_home()), {}
    for row in trust.rows():
        path = Path(row["folder"])
        folder = path.parent if path.name in (DOTENV, YOUR_SERVERS) else path
        folders[folder] = row | {"folder": str(folder), "state": _state(trust, folder)}
    rows = list(folders.values())
    listing(rows, ["state", "time", "folder"], as_json=app.args.json, if_empty="No folder is trusted.")


def _state(trust: Trust, folder: Path) -> str:
    granted = {Path(row["folder"]) for row in trust.rows()}
    try:
        offers = [offer for offer in trust.offers(folder) if offer.folder == folder and offer.path in granted]
    except LamarckError:
        return "changed"
    if not offers:
        return "gone"
    return "changed" if any(map(trust.doubt, offers)) else "trusted"


def revoke(app: App) -> None:
    """stop trusting this workspace, or another folder"""
    homes = [app.open_home()]
    if app.args.profile is None:  # the folder's `.env` may be what chose that profile
        homes.append(app.enter_context(closing(Home(app.args.home))))
    start = Path(app.args.folder).expanduser().resolve() if app.args.folder else app.session().workspace
    # It does not read the folder, which may be gone. One yes in a subfolder may have covered one above it.
    folders = [folder for folder in (start, *start.parents) if folder.is_relative_to(project_root(start))]
    revoked = {str(folder): None for folder in folders for home in homes if Trust(home).revoke(folder)}
    if not revoked:
        raise LamarckError(f"{start} was not trusted. `lamarck trust list` shows the folders that are.")
    warn(f"No longer trusted: {', '.join(revoked)}.")
