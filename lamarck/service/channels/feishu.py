"""Feishu and Lark, over the long connection, so the machine needs no public address.

Feishu has no typing indicator. Progress is a card that is rewritten as the answer grows, and the next
message to that chat takes the card's place.
"""

from __future__ import annotations

import asyncio
import json
import re
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import quote
from weakref import WeakValueDictionary

from lamarck.core.messages import Json
from lamarck.service.channels.base import Channel, Outgoing, Receive, SendFailed
from lamarck.service.channels.dialects import MARKDOWN, PLAIN, render
from lamarck.service.channels.extras import Extra
from lamarck.service.channels.markup import StyledText, parse
from lamarck.service.channels.needs import need_sdk, need_secret
from lamarck.service.channels.sending import Malformed, Throttle, fingerprint, styled_or_plain
from lamarck.service.channels.settings import FeishuSettings
from lamarck.service.channels.sockets import open_socket
from lamarck.service.channels.splitting import split
from lamarck.storage.home import Home

if TYPE_CHECKING:
    from websockets.asyncio.client import ClientConnection

    from lamarck.service.channels.feishu_sdk import Api, Frames

LIMIT = 28_000  # bytes of a card, in a request that may have 30 KB
DRAFT_CHARACTERS = 2000  # fits the limit however it is escaped
DRAFT_SECONDS = 1  # a chat may get five requests a second
ABANDONED_SECONDS = 120
MESSAGES = "/im/v1/messages"


def connect(home: Home) -> Channel:
    where = "the Credentials & Basic Info page of your Feishu app"
    app_id, secret = need_secret(home, "FEISHU_APP_ID", where), need_secret(home, "FEISHU_APP_SECRET", where)
    need_sdk("feishu", "lark_channel")
    from lamarck.service.channels.feishu_sdk import Api

    return Feishu(Api(app_id, secret, home.settings(FeishuSettings).base_url))


class DraftMessage(NamedTuple):
    id: str
    text: str
    seen: float  # when the turn last showed a sign of life


class Feishu:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._pace = Throttle(DRAFT_SECONDS)
        self._drafts: dict[str, DraftMessage] = {}
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def run(self, receive: Receive, ready: Callable[[], None]) -> None:
        from lamarck.service.channels.feishu_reading import incoming
        from lamarck.service.channels.feishu_sdk import Frames

        me = (await self._api.call("GET", "/bot/v3/info"))["bot"]["open_id"]
        address = await self._api.socket_address()
        frames = Frames(address)
        async with open_socket("Feishu", address) as socket:
            pinging = asyncio.create_task(_ping(socket, frames))
            try:
                ready()
                while True:
                    events, replies = await frames.read(await socket.recv())
                    for event in events:
                        if event.get("header", {}).get("event_type") == "im.message.receive_v1":
                            await receive(incoming(event["event"], me))
                    for reply in replies:
                        await socket.send(reply)
            finally:
                pinging.cancel()
                await asyncio.gather(pinging, return_exceptions=True)

    async def fetch(self, extra: Extra) -> bytes | Sequence[Extra]:
        from lamarck.service.channels.feishu_reading import quoted

        source, message = extra.source, f"{MESSAGES}/{quote(extra.source['message'], safe='')}"
        if extra.kind == "file":
            return await self._api.download(
                f"{message}/resources/{quote(source['key'], safe='')}?type={source['type']}"
            )
        answer = await self._api.call("GET", f"{message}?card_msg_content_type=user_card_content")
        return list(quoted(extra.name, answer["data"]["items"]))

    def split(self, markdown: str) -> list[str]:
        return split(markdown, _size, LIMIT)

    async def send(self, message: Outgoing) -> None:
        runs = parse(message.text)

        async def post(styled: bool) -> None:
            card = _card(runs, styled)
            if not await self._rewrite_draft(message.chat, card):
                await self._create(message.chat, card, uuid=f"{fingerprint(message)}-{styled:d}")

        async with self._lock(message.chat):
            await self._drop_abandoned_draft(message.chat)
            await styled_or_plain(post)
            self._drafts.pop(message.chat, None)

    async def progress(self, chat: str, text: str, route: Json) -> None:
        if text.strip() and not self._lock(chat).locked() and self._pace.due(chat):
            # Cancelled half way, it would leave a card whose id nobody knows.
            await asyncio.shield(self._show_draft(chat, text[:DRAFT_CHARACTERS]))

    async def _show_draft(self, chat: str, text: str) -> None:
        card = _card([*parse(text), StyledText("\n\n…")], styled=True)
        async with self._lock(chat):
            await self._drop_abandoned_draft(chat)
            draft = self._drafts.get(chat)
            with suppress(SendFailed):  # the answer itself will report what is wrong
                if draft and (draft.text == text or await self._rewrite_draft(chat, card)):
                    self._drafts[chat] = DraftMessage(draft.id, text, time.monotonic())
                else:
                    self._drafts[chat] = DraftMessage(await self._create(chat, card), text, time.monotonic())

    def _lock(self, chat: str) -> asyncio.Lock:
        """Without it, a slow draft could land on top of the finished answer."""
        return self._locks.setdefault(chat, asyncio.Lock())

    async def _create(self, chat: str, card: str, **more: str) -> str:
        chat, _, topic = chat.partition("~")
        body: Json = {"msg_type": "interactive", "content": card, **more}
        if topic:  # a message to the chat would begin a new one
            path, body["reply_in_thread"] = f"{MESSAGES}/{quote(topic, safe='')}/reply", True
        else:
            path, body["receive_id"] = f"{MESSAGES}?receive_id_type=chat_id", chat
        answer = await self._api.call("POST", path, body)
        return str(answer["data"]["message_id"])

    async def _rewrite_draft(self, chat: str, card: str) -> bool:
        if not (draft := self._drafts.get(chat)):
            return False
        try:
            await self._api.call("PATCH", f"{MESSAGES}/{draft.id}", {"content": card})
        except SendFailed as error:
            if not error.permanent or isinstance(error, Malformed):
                raise
            del self._drafts[chat]  # someone has recalled it
            return False
        return True

    async def _drop_abandoned_draft(self, chat: str) -> None:
        """A rewritten card notifies nobody, so a later message must not go into an old one."""
        draft = self._drafts.get(chat)
        if draft and time.monotonic() - draft.seen > ABANDONED_SECONDS:
            del self._drafts[chat]
            with suppress(SendFailed):
                await self._api.call("DELETE", f"{MESSAGES}/{draft.id}")


async def _ping(socket: ClientConnection, frames: Frames) -> None:
    while True:
        frame, seconds = frames.ping()
        await socket.send(frame)
        await asyncio.sleep(seconds)


def _card(runs: list[StyledText], styled: bool) -> str:
    if styled:
        # Code cannot be escaped, and a tag that calls the whole company is not left to Feishu's parser.
        text = re.sub(r"<(?=at\s)", "<\N{ZERO WIDTH SPACE}", render(runs, MARKDOWN), flags=re.IGNORECASE)
        element: Json = {"tag": "markdown", "content": text}
    else:
        element = {"tag": "div", "text": {"tag": "plain_text", "content": render(runs, PLAIN)}}
    card = {"schema": "2.0", "config": {"update_multi": True}, "body": {"elements": [element]}}
    return json.dumps(card, ensure_ascii=False)


def _size(runs: list[StyledText]) -> int:
    """A card is JSON inside JSON, so a quotation mark costs four bytes."""
    return max(len(json.dumps(_card(runs, styled), ensure_ascii=False).encode()) for styled in (True, False))
