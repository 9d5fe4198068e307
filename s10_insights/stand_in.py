"""The model's words for chapter 10, when there is no key. They depend only on the request."""

import re

from llm import Call, Line, Request, this_turn
from s02_background_review import stand_in as chapter_2


def lines(request: Request) -> Line:
    said, results = this_turn(request)
    wanted = re.match(r"(?i)keep (?:reading|checking|watching) (\S+) until", said)
    wanted = wanted or re.match(r"(?a)请?(?:一直|不停|反复|持续).*?[读看查盯].*?([\w/-]+\.\w+).*直到", said)
    if request.purpose != "chat" or not wanted:
        return None
    if results and "finished" in results[-1].text:
        return "构建完成了。" if chapter_2.HAN.search(said) else "The build has finished."
    return Call("read_file", {"path": wanted[1]})


def reply(request: Request) -> Line:
    return lines(request) or chapter_2.reply(request)
