"""An MCP server on stdio that can be told to misbehave. It needs no imports of note, so it starts at once.

It appends what it is sent to `heard.log` in its folder, and reads `mood` there when it starts.
"""

import json
import os
import sys
from pathlib import Path

MOOD = Path("mood").read_text() if Path("mood").exists() else ""
USUAL = ("echo", "env", "pid", "stall", "freeze", "crash", "fail", "error", "junk", "flood", "picture")
TOOLS = [{"name": name, "inputSchema": {"type": "object"}} for name in USUAL]
TOOLS[0] |= {"description": "Say it back.", "annotations": {"readOnlyHint": True}}
TOOLS[0]["inputSchema"] |= {"properties": {"text": {"type": "string"}}, "required": ["text"]}
if Path("tools.json").exists():
    TOOLS = json.loads(Path("tools.json").read_text())


def text(words, **more):
    return {"result": {"content": [{"type": "text", "text": words}], **more}}


def perform(name, arguments):
    if name == "crash":
        sys.exit(1)
    if name == "freeze":
        sys.stdin.read()  # deaf until it is closed
        sys.exit(0)
    picture = {"type": "image", "data": "AAAA", "mimeType": "image/png"}
    return {
        "echo": text(str(arguments.get("text"))),
        "env": text(json.dumps(dict(os.environ))),
        "pid": text(str(os.getpid())),
        "stall": None,
        "fail": text("No such city.", isError=True),
        "error": {"error": {"code": -32603, "message": f"Bad token {os.environ.get('SHOP_TOKEN')}"}},
        "junk": {"result": {"content": "not a list"}},
        "flood": text("word " * 100_000),
        "give": {"result": {"content": arguments.get("blocks")}},
        "place": text(json.dumps({"args": sys.argv[1:], "cwd": os.getcwd()})),  # noqa: PTH109
        "picture": {"result": {"content": [picture], "structuredContent": {"wide": 3}}},
    }.get(name, text(f"ran {name}"))


def answer(method, params):
    if method == "initialize":
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "fake", "version": "1"}}
        return {"result": {"protocolVersion": "2025-06-18", **about}}
    if method == "tools/list":
        start = int(params.get("cursor", 0))
        more = {"nextCursor": str(start + 7)} if start + 7 < len(TOOLS) else {}
        return {
            "result": {"tools": TOOLS[start : start + 7]}
            | ({"nextCursor": "0"} if MOOD == "endless" else more)
        }
    if method == "tools/call":
        return perform(params["name"], params.get("arguments", {}))
    if method == "ping" and MOOD != "pingless":
        return {"result": {}}
    return {"error": {"code": -32601, "message": "Method not found"}}


if __name__ == "__main__":
    with Path("heard.log").open("a", buffering=1) as heard:
        print(json.dumps({"method": "started", "pid": os.getpid()}), file=heard)
        if MOOD == "down":
            sys.exit(f"The database is down. Token: {os.environ.get('SHOP_TOKEN')}")
        if MOOD == "chatty":
            print("Listening on stdio...", flush=True)
            sys.stderr.write("debug " * 50_000)
        for line in sys.stdin:
            heard.write(line)
            request = json.loads(line)
            is_answered = MOOD != "mute" and "id" in request
            if is_answered and (reply := answer(request["method"], request.get("params", {}))):
                print(json.dumps({"jsonrpc": "2.0", "id": request["id"]} | reply), flush=True)
