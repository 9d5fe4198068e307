"""One task's worktree: a folder of its own, on a branch of its own, and how its work comes back.

Git holds every fact about it, so any process can ask, and there is no table of ours to fall out of step.
"In use" is a file lock, which the system releases however its holder ends. Nothing here passes `--force`.
"""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from filelock import FileLock, Timeout

from lamarck.core.errors import LamarckError
from lamarck.storage import safe_git
from lamarck.storage.git_filters import filtered
from lamarck.storage.sensitive import is_secret
from lamarck.storage.text import first_few, scrub
from lamarck.teamwork.worktrees.environment import Copies
from lamarck.teamwork.worktrees.git import Checkout, Repository, as_author, attempt, changes, git
from lamarck.tools.workspace import WORKTREES

BRANCH = "lamarck/"
NO_FILTERS = "must go through a git filter, such as Git LFS or git-crypt, and Lamarck runs none"


class InUse(LamarckError):
    """Another task, here or in another process, is working in the worktree."""


class MergeConflict(LamarckError):
    """Both branches changed the same lines. Neither has been touched."""

    def __init__(self, message: str, files: Sequence[str]) -> None:
        super().__init__(message)
        self.files = list(files)


class NeedsFilter(LamarckError):
    """Only the user's own git can do this. Nothing has been stored or checked out."""


@dataclass(frozen=True)
class Status:
    in_use: bool
    kept: bool
    astray: bool  # the folder has left its branch, or is no longer a checkout of this repository
    uncommitted: list[str]
    ignored: list[str]  # files that git does not track, and that are neither caches nor untouched copies
    unmerged: int  # commits

    def reasons_to_stay(self) -> list[str]:
        reasons = {
            "in use": self.in_use,
            "kept": self.kept,
            "off its branch": self.astray,
            f"uncommitted: {first_few(self.uncommitted)}": self.uncommitted,
            f"ignored by git: {first_few(self.ignored)}": self.ignored,
            f"{self.unmerged} unmerged commit{'s' * (self.unmerged > 1)}": self.unmerged,
        }
        return [reason for reason, applies in reasons.items() if applies]


class Worktree:
    def __init__(self, repository: Repository, name: str, into: str, disposable: Sequence[str]) -> None:
        self.repository = repository
        self.name = name
        self.into = into  # the branch that it started from, and goes back to
        self.branch = BRANCH + name
        self.folder = repository.main / WORKTREES / name
        self.workspace = self.folder / repository.within  # start in src/, and the task is in its src/
        self._disposable = disposable
        self._lock = FileLock(repository.store / "lamarck" / f"{name}.use", thread_local=False)

    @contextmanager
    def held(self) -> Iterator[None]:
        """While this lasts, only this object can commit, merge or remove the worktree."""
        with (
            self.repository.lock
        ):  # so that `status`, which takes the lock for an instant, is never in the way
            try:
                self._lock.acquire(timeout=0)
            except Timeout:
                raise InUse(f"The worktree {self.name} is in use. Wait for its task, or stop it.") from None
        try:
            yield
        finally:
            self._lock.release()

    def leave_out_filtered(self) -> None:
        """For a new checkout, which has a pointer or cipher text where such a file should be."""
        if names := filtered(self.folder, "smudge"):
            safe_git.fields(self.folder, "update-index", "--skip-worktree", "-z", "--stdin", given=names)
            for path in (self.folder / name for name in names):
                if not path.is_dir():  # a submodule
                    path.unlink()

    def status(self) -> Status:
        with self.repository.lock, ExitStack() as hold:
            try:
                hold.enter_context(self.held())
                in_use = False
            except InUse:
                in_use = True
            checkout, astray = self._checkout(), self._astray()
            files = self._changes("--ignored=matching") if self.folder.exists() and not astray else []
            copies = Copies.of(self.folder)
            files = [(code, path) for code, path in files if not self._is_copy(code, path, copies)]
            return Status(
                in_use=in_use,
                kept=bool(checkout and checkout.locked),
                astray=astray,
                uncommitted=[path for code, path in files if code != "!!"],
                ignored=[path for code, path in files if code == "!!" and not self._is_cache(path)],
                unmerged=int(self._git("rev-list", "--count", f"{self._target()}..{self._tip()}")),
            )

    def left_behind(self, workspace: Path) -> str:
        """A warning, if `workspace` has files or changes that are not in here."""
        copies = Copies.of(self.folder)
        absent = {
            "Uncommitted changes": [
                path for _, path in changes(workspace) if path[:-1] not in copies.environments
            ],
            "Ignored files past worktrees.copy_mb or environment_mb, or unreadable,": copies.left_out,
            "Secret files": copies.secret,
            "Files that need a git filter": filtered(self.folder, "smudge", self._left_out()),
        }
        lines = (
            f"{what} are not in the worktree: {first_few(files)}." for what, files in absent.items() if files
        )
        return " ".join(lines)

    def drop_exposed_copies(self) -> None:
        """A copy that git does not ignore here would be committed. The original is still in its checkout."""
        copies = Copies.of(self.folder)
        for code, path in self._changes("--untracked-files=all") if copies.files else ():
            if code == "??" and self._is_copy(code, path, copies):
                (self.folder / path).unlink()

    def commit(self, message: str) -> bool:
        """Put whatever the task left on its branch. False if it left nothing."""
        with self.held():
            self._require_on_branch()
            if not self.folder.exists():
                return False
            self.drop_exposed_copies()
            files = self._changes("--untracked-files=all")
            if not files and attempt(self.folder, "rev-parse", "--verify", "MERGE_HEAD").returncode:
                return False  # a merge that was settled in the task's favour changes no file, yet counts
            if stuck := [path for code, path in files if "U" in code or code in ("AA", "DD")]:
                raise MergeConflict(
                    f"Finish the merge in {self.folder} first: `git add` {first_few(stuck)}.", stuck
                )
            unstaged = [path for code, path in files if code[1] not in " D"]
            if names := filtered(self.folder, "clean", unstaged):
                raise NeedsFilter(
                    f"{first_few(names)} {NO_FILTERS}. Nothing was committed, and the work is still in "
                    f"{self.folder}. Run `git add --all` and `git commit` there, and then "
                    f"`git merge {self.branch}` in your own checkout."
                )
            git(self.folder, "add", "--all")
            message = _storable(message) or f"Work on {self.name}"
            options = ("--allow-empty", "--cleanup=whitespace", "--message", message)
            git(self.folder, *as_author(self.folder), "commit", *options)
            return True

    def diff(self, *, stat: bool = False, attributes: Path | None = None) -> str:
        """What the task changed, committed or not. Not what the other branch has gained meanwhile."""
        self._require_on_branch()
        start = self._git("merge-base", self._target(), self._tip())
        options = ["diff", "--no-color", *["--stat=100"] * stat]
        options[:0] = ["-c", f"core.attributesFile={attributes}"] if attributes else []
        if not self.folder.exists():
            return self._git(*options, start, self._tip())
        self._changes()
        # New files show only once named, so we name them in a copy of the index. That stores none of them.
        with TemporaryDirectory() as scratch:
            theirs = self.folder / git(self.folder, "rev-parse", "--git-path", "index")
            index = Path(shutil.copy2(theirs, scratch))
            git(self.folder, "add", "--all", "--intent-to-add", index=index)
            return git(self.folder, *options, start, "--", index=index)

    def has_diverged(self) -> bool:
        """Whether both branches have moved, so that a merge needs a commit of its own."""
        ends = self._target(), self._tip()
        return self._git("merge-base", *ends) not in ends

    def merge(self, message: str = "") -> int:
        """Bring the task's work into the branch it started from. Returns the number of commits."""
        with self.repository.lock, self.held():
            self.commit(f"Work on {self.name}")
            if not (commits := self.status().unmerged):
                return 0
            checkout = self._destination()
            merged = self._merged_commit(_storable(message) or f"Merge {self.branch}")
            if names := filtered_by_merge(checkout, merged):
                raise NeedsFilter(
                    f"{first_few(names)} {NO_FILTERS}. {self.name} was not merged, and nothing was changed. "
                    f"Run `git merge {self.branch}` in {checkout}."
                )
            moved = attempt(checkout, "merge", "--ff-only", "--no-autostash", "--no-overwrite-ignore", merged)
            if moved.returncode:
                raise LamarckError(
                    f"{self.name} was not merged, and nothing was changed. Commit or move your own work in "
                    f"{checkout}, and merge again. git says: {' '.join(moved.stderr.split())}"
                )
            return commits

    def _merged_commit(self, message: str) -> str:
        """Worked out in git's object store, so a conflict leaves no markers in anyone's files."""
        ours, theirs = self._target(), self._tip()
        if self._git("merge-base", ours, theirs) == ours:
            return theirs
        tried = attempt(self.repository.main, "merge-tree", "--write-tree", "--name-only", "-z", ours, theirs)
        tree, *files = tried.stdout.partition("\0\0")[0].rstrip("\0").split("\0")
        if tried.returncode == 1 and tree:
            raise MergeConflict(
                f"{self.name} conflicts with {self.into} in {first_few(files)}. Both are as they were. "
                f"To settle it, run `git merge {self.into}` in {self.folder}, edit, `git add`, "
                "and merge again.",
                files,
            )
        if tried.returncode:
            raise LamarckError(f"This merge needs git 2.38 or later. Or run `git merge {self.branch}`.")
        author = as_author(self.repository.main)
        return self._git(*author, "commit-tree", tree, "-p", ours, "-p", theirs, "-m", message)

    def keep(self) -> None:
        """Spare it from every clean-up, by git's own lock, which `git worktree remove` respects too."""
        with self.repository.lock:
            if not (checkout := self._checkout()):
                raise LamarckError(f"{self.name} has no folder to keep. Its branch is {self.branch}.")
            if not checkout.locked:
                self._git("worktree", "lock", "--reason", "kept", str(self.folder))

    def tidy(self) -> list[str]:
        """Remove it if nothing would be lost. Otherwise leave it, and say why."""
        with self.repository.lock:
            if not (reasons := self.status().reasons_to_stay()):
                try:
                    self._remove()
                except LamarckError as error:  # git has reasons of its own, such as a repository inside it
                    return [str(error)]
            return reasons

    def discard(self) -> str:
        """Remove it, work and all. Returns a commit that holds the work until git next collects garbage."""
        with self.repository.lock, self.held():
            self.commit(f"Discarded work on {self.name}")
            last = self._with_ignored_files(self._tip())
            if (checkout := self._checkout()) and checkout.locked:
                self._git("worktree", "unlock", str(self.folder))
            self._remove()
            return last

    def _with_ignored_files(self, tip: str) -> str:
        """A commit after `tip`, on no branch. Secrets stay out: a sandboxed build can read git's store."""
        if not self.status().ignored:
            return tip
        listed = safe_git.fields(self.folder, "ls-files", "-z", "--others", "--ignored", "--exclude-standard")
        files = [name for name in listed if not name.endswith("/")]  # that is another repository
        copies = Copies.of(self.folder)
        names = {name for name in files if not (self._is_cache(name) or self._is_copy("!!", name, copies))}
        names = {name for name in names if not is_secret(self.folder / name)}
        names -= set(filtered(self.folder, "clean", names))
        with TemporaryDirectory() as scratch:
            index = Path(scratch, "index")
            git(self.folder, "read-tree", tip, index=index)
            add = ("update-index", "--add", "--replace", "-z", "--stdin")
            safe_git.fields(self.folder, *add, env={"GIT_INDEX_FILE": str(index)}, given=names)
            tree = git(self.folder, "write-tree", index=index)
        message = f"Ignored files of {self.name}"
        return self._git(*as_author(self.folder), "commit-tree", tree, "-p", tip, "-m", message)

    def _left_out(self) -> list[str]:
        return [row[2:] for row in safe_git.fields(self.folder, "ls-files", "-z", "-t") if row[0] == "S"]

    def _changes(self, *options: str) -> list[tuple[str, str]]:
        """Git does not look at a file that was left out. If the task has made it, git must look again."""
        if made := [name for name in self._left_out() if os.path.lexists(self.folder / name)]:
            safe_git.fields(self.folder, "update-index", "--no-skip-worktree", "-z", "--stdin", given=made)
        return changes(self.folder, *options)

    def _remove(self) -> None:
        if self._checkout():
            if self.folder.exists():
                self.drop_exposed_copies()
            self._git("worktree", "remove", str(self.folder))
        self._git("update-ref", "-d", f"refs/heads/{self.branch}", self._tip())
        self._git("config", "--remove-section", f"branch.{self.branch}")
        with suppress(OSError):
            Path(self._lock.lock_file).unlink()  # safe, as it is only ever taken under the repository's lock

    def _git(self, *arguments: str) -> str:
        return git(self.repository.main, *arguments)

    def _tip(self) -> str:
        if not (tip := self.repository.tip(self.branch)):
            raise LamarckError(f"The worktree {self.name} has gone. `lamarck worktree list` shows the rest.")
        return tip

    def _target(self) -> str:
        """The end of `into`. If there is no such branch, the main checkout stands in for it."""
        return self.repository.tip(self.into) or self._git("rev-parse", "HEAD")

    def _destination(self) -> Path:
        if not self.repository.tip(self.into):
            return self.repository.main
        for checkout in self.repository.checkouts():
            if checkout.branch == self.into:
                return checkout.folder
        raise LamarckError(
            f"{self.name} started from {self.into}, which is not checked out. "
            f"Run `git switch {self.into}` first, or `git merge {self.branch}` to take it elsewhere."
        )

    def _checkout(self) -> Checkout | None:
        return next((c for c in self.repository.checkouts() if c.folder == self.folder.resolve()), None)

    def _astray(self) -> bool:
        """Without its `.git` file the folder is part of your checkout, and a commit there would be yours."""
        if not self.folder.exists():
            return any(c.branch == self.branch and c != self._checkout() for c in self.repository.checkouts())
        link = self.folder / ".git"
        ours = (
            link.is_file()
            and safe_git.store_named_in(link).resolve().parent == self.repository.store / "worktrees"
        )
        return not (ours and (checkout := self._checkout()) and checkout.branch == self.branch)

    def _require_on_branch(self) -> None:
        if self._astray():
            raise LamarckError(
                f"{self.folder} is no longer a checkout of {self.branch}, so it was left alone. "
                f"Run `git worktree repair` in {self.repository.main}, then `git switch {self.branch}` in it."
            )

    def _is_copy(self, code: str, path: str, copies: Copies) -> bool:
        return code in ("!!", "??") and copies.explain(self.folder, path, self._is_cache)

    def _is_cache(self, path: str) -> bool:
        return any(fnmatchcase(part, name) for part in PurePosixPath(path).parts for name in self._disposable)


def _storable(message: str) -> str:
    return scrub(message.replace("\0", " ")).strip()


def filtered_by_merge(checkout: Path, commit: str) -> list[str]:
    """The files that a merge of `commit` would check out without the filter that they need."""
    listing = ("diff", "--name-only", "-z", "--no-renames", "--diff-filter=d", f"HEAD...{commit}")
    return filtered(checkout, "smudge", safe_git.fields(checkout, *listing), at=commit)
