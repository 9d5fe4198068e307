"""The generated blocks and the examples in the manual."""

import re

from scripts import sync_docs
from scripts.course import ROOT, chapters, owners
from tests.fakes import FakeProvider
from tests.harness import python, with_reviewer


def test_the_source_map_has_every_module_of_the_package():
    tags = [chapter.tag for chapter in chapters()]
    assert [path for path, tag in owners().items() if tag not in tags] == []


def test_a_stale_listing_fails_the_docs_check(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("<!-- code: lamarck/core/gate.py read_only -->\nold\n<!-- end -->\n")
    assert python(sync_docs.__file__, "--check", page).returncode == 1
    python(sync_docs.__file__, page)
    assert "def read_only(" in page.read_text()
    assert python(sync_docs.__file__, "--check", page).returncode == 0


def test_the_manuals_python_examples_run_and_every_public_name_is_documented():
    import lamarck

    page = (ROOT / "site" / "pages" / "python.md").read_text("utf-8")
    assert [name for name in lamarck.__all__ if not re.search(rf"`{name}\b", page)] == []
    examples = "\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL))
    with FakeProvider("openai_compat", with_reviewer(lambda request: "Four.")) as fake:
        done = python("-c", examples, env=fake.env | {"PYTHONPATH": str(ROOT)})
    assert done.stdout == "Four. end\nFour.Four.\nHELLO\n", done.stderr
