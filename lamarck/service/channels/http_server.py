"""The HTTP channel's server. It is apart from http.py so that the settings load without aiohttp.

HTTP cannot speak first. What a chat was sent between two answers (a lesson learned, a job's output) comes
with the second of them as `reasoning_content`, where it cannot spoil an answer that a program will parse. It
can also be fetched from /v1/messages.
"""

import asyncio
import base64
import secrets
import time
from collections import defaultdict, deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace

from aiohttp import web
from aiohttp.typedefs import Handler

from lamarck.core.errors import LamarckError
from lamarck.core.messages import Json
from lamarck.insights.ledger import Ledger
from lamarck.service.channels import http_wire as wire
from lamarck.service.channels.base import Incoming, Outgoing, Receive
from lamarck.service.channels.extras import Extra
from lamarck.service.channels.http_callers import Callers
from lamarck.service.channels.http_chats import Histories, named
from lamarck.service.channels.http_connections import Connections, listening
from lamarck.service.channels.http_wire import ChatRequest, Problem
from lamarck.service.gateway import open_files
from lamarck.service.gateway.admission import NotAdmitted
from lamarck.service.gateway.chats import Chats
from lamarck.service.gateway.inbox import Ending, Inbox
from lamarck.service.gateway.outbox import Outbox
from lamarck.service.gateway.people import People
from lamarck.storage.home import Home

STATUS = {"stranger": 403, "size": 400, "busy": 429, "capped": 429, "failed": 502}
HOLDER = web.RequestKey("holder", str)  # the user whose own token it has, or nothing
QUIET_SECONDS = 15  # a proxy hangs up on a stream that says nothing for long
BODY_SECONDS = 120
FOR_THE_OWNER = 16  # connections that the shared token cannot take
PAGE = 100


@dataclass(frozen=True)
class Reply:
    text: str
    ending: Ending
    asides: str
    usage: Json


@dataclass(eq=False)
class PendingRequest:
    """A request that is waiting for its answer."""

    id: str
    chat: str
    request: web.Request
    bell: asyncio.Event = field(default_factory=asyncio.Event)
    has_mail: bool = False
    gap: str = ""  # goes first, to part a continuation from what it continues
    draft: str = ""
    shown: str = ""  # as much of the latest draft as has been streamed
    streamed: str = ""
    stream: web.StreamResponse | None = None

    async def write(self, data: bytes) -> web.StreamResponse:
        """The headers wait for the first word, so that a failure before it can have its own status."""
        if self.stream is None:
            headers = {"Content-Type": "text/event-stream", "Cache-Control": "no-cache"}
            self.stream = web.StreamResponse(headers=headers)
            await self.stream.prepare(self.request)
            data = self.chunk({"role": "assistant", "content": ""}) + data
        await self.stream.write(data)
        return self.stream

    async def show(self, text: str) -> None:
        if text and (more := wire.addition(self.shown, text)):
            more = more if self.streamed else self.gap + more
            self.shown, self.streamed = text, self.streamed + more
            await self.write(self.chunk({"content": more}))

    def chunk(self, delta: Json | None, finish: str | None = None, **more: object) -> bytes:
        choices = [] if delta is None else [{"delta": delta, "finish_reason": finish}]
        return wire.event(wire.completion(self.id, time.time(), "chat.completion.chunk", *choices) | more)


class HttpChannel:
    def __init__(
        self,
        home: Home,
        token: str,
        *,
        allow_from: list[str],
        host: str,
        port: int,
        max_bytes: int,
        per_minute: int,
    ) -> None:
        self.callers = Callers(People(home, {"http": allow_from}), token)
        self.host, self.port = host, port
        self.max_bytes, self.per_minute = max_bytes, per_minute
        self.address = ""
        self.outbox, self.ledger = Outbox(home), Ledger(home)
        self._connections = Connections(open_files.for_connections())
        self.inbox, self.histories = Inbox(self.outbox), Histories(Chats(self.outbox))
        self._calls: dict[str, set[PendingRequest]] = {}  # by chat
        self._arrivals: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=self.per_minute))

    async def run(self, receive: Receive, ready: Callable[[], None]) -> None:
        self._receive = receive
        app = web.Application(middlewares=[self._guard], client_max_size=self.max_bytes + 1)
        app.router.add_post("/v1/chat/completions", self._complete)
        app.router.add_get("/v1/models", self._models)
        app.router.add_get("/v1/messages", self._messages)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.5)
        await runner.setup()
        try:
            with listening(self.host, self.port) as listeners:
                host = f"[{self.host}]" if ":" in self.host else self.host
                self.address = f"http://{host}:{listeners[0].getsockname()[1]}/v1"
                ready()
                assert runner.server
                accepting = [self._connections.accept(one, runner.server) for one in listeners]
                await asyncio.gather(self._connections.drop_idle(), *accepting)
        except OSError as error:
            raise LamarckError(f"{error.strerror}. Change host or port under [http]") from None
        finally:
            await runner.cleanup()

    async def fetch(self, extra: Extra) -> bytes:
        return base64.b64decode(extra.source["data"])

    def split(self, markdown: str) -> list[str]:
        return [markdown]

    async def send(self, message: Outgoing) -> None:
        for call in self._calls.get(message.chat, ()):
            call.has_mail = True
            call.bell.set()

    async def progress(self, chat: str, text: str, route: Json) -> None:
        for call in self._calls.get(chat, ()):
            if text and call.id == route["id"]:
                call.draft = text
                call.bell.set()

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if not request.transport:
            return web.Response(status=400)  # its caller has left
        with self._connections.serving(request.transport, lambda: HOLDER in request):
            return await self._checked(request, handler)

    async def _checked(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            given = request.headers.get("Authorization", "")
            request[HOLDER] = await asyncio.to_thread(self.callers.holder, given)
            if not request[HOLDER] and len(self._connections.busy) > self._connections.limit - FOR_THE_OWNER:
                raise Problem(429, "Too many requests are waiting for an answer. Send that again later.")
            arrivals = self._arrivals[request[HOLDER]]
            if len(arrivals) == self.per_minute and time.monotonic() - arrivals[0] < 60:
                raise Problem(429, f"Over {self.per_minute} requests a minute. See per_minute under [http].")
            arrivals.append(time.monotonic())
            return await handler(request)
        except web.HTTPRequestEntityTooLarge:
            problem = Problem(413, f"The request is over {self.max_bytes:,} bytes. Start a new chat.")
        except web.HTTPException as error:
            problem = Problem(error.status, f"{error.reason}. Try POST /v1/chat/completions.")
        except (web.RequestPayloadError, ConnectionError, TimeoutError):
            problem = Problem(400, "The request's body could not be read.")
        except NotAdmitted as refusal:
            problem = Problem(STATUS[refusal.reason], str(refusal))
        except Problem as raised:
            problem = raised
        except LamarckError:
            problem = Problem(503, "The gateway cannot use its database. See `lamarck doctor`.")
        # The official clients repeat a 5xx by themselves, which would say the message to the agent again.
        headers = {"Retry-After": "10"} if problem.passing else {"X-Should-Retry": "false"}
        response = web.json_response(problem.body(), status=problem.status, headers=headers)
        if problem.status in (401, 429):
            response.force_close()
        return response

    async def _user(self, request: web.Request, named: str) -> str:
        return await asyncio.to_thread(self.callers.user, request[HOLDER], named)

    async def _models(self, request: web.Request) -> web.Response:
        """A front end also asks on its own behalf, with no user, and then its token is enough."""
        if named := wire.named_user(request.headers, request.query.get("user")):
            await self._user(request, named)
        return web.json_response(wire.model_list())

    async def _messages(self, request: web.Request) -> web.Response:
        user = await self._user(request, wire.named_user(request.headers, request.query.get("user")))
        chat, after = request.query.get("chat_id", ""), request.query.get("after", "0")
        if not (wire.NAME.fullmatch(chat) and after.isdecimal() and len(after) < 18):
            raise Problem(400, "Give chat_id, and optionally user, and the id of a message as after.")
        found = await asyncio.to_thread(self.outbox.after, f"http:{named(user, chat)}", int(after), PAGE)
        data = [{"id": queued.seq, "created": int(queued.time), "content": queued.text} for queued in found]
        return web.json_response({"object": "list", "data": data})

    async def _complete(self, request: web.Request) -> web.StreamResponse:
        async with asyncio.timeout(BODY_SECONDS):
            body = await request.read()
        asked, message, known = await asyncio.to_thread(self._accept, request, body)
        call = PendingRequest(message.id, message.chat, request, has_mail=known, gap="\n\n" * asked.continues)
        self._calls.setdefault(call.chat, set()).add(call)  # before it is queued, or we could miss the answer
        try:
            if not known:
                await self._submit(asked, message)
            return await (self._stream if asked.stream else self._respond)(asked, call)
        finally:
            self._calls[call.chat].remove(call)
            if not self._calls[call.chat]:
                del self._calls[call.chat]

    def _accept(self, request: web.Request, body: bytes) -> tuple[ChatRequest, Incoming, bool]:
        """The request, the message in it, and whether the inbox has that already."""
        asked = wire.parse(body, request.headers)
        asked = replace(asked, user=self.callers.user(request[HOLDER], asked.user))
        message_id = wire.digest(asked.user, asked.key) if asked.key else secrets.token_hex(16)
        others = [(extra.text, extra.source) for extra in asked.extras if extra.kind != "instructions"]
        route = {"id": message_id, "digest": wire.digest(asked.chat, asked.text, *others)}
        if not (received := self.inbox.find("http", message_id)):
            chat, is_new = self.histories.chat_for(asked, message_id)
        elif received.route != route:
            raise Problem(422, "That Idempotency-Key was used for another message. Use a new one.")
        else:
            chat, is_new = received.chat.removeprefix("http:"), False
        message = Incoming(
            id=message_id,
            chat=chat,
            sender=asked.user,
            text=asked.text,
            extras=(*(asked.earlier_files() if is_new else ()), *asked.extras),
            kind="task" if asked.is_task else "turn",  # a program expects an answer to each request
            verified=bool(request[HOLDER]),
            route=route,
        )
        return asked, message, bool(received)

    async def _submit(self, asked: ChatRequest, message: Incoming) -> None:
        try:
            await self._receive(message)
        except NotAdmitted:
            await asyncio.to_thread(self.histories.abandon, asked, message.chat, message.id)
            raise

    async def _respond(self, asked: ChatRequest, call: PendingRequest) -> web.Response:
        reply = await self._wait(asked, call)
        await self._note_history(asked, call, call.gap + reply.text)
        message = {"role": "assistant", "content": call.gap + reply.text} | _asides(reply)
        choice = {"message": message, "finish_reason": _finish(reply)}
        return web.json_response(
            wire.completion(call.id, time.time(), "chat.completion", choice) | reply.usage
        )

    async def _stream(self, asked: ChatRequest, call: PendingRequest) -> web.StreamResponse:
        try:
            reply = await self._wait(asked, call)
            await call.show(reply.text)
            await self._note_history(asked, call, call.streamed)
            end = call.chunk(_asides(reply), _finish(reply), **({} if asked.usage_apart else reply.usage))
            end += call.chunk(None, **reply.usage) if asked.usage_apart and reply.usage else b""
            return await call.write(end + b"data: [DONE]\n\n")
        except Problem as problem:
            if call.stream is None:
                raise
            return await call.write(wire.event(problem.body()))

    async def _wait(self, asked: ChatRequest, call: PendingRequest) -> Reply:
        while call.request.transport:
            call.bell.clear()
            if call.has_mail:
                call.has_mail = False
                if reply := await asyncio.to_thread(self._reply_to, call):
                    return reply
            elif asked.stream:
                await call.show(call.draft)
            with suppress(TimeoutError):
                async with asyncio.timeout(QUIET_SECONDS):
                    await call.bell.wait()
                continue
            call.has_mail = True
            if asked.stream:
                await call.write(b": working\n\n")
        raise ConnectionError

    def _reply_to(self, call: PendingRequest) -> Reply | None:
        received = self.inbox.find("http", call.id)
        if not received or not received.reply:
            return None
        messages = self.outbox.with_reply(received.chat, received.reply)
        if received.ending in STATUS:
            raise Problem(STATUS[received.ending], messages[-1].text, final=True)
        if received.kind == "task":  # no conversation holds it, so forgetting would never find it
            self.outbox.blank(received.reply)
        asides = "\n\n".join(queued.text for queued in messages[:-1])
        usage = wire.usage(self.ledger.calls(run=received.run)) if received.run else {}
        return Reply(messages[-1].text, received.ending, asides, usage)

    async def _note_history(self, asked: ChatRequest, call: PendingRequest, answer: str) -> None:
        if not asked.is_task and (asked.may_branch or not asked.chat):
            await asyncio.to_thread(self.histories.answered, asked, call.chat, answer, call.id)


def _asides(reply: Reply) -> Json:
    return {"reasoning_content": reply.asides} if reply.asides else {}


def _finish(reply: Reply) -> str:
    return "stop" if reply.ending == "end" else "length"
