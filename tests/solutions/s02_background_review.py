import re

from s01_agent_loop.agent_loop import read_text
from s02_background_review import background_review
from s02_background_review.background_review import entries, plain, record


def objection(lesson, said, notes):
    if not plain(lesson.quote) or plain(lesson.quote) not in plain(said):
        return "the quote is not in the message"
    if lesson.replaces not in range(len(notes) + 1):
        return "there is no such note"
    invented = set(re.findall(r"\d+", lesson.note)) - set(re.findall(r"\d+", said))
    return "a number is not in the message" if invented else ""


def undo(agent, number):
    entry, files = entries(agent)[number - 1], {}
    for name in entry.after:
        before, after = entry.before[name].splitlines(True), entry.after[name].splitlines(True)
        kept = [
            line
            for line in read_text(agent.home / name).splitlines(True)
            if line in before or line not in after
        ]
        files[agent.home / name] = "".join(kept + [line for line in before if line not in after])
    record(agent, f"Undid entry {number}.", "", files)


WRONG = {
    "objection": lambda lesson, said, notes: "" if lesson.quote in said else "no quote",
    "undo": background_review.undo,
}
