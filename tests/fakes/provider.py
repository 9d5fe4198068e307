"""A model provider on 127.0.0.1 whose words come from a script.

    with FakeProvider("anthropic", lambda request: "Hello") as fake:
        model = load_model(Home(folder, environ=fake.env))

The script gets the `Request` that the wire body decodes to. The wire does not say who wrote a user message,
so each has the source "human", and neighbours arrive joined. A script may return an `AssistantMessage` to
choose the stop reason or the usage. `fail`, `cut`, `stall` and `raw` each spoil one request, in order;
`down` spoils them all. `check` is a rule of this one server, and `pages` are its other paths.
"""

import json
import select
import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from lamarck.core.messages import Usage
from lamarck.models.presets import PRESETS
from lamarck.models.scripted import ScriptedModel
from tests.fakes import anthropic_messages, chat_completions, openai_responses
from tests.fakes.rules import Rejected, require

FORMATS = {
    "anthropic_messages": anthropic_messages,
    "openai_responses": openai_responses,
    "chat_completions": chat_completions,
}


@dataclass
class Fault:
    error: Rejected | None = None
    events: list | None = None
    after: int | None = None  # how many events get through
    ending: str = "clean"  # or "drop", "stall", "no headers"


class FakeProvider:
    key = "sk-fake-0123456789abcdef"
    model = "fake-model"

    def __init__(self, provider, script, *, thinking=True, schemas=True, piece=8):
        """`thinking` puts signed reasoning in each reply; `schemas=False` refuses output schemas."""
        self.provider = provider
        self.format = FORMATS[PRESETS[provider].api]
        self.thinking = thinking
        self.schemas = schemas
        self.piece = piece  # characters in a delta
        self.bodies, self.sizes, self.headers = [], [], []
        self.rejected = []  # why each request that broke a rule was refused
        self.down = None  # a status to answer every request with
        self.window = None  # a request of more tokens than this, at four bytes each, is too long
        self.check = lambda request: None  # may raise `Rejected`
        self.pages = {}  # a path -> its JSON, or a function that gives it
        self.visited = []
        self.stalled = threading.Event()
        self.hung_up = threading.Event()  # the client left during a stall
        self._scripted = ScriptedModel(script)
        self.requests = self._scripted.requests
        self._faults = deque()
        self._crashes = []
        self._closing = threading.Event()

    def __enter__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.fake = self
        self.address = f"http://127.0.0.1:{self._server.server_port}"
        self.url = self.address + self.format.BASE
        self.env = {
            "LLM_PROVIDER": self.provider,
            "LLM_BASE_URL": self.url,
            "LLM_API_KEY": self.key,
            "MODEL_ID": self.model,
        }
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()
        if self._crashes:  # a failed assertion in a script must fail the test
            raise self._crashes[0]

    def fail(self, status, message="Injected failure", *, code=None, headers=None):
        self._faults.append(Fault(error=Rejected(message, status, code, headers)))

    def cut(self, after, *, drop=False):
        """End the stream after that many events (negative: before its last ones), cleanly or not."""
        self._faults.append(Fault(after=after, ending="drop" if drop else "clean"))

    def stall(self, after=None):
        """Go silent after that many events, or before the headers, until the client leaves."""
        self._faults.append(Fault(after=after, ending="no headers" if after is None else "stall"))

    def raw(self, events):
        """Stream these in place of the script's reply: a dict as one event, bytes as they are."""
        self._faults.append(Fault(events=events))

    def mend(self):
        """Drop the faults that no request has met yet."""
        self._faults.clear()
        self.down = self.window = None

    def _answer(self, path, headers, data):
        require(path == self.format.BASE + self.format.PATH, f"No route {path}", 404)
        try:
            body = json.loads(data.decode())
            json.dumps(body, ensure_ascii=False, allow_nan=False).encode()
        except ValueError as error:
            raise Rejected(f"The request body is not valid JSON: {error}") from None
        self.bodies.append(body)
        self.sizes.append(len(data))
        self.headers.append(headers)
        given = headers.get("Authorization", "")
        require(given == f"Bearer {self.key}", f"Incorrect API key provided: {given}", 401)
        require(body.get("model") and body.get("stream") is True, "A model and stream=true are required")
        try:
            request = self.format.decode(body, self.provider)
        except (KeyError, TypeError, AttributeError) as error:
            raise Rejected(f"A field is missing or of the wrong type: {error!r}") from None
        require(self.schemas or request.schema is None, "This response format is unavailable")
        self.check(request)

        if self.down:
            return Fault(error=Rejected("Injected outage", self.down))
        if self.window and len(data) // 4 > self.window:
            return Fault(
                error=Rejected(f"prompt is too long: {len(data) // 4} tokens > {self.window} maximum")
            )
        fault = self._faults.popleft() if self._faults else Fault()
        if fault.error or fault.events is not None:
            return fault
        reply = self._scripted(request, lambda text: None)
        reply = replace(reply, usage=reply.usage or Usage(len(data) // 4, 1 + len(reply.text) // 4))
        events = list(self.format.encode(reply, body, self))
        return replace(fault, events=events[: fault.after])


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def log_message(self, *_):
        pass

    def do_GET(self):
        fake = self.server.fake
        fake.visited.append(self.path)
        if (page := fake.pages.get(self.path)) is None:
            return self.refuse(fake, Rejected(f"No route {self.path}", 404))
        data = json.dumps(page() if callable(page) else page).encode()
        self.begin(200, {"Content-Type": "application/json", "Content-Length": len(data)})
        return self.wfile.write(data)

    def do_POST(self):
        fake = self.server.fake
        data = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path in fake.pages:
            self.do_GET()
            return
        try:
            answer = fake._answer(self.path, self.headers, data)
        except Rejected as error:
            fake.rejected.append(str(error))
            answer = Fault(error=error)
        except Exception as error:
            fake._crashes.append(error)
            answer = Fault(error=Rejected(f"The script failed: {error!r}", 500))
        if answer.error:
            self.refuse(fake, answer.error)
        elif answer.ending == "no headers":
            self.stall(fake)
        else:
            self.stream(fake, answer)

    def refuse(self, fake, error):
        data = json.dumps(fake.format.error_body(error)).encode()
        self.begin(
            error.status, {"Content-Type": "application/json", "Content-Length": len(data)} | error.headers
        )
        self.wfile.write(data)

    def stream(self, fake, answer):
        self.begin(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        with suppress(ConnectionError):  # a client may leave before a stall has begun
            for event in answer.events:
                data = event if isinstance(event, bytes) else _as_sse(event)
                self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        if answer.ending == "clean":
            self.wfile.write(b"0\r\n\r\n")
        elif answer.ending == "stall":
            self.stall(fake)
        else:
            self.close_connection = True

    def stall(self, fake):
        self.close_connection = True
        fake.stalled.set()
        while not fake._closing.is_set():
            if select.select([self.connection], [], [], 0.01)[0]:
                fake.hung_up.set()
                return

    def begin(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()


def _as_sse(event):
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n".encode()
