"""httpx2, sent through the proxy that `proxy_for` chooses.

Left to itself it sets up every proxy variable at once, so one that it cannot use stops all requests.
"""

from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from lamarck.core.errors import LamarckError
from lamarck.storage.proxies import proxy_for

if TYPE_CHECKING:
    from httpx2 import BaseTransport


def client_options(url: str) -> dict[str, Any]:
    """For a client or a transport that calls one server."""
    import httpx2

    try:
        proxy = httpx2.Proxy(address) if (address := proxy_for(url)) else None
    except (ValueError, httpx2.InvalidURL):  # not shown, since it may hold a password
        raise LamarckError(
            "The proxy in https_proxy, http_proxy or all_proxy cannot be used. "
            "Write it as http://HOST:PORT or socks5://HOST:PORT."
        ) from None
    # Without `trust_env` it would overlook SSL_CERT_FILE too, which a company's proxy needs.
    return {"proxy": proxy, "trust_env": False, "verify": httpx2.create_ssl_context()}


def through(url: str) -> str:
    """Words for an error: the proxy that a failed request went through, if there was one."""
    proxy = urlsplit(proxy_for(url) or "").netloc.rpartition("@")[2]
    return proxy and f" through the proxy {proxy}"


def any_server() -> "BaseTransport":
    """For a client that calls many servers. It keeps no connection, as two names may share an address."""
    import httpx2

    class ByName(httpx2.BaseTransport):
        def __init__(self) -> None:
            self.by_proxy: dict[str | None, httpx2.HTTPTransport] = {}

        def handle_request(self, request: httpx2.Request) -> httpx2.Response:
            server = f"{request.url.scheme}://{request.headers['host']}"
            if (proxy := proxy_for(server)) not in self.by_proxy:
                limits = httpx2.Limits(max_keepalive_connections=0)
                self.by_proxy[proxy] = httpx2.HTTPTransport(limits=limits, **client_options(server))
            return self.by_proxy[proxy].handle_request(request)

        def close(self) -> None:
            for transport in list(self.by_proxy.values()):
                transport.close()

    return ByName()
