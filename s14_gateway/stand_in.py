"""The model's words for chapter 14, when there is no key. They depend only on the request."""

import re

from llm import Line, Request, this_turn
from s13_cron_scheduler import stand_in as chapter_13


def lines(request: Request) -> Line:
    said, _ = this_turn(request)
    has_no_files = not request.tools and "no files and no tools" in request.system
    if has_no_files and re.match(r"(?i)(read|show|open|write|create|run|every|each)\b", said):
        return "I have no tools in this chat, so I cannot do that."
    return None


def reply(request: Request) -> Line:
    return lines(request) or chapter_13.reply(request)
