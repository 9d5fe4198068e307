"""From DingTalk's callbacks to an `Incoming`: whose words each part is, and what else came with them."""

import json

from lamarck.core.messages import Json
from lamarck.service.channels.base import Incoming
from lamarck.service.channels.extras import FORWARDED, REPLIED, Extra, file, quote, unreadable

SPOKEN = Extra("remark", "A voice message, as DingTalk has transcribed it.")
NOT_PASSED_ON = "DingTalk has not passed its content on. Copy its words into a message."


def incoming(data: Json) -> Incoming:
    """DingTalk passes on no other robot's messages, and from a group only those that mention this one."""
    group, kind, robot = data["conversationType"] != "1", data["msgtype"], data.get("robotCode")
    sender = data.get("senderStaffId") or data["senderId"]  # people from outside have no staff id
    content = _as_object(data.get("text" if kind == "text" else "content"))
    text, extras = _content(kind, content, robot)
    if text and str(data.get("isForwardMsg")).lower() in ("1", "true"):
        text, extras = "", [quote(FORWARDED, "", text), *extras]
    if replied := content.get("repliedMsg"):
        words, more = _content(replied.get("msgType", "text"), _as_object(replied.get("content")), robot)
        said = [quote(REPLIED, replied.get("senderNick") or "", words), *more]
        extras = (said if words or more else [unreadable(REPLIED, NOT_PASSED_ON)]) + extras
    return Incoming(
        id=data["msgId"],
        chat=data["conversationId"] if group else sender,  # what the robot API needs to reach each
        sender=sender,
        sender_name=data.get("senderNick", ""),
        text=text.strip(),
        extras=tuple(extras),
        group=group,
        route={
            "webhook": data.get("sessionWebhook"),
            "expires": data.get("sessionWebhookExpiredTime", 0) / 1000,
            "robot": robot,
            "group": group,
        },
    )


def _as_object(content: object) -> Json:
    return content if isinstance(content, dict) else {"text": str(content or "")}


def _content(kind: str, content: Json, robot: str | None) -> tuple[str, list[Extra]]:
    """Its words, and the rest. Inside a quoted message the same things have slightly other names."""
    if kind == "audio" and content.get("recognition"):
        return content["recognition"], [SPOKEN]
    if kind in ("audio", "video"):
        return "", [unreadable(f"The {kind} message")]
    parts = content.get("richText") or [content]
    text = "".join(str(part.get("text") or part.get("content") or "") for part in parts)
    files = [
        file(part.get("fileName") or "The picture", {"code": part["downloadCode"], "robot": robot})
        for part in parts
        if part.get("downloadCode")
    ]
    if kind in ("text", "richText", "picture", "file"):
        return text, files
    what = FORWARDED if kind == "chatRecord" else f"A message of the kind {kind}"
    whole = "\n".join(
        f"{name}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
        for name, value in content.items()
        if value
    )
    return "", [quote(what, "", whole) if whole else unreadable(what, NOT_PASSED_ON)]
