"""Feishu's open API and long connection: tenant tokens, cards of 30 KB, and events in fragments.

Every reply has a `root_id`, and only one in a topic has a `thread_id`
(https://github.com/NousResearch/hermes-agent/issues/20548). Only a reply to a message's own id lands in its
topic (https://github.com/NousResearch/hermes-agent/pull/16018). As lark-channel-sdk expects in
`channel/quote.py` and `channel/normalize/`, an event holds only the id of what it quotes or forwards, a
merged forward is fetched as a flat list, and a card comes whole only as `user_card_content`.
"""

import json
import re

from aiohttp import web
from lark_channel.ws.pb.pbbp2_pb2 import Frame

from tests.fakes.platforms.server import FakePlatform, Post, read_markdown
from tests.fakes.rules import Rejected

APP_ID, SECRET = "cli_fake", "fake-feishu-secret"
FRAGMENT = 300  # bytes; small, so that every event comes in pieces


def require(condition, code, message):
    if not condition:
        raise Rejected(message, code=code)


def success(**fields):
    return web.json_response({"code": 0, "msg": "success", **fields})


class FakeFeishu(FakePlatform):
    name, user, direct, group, thread = "feishu", "ou_7", "oc_100", "oc_200", "oc_200~om_start"

    def __init__(self):
        super().__init__()
        self.env = {"FEISHU_APP_ID": APP_ID, "FEISHU_APP_SECRET": SECRET}
        self.tokens = set()
        self.cards, self.uuids = {}, {}  # the posts by message id, and the ids by uuid
        self.rewrites = self.pings = 0

    def routes(self):
        return [
            web.post("/callback/ws/endpoint", self.endpoint),
            web.post("/open-apis/auth/v3/tenant_access_token/internal", self.token),
            web.get("/open-apis/bot/v3/info", self.info),
            web.post("/open-apis/im/v1/messages", self.create),
            web.post("/open-apis/im/v1/messages/{id}/reply", self.create),
            web.get("/open-apis/im/v1/messages/{id}", self.get),
            web.get("/open-apis/im/v1/messages/om_{number}/resources/{key}", self.file),
            web.patch("/open-apis/im/v1/messages/{id}", self.rewrite),
            web.delete("/open-apis/im/v1/messages/{id}", self.delete),
        ]

    def refusal(self, error):
        body = {"code": error.code, "msg": str(error)}
        return web.json_response(body, status=error.status, headers=error.headers)

    async def endpoint(self, request):
        require(await request.json() == {"AppID": APP_ID, "AppSecret": SECRET}, 1000040343, "internal error")
        url = "{}?device_id=1&service_id=5&ticket={}".format(*self.new_socket_address())
        return success(data={"URL": url})

    async def token(self, request):
        require(await request.json() == {"app_id": APP_ID, "app_secret": SECRET}, 10014, "app secret invalid")
        self.tokens.add(token := f"t-tenant-secret-{next(self.numbers)}")
        return success(tenant_access_token=token, expire=7200)

    def authorize(self, request):
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        require(token in self.tokens, 99991663, "Invalid access token for authorization")

    async def info(self, request):
        self.authorize(request)
        return success(bot={"open_id": "ou_bot", "app_name": "Lamarck"})

    async def card(self, request, chat):
        self.authorize(request)
        if self.faults:
            fault = self.faults.popleft()
            require(fault != "gone", 230002, "The bot can not be outside the group")
            if isinstance(fault, dict):
                raise Rejected("Refused", 400, fault["code"])
            raise Rejected(
                "request trigger frequency limit", 429, 99991400, {"x-ogw-ratelimit-reset": str(fault)}
            )
        require(
            len(await request.read()) <= 30_000, 230025, "The length of the message content reaches its limit"
        )
        card = json.loads((await request.json())["content"])
        require(card["schema"] == "2.0" and card["config"]["update_multi"], 230099, "Failed to create card")
        [element] = card["body"]["elements"]
        if element["tag"] == "div":
            require(element["text"]["tag"] == "plain_text", 230099, "Failed to create card")
            return Post(chat, element["text"]["content"])
        require(element["tag"] == "markdown" and not self.refuse_markup, 230099, "Failed to create card")
        post = read_markdown(chat, element["content"])
        require(not post.loads_address, 230099, "The card contains invalid image keys")
        post.calls_everyone = bool(re.search(r"<at\s[^>]*all", element["content"]))
        return post

    async def create(self, request):
        body = await request.json()
        require(len(body.get("uuid", "")) <= 50 and body["msg_type"] == "interactive", 230001, "invalid")
        if "id" in request.match_info:
            require(request.match_info["id"] == "om_start", 99992354, "Not a valid open_message_id")
            chat = self.thread if body.get("reply_in_thread") else self.group
        else:
            require(request.query.get("receive_id_type") == "chat_id", 99992402, "field validation failed")
            require(
                (chat := body["receive_id"]) in (self.direct, self.group), 230034, "The receive_id is invalid"
            )
        post = await self.card(request, chat)
        new = f"om_{next(self.numbers)}"
        if (id := self.uuids.setdefault(body.get("uuid") or new, new)) == new:
            self.cards[id] = post
            self.running.append(post)
        return success(data={"message_id": id})

    async def file(self, request):
        self.authorize(request)
        kind = "image" if self.history[int(request.match_info["number"])].file.is_picture else "file"
        require(
            (request.query["type"], request.match_info["key"]) == (kind, f"{kind}_1"),
            234003,
            "File not in msg",
        )
        return self.download(request.match_info["number"])

    async def get(self, request):
        def item(kind, content, sender="user"):
            whose = {"id": "ou_bob", "sender_type": sender}
            return {
                "message_id": id,
                "msg_type": kind,
                "sender": whose,
                "body": {"content": json.dumps(content)},
            }

        self.authorize(request)
        if (id := request.match_info["id"]) == "om_start":
            card = {
                "schema": "2.0",
                "body": {"elements": [{"tag": "markdown", "content": self.thread_start}]},
            }
            is_whole = request.query.get("card_msg_content_type") == "user_card_content"
            return success(
                data={"items": [item("interactive", card if is_whole else {"elements": []}, "app")]}
            )
        said = self.history[int(id.removeprefix("om_"))]
        return success(
            data={"items": [item("merge_forward", "")] * said.forward + [item(*self.content(said))]}
        )

    async def rewrite(self, request):
        require(post := self.cards.get(request.match_info["id"]), 230011, "The message was withdrawn")
        vars(post).update(vars(await self.card(request, post.chat)))
        self.rewrites += 1
        return success()

    async def delete(self, request):
        self.authorize(request)
        self.recall(request.match_info["id"])
        return success()

    def recall(self, id):
        self.running.remove(self.cards.pop(id))

    def frames(self, said):
        message = {
            "message_id": f"om_{said.number}",
            "chat_id": self.group if said.group else self.direct,
            "chat_type": "group" if said.group else "p2p",
        }
        if said.mention:
            message["mentions"] = [{"key": "@_user_1", "id": {"open_id": "ou_bot"}, "name": "Lamarck"}]
        if said.thread:
            message |= {"thread_id": "omt_1", "root_id": "om_start", "parent_id": "om_start"}
        if said.reply_to:
            message |= dict.fromkeys(["root_id", "parent_id"], f"om_{said.reply_to.number}")
        kind, content = self.content(said)
        message |= {"message_type": kind, "content": json.dumps(content)}
        if said.forward:
            message |= {"message_type": "merge_forward", "content": "Merged and Forwarded Message"}
        sender = {"sender_id": {"open_id": "ou_7"}, "sender_type": "bot" if said.bot else "user"}
        header = {"event_id": f"e{next(self.numbers)}", "event_type": "im.message.receive_v1"}
        event = {"schema": "2.0", "header": header, "event": {"sender": sender, "message": message}}
        return list(self.fragments(said.number, json.dumps(event).encode()))

    def content(self, said):
        if (upload := said.file) and not upload.is_picture:
            assert not said.text, "Only a picture can have words with it"
            return "audio" if upload.is_voice else "file", {"file_key": "file_1", "file_name": upload.name}
        if upload and not said.text:
            return "image", {"image_key": "image_1"}
        if not (upload or said.link or "\n" in said.text):
            return "text", {"text": "@_user_1 " * said.mention + said.text}
        style = {"tag": "a", "href": said.link} if said.link else {"tag": "text"}
        lines = [[style | {"text": line}] for line in said.text.split("\n")]
        lines[0][:0] = [{"tag": "at", "user_id": "@_user_1", "user_name": "Lamarck"}] * said.mention
        return "post", {
            "title": "",
            "content": lines + [[{"tag": "img", "image_key": "image_1"}]] * bool(upload),
        }

    def fragments(self, number, payload):
        starts, id = range(0, len(payload), FRAGMENT), next(self.numbers)
        for place, start in enumerate(starts):
            frame = Frame(
                SeqID=number, LogID=0, service=5, method=1, payload=payload[start : start + FRAGMENT]
            )
            headers = {"type": "event", "message_id": id, "trace_id": id, "sum": len(starts), "seq": place}
            for key, value in headers.items():
                frame.headers.add(key=key, value=str(value))
            yield frame.SerializeToString()

    def heard(self, data):
        frame = Frame.FromString(data)
        assert frame.service == 5
        if frame.method == 0:
            self.pings += 1
        elif json.loads(frame.payload)["code"] == 200:
            self.acknowledge(frame.SeqID)
