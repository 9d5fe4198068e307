"""No git command that nobody approved starts a program that a setting names."""
# ruff: noqa: F811

import os

import pytest

from lamarck.guard import sandbox
from lamarck.teamwork import git as ours
from tests.gate_rig import a_gated_agent  # noqa: F401
from tests.git_rig import commit, git, repo  # noqa: F401


@pytest.fixture
def ran(tmp_path):
    return tmp_path / "ran"


def arm(folder, ran, driver="x"):
    """Make git append to `ran` at each chance that it has, and leave it a changed file to look at."""
    note = f"echo ran >> {ran}"
    (folder / ".git/info").mkdir(exist_ok=True)
    (folder / ".git/info/attributes").write_text(f"* filter={driver} diff={driver} merge={driver}\n")
    (folder / ".git/hooks").mkdir(exist_ok=True)
    for hook in ("post-index-change", "pre-commit", "post-checkout", "reference-transaction", "sign"):
        (folder / ".git/hooks" / hook).write_text(f"#!/bin/sh\n{note}\n")
        (folder / ".git/hooks" / hook).chmod(0o755)
    settings = {f"filter.{driver}.{step}": f"{note}; cat" for step in ("clean", "smudge")}
    settings |= {f"diff.{driver}.textconv": f"{note}; cat", f"diff.{driver}.command": f"{note}; true"}
    settings |= {"core.fsmonitor": f"{note}; false", "core.pager": note, f"filter.{driver}.required": "true"}
    settings |= {"commit.gpgSign": "true", "gpg.program": str(folder / ".git/hooks/sign")}
    for key, value in settings.items():
        git(folder, "config", "--file", ".git/more", key, value)
    git(folder, "config", "include.path", "more")
    (folder / "a.txt").write_text("one\nTWO\nthree\n")
    os.utime(folder / "a.txt", (1, 1))


@pytest.fixture(params=["itself", "a=b", "nested"])
def armed(request, repo, ran):
    if request.param == "nested":
        git(repo, "init", "deep/lib")
        commit(repo / "deep/lib", "a.txt", "one\ntwo\nthree\n")
        git(repo, "add", "deep")
        git(repo, "commit", "-m", "Nest")
        (repo / "a.txt").write_text("one\nTWO\nthree\n")
    arm(repo / "deep/lib" if request.param == "nested" else repo, ran, request.param)
    return repo


def test_our_own_git_starts_nothing(armed, ran, tmp_path):
    assert (" M", "a.txt") in ours.changes(armed) and not ran.exists()
    assert "+TWO" in ours.git(armed, "diff")
    ours.git(armed, "worktree", "add", str(tmp_path / "tree"))
    assert not ran.exists()
    ours.git(armed, "add", "--all")
    ours.git(armed, *ours.as_author(armed), "commit", "-m", "Save")
    assert not ran.exists()
    os.utime(armed / "a.txt", (2, 2))
    git(armed, "status")
    assert ran.exists(), "plain git does start them"


def test_an_unasked_git_starts_nothing_without_a_sandbox(armed, ran, gated, monkeypatch):
    monkeypatch.setattr(sandbox, "unavailable", lambda folder=None: "there is none")
    rig = gated()
    shown = rig.bash("git status --short; timeout 60 git diff; git log -p; git blame a.txt").text
    assert not ran.exists() and not rig.asked
    assert " M a.txt" in shown and "+TWO" in shown


def test_nor_in_another_folder_or_beside_a_command_that_a_rule_admits(repo, ran, gated, monkeypatch):
    monkeypatch.setattr(sandbox, "unavailable", lambda folder=None: "there is none")
    git(repo, "init", "other")
    commit(repo / "other", "a.txt", "one\ntwo\nthree\n")
    arm(repo / "other", ran)
    rig = gated('allow = ["bash(touch)"]')
    assert " M a.txt" in rig.bash("cd other && git status --short").text
    assert rig.bash("touch x; cd other && git status").outcome == "refused"
    assert not ran.exists()
    rig.answer = True
    rig.bash("cd other && git add a.txt")
    assert ran.exists(), "what the user approved runs as it is"
