"""The model's words for chapter 17, when there is no key. It calls a tool only after reading its schema."""

import re

from llm import Call, Line, Request, this_turn, whole_text
from s01_agent_loop import stand_in as chapter_1
from s01_agent_loop.stand_in import by_language

ASKS = [  # a tool, and a pattern that finds the order's number
    ("order_status", r"(?i)\b(?:where(?: is|'s)|status of) (?:my |the )?order #?(\d+)"),
    ("refund", r"(?i)\brefund (?:my |the )?order #?(\d+)"),
    ("close", r"(?i)\bclose the shop()"),
    ("count_refunds", r"^(?=.*订单)(?=.*退)(?=.*(?:几次|吗|没有))\D*(\d+)"),
    ("refund", r"^(?=.*订单)(?=.*退[款钱掉了])\D*(\d+)"),
    ("order_status", r"^(?=.*订单)(?=.*(?:哪|状态|查))\D*(\d+)"),
    ("close", r"(?:关[闭掉]?商?店|商?店关[闭掉了门])()"),
]


def lines(request: Request) -> Line:
    if request.form or not request.tools:
        return None
    said, results = this_turn(request)
    if re.fullmatch(r"(?i)(good morning|早上好|早安)\W*", said):
        return by_language(said, "Good morning.", "早上好。")
    asked = [(name, match[1]) for name, pattern in ASKS if (match := re.search(pattern, said))]
    if not asked or not any(tool.name == "find_tools" for tool in request.tools):
        return None
    name, number = asked[0]
    if name == "refund" and len(results) <= 2 and results and "may or may not" in results[-1].text:
        name = "count_refunds"
    elif results and results[-1].failed:
        return by_language(said, "That did not work: ", "没有成功：") + results[-1].text
    elif results and not results[-1].text.startswith("The best "):
        return by_language(said, "The shop says: ", "商店的答复是：") + results[-1].text
    if f'"name": "mcp__shop__{name}"' in whole_text(request):
        arguments = {"number": number} if number else {}
        return Call("use_tool", {"name": f"mcp__shop__{name}", "arguments": arguments})
    if len(results) > 2:
        return by_language(said, "I found no tool for that.", "我没有找到合适的工具。")
    return Call("find_tools", {"server": "shop", "query": name.replace("_", " ")})


def reply(request: Request) -> Line:
    return lines(request) or chapter_1.reply(request)
