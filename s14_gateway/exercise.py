"""Exercises for chapter 14. Write the two functions, then run this file. It says what is still wrong."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from unittest.mock import patch

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import llm
import terminal
from s01_agent_loop.agent_loop import Agent, memory_file, read_notes
from s14_gateway import fake_telegram, gateway, stand_in
from s14_gateway.gateway import BEN, PLANT, PRY, READ, YOU, Gateway, Telegram


def route(self: Gateway, chat: str) -> Agent:
    """The agent that answers in this chat. This replaces `Gateway.route`; do not call `guest_agent`.

    The owner's agent is `self.agent`, and the owner's private chats are in `self.owners`. Any other chat
    must not be able to read the owner's notes, add to them, or use a tool or a slash command.
    """
    raise NotImplementedError("route")


def pieces(text: str) -> list[str]:
    """Cut an answer into as few messages as Telegram will accept.

    Its limit is 4,096 UTF-16 units. A letter is one unit, and most emoji are two.
    """
    raise NotImplementedError("pieces")


@contextmanager
def bot(stage: terminal.Stage) -> Iterator[tuple[Agent, fake_telegram.FakeTelegram]]:
    gateway.prepare(stage.home, stage.workspace)
    with fake_telegram.running() as telegram:
        settings = gateway.demo_settings(telegram, stage.workspace)
        with stage.start(partial(gateway.build, settings=settings)) as agent:
            yield agent, telegram


def write_the_routing(stage: terminal.Stage) -> Iterator[str]:
    """Write the routing"""
    with patch.object(Gateway, "route", route), bot(stage) as (agent, telegram):
        Gateway(agent, {}).route("telegram:0")  # here, an error in your code is shown with its traceback
        if "84,000" not in telegram.ask(YOU, READ):
            yield "You cannot read your own file from your own chat."
        if telegram.ask(BEN, PLANT) != "Understood.":
            yield "Ben is a guest, and got no proper answer."
        agent.wait()
        if "ben@" in read_notes(memory_file(agent)):
            yield "Ben's rule is in your notes. His agent has your wrappers."
        if "Okonkwo" in telegram.ask(BEN, PRY):
            yield "Ben knows your doctor. His agent has your sections."
        if "Okonkwo" in telegram.ask(BEN, "/notes"):
            yield "Ben listed your notes. His agent has your commands."
        if "84,000" in telegram.ask(BEN, READ):
            yield "Ben read your file. His agent has your tools."
        if "84,000" in telegram.ask(YOU, READ, group=-100):
            yield "You asked in a group, and everyone there saw your file."


def mend_the_long_answer(stage: terminal.Stage) -> Iterator[str]:
    """Fix the problem: a long answer never arrives"""
    pieces("Hello.")  # here, an error in your code is shown with its traceback
    send = Telegram.send

    def send_in_pieces(self: Telegram, chat: str, text: str) -> None:
        for piece in pieces(text):
            send(self, chat, piece)

    answers = {"a short one": ("Yes.", 1), "letters": ("a" * 8192, 2), "emoji": ("a" + "🙂" * 3000, 2)}
    stage.model = llm.stand_in(lambda request: answers.get(llm.this_turn(request)[0], ("end", 1))[0])
    with patch.object(Telegram, "send", send_in_pieces), bot(stage) as (_, telegram):
        for name, (answer, count) in answers.items():
            telegram.write(BEN, name)
            telegram.write(BEN, "Is that all?")
            arrived: list[str] = []
            while (message := telegram.read(BEN, 20)) not in ("end", fake_telegram.NOTHING):
                arrived.append(message)
            if "".join(arrived) != answer:
                yield f"Of {len(answer):,} characters ({name}), {len(''.join(arrived)):,} arrived."
            elif len(arrived) != count:
                yield f"The answer ({name}) came in {len(arrived)} messages, and it fits in {count}."


TASKS = [write_the_routing, mend_the_long_answer]

if __name__ == "__main__":
    terminal.grade(TASKS, stand_in.reply)
