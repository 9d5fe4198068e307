"""DingTalk, in Stream Mode, so the machine needs no public address.

The SDK reads and acknowledges the frames. Its `start` swallows a cancel and its requests block without a
timeout, so the socket and the requests are made here. Each message brings a webhook to answer to, which
expires; after that, as for a reminder next week, the answer goes through the robot API.
"""

from __future__ import annotations

import json
import logging
import time
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any
from urllib.parse import quote_plus

from lamarck.core.messages import Json
from lamarck.service.channels.base import Channel, Outgoing, Receive, SendFailed
from lamarck.service.channels.dialects import MARKDOWN, PLAIN, Dialect, render
from lamarck.service.channels.dingtalk_reading import incoming
from lamarck.service.channels.extras import Extra
from lamarck.service.channels.markup import StyledText, parse
from lamarck.service.channels.needs import need_sdk, need_secret
from lamarck.service.channels.network import connector, download
from lamarck.service.channels.sending import (
    REQUEST_SECONDS,
    Malformed,
    slow_down,
    styled_or_plain,
    unreachable,
)
from lamarck.service.channels.settings import DingTalkSettings
from lamarck.service.channels.sockets import open_socket
from lamarck.service.channels.splitting import split
from lamarck.storage.home import Home

if TYPE_CHECKING:
    import aiohttp

LIMIT = 12_000  # bytes; a webhook takes 20,000 and the robot API less
TOPIC = "/v1.0/im/bot/messages/get"
LOCAL_IP = "127.0.0.1"
TOO_FAST = (130101, 410100)  # a webhook takes 20 messages a minute
DINGTALK = Dialect(lambda text: MARKDOWN.escape(text).replace("\n", "  \n"), MARKDOWN.wrap)  # or lines join

# The SDK logs each routine ping from the server as a warning.
sdk_log = logging.getLogger(f"{__name__}.sdk")
sdk_log.setLevel(logging.ERROR)


def connect(home: Home) -> Channel:
    where = "the Credentials page of your DingTalk app"
    client_id = need_secret(home, "DINGTALK_CLIENT_ID", where)
    secret = need_secret(home, "DINGTALK_CLIENT_SECRET", where)
    need_sdk("dingtalk", "dingtalk_stream")
    return DingTalk(client_id, secret, home.settings(DingTalkSettings).base_url)


class _Unauthorized(SendFailed):
    def __init__(self) -> None:
        super().__init__(
            "DingTalk does not accept DINGTALK_CLIENT_ID and DINGTALK_CLIENT_SECRET. "
            "Copy them again from the Credentials page of your app."
        )


class DingTalk:
    _http: aiohttp.ClientSession

    def __init__(self, client_id: str, secret: str, base_url: str) -> None:
        self._client_id, self._secret = client_id, secret
        self._api = f"{base_url}/v1.0"
        self._token, self._expires = "", 0.0

    async def run(self, receive: Receive, ready: Callable[[], None]) -> None:
        import aiohttp

        client = self._new_client(receive)
        timeout = aiohttp.ClientTimeout(REQUEST_SECONDS)
        async with aiohttp.ClientSession(
            timeout=timeout, connector=connector("dingtalk", self._api)
        ) as self._http:
            while True:  # DingTalk moves its clients to a new socket now and then, which is no failure
                async with open_socket("DingTalk", await self._socket_address()) as socket:
                    if client.websocket is None:
                        ready()
                    client.websocket = socket
                    while (
                        await client.route_message(json.loads(await socket.recv())) != client.TAG_DISCONNECT
                    ):
                        pass

    def _new_client(self, receive: Receive) -> Any:
        from dingtalk_stream import AckMessage, CallbackHandler, Credential, DingTalkStreamClient

        async def process(callback: Any) -> tuple[int, str]:
            await receive(incoming(callback.data))
            return AckMessage.STATUS_OK, "OK"  # the SDK sends this as the acknowledgement

        client = DingTalkStreamClient(Credential(self._client_id, self._secret), sdk_log)
        client.get_host_ip = lambda: LOCAL_IP  # the SDK's own opens a socket to a public address
        handler = CallbackHandler()
        handler.process = process
        client.register_callback_handler(TOPIC, handler)
        return client

    async def _socket_address(self) -> str:
        body = {
            "clientId": self._client_id,
            "clientSecret": self._secret,
            "subscriptions": [{"type": "CALLBACK", "topic": TOPIC}],
            "localIp": LOCAL_IP,
        }
        answer = await self._post(f"{self._api}/gateway/connections/open", body)
        return f"{answer['endpoint']}?ticket={quote_plus(answer['ticket'])}"

    async def fetch(self, extra: Extra) -> bytes:
        body = {"downloadCode": extra.source["code"], "robotCode": extra.source["robot"] or self._client_id}
        answer = await self._post_as_robot(f"{self._api}/robot/messageFiles/download", body)
        return (await download("DingTalk", answer["downloadUrl"]))[0]

    def split(self, markdown: str) -> list[str]:
        return split(markdown, _size, LIMIT)

    async def send(self, message: Outgoing) -> None:
        runs = parse(message.text)
        if not await self._answer_webhook(message.route, runs):
            await styled_or_plain(partial(self._send_as_robot, message, runs))

    async def progress(self, chat: str, text: str, route: Json) -> None:
        """DingTalk has no typing indicator, and its streaming cards need a template made by hand."""

    async def _answer_webhook(self, route: Json, runs: list[StyledText]) -> bool:
        if not route.get("webhook") or time.time() >= route["expires"]:
            return False
        for styled, kind in ((True, "markdown"), (False, "text")):
            try:
                answer = await self._post(route["webhook"], {"msgtype": kind, kind: _content(runs, styled)})
            except SendFailed as error:
                if error.permanent or isinstance(error, _Unauthorized):
                    return False
                raise
            if answer.get("errcode") in TOO_FAST:
                raise slow_down("DingTalk", 60)
            if not answer.get("errcode"):
                return True
        return False  # a webhook can end before its time

    async def _send_as_robot(self, message: Outgoing, runs: list[StyledText], styled: bool) -> None:
        body: Json = {
            "robotCode": message.route.get("robot") or self._client_id,
            "msgKey": "sampleMarkdown" if styled else "sampleText",
            "msgParam": _json(_content(runs, styled)),
        }
        if message.route.get("group", message.chat.startswith("cid")):
            url, body["openConversationId"] = f"{self._api}/robot/groupMessages/send", message.chat
        else:
            url, body["userIds"] = f"{self._api}/robot/oToMessages/batchSend", [message.chat]
        answer = await self._post_as_robot(url, body)
        if answer.get("flowControlledStaffIdList"):
            raise slow_down("DingTalk", 60)
        if answer.get("invalidStaffIdList"):
            raise SendFailed(f"DingTalk knows no user {message.chat} in this organisation.", permanent=True)

    async def _post_as_robot(self, url: str, body: Json) -> Json:
        try:
            return await self._post(url, body, await self._fresh_token())
        except _Unauthorized:
            self._expires = 0
            return await self._post(url, body, await self._fresh_token())

    async def _fresh_token(self) -> str:
        if time.time() >= self._expires:
            body = {"appKey": self._client_id, "appSecret": self._secret}
            try:
                answer = await self._post(f"{self._api}/oauth2/accessToken", body)
            except Malformed:  # the credentials are at fault, so the message must not be given up
                raise _Unauthorized from None
            self._token, self._expires = answer["accessToken"], time.time() + answer["expireIn"] - 300
        return self._token

    async def _post(self, url: str, body: Json, token: str = "") -> Json:
        import aiohttp

        headers = {"Content-Type": "application/json", "Accept": "application/json"}
        if token:
            headers["x-acs-dingtalk-access-token"] = token
        try:
            async with self._http.post(url, data=_json(body).encode(), headers=headers) as response:
                if response.status == 429:
                    raise slow_down("DingTalk", response.headers.get("Retry-After"))
                answer: Json = json.loads(await response.read())
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise unreachable("DingTalk", error) from None
        if not response.ok:
            raise _failure(response.status, str(answer.get("code")), str(answer.get("message"))[:400])
        return answer


def _failure(status: int, code: str, reason: str) -> SendFailed:
    if "QpsLimit" in code:
        return slow_down("DingTalk", 2)
    if status == 401 or code == "InvalidAuthentication":
        return _Unauthorized()
    refused = f"DingTalk refused ({code}): {reason}"  # for a missing permission, the reason names it
    return Malformed(refused) if status in (400, 404) else SendFailed(refused)


def _content(runs: list[StyledText], styled: bool) -> Json:
    plain = render(runs, PLAIN)
    title = " ".join(plain.split())[:40]  # shown in the notification
    return {"title": title, "text": render(runs, DINGTALK)} if styled else {"content": plain}


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _size(runs: list[StyledText]) -> int:
    return max(len(_json(_json(_content(runs, styled))).encode()) for styled in (True, False))
