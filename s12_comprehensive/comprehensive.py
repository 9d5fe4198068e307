"""Chapter 12: chapters 1 to 11 in one agent, installed in an order that is declared and checked."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import terminal
from llm import Message, Model, ModelError, Request
from s01_agent_loop import agent_loop
from s01_agent_loop.agent_loop import Agent, Session
from s02_background_review import background_review
from s03_skills import skills
from s04_memory_system import memory_system
from s05_skill_lifecycle import skill_lifecycle
from s06_skill_creation import skill_creation
from s07_curator_state import curator_state
from s08_curator_llm import curator_llm
from s09_context_management import context_management
from s10_insights import insights
from s11_error_recovery import error_recovery
from s12_comprehensive import stand_in

# --- 1. The parts ---

Parts = dict[str, Callable[[Agent], None]]

PARTS: Parts = {
    "review": background_review.install,
    "skills": skills.install,
    "memory": memory_system.install,
    "lifecycle": skill_lifecycle.install,
    "creation": skill_creation.install,
    "curator": curator_state.install,
    "merging": curator_llm.install,
    "compaction": context_management.install,
    "ledger": insights.install,
    "recovery": error_recovery.install,
}

# --- 2. The rules of order ---


class Rule(NamedTuple):
    first: str  # it is installed first, so its wrappers are further out
    then: str
    why: str


RULES = [
    Rule("recovery", "compaction", "a retry must send the shorter conversation"),
    Rule("recovery", "ledger", "the ledger must count every attempt"),
    Rule("compaction", "ledger", "the ledger must count what is really sent"),
    Rule("skills", "lifecycle", "it replaces the catalogue of skills"),
    Rule("skills", "creation", "it replaces the step that learns a skill"),
    Rule("lifecycle", "creation", "after an answer the inner one acts first: patch, then count failures"),
    Rule("curator", "merging", "it extends /curator"),
]


def in_order(names: Sequence[str], rules: Sequence[Rule]) -> list[str]:
    """The names in an order that obeys every rule. Where no rule decides, the earliest name goes next."""
    if unknown := {name for rule in rules for name in (rule.first, rule.then)} - set(names):
        raise ValueError(f"A rule names a part that is not there: {', '.join(sorted(unknown))}.")
    order: list[str] = []
    while waiting := [name for name in names if name not in order]:
        blocked = {rule.then for rule in rules if rule.first in waiting}
        if not (ready := [name for name in waiting if name not in blocked]):
            raise ValueError(f"The rules contradict each other about some of: {', '.join(waiting)}.")
        order.append(ready[0])
    return order


# --- 3. Install the parts, and note what each one added ---

WRAPPERS = ("around_run", "around_model", "around_tool")


def assemble(home: Path, model: Model, parts: Parts, rules: Sequence[Rule]) -> Agent:
    agent = agent_loop.build(home, model)
    added_by: list[tuple[object, str]] = [(wrapper, "transcript") for wrapper in agent.around_run]
    for name in in_order(list(parts), rules):
        parts[name](agent)
        added_by += [(wrapper, name) for place in WRAPPERS for wrapper in getattr(agent, place)]

    def owner(wrapper: object) -> str:
        """The first part after whose install it was there."""
        return next((name for seen, name in added_by if seen is wrapper), "?")

    def layers(argument: str, session: Session) -> str:
        rows = [f"{place:13} {' > '.join(map(owner, getattr(agent, place)))}" for place in WRAPPERS]
        return "\n".join([*rows, f"{'tools':13} {' '.join(agent.tools)}"])

    agent.commands["layers"] = layers
    return agent


def build(home: Path, model: Model) -> Agent:
    return assemble(home, model, PARTS, RULES)


# --- The experiment ---

TASK = "Show me a Python function that parses dates."
CORRECTION = "Stop using camelCase in Python files — I always use snake_case."
SUGGESTIONS = [TASK, CORRECTION, "/insights"]
prepare = skills.prepare


def outage(stage: terminal.Stage, rules: Sequence[Rule], home: Path) -> tuple[int, int]:
    """How many requests one question took, and how many the ledger has."""
    attempts: list[Request] = []

    def send(request: Request) -> Message:
        attempts.append(request)
        if len(attempts) <= 2:
            raise ModelError("Service unavailable", 503)
        return stage.model.send(request)

    def recipe(home: Path, model: Model) -> Agent:
        no_waiting = error_recovery.Recovery(sleep=lambda seconds: None, chance=lambda: 0)
        parts = PARTS | {"recovery": partial(error_recovery.install, given=no_waiting)}
        return assemble(home, replace(model, send=send), parts, rules)

    with stage.start(recipe, home) as agent:
        stage.note("we make the next two requests fail")
        stage.say(agent, "Say hello.")
        sent = sum(request.purpose == "chat" for request in attempts)
        counted = sum(row.calls for row in insights.totals(agent, "purpose") if row.name == "chat")
    stage.note(f"requests sent for that answer: {sent}; in the ledger: {counted}")
    return sent, counted


def experiment(stage: terminal.Stage) -> None:
    prepare(stage.home, stage.workspace)
    commands = [f"bash {{'command': {command!r}}}" for command in (skills.PLAIN, skills.FIXED)]

    stage.part("Installed in the order of the chapters")
    outage(stage, [], stage.root / "unordered")

    stage.part("Installed by the rules")
    outage(stage, RULES, stage.root / "ordered")
    with stage.start(build) as agent:
        stage.say(agent, "/layers")

        stage.part("A correction")
        session = stage.session(agent)
        stage.say(agent, TASK, session)
        stage.say(agent, CORRECTION, session)
    stage.note("restart")
    with stage.start(build) as agent:
        stage.say(agent, "Show me a Python function that counts words.")

        stage.part("A mistake that is made once")
        stage.say(agent, skills.TASK, stage.session(agent, allow=commands))
    stage.note("restart")
    with stage.start(build) as agent:
        stage.say(agent, skills.TASK, stage.session(agent, allow=commands))

    stage.part("Ninety days later")
    stage.now += timedelta(days=90)
    with stage.start(build) as agent:
        stage.say(agent, TASK)

        stage.part("The bill")
        stage.say(agent, "/insights 100")

        stage.part("Taking the first lesson back")
        stage.say(agent, "/learned")
        stage.say(agent, "/learned undo 1")
        stage.say(agent, TASK)


if __name__ == "__main__":
    terminal.main(build, experiment, stand_in.reply, SUGGESTIONS, prepare)
