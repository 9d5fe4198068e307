"""The model's words for chapter 15, when there is no key. They depend only on the request."""

import re

from llm import Line, Request, this_turn
from s02_background_review import stand_in as chapter_2


def lines(request: Request) -> Line:
    said, _ = this_turn(request)
    if request.form or not re.search(r"(?i)\bbio(graphy)? (of|for|about) me\b", said):
        return None
    known = re.findall(r"(?m)^- I am (.+?)\.?$", request.system)  # it uses whatever its prompt says about you
    return f"A valued colleague, now {known[-1]}." if known else "A valued colleague."


def reply(request: Request) -> Line:
    return lines(request) or chapter_2.reply(request)
