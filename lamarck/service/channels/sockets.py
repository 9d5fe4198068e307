"""The WebSocket under Feishu and DingTalk, whose SDKs cannot stop a socket that they opened."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from lamarck.core.messages import Json
from lamarck.service.channels.base import SendFailed
from lamarck.service.channels.network import proxy
from lamarck.service.channels.sending import CLOSE_SECONDS, REQUEST_SECONDS, unreachable

if TYPE_CHECKING:
    from websockets.asyncio.client import ClientConnection


@asynccontextmanager
async def open_socket(platform: str, address: str) -> AsyncIterator[ClientConnection]:
    """The library pings every 20 seconds, so a connection that died in silence ends too."""
    from websockets.asyncio.client import connect
    from websockets.exceptions import ConnectionClosed, WebSocketException

    try:
        through = await _tunnel(address)
        socket = await connect(address, open_timeout=REQUEST_SECONDS, close_timeout=CLOSE_SECONDS, **through)
    except (WebSocketException, OSError) as error:
        raise unreachable(platform, error) from None
    try:
        yield socket
    except ConnectionClosed:
        raise SendFailed(f"The connection to {platform} was lost.") from None
    finally:
        await socket.close()


async def _tunnel(address: str) -> Json:
    """The library can use a proxy itself, but would send a password such as `p%40ss` without decoding it."""
    found, parts = proxy(address), urlsplit(address)
    if not found or found.startswith("https:"):  # only the library speaks TLS to a proxy
        return {"proxy": found}
    from python_socks.async_.asyncio import Proxy

    port = parts.port or (443 if parts.scheme == "wss" else 80)
    way = Proxy.from_url(found.replace("socks5h:", "socks5:", 1))
    return {"sock": await way.connect(parts.hostname or "", port, REQUEST_SECONDS)}
