"""The model server of growth.py. Its words are scripted, and its own CPU time is left out."""

import json
import threading
import time
from http.server import ThreadingHTTPServer

from benchmarks import peers_server
from benchmarks.peers_server import MODEL, Json, encoded
from lamarck.context import summary
from lamarck.learning.context import session_rules
from lamarck.learning.review import doubts, reviewer, second_opinion
from lamarck.learning.trials import outcomes

LESSON = "I work on"
# By the start of the system prompt.
SIDE_CALLS: dict[str, Json | str] = {
    reviewer.LABEL_PROMPT: {"labels": ["task"]},
    reviewer.NOTE_PROMPT: {"found": []},
    second_opinion.CONFIRM_PROMPT: {"user_means": "work", "verdict": "right", "this_project_only": False},
    doubts.ALONE_PROMPT: {"label": "fact"},
    second_opinion.PICK_PROMPT: {"topic": "work", "notes": []},
    session_rules.PROMPT: {"binding": []},
    outcomes.REACTION_PROMPT: {"reaction": "neither"},
    summary.SYSTEM: "They talked.",
}


def reply(body: Json) -> Json:
    system, last = body["messages"][0]["content"], body["messages"][-1]
    if body.get("tools"):
        if last["role"] == "user" and last["content"].rpartition("\n")[2].startswith("Read"):
            function = {"name": "read_file", "arguments": '{"path": "notes.txt"}'}
            return {"tool_calls": [{"index": 0, "id": "call_1", "type": "function", "function": function}]}
        return {"content": "Fine."}
    answer = next(answer for prompt, answer in SIDE_CALLS.items() if system.startswith(prompt))
    if last["content"].startswith(LESSON) and system.startswith(reviewer.LABEL_PROMPT):
        answer = {"labels": ["about_me"]}
    if last["content"].startswith(f"1. {LESSON}") and system.startswith(reviewer.NOTE_PROMPT):
        answer = {"found": [{"lines": [1], "kind": "fact", "lesson": last["content"][3:]}]}
    return {"content": answer if isinstance(answer, str) else json.dumps(answer)}


class Handler(peers_server.Handler):
    spent = 0.0

    def handle_one_request(self) -> None:
        began = time.thread_time()
        super().handle_one_request()
        Handler.spent += time.thread_time() - began

    def do_POST(self) -> None:
        data = self.rfile.read(int(self.headers["Content-Length"]))
        self._send(200, *encoded(reply(body := json.loads(data)), body, len(data)))


def start(window: int) -> dict[str, str]:
    """The variables that point Lamarck at it."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}/v1"
    return {"LLM_BASE_URL": url, "MODEL_ID": MODEL, "LLM_CONTEXT_TOKENS": str(window)}


def cpu_ms() -> float:
    """Of this process, without the server's."""
    return 1000 * (time.process_time() - Handler.spent)
