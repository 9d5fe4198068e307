"""Exercises for chapter 17. Write the two functions, then run this file. It says what is still wrong."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import terminal
from llm import Call, Json
from s01_agent_loop.agent_loop import read_text
from s17_mcp_plugin import mcp_plugin, stand_in
from s17_mcp_plugin.mcp_plugin import REFUND, SHOP, WHERE, Http, Server, Stdio


def request(link: Stdio | Http, method: str, params: Json) -> Json:
    """Send one JSON-RPC request, and return its "result".

    `next(link.ids)` is a new id, and `link.send(message)` returns the lines that come back. Not every line is
    your answer: some are not JSON, some have another id, and some are the server's own requests. Raise
    `ValueError` with the message of an "error", and `ConnectionError` if the lines end with no answer.
    """
    raise NotImplementedError("request")


def check_alive(server: Server) -> None:
    """This runs before each request. If the server has gone, close it, so that the request connects again.

    `server.link` is None until it is connected. Every server answers the method "ping", which has no effect.
    """
    raise NotImplementedError("check_alive")


def write_the_request(stage: terminal.Stage) -> Iterator[str]:
    """Write the JSON-RPC request"""
    stage.home.mkdir()
    noisy = SHOP | {"args": [*SHOP["args"], "--noisy"]}
    (stage.home / "mcp.json").write_text(json.dumps({"mcpServers": {"shop": noisy}}))
    with patch.object(mcp_plugin, "request", request), stage.start(mcp_plugin.build) as agent:
        session = stage.session(agent)
        if "On the van." not in (answer := stage.say(agent, WHERE, session)):
            yield f"The agent did not find the order. It said: {answer}"
            return
        result = agent.use(Call("use_tool", {"name": "mcp__shop__refund", "arguments": {}}), session)
        if not result.failed or "Invalid params" not in result.text:
            yield "The server answered with an error, and the model was not told its message."
        if "Refunds so far: 1." not in stage.say(agent, REFUND, session):
            yield "The server died during a call. That must raise ConnectionError."


def mend_the_idle_server(stage: terminal.Stage) -> Iterator[str]:
    """Fix the problem: a server that ends while idle costs a call"""
    ask = Server.ask

    def check_then_ask(server: Server, method: str, params: Json) -> Json:
        with server.lock:
            check_alive(server)
            return ask(server, method, params)

    mcp_plugin.prepare(stage.home, stage.workspace)
    with patch.object(Server, "ask", check_then_ask), stage.start(mcp_plugin.build) as agent:
        session = stage.session(agent)
        stage.say(agent, WHERE, session)
        stage.say(agent, "Close the shop.", session)
        if "On the van." not in (answer := stage.say(agent, WHERE, session)):
            yield f"After the server had ended, the agent said: {answer}"
        elif (starts := read_text(stage.home / "wire.log").count('"initialize"')) != 2:
            yield f"The server was started {starts} times. A server that is alive must be left running."


TASKS = [write_the_request, mend_the_idle_server]

if __name__ == "__main__":
    terminal.grade(TASKS, stand_in.reply)
