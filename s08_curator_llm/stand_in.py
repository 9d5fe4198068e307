"""The model's words for chapter 8, when there is no key. They depend only on the request.

It groups skills by the last word of their names. It also makes a mistake on purpose: it takes two commands
that differ only in their options for the same command, and keeps one.
"""

import re

from llm import Json, Line, Request
from s07_curator_state import stand_in as chapter_7


def lines(request: Request) -> Line:
    if request.purpose == "skill_group":
        listed = re.findall(r"(?m)^(\d+)\. [\w-]*?(\w+):", request.messages[0].text)
        subjects = dict.fromkeys(subject for _, subject in listed)
        groups = {subject: [int(n) for n, other in listed if other == subject] for subject in subjects}
        return {"groups": [{"task": task, "skills": found} for task, found in groups.items() if found[1:]]}
    if request.purpose == "skill_merge":
        return merged(request.messages[0].text)
    return None


def reply(request: Request) -> Line:
    return lines(request) or chapter_7.reply(request)


def merged(question: str) -> Json:
    tasks = re.findall(r"(?m)^Skill: .*\n(?:Use when asked to )?(.*?)\.?$", question)
    methods = [re.findall(r"```sh\n(.*)\n```", text) for text in question.split("Skill: ")]
    commands = {
        re.sub(r" -\S+", "", c): c for method in sorted(methods, key=len, reverse=True) for c in method
    }
    steps = [{"text": "Then run:" if n else "Run:", "command": c} for n, c in enumerate(commands.values())]
    return {"description": f"Use when asked to {' or '.join(tasks)}.", "steps": steps}
