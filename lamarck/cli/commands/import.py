"""`lamarck import`: notes, skills and MCP servers from another agent."""

import argparse
import sys
from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path

from lamarck.cli.app import App, stdin_is_terminal
from lamarck.cli.terminal.output import say, warn
from lamarck.core.errors import LamarckError
from lamarck.knowledge.skills.library import Skipped
from lamarck.learning.journal.journal import NOTE_LAYERS, Entry
from lamarck.service.moving_in import claude, hermes, moving, openclaw, passwords
from lamarck.storage.text import shorten

AGENTS = {"claude": claude, "hermes": hermes, "openclaw": openclaw}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("agent", choices=AGENTS, type=str.lower)
    parser.add_argument("path", nargs="?", metavar="PATH", help="its folder, if that is not the usual one")
    how = parser.add_mutually_exclusive_group()
    how.add_argument("--yes", "-y", action="store_true", help="do not ask after the preview")
    how.add_argument("--undo", action="store_true", help="take back all that was imported from it")
    parser.set_defaults(action=run)


def run(app: App) -> int:
    agent = AGENTS[app.args.agent]
    if app.args.undo:
        undone, problems = moving.undo(app.home, agent.TITLE)
        say(f"Took back {_counted(undone)}." if undone else "There is nothing to take back.")
        for problem in problems:
            warn(problem)
        return 1 if problems else 0
    folder = _folder(app.args.path or agent.usual_folder(app.home.env), agent.FOLDER, agent.TITLE)
    move = moving.Move(app.home, agent.TITLE, agent.read(folder, app.session().workspace))
    _preview(move)
    if not move.items and not move.already_here:
        raise LamarckError(f"{folder} has no notes, skills or MCP servers of {agent.TITLE} to import.")
    if not move.items:
        say("There is nothing new to import.")
    elif app.args.yes or _agreed(_counted(item.entry for item in move.items)):
        _report(app, list(move.make(_without_passwords(app, move.items))))
    return 0


def _folder(given: str, usual_name: str, title: str) -> Path:
    """The folder above will do too: a user's home, a copy of one, or a repository."""
    folder = Path(given).expanduser().resolve()
    if not folder.is_dir():
        raise LamarckError(f"There is no folder {folder}. Give the one in which {title} keeps its files.")
    return folder / usual_name if folder.name != usual_name and (folder / usual_name).is_dir() else folder


def _preview(move: moving.Move) -> None:
    for item in move.items:
        layer = item.entry.layer
        kind = f"note ({layer})" if layer in NOTE_LAYERS else layer
        detail = shorten(item.detail, 100) if layer == "skill" else item.detail
        say(f"{kind:15} {shorten(item.entry.text, 200)}" + (detail and f"  [{detail}]"))
    alike: dict[str, list[Path]] = {}
    for problem in dict.fromkeys(move.skipped):
        alike.setdefault(problem.reason, []).append(problem.path)
    for reason, (first, *others) in alike.items():
        warn(str(Skipped(first, reason)) + f". So with {', '.join(p.name for p in others)}" * bool(others))
    if move.already_here:
        say(f"Imported before, or already here: {move.already_here}.")


def _agreed(what: str) -> bool:
    if not stdin_is_terminal():
        say(f"That is a preview of {what}. Nothing was changed: add --yes to import them.")
        return False
    say("Your model, if one is set up, will first read the notes and servers for passwords.")
    print(f"Import {what}? [y/N] ", end="", file=sys.stderr, flush=True)
    if not (agreed := sys.stdin.readline().strip().lower() in ("y", "yes")):
        say("Nothing was changed.")
    return agreed


def _without_passwords(app: App, items: list[moving.Item]) -> list[moving.Item]:
    from lamarck.cli.turns import configured_model

    agent, texts = None, [item.words for item in items if item.words]
    with ExitStack() as opened:
        with suppress(LamarckError):  # no model is set up
            if texts:  # it gets a home of its own, which it closes
                agent = opened.enter_context(app.assembly().build(app.open_home(), configured_model(app)))
        doubts = passwords.doubts(texts, agent, app.session())
    for item in (item for item in items if item.words in doubts):
        warn(str(Skipped(item.source, f'"{shorten(item.entry.text, 40)}": {doubts[item.words]}')))
    return [item for item in items if item.words not in doubts]


def _report(app: App, entries: list[Entry]) -> None:
    say(f"Imported {_counted(entries)}.")
    if not entries:
        return
    lines = []
    if servers := [entry.text for entry in entries if entry.layer == moving.SERVER]:
        lines.append(f"Servers are off until you turn them on: lamarck mcp enable {servers[0]}")
    lines.append(f"To take it all back: lamarck import {app.args.agent} --undo")
    lines.append("To take back one: `lamarck learned list`, then `lamarck learned undo ID`")
    say(app.hint("\n".join(lines)))


def _counted(entries: Iterable[Entry]) -> str:
    counts = Counter("note" if entry.layer in NOTE_LAYERS else entry.layer for entry in entries)
    return ", ".join(f"{count:,} {kind}{'s' * (count != 1)}" for kind, count in counts.items()) or "nothing"
