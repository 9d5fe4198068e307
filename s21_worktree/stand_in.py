"""The model's words for chapter 21, when there is no key. They depend only on the request."""

import re

from llm import Call, Line, Request, this_turn
from s01_agent_loop.stand_in import by_language
from s16_agent_teams import stand_in as chapter_16

CHANGE = re.compile(r"(?a)(\w+)(?: to | *(?:的值)?(?:修?改|设置?|调整?|换)[成为到] *)(\d+)")
IN_A_WORKTREE = re.compile("[在用](?:一个|单独的|自己的)*工作树[里中]?，?")
UNMERGED = "Nothing is merged yet. The user can type /worktree diff NAME."


def lines(request: Request) -> Line:
    if request.form:
        return None
    said, results = this_turn(request)
    file, changes = re.search(r"(?a)[\w/-]+\.ini\b", said), CHANGE.findall(said)
    goal = by_language(said, "Set {1} to {2} in {0}.", "把 {0} 里的 {1} 改成 {2}。")
    goals = [goal.format(file[0], key, value) for key, value in changes] if file else []
    offered = [tool.name for tool in request.tools]
    if handed := chapter_16.HAND_OVER.match(said.replace("两个子智能体", "子智能体")):
        if not goals and re.search("worktree|工作树", said):
            goals = [IN_A_WORKTREE.sub("", handed[2][0].upper() + handed[2][1:])]
    elif request.purpose != "subagent":
        return None
    if not goals:
        return None
    if results and results[-1].failed:
        return by_language(said, "That did not work: ", "没有成功：") + results[-1].text
    if handed:
        tool = "delegate_edits" if "delegate_edits" in offered else "delegate"
        advice = by_language(
            said, UNMERGED.replace("The user", "You"), "还没有合并。你可以输入 /worktree diff 任务名。"
        )
        return results[-1].text.replace(UNMERGED, advice) if results else Call(tool, {"goals": goals})
    assert file
    key, value = changes[0]
    if not results:
        return Call("read_file", {"path": file[0]})
    content, found = re.subn(rf"(?m)^{key} = \w+", f"{key} = {value}", results[0].text)
    if not found:
        return by_language(said, f"{file[0]} has no {key}.", f"{file[0]} 里没有 {key}。")
    if results[1:]:
        return by_language(said, f"{key} is now {value}.", f"{key} 已改成 {value}。")
    return Call("write_file", {"path": file[0], "content": content})


def reply(request: Request) -> Line:
    return lines(request) or chapter_16.reply(request)
