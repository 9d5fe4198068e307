"""The model's words for chapter 12, when there is no key: its own lines, then the earlier chapters'."""

import re

from llm import Line, Request, this_turn
from s02_background_review import stand_in as chapter_2
from s03_skills import stand_in as chapter_3
from s04_memory_system import stand_in as chapter_4
from s05_skill_lifecycle import stand_in as chapter_5
from s06_skill_creation import stand_in as chapter_6
from s08_curator_llm import stand_in as chapter_8
from s09_context_management import stand_in as chapter_9
from s10_insights import stand_in as chapter_10
from s11_error_recovery import stand_in as chapter_11

EARLIER = (chapter_11, chapter_10, chapter_9, chapter_8, chapter_6, chapter_5, chapter_4, chapter_3)
FUNCTION = re.compile(
    r"(?i)^(?:please |can you )?(?:show|write|give|make|create)\b.*\b(?:function|helper)\b(.*)"
)
FILLER = {"that", "which", "to", "for", "a", "an", "the", "in", "python", "called", "named", "of", "s"}


def lines(request: Request) -> Line:
    """It writes camelCase, unless snake_case is asked for somewhere in its request."""
    said, _ = this_turn(request)
    if request.purpose == "review" and (rule := re.search(r"(?im)(?<=^Message: ).*use snake.?case.*", said)):
        return {"lessons": [{"quote": rule[0], "kind": "rule", "note": "Use snake_case.", "replaces": 0}]}
    typed = [message.text for message in request.messages if message.role == "human"]
    asked = [found for text in typed if (found := FUNCTION.search(text))]
    if request.form or not asked or not (FUNCTION.search(said) or re.search("(?i)snake.?case", said)):
        return None
    verb, *rest = [w for w in re.findall("[a-z]+", asked[-1][1].lower()) if w not in FILLER][:3] or [
        "do",
        "work",
    ]
    words = [verb.removesuffix("s"), *(rest or ["input"])]
    if re.search("(?i)snake.?case", "\n".join([request.system, *typed])):
        return f"def {'_'.join(words)}(raw_text): ..."
    return f"def {words[0]}{''.join(map(str.title, words[1:]))}(rawText): ..."


def reply(request: Request) -> Line:
    earlier = (chapter.lines(request) for chapter in EARLIER)
    return lines(request) or next(filter(None, earlier), None) or chapter_2.reply(request)
