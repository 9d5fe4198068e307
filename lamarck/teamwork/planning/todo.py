"""The `todo` tool: one list for each conversation, kept where the model cannot lose it.

The list is a row in the database, and every result is the whole of it. When a summary takes the place of
those results, code writes the open steps under the summary.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import cached_property
from typing import Annotated, get_args

from pydantic import BaseModel, ConfigDict, Field

from lamarck.context.compaction import Compactor
from lamarck.core.agent import Agent, SlashCommand
from lamarck.core.errors import LamarckError
from lamarck.core.messages import Json, UserMessage
from lamarck.core.session import Session
from lamarck.core.tools import Tool
from lamarck.guard.secrets import mask_speech
from lamarck.storage.database import Database
from lamarck.teamwork.planning import steps as graph
from lamarck.teamwork.planning.steps import MAX_TEXT_CHARS, State, TodoStep

MIGRATIONS = [["CREATE TABLE todo_lists (session TEXT PRIMARY KEY, steps TEXT NOT NULL)"]]
EMPTY = "The list is empty."
CARRIED_OVER = "[The open steps of your todo list. {progress}]"
# Written by hand: what pydantic generates is twice the size, and this goes out with every request.
STEP_SCHEMA: Json = {
    "type": "object",
    "properties": {
        "id": {"type": "integer"},
        "text": {"type": "string"},
        "after": {"type": "array", "items": {"type": "integer"}},
        "state": {"type": "string", "enum": list(get_args(State))},
    },
}
SCHEMA: Json = {"type": "object", "properties": {"steps": {"type": "array", "items": STEP_SCHEMA}}}

Id = Annotated[int, Field(ge=0, le=999)]


class StepUpdate(BaseModel):
    """What a call says about one step. Whatever it leaves out stays as it was."""

    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)
    id: Id
    text: str | None = Field(None, max_length=MAX_TEXT_CHARS)
    after: list[Id] | None = None
    state: State | None = None


class Todos:
    def __init__(self, agent: Agent, compactor: Compactor, limit: int) -> None:
        self.agent = agent
        self.compactor = compactor
        self.limit = limit
        self._held: dict[str, int] = {}  # by conversation: the step of an approved plan that is running

    @cached_property
    def db(self) -> Database:
        self.compactor.transcripts.db.migrate("todo", MIGRATIONS)
        return self.compactor.transcripts.db

    def todo(self, session: Session, steps: Sequence[StepUpdate] = ()) -> str:
        """Track work of 3+ steps. Updates by id; after: ids to finish first.
        For long work, also find_tools "reminder"."""
        before = self.load(session)
        after = self._merged(before, steps, session)
        if session.id in self._held:
            _keep_to_the_plan(before, after, self._held[session.id])
        graph.check(after, self.limit)
        for step in after:
            begun = step.state in ("doing", "done") and step not in before
            if begun and (waiting := graph.waits_for(step, after)):
                raise LamarckError(f"Step {step.id} must wait for {graph.numbers(waiting)}. Nothing changed.")
        self.save(after, session)
        return self.describe(session)

    def load(self, session: Session) -> list[TodoStep]:
        rows = self.db.run("SELECT steps FROM todo_lists WHERE session = ?", session.id)
        steps = [TodoStep(**fields) for row in rows for fields in json.loads(row[0])]
        forgotten = self._forgotten(session) if steps else set()
        return [replace(s, text="(forgotten)") if s.written_at in forgotten else s for s in steps]

    def save(self, steps: Sequence[TodoStep], session: Session) -> None:
        """Store the list, and show it to whoever is watching."""
        stored = json.dumps([asdict(step) for step in steps])
        self.db.run("INSERT OR REPLACE INTO todo_lists VALUES (?, ?)", session.id, stored)
        with self.agent.span("turn", session, "todo") as span:
            span.update(graph.checklist(steps))

    def describe(self, session: Session) -> str:
        steps = self.load(session)
        return f"{graph.progress(steps)}\n{graph.checklist(steps)}" if steps else EMPTY

    def carried_over(self, session: Session) -> str:
        """Finished steps are only counted. Spelt out, they read like work to be done."""
        steps = self.load(session)
        lines = [graph.line(step, steps) for step in steps if step.is_open]
        return "\n".join([CARRIED_OVER.format(progress=graph.progress(steps)), *lines]) if lines else ""

    def wording(self, text: str) -> str:
        """On one line, so that a step cannot pose as two, and without secrets."""
        return " ".join(mask_speech(text, self.compactor.secrets).split())

    @contextmanager
    def held_to(self, step: int, session: Session) -> Iterator[None]:
        """Within the block, the model can report on that step and change only those after it."""
        self._held[session.id] = step
        try:
            yield
        finally:
            del self._held[session.id]

    def _merged(
        self, steps: list[TodoStep], changes: Sequence[StepUpdate], session: Session
    ) -> list[TodoStep]:
        by_id = {step.id: step for step in steps}
        reworded = {c.id for c in changes if c.text and self._is_new(c.text, by_id.get(c.id))}
        if steps and steps[0].id in reworded and not any(step.is_open for step in steps):
            by_id = {}  # a new first step on a finished list starts the next list
        for change in changes:
            if change.text and self._is_new(change.text, by_id.get(change.id)):
                text = self.wording(change.text)
                by_id[change.id] = TodoStep(change.id, text, [], written_at=len(session.messages) - 1)
            elif change.id not in by_id:
                raise LamarckError(f"There is no step {change.id}. To add it, give it a text.")
            given = change.model_dump(include={"after", "state"}, exclude_none=True)
            by_id[change.id] = replace(by_id[change.id], **given)
        return sorted(by_id.values(), key=lambda step: step.id)

    def _is_new(self, text: str, step: TodoStep | None) -> bool:
        """Other words make another step, which must not inherit the old one's tick."""
        return step is None or self.wording(text) != step.text

    def _forgotten(self, session: Session) -> set[int]:
        """What the user had us forget, but for the turn in progress, which has to be finished."""
        said = [
            n for n, m in enumerate(session.messages) if isinstance(m, UserMessage) and m.source == "human"
        ]
        return {position for position in self.compactor.withheld(session) if said and position < said[-1]}


def _keep_to_the_plan(before: list[TodoStep], after: list[TodoStep], running: int) -> None:
    def settled(steps: list[TodoStep]) -> list[TodoStep]:
        return [replace(s, state="doing") if s.id == running else s for s in steps if s.id <= running]

    if settled(before) != settled(after):
        raise LamarckError(f"You can set the state of step {running}, and change only the steps after it.")


def install(agent: Agent, compactor: Compactor, limit: int) -> Todos:
    todos = Todos(agent, compactor, limit)
    # It touches nothing outside its own conversation, so to the gate it is a read.
    tool = Tool.from_function(todos.todo, "read")
    agent.add_tool(replace(tool, spec=replace(tool.spec, parameters=SCHEMA)))
    agent.commands["todo"] = SlashCommand("show the todo list", lambda _, session: todos.describe(session))
    compactor.carried_over.append(lambda session, covers, budget: todos.carried_over(session))
    return todos
