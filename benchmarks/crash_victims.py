"""The processes that benchmarks/crashes.py kills. Each does one kind of work until then.

A victim tells its parent, down a pipe, whatever a person would have been told: that a message was taken, a
lesson learned or a job added. Those promises are what the home is held to afterwards.
"""

import asyncio
import itertools
import json
import os
import re
import signal
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path

from lamarck.assemble import Parts, assemble
from lamarck.core.events import Event
from lamarck.core.messages import AssistantMessage, Json, Request, ToolResult, UserMessage
from lamarck.core.session import Session
from lamarck.demo.seeding import seed
from lamarck.demo.stand_in import stand_in_reviewer
from lamarck.demo.stand_in_curator import stand_in_curator
from lamarck.learning.curator.curator import CuratorSettings
from lamarck.models.scripted import Line, ScriptedModel, call, last_said
from lamarck.service.channels.base import ChannelSettings, Incoming, Outgoing, Receive
from lamarck.service.cron.ticker import Ticker
from lamarck.service.gateway.gateway import Gateway
from lamarck.service.gateway.outbox import Outbox
from lamarck.service.gateway.supervisor import EnabledChannel
from lamarck.storage.home import Home

START = datetime(2026, 3, 2, 9, 0, tzinfo=UTC)
MARK = re.compile(r"\bq\d+x\d+z\b")
FILE_STEPS = ("os.rename", "os.remove", "os.rmdir", "os.mkdir", "os.chmod")
SCRIPT = "#!/bin/sh\necho done\n"
CONFIG = "[gateway]\nper_minute = 100000\nstop_seconds = 0\n"


def script(request: Request) -> Line:
    if request.purpose == "curate":
        return stand_in_curator(request)
    if request.purpose == "compare":
        return {"old_subject": "one", "new_subject": "another", "verdict": "adds"}
    if request.purpose != "chat":
        return stand_in_reviewer(request)
    refuse_open_calls(request)
    said = last_said(request) or " ".join(message.text for message in request.messages)
    if isinstance(request.messages[-1], ToolResult) or not said.startswith(("Read", "I live")):
        return f"Done with {' and '.join(unanswered(request))}"
    if said.startswith("I live"):
        return call("memory", action="add", text=said)
    return [call("read_file", path="notes.txt"), call("list_dir", path=".")]


def unanswered(request: Request) -> list[str]:
    """A message that comes during a turn joins it, so one answer may be owed for several."""
    since = itertools.takewhile(
        lambda message: not isinstance(message, AssistantMessage) or message.calls, reversed(request.messages)
    )
    asked = [message for message in since if isinstance(message, UserMessage)]
    human = [message for message in asked if message.source == "human"]
    return [mark for message in reversed(human or asked[:1]) for mark in MARK.findall(message.text)[-1:]]


def refuse_open_calls(request: Request) -> None:
    """As a provider would: each call is followed by its result, before anything else."""
    waiting: list[str] = []
    for message in request.messages:
        if isinstance(message, ToolResult):
            waiting.remove(message.call_id)
        elif waiting:
            break
        elif isinstance(message, AssistantMessage):
            waiting = [made.id for made in message.calls]
    if waiting:
        raise ValueError(f"the call {waiting[0]} has no result")


class Wire:
    """A chat platform that lives in the pipe."""

    def __init__(self, tell: Callable[..., None]) -> None:
        self.tell = tell
        self.plug = EnabledChannel(
            "wire", lambda home: self, ChannelSettings(enabled=True, allow_from=["ana", "ben"])
        )
        self.connected, self.answered = threading.Event(), threading.Semaphore(0)

    async def run(self, receive: Receive, ready: Callable[[], None]) -> None:
        self._loop, self._receive = asyncio.get_running_loop(), receive
        ready()
        self.connected.set()
        await asyncio.Event().wait()

    def split(self, markdown: str) -> list[str]:
        return [markdown]

    async def send(self, message: Outgoing) -> None:
        self.tell("sent", message.key, message.text)
        if message.text.startswith("Done"):
            self.answered.release(len(MARK.findall(message.text)))

    async def progress(self, chat: str, text: str, route: Json) -> None:
        """Nobody is watching."""

    def say(self, sender: str, mark: str, text: str) -> None:
        async def hand_over() -> None:
            await self._receive(Incoming(id=mark, chat=sender, sender=sender, text=text))

        self.connected.wait()
        asyncio.run_coroutine_threadsafe(hand_over(), self._loop).result()
        self.tell("accepted", mark)


@dataclass
class Life:
    """One process's use of a home. Its `number` makes its marks unique, and sets its clock."""

    root: Path
    number: int
    pipe: int
    minutes: int = 0
    _marks: "itertools.count[int]" = field(default_factory=itertools.count)

    def __post_init__(self) -> None:
        self.workspace = self.root.parent / "work"
        self.home = Home(self.root, clock=self._now, environ={}, dotenv=self.root / ".env")

    def _now(self) -> datetime:
        return START + timedelta(minutes=20 * self.number + self.minutes)

    def tell(self, *promise: object) -> None:
        os.write(self.pipe, f"{json.dumps(promise)}\n".encode())

    def mark(self) -> str:
        return f"q{self.number}x{next(self._marks)}z"

    def build(self) -> Parts:
        parts = assemble(self.home, ScriptedModel(script))
        parts.agent.listeners.append(self._hear)
        return parts

    def _hear(self, event: Event) -> None:
        if event.kind == "agent" and event.text.startswith("Learned"):
            self.tell("learned", MARK.findall(event.text)[0])

    def turn(self, parts: Parts, conversation: str, words: str) -> None:
        text = words.format(self.mark())
        result = parts.agent.run(text, Session(id=conversation, workspace=self.workspace))
        self.tell("answered", conversation, text, result.text)

    def die_at_write(self, count: int) -> None:
        """Timing alone seldom finds the gap between two writes, so this counts them and stops before one."""
        steps, run = itertools.count(1), self.home.db.run

        def step() -> None:
            if next(steps) == count:
                os.kill(os.getpid(), signal.SIGKILL)

        def counted(sql: str, *values: object) -> object:
            if not sql.lstrip().startswith(("SELECT", "BEGIN")):
                step()
            return run(sql, *values)

        vars(self.home.db)["run"] = counted
        sys.addaudithook(lambda event, _: step() if event in FILE_STEPS else None)


# Each of these sets up, and returns one round of its work.
Round = Callable[[], None]


def chat(life: Life, parts: Parts) -> Round:
    def one_round() -> None:
        life.turn(parts, f"chat-{life.number % 3}", "Read the notes about {}")
        life.turn(parts, f"chat-{life.number % 3}", "I live near {}.")

    return one_round


def review(life: Life, parts: Parts) -> Round:
    def one_round() -> None:
        life.turn(parts, f"rules-{life.number % 2}", "Always use {}.")
        parts.review.catch_up()

    return one_round


def curator(life: Life, parts: Parts) -> Round:
    memory_writer, journal = parts.curator, parts.curator.journal

    def one_round() -> None:
        mark = life.mark()
        for name in (f"ship-{mark}", f"ship-{mark}-fast"):
            entry = seed(journal, name, f"Use to ship {mark}.", f"Run {name}.", {"scripts/go.sh": SCRIPT})
            life.tell("entry", entry.id, entry.text)
        memory_writer.settings = CuratorSettings.model_validate({})
        memory_writer.run()  # merges the two
        memory_writer.settings = CuratorSettings.model_validate({"stale_days": 0, "archive_days": 0})
        memory_writer.run()  # archives what is left
        memory_writer.rollback()
        memory_writer.run()

    return one_round


def ticker_of(life: Life, parts: Parts) -> Ticker:
    outbox = Outbox(life.home)

    def deliver(target: str, text: str, key: str) -> None:
        outbox.post(target, text, key)

    return Ticker(parts.agent, life.home, deliver)


def cron(life: Life, parts: Parts) -> Round:
    ticker, session = ticker_of(life, parts), Session(workspace=life.workspace)

    def one_round() -> None:
        for mark in (life.mark(), life.mark()):
            parts.jobs.add(parts.jobs.draft("in 1m", f"Report on {mark}", session, target="wire:ana"))
            life.tell("job", mark)
        life.minutes += 1
        ticker.tick()
        ticker.wait(300)

    return one_round


def open_gateway(life: Life, parts: Parts) -> tuple[Gateway, Wire]:
    wire = Wire(life.tell)
    server = Gateway(parts.agent, life.home, [wire.plug], life.workspace)
    server.people.admit("wire:ana", "owner")
    return parts.agent.cleanup.enter_context(server), wire


def gateway(life: Life, parts: Parts) -> Round:
    _, wire = open_gateway(life, parts)

    def one_round() -> None:
        for sender, words in (("ana", "Read the notes about {}"), ("ben", "Hello {}"), ("ana", "Hello {}")):
            wire.say(sender, mark := life.mark(), words.format(mark))
        for _ in range(3):
            wire.answered.acquire()

    return one_round


WORK = {work.__name__: work for work in (chat, review, curator, cron, gateway)}
