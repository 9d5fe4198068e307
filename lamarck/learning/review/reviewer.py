"""The question that is asked of every human message: what in it should last?

This call sees the person's own sentences and nothing else, so no file or page can steer it. It is not shown
the notes either: a small model copies one in place of the lesson. It is made once a message, so it is kept
short, and `second_opinion.py` has the questions that follow when it finds something.
"""

import json
from collections.abc import Sequence
from typing import Literal, TypeVar

from pydantic import BaseModel

from lamarck.core.agent import Agent
from lamarck.core.messages import AssistantMessage, Message, Request, UserMessage
from lamarck.core.session import Session
from lamarck.models.structured import ask_for

Answer = TypeVar("Answer", bound=BaseModel)
Label = Literal["task", "rule", "fact", "method", "back", "forget", "private"]


class Finding(BaseModel):
    lines: list[int]
    gist: str  # written before the label, which a small model then gets right more often
    kind: Label
    lesson: str


class Findings(BaseModel):
    found: list[Finding]


PROMPT = """You keep an assistant's notes on its user. Label each point in the user's message. \
Never answer it.
task: a request for now, a question, chat, sarcasm, pretending, others' words
rule: how the assistant should act from now on
fact: something lasting about the user or their work
method: commands or steps for a task that recurs
back: a correction or answer that needs the last reply to be understood
forget: asks to forget something
private: asks not to remember this message
lesson: one full sentence in the user's language. For forget, the subject; empty for "what I just said"."""

REPLIES = "(It replies to a question.)"


def question(said: Sequence[str], *, replies: bool = False) -> str:
    lines = [f"{number}. {sentence}" for number, sentence in enumerate(said, 1)]
    return "\n".join([*[REPLIES] * replies, *lines])


def _example(
    said: list[str], *points: tuple[int, str, Label, str], replies: bool = False
) -> tuple[str, Findings]:
    found = [Finding(lines=[line], gist=gist, kind=kind, lesson=text) for line, gist, kind, text in points]
    return question(said, replies=replies), Findings(found=found)


EXAMPLES = [
    _example(
        ["Fix the crash.", "btw we log in UTC, and im colour-blind"],
        (1, "fix it", "task", ""),
        (2, "UTC logs", "rule", "Log in UTC."),
        (2, "their sight", "fact", "The user is colour-blind."),
    ),
    _example(["put in Italian: I own a boat"], (1, "translate", "task", "")),
    _example(["别再用感叹号了"], (1, "no more exclamation marks", "rule", "不要用感叹号。")),
    _example(["nice. keep them all this way"], (1, "repeat that style", "back", "")),
    _example(["ya no tengo Fiat, ahora un Volvo"], (1, "new car", "fact", "El usuario tiene un Volvo.")),
    _example(["heute mal ohne Anrede"], (1, "only today", "task", "")),
    _example(["oslo"], (1, "an answer", "back", ""), replies=True),
    _example(["ditch the rule on puns"], (1, "drop a rule", "forget", "puns")),
    _example(
        ["cancel the meeting.", "mondays are out for me"],
        (1, "cancel", "task", ""),
        (2, "never Mondays", "fact", "The user is not free on Mondays."),
    ),
    _example(["non salvarlo: sono malato"], (1, "do not save this", "private", "")),
]


def by_example(
    agent: Agent,
    session: Session,
    purpose: str,
    prompt: str,
    examples: Sequence[tuple[str, Answer]],
    question: str,
) -> Answer:
    """Ask as if the model had already answered the examples. It has no tools, so it can only answer."""
    messages: list[Message] = []
    for example, answer in examples:
        messages.append(UserMessage(example, "harness"))
        messages.append(
            AssistantMessage(json.dumps(answer.model_dump(), ensure_ascii=False, separators=(",", ":")))
        )
    request = Request(prompt, (*messages, UserMessage(question, "harness")), purpose=purpose)
    return ask_for(agent, type(examples[0][1]), request, session)


def read_message(
    agent: Agent, session: Session, said: Sequence[str], *, replies: bool = False
) -> list[Finding]:
    return by_example(agent, session, "review", PROMPT, EXAMPLES, question(said, replies=replies)).found
