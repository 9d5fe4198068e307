"""The two databases that a board can live in, behind one small interface.

The board's SQL is written once. It has three blanks, which each database fills in: how an id is made, what
time it is, and how to keep two claims off one row. Every machine asks the database for the time, so a lease
does not depend on their clocks agreeing.
"""

import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from lamarck.core.errors import LamarckError, how_to_install
from lamarck.core.messages import Json
from lamarck.storage.database import Database, Migration

if TYPE_CHECKING:
    from psycopg import Connection

URL_VARIABLE = "LAMARCK_KANBAN_URL"
SQLITE = {
    "serial": "INTEGER PRIMARY KEY AUTOINCREMENT",
    "now": "(julianday('now') - 2440587.5) * 86400",
    "skip_locked": "",  # SQLite lets one writer in at a time
}
POSTGRES = {
    "serial": "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
    "now": "extract(epoch FROM clock_timestamp())",
    "skip_locked": "FOR UPDATE SKIP LOCKED",
}
# Without these, a server that vanishes is waited for until the operating system gives up, hours later.
PATIENCE = {"connect_timeout": 10, "keepalives_idle": 30, "tcp_user_timeout": 60_000}
MIGRATION_LOCK = 0x6C616D61


class BoardDb(Protocol):
    def run(self, sql: str, *values: object) -> list[Json]: ...
    def transaction(self) -> AbstractContextManager[None]: ...
    def migrate(self, migrations: Sequence[Migration]) -> None: ...
    def close(self) -> None: ...


def connect(place: Path | str) -> BoardDb:
    """A path is a SQLite file, and a string is a PostgreSQL URL."""
    return Sqlite(place) if isinstance(place, Path) else Postgres(place)


class Sqlite:
    def __init__(self, path: Path) -> None:
        self._db = Database(path)

    def run(self, sql: str, *values: object) -> list[Json]:
        return [dict(row) for row in self._db.run(sql.format_map(SQLITE), *values)]

    def transaction(self) -> AbstractContextManager[None]:
        return self._db.transaction()

    def migrate(self, migrations: Sequence[Migration]) -> None:
        self._db.migrate("kanban", [[sql.format_map(SQLITE) for sql in step] for step in migrations])

    def close(self) -> None:
        self._db.close()


class Postgres:
    """One connection, made again when it has been lost. A statement is never repeated here."""

    def __init__(self, url: str) -> None:
        self._options = _parse(url)
        self._lock = threading.RLock()
        self._connection: Connection[Json] | None = None

    def run(self, sql: str, *values: object) -> list[Json]:
        with self._connected() as connection:
            cursor = connection.execute(sql.format_map(POSTGRES).replace("?", "%s"), values or None)
            return cursor.fetchall() if cursor.description else []

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._connected() as connection, connection.transaction():
            yield

    def migrate(self, migrations: Sequence[Migration]) -> None:
        if self._version() == len(migrations):
            return
        with self.transaction():
            self.run("SELECT pg_advisory_xact_lock(?)", MIGRATION_LOCK)  # machines that start together queue
            self.run("CREATE TABLE IF NOT EXISTS kanban_version (version INTEGER NOT NULL)")
            if (found := self._version()) > len(migrations):
                raise LamarckError(
                    f"The board was written by a newer Lamarck (version {found} of its kanban tables; this "
                    f"release knows {len(migrations)}). Nothing was changed. Upgrade Lamarck on this machine."
                )
            for step in migrations[found:]:
                for statement in step:
                    self.run(statement)
            self.run("DELETE FROM kanban_version")
            self.run("INSERT INTO kanban_version VALUES (?)", len(migrations))

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()

    def _version(self) -> int:
        if not self.run("SELECT to_regclass('kanban_version') AS found")[0]["found"]:
            return 0
        return max((row["version"] for row in self.run("SELECT version FROM kanban_version")), default=0)

    @contextmanager
    def _connected(self) -> Iterator["Connection[Json]"]:
        import psycopg
        from psycopg.rows import dict_row

        with self._lock:
            try:
                if self._connection is None or self._connection.closed:
                    self._connection = psycopg.connect(**self._options, autocommit=True, row_factory=dict_row)
                    # A process frozen halfway through a write must not keep its row locked.
                    self._connection.execute("SET idle_in_transaction_session_timeout = '30s'")
                yield self._connection
            except psycopg.Error as error:
                cause = (str(error).strip() or type(error).__name__).split("\n")[0].rstrip(".")
                if password := self._options.get("password"):
                    cause = cause.replace(password, "***")
                raise LamarckError(
                    f"The board's PostgreSQL failed: {cause}. Check the server, and {URL_VARIABLE}."
                ) from None


def _parse(url: str) -> dict[str, Any]:
    """The driver's complaints about a URL quote it, password and all, so they are never passed on."""
    try:
        from psycopg import Error
        from psycopg.conninfo import conninfo_to_dict
    except ImportError:
        raise LamarckError(f"A board on PostgreSQL needs psycopg. {how_to_install('postgres')}.") from None
    # With a raw @ or / in it, part of a password would be taken for the host, and named in an error.
    if re.fullmatch(r"postgres(ql)?://([^@/]*@)?[^@]*", url):
        with suppress(Error, UnicodeError):
            return {**PATIENCE, **conninfo_to_dict(url), "client_encoding": "UTF8"}
    raise LamarckError(
        f"{URL_VARIABLE} is not a URL like postgresql://user:password@host/database. In a password, write "
        "@ as %40, / as %2F and % as %25. Unset it to use SQLite."
    )
