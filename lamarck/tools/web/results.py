"""A web search, through whichever of three services the user chose."""

import html
import json
import os
import re
from dataclasses import dataclass, field

import httpx2

from lamarck.core.errors import LamarckError, how_to_install
from lamarck.core.messages import Json
from lamarck.storage.proxies import proxy_for
from lamarck.tools.web.pages import Limits, body_of, in_time

BRAVE = "https://api.search.brave.com/res/v1/web/search"
COUNT = 8
MAX_QUERY_CHARS = 400  # Brave's limit
NOT_SET_UP = (
    "No search service is set up. Under [web] the user can set search to searxng (with search_url), "
    "brave (with BRAVE_API_KEY in .env) or ddgs."
)
ADVICE = {
    ("searxng", 403): "Add json to search.formats in its settings.yml.",
    ("brave", 401): "Check BRAVE_API_KEY.",
    ("brave", 422): "Check BRAVE_API_KEY, or use fewer words.",
}
Found = tuple[str, str, str]  # title, address, excerpt


@dataclass(frozen=True)
class Service:
    name: str
    url: str
    key: str = field(repr=False)


def search(query: str, service: Service, limits: Limits) -> str:
    if not 0 < len(query.strip()) <= MAX_QUERY_CHARS:
        raise LamarckError(f"A query must have 1 to {MAX_QUERY_CHARS} characters.")
    try:
        found = in_time(lambda client: _results(client, query, service, limits), limits)
        entries = [f"{_plain(title)}\n{url}\n{_plain(excerpt)}" for title, url, excerpt in found[:COUNT]]
    except (ValueError, KeyError, TypeError, AttributeError, httpx2.InvalidURL):
        raise LamarckError(f"That was not an answer from {service.name}. Check web.search_url.") from None
    return "\n\n".join(entries) or "Nothing found."


def _results(client: httpx2.Client, query: str, service: Service, limits: Limits) -> list[Found]:
    def get(url: str, parameters: Json, headers: dict[str, str]) -> Json:
        with client.stream("GET", url, params=parameters, headers=headers) as response:
            if not response.is_success:
                advice = ADVICE.get(
                    (service.name, response.status_code), "Try later, or check web.search_url."
                )
                raise LamarckError(f"{service.name} answered with status {response.status_code}. {advice}")
            return dict(json.loads(body_of(response, limits)))

    if service.name == "searxng" and service.url:
        url = f"{service.url.rstrip('/').removesuffix('/search')}/search"
        rows = get(url, {"q": query, "format": "json"}, {})["results"]
        return [(row["title"], row["url"], row.get("content") or "") for row in rows]
    if service.name == "brave" and service.key:
        headers = {"Accept": "application/json", "X-Subscription-Token": service.key}
        rows = (
            get(service.url or BRAVE, {"q": query, "count": COUNT}, headers).get("web", {}).get("results", [])
        )
        return [(row["title"], row["url"], row.get("description") or "") for row in rows]
    if service.name == "ddgs":
        return _scraped(query)
    raise LamarckError(NOT_SET_UP)


def _scraped(query: str) -> list[Found]:
    try:
        from ddgs import DDGS
        from ddgs.exceptions import DDGSException
    except ImportError:
        raise LamarckError(f"ddgs is not installed. {how_to_install('web')}.") from None
    engines = DDGS(proxy=os.environ.get("DDGS_PROXY") or proxy_for("https://duckduckgo.com"))
    try:
        return [(row["title"], row["href"], row["body"]) for row in engines.text(query, max_results=COUNT)]
    except DDGSException as error:
        if "No results" in str(error):
            return []
        raise LamarckError(f"The search failed: {error}. Try later, or choose another web.search.") from None


def _plain(text: str) -> str:
    return " ".join(html.unescape(re.sub(r"</?(strong|b|em)>", "", text)).split())[:500]
