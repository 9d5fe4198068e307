"""One web page, as text, from a public address only.

The agent runs inside your network, where a router or a cloud's metadata service answers whoever asks. So
each name is looked up once, the address is checked, and the connection goes to that very address: a name
could give another answer the second time. Each redirect starts again from the check.

A proxy is given that address too, except for HTTPS. There it gets the name, which perhaps only it can look
up, and the certificate shows whether the server that answers is the one named.
"""

import ipaddress
import socket
import threading
import time
from collections.abc import Callable, Collection
from concurrent.futures import Future, wait
from dataclasses import dataclass
from typing import TypeVar

import httpx2

from lamarck.core.errors import Cancelled, LamarckError, Refused, how_to_install
from lamarck.core.version import __version__
from lamarck.storage.http import any_server
from lamarck.storage.proxies import proxy_for
from lamarck.storage.text import decode, scrub

MAX_REDIRECTS = 5
MAX_URL_CHARS = 4_000
HEADERS = {"User-Agent": f"Lamarck/{__version__}", "Accept-Encoding": "gzip"}
NAT64 = ipaddress.ip_network("64:ff9b::/96")
T = TypeVar("T")


@dataclass(frozen=True)
class Limits:
    max_bytes: int
    seconds: float
    cancel: threading.Event


def is_public(address: str) -> bool:
    ip = ipaddress.ip_address(address)
    if isinstance(ip, ipaddress.IPv6Address):  # three ways to write an IPv4 address inside an IPv6 one
        translated = ipaddress.IPv4Address(ip.packed[-4:]) if ip in NAT64 else None
        if inner := ip.ipv4_mapped or ip.sixtofour or translated:
            return is_public(str(inner))
        if ip.is_site_local:
            return False
    return ip.is_global and not (ip.is_multicast or ip.is_reserved)


def read(
    url: str, limits: Limits, private_hosts: Collection[str] = (), within: Collection[str] | None = None
) -> str:
    """`within` has the only hosts that a redirect may lead to."""
    return in_time(lambda client: _follow(client, url, limits, private_hosts, within), limits)


def in_time(work: Callable[[httpx2.Client], T], limits: Limits) -> T:
    """A socket's timeout starts again at each byte, and a look-up has none, so the clock is kept out here."""
    outcome: Future[T] = Future()
    deadline = time.monotonic() + limits.seconds

    def attempt() -> None:
        try:
            outcome.set_result(work(client))
        except Exception as error:
            outcome.set_exception(error)

    with httpx2.Client(headers=HEADERS, timeout=limits.seconds + 1, transport=any_server()) as client:
        threading.Thread(target=attempt, name="web", daemon=True).start()
        while not wait([outcome], timeout=0.05).done:
            if limits.cancel.is_set():
                raise Cancelled
            if time.monotonic() > deadline:
                raise LamarckError(f"No answer within {limits.seconds:g} s. Try again, or raise web.seconds.")
    try:
        return outcome.result()
    except httpx2.HTTPError as error:
        raise LamarckError(f"The request failed: {error}. Check the address and the network.") from None


def body_of(response: httpx2.Response, limits: Limits) -> bytes:
    """Counted as it is unpacked, since a kilobyte of gzip can hold a megabyte."""
    body = bytearray()
    for chunk in response.iter_bytes():
        body += chunk
        if len(body) > limits.max_bytes:
            raise LamarckError(f"The page is over the limit of {limits.max_bytes:,} bytes (web.max_bytes).")
    return bytes(body)


def _follow(
    client: httpx2.Client,
    link: str,
    limits: Limits,
    private_hosts: Collection[str],
    within: Collection[str] | None,
) -> str:
    url = _parsed(httpx2.URL(), link)
    for _ in range(MAX_REDIRECTS + 1):
        response = _get(client, url, _addresses(url, private_hosts))
        try:
            if not response.has_redirect_location:
                return _as_text(response, str(url), limits)
        finally:
            response.close()
        url = _parsed(url, response.headers["location"])
        if within is not None and url.host not in within:
            raise Refused(
                f"It redirects to {url}, which is not on a trusted host. Fetch that address itself."
            )
    raise LamarckError(f"{link} redirects more than {MAX_REDIRECTS} times. Try another address.")


def _parsed(base: httpx2.URL, link: str) -> httpx2.URL:
    try:
        url = base.join(link.strip()) if len(link) <= MAX_URL_CHARS else httpx2.URL()
        if url.scheme in ("http", "https") and url.host and not url.userinfo and (url.port or 0) < 65_536:
            return url
    except (httpx2.InvalidURL, ValueError):
        pass
    raise Refused(
        f"Give an http or https address of at most {MAX_URL_CHARS:,} characters, with no password in it."
    )


def _addresses(url: httpx2.URL, private_hosts: Collection[str]) -> list[str]:
    port = url.port or (443 if url.scheme == "https" else 80)
    is_listed, proxy = f"{url.host}:{port}" in private_hosts, proxy_for(str(url))
    by_name = proxy and (url.scheme == "https" or is_listed)
    try:
        found = [str(row[4][0]) for row in socket.getaddrinfo(url.raw_host, port, type=socket.SOCK_STREAM)]
    except OSError:
        if by_name:
            return [url.host]
        fix = "Through a proxy, use its https address." if proxy else "Check its spelling and the network."
        raise LamarckError(f"Cannot find the host {url.host}. {fix}") from None
    if not is_listed and not all(map(is_public, found)):
        raise Refused(f"{url.host}:{port} is a private address. The user can list it in web.private_hosts.")
    return [url.host] if by_name else found


def _get(client: httpx2.Client, url: httpx2.URL, addresses: list[str]) -> httpx2.Response:
    client.cookies.clear()  # they would be filed under the address, which two sites may share
    request = client.build_request(
        "GET",
        url.copy_with(host=addresses[0]),
        headers={"Host": url.netloc.decode()},
        extensions={"sni_hostname": url.raw_host.decode()},  # the certificate is checked against the name
    )
    try:
        return client.send(request, stream=True)
    except httpx2.ConnectError:
        if len(addresses) == 1:
            raise
        return _get(client, url, addresses[1:])


def _as_text(response: httpx2.Response, url: str, limits: Limits) -> str:
    if not response.is_success:
        raise LamarckError(f"{url} answered with status {response.status_code}. Try another address.")
    kind = response.headers.get("content-type", "text/plain").partition(";")[0].strip().lower()
    if not (kind.startswith("text/") or kind.endswith(("json", "xml", "javascript", "yaml"))):
        raise LamarckError(f"{url} is {kind[:60]}, and only text can be read. Look for an HTML version.")
    body = body_of(response, limits)
    try:
        text = body.decode(response.charset_encoding or "", "replace")
    except (LookupError, UnicodeError):  # no encoding was named, or none that is one
        text = decode(body, url).plain
    return scrub(_readable(text, url) if "html" in kind else text).strip() or "(The page has no text.)"


def _readable(html: str, url: str) -> str:
    try:
        import trafilatura
    except ImportError:
        raise LamarckError(f"Reading HTML needs trafilatura. {how_to_install('web')}.") from None
    article = trafilatura.extract(html, output_format="markdown", include_links=True, url=url)
    return article or trafilatura.html2txt(html)
