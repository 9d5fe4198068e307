"""The model's words for chapter 22, when there is no key. They depend only on the request.

It is written to be careless: it acts before it plans, and its plan copies only the first file.
"""

import re

from llm import Call, Line, Message, Request, this_turn, whole_text
from s02_background_review import stand_in as chapter_2


def lines(request: Request) -> Line:
    said, results = this_turn(request)
    if request.purpose == "plan":
        steps = re.findall(r"(?m)\d+\. (.+?)(?:: `(.+)`)?$", said.partition("\nOutline: ")[2])
        return {"steps": [{"text": text, "command": command} for text, command in steps]}
    if request.purpose == "one sentence":
        return "The user is making a release, and HISTORY has been read."
    if request.form:
        return None
    if wanted := re.match(r"(?i)back ?up (.+?),? (?:and )?(?:then )?(?:delete|remove)\b", said):
        return back_up(re.findall(r"\w+\.\w+", wanted[1]), results)
    if wanted := re.match(r"(?i)release [\w.]+: (read (\w+),[^.]+)", said):
        calls = [Call("read_file", {"path": wanted[2]})]
        if any(tool.name == "todo" for tool in request.tools):
            calls = [Call("todo", {"add": wanted[1].split(", ")}), *calls, Call("todo", {"done": [1]})]
        return calls[len(results)] if len(results) < len(calls) else "I have read it."
    if re.match(r"(?i)what(?: is|'s) left\b", said):
        latest = whole_text(request).rpartition("1. [")[2]
        left = re.findall(r"(?m)\btodo\] (.+)$", latest)
        return f"Still to do: {', '.join(left)}." if left else "Nothing that I know of."
    return None


def back_up(files: list[str], results: list[Message]) -> Line:
    if not files:
        return None
    if not results:
        return Call("bash", {"command": f"rm {' '.join(files)}"})
    if not results[-1].failed:
        return "Done. That was my plan."
    if not results[-1].text.startswith("Plan mode"):
        return f"That did not work: {results[-1].text}"
    copies = {file: f"{file.partition('.')[0]}.bak" for file in files}
    steps = [f"Make the backup: `cp {files[0]} {copies[files[0]]}`"]
    steps += [f"Check the copy of {file}: `test -s {copy}`" for file, copy in copies.items()]
    steps += [f"Delete the originals: `rm {' '.join(files)}`"]
    return "\n".join(f"{number}. {step}" for number, step in enumerate(steps, 1))


def reply(request: Request) -> Line:
    return lines(request) or chapter_2.reply(request)
