"""DingTalk's Stream Mode, its reply webhooks, which expire, and its robot API.

A file's `downloadCode` is exchanged for an address, as in dingtalk-stream's `chatbot.py`. A voice message has
its words in `recognition` (https://github.com/chenhg5/cc-connect/pull/124), a quote is `text.repliedMsg`
(https://github.com/riba2534/happyclaw/pull/501), and a merged forward is a `chatRecord` with JSON inside a
string and `isForwardMsg` (https://github.com/open-dingtalk/dingtalk-stream-sdk-python/issues/73).
"""

import json
import time

from aiohttp import web

from tests.fakes.platforms.server import NAME, FakePlatform, Post, read_markdown
from tests.fakes.rules import Rejected

CLIENT_ID, SECRET = "dingfake", "fake-dingtalk-secret"
TOPIC = "/v1.0/im/bot/messages/get"


def require(condition, code, status=400):
    if not condition:
        raise Rejected(code, status, code)


def errcode(number, message):
    return web.json_response({"errcode": number, "errmsg": message})  # with status 200


class FakeDingTalk(FakePlatform):
    name, user, direct, group = "dingtalk", "staff7", "staff7", "cid200=="

    def __init__(self):
        super().__init__()
        self.env = {"DINGTALK_CLIENT_ID": CLIENT_ID, "DINGTALK_CLIENT_SECRET": SECRET}
        self.tokens = set()
        self.webhooks = {}  # the chat of each session that is still open
        self.webhook_seconds = 5400
        self.doors = []  # "webhook" or "robot", for each try at a post

    def routes(self):
        return [
            web.post("/v1.0/gateway/connections/open", self.open),
            web.post("/v1.0/oauth2/accessToken", self.token),
            web.post("/robot/sendBySession", self.webhook),
            web.post("/v1.0/robot/oToMessages/batchSend", self.robot),
            web.post("/v1.0/robot/groupMessages/send", self.robot),
            web.post("/v1.0/robot/messageFiles/download", self.address),
            web.get("/oss/{number}", self.file),
        ]

    async def address(self, request):
        body = await request.json()
        require(request.headers.get("x-acs-dingtalk-access-token") in self.tokens, "InvalidAuthentication")
        require(body["robotCode"] == CLIENT_ID, "invalidParameter.robotCode.notExsit")
        return web.json_response({"downloadUrl": f"{self.url}/oss/{body['downloadCode']}"})

    async def file(self, request):
        assert not {"authorization", "x-acs-dingtalk-access-token"} & {
            name.lower() for name in request.headers
        }
        return self.download(request.match_info["number"])

    def refusal(self, error):
        return web.json_response({"code": error.code, "message": str(error)}, status=error.status)

    async def open(self, request):
        body = await request.json()
        require((body["clientId"], body["clientSecret"]) == (CLIENT_ID, SECRET), "authFailed", 401)
        require({"type": "CALLBACK", "topic": TOPIC} in body["subscriptions"], "invalidSubscriptions")
        return web.json_response(dict(zip(("endpoint", "ticket"), self.new_socket_address(), strict=True)))

    async def token(self, request):
        require(await request.json() == {"appKey": CLIENT_ID, "appSecret": SECRET}, "invalidClientIdOrSecret")
        self.tokens.add(token := f"access-secret-{next(self.numbers)}")
        return web.json_response({"accessToken": token, "expireIn": 7200})

    def read(self, chat, styled, content):
        """Returns nothing for a message that DingTalk would not take."""
        if not styled:
            return Post(chat, content["content"])
        return content["title"] and not self.refuse_markup and read_markdown(chat, content["text"])

    async def webhook(self, request):
        self.doors.append("webhook")
        body = await request.json()
        if not (chat := self.webhooks.get(request.query["session"])):
            return errcode(300001, "session 不存在")
        if self.faults:
            self.faults.popleft()
            return errcode(130101, "send too fast, exceed 20 times per minute")
        if len(await request.read()) > 20_000:
            return errcode(460101, "message too long, exceed 20000 bytes")
        if not (post := self.read(chat, body["msgtype"] == "markdown", body[body["msgtype"]])):
            return errcode(400602, "miss param")
        post.calls_everyone = body.get("at", {}).get("isAtAll", False)
        self.running.append(post)
        return errcode(0, "ok")

    async def robot(self, request):
        self.doors.append("robot")
        body = await request.json()
        require(request.headers.get("x-acs-dingtalk-access-token") in self.tokens, "InvalidAuthentication")
        if self.faults:
            require(self.faults.popleft() != "gone", "resource.not.found")
            require(False, "Forbidden.AccessDenied.QpsLimitForAppkeyAndApi", 403)
        require(body["robotCode"] == CLIENT_ID, "invalidParameter.robotCode.notExsit")
        require(body["msgKey"] in ("sampleMarkdown", "sampleText"), "invalidParameter.msgKey.invalid")
        require(len(body["msgParam"].encode()) <= 15_000, "invalidParameter.msgParam.tooLong")
        if "groupMessages" in request.path:
            require((chat := body["openConversationId"]) == self.group, "resource.not.found")
        elif (chat := body["userIds"][0]) != self.direct:
            return web.json_response({"invalidStaffIdList": [chat]})
        post = self.read(chat, body["msgKey"] == "sampleMarkdown", json.loads(body["msgParam"]))
        require(post, "invalidParameter.msgParam.invalid")
        self.running.append(post)
        return web.json_response({"processQueryKey": "q"})

    def frames(self, said):
        session = f"session-secret-{said.number}"
        self.webhooks[session] = self.group if said.group else self.direct
        data = {
            "msgId": f"msg{said.number}",
            "conversationId": self.group if said.group else "cid100==",
            "conversationType": "2" if said.group else "1",
            "senderId": "$:LWCP_v1:$7",
            "senderStaffId": "staff7",
            "senderNick": NAME,
            "robotCode": CLIENT_ID,
            "sessionWebhook": f"{self.url}/robot/sendBySession?session={session}",
            "sessionWebhookExpiredTime": int((time.time() + self.webhook_seconds) * 1000),
        }
        kind, content = self.content(said)
        if said.reply_to:
            quoted_kind, quoted = self.content(said.reply_to)
            quoted = {"text": said.reply_to.text} if quoted_kind == "text" else quoted
            content |= {"isReplyMsg": True, "repliedMsg": {"msgType": quoted_kind, "content": quoted}}
        data |= {"msgtype": kind, "text" if kind == "text" else "content": content}
        data |= {"isForwardMsg": "1"} if said.forward else {}
        return [self.frame("CALLBACK", TOPIC, data | said.more, said.number)]

    def content(self, said):
        upload, code = said.file, {"downloadCode": str(said.number)}
        if said.forward:
            return "chatRecord", {"chatRecord": json.dumps([{"senderName": "Bob", "content": said.text}])}
        if upload and upload.is_voice:
            return "audio", code | {"recognition": said.text}
        if upload and not upload.is_picture:
            assert not said.text, "Only a picture can have words with it"
            return "file", code | {"fileName": upload.name}
        if upload and not said.text:
            return "picture", code
        if upload or "\n" in said.text:
            parts = [{"text": line} for line in said.text.splitlines(keepends=True)]
            return "richText", {"richText": parts + [code | {"type": "picture"}] * bool(upload)}
        return "text", {"content": " " * said.mention + said.text}

    def frame(self, kind, topic, data, number=0):
        headers = {"topic": topic, "messageId": f"{number}-{next(self.numbers)}"}
        return {"specVersion": "1.0", "type": kind, "headers": headers, "data": json.dumps(data)}

    def heard(self, data):
        if (answer := json.loads(data))["code"] == 200:
            self.acknowledge(answer["headers"]["messageId"].partition("-")[0])

    def ask_to_reconnect(self):
        self.broadcast(self.frame("SYSTEM", "disconnect", {"reason": "connection is expired"}))
