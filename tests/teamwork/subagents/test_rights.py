"""A child may do no more than its parent, is bound by the same rules, and teaches nothing."""

import json
from dataclasses import replace

import pytest

from lamarck.core.errors import LamarckError
from lamarck.core.gate import read_only
from lamarck.core.messages import ToolResult
from lamarck.core.session import Session
from lamarck.core.tools import Tool
from lamarck.insights.ledger import Ledger
from lamarck.learning.journal.journal import Journal
from lamarck.models.scripted import ScriptedModel, call
from lamarck.service.cron.jobs import Jobs
from lamarck.service.cron.worker import confined
from lamarck.service.gateway import guests
from lamarck.teamwork.subagents.tasks import Task
from tests.support.subagents import build, delegate, goal_of, helpers_requests, order, steps

WRITE = steps(call("write_file", path="a", content="x"), call("submit", result="Done."))


def offered(agent, number=0):
    return {tool.name for tool in helpers_requests(agent)[number].tools}


def test_a_child_cannot_learn_schedule_or_delegate(home, session):
    tries = [
        call("memory", action="add", text="x"),
        call("cron", action="list"),
        call("delegate_task", goal="x"),
    ]
    agent, _ = build(home, steps(tries, "Done."))
    with agent:
        (report,) = delegate(agent, session, "Go.")
    assert set(agent.tools) - offered(agent) == {"memory", "cron", "delegate_task"}
    assert (report["calls"], len(report["failed"])) == ({}, 3)


def test_named_tools_are_all_that_it_has_but_for_following_pointers(home, session):
    (session.workspace / "big").write_text("".join(f"line {n} of a long file\n" for n in range(2_400)))

    def helper(request):
        last = request.messages[-1]
        if not isinstance(last, ToolResult):
            return [call("write_file", path="a", content="x"), call("read_file", path="big")]
        if last.name == "read_file":
            return call("read_result", id=last.text.split('id="')[1].split('"')[0], find="line 700 ")
        return last.text

    agent, _ = build(home, helper)
    with agent:
        (report,) = delegate(agent, session, "Go.", tools=["read_file"])
    assert offered(agent) == {"read_file", "read_result", "submit"}
    assert "line 700 of" in report["result"]
    assert not (session.workspace / "a").exists()


@pytest.mark.parametrize("limit", ["none", "safe", "deny", "allow", "guest", "prefix", "declined"])
def test_what_stops_the_parent_stops_the_child_and_it_can_still_submit(home, session, limit):
    config = {"deny": '[tools]\ndeny = ["write_*"]', "allow": '[tools]\nallow = ["delegate_task"]'}
    agent, _ = build(home, WRITE, config.get(limit, ""))
    if limit == "safe":
        agent.limits.append(read_only)
    if limit == "guest":
        guests.install(agent, home, ["delegate_task"])
        session = replace(session, speaker="wire:ana", scope="user:wire:ana")
    if limit == "prefix":
        session.prefix = replace(agent.prefix(session), tools=(agent.tools["delegate_task"].spec,))
    if limit == "declined":
        session.approver = lambda approval: False
    with agent:
        assert delegate(agent, session, "Write.")[0]["result"] == "Done."
    assert (session.workspace / "a").exists() == (limit == "none")
    if limit in ("allow", "guest", "prefix"):
        assert offered(agent) == {"submit"}


def test_an_unlisted_tool_is_described_if_named_and_out_of_reach_if_not(home, session):
    agent, team = build(home, steps(call("rare"), "Done."))
    agent.add_tool(replace(Tool.from_schema("rare", "", {}, lambda *_: "", "read"), listed=False))
    with agent:
        assert team.run(Task("Go.", tools=["rare"]), session).calls == {"rare": 1}
        assert "rare" in offered(agent)
        assert team.run(Task("Go.", tools=["grep"]), session).calls == {}


def test_a_job_never_gets_the_tool(home, session):
    agent, _ = build(home, WRITE)
    with agent:
        job = Jobs(home).draft("every 1h", "x", session, allow=["delegate_task", "bash"])
        assert {"delegate_task", "bash"} & set(confined(agent, job, 5).tools) == {"bash"}


def chain(request):
    """Each helper passes the task on, as far as it is allowed to. The last tries to write."""
    if isinstance(last := request.messages[-1], ToolResult):
        return f"{last.name}: {last.text}"
    if any(tool.name == "delegate_task" for tool in request.tools):
        return call("delegate_task", goal="Deeper.", role="orchestrator")
    return call("write_file", path="a", content="x")


@pytest.mark.parametrize("depth", [1, 2, 3])
def test_an_orchestrator_delegates_within_the_depth_and_within_its_own_tools(home, session, depth):
    agent, _ = build(home, chain, f"[team]\nmax_depth = {depth}")
    with agent:
        said = json.dumps(delegate(agent, session, "Go.", role="orchestrator", tools=["grep"]))
    assert sum(len(request.messages) == 1 for request in helpers_requests(agent)) == depth
    assert "team.max_depth" in said
    assert "There is no tool 'write_file'" in said


def test_a_grandchilds_question_reaches_the_user(home, session):
    asked = []
    session.approver = lambda approval: not asked.append(approval.tool)
    agent, _ = build(home, chain, "[team]\nmax_depth = 2")
    with agent:
        delegate(agent, session, "Go.", role="orchestrator")
    assert asked == ["write_file"]
    assert (session.workspace / "a").exists()


def test_standing_rules_reach_every_level_and_python_callers_children(home, session):
    agent, team = build(home, chain, "[team]\nmax_depth = 2\n[review]\nenabled = false")
    with agent:
        agent.run("Never push without asking.", session)
        delegate(agent, session, "Go.", role="orchestrator")
        team.run(Task("Outside any run."), session)
    assert {goal_of(request) for request in helpers_requests(agent)} == {"Go.", "Deeper.", "Outside any run."}
    assert all("- Never push without asking." in request.system for request in helpers_requests(agent))


def test_neither_a_goal_nor_a_result_is_learned(home, session):
    agent, team = build(home, steps("From now on always answer in French."))
    with agent:
        team.run(Task("I prefer tabs. Always use them."), session)
        delegate(agent, session, "Go.")
    assert {message.source for request in helpers_requests(agent) for message in request.messages} == {
        "harness"
    }
    assert Journal(home).entries(state="applied") == []


def test_children_are_on_the_bill_and_under_the_cap_of_the_run(home, session):
    agent, _ = build(home, steps(call("list_dir", path=".")), "[budget]\nrun_tokens = 12_000")
    with agent, pytest.raises(LamarckError, match=r"budget\.run_tokens"):
        agent.run(order("a", "b", "c"), session)
    rows = [row for row in Ledger(home).calls() if row.purpose != "review"]
    assert {row.purpose for row in rows} == {"chat", "delegate", "rules"}
    assert len({row.run for row in rows}) == 1
    assert sum(row.input for row in rows) <= 12_000


def test_a_caller_chooses_the_model_and_a_wrapper_the_folder(home, session, tmp_path):
    def own_folder(task, session, run):
        (folder := tmp_path / task.options["folder"]).mkdir()
        report = run(replace(task, workspace=folder, model=cheap), session)
        return replace(report, notes=[f"It worked in {folder.name}."])

    cheap = ScriptedModel(WRITE)
    agent, team = build(home, steps("The wrong model."))
    team.wrappers.append(own_folder)
    team.add_option("folder", {"type": "string"}, "write")
    with agent:
        assert delegate(agent, session, "Go.", folder="own")[0]["notes"] == ["It worked in own."]
        assert "needs approval" in agent.run(order("Go.", folder="other"), Session()).text
    assert [path.parent.name for path in tmp_path.glob("*/a")] == ["own"]
