"""When the review runs. Gates and events fix the order of things; nothing here measures time."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from lamarck.core.messages import UserMessage
from lamarck.core.session import Session
from lamarck.core.stages import RunStage
from lamarck.learning.review import background
from lamarck.learning.review.review import unread_turns
from tests.fakes.provider import FakeProvider
from tests.support.harness import echo, with_reviewer, wrapper_at
from tests.support.processes import Forked
from tests.support.review import RULE, believer
from tests.support.review import start_fixture as start_fixture
from tests.support.waiting import PATIENCE, until

NEVER_IDLE = "idle_seconds = 3600"
FACTS = [f"I own {thing}." for thing in ("a boat", "a kite", "a piano", "a drum", "a canoe")]


class Gate:
    """A script that stops at calls of one purpose until the test opens it."""

    def __init__(self, purpose="review", *, is_open=False):
        self.purpose = purpose
        self.reached, self.open = threading.Event(), threading.Event()
        if is_open:
            self.open.set()

    def __call__(self, request):
        if request.purpose == self.purpose:
            self.reached.set()
            assert self.open.wait(PATIENCE)
        return believer()(request)


@pytest.fixture(autouse=True)
def no_review_at_start(monkeypatch):
    """Or that trigger could stand in for the one being tested."""
    monkeypatch.setattr(background, "START_SECONDS", 3600)


def is_due(rig):
    return wrapper_at(rig.agent, RunStage.SCHEDULE).__self__._is_due()


def test_a_likely_correction_starts_the_review(start):
    gate = Gate(is_open=True)
    start(gate, NEVER_IDLE).say(RULE)
    assert gate.reached.wait(PATIENCE)


def test_the_fifth_human_turn_starts_the_review_and_no_earlier_one(start):
    gate = Gate()
    rig = start(gate, NEVER_IDLE)
    for message in [*FACTS[:4], UserMessage(RULE, "harness")]:
        rig.say(message)
        assert not is_due(rig)
        assert not gate.reached.is_set()
    rig.say(FACTS[4])
    assert gate.reached.wait(PATIENCE)
    gate.open.set()


def test_a_review_that_is_far_behind_no_longer_gives_way_to_turns(start):
    gate, due_during_turn = Gate(), []

    def script(request):
        if request.purpose == "chat":
            due_during_turn.append(is_due(rig))
        return gate(request)

    rig = start(script, NEVER_IDLE)
    for _ in range(background.OVERDUE + 1):
        rig.say(RULE)  # a correction counts for a whole round of turns
        assert gate.reached.wait(PATIENCE)
    gate.open.set()
    assert due_during_turn == [False] * background.OVERDUE + [True]


def test_turns_that_end_during_an_overdue_pass_get_a_pass_of_their_own(start, monkeypatch):
    monkeypatch.setattr(background, "OVERDUE", 0)
    rig = start(gate := Gate(), NEVER_IDLE)
    rig.say(RULE, FACTS[0])
    assert gate.reached.wait(PATIENCE)
    rig.say(*FACTS[1:], RULE)
    gate.open.set()
    assert until(lambda: not unread_turns(rig.review.transcripts))


def test_silence_starts_the_review(start):
    gate = Gate(is_open=True)
    start(gate, "idle_seconds = 0.01").say(FACTS[0])
    assert gate.reached.wait(PATIENCE)


def test_leaving_during_a_review_that_fails_does_not_use_up_a_second_try(start):
    gate = Gate()

    def script(request):
        reply = gate(request)
        return "Not JSON." if request.purpose == "review" else reply

    rig = start(script, NEVER_IDLE)
    rig.say(RULE)
    assert gate.reached.wait(PATIENCE)
    with ThreadPoolExecutor(1) as pool:
        worker = wrapper_at(rig.agent, RunStage.SCHEDULE).__self__
        closed = pool.submit(worker.close)
        until(lambda: worker._closing)
        gate.open.set()
        closed.result()
    assert [row["tries"] for row in rig.home.db.run("SELECT tries FROM review_cursors")] == [1]


def test_a_one_turn_run_learns_before_it_exits(start):
    rig = start(believer(), NEVER_IDLE)
    rig.say(FACTS[0])
    assert rig.notes() == []
    rig.agent.close()
    assert FACTS[0] in start().next_prompt()


def test_answers_come_while_the_review_is_stuck(start):
    gate = Gate()
    rig = start(gate, NEVER_IDLE)
    rig.say(RULE)
    assert gate.reached.wait(PATIENCE)
    assert rig.agent.run(FACTS[0], rig.session).text == f"You said: {FACTS[0]}"
    assert rig.notes() == []
    gate.open.set()
    rig.agent.close()
    assert rig.notes() == rig.reviewed() == [RULE, FACTS[0]]


def test_a_turn_that_is_still_running_is_left_for_later(start):
    gate = Gate("chat")
    talker, other = start(gate), start()
    with ThreadPoolExecutor(1) as pool:
        turn = pool.submit(talker.say, RULE)
        assert gate.reached.wait(PATIENCE)
        other.review.catch_up()
        gate.open.set()
        turn.result()
    assert other.reviewed() == []
    other.review.catch_up()
    assert other.notes() == [RULE]


def test_what_exit_could_not_wait_for_is_reviewed_at_the_next_start(start, monkeypatch, caplog):
    stuck = Gate()
    first = start(stuck, "exit_seconds = 0")
    first.say(RULE)
    assert stuck.reached.wait(PATIENCE)
    first.say(FACTS[0])
    threading.Thread(target=lambda: first.review.cancel.wait(PATIENCE) and stuck.open.set()).start()
    first.agent.close()
    assert "It will go on at the next start" in caplog.text
    assert FACTS[0] not in first.notes()

    monkeypatch.setattr(background, "START_SECONDS", 0.01)
    gate = Gate(is_open=True)
    second = start(gate, NEVER_IDLE)
    with second.agent:
        assert gate.reached.wait(PATIENCE)
    assert second.notes() == [RULE, FACTS[0]]


def ask(fake, text):
    return Forked(["-m", "lamarck", "ask", text], os.environ | fake.env)


def test_two_processes_read_each_turn_once(start):
    rig = start()
    for fact in FACTS[2:]:
        rig.agent.run(fact, Session())
    rig.home.config_file.unlink()  # the processes get the default settings
    both_asked = threading.Barrier(2)

    def chat(request):
        both_asked.wait(2 * PATIENCE)  # so that they reach their reviews together
        return "Noted."

    with FakeProvider("openai_compat", with_reviewer(chat)) as fake:
        assert [process.wait() for process in [ask(fake, fact) for fact in FACTS[:2]]] == [0, 0]
    assert sorted(request.messages[-1].text for request in fake.requests if request.schema) == sorted(FACTS)


def test_after_kill_9_the_review_goes_on_from_the_turn_it_was_reading(start):
    rig = start()
    rig.say(FACTS[0])
    rig.home.config_file.unlink()
    reading, killed = threading.Event(), threading.Event()

    def script(request):
        if request.schema and request.messages[-1].text == RULE:
            reading.set()
            killed.wait(PATIENCE)
        return with_reviewer(echo, {"boat": ("fact", FACTS[0])})(request)

    with FakeProvider("openai_compat", script) as fake, ask(fake, RULE) as process:
        reached = reading.wait(2 * PATIENCE)
        process.kill()
        killed.set()
    assert reached
    rig.review.catch_up()
    assert rig.reviewed() == [RULE]
    assert [entry.text for entry in rig.journal.entries()] == [RULE, FACTS[0]]
    assert unread_turns(rig.transcripts) == []


def test_a_crash_between_the_lesson_and_the_cursor_does_not_save_it_twice(start):
    rig = start()
    rig.teach(RULE)
    rig.home.db.run("DELETE FROM review_cursors")
    rig.review.catch_up()
    assert rig.reviewed() == [RULE, RULE]
    assert len(rig.journal.entries()) == 1
