"""The built site, as the checks read and serve it."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from html import unescape
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urljoin

from scripts.course import ROOT

SITE, SHOTS = ROOT / "build" / "checked-site", ROOT / "build" / "screenshots"
SUB_PATH = "/a-project/"
# Nothing is fetched from either.
ADDRESSES = {
    "SITE_URL": f"https://pages.example{SUB_PATH}",
    "REPOSITORY_URL": "https://git.example/a-project",
}
EDITIONS = {"": "en", "zh/": "zh-CN"}  # by folder


def text_of(html: str) -> str:
    return unescape(re.sub(r"<[^>]*>", "", html))


class Built:
    """One page. Its `name` is its address within the site, such as `zh/install/`."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.html = (SITE / name / "index.html" if name != "404.html" else SITE / name).read_text("utf-8")
        self.article = self.html.partition("<article")[2].partition("</article>")[0]
        self.edition = "zh/" if name.startswith("zh/") else ""
        self.is_source = name.startswith(f"{self.edition}source/")

    @cached_property
    def anchors(self) -> set[str]:
        return {"", *re.findall(r' id="([^"]+)"', self.html)}

    def links(self, html: str) -> set[str]:
        """Those in a piece of it, as a browser would resolve them, less the sub-path."""
        written = set(re.findall(r'<(?:a|img|link|script)\b[^>]*? (?:href|src)="([^"]+)"', html))
        return {urljoin(SUB_PATH + self.name, unescape(link)).removeprefix(SUB_PATH) for link in written}


def read_site() -> dict[str, Built]:
    names = (file.relative_to(SITE).as_posix() for file in sorted(SITE.rglob("*.html")))
    return {page.name: page for page in (Built(name.removesuffix("index.html")) for name in names)}


class LikeGitHubPages(SimpleHTTPRequestHandler):
    """It serves the site under a sub-path, and answers a wrong address with the site's 404.html."""

    def translate_path(self, path: str) -> str:
        self.directory = str(SITE)
        return super().translate_path(path.removeprefix(SUB_PATH)) if path.startswith(SUB_PATH) else ""

    def send_error(self, code: int, message: str | None = None, explain: str | None = None) -> None:
        self.send_response(code)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write((SITE / "404.html").read_bytes())

    def handle(self) -> None:
        with suppress(ConnectionError):  # the browser left a page before its search index arrived
            super().handle()

    def log_message(self, format: str, *args: object) -> None:
        """One line a request would bury the problems."""


@contextmanager
def served() -> Iterator[str]:
    with ThreadingHTTPServer(("127.0.0.1", 0), LikeGitHubPages) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}{SUB_PATH}"
        finally:
            server.shutdown()
