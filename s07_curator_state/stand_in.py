"""The model's words for chapter 7, when there is no key. This curator asks no model, so they are few."""

import re

from llm import Line, Request, this_turn
from s01_agent_loop.stand_in import by_language
from s05_skill_lifecycle import stand_in as chapter_5


def lines(request: Request) -> Line:
    said, _ = this_turn(request)
    if not request.form and re.fullmatch(r"(?i)(hello|hi|[你您]好)\W*", said):
        return by_language(said, "Hello.", "你好。")
    return None


def reply(request: Request) -> Line:
    return lines(request) or chapter_5.reply(request)
