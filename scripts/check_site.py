"""Build the site for an address with a sub-path, as GitHub Pages gives, and use it as a reader would.

The checks are in `site_checks/`. Screenshots go to build/screenshots.
"""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from playwright.sync_api import Request, Response, sync_playwright

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from scripts.course import ROOT
from scripts.site_checks import content, front_page, looks, visits
from scripts.site_checks.built import ADDRESSES, SHOTS, SITE, Built, read_site, served

BROWSERS = ("chromium", "chromium-browser", "google-chrome")
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
OFFLINE += ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


def in_a_browser(program: str, address: str, site: dict[str, Built]) -> Iterator[str]:
    noticed: list[str] = []

    def on_request(request: Request) -> None:
        if not request.url.startswith(address):
            noticed.append(f"a request leaves the site: {request.url}")

    def on_response(response: Response) -> None:
        if response.status >= 400 and not response.request.is_navigation_request():
            noticed.append(f"{response.url} is missing")

    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program, args=OFFLINE) as browser,
    ):
        page = browser.new_page(reduced_motion="reduce")
        page.add_init_script(path=Path(looks.__file__).with_name("measure.js"))
        page.on("request", on_request)
        page.on("response", on_response)
        page.on("pageerror", lambda error: noticed.append(f"a script failed: {error}"))
        yield from visits.mistype(page, address)
        yield from visits.search(page, address)
        yield from visits.read_on_a_phone(page, address)
        yield from looks.layout(page, address, site)
        yield from looks.colours(page, address, "light")
        yield from looks.colours(page, address, "dark")
    yield from dict.fromkeys(noticed)


def problems(program: str) -> Iterator[str]:
    site = read_site()
    for check in (*content.CHECKS, front_page.follow):
        yield from check(site)
    with served() as address:
        yield from in_a_browser(program, address, site)


def main() -> None:
    if not (program := next(filter(None, map(shutil.which, BROWSERS)), None)):
        sys.exit(f"Install Chromium, so that one of these is on the PATH: {', '.join(BROWSERS)}.")
    build = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", str(SITE)]
    if subprocess.run(build, cwd=ROOT, env=os.environ | ADDRESSES).returncode:
        sys.exit("The site does not build.")
    count = 0
    for problem in problems(program):
        count += 1
        print(problem, flush=True)
    if count:
        sys.exit(f"Problems found: {count}.")
    print(f"The site works. Screenshots are in {SHOTS.relative_to(ROOT)}.")


if __name__ == "__main__":
    main()
