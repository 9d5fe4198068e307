"""A message that comes during a turn joins that turn at its next step, and shares its answer.

Until then it waits in the inbox like any other. It leaves in the transaction that adds it to the transcript,
so a crash finds it in exactly one of the two. If the turn ends first, it gets a turn of its own.
"""

from collections.abc import Callable

from lamarck.core.messages import ToolResult, UserMessage
from lamarck.core.session import Session
from lamarck.learning.review.evidence import without_pastes
from lamarck.learning.review.forgetting import PRIVATE
from lamarck.service.gateway.inbox import Inbox, InboxRow


def steer(inbox: Inbox, turn: InboxRow, session: Session, compose: Callable[[InboxRow], UserMessage]) -> None:
    """Call it at the start of a step. Only one that follows the results of tools takes messages in."""
    if not session.messages or not isinstance(session.messages[-1], ToolResult) or session.open_calls():
        return
    if PRIVATE.match(without_pastes(turn.text)):  # a second message would put the rest of it on the record
        return
    while (waiting := inbox.behind(turn)) and _may_join(waiting, turn) and not session.cancel.is_set():
        message = compose(waiting)
        session.drain_inbox()  # what is there came earlier
        with inbox.db.transaction():
            inbox.attach(waiting, turn)
            session.add(message)


def _may_join(waiting: InboxRow, turn: InboxRow) -> bool:
    """A turn has the rights of whoever began it, so nobody else's words may direct it."""
    return waiting.kind == "steer" and (waiting.account, waiting.linked) == (turn.account, turn.linked)
