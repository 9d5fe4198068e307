"""The two phrases that are acted on at once, and what forgetting keeps from coming back."""

import pytest

from lamarck.core.messages import UserMessage
from lamarck.core.session import Session
from lamarck.demo.stand_in import stand_in_reviewer
from lamarck.knowledge.memory.memory import Memory
from lamarck.knowledge.recall.recall import Recall
from lamarck.learning.journal.journal import Journal
from lamarck.learning.review.forgetting import FORGOTTEN, NOTHING_TO_FORGET, OFF_THE_RECORD, PARTLY_FORGOTTEN
from lamarck.models.scripted import ScriptedModel, call
from lamarck.storage.transcripts import Transcripts
from tests.support.harness import calls_then
from tests.support.review import RULE, believer
from tests.support.review import start_fixture as start_fixture
from tests.support.rig import whole_agent

JOB, CITY = "I work at Acme.", "我住在上海。"
TAUGHT = [RULE, CITY, JOB]

FORGETS = ["Forget that.", "please forget that", "请忘掉刚才说的话。"]
PRIVATE = ["Don't remember this: I earn 90k.", "Off the record, I earn 90k.", "不要记住这个：我月薪九万。"]
LEFT_TO_THE_MODEL = [
    "Don't forget that I work at Acme.",
    "Never forget that.",
    "Forget that, use ruff instead.",
    "Forget that. Use ruff instead.",
    "Forget that test and fix the bug.",
    "I don't remember this.",
    "Never say off the record, it is a cliché.",
    'Translate "oh, please forget that." into French.',
    "Look:\n> Forget that.",
    UserMessage("Forget that.", "harness"),
    "别忘了这个。",
]


def understanding(request):
    """`believer`, but for a request to forget."""
    is_request = request.purpose in ("review", "note") and "Forget that I" in request.messages[-1].text
    return stand_in_reviewer(request) if is_request else believer(same_subject=True)(request)


def knowing(start):
    rig = start()
    rig.teach(*TAUGHT)
    assert rig.notes() == TAUGHT
    return rig


@pytest.mark.parametrize("phrase", FORGETS)
def test_these_phrases_forget_the_last_message_with_no_model(start, phrase):
    rig = knowing(start)
    rig.say(phrase)
    assert rig.notes() == [RULE, CITY]
    rig.review.catch_up()
    assert (rig.notes(), rig.reviewed()) == ([RULE, CITY], TAUGHT)
    assert any(line.startswith("Forgot") for line in rig.told)


@pytest.mark.parametrize("phrase", PRIVATE)
def test_these_phrases_keep_a_message_from_the_review(start, phrase):
    rig = start()
    rig.teach(JOB, phrase, RULE)
    assert rig.reviewed() == rig.notes() == [JOB, RULE]
    assert OFF_THE_RECORD in rig.told


@pytest.mark.parametrize("phrase", LEFT_TO_THE_MODEL)
def test_these_phrases_forget_and_withhold_nothing_by_themselves(start, phrase):
    rig = knowing(start)
    rig.say(phrase)
    assert rig.notes() == TAUGHT
    assert rig.memory_writer.withheld.all() == set()


@pytest.mark.parametrize("phrase", ["Forget that.", "Forget that I work at Acme."])
def test_forgetting_works_before_the_review_has_run(start, phrase):
    rig = start(understanding)
    rig.say(RULE, JOB, phrase)
    rig.review.catch_up()
    assert rig.notes() == [RULE]


def test_forgetting_wins_when_it_arrives_during_the_review(start):
    def script(request):
        if request.purpose == "review":
            rig.say("Forget that.")
        return believer()(request)

    rig = start(script)
    rig.teach(JOB)
    assert (rig.reviewed(), rig.notes()) == ([JOB], [])


def test_forget_that_in_a_new_conversation_means_the_last_thing_said(start):
    knowing(start)
    rig = start()
    rig.say("Forget that.")
    assert rig.notes() == [RULE, CITY]


@pytest.mark.parametrize("how", ["forget", "undo", "edit the file", "supersede"])
def test_what_was_taken_back_returns_only_when_it_is_said_again(start, how):
    rig = start(understanding)
    rig.teach(JOB)
    {
        "forget": lambda: rig.teach("Forget that I work at Acme."),
        "undo": lambda: rig.journal.undo(1),
        "edit the file": lambda: rig.file.write_text(""),
        "supersede": lambda: rig.teach("I work at Birch instead."),
    }[how]()
    rig.home.db.run("DELETE FROM review_cursors")  # the worst case: the whole transcript is read again
    rig.model.script = believer(calls_then(call("memory", action="add", text=JOB)))
    rig.teach("What do you know of me?")
    assert JOB not in rig.notes()
    rig.teach(JOB)
    assert JOB in rig.notes()


def test_forgetting_reaches_the_indexes_and_an_undo_brings_it_back(home):
    def talk(*messages):
        with whole_agent(home, ScriptedModel(understanding)) as agent:
            for message in messages:
                agent.run(message, Session(id="one"))

    def found(query):
        recall = Recall(Memory(home), Transcripts(home))
        searches = (recall.notes, recall.messages, recall.work_done)
        return [hit.text for search in searches for hit in search(query, Session()) if query in hit.text]

    talk(JOB, RULE, "Off the record, I earn 90k.")
    assert found("Acme").count(JOB) >= 2  # the note and the message
    assert found("90k") == []
    talk("Forget that I work at Acme.")
    assert found("Acme") == []
    assert RULE in found("pytest")
    assert Transcripts(home).conversation("one")[0].message.text == JOB  # a transcript is never rewritten

    Journal(home).undo(Journal(home).newest().id)
    assert found("Acme").count(JOB) >= 2


def test_the_user_is_told_when_there_is_no_last_message(start):
    rig = start()
    rig.say("Forget that.")
    assert rig.told == [NOTHING_TO_FORGET]


def test_a_lesson_that_cannot_be_taken_back_is_named_and_not_claimed(start):
    rig = knowing(start)
    rig.file.write_text(rig.file.read_text().replace("work at Acme", "work hard at Acme"))
    rig.say("Forget that.")
    assert "I work hard at Acme." in rig.notes()
    assert rig.told[-1].startswith(f"Could not take back (memory): {JOB}")
    heard = [message.text for message in rig.model.requests[-1].messages]
    assert PARTLY_FORGOTTEN in heard and FORGOTTEN not in heard
