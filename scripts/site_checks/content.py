"""What can be told from the site's files, with no browser."""

import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from textwrap import dedent
from urllib.parse import parse_qs, unquote, urlsplit

from scripts.course import BLOCK, NOTICE, ROOT, Chapter, chapters, chinese, title
from scripts.site_checks.built import ADDRESSES, EDITIONS, SITE, Built, text_of

Site = dict[str, Built]
LISTING = re.compile(r'<code>((?:(?!<code>).)*?)</code></pre></div>\s*<p class="lines">(.*?)</p>', re.DOTALL)
HAN = re.compile("[\u4e00-\u9fff]")


def chapter_pages(site: Site) -> Iterator[tuple[Chapter, Built]]:
    for chapter in chapters():
        for edition in EDITIONS:
            yield chapter, site[f"{edition}{chapter.folder.relative_to(ROOT).as_posix()}/"]


def links(site: Site) -> Iterator[str]:
    """Each leads somewhere under the sub-path, and only the switch changes the language."""
    for page in site.values():
        for link in map(urlsplit, page.links(re.sub(r"<a [^>]*hreflang=[^>]*>", "", page.html))):
            target = site.get(link.path)
            if link.scheme:
                continue
            if not target and (link.path.startswith("/") or not (SITE / link.path).is_file()):
                yield f"/{page.name} links to {link.path}, which is not on the site"
            elif target and unquote(link.fragment) not in target.anchors:
                yield f"/{page.name} links to {link.geturl()}, which has no such anchor"
            elif target and page.edition and not target.edition:
                yield f"/{page.name} leaves its language for /{link.path}"


def scripts(site: Site) -> Iterator[str]:
    """A chapter links to its whole script, which is as it is in the repository and links back."""
    for chapter, page in chapter_pages(site):
        shared = [] if chapter.is_lab else [ROOT / "llm.py", ROOT / "terminal.py"]
        for file in [chapter.script, *shared]:
            source = site.get(f"{page.edition}source/{file.relative_to(ROOT).as_posix()}/")
            if not source or source.name not in page.links(page.article):
                yield f"/{page.name} does not link to the whole of {file.name}"
            elif page.name not in source.links(source.article):
                yield f"/{source.name} does not link back to /{page.name}"
            elif numbered_lines(source) != dict(enumerate(file.read_text("utf-8").splitlines(), 1)):
                yield f"/{source.name} does not have each line beside its own number"


def numbered_lines(source: Built) -> dict[int, str]:
    found = re.findall(r'<span id="L(\d+)" data-line="\1">(.*)', source.article)
    return {int(number): text_of(line) for number, line in found}


def listings(site: Site) -> Iterator[str]:
    """Each is followed by links to exactly the lines that it shows."""
    for chapter, page in chapter_pages(site):
        kinds = [block[2] for block in BLOCK.finditer(chapter.readme.read_text("utf-8"))]
        found = LISTING.findall(page.article)
        if len(found) != kinds.count("step") + kinds.count("code"):
            yield f"/{page.name} has a listing with no link to its lines"
        for code, caption in found:
            linked = []
            for link in (urlsplit(page.links(anchor).pop()) for anchor in re.findall("<a [^>]*>", caption)):
                first, last = int(link.fragment[1:]), int(parse_qs(link.query)["to"][0])
                lines = (ROOT / link.path.partition("source/")[2]).read_text("utf-8").split("\n")
                linked.append(dedent("\n".join(lines[first - 1 : last])))
            if "\n\n".join(linked) != text_of(code).strip("\n"):
                yield f"/{page.name}: {text_of(caption)} is not what the listing above it shows"


def requests(site: Site) -> Iterator[str]:
    index = (SITE / "search" / "search_index.json").read_text("utf-8")
    of_this_machine = (str(ROOT), f"{Path.home()}/.", f"{tempfile.gettempdir()}/lamarck-")
    for _, page in chapter_pages(site):
        view = page.article.partition('<details class="requests">')[2].partition("<h2")[0]
        if 'class="sent"' not in view:
            yield f"/{page.name} does not show the requests of its experiment"
        elif text_of(view.partition("</summary>")[0]) in index:
            yield f"the requests of /{page.name} are in the search"
        yield from (f"/{page.name} shows the path {path}" for path in of_this_machine if path in view)


def wording(site: Site) -> Iterator[str]:
    for page in (page for page in site.values() if not page.is_source):
        if any("\\|" in cell for cell in re.findall(r"(?s)<td\b.*?</td>", page.article)):
            yield f"/{page.name} has a stray \\| in a table"
        if "REPOSITORY_URL lamarck" in text_of(page.article):
            yield f"/{page.name} has a clone command with no address"
    for name in (f"{edition}{name}" for edition in EDITIONS for name in ("", "install/")):
        if f"git clone {ADDRESSES['REPOSITORY_URL']} lamarck" not in text_of(site[name].article):
            yield f"/{name} has no clone command"


def settings(site: Site) -> Iterator[str]:
    from lamarck.__main__ import assembly

    for table in (kind.table for kind in assembly().settings):
        if not re.search(rf'<h3 id="{table}">', site["configuration/"].article):
            yield f"the settings table {table} has no heading of its own"


def languages(site: Site) -> Iterator[str]:
    for page in (page for page in site.values() if page.name != "404.html"):
        other = page.name.removeprefix("zh/") if page.edition else f"zh/{page.name}"
        if page.links("".join(re.findall("<a [^>]*hreflang=[^>]*>", page.html))) != {other} & site.keys():
            yield f"the language switch of /{page.name} does not stay on the page"
        if f'<html lang="{EDITIONS[page.edition]}"' not in page.html:
            yield f"/{page.name} does not declare its language"
        tabs = re.findall(r'(?s)class="md-tabs__link">(.*?)</a>', page.html)
        if {bool(HAN.search(tab)) for tab in tabs} != {bool(page.edition)}:
            yield f"the navigation of /{page.name} is not in its language"
    for chapter, page in chapter_pages(site):
        text = text_of(page.article)
        if "English · 中文" in text:
            yield f"/{page.name} repeats the language switch"
        translation = chinese(chapter.readme)
        if page.edition and not (translation.exists() and title(translation) in text and NOTICE in text):
            yield f"/{page.name} is not the translation, with its notice"


CHECKS = [links, scripts, listings, requests, wording, settings, languages]
