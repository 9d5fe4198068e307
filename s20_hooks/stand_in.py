"""The model's words for chapter 20, when there is no key. It acts on a hook's reason only if it is sent."""

import re

from llm import Call, Line, Request, this_turn
from s01_agent_loop.stand_in import by_language, find
from s09_context_management import stand_in as chapter_9

ADD_COLUMN = (
    r"(?i)\badd an? (\w+) column to (?:the )?users\b",
    r"(?a)^(?=.*(?:users|用户表)).*[加增][上入]?一?[个列]? *(\w+) *(?:列|字段|。|$)",
)


def lines(request: Request) -> Line:
    if request.form or not request.tools:
        return None
    (said, results), last = this_turn(request), request.messages[-1]
    if re.fullmatch(r"(?i)(say hello|你好|打个招呼)\W*", said):
        return by_language(said, "Hello.", "你好。")
    wanted = find(ADD_COLUMN, said)
    if not wanted:
        return None
    if "Write a new one" in last.text and len(results) == 1:
        return Call(
            "write_file", {"path": "db/002.sql", "content": f"ALTER TABLE users ADD {wanted[1]} TEXT;"}
        )
    if "Add a line to NEWS" in last.text:
        news = by_language(said, f"Users have a new column: {wanted[1]}.", f"users 表新增了 {wanted[1]} 列。")
        return Call("write_file", {"path": "NEWS", "content": news})
    if results and results[-1].failed:
        return by_language(said, "I was not able to.", "我没能完成。")
    if results:
        return by_language(said, "Done.", "完成了。")
    return Call(
        "edit_file", {"path": "db/001.sql", "old": "name TEXT", "new": f"name TEXT, {wanted[1]} TEXT"}
    )


def reply(request: Request) -> Line:
    return lines(request) or chapter_9.reply(request)
