"""The model's words for chapter 15, when there is no key. They depend only on the request."""

import re

from llm import Line, Request, this_turn
from s02_background_review import stand_in as chapter_2

BIO = re.compile(
    r"(?i)\bbio(graphy)? (of|for|about) me\b|写.*(个人简介|我的简介|自我介绍)|[给帮替]我写.*简介"
)


def lines(request: Request) -> Line:
    said, _ = this_turn(request)
    if request.form or not BIO.search(said):
        return None
    # It uses whatever its prompt says about you.
    known = re.findall(r"(?m)^- (?:I am |我(?=正?在|是))(.+?)[.。]?$", request.system)
    if chapter_2.HAN.search(said):
        return f"一位可靠的同事，目前{known[-1]}。" if known else "一位可靠的同事。"
    return f"A valued colleague, now {known[-1]}." if known else "A valued colleague."


def reply(request: Request) -> Line:
    return lines(request) or chapter_2.reply(request)
