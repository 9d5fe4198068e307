"""Exercises for chapter 11. Write the two functions, then run this file. It says what is still wrong."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from unittest.mock import patch

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import terminal
from llm import Message, Model, ModelError, Request
from s01_agent_loop.agent_loop import Agent, Session
from s09_context_management.context_management import MINUTES
from s11_error_recovery import error_recovery, stand_in
from s11_error_recovery.error_recovery import HELLO, Recovery, Send


def ask_one(
    agent: Agent, recovery: Recovery, model: Model, send: Send, request: Request, session: Session
) -> Message:
    """Return `send(request)`, trying again where that can help. This replaces `error_recovery.ask_one`.

    `error_recovery.classify` gives an error's cause. For "too long", call chapter 9's `compact`, and try
    again if it returns True. For the others, `error_recovery.pause_before` says how long to wait, or None to
    raise the error. Wait with `recovery.sleep`, and get a random number from `recovery.chance`.
    """
    raise NotImplementedError("ask_one")


def stop_repeats(request: Request, session: Session, proceed: Send) -> Message:
    """A wrapper around each model call. End the turn if it has just had the same failure three times.

    To end it, return an "assistant" message with no calls. Look at the `failed` tool results in
    `request.messages`. A result that succeeds, or a new "human" message, starts the count again.
    """
    raise NotImplementedError("stop_repeats")


def write_the_retry_loop(stage: terminal.Stage) -> Iterator[str]:
    """Write the retry loop"""
    waits: list[float] = []
    build = partial(error_recovery.build, recovery=Recovery(sleep=waits.append, chance=lambda: 1))
    with patch.object(error_recovery, "ask_one", ask_one), stage.start(build) as agent:
        for failure, answered, expected in [
            ("busy 2", True, [1, 2]),
            ("busy 9", False, [1, 2, 4]),
            ("credit 1", False, []),
        ]:
            waits.clear()
            stage.say(agent, f"/fail {failure}")
            answer = ""
            with suppress(ModelError):
                answer = stage.say(agent, HELLO)
            if bool(answer) != answered:
                yield f"After /fail {failure}, the turn should {'succeed' if answered else 'fail'}."
            if waits != expected:
                yield f"After /fail {failure}, the waits were {waits}. They should be {expected}."

        session = stage.session(agent)
        session.messages = [Message("human", f"```\n{MINUTES}\n```"), Message("assistant", "Noted.")] * 6
        stage.say(agent, "/window 2500")
        try:
            stage.say(agent, HELLO, session)
        except ModelError:
            yield "A request was too long, and the turn was lost. Compact, then try again."


def mend_the_repeats(stage: terminal.Stage) -> Iterator[str]:
    """Fix the problem: a tool call that fails is repeated thirty times"""
    with stage.start(error_recovery.build) as agent:
        agent.around_model.insert(0, stop_repeats)
        session = stage.session(agent)
        stage.say(agent, "Keep trying to read app.toml", session)
        if (failures := sum(message.failed for message in session.messages)) != 3:
            yield f"The same call failed {failures} times. The turn should end after 3."
        (stage.workspace / "app.toml").write_text("port = 8080")
        if "8080" not in stage.say(agent, "Keep trying to read app.toml", session):
            yield "The person created the file and asked again, but the old failures still stopped the turn."


TASKS = [write_the_retry_loop, mend_the_repeats]

if __name__ == "__main__":
    terminal.grade(TASKS, stand_in.reply)
