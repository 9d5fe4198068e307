import re

from s03_skills import skills


def objection(method, task):
    unproven = {step.command for step in method.steps} - skills.proven(task) - {""}
    return "a command has no evidence" if unproven else ""


def offer(agent, said, session):
    words = set(re.findall(r"\w+", said.lower()))
    for name in skills.library(agent):
        text = skills.read_skill(agent, name, "")
        if set(name.split("-")) <= words and text not in [message.text for message in session.messages]:
            session.inbox.append(text)


WRONG = {
    "objection": lambda method, task: "" if method.steps[0].command in skills.as_text(task) else "unknown",
    "offer": lambda agent, said, session: session.inbox.extend(
        s.body for s in skills.library(agent).values()
    ),
}
