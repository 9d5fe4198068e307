"""The model's words for chapter 3, when there is no key. They depend only on the request.

It reads a skill whose name or description fits the request, and runs its commands. When a command fails, it
follows the error's "Try:" hint.
"""

import re

from llm import Call, Json, Line, Message, Request, this_turn
from s02_background_review import stand_in as chapter_2

SMALL_WORDS = {"use", "when", "asked", "to", "the", "a", "my", "please"}


def lines(request: Request) -> Line:
    said, results = this_turn(request)
    if request.purpose == "skill_write":
        return draft(said)
    if request.form or not any(tool.name == "bash" for tool in request.tools):
        return None
    if re.match(r"(?i)to [\w ]+, (first )?run `", said):
        return "Understood."
    if name := fitting_skill(request.system, said):
        if not results:
            return Call("skill", {"name": name})
        if results[0].failed:
            return f"That did not work: {results[0].text}"
        return work_through(re.findall(r"```sh\n(.*)\n```", results[0].text), results[1:])
    if re.match(r"(?i)(please )?(build|make) the report\b", said):
        return work_through(["sh report.sh"], results)
    return None


def reply(request: Request) -> Line:
    return lines(request) or chapter_2.reply(request)


def words(text: str) -> list[str]:
    return [word for word in re.findall(r"[a-z]+", text.lower()) if word not in SMALL_WORDS]


def fitting_skill(system: str, said: str) -> str:
    index = system.partition("read it with the `skill` tool")[2].partition("\n\n")[0]
    for name, description in re.findall(r"(?m)^- ([\w-]+)(?:: (.*))?$", index):
        for phrase in map(words, [name, *description.split(" or ")]):
            if phrase and phrase == words(said)[: len(phrase)]:
                return str(name)
    return ""


def work_through(commands: list[str], results: list[Message]) -> Line:
    if results and results[-1].failed:
        hint = re.search(r"Try: (.*)", results[-1].text)
        return Call("bash", {"command": hint[1]}) if hint and len(results) < 5 else "That did not work."
    outputs = [result.text.strip() for result in results if not result.failed]
    if len(outputs) < len(commands):
        return Call("bash", {"command": commands[len(outputs)]})
    printed = ", ".join(output for output in outputs if output != "(no output)")
    return f"Done: {printed}" if printed else "Done."


def draft(log: str) -> Json:
    turn = log.rpartition("User: ")[2]
    said = turn.partition("\n")[0]
    task = re.split(r", | with | into |\.$", re.sub(r"(?i)^(to|please) ", "", said))[0].lower()
    commands = re.findall(r"(?m)^Ran: (.*)", turn) or re.findall(r"`(.+?)`", said)
    steps = [{"text": "Then run:" if n else "Run:", "command": text} for n, text in enumerate(commands)]
    return {"description": f"Use when asked to {task}.", "steps": steps, "name": "-".join(words(task)[:2])}
