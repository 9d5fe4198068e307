"""From Telegram's messages to an `Incoming`: whose words each part is, and what else came with them."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from lamarck.service.channels.base import COMMANDS, Incoming
from lamarck.service.channels.extras import FORWARDED, REPLIED, Extra, file, quote, unreadable

if TYPE_CHECKING:
    from telegram import ExternalReplyInfo, Message, MessageOrigin, User

# A command that names no bot is for every bot in the group that knows it.
BARE_COMMAND = re.compile(rf"/({'|'.join(COMMANDS)})(\s|$)", re.IGNORECASE)
UNREADABLE = ("voice", "audio", "video", "video_note", "animation", "story", "paid_media", "game")
MARKS = {"pre": ("\n```\n", "\n```\n"), "code": ("`", "`")}


def may_go_on(message: Message) -> bool:
    """An album, or several forwards, is one act of its sender's, and reaches us as many messages."""
    return bool(message.media_group_id or message.forward_origin)


def goes_with(message: Message, before: Message) -> bool:
    if (message.chat_id, message.from_user, _topic(message)) != (
        before.chat_id,
        before.from_user,
        _topic(before),
    ):
        return False
    if message.media_group_id and message.media_group_id == before.media_group_id:
        return True
    at_once = (message.date - before.date).total_seconds() <= 1  # a comment is sent just before its forward
    return bool(message.forward_origin) and at_once and not (before.text or "").startswith("/")


def incoming(messages: Sequence[Message], sender: User, me: User) -> Incoming:
    first, extras, own = messages[0], list(_replied_to(messages[0])), []
    for message in messages:
        if message.forward_origin:
            extras.append(quote(FORWARDED, _author(message.forward_origin), _words(message)))
        elif message.via_bot:  # the sender only picked it from that bot's results
            extras.append(quote("A bot's result", message.via_bot.full_name, _words(message)))
        else:
            own.append(_words(message))
        extras += _media(message)
    text = "\n".join(own).strip()
    # The name follows a command ("/new@name") or stands alone; in "me@name.org" it is no mention.
    mention = rf"(^/\w+|(?<!\w))@{me.username}\b ?"
    text, mentions = re.subn(mention, lambda found: found[1] and f"{found[1]} ", text, flags=re.IGNORECASE)
    answered, group = _answered(first), first.chat.type != "private"
    is_for_us = mentions or BARE_COMMAND.match(text) or (answered and answered.from_user == me)
    return Incoming(
        id=f"{me.id}/{first.chat_id}/{messages[-1].message_id}",  # another bot would count from 1 again
        chat=f"{first.chat_id}{_topic(first)}",
        sender=str(sender.id),
        sender_name=sender.full_name,
        text=text.strip(),
        extras=tuple(extras),
        group=group,
        addressed=not group or bool(is_for_us),
        from_bot=sender.is_bot,
    )


def _topic(message: Message) -> str:
    return f"/{message.message_thread_id}" if message.is_topic_message else ""


def _answered(message: Message) -> Message | None:
    """In a topic, a message that answers no other is shown as answering the topic's creation."""
    answered = message.reply_to_message
    return None if not answered or answered.forum_topic_created else answered


def _replied_to(message: Message) -> Iterator[Extra]:
    chosen = message.quote.text if message.quote else ""  # the sender has picked out these words
    if answered := _answered(message):
        name = answered.from_user.full_name if answered.from_user else ""
        author = _author(answered.forward_origin) if answered.forward_origin else name
        yield quote(REPLIED, author, chosen or _words(answered))
        yield from _media(answered)
    elif elsewhere := message.external_reply:  # it is in another chat
        yield quote(REPLIED, _author(elsewhere.origin), chosen)
        yield from _media(elsewhere)


def _author(origin: MessageOrigin) -> str:
    for field in ("sender_user", "sender_chat", "chat"):
        if who := getattr(origin, field, None):
            return str(getattr(who, "title", None) or who.full_name)
    return str(getattr(origin, "sender_user_name", ""))


def _words(message: Message) -> str:
    """Telegram takes the marks out of a text and lists them beside it, by their place in UTF-16 units."""
    data = (message.text or message.caption or "").encode("utf-16-le", "surrogatepass")
    marks: dict[int, str] = defaultdict(str)
    for entity in message.entities or message.caption_entities:
        start, end = 2 * entity.offset, 2 * (entity.offset + entity.length)
        if entity.type in ("blockquote", "expandable_blockquote"):
            marks[start] = ("> " if data[start - 2 : start] in (b"", b"\n\0") else "\n> ") + marks[start]
            for place in range(start + 2, end, 2):
                marks[place] += "> " * (data[place - 2 : place] == b"\n\0")
            marks[end] += "\n" * (data[end : end + 2] not in (b"", b"\n\0"))
        else:
            opening, closing = ("", f" ({entity.url})") if entity.url else MARKS.get(entity.type, ("", ""))
            marks[start], marks[end] = marks[start] + opening, closing + marks[end]
    for place in sorted(marks, reverse=True):
        data = data[:place] + marks[place].encode("utf-16-le", "replace") + data[place:]
    return data.decode("utf-16-le", "replace").strip()


def _media(message: Message | ExternalReplyInfo) -> Iterator[Extra]:
    if kind := next((kind for kind in UNREADABLE if getattr(message, kind, None)), ""):
        yield unreadable(f"The {kind.replace('_', ' ')} message")
    elif message.photo:  # in several sizes, the largest last
        yield file("photo.jpg", {"id": message.photo[-1].file_id}, message.photo[-1].file_size)
    elif document := message.document:
        yield file(
            document.file_name or "file", {"id": document.file_id}, document.file_size, document.mime_type
        )
    elif message.sticker:
        yield Extra("remark", f"A sticker: {message.sticker.emoji or 'no emoji'}")
    elif shared := message.venue or message.location or message.contact or message.poll or message.dice:
        yield quote(f"A shared {type(shared).__name__.lower()}", "", str(shared.to_dict()))
