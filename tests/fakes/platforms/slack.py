"""Slack's Web API and Socket Mode: two kinds of token, envelopes, and rich text blocks.

A file needs the bot's token (https://github.com/slackapi/bolt-js/issues/2585). Without the scope
`files:read`, the answer is a sign-in page with status 200 (https://github.com/vercel/eve/pull/1531). A
forward has no text, and an attachment with `is_share`
(https://github.com/slackapi/slack-skills-plugin/issues/149). An event in a thread does not hold the thread's
start.
"""

import html
import json
import re

from aiohttp import web

from tests.fakes.platforms.server import NAME, FakePlatform, Post
from tests.fakes.rules import require

BOT_TOKEN, APP_TOKEN = "xoxb-fake-slack-secret", "xapp-fake-socket-secret"
BLOCKS = {"rich_text_section": None, "rich_text_preformatted": "pre", "rich_text_quote": "quote"}


def read_blocks(chat, blocks):
    post = Post(chat)
    require(len(blocks) <= 50 and all(block["type"] == "rich_text" for block in blocks), "invalid_blocks")
    for section in (section for block in blocks for section in block["elements"]):
        require(section["type"] in BLOCKS and section["elements"], "invalid_blocks")
        start = len(post.text)
        for element in section["elements"]:
            styles = [*element.get("style", {})]
            require(element["type"] in ("text", "link") and element["text"], "invalid_blocks")
            require(("url" in element) == (element["type"] == "link"), "invalid_blocks")
            require({"bold", "italic", "strike", "code"}.issuperset(styles), "invalid_blocks")
            post.text += element["text"]
            post.styles += [(style, element["text"]) for style in [*styles, element.get("url")] if style]
        if style := BLOCKS[section["type"]]:
            post.styles.append((style, post.text[start:]))
    return post


class FakeSlack(FakePlatform):
    name, path, user, direct, group, thread = "slack", "/api", "U7", "D100", "C200", "C200/1700.000033"

    def __init__(self):
        super().__init__()
        self.env = {"SLACK_BOT_TOKEN": BOT_TOKEN, "SLACK_APP_TOKEN": APP_TOKEN}
        self.scopes = {"files:read", "channels:history", "im:history"}

    def routes(self):
        return [web.route("*", "/api/{method}", self.call), web.get("/files-pri/{number}", self.file)]

    async def file(self, request):
        if request.headers.get("Authorization") != f"Bearer {BOT_TOKEN}" or "files:read" not in self.scopes:
            return web.Response(text="<!DOCTYPE html><title>Sign in</title>", content_type="text/html")
        return self.download(request.match_info["number"])

    def replies(self, query):
        needed = "im:history" if query["channel"] == self.direct else "channels:history"
        if needed not in self.scopes:
            return {"ok": False, "error": "missing_scope", "needed": needed}
        require(query["ts"] == "1700.000033", "thread_not_found")
        start = {
            "type": "message",
            "user": "UBOT",
            "bot_id": "BBOT",
            "text": self.thread_start,
            "ts": query["ts"],
        }
        return {
            "ok": True,
            "messages": [start, *(self.event(said) for said in self.history.values() if said.thread)],
        }

    def refusal(self, error):
        return web.json_response({"ok": False, "error": str(error)})  # with status 200

    async def call(self, request):
        method = request.match_info["method"]
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        require(token in (BOT_TOKEN, APP_TOKEN), "invalid_auth")
        require((token == APP_TOKEN) == (method == "apps.connections.open"), "not_allowed_token_type")
        if method == "auth.test":
            return web.json_response({"ok": True, "user_id": "UBOT", "bot_id": "BBOT"})
        if method == "apps.connections.open":
            return web.json_response({"ok": True, "url": "{}?ticket={}".format(*self.new_socket_address())})
        if method == "conversations.replies":
            return web.json_response(self.replies(request.query))
        require(method == "chat.postMessage", "unknown_method")
        return await self.post(await request.json())

    async def post(self, body):
        if self.faults:
            fault = self.faults.popleft()
            require(fault != "gone", "is_archived")
            if isinstance(fault, dict):
                return web.json_response({"ok": False} | fault, headers={"Retry-After": "9"})
            limited = {"ok": False, "error": "ratelimited"}
            return web.json_response(limited, status=429, headers={"Retry-After": str(fault)})
        require(body["channel"] in (self.direct, self.group), "channel_not_found")
        require(body.get("text") or body.get("blocks"), "no_text")
        require(len(body["text"]) <= 4000, "msg_too_long")  # Slack itself would cut it up
        chat = "/".join(filter(None, [body["channel"], body.get("thread_ts")]))
        post = Post(chat, html.unescape(re.sub("<[^>]*>", "", body["text"])))
        if "blocks" in body:
            require(not self.refuse_markup, "invalid_blocks")
            post = read_blocks(chat, body["blocks"])
        post.calls_everyone = bool(re.search("<!(channel|here|everyone)", body["text"]))
        previews = body.get("unfurl_links", True) or body.get("unfurl_media", True)
        post.loads_address = previews and "http" in body["text"]
        self.running.append(post)
        echo = {"type": "message", "channel": body["channel"], "user": "UBOT", "bot_id": "BBOT", "ts": "1.1"}
        await self.write([self.envelope(0, echo | {"text": body["text"]})])  # a bot hears itself
        return web.json_response({"ok": True, "ts": "1.1"})

    def envelope(self, number, event):
        payload = {"type": "event_callback", "event_id": f"Ev{next(self.numbers)}", "event": event}
        return {"type": "events_api", "envelope_id": f"{number}-{next(self.numbers)}", "payload": payload}

    def frames(self, said):
        return [self.envelope(said.number, self.event(said))]

    def event(self, said):
        text = re.sub(r"https://\S+", r"<\g<0>>", html.escape(said.text, quote=False))
        text = f"<{said.link}|{text}>" if said.link else text
        event = {
            "type": "app_mention" if said.mention and said.group else "message",
            "channel": self.group if said.group else self.direct,
            "user": "U7",
            "user_profile": {"real_name": NAME},
            "text": "<@UBOT> " * said.mention + text,
            "ts": f"1800.{said.number:06}",
        }
        if event["type"] == "message":
            event["channel_type"] = "channel" if said.group else "im"
        event |= {"bot_id": "B7"} if said.bot else {}
        event |= {"thread_ts": "1700.000033"} if said.thread else {}
        if upload := said.file:
            file = {"name": upload.name, "mimetype": upload.type, "size": upload.size or len(upload.data)}
            file["url_private_download"] = f"{self.url}/files-pri/{said.number}"
            event |= {"files": [file]} | ({"subtype": "file_share"} if event["type"] == "message" else {})
        if said.forward:
            event |= {"text": "", "attachments": [{"is_share": True, "author_name": "Bob", "text": text}]}
        return event | said.more

    def heard(self, data):
        self.acknowledge(json.loads(data)["envelope_id"].partition("-")[0])

    def ask_to_reconnect(self):
        self.broadcast({"type": "disconnect", "reason": "refresh_requested"})
