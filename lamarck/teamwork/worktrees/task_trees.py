"""A repository's worktrees: making them, finding them and clearing them away.

    with Worktrees(home).use(workspace, "fix-login") as tree:  # made, or found again
        ...  # work in tree.workspace
        tree.commit("Fix the login")
    tree.merge()  # or diff, keep, discard
    tree.tidy()  # removes it only if nothing would be lost

That needs no agent, and any number of threads and processes may do it at once.
"""

import hashlib
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain, count
from pathlib import Path
from typing import Any

from pydantic import Field

from lamarck.core.errors import LamarckError
from lamarck.guard.permissions.rules import PermissionSettings, holding_back
from lamarck.storage.config import Settings
from lamarck.storage.home import Home
from lamarck.storage.safe_git import checkout_of
from lamarck.teamwork.worktrees.environment import furnish
from lamarck.teamwork.worktrees.git import NoRepository, Repository, attempt, branch_at, git
from lamarck.teamwork.worktrees.task_tree import BRANCH, Worktree
from lamarck.tools.workspace import WORKTREES, project_root

NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,59}")  # a folder and a branch on every system, and never an option
INTO = "lamarck-into"  # in the branch's section of .git/config: it is ours, and where its work goes
CACHES = [
    "__pycache__",
    "*.pyc",
    ".*_cache",
    ".hypothesis",
    "*.egg-info",
    ".venv",
    "node_modules",
    ".DS_Store",
]


class WorktreeSettings(Settings):
    table = "worktrees"
    limit: int = Field(100, ge=1, description="The most worktrees that one repository may have.")
    copy_mb: int = Field(
        200,
        ge=0,
        description="Megabytes of git-ignored files copied into a new worktree, besides environments.",
    )
    environment_mb: int = Field(
        2_000,
        ge=0,
        description="Megabytes of `node_modules` and virtual environments copied into a new worktree.",
    )
    disposable: list[str] = Field(
        CACHES, description="Git-ignored files that may be deleted with a worktree in a clean-up."
    )


def name_for(text: str) -> str:
    """A worktree's name, from any text. The same text gives the same name, and other text another."""
    if NAME.fullmatch(text):
        return text
    return f"{slug(text)}-{hashlib.sha256(ascii(text).encode()).hexdigest()[:6]}"


def slug(text: str) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", text[:200].lower())[:4])[:30].strip("-") or "task"


def outside_worktree(workspace: Path) -> Path:
    """The same folder in the project's own checkout. Work that is left for later outlasts a worktree."""
    project = project_root(workspace)
    parts = workspace.resolve().relative_to(project).parts
    if parts[:1] != (WORKTREES,) or (workspace.is_dir() and not _is_ours(workspace)):
        return workspace
    return project.joinpath(*parts[2:])


def where_now(workspace: Path) -> Path:
    return workspace if workspace.is_dir() else outside_worktree(workspace)


def _is_ours(workspace: Path) -> bool:
    """People keep worktrees of their own in a folder of the same name."""
    return attempt(workspace, "branch", "--show-current").stdout.startswith(BRANCH)


class Worktrees:
    def __init__(self, home: Home) -> None:
        self.home = home
        self.settings = home.settings(WorktreeSettings)

    def possible(self, workspace: Path) -> bool:
        """Is there a repository here, with a commit to branch from?"""
        try:
            _start(workspace, Repository.at(workspace))
        except NoRepository:
            return False
        return True

    @contextmanager
    def use(
        self, workspace: Path, name: str, *, fresh: bool = False, bare: bool = False
    ) -> Iterator[Worktree]:
        """The worktree of this name, made if need be, and in use until the block or the process ends.

        With `fresh` it is always a new one, and the name gets a number if it is taken.
        With `bare` it holds only what is committed, and none of the project's environment.
        """
        repository = Repository.at(workspace)
        with ExitStack() as hold:
            with repository.lock:  # or a clean-up could come between making it and holding it
                name = _unused(repository, name) if fresh else name
                tree = self._find(repository, name) or self._branch(repository, name, workspace)
                hold.enter_context(tree.held())
                _check_out(tree)
            if not bare:
                self._furnish(tree, checkout_of(workspace.resolve()))
            yield tree

    def create(self, workspace: Path, name: str) -> Worktree:
        with self.use(workspace, name) as tree:
            return tree

    def find(self, workspace: Path, name: str) -> Worktree | None:
        return self._find(Repository.at(workspace), name)

    def get(self, workspace: Path, name: str) -> Worktree:
        if tree := self.find(workspace, name):
            return tree
        names = ", ".join(tree.name for tree in self.all(workspace)) or "none"
        raise LamarckError(f"There is no worktree {name[:80]!r} in this repository. It has: {names}.")

    def all(self, workspace: Path) -> list[Worktree]:
        return self._all(Repository.at(workspace))

    def survey(self, workspace: Path) -> list[dict[str, Any]]:
        """A row for each worktree, all from one moment."""
        repository = Repository.at(workspace)
        with repository.lock:
            return [
                {"name": tree.name, "branch": tree.branch, "into": tree.into, "folder": str(tree.folder)}
                | vars(status := tree.status())
                | {"state": "; ".join(status.reasons_to_stay()) or "nothing to lose"}
                for tree in self._all(repository)
            ]

    def clean(self, workspace: Path) -> dict[str, list[str]]:
        """Tidy every worktree. Returns why each one stayed: no reasons for one that was removed."""
        repository = Repository.at(workspace)
        with repository.lock:
            return {tree.name: tree.tidy() for tree in self._all(repository)}

    def _furnish(self, tree: Worktree, source: Path) -> None:
        """A rule may name a file by its full path, and then would not cover a copy."""
        if source == tree.folder or tree.status().astray:
            return
        rules = holding_back(self.home.settings(PermissionSettings).rules())
        ruled_out = [
            path for rule in rules for path in rule.existing("read", source / tree.repository.within)
        ]
        withheld = [self.home.lineage[-1], *ruled_out]
        limits = self.settings.copy_mb * 2**20, self.settings.environment_mb * 2**20
        furnish(tree.folder, source, max_bytes=limits[0], max_environment_bytes=limits[1], withheld=withheld)
        tree.drop_exposed_copies()

    def _find(self, repository: Repository, name: str) -> Worktree | None:
        return next((tree for tree in self._all(repository) if tree.name == name), None)

    def _all(self, repository: Repository) -> list[Worktree]:
        marked = attempt(repository.main, "config", "--local", "--get-regexp", rf"\.{INTO}$").stdout
        branches = git(repository.main, "for-each-ref", "--format=%(refname)", f"refs/heads/{BRANCH}").split()
        found = dict(re.findall(rf"(?m)^branch\.{BRANCH}({NAME.pattern})\.{INTO} (.*)$", marked))
        return [
            Worktree(repository, name, into, self.settings.disposable)
            for name, into in sorted(found.items())
            if f"refs/heads/{BRANCH}{name}" in branches
        ]

    def _branch(self, repository: Repository, name: str, workspace: Path) -> Worktree:
        if not NAME.fullmatch(name):
            raise LamarckError(
                f"{name[:80]!r} cannot name a worktree. Use up to 60 lower-case letters, digits, - and _."
            )
        start = _start(workspace, repository)
        if len(self._all(repository)) >= self.settings.limit:
            raise LamarckError(
                f"This repository has {self.settings.limit} worktrees, which is the limit. "
                "Merge or discard some, run `lamarck worktree clean`, or raise worktrees.limit."
            )
        tree = Worktree(repository, name, branch_at(workspace) or "HEAD", self.settings.disposable)
        if repository.tip(tree.branch) or tree.folder.exists():
            raise LamarckError(f"{tree.branch} or {tree.folder} exists, and is not ours. Use another name.")
        git(workspace, "config", f"branch.{tree.branch}.{INTO}", tree.into)  # first: alone, it is harmless
        git(workspace, "branch", "--no-track", tree.branch, start)
        return tree


def _unused(repository: Repository, name: str) -> str:
    names = chain([name], (f"{name}-{number}" for number in count(2)))
    folder = repository.main / WORKTREES
    return next(one for one in names if not repository.tip(BRANCH + one) and not (folder / one).exists())


def _start(workspace: Path, repository: Repository) -> str:
    """The commit that a new worktree holds. Uncommitted changes stay behind."""
    if not (start := attempt(workspace, "rev-parse", "--verify", "--quiet", "HEAD").stdout.strip()):
        raise NoRepository(f"{repository.main} has no commits, and a worktree starts from one. Commit first.")
    if repository.within.parts and not git(workspace, "ls-tree", "HEAD"):
        raise NoRepository(
            f"Nothing in {workspace} is committed, so no worktree would have it. Commit first."
        )
    return start


def _check_out(tree: Worktree) -> None:
    main = tree.repository.main
    if not tree.folder.exists():
        tree.folder.parent.mkdir(exist_ok=True)
        if not (ignore := tree.folder.parent / ".gitignore").exists():
            ignore.write_text("/*\n")  # it hides itself too, so your own .gitignore needs no change
        attempt(main, "worktree", "unlock", str(tree.folder))  # git may remember a folder deleted by hand
        attempt(main, "worktree", "remove", str(tree.folder))
        git(main, "worktree", "add", str(tree.folder), tree.branch)
        tree.leave_out_filtered()
    tree.workspace.mkdir(parents=True, exist_ok=True)
