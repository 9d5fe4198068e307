"""A chapter's command line, as a reader meets it."""

import pytest

import terminal
from s02_background_review import background_review
from scripts.course import ROOT
from tests.course.test_chapters import CHAPTERS, course_up_to
from tests.fakes import FakeProvider


@pytest.fixture
def chapter_2(tmp_path, python_without_lamarck):
    script = course_up_to(CHAPTERS[1], tmp_path / "course")
    return lambda *arguments, **options: python_without_lamarck(script, *arguments, **options)


def test_a_lesson_outlives_the_chat_and_its_hint_acts_on_the_chapters_home(chapter_2, tmp_path):
    assert "[/learned undo 1]" in chapter_2("--chat", stdin="no, use pytest\n").stdout
    task = background_review.TASK
    later = chapter_2("--chat", stdin=f"{task}\n/learned undo 1\n/new\n{task}\n/learned undo 99\n").stdout
    assert later.index("def test_add") < later.index("Undid entry 1") < later.index("unittest")
    assert (tmp_path / "course/build/homes/background_review/journal.jsonl").exists()
    assert not (tmp_path / "home").exists()


def test_the_chat_takes_a_yes_and_a_slash_from_a_chinese_keyboard(chapter_2):
    printed = chapter_2("--chat", stdin="写一个打印 hello 的 hello.py\n是\n／notes\n").stdout
    assert "Wrote hello.py" in printed and "No notes yet." in printed


def test_the_stand_in_refuses_a_conversation_that_a_large_file_has_filled(chapter_2, tmp_path):
    (tmp_path / "big.log").write_text("a line\n" * 300_000)
    typed = "Read big.log\nWhat is my cat called?\n/new\nWhat is my cat called?\n"
    printed = chapter_2("--chat", "--workspace", str(tmp_path), stdin=typed).stdout
    assert printed.count("The request is too long") == 2 and printed.endswith("My notes do not say.\n")


def test_the_chat_uses_the_readers_model_shows_its_requests_and_survives_its_errors(chapter_2):
    with FakeProvider("openai_compat", lambda r: {"lessons": []} if r.schema else "From the server.") as fake:
        fake.fail(500, "Out to lunch")
        done = chapter_2("--chat", "--show-requests", stdin="One\nTwo\n", env=fake.env)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.startswith("The model is fake-model (openai_compat).")
    for printed in ("Out to lunch", "> human: Two", "< assistant: From the server.", "> request (review)"):
        assert printed in done.stdout


def test_live_runs_the_experiment_on_the_readers_model_and_never_on_the_script(chapter_2):
    unset = chapter_2("--live")
    assert (unset.returncode, unset.stdout) == (1, "")
    assert "No model is set" in unset.stderr
    with FakeProvider("openai_compat", lambda r: {"lessons": []} if r.schema else "From the server.") as fake:
        done = chapter_2("--live", env=fake.env)
    assert (done.returncode, done.stderr) == (0, "")
    assert "From the server." in done.stdout
    assert "scripted" not in done.stdout


def test_a_call_runs_only_after_a_yes(chapter_2, tmp_path):
    (tmp_path / "mine").mkdir()
    typed = "Write a.py, which prints a\n\nWrite b.py, which prints b\ny\n"
    chapter_2("--chat", "--workspace", tmp_path / "mine", stdin=typed)
    assert [path.name for path in (tmp_path / "mine").iterdir()] == ["b.py"]


def test_control_characters_are_printed_as_text(capsys):
    terminal.out("a\x1b[2Jb\rc\u202ed\te")
    assert capsys.readouterr().out == "a\\x1b[2Jb\\rc\\u202ed\te\n"


def test_an_exercise_says_what_is_not_written_yet(python_without_lamarck):
    done = python_without_lamarck(ROOT / "s01_agent_loop" / "exercise.py")
    assert (done.returncode, done.stderr) == (1, "")
    assert "1. Write the loop\n  ✗ Not written yet: loop" in done.stdout
