"""The worktree of one attempt, and how commits get from a card to those that wait for it.

The fence guards a row in a database, and cannot stop a stale worker from writing files. So every attempt
has a worktree and a branch to itself, and a finished card names one commit. Whatever a stale worker goes on
to do, it does on a branch that nothing points to.
"""

from contextlib import suppress
from pathlib import Path

from lamarck.core.errors import LamarckError
from lamarck.storage.text import first_few
from lamarck.teamwork.kanban.board import Board, Card
from lamarck.teamwork.kanban.worker import CardBlocked
from lamarck.teamwork.worktrees import messages
from lamarck.teamwork.worktrees.git import Repository, as_author, attempt, changes, git
from lamarck.teamwork.worktrees.task_tree import (
    NO_FILTERS,
    NeedsFilter,
    Worktree,
    filtered_by_merge,
)
from lamarck.teamwork.worktrees.task_trees import where_now


def gather(tree: Worktree, board: Board, card: Card, remote: str, write: messages.Writer) -> None:
    """Merge into a new worktree what the cards before this one have made, in any clone of its project."""
    needs = _with_commits(board, card, tree.folder)
    for needed in needs:
        clone = where_now(Path(needed.workspace))
        if remote and not _has(tree.folder, needed.revision):
            git(tree.folder, "fetch", "--no-write-fetch-head", remote, f"refs/heads/{needed.branch}")
        if clone.is_dir() and not _has(tree.folder, needed.revision):
            with suppress(LamarckError):
                git(
                    tree.folder,
                    "fetch",
                    "--no-write-fetch-head",
                    str(Repository.at(clone).store),
                    needed.revision,
                )
        if not _has(tree.folder, needed.revision):
            raise CardBlocked(
                f"The work of card {needed.id}, {needed.branch}, is not in this repository. "
                "If another machine did it, set kanban.remote on both and push that branch."
            )
        if names := filtered_by_merge(tree.folder, needed.revision):
            raise CardBlocked(
                f"In the work of card {needed.id}, {first_few(names)} {NO_FILTERS}. "
                f"Merge {needed.branch} into your own branch, and then retry the card."
            )
        before = tree.repository.tip(tree.branch)
        options = ("--ff", "--no-autostash", "--message", f"Merge card {needed.id}")
        merged = attempt(tree.folder, *as_author(tree.folder), "merge", *options, needed.revision)
        if merged.returncode:
            files = [path for code, path in changes(tree.folder) if "U" in code or code in ("AA", "DD")]
            attempt(tree.folder, "merge", "--abort")
            branches = ", ".join(other.branch for other in needs if other.branch)
            raise CardBlocked(
                f"The work of card {needed.id} does not merge: {first_few(files) or merged.stderr.strip()}. "
                f"No branch was changed. Merge {branches} into your own, and then retry the card."
            )
        if tree.repository.tip(tree.branch) not in (before, needed.revision):  # git has made a merge commit
            message = write(tree, messages.GATHER, f"Merge card {needed.id}\n{needed.title}")
            git(tree.folder, *as_author(tree.folder), "commit", "--amend", "--message", message)


def require_nothing_to_gather(workspace: Path, board: Board, card: Card) -> None:
    """For a card that gets no worktree."""
    for needed in _with_commits(board, card, workspace):
        if (
            _identity(workspace)
            and attempt(workspace, "merge-base", "--is-ancestor", needed.revision, "HEAD").returncode
        ):
            raise CardBlocked(
                f"Nothing in {workspace} is committed, so it gets no worktree to hold the work of card "
                f"{needed.id}. Merge {needed.branch}, and then retry the card."
            )


def seal(tree: Worktree, card: Card, write: messages.Writer, answer: str) -> str:
    """Commit what the worker left. Returns the commit, or nothing if there is no work to hand on."""
    try:
        messages.commit(tree, write, f"Card {card.id}: {card.title}\n{card.body[:1_000]}\n{answer}")
    except NeedsFilter as error:  # another attempt would end the same way
        raise CardBlocked(str(error)) from None
    return tree.repository.tip(tree.branch) if tree.status().unmerged else ""


def publish(tree: Worktree, revision: str, remote: str) -> None:
    git(tree.folder, "push", remote, f"{revision}:refs/heads/{tree.branch}")


def _has(folder: Path, revision: str) -> bool:
    return not attempt(folder, "cat-file", "-e", f"{revision}^{{commit}}").returncode


def _with_commits(board: Board, card: Card, folder: Path) -> list[Card]:
    """The nearest earlier cards that committed to this project. It looks past those that did not."""
    found, waiting, met = [], board.needs(card.id), set()
    while waiting:
        if (needed := waiting.pop(0)).id in met:
            continue
        met.add(needed.id)
        if needed.revision and not _is_another_project(where_now(Path(needed.workspace)), folder):
            found.append(needed)
        else:
            waiting += board.needs(needed.id)
    return found


def _is_another_project(theirs: Path, ours: Path) -> bool:
    """Not if there is no repository at `theirs`, which may be a path on another machine."""
    their_marks = _identity(theirs)
    return bool(their_marks) and their_marks.isdisjoint(_identity(ours))


def _identity(folder: Path) -> set[str]:
    """What clones have in common: a first commit, or, if one is shallow, where it was cloned from."""
    try:
        store = Repository.at(folder).store
        roots = attempt(folder, "rev-list", "--max-parents=0", "HEAD").stdout.split()
        urls = attempt(folder, "config", "--get-regexp", r"^remote\..*\.url$").stdout.splitlines()
    except LamarckError:
        return set()
    places = [str(store), *(line.partition(" ")[2].removeprefix("file://") for line in urls)]
    return {*roots, *(place.removesuffix(".git").rstrip("/") for place in places)}
