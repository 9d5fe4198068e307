"""One navigation for each language, from the English one in mkdocs.yml."""

from typing import Any

from mkdocs.structure.nav import Navigation

from scripts.course import chinese, parts, title
from scripts.website.places import PAGES, place
from scripts.website.words import LANGUAGES, Language, language_of

Entry = dict[str, Any]  # a title, with a page's place or a list of entries


def translated(entry: Entry, language: Language) -> Entry:
    """A page with no translation keeps its English title, which tells the reader what to expect."""
    ((name, content),) = entry.items()
    if isinstance(content, list):
        return {language.say(name): [translated(inner, language) for inner in content]}
    if content == "index.md":
        name = language.say(name)
    elif language.is_chinese and chinese(PAGES / content).exists():
        name = title(chinese(PAGES / content))
    return {name: language.folder + content}


def entries(configured: list[Entry], language: Language) -> list[Entry]:
    course = [
        {part: [{title(one.page(language.is_chinese)): place(one.readme, language)} for one in members]}
        for part, members in parts(language.is_chinese).items()
    ]
    start, *rest = (translated(entry, language) for entry in configured)
    return [start, {language.say("Course"): course}, *rest]


def joined(configured: list[Entry]) -> list[Entry]:
    """MkDocs takes one navigation, so each language is a section of it until `split`."""
    return [{language.code: entries(configured, language)} for language in LANGUAGES]


def split(whole: Navigation) -> dict[Language, Navigation]:
    found = {}
    for language, section in zip(LANGUAGES, whole.items, strict=True):
        pages = [page for page in whole.pages if language_of(page.url) == language]
        pages[0].previous_page = pages[-1].next_page = None
        for item in section.children:
            item.parent = None
        found[language] = Navigation(section.children, pages)
        found[language].homepage = pages[0]
    return found
