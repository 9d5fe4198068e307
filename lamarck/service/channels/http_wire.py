"""The OpenAI chat API, from the server's side.

Only what says who wrote what is read. The model, the tools and the sampling are the agent's own, so those
fields of a request are ignored: front ends send them whether or not their user asked.
"""

import base64
import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from pydantic import BaseModel, Field, ValidationError

from lamarck.core.errors import LamarckError
from lamarck.core.messages import Json
from lamarck.core.tools import explain
from lamarck.insights.ledger import ModelCall
from lamarck.service.channels import http_front_ends as front_ends
from lamarck.service.channels.extras import MAX_FILE_BYTES, MAX_FILES, Extra, file

MODEL = "lamarck"
DEFAULT_USER = "default"
NAME = re.compile(r"[\w.@+-]{1,64}")
USER_HEADER, CHAT_HEADER = "X-OpenWebUI-User-Id", "X-OpenWebUI-Chat-Id"
DATA_URL = re.compile(r"data:[^,]*;base64,")
SYSTEM = ("system", "developer")
MAX_SYSTEM_CHARS = 100_000
CONTINUE = Extra(
    "remark", "The user asks for more of your last reply. Go on from its end, and repeat nothing."
)
NOT_READ = (
    "A part must be text, or a picture, a PDF or a text file in a base64 data: URL. No address is fetched."
)
Said = tuple[str, str]  # role and text


class Problem(LamarckError):
    def __init__(self, status: int, message: str, *, final: bool = False) -> None:
        super().__init__(message)
        self.status = status
        self.passing = status == 429 and not final  # worth trying again in a moment

    def body(self) -> Json:
        kind = "invalid_request_error" if self.status < 500 else "server_error"
        return {"error": {"message": str(self), "type": kind, "param": None, "code": None}}


class ContentPart(BaseModel):
    type: str
    text: str = ""
    image_url: Json | str | None = None
    file: Json | None = None

    def as_file(self) -> Extra:
        image = self.image_url.get("url") if isinstance(self.image_url, dict) else self.image_url
        given = str((image if self.type == "image_url" else (self.file or {}).get("file_data")) or "")
        data = "".join(given[found.end() :].split()) if (found := DATA_URL.match(given)) else given
        try:
            size = len(base64.b64decode(data, validate=True))  # no address passes: it has a colon
        except ValueError:
            size = 0
        if not size:
            raise Problem(400, NOT_READ)
        if size > MAX_FILE_BYTES:
            raise Problem(413, f"A file is over the limit of {MAX_FILE_BYTES // 10**6} MB.")
        name = "picture" if self.type == "image_url" else (self.file or {}).get("filename") or "file"
        return file(str(name), {"data": data}, size)


class WireMessage(BaseModel):
    role: str
    content: str | list[ContentPart] | None = None

    def text(self) -> str:
        if isinstance(self.content, list):
            return "\n".join(part.text for part in self.content if part.type == "text")
        return self.content or ""

    def other_parts(self) -> list[ContentPart]:
        return (
            [part for part in self.content if part.type != "text"] if isinstance(self.content, list) else []
        )


class Body(BaseModel):
    messages: list[WireMessage] = Field(min_length=1)
    model: object = None
    stream: bool | None = None
    stream_options: Json | None = None
    user: str | None = None
    metadata: Json | None = None


@dataclass(frozen=True)
class ChatRequest:
    user: str  # empty if the client named none
    chat: str  # likewise
    may_branch: bool  # the chat is a front end's, where an edit rewrites the history under the same name
    key: str
    earlier: list[Said]
    text: str
    extras: tuple[Extra, ...]
    earlier_parts: list[ContentPart]  # the pictures and files in the history
    continues: bool  # it ends with our own reply, to which the front end will add the answer
    is_task: bool
    stream: bool
    usage_apart: bool  # in a last chunk of its own

    def earlier_files(self) -> list[Extra]:
        """The latest that fit beside those of the message, for a chat that begins with this history."""
        room, files = MAX_FILES - sum(extra.kind == "file" for extra in self.extras), []
        for part in self.earlier_parts[-room:] if room > 0 else ():
            with suppress(Problem):
                files.append(part.as_file())
        return files


def parse(data: bytes, headers: Mapping[str, str]) -> ChatRequest:
    try:
        body = Body.model_validate_json(data)
    except ValidationError as error:
        raise Problem(400, f"This is not a chat completion request: {explain(error)[:300]}") from None
    said = [message for message in body.messages if message.role not in SYSTEM]
    if said and said[-1].role == "assistant" and not said[-1].text().strip():
        said.pop()  # a front end's place for the answer
    if not said or said[-1].role not in ("user", "assistant"):
        raise Problem(400, "The last message must have the role 'user', or 'assistant' to have it continued.")
    last, continues = said[-1], said[-1].role == "assistant"
    is_task = body.model == front_ends.TASK_MODEL or (len(said) == 1 and front_ends.is_task(last.text()))
    earlier = said if continues else said[:-1]
    chat = _checked(headers.get("X-Chat-Id") or str((body.metadata or {}).get("chat_id") or ""))
    system = [(message.role, message.text().strip()) for message in body.messages if message.role in SYSTEM]
    extras: list[Extra]
    if is_task:
        text, extras = front_ends.clipped("\n\n".join(message.text() for message in body.messages)), []
    else:
        text, extras = ("", [CONTINUE]) if continues else front_ends.without_retrieved(last.text())
        extras += [] if continues else [part.as_file() for part in last.other_parts()]
        extras += [_instructions(system)] if system or not chat else []  # a named chat need not repeat them
    # Open WebUI's temporary chats have ids such as "local:SOCKET", which name no one chat.
    may_branch = not chat and bool(NAME.fullmatch(headers.get(CHAT_HEADER, "")))
    return ChatRequest(
        user=named_user(headers, body.user),
        chat=headers[CHAT_HEADER] if may_branch else chat,
        may_branch=may_branch,
        key="" if is_task else headers.get("Idempotency-Key", ""),
        earlier=system + [(message.role, message.text().strip()) for message in earlier],
        text=text,
        extras=tuple(extras),
        earlier_parts=[part for message in earlier for part in message.other_parts()],
        continues=continues and not is_task,
        is_task=is_task,
        stream=bool(body.stream),
        usage_apart=bool((body.stream_options or {}).get("include_usage")),
    )


def _instructions(system: list[Said]) -> Extra:
    if len(text := "\n\n".join(text for _, text in system).strip()) > MAX_SYSTEM_CHARS:
        raise Problem(400, f"The system message is over {MAX_SYSTEM_CHARS:,} characters.")
    return Extra("instructions", "", text)


def named_user(headers: Mapping[str, str], given: str | None) -> str:
    """The header wins. A front end sets it, whereas its users may be able to fill in the body."""
    return _checked(headers.get(USER_HEADER) or given or "")


def _checked(name: str) -> str:
    if name and not NAME.fullmatch(name):
        raise Problem(400, "A user or chat id must be 1 to 64 letters, digits or any of . _ @ + -")
    return name


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


def completion(reply_id: str, created: float, kind: str, *given: Json) -> Json:
    choices = [{"index": 0, "finish_reason": None} | choice for choice in given]
    return {
        "id": f"chatcmpl-{reply_id}",
        "object": kind,
        "created": int(created),
        "model": MODEL,
        "choices": choices,
    }


def usage(calls: Sequence[ModelCall]) -> Json:
    """Of all the calls that a reply took. If the provider reported none, we report none."""
    if not (calls := [call for call in calls if call.reported]):
        return {}
    sent, written = sum(call.input for call in calls), sum(call.output for call in calls)
    counts = {"prompt_tokens": sent, "completion_tokens": written, "total_tokens": sent + written}
    return {"usage": counts | {"prompt_tokens_details": {"cached_tokens": sum(c.cache_read for c in calls)}}}


def model_list() -> Json:
    return {"object": "list", "data": [{"id": MODEL, "object": "model", "created": 0, "owned_by": MODEL}]}


def event(data: Json) -> bytes:
    return f"data: {json.dumps(data)}\n\n".encode()


def addition(shown: str, text: str) -> str:
    """What to stream so that `text` follows `shown`. A stream cannot be taken back, only added to."""
    return text[len(shown) :] if text.startswith(shown) else f"\n\n{text}"
