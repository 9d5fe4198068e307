"""The model's words for chapter 19, when there is no key. It runs the command that you put in backticks."""

import re

from llm import Call, Line, Request, this_turn
from s01_agent_loop import stand_in as chapter_1


def lines(request: Request) -> Line:
    said, results = this_turn(request)
    wanted = re.fullmatch(r"(?is)(?:please )?(?:run|execute):? `(.+)`\W*", said)
    if request.form or not request.tools or not wanted:
        return None
    if not results:
        return Call("bash", {"command": wanted[1]})
    return "It did not work." if results[-1].failed else "Done."


def reply(request: Request) -> Line:
    return lines(request) or chapter_1.reply(request)
