"""A git worktree for each task, so that two tasks never edit the same copy of a file.

Every tool takes its folder from the session. So isolating a subagent needs no change to any tool: we give its
session another workspace. `task_trees` makes the worktrees, and `task_tree` brings their work back.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from lamarck.core.agent import Agent, SlashCommand
from lamarck.core.errors import LamarckError
from lamarck.core.session import Session
from lamarck.core.toolbox import Group
from lamarck.core.tools import Tool
from lamarck.guard.secrets import known_secrets, mask
from lamarck.storage.home import Home
from lamarck.teamwork.subagents.delegation import Report, Task, Team
from lamarck.teamwork.worktrees import actions as worktree_actions
from lamarck.teamwork.worktrees.messages import ModelWriter, Writer, commit, from_task
from lamarck.teamwork.worktrees.task_tree import Worktree
from lamarck.teamwork.worktrees.task_trees import Worktrees, WorktreeSettings, slug

__all__ = ["WorktreeSettings", "Worktrees", "install"]

SUMMARY = "Review, merge or discard what subagents did in git worktrees."
KEYWORDS = ("worktree", "worktrees", "工作树")
TOOLS = ("worktree_list", "worktree_diff", "worktree_merge", "worktree_discard")
WAITING = "Its changes are in the worktree {name}, not in your folder. To merge them: find_tools worktrees."


def isolate(
    trees: Worktrees,
    writer_for: Callable[[Session], Writer],
    task: Task,
    session: Session,
    run: Callable[[Task, Session], Report],
) -> Report:
    if not task.options.get("worktree"):
        return run(task, session)
    origin = task.workspace or session.workspace
    try:
        with trees.use(origin, slug(task.goal), fresh=True) as tree:
            warning = tree.left_behind(origin)
            report = run(replace(task, workspace=tree.workspace), session)
            write = writer_for(session) if report.stop == "done" else from_task
            outcome = _put_away(tree, write, task.goal)
    except LamarckError as error:  # never fall back to the shared folder: isolation was asked for
        return Report("error", error=str(error))
    return replace(report, notes=[*report.notes, *filter(None, [outcome, warning])])


def _put_away(tree: Worktree, write: Writer, goal: str) -> str:
    """However the task ended. Half-done work is for someone else to judge, and not for us to drop."""
    try:
        commit(tree, write, goal)
        return WAITING.format(name=tree.name) if tree.tidy() else "It changed no file."
    except LamarckError as error:
        return str(error)


def install(agent: Agent, home: Home, team: Team) -> Worktrees:
    trees, writer_for = Worktrees(home), partial(ModelWriter, agent, home)

    def load() -> list[Tool]:
        from lamarck.teamwork.worktrees.tools import tools

        return tools(trees, writer_for)

    def command(argument: str, session: Session) -> str:
        said = worktree_actions.command(trees, argument, session.workspace, writer_for(session))
        return mask(said, known_secrets(home.env))

    team.add_option("worktree", {"type": "boolean"}, "write")
    team.wrappers.append(partial(isolate, trees, writer_for))
    agent.tools.add_group(Group("worktrees", SUMMARY, KEYWORDS, load, TOOLS))
    agent.commands["worktree"] = SlashCommand("list, diff, merge, keep or discard tasks' worktrees", command)
    return trees
