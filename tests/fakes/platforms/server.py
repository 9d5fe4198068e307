"""What the fakes have in common: a server in its own thread, what was said, and what was posted."""

import asyncio
import itertools
import threading
from collections import deque
from dataclasses import dataclass, field

from aiohttp import WSMsgType, web
from markdown_it import MarkdownIt

from lamarck.storage.home import Home
from tests.fakes.rules import Rejected

NAME = "Ada"


@dataclass(eq=False)
class Upload:
    name: str
    data: bytes
    type: str = "application/octet-stream"
    size: int | None = None  # if it is to be announced as larger than it is

    @property
    def is_picture(self):
        return self.type.startswith("image/")

    @property
    def is_voice(self):
        return self.type.startswith("audio/")


@dataclass(eq=False)
class Said:
    number: int
    text: str
    group: bool = False
    mention: bool = False
    bot: bool = False
    thread: bool = False  # under `FakePlatform.thread_start`
    file: Upload | None = None
    reply_to: "Said | None" = None  # one of `FakePlatform.earlier`
    forward: bool = False  # the text is Bob's
    link: str = ""  # the address behind the whole text
    more: dict = field(default_factory=dict)  # fields of the platform's own
    acked: bool = False


@dataclass
class Post:
    """A message as a person in the chat sees it."""

    chat: str = ""
    text: str = ""
    styles: list = field(
        default_factory=list
    )  # (bold, italic, strike, code, pre, quote or an address; words)
    calls_everyone: bool = False
    loads_address: bool = False  # through a preview or an image

    def styled(self, style):
        return [words for kind, words in self.styles if kind == style]


def read_markdown(chat, markdown):
    """As a client that knows HTML would: a tag is obeyed, and is not shown."""
    post, opened = Post(chat), []
    names = {"strong": "bold", "em": "italic", "s": "strike", "blockquote": "quote"}
    for block in MarkdownIt().enable("strikethrough").parse(markdown):
        for token in block.children or [block]:
            if token.type in ("text", "code_inline", "fence", "code_block"):
                post.text += token.content
            if token.type in ("code_inline", "fence", "code_block"):
                post.styles.append(("pre" if token.block else "code", token.content.removesuffix("\n")))
            elif token.type in ("softbreak", "hardbreak", "paragraph_close"):
                post.text += "\n"
            elif token.type == "list_item_open" and token.info:
                post.text += f"{token.info}{token.markup} "
            elif token.tag in (*names, "a") and token.nesting > 0:
                opened.append((names.get(token.tag) or token.attrs["href"], len(post.text)))
            elif token.tag in (*names, "a"):
                kind, start = opened.pop()
                post.styles.append((kind, post.text[start:].strip()))
            post.loads_address |= token.type == "image"
    post.text = post.text.strip("\n")
    return post


class FakePlatform:
    """A subclass has `name`, `env`, `user`, `direct`, `group`, `routes`, `refusal` and `frames`."""

    path = ""  # of `base_url`

    def __init__(self):
        self.said, self.running, self.typing = [], [], []
        self.rejected = []  # why each request that broke a rule was refused
        self.connections = 0
        self.sockets = []
        self.refuse_markup = False
        self.broken = False  # every request gets a proxy's error page
        self.faults = deque()  # each spoils one post: "gone", or the seconds to wait
        self.numbers = itertools.count(1)
        self.thread_start = "Take the night train."  # the bot's own answer, under which the thread began
        self.history, self.downloads = {}, []  # every message by its number, and each file that was fetched
        self.peers = set()  # the port that each request came from
        self._transports, self._tickets, self._crashes = set(), set(), []

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._do(self._start())
        return self

    def __exit__(self, *_):
        self.drop()
        self._do(self._runner.cleanup())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        if self._crashes:
            raise self._crashes[0]

    def home(self, root, more="", **env):
        home = Home(root, environ=self.env | env)
        home.config_file.write_text(
            f'[{self.name}]\nenabled = true\nbase_url = "{self.url}{self.path}"\n{more}'
        )
        return home

    def say(self, text, **how):
        said = self.earlier(text, **how)
        self._do(self._deliver(said))
        return said

    def earlier(self, text, **how):
        """A message that the bot was not sent."""
        said = Said(next(self.numbers), text, **how)
        self.history[said.number] = said
        return said

    def download(self, number):
        upload = self.history[int(number)].file
        self.downloads.append(upload.name)
        return web.Response(body=upload.data, content_type=upload.type)

    def redeliver(self, said):
        self._do(self._deliver(said))

    def drop(self):
        """Break every connection, as a restarted router does."""
        self._do(self._each_transport("abort"))

    def go_deaf(self):
        """Keep the connections, and read nothing more from them."""
        self._do(self._each_transport("pause_reading"))

    def broadcast(self, frame):
        self._do(self.write([frame]))

    def new_socket_address(self):
        self._tickets.add(ticket := f"t{next(self.numbers)}")
        return self.url.replace("http", "ws") + "/socket", ticket

    async def socket(self, request):
        """A ticket works once. Whatever was not acknowledged is sent again."""
        if request.query.get("ticket") not in self._tickets:
            return web.Response(status=403)
        self._tickets.remove(request.query["ticket"])
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        self.connections += 1
        self.sockets.append(socket)
        try:
            for said in [said for said in self.said if not said.acked]:
                await self.write(self.frames(said))
            async for message in socket:
                if message.type in (WSMsgType.TEXT, WSMsgType.BINARY):
                    self.heard(message.data)
        finally:
            self.sockets.remove(socket)
        return socket

    def acknowledge(self, number):
        for said in self.said:
            said.acked |= said.number == int(number)

    async def write(self, frames):
        for socket in [socket for socket in self.sockets if not socket.closed][-1:]:
            for frame in frames:
                await (socket.send_bytes(frame) if isinstance(frame, bytes) else socket.send_json(frame))

    async def _deliver(self, said):
        said.acked = False
        if said not in self.said:
            self.said.append(said)
        await self.write(self.frames(said))

    async def _each_transport(self, action):
        for transport in self._transports:
            if not transport.is_closing():
                getattr(transport, action)()

    async def _start(self):
        @web.middleware
        async def guard(request, handler):
            self._transports.add(request.transport)
            self.peers.add(request.transport.get_extra_info("peername")[1])
            if self.broken:
                return web.Response(status=503, text="<h1>Unavailable</h1>", content_type="text/html")
            try:
                return await handler(request)
            except Rejected as error:
                self.rejected.append(str(error))
                return self.refusal(error)
            except ConnectionError:
                return web.Response(status=499)
            except Exception as error:  # an unknown address too
                self._crashes.append(error)
                raise

        app = web.Application(middlewares=[guard])
        app.add_routes([web.get("/socket", self.socket), *self.routes()])
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1, handler_cancellation=True)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    def _do(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(60)
