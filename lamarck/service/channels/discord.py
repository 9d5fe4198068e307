"""Discord, over its gateway socket.

Discord has no acknowledgement. The SDK resumes a broken socket and Discord replays what was missed, but
what is said while this process is down never arrives. No privileged intent is asked for, so in a server the
bot can read only the messages that mention it.
"""

from __future__ import annotations

import asyncio
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from lamarck.core.messages import Json
from lamarck.service.channels.base import Channel, Outgoing, Receive, SendFailed
from lamarck.service.channels.dialects import MARKDOWN, Dialect, is_bare, render
from lamarck.service.channels.discord_reading import incoming, quoted
from lamarck.service.channels.extras import THREAD, Extra
from lamarck.service.channels.markup import Style, parse
from lamarck.service.channels.needs import need_sdk, need_secret
from lamarck.service.channels.network import connector
from lamarck.service.channels.sending import (
    CLOSE_SECONDS,
    REQUEST_SECONDS,
    Throttle,
    fingerprint,
    slow_down,
    unreachable,
)
from lamarck.service.channels.settings import DiscordSettings
from lamarck.service.channels.splitting import split, utf16_units
from lamarck.storage.home import Home

if TYPE_CHECKING:
    import discord

LIMIT = 2000
TYPING_SECONDS = 8  # Discord shows it for ten
SDK_WAIT_SECONDS = 30  # the SDK sits out shorter rate limits itself, and cannot be set lower
THREAD_TYPES = (10, 11)  # in a channel of announcements, or of text
MEANINGFUL = re.compile(r"[\\*_~`|<\[\]]|^[#>-]", re.MULTILINE)


def connect(home: Home) -> Channel:
    token = need_secret(home, "DISCORD_BOT_TOKEN", "the Bot page of your Discord application")
    need_sdk("discord", "discord")
    return Discord(token, home.settings(DiscordSettings).base_url)


class Discord:
    _client: discord.Client

    def __init__(self, token: str, base_url: str) -> None:
        self._token = token
        self._base_url = base_url
        self._typing = Throttle(TYPING_SECONDS)

    async def run(self, receive: Receive, ready: Callable[[], None]) -> None:
        self._client = client = self._new_client()
        # The SDK runs each handler as a task and swallows its errors. One queue keeps order and errors.
        arrived: asyncio.Queue[discord.Message | None] = asyncio.Queue()
        connected = asyncio.Event()

        @client.event
        async def on_connect() -> None:
            if not connected.is_set():
                connected.set()
                ready()

        @client.event
        async def on_message(message: discord.Message) -> None:
            arrived.put_nowait(message)

        listening = asyncio.create_task(self._listen())
        listening.add_done_callback(lambda _: arrived.put_nowait(None))
        try:
            while message := await arrived.get():
                if client.user and message.author != client.user and not message.is_system():
                    await receive(incoming(message, client.user.id))
            await listening
            raise SendFailed("Discord closed the connection.")
        finally:
            listening.cancel()
            await asyncio.gather(listening, return_exceptions=True)
            with suppress(TimeoutError):
                await asyncio.wait_for(client.close(), CLOSE_SECONDS)
            await client.http.close()

    def _new_client(self) -> discord.Client:
        import discord

        discord.http.Route.BASE = self._base_url  # the SDK has one for the whole process
        discord.VoiceClient.warn_nacl = discord.VoiceClient.warn_dave = False  # no voice, so no warning
        return discord.Client(
            intents=discord.Intents(guilds=True, messages=True),
            allowed_mentions=discord.AllowedMentions.none(),  # "@everyone" is shown, and calls nobody
            connector=connector("discord", self._base_url),
            max_messages=None,
            guild_ready_timeout=0,  # nothing here waits for the list of servers
            max_ratelimit_timeout=SDK_WAIT_SECONDS,
        )

    async def _listen(self) -> None:
        from discord.gateway import DiscordWebSocket
        from yarl import URL

        with _errors():
            async with asyncio.timeout(REQUEST_SECONDS):
                await self._client.login(self._token)
                _, address, _ = await self._client.http.get_bot_gateway()
            DiscordWebSocket.DEFAULT_GATEWAY = URL(address)  # or the SDK would ignore `base_url` here
            await self._client.connect()

    async def fetch(self, extra: Extra) -> bytes | Sequence[Extra]:
        with _errors():
            if extra.kind == "file":
                return await self._client.http.get_from_cdn(extra.source["url"])
            return await self._start_of(extra.source["thread"])

    async def _start_of(self, thread: int) -> list[Extra]:
        """A thread has the id of the message that began it, if any did. In a forum, that one is inside it."""
        import discord

        channel = await self._client.http.get_channel(thread)
        for chat in (thread, channel.get("parent_id")) if channel["type"] in THREAD_TYPES else ():
            with suppress(discord.NotFound):
                return quoted(THREAD, await self._chat(str(chat)).fetch_message(thread))
        return []

    def split(self, markdown: str) -> list[str]:
        return split(markdown, lambda runs: utf16_units(render(runs, DISCORD)), LIMIT)

    async def send(self, message: Outgoing) -> None:
        """There is no plain second try, because Discord refuses no markup."""
        text = render(parse(message.text), DISCORD)
        with _errors():
            async with asyncio.timeout(SDK_WAIT_SECONDS + REQUEST_SECONDS):
                await self._chat(message.chat).send(text, nonce=fingerprint(message), suppress_embeds=True)

    async def progress(self, chat: str, text: str, route: Json) -> None:
        if self._typing.due(chat):
            with _errors():
                async with asyncio.timeout(TYPING_SECONDS):
                    await self._chat(chat).typing()

    def _chat(self, chat: str) -> discord.PartialMessageable:
        if not chat.isdecimal():
            raise SendFailed(f"{chat!r} is not the number of a Discord channel.", permanent=True)
        return self._client.get_partial_messageable(int(chat))


def _wrap(mark: Style, inner: str, text: str) -> str:
    if mark.kind in ("pre", "code"):  # Discord has no longer fences, so backticks are kept apart instead
        text = re.sub("`(?=`)", "`\N{ZERO WIDTH SPACE}", text)
    if mark.kind == "link" and is_bare(mark, text):
        return f"<{mark.value}>"
    return MARKDOWN.wrap(mark, inner, text)


DISCORD = Dialect(lambda text: MEANINGFUL.sub(r"\\\g<0>", text), _wrap)


@contextmanager
def _errors() -> Iterator[None]:
    import aiohttp
    import discord

    bad_token = "Discord does not accept DISCORD_BOT_TOKEN. Reset it on the Bot page of your application."
    try:
        yield
    except discord.LoginFailure:
        raise SendFailed(bad_token) from None
    except discord.RateLimited as error:
        raise slow_down("Discord", error.retry_after) from None
    except discord.ConnectionClosed as error:
        closed = f"Discord closed the connection with code {error.code}."
        raise SendFailed(bad_token if error.code == 4004 else closed) from None
    except discord.HTTPException as error:
        if error.status == 429:
            raise slow_down("Discord", error.response.headers.get("Retry-After")) from None
        refused = (
            bad_token if error.status == 401 else f"Discord refused ({error.status}): {error.text[:200]}"
        )
        raise SendFailed(refused, permanent=error.status in (400, 403, 404)) from None
    except (discord.DiscordException, aiohttp.ClientError, OSError) as error:
        raise unreachable("Discord", error) from None
