"""Find out whether the search index is whole, and make it again if it is not.

The index shares state.db with what cannot be made again. DROP TABLE has to read every page that it frees, so
it fails on just the tables we want rid of. They are struck from the schema unread, and VACUUM then copies
what is left into sound pages.
"""

import json

from lamarck.knowledge.recall import documents, keywords, meaning
from lamarck.storage.database import Damaged, Database

# By their names in the `versions` table.
PARTS = {"documents": documents.MIGRATIONS, "keywords": keywords.MIGRATIONS, "vectors": meaning.MIGRATIONS}
TABLES = (
    *("documents", "documents_removed", "documents_seen", "vectors", "keywords"),
    *(f"keywords_{part}" for part in ("data", "idx", "content", "docsize", "config")),
)
FED = "(SELECT coalesce(max(version + 0), 0) FROM documents_seen WHERE source = '{}:keywords')"
# Documents that the index is said to have been given, and lacks.
MISSING = (
    f"SELECT count(*) FROM documents WHERE id <= {FED.format('added')} "
    "AND id NOT IN (SELECT abs(rowid) FROM keywords)"
)
# Entries whose document is gone, though its removal was never noted.
ORPHANS = (
    "SELECT count(*) FROM keywords WHERE abs(rowid) NOT IN (SELECT id FROM documents) "
    f"AND abs(rowid) NOT IN (SELECT document FROM documents_removed WHERE id > {FED.format('removed')})"
)


def check_the_rest(db: Database) -> None:
    """Raise `Damaged` for any table that could not be made again."""
    for (name,) in db.run("SELECT name FROM sqlite_master WHERE type = 'table'"):
        if name not in TABLES:
            db.check(name)


def fault(db: Database) -> str:
    """What is wrong with the index, or nothing."""
    try:
        made = _made(db)
        for (name,) in db.run("SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage"):
            if name in TABLES:
                db.check(name)
        for name in TABLES:
            if name.partition("_")[0] in made:  # it must be there, then
                db.run(f"SELECT * FROM {name} LIMIT 1")
        if "keywords" in made:
            db.run("INSERT INTO keywords (keywords) VALUES ('integrity-check')")
            if wrong := db.run(f"SELECT ({MISSING}) + ({ORPHANS})")[0][0]:
                return f"entries missing or astray: {wrong:,}"
    except Damaged as error:
        return error.cause
    return ""


def empty(db: Database) -> None:
    """Leave new, empty tables, which the next search fills. Other processes may have the database open."""
    check_the_rest(db)
    with db.transaction():
        made, version = _made(db), db.run("PRAGMA schema_version")[0][0]
        db.run("PRAGMA writable_schema = ON")
        try:
            sql = "DELETE FROM sqlite_master WHERE tbl_name IN (SELECT value FROM json_each(?))"
            db.run(sql, json.dumps(TABLES))
            db.run(f"PRAGMA schema_version = {version + 1}")
        finally:
            db.run("PRAGMA writable_schema = RESET")
        for name in dict.fromkeys(["documents", *made]):
            db.run("DELETE FROM versions WHERE name = ?", name)
            db.migrate(name, PARTS[name])
        # Ids are not used again, and a provider that keeps its index elsewhere is told to drop the old ones.
        db.run(
            """WITH RECURSIVE old(id) AS (
                SELECT seq FROM sqlite_sequence WHERE name = 'documents'
                UNION ALL SELECT id - 1 FROM old WHERE id > 1
            ) INSERT INTO documents_removed (document) SELECT id FROM old"""
        )
    db.run("VACUUM")


def purge(db: Database) -> None:
    """Leave nothing of removed documents. FTS5 only marks a deleted row's words, so it is built again."""
    if db.has("vectors"):
        db.run("DELETE FROM vectors WHERE id NOT IN (SELECT id FROM documents)")
    if db.has("keywords"):
        db.run("DELETE FROM keywords WHERE abs(rowid) NOT IN (SELECT id FROM documents)")
        db.run("INSERT INTO keywords (keywords) VALUES ('rebuild')")


def _made(db: Database) -> list[str]:
    return [name for (name,) in db.run("SELECT name FROM versions") if name in PARTS]
