"""The team: hand a task to a child, or several to several, and get reports back.

A child reads ten files so that its parent need read only the answer. `run` is the whole of that for Python
callers; `delegate_task` offers it to the model, in batches and in the background.
"""

import json
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial

from pydantic import Field

from lamarck.core.agent import Agent, SlashCommand, Wrapper
from lamarck.core.errors import LamarckError
from lamarck.core.messages import Json
from lamarck.core.session import Session
from lamarck.core.stages import RunStage
from lamarck.core.tools import Effect, Tool
from lamarck.guard.secrets import known_secrets
from lamarck.insights import traces
from lamarck.storage.config import Settings
from lamarck.storage.home import Home
from lamarck.teamwork.subagents.background import BackgroundTasks
from lamarck.teamwork.subagents.children import Member, leader, make_subagent, perform, relay
from lamarck.teamwork.subagents.delegate_tool import MAX_GOAL_CHARS, MAX_TASKS, Option, delegate_tool
from lamarck.teamwork.subagents.parallel import Batch
from lamarck.teamwork.subagents.submit import form_for
from lamarck.teamwork.subagents.task_log import TaskLog
from lamarck.teamwork.subagents.tasks import Report, Task

__all__ = ["Report", "Task", "Team", "TeamSettings", "install"]

TOO_DEEP = "It worked as a leaf: team.max_depth allows no deeper team."


class TeamSettings(Settings):
    table = "team"
    max_parallel: int = Field(
        3, ge=1, le=MAX_TASKS, description="Subagents of one batch that run at the same time."
    )
    max_depth: int = Field(
        1, ge=1, le=3, description="Levels of subagents. At 1, a subagent cannot delegate."
    )
    max_steps: int = Field(25, ge=1, le=1_000, description="The most model calls for one subagent's task.")
    retries: int = Field(
        4, ge=0, le=20, description="Retries when a subagent's result does not fit its schema."
    )
    max_background: int = Field(
        3, ge=0, le=20, description="Batches of subagents that one person may run in the background. 0: none."
    )


class Team:
    def __init__(self, agent: Agent, home: Home) -> None:
        self.agent = agent
        self.settings = home.settings(TeamSettings)
        self.background = BackgroundTasks(
            agent, TaskLog(home), self.settings.max_background, known_secrets(home.env)
        )
        # Around each task, on its thread. One may change the task's workspace, or add a note to the report.
        self.wrappers: list[Wrapper[Task, Report]] = []
        # Each may give a child more tools, of those that pass the test. Not for a task that names its tools.
        self.tool_sources: list[Callable[[Agent, Callable[[Tool], bool]], object]] = []
        self._options: dict[str, Option] = {}
        self._members: dict[str, Member] = {}  # the children now at work, by session id

    def run(self, task: Task, session: Session) -> Report:
        """Have one child do `task` for `session`, on this thread. Raises only if the task cannot be begun."""
        self._check(task, session)
        return self._wrapped(task, session, nullcontext())

    def run_all(self, tasks: Sequence[Task], session: Session) -> list[Report]:
        """The same for several tasks, in parallel. If one cannot be begun, none is."""
        self._check_all(tasks, session)
        return self._run_all(tasks, session)

    def add_option(self, name: str, schema: Json, effect: Effect = "read") -> None:
        """Let the model give each task one more argument, which a wrapper finds in `task.options`."""
        self._options[name] = Option(schema, effect)
        self.offer_tool()

    def offer_tool(self) -> None:
        deep = self.settings.max_depth > 1
        self.agent.add_tool(delegate_tool(self._delegate, self._options, with_roles=deep))

    def _delegate(self, tasks: list[Task], in_background: bool, session: Session) -> str:
        self._check_all(tasks, session)
        if in_background:
            return self.background.start(tasks, session, partial(self._run_all, tasks))
        reports = (
            json.dumps(report.as_json(), ensure_ascii=False) for report in self._run_all(tasks, session)
        )
        return "\n".join(reports)

    def _check_all(self, tasks: Sequence[Task], session: Session) -> None:
        if not 0 < len(tasks) <= MAX_TASKS:
            raise LamarckError(f"Give 1 to {MAX_TASKS} tasks at a time.")
        for task in tasks:
            self._check(task, session)

    def _check(self, task: Task, session: Session) -> None:
        if not 0 < len(task.goal.strip()) <= MAX_GOAL_CHARS:
            raise LamarckError(f"A goal must have 1 to {MAX_GOAL_CHARS:,} characters. Put more in a file.")
        form_for(task.schema)
        make_subagent(self.agent, self._member(session), task, may_delegate=False)

    def _run_all(self, tasks: Sequence[Task], session: Session) -> list[Report]:
        batch = Batch(session)
        return batch.run(tasks, partial(self._wrapped, floor=batch.floor), self.settings.max_parallel)

    def _wrapped(self, task: Task, session: Session, floor: AbstractContextManager[object]) -> Report:
        step: Callable[[Task, Session], Report] = partial(self._run_child, floor=floor)
        for wrapper in reversed(self.wrappers):
            step = partial(_wrap, wrapper, step)
        session = replace(session, spans=list(session.spans))  # each thread keeps its own stack
        with self.agent.span("agent", session, "delegate"):
            if (report := step(task, session)).stop != "done":
                traces.label(self.agent, session, outcome=report.stop)
            return report

    def _run_child(self, task: Task, session: Session, floor: AbstractContextManager[object]) -> Report:
        parent = self._member(session)
        leads = task.role == "orchestrator"
        has_room = parent.depth + 1 < self.settings.max_depth
        member = make_subagent(self.agent, parent, task, may_delegate=leads and has_room)
        child, its_session = member.agent, session.child()
        child.max_steps = task.max_steps or min(self.settings.max_steps, self.agent.max_steps)
        its_session.workspace = task.workspace or session.workspace
        unwatched = any(span.purpose == "background" for span in session.spans)
        child.listeners = [relay(parent.agent.listeners, "background" if unwatched else "delegate", floor)]
        for give_tools in self.tool_sources if task.tools is None else ():
            give_tools(child, member.may_use)
        self._members[its_session.id] = member
        try:
            report = perform(child, task, its_session, self.settings.retries)
        finally:
            del self._members[its_session.id]
        return replace(report, notes=[TOO_DEEP]) if leads and not has_room else report

    def _member(self, session: Session) -> Member:
        return self._members.get(session.id) or leader(self.agent, session)


def _wrap(
    wrapper: Wrapper[Task, Report], rest: Callable[[Task, Session], Report], task: Task, session: Session
) -> Report:
    return wrapper(task, session, rest)


def install(agent: Agent, home: Home) -> Team:
    team = Team(agent, home)
    team.offer_tool()
    agent.wrap(RunStage.ENRICH, team.background.around_run)
    agent.commands["tasks"] = SlashCommand("list background tasks, or stop them", team.background.command)
    agent.cleanup.callback(team.background.close)
    return team
