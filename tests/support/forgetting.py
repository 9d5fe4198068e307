"""An agent that is told things, and asked to forget them. No review runs: the test plays its part."""

import json
import sqlite3
import zlib
from contextlib import closing
from dataclasses import asdict

import pytest

from lamarck.core.session import OWNER, Session
from lamarck.learning.journal.journal import Entry
from lamarck.storage.changes import Change
from lamarck.storage.home import Home
from tests.support.harness import echo, python
from tests.support.rig import NO_RETRIES, NO_REVIEW, Clock, Rig

SAID, NOTE = "btw i live at 14 Quillfeather Road", "The user's address is 14 Quillfeather Road."
SECRET = "Quillfeather"


def knowing(word=SECRET, chat=echo):
    """A model that understands: a text gives the subject away if it holds `word`."""

    def script(request):
        if request.purpose != "forget":
            return chat(request)
        text = request.messages[0].text.partition("\nText: ")[2]
        return {"gist": "", "reveals": "yes" if word.lower() in text.lower() else "no"}

    return script


class ForgettingRig(Rig):
    def __init__(self, root, workspace, clock, script, config):
        super().__init__()
        self.clock, self.workspace = clock, workspace
        self.open(Home(root, clock=clock), script, NO_RETRIES + NO_REVIEW + config)
        self.forgetter = self.memory_writer.forgetter

    def session(self, name="one", scope=OWNER, workspace=None):
        return Session(id=name, scope=scope, speaker=scope, workspace=workspace or self.workspace)

    def say(self, text, session):
        """Returns the cause of whatever is learned from this turn."""
        self.agent.run(text, session)
        self.recall.sync(session)
        turn = self.transcripts.latest_turn(session.id)
        return Entry(actor="review", reason="You said so.", quote=text, session=session.id, turn=turn)

    def teach(self, said, note, session, layer="user"):
        return self.memory_writer.add(note, layer, session, self.say(said, session))[0]

    def skill(self, name, body, cause, scope=OWNER, **fields):
        file = self.library.of(scope).folder / name / "SKILL.md"
        text = f"---\nname: {name}\ndescription: {body}\n---\n{body}\n"
        entry = Entry(**asdict(cause) | {"layer": "skill", "action": "create", "text": name} | fields)
        return self.journal.record(entry, [Change(file, None, text.encode())])

    def ask_to_forget(
        self, session, request="Vergiss 14 Quillfeather Road", subject="my address", word=SECRET
    ):
        cause = self.say(request, session)
        review = Session(
            id=f"{session.id}/review",
            kind="review",
            parent=session.id,
            scope=session.scope,
            workspace=session.workspace,
        )
        found = [p for p in self.memory.everywhere(review) if word in p.note.text]
        return self.forgetter.on_request(self.agent, found, subject, review, cause)

    def next_request(self, session, text="Go on."):
        self.agent.run(text, session)
        request = self.sent()[-1]
        return json.dumps([request.system, *map(asdict, request.messages)], ensure_ascii=False)

    def notes(self, session):
        return [placed.note.text for placed in self.memory.everywhere(session)]


@pytest.fixture(name="start")
def start_fixture(home, workspace):
    """A second call is a second process on the same home."""
    clock = Clock()
    return lambda script=None, config="": ForgettingRig(
        home.root, workspace, clock, script or knowing(), config
    )


def holding(root, word=SECRET):
    """The files under `root` whose bytes hold `word`, and the journal, if a version that it packed does."""
    wanted = word.lower().encode()
    # Another process reads them: closing a database file here would drop this one's locks on it.
    found = python("-c", SEARCH, root, word.lower()).stdout.split()
    with closing(sqlite3.connect(root / "state.db")) as db:
        kept = db.execute("SELECT data FROM journal_files UNION ALL SELECT data FROM journal_pieces")
        packed = [zlib.decompress(data) for (data,) in kept]
    return found + ["journal"] * any(wanted in data.lower() for data in packed)


SEARCH = """import sys, pathlib
for file in sorted(pathlib.Path(sys.argv[1]).rglob("*")):
    if file.is_file() and sys.argv[2].encode() in file.read_bytes().lower():
        print(file.name)"""
