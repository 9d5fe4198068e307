"""Whatever comes with a message besides the sender's own words: files, quotes and forwards.

A channel downloads nothing when a message arrives, since its sender may be a stranger and the platform is
waiting. It only says where each thing is. The gateway stores that, and calls `fetch` when the turn begins.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol, runtime_checkable

from lamarck.core.messages import Json

MAX_FILES = 10  # in one message
MAX_FILE_BYTES = 20_000_000
REPLIED, FORWARDED, THREAD = "The message replied to", "A forwarded message", "Earlier in this thread"
TOO_LARGE = f"It is over the limit of {MAX_FILE_BYTES // 10**6} MB."
NOT_READABLE = "Only text, pictures and PDFs can be read."


@dataclass(frozen=True)
class Extra:
    """One of these kinds:

    quote         `text` is not the sender's own
    remark        `name` says something about the message
    file          `fetch` returns its bytes
    reference     `fetch` returns the extras that it stands for, such as the message replied to
    opening       a reference that is fetched only if the conversation is new: the start of a thread
    unreadable    `text` says why
    instructions  `text` is a front end's system message
    """

    kind: Literal["quote", "remark", "file", "reference", "opening", "unreadable", "instructions"]
    name: str
    text: str = ""
    source: Json = field(default_factory=dict, repr=False)  # what `fetch` needs
    size: int = 0  # in bytes, if the platform says


@runtime_checkable
class Fetching(Protocol):
    """A channel that hands over files or references."""

    async def fetch(self, extra: Extra) -> bytes | Sequence[Extra]:
        """Raises `SendFailed`, with a reason that the sender may read. Called only after `ready`."""


def quote(what: str, author: str, text: str) -> Extra:
    return Extra("quote", f"{what}, from {author[:80]}" if author else what, text)


def unreadable(name: str, why: str = NOT_READABLE) -> Extra:
    return Extra("unreadable", name, why)


def file(name: str, source: Json, size: int | None = 0, media_type: str | None = "") -> Extra:
    """Sound and video are not worth a download. What any other file is, its bytes will say."""
    if (media_type or "").startswith(("audio/", "video/")):
        return unreadable(name)
    return Extra("file", name, source=source, size=size or 0)


def link(label: str, address: str) -> str:
    return address if label in address else f"{label} ({address})"


def as_quoted(text: str) -> str:
    """The review takes no line that begins with ">" for the sender's own."""
    return "\n".join(f"> {line}" for line in text.splitlines())
