"""When the record of a run goes, so do its conversation, its trace and the long results that it saved.

A job that runs every five minutes would otherwise leave 100,000 conversations a year. We look for what has
no run, and not for what has just lost one, so whatever a crash left is found too.
"""

import logging
from contextlib import suppress

from filelock import FileLock, Timeout

from lamarck.core.errors import LamarckError
from lamarck.insights.traces import Traces
from lamarck.knowledge.memory.memory import Memory
from lamarck.knowledge.recall.documents import Documents
from lamarck.learning.forgetting import copies
from lamarck.storage.home import Home
from lamarck.storage.transcripts import Transcripts

AT_A_TIME = 200
ORPHANS = "SELECT session FROM cron_conversations WHERE run NOT IN (SELECT id FROM cron_runs) LIMIT ?"
SPOKEN_IN = "SELECT 1 FROM messages WHERE session = ? AND turn IS NULL LIMIT 1"


def goes_with(run: int, session_id: str, home: Home) -> None:
    home.db.run("INSERT OR REPLACE INTO cron_conversations VALUES (?, ?)", session_id, run)


def prune(home: Home) -> None:
    """A failure costs the caller nothing: the next run tries again."""
    try:
        transcripts = Transcripts(home)
        if orphans := [row[0] for row in home.db.run(ORPHANS, AT_A_TIME)]:
            with suppress(Timeout), FileLock(home.root / "recall.lock", timeout=5):  # no indexing meanwhile
                _delete(transcripts, [one for one in orphans if _has_ended(transcripts, one)])
    except (LamarckError, OSError) as error:
        logging.getLogger(__name__).warning("Old runs of jobs could not be deleted: %s", error)


def _has_ended(transcripts: Transcripts, session_id: str) -> bool:
    """A job may be removed in the middle of a run."""
    with transcripts.claim(session_id) as is_free:
        return is_free


def _delete(transcripts: Transcripts, session_ids: list[str]) -> None:
    home, db = transcripts.home, transcripts.db
    traces, documents = Traces(home), Documents(Memory(home), transcripts)
    saved = set()
    with db.transaction():
        for session_id in session_ids:
            db.run("DELETE FROM cron_conversations WHERE session = ?", session_id)
            if db.run(SPOKEN_IN, session_id):  # a person has since made it theirs
                continue
            for stored in transcripts.conversation(session_id):
                saved |= {(stored.scope, key) for key in copies.RESULT_ID.findall(stored.message.text)}
            traces.delete_conversation(session_id)
            copies.of_conversation(db, session_id)
            transcripts.delete(session_id)
            db.run("DELETE FROM sessions WHERE id = ?", session_id)  # a run teaches nothing, so none cites it
        documents.redo(session_ids)
        for scope, key in saved:
            if not transcripts.containing(scope, key):  # equal results are stored once
                db.run("DELETE FROM results WHERE scope = ? AND id = ?", scope, key)
