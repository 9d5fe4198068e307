"""Work and disk stay level as a home ages. They are counted here, and benchmarks/growth.py times them."""

import os
import random
import shutil
import zlib
from collections import Counter

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from lamarck.core.messages import AssistantMessage, UserMessage
from lamarck.core.session import Session
from lamarck.knowledge.memory import note_files, notes
from lamarck.knowledge.memory.notes import Note
from lamarck.knowledge.skills import library, skill_format
from lamarck.learning.journal.journal import Entry, Journal
from lamarck.storage import conversations
from lamarck.storage.changes import Change
from lamarck.storage.transcripts import ERASED, Transcripts
from tests.support.harness import lamarck
from tests.support.rig import NO_REVIEW, Rig

reusing_fixtures = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def line(number):
    text = f"The user likes {random.Random(number).randbytes(20).hex()}."
    return f"{notes.render(Note(text, '2026-03-02T09:30:00+00:00'))}\n"


@pytest.fixture
def rig(home):
    return Rig().open(home, lambda request: "Fine." if request.tools else {"labels": []}, NO_REVIEW)


def age(rig, turns, count):
    """Add turns to the chat "long" and to new ones, and make the notes and skills up to `count`."""
    with rig.home.db.transaction():
        for number in range(turns):
            session = Session(id="long") if number % 2 else Session()
            for message in (UserMessage(f"Message {number}"), AssistantMessage("Fine.")):
                rig.transcripts.append(session, message)
            turn = rig.transcripts.latest_turn(session.id)
            rig.home.db.run("REPLACE INTO review_cursors VALUES (?, ?, 0)", session.id, turn)
        rig.journal.withheld.add([turn])
    (rig.home.root / "memory").mkdir(exist_ok=True)
    (rig.home.root / "memory" / "USER.md").write_text("".join(map(line, range(count))))
    for number in range(count):
        (folder := rig.library.folder / f"skill-{number}").mkdir(parents=True, exist_ok=True)
        (folder / "SKILL.md").write_text(skill_format.render(folder.name, "Does a thing.", "Do it."))


def test_a_message_in_an_old_home_takes_no_more_work(rig, workspace, monkeypatch):
    work = Counter()

    def say():
        session = Session(id="long", workspace=workspace)
        rig.agent.run("Where are the spare keys?", session)
        rig.review.catch_up()
        rig.recall.sync(session)

    def count(module, name):
        function = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *values: work.update([name]) or function(*values))

    def measured():
        say()
        work.clear()
        rig.home.db._connection.set_progress_handler(lambda: work.update(["sql"]), 100)
        say()
        rig.home.db._connection.set_progress_handler(None, 0)
        return work.copy()

    count(notes, "parse")
    count(library, "skill_files")
    age(rig, 420, 4)
    young = measured()
    age(rig, 600, 40)
    old = measured()
    assert old.keys() == {"sql"} and old["sql"] < 1.1 * young["sql"]


def kept_bytes(db):
    kept = "SELECT data FROM journal_files UNION ALL SELECT data FROM journal_pieces"
    return db.run(f"SELECT total(length(data)) FROM ({kept})")[0][0]


def add_lines(journal, file, numbers):
    for number in numbers:
        change = Change(file, file.read_bytes(), file.read_bytes() + line(number).encode())
        entry = journal.record(Entry(actor="user", reason=""), [change])
    return entry


def test_a_note_takes_the_same_disk_in_a_long_file_and_is_undone_to_the_byte(home):
    journal, file, costs = Journal(home), home.root / "USER.md", []
    for count in (100, 1_000):
        file.write_text("".join(map(line, range(count))))
        add_lines(journal, file, [-1])
        before, size = file.read_bytes(), kept_bytes(home.db)
        last = add_lines(journal, file, range(count, count + 40))
        costs.append(kept_bytes(home.db) - size)
    assert costs[1] < 1.3 * costs[0]
    journal.undo_all(range(last.id - 39, last.id + 1))
    assert file.read_bytes() == before


@reusing_fixtures
@given(
    st.lists(st.binary(max_size=9) | st.sampled_from([b"\n", b"\r\n", b"\r"]), min_size=1),
    st.integers(1, 999),
)
def test_any_version_comes_back_as_it_was_kept(home, parts, times):
    versions, data = Journal(home).files.versions, b"".join(parts) * times
    assert versions.fetch(versions.keep(data)) == data


def test_erasing_an_entry_drops_its_pieces_and_no_others(home):
    journal, file = Journal(home), home.root / "USER.md"
    file.write_text("".join(map(line, range(100))))
    stays, goes = (add_lines(journal, file, [number]) for number in (100, 101))
    kept = journal.changes(stays.id)
    journal.erase([goes.id])
    pieces = [zlib.decompress(data) for (data,) in home.db.run("SELECT data FROM journal_pieces")]
    assert line(101).encode() not in b"".join(pieces) and journal.changes(stays.id) == kept


@reusing_fixtures
@given(
    st.lists(
        st.sampled_from([line(1), line(2), "- plain\n", "# Never\n", "text -->\n", "```\n", "é\r", "§\n"])
    )
)
def test_a_file_that_grows_is_read_as_if_for_the_first_time(tmp_path, lines):
    files, path = note_files.NoteFiles(), tmp_path / "USER.md"
    for count in range(len(lines) + 1):
        path.write_bytes((text := "".join(lines[:count])).encode())
        assert files.open(path).notes == notes.parse(text)


def test_an_edit_of_the_same_size_is_seen_in_a_file_that_had_settled(tmp_path, monkeypatch):
    monkeypatch.setattr(note_files, "SETTLED_NS", -(10**9))
    files, path = note_files.NoteFiles(), tmp_path / "USER.md"
    for word in ("tea", "gin"):
        (draft := tmp_path / word).write_text(f"- Likes {word}.\n")
        draft.replace(path)
        assert [note.text for note in files.open(path).notes] == [f"Likes {word}."]


def test_a_remembered_conversation_follows_what_another_process_adds_and_erases(home, monkeypatch):
    monkeypatch.setattr(conversations, "MAX_COUNT", 2)
    ours, theirs = Transcripts(home), Transcripts(home)

    def texts(name):
        ours.resume(session := Session(id=name))
        return [message.text for message in session.messages]

    for name in "aaabca":
        theirs.append(Session(id=name), UserMessage(name))
        assert texts(name) == [stored.message.text for stored in theirs.conversation(name)]
    theirs.erase(theirs.conversation("a")[:1])
    assert texts("a") == [ERASED, "a", "a", "a"]
    theirs.delete("a")
    assert texts("a") == []


def test_a_running_agent_sees_each_edit_of_notes_and_skills_though_size_and_date_stay(rig, workspace):
    age(rig, 2, 2)
    files = rig.home.root / "memory" / "USER.md", rig.library.folder / "skill-0" / "SKILL.md"
    for word in ("walrus", "badger"):
        for file, text in zip(
            files,
            [f"- Keeps a {word}.\n", skill_format.render("skill-0", f"Feeds {word}s.", "Go.")],
            strict=True,
        ):
            file.write_text(text)
            os.utime(file, (0, 0))  # as `cp -p` and `rsync` do
        rig.agent.run("Hello.", session := Session(workspace=workspace))
        assert f"Keeps a {word}." in rig.sent()[-1].system and f"Feeds {word}s." in rig.sent()[-1].system
        assert [hit.text for hit in rig.recall.notes("keeps", session)] == [f"Keeps a {word}."]
    lamarck("memory", "add", "Keeps a heron.")
    shutil.rmtree(files[1].parent)
    rig.agent.run("Hello.", session := Session(workspace=workspace))
    assert "heron" in rig.sent()[-1].system and "skill-0" not in rig.sent()[-1].system
    assert len(rig.recall.notes("keeps", session)) == 2
