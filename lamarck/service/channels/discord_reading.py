"""From Discord's messages to an `Incoming`: whose words each part is, and what else came with them."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from lamarck.service.channels.base import Incoming
from lamarck.service.channels.extras import (
    FORWARDED,
    REPLIED,
    THREAD,
    Extra,
    as_quoted,
    file,
    quote,
    unreadable,
)

if TYPE_CHECKING:
    import discord

QUOTED_TO_THE_END = re.compile(r"^>>> (.*)", re.DOTALL | re.MULTILINE)
HIDDEN = "Discord shows a bot only the messages that mention it. Copy its words into yours."


def incoming(message: discord.Message, me: int) -> Incoming:
    import discord

    # `message.guild` is also None for a server that is not cached yet, which would pass for a private chat.
    group = not isinstance(message.channel, discord.DMChannel)
    extras = []
    may_be_thread = isinstance(message.channel, discord.Thread | discord.PartialMessageable)  # or not cached
    if may_be_thread and message.id != message.channel.id:
        extras.append(Extra("opening", THREAD, source={"thread": message.channel.id}))
    if message.reference and isinstance(message.reference.resolved, discord.Message):
        extras += quoted(REPLIED, message.reference.resolved)
    for forwarded in message.message_snapshots:  # Discord does not say whose it was
        extras += [quote(FORWARDED, "", _all_words(forwarded)), *_media(forwarded)]
    text = re.sub(rf"<@!?{me}> ?", "", message.content).strip()
    return Incoming(
        id=str(message.id),
        chat=str(message.channel.id),
        sender=str(message.author.id),
        sender_name=message.author.display_name,
        text=QUOTED_TO_THE_END.sub(lambda found: as_quoted(found[1]), text),
        extras=(*extras, *_media(message)),
        group=group,
        addressed=not group or any(user.id == me for user in message.mentions),  # a reply mentions too
        from_bot=message.author.bot,
    )


def quoted(what: str, message: discord.Message) -> list[Extra]:
    shown: list[discord.Message | discord.MessageSnapshot] = [message, *message.message_snapshots]
    words = "\n".join(filter(None, map(_all_words, shown)))
    media = [extra for one in shown for extra in _media(one)]
    return (
        [quote(what, message.author.display_name, words), *media]
        if words or media
        else [unreadable(what, HIDDEN)]
    )


def _all_words(message: discord.Message | discord.MessageSnapshot) -> str:
    """Other bots put most of what they say in embeds."""
    parts = [message.content]
    for embed in message.embeds:
        parts += [embed.title or "", embed.url or "", embed.description or ""]
        parts += [f"{field.name}: {field.value}" for field in embed.fields]
    return "\n".join(filter(None, parts))


def _media(message: discord.Message | discord.MessageSnapshot) -> list[Extra]:
    files = [file(one.filename, {"url": one.url}, one.size, one.content_type) for one in message.attachments]
    return files + [Extra("remark", f"A sticker: {sticker.name}") for sticker in message.stickers]
