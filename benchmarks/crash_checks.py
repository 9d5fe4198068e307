"""What benchmarks/crashes.py demands of a home after a kill. Each check yields what it finds wrong."""

import os
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.crash_victims import Life, open_gateway
from lamarck.assemble import Parts
from lamarck.core.session import Session
from lamarck.learning.journal.journal import Journal
from lamarck.learning.review.review import unread_turns

Promises = list[list[Any]]
PATIENCE_SECONDS = 300
# What a kill can leave half done. The counts show that the kills land inside the work.
HALF_DONE = {
    "a journal entry with files still to write": "journal_owed",
    "a turn without its answer": "messages WHERE seq IN (SELECT max(seq) FROM messages GROUP BY session) "
    "AND (role != 'assistant' OR json_array_length(fields, '$.calls')) AND time >= '{since}'",
    "a curator run under way": "curator_runs WHERE report = '' AND time >= '{since}'",
    "a job running": "cron_runs WHERE state = 'running' AND time >= unixepoch('{since}')",
    "a chat message accepted and unanswered": "inbox WHERE open AND time >= unixepoch('{since}')",
    "an answer not yet sent": "outbox WHERE state = 'waiting' AND time >= unixepoch('{since}')",
}


def half_done(life: Life) -> list[str]:
    db, since = life.home.db, life.home.now().isoformat()
    tables = {name for (name,) in db.run("SELECT name FROM sqlite_master")}
    return [
        what
        for what, rows in HALF_DONE.items()
        if rows.split()[0] in tables and db.run(f"SELECT 1 FROM {rows.format(since=since)}")
    ]


def of(kind: str, promises: Promises) -> Promises:
    return [promise[1:] for promise in promises if promise[0] == kind]


def kept(parts: Parts, promises: Promises) -> Iterator[str]:
    db = parts.home.db
    if (verdict := db.run("PRAGMA integrity_check(1)")[0][0]) != "ok":
        yield f"database: {verdict}"
    stored = {tuple(row) for row in db.run("SELECT session, text FROM messages")}
    for session, *texts in of("answered", promises):
        yield from (f"message lost: {text}" for text in texts if (session, text) not in stored)
    notes = " ".join(placed.note.text for placed in parts.memory.notes(Session()))
    yield from (f"lesson lost: {mark}" for (mark,) in of("learned", promises) if mark not in notes)
    entries = {tuple(row) for row in db.run("SELECT id, text FROM journal")}
    yield from (f"skill lost: {entry[1]}" for entry in of("entry", promises) if tuple(entry) not in entries)


def files_match_journal(journal: Journal) -> Iterator[str]:
    """Nobody edits these homes by hand, so the entries that stand must add up to exactly the files."""
    root, expected = journal.home.root, dict[Path, bytes | None]()
    for entry in reversed(journal.entries(state="applied")):
        expected |= {change.path: change.after for change in journal.changes(entry.id)}
    files = (path for name in ("memory", "skills") for path in (root / name).rglob("*") if path.is_file())
    found = {path: path.read_bytes() for path in files}
    for path in sorted(expected.keys() | found.keys()):
        if expected.get(path) != found.get(path):
            yield f"files and journal disagree: {path.relative_to(root)}"
        elif path.suffix == ".sh" and path in found and not os.access(path, os.X_OK):
            yield f"files and journal disagree: {path.relative_to(root)} cannot be run"


def resumable(life: Life, parts: Parts, since: str) -> Iterator[str]:
    """Take one more turn in each conversation that has been spoken in since then."""
    sql = "SELECT DISTINCT id, scope FROM sessions JOIN messages ON session = id WHERE time >= ?"
    for name, scope in parts.home.db.run(sql, since):
        mark, session = life.mark(), Session(id=name, scope=scope, workspace=life.workspace)
        try:
            answer = parts.agent.run(f"Hello {mark}", session).text
        except Exception as error:
            answer = repr(error)
        if not (answer.startswith("Done") and answer.endswith(mark)):
            yield f"conversation not resumable: {name}: {answer}"


def settle(life: Life, parts: Parts) -> None:
    """Leave the agent alone until it has nothing more to do."""
    gateway, _ = open_gateway(life, parts)
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline and (
        parts.jobs.due_or_running()
        or gateway.ticker.runs.all(delivery="waiting")
        or gateway.inbox.count("open")
        or gateway.outbox.count("waiting")
        or unread_turns(parts.transcripts)
    ):
        parts.review.catch_up()
        time.sleep(0.05)


def finished(root: Path, promises: Promises) -> Iterator[str]:
    """Once settled, all that was taken on has been done once. A send may be repeated, under the same key."""
    sent: dict[str, set[str]] = defaultdict(set)
    for key, text in of("sent", promises):
        sent[text].add(key)
    for (mark,) in of("accepted", promises):
        answers = [text for text in sent if mark in text and text.startswith("Done")]
        if (count := sum(len(sent[text]) for text in answers)) != 1:
            yield f"chat message answered {count} times: {mark}"
    for (mark,) in of("job", promises):
        endings = [text for text in sent if mark in text and text.startswith(("Done", "Job"))]
        if (count := sum(len(sent[text]) for text in endings if "overdue" not in text)) != 1:
            yield f"job reported on {count} times: {mark}"
    notes = "".join(path.read_text("utf-8") for path in (root / "memory").glob("*.md"))
    for _, text, _ in of("answered", promises):
        if text.startswith("Always") and (count := notes.count(f"- {text}")) != 1:
            yield f"rule learned {count} times: {text}"
