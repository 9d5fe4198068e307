"""Run a program that can write to one folder and reach nothing else.

Bubblewrap gives the program an empty file system, its own processes and no network. We then add what it
may see. Listing what to show, not what to hide, is what keeps out the keys and sockets we never thought of.

    if reason := sandbox.unavailable(folder):
        ...  # ask a person instead
    finished = sandbox.run(["pytest", "-q"], folder, home=home.root, timeout=120)
"""

import os
import re
import shutil
import sys
import threading
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from lamarck.core.errors import LamarckError
from lamarck.guard.sandbox import toolchains
from lamarck.guard.sandbox.seal_records import recorded
from lamarck.guard.sandbox.seals import Seals, git_folders
from lamarck.guard.sandbox.survey import real, scan, secrets_in_store
from lamarck.storage import safe_git
from lamarck.storage.safe_git import checkout_of
from lamarck.storage.sensitive import GIT_CREDENTIAL, is_git_config, is_secret
from lamarck.tools import shell
from lamarck.tools.shell import Finished
from lamarck.tools.worktree_env import environments

GIT_SETTINGS = (".gitconfig", ".config/git/config", ".config/git/ignore", ".gitignore", ".gitignore_global")
ISOLATION = ("--unshare-all", "--cap-drop", "ALL", "--die-with-parent", "--new-session")
# In a read-only workspace, tests and linters would fail on their own caches. Pytest's `-o cache_dir` is an
# error beside `-p no:cacheprovider`, so its cache is moved the way that tox moves it.
CACHES_ELSEWHERE = {
    "TOX_ENV_DIR": "/tmp",
    "RUFF_CACHE_DIR": "/tmp/.ruff_cache",
    "MYPY_CACHE_DIR": "/tmp/.mypy_cache",
    "COVERAGE_FILE": "/tmp/.coverage",
}
MAX_ARGUMENTS = 9_000  # bubblewrap's own limit
APPARMOR = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
ALLOW_BUBBLEWRAP = (
    "AppArmor stops bubblewrap, as it does on Ubuntu 24.04 and later. To allow that one program, run: "
    "echo 'abi <abi/4.0>, profile bwrap {program} flags=(unconfined) {{ userns, }}' "
    "| sudo tee /etc/apparmor.d/bwrap && sudo apparmor_parser -r /etc/apparmor.d/bwrap ; then restart Lamarck"
)


def unavailable(folder: Path | None = None) -> str:
    """Why there can be no sandbox on this machine, or around `folder`. Empty if there can."""
    if folder and Path.home().resolve().is_relative_to(folder.resolve()):
        return "the workspace holds your whole user folder; start in a project's folder instead"
    if sys.platform != "linux":
        return "the sandbox needs Linux (on Windows, WSL 2)"
    if (program := _bubblewrap()) is None:
        return "bubblewrap is not installed (apt, dnf and pacman all call it `bubblewrap`)"
    return _fails_to_start(program)


def run(
    argv: Sequence[str],
    folder: Path,
    *,
    timeout: float,
    home: Path | None = None,
    writable: bool = True,
    whole_checkout: bool = True,
    readable: Sequence[Path] = (),
    hidden: Sequence[Path] = (),
    revealed: Sequence[Path] = (),
    env: Mapping[str, str] | None = None,
    stdin: str = "",
    cancel: threading.Event | None = None,
    max_chars: int = shell.MAX_CHARS,
    on_lines: Callable[[str], None] | None = None,
) -> Finished:
    """Run `argv` in `folder`, the only place where a write lasts. No process outlives the call.

    It can read the system, the usual toolchains, this Python and `readable`, but nothing in `hidden`
    unless a longer path shows it again, and no secret file but those under `revealed`.
    `home` is hidden too, and keeps a record of the run. Give it unless `folder` is a scratch copy.
    Its environment is a few harmless variables, and `env`.
    Without `writable` it can only look, and with `whole_checkout` sees all of the repository around `folder`.
    """
    if reason := unavailable(folder):
        raise LamarckError(f"There is no sandbox: {reason}.")
    readable = [*readable, *environments(folder)]  # for a worktree
    folder = folder.resolve()
    is_wide = whole_checkout and not writable
    top = checkout_of(folder) if is_wide else folder
    hidden = [real(path) for path in (*hidden, home) if path and path.exists()]
    readable = [*readable, *git_folders(top), *(Path.home() / n for n in GIT_SETTINGS if is_wide)]
    found = list(scan(top, skip=hidden)) if writable or top not in revealed else []
    secrets = {real(path) for kind, path in found if kind != "obeyed"} | set(_secrets_among(readable))
    secrets.update(map(real, toolchains.secrets_in_own_programs()))
    hidden += [path for path in secrets if path.exists() and not any(map(path.is_relative_to, revealed))]
    seals = Seals.of(folder, found, hidden) if writable else None
    with TemporaryDirectory(prefix="lamarck-") as scratch, ExitStack() as stack:
        mounts = _mounts(top, seals, readable, hidden, Path(scratch))
        command = [str(_bubblewrap()), *ISOLATION, *mounts, "--chdir", str(folder)]
        if not (writable or is_wide):  # or a write there would seem to work, and be lost
            command += ["--remount-ro", str(Path.home()), "--remount-ro", "/"]
        variables = {**({} if writable else CACHES_ELSEWHERE), **(env or {})}
        for name, value in variables.items():  # for the program only: LD_PRELOAD must not reach bubblewrap
            command += ["--setenv", name, value]
        if len(command) + len(argv) >= MAX_ARGUMENTS:
            raise LamarckError(
                f"{top} has too many secret and protected files for the sandbox to cover. "
                "Work in a smaller folder, or put NO_SANDBOX=1 in front to ask the user."
            )
        if seals and home:
            stack.enter_context(recorded(seals, home, timeout))
        try:
            finished = shell.run(
                [*command, "--", *argv],
                folder,
                timeout=timeout,
                cancel=cancel,
                env=toolchains.environment(),
                stdin=stdin,
                max_chars=max_chars,
                on_lines=on_lines,
            )
        finally:
            notes = seals.restore() if seals else ""
    return Finished(finished.code, finished.output + notes)


def _secrets_among(readable: Sequence[Path]) -> Iterator[Path]:
    for path in map(real, readable):
        if (path / "HEAD").is_file():
            yield from secrets_in_store(path)
        elif path.is_dir():
            yield from (real(found) for kind, found in scan(path) if kind == "secret")
        elif is_secret(path):
            yield path


def _mounts(
    folder: Path, seals: Seals | None, readable: Sequence[Path], hidden: Sequence[Path], scratch: Path
) -> list[str]:
    """Bubblewrap's options for the file system. A longer path is mounted later, so it has the last word."""
    user, bind = Path.home(), "--bind" if seals else "--ro-bind"
    plan: dict[Path, list[str]] = {
        place: ["--tmpfs", str(place)] for place in (Path("/tmp"), user, user / ".cache")
    }
    plan |= {Path("/proc"): ["--proc", "/proc"], Path("/dev"): ["--dev", "/dev"]}
    covered = set(hidden)
    usual = [
        path for path in toolchains.folders(folder) if covered.isdisjoint([real(path), *real(path).parents])
    ]
    shown = _outermost([*usual, *(path.absolute() for path in readable)], folder)
    sealed = _outermost(list(seals.read_only), folder) if seals else []
    inside = {path for path in hidden if folder in path.parents}
    for path in (*shown, *(path for path in sealed if inside.isdisjoint(path.parents))):
        plan[path] = ["--ro-bind", str(path), str(path)]
    for path in hidden:
        if any(map(path.is_relative_to, (folder, *shown))):
            plan[path] = _cover(path, scratch)
    for index, copy in _indexes(inside, scratch):
        if any(map(index.is_relative_to, (folder, *shown))):
            plan[index] = ["--ro-bind", str(copy), str(index)]
    plan[folder] = [bind, str(folder), str(folder)]
    for path in list(plan):  # a mount point cannot be renamed, but the folder above it could, and remade
        above = [parent for parent in path.parents if parent.is_relative_to(folder) and parent != folder]
        if seals and not any(parent in plan and plan[parent][0] != bind for parent in above):
            plan |= {parent: [bind, str(parent), str(parent)] for parent in above}
    return [word for path in sorted(plan, key=lambda path: len(path.parts)) for word in plan[path]]


def _cover(path: Path, scratch: Path) -> list[str]:
    """An empty folder or file. Git cannot work without its settings, so it gets them without the tokens."""
    if path.is_dir():
        return ["--tmpfs", str(path)]
    is_needed = is_git_config(path) and path.is_file() and os.access(path, os.R_OK)
    source = scratch / os.urandom(8).hex()
    source.write_bytes(re.sub(GIT_CREDENTIAL, b"", path.read_bytes()) if is_needed else b"")
    return ["--ro-bind", str(source), str(path)]


def _indexes(covered: Collection[Path], scratch: Path) -> Iterator[tuple[Path, Path]]:
    """Each git index that tracks a covered file, and a copy of it that calls the file unchanged.

    Otherwise git would say that it had been emptied, and someone might commit that, or "repair" it.
    """
    tops = {path: checkout_of(path.parent) for path in covered if ".git" not in path.parts}
    for top in {top for top in tops.values() if os.path.lexists(top / ".git")}:
        with suppress(LamarckError, OSError):  # then git in the sandbox cannot read it either
            names = [f":(literal){path}" for path in tops if tops[path] == top]
            if tracked := safe_git.fields(top, "ls-files", "-z", "--", *names):
                place = safe_git.run(top, "rev-parse", "--git-path", "index").stdout.removesuffix(b"\n")
                index, copy = real(top / os.fsdecode(place)), scratch / os.urandom(8).hex()
                shutil.copy2(index, copy)
                # With the first mark alone, `git grep` would search the committed text.
                for mark in ("--assume-unchanged", "--skip-worktree"):
                    update = ("update-index", "--no-split-index", mark, "-z", "--stdin")
                    safe_git.fields(top, *update, env={"GIT_INDEX_FILE": str(copy)}, given=tracked)
                yield index, copy


def _outermost(paths: Sequence[Path], folder: Path) -> list[Path]:
    """Those that exist and are not already shown by another, under both names if one is a link."""
    both = {name for path in paths if os.path.exists(path) for name in (path, path.resolve())}  # noqa: PTH110
    found = {path for path in both if path == path.resolve() or not path.is_relative_to(folder)}
    inside = {path for path in found if path.is_relative_to(folder)} - {folder}
    return [path for group in (found - inside, inside) for path in group if group.isdisjoint(path.parents)]


def _bubblewrap() -> str | None:
    """The system's copy. One further up the PATH may be in a folder that sandboxed code can write to."""
    return shutil.which("bwrap", path="/usr/bin:/bin:/usr/local/bin:/run/current-system/sw/bin")


@cache
def _fails_to_start(program: str) -> str:
    """Being installed is not enough: containers and some distributions forbid the namespaces it needs."""
    trial = [program, *ISOLATION, "--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev", "true"]
    finished = shell.run(trial, Path("/"), timeout=60, env={"PATH": os.environ.get("PATH", os.defpath)})
    if finished.code == 0:
        return ""
    with suppress(OSError):
        if APPARMOR.read_text().strip() == "1" and re.search("uid map|RTM_NEWADDR", finished.output):
            return ALLOW_BUBBLEWRAP.format(program=real(Path(program)))
    return f"bubblewrap cannot start here ({finished.output.strip()})"
