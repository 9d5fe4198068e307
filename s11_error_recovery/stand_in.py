"""The model's words for chapter 11, when there is no key. They depend only on the request."""

import re

from llm import Call, Line, Request, this_turn
from s01_agent_loop.stand_in import HAN
from s09_context_management import stand_in as chapter_9


def lines(request: Request) -> Line:
    said, results = this_turn(request)
    if request.purpose != "chat":
        return None
    if re.fullmatch(r"(?i)(please )?say (hello|hi)\W*", said):
        return "Hello."
    if re.fullmatch(r"请?([跟和向]我)?(打[个声]?招呼|问个好|说[句声]?\W?你好)吧?\W*|你好\W*", said):
        return "你好。"
    wanted = re.match(r"(?i)keep trying to read (\S+\w)", said)
    wanted = wanted or re.match(r"(?a)请?(?:一直|不停|不断|反复)地?(?:尝试|试着|重试).*?([\w/-]+\.\w+)", said)
    if not wanted:
        return None
    if not results or results[-1].failed:
        return Call("read_file", {"path": wanted[1]})
    return f"内容是：{results[-1].text}" if HAN.search(said) else f"It says: {results[-1].text}"


def reply(request: Request) -> Line:
    return lines(request) or chapter_9.reply(request)
