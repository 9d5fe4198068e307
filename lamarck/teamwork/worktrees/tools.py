"""The model's tools for its subagents' worktrees. They reach only work bound for its own branch."""

from collections.abc import Callable

from lamarck.core.errors import Refused
from lamarck.core.messages import Json
from lamarck.core.session import Session
from lamarck.core.tools import Action, Tool
from lamarck.guard.permissions.unasked_git import secret_attributes
from lamarck.teamwork.worktrees import actions
from lamarck.teamwork.worktrees.git import branch_at
from lamarck.teamwork.worktrees.messages import Writer
from lamarck.teamwork.worktrees.task_tree import Worktree
from lamarck.teamwork.worktrees.task_trees import Worktrees
from lamarck.tools.workspace import marker

MAX_DIFF_CHARS = 200_000


def tools(trees: Worktrees, writer_for: Callable[[Session], Writer]) -> list[Tool]:
    def ours(name: str, session: Session) -> Worktree:
        tree = trees.get(session.workspace, name)
        if tree.into != (
            branch_at(session.workspace) or "HEAD"
        ):  # or a subagent could merge into your checkout
            raise Refused(f"{name} belongs to the branch {tree.into}, and you are not working on that one.")
        return tree

    def worktree_list(session: Session) -> str:
        """List the git worktrees of tasks. To make one, give delegate_task a task with "worktree": true."""
        return actions.overview(trees, session.workspace)

    def worktree_diff(name: str, session: Session) -> str:
        """Show what the task in a worktree changed."""
        with secret_attributes() as attributes:
            text = actions.diff(ours(name, session), attributes)
        return (
            text if len(text) <= MAX_DIFF_CHARS else f"{text[:MAX_DIFF_CHARS]}\n{marker('the rest is cut')}"
        )

    def worktree_merge(name: str, session: Session) -> str:
        """Bring a worktree's changes into your folder. A conflict changes nothing."""
        return actions.merge(ours(name, session), writer_for(session))

    def worktree_discard(name: str, session: Session) -> str:
        """Throw a worktree and its changes away."""
        if (tree := ours(name, session)).status().kept:
            raise Refused(f"The user has chosen to keep {name}.")
        return actions.discard(tree)

    def showing(verb: str) -> Action:
        def preview(arguments: Json, session: Session) -> str:
            return f"{verb} {arguments['name']}:\n{actions.diff(ours(arguments['name'], session))}"

        return preview

    return [
        Tool.from_function(worktree_list, "read"),
        Tool.from_function(worktree_diff, "read"),
        Tool.from_function(worktree_merge, "write", preview=showing("Merge")),
        Tool.from_function(worktree_discard, "write", preview=showing("Discard")),
    ]
