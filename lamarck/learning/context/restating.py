"""Say the notes that bear on a request again, just before it.

A small model often overlooks a note in its system prompt, and uses the same note beside the request. After
the request it is used about as often, but then it more often beats the person's own "just this once".
`benchmarks/obedience.py` measures the three places.
"""

from collections.abc import Callable, Sequence

from lamarck.core.agent import Agent, Result
from lamarck.core.messages import UserMessage
from lamarck.core.session import Session
from lamarck.core.stages import RunStage
from lamarck.knowledge import words
from lamarck.learning.context.news import bullets

HEADING = "Apply what you know about the user:"  # no brackets: a small model copies them into its answer
MAX_NOTES = 3
MAX_CHARS = 600


def relevant(notes: Sequence[str], request: str, *, is_first: bool) -> list[str]:
    """Those that share the most words with it. If they are few, a conversation's first request gets all."""
    asked = set(words.key_words(request))
    shared = {note: len(asked & words.key_set(note)) for note in notes}
    if not (is_first and len(notes) <= MAX_NOTES):  # "the city where I live" has no word of "moved to Turku"
        notes = [note for note in notes if shared[note]]
    chosen, room = [], MAX_CHARS
    for note in sorted(notes, key=lambda note: -shared[note])[:MAX_NOTES]:
        if len(note) <= room:
            chosen.append(note)
            room -= len(note)
    return chosen


def install(agent: Agent) -> None:
    def restate(
        message: UserMessage, session: Session, run: Callable[[UserMessage, Session], Result]
    ) -> Result:
        notes = bullets(agent, "memory", session) if message.source == "human" else []
        if notes and (lines := relevant(notes, message.text, is_first=not session.messages)):
            session.inbox.put(UserMessage("\n".join([HEADING, *lines]), "harness"))
        return run(message, session)

    agent.wrap(RunStage.ENRICH, restate)
