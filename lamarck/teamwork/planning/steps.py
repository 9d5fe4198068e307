"""A list of steps, each of which may have to wait for others.

"Ready" is never stored. It is worked out from the steps every time, so it cannot go stale and the model
cannot be wrong about it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Literal

from lamarck.core.errors import LamarckError

State = Literal["todo", "doing", "done", "failed", "skipped"]
BOXES: dict[State, str] = {"todo": "[ ]", "doing": "[>]", "done": "[x]", "failed": "[!]", "skipped": "[-]"}
MAX_TEXT_CHARS = 200


@dataclass(frozen=True)
class TodoStep:
    id: int
    text: str
    after: Sequence[int] = ()  # the steps that must be done first
    state: State = "todo"
    written_at: int = 0  # the position in the conversation of the message that its words came from

    @property
    def is_open(self) -> bool:
        return self.state in ("todo", "doing")


def check(steps: Sequence[TodoStep], limit: int) -> None:
    """Refuse a list that could never be finished."""
    if len(steps) > limit:
        raise LamarckError(f"A list holds at most {limit} steps (planning.max_steps). Make them larger.")
    needs = {step.id: step.after for step in steps}
    for step in steps:
        if unknown := [other for other in step.after if other not in needs]:
            raise LamarckError(f"Step {step.id} comes after step {unknown[0]}, and there is no such step.")
    try:
        TopologicalSorter(needs).prepare()
    except CycleError as error:
        circle = " -> ".join(map(str, error.args[1]))
        raise LamarckError(f"Steps cannot wait in a circle: {circle}. Take one out of an `after`.") from None


def waits_for(step: TodoStep, steps: Sequence[TodoStep]) -> list[int]:
    return [other.id for other in steps if other.id in step.after and other.state != "done"]


def ready(steps: Sequence[TodoStep]) -> list[TodoStep]:
    return [step for step in steps if step.state == "todo" and not waits_for(step, steps)]


def in_order(steps: Sequence[TodoStep]) -> list[TodoStep]:
    """By id, but none before a step that it waits for."""
    waiting, ordered = {step.id: step for step in steps}, []
    while waiting:
        ordered.append(waiting.pop(min(n for n, step in waiting.items() if not waiting.keys() & step.after)))
    return ordered


def line(step: TodoStep, steps: Sequence[TodoStep]) -> str:
    waiting = waits_for(step, steps) if step.is_open else []
    return f"{BOXES[step.state]} {step.id}. {step.text}" + f" (after {numbers(waiting)})" * bool(waiting)


def checklist(steps: Sequence[TodoStep]) -> str:
    return "\n".join(line(step, steps) for step in steps)


def progress(steps: Sequence[TodoStep]) -> str:
    now = [step.id for step in ready(steps)]
    done = sum(step.state == "done" for step in steps)
    return f"{done} of {len(steps)} done." + f" Ready: {numbers(now)}." * bool(now)


def numbers(ids: Sequence[int]) -> str:
    return ", ".join(map(str, ids))
