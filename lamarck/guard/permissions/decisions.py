"""What was decided about each call, and the yeses that were meant to last."""

import hashlib
from functools import cached_property
from pathlib import Path

from lamarck.core.errors import LamarckError
from lamarck.core.messages import Json
from lamarck.guard.permissions.rules import Verdict
from lamarck.guard.secrets import known_secrets, mask_speech
from lamarck.storage.database import Database
from lamarck.storage.home import Home

MAX_ENTRIES = 20_000
MAX_TEXT_CHARS = 1_000
MIGRATIONS = [
    [
        """CREATE TABLE permission_log (
            id INTEGER PRIMARY KEY AUTOINCREMENT, time TEXT, session TEXT, speaker TEXT,
            tool TEXT, call TEXT, tier TEXT, reason TEXT, outcome TEXT
        )""",
        """CREATE TABLE permission_grants (
            id INTEGER PRIMARY KEY AUTOINCREMENT, time TEXT, covers TEXT, workspace TEXT,
            digest TEXT,  -- of exactly what was approved, which may hold a secret
            session TEXT,  -- empty for "always"
            UNIQUE (digest, workspace, session)
        )""",
    ]
]


class Decisions:
    def __init__(self, home: Home) -> None:
        self.home = home

    @cached_property
    def db(self) -> Database:
        self.home.db.migrate("permissions", MIGRATIONS)
        return self.home.db

    def record(
        self, session: str, speaker: str, tool: str, call: str, verdict: Verdict, outcome: str
    ) -> None:
        reason = f"`{self._masked(verdict.subject)}` {verdict.reason}" if verdict.subject else verdict.reason
        row = (session, speaker, tool, self._masked(call), verdict.tier.name.lower(), self._masked(reason))
        with self.db.transaction():
            [[number]] = self.db.run(
                "INSERT INTO permission_log VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id",
                self.home.now().isoformat(),
                *row,
                outcome,
            )
            self.db.run("DELETE FROM permission_log WHERE id <= ?", number - MAX_ENTRIES)

    def log(self, limit: int) -> list[Json]:
        """Newest first."""
        rows = self.db.run("SELECT * FROM permission_log ORDER BY id DESC LIMIT ?", limit)
        return [dict(row) for row in rows]

    def grant(self, key: str, covers: str, workspace: Path, session: str) -> int:
        [[number]] = self.db.run(
            "INSERT OR REPLACE INTO permission_grants VALUES (NULL, ?, ?, ?, ?, ?) RETURNING id",
            self.home.now().isoformat(),
            self._masked(covers),
            str(workspace),
            _digest(key),
            session,
        )
        return int(number)

    def granted(self, key: str, workspace: Path, session: str) -> int | None:
        rows = self.db.run(
            "SELECT id FROM permission_grants WHERE digest = ? AND workspace = ? AND session IN ('', ?)",
            _digest(key),
            str(workspace),
            session,
        )
        return int(rows[0][0]) if rows else None

    def grants(self) -> list[Json]:
        rows = self.db.run("SELECT id, time, covers, workspace, session FROM permission_grants ORDER BY id")
        return [dict(row) for row in rows]

    def revoke(self, number: int) -> None:
        if not self.db.run("DELETE FROM permission_grants WHERE id = ? RETURNING id", number):
            raise LamarckError(f"There is no saved answer {number}. `lamarck permissions list` shows them.")

    def _masked(self, text: str) -> str:
        return mask_speech(text, known_secrets(self.home.env))[:MAX_TEXT_CHARS]  # cut last: half a key leaks


def _digest(key: str) -> str:
    return hashlib.sha256(key.encode(errors="backslashreplace")).hexdigest()
