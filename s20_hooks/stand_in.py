"""The model's words for chapter 20, when there is no key. It acts on a hook's reason only if it is sent."""

import re

from llm import Call, Line, Request, this_turn
from s09_context_management import stand_in as chapter_9


def lines(request: Request) -> Line:
    if request.form or not request.tools:
        return None
    (said, results), last = this_turn(request), request.messages[-1]
    if re.fullmatch(r"(?i)say hello\W*", said):
        return "Hello."
    wanted = re.search(r"(?i)\badd an? (\w+) column to (?:the )?users\b", said)
    if not wanted:
        return None
    if "Write a new one" in last.text and len(results) == 1:
        return Call(
            "write_file", {"path": "db/002.sql", "content": f"ALTER TABLE users ADD {wanted[1]} TEXT;"}
        )
    if "Add a line to NEWS" in last.text:
        return Call("write_file", {"path": "NEWS", "content": f"Users have a new column: {wanted[1]}."})
    if results:
        return "I was not able to." if results[-1].failed else "Done."
    return Call(
        "edit_file", {"path": "db/001.sql", "old": "name TEXT", "new": f"name TEXT, {wanted[1]} TEXT"}
    )


def reply(request: Request) -> Line:
    return lines(request) or chapter_9.reply(request)
