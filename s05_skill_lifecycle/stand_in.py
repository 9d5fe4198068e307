"""The model's words for chapter 5, when there is no key. They depend only on the request.

It trusts a skill if the catalogue has one for the task. If not, it reads the project's README.
"""

import re

from llm import Call, Line, Request, this_turn
from s01_agent_loop.stand_in import by_language
from s03_skills import stand_in as chapter_3


def lines(request: Request) -> Line:
    said, results = this_turn(request)
    asked = re.fullmatch(r"(?i)(please )?publish (the|my|our) site\W*", said)
    asked_in_chinese = "publish-site" in chapter_3.names_for(said) and "`" not in said
    if request.form or not (asked or asked_in_chinese) or chapter_3.fitting_skill(request.system, said):
        return None
    if not results:
        return Call("read_file", {"path": "README.md"})
    if commands := re.findall(r"`(sh \w+\.sh)`", results[0].text):
        return chapter_3.work_through(said, commands, results[1:])
    return by_language(said, "I found no way to publish it.", "我没有找到发布的方法。")


def reply(request: Request) -> Line:
    return lines(request) or chapter_3.reply(request)
