"""A step is judged by its goal, and a plan can be revised."""

import sys

import pytest

from lamarck.insights.traces import Traces
from lamarck.learning.context.interjections import declined_with
from lamarck.models.scripted import call
from tests.support import planning
from tests.support.extension import needs_sandbox
from tests.support.planning import step

rig = planning.rig
LATER = [step("Two", "echo 2 >> log"), step("Three", "echo 3 >> log")]


def todo(*steps):
    return call("todo", steps=list(steps))


def done(number):
    return [todo({"id": number, "state": "done"}), "Did it."]


@pytest.fixture
def asked(rig, session):
    """The plans that were put to the person, who says yes to everything."""
    rig.command("plan", "on", session)
    plans = []
    session.approver = lambda question: not (question.tool == "plan" and plans.append(question))
    return plans


def outcome(rig):
    return Traces(rig.home).newest(1)[0].outcome


@pytest.mark.parametrize("declared", [True, False])
def test_a_test_that_is_meant_to_fail_does_not_stop_the_plan(rig, session, asked, declared):
    check = "grep fixed code || { echo 1 failed; exit 1; }"
    rig.plan = [step("See it fail", check, should_fail=declared), step("Fix it"), step("See it pass", check)]
    rig.reached = lambda question: "See it fail" in question and "1 failed" in question
    rig.say("Go.", session, "An outline.", call("write_file", path="code", content="fixed"), *done(2))
    assert rig.result.text.startswith("The plan is done.") and outcome(rig) == "ok"
    assert len(asked) == len(rig.sent("judge_step")) == 1
    assert ("1. See it fail (meant to fail)" in asked[0].preview) == declared


def test_a_step_in_words_may_end_with_the_failure_that_it_was_for(rig, session, asked):
    rig.plan, rig.reached = [step("Add a failing test"), LATER[0]], lambda question: "exit code 1" in question
    rig.say("Go.", session, "An outline.", call("bash", command="false"), *done(1))
    assert rig.result.text.startswith("The plan is done.")
    assert "Did it." not in rig.sent("judge_step")[0].messages[-1].text, "the claim is no evidence"


@pytest.mark.parametrize(("command", "why"), [("true", "meant to fail, and did not"), ("nope", "not found")])
def test_passing_or_failing_to_start_is_not_the_failure_that_was_meant(rig, session, asked, command, why):
    rig.plan = [step("See it fail", command, should_fail=True), *LATER]
    rig.say("Go.", session, "An outline.", *done(1))
    assert "step 1 of 3 failed" in rig.result.text and why in rig.result.text
    assert outcome(rig) == "failed" and not (session.workspace / "log").exists()


def test_the_model_may_put_a_failed_command_right(rig, session, asked):
    rig.plan, rig.reached = [step("Check", "cat code"), LATER[0]], lambda question: "Outcome: ok" in question
    fix = [call("write_file", path="code", content="x"), call("bash", command="cat code")]
    rig.say("Go.", session, "An outline.", *fix, *done(1))
    assert rig.result.text.startswith("The plan is done.") and (session.workspace / "log").exists()


def test_a_revision_is_put_to_the_person_and_steps_that_stay_keep_their_commands(rig, session, asked):
    rig.plan = [step("Try", "false"), *LATER]
    changes = [{"id": 1, "state": "failed"}, {"id": 2, "state": "skipped"}, {"id": 3, "after": [4]}]
    revise = todo(*changes, {"id": 4, "text": "Go another way"})
    rig.say("Go.", session, "An outline.", revise, "It needs another way.", *done(2))
    assert asked[1].preview.startswith("2. Go another way\n3. Three\n   $ echo 3") and asked[1].reason
    assert (session.workspace / "log").read_text() == "3\n"
    assert rig.command("todo", "", session).endswith("[!] 1. Try\n[x] 2. Go another way\n[x] 3. Three")


def test_a_declined_revision_runs_neither_the_new_steps_nor_the_old(rig, session, asked):
    rig.plan, session.approver = [step("Look"), *LATER], lambda question: "revised" not in question.reason
    rig.say("Go.", session, "An outline.", todo({"id": 2, "text": "Something else"}), *done(1))
    assert "where the model revised it. That was declined" in rig.result.text
    assert rig.command("todo", "", session).endswith("[x] 1. Look\n[-] 2. Two\n[-] 3. Three")
    assert outcome(rig) == "failed" and not (session.workspace / "log").exists()


def test_ticking_a_later_step_neither_revises_the_plan_nor_skips_the_step(rig, session, asked):
    rig.plan = [step("Look"), LATER[0]]
    rig.say("Go.", session, "An outline.", todo(*({"id": n, "state": "done"} for n in (1, 2))), "Did both.")
    assert len(asked) == 1 and (session.workspace / "log").exists()


def test_words_typed_in_place_of_a_yes_get_a_new_plan_at_once(rig, session, asked):
    def answer(question):
        if "Two" in question.preview:
            rig.plan = LATER[1:]
            raise declined_with("Leave out the first.", session)
        return True

    rig.plan, session.approver = LATER, answer
    rig.say("Go.", session)
    assert (session.workspace / "log").read_text() == "3\n"
    assert planning.said_by("human", session) == ["Go.", "Leave out the first."]


@needs_sandbox
def test_tests_run_while_planning_but_can_write_only_once_it_is_approved(rig, session, asked):
    script = (
        "print('tried')\nopen('made', 'w')\nimport unittest\nclass T(unittest.TestCase):\n  def test(s): pass"
    )
    (session.workspace / "test_it.py").write_text(script)
    command, before = f"{sys.executable} -m unittest", []
    rig.plan = [step("Test", command)]

    def outline(request):
        before.extend(path.name for path in session.workspace.iterdir())
        return "An outline."

    [tried] = rig.say("Go.", session, call("bash", command=command), outline)
    assert "tried" in tried.text and "Read-only file system" in tried.text and before == ["test_it.py"]
    assert asked[0].preview == f"1. Test\n   $ {command}" and (session.workspace / "made").exists()


def test_with_no_sandbox_a_test_waits_for_the_plan(rig, session, asked, monkeypatch):
    monkeypatch.setattr("lamarck.guard.sandbox.sandbox.unavailable", lambda folder=None: "there is none")
    assert rig.say("Go.", session, call("bash", command="pytest"))[0].outcome == "refused"
