"""The harness brings a skill to the model, because models often do not fetch it.

Each request and each tool error is matched against the library. What matches arrives as a message, once in a
conversation, so the system prompt stays as it was.
"""

import re
from collections.abc import Callable

from lamarck.core.agent import Agent, Result
from lamarck.core.messages import ToolCall, ToolResult, UserMessage
from lamarck.core.session import InView, Session
from lamarck.core.stages import RunStage, ToolStage
from lamarck.knowledge import words
from lamarck.knowledge.skills.library import Library, catalogue_line, heading, instructions
from lamarck.knowledge.skills.skill_format import Skill

MAX_OFFERS = 3
SAME_ERROR = 0.7  # the share of an error's words that a line of a skill must hold
WHOLE = "[This skill may fit. If it does, follow it.]"
BY_NAME = "[These skills may fit. Read one with the `skill` tool.]"
COMPLAINT = re.compile(r"error|fail|fatal|denied|not found|no such|missing|cannot|must", re.IGNORECASE)


class QueuedSkills(list[str]):
    """The offers that are still in a session's inbox."""


def symptom(output: str) -> str:
    """The line of a failed call's output that says what went wrong."""
    lines = [line.strip() for line in output[-4_000:].splitlines() if line.strip()]
    lines = [line for line in lines if not line.startswith("[exit code")] or lines
    return ([line for line in lines if COMPLAINT.search(line)] or lines or [""])[-1][:200]


def _mentions(skill: Skill, signs: list[str]) -> bool:
    """Line by line, because a long skill holds most of any error's words somewhere."""
    lines = [skill.description.casefold(), *skill.body.casefold().split("\n")]
    likely = (line for line in lines if 2 * sum(sign in line for sign in signs) >= len(signs))  # a quick look
    return any(words.share(signs, line) >= SAME_ERROR for line in likely)


def _offer_text(skills: list[Skill], shown: str, whole_chars: int) -> str:
    """The best match whole, if it is short, and the others by name. Nothing that was `shown` is repeated."""
    unread = [skill for skill in skills[:MAX_OFFERS] if heading(skill) not in shown]
    parts = []
    if unread and unread[0] is skills[0] and len(unread[0].body) <= whole_chars:
        parts += [WHOLE, instructions(unread.pop(0))]
    if lines := [line for line in map(catalogue_line, unread) if line not in shown]:
        parts += [BY_NAME, *lines]
    return "\n".join(parts)


def install(agent: Agent, library: Library, in_view: InView) -> None:
    def offer(skills: list[Skill], session: Session) -> None:
        if not skills:
            return
        queued = session.state(QueuedSkills)
        if session.inbox.empty():
            queued.clear()
        shown = "\n".join([*(message.text for message in in_view(session)), *queued])
        if text := _offer_text(skills, shown, library.settings.offer_chars):
            queued.append(text)
            session.inbox.put(UserMessage(text, "harness"))
            if text.startswith(WHOLE):
                library.of(session.scope).used(skills[0])

    def on_request(
        message: UserMessage, session: Session, run: Callable[[UserMessage, Session], Result]
    ) -> Result:
        library.scans.look_once(True)  # for the catalogue too: nothing runs before the next event
        offer(library.of(session.scope).matching(message.text), session)
        return run(message, session)

    def on_error(
        call: ToolCall, session: Session, run: Callable[[ToolCall, Session], ToolResult]
    ) -> ToolResult:
        result = run(call, session)
        if result.outcome == "error" and len(signs := words.key_words(symptom(result.text))) >= 3:
            skills = library.of(session.scope).for_model()
            offer([skill for skill in skills if _mentions(skill, signs)], session)
        return result

    agent.listeners.append(lambda event: library.scans.look_once(False))
    agent.wrap(RunStage.ENRICH, on_request)
    agent.wrap(ToolStage.RESULT, on_error)
