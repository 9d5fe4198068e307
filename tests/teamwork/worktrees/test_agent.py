"""Worktrees as the agent and its user meet them: helpers, tools, the command and the flag."""
# ruff: noqa: F811

import json
import re
import threading
from dataclasses import replace

import pytest

from lamarck.core.errors import LamarckError
from lamarck.core.gate import read_only
from lamarck.core.messages import ToolResult
from lamarck.knowledge.memory.memory import layered
from lamarck.models.scripted import ScriptedModel, call
from lamarck.teamwork.subagents.tasks import Task
from tests.support.git import commit, git, repo  # noqa: F401
from tests.support.harness import calls_then
from tests.support.in_process import command, talking_to  # noqa: F401
from tests.support.rig import assembled

pytestmark = pytest.mark.usefixtures("repo")
ISOLATED = {"worktree": True}


@pytest.fixture
def build(home):
    def build(script):
        home.config_file.write_text("[review]\nenabled = false\n")
        parts = assembled(home, ScriptedModel(script))
        built.append(parts.agent)
        return parts, parts.worktrees

    built = []
    yield build
    for agent in built:
        agent.close()


def results(session):
    return [message for message in session.messages if isinstance(message, ToolResult)]


def test_two_helpers_write_one_file_at_once_and_the_parent_merges_one(build, session, workspace, home):
    together, asked = threading.Barrier(2, timeout=120), []
    parent = calls_then(
        call("delegate_task", tasks=[{"goal": "Write a.txt", **ISOLATED}] * 2),
        call("grep", pattern="helper"),
        call("use_tool", name="worktree_merge", arguments={"name": "write-a-txt"}),
        call("use_tool", name="worktree_merge", arguments={"name": "write-a-txt-2"}),
    )

    def script(request):
        if "You are a subagent" not in request.system:
            return parent(request)
        if isinstance(request.messages[-1], ToolResult):
            return "Written."
        return call("write_file", path="a.txt", content=f"helper {together.wait()}\n")

    parts, trees = build(script)
    session.approver = lambda approval: not asked.append(approval)
    parts.agent.run("Go", session)
    reports, found, first, second = results(session)
    assert "in the worktree write-a-txt," in reports.text and "write-a-txt-2," in reports.text
    assert found.text.startswith("No matches"), "the copies are not part of the parent's folder"
    assert first.text == "Merged write-a-txt into main. Its worktree is removed."
    assert second.outcome == "error" and "conflicts with main in a.txt" in second.text
    [left] = trees.all(workspace)
    assert {(f / "a.txt").read_text() for f in (workspace, left.folder)} == {"helper 0\n", "helper 1\n"}
    assert "+helper" in asked[-1].preview
    assert layered(home, replace(session, workspace=left.workspace)) == layered(home, session)


def test_a_running_helper_is_not_cleaned_away_and_a_failed_one_keeps_its_work(build, session, workspace):
    def script(request):
        if not isinstance(request.messages[-1], ToolResult):
            cleaned.append(trees.clean(workspace))
            return call("write_file", path="half.txt", content="half")
        raise LamarckError("The provider is down.")

    (parts, trees), cleaned = build(script), []
    (workspace / "draft.txt").write_text("mine")
    report = parts.team.run(Task("Try", options=ISOLATED), session)
    assert cleaned == [{"try": ["in use"]}]
    assert report.stop == "error" and "not in the worktree: draft.txt" in report.notes[1]
    assert git(workspace, "show", "lamarck/try:half.txt") == "half"


def test_an_idle_helper_leaves_nothing_and_none_runs_outside_a_repository(
    build, session, workspace, tmp_path
):
    parts, trees = build(lambda request: "Nothing to do.")
    assert parts.team.run(Task("看一看", options=ISOLATED), session).notes == ["It changed no file."]
    assert trees.all(workspace) == []
    report = parts.team.run(Task("Look", options=ISOLATED, workspace=tmp_path), session)
    assert "git init" in report.error and len(parts.agent.model.requests) == 1


def test_a_read_only_run_makes_no_worktree(build, session, workspace):
    parts, _ = build(calls_then(call("delegate_task", tasks=[{"goal": "Look", **ISOLATED}])))
    parts.agent.limits.append(read_only)
    parts.agent.run("Go", session)
    assert results(session)[0].outcome == "refused" and not (workspace / ".worktrees").exists()


def test_a_model_in_a_worktree_cannot_merge_into_your_checkout(build, session, workspace):
    parts, trees = build(calls_then(call("use_tool", name="worktree_merge", arguments={"name": "own"})))
    session.workspace = trees.create(workspace, "own").workspace
    (session.workspace / "b.txt").write_text("b")
    parts.agent.run("Go", session)
    assert results(session)[0].outcome == "refused" and not (workspace / "b.txt").exists()
    slash = parts.agent.commands["worktree"].run
    assert slash("", session) == "own (from main): uncommitted: b.txt"
    with pytest.raises(LamarckError, match="merge"):
        slash("merge", session)


def test_the_flag_isolates_a_conversation_and_a_resumed_one_returns(command, talking_to, workspace):
    talking_to(calls_then(call("bash", command="printf 'x\\r\\n' >> log.txt")))
    _, said = command("chat", "--worktree", "--yes", "--session", "My fix", stdin="Go\n/new\nGo\n")
    other = re.search(r"To carry on: lamarck --worktree --session (\w+)", said)[1]
    for name in ("My fix", other):
        command("ask", "--worktree", "--yes", "--session", name, "Again")
    [row] = json.loads(command("worktree", "list", "--json")[0])
    assert row["uncommitted"] == ["log.txt"] and not row["in_use"] and not (workspace / "log.txt").exists()
    assert f"lamarck worktree merge {row['name']}" in said
    assert command("worktree", "diff", row["name"])[0].count("+x\r\n") == 4

    command("worktree", "keep", row["name"])
    assert "stays (kept)" in command("worktree", "merge", row["name"])[0]
    assert (workspace / "log.txt").read_bytes() == b"x\r\n" * 4
    assert "stays (kept)" in command("worktree", "clean")[0]
    command("worktree", "discard", row["name"])
    assert "It has: none" in command("worktree", "diff", row["name"], code=1)[1]


def test_the_flag_cleans_up_after_a_question_and_refuses_a_plain_folder(command, talking_to, workspace):
    fake = talking_to(lambda request: "Four.")
    assert "is removed" in command("ask", "--worktree", "2 + 2?")[1]
    assert git(workspace, "branch", "--format=%(refname:short)") == "main"
    said = command("ask", "--worktree", "--workspace", workspace.parent, "2 + 2?", code=1)[1]
    assert "git init" in said and len(fake.requests) == 1
