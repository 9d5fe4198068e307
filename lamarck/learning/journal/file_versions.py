"""Each version of each file that the journal has written, by its hash.

A file of notes gains one line at a time, so keeping it whole would make each note cost more than the last. A
large version is therefore a list of pieces, which versions share. The lines themselves decide where a piece
ends, so adding or removing one changes only the piece that it is in.
"""

import hashlib
import json
import zlib
from collections.abc import Iterator
from itertools import accumulate, pairwise

from lamarck.storage.database import Database

WHOLE_BYTES = 4_000
PIECE_LINES, MAX_PIECE_LINES = 32, 256  # on average, and at most
# Its tables are among the journal's migrations.
NEW_TABLES = [
    "CREATE TABLE journal_pieces (id INTEGER PRIMARY KEY, hash BLOB UNIQUE NOT NULL, data BLOB NOT NULL)",
    # If it is set, `data` lists pieces: the first id and then the steps between ids, which pack well.
    "ALTER TABLE journal_files ADD COLUMN in_pieces INTEGER NOT NULL DEFAULT 0",
]
IN_USE = " UNION ".join(
    f"SELECT coalesce({side}, '') FROM {table}"
    for table in ("journal_changes", "journal_owed")
    for side in ("old", "new")
)


class FileVersions:
    def __init__(self, db: Database) -> None:
        self.db = db

    def keep(self, data: bytes | None) -> str | None:
        """Call it within a transaction."""
        if data is None:
            return None
        digest = hashlib.sha256(data).hexdigest()
        if not self.db.run("SELECT 1 FROM journal_files WHERE hash = ?", digest):
            if in_pieces := len(data) > WHOLE_BYTES:
                ids = map(self._keep_piece, _pieces(data))
                data = json.dumps([later - earlier for earlier, later in pairwise([0, *ids])]).encode()
            self.db.run("INSERT INTO journal_files VALUES (?, ?, ?)", digest, zlib.compress(data), in_pieces)
        return digest

    def fetch(self, digest: str | None) -> bytes | None:
        if not digest:
            return None
        with self.db.parsing("a file that the journal kept"):
            [(data, in_pieces)] = self.db.run(
                "SELECT data, in_pieces FROM journal_files WHERE hash = ?", digest
            )
            if not in_pieces:
                return zlib.decompress(data)
            sql = "SELECT data FROM json_each(?) LEFT JOIN journal_pieces p ON p.id = value ORDER BY key"
            return b"".join(zlib.decompress(row[0]) for row in self.db.run(sql, json.dumps(_ids(data))))

    def drop_unused(self) -> None:
        self.db.run(f"DELETE FROM journal_files WHERE hash NOT IN ({IN_USE})")
        with self.db.parsing("a file that the journal kept"):
            lists = self.db.run("SELECT data FROM journal_files WHERE in_pieces")
            used = json.dumps([*{number for (data,) in lists for number in _ids(data)}])
        self.db.run("DELETE FROM journal_pieces WHERE id NOT IN (SELECT value FROM json_each(?))", used)

    def _keep_piece(self, piece: bytes) -> int:
        digest = hashlib.sha256(piece).digest()
        rows = self.db.run("SELECT id FROM journal_pieces WHERE hash = ?", digest) or self.db.run(
            "INSERT INTO journal_pieces VALUES (NULL, ?, ?) RETURNING id", digest, zlib.compress(piece)
        )
        return int(rows[0][0])


def _pieces(data: bytes) -> Iterator[bytes]:
    lines, start = data.splitlines(keepends=True), 0
    for end, line in enumerate(lines, 1):
        if zlib.crc32(line) % PIECE_LINES == 0 or end - start == MAX_PIECE_LINES:
            yield b"".join(lines[start:end])
            start = end
    yield from lines[start:]  # one by one, or the next note would store them all again


def _ids(data: bytes) -> list[int]:
    return list(accumulate(json.loads(zlib.decompress(data))))
