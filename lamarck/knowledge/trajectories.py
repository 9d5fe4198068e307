"""Conversations as compressed trajectories: what was asked, called and answered, for training or study.

No model is called. A conversation that was compacted already has its summary, and long results are cut to
their ends. The file is meant to leave the machine, so it has no system prompt (that holds your memory), no
notes from the harness, no reasoning, no secrets and no withheld turn.
"""

from collections.abc import Iterator, Sequence

from lamarck.context.view import Compactions
from lamarck.context.window import ends, weight
from lamarck.core.errors import LamarckError
from lamarck.core.messages import AssistantMessage, Json, Message, ToolResult, with_names
from lamarck.core.session import Session
from lamarck.guard.secrets import known_secrets, mask_speech, masked_arguments
from lamarck.knowledge.memory.withheld import Withheld
from lamarck.storage.transcripts import Stored, Transcripts

SUMMARY = "Summary of the conversation so far:\n{summary}"


def trajectories(
    transcripts: Transcripts, scope: str, ids: Sequence[str] = (), result_tokens: int = 200
) -> Iterator[Json]:
    """One for each conversation in `ids`, or in the whole scope. One with nothing left to show is skipped."""
    known = transcripts.session_ids(scope)
    for unknown in sorted(set(ids).difference(known)):
        raise LamarckError(f"There is no conversation {unknown!r}. `lamarck sessions list` shows them.")
    records, seqs = Compactions(transcripts.db), Withheld(transcripts.db).all()
    secrets = known_secrets(transcripts.home.env)
    for session_id in ids or known:
        conversation = transcripts.conversation(session_id)
        session = Session(id=session_id, messages=[stored.message for stored in conversation])
        hidden = _in_withheld_turns(conversation, seqs)
        record = records.latest(session, hidden)
        summary = SUMMARY.format(summary=mask_speech(record.summary, secrets))
        rows = [{"role": "system", "content": summary}] if record.summary else []
        for position in [*record.pinned, *range(record.covers, len(conversation))]:
            if position not in hidden:
                rows += _as_rows(session.messages[position], secrets, result_tokens)
        rows = _without_open_calls(rows)
        if rows:
            yield {
                "session": session_id,
                "time": conversation[0].time.isoformat(),
                "original": {"messages": len(conversation), "tokens": weight(session.messages)},
                "summarised": record.covers,
                "messages": rows,
            }


def _in_withheld_turns(conversation: list[Stored], seqs: set[int]) -> set[int]:
    """Whole turns, even where one message was withheld, so that no result is left without its call."""
    turns = {stored.turn for stored in conversation if stored.seq in seqs}
    return {position for position, stored in enumerate(conversation) if stored.turn in turns}


def _as_rows(message: Message, secrets: Sequence[str], result_tokens: int) -> list[Json]:
    """In the Chat Completions format, which training tools read."""
    text = mask_speech(with_names(message), secrets)
    if isinstance(message, ToolResult):
        return [{"role": "tool", "tool_call_id": message.call_id, "content": ends(text, result_tokens)}]
    if isinstance(message, AssistantMessage):
        calls = [
            {
                "id": c.id,
                "type": "function",
                "function": {"name": c.name, "arguments": masked_arguments(c, secrets)},
            }
            for c in message.calls
        ]
        return [{"role": "assistant", "content": text} | ({"tool_calls": calls} if calls else {})]
    return [{"role": "user", "content": text}] if message.source == "human" else []


def _without_open_calls(rows: list[Json]) -> list[Json]:
    """A conversation that is running, or was killed, can end in a round that lacks some of its results."""
    last = max((n for n, row in enumerate(rows) if row["role"] != "tool"), default=0)
    unfinished = rows and len(rows[last].get("tool_calls", ())) > len(rows) - last - 1
    return rows[:last] if unfinished else rows
