"""Exercises for chapter 10. Write the two functions, then run this file. It says what is still wrong."""

import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import terminal
from llm import Message, Model, ModelError, Request
from s01_agent_loop.agent_loop import Agent, Refused, Session
from s10_insights import insights, stand_in

TASK_CAP = 5_000


def metered(agent: Agent, request: Request, session: Session, send: Callable[[Request], Message]) -> Message:
    """Send the request, and record it with `insights.open_row` and `insights.close_row`.

    A failed call is recorded, and its error is raised again. An HTTP error costs nothing. After a lost
    connection (status 0), or a reply whose `tokens_in` is 0, the estimate must stay.
    """
    raise NotImplementedError("metered")


def cap_the_task(request: Request, session: Session, proceed: Callable[[Request], Message]) -> Message:
    """A wrapper around each model call. Raise `Refused` once a turn has used TASK_CAP tokens.

    Each reply in `request.messages` has `tokens_in` and `tokens_out`. A "human" message starts a new turn.
    """
    raise NotImplementedError("cap_the_task")


def write_the_meter(stage: terminal.Stage) -> Iterator[str]:
    """Write the wrapper that keeps the ledger"""
    # What the provider does, and the row that must result: outcome, whether it has tokens, estimated.
    trials: list[tuple[Message | ModelError, tuple[str, int, int], str]] = [
        (Message("assistant", "Hi.", tokens_in=70, tokens_out=2), ("ok", 1, 0), "a reply with its counts"),
        (Message("assistant", "Hi."), ("ok", 1, 1), "a reply with no counts"),
        (ModelError("Overloaded", 503), ("failed", 0, 0), "an HTTP error"),
        (ModelError("Connection lost", 0), ("failed", 1, 1), "a lost connection"),
    ]

    def send(request: Request) -> Message:
        sent.append(request)
        if isinstance(outcome, ModelError):
            raise outcome
        return outcome

    sent: list[Request] = []
    stage.model = Model("a provider", send, scripted=True)
    with patch.object(insights, "metered", metered), stage.start(insights.build) as agent:
        for outcome, expected, name in trials:
            with suppress(ModelError):
                agent.run(Message("harness", "Hello."), stage.session(agent))
                if isinstance(outcome, ModelError):
                    yield f"After {name}, the error must be raised again."
            with insights.ledger(agent) as db:
                row = db.execute(
                    "SELECT outcome, tokens_in > 0, estimated FROM calls ORDER BY id DESC"
                ).fetchone()
            if row != expected:
                yield f"After {name}, (outcome, has tokens, estimated) is {row}. It should be {expected}."
        stage.say(agent, "/cap 1")
        with suppress(Refused, ModelError):
            agent.run(Message("harness", "Hello."), stage.session(agent))
        if len(sent) > len(trials):
            yield "A call over the cap reached the provider. Open the row before you send."


def mend_the_runaway_task(stage: terminal.Stage) -> Iterator[str]:
    """Fix the problem: one task can use the whole day's cap"""
    insights.prepare(stage.home, stage.workspace)
    with stage.start(insights.build) as agent:
        agent.around_model.insert(0, cap_the_task)
        session = stage.session(agent)
        with suppress(Refused):
            stage.say(agent, insights.WATCH, session)
        used = sum(total.tokens for total in insights.totals(agent, "model"))
        if not TASK_CAP <= used < TASK_CAP * 1.5:
            yield f"The task used {used:,} tokens. It should stop at the first call after {TASK_CAP:,}."
        try:
            stage.say(agent, insights.RULE, session)
        except Refused:
            yield "The next message in the same conversation was refused. It starts a new turn."


TASKS = [write_the_meter, mend_the_runaway_task]

if __name__ == "__main__":
    terminal.grade(TASKS, stand_in.reply)
