"""The model's words for chapter 7, when there is no key. This curator asks no model, so none are new."""

from llm import Line, Request
from s05_skill_lifecycle import stand_in as chapter_5


def lines(request: Request) -> Line:
    return None


def reply(request: Request) -> Line:
    return lines(request) or chapter_5.reply(request)
