"""How a conversation is stored: one row for each message, changed only to erase it.

Its system prompt and tool list are stored with it, so a resumed one sends the same bytes as before.
"""

import json
import sqlite3
from dataclasses import replace

from lamarck.core.messages import (
    AssistantMessage,
    Attachment,
    Message,
    ToolCall,
    ToolResult,
    Usage,
    UserMessage,
)

ROLES: dict[type[Message], str] = {UserMessage: "user", AssistantMessage: "assistant", ToolResult: "tool"}

MIGRATIONS = [
    [
        "CREATE TABLE sessions (id TEXT PRIMARY KEY, scope TEXT NOT NULL, prefix TEXT)",
        """CREATE TABLE messages (
            seq INTEGER PRIMARY KEY AUTOINCREMENT,
            session TEXT NOT NULL,
            turn INTEGER,  -- seq of the human message this one follows; NULL on that message itself
            role TEXT NOT NULL,
            name TEXT NOT NULL,
            text TEXT NOT NULL,
            fields TEXT NOT NULL,  -- the rest of the message, as JSON
            time TEXT NOT NULL,
            workspace TEXT NOT NULL,
            imported_id TEXT  -- JSON; NULL for a message that was said here
        )""",
        "CREATE INDEX messages_by_session ON messages (session, seq)",
        "CREATE INDEX messages_by_turn ON messages (turn)",
        "CREATE INDEX turns_by_session ON messages (session, seq) WHERE turn IS NULL",
    ],
    [
        "ALTER TABLE sessions ADD COLUMN kind TEXT NOT NULL DEFAULT 'direct'",
        "ALTER TABLE sessions ADD COLUMN in_chat TEXT NOT NULL DEFAULT ''",
        "ALTER TABLE sessions ADD COLUMN job INTEGER",
        "ALTER TABLE sessions ADD COLUMN parent TEXT NOT NULL DEFAULT ''",
        # Older rows have only their ids: CHANNEL:CHAT#N and cron-JOB-RUN. A person may have chosen one that
        # looks the same, so a chat must name a real channel, and a job must hold the scheduler's message.
        """UPDATE sessions SET kind = 'chat', in_chat = substr(id, 1, length(rtrim(id, '0123456789')) - 1)
            WHERE id GLOB '*[0-9]' AND rtrim(id, '0123456789') GLOB '*:?*#'
            AND substr(id, 1, instr(id, ':') - 1)
                IN ('http', 'telegram', 'discord', 'slack', 'feishu', 'dingtalk')""",
        """UPDATE sessions SET kind = 'job', job = CAST(substr(id, 6) AS INTEGER)
            WHERE id GLOB 'cron-[0-9]*-[0-9]*' AND EXISTS (
                SELECT 1 FROM messages WHERE session = id AND turn = 0 AND text LIKE '[Scheduled job, %'
            )""",
    ],
    [
        # `stale`: something has been forgotten or undone since its system prompt was made. The first
        # release kept no track of that, so any of its prompts may be.
        "ALTER TABLE sessions ADD COLUMN stale INTEGER NOT NULL DEFAULT 0",
        "UPDATE sessions SET stale = 1",
        "ALTER TABLE sessions ADD COLUMN deletions INTEGER NOT NULL DEFAULT 0",
    ],
]


def fields_of(message: Message) -> str:
    """All but the text, as JSON, with attachments only by name."""
    fields = {name: value for name, value in vars(message).items() if name != "text"}
    if message.attachments:
        fields["attachments"] = [replace(one, data="", text="") for one in message.attachments]
    return json.dumps(fields, default=vars)


def message_from(row: sqlite3.Row) -> Message:
    fields = json.loads(row["fields"]) | {"text": row["text"]}
    if row["role"] == "assistant":
        fields["calls"] = tuple(ToolCall(**call) for call in fields["calls"])
        fields["usage"] = fields["usage"] and Usage(**fields["usage"])
        return AssistantMessage(**fields)
    fields["attachments"] = tuple(Attachment(**one) for one in fields.get("attachments", ()))
    return UserMessage(**fields) if row["role"] == "user" else ToolResult(**fields)
