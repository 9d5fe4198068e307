"""One child: the agent we already have, with an empty conversation and no more rights than its parent.

Nothing here checks a permission. A child gets its parent's gate and wrappers, and a session with the same
speaker, so whatever would stop the parent stops it. Taking tools away is all that is left to do.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace

from lamarck.core.agent import Agent
from lamarck.core.errors import LamarckError
from lamarck.core.events import Event, Listener, notify
from lamarck.core.messages import AssistantMessage, UserMessage
from lamarck.core.session import Session
from lamarck.core.tools import Tool
from lamarck.teamwork.subagents.submit import SUBMIT, Submission
from lamarck.teamwork.subagents.tasks import Ending, Report, Task, call_summary, last_words

DELEGATE = "delegate_task"
# These speak in the user's name, or outlast the task. So do all tools whose effect is "learn".
KEPT_BACK = ("cron", "message")
ROLE = (
    "You are a subagent, given one task by another agent. Nobody can answer questions. Do the task, then "
    "call submit. If you could not do it, say so: never submit a guess as a fact."
)
NUDGE = "[That was not accepted: {problem}. End the task by calling submit.]"


@dataclass(frozen=True)
class Member:
    """An agent's place in a team. The one that talks to the user has depth 0."""

    agent: Agent
    depth: int
    may_use: Callable[[Tool], bool]


def leader(agent: Agent, session: Session) -> Member:
    """A conversation may have been started with fewer tools than the agent has."""
    offered = {spec.name for spec in session.prefix.tools} if session.prefix else None
    return Member(agent, 0, lambda tool: offered is None or not tool.listed or tool.spec.name in offered)


def make_subagent(root: Agent, parent: Member, task: Task, *, may_delegate: bool) -> Member:
    def may_use(tool: Tool) -> bool:
        name = tool.spec.name
        if not parent.may_use(tool) or tool.effect == "learn" or name in KEPT_BACK:
            return False
        if name == DELEGATE:
            return may_delegate
        return task.tools is None or name in task.tools or name == "read_result"

    child = root.child([name for name, tool in root.tools.items() if may_use(tool)])
    for name in sorted(set(task.tools or ()) - {SUBMIT, DELEGATE}):
        if not ((tool := root.tools.get(name)) and may_use(tool)):
            raise LamarckError(f"A subagent cannot have the tool {name[:80]!r}. {_choices(root, parent)}")
        child.add_tool(replace(tool, listed=True))
    child.model = task.model or parent.agent.model
    child.sections = root.sections | {"role": lambda session: f"{ROLE}\n{task.instructions}".strip()}
    if "skill" not in child.tools:
        child.sections.pop("skills", None)
    return Member(child, parent.depth + 1, may_use)


def _choices(root: Agent, parent: Member) -> str:
    most = make_subagent(root, parent, Task(""), may_delegate=False).agent.tools
    return f"Choose from: {', '.join(name for name, tool in most.items() if tool.listed) or 'none'}."


def relay(listeners: list[Listener], purpose: str, floor: AbstractContextManager[object]) -> Listener:
    """A child's words are not the answer. Its events say so, or a screen would print them as if they were."""

    def listener(event: Event) -> None:
        with floor:
            notify(listeners, replace(event, purpose=purpose) if event.purpose == "chat" else event)

    return listener


def perform(child: Agent, task: Task, session: Session, retries: int) -> Report:
    """Run a child to its end. However that goes, there is a report."""
    submission = Submission(task.schema, retries)
    submission.attach(child)
    try:
        stop, error = _until_submitted(child, task, session, submission), ""
    except LamarckError as failure:  # the provider is down, or a cap is reached
        stop, error = "error", str(failure)
    calls, failed = call_summary(session.messages, ignore=SUBMIT)
    if submission.accepted:
        return Report("done", result=submission.value, calls=calls, failed=failed)
    if stop == "invalid":
        error = submission.problems[-1]
    partial = last_words(session.messages, SUBMIT)
    return Report(stop, partial=partial, error=error, calls=calls, failed=failed)


def _until_submitted(child: Agent, task: Task, session: Session, submission: Submission) -> Ending:
    # The goal was written by a model. As a human's message, it could teach a preference.
    message = UserMessage(task.goal, "harness")
    while True:
        before = len(session.messages)
        result = child.run(message, session)
        if not submission.is_over:
            if result.stop != "end":
                return result.stop
            if task.schema is None:  # any answer will do, so there is no need to ask for it again
                submission.offer({"result": result.text})
            else:
                submission.problems.append("submit was not called")
        if submission.is_over:
            return "done" if submission.accepted else "invalid"
        child.max_steps -= sum(isinstance(m, AssistantMessage) for m in session.messages[before:])
        message = UserMessage(NUDGE.format(problem=submission.problems[-1]), "harness")
