"""What the three adapters share.

An adapter is a module of three functions: connect, turn a request into a body, turn events into a reply.
The last two work on plain JSON and never see an SDK, so they read like the wire format itself.

A conversation may move between providers, and each refuses something another is happy to write. `portable`
evens that out on the way to the wire. The stored history is not touched, and the same history always
gives the same bytes, which caches and signed thinking rely on.
"""

import json
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, Protocol

from lamarck.core.messages import (
    AssistantMessage,
    Attachment,
    Json,
    Message,
    Request,
    ToolCall,
    ToolResult,
    UserMessage,
)
from lamarck.models.settings import Endpoint
from lamarck.storage import http

CONNECT_SECONDS = 10
NO_OUTPUT = "(no output)"
FRESH_START = "fresh_start"  # in a reply's state: it was written without the reasoning of those before it
PORTABLE_ID = re.compile("[A-Za-z0-9_-]{1,40}")
STRUCTURE = {"type", "enum", "const", "$ref", "description", "additionalProperties"}
OPENAI_LIMITS = ("minItems", "maxItems", "minimum", "maximum")

Send = Callable[[bytes], Any]  # posts an encoded body and returns the SDK's stream


class Adapter(Protocol):
    def connect(self, endpoint: Endpoint) -> Send: ...
    def to_body(self, request: Request, endpoint: Endpoint) -> Json: ...
    def to_reply(self, events: Iterable[Json], on_text: Callable[[str], None]) -> AssistantMessage: ...


def sender(sdk: Any, client: Any, path: str) -> Send:
    """Bytes in and JSON out. The SDK's typed methods walk each message, and make an object of each event."""
    return lambda body: client.post(
        path, content=body, cast_to=object, stream=True, stream_cls=sdk.Stream[object]
    )


def client_options(sdk: Any, endpoint: Endpoint) -> Json:
    """Arguments for either SDK's client that leave it nothing to look up for itself."""
    key = endpoint.api_key or "none"  # given no key, an SDK goes looking for one
    # These come from the environment unless we say otherwise, and were meant for some other server.
    custom = os.environ.get(f"{sdk.__name__.upper()}_CUSTOM_HEADERS", "")
    ambient = ["OpenAI-Organization", "OpenAI-Project", *re.findall(r"^\s*([^:\s]+)\s*:", custom, re.M)]
    headers = {name: sdk.omit for name in ambient if name.lower() != "authorization"}
    return {
        "api_key": key,
        "base_url": endpoint.base_url,
        "default_headers": headers | {"Authorization": f"Bearer {key}"},
        "max_retries": 0,
        "timeout": sdk.Timeout(endpoint.timeout_seconds, connect=CONNECT_SECONDS),
        "http_client": sdk.DefaultHttpxClient(**http.client_options(endpoint.base_url)),
    }


def portable(messages: Sequence[Message], origin: str) -> list[Message]:
    """The history as `origin` will accept it, with neighbouring user messages joined."""
    joined: list[Message] = []
    for message in _cleaned(messages, origin):
        last = joined[-1] if joined else None
        if isinstance(message, UserMessage) and isinstance(last, UserMessage):
            files = last.attachments + message.attachments
            joined[-1] = replace(last, text=f"{last.text}\n\n{message.text}", attachments=files)
        else:
            joined.append(message)
    return joined


def _cleaned(messages: Sequence[Message], origin: str) -> Iterator[Message]:
    used: set[str] = set()
    sent_as: dict[str, list[str]] = {}  # for the last reply: a call's id -> the ids its results must bear
    start = _last_fresh_start(messages, origin)
    for position, message in enumerate(messages):
        if position < start and isinstance(message, AssistantMessage):
            message = replace(message, state=None)
        if isinstance(message, ToolResult):
            ids = sent_as.get(message.call_id) or [message.call_id]
            call_id, text = ids.pop(0), message.text if message.text.strip() else NO_OUTPUT
            unchanged = (call_id, text) == (message.call_id, message.text)
            yield message if unchanged else replace(message, call_id=call_id, text=text)
        elif isinstance(message, AssistantMessage) and message.calls:
            ours = message.origin == origin
            calls, sent_as = [], {}
            for call in message.calls:
                call_id = call.id if ours else _unused_id(call.id, used)
                used.add(call_id)
                sent_as.setdefault(call.id, []).append(call_id)
                calls.append(_portable_call(call, call_id))
            yield AssistantMessage(message.text, tuple(calls), state=message.state if ours else None)
        elif message.text.strip():
            foreign = isinstance(message, AssistantMessage) and message.origin != origin
            yield AssistantMessage(message.text) if foreign else message


def _last_fresh_start(messages: Sequence[Message], origin: str) -> int:
    for position in reversed(range(len(messages))):
        reply = messages[position]
        if (
            isinstance(reply, AssistantMessage)
            and reply.origin == origin
            and FRESH_START in (reply.state or ())
        ):
            return position
    return 0


@lru_cache(maxsize=1_024)  # every request repeats all the calls before it
def _portable_call(call: ToolCall, call_id: str) -> ToolCall:
    return ToolCall(call_id, portable_name(call.name), portable_arguments(call))


def _unused_id(wanted: str, used: set[str]) -> str:
    """Some servers number their calls from zero in every reply, and some put dots and colons in."""
    number = len(used)
    while wanted in used or not PORTABLE_ID.fullmatch(wanted):
        wanted = f"call_{number}"
        number += 1
    return wanted


def portable_name(name: str) -> str:
    """A model can call a tool by a name that no provider would allow a tool to have."""
    return re.sub("[^A-Za-z0-9_-]", "_", name)[:64] or "unnamed"


def portable_arguments(call: ToolCall) -> str:
    """Broken arguments would get every later request refused, so they travel inside a valid object."""
    try:
        if (arguments := call.parsed()) is not None:
            json.dumps(arguments, allow_nan=False)  # Python reads NaN, but it is not JSON
            return call.arguments or "{}"
    except (ValueError, RecursionError):
        pass
    return json.dumps({"malformed": call.arguments}, ensure_ascii=False)


def strict(schema: Json, limits: Collection[str] = ()) -> Json:
    """A schema in the form that constrained decoding takes: every object closed, every field required.

    Of the limits on values, a service enforces only those in `limits`. The rest become words for the model.
    """
    if "$ref" in schema and "$defs" not in schema:
        return {"$ref": schema["$ref"]}  # nothing may stand beside a reference
    result: Json = {}
    notes = []
    for key, value in schema.items():
        if key in ("properties", "$defs"):
            result[key] = {name: strict(part, limits) for name, part in value.items()}
        elif key in ("anyOf", "oneOf"):
            result["anyOf"] = [strict(part, limits) for part in value]
        elif key == "items":
            result[key] = strict(value, limits)
        elif key in STRUCTURE or key in limits:
            result[key] = value
        elif key not in ("title", "default", "required", "discriminator"):
            notes.append(f"{key}: {json.dumps(value, ensure_ascii=False)}")
    # A free-form dict stays open and is refused, which is better than closing it and always getting {}.
    if "properties" in result:
        result |= {"required": list(result["properties"]), "additionalProperties": False}
    if notes:
        result["description"] = f"{result.get('description', '')} ({', '.join(notes)})".lstrip()
    return result


def data_url(file: Attachment) -> str:
    return f"data:{file.media_type};base64,{file.data}"


def present(**fields: object) -> Json:
    """The fields that have a value. Servers refuse an empty list or a null where they accept nothing."""
    return {name: value for name, value in fields.items() if value}


def reasoning_effort(endpoint: Endpoint) -> str:
    """OpenAI has one dial where others have a switch and a dial."""
    if endpoint.thinking == "off":
        return "none"
    return endpoint.effort or ("medium" if endpoint.thinking == "on" else "")
