"""What the site adds to a chapter's README."""

import re

from scripts.course import BLOCK, ROOT, Chapter, headings
from scripts.listings import Listing
from scripts.website.places import link
from scripts.website.sources import length, module_table
from scripts.website.words import Language

REQUESTS = "<!-- the requests -->"  # filled in last, so that neither Markdown nor the search reads them


def with_additions(markdown: str, chapter: Chapter, language: Language) -> str:
    markdown = BLOCK.sub(lambda block: with_its_lines(block, chapter, language), markdown)
    sections = [heading for heading in headings(markdown) if heading["level"] == "##"]
    insertions = {
        sections[0].start(): whole_script(chapter, language),
        sections[4].start(): REQUESTS,  # at the end of the fourth, which runs the experiment
        markdown.rindex("<details>"): in_the_package(chapter, language),
    }
    for position, text in sorted(insertions.items(), reverse=True):
        markdown = f"{markdown[:position]}{text}\n\n{markdown[position:]}"
    return markdown


def whole_script(chapter: Chapter, language: Language) -> str:
    shared = ["labs/runner.py"] if chapter.is_lab else ["llm.py", "terminal.py"]
    files = dict.fromkeys([chapter.script, *sorted(chapter.folder.glob("*.py")), *map(ROOT.joinpath, shared)])
    script, *others = (link(f"`{file.name}`", chapter.folder, file) for file in files)
    line = "The whole script: {script}. Related files: {others}."
    return language.say(line, script=script, others=" · ".join(others))


def with_its_lines(block: re.Match[str], chapter: Chapter, language: Language) -> str:
    """A generated listing, with a link to the lines that it shows in place of the link to their file."""
    arguments = block[3].split()
    if block[2] == "step":
        listings = [Listing.of_step(chapter.script, int(arguments[0]))]
    elif block[2] == "code":
        listings = [Listing.of_symbol(ROOT / arguments[0], symbol) for symbol in arguments[1:]]
    else:
        return block[0]
    links = []
    for one in listings:
        line = "{file}, line {first}" if one.first == one.last else "{file}, lines {first} to {last}"
        name = one.file.relative_to(chapter.folder if one.file.parent == chapter.folder else ROOT)
        text = language.say(line, file=name.as_posix(), first=one.first, last=one.last)
        links.append(link(text, chapter.folder, one.file, f"?to={one.last}#L{one.first}"))
    code = re.sub(r"(?m)^<sub>.*</sub>\n\Z", "", block[0].removesuffix(block[4]))
    return f'{code}\n<p class="lines" data-search-exclude="true" markdown>{" · ".join(links)}</p>\n'


def in_the_package(chapter: Chapter, language: Language) -> str:
    modules = chapter.modules
    one, many = (
        "In the package: one module, {lines:,} lines",
        "In the package: {count} modules, {lines:,} lines",
    )
    summary = language.say(many if modules[1:] else one, count=len(modules), lines=sum(map(length, modules)))
    table = module_table(modules, chapter.folder, language)
    return f'<details class="additions" markdown>\n<summary>{summary}</summary>\n\n{table}\n\n</details>'
