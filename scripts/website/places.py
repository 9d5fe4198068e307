"""Where each file of the repository goes on the site, and the links between them."""

import os
import posixpath
import re
from pathlib import Path

from scripts.course import FENCE, ROOT, chapters, english, is_chinese
from scripts.website.words import CHINESE, Language

PAGES = ROOT / "site" / "pages"
LINK = re.compile(FENCE + r"|`[^`\n]+`|\]\((?!\w+:|#)(?P<path>[^)?#\s]+)(?P<rest>[?#][^)]*)?\)", re.MULTILINE)


def written_pages() -> list[Path]:
    """The English ones, with the course first."""
    manual = [page for page in sorted(PAGES.glob("*.md")) if not is_chinese(page)]
    return [*(chapter.readme for chapter in chapters()), *manual]


def is_source(path: Path) -> bool:
    """Whether the site shows it as a listing, or as a list of modules if it is a folder."""
    in_a_chapter = path.name.startswith("README") and path.parent != ROOT
    return not (path.is_relative_to(PAGES) or in_a_chapter or path.suffix == ".svg")


def place(path: Path, language: Language) -> str:
    name = path.relative_to(PAGES if path.is_relative_to(PAGES) else ROOT)
    if is_source(path):
        # MkDocs leaves out a name that starts with a dot.
        return f"{language.folder}source/{name.as_posix().lstrip('.')}.md"
    if path.suffix == ".md":
        return (CHINESE if is_chinese(path) else language).folder + english(name).as_posix()
    return name.as_posix()  # both languages use one copy of a picture


def link(text: str, folder: Path, target: Path, rest: str = "") -> str:
    """As a page in that folder of the repository would write it."""
    return f"[{text}]({Path(os.path.relpath(target, folder)).as_posix()}{rest})"


def targets(markdown: str, folder: Path) -> list[Path]:
    return [(folder / found["path"]).resolve() for found in LINK.finditer(markdown) if found["path"]]


def relinked(markdown: str, folder: Path, at: str, language: Language) -> str:
    """Turn links that work in `folder` of the repository into links that work at that place on the site."""

    def relink(found: re.Match[str]) -> str:
        if not found["path"]:
            return found[0]
        target = place((folder / found["path"]).resolve(), language)
        return f"]({posixpath.relpath(target, posixpath.dirname(at) or '.')}{found['rest'] or ''})"

    return LINK.sub(relink, markdown)
