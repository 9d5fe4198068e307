"""The check that a Chinese page was made from today's English one."""

import sys

import pytest

from scripts import translations

ENGLISH = """# Install

Type this.

## Then

```sh
lamarck init  # once
```

<!-- chapters: -->
<!-- end -->
"""
CHINESE = (
    ENGLISH.replace("Install", "安装")
    .replace("Type this.", "输入命令。（本页由模型翻译。）")
    .replace("once", "一次")
)


@pytest.fixture
def pages(tmp_path, monkeypatch):
    english, chinese = tmp_path / "install.md", tmp_path / "install.zh-CN.md"
    english.write_text(ENGLISH, "utf-8")
    chinese.write_text(CHINESE, "utf-8")
    monkeypatch.setattr(translations, "ROOT", tmp_path)
    monkeypatch.setattr(translations, "translated_pages", lambda: [english])
    return english, chinese


@pytest.fixture
def run(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["translations.py", *map(str, arguments)])
        return translations.main(), capsys.readouterr().out

    return run


def change(page, old, new):
    assert old in page.read_text("utf-8")
    page.write_text(page.read_text("utf-8").replace(old, new), "utf-8")


def test_a_missing_translation_fails(pages, run):
    pages[1].unlink()
    assert run() == (1, "install.zh-CN.md is missing\n")


def test_a_translation_fails_until_it_is_stamped_and_again_when_the_english_changes(pages, run):
    english, chinese = pages
    assert run()[0] == 1
    assert run("--stamp", chinese)[0] == run()[0] == 0
    change(english, "Type this.", "Never type this.")
    code, printed = run()
    assert code == 1
    assert "older than the English" in printed
    assert run("--stamp", chinese)[0] == run()[0] == 0
    assert chinese.read_text("utf-8").count("translated from") == 1


def test_wrapping_the_english_or_refilling_its_blocks_needs_no_new_translation(pages, run):
    english, chinese = pages
    run("--stamp", chinese)
    change(english, "Type this.", "Type\nthis.")
    change(english, "<!-- end -->", "A new table.\n<!-- end -->")
    assert run()[0] == 0


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("lamarck init", "lamarck doctor", "same commands"),
        ("<!-- chapters: -->", "<!-- sources: -->", "same generated blocks"),
        ("## Then", "### Then", "same headings"),
        ("（本页由模型翻译。）", "", "a model translated it"),
    ],
)
def test_a_stamp_does_not_excuse_a_translation_that_differs(pages, run, old, new, complaint):
    change(pages[1], old, new)
    for code, printed in (run("--stamp", pages[1]), run()):
        assert code == 1
        assert complaint in printed


def test_only_a_translation_can_be_stamped(pages, run):
    with pytest.raises(SystemExit, match="2"):
        run("--stamp", pages[0])
    assert pages[0].read_text("utf-8") == ENGLISH
