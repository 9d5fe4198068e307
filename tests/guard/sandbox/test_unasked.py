"""What runs in the sandbox with no question, through the real gate and real bubblewrap."""
# ruff: noqa: F811

import shutil
import sys
import venv

import pytest

from lamarck.core.gate import read_only
from lamarck.guard.sandbox import sandbox, toolchains
from tests.support.git import commit, git, repo  # noqa: F401
from tests.support.permissions import a_gated_agent, needs_sandbox  # noqa: F401
from tests.support.sandbox_files import write

pytestmark = needs_sandbox
PYTHON = f"{sys.executable} -S"


def test_code_that_only_looks_can_change_nothing_and_is_told_how_to_ask(gated, workspace):
    write(workspace, ["a.txt"], "before\n")
    rig = gated()
    rig.agent.limits.append(read_only)
    looked = rig.bash(f"{PYTHON} - <<'EOF' 2>&1 | tail -1\nprint(open('a.txt').read().upper().strip())\nEOF")
    assert looked.outcome == "ok" and looked.text.startswith("BEFORE\n")
    for line in (
        f"{PYTHON} -c \"open('a.txt', 'w')\" 2>&1 | tail -1",
        f"{PYTHON} -c \"import os; open(os.path.expanduser('~/new'), 'w')\"",
        f"{PYTHON} -c \"open('a.txt', 'w')\"; make test",
        "sed -n 'w a.txt' a.txt",
    ):
        text = rig.bash(line).text
        assert "Read-only file system" in text and "NO_SANDBOX=1" in text, line
    assert rig.asked == [] and (workspace / "a.txt").read_text() == "before\n"


def test_tests_beside_such_code_do_not_fail_on_their_cache(gated, workspace):
    write(workspace, ["test_a.py"], "def test_a():\n    pass\n")
    result = gated().bash(f"{sys.executable} -m pytest -q -W error; {PYTHON} -c pass")
    assert "1 passed" in result.text and not (workspace / ".pytest_cache").exists()


def test_without_a_sandbox_it_asks_and_is_no_read(gated, monkeypatch):
    monkeypatch.setattr(sandbox, "unavailable", lambda folder=None: "there is none")
    rig = gated()
    assert rig.bash("python -c pass").outcome == "refused" and "needs the sandbox" in rig.asked[0].reason
    rig.answer = True
    rig.agent.limits.append(read_only)
    assert "read-only" in rig.bash("python -c pass").text and rig.bash("git --version").outcome == "ok"


def test_it_sees_no_secret_no_history_and_no_neighbour(gated, repo):
    commit(repo, "api/.env", "plum\n")
    write(repo, ["api/pin", "beside"], "plum\n")
    script = "import os; os.system('cat .e?v p?n api/.e?v api/p?n ../beside; git log -p; echo done')"
    for folder in (repo, repo / "api"):
        rig = gated('deny = ["read(**/pin)"]', folder)
        text = rig.bash(f'{PYTHON} -c "{script}"').text
        assert "done" in text and "plum" not in text and rig.asked == []


def test_git_beside_it_opens_only_a_history_without_secrets(gated, repo):
    rig, look = gated(), f"{PYTHON} -c \"import os; os.system('git log -p')\""
    commit(repo, "a.txt", "pear\n")
    assert "+pear" in rig.bash(f"git status; {look}").text
    commit(repo, "api/.env", "plum\n")
    git(repo, "rm", "-q", "api/.env")
    git(repo, "commit", "-qm", "Remove it")
    for line in (f"git status; {look}", f"{look}; make test"):
        assert "plum" not in rig.bash(line).text and rig.asked == []


def test_a_shim_that_the_workspace_can_redirect_runs_in_the_sandbox(gated, workspace, tmp_path, monkeypatch):
    write(tmp_path, ["shims/node"], "#!/bin/sh\ntouch ran\n")
    (tmp_path / "shims/node").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'shims'}:/usr/bin:/bin")
    write(workspace, [".tool-versions"], "nodejs path:.\n")
    assert "Read-only file system" in gated().bash("node --version").text


def test_keys_among_the_users_own_scripts_are_hidden(gated, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(user := tmp_path / "user"))
    monkeypatch.setenv("PATH", f"{user / 'bin'}:/usr/bin:/bin")
    write(user, ["bin/deploy"], "#!/bin/sh\nACME_TOKEN=plum12345 ./push\n")
    write(user, ["bin/.env"], "plum\n")
    write(user, ["bin/plain"], "pear\n")
    text = gated().bash(f"{PYTHON} -c \"import os; os.system('cat $HOME/b?n/* $HOME/b?n/.e* | rev')\"").text
    assert "raep" in text and "mulp" not in text


def test_a_build_says_when_its_output_is_not_kept(gated, workspace):
    write(workspace, ["test_it.py"], "import sys; open(sys.argv[1], 'w')")
    rig = gated()
    assert "nothing written there is kept" in rig.bash(f"{PYTHON} test_it.py /tmp/report").text
    assert rig.bash(f"A=1 {PYTHON} test_it.py report").outcome == "ok" and (workspace / "report").exists()


def test_a_virtualenv_brings_its_python_wherever_that_is(gated, workspace, tmp_path):
    installed = tmp_path / "custom"
    (installed / "bin").mkdir(parents=True)
    write(installed, ["lib/python3.11/os.py", "private"])
    shutil.copy(shutil.which("ls"), installed / "bin/python3")
    venv.create(workspace / ".venv", symlinks=True)
    (link := workspace / ".venv/bin/python").unlink()
    link.symlink_to(installed / "bin/python3")
    assert sandbox.run([str(link), str(installed)], workspace, timeout=60).output.split() == ["bin", "lib"]
    (installed / "lib/python3.11/os.py").unlink()
    assert [path for path in toolchains.folders(workspace) if path.is_relative_to(installed)] == []


def test_a_made_up_python_brings_nothing_in(workspace, tmp_path):
    write(workspace, ["env/pyvenv.cfg", "fake/x/python", "fake/lib/python3.11/os.py", "env/bin/keep"])
    write(tmp_path, ["private/diary"])
    (workspace / "env/bin/python").symlink_to(workspace / "fake/x/python")
    (workspace / "fake/bin").symlink_to(tmp_path / "private")
    assert sandbox.run(["cat", str(tmp_path / "private/diary")], workspace, timeout=60).code == 1


def test_git_grep_skips_secret_files_and_asks_about_old_ones(gated, repo, monkeypatch):
    commit(repo, "app.py", "ACME is read here\n")
    rig = gated()
    write(repo, [".env"], "ACME plum\n")
    assert rig.bash("git grep -n ACME").text == "app.py:1:ACME is read here\n"
    commit(repo, "api/.env", "ACME plum\n")
    found = rig.bash("git grep ACME; git grep -c plum; git grep ACME HEAD~1").text
    assert found.count("is read here") == 2 and ".env" not in found and rig.asked == []
    blob = git(repo, "rev-parse", "HEAD:api/.env")
    for where in ("HEAD", "HEAD:api", blob, "--cached"):
        assert rig.bash(f"git grep -- plum {where}").outcome == "refused", where
        assert rig.bash(f"git grep plum {where}").outcome == "refused", where
    monkeypatch.setattr(sandbox, "unavailable", lambda folder=None: "there is none")
    assert rig.bash("git grep ACME").outcome == "refused"


@pytest.mark.parametrize(("restricted", "is_told"), [("1\n", True), ("0\n", False)])
def test_apparmor_is_named_with_its_fix(tmp_path, monkeypatch, restricted, is_told):
    write(tmp_path, ["bwrap"], "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied'; exit 1\n")
    write(tmp_path, ["setting"], restricted)
    (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setattr(sandbox, "APPARMOR", tmp_path / "setting")
    monkeypatch.setattr(sandbox, "_bubblewrap", lambda: str(tmp_path / "bwrap"))
    why = sandbox.unavailable()
    assert (f"profile bwrap {tmp_path}/bwrap flags=(unconfined) {{ userns, }}" in why) == is_told
    assert is_told or "uid map" in why


def test_a_build_sees_only_a_history_without_secrets(gated, repo):
    write(repo, ["test_it.py"], "import os; os.system('git log -p')")
    rig, build = gated(), f"{PYTHON} test_it.py"
    commit(repo, "a.txt", "pear\n")
    assert "+pear" in rig.bash(build).text
    commit(repo, "certs/a.key", "plum\n")
    assert "+plum" in gated('allow = ["read(certs)"]').bash(build).text
    git(repo, "rm", "-q", "certs/a.key")
    git(repo, "commit", "-qm", "Remove it")
    text = rig.bash(build).text
    assert "plum" not in text and "history is hidden" in text and "NO_SANDBOX=1" in text
