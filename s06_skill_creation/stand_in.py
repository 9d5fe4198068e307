"""The model's words for chapter 6, when there is no key. They depend only on the request.

A real model understands the log. This one matches a few patterns, and calls everything else ordinary.
"""

import re

from llm import Json, Line, Request, this_turn
from s01_agent_loop.stand_in import PLEASE, by_language, find
from s03_skills import stand_in as chapter_3
from s05_skill_lifecycle import stand_in as chapter_5

CORRECTION = (
    r"(?i)\brun `(?P<command>sh \w+\.sh)` (?P<when>before|after|first|instead)\b",
    r"(?P<when>前|(?<![然以最])后|先|改[为成])[，,]?[要再]?"
    r"(?:运行|执行|跑)(?:一下)? *`(?P<command>sh \w+\.sh)`",
)
ACTIONS = {"after": "after", "后": "after", "instead": "replace", "改为": "replace", "改成": "replace"}
MOVE = (
    r"(?i)^move (\w+\.txt) into (\w+)/?\.?$",
    rf"(?a)^{PLEASE}把 *(\w+\.txt) *[移挪放]动?[到进] *(\w+)/? *(?:目录|文件夹)?[里下]?。?$",
)


def lines(request: Request) -> Line:
    said, results = this_turn(request)
    if request.purpose == "skill_judge":
        return verdict(said)
    if request.purpose == "skill_patch":
        return {"edits": edits(said)}
    if request.form or chapter_3.fitting_skill(request.system, said):
        return None
    asks_for_prices_in_chinese = "fetch-prices" in chapter_3.names_for(said) and "`" not in said
    if re.fullmatch(r"(?i)(please )?fetch the prices\W*", said) or asks_for_prices_in_chinese:
        return chapter_3.work_through(said, ["sh fetch.sh"], results)
    if wanted := find(MOVE, said):
        return chapter_3.work_through(
            said, [f"mkdir -p {wanted[2]}", f"mv {wanted[1]} {wanted[2]}/"], results
        )
    if wanted := correction(said):
        return chapter_3.work_through(said, [wanted["command"]], results)
    return None


def reply(request: Request) -> Line:
    return lines(request) or chapter_5.reply(request)


def correction(said: str) -> re.Match[str] | None:
    return None if is_procedure(said) else find(CORRECTION, said)


def is_procedure(said: str) -> bool:
    dictated = chapter_3.DICTATED.match(said) or re.match(r"(?i)to [\w ]+, always run `", said)
    return bool(dictated) and said.count("`") > 2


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
    read = re.findall(r"(?m)^Read skill: (.*)", log)
    name = read[-1] if read and not is_procedure(said) else chapter_3.draft(log)["name"]
    same_task = re.search(rf"(?m)^Skill (\d+)\. {re.escape(name)}:", log)
    kind = "ordinary"
    if correction(said):
        kind = "correction"
    elif is_procedure(said):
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
    run = by_language(said, "Run:", "运行：")
    if wanted := correction(said):
        if any(step.endswith(wanted["command"]) for step in steps):
            return []
        action = ACTIONS.get(wanted["when"].lower(), "before")
        text = by_language(said, "First run:", "先运行：") if action == "before" else run
        return [{"action": action, "step": len(steps), "text": text, "command": wanted["command"]}]
    broken = [number for number, step in enumerate(steps, 1) if failed and step.endswith(failed[0])]
    return [{"action": "replace", "step": number, "text": run, "command": ran[-1]} for number in broken]
