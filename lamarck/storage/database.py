"""One SQLite file, shared by threads and processes.

Each mechanism brings its own tables as a list of migrations, and the file records how many of each list it
has had. Migrations are only ever appended, so any older file can be brought up to date.
"""

import re
import sqlite3
import threading
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from filelock import FileLock

from lamarck.core.errors import LamarckError
from lamarck.storage.text import DiskError, scrub

FORMAT = 1  # PRAGMA user_version. Raise it when older releases must not open the file at all.
BUSY_SECONDS = 30
OLDEST_SQLITE = (3, 35)  # the first with RETURNING

# SQLite cannot tell that these are damage. It takes them for a mistake in our SQL.
WRONG_PARTS = re.compile(
    r"no such (table|column|index|module|tokenizer)|(table|index) \w+ (already exists|has no column)"
    r"|duplicate column|vtable constructor|invalid fts5|unsupported file format|Could not decode"
)
MEND = (
    "`lamarck doctor` rebuilds a damaged search index. For other damage, `lamarck restore` a backup, "
    "or move it aside to start afresh; memory and skills are not in it."
)
MAKE_ROOM = "Check that the disk has room and that you may write to the folder."

Migration = Sequence[str]


def matching(**columns: object) -> tuple[str, list[object]]:
    """A WHERE clause and its values. None matches anything, and a tuple any of its items."""
    wanted = {name: v if isinstance(v, tuple) else (v,) for name, v in columns.items() if v is not None}
    tests = [f"{name} IN ({', '.join('?' * len(values))})" for name, values in wanted.items()]
    return f"WHERE {' AND '.join(tests) or 'TRUE'}", [value for values in wanted.values() for value in values]


class Damaged(DiskError):
    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(f"{path} is damaged: {cause}. {MEND}")
        self.cause = cause


class Database:
    def __init__(self, path: Path) -> None:
        if sqlite3.sqlite_version_info < OLDEST_SQLITE:
            raise LamarckError(
                f"Lamarck needs SQLite 3.35 or later, and this Python has {sqlite3.sqlite_version}. "
                "Install Lamarck again with a Python that brings its own: `uv python install` gives one."
            )
        self.path = path
        self._lock = threading.RLock()
        # SQLite does not wait its turn to switch to WAL, so processes that start together queue here.
        with self._explained(), FileLock(f"{path}.lock"):
            path.touch(mode=0o600)
            self._connection = sqlite3.connect(
                path, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False
            )
            self._connection.row_factory = sqlite3.Row
            try:
                self._prepare()
            except BaseException:
                self._connection.close()
                raise

    def _prepare(self) -> None:
        found = self.run("PRAGMA user_version")[0][0]
        self._refuse_newer("its format", found, FORMAT)
        tables = {row[0] for row in self.run("SELECT name FROM sqlite_master")}
        if tables and "versions" not in tables:
            raise LamarckError(
                f"{self.path} is another program's database. Nothing was changed. Use another --home."
            )
        self.run("PRAGMA journal_mode = WAL")
        self.run("CREATE TABLE IF NOT EXISTS versions (name TEXT PRIMARY KEY, version INTEGER)")
        if found < FORMAT:
            self.run(f"PRAGMA user_version = {FORMAT}")

    def run(self, sql: str, *values: object) -> list[sqlite3.Row]:
        """Run one statement. Values are always bound, never spliced into the SQL."""
        bound = [scrub(value) if isinstance(value, str) else value for value in values]
        try:
            with self._lock:
                return self._connection.execute(sql, bound).fetchall()
        except Exception:
            with self._explained():  # only now, since entering it costs as much as a simple query
                raise

    def run_unsynced(self, sql: str, *values: object) -> None:
        """Write a statistic without waiting for the disk. It outlives a killed process, as any write does.

        A power cut can lose it, until the next ordinary write takes it to the disk as well.
        """
        with self._lock, ExitStack() as afterwards:
            if not self._connection.in_transaction:
                self.run("PRAGMA synchronous = NORMAL")
                afterwards.callback(self.run, "PRAGMA synchronous = FULL")
            self.run(sql, *values)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All of the block or none of it. A block inside another joins the outer one."""
        with self._lock:
            if self._connection.in_transaction:
                yield
                return
            self.run("BEGIN IMMEDIATE")
            try:
                yield
                self.run("COMMIT")
            finally:
                with self._explained():
                    self._connection.rollback()  # nothing to do after a commit

    def migrate(self, name: str, migrations: Sequence[Migration]) -> None:
        if self._version(name) == len(migrations):
            return
        with self.transaction():
            found = self._version(name)  # another process may have got here first
            self._refuse_newer(f"its {name} tables", found, len(migrations))
            for migration in migrations[found:]:
                for statement in migration:
                    self.run(statement)
            self.run("INSERT OR REPLACE INTO versions VALUES (?, ?)", name, len(migrations))

    @contextmanager
    def parsing(self, what: str) -> Iterator[None]:
        """SQLite keeps no checksums, so a wrong byte in a stored value shows only when we take it apart."""
        try:
            yield
        except (ValueError, TypeError, LookupError, zlib.error):
            raise Damaged(self.path, f"{what} cannot be read") from None

    def check(self, table: str = "") -> None:
        """Read every page of one table, or of all, and raise `Damaged` if any is wrong."""
        quoted = table.replace("'", "''")
        verdict = self.run(f"PRAGMA integrity_check('{quoted}')" if table else "PRAGMA integrity_check(1)")
        if verdict[0][0] != "ok":
            raise Damaged(self.path, verdict[0][0].split("\n")[-1])

    def hold_still(self) -> None:
        """From now until it is closed, this connection sees the database as it is now. Writers go on."""
        self.run("BEGIN")
        self.run("SELECT count(*) FROM versions")

    def copy_to(self, path: Path) -> Path:
        """One file, with the rows that are still in the write-ahead log."""
        path.touch(mode=0o600)
        with self._lock, self._explained(path), closing(sqlite3.connect(path)) as copy:
            self._connection.backup(copy)
        return path

    def has(self, name: str) -> bool:
        """Whether the mechanism that migrates under this name has made its tables."""
        return self._version(name) > 0

    def rewrite(self) -> None:
        """Leave nothing of deleted rows in the file or in the write-ahead log."""
        self.run("VACUUM")
        if self.run("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]:
            raise DiskError(f"Another process is reading {self.path}, so old rows are still in its log.")

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def _version(self, name: str) -> int:
        rows = self.run("SELECT version FROM versions WHERE name = ?", name)
        return int(rows[0][0]) if rows else 0

    def _refuse_newer(self, what: str, found: int, known: int) -> None:
        if found > known:
            raise LamarckError(
                f"{self.path} was written by a newer Lamarck (version {found} of {what}; this release "
                f"knows {known}). Nothing was changed. Upgrade Lamarck, or use another --home."
            )

    @contextmanager
    def _explained(self, written: Path | None = None) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise DiskError(f"Cannot open {self.path}: {error.strerror}. {MAKE_ROOM}") from None
        except UnicodeDecodeError:  # of an error message that quotes the damage
            raise Damaged(self.path, "its schema is not text") from None
        except sqlite3.DatabaseError as error:
            name = getattr(error, "sqlite_errorname", "")
            if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")) or WRONG_PARTS.match(str(error)):
                raise Damaged(self.path, str(error).partition(" with text")[0]) from None
            if name.startswith("SQLITE_BUSY"):
                fix = "Another process is holding it. Try again when that one has finished."
            elif name.startswith(("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_READONLY", "SQLITE_CANTOPEN")):
                fix = MAKE_ROOM
            else:
                raise
            raise DiskError(f"{written or self.path}: {error}. {fix}") from None


def is_open(path: Path) -> bool:
    """SQLite refuses an exclusive lock while any other connection is open, even an idle one."""
    if not path.is_file():
        return False
    try:
        with closing(sqlite3.connect(path, timeout=0)) as connection:
            connection.execute("PRAGMA locking_mode = EXCLUSIVE")
            connection.execute("BEGIN EXCLUSIVE")
    except sqlite3.DatabaseError as error:  # nobody can be using a damaged one
        return error.sqlite_errorname.startswith("SQLITE_BUSY")
    return False
