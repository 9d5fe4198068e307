"""The model's words for chapter 16, when there is no key. They depend only on the request."""

import re

from llm import Call, Line, Request, this_turn
from s02_background_review import stand_in as chapter_2

HAND_OVER = re.compile(
    r"(?i)(?:(?:please )?(?:have|ask|let|use) (?:an? )?|请?[让叫派用请]一?个?)"
    r"(subagent|orchestrator|子智能体|编排者)(?:s? (?:to )?|[来去]?)(.+)"
)
COUNT = re.compile(
    r"(?i)(?:please )?(?:count|how many) (?:the )?errors\b.*\.log"
    r"|(?=.*\.log)(?:请?(?:帮我)?(?:统计|数).*错误|[\x00-\x7f].*(?:多少|几)[个条]?错误)"
)
WRITE = re.compile(r"(?a)(?:Write|把) ?(\w+) ?(?:to|写[入到进]) ?(\w+\.txt)")


def lines(request: Request) -> Line:
    if request.form:
        return None
    said, results = this_turn(request)
    can_delegate = any(tool.name == "delegate" for tool in request.tools)
    handed, chinese = HAND_OVER.match(said), chapter_2.HAN.search(said)
    if handed and re.search(r"\.ini|worktree|工作树", said):  # those are chapter 21's lines
        return None
    if request.purpose == "subagent" and (wanted := WRITE.match(said)):
        # A careless subagent, for "Break it": it does not look at the result of its call.
        if results:
            return "已写入。" if chinese else "Written."
        return Call("write_file", {"path": wanted[2], "content": wanted[1]})
    if not (handed and can_delegate) and not COUNT.match(said):
        return None
    if results and results[0].text.startswith("Report 1: "):
        return " ".join(re.sub(r"Report \d+: ", "", results[0].text).split())
    if failures := [result.text for result in results if result.failed]:
        return f"没有成功：{failures[0]}" if chinese else f"That did not work: {failures[0]}"
    if handed:
        role = "orchestrator" if handed[1].lower() in ("orchestrator", "编排者") else "leaf"
        return Call("delegate", {"goals": [handed[2][0].upper() + handed[2][1:]], "role": role})
    logs = re.findall(r"[\w/-]+\.log", said, re.ASCII)
    if results:
        counts = zip(logs, (result.text.count("ERROR") for result in results), strict=False)
        return " ".join(
            f"{log} 里有 {n} 个错误。" if chinese else f"{log} has {n} errors." for log, n in counts
        )
    if can_delegate and len(logs) > 1:
        goals = [f"统计 {log} 里的错误数。" if chinese else f"Count the errors in {log}." for log in logs]
        return Call("delegate", {"goals": goals})
    return [Call("read_file", {"path": log}) for log in logs]


def reply(request: Request) -> Line:
    return lines(request) or chapter_2.reply(request)
