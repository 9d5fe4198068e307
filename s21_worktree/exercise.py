"""Exercises for chapter 21. Write the two functions, then run this file. It says what is still wrong."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import terminal
from s01_agent_loop.agent_loop import read_text
from s21_worktree import stand_in, worktree
from s21_worktree.worktree import commit, git


def merge(workspace: Path, tree: Path) -> str:
    """Bring the commits of `tree` into `workspace`, remove the worktree, and say what happened.

    If there is a conflict, both folders must stay as they were, and your answer must name the file.
    `worktree.git` raises ChildProcessError when git fails. `worktree.head` and `worktree.remove` will help.
    """
    raise NotImplementedError("merge")


def remove(workspace: Path, tree: Path) -> str:
    """Remove the worktree and its branch, unless it holds an ignored file. Then keep it, and name the file.

    `__pycache__` is no reason to keep it. `git status --porcelain --ignored` starts such lines with "!!".
    """
    raise NotImplementedError("remove")


def write_the_merge(stage: terminal.Stage) -> Iterator[str]:
    """Write the merge"""
    worktree.prepare(stage.home, stage.workspace)
    settings, trees = stage.workspace / "app.ini", stage.workspace / ".worktrees"
    with patch.object(worktree, "merge", merge), stage.start(worktree.build) as agent:
        stage.say(agent, "Have subagents set timeout to 60 and timeout to 90 in app.ini.")
        settings.write_text(settings.read_text().replace("retries = 1", "retries = 5"))
        commit(stage.workspace, "Retry more often")
        answer = ""
        for name in ("task-1", "task-2"):
            with suppress(ChildProcessError):
                answer = stage.say(agent, f"/worktree merge {name}")
    if "timeout = 60" not in read_text(settings) or "retries = 5" not in read_text(settings):
        yield "After the first merge, app.ini must have the subagent's timeout and the user's retries."
    if (trees / "task-1").exists():
        yield "The worktree of task-1 is still there after its merge."
    if git(stage.workspace, "status", "--porcelain"):
        yield "task-2 conflicts with task-1, and your merge left the conflict in the user's own files."
    if not read_text(trees / "task-2" / "app.ini").startswith("timeout = 90"):
        yield "After the conflict, the worktree of task-2 must hold its work, with no conflict markers."
    if "app.ini" not in answer:
        yield "Your answer for task-2 does not name the file that conflicts."


def mend_the_removal(stage: terminal.Stage) -> Iterator[str]:
    """Fix the problem: an ignored file is deleted with its worktree"""
    worktree.prepare(stage.home, stage.workspace)
    (stage.workspace / ".gitignore").write_text("*.pdf\n__pycache__/\n")
    commit(stage.workspace, "Ignore generated files")
    trees = stage.workspace / ".worktrees"
    with patch.object(worktree, "remove", remove), stage.start(worktree.build) as agent:
        stage.say(agent, worktree.TWO_CHANGES)
        (trees / "task-1" / "report.pdf").write_text("An hour of work.")
        (trees / "task-2" / "__pycache__").mkdir()
        (trees / "task-2" / "__pycache__" / "app.pyc").touch()
        answer = stage.say(agent, "/worktree merge task-1")
        stage.say(agent, "/worktree merge task-2")
    if not (trees / "task-1" / "report.pdf").exists() or "report.pdf" not in answer:
        yield "task-1 held report.pdf, which git ignores. Keep the worktree, and name the file."
    if (trees / "task-2").exists() or "task-2" in worktree.task_names(stage.workspace):
        yield "task-2 held only a cache, so its worktree and its branch should be gone."


TASKS = [write_the_merge, mend_the_removal]

if __name__ == "__main__":
    terminal.grade(TASKS, stand_in.reply)
