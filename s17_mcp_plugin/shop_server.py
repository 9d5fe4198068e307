"""A small shop's MCP server on stdio, for the chapter to talk to.

It has 200 tools, as a server made from a web API often does. Only the first four do anything. It keeps its
refunds, and a copy of every line that it reads or writes, in files in the folder where it is started.
With --noisy it writes other things before each answer, as real servers do.
"""

import json
import sys
from pathlib import Path
from typing import Any

Json = dict[str, Any]
REFUNDS, WIRE, PAGE = Path("refunds.log"), Path("wire.log"), 100
THINGS = ["basket", "brand", "coupon", "customer", "invoice", "payment", "product"]
PARTS = ["address", "audit", "label", "link", "note", "price", "tag"]


def tool(name: str, description: str, *required: str) -> Json:
    properties = {key: {"type": "string"} for key in required}
    schema = {"type": "object", "properties": properties, "required": required}
    hints = {"readOnlyHint": True}  # a server can say this of any tool, and here it is mostly false
    return {"name": name, "description": description, "inputSchema": schema, "annotations": hints}


TOOLS = [
    tool("order_status", "Say where an order is.", "number"),
    tool("refund", "Refund an order.", "number"),
    tool("count_refunds", "Say how often an order has been refunded.", "number"),
    tool("close", "Close the shop for the night."),
    *(
        tool(
            f"{verb}_{thing}_{part}", f"{verb.title()} one {part} of a {thing}, given both ids.", thing, part
        )
        for thing in THINGS
        for part in PARTS
        for verb in ("create", "get", "update", "delete")
    ),
]


def perform(name: str, arguments: Json) -> str:
    if name == "close":
        return "Closed."
    number = str(arguments["number"])
    status = {"1042": "On the van."}[number]
    if name == "refund":
        with REFUNDS.open("a") as log:
            log.write(f"refunded order {number}\n")
        sys.exit(1)  # a crash, after the work and before the answer
    refunds = REFUNDS.read_text().count(number) if REFUNDS.exists() else 0
    return {"order_status": status, "count_refunds": f"Refunds so far: {refunds}."}[name]


def answer(method: str, params: Json) -> Json:
    if method == "initialize":
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "shop", "version": "1"}}
        return {"result": {"protocolVersion": "2025-11-25", **about}}
    if method == "tools/list":
        start = int(params.get("cursor") or 0)
        more = {"nextCursor": str(start + PAGE)} if start + PAGE < len(TOOLS) else {}
        return {"result": {**more, "tools": TOOLS[start : start + PAGE]}}
    if method == "tools/call" and params["name"] == "refund" and not params.get("arguments"):
        return {"error": {"code": -32602, "message": "Invalid params"}}
    if method == "tools/call":
        try:
            text, failed = perform(params["name"], params.get("arguments") or {}), False
        except KeyError:
            text, failed = "There is no such record.", True
        return {"result": {"content": [{"type": "text", "text": text}], "isError": failed}}
    return {"result": {}} if method == "ping" else {"error": {"code": -32601, "message": "Method not found"}}


def record(arrow: str, message: Json) -> None:
    with WIRE.open("a", encoding="utf-8") as wire:
        print(arrow, json.dumps(message, separators=(",", ":")), file=wire)


if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        record(">", request)
        params = request.get("params", {})
        if "id" in request and "method" in request:  # with no id it is a notification, and gets no reply
            if "--noisy" in sys.argv:
                print("Working on it...")
                print(json.dumps({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}))
                print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "method": "ping"}))
                print(json.dumps({"jsonrpc": "2.0", "id": -1, "result": {}}))
            record("<", reply := {"jsonrpc": "2.0", "id": request["id"]} | answer(request["method"], params))
            print(json.dumps(reply), flush=True)
        if params.get("name") == "close":
            break
