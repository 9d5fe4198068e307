"""Telegram, by long polling, so the machine needs no public address.

Asking for the updates after an offset is what acknowledges those before it. The SDK's `Updater` asks again
before its handlers have run, so the polling is done here, with the bare `Bot`.
"""

from __future__ import annotations

import asyncio
import html
import logging
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING

from lamarck.core.messages import Json
from lamarck.service.channels.base import Channel, Outgoing, Receive, SendFailed
from lamarck.service.channels.dialects import PLAIN, Dialect, render
from lamarck.service.channels.extras import TOO_LARGE, Extra
from lamarck.service.channels.markup import Style, StyledText, parse
from lamarck.service.channels.needs import need_sdk, need_secret
from lamarck.service.channels.network import proxy
from lamarck.service.channels.sending import (
    REQUEST_SECONDS,
    Malformed,
    Throttle,
    slow_down,
    styled_or_plain,
    unreachable,
)
from lamarck.service.channels.settings import TelegramSettings
from lamarck.service.channels.splitting import split, utf16_units
from lamarck.service.channels.telegram_reading import goes_with, incoming, may_go_on
from lamarck.storage.home import Home

if TYPE_CHECKING:
    from telegram import Bot, Message, Update

LIMIT = 4096  # UTF-16 units
MAX_TAGS = 100  # Telegram drops the rest without a word, and a link's address goes with its tag
POLL_SECONDS = 25
ALBUM_SECONDS = 1  # for the rest of an album to arrive
TYPING_SECONDS = 4  # Telegram shows it for five
TAGS = {"bold": "b", "italic": "i", "strike": "s", "quote": "blockquote", "code": "code", "pre": "pre"}
TOKEN_IN_URL = re.compile(r"(?<=/bot)\d+(:|%3A)[^/\s]+")


def connect(home: Home) -> Channel:
    token = need_secret(home, "TELEGRAM_BOT_TOKEN", "your chat with @BotFather")
    if not re.fullmatch(r"\d+:[\w-]+", token):
        raise _bad_token()
    need_sdk("telegram", "telegram")
    for name in ("httpx", "telegram.Bot"):
        logging.getLogger(name).addFilter(_hide_token)
    # The SDK warns that `retry_after` will change its type. Both types are handled below.
    warnings.filterwarnings("ignore", message=".*`retry_after` will be of type")
    return Telegram(token, home.settings(TelegramSettings).base_url)


class Telegram:
    _bot: Bot

    def __init__(self, token: str, base_url: str) -> None:
        self._token = token
        self._base_url = base_url
        self._typing = Throttle(TYPING_SECONDS)

    async def run(self, receive: Receive, ready: Callable[[], None]) -> None:
        from httpx import AsyncHTTPTransport
        from telegram import Bot
        from telegram.request import HTTPXRequest

        request = HTTPXRequest(
            connect_timeout=REQUEST_SECONDS,
            read_timeout=REQUEST_SECONDS,
            httpx_kwargs={"transport": AsyncHTTPTransport(proxy=proxy(self._base_url))},
        )
        self._bot = Bot(
            self._token,
            base_url=f"{self._base_url}/bot",
            base_file_url=f"{self._base_url}/file/bot",
            request=request,
            get_updates_request=request,
        )
        try:
            with _errors():
                me = await self._bot.get_me()
            ready()
            offset = 0
            while True:
                updates = await self._poll(offset)
                if updates and updates[-1].message and may_go_on(updates[-1].message):
                    await asyncio.sleep(ALBUM_SECONDS)
                    updates = await self._poll(0)
                for messages in _together(updates):
                    if sender := messages[0].from_user:
                        await receive(incoming(messages, sender, me))
                # An offset is used once: after a quiet week the next id may be a lower one.
                offset = updates[-1].update_id + 1 if updates else 0
        finally:
            await request.shutdown()

    async def _poll(self, offset: int) -> Sequence[Update]:
        with _errors():
            return await self._bot.get_updates(offset, timeout=POLL_SECONDS, allowed_updates=["message"])

    async def fetch(self, extra: Extra) -> bytes:
        try:
            with _errors():
                return bytes(await (await self._bot.get_file(extra.source["id"])).download_as_bytearray())
        except Malformed as error:
            raise (Malformed(TOO_LARGE) if "too big" in str(error) else error) from None

    def split(self, markdown: str) -> list[str]:
        return split(markdown, _size, LIMIT)

    async def send(self, message: Outgoing) -> None:
        chat, topic = _address(message.chat)
        runs = parse(message.text)

        async def post(styled: bool) -> None:
            with _errors():
                await self._bot.send_message(
                    chat,
                    render(runs, HTML if styled else PLAIN),
                    parse_mode="HTML" if styled else None,
                    message_thread_id=topic,
                    disable_web_page_preview=True,  # a preview fetches whatever address the model wrote
                )

        await styled_or_plain(post)

    async def progress(self, chat: str, text: str, route: Json) -> None:
        if self._typing.due(chat):
            chat, topic = _address(chat)
            with _errors():
                await self._bot.send_chat_action(chat, "typing", message_thread_id=topic)


def _together(updates: Sequence[Update]) -> list[list[Message]]:
    groups: list[list[Message]] = []
    for message in (update.message for update in updates if update.message):
        if groups and goes_with(message, groups[-1][-1]):
            groups[-1].append(message)
        else:
            groups.append([message])
    return groups


def _address(chat: str) -> tuple[str, int | None]:
    """Each topic of a forum is a chat of its own."""
    chat, _, topic = chat.partition("/")
    return chat, int(topic) if topic.isdecimal() else None


def _wrap(mark: Style, inner: str, text: str) -> str:
    if mark.kind == "link":
        return f'<a href="{html.escape(mark.value)}">{inner}</a>'
    if mark.kind == "pre" and mark.value:
        inner = f'<code class="language-{mark.value}">{inner}</code>'
    return f"<{TAGS[mark.kind]}>{inner}</{TAGS[mark.kind]}>"


HTML = Dialect(lambda text: html.escape(text, quote=False), _wrap)


def _size(runs: list[StyledText]) -> int:
    styled = render(runs, HTML)  # the plain form is never the longer one
    return max(utf16_units(styled), styled.count("</") * LIMIT // MAX_TAGS)


@contextmanager
def _errors() -> Iterator[None]:
    from telegram import error as sdk

    try:
        yield
    except sdk.InvalidToken:
        raise _bad_token() from None
    except sdk.RetryAfter as error:
        wait = error.retry_after
        raise slow_down("Telegram", wait.total_seconds() if isinstance(wait, timedelta) else wait) from None
    except sdk.Conflict:
        raise SendFailed(
            "Another program is reading this Telegram bot's messages, or the bot has a webhook. "
            "Stop that program, or give each its own bot."
        ) from None
    except (sdk.Forbidden, sdk.ChatMigrated) as error:
        raise SendFailed(f"Telegram refused: {error.message}", permanent=True) from None
    except sdk.BadRequest as error:
        raise Malformed(f"Telegram refused: {error.message}") from None
    except sdk.TelegramError as error:
        raise unreachable("Telegram", error) from None


def _bad_token() -> SendFailed:
    return SendFailed(
        "TELEGRAM_BOT_TOKEN is not a token that Telegram accepts. Ask @BotFather for it: /token."
    )


def _hide_token(record: logging.LogRecord) -> bool:
    """The token is part of every address, and the HTTP library logs each one."""
    record.msg, record.args = TOKEN_IN_URL.sub("…", record.getMessage()), ()
    return True
