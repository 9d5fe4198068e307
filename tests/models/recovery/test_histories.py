"""Whatever goes wrong, and in whatever order, the conversation stays one that every provider accepts.

The SDKs, sockets, database and compaction are real. The providers are strict local fakes with scripted words.
"""

import random
from collections import Counter
from contextlib import ExitStack, suppress
from dataclasses import replace

import pytest

from lamarck.context import compaction, summary
from lamarck.core.agent import Agent
from lamarck.core.errors import LamarckError
from lamarck.core.messages import AssistantMessage, ToolCall
from lamarck.core.session import Session
from lamarck.core.stages import ModelStage, RunStage
from lamarck.core.tools import Tool
from lamarck.models.recovery import recovery
from lamarck.storage import saving
from lamarck.storage.home import Home
from tests.fakes import FakeProvider
from tests.support.providers import PROVIDERS, ignore, model_for

SEEDS, TURNS = 12, 8


class Killed(BaseException):
    """Raised at every write to the transcript from some moment on, so nothing can tidy up after it."""


class World:
    def __init__(self, fakes, models, folder, seed):
        self.fakes, self.models, self.folder = fakes, models, folder
        self.random = random.Random(seed)
        self.told, self.stops, self.ran = [], Counter(), []
        self.cancel_in = self.die_in = None  # counted in events, and in writes to the transcript
        self.home = None
        self.restart()

    def restart(self):
        """A new process, which knows only what is on disk, and may prefer another provider."""
        if self.home:
            self.home.close()
        self.home, self.session = Home(self.folder, environ={}), Session(id="s", workspace=self.folder)
        first, *others = self.random.sample(self.models, 3)
        self.agent = Agent(first, max_steps=4, listeners=[self.hear])
        self.agent.add_tool(Tool.from_function(self.look, "read"))
        self.store = saving.install(self.agent, self.home)
        self.agent.wrap(RunStage.PRIVACY, self.mortal)
        self.compactor = compaction.install(self.agent, self.store)
        recovery.install(
            self.agent, self.home, self.compactor.compact, fallbacks=others, wait=lambda *_: None
        )

    def look(self, at: str) -> str:
        """Look at something."""
        self.ran.append(at)
        return "Nothing to see. " * 40

    def script(self, request):
        if not request.tools:
            return "A summary."
        stop = self.random.choice(["end"] * 5 + ["length", "cut"])
        calls = (ToolCall("c", "look", f'{{"at": "{stop}"}}'),) * self.random.choice([0, 1, 1, 2])
        return AssistantMessage(self.random.choice(["", f"Well, {self.random.random()}. "]), calls, stop)

    def hear(self, event):
        if event.kind == "agent" and event.text:
            self.told.append(event.text)
        if self.cancel_in is not None and event.phase != "update":
            self.cancel_in -= 1
            if self.cancel_in == 0:
                self.session.cancel.set()

    def mortal(self, message, session, run):
        write = session.record

        def record(message):
            if self.die_in == 0:
                raise Killed
            self.die_in = self.die_in and self.die_in - 1
            write(message)

        session.record = record
        return run(message, session)

    def turn(self):
        chance, pick = self.random.random, self.random.randrange
        for fake in self.fakes:
            fake.mend()
            fake.down = self.random.choice([None] * 4 + [503, 402])
            fake.window = self.random.choice([None, None, 900])
            if chance() < 0.3:
                fake.cut(pick(1, 10), drop=chance() < 0.5)
        self.cancel_in = pick(2, 14) if chance() < 0.25 else None
        self.die_in = pick(1, 5) if chance() < 0.25 else None
        try:
            self.stops[self.agent.run("Have a look around. " * pick(1, 30), self.session).stop] += 1
        except LamarckError:
            self.stops["failed"] += 1
        except Killed:
            self.stops["killed"] += 1
            self.restart()
        self.cancel_in = self.die_in = None
        if chance() < 0.2:
            with suppress(LamarckError):
                self.compactor.command("", self.session)

    def offer_to_all(self):
        """Send each provider what the next turn would send it. A fake raises if it objects."""

        def offer(request, session, ask):
            view = self.compactor.visible(session)
            for fake, model in zip(self.fakes, self.models, strict=True):
                fake.mend()
                model(view, ignore)
            return AssistantMessage("Still here.")

        asking = replace(self.agent)
        asking.wrap(ModelStage.ANSWER, offer)
        asking.run("Are you there?", self.session)


@pytest.fixture(scope="module")
def providers():
    with ExitStack() as stack:
        scripts = []
        fakes = [stack.enter_context(FakeProvider(name, lambda r: scripts[-1](r))) for name in PROVIDERS]
        yield fakes, scripts


def test_any_mix_of_compaction_cancel_crash_and_fallback_leaves_a_history_that_all_accept(
    providers, tmp_path
):
    fakes, scripts = providers
    models, told, stops = [model_for(fake) for fake in fakes], [], Counter()
    for seed in range(SEEDS):
        world = World(fakes, models, tmp_path / str(seed), seed)
        scripts.append(world.script)
        for number in range(TURNS):
            world.turn()
            if number % 4 == 3:
                world.offer_to_all()
            assert [fake.rejected for fake in fakes] == [[], [], []], f"seed {seed}, turn {number}"
        assert [stored.message for stored in world.store.conversation("s")] == world.session.messages
        assert set(world.ran) <= {"end"}, f"seed {seed} ran a call that was cut"
        world.home.close()
        told, stops = told + world.told, stops + world.stops
    # Or the seeds could drift to where nothing goes wrong, and the test would still pass.
    assert all(stops[stop] >= 3 for stop in ("end", "cancelled", "killed")), stops
    for words in ("Compacted", "Switching", "too long", "broke off", "for the rest", "smaller ones"):
        assert sum(words in line for line in told) >= 3, words


@pytest.mark.parametrize("provider", PROVIDERS)
def test_an_overflow_is_answered_by_compacting_and_the_summary_outlasts_an_outage(provider, home):
    with FakeProvider(
        provider, lambda request: "Hi" if request.system != summary.SYSTEM else "Sheep."
    ) as fake:
        agent = Agent(model_for(fake))
        compactor = compaction.install(agent, saving.install(agent, home))
        recovery.install(agent, home, compactor.compact, wait=lambda *_: None)
        session = Session()
        for _ in range(4):
            agent.run("baa " * 300, session)
        fake.window, sent = fake.sizes[-1] // 4, len(fake.bodies)
        compactor.before.append(lambda session: fake.fail(503))
        assert agent.run("baa " * 300, session).text == "Hi"
    assert "Sheep." in fake.requests[-1].messages[0].text and fake.rejected == []
    assert len(fake.bodies) - sent == 4  # too long; the summary, twice; the answer
    assert len(session.messages) == 10
