"""The model's words for chapter 2, when there is no key. They depend only on the request.

A real model understands a message. This one matches a few patterns, in English and Chinese.
"""

import re

from llm import Json, Line, Request, this_turn, whole_text
from s01_agent_loop import stand_in as chapter_1
from s01_agent_loop.stand_in import by_language

LASTING = re.compile(
    r"(?i)\b(always|never|from now on|stop using|don'?t use|do not use|i prefer|i (work|live) (at|in))\b"
    r"|^(no\W+(please )?)?use\b|^(please )?remember\b"
    r"|以后|今后|总是|一律|始终|永远|不要用|别用|我更喜欢|我(现在)?(住在|在.+工作)|^请?记住"
    r"|^不对?\W+请?[改使]?用|^请?改用|^请?使?用([ -~]+\W*$|.+回答)"
)
TEST = re.compile(r"(?i)\btest for\b|写(一个|个).*测试")
FORGET = re.compile(r"(?i)(please )?forget\b|请?忘[掉记]")
HAN = chapter_1.HAN
COMMON = {"always", "never", "using", "that", "with", "about", "rule", "forget", "please", "remember", "from"}
COMMON_CHINESE = re.compile("以后|今后|总是|一律|始终|永远|现在|不要|忘[掉记]|关于|规则|那条|[请我的都用]")
OF_ONE_SUBJECT = re.compile("^I .{7}|^我住在|(?<=^我在).*(工作)")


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
        return by_language(said, "Understood.", "明白了。")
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
            note = re.sub(r"^(不对?\W+)?请?(记住\W*)?|(?<=^我)现在|[。！]$", "", note)
            outdated = [n for n, old in enumerate(notes, 1) if subject(old) and subject(old) == subject(note)]
            note = note[:1].upper() + note[1:] + by_language(note, ".", "。")
            kind = "fact" if re.match("I |My |我", note) else "rule"
            found.append(
                {"quote": sentence, "kind": kind, "note": note, "replaces": outdated[0] if outdated else 0}
            )
    return found


def subject(note: str) -> str:
    """What a fact about the user is about, such as where they work. It is "" for any other note."""
    found = OF_ONE_SUBJECT.search(note)
    return (found[1] or found[0]) if found else ""


def words(text: str) -> set[str]:
    """Chinese has no spaces, so any two characters in a row count as a word."""
    pairs = re.findall("(?=([一-鿿]{2}))", COMMON_CHINESE.sub(" ", text))
    return {*re.findall(r"\w{4,}", text.lower(), re.ASCII), *pairs} - COMMON
