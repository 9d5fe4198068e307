"""The model's words for chapter 21, when there is no key. They depend only on the request."""

import re

from llm import Call, Line, Request, this_turn
from s16_agent_teams import stand_in as chapter_16


def lines(request: Request) -> Line:
    if request.form:
        return None
    said, results = this_turn(request)
    file, changes = re.search(r"[\w/-]+\.ini\b", said), re.findall(r"(\w+) to (\d+)", said)
    goals = [f"Set {key} to {value} in {file[0]}." for key, value in changes] if file else []
    offered = [tool.name for tool in request.tools]
    if handed := chapter_16.HAND_OVER.match(said):
        if not goals and "worktree" in said:
            goals = [handed[2][0].upper() + handed[2][1:]]
    elif request.purpose != "subagent":
        return None
    if not goals:
        return None
    if results and results[-1].failed:
        return f"That did not work: {results[-1].text}"
    if handed:
        tool = "delegate_edits" if "delegate_edits" in offered else "delegate"
        return results[-1].text.replace("The user", "You") if results else Call(tool, {"goals": goals})
    assert file
    key, value = changes[0]
    if not results:
        return Call("read_file", {"path": file[0]})
    content, found = re.subn(rf"(?m)^{key} = \w+", f"{key} = {value}", results[0].text)
    if not found:
        return f"{file[0]} has no {key}."
    return (
        f"{key} is now {value}." if results[1:] else Call("write_file", {"path": file[0], "content": content})
    )


def reply(request: Request) -> Line:
    return lines(request) or chapter_16.reply(request)
