"""Changing one server in the text of an mcp.json. Comments, layout and other programs' keys stay."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from lamarck.core.errors import LamarckError
from lamarck.core.messages import Json
from lamarck.tools.mcp.config import parse, without_comments

EMPTY = '{\n  "mcpServers": {}\n}\n'
GAP = re.compile(r"[\s:,]*")


@dataclass(frozen=True)
class Member:
    start: int  # of its key
    value: int
    end: int


def with_server(text: str, name: str, entry: Json, source: Path) -> str:
    text, servers = _servers(text, source)
    return _with_member(text, servers, name, json.dumps(entry, ensure_ascii=False))


def without_server(text: str, name: str, source: Path) -> str:
    text, servers = _servers(text, source)
    return _without_member(text, servers, name)


def switched(text: str, name: str, source: Path, *, on: bool) -> str:
    text, servers = _servers(text, source)
    entry = _members(text, servers)[name].value
    if text[entry] != "{":
        raise LamarckError(f"{source}, server {name[:40]!r} is not an object. Correct it, or remove it.")
    for key in ("disabled", "enabled"):
        text = _without_member(text, entry, key) if key in _members(text, entry) else text
    return text if on else _with_member(text, entry, "disabled", "true")


def _servers(text: str, source: Path) -> tuple[str, int]:
    """The text, made whole if it is only a part of an object, and where the object of servers starts."""
    parse(text, source)  # raises what is wrong with it
    plain = without_comments(text)
    if not plain.strip():
        text = text.rstrip() + "\n" * bool(text.strip()) + EMPTY
    elif plain.lstrip().startswith('"'):
        text = f"{{\n{text}\n}}\n"
    start = without_comments(text).index("{")
    if not _members(text, start):
        text = _with_member(text, start, "mcpServers", "{}")
    if (inner := _members(text, start).get("mcp")) and "servers" in _members(text, inner.value):
        start = inner.value
    for key, member in _members(text, start).items():
        if key in ("mcpServers", "servers"):
            is_empty = text[member.value] != "{"  # null or []
            return (text[: member.value] + "{}" + text[member.end :] if is_empty else text), member.value
    return text, start


def _members(text: str, start: int) -> dict[str, Member]:
    plain, decoder, members = without_comments(text), json.JSONDecoder(), {}

    def after_gap(position: int) -> int:
        return gap.end() if (gap := GAP.match(plain, position)) else position

    position = after_gap(start + 1)
    while plain[start] == "{" and plain[position] != "}":
        key, key_end = decoder.raw_decode(plain, position)
        end = decoder.raw_decode(plain, after_gap(key_end))[1]
        members[key] = Member(position, after_gap(key_end), end)
        position = after_gap(end)
    return members


def _with_member(text: str, start: int, key: str, value: str) -> str:
    """It goes first, where no comment of another member can be parted from it."""
    member = f"{json.dumps(key, ensure_ascii=False)}: {value}"
    outer = re.sub(r"\S.*", "", text[:start].rpartition("\n")[2])
    if not (members := list(_members(text, start).values())):
        return f"{text[: start + 1]}\n{outer}  {member}\n{outer}{text[start + 1 :].lstrip()}"
    _, is_below, indent = text[start + 1 : members[0].start].rpartition("\n")
    added = f"\n{' ' * len(indent) if indent.strip() else indent}{member}," if is_below else f"{member}, "
    return text[: start + 1] + added + text[start + 1 :]


def _without_member(text: str, start: int, key: str) -> str:
    members, plain = _members(text, start), without_comments(text, keep_commas=True)
    gone, after = members[key], plain[members[key].end :].lstrip()
    comma = len(plain) - len(after) if after.startswith(",") else plain.rfind(",", start, gone.start)
    if comma > gone.start:
        text = text[:comma] + text[comma + 1 :]
    before, rest = text[: gone.start], text[gone.end :]
    if 0 <= comma < gone.start:
        before = before[:comma] + before[comma + 1 :]
    if re.match(r"[ \t]*\n", rest):  # it had its lines to itself, or ended one
        return before.rstrip(" \t").removesuffix("\n") + rest.lstrip(" \t")
    return before + rest.lstrip(" \t")
