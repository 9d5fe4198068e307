"""The agent writes the messages of the commits and merges that are made for a task."""
# ruff: noqa: F811

import pytest

from lamarck.core.errors import LamarckError
from lamarck.learning.checks.questions import form
from lamarck.models.scripted import call
from lamarck.teamwork.subagents.tasks import Task
from lamarck.teamwork.worktrees.task_trees import Worktrees
from tests.support.checks import start_fixture  # noqa: F401
from tests.support.git import commit, git, repo  # noqa: F401
from tests.support.harness import calls_then
from tests.support.in_process import command, talking_to  # noqa: F401

pytestmark = pytest.mark.usefixtures("repo")
WORK = calls_then(call("write_file", path="b.txt", content="bee\n"))


def delegate(rig, goal="Write it"):
    rig.team.run(Task(goal, options={"worktree": True}), rig.session())
    return rig.worktrees.all(rig.workspace)[0]


def test_the_model_is_shown_the_conventions_the_log_and_the_change(start, home, workspace):
    def write(request):
        kind = "merge" if "merges these changes into main" in request.messages[-1].text else "feat"
        return {"subject": f"{kind}: add b", "body": "#1 asked for it."}

    (home.root / "memory").mkdir(exist_ok=True)
    (home.root / "memory/USER.md").write_text("- Use conventional commits.\n")
    tree = delegate(rig := start(WORK, commit=write))
    commit(workspace, "c.txt", "meanwhile")
    rig.command("worktree", f"merge {tree.name}")
    assert git(workspace, "log", "-1", "--format=%B", "HEAD^2") == "feat: add b\n\n#1 asked for it."
    assert git(workspace, "log", "-1", "--format=%s") == "merge: add b"
    first, _ = rig.sent("commit")
    assert "Use conventional commits." in first.system
    assert all(words in first.messages[-1].text for words in ("Write a.txt\n", "Write it", "+bee"))


def test_a_message_that_breaks_a_checked_rule_is_written_again(start, workspace):
    def write(request):
        return {"subject": "Add b" + " 🎉" * ("broke" not in request.messages[-1].text), "body": ""}

    def chat(request):
        if "You are a subagent" in request.system:
            return WORK(request)
        is_asked = request.messages[-1].text == "Commit."
        return call("bash", command="git commit -m 'Start 🎉'") if is_asked else "Yes."

    rig = start(
        chat, commit=write, check_form=lambda _: form("forbid", marks=["emoji"], where="commits").model_dump()
    )
    rig.talk("Commit.", "Never use emoji in commit messages.")
    assert git(delegate(rig).folder, "log", "-1", "--format=%s") == "Add b"
    assert len(rig.sent("commit")) == 2


def test_with_no_message_from_the_model_the_goal_is_cut_between_words(start):
    def down(request):
        raise LamarckError("The provider is down.")

    tree = delegate(start(WORK, commit=down), "Make " + "everything " * 9 + "\nand more")
    assert git(tree.folder, "log", "-1", "--format=%B") == "Make" + " everything" * 6 + "…"


def test_the_command_asks_the_model_and_merges_without_one_too(command, talking_to, home, workspace):
    for name in ("one", "two"):
        (Worktrees(home).create(workspace, name).folder / f"{name}.txt").write_text(name)
    command("worktree", "merge", "one")
    talking_to(lambda request: {"subject": "From the model", "body": ""})
    command("worktree", "merge", "two")
    subjects = git(workspace, "log", "--format=%s").split("\n")
    assert sorted(subjects) == ["From the model", "From the model", "Work on one", "Write a.txt"]
