"""The one model server that every agent in peers.py talks to. Its words are scripted, and it never waits.

All timing is done here, from outside the agents. A task is a message and some files. The server asks for
each file in turn, and fails the run if one does not come back. Any other request is a side request: a review,
a summary or a title.
"""

import ctypes
import json
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

Json = dict[str, Any]
MODEL, WINDOW = "bench-model", 200_000
ANSWER = "Finished"
LIBC = ctypes.CDLL(None)


def cpu_seconds(pid: int) -> float:
    """Of all its threads. /proc counts in steps of 10 ms, which is longer than a round."""
    clock = ctypes.c_int()
    return 0 if LIBC.clock_getcpuclockid(pid, ctypes.byref(clock)) else time.clock_gettime(clock.value)


@dataclass(frozen=True)
class Exchange:
    size: int
    arrived: float
    answered: float
    cpu: float  # the agent's, since it started


@dataclass
class Task:
    text: str
    files: list[Path] = field(default_factory=list)
    pid: int = 0
    exchanges: list[Exchange] = field(default_factory=list)
    unread: list[Path] = field(default_factory=list)
    done: threading.Event = field(default_factory=threading.Event)

    def owns(self, body: Json) -> bool:
        asked = any(self.text in str(m["content"]) for m in body["messages"] if m["role"] == "user")
        return asked and bool(body.get("tools")) and not self.done.is_set()

    def reply(self, body: Json) -> Json:
        if step := len(self.exchanges):
            file, results = self.files[step - 1], [m for m in body["messages"] if m["role"] == "tool"]
            if not results or file.read_text().splitlines()[-1] not in str(results[-1]["content"]):
                self.unread.append(file)
        if step == len(self.files):
            return {"content": ANSWER}
        function = {"name": "read_file", "arguments": json.dumps({"path": str(self.files[step])})}
        call = {"index": 0, "id": f"call_{self.files[step].stem}", "type": "function", "function": function}
        return {"tool_calls": [call]}

    def check(self, who: str) -> None:
        if not self.done.is_set() or self.unread:
            raise RuntimeError(
                f"{who} made {len(self.exchanges)} of {len(self.files) + 1} requests, "
                f"and {len(self.unread)} of its reads did not return the file."
            )


class Server(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.task = Task("")
        self.side_requests: list[int] = []  # the size of each
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, request: object, client_address: object) -> None:
        """An agent that exits drops its connection. Anything worse shows as an unfinished task."""


class Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        if not self.path.endswith("/v1/models"):
            self._send(404, "application/json", "{}")
            return
        model = {"id": MODEL, "object": "model", "context_length": WINDOW}
        self._send(200, "application/json", json.dumps({"object": "list", "data": [model]}))

    def do_POST(self) -> None:
        data = self.rfile.read(int(self.headers["Content-Length"]))
        arrived, task = time.perf_counter(), self.server.task
        if not self.path.endswith("/chat/completions"):
            self._send(404, "application/json", "{}")
            return
        cpu, body = cpu_seconds(task.pid), json.loads(data)
        if not task.owns(body):
            self.server.side_requests.append(len(data))
            nothing = json.dumps({"labels": ["task"]})
            message = {"content": nothing if "response_format" in body else "Nothing to save."}
            self._send(200, *encoded(message, body, len(data)))
            return
        reply = encoded(task.reply(body), body, len(data))
        task.exchanges.append(Exchange(len(data), arrived, time.perf_counter(), cpu))
        if len(task.exchanges) > len(task.files):
            task.done.set()
        self._send(200, *reply)

    def _send(self, status: int, kind: str, text: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(data := text.encode())))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, format: str, *args: object) -> None:
        """Quiet."""


def encoded(message: Json, body: Json, size: int) -> tuple[str, str]:
    message = {"role": "assistant", "content": None} | message
    finish = {"index": 0, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
    usage = {"prompt_tokens": size // 4, "completion_tokens": 20, "total_tokens": size // 4 + 20}
    head = {"id": "bench", "object": "chat.completion", "created": 0, "model": MODEL}
    if not body.get("stream"):
        whole = head | {"choices": [finish | {"message": message}], "usage": usage}
        return "application/json", json.dumps(whole)
    head["object"] = "chat.completion.chunk"
    chunks = [
        head | {"choices": [{"index": 0, "delta": message, "finish_reason": None}]},
        head | {"choices": [finish | {"delta": {}}]},
        head | {"choices": [], "usage": usage},
    ]
    return "text/event-stream", "".join(f"data: {text}\n\n" for text in [*map(json.dumps, chunks), "[DONE]"])
