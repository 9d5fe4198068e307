"""What can be done with a worktree, in words. The command, /worktree and the tools all use these."""

from collections.abc import Callable
from pathlib import Path

from lamarck.core.errors import LamarckError
from lamarck.teamwork.worktrees import messages
from lamarck.teamwork.worktrees.task_tree import Worktree
from lamarck.teamwork.worktrees.task_trees import Worktrees

NONE = "This repository has no worktrees of Lamarck's."


def diff(tree: Worktree, attributes: Path | None = None) -> str:
    """show what a task changed, committed or not"""
    return tree.diff(attributes=attributes) or f"{tree.name} has nothing that {tree.into} lacks."


def merge(tree: Worktree, write: messages.Writer = messages.from_task) -> str:
    """bring a task's work into the branch that it started from, and remove its worktree"""
    merged = messages.merge(tree, write)
    done = f"Merged {tree.name} into {tree.into}." if merged else f"{tree.name} had nothing to merge."
    return f"{done} {fate(tree.tidy())}"


def keep(tree: Worktree) -> str:
    """spare a worktree from clean-ups, even once it is merged"""
    tree.keep()
    return f"{tree.folder} stays until you discard it."


def discard(tree: Worktree) -> str:
    """remove a worktree and its branch, with whatever work they hold"""
    last = tree.discard()[:12]
    return (
        f"Discarded {tree.name}. For about two weeks, `git branch {tree.name} {last}` brings its work back."
    )


ON_ONE: dict[str, Callable[[Worktree], str]] = {act.__name__: act for act in (diff, merge, keep, discard)}


def clean(trees: Worktrees, workspace: Path) -> str:
    return "\n".join(f"{name}: {fate(reasons)}" for name, reasons in trees.clean(workspace).items()) or NONE


def overview(trees: Worktrees, workspace: Path) -> str:
    rows = trees.survey(workspace)
    return "\n".join(f"{row['name']} (from {row['into']}): {row['state']}" for row in rows) or NONE


def command(trees: Worktrees, argument: str, workspace: Path, write: messages.Writer) -> str:
    match argument.split():
        case [] | ["list"]:
            return overview(trees, workspace)
        case ["clean"]:
            return clean(trees, workspace)
        case ["merge", name]:
            return merge(trees.get(workspace, name), write)
        case [action, name] if action in ON_ONE:
            return ON_ONE[action](trees.get(workspace, name))
    raise LamarckError(f"Write /worktree list, /worktree clean, or /worktree {'|'.join(ON_ONE)} NAME.")


def fate(reasons_to_stay: list[str]) -> str:
    return (
        f"Its worktree stays ({'; '.join(reasons_to_stay)})."
        if reasons_to_stay
        else "Its worktree is removed."
    )
