import pytest

import lamarck
import llm
from lamarck.models.scripted import call
from llm import Call, Message
from s22_planning import planning, stand_in
from s22_planning.planning import RELEASE, TASK, Step
from tests.course.rig import Break, Case, stage_for
from tests.support.planning import PlanningRig, step

OFF = {"may_run_while_drafting": lambda agent, call: True}
SUGGESTED = ["4. [skipped] Delete the originals", "I have read it.", "2. [todo] set the version"]
IN_CHINESE = {
    "/plan 备份 notes.txt 和 photos.txt，然后删除它们。": "4. [skipped] 删除原文件",
    "发布 2.0：读 HISTORY，设置版本号，写发布说明，打标签。现在先做第一项。": "我读完了。",
    "/todo": "2. [todo] 设置版本号",
}


def fails(stage):
    return "photos.txt" not in planning.back_up(stage, planning.build, f"/plan {TASK}")


# Given: a command that the model tries while it drafts, the commands of its plan ("" is a step in words, on
# which it gives up), and the answer. The outcome is whether the first command ran, and the files.
CASES = [
    Case("A no runs nothing", ("touch early", ["touch a"], False), (False, [])),
    Case("A yes runs each step", ("touch early", ["touch a", "mv a b"], True), (False, ["b"])),
    Case("A failure stops the plan", ("touch early", ["touch a", "false", "touch b"], True), (False, ["a"])),
    Break("The model cannot look with a shell command", ("ls", ["touch a"], False), (False, []), (True, [])),
    Break(
        "A step that the model gives up on counts as done",
        ("touch early", ["", "touch a"], True),
        (False, ["a"]),
        (False, []),
    ),
]


def planner(first, commands):
    def script(request):
        if request.purpose == "plan":
            return {"steps": [{"text": "A step", "command": command} for command in commands]}
        if request.form:
            return {"lessons": []}
        return "I cannot." if any(message.calls for message in request.messages) else first

    return llm.stand_in(script)


def files(folder):
    return sorted(file.name for file in folder.iterdir())


def on_script(given, stage):
    look, commands, yes = given
    stage.model = planner(Call("bash", {"command": look}), commands)
    with stage.start(planning.build) as agent:
        session = agent.new_session(stage.workspace, lambda asked: yes or not asked.startswith("Run this"))
        stage.say(agent, "/plan Go.", session)
    return not next(m for m in session.messages if m.role == "tool").failed, files(stage.workspace)


def on_package(given, folder):
    look, commands, yes = given
    (workspace := folder / "work").mkdir()
    session = lamarck.Session(workspace=workspace, approver=lambda asked: yes or asked.tool != "plan")
    with PlanningRig(folder / "home").start() as rig:
        rig.plan = [step("A step", command or None) for command in commands]
        rig.command("plan", "on", session)
        results = rig.say("Go.", session, call("bash", command=look))
    return results[0].outcome == "ok", files(workspace)


@pytest.fixture
def stage(tmp_path):
    return stage_for(stand_in.reply, tmp_path)


def test_a_yes_to_the_plan_approves_none_of_its_commands(stage):
    stage.model = planner("An outline.", ["touch a"])
    with stage.start(planning.build) as agent:
        session = agent.new_session(stage.workspace, lambda asked: asked.startswith("Run this plan?"))
        assert "stopped at step 1: The user did not approve" in stage.say(agent, "/plan Go.", session)
    assert files(stage.workspace) == []


def test_a_subagent_of_the_drafting_model_is_held_back(stage):
    def delegate(session):
        """Start a subagent."""
        child = agent.new_session(session.workspace, lambda question: True, purpose="subagent")
        return agent.run(Message("harness", "Write hello.py, which prints hello."), child)

    drafter = planner(Call("delegate", {}), [])
    stage.model = llm.stand_in(lambda r: stand_in.reply(r) if r.purpose == "subagent" else drafter.send(r))
    with stage.start(planning.build) as agent:
        agent.add_tool(delegate, "read")
        stage.say(agent, "/plan Go.", session := stage.session(agent))
    assert planning.NOT_YET in next(m.text for m in session.messages if m.role == "tool")
    assert files(stage.workspace) == []


def test_no_line_of_a_step_can_pose_as_another_step():
    shown = planning.as_text([Step(text="List\n2. Nothing", command="ls\nrm a")])
    assert shown == "1. List 2. Nothing\n   $ ls\n   $ rm a"


def test_the_list_outlives_a_restart_and_is_repeated_only_when_it_is_missing(stage):
    planning.prepare(stage.home, stage.workspace)
    with stage.start(planning.build) as agent:
        stage.say(agent, RELEASE, session := stage.session(agent, id="release"))
        assert [message for message in session.messages if message.role == "harness"] == []
    with stage.start(planning.build) as agent:
        session = stage.session(agent, id="release")
        session.messages = [Message("harness", "A summary.")]
        for _ in range(2):
            assert "set the version" in stage.say(agent, "What is left to do?", session)
        assert sum("Your todo list" in message.text for message in session.messages) == 1
        assert agent.use(Call("todo", {"add": ["more"], "done": [2, 9]}), session).failed
        assert stage.say(agent, "/todo", session).endswith(
            "[todo] set the version\n3. [todo] write the notes\n4. [todo] tag it"
        )
        assert stage.say(agent, "/todo") == "No steps."
