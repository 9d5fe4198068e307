"""Put the chapters on the site without copying them.

Every page is written to read well where it lives in the repository, with links that work on GitHub. This hook
adds the chapters and the source files that pages link to, and points each link at its place on the site.
"""

import posixpath
import re
import sys
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel
from mkdocs.structure.pages import Page

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from scripts.course import ROOT, Chapter, chapters, parts, purpose

PAGES = ROOT / "site" / "pages"
CODE_OR_LINK = re.compile(r"^(`{3,}).*?^\1$|\]\((?!\w+:|#)([^)#\s]+)(#[^)]*)?\)", re.DOTALL | re.MULTILINE)


def place(path: Path) -> str:
    """Where a file of the repository goes on the site."""
    if path.is_relative_to(PAGES):
        return path.relative_to(PAGES).as_posix()
    name = path.relative_to(ROOT).as_posix()
    return f"source/{name}.md" if path.suffix == ".py" else name


def on_config(config: MkDocsConfig) -> None:
    assert config.nav
    course = [{part: [{c.title: place(c.readme)} for c in members]} for part, members in parts().items()]
    config.nav.insert(1, {"Course": course})


def on_files(files: Files, config: MkDocsConfig) -> None:
    pages = list(PAGES.glob("*.md"))
    for chapter in chapters():
        pages.append(chapter.readme)
        for path in (pages[-1], *chapter.folder.glob("images/*"), *chapter.folder.glob("*.service")):
            files.append(File.generated(config, place(path), abs_src_path=str(path)))
    targets = {
        (page.parent / link[2]).resolve()
        for page in pages
        for link in CODE_OR_LINK.finditer(page.read_text("utf-8"))
        if link[2]
    }
    for path in sorted(target for target in targets if target.suffix == ".py" and target.exists()):
        title = path.relative_to(ROOT).as_posix()
        listing = f'---\nsearch:\n  exclude: true\n---\n# {title}\n\n``````python linenums="1"\n'
        content = f"{listing}{path.read_text('utf-8')}``````\n"
        files.append(
            File.generated(config, place(path), content=content, inclusion=InclusionLevel.NOT_IN_NAV)
        )


def additions(chapter: Chapter) -> str:
    """The package's version of the chapter's mechanism."""
    up = "../" * len(chapter.folder.relative_to(ROOT).parts)
    lengths = {module: module.read_text("utf-8").count("\n") for module in chapter.modules}
    rows = [
        f"| [{(name := module.relative_to(ROOT).as_posix()).removeprefix('lamarck/')}]({up}{name}) "
        f"| {lines} | {purpose(module)} |"
        for module, lines in lengths.items()
    ]
    summary = f"In the package: {len(rows)} modules, {sum(lengths.values()):,} lines"
    table = "\n".join(["| Module | Lines | Its job |", "|---|--:|---|", *rows])
    return f'<details class="additions" markdown>\n<summary>{summary}</summary>\n\n{table}\n\n</details>\n\n'


def on_page_markdown(markdown: str, page: Page, config: MkDocsConfig, files: Files) -> str:
    if not (origin := page.file.abs_src_path):
        return markdown

    for chapter in chapters():
        if chapter.readme == Path(origin):
            story, fold, rest = markdown.rpartition("<details>")
            markdown = story + additions(chapter) + fold + rest

    def relink(link: re.Match[str]) -> str:
        if not link[2]:
            return link[0]
        target = place((Path(origin).parent / link[2]).resolve())
        return f"]({posixpath.relpath(target, posixpath.dirname(page.file.src_uri) or '.')}{link[3] or ''})"

    return CODE_OR_LINK.sub(relink, markdown).replace("<details>", "<details markdown>")
