"""Slack, in Socket Mode, so the machine needs no public address.

Answers go out as rich text blocks. Slack's own markup has no way to escape a `*`, while in a block text is
text and styles are fields beside it. Slack offers ordinary bots no typing indicator.
"""

from __future__ import annotations

import asyncio
import html
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import groupby
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from lamarck.core.messages import Json
from lamarck.service.channels.base import Channel, Outgoing, Receive, SendFailed
from lamarck.service.channels.dialects import PLAIN, render
from lamarck.service.channels.extras import Extra
from lamarck.service.channels.markup import StyledText, parse
from lamarck.service.channels.needs import need_sdk, need_secret
from lamarck.service.channels.network import DownloadRefused, connector, download
from lamarck.service.channels.sending import (
    CLOSE_SECONDS,
    REQUEST_SECONDS,
    Malformed,
    slow_down,
    styled_or_plain,
    unreachable,
)
from lamarck.service.channels.settings import SlackSettings
from lamarck.service.channels.slack_reading import NOT_IN_SLACK, earlier, incoming
from lamarck.service.channels.splitting import split, utf16_units
from lamarck.storage.home import Home

if TYPE_CHECKING:
    from slack_sdk.socket_mode.aiohttp import SocketModeClient
    from slack_sdk.socket_mode.request import SocketModeRequest
    from slack_sdk.web.async_client import AsyncWebClient

LIMIT = 4000
CHECK_SECONDS = 1
MAX_EARLIER = 50  # messages of a thread
NO_SCOPE = "{token} lacks the scope {needed}. Add it, and reinstall the app."
BLOCKS = {"pre": "rich_text_preformatted", "quote": "rich_text_quote"}
BAD_TOKEN = (
    "invalid_auth",
    "not_authed",
    "not_allowed_token_type",
    "token_revoked",
    "token_expired",
    "account_inactive",
)
BAD_MESSAGE = ("invalid_blocks", "invalid_blocks_format", "msg_blocks_too_long", "msg_too_long", "no_text")
GONE = (
    "channel_not_found",
    "not_in_channel",
    "is_archived",
    "cannot_reply_to_message",
    "messages_tab_disabled",
    "posting_to_channel_denied",
    "restricted_action",  # and the codes that begin so, such as restricted_action_thread_locked
)


def connect(home: Home) -> Channel:
    bot_token = need_secret(home, "SLACK_BOT_TOKEN", "the OAuth & Permissions page of your Slack app")
    app_token = need_secret(home, "SLACK_APP_TOKEN", "App-Level Tokens, on your Slack app's first page")
    need_sdk("slack", "slack_sdk.socket_mode.aiohttp")
    return Slack(bot_token, app_token, home.settings(SlackSettings).base_url)


class Slack:
    def __init__(self, bot_token: str, app_token: str, base_url: str) -> None:
        from slack_sdk.web.async_client import AsyncWebClient

        self._bot_token, self._app_token = bot_token, app_token
        # The SDK's own retry after a broken connection could post twice, unknown to the outbox.
        self._web: AsyncWebClient = AsyncWebClient(
            bot_token, base_url=f"{base_url}/", timeout=REQUEST_SECONDS, retry_handlers=[]
        )
        self._web.proxy = None  # the SDK has read the variables in its own way

    async def run(self, receive: Receive, ready: Callable[[], None]) -> None:
        from aiohttp import ClientSession, ClientTimeout

        through = connector("slack", self._web.base_url)
        async with ClientSession(
            connector=through, timeout=ClientTimeout(REQUEST_SECONDS)
        ) as self._web.session:
            await self._listen(receive, ready)

    async def _listen(self, receive: Receive, ready: Callable[[], None]) -> None:
        from aiohttp import ClientSession
        from slack_sdk.socket_mode.aiohttp import SocketModeClient

        with _errors():
            me = (await self._web.auth_test())["user_id"]
        with _errors("SLACK_APP_TOKEN"):
            address = (await self._web.apps_connections_open(app_token=self._app_token))["url"]
        # Left to reconnect itself, the SDK can try one spent address for ever. The gateway starts afresh.
        socket = SocketModeClient(self._app_token, web_client=self._web, auto_reconnect_enabled=False)
        await socket.aiohttp_client_session.close()
        socket.aiohttp_client_session = ClientSession(connector=connector("slack", address))
        socket.wss_uri, socket.proxy = address, None
        # The SDK runs each listener as a task and swallows its errors. One queue keeps order and errors.
        arrived: asyncio.Queue[SocketModeRequest] = asyncio.Queue()
        socket.socket_mode_request_listeners.append(lambda _, request: arrived.put(request))
        try:
            with _errors():
                async with asyncio.timeout(REQUEST_SECONDS):
                    await socket.connect()  # type: ignore[no-untyped-call]
            ready()
            while True:
                request = await _next(socket, arrived)
                if message := incoming(request.payload.get("event", {}), me):
                    await receive(message)
                with _errors():
                    await socket.send_socket_mode_response({"envelope_id": request.envelope_id})
        finally:
            with suppress(TimeoutError):
                await asyncio.wait_for(socket.disconnect(), CLOSE_SECONDS)  # type: ignore[no-untyped-call]
            await socket.close()  # type: ignore[no-untyped-call]

    async def fetch(self, extra: Extra) -> bytes | Sequence[Extra]:
        if extra.kind == "file":
            return await self._download(extra.source["url"], extra.source["type"])
        channel, thread, latest = (extra.source[key] for key in ("channel", "ts", "latest"))
        with _errors(scope_is_final=True):
            found = await self._web.conversations_replies(channel=channel, ts=thread, limit=MAX_EARLIER)
        before = [message for message in found["messages"] if float(message["ts"]) < float(latest)]
        is_cut = found.get("has_more") and len(before) == len(found["messages"])
        cut = [Extra("remark", "The rest of the thread is not shown.")] if is_cut else []
        return [*earlier(before, extra.source["me"]), *cut]

    async def _download(self, address: str, media_type: str | None) -> bytes:
        """It carries our token, so it goes only to Slack. Without the scope, a sign-in page comes back."""
        theirs, ours = urlsplit(address), urlsplit(self._web.base_url)
        if theirs.scheme != ours.scheme or not f".{theirs.netloc}".endswith(f".{ours.netloc}"):
            raise SendFailed(NOT_IN_SLACK, permanent=True)
        try:
            data, found = await download("Slack", address, self._bot_token)
            if not found.startswith("text/html") or media_type == "text/html":
                return data
        except DownloadRefused as error:
            if error.status != 403:
                raise
        raise SendFailed(NO_SCOPE.format(token="SLACK_BOT_TOKEN", needed="files:read"), permanent=True)

    def split(self, markdown: str) -> list[str]:
        return split(markdown, lambda runs: utf16_units(_plain(runs)), LIMIT)

    async def send(self, message: Outgoing) -> None:
        channel, _, thread = message.chat.partition("/")
        runs = parse(message.text)

        async def post(styled: bool) -> None:
            with _errors():
                await self._web.chat_postMessage(
                    channel=channel,
                    thread_ts=thread or None,
                    blocks=[_rich_text(runs)] if styled else None,
                    text=_plain(runs),  # beside blocks, this is what the notification shows
                    mrkdwn=False,
                    unfurl_links=False,  # a preview fetches whatever address the model wrote
                    unfurl_media=False,
                )

        await styled_or_plain(post)

    async def progress(self, chat: str, text: str, route: Json) -> None:
        """Slack has nothing to show."""


async def _next(socket: SocketModeClient, arrived: asyncio.Queue[SocketModeRequest]) -> SocketModeRequest:
    """The SDK tells nobody that its socket has died, so it is asked whenever things are quiet."""
    while True:
        with suppress(TimeoutError):
            async with asyncio.timeout(CHECK_SECONDS):
                return await arrived.get()
        # Every few hours Slack asks for a new socket. The SDK holds this lock while it opens one.
        with _errors():
            async with asyncio.timeout(REQUEST_SECONDS), socket.connect_operation_lock:
                if not await socket.is_connected():
                    raise SendFailed("The connection to Slack was lost.")


def _plain(runs: list[StyledText]) -> str:
    return html.escape(render(runs, PLAIN), quote=False)  # "<!channel>" is read even with markup off


def _rich_text(runs: list[StyledText]) -> Json:
    def block(run: StyledText) -> str:
        return BLOCKS.get(run.marks[0].kind if run.marks else "", "rich_text_section")

    blocks = [{"type": kind, "elements": [*map(_element, inside)]} for kind, inside in groupby(runs, block)]
    return {"type": "rich_text", "elements": blocks}


def _element(run: StyledText) -> Json:
    element: Json = {"type": "text", "text": run.text}
    for mark in run.marks:
        if mark.kind == "link":
            element |= {"type": "link", "url": mark.value}
        elif mark.kind not in BLOCKS:
            element.setdefault("style", {})[mark.kind] = True
    return element


@contextmanager
def _errors(token: str = "SLACK_BOT_TOKEN", *, scope_is_final: bool = False) -> Iterator[None]:
    import aiohttp
    from slack_sdk.errors import SlackApiError, SlackClientError

    try:
        yield
    except SlackApiError as error:
        answer = getattr(error.response, "data", None)  # a proxy's error page has none
        code = answer.get("error") if isinstance(answer, dict) else None
        if code in ("ratelimited", "rate_limited"):
            raise slow_down("Slack", error.response.headers.get("Retry-After")) from None
        if code in BAD_TOKEN:
            raise SendFailed(
                f"Slack does not accept {token} ({code}). Copy it again from your app."
            ) from None
        if code == "missing_scope":
            needed = error.response.get("needed")
            raise SendFailed(NO_SCOPE.format(token=token, needed=needed), permanent=scope_is_final) from None
        if code in BAD_MESSAGE:
            raise Malformed(f"Slack refused: {code}.") from None
        if code:
            raise SendFailed(f"Slack refused: {code}.", permanent=code.startswith(GONE)) from None
        raise unreachable("Slack", error) from None
    except (SlackClientError, aiohttp.ClientError, OSError) as error:
        raise unreachable("Slack", error) from None
