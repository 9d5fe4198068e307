"""The model's words for chapter 23, when there is no key. They depend only on the request."""

import re

from llm import Call, Line, Request, this_turn
from s16_agent_teams import stand_in as chapter_16


def lines(request: Request) -> Line:
    if request.form:
        return None
    said, results = this_turn(request)
    if request.purpose == "card" and re.match(r"(?i)write a (status|summary)|summari[sz]e", said):
        earlier = re.search(r"Result of card \d+: (.*)", said)
        return f"Status: {earlier[1]}" if earlier else "I was given no result to report."
    wanted = re.match(r"(?i)(?:please )?add (?:a |two |three )?cards?(?::| to| for)? (.+)", said)
    if not wanted:
        return None
    if results and results[-1].failed:
        return f"That did not work: {results[-1].text}"
    tasks = re.split(r",? (?:and )?then ", wanted[1].rstrip("."))
    if len(results) >= len(tasks):
        return "Added. Type /board run to start the workers."
    task = tasks[len(results)]
    needs = int(re.findall(r"\d+", results[-1].text)[0]) if results else 0
    return Call("add_card", {"task": f"{task[:1].upper()}{task[1:]}.", "needs": needs})


def reply(request: Request) -> Line:
    return lines(request) or chapter_16.reply(request)
