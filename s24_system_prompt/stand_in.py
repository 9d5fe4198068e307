"""The model's words for chapter 24, when there is no key: its own lines, then the earlier chapters'."""

import re

from llm import Call, Line, Request, this_turn
from s18_full_agent import stand_in as chapter_18
from s19_permission import stand_in as chapter_19
from s20_hooks import stand_in as chapter_20
from s21_worktree import stand_in as chapter_21
from s22_planning import stand_in as chapter_22
from s23_kanban import stand_in as chapter_23

EARLIER = (chapter_23, chapter_22, chapter_21, chapter_20, chapter_19)


def lines(request: Request) -> Line:
    """It runs the tests as its system prompt says, and otherwise guesses."""
    said, results = this_turn(request)
    told = re.search(r"Run the tests with `(.+?)`", request.system)
    if request.form:
        return None
    if re.match(r"(?i)how (do|can|should) (I|we|you) run the tests", said):
        return f"With `{told[1]}`." if told else "With `pytest`, I expect."
    if not re.search(r"(?i)\bfix\b", said) or "price.py" not in said:
        return None
    if results and results[-1].failed:
        return f"That did not work: {results[-1].text}"
    steps = [Call("read_file", {"path": "price.py"})]
    if results and "price + count" in results[0].text:
        steps.append(Call("edit_file", {"path": "price.py", "old": "price + count", "new": "price * count"}))
    steps.append(Call("bash", {"command": told[1] if told else "pytest"}))
    return steps[len(results)] if len(results) < len(steps) else f"The tests say: {results[-1].text.strip()}"


def reply(request: Request) -> Line:
    earlier = (chapter.lines(request) for chapter in EARLIER)
    return lines(request) or next(filter(None, earlier), None) or chapter_18.reply(request)
