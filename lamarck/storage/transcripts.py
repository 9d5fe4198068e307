"""The stored conversations: adding a message, every question that is asked of them, and erasing.

`message_rows.py` has the format, and `saving.py` attaches the store to an agent.
"""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import islice
from pathlib import Path

from lamarck.core.errors import LamarckError
from lamarck.core.messages import (
    AssistantMessage,
    Message,
    ToolSpec,
    UserMessage,
)
from lamarck.core.session import OWNER, Prefix, Session
from lamarck.storage import claims
from lamarck.storage.attachment_store import AttachmentStore
from lamarck.storage.conversations import Conversation, RecentConversations
from lamarck.storage.database import matching
from lamarck.storage.home import Home
from lamarck.storage.message_rows import MIGRATIONS, ROLES, fields_of, message_from

MAX_MESSAGE_CHARS = 2_000_000
MAX_ID_CHARS = 200
RECENT_MESSAGES = 400  # what is further back has most likely been compacted
NO_END = 2**63 - 1  # after every seq
ERASED = "(erased)"

# If a person has used an id before the gateway or the scheduler does, the row takes on the later kind.
SAVE_SESSION = """INSERT INTO sessions (id, scope, kind, in_chat, job, parent) VALUES (?1, ?2, ?3, ?4, ?5, ?6)
    ON CONFLICT DO UPDATE SET kind = ?3, in_chat = ?4, job = ?5, parent = ?6
    WHERE kind = 'direct' AND ?3 != 'direct'"""
SELECT = "SELECT messages.*, scope FROM messages JOIN sessions ON sessions.id = session"


@dataclass(frozen=True)
class Stored:
    """A message and where it stands. A human turn is one human message and all that follows from it."""

    seq: int
    turn: int
    session: str
    scope: str
    name: str
    time: datetime
    workspace: str
    imported_id: str | int | None
    message: Message

    @property
    def id(self) -> str | int:
        return f"m{self.seq}" if self.imported_id is None else self.imported_id

    @property
    def from_harness(self) -> bool:
        return isinstance(self.message, UserMessage) and self.message.source == "harness"


class Deletions(dict[Path, int]):
    """By home, how often a session or a message of it had been erased when this process last looked."""


class Transcripts:
    def __init__(self, home: Home) -> None:
        self.home = home
        self.db = home.db
        self.db.migrate("transcripts", MIGRATIONS)
        self.attachments = AttachmentStore(self.db)
        self._recent = RecentConversations(self._messages_after)

    def append(
        self,
        session: Session,
        message: Message,
        *,
        time: datetime | None = None,
        name: str | None = None,
        imported_id: str | int | None = None,
    ) -> None:
        human = isinstance(message, UserMessage) and message.source == "human"
        with self.db.transaction():
            self.db.run(
                SAVE_SESSION,
                session.id,
                session.scope,
                session.kind,
                session.chat,
                session.job,
                session.parent,
            )
            if session.prefix and not self.db.run(
                "SELECT 1 FROM sessions WHERE id = ? AND prefix IS NOT NULL", session.id
            ):
                prefix = json.dumps(session.prefix, default=vars)
                self.db.run("UPDATE sessions SET prefix = ? WHERE id = ?", prefix, session.id)
            [(seq,)] = self.db.run(
                "INSERT INTO messages VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING seq",
                session.id,
                None if human else self.latest_turn(session.id),
                ROLES[type(message)],
                name if name is not None else session.speaker if human else getattr(message, "name", ""),
                message.text,
                fields_of(message),
                (time or self.home.now()).isoformat(),
                str(session.workspace.absolute()),
                None if imported_id is None else json.dumps(imported_id),
            )
            self.attachments.add(seq, message.attachments)

    def latest_turn(self, session_id: str) -> int:
        """The seq of the last human message in a conversation, or 0."""
        sql = "SELECT max(seq) FROM messages INDEXED BY turns_by_session WHERE session = ? AND turn IS NULL"
        return int(self.db.run(sql, session_id)[0][0] or 0)

    def system_prompt(self, session_id: str) -> str:
        rows = self.db.run("SELECT json_extract(prefix, '$.system') FROM sessions WHERE id = ?", session_id)
        return str(rows[0][0] or "") if rows else ""

    def drop_if_deleted(self, session: Session) -> None:
        """A process that still holds what was deleted or erased must neither send it nor store it again."""
        rows = self.db.run("SELECT deletions FROM sessions WHERE id = ?", session.id)
        now, seen = rows[0][0] if rows else 0, session.state(Deletions)
        if seen.get(self.home.root, now) != now:
            session.messages, session.prefix = [], None
        seen[self.home.root] = now

    def chat_of(self, session_id: str) -> str:
        """The chat in which a stored conversation took place, or nothing."""
        rows = self.db.run("SELECT in_chat FROM sessions WHERE id = ?", session_id)
        return str(rows[0][0]) if rows else ""

    def conversation(self, session_id: str) -> list[Stored]:
        return self._select("WHERE session = ? ORDER BY seq", session_id)

    def current(self, session_id: str) -> Conversation:
        """Its messages, cheap enough to ask for at every step. Ask outside a transaction."""
        rows = self.db.run("SELECT deletions FROM sessions WHERE id = ?", session_id)
        return self._recent.get(session_id, rows[0][0]) if rows else Conversation()

    def before(self, source: Stored) -> Iterator[Stored]:
        """The earlier messages of its conversation, newest first. They are read as they are asked for."""
        clauses = "WHERE session = ? AND seq < ? ORDER BY seq DESC LIMIT 100"
        while page := self._select(clauses, source.session, source.seq):
            yield from page
            source = page[-1]

    def turn(self, seq: int) -> list[Stored]:
        return self._select("WHERE seq = ?1 OR turn = ?1 ORDER BY seq", seq)

    def all(self) -> list[Stored]:
        return self._select("ORDER BY seq")

    def after(self, seq: int, limit: int) -> list[Stored]:
        return self._select("WHERE seq > ? ORDER BY seq LIMIT ?", seq, limit)

    def numbered(self, seqs: Iterable[int]) -> list[Stored]:
        return self._select("WHERE seq IN (SELECT value FROM json_each(?)) ORDER BY seq", json.dumps([*seqs]))

    def last(self, session_id: str | None = None) -> Stored | None:
        """The last message of one conversation, or the last that was said here in any."""
        where, values = matching(session=session_id) if session_id else ("WHERE imported_id IS NULL", [])
        return next(iter(self._select(f"{where} ORDER BY seq DESC LIMIT 1", *values)), None)

    def human_messages(self, session_id: str, limit: int, before: int = NO_END) -> list[Stored]:
        """Newest first."""
        clauses = "WHERE session = ? AND turn IS NULL AND seq < ? ORDER BY seq DESC LIMIT ?"
        return self._select(clauses, session_id, before, limit)

    def human_messages_from(self, session_id: str, seq: int, limit: int) -> list[Stored]:
        clauses = "WHERE session = ? AND turn IS NULL AND seq >= ? ORDER BY seq LIMIT ?"
        return self._select(clauses, session_id, seq, limit)

    def turn_before(self, source: Stored) -> list[Stored]:
        """In the same conversation. It is empty if `source` opened it."""
        earlier = self.human_messages(source.session, 1, before=source.seq)
        return self.turn(earlier[0].seq) if earlier else []

    def last_turn_of(self, scope: str, before: int = NO_END) -> list[Stored]:
        """In any of a person's conversations. An imported one does not count."""
        clauses = "WHERE scope = ? AND turn IS NULL AND seq < ? AND imported_id IS NULL ORDER BY seq DESC"
        found = self._select(f"{clauses} LIMIT 1", scope, before)
        return self.turn(found[0].seq) if found else []

    def last_said_in(self, folder: Path, limit: int, *, below: bool = False) -> list[Stored]:
        """The last human message of each direct conversation of the owner's there, newest first."""
        return self._select(
            """WHERE seq IN (
                SELECT (SELECT max(seq) FROM messages WHERE session = s.id AND turn IS NULL)
                FROM sessions s WHERE kind = 'direct' AND scope = ?1
            ) AND imported_id IS NULL AND (workspace = ?2 OR (?3 AND instr(workspace, ?2) = 1))
            ORDER BY seq DESC LIMIT ?4""",
            *(OWNER, str(folder.absolute()), below, limit),
        )

    def last_reply_before(self, source: Stored) -> int:
        """The seq of the last reply or tool result before `source` in its conversation, or 0."""
        sql = "SELECT max(seq) FROM messages WHERE session = ? AND seq < ? AND role != 'user'"
        return int(self.db.run(sql, source.session, source.seq)[0][0] or 0)

    def containing(self, scope: str, text: str) -> list[Stored]:
        """In the text or in a call. Only ASCII letters match in either case."""
        calls = "role = 'assistant' AND instr(lower(json_extract(fields, '$.calls')), lower(?3))"
        clauses = f"WHERE scope = ?1 AND (instr(lower(text), lower(?2)) OR {calls})"
        return self._select(clauses, scope, text, json.dumps(text)[1:-1])

    def fetched(self, scope: str, tools: tuple[str, ...]) -> list[Stored]:
        """Messages of the harness, and results of these tools."""
        result = "role = 'tool' AND name IN (SELECT value FROM json_each(?))"
        clauses = f"WHERE scope = ? AND turn IS NOT NULL AND (role = 'user' OR {result})"
        return self._select(clauses, scope, json.dumps(tools))

    def shown_to_model(self, session_id: str, upto: int, text: str, tool: str) -> list[Stored]:
        """Recent messages of the harness and results of `tool` that hold `text`, newest first."""
        recent = "SELECT seq FROM messages WHERE session = ? AND seq <= ? ORDER BY seq DESC LIMIT ?"
        return self._select(
            f"WHERE seq IN ({recent}) AND turn IS NOT NULL AND (role = 'user' OR name = ?) "
            "AND instr(text, ?) ORDER BY seq DESC",
            *(session_id, upto, RECENT_MESSAGES, tool, text),
        )

    def has_message(self, session_id: str, text: str) -> bool:
        return bool(self._select("WHERE session = ? AND role = 'user' AND text = ?", session_id, text))

    def session_ids(self, scope: str | None = None) -> list[str]:
        where, values = matching(scope=scope)
        return [row[0] for row in self.db.run(f"SELECT id FROM sessions {where} ORDER BY rowid", *values)]

    def scope_of(self, session_id: str) -> str:
        """What belongs to no stored conversation is the owner's."""
        rows = self.db.run("SELECT scope FROM sessions WHERE id = ?", session_id)
        return str(rows[0][0]) if rows else OWNER

    def is_stale(self, session_id: str) -> bool:
        return bool(self.db.run("SELECT 1 FROM sessions WHERE id = ? AND stale", session_id))

    def mark_stale(self, scope: str | None) -> None:
        """The system prompts of this scope's conversations, or of all, must be made again before use."""
        self.db.run("UPDATE sessions SET stale = 1 WHERE scope = coalesce(?, scope) AND NOT stale", scope)

    def mark_fresh(self, session_id: str) -> None:
        self.db.run("UPDATE sessions SET stale = 0 WHERE id = ?", session_id)

    def erase(self, messages: Iterable[Stored]) -> None:
        """The rows stay, without their words: positions in a conversation must not move."""
        for stored in messages:
            message = stored.message
            if isinstance(message, AssistantMessage):
                calls = tuple(replace(call, arguments="{}") for call in message.calls)
                message = replace(message, calls=calls, state=None)
            else:
                message = replace(message, attachments=())
                self.attachments.erase(stored.seq)
            fields = fields_of(message)
            self.db.run("UPDATE messages SET text = ?, fields = ? WHERE seq = ?", ERASED, fields, stored.seq)
            self.db.run("UPDATE sessions SET deletions = deletions + 1 WHERE id = ?", stored.session)

    def delete(self, session_id: str) -> None:
        """Its row in `sessions` stays, to say whose the lessons that it taught are."""
        self.attachments.erase_conversation(session_id)
        self.db.run("DELETE FROM messages WHERE session = ?", session_id)
        self.db.run("UPDATE sessions SET prefix = NULL, deletions = deletions + 1 WHERE id = ?", session_id)
        self.mark_fresh(session_id)

    def resume(self, session: Session) -> None:
        """Bring `session` up to date with what is stored under its id."""
        for row in self.db.run("SELECT * FROM sessions WHERE id = ?", session.id):
            if row["scope"] != session.scope:
                raise LamarckError(f"Conversation {session.id!r} is someone else's. Use another id.")
            if session.kind == "direct":  # opened by its id alone, it is still what it was
                session.kind, session.chat = row["kind"], row["in_chat"]
                session.job, session.parent = row["job"], row["parent"]
            if row["prefix"] and not session.prefix:
                with self.db.parsing("a conversation's system prompt"):
                    prefix = json.loads(row["prefix"])
                    session.prefix = Prefix(prefix["system"], tuple(ToolSpec(**t) for t in prefix["tools"]))
            session.messages += islice(self.current(session.id).messages, len(session.messages), None)

    def claim(self, session_id: str) -> AbstractContextManager[bool]:
        """Try to be the only one running a conversation."""
        return claims.claim(self.home.root / "locks", session_id)

    def _messages_after(self, session_id: str, seq: int) -> list[tuple[int, Message]]:
        sql = "SELECT seq, role, text, fields FROM messages WHERE session = ? AND seq > ? ORDER BY seq"
        with self.db.parsing("a message"):
            return [(row["seq"], message_from(row)) for row in self.db.run(sql, session_id, seq)]

    def _select(self, clauses: str, *values: object) -> list[Stored]:
        rows = self.db.run(f"{SELECT} {clauses}", *values)
        with self.db.parsing("a message"):
            return [_from_row(row) for row in rows]


def _from_row(row: sqlite3.Row) -> Stored:
    return Stored(
        seq=row["seq"],
        turn=row["seq"] if row["turn"] is None else row["turn"],
        session=row["session"],
        scope=row["scope"],
        name=row["name"],
        time=datetime.fromisoformat(row["time"]),
        workspace=row["workspace"],
        imported_id=row["imported_id"] and json.loads(row["imported_id"]),
        message=message_from(row),
    )
