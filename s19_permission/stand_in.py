"""The model's words for chapter 19, when there is no key. It runs the command that you put in backticks."""

import re

from llm import Call, Line, Request, this_turn
from s01_agent_loop import stand_in as chapter_1
from s01_agent_loop.stand_in import by_language

RUN = re.compile(
    r"(?is)(?:(?:please )?(?:run|execute):? |请?(?:帮我)?(?:运行|执行|跑)(?:一?下)?(?:命令)?[：:]? *)"
    r"`(.+)`\W*"
)


def lines(request: Request) -> Line:
    said, results = this_turn(request)
    wanted = RUN.fullmatch(said)
    if request.form or not request.tools or not wanted:
        return None
    if not results:
        return Call("bash", {"command": wanted[1]})
    asking = said.partition("`")[0]  # the command itself may name a file in another language
    if results[-1].failed:
        return by_language(asking, "It did not work.", "没有成功。")
    return by_language(asking, "Done.", "完成了。")


def reply(request: Request) -> Line:
    return lines(request) or chapter_1.reply(request)
