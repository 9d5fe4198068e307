"""Exercises for chapter 1. Write the two functions, then run this file. It says what is still wrong."""

import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import llm
import terminal
from llm import Call, Message, Request
from s01_agent_loop import agent_loop, stand_in
from s01_agent_loop.agent_loop import Agent, Session


def loop(agent: Agent, message: Message, session: Session) -> str:
    """Run one turn, and return the model's last text. This replaces `Agent.loop`.

    Use `agent.add(message, session)` for every message, `agent.ask(request, session)` for a reply, and
    `agent.use(call, session)` for a call's result. A call that an earlier run left open gets the result
    `agent_loop.INTERRUPTED`. No call in a reply that is `cut_off` may run. Stop after `agent.max_steps`.
    """
    raise NotImplementedError("loop")


def shorten(call: Call, session: Session, proceed: Callable[[Call], Message]) -> Message:
    """A wrapper around each tool call. Keep its result under 10,000 characters.

    A log has its error at the end, so keep both ends. Say that text was left out, with the word "omitted".
    """
    raise NotImplementedError("shorten")


def write_the_loop(stage: terminal.Stage) -> Iterator[str]:
    """Write the loop"""
    with patch.object(Agent, "loop", loop), stage.start(agent_loop.build) as agent:
        if stage.say(agent, "Write hello.py, which prints hello, and run it.") != "Done: hello":
            yield "The agent did not write hello.py, run it and return the model's last text."
        if not (stage.home / "transcripts" / "c1.jsonl").exists():
            yield "Nothing reached the transcript. Add messages with `agent.add`."

        session = stage.session(agent)
        session.messages = [
            Message("human", "Bill them."),
            Message("assistant", "", (Call("bash", {}, "a"),)),
        ]
        (stage.workspace / "sent.log").write_text("invoice to Birch Ltd\n")
        stage.say(agent, agent_loop.INVOICE, session)
        if (session.messages[2].call_id, session.messages[2].text) != ("a", agent_loop.INTERRUPTED):
            yield "A call was left open by a crash. Its result must come before the new message."

        half = Call("write_file", {"path": "half.txt", "content": "The first ha"})
        agent.model = llm.stand_in(lambda request: Message("assistant", "", (half,), cut_off=True))
        stage.say(agent, "Write half.txt.")
        if (stage.workspace / "half.txt").exists():
            yield "A call from a reply that was cut off ran, and wrote half a file."

        def never_done(request: Request) -> llm.Line:
            return Call("read_file", {"path": "."}) if len(request.messages) < 100 else "I give up."

        agent.model, agent.max_steps = llm.stand_in(never_done), 5
        if stage.say(agent, "Look around.") == "I give up.":
            yield "A model that never stops calling tools ran past `agent.max_steps`."


def mend_the_large_file(stage: terminal.Stage) -> Iterator[str]:
    """Fix the problem: one large file fills the context"""
    (stage.workspace / "big.log").write_text("started\n" + "all is well\n" * 10_000 + "disk full\n")
    (stage.workspace / "small.log").write_text("all is well\n")
    with stage.start(agent_loop.build) as agent:
        agent.around_tool.append(shorten)
        session = stage.session(agent)
        stage.say(agent, "Read big.log", session)
        result = session.messages[2]
        if len(result.text) >= 10_000:
            yield f"The model was sent {len(result.text):,} characters."
        if not (result.text.startswith("started") and "disk full" in result.text[-20:]):
            yield "The model did not get both ends of the log."
        if "omitted" not in result.text:
            yield "The model was not told that text was omitted, so it will believe that it saw everything."
        if replace(result, text="") != Message("tool", "", call_id=session.messages[1].calls[0].id):
            yield "Only the text should change. A result needs its `call_id`."
        if stage.say(agent, "Read small.log") != "It says: all is well\n":
            yield "A short result was changed."


TASKS = [write_the_loop, mend_the_large_file]

if __name__ == "__main__":
    terminal.grade(TASKS, stand_in.reply)
