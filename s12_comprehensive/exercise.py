"""Exercises for chapter 12. Write the two functions, then run this file. It says what is still wrong."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from unittest.mock import patch

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import llm
import terminal
from s01_agent_loop.agent_loop import Agent, Session, memory_file, read_notes
from s02_background_review import background_review
from s02_background_review.background_review import review as review
from s12_comprehensive import comprehensive, stand_in
from s12_comprehensive.comprehensive import RULES, Rule


def in_order(names: Sequence[str], rules: Sequence[Rule]) -> list[str]:
    """All the names, with each rule's `first` somewhere before its `then`.

    Raise ValueError if the rules contradict each other.
    """
    raise NotImplementedError("in_order")


def review_or_keep(agent: Agent, session: Session, said: str) -> None:
    """Call `review(agent, session, said)` for each message that is still waiting, then for this one.

    If it raises `llm.ModelError`, the messages that are not done must wait in a file in `agent.home`.
    """
    raise NotImplementedError("review_or_keep")


def write_the_order(stage: terminal.Stage) -> Iterator[str]:
    """Write the function that finds the order"""
    with patch.object(comprehensive, "in_order", in_order):
        sent, counted = comprehensive.outage(stage, RULES, stage.home)
        if sent != counted:
            yield f"{sent} requests were sent, and the ledger has {counted}."
        with stage.start(comprehensive.build) as agent:
            if "recovery > compaction > ledger" not in (layers := stage.say(agent, "/layers")):
                yield f"The wrappers around the model are in the wrong order:\n{layers}"
        circle = [*RULES, Rule("ledger", "recovery", "a mistake")]
        try:
            comprehensive.assemble(stage.home, stage.model, comprehensive.PARTS, circle)
            yield "No order can obey these rules, and yet an agent was built."
        except ValueError:
            pass


def mend_the_lost_lesson(stage: terminal.Stage) -> Iterator[str]:
    """Fix the problem: a lesson that meets an outage is lost"""
    reviewed: list[str] = []

    def script(request: llm.Request) -> llm.Line:
        if request.purpose == "review" and is_down:
            raise llm.ModelError("Your credit has run out.", 402)
        if request.purpose == "review":
            reviewed.append(request.messages[0].text.partition("Message: ")[2])
        return stand_in.reply(request)

    stage.model, said = llm.stand_in(script), ["no, use pytest", "I work at Acme.", "Say hello.", "Say hi."]
    with patch.object(background_review, "review", review_or_keep):
        for number, message in enumerate(said):
            is_down = number < 2
            with stage.start(comprehensive.build) as agent:
                stage.say(agent, message)
    if "pytest" not in read_notes(memory_file(agent)):
        yield "The correction that was given during the outage was never learned."
    if reviewed != said:
        yield f"Each message should be reviewed once, in order. The reviewer saw {reviewed}."


TASKS = [write_the_order, mend_the_lost_lesson]

if __name__ == "__main__":
    terminal.grade(TASKS, stand_in.reply)
