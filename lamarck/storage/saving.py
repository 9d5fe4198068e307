"""Every message is on disk before anything is done about it.

A run locks its conversation and loads what is stored of it. To resume one, run with the same session id.
"""

from collections.abc import Callable
from functools import partial

from lamarck.core.agent import Agent, Result
from lamarck.core.errors import LamarckError
from lamarck.core.messages import UserMessage
from lamarck.core.session import Session
from lamarck.core.stages import RunStage
from lamarck.storage import claims
from lamarck.storage.home import Home
from lamarck.storage.text import scrub
from lamarck.storage.transcripts import MAX_ID_CHARS, MAX_MESSAGE_CHARS, Transcripts


def install(agent: Agent, home: Home) -> Transcripts:
    transcripts = Transcripts(home)
    claims.prune(home.root / "locks")

    def keep(message: UserMessage, session: Session, run: Callable[[UserMessage, Session], Result]) -> Result:
        if not 0 < len(session.id) <= MAX_ID_CHARS:
            raise LamarckError(f"A session id must have 1 to {MAX_ID_CHARS} characters.")
        if not (message.text.strip() or message.attachments) or len(message.text) > MAX_MESSAGE_CHARS:
            raise LamarckError(
                f"A message must have 1 to {MAX_MESSAGE_CHARS:,} characters. Put a longer text in a file."
            )
        with transcripts.claim(session.id) as ours:
            if not ours:
                raise LamarckError(f"Conversation {session.id!r} is busy. Wait for it, or use another id.")
            stored = transcripts.last(session.id)
            transcripts.drop_if_deleted(session)
            if not stored:
                for earlier in session.messages:  # a history the caller brought along
                    transcripts.append(session, earlier)
            transcripts.resume(session)
            session.record = partial(transcripts.append, session)
            here = str(session.workspace.absolute())
            if stored and session.prefix and stored.workspace != scrub(here):
                # The system prompt still names the old one, and must not change.
                session.inbox.put(UserMessage(f"[The workspace is now {here}.]", "harness"))
            return run(message, session)

    agent.wrap(RunStage.STORE, keep)
    return transcripts
