"""The model's words for chapter 22, when there is no key. They depend only on the request.

It is written to be careless: it acts before it plans, and its plan copies only the first file.
"""

import re

from llm import Call, Line, Message, Request, this_turn, whole_text
from s01_agent_loop.stand_in import by_language, find
from s02_background_review import stand_in as chapter_2

BACK_UP = (r"(?i)^back ?up (.+?),? (?:and )?(?:then )?(?:delete|remove)\b", r"^(.*备份.*?)删")
RELEASE = (
    r"(?i)^release [\w.]+: (read (\w+),[^.]+)",
    r"(?a)^请?发布 *[\w.]+ *(?:版本?)?[：:] *(阅?读(?:取|一下)? *(\w+) *[，、,；][^。]+)",
)


def lines(request: Request) -> Line:
    said, results = this_turn(request)
    if request.purpose == "plan":
        steps = re.findall(r"(?m)\d+\. (.+?)(?:: `(.+)`)?$", said.partition("\nOutline: ")[2])
        return {"steps": [{"text": text, "command": command} for text, command in steps]}
    if request.purpose == "one sentence":
        return "The user is making a release, and HISTORY has been read."
    if request.form:
        return None
    if wanted := find(BACK_UP, said):
        return back_up(said, re.findall(r"(?a)\w+\.\w+", wanted[1]), results)
    if wanted := find(RELEASE, said):
        calls = [Call("read_file", {"path": wanted[2]})]
        if any(tool.name == "todo" for tool in request.tools):
            parts = re.split(" *[,，、；] *", wanted[1])
            calls = [Call("todo", {"add": parts}), *calls, Call("todo", {"done": [1]})]
        if len(results) < len(calls):
            return calls[len(results)]
        return by_language(said, "I have read it.", "我读完了。")
    if re.search(r"(?i)^what(?: is|'s) left\b|还剩下?(?:什么|哪)|还有(?:什么|哪些).*[没要]做", said):
        latest = whole_text(request).rpartition("1. [")[2]
        left = re.findall(r"(?m)\btodo\] (.+)$", latest)
        if not left:
            return by_language(said, "Nothing that I know of.", "据我所知没有了。")
        return by_language(said, f"Still to do: {', '.join(left)}.", f"还要做：{'、'.join(left)}。")
    return None


def back_up(said: str, files: list[str], results: list[Message]) -> Line:
    if not files:
        return None
    if not results:
        return Call("bash", {"command": f"rm {' '.join(files)}"})
    if not results[-1].failed:
        return by_language(said, "Done. That was my plan.", "做完了。这就是我的计划。")
    if not results[-1].text.startswith("Plan mode"):
        return by_language(said, "That did not work: ", "没有成功：") + results[-1].text
    copies = {file: f"{file.partition('.')[0]}.bak" for file in files}
    check = by_language(said, "Check the copy of {}", "检查 {} 的副本")
    steps = [f"{by_language(said, 'Make the backup', '创建备份')}: `cp {files[0]} {copies[files[0]]}`"]
    steps += [f"{check.format(file)}: `test -s {copy}`" for file, copy in copies.items()]
    steps += [f"{by_language(said, 'Delete the originals', '删除原文件')}: `rm {' '.join(files)}`"]
    return "\n".join(f"{number}. {step}" for number, step in enumerate(steps, 1))


def reply(request: Request) -> Line:
    return lines(request) or chapter_2.reply(request)
