"""The model's words for chapter 13, when there is no key. They depend only on the request."""

import re

from llm import Call, Line, Request, this_turn
from s02_background_review import stand_in as chapter_2

SCHEDULES = {
    r"(?:every|each) minute": "* * * * *",
    r"(?:every|each) (\d+) minutes": r"*/\1 * * * *",
    r"(?:every|each) hour": "0 * * * *",
    r"(?:every|each) (?:morning|day) at (\d+):(\d\d)": r"\2 \1 * * *",
    r"(?:every|each) (?:morning|day) at (\d+)": r"0 \1 * * *",
    r"(?:every|each) (?:morning|day)": "0 9 * * *",
    r"^in (\d+) minutes": r"in \1m",
}


def lines(request: Request) -> Line:
    said, results = this_turn(request)
    if request.form:
        return None
    times = [
        found.expand(cron) for words, cron in SCHEDULES.items() if (found := re.search(words, said.lower()))
    ]
    # Told "every morning", and given a tool that arranges it, it uses the tool.
    if times and any(tool.name == "schedule_job" for tool in request.tools):
        if not results:
            return Call("schedule_job", {"cron": times[0], "prompt": said})
        return f"That did not work: {results[-1].text}" if results[-1].failed else "It is scheduled."
    if request.purpose != "job":
        return None
    if log := re.search(r"[\w/-]+\.log\b", said):
        if not results:
            return Call("read_file", {"path": log[0]})
        is_bad = results[-1].failed or "fail" in results[-1].text.lower()
        return f"{log[0]} says: {results[-1].text.strip()}" if is_bad else "[SILENT]"
    reminder = re.search(r"(?i)remind me (.+)", said)
    return f"This is your reminder {reminder[1]}" if reminder else None


def reply(request: Request) -> Line:
    return lines(request) or chapter_2.reply(request)
