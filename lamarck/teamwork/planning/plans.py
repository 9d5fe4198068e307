"""What a plan is, and how it is put to the person who must approve it.

A step is either an exact call, which code can judge and then run as written, or words, which only a model can
carry out. The model may add a warning to a step. It cannot take away one that code has given.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from textwrap import indent
from typing import Literal

from pydantic import BaseModel, Field

from lamarck.core.agent import Agent
from lamarck.core.errors import LamarckError
from lamarck.core.messages import Request, ToolCall, UserMessage
from lamarck.core.session import Session
from lamarck.core.tools import show_arguments
from lamarck.guard.permissions.permissions import Permissions, Tier
from lamarck.models.scripted import call
from lamarck.models.structured import ask_for
from lamarck.teamwork.planning.steps import MAX_TEXT_CHARS

DRAFTING = (
    "Turn the outline into a plan: the steps that are still to be done, in order, {limit} at most. "
    "If the outline gives one shell command that does a whole step, that is its `command`; otherwise null. "
    "A step is `risky` only if it is hard to undo, such as deleting data, pushing or deploying. Editing "
    "files, running tests and committing are not. `should_fail` is for a step whose goal is to see a "
    "test fail. If the outline only answers or asks a question, there are no steps."
)
MAX_QUOTED_CHARS = 6_000


@dataclass(frozen=True)
class Planned:
    text: str
    call: ToolCall | None = None  # None: the model decides how, when the time comes
    risky: bool = False  # in the opinion of whoever drafted it
    should_fail: bool = False  # its goal is to see something fail
    by_rule: bool = False  # no model drafted it, and none is called if it fails


@dataclass(frozen=True)
class StepRisk:
    level: Literal["", "asks", "risky", "refused"]
    reason: str = ""
    preview: str = ""  # what would run


class DraftStep(BaseModel):
    text: str = Field(pattern=r"\S", max_length=MAX_TEXT_CHARS)
    command: str | None = Field(max_length=2_000)
    risky: bool
    should_fail: bool = False


class DraftPlan(BaseModel):
    steps: list[DraftStep]


def draft(agent: Agent, task: str, outline: str, limit: int, session: Session) -> list[Planned]:
    question = f"Task:\n{task[:MAX_QUOTED_CHARS]}\n\nOutline:\n{outline}"
    request = Request(DRAFTING.format(limit=limit), (UserMessage(question, "harness"),), purpose="plan")
    return [
        Planned(
            step.text,
            call("bash", command=step.command) if step.command else None,
            step.risky,
            step.should_fail,
        )
        for step in ask_for(agent, DraftPlan, request, session).steps
    ]


def mark(step: Planned, agent: Agent, permissions: Permissions, session: Session) -> StepRisk:
    """A step in words has no mark from code: each of its calls is judged when it is made."""
    found = _judged(step.call, agent, permissions, session) if step.call else StepRisk("")
    if step.risky and found.level in ("", "asks"):
        return StepRisk("risky", "the model says so" + ", and it will ask" * bool(found.level), found.preview)
    return found


def _judged(call: ToolCall, agent: Agent, permissions: Permissions, session: Session) -> StepRisk:
    """Ask the policy what the gate would do, without running anything."""
    if (tool := agent.tools.get(call.name)) is None:
        return StepRisk("refused", f"the tool {call.name} is switched off")
    try:
        arguments = tool.validate(call.parsed() or {})
        for limit in agent.limits:  # such as --safe, which no answer can lift
            limit(tool, arguments, session)
        preview = tool.preview(arguments, session) if tool.preview is not show_arguments else _brief(call)
    except LamarckError as error:
        return StepRisk("refused", str(error))
    verdict = permissions.here(permissions.judge(tool, arguments, session), session)
    if verdict.tier == Tier.ASK and call.name == "bash" and not verdict.always_ask:
        return StepRisk("asks", str(verdict), preview)  # most commands are merely unknown to the gate
    if verdict.tier >= Tier.ASK:
        return StepRisk("refused" if verdict.tier == Tier.DENY else "risky", str(verdict), preview)
    if verdict.tier == Tier.ALLOW and tool.effect_of(arguments, session) != "read":  # a rule lets it through
        return StepRisk("risky", "it can change things, and will not ask again", preview)
    return StepRisk("", preview=preview)


def _brief(call: ToolCall) -> str:
    return f"{call.name} {call.arguments}"


def as_text(steps: Sequence[Planned], marks: Sequence[StepRisk], first: int = 1) -> str:
    lines = []
    for number, (step, found) in enumerate(zip(steps, marks, strict=True), first):
        lines.append(f"{number}. {step.text}" + " (meant to fail)" * step.should_fail)
        if found.preview:
            lines.append(indent(found.preview, "   $ ", lambda line: True))  # no line can pose as a step
        if found.level:
            lines.append(f"   {found.level.upper()}: {' '.join(found.reason.split())}")
    return "\n".join(lines)
