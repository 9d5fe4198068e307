"""Build the site from pages that are written to read well where they live in the repository.

The site has every page twice: in English at its top, and under `zh/` with Chinese navigation. A page with no
translation shows its English text there, so the language switch and every link always have a place to go.
"""

import re
import sys
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel
from mkdocs.structure.nav import Navigation
from mkdocs.structure.pages import Page
from mkdocs.utils.templates import TemplateContext

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from scripts.course import Chapter, chapters, is_chinese
from scripts.website import navigation, pages, sources
from scripts.website.additions import REQUESTS
from scripts.website.finishing import finished
from scripts.website.places import is_source, place
from scripts.website.recordings import Recording, recordings
from scripts.website.request_view import View
from scripts.website.words import ENGLISH, LANGUAGES, Language, language_of

THEMES_SEARCH = re.compile(r"assets/javascripts/workers/search\.\w+\.min\.js")

# What one event of a build leaves for a later one.
made: dict[str, pages.Made] = {}
navigations: dict[Language, Navigation] = {}
recorded: dict[Chapter, Recording] = {}


def on_config(config: MkDocsConfig) -> None:
    assert config.nav
    config.nav = navigation.joined(config.nav)
    config.mdx_configs["toc"]["slugify"] = pages.SLUG
    config.watch += [str(page) for chapter in chapters() for page in chapter.folder.glob("README*.md")]


def on_files(files: Files, config: MkDocsConfig) -> None:
    for file in files.documentation_pages():
        files.remove(file)
    made.clear()
    for language in LANGUAGES:
        made.update(pages.made(language, config.repo_url))
    for at, page in made.items():
        inclusion = InclusionLevel.NOT_IN_NAV if is_source(page.origin) else InclusionLevel.INCLUDED
        files.append(File.generated(config, at, content=page.markdown, inclusion=inclusion))
    for picture in (picture for chapter in chapters() for picture in chapter.folder.glob("images/*")):
        files.append(File.generated(config, place(picture, ENGLISH), abs_src_path=str(picture)))
    recorded.update(recordings())


def on_nav(nav: Navigation, config: MkDocsConfig, files: Files) -> Navigation:
    navigations.update(navigation.split(nav))
    return navigations[ENGLISH]  # for the 404 page


def on_page_content(html: str, page: Page, config: MkDocsConfig, files: Files) -> str:
    origin = made[page.file.src_uri].origin
    html = finished(html, language_of(page.url))
    if not (is_source(origin) and origin.is_file()):
        return html
    lines = {f"L{number + 1}" for number in range(sources.length(origin))}
    page.present_anchor_ids = lines.union(page.present_anchor_ids or ())
    return html + sources.listing(origin)


def on_page_context(context: TemplateContext, page: Page, config: MkDocsConfig, nav: Navigation) -> None:
    language = language_of(page.url)
    context["nav"] = navigations[language]
    config.theme["language"] = language.code
    for palette in config.theme["palette"]:
        palette["toggle"]["name"] = language.say("Dark" if palette["scheme"] == "default" else "Light")
    url = language.other.folder + page.url.removeprefix(language.folder)
    page.meta["switch"] = {"language": language.other, "url": url or "./"}


def on_post_page(output: str, page: Page, config: MkDocsConfig) -> str:
    origin, language = made[page.file.src_uri].origin, language_of(page.url)
    output = THEMES_SEARCH.sub(f"assets/search.js?language={language.code}", output, count=1)
    if is_source(origin):
        return output
    if language.is_chinese and not is_chinese(origin):
        output = output.replace("<article ", '<article lang="en" ', 1)
    if recording := recorded.get(Chapter(origin.parent)):
        output = output.replace(REQUESTS, View(language).whole(recording))
    return output


def on_post_template(output: str, template_name: str, config: MkDocsConfig) -> str:
    return THEMES_SEARCH.sub("assets/search.js?language=en", output, count=1)
