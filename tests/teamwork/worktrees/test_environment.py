"""A worktree can run the project's tests, on its own code, and cannot touch the environment it came from."""

import os
import shutil
import venv

import pytest

from lamarck.core.session import Session
from lamarck.guard.permissions.permissions import Permissions, Tier
from lamarck.guard.sandbox import sandbox
from lamarck.models.scripted import call
from lamarck.teamwork.worktrees.task_trees import Worktrees
from lamarck.tools import shell
from tests.support.cards import hand_fixture, leases_fixture, write  # noqa: F401
from tests.support.extension import needs_sandbox
from tests.support.git import commit, git, repo  # noqa: F401
from tests.support.leases import claimed

pytestmark = pytest.mark.usefixtures("repo")
# An import hook, such as setuptools installs for a flat layout.
FINDER = """import importlib.util, sys
MAPPING = {{'app': '{}/app'}}
class Finder:
    def find_spec(name, *_):
        if name in MAPPING:
            return importlib.util.spec_from_file_location(name, MAPPING[name] + '/__init__.py')
sys.meta_path.append(Finder)
"""


def put(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def install(place, workspace, layout="src"):
    """A real virtual environment with a library, a `pytest`, and the project installed for editing."""
    commit(workspace, f"{layout}/app/__init__.py", "WHOSE = 'main'\n")
    commit(workspace, ".gitignore", "__pycache__\n")
    venv.create(place, symlinks=True)
    [site] = place.glob("lib/*/site-packages")
    hook = {
        "__editable__.app.pth": "import __editable___app",
        "__editable___app.py": FINDER.format(workspace),
    }
    put(site, {"library.py": ""} | ({"_app.pth": f"{workspace}/src\n"} if layout == "src" else hook))
    script = "import app, library, sys\nprint(app.WHOSE, sys.prefix)\nsys.exit(app.WHOSE != 'task')\n"
    put(place, {"bin/pytest": f"#!{place}/bin/python -B\n{script}"})
    (place / "bin/pytest").chmod(0o755)


def run(command, folder):
    return shell.run(shell.bash_argv(command), folder, timeout=60).output.strip()


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and not path.is_symlink()}


def activate(place, monkeypatch):
    monkeypatch.setenv("PATH", f"{place}/bin:{os.environ['PATH']}")
    monkeypatch.setenv("VIRTUAL_ENV", str(place))


@pytest.mark.parametrize("layout", ["src", "."])
def test_however_python_is_reached_it_imports_the_worktrees_code(home, workspace, monkeypatch, layout):
    install(ours := workspace / ".venv", workspace, layout)
    before, outer = contents(ours), Worktrees(home).create(workspace, "outer")
    tree = Worktrees(home).create(outer.folder, "inner")
    put(tree.folder, {f"{layout}/app/__init__.py": "WHOSE = 'task'\n"})
    mine = f"task {tree.folder}/.venv"
    assert run("env -i .venv/bin/pytest", tree.folder) == mine, "as the user would run it there"
    assert run(". .venv/bin/activate; pytest", tree.folder) == mine
    assert run(f"{ours}/bin/pytest", tree.folder) == f"task {ours}"
    activate(ours, monkeypatch)
    assert run("pytest; echo $VIRTUAL_ENV", tree.folder) == f"{mine}\n{tree.folder}/.venv"
    assert run("pytest", workspace) == f"main {ours}"
    run("echo > .venv/bin/pytest; rm -rf .venv/lib/*/site-packages/* .venv/", tree.folder)
    assert contents(ours) == before and outer.tidy() == []


@pytest.mark.parametrize("layout", ["src", "."])
def test_so_does_an_environment_that_is_kept_elsewhere(home, workspace, tmp_path, monkeypatch, layout):
    install(tmp_path / "elsewhere", workspace, layout)
    activate(tmp_path / "elsewhere", monkeypatch)
    tree = Worktrees(home).create(workspace, "task")
    put(tree.folder, {f"{layout}/app/__init__.py": "WHOSE = 'task'\n"})
    assert run("pytest", tree.folder).startswith("task")


@needs_sandbox
def test_a_card_and_its_check_run_the_tests_in_the_sandbox_and_commit_only_the_work(hand, leases, workspace):
    install(workspace / "venv", workspace)
    test = call("bash", command="venv/bin/pytest")
    fix = [call("read_file", path="src/app/__init__.py"), write("src/app/__init__.py", "WHOSE = 'task'\n")]
    done = hand.do(claimed(leases, workspace, check="venv/bin/pytest"), test, *fix, test)
    assert [result.text.split()[0] for result in hand.results[::3]] == ["main", "task"]
    assert git(workspace, "diff", "--name-only", "main", done.revision) == "src/app/__init__.py"
    assert "Git ignores" not in done.result


@needs_sandbox
def test_in_a_subfolder_the_sandbox_shows_the_environment_above_it(home, workspace, monkeypatch):
    install(workspace / ".venv", workspace)
    activate(workspace / ".venv", monkeypatch)
    tree = Worktrees(home).create(workspace / "src", "task")
    assert sandbox.run(["pytest"], tree.workspace, timeout=60).output == f"main {tree.folder}/.venv\n"


def test_a_program_planted_in_the_worktrees_environment_is_not_run_unasked(home, workspace, monkeypatch):
    install(workspace / ".venv", workspace)
    activate(workspace / ".venv", monkeypatch)
    session = Session(workspace=Worktrees(home).create(workspace, "task").folder)
    assert Permissions(home).judge_command("ls", session).tier == Tier.ALLOW
    shutil.copy(session.workspace / ".venv/bin/pytest", session.workspace / ".venv/bin/ls")
    assert Permissions(home).judge_command("ls", session).tier > Tier.ALLOW


def test_node_modules_is_a_copy_whose_links_lead_into_the_worktree(home, workspace):
    commit(workspace, "packages/ours/index.js", "main")
    put(workspace, {"node_modules/theirs/index.js": "theirs", "node_modules/theirs/.env": "KEY=1"})
    (workspace / "node_modules/near").symlink_to("../packages/ours")
    (workspace / "node_modules/far").symlink_to(workspace / "packages/ours")
    tree = Worktrees(home).create(workspace, "task")
    assert not (tree.folder / "node_modules/theirs/.env").exists() and tree.status().uncommitted == []
    put(tree.folder, {f"node_modules/{name}/index.js": "task" for name in ("theirs", "near", "far")})
    assert tree.status().uncommitted == ["packages/ours/index.js"]
    assert (workspace / "node_modules/theirs/index.js").read_text() == "theirs"
    assert git(workspace, "status", "--porcelain") == "?? node_modules/"


def test_other_ignored_files_are_copied_but_for_secrets_caches_and_what_is_too_large(home, workspace):
    home.config_file.write_text('[worktrees]\ncopy_mb = 1\n[permissions]\ndeny = ["read(local/private.txt)"]')
    commit(workspace, ".gitignore", "_version.py\nlocal\ndata\ntarget\n.env*\n")
    never = [".env", "local/id_rsa", "local/private.txt", "local/token", "target/CACHEDIR.TAG"]
    put(workspace, dict.fromkeys(["_version.py", "local/a.json", *never], "x") | {"data/big": "x" * 2**21})
    (workspace / ".env.local").symlink_to("local/token")
    (workspace / "local").chmod(0o700)
    tree = Worktrees(home).create(workspace, "task")
    assert git(tree.folder, "ls-files", "--others").split() == ["_version.py", "local/a.json"]
    assert (tree.folder / "local").stat().st_mode & 0o077 == 0
    assert "Secret files are not in the worktree: .env, .env.local." in tree.left_behind(workspace)
    assert "are not in the worktree: data." in tree.left_behind(workspace)
    assert tree.status().reasons_to_stay() == []
    put(tree.folder, {"local/a.json": "edited"})
    assert tree.tidy() == ["ignored by git: local/"]


def test_an_environment_has_a_limit_too_which_borrowed_packages_do_not_use_up(home, workspace):
    home.config_file.write_text("[worktrees]\nenvironment_mb = 1")
    install(workspace / ".venv", workspace)
    put(next(workspace.glob(".venv/lib/*/site-packages")), {"big.py": "x" * 2**21})
    put(workspace, {f"node_modules/{number}.js": "" for number in range(300)})
    tree = Worktrees(home).create(workspace, "task")
    assert (tree.folder / ".venv").exists() and not (tree.folder / "node_modules").exists()
    assert "environment_mb, or unreadable, are not in the worktree: node_modules." in tree.left_behind(
        workspace
    )


def test_a_copy_is_not_committed_when_git_stops_ignoring_it(home, workspace):
    commit(workspace, ".gitignore", "notes.txt\n")
    put(workspace, {"notes.txt": "mine", "draft.txt": "mine", ".gitignore": "notes.txt\ndraft.txt\n"})
    tree = Worktrees(home).create(workspace, "task")
    assert (tree.folder / "notes.txt").exists() and not (tree.folder / "draft.txt").exists()
    put(tree.folder, {".gitignore": ""})
    tree.commit("Ignore nothing")
    assert git(tree.folder, "ls-files").split() == [".gitignore", "a.txt"]
