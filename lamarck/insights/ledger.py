"""One row for every attempt to call a model, whoever made it and however it ended.

The row is written before the call, with an estimate, and corrected afterwards. So a call that is under way,
or whose process was killed, is on the books too. Rows hold counts and never money: see prices.py.
"""

import json
import logging
import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, fields, replace
from operator import attrgetter

from lamarck.core.agent import Agent
from lamarck.core.errors import ModelError
from lamarck.core.events import Event
from lamarck.core.messages import AssistantMessage, Message, Model, Request, ToolResult, Usage
from lamarck.core.session import OWNER, Session
from lamarck.core.stages import ModelStage
from lamarck.insights.watching import Stopwatch, failure_name, tool_name
from lamarck.storage.database import matching
from lamarck.storage.home import Home

BYTES_PER_TOKEN = 3  # English is nearer 4. An estimate that feeds a cap should err high.
MAX_TOKENS = 10**9
log = logging.getLogger(__name__)

MIGRATIONS = [
    [
        """CREATE TABLE model_calls (
            id INTEGER PRIMARY KEY, time TEXT NOT NULL, day TEXT NOT NULL, run TEXT NOT NULL,
            session TEXT NOT NULL, purpose TEXT NOT NULL, model TEXT NOT NULL, server TEXT NOT NULL,
            outcome TEXT NOT NULL, reported INTEGER NOT NULL, input INTEGER NOT NULL,
            output INTEGER NOT NULL, cache_read INTEGER NOT NULL, cache_write INTEGER NOT NULL, ms INTEGER
        )""",
        "CREATE INDEX model_calls_by_day ON model_calls (day)",
        "CREATE INDEX model_calls_by_run ON model_calls (run)",
        """CREATE TABLE tool_calls (
            day TEXT NOT NULL, session TEXT NOT NULL, tool TEXT NOT NULL, outcome TEXT NOT NULL,
            ms INTEGER NOT NULL
        )""",
        "CREATE INDEX tool_calls_by_day ON tool_calls (day)",
    ],
    [
        "ALTER TABLE model_calls ADD COLUMN guest TEXT NOT NULL DEFAULT ''",
        "CREATE INDEX model_calls_by_guest ON model_calls (day, guest, input, output)",
    ],
]


@dataclass(frozen=True, kw_only=True, slots=True)
class ModelCall:
    id: int | None = None
    time: str
    day: str  # in the user's zone
    run: str  # the id of the outermost span, which a subagent shares with the run that started it
    session: str
    guest: str = ""  # the account or the group that it was made for; empty for the owner
    purpose: str
    model: str
    server: str = ""
    outcome: str = "open"  # then the reply's stop reason, or the name of the failure
    reported: bool = False  # False: the counts are our estimate, for caps to use and no report to show
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    ms: int | None = None

    @property
    def tokens(self) -> int:
        return self.input + self.output


COLUMNS = [field.name for field in fields(ModelCall)]
SAVE = (
    f"REPLACE INTO model_calls ({', '.join(COLUMNS)}) VALUES ({', '.join('?' * len(COLUMNS))}) RETURNING id"
)
_row = attrgetter(*COLUMNS)


class Ledger:
    def __init__(self, home: Home) -> None:
        self.home, self.db = home, home.db
        self.db.migrate("ledger", MIGRATIONS)
        self.checks: list[Callable[[ModelCall], None]] = []  # each may raise to stop a call before it is made

    def open(self, call: ModelCall) -> ModelCall:
        """Check and write in one transaction, so that two processes cannot both take the last of a cap."""
        with self.db.transaction():
            for check in self.checks:
                check(call)
            return replace(call, id=self.db.run(SAVE, *_row(call))[0][0])

    def close(self, call: ModelCall) -> None:
        """It reaches the disk with the write that stores the reply. The estimate is there already."""
        try:
            self.db.run_unsynced(SAVE, *_row(call))
        except Exception as error:  # the reply is paid for, so it must not be lost to our bookkeeping
            log.warning("A model call stays in the ledger as an estimate: %s", error)

    def calls(self, since: str = "", **columns: str) -> list[ModelCall]:
        """Oldest day first. `since` is an ISO day, and `columns` are fields of `ModelCall` to match."""
        where, values = matching(**columns)
        sql = f"SELECT * FROM model_calls {where} AND day >= ? ORDER BY day, id"
        rows = self.db.run(sql, *values, since)
        return [ModelCall(**row) for row in rows]

    def planned(self, request: Request, model: Model, session: Session) -> ModelCall:
        now, endpoint = self.home.now(), getattr(model, "endpoint", None)
        return ModelCall(
            time=now.isoformat(),
            day=now.date().isoformat(),
            run=session.spans[0].id,
            session=session.id,
            guest=_guest(session),
            purpose=_purpose(request, session),
            model=endpoint.origin if endpoint else getattr(model, "__name__", type(model).__name__),
            server=endpoint.base_url if endpoint else "",
            input=estimate_input(request),
        )


def _guest(session: Session) -> str:
    """A review has no speaker of its own, and is put down to whoever's memory it writes."""
    if session.speaker != OWNER:
        return session.speaker
    return "" if session.scope == OWNER else session.scope.removeprefix("user:")


def _purpose(request: Request, session: Session) -> str:
    """A subagent's conversation is put down to what it was started for."""
    purposes = (request.purpose, *(span.purpose for span in reversed(session.spans)))
    return next((purpose for purpose in purposes if purpose != "chat"), "chat")


def answered(call: ModelCall, reply: AssistantMessage) -> ModelCall:
    # A stream that was cut has reported its input, perhaps, but not its output.
    if reply.usage and reply.stop != "cut" and _believable(reply.usage):
        return replace(call, outcome=reply.stop, reported=True, **vars(reply.usage))
    return replace(call, outcome=reply.stop, output=_estimate(_text_of(reply)))


def failed(call: ModelCall, error: BaseException) -> ModelCall:
    """An HTTP error is the provider turning us away. After any other failure it may well send a bill."""
    turned_away = isinstance(error, ModelError) and (error.status or 0) >= 400
    return replace(call, outcome=failure_name(error), input=0 if turned_away else call.input)


def estimate_input(request: Request) -> int:
    shapes = json.dumps([[vars(tool) for tool in request.tools], request.schema], ensure_ascii=False)
    attached = sum(one.tokens for message in request.messages for one in message.attachments)
    return attached + _estimate("\n".join([request.system, shapes, *map(_text_of, request.messages)]))


def _estimate(text: str) -> int:
    return len(text.encode(errors="replace")) // BYTES_PER_TOKEN


def _text_of(message: Message) -> str:
    calls = message.calls if isinstance(message, AssistantMessage) else ()
    return message.text + "".join(call.name + call.arguments for call in calls)


def _believable(usage: Usage) -> bool:
    """Some servers fill the field with zeros. No request is empty, so that is no report."""
    if not all(isinstance(count, int) and 0 <= count < MAX_TOKENS for count in vars(usage).values()):
        return False
    return usage.input > 0 and usage.cache_read + usage.cache_write <= usage.input


def install(agent: Agent, home: Home) -> Ledger:
    ledger, stopwatch = Ledger(home), Stopwatch()

    def record(
        request: Request, session: Session, ask: Callable[[Request, Session], AssistantMessage]
    ) -> AssistantMessage:
        # A side call with no run around it is a run of its own.
        with nullcontext() if session.spans else agent.span("agent", session, request.purpose):
            call = ledger.open(ledger.planned(request, request.model or agent.model, session))
            started = time.monotonic()
            try:
                reply = ask(request, session)
                call = answered(call, reply)
                return reply
            except BaseException as error:
                call = failed(call, error)
                raise
            finally:
                ledger.close(replace(call, ms=round(1000 * (time.monotonic() - started))))

    def record_tool(event: Event) -> None:
        if event.kind == "tool" and event.phase == "start":
            stopwatch.start(event)
        elif event.kind == "tool" and event.phase == "end":
            outcome = event.message.outcome if isinstance(event.message, ToolResult) else "interrupted"
            day, tool, ms = home.now().date().isoformat(), tool_name(event, agent), stopwatch.stop(event)
            ledger.db.run_unsynced(
                "INSERT INTO tool_calls VALUES (?, ?, ?, ?, ?)", day, event.session, tool, outcome, ms
            )

    agent.wrap(ModelStage.METER, record)
    agent.listeners.append(record_tool)
    return ledger
