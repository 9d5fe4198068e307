"""What has to be said to a chat, on disk until the platform has taken it.

Working out an answer costs money and may have run commands. Sending it costs nothing and often fails. With a
table between the two, only the sending is ever repeated. Any process may post; the gateway does the sending.
"""

import secrets
from collections.abc import Callable
from dataclasses import dataclass

from lamarck.storage.database import matching
from lamarck.storage.home import Home

MIGRATIONS = [
    [
        """CREATE TABLE outbox (
            seq INTEGER PRIMARY KEY AUTOINCREMENT,
            key TEXT NOT NULL UNIQUE,
            chat TEXT NOT NULL,
            text TEXT NOT NULL,
            time REAL NOT NULL,
            pieces_sent INTEGER NOT NULL DEFAULT 0,
            state TEXT NOT NULL DEFAULT 'waiting',  -- then 'sent' or 'failed'
            error TEXT NOT NULL DEFAULT ''
        )""",
        "CREATE INDEX outbox_by_chat ON outbox (chat, seq)",
        "CREATE INDEX outbox_waiting ON outbox (chat, seq) WHERE state = 'waiting'",
    ]
]


@dataclass(frozen=True)
class OutboxRow:
    seq: int
    key: str
    chat: str
    text: str
    time: float
    pieces_sent: int
    state: str
    error: str


class Outbox:
    def __init__(self, home: Home, on_post: Callable[[str], None] = lambda chat: None) -> None:
        self.home = home
        self.db = home.db
        self.on_post = on_post
        self.db.migrate("outbox", MIGRATIONS)

    def post(self, chat: str, text: str, key: str = "") -> int | None:
        """The new row's seq, or None if `key` has been posted before."""
        rows = self.db.run(
            "INSERT OR IGNORE INTO outbox (key, chat, text, time) VALUES (?, ?, ?, ?) RETURNING seq",
            key or secrets.token_hex(12),
            chat,
            text,
            self.home.now().timestamp(),
        )
        self.on_post(chat)
        return rows[0][0] if rows else None

    def _select(self, clauses: str, *values: object) -> list[OutboxRow]:
        return [OutboxRow(*row) for row in self.db.run(f"SELECT * FROM outbox {clauses}", *values)]

    def all(self, state: str | None = None) -> list[OutboxRow]:
        """Oldest first."""
        where, values = matching(state=state)
        return self._select(f"{where} ORDER BY seq", *values)

    def after(self, chat: str, seq: int, limit: int) -> list[OutboxRow]:
        return self._select("WHERE chat = ? AND seq > ? ORDER BY seq LIMIT ?", chat, seq, limit)

    def is_waiting(self, seq: int) -> bool:
        return bool(self._select("WHERE seq = ? AND state = 'waiting'", seq))

    def with_reply(self, chat: str, reply: int) -> list[OutboxRow]:
        """A reply, after whatever else was posted to its chat since the reply before it."""
        before = "SELECT coalesce(max(reply), 0) FROM inbox WHERE chat = ?1 AND reply < ?2"
        return self._select(f"WHERE chat = ?1 AND seq <= ?2 AND seq > ({before}) ORDER BY seq", chat, reply)

    def waiting(self, chat: str) -> list[OutboxRow]:
        return self._select("WHERE state = 'waiting' AND chat = ? ORDER BY seq", chat)

    def waiting_chats(self) -> list[str]:
        return [row[0] for row in self.db.run("SELECT DISTINCT chat FROM outbox WHERE state = 'waiting'")]

    def mark_sent(self, queued: OutboxRow, pieces: int, *, whole: bool) -> None:
        state = "sent" if whole else "waiting"
        sql = "UPDATE outbox SET pieces_sent = ?, state = ? WHERE seq = ? AND state = 'waiting'"
        self.db.run(sql, pieces, state, queued.seq)

    def give_up(self, queued: OutboxRow, error: str) -> None:
        self.db.run("UPDATE outbox SET state = 'failed', error = ? WHERE seq = ?", error, queued.seq)

    def withdraw(self, chat: str) -> None:
        """Nothing that was meant for the chat is sent from now on, or can be fetched again."""
        sql = "UPDATE outbox SET state = 'failed', error = ? WHERE chat = ? AND state = 'waiting'"
        self.db.run(sql, "Its account was revoked.", chat)
        self.db.run("UPDATE outbox SET text = '(Withdrawn.)' WHERE chat = ?", chat)

    def blank(self, seq: int) -> None:
        self.db.run("UPDATE outbox SET text = '' WHERE seq = ?", seq)

    def count(self, state: str) -> int:
        return int(self.db.run("SELECT count(*) FROM outbox WHERE state = ?", state)[0][0])

    def prune(self, before: float) -> None:
        self.db.run("DELETE FROM outbox WHERE state != 'waiting' AND time < ?", before)
