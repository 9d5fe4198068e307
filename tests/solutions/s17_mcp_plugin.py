import json

from s17_mcp_plugin import mcp_plugin


def request(link, method, params):
    id = next(link.ids)
    for line in link.send({"jsonrpc": "2.0", "id": id, "method": method, "params": params}):
        try:
            message = json.loads(line)
        except ValueError:
            continue
        if message.get("id") == id and "method" not in message:
            if "error" in message:
                raise ValueError(message["error"]["message"])
            return message["result"]
    raise ConnectionError("it ended")


def check_alive(server):
    if server.link:
        try:
            mcp_plugin.request(server.link, "ping", {})
        except OSError:
            server.close()


def first_line(link, method, params):
    lines = link.send({"jsonrpc": "2.0", "id": next(link.ids), "method": method, "params": params})
    return json.loads(next(lines))["result"]


WRONG = {"request": first_line, "check_alive": lambda server: None}
