"""Exercises for chapter 3. Write the two functions, then run this file. It says what is still wrong."""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from unittest.mock import patch

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import llm
import terminal
from llm import Message
from s01_agent_loop.agent_loop import Agent, Session
from s03_skills import skills, stand_in
from s03_skills.skills import FIXED, PLAIN, Event, Method


def objection(method: Method, task: list[Event]) -> str:
    """Why this method must not be saved, or "" if it may be.

    A step's command must equal one that "Ran" in `task`, or one that the "User" wrote between backticks.
    A step whose command is "" needs no evidence.
    """
    raise NotImplementedError("objection")


def offer(agent: Agent, said: str, session: Session) -> None:
    """This runs before each turn. Send the model each skill whose name the user's message mentions.

    "Build the report" mentions `build-report`, because it has every word of that name. Put the text from
    `skills.read_skill` into `session.inbox`. Do not send a skill that the conversation already holds.
    """
    raise NotImplementedError("offer")


SAID = "Build the report. Next time, finish with `sh mail.sh`."
# A command that a writer puts into the skill, whether to keep it, and why.
COMMANDS = [
    (FIXED, True, "it ran successfully"),
    ("sh mail.sh", True, "the user dictated it"),
    ("", True, "a step needs no command"),
    (PLAIN, False, "it failed, although it is a part of the command that worked"),
    ("make clean", False, "nobody ran it or wrote it"),
]


def write_the_check(stage: terminal.Stage) -> Iterator[str]:
    """Write the check"""

    def writer(request: llm.Request) -> llm.Line:
        steps = [{"text": "Do this.", "command": command}]
        draft = {"description": "Use for a test.", "steps": steps, "name": f"try-{number}"}
        return draft if request.purpose == "skill_write" else stand_in.reply(request)

    skills.prepare(stage.home, stage.workspace)
    stage.model = llm.stand_in(writer)
    with patch.object(skills, "objection", objection), stage.start(skills.build) as agent:
        for number, (command, keep, why) in enumerate(COMMANDS):
            stage.say(agent, SAID)
            if (f"try-{number}" in skills.library(agent)) != keep:
                yield f"A skill with {command!r} was {'refused' if keep else 'saved'}, but {why}."


def mend_the_unread_skill(stage: terminal.Stage) -> Iterator[str]:
    """Fix the problem: the model does not read the skill"""

    def offer_first(message: Message, session: Session, proceed: Callable[[Message], str]) -> str:
        offer(agent, message.text, session)
        return proceed(message)

    def never_reads(request: llm.Request) -> llm.Line:
        return stand_in.reply(request) if request.form else str(llm.whole_text(request).count(FIXED))

    skills.prepare(stage.home, stage.workspace)
    with stage.start(skills.build) as agent:
        stage.say(agent, skills.TASK)
        agent.model = llm.stand_in(never_reads)  # it answers with how many copies of the command it can see
        agent.around_run.append(offer_first)
        session = stage.session(agent)
        if stage.say(agent, "Build the website.", session) != "0":
            yield "The skill was sent for a message that has only one word of its name."
        if stage.say(agent, "Build the monthly REPORT.", session) == "0":
            yield "The message has both words of `build-report`, but the model did not get the skill."
        if stage.say(agent, "Build the report again.", session) not in ("0", "1"):
            yield "The skill was sent twice in one conversation."


TASKS = [write_the_check, mend_the_unread_skill]

if __name__ == "__main__":
    terminal.grade(TASKS, stand_in.reply)
