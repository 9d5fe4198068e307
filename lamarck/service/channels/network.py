"""Connections that go through the proxy that `proxy_for` names, and downloads of a bounded size.

Left to themselves, one SDK ignores the proxy variables, one ignores `no_proxy`, and several fail on SOCKS.
"""

from __future__ import annotations

import ssl
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

from lamarck.service.channels.base import SendFailed
from lamarck.service.channels.extras import MAX_FILE_BYTES, TOO_LARGE
from lamarck.service.channels.needs import need_sdk
from lamarck.service.channels.sending import REQUEST_SECONDS, unreachable
from lamarck.storage.proxies import proxy_for

if TYPE_CHECKING:
    import aiohttp

PORTS = {"http": 80, "https": 443, "socks5h": 1080}


def proxy(url: str) -> str | None:
    """In a form that every SDK takes. A SOCKS proxy looks names up itself, since local DNS may be blocked."""
    if not (found := proxy_for(url)):
        return None
    try:
        parts = urlsplit(found)
        scheme = "socks5h" if parts.scheme == "socks5" else parts.scheme
        if parts.hostname and scheme in PORTS:
            return f"{scheme}://{parts.netloc}" + ("" if parts.port else f":{PORTS[scheme]}")
    except ValueError:
        pass
    raise SendFailed(  # which is not quoted, since it may hold a password
        "The proxy in https_proxy, http_proxy or all_proxy cannot be used. "
        "Write it as http://HOST:PORT, https://HOST:PORT or socks5://HOST:PORT."
    )


def connector(channel: str, url: str) -> aiohttp.BaseConnector:
    """For the SDKs that use aiohttp, which by itself speaks no SOCKS."""
    import aiohttp

    if not (found := proxy(url)):
        return aiohttp.TCPConnector()
    need_sdk(channel, "aiohttp_socks")
    from aiohttp_socks import ProxyConnector, ProxyType

    parts = urlsplit(found)
    return ProxyConnector(
        parts.hostname or "",
        parts.port or 0,
        ProxyType.SOCKS5 if parts.scheme == "socks5h" else ProxyType.HTTP,
        unquote(parts.username or ""),
        unquote(parts.password or ""),
        proxy_ssl=ssl.create_default_context() if parts.scheme == "https" else None,
    )


class DownloadRefused(SendFailed):
    def __init__(self, platform: str, status: int, body: bytes) -> None:
        is_final = status < 500 and status != 429
        super().__init__(f"{platform} refused the download ({status}).", permanent=is_final)
        self.status, self.body = status, body


async def download(platform: str, url: str, token: str = "") -> tuple[bytes, str]:
    """The bytes and their media type. For the SDKs that have no download, or one with no limit.

    Give it only an address that the platform made. A redirect to another host drops the token.
    """
    import httpx2

    data, headers = bytearray(), {"Authorization": f"Bearer {token}"} if token else {}
    transport = httpx2.AsyncHTTPTransport(proxy=proxy(url))
    try:
        async with (
            httpx2.AsyncClient(transport=transport, timeout=REQUEST_SECONDS, follow_redirects=True) as client,
            client.stream("GET", url, headers=headers) as response,
        ):
            async for piece in response.aiter_bytes():
                data += piece
                if len(data) > MAX_FILE_BYTES:
                    raise SendFailed(TOO_LARGE, permanent=True)
    except (httpx2.HTTPError, OSError) as error:
        raise unreachable(platform, error) from None
    if not response.is_success:
        raise DownloadRefused(platform, response.status_code, bytes(data))
    return bytes(data), response.headers.get("Content-Type", "")
