"""The model's words for chapter 16, when there is no key. They depend only on the request."""

import re

from llm import Call, Line, Request, this_turn
from s02_background_review import stand_in as chapter_2

HAND_OVER = re.compile(
    r"(?i)(?:please )?(?:have|ask|let|use) (?:an? )?(subagent|orchestrator)s? (?:to )?(.+)"
)
COUNT = re.compile(r"(?i)(?:please )?(?:count|how many) (?:the )?errors\b.*\.log")


def lines(request: Request) -> Line:
    if request.form:
        return None
    said, results = this_turn(request)
    can_delegate = any(tool.name == "delegate" for tool in request.tools)
    handed = HAND_OVER.match(said)
    if handed and (".ini" in said or "worktree" in said):  # those are chapter 21's lines
        return None
    if request.purpose == "subagent" and (wanted := re.match(r"Write (\w+) to (\w+\.txt)", said)):
        # A careless subagent, for "Break it": it does not look at the result of its call.
        return "Written." if results else Call("write_file", {"path": wanted[2], "content": wanted[1]})
    if not (handed and can_delegate) and not COUNT.match(said):
        return None
    if results and results[0].text.startswith("Report 1: "):
        return " ".join(re.sub(r"Report \d+: ", "", results[0].text).split())
    if failures := [result.text for result in results if result.failed]:
        return f"That did not work: {failures[0]}"
    if handed:
        role = "orchestrator" if handed[1].lower() == "orchestrator" else "leaf"
        return Call("delegate", {"goals": [handed[2][0].upper() + handed[2][1:]], "role": role})
    logs = re.findall(r"[\w/-]+\.log", said)
    if results:
        counts = zip(logs, (result.text.count("ERROR") for result in results), strict=False)
        return " ".join(f"{log} has {count} errors." for log, count in counts)
    if can_delegate and len(logs) > 1:
        return Call("delegate", {"goals": [f"Count the errors in {log}." for log in logs]})
    return [Call("read_file", {"path": log}) for log in logs]


def reply(request: Request) -> Line:
    return lines(request) or chapter_2.reply(request)
