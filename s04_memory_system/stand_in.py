"""The model's words for chapter 4, when there is no key. They depend only on the request."""

import re

from llm import Call, Line, Request, this_turn
from s02_background_review import stand_in as chapter_2

LOOKS_BACK = re.compile(r"(?i)(which|what|where|who|when|why)\b.*\b(did we|locker \d+)\b")


def lines(request: Request) -> Line:
    said, results = this_turn(request)
    if request.purpose != "chat" or not LOOKS_BACK.match(said):
        return None
    if not any(tool.name == "recall" for tool in request.tools):
        return "I have no record of that."
    if not results:
        return Call("recall", {"query": said})
    asked = set(re.findall(r"\w{4,}|\d+", said.lower()))
    for hit in re.findall(r"(?m)^(?:Note: .*|User: .*\nAssistant: .*)", results[-1].text):
        if len(asked & set(re.findall(r"\w+", hit.lower()))) >= 2 and not LOOKS_BACK.match(hit[6:]):
            return f"I found this: {hit.splitlines()[-1].partition(': ')[2]}"
    return "I searched, and found no record of that."


def reply(request: Request) -> Line:
    return lines(request) or chapter_2.reply(request)
