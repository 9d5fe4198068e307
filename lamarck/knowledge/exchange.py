"""Conversations in and out, as JSON Lines of session, id, role, name, text and time.

An import is all or nothing, and importing a file twice adds nothing. Imported messages can be searched but
are never reviewed: a line in a file is not evidence that the user said it.
"""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from pydantic import AliasChoices, BaseModel, Field, StrictInt, ValidationError, field_validator

from lamarck.core.errors import LamarckError
from lamarck.core.messages import AssistantMessage, Json, Message, UserMessage
from lamarck.core.session import Session
from lamarck.core.tools import explain
from lamarck.guard.secrets import known_secrets, mask_speech, masked_arguments
from lamarck.knowledge.memory.withheld import Withheld
from lamarck.storage.home import Home
from lamarck.storage.message_rows import ROLES
from lamarck.storage.text import scrub
from lamarck.storage.transcripts import MAX_ID_CHARS, MAX_MESSAGE_CHARS, Stored, Transcripts

MAX_IMPORT_BYTES = 256 * 1024 * 1024
MAX_LINE_CHARS = 8 * MAX_MESSAGE_CHARS  # JSON may write one character as six
SHAPE = '{"session": "s1", "id": "1", "role": "user", "text": "Hello", "time": "2026-03-02T09:30:00Z"}'

Short = Annotated[str, Field(max_length=MAX_ID_CHARS)]


class Line(BaseModel):
    session: str = Field(min_length=1, max_length=MAX_ID_CHARS, coerce_numbers_to_str=True)
    id: Short | StrictInt | None = None
    role: Literal["user", "assistant", "tool", "system"]
    name: Short | None = None
    text: str = Field(max_length=MAX_MESSAGE_CHARS, validation_alias=AliasChoices("text", "content"))
    time: datetime | None = None

    @field_validator("*", mode="before")
    @classmethod
    def _storable(cls, value: object) -> object:
        return scrub(value) if isinstance(value, str) else value

    @field_validator("role", "time", mode="before")
    @classmethod
    def _tidy(cls, value: object) -> object:
        return value.strip().lower() or None if isinstance(value, str) else value

    @field_validator("text", mode="before")
    @classmethod
    def _may_be_null(cls, value: object) -> object:
        return "" if value is None else value  # how chat APIs log a reply that only calls tools

    @field_validator("time")
    @classmethod
    def _plausible(cls, time: datetime | None) -> datetime | None:
        if time and not 1971 <= time.year < 3000:  # 20260302 would be read as seconds, and land in 1970
            raise ValueError("give an ISO date from 1971 to 2999, or seconds since 1970")
        return time

    def message(self) -> Message:
        """A tool's words come without the call that asked for them, so they return as the harness's."""
        if self.role == "assistant":
            return AssistantMessage(self.text)
        return UserMessage(self.text, "human" if self.role == "user" else "harness")


def as_row(stored: Stored) -> Json:
    message = stored.message
    by_harness = isinstance(message, UserMessage) and message.source == "harness"
    named = [{"name": one.name, "media_type": one.media_type} for one in message.attachments]
    return {
        "session": stored.session,
        "id": stored.id,
        "role": ("tool" if stored.name else "system") if by_harness else ROLES[type(message)],
        "name": stored.name,
        "text": message.text,
        "time": stored.time.isoformat(),
    } | ({"attachments": named} if named else {})


def fit_to_share(messages: Sequence[Stored], home: Home) -> list[Stored]:
    """Without secrets, and without what was withheld, which another home would index like anything else."""
    withheld, secrets = Withheld(home.db).all(), known_secrets(home.env)

    def masked(message: Message) -> Message:
        message = replace(message, text=mask_speech(message.text, secrets))
        if isinstance(message, AssistantMessage):
            calls = (replace(call, arguments=masked_arguments(call, secrets)) for call in message.calls)
            return replace(message, calls=tuple(calls))
        named = (replace(one, name=mask_speech(one.name, secrets)) for one in message.attachments)
        return replace(message, attachments=tuple(named))

    return [
        replace(stored, name=mask_speech(stored.name, secrets), message=masked(stored.message))
        for stored in messages
        if withheld.isdisjoint((stored.seq, stored.turn))
    ]


def import_lines(transcripts: Transcripts, text: str, name: str, scope: str) -> tuple[int, int]:
    """How many messages were added, and how many were there already."""
    total = sum(1 for _ in _parse(text, name))  # every line is checked before one is stored
    added = 0
    known: dict[str, set[tuple[str | int, str]]] = {}
    counts: dict[str, int] = {}
    with transcripts.db.transaction():
        for line in _parse(text, name):
            if line.session not in known:
                stored = transcripts.conversation(line.session)
                if stored and stored[0].scope != scope:
                    raise LamarckError(
                        f"Conversation {line.session!r} is someone else's. Rename it in {name}."
                    )
                stored += fit_to_share(stored, transcripts.home)  # as our own export words them
                known[line.session] = {(each.id, each.message.text) for each in stored}
            counts[line.session] = counts.get(line.session, 0) + 1
            message_id = counts[line.session] if line.id is None else line.id
            if (message_id, line.text) not in known[line.session]:
                known[line.session].add((message_id, line.text))
                transcripts.append(
                    Session(id=line.session, scope=scope),
                    line.message(),
                    time=_with_zone(line.time, transcripts.home),
                    name=line.name or ("tool" if line.role == "tool" else ""),
                    imported_id=message_id,
                )
                added += 1
    return added, total - added


def _with_zone(time: datetime | None, home: Home) -> datetime:
    """A time with no zone is the user's, at the offset they had on that day."""
    if time is None or time.tzinfo:
        return time or home.now()
    zone = home.now().tzinfo
    return time.replace(tzinfo=zone) if isinstance(zone, ZoneInfo) else time.astimezone()


def _parse(text: str, name: str) -> Iterator[Line]:
    for found in re.finditer(r"[^\s\ufeff][^\r\n]*", text):  # files joined with `cat` keep their BOMs
        try:
            yield _line(found[0].rstrip())
        except ValueError as error:
            problem = explain(error) if isinstance(error, ValidationError) else error
            cr, lf, both = (text.count(end, 0, found.start()) for end in ("\r", "\n", "\r\n"))
            raise LamarckError(
                f"{name}, line {1 + cr + lf - both}: {problem}. Nothing was imported. "
                f"Each line should look like {SHAPE}"
            ) from None


def _line(raw: str) -> Line:
    """Parsed JSON can take twenty times the room of its text, so what is plainly wrong is not parsed."""
    if raw.startswith("["):
        raise ValueError("this looks like a JSON array, which `jq -c '.[]'` turns into lines")
    if raw.startswith("```"):
        raise ValueError("this is a Markdown fence, so take it out")
    if len(raw) > MAX_LINE_CHARS:
        raise ValueError(f"it is over the limit of {MAX_LINE_CHARS:,} characters")
    try:
        given = json.loads(raw)
    except (ValueError, RecursionError):
        raise ValueError(
            "it ends in a comma" if raw.endswith("},") else "it is not one JSON object"
        ) from None
    return Line.model_validate(given)
