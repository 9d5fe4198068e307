"""What must cross over when a model is about to lose sight of a conversation, or never had it.

Before a compaction the review catches up, so that the new system prompt holds what the old messages taught.
The user's standing rules go into the note, and into each subagent's prompt. What was withheld stays out.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from lamarck.context.compaction import Compactor
from lamarck.context.cut import RULES
from lamarck.core.agent import Agent
from lamarck.core.messages import AssistantMessage, Request
from lamarck.core.session import Session, started_by
from lamarck.core.stages import ModelStage
from lamarck.learning.context.session_rules import HEADING, UNSORTED, SessionRules, as_prompt, that_fit
from lamarck.learning.review.background import ReviewSettings
from lamarck.learning.review.review import Review

REVIEW_SECONDS = 60  # someone is waiting. What is left stays in the transcript, and is read later.
CROWDED_OUT = "{count} of your earlier rules did not fit, such as {rule!r}. Repeat any that still matter."


@dataclass
class GivenRules:
    text: str | None = None  # what a subagent was told at its first request


class BeforeCompaction:
    def __init__(self, agent: Agent, compactor: Compactor, review: Review) -> None:
        self.agent = agent
        self.compactor = compactor
        self.review = review
        self.session_rules = SessionRules(agent, review.memory_writer)

    def review_first(self, session: Session) -> None:
        deadline = time.monotonic() + REVIEW_SECONDS
        self.review.catch_up(go_on=lambda: time.monotonic() < deadline and not session.cancel.is_set())

    def rules(self, session: Session, upto: int | None = None, budget: int | None = None) -> str:
        """The rules of this conversation, as text for a prompt."""
        return self._rules(session.id, session, upto, budget)

    def add_rules_to_subagents(
        self, request: Request, session: Session, ask: Callable[[Request, Session], AssistantMessage]
    ) -> AssistantMessage:
        """A model wrapper, because `Agent.child` passes those on: no caller can forget the rules."""
        if request.purpose == "chat" and (top := started_by(session)):
            given = session.state(GivenRules)
            if given.text is None:  # once, since its prompt must not change under it
                given.text = self._rules(top, session, None, None)
            request = replace(request, system="\n\n".join(filter(None, [request.system, given.text])))
        return ask(request, session)

    def _rules(self, conversation: str, session: Session, upto: int | None, budget: int | None) -> str:
        rules, unsorted = self.session_rules.said_in(conversation, session, upto)
        kept = that_fit(rules, unsorted, budget or int(self.compactor.windows.size(self.agent.model) * RULES))
        if lost := [text for text in rules + unsorted if text not in kept]:
            self.agent.tell(CROWDED_OUT.format(count=len(lost), rule=lost[0][:80]), session)
        lists = ((HEADING, rules), (UNSORTED, unsorted))
        parts = (as_prompt(heading, [text for text in texts if text in kept]) for heading, texts in lists)
        return "\n".join(filter(None, parts))


def install(agent: Agent, compactor: Compactor, review: Review) -> BeforeCompaction:
    steps = BeforeCompaction(agent, compactor, review)
    if review.memory_writer.home.settings(ReviewSettings).enabled:
        compactor.before.append(steps.review_first)
    compactor.carried_over.append(steps.rules)
    agent.wrap(ModelStage.SHAPE, steps.add_rules_to_subagents)
    return steps
