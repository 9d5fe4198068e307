"""The model's words for chapter 6, when there is no key. They depend only on the request.

A real model understands the log. This one matches a few patterns, and calls everything else ordinary.
"""

import re

from llm import Call, Json, Line, Request, this_turn
from s03_skills import stand_in as chapter_3
from s05_skill_lifecycle import stand_in as chapter_5

CORRECTION = re.compile(r"(?i)\brun `(sh \w+\.sh)` (before|after|first|instead)\b")


def lines(request: Request) -> Line:
    said, results = this_turn(request)
    if request.purpose == "skill_judge":
        return verdict(said)
    if request.purpose == "skill_patch":
        return {"edits": edits(said)}
    if request.form or chapter_3.fitting_skill(request.system, said):
        return None
    if re.fullmatch(r"(?i)(please )?fetch the prices\W*", said):
        return chapter_3.work_through(["sh fetch.sh"], results)
    if wanted := re.fullmatch(r"(?i)move (\w+\.txt) into (\w+)/?\.?", said):
        return chapter_3.work_through([f"mkdir -p {wanted[2]}", f"mv {wanted[1]} {wanted[2]}/"], results)
    if wanted := CORRECTION.search(said):
        return (
            chapter_3.work_through([wanted[1]], results) if results else Call("bash", {"command": wanted[1]})
        )
    return None


def reply(request: Request) -> Line:
    return lines(request) or chapter_5.reply(request)


def last_turn(log: str) -> tuple[str, list[str], list[str]]:
    """What the user said, the commands that failed, and those that succeeded."""
    turn = log.rpartition("User: ")[2]
    return (
        turn.partition("\n")[0],
        re.findall(r"(?m)^Failed: (.*)", turn),
        re.findall(r"(?m)^Ran: (.*)", turn),
    )


def verdict(log: str) -> Json:
    said, failed, ran = last_turn(log)
    read = re.findall(r"(?m)^Read skill: (.*)", log)[-1:] or [chapter_3.draft(log)["name"]]
    same_task = re.search(rf"(?m)^Skill (\d+)\. {re.escape(read[0])}:", log)
    kind = "ordinary"
    if CORRECTION.search(said):
        kind = "correction"
    elif re.match(r"(?i)to [\w ]+, (first |always )?run `.*`.*`", said):
        kind = "procedure"
    elif failed and any(command.startswith("sleep ") for command in ran):
        kind = "temporary"
    elif failed and any(failed[0] in command and command != failed[0] for command in ran):
        kind = "fix"
    elif any(command.startswith("mv ") for command in ran):
        kind = "one_off"
    quote = said if kind == "correction" else ""
    return {"gist": said[:40], "kind": kind, "skill": int(same_task[1]) if same_task else 0, "quote": quote}


def edits(question: str) -> list[Json]:
    said, failed, ran = last_turn(question)
    steps = re.findall(r"(?m)^\d+\. (.*)", question.partition("User: ")[0])
    if wanted := CORRECTION.search(said):
        if any(step.endswith(wanted[1]) for step in steps):
            return []
        action = {"after": "after", "instead": "replace"}.get(wanted[2].lower(), "before")
        text = "First run:" if action == "before" else "Run:"
        return [{"action": action, "step": len(steps), "text": text, "command": wanted[1]}]
    broken = [number for number, step in enumerate(steps, 1) if failed and step.endswith(failed[0])]
    return [{"action": "replace", "step": number, "text": "Run:", "command": ran[-1]} for number in broken]
