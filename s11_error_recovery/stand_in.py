"""The model's words for chapter 11, when there is no key. They depend only on the request."""

import re

from llm import Call, Line, Request, this_turn
from s09_context_management import stand_in as chapter_9


def lines(request: Request) -> Line:
    said, results = this_turn(request)
    if request.purpose != "chat":
        return None
    if re.fullmatch(r"(?i)(please )?say (hello|hi)\W*", said):
        return "Hello."
    if wanted := re.match(r"(?i)keep trying to read (\S+\w)", said):
        stubborn = not results or results[-1].failed
        return Call("read_file", {"path": wanted[1]}) if stubborn else f"It says: {results[-1].text}"
    return None


def reply(request: Request) -> Line:
    return lines(request) or chapter_9.reply(request)
