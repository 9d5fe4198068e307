"""How the pages look in a browser: on a phone and two laptops, in light and dark."""

from collections.abc import Iterator
from typing import Literal

from playwright.sync_api import Page, ViewportSize

from scripts.site_checks.built import SHOTS, Built

PHONE = ViewportSize(width=375, height=760)
LAPTOP, WIDE_LAPTOP = ViewportSize(width=1280, height=800), ViewportSize(width=1440, height=900)
ON_A_PHONE = ["pageWidth", "diagrams", "brokenKeys"]
ON_A_LAPTOP = [*ON_A_PHONE, "codeWidth", "listingLines"]
SOURCE = "source/s02_background_review/background_review.py/?to=80#L20"
SAMPLES = {
    "front": "",
    "chinese-front": "zh/",
    "chapter": "s02_background_review/",
    "chinese-chapter": "zh/s02_background_review/",
    "settings": "configuration/#curator",
    "source": SOURCE,
}


def measure(page: Page, names: list[str], address: str | None = None) -> list[str]:
    problems: list[str] = page.evaluate("([names, address]) => measure.run(names, address)", [names, address])
    return problems


def layout(page: Page, address: str, site: dict[str, Built]) -> Iterator[str]:
    """Every written page on a phone. The two languages have the same code, so laptops get fewer pages."""
    written = [one.name for one in site.values() if not (one.is_source or '<article lang="en"' in one.html)]
    few = [SAMPLES["chinese-front"], SAMPLES["chinese-chapter"]]
    for size, names, pages in [
        (PHONE, ON_A_PHONE, written),
        (LAPTOP, ON_A_LAPTOP, [*few, *(name for name in written if not site[name].edition)]),
        (WIDE_LAPTOP, ON_A_LAPTOP, [*few, "s01_agent_loop/", "commands/"]),
    ]:
        page.set_viewport_size(size)
        page.goto(address + SOURCE)
        found = {SOURCE: measure(page, [*names, "lineNumbers"])}
        page.goto(address + SAMPLES["chapter"])
        found |= {name: measure(page, names, address + name) for name in pages}
        for name, problems in found.items():
            yield from (f"/{name} at {size['width']} pixels: {problem}" for problem in problems)


def colours(page: Page, address: str, scheme: Literal["light", "dark"]) -> Iterator[str]:
    """It also takes the screenshots."""
    page.emulate_media(color_scheme=scheme)
    page.add_init_script("localStorage.clear()")  # the theme remembers the last scheme
    for label, name in SAMPLES.items():
        page.set_viewport_size(LAPTOP)
        page.goto(address + name)
        page.wait_for_selector(f"body[data-md-color-scheme={'slate' if scheme == 'dark' else 'default'}]")
        page.screenshot(path=SHOTS / f"{label}-{scheme}.png", animations="disabled")
        yield from (f"/{name} in {scheme} mode: {problem}" for problem in measure(page, ["contrast"]))
        if scheme == "light":
            page.set_viewport_size(PHONE)
            page.screenshot(path=SHOTS / f"{label}-phone.png", animations="disabled")
