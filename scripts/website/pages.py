"""The Markdown of every page of the site, in one language."""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from pymdownx.slugs import slugify

from scripts.course import NOTICE, ROOT, Chapter, edition, english, headings, is_chinese, title
from scripts.website import sources
from scripts.website.additions import with_additions
from scripts.website.places import PAGES, is_source, place, relinked, targets, written_pages
from scripts.website.words import UNTRANSLATED, Language

SLUG = slugify(case="lower")  # as on GitHub, which keeps Chinese characters
LANGUAGE_LINE = re.compile(r"^(English · \[中文\]|\[English\]\(\S+\) · 中文).*", re.MULTILINE)
CLONE = re.compile(r"^git clone REPOSITORY_URL.*", re.MULTILINE)


@dataclass(frozen=True)
class Made:
    origin: Path  # the page, source file or folder that it shows
    markdown: str


def made(language: Language, repository: str | None) -> dict[str, Made]:
    """By their places: the written pages, and the source files and folders that they lead to."""
    pages = {}
    linked_from: dict[Path, dict[Path, str]] = defaultdict(dict)

    def add(origin: Path, markdown: str, folder: Path) -> None:
        at = place(origin, language)
        pages[at] = Made(origin, relinked(markdown, folder, at, language))

    for page in (edition(page, language.is_chinese) for page in written_pages()):
        markdown = with_address(written(page, language), language, repository)
        add(page, markdown, page.parent)
        for target in targets(markdown, page.parent):
            if is_source(target) and target.exists():  # MkDocs reports a link to one that does not
                linked_from[target][page] = title(page)
    for folder in [path for path in linked_from if path.is_dir()]:
        for module in sources.modules_in(folder):
            linked_from[module][folder] = f"{folder.relative_to(ROOT).as_posix()}/"
    for path, back in linked_from.items():
        add(path, sources.page(path, back, language), ROOT)
    return pages


def written(page: Path, language: Language) -> str:
    """The site has a language switch, so only the notice is left of a README's line of languages."""
    notice = f'<p class="notice">{NOTICE}。</p>' if is_chinese(page) else ""
    markdown = LANGUAGE_LINE.sub(notice, page.read_text("utf-8"), count=1)
    if not page.is_relative_to(PAGES):
        markdown = with_additions(markdown, Chapter(page.parent), language)
    if is_chinese(page):
        markdown = with_english_anchors(markdown, english(page).read_text("utf-8"))
    elif language.is_chinese:
        markdown = markdown.replace("\n", f'\n\n<p class="notice" lang="zh-CN">{UNTRANSLATED}</p>\n', 1)
    return markdown.replace("<details>", "<details markdown>")


def with_english_anchors(translation: str, original: str) -> str:
    """So that a link to a heading of the English page finds the same heading of the Chinese one."""
    pairs = list(
        zip(headings(translation), headings(original), strict=False)
    )  # translations.py compares them
    for ours, theirs in reversed(pairs):
        if (anchor := SLUG(theirs["text"], "-")) != SLUG(ours["text"], "-"):
            at = ours.start("text")
            translation = f'{translation[:at]}<span id="{anchor}"></span>{translation[at:]}'
    return translation


def with_address(markdown: str, language: Language, repository: str | None) -> str:
    if repository:
        return markdown.replace("REPOSITORY_URL", repository)
    return CLONE.sub(
        f"# {language.say('Clone this repository into a folder named lamarck. Then:')}", markdown
    )
