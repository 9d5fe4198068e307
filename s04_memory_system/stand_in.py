"""The model's words for chapter 4, when there is no key. They depend only on the request."""

import re

from llm import Call, Line, Request, this_turn
from s01_agent_loop.stand_in import HAN, by_language
from s02_background_review import stand_in as chapter_2

LOOKS_BACK = re.compile(
    r"(?i)(which|what|where|who|when|why)\b.*\b(did we|locker \d+)\b"
    r"|.*([选订定住][了的]是?(哪|什么)|酒店是哪|\d ?号(储物)?柜.*[谁哪])"
)


def lines(request: Request) -> Line:
    said, results = this_turn(request)
    if request.purpose != "chat" or not LOOKS_BACK.match(said):
        return None
    if not any(tool.name == "recall" for tool in request.tools):
        return by_language(said, "I have no record of that.", "我没有这方面的记录。")
    if not results:  # a name or a number in a Chinese question gets spaces around it, as a search term
        return Call("recall", {"query": re.sub(r"(?a)(?<=[一-鿿])(?=\w)|(?<=\w)(?=[一-鿿])", " ", said)})
    asked = set(re.findall(r"\w{4,}|\d+", said.lower(), re.ASCII))
    enough = 1 if HAN.search(said) else 2  # only such a name or number is the same in both languages
    for hit in re.findall(r"(?m)^(?:Note: .*|User: .*\nAssistant: .*)", results[-1].text):
        if len(asked & set(re.findall(r"\w+", hit.lower()))) >= enough and not LOOKS_BACK.match(hit[6:]):
            return by_language(said, "I found this: ", "我找到了：") + str(
                hit.splitlines()[-1].partition(": ")[2]
            )
    return by_language(said, "I searched, and found no record of that.", "我检索过了，没有找到记录。")


def reply(request: Request) -> Line:
    return lines(request) or chapter_2.reply(request)
