"""What a reader does in a browser: search, switch language, follow a listing, mistype an address."""

from collections.abc import Iterator

from playwright.sync_api import Page

from scripts.site_checks.built import SHOTS
from scripts.site_checks.looks import LAPTOP, PHONE

# From which front page, what is typed, and a page that must be among the first five found.
SEARCHES = [
    ("", "stale_days", "configuration/#curator"),
    ("", "curator.stale_days", "configuration/#curator"),
    ("", "--yes", "permissions/"),
    ("", "bubblewrap", "permissions/"),
    ("", "记忆", "zh/s04_memory_system/"),
    ("zh/", "记忆", "zh/s04_memory_system/"),
    ("zh/", "后台复盘", "zh/s02_background_review/"),
    ("zh/", "技能合并", "zh/s08_curator_llm/"),
    ("zh/", "stale_days", "zh/configuration/#curator"),
]
ANSWERED = "/matching|符合条件/.test(document.querySelector('.md-search-result__meta').textContent)"
FOUND = "items => items.slice(0, 5).flatMap(item => [...item.querySelectorAll('a')].map(link => link.href))"


def search(page: Page, address: str) -> Iterator[str]:
    page.set_viewport_size(LAPTOP)
    for front, typed, expected in SEARCHES:
        if page.url != address + front:
            page.goto(address + front)
        for text in ("", typed):
            page.fill(".md-search__input", text)
            page.press(".md-search__input", "End")  # the theme listens for keys
            page.wait_for_function(ANSWERED if text else f"!({ANSWERED})", polling=50)
        if address + expected not in page.locator(".md-search-result__item").evaluate_all(FOUND):
            yield f"a search for {typed} from /{front} does not find /{expected}"
    page.screenshot(path=SHOTS / "search.png", animations="disabled")


def read_on_a_phone(page: Page, address: str) -> Iterator[str]:
    """From the front page to chapter 2, into Chinese, to a listing's lines, and back."""
    page.set_viewport_size(PHONE)
    page.goto(address)
    for selector, expected in [
        (".md-footer__link--next", "s01_agent_loop/"),
        (".md-header .switch", "zh/s01_agent_loop/"),
        (".md-footer__link--next", "zh/s02_background_review/"),
        (".lines a", "zh/source/s02_background_review/background_review.py/"),
        ("article p a", "zh/s02_background_review/"),
        (".md-header .switch", "s02_background_review/"),
    ]:
        with page.expect_navigation():
            page.locator(selector).first.click()
        if page.url.partition("?")[0] != address + expected:
            yield f"{selector} led to {page.url}, and not to /{expected}"
            return
        if "source/" in expected and not page.locator(".marked").count():
            yield "a listing's lines are not marked on its source page"


def mistype(page: Page, address: str) -> Iterator[str]:
    """Its styles and scripts must load from any depth, or the browser reports each."""
    page.goto(f"{address}no/such/page/")
    if address not in page.locator("article a").evaluate_all("links => links.map(link => link.href)"):
        yield "the 404 page does not lead to the front page"
