"""The model's words for chapter 24, when there is no key: its own lines, then the earlier chapters'."""

import re

from llm import Call, Line, Request, this_turn
from s01_agent_loop.stand_in import by_language
from s18_full_agent import stand_in as chapter_18
from s19_permission import stand_in as chapter_19
from s20_hooks import stand_in as chapter_20
from s21_worktree import stand_in as chapter_21
from s22_planning import stand_in as chapter_22
from s23_kanban import stand_in as chapter_23

EARLIER = (chapter_23, chapter_22, chapter_21, chapter_20, chapter_19)
HOW = re.compile(
    r"(?i)^how (do|can|should) (I|we|you) run the tests"
    r"|(怎么|怎样|如何)(运行|执行|跑)测试|测试[要该]?(怎么|怎样|如何)(运行|执行|跑)"
)
TOLD = re.compile(r"(?:Run the tests with |用 ?(?=`[^`]+` ?来?(?:运行|执行|跑)测试))`(.+?)`")


def lines(request: Request) -> Line:
    """It runs the tests as its system prompt says, and otherwise guesses."""
    said, results = this_turn(request)
    told = TOLD.search(request.system)
    if request.form:
        return None
    if HOW.search(said) and "price.py" not in said:
        if not told:
            return by_language(said, "With `pytest`, I expect.", "我猜是用 `pytest`。")
        return by_language(said, f"With `{told[1]}`.", f"用 `{told[1]}`。")
    if not re.search(r"(?i)\bfix\b|修|改[好正掉]", said) or "price.py" not in said:
        return None
    if results and results[-1].failed:
        return by_language(said, "That did not work: ", "没有成功：") + results[-1].text
    steps = [Call("read_file", {"path": "price.py"})]
    if results and "price + count" in results[0].text:
        steps.append(Call("edit_file", {"path": "price.py", "old": "price + count", "new": "price * count"}))
    steps.append(Call("bash", {"command": told[1] if told else "pytest"}))
    if len(results) < len(steps):
        return steps[len(results)]
    return by_language(said, "The tests say: ", "测试结果：") + results[-1].text.strip()


def reply(request: Request) -> Line:
    earlier = (chapter.lines(request) for chapter in EARLIER)
    return lines(request) or next(filter(None, earlier), None) or chapter_18.reply(request)
