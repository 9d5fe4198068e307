"""Words that a person types while a turn runs: to steer it, or in place of a yes or a no.

They join the conversation as that person's own message, after the results of the calls under way. So the
model reads them at its next step, and the review reads them like any other message.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

from lamarck.core.agent import Agent, Result
from lamarck.core.errors import Refused
from lamarck.core.messages import AssistantMessage, Json, Request, UserMessage
from lamarck.core.session import Session, span_id
from lamarck.core.stages import ModelStage, RunStage
from lamarck.core.tools import Tool
from lamarck.learning.review.forgetting import FORGET_THAT, PRIVATE

DECLINED = "The user declined this call, and said: {words}"  # a subagent sees only this
NOT_RUN = "Not run: the user declined an earlier call of this reply. Read what they said first."


@dataclass
class Declined:
    step: str = ""  # the span of the last one in which words were typed at a question


def declined_with(words: str, session: Session) -> Refused:
    """For an approver to raise. `session` is the person's conversation, even if a subagent asked."""
    session.inbox.put(UserMessage(words))
    session.state(Declined).step = span_id(session, "turn")
    return Refused(DECLINED.format(words=words))


def stop_the_step(tool: Tool, arguments: Json, session: Session) -> None:
    """The calls after a declined one were written before the model had the person's words."""
    if session.state(Declined).step == span_id(session, "turn") != "":
        raise Refused(NOT_RUN)


def needs_its_own_turn(words: str) -> bool:
    """These act at the start of a turn, and on whole turns."""
    return bool(PRIVATE.match(words) or FORGET_THAT.fullmatch(words))


def is_off_the_record(session: Session) -> bool:
    """Such a turn cannot be steered: a second message would end it, and put the rest on the record."""
    said = (m.text for m in reversed(session.messages) if isinstance(m, UserMessage) and m.source == "human")
    return bool(PRIVATE.match(next(said, "")))


def steer_with(agent: Agent, typed: Callable[[Session], list[UserMessage]]) -> None:
    """`typed` is asked just before each step. So the model reads whatever it gives, and the rest can wait."""

    def steer(
        request: Request, session: Session, ask: Callable[[Request, Session], AssistantMessage]
    ) -> AssistantMessage:
        is_a_step = request.purpose == "chat" and request.messages == tuple(session.messages)
        if is_a_step and (messages := typed(session)):
            for message in messages:
                session.add(message)
            request = replace(request, messages=tuple(session.messages))
        return ask(request, session)

    agent.wrap(ModelStage.ANSWER, steer)


def keep_unread(
    message: UserMessage, session: Session, run: Callable[[UserMessage, Session], Result]
) -> Result:
    """A turn may end with no next step, as when a plan is declined, and an inbox is only in memory."""
    try:
        return run(message, session)
    finally:
        for waiting in [session.inbox.get() for _ in range(session.inbox.qsize())]:
            (session.add if waiting.source == "human" else session.inbox.put)(waiting)


def install(agent: Agent) -> None:
    agent.wrap(RunStage.ENRICH, keep_unread)
    agent.limits.append(stop_the_step)
