"""Chapter 11: find why a model call failed, then wait, compact, or switch to another model."""

import random
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Literal

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import llm
import terminal
from llm import Message, Model, ModelError, Request
from s01_agent_loop import agent_loop
from s01_agent_loop.agent_loop import Agent, Session, wrapped
from s09_context_management import context_management
from s09_context_management.context_management import compact, is_conversation
from s10_insights import insights
from s11_error_recovery import flaky_server, stand_in

# --- 1. Find the cause ---

Cause = Literal["account", "busy", "too long", "bad request"]

# The first row that fits decides: a cause, its HTTP statuses, and what providers write in the error.
CAUSES: list[tuple[Cause, set[int], str]] = [
    ("account", {401, 402, 403}, r"insufficient.(quota|balance)|credit balance|spend_limit"),
    ("busy", {429}, r"rate.limit|tokens per min"),
    ("too long", {413}, r"context.(length|size|window)|(prompt|input) is too long"),
    ("busy", {0, 408, 409, *range(500, 600)}, r"overloaded|'api_error'"),
]


def classify(error: ModelError) -> Cause:
    for cause, statuses, pattern in CAUSES:
        if error.status in statuses or re.search(pattern, str(error), re.IGNORECASE):
            return cause
    return "bad request"


def describe(model: Model, error: ModelError) -> str:
    return f"{model.name}: {classify(error)} ({error.status or 'no reply'})."


# --- 2. Decide how long to wait ---

RETRIES, COMPACTIONS, LONGEST_WAIT = 3, 2, 60


def pause_before(retry: int, error: ModelError, chance: float) -> float | None:
    """Seconds to wait before retry 1, 2, 3, or None to give up. `chance` is a random number from 0 to 1."""
    asked = float(error.retry_after or 0) if re.fullmatch(r"\d+(\.\d+)?", error.retry_after or "") else 0
    if classify(error) != "busy" or retry > RETRIES or asked > LONGEST_WAIT:
        return None
    half = 2.0 ** (retry - 1) / 2
    return max(asked, half) + chance * half


# --- 3. Try one model ---

Send = Callable[[Request], Message]


@dataclass
class Recovery:
    fallbacks: list[Model] = field(default_factory=list)
    sleep: Callable[[float], None] = time.sleep
    chance: Callable[[], float] = random.random
    resting: dict[Model, datetime] = field(default_factory=dict)  # models that failed, and until when


def ask_one(
    agent: Agent, recovery: Recovery, model: Model, send: Send, request: Request, session: Session
) -> Message:
    retries = compactions = 0
    while True:
        try:
            return send(request)
        except ModelError as error:
            if (
                classify(error) == "too long"
                and compactions < COMPACTIONS
                and is_conversation(request, session)
            ):
                compactions += 1
                agent.tell(f"{describe(model, error)} Compacting.")
                if compact(agent, session):
                    continue  # chapter 9's wrapper is further in, and will now send the shorter view
            retries += 1
            if (pause := pause_before(retries, error, recovery.chance())) is None:
                raise
            agent.tell(f"{describe(model, error)} Retry {retries} of {RETRIES} in {pause:.1f} s.")
            recovery.sleep(pause)


# --- 4. Fall back to the next model ---

REST = timedelta(minutes=5)


def ask_any(
    agent: Agent, recovery: Recovery, routes: dict[Model, Send], request: Request, session: Session
) -> Message:
    now = agent.now()
    waiting = sorted(routes, key=lambda model: recovery.resting.get(model, now) > now)  # resting ones go last
    errors: list[str] = []
    while True:
        model = waiting.pop(0)
        try:
            reply = ask_one(agent, recovery, model, routes[model], request, session)
        except ModelError as error:
            errors.append(f"{describe(model, error)} {error}")
            if classify(error) in ("busy", "account"):  # the other causes are about one request only
                recovery.resting[model] = agent.now() + REST
            our_mistake = classify(error) == "bad request" and model not in recovery.fallbacks
            if our_mistake or not waiting:
                raise ModelError("\n".join(errors), error.status, error.retry_after) from None
            agent.tell(f"{describe(model, error)} Switching to {waiting[0].name}.")
        else:
            recovery.resting.pop(model, None)
            return reply


@contextmanager
def load_fallback(recovery: Recovery) -> Iterator[None]:
    """It sees only the settings that start with FALLBACK_, so it is never sent the first model's key."""
    own = {k.removeprefix("FALLBACK_"): v for k, v in llm.settings().items() if k.startswith("FALLBACK_")}
    try:
        recovery.fallbacks = [llm.load(own)] if own else []
    except ModelError as error:
        raise ModelError(f"The fallback is not usable. With FALLBACK_ before each name: {error}") from None
    yield


# --- 5. Put the wrappers in order ---


def install(agent: Agent, given: Recovery | None = None) -> None:
    """Install it before compaction and the ledger, so that every attempt passes through both."""
    recovery = given or Recovery()

    def recover(request: Request, session: Session, proceed: Send) -> Message:
        def send_to(model: Model, request: Request) -> Message:
            """`proceed` ends at the agent's own model. This runs the same wrappers, and ends at another."""
            inner = agent.around_model[agent.around_model.index(recover) + 1 :]
            addressed: Request = insights.Addressed(**vars(request), model_name=model.name)
            return wrapped(inner, model.send, addressed, session)

        spares: dict[Model, Send] = {model: partial(send_to, model) for model in recovery.fallbacks}
        return ask_any(agent, recovery, {agent.model: proceed} | spares, request, session)

    agent.around_model.append(recover)
    if not given and not agent.model.scripted:  # a keyless run must never reach a paid model
        agent.services.append(load_fallback(recovery))


def build(home: Path, model: Model, recovery: Recovery | None = None) -> Agent:
    agent = agent_loop.build(home, model)
    install(agent, recovery)
    context_management.install(agent)
    insights.install(agent)
    flaky_server.attach(agent)  # not part of recovery: it adds /fail and /window, which cause failures
    return agent


# --- The experiment ---

HELLO = "Say hello."
SUGGESTIONS = ["/fail busy 2", HELLO, "/insights"]


def build_without_recovery(home: Path, model: Model) -> Agent:
    agent = agent_loop.build(home, model)
    flaky_server.attach(agent)
    return agent


def try_to_say(stage: terminal.Stage, agent: Agent, text: str, session: Session | None = None) -> None:
    """Like `stage.say`, but each notice is printed when it is given."""
    stage.out(f"  you      {text}")
    try:
        stage.turn(agent, text, session or stage.session(agent))
    except ModelError as error:
        stage.note(f"the turn is lost: {error}")


def experiment(stage: terminal.Stage) -> None:
    def move_the_clock(seconds: float) -> None:
        stage.now += timedelta(seconds=seconds)

    stage.part("Without recovery")
    with stage.start(build_without_recovery, stage.root / "without") as agent:
        stage.say(agent, "/fail busy 2")
        try_to_say(stage, agent, HELLO)

    spare = Model("the fallback", stage.model.send)
    recovery = Recovery([spare], move_the_clock, random.Random(11).random)
    with stage.start(partial(build, recovery=recovery)) as agent:
        stage.part("A short outage, then a rate limit")
        for line in ("/fail busy 2", HELLO, "/fail throttled 1", HELLO):
            try_to_say(stage, agent, line)

        stage.part("An empty account")
        stage.say(agent, "/fail credit 1")
        for minutes in (0, 1, 5):
            move_the_clock(60 * minutes)
            try_to_say(stage, agent, HELLO)
            with insights.ledger(agent) as db:
                (name,) = db.execute("SELECT model FROM calls ORDER BY id DESC").fetchone()
            stage.note(f"at {stage.now:%H:%M}, answered by {name}")

        stage.part("A window that is smaller than we were told")
        session = stage.session(agent)
        stage.note("six sets of minutes are pasted")
        for day in range(1, 7):
            agent.run(
                Message("human", f"Minutes of day {day}:\n```\n{context_management.MINUTES}\n```"), session
            )
        stage.say(agent, "/window 2500")
        try_to_say(stage, agent, HELLO, session)

        stage.part("What the ledger saw")
        stage.say(agent, "/insights")


if __name__ == "__main__":
    terminal.main(build, experiment, stand_in.reply, SUGGESTIONS)
