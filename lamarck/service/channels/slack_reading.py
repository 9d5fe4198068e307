"""From Slack's events to an `Incoming`: whose words each part is, and what else came with them."""

import html
import re
from collections.abc import Iterator

from lamarck.core.messages import Json
from lamarck.service.channels.base import Incoming
from lamarck.service.channels.extras import FORWARDED, THREAD, Extra, file, link, quote, unreadable

SPOKEN = (
    None,
    "bot_message",
    "file_share",
    "me_message",
    "thread_broadcast",
)  # not edits, joins and the like
LINK = re.compile(r"<(?:mailto:|(?=https?:))([^|>]+)(?:\|([^>]*))?>")
NOT_IN_SLACK = "It is not stored in Slack, or not shared with this app. Upload a copy."


def incoming(event: Json, me: str) -> Incoming | None:
    sender = event.get("user") or event.get("bot_id")
    spoken = event.get("type") in ("message", "app_mention") and event.get("subtype") in SPOKEN
    if not spoken or not sender or sender == me:
        return None
    text, mentions = re.subn(rf"<@{me}(\|[^>]*)?> ?", "", event.get("text") or "")
    group = event.get("channel_type") != "im"
    thread = event.get("thread_ts")  # a thread is a chat of its own
    source = {"channel": event["channel"], "ts": thread, "latest": event["ts"], "me": me}
    return Incoming(
        id=f"{event['channel']}/{event['ts']}",  # one mention can come as two events, with two event ids
        chat=event["channel"] + (f"/{thread}" if thread else ""),
        sender=sender,
        sender_name=event.get("user_profile", {}).get("real_name", ""),
        text=_words(text),
        extras=(*([Extra("opening", THREAD, source=source)] if thread else []), *_extras(event)),
        group=group,
        addressed=not group or mentions > 0 or event.get("parent_user_id") == me,
        from_bot="bot_id" in event,
    )


def earlier(messages: list[Json], me: str) -> Iterator[Extra]:
    """Only the files of the first are fetched, or they might leave no room for those of the new message."""
    for message in messages:
        name = message.get("user_profile", {}).get("real_name") or message.get("user", "")
        yield quote(THREAD, "you" if message.get("user") == me else name, _words(message.get("text") or ""))
        for extra in _extras(message):
            is_kept = extra.kind == "quote" or message is messages[0]
            yield extra if is_kept else Extra("remark", f"A file that is not shown: {extra.name}")


def _words(text: str) -> str:
    return html.unescape(LINK.sub(lambda found: link(found[2] or "", found[1]), text)).strip()


def _extras(message: Json) -> Iterator[Extra]:
    for shared in message.get("attachments") or ():
        if shared.get("is_share") or shared.get("is_msg_unfurl"):  # the others are previews of links
            yield quote(FORWARDED, shared.get("author_name", ""), _words(shared.get("text") or ""))
            yield from _extras(shared)
    for one in message.get("files") or ():
        name, address = one.get("name") or "file", one.get("url_private_download")
        if address and not one.get("is_external"):
            yield file(
                name, {"url": address, "type": one.get("mimetype")}, one.get("size"), one.get("mimetype")
            )
        else:
            yield unreadable(name, NOT_IN_SLACK)
