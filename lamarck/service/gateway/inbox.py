"""Every message that was accepted, on disk before its sender is told so.

The table is the queue: nothing that matters waits in memory. A row is closed in the same transaction that
posts its answer, so a crash leaves it either open and unanswered, or closed and answered. A closed row
drops its text and files and keeps its key, which is how a redelivery is recognised.
"""

import json
from dataclasses import asdict, dataclass
from typing import Literal

from lamarck.core.messages import Json
from lamarck.service.channels.base import Incoming, Kind
from lamarck.service.channels.extras import Extra
from lamarck.service.gateway.outbox import Outbox

REPORT = "report/"  # begins the key of a row from the harness. A channel's name has no slash
Ending = Literal["end", "length", "failed", "capped"]

MIGRATIONS = [
    [
        """CREATE TABLE inbox (
            seq INTEGER PRIMARY KEY AUTOINCREMENT,
            key TEXT NOT NULL UNIQUE,
            chat TEXT NOT NULL,
            account TEXT NOT NULL,
            name TEXT NOT NULL,
            text TEXT NOT NULL,
            in_group INTEGER NOT NULL,
            route TEXT NOT NULL,
            time REAL NOT NULL,
            open INTEGER NOT NULL DEFAULT 1,
            session TEXT NOT NULL DEFAULT '',  -- set when its turn starts
            prior_turn INTEGER NOT NULL DEFAULT 0,  -- that conversation's latest turn before this one
            starts INTEGER NOT NULL DEFAULT 0,
            stopped INTEGER NOT NULL DEFAULT 0,
            part_of INTEGER,  -- on /stop and /approve: the message whose turn they steered
            reply INTEGER,  -- the outbox row that answered it
            ending TEXT NOT NULL DEFAULT 'end'
        )""",
        "CREATE INDEX inbox_by_chat ON inbox (chat, time)",
        "CREATE INDEX inbox_open ON inbox (chat, seq) WHERE open",
        "CREATE INDEX inbox_by_part ON inbox (part_of)",
    ],
    [
        "ALTER TABLE inbox ADD COLUMN linked INTEGER NOT NULL DEFAULT 0",
        "UPDATE inbox SET linked = account NOT LIKE 'http:%'",  # there, anyone could name any account
        "CREATE INDEX inbox_by_account ON inbox (account, time)",
    ],
    [
        "ALTER TABLE inbox ADD COLUMN kind TEXT NOT NULL DEFAULT 'turn'",
        "ALTER TABLE inbox ADD COLUMN run TEXT NOT NULL DEFAULT ''",
        # Apart from its row, which is read and written often, because a file sent over HTTP is in it.
        "CREATE TABLE inbox_extras (seq INTEGER PRIMARY KEY, extras TEXT NOT NULL)",
        """CREATE TRIGGER inbox_closed AFTER UPDATE OF open ON inbox WHEN NOT new.open
            BEGIN DELETE FROM inbox_extras WHERE seq = old.seq; END""",
        """CREATE TRIGGER inbox_deleted AFTER DELETE ON inbox
            BEGIN DELETE FROM inbox_extras WHERE seq = old.seq; END""",
    ],
]


@dataclass(frozen=True)
class InboxRow:
    seq: int
    key: str
    chat: str  # channel:chat_id
    account: str  # channel:user_id
    name: str
    text: str
    in_group: bool
    route: Json
    time: float
    open: bool
    session: str
    prior_turn: int
    starts: int
    stopped: bool
    part_of: int | None
    reply: int | None
    ending: Ending
    linked: bool  # it came from the owner. Linking the account later does not raise what is already queued
    kind: Kind
    run: str  # the run that led to its reply, as the ledger names it


class Inbox:
    def __init__(self, outbox: Outbox) -> None:
        self.outbox = outbox
        self.db = outbox.db
        self.db.migrate("inbox", MIGRATIONS)

    def add(self, channel: str, message: Incoming, *, linked: bool = False) -> InboxRow:
        """Call it in a transaction."""
        [received] = self._rows(
            "INSERT INTO inbox (key, chat, account, name, text, in_group, route, time, linked, kind) "
            "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING *",
            f"{channel}:{message.id}",
            f"{channel}:{message.chat}",
            f"{channel}:{message.sender}",
            message.sender_name,
            message.text,
            message.group,
            json.dumps(message.route),
            self.outbox.home.now().timestamp(),
            linked,
            message.kind,
        )
        if message.extras:
            extras = json.dumps([asdict(extra) for extra in message.extras])
            self.db.run("INSERT INTO inbox_extras VALUES (?, ?)", received.seq, extras)
        return received

    def extras(self, received: InboxRow) -> list[Extra]:
        rows = self.db.run("SELECT extras FROM inbox_extras WHERE seq = ?", received.seq)
        return [Extra(**fields) for (extras,) in rows for fields in json.loads(extras)]

    def follow(self, received: InboxRow, name: str, report: str) -> None:
        """Queue the report of background work that `received` began, for the same person and chat."""
        self.db.run(
            "INSERT INTO inbox (key, chat, account, name, text, in_group, route, time, linked) "
            "SELECT ?, chat, account, name, ?, in_group, route, ?, linked FROM inbox WHERE seq = ?",
            REPORT + name,
            report,
            self.outbox.home.now().timestamp(),
            received.seq,
        )

    def drop(self, received: InboxRow) -> None:
        self.db.run("UPDATE inbox SET open = 0, text = '' WHERE seq = ?", received.seq)

    def find(self, channel: str, message_id: str) -> InboxRow | None:
        return next(iter(self._rows("SELECT * FROM inbox WHERE key = ?", f"{channel}:{message_id}")), None)

    def first(self, chat: str) -> InboxRow | None:
        """The message that a chat is being answered for, or will be next."""
        sql = "SELECT * FROM inbox WHERE open AND chat = ? ORDER BY seq LIMIT 1"
        return next(iter(self._rows(sql, chat)), None)

    def behind(self, received: InboxRow) -> InboxRow | None:
        """The next in its chat's queue."""
        sql = "SELECT * FROM inbox WHERE open AND chat = ? AND seq > ? ORDER BY seq LIMIT 1"
        return next(iter(self._rows(sql, received.chat, received.seq)), None)

    def waiting_chats(self) -> list[str]:
        return [
            row[0] for row in self.db.run("SELECT chat FROM inbox WHERE open GROUP BY 1 ORDER BY min(seq)")
        ]

    def count(self, condition: str, *values: object) -> int:
        return int(self.db.run(f"SELECT count(*) FROM inbox WHERE {condition}", *values)[0][0])

    def start(self, received: InboxRow, session: str, prior_turn: int) -> InboxRow:
        sql = "UPDATE inbox SET session = ?, prior_turn = ?, starts = starts + 1 WHERE seq = ? RETURNING *"
        return self._rows(sql, session, prior_turn, received.seq)[0]

    def put_back(self, received: InboxRow) -> None:
        """A turn that we interrupted ourselves does not count against its message."""
        self.db.run("UPDATE inbox SET starts = starts - 1 WHERE seq = ?", received.seq)

    def attach(self, received: InboxRow, to: InboxRow, *, stops: bool = False) -> None:
        """Close `received` without a reply of its own: whatever the turn of `to` says next answers both."""
        self.db.run("UPDATE inbox SET open = 0, text = '', part_of = ? WHERE seq = ?", to.seq, received.seq)
        self.db.run("UPDATE inbox SET stopped = stopped OR ? WHERE seq = ?", stops, to.seq)

    def say(self, received: InboxRow, text: str, ending: Ending = "end", run: str = "") -> None:
        """Post what the sender has been waiting for: the answer, or a question on the way to it."""
        with self.db.transaction():
            self.db.run(
                "UPDATE inbox SET reply = ?1, ending = ?2, run = ?4 "
                "WHERE (seq = ?3 OR part_of = ?3) AND reply IS NULL",
                self.outbox.post(received.chat, text),
                ending,
                received.seq,
                run,
            )

    def answer(self, received: InboxRow, text: str, ending: Ending = "end", run: str = "") -> None:
        with self.db.transaction():
            self.say(received, text, ending, run)
            self.drop(received)

    def prune(self, before: float) -> None:
        self.db.run("DELETE FROM inbox WHERE NOT open AND time < ?", before)

    def _rows(self, sql: str, *values: object) -> list[InboxRow]:
        rows = self.db.run(sql, *values)
        return [InboxRow(**dict(row) | {"route": json.loads(row["route"])}) for row in rows]
