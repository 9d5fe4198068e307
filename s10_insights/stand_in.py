"""The model's words for chapter 10, when there is no key. They depend only on the request."""

import re

from llm import Call, Line, Request, this_turn
from s02_background_review import stand_in as chapter_2


def lines(request: Request) -> Line:
    said, results = this_turn(request)
    wanted = re.match(r"(?i)keep (?:reading|checking|watching) (\S+) until", said)
    if request.purpose != "chat" or not wanted:
        return None
    if results and "finished" in results[-1].text:
        return "The build has finished."
    return Call("read_file", {"path": wanted[1]})


def reply(request: Request) -> Line:
    return lines(request) or chapter_2.reply(request)
