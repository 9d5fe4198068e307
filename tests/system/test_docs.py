"""The generated blocks and the examples in the manual."""

import re
import subprocess
import sys
from pathlib import Path

from lamarck.cli.commands.demo import closing_hint
from scripts import sync_docs
from scripts.course import IN_THE_PACKAGE, ROOT, chapters
from tests.fakes import FakeProvider
from tests.support.harness import python, with_reviewer


def test_every_chapter_points_at_modules_that_exist():
    assert list(IN_THE_PACKAGE) == [chapter.tag for chapter in chapters()]
    assert [path for chapter in chapters() for path in chapter.modules if not path.is_file()] == []


def test_a_stale_listing_fails_the_docs_check(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("<!-- code: lamarck/core/gate.py read_only -->\nold\n<!-- end -->\n")
    assert python(sync_docs.__file__, "--check", page).returncode == 1
    python(sync_docs.__file__, page)
    assert "def read_only(" in page.read_text()
    assert python(sync_docs.__file__, "--check", page).returncode == 0


def test_the_table_of_chapters_is_in_the_language_of_its_page():
    english, chinese = (sync_docs.chapter_table(ROOT / name) for name in ("README.md", "README.zh-CN.md"))
    assert "| [2. The background review](s02_background_review/README.md) | No quote, no lesson. |" in english
    assert "| [2. 后台复盘](s02_background_review/README.zh-CN.md) | 没有原话，就没有经验。 |" in chinese
    assert "一、会学习的智能体" in chinese


def test_the_demos_closing_hint_works_with_no_virtual_environment_active(monkeypatch):
    program = Path(sys.executable).with_name("lamarck")
    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    typed = re.findall("`(.+?)`", closing_hint(program))
    script = " && ".join(f"{line} --help" if line.startswith("lamarck") else line for line in typed)
    done = subprocess.run(["bash", "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stdout.count("usage: lamarck")) == (0, 2), done.stderr

    monkeypatch.setenv("PATH", str(program.parent))
    assert re.findall("`(.+?)`", closing_hint(program)) == ["lamarck init", "lamarck"]


def test_the_manuals_python_examples_run_and_every_public_name_is_documented():
    import lamarck

    page = (ROOT / "site" / "pages" / "python.md").read_text("utf-8")
    assert [name for name in lamarck.__all__ if not re.search(rf"`{name}\b", page)] == []
    examples = "\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL))
    with FakeProvider("openai_compat", with_reviewer(lambda request: "Four.")) as fake:
        done = python("-c", examples, env=fake.env | {"PYTHONPATH": str(ROOT)})
    assert done.stdout == "Four. end\nFour.Four.\nHELLO\n", done.stderr
