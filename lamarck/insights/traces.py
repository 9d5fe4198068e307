"""The shape of each run, kept for a while: what happened inside what, how long it took, how it ended.

One row for a span, however many words streamed through it. The row is written when the span starts, so a run
that hangs or is killed shows where. The words are in the transcript, and are not copied here.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

from pydantic import Field

from lamarck.core.agent import Agent, Result
from lamarck.core.errors import LamarckError
from lamarck.core.events import Event
from lamarck.core.messages import AssistantMessage, ToolResult, UserMessage
from lamarck.core.session import Session, span_id
from lamarck.core.stages import RunStage
from lamarck.insights.watching import Stopwatch, failure_name, tool_name
from lamarck.storage.config import Settings
from lamarck.storage.home import Home

MIGRATIONS = [
    [
        """CREATE TABLE spans (
            id TEXT PRIMARY KEY, trace TEXT NOT NULL, day TEXT NOT NULL, depth INTEGER NOT NULL, parent TEXT,
            time TEXT NOT NULL, session TEXT NOT NULL, kind TEXT NOT NULL, name TEXT NOT NULL,
            outcome TEXT NOT NULL, ms INTEGER
        )""",
        "CREATE INDEX spans_by_trace ON spans (trace)",
        "CREATE INDEX spans_by_day ON spans (day)",
    ],
    ["CREATE INDEX roots_by_session ON spans (session) WHERE depth = 0"],
]
# A span takes its trace and its day from its parent. So a trace expires whole, and one that is deleted while
# it runs stays deleted.
INSERT_ROOT = "INSERT INTO spans VALUES (?1, ?1, substr(?3, 1, 10), 0, ?2, ?3, ?4, ?5, ?6, 'open', NULL)"
INSERT_CHILD = (
    "INSERT INTO spans SELECT ?1, trace, day, depth + 1, ?2, ?3, ?4, ?5, ?6, 'open', NULL "
    "FROM spans WHERE id = ?2"
)
# "ok" says only that nothing was raised, so it gives way to an outcome that `label` has set.
END = (
    "UPDATE spans SET outcome = iif(?1 = 'ok' AND outcome != 'open', outcome, ?1), ms = ?2, "
    "name = coalesce(?3, name) WHERE id = ?4"
)


class TraceSettings(Settings):
    table = "traces"
    keep_days: int = Field(
        14, ge=0, le=3_650, description="Days to keep a trace, today included. 0: keep none."
    )


@dataclass(frozen=True)
class StoredSpan:
    """A span as it is stored."""

    id: str
    trace: str  # the id of the outermost span, which is also the ledger's `run`
    day: str
    depth: int
    parent: str | None
    time: str
    session: str
    kind: str
    name: str  # the tool, or else the purpose
    outcome: str
    ms: int | None


@dataclass
class LastRun:
    span: str = ""


class Traces:
    def __init__(self, home: Home) -> None:
        self.home, self.db = home, home.db
        self.db.migrate("traces", MIGRATIONS)
        self.keep_days = home.settings(TraceSettings).keep_days

    def start(self, event: Event, name: str) -> None:
        if event.parent is None:
            self.expire()
        if self.keep_days:
            sql = INSERT_CHILD if event.parent else INSERT_ROOT
            self.db.run_unsynced(
                sql, event.id, event.parent, self.home.now().isoformat(), event.session, event.kind, name
            )

    def end(self, event: Event, ms: int, name: str | None = None) -> None:
        self.db.run_unsynced(END, _outcome(event), ms, name, event.id)
        if (
            event.parent is None
            and not event.error
            and len(self._select("WHERE trace = ? LIMIT 2", event.id)) == 1
        ):
            # A notice, or a review with nothing to ask.
            self.db.run_unsynced("DELETE FROM spans WHERE id = ?", event.id)

    def label(self, span: str, purpose: str, outcome: str) -> None:
        sql = "UPDATE spans SET name = coalesce(?, name), outcome = coalesce(?, outcome) WHERE id = ?"
        self.db.run_unsynced(sql, purpose or None, outcome or None, span)

    def delete_conversation(self, session_id: str) -> None:
        """Whole traces, with the spans of their subagents."""
        roots = "SELECT id FROM spans WHERE depth = 0 AND session = ?"
        self.db.run(f"DELETE FROM spans WHERE trace IN ({roots})", session_id)

    def expire(self) -> None:
        last_day_to_go = self.home.now().date() - timedelta(self.keep_days)
        self.db.run("DELETE FROM spans WHERE day <= ?", last_day_to_go.isoformat())

    def delete(self, trace: str | None) -> int:
        """Delete one trace, or with None all of them, and say how many that was."""
        rows = self.db.run("DELETE FROM spans WHERE trace = coalesce(?, trace) RETURNING depth", trace)
        return sum(row["depth"] == 0 for row in rows)

    def _select(self, clauses: str = "", *values: object) -> list[StoredSpan]:
        return [StoredSpan(**row) for row in self.db.run(f"SELECT * FROM spans {clauses}", *values)]

    def all(self) -> list[StoredSpan]:
        return self._select()

    def newest(self, limit: int, start_of_id: str = "") -> list[StoredSpan]:
        """Outermost spans, newest first."""
        sql = "WHERE depth = 0 AND substr(id, 1, length(?1)) = ?1 ORDER BY rowid DESC LIMIT ?2"
        return self._select(sql, start_of_id, limit)

    def find(self, start_of_id: str) -> StoredSpan:
        found = self.newest(2, start_of_id)
        if len(found) != 1 or not start_of_id:
            problem = "More than one trace" if found else "No trace"
            raise LamarckError(
                f"{problem} has an id like {start_of_id[:40]!r}. `lamarck trace list` shows them."
            )
        return found[0]

    def tree(self, trace: str) -> list[StoredSpan]:
        """Each span followed by those inside it. Parallel subagents would interleave by start time."""
        inside: dict[str | None, list[StoredSpan]] = {}
        for step in self._select("WHERE trace = ? ORDER BY rowid DESC", trace):
            inside.setdefault(step.parent, []).append(step)
        ordered, waiting = [], inside.get(None, [])
        while waiting:
            ordered.append(waiting.pop())
            waiting += inside.get(ordered[-1].id, [])
        return ordered


def _outcome(event: Event) -> str:
    if event.error:
        return failure_name(event.error)
    if isinstance(event.message, AssistantMessage) and event.message.stop != "end":
        return event.message.stop
    return event.message.outcome if isinstance(event.message, ToolResult) else "ok"


def label(agent: Agent, session: Session, *, purpose: str = "", outcome: str = "") -> None:
    """Say what the session's run is for, or how it really ended: the one under way, or else its last.

    Events cannot tell. A plan whose step has failed raises nothing, and ends with an answer like any other.
    """
    if traces := agent.mechanisms.get(Traces):
        with suppress(LamarckError):  # a trace only watches, and must not fail the work
            traces.label(span_id(session, "agent") or session.state(LastRun).span, purpose, outcome)


def install(agent: Agent, home: Home) -> Traces:
    traces, stopwatch = Traces(home), Stopwatch()

    def note_ending(
        message: UserMessage, session: Session, run: Callable[[UserMessage, Session], Result]
    ) -> Result:
        session.state(LastRun).span = span_id(session, "agent")
        if session.kind == "job" and message.source != "human":
            label(agent, session, purpose="job")
        if (result := run(message, session)).stop != "end":
            label(agent, session, outcome=result.stop)
        return result

    def keep(event: Event) -> None:
        if event.phase == "start":
            stopwatch.start(event)
            traces.start(event, tool_name(event, agent) if event.kind == "tool" else event.purpose)
        elif event.phase == "end":
            # A tool that was loaded by this very call had no known name when it began.
            traces.end(event, stopwatch.stop(event), tool_name(event, agent) if event.call else None)

    agent.listeners.append(keep)
    agent.wrap(RunStage.STORE, note_ending)
    agent.mechanisms[Traces] = traces
    return traces
