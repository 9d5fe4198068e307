"""The model's words for chapter 14, when there is no key. They depend only on the request."""

import re

from llm import Line, Request, this_turn
from s13_cron_scheduler import stand_in as chapter_13


def lines(request: Request) -> Line:
    said, _ = this_turn(request)
    has_no_files = not request.tools and "no files and no tools" in request.system
    if has_no_files and re.match(r"(?i)(read|show|open|write|create|run|every|each)\b", said):
        return "I have no tools in this chat, so I cannot do that."
    if has_no_files and re.match(r"请?(帮我)?(读|看|打开|写|创建|新建|运行|每)", said):
        return "我在这个聊天里没有工具，所以做不了。"
    if request.purpose == "chat" and re.match("我的医生是[谁哪]|谁是我的医生", said):
        notes = re.findall(r"(?m)^- (?:My doctor is|我的医生是) ?(.+?)[.。]?$", request.system)
        return f"你告诉过我，你的医生是 {notes[-1]}。" if notes else "我的笔记里没有写。"
    return None


def reply(request: Request) -> Line:
    return lines(request) or chapter_13.reply(request)
