"""Discord's HTTP API and gateway: intents, resuming, nonces and allowed mentions.

Files, replies and forwards have the shapes in discord.py's `types/message.py`. A forward has no content of
its own and no author. A thread that was begun from a message has that message's id (see its `Thread`).
"""

import json
import re

from aiohttp import WSMsgType, web

from tests.fakes.platforms.server import NAME, FakePlatform, read_markdown
from tests.fakes.rules import require

TOKEN = "MTIz.fake.discord-secret"
ME = {"id": "4242", "username": "lamarck", "discriminator": "0", "avatar": None, "bot": True}
BOB = {"id": "8", "username": "Bob", "discriminator": "0", "avatar": None}
PRIVILEGED = 1 << 1 | 1 << 8 | 1 << 15
MESSAGES = 1 << 9 | 1 << 12  # in servers, and direct
SUPPRESS_EMBEDS = 4


def reply(body, status=200, **headers):
    """The SDK reads JSON only under exactly this content type."""
    headers |= {"Content-Type": "application/json", "Via": "1.1 google"}
    return web.Response(body=json.dumps(body).encode(), status=status, headers=headers)


class FakeDiscord(FakePlatform):
    name, path, user, direct, group, thread = "discord", "/api/v10", "7", "100", "200", "300"

    def __init__(self):
        super().__init__()
        self.env = {"DISCORD_BOT_TOKEN": TOKEN}
        self.events = []  # of the session; an event's sequence number is its place here, from 1
        self.nonces = {}

    def routes(self):
        return [web.route("*", "/api/v10/{path:.*}", self.call), web.get("/attachments/{number}", self.file)]

    async def file(self, request):
        assert "Authorization" not in request.headers
        require(request.query.get("hm") == "signature", "This content is no longer available.", 404)
        return self.download(request.match_info["number"])

    def refusal(self, error):
        return reply({"code": 0, "message": str(error)}, error.status)

    async def call(self, request):
        require(request.headers.get("Authorization") == f"Bot {TOKEN}", "401: Unauthorized", 401)
        match request.method, request.match_info["path"].split("/"):
            case "GET", ["users", "@me"]:
                return reply(ME)
            case "GET", ["oauth2", "applications", "@me"]:
                empty = dict.fromkeys(["name", "description", "icon", "verify_key"], "")
                flags = {"bot_public": False, "bot_require_code_grant": False}
                return reply({"id": "1", "owner": ME, **empty, **flags})
            case "GET", ["gateway", "bot"]:
                return reply({"url": self.new_socket_address()[0], "shards": 1, "session_start_limit": {}})
            case "GET", ["channels", chat]:
                is_thread = chat == self.thread
                return reply(
                    {"id": chat, "type": 11 * is_thread, "parent_id": self.group if is_thread else "1"}
                )
            case "GET", ["channels", chat, "messages", number]:
                require(
                    (chat, number) == (self.group, self.thread) and self.thread_start, "Unknown Message", 404
                )
                return reply(self.message(number, chat, ME, self.thread_start))
            case "POST", ["channels", chat, "typing"]:
                self.typing.append(chat)
                return web.Response(status=204)
            case "POST", ["channels", chat, "messages"]:
                return await self.post(chat, await request.json())
        raise AssertionError(request.path)

    async def post(self, chat, body):
        if self.faults:
            fault = self.faults.popleft()
            require(fault != "gone", "Cannot send messages to this user", 403)
            return reply({"message": "You are being rate limited.", "retry_after": fault}, 429)
        content, nonce = body["content"], body.get("nonce", "")
        require(chat in (self.direct, self.group, self.thread), "Unknown Channel", 404)
        require(content.strip(), "Cannot send an empty message")
        require(len(content) <= 2000 and len(nonce) <= 25, "Invalid Form Body")
        if body.get("enforce_nonce") and nonce in self.nonces:
            return reply(self.nonces[nonce])
        post = read_markdown(chat, content)
        allowed = body.get("allowed_mentions", {"parse": ["everyone"]}).get("parse", [])
        post.calls_everyone = "everyone" in allowed and bool(re.search("@everyone|@here", content))
        post.loads_address |= "http" in content and not body.get("flags", 0) & SUPPRESS_EMBEDS
        self.running.append(post)
        self.nonces[nonce] = message = self.message(next(self.numbers), chat, ME, content)
        await self.write([self.event("MESSAGE_CREATE", message)])  # a bot hears itself
        return reply(message)

    def message(self, number, chat, author, content, mentions=()):
        message = {"id": str(number), "type": 0, "channel_id": chat, "author": author, "content": content}
        return message | {"mentions": list(mentions)} | ({} if chat == self.direct else {"guild_id": "9"})

    def event(self, kind, data):
        self.events.append({"op": 0, "t": kind, "s": len(self.events) + 1, "d": data})
        return self.events[-1]

    def frames(self, said):
        author = {"id": "7", "username": NAME, "discriminator": "0", "avatar": None, "bot": said.bot}
        return [self.event("MESSAGE_CREATE", self.written(said, author))]

    def written(self, said, author):
        chat = self.thread if said.thread else self.group if said.group else self.direct
        readable = said.mention or not said.group  # without the privileged intent
        text = f"[{said.text}]({said.link})" if said.link else said.text
        body = {
            "content": "<@4242> " * said.mention + text if readable else "",
            "attachments": [],
            "embeds": [],
        }
        if said.file and readable:
            url = f"{self.url}/attachments/{said.number}?hm=signature"
            file = {"id": "1", "filename": said.file.name, "content_type": said.file.type, "url": url}
            body["attachments"] = [file | {"proxy_url": url, "size": said.file.size or len(said.file.data)}]
        message = self.message(said.number, chat, author, "", [ME] * said.mention)
        if said.forward:
            snapshot = body | {"type": 0, "timestamp": "2026-01-01T00:00:00+00:00", "edited_timestamp": None}
            reference = {"type": 1, "channel_id": "5", "message_id": "6"}
            return message | {"message_snapshots": [{"message": snapshot}], "message_reference": reference}
        if said.reply_to:
            reference = {"type": 0, "channel_id": chat, "message_id": str(said.reply_to.number)}
            message |= {"type": 19, "message_reference": reference}
            message["referenced_message"] = self.written(said.reply_to, BOB)
        return message | body

    async def socket(self, request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        try:
            await socket.send_json({"op": 10, "d": {"heartbeat_interval": 41250}})
            async for message in socket:
                if message.type == WSMsgType.TEXT:
                    await self.obey(socket, **message.json())
        finally:
            self.sockets = [other for other in self.sockets if other is not socket]
        return socket

    async def obey(self, socket, op, d):
        if op == 1:
            return await socket.send_json({"op": 11})
        if d["token"] != TOKEN:
            return await socket.close(code=4004)
        if op == 2 and d["intents"] & PRIVILEGED:
            return await socket.close(code=4014)
        if op == 2:  # a new session knows nothing of what was said before it
            assert d["intents"] & MESSAGES == MESSAGES
            self.events = []
            resume = self.new_socket_address()[0]
            self.event("READY", {"user": ME, "guilds": [], "session_id": "s", "resume_gateway_url": resume})
        else:
            self.event("RESUMED", {})
        self.connections += 1
        self.sockets.append(socket)
        return await self.write(self.events[d.get("seq", 0) :])
