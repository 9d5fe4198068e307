"""What every chapter promises. `rig.py` says what each chapter's own test file supplies."""

import ast
import io
import re
import shutil
import sys
from importlib import import_module

import pytest

import llm
import terminal
from scripts import sync_docs
from scripts.course import ROOT, chapters, chinese, english
from tests.course.rig import Break, Case, stage_for

CHAPTERS = [chapter for chapter in chapters() if chapter.tag.startswith("s")]
each_chapter = pytest.mark.parametrize("chapter", CHAPTERS, ids=lambda chapter: chapter.tag)
LIBRARIES = {"pydantic", "rich", "yaml", "cronsim", "httpx2", "filelock", "tree_sitter", "tree_sitter_bash"}
SECTIONS = ["The problem", "The idea", "Build it", "Try it", "Break it", "In production", "Exercises"]


def module(chapter, name):
    return import_module(f"{chapter.folder.name}.{name}")


def own_tests(chapter):
    return import_module(f"tests.course.test_{chapter.folder.name}")


def stage(chapter, folder):
    return stage_for(module(chapter, "stand_in").reply, folder)


def section(chapter, title, edition=english):
    return edition(chapter.readme).read_text("utf-8").partition(f"\n## {title}\n")[2].partition("\n## ")[0]


def course_up_to(chapter, folder):
    """A copy of the course with no later chapter and no package. Returns the chapter's script in it."""
    for earlier in CHAPTERS[: CHAPTERS.index(chapter) + 1]:
        shutil.copytree(earlier.folder, folder / earlier.folder.name)
    for name in ("llm.py", "terminal.py"):
        shutil.copy(ROOT / name, folder)
    return folder / chapter.script.relative_to(ROOT)


@each_chapter
def test_it_runs_with_no_package_and_no_later_chapter_and_prints_what_its_readme_shows(
    chapter, tmp_path, monkeypatch, python_without_lamarck
):
    done = python_without_lamarck(course_up_to(chapter, tmp_path / "course"))
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.startswith(terminal.SCRIPTED)
    assert [path.name for path in tmp_path.iterdir()] == ["course"], "it wrote outside its temporary home"
    monkeypatch.setattr(sync_docs, "_output", lambda script: done.stdout)
    assert "<!-- run: " in section(chapter, "The problem")
    for page in (chapter.readme, chinese(chapter.readme)):
        assert sync_docs.filled(page) == page.read_text("utf-8"), "stale: run `make docs`"


@each_chapter
def test_it_imports_only_earlier_chapters_and_a_few_libraries(chapter):
    allowed = {"llm", "terminal", *LIBRARIES, *sys.stdlib_module_names}
    allowed |= {earlier.folder.name for earlier in CHAPTERS[: CHAPTERS.index(chapter) + 1]}
    nodes = [node for file in chapter.folder.glob("*.py") for node in ast.walk(ast.parse(file.read_bytes()))]
    imported = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    imported += [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    assert {name.partition(".")[0] for name in imported} - allowed == set()


@each_chapter
def test_every_line_of_the_mechanism_is_printed_in_the_readme(chapter):
    mechanism, heading, experiment = chapter.script.read_text("utf-8").partition("# --- The experiment ---")
    assert heading
    assert "def build(" in mechanism
    printed = "\n".join(re.findall(r"(?ms)^(?:`{3,})python\n(.*?)^`{3,}$", section(chapter, "Build it")))
    missing = [line for line in mechanism.split("\n") if line not in printed.split("\n")]
    assert [line for line in missing if not line.startswith("# --- ")] == []
    # Nothing that the mechanism uses may hide below the heading.
    below = {node.name for node in ast.parse(experiment).body if hasattr(node, "name")}
    assert below & {node.id for node in ast.walk(ast.parse(mechanism)) if isinstance(node, ast.Name)} == set()


@each_chapter
def test_the_failure_returns_with_the_mechanism_off(chapter, tmp_path, monkeypatch):
    tests = own_tests(chapter)
    assert tests.fails(stage(chapter, tmp_path / "on")) is False
    for name, replacement in tests.OFF.items():
        monkeypatch.setattr(module(chapter, chapter.script.stem), name, replacement)
    assert tests.fails(stage(chapter, tmp_path / "off")) is True


@each_chapter
def test_the_script_and_the_package_agree_except_where_the_readme_says(chapter, tmp_path):
    tests = own_tests(chapter)
    breaks = [case for case in tests.CASES if isinstance(case, Break)]
    assert [case.name for case in breaks] == re.findall(r"(?m)^\*\*(.+?)\.\*\*", section(chapter, "Break it"))
    assert len(breaks) >= 2
    assert len(tests.CASES) - len(breaks) >= 3
    assert all(case.script != case.package for case in breaks)
    for number, case in enumerate(tests.CASES):
        (folder := tmp_path / f"package-{number}").mkdir()
        script = tests.on_script(case.given, stage(chapter, tmp_path / f"script-{number}"))
        expected = (case.expected,) * 2 if isinstance(case, Case) else (case.script, case.package)
        assert (script, tests.on_package(case.given, folder)) == expected, case.name


@each_chapter
@pytest.mark.parametrize("language", ["English", "Chinese"])
def test_the_chat_handles_its_three_suggestions_and_admits_what_it_cannot(
    chapter, language, tmp_path, monkeypatch, capsys
):
    script, tests = module(chapter, chapter.script.stem), own_tests(chapter)
    if language == "English":
        suggested = dict(zip(script.SUGGESTIONS, tests.SUGGESTED, strict=True))
        shown, too_hard = section(chapter, "Try it"), "Who won the cup in 1966?"
    else:
        suggested = tests.IN_CHINESE
        shown, too_hard = section(chapter, "试一试", chinese), "1966 年的世界杯是谁赢的？"
    assert len(suggested) == 3
    assert [text for text in suggested if text not in " ".join(shown.split())] == []
    typed = [*suggested, too_hard]
    monkeypatch.setattr(sys, "stdin", io.StringIO("".join(f"{line}\n/marker\n" for line in typed)))
    monkeypatch.setattr(sys, "argv", [str(chapter.script), "--chat", "--home", str(tmp_path / "chat")])
    monkeypatch.setattr(terminal, "ask_person", lambda question: True)
    monkeypatch.setattr(llm, "settings", dict)
    reply, prepare = module(chapter, "stand_in").reply, getattr(script, "prepare", None)
    terminal.main(script.build, script.experiment, reply, script.SUGGESTIONS, prepare)
    printed = capsys.readouterr().out.partition(f"    {script.SUGGESTIONS[-1]}\n")[2]
    *answers, unknown, _ = re.split(r" *Commands: /.*\n", printed)
    for answer, expected in zip(answers, suggested.values(), strict=True):
        assert expected in answer
        assert llm.OUT_OF_DEPTH not in answer and llm.OUT_OF_DEPTH_IN_CHINESE not in answer
    assert (llm.OUT_OF_DEPTH if too_hard.isascii() else llm.OUT_OF_DEPTH_IN_CHINESE) in unknown


@each_chapter
def test_the_exercises_fail_as_shipped_and_when_wrong_and_pass_when_solved(chapter, monkeypatch):
    exercise, reply = module(chapter, "exercise"), module(chapter, "stand_in").reply
    solution = import_module(f"tests.solutions.{chapter.folder.name}")
    assert len(exercise.TASKS) == 2
    for task, (name, wrong) in zip(exercise.TASKS, solution.WRONG.items(), strict=True):
        assert terminal.problems(task, reply) == [f"Not written yet: {name}"]
        monkeypatch.setattr(exercise, name, wrong)
        assert terminal.problems(task, reply)
        monkeypatch.setattr(exercise, name, getattr(solution, name))
        assert terminal.problems(task, reply) == []


@each_chapter
def test_the_readme_has_its_sections_a_diagram_and_a_comparison(chapter):
    readme = chapter.readme.read_text("utf-8")
    prose = re.sub(r"(?ms)^<!-- \w+:.*?^<!-- end -->", "", readme)
    assert [title for title in re.findall(r"(?m)^## (.+)", prose) if title in SECTIONS] == SECTIONS
    images = re.findall(r"!\[[^\]]+\]\((images/[^)]+)\)", readme)
    assert images
    assert all((chapter.folder / image).exists() for image in images)
    assert "<!-- code: lamarck/" in section(chapter, "In production")
    assert re.search(r"<details>.*Hermes Agent 0\.19\.0.*</details>", readme, re.DOTALL)
