"""The Bot API: long polling with offsets, and HTML read as strictly as Telegram reads it.

What a message holds is as python-telegram-bot documents `Message`, `MessageEntity` and `Bot.get_file`: marks
are listed beside the text in UTF-16 units, a file's words are its `caption`, and a bot may download 20 MB.
"""

import asyncio
import html
import json
import re

from aiohttp import web

from tests.fakes.platforms.server import NAME, FakePlatform, Post
from tests.fakes.rules import require

TOKEN = "4242:AAfake-telegram_secret"
ME = {"id": 4242, "is_bot": True, "first_name": "Lamarck", "username": "lamarck_bot"}
BOB = {"id": 8, "is_bot": False, "first_name": "Bob"}
STYLES = {"b": "bold", "i": "italic", "s": "strike", "code": "code", "pre": "pre", "blockquote": "quote"}
PART = re.compile(r'<(/?)(\w+)(?: (?:href|class)="([^"<>]*)")?>|((?:[^<>&]|&(?:lt|gt|amp|quot|#\w+);)+)|.')
UNPARSED = "Bad Request: can't parse entities"


def read_html(chat, source):
    post, opened = Post(chat), []
    for closing, tag, value, text in PART.findall(source):
        if text:
            post.text += html.unescape(text)
        elif closing:
            require(opened and opened[-1][0] == tag, f"{UNPARSED}: unmatched end tag")
            _, value, start = opened.pop()
            post.styles.append((STYLES.get(tag) or html.unescape(value), post.text[start:]))
            del post.styles[100:]  # the message is accepted, and the rest of it is bare
        else:
            require(tag in (*STYLES, "a"), f"{UNPARSED}: unsupported start tag {tag!r}")
            require(tag != "blockquote" or not opened, f"{UNPARSED}: nested quotation")
            post.calls_everyone |= value.startswith("tg://")
            opened.append((tag, value, len(post.text)))
    require(not opened, f"{UNPARSED}: can't find end tag")
    return post


class FakeTelegram(FakePlatform):
    name, user, direct, group, thread = "telegram", "7", "7", "-1001", "-1001/33"

    def __init__(self):
        super().__init__()
        self.env = {"TELEGRAM_BOT_TOKEN": TOKEN}
        self.updates = []  # (update_id, said); those that are confirmed are forgotten
        self.other_reader = False
        self.quiet_week = False  # one has passed, in which a poll came back empty and the ids began again

    def routes(self):
        return [web.post("/bot{token}/{method}", self.call), web.get("/file/bot{token}/{path}", self.file)]

    def refusal(self, error):
        body = {"ok": False, "error_code": error.status, "description": str(error)}
        return web.json_response(body, status=error.status)

    def frames(self, said):
        self.updates.append((next(self.numbers), said))
        return []

    async def call(self, request):
        require(request.match_info["token"] == TOKEN, "Unauthorized", 401)
        result = await getattr(self, request.match_info["method"])(await request.post())
        return (
            result if isinstance(result, web.Response) else web.json_response({"ok": True, "result": result})
        )

    async def getFile(self, form):
        upload = self.history[int(form["file_id"])].file
        require((upload.size or len(upload.data)) <= 20 * 2**20, "Bad Request: file is too big")
        return {"file_id": form["file_id"], "file_unique_id": "u", "file_path": form["file_id"]}

    async def file(self, request):
        require(request.match_info["token"] == TOKEN, "Not Found", 404)
        return self.download(request.match_info["path"])

    async def getMe(self, form):
        self.connections += 1
        return ME

    async def getUpdates(self, form):
        require(not self.other_reader, "Conflict: terminated by other getUpdates request", 409)
        require(int(form.get("timeout", 0)) > 0, "Short polling is for testing only")
        while self.updates and self.updates[0][0] < int(form.get("offset", 0)):
            self.updates.pop(0)[1].acked = True
        while not self.updates:
            await asyncio.sleep(0.01)
        if self.quiet_week:
            self.quiet_week, self.updates = False, list(enumerate(said for _, said in self.updates))
            return []
        return [{"update_id": number, "message": self.message(said)} for number, said in self.updates]

    def message(self, said):
        message = {
            "message_id": said.number,
            "date": 1_800_000_000,
            "chat": {"id": -1001, "type": "supergroup"} if said.group else {"id": 7, "type": "private"},
            "from": {"id": 7, "is_bot": said.bot, "first_name": NAME},
        }
        if said.thread:  # it counts as a reply to the topic's creation, unless it replies to something else
            created = {
                "message_id": 33,
                "from": ME,
                "forum_topic_created": {"name": "Trips", "icon_color": 0},
            }
            message |= {
                "is_topic_message": True,
                "message_thread_id": 33,
                "reply_to_message": message | created,
            }
        if said.reply_to:
            message["reply_to_message"] = self.message(said.reply_to) | {"from": BOB}
        if said.forward:
            message["forward_origin"] = {"type": "user", "date": 1, "sender_user": BOB}
        if upload := said.file:
            file = {
                "file_id": str(said.number),
                "file_unique_id": "u",
                "file_size": upload.size or len(upload.data),
            }
            if upload.is_picture:
                small = file | {"file_id": "thumbnail", "width": 90, "height": 90}
                message["photo"] = [small, file | {"width": 1280, "height": 1280}]
            elif upload.is_voice:
                message["voice"] = file | {"duration": 3}
            else:
                message["document"] = file | {"file_name": upload.name, "mime_type": upload.type}
        if text := "@lamarck_bot " * said.mention + said.text:
            message["caption" if upload else "text"] = text
        if said.link:
            length = len(text.encode("utf-16-le")) // 2
            message["entities"] = [{"type": "text_link", "offset": 0, "length": length, "url": said.link}]
        return message | said.more

    async def sendChatAction(self, form):
        require(form["action"] == "typing", "Bad Request: wrong parameter action in request")
        self.typing.append(form["chat_id"])
        return True

    async def sendMessage(self, form):
        if self.faults:
            fault = self.faults.popleft()
            require(fault != "gone", "Forbidden: bot was blocked by the user", 403)
            body = {"ok": False, "description": "Too Many Requests", "parameters": {"retry_after": fault}}
            return web.json_response(body, status=429)
        require(form["chat_id"] in (self.direct, self.group), "Bad Request: chat not found")
        chat = "/".join(filter(None, [form["chat_id"], form.get("message_thread_id")]))
        post = Post(chat, form["text"])
        if "parse_mode" in form:
            require(form["parse_mode"] == "HTML" and not self.refuse_markup, UNPARSED)
            post = read_html(chat, form["text"])
        require(post.text.strip(), "Bad Request: message text is empty")
        require(len(post.text.encode("utf-16-le")) <= 2 * 4096, "Bad Request: message is too long")
        previews = not json.loads(form.get("link_preview_options", "{}")).get("is_disabled")
        post.loads_address = previews and "http" in form["text"]
        self.running.append(post)
        return {"message_id": next(self.numbers), "date": 1, "chat": {"id": 7, "type": "private"}}
