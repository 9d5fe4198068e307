"""The model's words for chapter 2, when there is no key. They depend only on the request.

A real model understands a message. This one matches a few patterns, in English and Chinese.
"""

import re

from llm import Json, Line, Request, this_turn, whole_text
from s01_agent_loop import stand_in as chapter_1

LASTING = re.compile(
    r"(?i)\b(always|never|from now on|stop using|don'?t use|do not use|i prefer|i (work|live) (at|in))\b"
    r"|^(no\W+(please )?)?use\b|^(please )?remember\b"
    r"|以后|今后|总是|一律|始终|永远|不要用|别用|我更喜欢|我(现在)?(住在|在.+工作)|^(不对?\W+)?请?[改使]?用|^请?记住"
)
TEST = re.compile(r"(?i)\btest for\b|写(一个|个).*测试")
FORGET = re.compile(r"(?i)(please )?forget\b|请?忘[掉记]")
HAN = re.compile("[一-鿿]")
COMMON = {"always", "never", "using", "that", "with", "about", "rule", "forget", "please", "remember", "from"}


def reply(request: Request) -> Line:
    said, _ = this_turn(request)
    if request.purpose == "review":
        notes, _, message = said.partition("Message: ")
        return {"lessons": lessons(message, re.findall(r"(?m)\d+\. (.*)$", notes))}
    if request.purpose == "confirm":
        note, _, message = said.removeprefix("Note: ").partition("\nMessage: ")
        shared = words(note) & words(message)
        old, new = (" ".join(sorted(shared or words(text))) for text in (note, message))
        return {"note_is_about": old, "message_is_about": new, "cancels": bool(shared)}
    asked_for_a_test = any(TEST.search(m.text) for m in request.messages if m.role == "human")
    if TEST.search(said) or (asked_for_a_test and "pytest" in said.lower()):
        if "pytest" in whole_text(request).lower():
            return "def test_add(): assert add(2, 3) == 5"
        return "class TestAdd(unittest.TestCase): ..."
    if LASTING.search(said) or FORGET.match(said):
        return "明白了。" if HAN.search(said) else "Understood."
    return chapter_1.reply(request)


def lessons(message: str, notes: list[str]) -> list[Json]:
    if FORGET.match(message):
        named = [number for number, note in enumerate(notes, 1) if words(note) & words(message)]
        return [{"quote": message, "kind": "forget", "note": "", "replaces": number} for number in named]
    found = []
    for sentence in re.split(r"(?<=[.!?])\s+|(?<=[。！？])", message):
        if LASTING.search(sentence) and not sentence.endswith(("?", "？")):
            note = re.sub(r"(?i)^(no\W+)?(please )?(remember,? (that )?)?| now(?=\W*$)", "", sentence).rstrip(
                ".!"
            )
            note = re.sub(r"^(不对?\W+)?请?(记住\W*)?|[。！]$", "", note)
            same_start = [n for n, old in enumerate(notes, 1) if old[:9] == note[:9] and old.startswith("I ")]
            note = f"{note[:1].upper()}{note[1:]}{'。' if HAN.search(note) else '.'}"
            kind = "fact" if re.match("I |My |我", note) else "rule"
            found.append(
                {
                    "quote": sentence,
                    "kind": kind,
                    "note": note,
                    "replaces": same_start[0] if same_start else 0,
                }
            )
    return found


def words(text: str) -> set[str]:
    return set(re.findall(r"\w{4,}", text.lower(), re.ASCII)) - COMMON
