"""Exercises for chapter 9. Write the two functions, then run this file. It says what is still wrong."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import llm
import terminal
from llm import Call, Message, ModelError, Request
from s01_agent_loop.agent_loop import Agent, Session
from s09_context_management import context_management, stand_in
from s09_context_management.context_management import Compaction, latest


def view(record: Compaction, messages: Sequence[Message]) -> tuple[Message, ...]:
    """The messages to send. This replaces `context_management.view`.

    If `record.covers` is 0, send them all; there may be none. Otherwise one "harness" message, with the
    record's `summary` and `said`, stands for that many. The last "human" message is always sent, even if
    the record covers it.
    """
    raise NotImplementedError("view")


def is_full(agent: Agent, session: Session, visible: Sequence[Message]) -> bool:
    """Whether it is time to compact. This replaces `context_management.is_full`.

    It must be right for both English and Chinese. The window is `agent.model.context_tokens`. The model in
    the check spends one token on each Chinese character, which is three bytes of UTF-8.
    """
    raise NotImplementedError("is_full")


def write_the_view(stage: terminal.Stage) -> Iterator[str]:
    """Write the view"""
    sent: list[Request] = []

    def script(request: Request) -> llm.Line:
        if request.purpose != "chat":
            return stand_in.reply(request)
        sent.append(request)
        if reading and len(sent) < 12:
            return Call("read_file", {"path": "minutes.txt"})
        return stand_in.reply(request)

    stage.model, reading = llm.stand_in(script), False
    with patch.object(context_management, "view", view), stage.start(context_management.build) as agent:
        session = context_management.tidy_the_minutes(stage, agent)
        if len(sent[0].messages) != 1:
            yield "Before the first compaction, the messages must be sent as they are."
        if llm.estimate_tokens(sent[-1]) > 3_072:
            yield "The last request was still too long. Leave out the messages that the record covers."
        if (stage.workspace / "published.log").exists():
            yield "The minutes were published. The person's own words did not reach the model."
        if not latest(agent, session).summary or latest(agent, session).summary not in llm.whole_text(
            sent[-1]
        ):
            yield "The summary did not reach the model."

        (stage.workspace / "minutes.txt").write_text(context_management.MINUTES)
        sent.clear()
        reading = True
        stage.say(agent, "Proofread minutes.txt.")
        if [m.text for m in sent[-1].messages if m.role == "human"] != ["Proofread minutes.txt."]:
            yield "The cut fell inside a long turn. Its task must still be sent, once, with the role human."


def mend_the_count(stage: terminal.Stage) -> Iterator[str]:
    """Fix the problem: Chinese text overflows the window"""

    def script(request: Request) -> llm.Line:
        chinese = sum(not character.isascii() for character in llm.whole_text(request))
        if llm.estimate_tokens(request) + chinese * 3 // 4 > 8_192:
            raise ModelError("The prompt is too long.", 400)
        return stand_in.reply(request)

    stage.model = replace(llm.stand_in(script), context_tokens=8_192)
    with patch.object(context_management, "is_full", is_full), stage.start(context_management.build) as agent:
        session = stage.session(agent)
        try:
            for _ in range(12):
                stage.say(agent, f"```\n{'团队讨论了尚未解决的问题并分配了任务。' * 48}\n```", session)
        except ModelError:
            yield f"The model refused a Chinese conversation of {len(session.messages)} messages as too long."
        session = stage.session(agent)
        for _ in range(6):
            stage.say(agent, f"```\n{context_management.MINUTES}\n```", session)
        if latest(agent, session).covers:
            yield "An English conversation was compacted when it filled less than half of the window."


TASKS = [write_the_view, mend_the_count]

if __name__ == "__main__":
    terminal.grade(TASKS, stand_in.reply)
