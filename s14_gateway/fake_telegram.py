"""A prop: the two methods of Telegram's Bot API that the gateway uses, on this machine.

It is strict where Telegram is: the token, the length of a message, chats that the bot has never met, and
updates, which are sent again until a later poll acknowledges them.
"""

import json
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

TOKEN = "4242:made-up"
NOTHING = "(nothing arrived)"
Json = dict[str, Any]


class FakeTelegram(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.changed = threading.Condition()
        self.updates: list[Json] = []
        self.acknowledged = 0  # the id of the last update that will not be sent again
        self.polls = 0
        self.unread: dict[int, list[str]] = defaultdict(list)  # what the bot has sent, by chat

    def write(self, user: int, text: str, group: int = 0, **fields: object) -> int:
        """A person writes to the bot. Returns the update's id."""
        chat = {"id": group, "type": "supergroup"} if group else {"id": user, "type": "private"}
        with self.changed:
            number = len(self.updates) + 1
            sender = {"id": user, "is_bot": False, "first_name": "Someone"}
            message = {"message_id": number, "date": 1772443800, "from": sender, "chat": chat, "text": text}
            self.updates.append({"update_id": number, "message": message | fields})
            self.changed.notify_all()
            return number

    def read(self, chat: int, seconds: float = 600) -> str:
        with self.changed:
            self.changed.wait_for(lambda: self.unread[chat], seconds)
            return self.unread[chat].pop(0) if self.unread[chat] else NOTHING

    def ask(self, user: int, text: str, group: int = 0) -> str:
        self.write(user, text, group)
        return self.read(group or user)

    def wait_until_acknowledged(self, update: int) -> None:
        with self.changed:
            if not self.changed.wait_for(lambda: self.acknowledged >= update, 60):
                raise TimeoutError(f"The bot never acknowledged update {update}.")

    def get_updates(self, given: Json) -> tuple[int, object]:
        self.polls = poll = self.polls + 1
        self.acknowledged = max(self.acknowledged, given.get("offset", 0) - 1)
        self.changed.notify_all()
        self.changed.wait_for(
            lambda: self.updates[self.acknowledged :] or self.polls != poll, given.get("timeout", 0)
        )
        if self.polls != poll:
            return 409, "Conflict: terminated by other getUpdates request"
        return 200, self.updates[self.acknowledged :][:100]

    def send_message(self, given: Json) -> tuple[int, object]:
        chats = {str(update["message"]["chat"]["id"]) for update in self.updates}
        if str(given.get("chat_id")) not in chats:
            return 400, "Bad Request: chat not found"
        if not given.get("text", "").strip():
            return 400, "Bad Request: message text is empty"
        if len(given["text"].encode("utf-16-le")) > 2 * 4096:
            return 400, "Bad Request: message is too long"
        self.unread[int(given["chat_id"])].append(given["text"])
        self.changed.notify_all()
        return 200, {"chat": {"id": int(given["chat_id"])}, "text": given["text"]}


class Handler(BaseHTTPRequestHandler):
    server: FakeTelegram

    def do_POST(self) -> None:
        methods = {"getUpdates": self.server.get_updates, "sendMessage": self.server.send_message}
        bot, _, method = self.path.rpartition("/")
        given = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with self.server.changed:
            if bot == f"/bot{TOKEN}" and method in methods:
                status, result = methods[method](given)
            else:
                status, result = (404, "Not Found") if bot == f"/bot{TOKEN}" else (401, "Unauthorized")
        failure = {"ok": False, "error_code": status, "description": result}
        with suppress(OSError):  # the bot may have gone during a long poll
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(
                json.dumps({"ok": True, "result": result} if status == 200 else failure).encode()
            )

    def log_message(self, format: str, *values: object) -> None:
        """The default prints a line for every request."""


@contextmanager
def running() -> Iterator[FakeTelegram]:
    with FakeTelegram() as telegram:
        threading.Thread(target=telegram.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield telegram
        finally:
            with telegram.changed:
                telegram.polls += 1  # ends the poll that is waiting
                telegram.changed.notify_all()
            telegram.shutdown()
