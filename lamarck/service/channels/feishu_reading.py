"""From Feishu's events to an `Incoming`: whose words each part is, and what else came with them."""

import json
import re
from collections.abc import Iterator

from lark_channel.channel.normalize.flatten import flatten
from lark_channel.channel.normalize.registry import parse_message_content

from lamarck.core.messages import Json
from lamarck.service.channels.base import Incoming
from lamarck.service.channels.extras import FORWARDED, REPLIED, THREAD, Extra, file, link, quote, unreadable


def incoming(event: Json, me: str) -> Incoming:
    message, sender = event["message"], event["sender"]
    id, kind, mentions = message["message_id"], message["message_type"], message.get("mentions") or []
    mine = {mention["key"] for mention in mentions if mention["id"].get("open_id") == me}
    words, extras = _content(id, kind, message["content"])
    if kind == "merge_forward":
        extras = [Extra("reference", FORWARDED, source={"message": id})]
    # A plain reply has a `root_id` too. Only `thread_id` says that it is in a topic.
    topic = (message.get("root_id") or id) if message.get("thread_id") else ""
    if (parent := message.get("parent_id")) and parent != topic:
        extras.insert(0, Extra("reference", REPLIED, source={"message": parent}))
    if topic not in ("", id):
        extras.insert(0, Extra("opening", THREAD, source={"message": topic}))
    group = message["chat_type"] != "p2p"
    return Incoming(
        id=id,  # the event's own id may change on a redelivery
        chat=message["chat_id"] + (topic and f"~{topic}"),
        sender=sender["sender_id"].get("open_id", ""),
        text=_with_names(words, mentions, mine).strip(),
        extras=tuple(extras),
        group=group,
        addressed=not group or bool(mine),
        from_bot=sender["sender_type"] != "user",
    )


def quoted(what: str, items: list[Json]) -> Iterator[Extra]:
    """`items` are one message, or a merged forward and then the messages in it."""
    for item in items:
        if item["msg_type"] != "merge_forward":
            words, extras = _content(item["message_id"], item["msg_type"], item["body"]["content"])
            sender = item.get("sender", {})
            author = "a bot" if sender.get("sender_type") == "app" else sender.get("id", "")
            yield quote(what, author, _with_names(words, item.get("mentions") or [], set()))
            yield from extras


def _with_names(text: str, mentions: list[Json], left_out: set[str]) -> str:
    names = {mention["key"]: f"@{mention['name']} " for mention in mentions} | dict.fromkeys(left_out, "")
    return re.sub(r"(@_user_\d+) ?", lambda found: names.get(found[1], found[0]), text)


def _content(id: str, kind: str, content: str) -> tuple[str, list[Extra]]:
    """What its sender wrote, and the rest. The SDK puts a card, a place, a poll and so on into words."""
    text, resources = flatten(parse_message_content(kind, content))
    extras = []
    for found in resources:
        source = {"message": id, "key": found.file_key, "type": found.type}
        name = found.file_name or f"The {found.type}"
        extras.append(file(name, source) if found.type in ("image", "file") else unreadable(name))
    if kind in ("text", "post") and content.startswith("{"):  # one that was recalled is a bare sentence
        return _words(json.loads(content)), extras
    return "", extras or [quote(f"A message of the kind {kind}", "", text)]


def _words(content: Json) -> str:
    """Text with several lines or any style arrives as a "post": lines made of parts."""
    lines = [content.get("text") or content.get("title") or ""]
    return "\n".join(lines + ["".join(map(_part, parts)) for parts in content.get("content", [])])


def _part(part: Json) -> str:
    if part.get("tag") == "code_block":
        return f"```\n{part.get('text', '')}\n```"
    text = str(part.get("text") or part.get("user_id", ""))
    return link(text, part["href"]) if part.get("href") else text
