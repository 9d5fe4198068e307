"""The two parts of Feishu's SDK that the channel uses: its HTTP client and its reader of frames.

The SDK's own `FeishuChannel` acknowledges an event before any handler has run, drops old messages and merges
quick ones. Its socket client is tied to one global event loop. So the channel owns the socket and hands the
frames in, which takes some private names: the extra pins the SDK's minor version for that reason.
"""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar
from urllib.parse import parse_qsl, urlsplit
from urllib.request import getproxies

import httpx
from lark_channel import Client
from lark_channel.core.enum import HttpMethod, LogLevel
from lark_channel.core.model import BaseRequest, RequestOption
from lark_channel.ws import client as ws

from lamarck.core.errors import LamarckError
from lamarck.core.messages import Json
from lamarck.service.channels.base import SendFailed
from lamarck.service.channels.network import DownloadRefused, download, proxy
from lamarck.service.channels.sending import REQUEST_SECONDS, Malformed, slow_down, unreachable

# Feishu's error codes.
BAD_APP = (10003, 10014, 10015)
STALE_TOKEN = (99991661, 99991663, 99991664, 99991665, 99991666, 99991668)
TOO_FAST = (99991400, 99991402, 230020, 11020, 11021)
BAD_MESSAGE = (230001, 230021, 230022, 230025, 230028, 230099)
GONE = (230002, 230005, 230011, 230013, 230017, 230034, 230053, 232009)
T = TypeVar("T")


class _StaleToken(SendFailed):
    pass


class Api:
    """The token is kept here: the SDK would fetch it with a blocking call, and keep a revoked one."""

    def __init__(self, app_id: str, secret: str, base_url: str) -> None:
        self._app_id, self._secret = app_id, secret
        self._token, self._expires = "", 0.0
        self._base_url = base_url
        # The SDK's one switch for the proxy variables also covers SSL_CERT_FILE, so it stays on if it can.
        builder = (
            Client.builder()
            .proxy_url(proxy(base_url))
            .trust_env_proxy(bool(proxy(base_url)) or not getproxies())
        )
        try:
            self._client = builder.domain(base_url).timeout(REQUEST_SECONDS).build()
        except ValueError as error:
            raise LamarckError(f"feishu.base_url cannot be used: {error}.") from None

    async def socket_address(self) -> str:
        body = {"AppID": self._app_id, "AppSecret": self._secret}
        return str((await self._request("POST", "/callback/ws/endpoint", body))["data"]["URL"])

    async def call(self, method: str, path: str, body: Json | None = None) -> Json:
        return await self._with_token(partial(self._request, method, f"/open-apis{path}", body))

    async def download(self, path: str) -> bytes:
        """Not through the SDK, which would read it all before we knew its size."""

        async def get(token: str) -> bytes:
            try:
                return (await download("Feishu", f"{self._base_url}/open-apis{path}", token))[0]
            except DownloadRefused as refusal:
                with suppress(ValueError, KeyError):  # its reason names a permission that is missing
                    answer = json.loads(refusal.body)
                    failure = _failure(answer["code"], str(answer["msg"])[:400])
                    failure.permanent = refusal.permanent
                    raise failure from None
                raise

        return await self._with_token(get)

    async def _with_token(self, request: Callable[[str], Awaitable[T]]) -> T:
        try:
            return await request(await self._fresh_token())
        except _StaleToken:
            self._expires = 0
            return await request(await self._fresh_token())

    async def _fresh_token(self) -> str:
        if time.time() >= self._expires:
            body = {"app_id": self._app_id, "app_secret": self._secret}
            answer = await self._request("POST", "/open-apis/auth/v3/tenant_access_token/internal", body)
            self._token, self._expires = answer["tenant_access_token"], time.time() + answer["expire"] - 300
        return self._token

    async def _request(self, method: str, path: str, body: Json | None, token: str = "") -> Json:
        request, option = BaseRequest(), RequestOption()
        request.http_method, request.body = HttpMethod[method], body
        request.uri, request.queries = urlsplit(path).path, parse_qsl(urlsplit(path).query)
        option.headers = {"Authorization": f"Bearer {token}"} if token else {}
        try:
            async with asyncio.timeout(REQUEST_SECONDS):
                raw = (await self._client.arequest(request, option)).raw
            answer: Json = {"code": TOO_FAST[0]} if raw.status_code == 429 else json.loads(raw.content)
            code = answer["code"]
        except (httpx.HTTPError, OSError, ValueError, KeyError) as error:
            raise unreachable("Feishu", error) from None
        if code in TOO_FAST:
            raise slow_down("Feishu", raw.headers.get("x-ogw-ratelimit-reset"))
        if code != 0:
            raise _failure(code, str(answer.get("msg"))[:400])
        return answer


def _failure(code: int, reason: str) -> SendFailed:
    if code in BAD_APP:
        return SendFailed(
            "Feishu does not accept FEISHU_APP_ID and FEISHU_APP_SECRET. Copy them again; "
            "for an app made on Lark, set feishu.base_url to https://open.larksuite.com."
        )
    refused = f"Feishu refused ({code}): {reason}"
    if code in STALE_TOKEN:
        return _StaleToken(refused)
    return Malformed(refused) if code in BAD_MESSAGE else SendFailed(refused, permanent=code in GONE)


class Frames(ws.Client):  # type: ignore[misc]
    """The SDK's socket client without a socket. It joins fragments and writes the acknowledgements."""

    def __init__(self, address: str) -> None:
        super().__init__("", "", log_level=LogLevel.WARNING, event_handler=self)
        self._service = int(dict(parse_qsl(urlsplit(address).query))["service_id"])
        self._events: list[Json] = []
        self._replies: list[bytes] = []

    async def read(self, frame: bytes | str) -> tuple[list[Json], list[bytes]]:
        """The event that this frame completes, if any, and what to send back once that is stored."""
        self._events, self._replies = [], []
        await self._handle_message(frame)
        return self._events, self._replies

    def ping(self) -> tuple[bytes, float]:
        """A ping, and the seconds until the next, which Feishu sets in its pongs."""
        return ws._new_ping_frame(self._service).SerializeToString(), self._ping_interval

    def _do_without_validation(self, payload: bytes) -> None:
        self._events.append(json.loads(payload))

    async def _write_message(self, data: bytes) -> None:
        self._replies.append(data)
