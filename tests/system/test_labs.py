"""Each lab runs on the package, can be talked to, and has its whole shape."""

import re
import runpy
import shutil
from importlib import import_module

import pytest

from scripts import sync_docs
from scripts.course import ROOT, chapters, chinese
from tests.fakes import FakeProvider
from tests.support.harness import run_script

LABS = [chapter for chapter in chapters() if chapter.tag.startswith("l")]
each_lab = pytest.mark.parametrize("lab", LABS, ids=lambda lab: lab.tag)


def copy_of(lab, folder):
    """Its script, away from the developer's `.env` and chat homes."""
    shutil.copytree(ROOT / "labs", folder / "labs")
    (folder / "lamarck").symlink_to(ROOT / "lamarck")
    return folder / lab.script.relative_to(ROOT)


@each_lab
def test_the_script_runs_and_prints_what_both_its_readmes_show(lab, tmp_path, monkeypatch):
    done = run_script(copy_of(lab, tmp_path / "course"))
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith("The model's words are scripted.")
    assert not (tmp_path / "home").exists(), "it touched the reader's own home"
    monkeypatch.setattr(sync_docs, "_output", lambda script: done.stdout)
    for page in (lab.readme, chinese(lab.readme)):
        text = page.read_text("utf-8")
        assert "<!-- run: " in text
        assert sync_docs.filled(page) == text, f"{page.name} is stale: run `make docs`"


@each_lab
def test_the_labs_agent_can_be_talked_to(lab, tmp_path):
    done = run_script(copy_of(lab, tmp_path / "course"), "--chat", stdin="Hello there\n/history\n")
    assert done.returncode == 0, done.stderr
    assert "scripted" in done.stderr
    assert "you: Hello there\nlamarck: " in done.stdout


@each_lab
def test_the_exercise_fails_as_shipped_and_passes_when_solved(lab):
    done = run_script(lab.folder / "exercise.py")
    assert (done.returncode, done.stderr) == (1, "")
    name = re.search(r"Not written yet: (\w+)", done.stdout)[1]

    problems = runpy.run_path(str(lab.folder / "exercise.py"))["problems"]
    problems.__globals__[name] = getattr(import_module(f"tests.solutions.{lab.folder.name}"), name)
    assert list(problems()) == []


@each_lab
def test_the_lab_has_a_diagram_and_a_comparison(lab):
    readme = (lab.folder / "README.md").read_text("utf-8")
    images = re.findall(r"!\[[^\]]+\]\((images/[^)]+)\)", readme)
    assert images
    assert all((lab.folder / image).exists() for image in images)
    assert re.search(r"<details>.*Hermes Agent 0\.19\.0.*</details>", readme, re.DOTALL)


def test_live_runs_the_experiment_on_the_readers_model(tmp_path):
    script = copy_of(LABS[0], tmp_path / "course")
    with FakeProvider("openai_compat", lambda request: "Words from the server.") as fake:
        done = run_script(script, "--live", env=fake.env)
    assert done.returncode == 0, done.stderr
    assert "Words from the server." in done.stdout
    assert "scripted" not in done.stdout
