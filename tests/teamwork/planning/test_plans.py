import io
import json
import logging
import re
import signal

import pytest

from lamarck.__main__ import COMMANDS, MODES, assembly, choose
from lamarck.cli import main
from lamarck.cli.conversation import Conversation
from lamarck.core.errors import Cancelled, LamarckError, ModelError
from lamarck.core.messages import AssistantMessage
from lamarck.core.session import Session
from lamarck.models.scripted import call
from lamarck.service.gateway.gateway import Gateway
from lamarck.teamwork.planning.plans import Planned
from tests.fakes import FakeProvider
from tests.support import planning
from tests.support.gateway import Wire
from tests.support.harness import with_reviewer
from tests.support.planning import said_by, step

rig = planning.rig

WRITE = call("write_file", path="early", content="x")
THREE = [step("One", "echo 1 >> log"), step("Two", "echo 2 >> log"), step("Three", "echo 3 >> log")]


def report(number, state):
    return call("todo", steps=[{"id": number, "state": state}])


def files(session):
    return sorted(path.name for path in session.workspace.iterdir())


@pytest.fixture
def planning(rig, session):
    rig.command("plan", "on", session)
    return rig


def answering(session, verdict):
    asked = []
    session.approver = lambda question: asked.append(question) or verdict(question)
    return asked


def test_nothing_changes_before_approval_even_for_someone_who_approves_every_call(planning, session):
    asked = answering(session, lambda question: question.tool != "plan")
    planning.plan = THREE
    tries = [WRITE, call("bash", command="touch early"), call("memory", action="add", text="I like tea")]
    results = planning.say("I like tea. Go.", session, [*tries, call("list_dir", path=".")])
    assert [result.outcome for result in results] == ["refused", "refused", "refused", "ok"]
    assert [question.tool for question in asked] == ["plan"]
    assert files(session) == []
    assert "declined" in planning.result.text
    planning.say("Leave out the second.", session)
    assert "2. Two" in planning.seen()


def test_a_helper_of_the_drafting_model_is_held_back_and_another_conversation_is_not(planning, session):
    def meanwhile(request):
        planning.lines = [WRITE, "Done.", call("write_file", path="other", content="x"), "Done."]
        planning.agent.child(["write_file"]).run("Write.", session.child())
        planning.agent.run("Write.", Session(workspace=session.workspace, approver=session.approver))
        return "An outline."

    planning.say("Go.", session, meanwhile)
    assert files(session) == ["other"]


def test_approved_commands_run_in_order_as_written_with_no_model_between(planning, session):
    planning.plan = THREE
    planning.say("Go.", session)
    assert (session.workspace / "log").read_text() == "1\n2\n3\n"
    assert [request.purpose for request in planning.model.requests] == ["chat", "plan"]
    assert planning.result.text.startswith("The plan is done.")
    assert planning.command("todo", "", session).startswith("3 of 3 done.")


def test_code_marks_what_the_model_calls_safe_and_the_model_can_only_add(planning, session):
    asked = answering(session, lambda question: False)
    planning.plan = [
        step("Look", "ls"),
        step("Just look", "ls; rm -r photos"),
        step("Look again", "ls", risky=True),
        step("Sort it out"),
        step("Hide\n6. a step", "echo a\n7. b"),
    ]
    planning.say("Go.", session)
    one, two, three, four, five = re.split(r"\n(?=\d\. )", asked[0].preview)
    assert one == "1. Look\n   $ ls"
    assert "ASKS: `rm -r photos`" in two
    assert three.endswith("RISKY: the model says so")
    assert four == "4. Sort it out"
    assert five.startswith("5. Hide 6. a step\n   $ echo a\n   $ 7. b")


def test_a_plan_with_a_step_that_would_be_refused_is_not_begun(rig, session):
    rig.start('[tools]\ndeny = ["bash"]').command("plan", "on", session)
    asked = answering(session, lambda question: True)
    rig.plan = [step("Write"), THREE[0]]
    rig.say("Go.", session, "An outline.", WRITE)
    assert (asked, files(session)) == ([], [])
    assert "REFUSED: the tool bash is switched off" in rig.result.text


def test_a_rule_that_skips_the_question_does_not_hide_the_mark_and_a_denial_ends_the_plan(rig, session):
    rig.start('[permissions]\nallow = ["bash(touch *)"]\ndeny = ["bash(mkdir *)"]').command(
        "plan", "on", session
    )
    rig.plan = [step("Touch", "touch a"), step("Make", "mkdir b")]
    results = rig.say("Go.", session, [call("bash", command="touch a"), call("bash", command="ls")])
    assert [result.outcome for result in results] == ["refused", "ok"]
    assert re.search(r"touch a\n +RISKY: .*not ask again.*mkdir b\n +REFUSED", rig.result.text, re.DOTALL)
    assert files(session) == []


def test_approving_the_plan_does_not_switch_off_the_gate(planning, session):
    asked = answering(session, lambda question: question.tool == "plan")
    (session.workspace / "keep").mkdir()
    planning.plan = [step("Remove", "rm -r keep"), *THREE]
    planning.say("Go.", session)
    assert [question.tool for question in asked] == ["plan", "bash"]
    assert files(session) == ["keep"]
    assert "step 1 of 4 failed" in planning.result.text


def test_with_nobody_to_ask_the_plan_is_shown_and_not_run(planning, session):
    session.approver, planning.plan = None, THREE
    planning.say("Go.", session)
    assert "nobody to ask" in planning.result.text
    assert "$ echo 3 >> log" in planning.result.text
    assert files(session) == []


def test_a_failed_step_stops_the_rest_and_the_summary_says_so(planning, session):
    planning.plan = [THREE[0], step("Break", "echo no disk; exit 3"), THREE[2]]
    planning.say("Go.", session)
    assert (session.workspace / "log").read_text() == "1\n"
    assert "step 2 of 3 failed. The steps after it were not run." in planning.result.text
    assert "[!] 2. Break\n          no disk [exit code 3]\n    [-] 3. Three" in planning.result.text
    assert session.messages[-1] == AssistantMessage(planning.result.text)


def outage(request):
    raise ModelError("auth", "The key has expired.")


@pytest.mark.parametrize(
    ("lines", "why"),
    [
        ([report(1, "failed"), "I cannot."], "I cannot."),
        ([call("read_file", path="gone"), report(1, "done"), "All good!"], "read_file: "),
        ([WRITE, call("list_dir", path="."), report(1, "done"), "All good!"], "declined"),
        (["Hmm.", "Hmm."], "never marked it as done"),
        ([report(1, "done"), AssistantMessage(stop="refusal")], "did not finish"),
        ([outage], "The key has expired."),
    ],
)
def test_a_step_in_words_is_done_only_if_the_model_and_the_record_agree(planning, session, lines, why):
    answering(session, lambda question: question.tool != "write_file")
    planning.plan = [step("Work it out"), THREE[0]]
    planning.say("Go.", session, "An outline.", *lines)
    assert "step 1 of 2 failed" in planning.result.text
    assert why in planning.result.text
    assert files(session) == []


def test_a_step_in_words_may_recover_but_may_not_reword_itself(planning, session):
    planning.plan = [step("Work it out"), THREE[0]]
    lines = [
        call("todo", steps=[{"id": 1, "text": "Something easier"}]),
        call("read_file", path="gone"),
        WRITE,
        "Wrote it.",
        report(1, "done"),
        "Yes.",
    ]
    results = planning.say("Go.", session, "An outline.", *lines)
    assert "only the steps after it" in results[0].text
    assert files(session) == ["early", "log"]
    assert planning.result.text.startswith("The plan is done.")


def test_a_cancel_stops_the_plan_and_the_list_shows_where(planning, session):
    def verdict(question):
        if "rm" in question.preview and question.tool == "bash":
            raise Cancelled
        return True

    answering(session, verdict)
    planning.plan = [THREE[0], step("Remove", "rm -r log"), THREE[2]]
    planning.say("Go.", session)
    assert planning.result.stop == "cancelled"
    assert (session.workspace / "log").read_text() == "1\n"
    assert planning.command("todo", "", session).endswith("[x] 1. One\n[!] 2. Remove\n[-] 3. Three")


def test_a_cancel_between_two_steps_fails_neither(planning, session):
    planning.agent.listeners.append(lambda e: (e.kind, e.phase) == ("tool", "end") and session.cancel.set())
    planning.plan = THREE
    planning.say("Go.", session)
    assert (planning.result.stop, (session.workspace / "log").read_text()) == ("cancelled", "1\n")
    assert "[x] 1. One\n[ ] 2. Two\n" in planning.command("todo", "", session)


def test_ctrl_c_during_the_slash_command_lets_the_turn_stop_where_it_is_safe(rig, session, monkeypatch):
    def interrupted(request):
        signal.raise_signal(signal.SIGINT)
        return "The outline was finished."

    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"/plan Count.\nNever sent.\n")))
    rig.lines, rig.plan = [interrupted], THREE
    with pytest.raises(KeyboardInterrupt):
        Conversation(rig.agent, session, yes=True).run("A test")
    assert session.messages[-1].text == "The outline was finished."
    assert files(session) == []


def test_a_question_is_just_answered_and_too_long_a_plan_is_refused(planning, session):
    planning.say("What is two and two?", session, "Four.")
    assert planning.result.text == "Four."
    planning.plan = THREE * 7
    with pytest.raises(LamarckError, match=r"21 steps.*planning\.max_steps"):
        planning.say("Go.", session)
    assert files(session) == []


def test_the_mode_outlasts_a_restart_and_a_single_plan_does_not_set_it(rig, session):
    rig.plan = THREE
    assert rig.command("plan", "Count to three.", session).startswith("The plan is done.")
    assert rig.say("Go.", session, WRITE)[0].outcome == "ok"
    assert "is on" in rig.command("plan", "", session)
    assert rig.start().say("Go.", session, WRITE)[0].outcome == "refused"
    assert "is off" in rig.command("plan", "", session)


def test_a_rule_plans_without_the_model_and_leaves_the_rest_to_it(planning, session):
    planning.planner.rules.append(lambda text, _: [Planned("Write", WRITE)] if text == "Known." else None)
    planning.say("Known.", session)
    assert (files(session), planning.model.requests) == (["early"], [])
    planning.say("New.", session)
    assert said_by("human", session) == ["Known.", "New."]
    assert planning.model.requests[-1].purpose == "plan"


def test_no_word_of_a_plan_is_learned_as_the_humans(rig, session):
    rig.start(review=True)
    rig.plan = [step("I always want tabs, never spaces.")]
    rig.lines = ["An outline.", report(1, "done")]
    rig.command("plan", "I prefer short answers.", session)
    rig.close()
    assert said_by("human", session) == ["I prefer short answers."]
    learned = "".join(file.read_text() for file in (rig.folder / "memory").glob("*.md"))
    assert "short answers" in learned
    assert "tabs" not in learned


def test_in_a_chat_the_owner_approves_by_number_and_a_guest_has_neither_plan_nor_list(rig, workspace):
    (workspace / "old").mkdir()
    wire, rig.plan = Wire(), [step("Remove", "rm -r old")]
    with Gateway(rig.agent, rig.home, [wire.plug], workspace) as gateway:
        gateway.people.admit("wire:boss", "owner")
        assert wire.ask("ana", "/plan Tidy up.") == "Fine."
        assert "todo" not in [tool.name for tool in rig.model.requests[-1].tools]
        question = wire.ask("boss", "/plan Tidy up.")
        assert "1. Remove" in question
        for _ in ("the plan", "its command"):
            assert (workspace / "old").exists()
            question = wire.ask("boss", re.search(r"/approve \d+", question)[0])
        assert "The plan is done." in question
    assert not (workspace / "old").exists()


def test_the_flag_exits_with_1_after_a_failure_and_the_talk_goes_on(workspace, monkeypatch, capsys):
    def script(request):
        if "steps" in (request.schema or {}).get("properties", ()):
            return {"steps": [THREE[0], step("Work it out"), step("Break", "false"), THREE[2]]}
        return report(2, "done") if "Do step 2" in request.messages[-1].text else "Fine."

    def ask(*arguments):
        argv = ["--workspace", str(workspace), "ask", "--session", "s", *arguments]
        return main.run(COMMANDS, assembly, argv, choose, MODES), capsys.readouterr()

    monkeypatch.setattr("sys.stdin", None)
    monkeypatch.setattr(logging.getLogger("lamarck"), "handlers", [])
    with FakeProvider("anthropic", with_reviewer(script)) as fake:  # the strictest about a history
        for name, value in fake.env.items():
            monkeypatch.setenv(name, value)
        code, printed = ask("--plan", "--yes", "--json", "Go.")
        assert code == 1
        assert "step 3 of 4 failed" in json.loads(printed.out)["text"]
        assert "[>] 2. Work it out" in printed.err
        assert (workspace / "log").read_text() == "1\n"
        code, printed = ask("Why?")
        assert (code, printed.out) == (0, "Fine.\n")
    assert fake.rejected == []
