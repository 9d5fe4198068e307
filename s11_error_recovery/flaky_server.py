"""A prop for chapter 11: an HTTP server on this machine that fails when you tell it to.

While a failure is planned, each request goes to this server first, through llm.py and the `openai` SDK. So a
`ModelError` comes from a real HTTP reply. A request that the server accepts goes on to the agent's model.
"""

import json
import re
import threading
from contextlib import ExitStack
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import llm
from llm import Message, Request
from s01_agent_loop.agent_loop import Agent, Session

# name: (status, error message, Retry-After)
FAILURES = {
    "busy": (503, "Overloaded", ""),
    "throttled": (429, "Rate limit reached: too many tokens per minute", "7"),
    "credit": (429, "insufficient_quota", ""),
    "key": (401, "Incorrect API key", ""),
    "request": (400, "Unknown parameter", ""),
}
TOO_LONG = (400, "The request exceeds the available context size", "")
ACCEPTED = {
    "id": "1",
    "object": "chat.completion.chunk",
    "choices": [{"index": 0, "delta": {"role": "assistant", "content": "ok"}, "finish_reason": "stop"}],
}


class Server(HTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.planned: list[tuple[int, str, str]] = []
        self.window = 0  # in tokens; 0 means no limit


class Handler(BaseHTTPRequestHandler):
    server: Server

    def do_POST(self) -> None:
        tokens = len(self.rfile.read(int(self.headers["Content-Length"]))) // 4
        if self.server.planned or 0 < self.server.window < tokens:
            status, text, wait = self.server.planned.pop() if self.server.planned else TOO_LONG
            kind, body = "application/json", json.dumps({"error": {"message": text}})
        else:
            status, wait = 200, ""
            kind, body = "text/event-stream", f"data: {json.dumps(ACCEPTED)}\n\ndata: [DONE]\n\n"
        self.send_response(status)
        self.send_header("Content-Type", kind)
        if wait:
            self.send_header("Retry-After", wait)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, format: str, *args: object) -> None:
        """Print nothing."""


def attach(agent: Agent) -> None:
    model, started, cleanup = agent.model, list[Server](), ExitStack()

    def server() -> Server:
        """It starts on first use, and stops with the agent."""
        if not started:
            started.append(cleanup.enter_context(Server()))
            threading.Thread(target=started[0].serve_forever, args=(0.05,), daemon=True).start()
            cleanup.callback(started[0].shutdown)
        return started[0]

    def send(request: Request) -> Message:
        if started and (server().planned or server().window):
            url = f"http://127.0.0.1:{server().server_port}/v1"
            llm.send(llm.Endpoint("openai_compat", "flaky", url, ""), request)
        return model.send(request)

    def fail(argument: str, session: Session) -> str:
        wanted = re.fullmatch(r"(\w+)(?: +(\d{1,3}))?", argument.strip())
        if not wanted or wanted[1] not in FAILURES:
            return f"Type /fail KIND COUNT. The kinds are: {', '.join(FAILURES)}."
        server().planned = [FAILURES[wanted[1]]] * int(wanted[2] or 1)
        status, count = FAILURES[wanted[1]][0], len(server().planned)
        return f"A local server will answer HTTP {status} to the next {count} request{'s' * (count != 1)}."

    def window(argument: str, session: Session) -> str:
        if not re.fullmatch(r"\d{1,9}", argument.strip()):
            return "Type /window TOKENS, or /window 0 for no limit."
        server().window = tokens = int(argument)
        return f"A local server will refuse requests of over {tokens:,} tokens." if tokens else "No limit."

    agent.model = replace(model, send=send)
    agent.services.append(cleanup)
    agent.commands |= {"fail": fail, "window": window}
