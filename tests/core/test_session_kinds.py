"""A session says what it is. Its id is only a name, which a person may choose."""

import pytest

from lamarck import ScriptedModel, Session, UserMessage, open_agent
from lamarck.models.scripted import call
from lamarck.service.cron.jobs import Jobs
from lamarck.storage.message_rows import MIGRATIONS
from lamarck.storage.transcripts import Transcripts
from tests.support.harness import calls_then


@pytest.mark.parametrize("name", ["cron-2026-10", "repo:bug#12", "work:notes", "telegram:42#1"])
def test_a_name_that_looks_like_a_job_or_a_chat_is_neither(home, session, name):
    home.config_file.write_text("[review]\nenabled = false\n")
    model = ScriptedModel(calls_then(call("cron", action="add", when="every 1h", prompt="Water the ferns")))
    session.id = name
    with open_agent(home.root, model=model) as agent:
        agent.run("Water the ferns every hour.", session)
    assert "on a computer" in model.requests[0].system and "todo list" in model.requests[0].system
    assert Jobs(home).get(1).target == ""


def resumed(home, name):
    Transcripts(home).resume(session := Session(id=name))
    return session.kind, session.chat, session.job


def test_a_conversation_that_is_opened_by_its_id_is_still_what_it_was(home):
    transcripts = Transcripts(home)
    transcripts.append(Session(id="a", kind="job", job=7), UserMessage("Go.", "harness"))
    for session in (Session(id="b"), Session(id="b", kind="chat", chat="slack:D1"), Session(id="b")):
        transcripts.append(session, UserMessage("Hi."))
    assert [resumed(home, name) for name in "ab"] == [("job", "", 7), ("chat", "slack:D1", None)]


@pytest.mark.parametrize(
    ("name", "turn", "text", "expected"),
    [
        ("telegram:42#10", None, "Hi.", ("chat", "telegram:42", None)),
        ("http:a:b#1#2", None, "Hi.", ("chat", "http:a:b#1", None)),
        ("cron-12-345", 0, "[Scheduled job, 09:00]\nReport.", ("job", "", 12)),
        ("cron-2026-10", None, "[Scheduled job, I typed this]", ("direct", "", None)),
        ("repo:bug#12", None, "Hi.", ("direct", "", None)),
        ("slack:notes#", None, "Hi.", ("direct", "", None)),
    ],
)
def test_conversations_stored_before_they_had_kinds_get_the_right_one(home, name, turn, text, expected):
    home.db.migrate("transcripts", MIGRATIONS[:1])
    home.db.run("INSERT INTO sessions VALUES (?, 'owner', NULL)", name)
    sql = "INSERT INTO messages VALUES (NULL, ?, ?, 'user', '', ?, '{}', '2026-01-01T00:00+00:00', '/', NULL)"
    home.db.run(sql, name, turn, text)
    assert resumed(home, name) == expected


def test_a_child_names_its_parent_and_has_state_of_its_own():
    class Seen(set):
        pass

    parent = Session(kind="chat", chat="slack:D1")
    parent.state(Seen).add(1)
    child = parent.child()
    assert (child.kind, child.parent, child.chat) == ("subagent", parent.id, "")
    assert (parent.state(Seen), child.state(Seen)) == ({1}, set())
