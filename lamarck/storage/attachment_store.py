"""The contents of pictures and PDFs, kept apart from their messages.

A stored message only names its attachments. So a search, the review and a resumed conversation read none of
the bytes, and `loaded` fetches those that a request is about to send.
"""

import base64
import json
from collections.abc import Iterable
from dataclasses import replace

from lamarck.core.messages import Attachment
from lamarck.storage.database import Database

MIGRATIONS = [
    [
        # One id has several rows if the model has asked to see it again. `seq` is the message's.
        """CREATE TABLE attachments (
            seq INTEGER NOT NULL, id TEXT NOT NULL, size INTEGER NOT NULL, text TEXT NOT NULL,
            data BLOB NOT NULL
        )""",
        "CREATE INDEX attachments_by_message ON attachments (seq, id)",
        "CREATE INDEX attachments_by_id ON attachments (id, seq, size)",
    ]
]


class AttachmentStore:
    def __init__(self, db: Database) -> None:
        self.db = db
        db.migrate("attachments", MIGRATIONS)

    def add(self, seq: int, attachments: Iterable[Attachment]) -> None:
        for one in filter(None, map(self.loaded, attachments)):
            row = seq, one.id, len(one.data), one.text, base64.b64decode(one.data)
            self.db.run("INSERT INTO attachments VALUES (?, ?, ?, ?, ?)", *row)

    def loaded(self, attachment: Attachment) -> Attachment | None:
        """With its contents, or None if they have been erased."""
        if attachment.data:
            return attachment
        for text, data in self.db.run(
            "SELECT text, data FROM attachments WHERE id = ? LIMIT 1", attachment.id
        ):
            return replace(attachment, text=text, data=base64.b64encode(data).decode())
        return None

    def size(self, attachment: Attachment) -> int:
        """The bytes that it adds to a request."""
        sql = "SELECT max(size) FROM attachments WHERE id = ?"
        return len(attachment.data) or int(self.db.run(sql, attachment.id)[0][0] or 0)

    def copies(self, seqs: Iterable[int]) -> set[int]:
        """The later messages that show again what these messages show."""
        sql = """SELECT later.seq FROM json_each(?) CROSS JOIN attachments first ON first.seq = value
            CROSS JOIN attachments later ON later.id = first.id AND later.seq > first.seq"""
        return {row[0] for row in self.db.run(sql, json.dumps([*seqs]))}

    def erase(self, seq: int) -> None:
        self.db.run("DELETE FROM attachments WHERE seq = ?", seq)

    def erase_conversation(self, session_id: str) -> None:
        sql = "DELETE FROM attachments WHERE seq IN (SELECT seq FROM messages WHERE session = ?)"
        self.db.run(sql, session_id)
