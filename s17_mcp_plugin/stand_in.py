"""The model's words for chapter 17, when there is no key. It calls a tool only after reading its schema."""

import re

from llm import Call, Line, Request, this_turn, whole_text
from s01_agent_loop import stand_in as chapter_1

ASKS = {
    "order_status": r"(?i)\b(?:where(?: is|'s)|status of) (?:my |the )?order #?(\d+)",
    "refund": r"(?i)\brefund (?:my |the )?order #?(\d+)",
    "close": r"(?i)\bclose the shop()",
}


def lines(request: Request) -> Line:
    if request.form or not request.tools:
        return None
    said, results = this_turn(request)
    if re.fullmatch(r"(?i)good morning\W*", said):
        return "Good morning."
    asked = [(name, match[1]) for name, pattern in ASKS.items() if (match := re.search(pattern, said))]
    if not asked or not any(tool.name == "find_tools" for tool in request.tools):
        return None
    name, number = asked[0]
    if name == "refund" and len(results) <= 2 and results and "may or may not" in results[-1].text:
        name = "count_refunds"
    elif results and results[-1].failed:
        return f"That did not work: {results[-1].text}"
    elif results and not results[-1].text.startswith("The best "):
        return f"The shop says: {results[-1].text}"
    if f'"name": "mcp__shop__{name}"' in whole_text(request):
        arguments = {"number": number} if number else {}
        return Call("use_tool", {"name": f"mcp__shop__{name}", "arguments": arguments})
    if len(results) > 2:
        return "I found no tool for that."
    return Call("find_tools", {"server": "shop", "query": name.replace("_", " ")})


def reply(request: Request) -> Line:
    return lines(request) or chapter_1.reply(request)
