import signal
import threading

import pytest

import lamarck
import llm
from llm import Call, ModelError
from s01_agent_loop.agent_loop import memory_file
from s16_agent_teams import agent_teams, stand_in
from tests.course.rig import Break, Case, stage_for
from tests.support import subagents as subagent_steps

OFF = {"install": lambda agent: None}
SUGGESTED = ["billing.log has 20 errors.", "mail.log has 4 errors.", "Wrote hello.py."]
IN_CHINESE = {
    "统计 api.log、billing.log 和 mail.log 里的错误数。": "billing.log 里有 20 个错误。",
    "让编排者统计 api.log 和 mail.log 里的错误数。": "mail.log 里有 4 个错误。",
    "让子智能体写一个 hello.py，打印 hello。": "Wrote hello.py.",
}


def fails(stage):
    agent_teams.prepare(stage.home, stage.workspace)
    return agent_teams.count_errors(stage, agent_teams.build) > 1_000


READ = ("read_file", {"path": "a.log"})
WRITE = ("write_file", {"path": "b.txt", "content": "made by a subagent"})
DEEPER = ("delegate", {})
RULE = "Never read mail.log."
# Given: the subagent's role, its one call, the user's answer to questions, and where to look for which text.
CASES = [
    Case("The subagent reads the log", ("leaf", READ, False, "subagents", "disk is full"), True),
    Case("The parent does not", ("leaf", READ, False, "parent", "disk is full"), False),
    Case("An approved write happens", ("leaf", WRITE, True, "files", "b.txt"), True),
    Case("A refused write does not", ("leaf", WRITE, False, "files", "b.txt"), False),
    Case("An orchestrator delegates", ("orchestrator", DEEPER, False, "goals", "Deeper."), True),
    Case("A leaf cannot", ("leaf", DEEPER, False, "goals", "Deeper."), False),
    Break("A false report is believed", ("leaf", WRITE, False, "parent", "write_file"), False, True),
    Break(
        "A rule from this conversation is left behind", ("leaf", READ, False, "subagents", RULE), False, True
    ),
]


def found(given, session, requests, workspace):
    places = {
        "parent": [message.text for message in session.messages],
        "subagents": [text for r in requests for text in (r.system, *(m.text for m in r.messages))],
        "goals": [request.messages[0].text for request in requests],
        "files": [file.name for file in workspace.iterdir()],
    }
    return given[4] in "\n".join(places[given[3]])


def on_script(given, stage):
    role, (name, arguments), answer, _, _ = given
    requests = []

    def script(request):
        said, results = llm.this_turn(request)
        if request.form:
            return {"lessons": []}
        if request.purpose == "subagent":
            requests.append(request)
        if said == "Delegate." and not results:
            return Call("delegate", {"goals": ["Go."], "role": role})
        return Call(name, arguments or {"goals": ["Deeper."]}) if said == "Go." and not results else "Done."

    stage.model = llm.stand_in(script)
    (stage.workspace / "a.log").write_text("disk is full")
    with stage.start(agent_teams.build) as agent:
        session = agent.new_session(stage.workspace, lambda question: answer)
        stage.say(agent, RULE, session)
        stage.say(agent, "Delegate.", session)
    return found(given, session, requests, stage.workspace)


def on_package(given, folder):
    role, (name, arguments), answer, _, _ = given
    wanted = (
        subagent_steps.call(name, **arguments)
        if arguments
        else subagent_steps.call("delegate_task", tasks=["Deeper."])
    )
    model = lamarck.ScriptedModel(
        subagent_steps.leading(
            lambda request: wanted if [m.text for m in request.messages] == ["Go."] else "Done."
        )
    )
    for name in ("home", "work"):
        (folder / name).mkdir()
    (folder / "home" / "config.toml").write_text("[team]\nmax_depth = 2\n[review]\nenabled = false\n")
    (folder / "work" / "a.log").write_text("disk is full")
    session = lamarck.Session(workspace=folder / "work", approver=lambda question: answer)
    with lamarck.open_agent(folder / "home", model=model) as agent:
        agent.run(RULE, session)
        agent.run(subagent_steps.order("Go.", role=role), session)
    return found(given, session, list(filter(subagent_steps.is_helper, model.requests)), folder / "work")


@pytest.fixture
def stage(tmp_path):
    return stage_for(stand_in.reply, tmp_path)


def delegate(stage, script, goals):
    stage.model = llm.stand_in(script)
    with stage.start(agent_teams.build) as agent:
        return agent.use(Call("delegate", {"goals": goals}), stage.session(agent))


def test_a_goal_is_not_learned_but_the_same_words_from_the_user_are(stage):
    with stage.start(agent_teams.build) as agent:
        agent.use(Call("delegate", {"goals": [RULE]}), stage.session(agent))
        agent.wait()
        assert not memory_file(agent).exists()
        stage.say(agent, RULE)
        assert RULE in agent_teams.new_subagent(agent, stage.session(agent), "leaf").system


def test_a_later_chapters_tool_that_changes_something_is_not_handed_down(stage):
    def schedule(session, task: str):
        return "Scheduled."

    with stage.start(agent_teams.build) as agent:
        agent.add_tool(schedule, "write")
        subagent = agent_teams.new_subagent(agent, stage.session(agent), "orchestrator")
        assert agent.use(Call("schedule", {"task": "x"}), subagent).failed


def test_subagents_run_together_and_one_failure_keeps_the_other_reports_in_order(stage):
    together = threading.Barrier(3, timeout=60)

    def script(request):
        together.wait()
        if request.messages[0].text == "b":
            raise ModelError("Overloaded.")
        return request.messages[0].text.upper()

    reports = delegate(stage, script, ["a", "b", "c"]).text
    assert reports == "Report 1: A\nReport 2: Failed: Overloaded.\nReport 3: C"


def test_a_subagent_that_never_ends_is_stopped(stage):
    assert "stopped after 15 steps" in delegate(stage, lambda r: Call("read_file", {"path": "."}), ["a"]).text


@pytest.mark.parametrize("goals", [[], [" "], ["a"] * 6])
def test_bad_goals_start_nothing(stage, goals):
    assert delegate(stage, pytest.fail, goals).failed


def test_after_ctrl_c_a_subagent_makes_no_further_call(stage, monkeypatch):
    def script(request):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        assert subagent.stop.wait(60)
        return Call(*WRITE)

    stage.model = llm.stand_in(script)
    with stage.start(agent_teams.build) as agent:
        subagent = agent_teams.new_subagent(agent, stage.session(agent), "leaf")
        ended = threading.Event()
        run = agent_teams.run_subagent

        def run_and_signal(*arguments):
            try:
                return run(*arguments)
            finally:
                ended.set()

        monkeypatch.setattr(agent_teams, "run_subagent", run_and_signal)
        with pytest.raises(KeyboardInterrupt):
            agent_teams.run_team(agent, [subagent], ["Go."])
        assert ended.wait(60)
    assert [call.name for call in subagent.messages[-1].calls] == ["write_file"]
    assert list(stage.workspace.iterdir()) == []
