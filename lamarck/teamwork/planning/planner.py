"""Plan mode: look, draft, ask, and only then act.

The planner wraps a run. Until the user says yes it also stands in the gate and lets through only reads, and
tests in a read-only sandbox, so "change nothing yet" does not depend on the model's obedience. Everything
that it says to the model is a harness message, from which the review learns nothing.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial

from pydantic import Field

from lamarck.context.compaction import Compactor
from lamarck.core.agent import Agent, Result, SlashCommand
from lamarck.core.errors import Cancelled, LamarckError, Refused
from lamarck.core.messages import AssistantMessage, Json, UserMessage
from lamarck.core.session import Approval, Session, started_by
from lamarck.core.stages import RunStage
from lamarck.core.tools import Tool
from lamarck.guard.permissions.permissions import Permissions, Tier
from lamarck.insights import traces
from lamarck.storage.config import Settings
from lamarck.storage.database import Database
from lamarck.storage.home import Home
from lamarck.teamwork.planning import plans, reminder, todo
from lamarck.teamwork.planning.plans import Planned
from lamarck.teamwork.planning.runner import PlanRunner, Run, as_block
from lamarck.teamwork.planning.todo import Todos
from lamarck.teamwork.subagents.children import DELEGATE

MIGRATIONS = [["CREATE TABLE plan_modes (session TEXT PRIMARY KEY, is_on INTEGER NOT NULL)"]]
LOOK = (
    "[Plan mode, for the next message only. Change nothing: read what you need, and run tests if that helps "
    "(the workspace is read-only). Then outline the steps in a few lines: edits in words, and the exact "
    "shell command for a step that is one. The user will be asked to approve them.]"
)
NOT_YET = "Plan mode: nothing may change before the user approves. Put this in your outline as a step."
NOT_IN_BACKGROUND = "Plan mode: no subagent may outlast your outline. Leave `background` out."
PROPOSED = "[This plan was drafted. It is not approved yet.]\n{plan}"
NO_MORE = "End here, and leave out the remaining steps."
OVER = "[The plan is over. A summary follows.]"
NOBODY = "The plan was not run: there is nobody to ask. Use a terminal, or approve everything with --yes."
DECLINED = "The plan was declined, and nothing was run. Say what should be different."
REVISED = "The model has revised the rest of the plan"
REVISION_DECLINED = "That was declined. Say what should be different."
HOPELESS = "The plan was not run, because a step would be refused. Say what to do instead."
CANCELLED = "Cancelled. /todo shows how far it got."

# Given what the user typed: the steps for a job that the rule knows, or None to leave it to the model.
Rule = Callable[[str, Session], Sequence[Planned] | None]


class PlanSettings(Settings):
    table = "planning"
    max_steps: int = Field(20, ge=1, le=100, description="The most steps in a plan or a todo list.")
    max_rounds: int = Field(
        20, ge=1, description="The most rounds of tool calls that the `reminder` tool may set."
    )


class Planner:
    def __init__(self, agent: Agent, home: Home, todos: Todos, permissions: Permissions) -> None:
        self.agent = agent
        self.home = home
        self.todos = todos
        self.permissions = permissions
        self.rules: list[Rule] = []
        self.on_failure: list[Callable[[str], object]] = []  # each is told why a plan did not finish
        self._by_default = False  # the mode of a conversation in which nobody has typed /plan on or off
        self._drafting: set[str] = set()  # conversations, as below
        self._once: set[str] = set()  # in the middle of `/plan TASK`

    @cached_property
    def db(self) -> Database:
        self.home.db.migrate("planning", MIGRATIONS)
        return self.home.db

    def __call__(self, message: UserMessage, session: Session, run: Run) -> Result:
        if started_by(session) or not self.is_on(session):
            return run(message, session)
        self._drafting.add(session.id)
        try:
            steps, outline = self._draft(message, session, run)
        finally:
            self._drafting.discard(session.id)
        if not steps:  # it was only a question, or the outline is unfinished
            return outline
        summary = self._carry_out(steps, session, run)
        if words := _unread_words(session):  # typed at a question, in place of a yes
            session.add(UserMessage(f"{OVER}\n{summary}", "harness"))
            return self(words, session, run)
        return self._conclude(summary, session)

    def only_reads_while_drafting(self, tool: Tool, arguments: Json, session: Session) -> None:
        """A gate. It binds any subagent that the drafting model starts, too."""
        if not self.is_drafting(session):
            return
        if tool.effect_of(arguments, session) != "read":
            verdict = self.permissions.here(self.permissions.judge(tool, arguments, session), session)
            if verdict.tier != Tier.SANDBOX:
                raise Refused(NOT_YET)
        if tool.spec.name == DELEGATE and arguments.get("background"):
            raise Refused(NOT_IN_BACKGROUND)  # it would still be at work when this gate opens

    def is_drafting(self, session: Session) -> bool:
        return (started_by(session) or session.id) in self._drafting

    def is_on(self, session: Session) -> bool:
        rows = self.db.run("SELECT is_on FROM plan_modes WHERE session = ?", session.id)
        return session.id in self._once or (bool(rows[0][0]) if rows else self._by_default)

    def turn_on_everywhere(self, session: Session) -> None:
        """For new conversations too, and for this one even if it was once switched off."""
        self._by_default = True
        if not self.is_on(session):
            self.command("on", session)

    def command(self, argument: str, session: Session) -> str:
        task = argument.strip()
        if task.lower() not in ("", "on", "off"):
            self._once.add(session.id)
            try:
                result = self.agent.run(task, session)
            finally:
                self._once.discard(session.id)
            unfinished = CANCELLED if result.stop == "cancelled" else f"No plan was made ({result.stop})."
            return result.text if result.stop == "end" else unfinished
        on = task.lower() == "on" if task else not self.is_on(session)
        self.db.run("INSERT OR REPLACE INTO plan_modes VALUES (?, ?)", session.id, on)
        return "Plan mode is on: nothing changes until you approve a plan." if on else "Plan mode is off."

    def _draft(self, message: UserMessage, session: Session, run: Run) -> tuple[Sequence[Planned], Result]:
        for rule in self.rules if message.source == "human" else ():
            if steps := rule(message.text, session):
                steps = [replace(step, by_rule=True) for step in steps]
                # A run of no steps puts the message in the conversation, and asks no model.
                return steps, replace(self.agent, wrappers=(), max_steps=0).run(message, session)
        session.inbox.put(UserMessage(LOOK, "harness"))
        outline = run(message, session)
        if outline.stop != "end":
            return [], outline
        return plans.draft(self.agent, message.text, outline.text, self.todos.limit, session), outline

    def _carry_out(self, steps: Sequence[Planned], session: Session, run: Run) -> str:
        if len(steps) > self.todos.limit:
            raise LamarckError(
                f"The plan has {len(steps)} steps, and planning.max_steps is {self.todos.limit}. "
                "Nothing was run. Ask for less at a time."
            )
        steps = [replace(step, text=self.todos.wording(step.text)) for step in steps]
        if objection := self._propose(session, steps):
            traces.label(self.agent, session, outcome="not_run")
            return objection
        runner = PlanRunner(self.agent, self.todos, session, run, partial(self._propose, session))
        runner.carry_out(steps)
        if runner.failure:
            traces.label(self.agent, session, outcome="failed")
            self._failed(f"The plan stopped at step {len(runner.reports)}.")
        return runner.summary()

    def _propose(self, session: Session, steps: Sequence[Planned], first: int = 1) -> str:
        """Why these steps may not run. They are a revision if they do not begin at 1."""
        marks = [plans.mark(step, self.agent, self.permissions, session) for step in steps]
        shown = plans.as_text(steps, marks, first) or NO_MORE
        session.add(UserMessage(PROPOSED.format(plan=shown), "harness"))
        if any(mark.level == "refused" for mark in marks):
            self._failed("The plan could not be run.")
            return f"{HOPELESS}\n\n{as_block([shown])}"
        return _objection(shown, session, is_revision=first > 1)

    def _failed(self, why: str) -> None:
        for tell in self.on_failure:
            tell(why)

    def _conclude(self, text: str, session: Session) -> Result:
        """The answer to this turn is ours, and reaches the transcript and the screen as a model's would."""
        session.add(UserMessage(OVER, "harness"))
        session.add(answer := AssistantMessage(text))
        if session.id not in self._once:  # a slash command's caller shows what it returns
            with self.agent.span("message", session) as span:
                span.update(text)
                span.message = answer
        return Result(text, "end", session)


def _unread_words(session: Session) -> UserMessage | None:
    """The person's next message in the inbox. What stands before it joins the conversation."""
    while not session.inbox.empty():
        if (message := session.inbox.get()).source == "human":
            return message
        session.add(message)
    return None


def _objection(plan: str, session: Session, *, is_revision: bool) -> str:
    """Why the plan may not run. Only a yes leaves this empty."""
    if session.cancel.is_set():
        raise Cancelled
    if session.approver is None:
        return f"{NOBODY}\n\n{as_block([plan])}"
    try:
        if session.approver(Approval("plan", plan, REVISED * is_revision)):
            return ""
        return REVISION_DECLINED if is_revision else DECLINED
    except Refused as error:  # in a chat: no answer in time, or too long to show
        return f"The plan was not run. {error}\n\n{as_block([plan])}"


def install(agent: Agent, home: Home, compactor: Compactor, permissions: Permissions) -> Planner:
    settings = home.settings(PlanSettings)
    reminder.install(agent, settings.max_rounds)
    planner = Planner(agent, home, todo.install(agent, compactor, settings.max_steps), permissions)
    agent.wrap(RunStage.DRIVE, planner)
    agent.mechanisms[Planner] = planner
    agent.limits.append(planner.only_reads_while_drafting)
    permissions.only_looking.append(planner.is_drafting)
    agent.commands["plan"] = SlashCommand("plan a task before doing it; or on, or off", planner.command)
    return planner
