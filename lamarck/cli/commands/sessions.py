"""`lamarck sessions`: past conversations."""

import argparse
import json
from pathlib import Path

from lamarck.cli import searching
from lamarck.cli.app import Actions, App, positive, read_stdin
from lamarck.cli.terminal.output import listing, say, say_json, warn
from lamarck.core.errors import LamarckError
from lamarck.core.messages import AssistantMessage, with_names
from lamarck.guard.secrets import known_secrets, mask_speech
from lamarck.knowledge.exchange import MAX_IMPORT_BYTES, as_row, fit_to_share, import_lines
from lamarck.knowledge.memory.withheld import Withheld
from lamarck.knowledge.recall.recall import Recall
from lamarck.learning.forgetting.eraser import Eraser, erase_due
from lamarck.storage.text import read_text, write_atomically
from lamarck.storage.transcripts import Stored, Transcripts

SLOW_TO_INDEX = 5_000


def configure(parser: argparse.ArgumentParser) -> None:
    actions = Actions(parser, first=erase_due)
    actions.add("list", show_all, json=True).add_argument("--limit", type=positive, metavar="N")
    viewer = actions.add("show", show, json=True)
    viewer.add_argument("id", metavar="ID")
    searching.add_arguments(actions.add("search", search, json=True))
    actions.add("import", import_file).add_argument("file", metavar="FILE", help="`-` is standard input")
    exporter = actions.add("export", export)
    exporter.add_argument("ids", nargs="*", metavar="ID", help="all, if left out")
    exporter.add_argument("--output", "-o", type=Path, metavar="FILE", help="in place of standard output")
    actions.add("delete", delete).add_argument("id", metavar="ID")
    for command in (viewer, exporter):
        command.add_argument("--raw", action="store_true", help="with secrets, and what was to be forgotten")


def show_all(app: App) -> None:
    """list conversations, latest first"""
    Withheld(app.home.db)  # its table must exist
    found = Transcripts(app.home).db.run(
        """SELECT session AS id, count(*) AS messages, time, max(seq) AS last, coalesce((
            SELECT substr(text, 1, 500) FROM messages WHERE session = m.session AND turn IS NULL
            AND seq NOT IN (SELECT seq FROM withheld WHERE active) ORDER BY seq
        ), '') AS title FROM messages m GROUP BY session ORDER BY last DESC LIMIT ?""",
        app.args.limit or -1,
    )
    secrets = known_secrets(app.home.env)
    rows = [
        {
            "id": row["id"],
            "time": row["time"],
            "messages": row["messages"],
            "title": mask_speech(row["title"], secrets)[:80],
        }
        for row in found
    ]
    listing(
        rows, ["id", "time", "messages", "title"], as_json=app.args.json, if_empty="No conversations yet."
    )


def show(app: App) -> None:
    """print a conversation"""
    conversation = _as_asked(app, _conversation(app, app.args.id))
    if app.args.json:
        return say_json([as_row(stored) for stored in conversation])
    for stored in conversation:
        row = as_row(stored)
        calls = stored.message.calls if isinstance(stored.message, AssistantMessage) else ()
        body = [with_names(stored.message), *(f"● {call.name} {call.arguments}" for call in calls)]
        say(f"[{stored.time:%Y-%m-%d %H:%M}] {row['role']} {stored.name}".rstrip())
        say("\n".join(filter(None, body)) + "\n")
    return None


def search(app: App) -> None:
    """search every conversation"""
    searching.search(app, Recall.messages, ["session", "id", "role", "name"])


def import_file(app: App) -> None:
    """add conversations from a JSON Lines file"""
    if app.args.file == "-":
        name, text = "Standard input", read_stdin(MAX_IMPORT_BYTES)
    else:
        name, text = app.args.file, read_text(Path(app.args.file), MAX_IMPORT_BYTES).text
    session = app.session()
    added, known = import_lines(Transcripts(app.home), text, name, session.scope)
    say(f"Imported {added:,} messages." + (f" {known:,} were here already." if known else ""))
    if added >= SLOW_TO_INDEX:
        warn("Indexing them. If you stop this, the next search carries on.")
    searching.open_recall(app).sync(session)


def export(app: App) -> None:
    """write conversations as JSON Lines"""
    named = [stored for session_id in app.args.ids for stored in _conversation(app, session_id)]
    rows = map(as_row, _as_asked(app, named or Transcripts(app.home).all()))
    if app.args.output:
        write_atomically(app.args.output, "".join(f"{json.dumps(row)}\n" for row in rows).encode())
    else:
        for row in rows:
            say_json(row)


def delete(app: App) -> None:
    """erase a conversation, with no undo"""
    count = len(_conversation(app, app.args.id))
    learned = Eraser(app.home).delete_conversation(app.args.id)
    say(f"Deleted {app.args.id}. Messages erased: {count:,}.")
    if learned:
        say("What it taught stays, with the words that a note or a skill quotes:")
        say("\n".join(app.hint(entry.line()) for entry in learned))


def _as_asked(app: App, messages: list[Stored]) -> list[Stored]:
    """What is printed gets pasted and passed on, so the exact words have to be asked for."""
    if app.args.raw:
        return messages
    shared = fit_to_share(messages, app.home)
    exact = {stored.seq: stored.message.text for stored in messages}
    masked = sum(stored.message.text != exact[stored.seq] for stored in shared)
    if masked or len(shared) < len(messages):
        warn(
            f"Messages with a secret masked: {masked:,}. Left out, since you asked not to have them "
            f"remembered: {len(messages) - len(shared):,}. --raw gives every word."
        )
    return shared


def _conversation(app: App, session_id: str) -> list[Stored]:
    if conversation := Transcripts(app.home).conversation(session_id):
        return conversation
    raise LamarckError(f"There is no conversation {session_id!r}. `lamarck sessions list` shows them.")
