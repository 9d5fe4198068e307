"""Messages that the user asked us not to remember.

Nothing may be learned from them, no search may find them, and once their turn is over no model is sent them.
They stay in the transcript for a week, so that forgetting can be undone, and are then erased. Withholding a
human message withholds everything that followed from it in that turn.
"""

import json
from collections.abc import Iterable, Sequence

from lamarck.core.messages import Message, ToolResult, UserMessage
from lamarck.storage.conversations import Conversation
from lamarck.storage.database import Database
from lamarck.storage.transcripts import Stored

MIGRATIONS = [
    [
        """CREATE TABLE withheld (
            seq INTEGER NOT NULL,
            entry INTEGER NOT NULL,  -- the journal entry that asked for it, or 0
            active INTEGER NOT NULL,
            PRIMARY KEY (seq, entry)
        )"""
    ],
    # From here on, `entry` may also be -N: the harness restated lesson N, and that lesson has been undone.
    ["ALTER TABLE withheld ADD COLUMN erased INTEGER NOT NULL DEFAULT 0"],
]


class Withheld:
    def __init__(self, db: Database) -> None:
        self.db = db
        db.migrate("withheld", MIGRATIONS)

    def add(self, seqs: Iterable[int], entry: int = 0) -> None:
        for seq in seqs:
            self.db.run("INSERT OR IGNORE INTO withheld VALUES (?, ?, 1, 0)", seq, entry)

    def set_active(self, entry: int, active: bool) -> None:
        self.db.run("UPDATE withheld SET active = ? WHERE entry = ?", active, entry)

    def mark_erased(self, seqs: Iterable[int]) -> None:
        """Under no entry, so that no undo makes them searchable again."""
        for seq in seqs:
            self.db.run("INSERT OR REPLACE INTO withheld VALUES (?, 0, 1, 1)", seq)

    def all(self, since: int = 0) -> set[int]:
        sql = "SELECT json_group_array(seq) FROM withheld WHERE active AND seq >= ?"
        return set(json.loads(self.db.run(sql, since)[0][0]))

    def by(self, entry: int) -> set[int]:
        return {row[0] for row in self.db.run("SELECT seq FROM withheld WHERE entry = ?", entry)}

    def off_the_record(self) -> set[int]:
        """Withheld under no entry, and not yet erased."""
        return {row[0] for row in self.db.run("SELECT seq FROM withheld WHERE entry = 0 AND NOT erased")}

    def covers(self, stored: Stored) -> bool:
        return bool(
            self.db.run("SELECT 1 FROM withheld WHERE active AND seq IN (?, ?)", stored.seq, stored.turn)
        )

    def positions(self, conversation: Conversation, seqs: Iterable[int] | None = None) -> set[int]:
        """Where in a conversation the withheld messages are, or `seqs`, with those that must go with them."""
        if not conversation.seqs:
            return set()
        named = map(conversation.position_of, self.all(conversation.seqs[0]) if seqs is None else seqs)
        return {n for at in named if at is not None for n in _together(conversation.messages, at)}


def _together(messages: Sequence[Message], position: int) -> range:
    """A call and its results go together, and a human message takes its turn along.

    What the harness put just before a human message is stored under the turn before, but it was fetched for
    that message, and goes or stays with it.
    """
    start, end = position, position + 1
    if not _is_from(messages[position], "human"):
        while start and isinstance(messages[start], ToolResult):
            start -= 1
        while end < len(messages) and isinstance(messages[end], ToolResult):
            end += 1
        return range(start, end)
    while start and _is_from(messages[start - 1], "harness"):
        start -= 1
    while end < len(messages) and not _is_from(messages[end], "human"):
        end += 1
    while end < len(messages) and _is_from(messages[end - 1], "harness"):
        end -= 1
    return range(start, end)


def _is_from(message: Message, source: str) -> bool:
    return isinstance(message, UserMessage) and message.source == source
