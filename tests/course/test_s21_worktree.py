from contextlib import suppress
from pathlib import Path

import pytest

import lamarck
import llm
from llm import Call, ModelError
from s21_worktree import stand_in, worktree
from s21_worktree.worktree import commit, git
from tests.course.rig import Break, Case, stage_for
from tests.support import subagents as subagent_steps

OFF = {"create": lambda workspace: workspace}
SUGGESTED = ["task-2: retries is now 5.", "+timeout = 60", "Merged task-1."]
IN_CHINESE = {
    "让子智能体把 app.ini 里的 timeout 改成 60，retries 改成 5。": "task-2: retries 已改成 5。",
    "/worktree diff task-1": "+timeout = 60",
    "/worktree merge task-1": "Merged task-1.",
}
PORT = "Have a subagent set port to 9000 in app.ini."


def fails(stage):
    worktree.prepare(stage.home, stage.workspace)
    worktree.change_two_lines(stage, worktree.build)
    return "timeout = 30" in (stage.workspace / "app.ini").read_text()


def nothing(top):
    pass


def edit(top):
    (top / "app.ini").write_text("mine")


def edit_and_commit(top):
    edit(top)
    commit(top, "Mine")


def switch(top):
    git(top, "switch", "--create", "release")


# Given: the workspace's place in the repository, the file that a subagent writes, and what the user then does
# before the merge. The outcome is that file's text in the user's folder, and whether a worktree still has it.
CASES = [
    Case("The work is merged and its worktree removed", (".", "app.ini", nothing), ("theirs", False)),
    Case("A conflict changes neither copy", (".", "app.ini", edit_and_commit), ("mine", True)),
    Case("An uncommitted edit is not overwritten", (".", "app.ini", edit), ("mine", True)),
    Break(
        "An ignored file is deleted with its worktree", (".", "a.pdf", nothing), (None, False), (None, True)
    ),
    Break(
        "The work is merged into the wrong branch", (".", "b.txt", switch), ("theirs", False), (None, True)
    ),
    Break("A subfolder cannot be the workspace", ("src", "b.txt", nothing), (None, False), ("theirs", False)),
]


def furnish(top):
    (top / "src").mkdir(parents=True)
    for name, text in {"app.ini": "old", ".gitignore": "*.pdf", "src/a.py": ""}.items():
        (top / name).write_text(text)
    git(top, "init", "--template=")
    commit(top, "Start")


def outcome(top, within, name):
    file, copies = top / within / name, top.glob(f".worktrees/*/{name}")
    return file.read_text() if file.exists() else None, any(copy.read_text() == "theirs" for copy in copies)


def on_script(given, stage):
    within, name, meanwhile = given
    furnish(stage.workspace)
    write = Call("write_file", {"path": name, "content": "theirs"})
    stage.model = llm.stand_in(lambda request: "Done." if request.messages[1:] else write)
    with stage.start(worktree.build) as agent:
        session = agent.new_session(stage.workspace / within, lambda question: True)
        agent.use(Call("delegate_edits", {"goals": ["Go"]}), session)
        meanwhile(stage.workspace)
        with suppress(ChildProcessError, ValueError):
            stage.say(agent, "/worktree merge task-1", session)
    return outcome(stage.workspace, within, name)


def on_package(given, folder):
    within, name, meanwhile = given
    furnish(top := folder / "work")
    write = subagent_steps.call("write_file", path=name, content="theirs")
    model = lamarck.ScriptedModel(
        subagent_steps.leading(
            subagent_steps.steps(subagent_steps.call("read_file", path=name), write, "Done.")
        )
    )
    session = lamarck.Session(workspace=top / within, approver=lambda question: True)
    with lamarck.open_agent(folder / "home", model=model) as agent:
        agent.run(subagent_steps.order("Go", worktree=True), session)
        meanwhile(top)
        with suppress(lamarck.LamarckError):
            agent.commands["worktree"].run("merge go", session)
    return outcome(top, within, name)


@pytest.fixture
def stage(tmp_path):
    stage = stage_for(stand_in.reply, tmp_path)
    worktree.prepare(stage.home, stage.workspace)
    return stage


UNHELPFUL = """[user]
useConfigOnly = true
[commit]
gpgSign = true
[core]
hooksPath = {hooks}
autocrlf = true
safecrlf = true
[merge]
ff = only
verifySignatures = true
autoStash = true
[branch "main"]
mergeOptions = --squash
[status]
showUntrackedFiles = no
[color]
ui = always
[diff]
external = false
noprefix = true
[log]
showSignature = true
"""


def test_the_experiment_prints_the_same_whatever_git_is_set_to_do(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / ".gitconfig").write_text(UNHELPFUL.format(hooks=tmp_path))
    (tmp_path / "pre-commit").write_text("#!/bin/sh\nexit 1\n")
    (tmp_path / "pre-commit").chmod(0o755)
    monkeypatch.setenv("GIT_INDEX_FILE", str(tmp_path / "elsewhere"))
    worktree.experiment(stage := stage_for(stand_in.reply, tmp_path / "stage"))
    readme = Path(worktree.__file__).with_name("README.md").read_text("utf-8")
    assert [part for part in "\n".join(stage.printed).split("\n\n") if part not in readme] == []
    assert not (tmp_path / "elsewhere").exists()


def test_a_repository_that_only_contains_the_workspace_is_never_changed(stage):
    def snapshot():
        return {file: file.read_bytes() for file in (stage.workspace / ".git").rglob("*") if file.is_file()}

    before, inner = snapshot(), stage.workspace / "scratch"
    (inner / ".git").mkdir(parents=True)  # git passes over a .git that is not a repository, too
    with stage.start(worktree.build) as agent:
        session = agent.new_session(inner, lambda question: True)
        assert "top folder of a git repository" in stage.say(agent, PORT, session)
        worktree.prepare(stage.home, inner)
        stage.say(agent, PORT, session)
        assert "Merged" in stage.say(agent, "/worktree merge task-1", session)
    assert snapshot() == before


def test_a_worktree_that_lost_its_git_file_does_not_commit_the_users_edits(stage):
    tree = worktree.create(stage.workspace)
    (tree / ".git").unlink()
    edit(stage.workspace)
    with pytest.raises(ChildProcessError):
        commit(tree, "Oops")
    assert git(stage.workspace, "status", "--porcelain") == " M app.ini"


def test_a_failed_subagents_work_is_committed_and_survives_a_discard(stage):
    def script(request):
        if request.messages[1:]:
            raise ModelError("Overloaded.")
        return Call("write_file", {"path": "half.txt", "content": "half done"})

    stage.model = llm.stand_in(script)
    with stage.start(worktree.build) as agent:
        assert "Failed" in agent.use(Call("delegate_edits", {"goals": ["Go"]}), stage.session(agent)).text
        rescued = stage.say(agent, "/worktree discard task-1").split()[-1]
        assert stage.say(agent, "/worktree") == "There are no worktrees."
    assert git(stage.workspace, "show", f"{rescued}:half.txt") == "half done"


def test_bad_commands_and_uncommitted_work_change_nothing(stage):
    edit(tree := worktree.create(stage.workspace))
    with stage.start(worktree.build) as agent:
        for argument in ("merge", "merge task-9", "discard ..", "discard --force task-1"):
            assert stage.say(agent, f"/worktree {argument}").startswith("Type /worktree")
        for action in ("merge", "discard"):
            assert "uncommitted changes" in stage.say(agent, f"/worktree {action} task-1")
    assert (tree / "app.ini").read_text() == "mine"


def test_a_chinese_file_name_is_readable_in_a_diff_and_in_a_conflict(stage):
    tree = worktree.create(stage.workspace)
    for folder in (tree, stage.workspace):
        (folder / "说明.md").write_text(folder.name)
        commit(folder, "Explain")
    assert "+++ b/说明.md" in worktree.diff(stage.workspace, tree)
    assert worktree.merge(stage.workspace, tree).endswith("conflicts with your branch in 说明.md.")
