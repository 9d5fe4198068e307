"""The pages that show source files and folders."""

from functools import cache
from pathlib import Path

from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name

from scripts.course import ROOT, purpose
from scripts.website.places import link
from scripts.website.words import Language


def length(file: Path) -> int:
    return file.read_text("utf-8").count("\n")


def module_table(modules: list[Path], folder: Path, language: Language) -> str:
    names = [module.relative_to(ROOT).as_posix().removeprefix("lamarck/") for module in modules]
    rows = [
        f"| {link(f'`{name}`', folder, module)} | {length(module)} | {purpose(module)} |"
        for name, module in zip(names, modules, strict=True)
    ]
    return "\n".join([language.say("| Module | Lines | Its job |"), "|---|--:|---|", *rows])


def modules_in(folder: Path) -> list[Path]:
    return [module for module in sorted(folder.rglob("*.py")) if module.name != "__init__.py"]


def page(path: Path, linked_from: dict[Path, str], language: Language) -> str:
    """Its Markdown, with links as from the top of the repository. A file's `listing` is added later."""
    back = " · ".join(link(name, ROOT, other) for other, name in linked_from.items())
    table = module_table(modules_in(path), ROOT, language) if path.is_dir() else ""
    name = path.relative_to(ROOT).as_posix()
    settings = f"---\ntitle: {name}\nsearch:\n  exclude: true\nhide: [navigation]\n---"
    heading = f"# <code>{name.replace('/', '/<wbr>')}</code>"
    return "\n\n".join([settings, heading, language.say("Back to: {pages}", pages=back), table])


def listing(file: Path) -> str:
    return _listing(file.read_text("utf-8"), "python" if file.suffix == ".py" else "text")


@cache
def _listing(text: str, syntax: str) -> str:
    """A line and its number are one element, so no font and no wrapping can move them apart."""
    coloured = highlight(text, get_lexer_by_name(syntax, stripnl=False), HtmlFormatter(nowrap=True))
    lines = "".join(
        f'<span id="L{number}" data-line="{number}">{line}\n</span>'
        for number, line in enumerate(coloured.split("\n")[:-1], 1)
    )
    return f'<div class="highlight source"><pre><code>{lines}</code></pre></div>'
