"""A model on the other end of a socket.

The SDK is imported on first use, because that takes a second or two and most commands never need it. Each
call runs on a thread of its own: a thread that waits on a silent socket cannot be interrupted, but one that
waits on a queue can. A request that is refused for its form is asked again in a plainer one. Any other
failure is named, and the caller decides.
"""

import json
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from queue import Empty, Queue
from typing import Any

from pydantic_core import to_json

from lamarck.core.errors import Cancelled, ModelError
from lamarck.core.messages import AssistantMessage, Json, Request
from lamarck.models import windows
from lamarck.models.adapters import anthropic_messages, chat_completions, openai_responses
from lamarck.models.adapters.wire import FRESH_START, Adapter, Send
from lamarck.models.concessions import Conceded, Terms, concede, prepared
from lamarck.models.failures import TOO_LONG, Failure, as_model_error, is_network_error
from lamarck.models.markup import Screen, separate
from lamarck.models.presets import Api
from lamarck.models.settings import Endpoint, resolve_endpoint
from lamarck.storage.home import Home
from lamarck.storage.text import scrub

CANCEL_POLL_SECONDS = 0.05
ADAPTERS: dict[Api, Adapter] = {
    "anthropic_messages": anthropic_messages,
    "openai_responses": openai_responses,
    "chat_completions": chat_completions,
}


def load_model(home: Home) -> "RemoteModel":
    return RemoteModel(resolve_endpoint(home))


def without_cut_calls(reply: AssistantMessage) -> AssistantMessage:
    """Half a call can look like a whole one, so an unfinished reply keeps none."""
    return reply if reply.stop == "end" else replace(reply, calls=(), state=None)


class RemoteModel:
    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self._adapter = ADAPTERS[endpoint.preset.api]
        self._send: Send | None = None
        self._connecting = threading.Lock()
        self._conceded = Conceded(endpoint)
        self._window: int | None = None  # None until it has been asked
        self._has_answered = False
        self._begins_in_thought = False

    def warm_up(self) -> None:
        """Pay for the SDK now, while the user is still typing. Nothing is sent."""
        with suppress(Exception):  # the first call will meet the same trouble, and has someone to tell
            self._connected()

    def __call__(self, request: Request, on_text: Callable[[str], None]) -> AssistantMessage:
        return without_cut_calls(self.as_it_came(request, on_text))

    def stated_window(self) -> int:
        """The context window according to the server. 0 if it does not say, or the user has chosen one."""
        if not self.endpoint.window_is_assumed:
            return 0
        if self._window is None:
            self._window = windows.ask(self.endpoint) if self.endpoint.preset.states_window else 0
        return self._window

    def as_it_came(
        self,
        request: Request,
        on_text: Callable[[str], None],
        tell: Callable[[str], None] = lambda notice: None,
        *,
        last_resort: bool = False,
    ) -> AssistantMessage:
        """The reply with its calls even if it is unfinished. Those may be looked at, never run."""
        first = terms = self._conceded.terms_for(request)
        while True:
            sent, notices = prepared(terms, self._window_for_files(terms))
            exchange = _Exchange()
            try:
                reply = self._call(sent, terms.endpoint, exchange, on_text)
                break
            except Failure as error:
                if error.cause is TOO_LONG:
                    self._window = windows.in_refusal(error.words) or self._window
                plainer = None if exchange.has_spoken else concede(terms, error, last_resort=last_resort)
                if plainer is None:
                    raise
                terms = plainer
        self._conceded.remember(first, terms)
        if not self._has_answered:  # a server that loads its model on demand can only now state the window
            self._has_answered, self._window = True, self._window or None
        for notice in notices:
            tell(notice)
        fresh_start = {FRESH_START: True} if terms.without_reasoning else {}
        return replace(reply, origin=self.endpoint.origin, state=(reply.state or {}) | fresh_start or None)

    def _window_for_files(self, terms: Terms) -> int:
        return (self.stated_window() if terms.forms else 0) or self.endpoint.context_tokens

    def _connected(self) -> Send:
        with self._connecting:
            if self._send is None and self.endpoint.preset.starts_server:
                from lamarck.models import local

                self._send = local.connect(self.endpoint)
            self._send = self._send or self._adapter.connect(self.endpoint)
            return self._send

    def _call(
        self, request: Request, endpoint: Endpoint, exchange: "_Exchange", on_text: Callable[[str], None]
    ) -> AssistantMessage:
        arguments = (request, endpoint, exchange)
        worker = threading.Thread(target=self._work, args=arguments, name="model", daemon=True)
        try:
            if not request.cancel.is_set():
                worker.start()
            while isinstance(item := exchange.next(request.cancel), str):
                exchange.has_spoken = True
                on_text(item)
        except BaseException:  # Ctrl-C too
            exchange.hang_up()
            raise
        if isinstance(item, ModelError):
            raise item
        return item

    def _work(self, request: Request, endpoint: Endpoint, exchange: "_Exchange") -> None:
        try:
            send = self._connected()
            body = _encoded(self._adapter.to_body(request, endpoint), endpoint.extra_body)
            if exchange.abandoned.is_set():
                return
            with send(body) as exchange.stream:
                exchange.queue.put(self._read(request, exchange))
        except Exception as error:
            exchange.queue.put(as_model_error(error, self.endpoint))

    def _read(self, request: Request, exchange: "_Exchange") -> AssistantMessage:
        preset = self.endpoint.preset
        is_chat = preset.api == "chat_completions"
        if not is_chat and self.endpoint.base_url == preset.base_url:  # Claude and GPT only ever quote markup
            return self._adapter.to_reply(self._events(exchange), exchange.queue.put)
        screen = Screen(request, exchange.queue.put, in_thought=self._begins_in_thought)
        reply = self._adapter.to_reply(self._events(exchange), screen.feed)
        parts = separate(reply.text, request)
        screen.finish(parts.text)
        self._begins_in_thought = parts.began_in_thought
        # The other two formats send the state back in place of the text and the calls.
        state = reply.state if is_chat or parts.text == reply.text else None
        # A server that did read the calls may have left a copy of them in the text.
        return replace(reply, text=parts.text, calls=reply.calls or parts.calls, state=state)

    def _events(self, exchange: "_Exchange") -> Iterator[Json]:
        """A stream that breaks once it has begun just ends. The adapter misses its last event: "cut"."""
        began = False
        try:
            for event in exchange.stream:
                if exchange.abandoned.is_set():
                    return
                began = True
                yield event
        except Exception as error:
            if not (began and (is_network_error(error) or isinstance(error, ValueError))):
                raise
        if not began:
            raise ModelError(
                "unavailable",
                f"{self.endpoint.base_url} answered, but not with a model's stream. Try again, "
                f"and check the provider's name and {self.endpoint.url_name}, which often ends in /v1.",
            )


class _Exchange:
    """What the caller and the worker share during one call."""

    def __init__(self) -> None:
        self.queue: Queue[str | AssistantMessage | ModelError] = Queue()
        self.abandoned = threading.Event()
        self.stream: Any = None
        self.has_spoken = False

    def next(self, cancel: threading.Event) -> str | AssistantMessage | ModelError:
        while not cancel.is_set():
            with suppress(Empty):
                return self.queue.get(timeout=CANCEL_POLL_SECONDS)
        raise Cancelled

    def hang_up(self) -> None:
        """Tell the server to stop writing. Closing a socket does not wake its reader; shutting it does."""
        self.abandoned.set()
        if self.stream is not None and not self.stream.response.is_closed:
            with suppress(OSError):
                connection = self.stream.response.extensions["network_stream"]
                connection.get_extra_info("socket").shutdown(socket.SHUT_RDWR)


def _encoded(body: Json, extra: Json) -> bytes:
    """Add the extra fields (None removes one), and replace lone surrogates, which UTF-8 cannot hold."""
    for name, value in extra.items():
        both_tables = isinstance(value, dict) and isinstance(body.get(name), dict)
        body[name] = body[name] | value if both_tables else value
        if value is None:
            del body[name]
    body["stream"] = True
    try:
        return to_json(body)  # several times quicker than `json`
    except ValueError:
        return scrub(json.dumps(body, ensure_ascii=False, separators=(",", ":"))).encode()
