"""The places, besides the transcript and the journal, where words that were said are kept.

The command that erases may be the only one running, so this goes to the tables of mechanisms that are not
loaded. Any of them may be missing. A mechanism that starts to keep people's words adds a statement here.
"""

import json
import re
from collections.abc import Collection, Sequence
from pathlib import Path

from lamarck.context.view import Compaction
from lamarck.knowledge.memory.notes import one_line
from lamarck.learning.forgetting import links
from lamarck.storage.changes import read_if_there
from lamarck.storage.database import Database
from lamarck.storage.home import Home
from lamarck.storage.text import write_atomically
from lamarck.storage.transcripts import ERASED, Stored

RESULT_ID = re.compile(r'read_result\(id="(r[0-9a-f]{12})"')
CHATS = "chat IN (SELECT in_chat FROM sessions WHERE scope = ?)"
# By the name of the mechanism's migrations. Texts that one scope's people were sent, or are to be sent.
SENT = [
    ("outbox", "outbox", "text", CHATS),
    ("chats", "chat_notes", "text", CHATS),
    ("cron", "cron_runs", "output", "job IN (SELECT id FROM cron_jobs WHERE scope = ?)"),
    ("cron", "cron_runs", "message", "job IN (SELECT id FROM cron_jobs WHERE scope = ?)"),
    ("background", "background_tasks", "report", "scope = ?"),
]
# ?1 is a turn, ?2 its conversation, and ?3 and ?4 the times of its first and last erased message.
DURING = "session = ?2 AND {} BETWEEN CAST(strftime('%s', ?3) AS INTEGER) AND strftime('%s', ?4) + 1"
OF_TURN = [
    ("routines", "DELETE FROM routines WHERE turn = ?1"),
    ("probation", f"UPDATE skill_outcomes SET evidence = '{ERASED}' WHERE turn = ?1"),
    (
        "permissions",
        f"UPDATE permission_log SET call = '{ERASED}', reason = '' WHERE "
        + DURING.format("CAST(strftime('%s', time) AS INTEGER)"),
    ),
    ("background", "DELETE FROM background_tasks WHERE " + DURING.format("time")),
]
OF_CONVERSATION = {
    "compactions": "compactions",
    "todo": "todo_lists",
    "planning": "plan_modes",
    "conversation_models": "conversation_models",
    "traces": "spans",
    "review": "review_cursors",
    "background": "background_tasks",
    "permissions": "permission_log",
}


def of_messages(db: Database, going: dict[int, Stored]) -> None:
    """`going` are messages of one conversation, by position."""
    turns: dict[int, list[Stored]] = {}
    for stored in going.values():
        turns.setdefault(stored.turn, []).append(stored)
        for key in RESULT_ID.findall(stored.message.text):
            db.run("DELETE FROM results WHERE scope = ? AND id = ?", stored.scope, key)
    for turn, (first, *rest) in turns.items():
        values = (turn, first.session, first.time.isoformat(), [first, *rest][-1].time.isoformat())
        for mechanism, sql in OF_TURN:
            if db.has(mechanism):
                db.run(sql, *values[: 4 if "?4" in sql else 1])
    _summaries(db, first.session, set(going))
    _todo_list(db, first.session, set(going))


def of_conversation(db: Database, session_id: str) -> None:
    for mechanism, table in OF_CONVERSATION.items():
        if db.has(mechanism):
            db.run(f"DELETE FROM {table} WHERE session = ?", session_id)
    if db.has("permissions"):
        db.run("DELETE FROM permission_grants WHERE session = ?", session_id)


def of_texts(db: Database, scope: str, texts: Collection[str]) -> None:
    wanted, whole = links.phrases(texts), {text.strip() for text in texts} - {""}
    for mechanism, table, column, whose in SENT:
        rows = (
            db.run(f"SELECT rowid, {column} FROM {table} WHERE {whose}", scope) if db.has(mechanism) else []
        )
        for number, text in rows:
            if text.strip() in whole or any(each in text or each in one_line(text) for each in wanted):
                db.run(f"UPDATE {table} SET {column} = ? WHERE rowid = ?", ERASED, number)


def of_skills(db: Database, files: Sequence[Path]) -> None:
    """A skill's name can give its subject away."""
    for file in files if db.has("lifecycle") else ():
        if file.name == "SKILL.md" and file.parents[1].name == "skills" and not file.exists():
            db.run("DELETE FROM skill_usage WHERE name = ?", file.parent.name)


def prompts(db: Database, session_ids: Sequence[str]) -> None:
    """Their stored system prompts. Each conversation gets a new one with its next message."""
    chosen = "IN (SELECT value FROM json_each(?))"
    sql = f"UPDATE sessions SET stale = 1, prefix = json_set(prefix, '$.system', '') WHERE id {chosen}"
    db.run(sql, json.dumps(session_ids))
    if db.has("compactions"):
        sql = f"UPDATE compactions SET record = json_set(record, '$.system', '') WHERE session {chosen}"
        db.run(sql, json.dumps(session_ids))


def typed(home: Home, texts: Collection[str]) -> None:
    """The file behind the Up key. An item is a line with its time, and lines that start with a plus."""
    file = home.root / "prompt_history"
    if (data := read_if_there(file)) is None:
        return
    whole, wanted = set(map(one_line, texts)), links.phrases(texts)

    def stays(item: bytes) -> bool:
        lines = item.decode(errors="replace").split("\n")
        said = one_line(" ".join(line[1:] for line in lines if line.startswith("+")))
        is_command = said.startswith(("/memory add ", "/memory forget "))
        words = said.split(" ", 2)[-1].casefold()
        names_it = is_command and any(words in text.casefold() for text in whole)
        return not (said in whole or names_it or any(each in said for each in wanted))

    write_atomically(file, b"".join(item for item in re.split(rb"(?=\n# )", data) if stays(item)))


def _summaries(db: Database, session_id: str, positions: set[int]) -> None:
    sql = "SELECT id, record FROM compactions WHERE session = ?"
    for number, record in db.run(sql, session_id) if db.has("compactions") else ():
        if Compaction(**json.loads(record)).tells_of(positions):
            db.run("DELETE FROM compactions WHERE id = ?", number)


def _todo_list(db: Database, session_id: str, positions: set[int]) -> None:
    sql = "SELECT steps FROM todo_lists WHERE session = ?"
    for (saved,) in db.run(sql, session_id) if db.has("todo") else ():
        steps = [s | {"text": ERASED} if s.get("written_at") in positions else s for s in json.loads(saved)]
        db.run("UPDATE todo_lists SET steps = ? WHERE session = ?", json.dumps(steps), session_id)
