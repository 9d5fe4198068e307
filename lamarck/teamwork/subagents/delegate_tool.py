"""`delegate_task` as the model sees it.

The schema is written out by hand, because it is in every request and a generated one is twice the size.
Calling the tool does nothing that needs approval. What the children then do is judged call by call.
"""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from lamarck.core.messages import Json
from lamarck.core.session import Session
from lamarck.core.tools import Effect, Tool
from lamarck.teamwork.subagents.children import DELEGATE
from lamarck.teamwork.subagents.tasks import Task

MAX_TASKS = 10
MAX_GOAL_CHARS = 50_000
DESCRIPTION = (
    "Give tasks to subagents that work in parallel; you get only their results. Each knows only its goal. "
    "schema: JSON Schema of its result. background: report later."
)
FIELDS: Json = {
    "goal": {"type": "string"},
    "schema": {"type": "object"},
    "tools": {"type": "array", "items": {"type": "string"}},
}
ROLE = {"role": {"type": "string", "enum": ["leaf", "orchestrator"]}}


@dataclass(frozen=True)
class Option:
    """An argument that another mechanism adds to each task, and the effect of using it."""

    schema: Json
    effect: Effect


def delegate_tool(
    run: Callable[[list[Task], bool, Session], str], options: Mapping[str, Option], *, with_roles: bool
) -> Tool:
    def parameters(fields: Json, **limits: object) -> Json:
        task = {"type": "object", "properties": fields, "required": ["goal"], **limits}
        properties = {"tasks": {"type": "array", "items": task}, "background": {"type": "boolean"}}
        return {"type": "object", "properties": properties, "required": ["tasks"], **limits}

    def validate(arguments: Json) -> Json:
        return strict.validate(_as_meant(arguments))

    def call(arguments: Json, session: Session) -> str:
        return run(
            [as_task(given) for given in arguments["tasks"]], arguments.get("background", False), session
        )

    def as_task(given: Json) -> Task:
        return Task(
            f"{given['goal']}\n\n{given.get('context', '')}".strip(),
            schema=given.get("schema") or None,
            tools=given.get("tools"),
            role=given.get("role", "leaf"),
            options={name: given[name] for name in options if name in given},
        )

    def effect(arguments: Json, session: Session) -> Effect:
        used = [options[name].effect for task in arguments["tasks"] for name in options if task.get(name)]
        return next((effect for effect in used if effect != "read"), "read")

    shown = FIELDS | {name: option.schema for name, option in options.items()}
    accepted = shown | ROLE | {"context": {"type": "string"}}  # models often add it unasked
    strict = Tool.from_schema(DELEGATE, "", parameters(accepted, additionalProperties=False), call, "read")
    tool = Tool.from_schema(
        DELEGATE, DESCRIPTION, parameters(shown | ROLE if with_roles else shown), call, "execute"
    )
    return replace(tool, validate=validate, refine=effect)


def _as_meant(arguments: Json) -> Json:
    """Put right the slips that can be read in only one way. Any other is left for the schema to name."""
    arguments = _without_nulls(arguments)
    if "tasks" not in arguments and "goal" in arguments:  # one task, without the list around it
        arguments = {"background": arguments.pop("background", False), "tasks": [arguments]}
    tasks = arguments.get("tasks")
    if isinstance(tasks, str):  # the list, written out as a string
        with suppress(ValueError, RecursionError):
            tasks = json.loads(tasks)
    tasks = [tasks] if isinstance(tasks, dict) else tasks
    if not isinstance(tasks, list):
        return arguments
    tasks = [{"goal": task} if isinstance(task, str) else task for task in tasks]
    return arguments | {"tasks": [_without_nulls(task) if isinstance(task, dict) else task for task in tasks]}


def _without_nulls(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value is not None}
