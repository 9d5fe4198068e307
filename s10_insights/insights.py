"""Chapter 10: a ledger with one row for every model call, a daily cap, and a report."""

import re
import sqlite3
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from typing import Literal, NamedTuple

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import terminal
from llm import Message, Model, ModelError, Request, estimate_tokens
from s01_agent_loop.agent_loop import Agent, Refused, Session
from s02_background_review import background_review
from s04_memory_system.memory_system import transaction
from s10_insights import stand_in

# --- 1. The tables ---

SCHEMA = """
CREATE TABLE IF NOT EXISTS calls (
    id INTEGER PRIMARY KEY, day TEXT, session TEXT, purpose TEXT, model TEXT,
    outcome TEXT DEFAULT 'open',  -- then 'ok' or 'failed'
    tokens_in INTEGER, tokens_out INTEGER DEFAULT 0,
    estimated INTEGER DEFAULT 1   -- 0 once the provider has told us the counts
);
CREATE TABLE IF NOT EXISTS prices (model TEXT PRIMARY KEY, per_million_in REAL, per_million_out REAL);
CREATE TABLE IF NOT EXISTS caps (period TEXT PRIMARY KEY, tokens INTEGER);
"""


def ledger(agent: Agent) -> AbstractContextManager[sqlite3.Connection]:
    return transaction(agent.home / "ledger.db", SCHEMA)


# --- 2. Before the call: check the cap and open a row ---


@dataclass(frozen=True, kw_only=True)
class Addressed(Request):
    """A request that goes to another model than the agent's own. Chapter 11 sends these."""

    model_name: str


def open_row(agent: Agent, request: Request, session: Session) -> int:
    day, estimate = agent.now().date().isoformat(), estimate_tokens(request)
    model = request.model_name if isinstance(request, Addressed) else agent.model.name
    with ledger(agent) as db:  # one transaction, so two callers cannot both take the last of the cap
        (cap,) = db.execute("SELECT max(tokens) FROM caps WHERE period = 'day'").fetchone()
        (used,) = db.execute(
            "SELECT total(tokens_in + tokens_out) FROM calls WHERE day = ?", (day,)
        ).fetchone()
        if cap and used + estimate > cap:
            raise Refused(f"Today has used {used:,.0f} tokens. This call would pass the /cap of {cap:,}.")
        sql = "INSERT INTO calls (day, session, purpose, model, tokens_in) VALUES (?, ?, ?, ?, ?)"
        return db.execute(sql, (day, session.id, request.purpose, model, estimate)).lastrowid or 0


# --- 3. After the call: correct the row ---


def close_row(agent: Agent, row: int, outcome: str, counts: tuple[int, int] | None) -> None:
    """With no counts, the estimate stays."""
    with ledger(agent) as db:
        db.execute("UPDATE calls SET outcome = ? WHERE id = ?", (outcome, row))
        if counts:
            sql = "UPDATE calls SET tokens_in = ?, tokens_out = ?, estimated = 0 WHERE id = ?"
            db.execute(sql, (*counts, row))


def metered(agent: Agent, request: Request, session: Session, send: Callable[[Request], Message]) -> Message:
    row = open_row(agent, request, session)
    try:
        reply = send(request)
    except ModelError as error:
        turned_away = (error.status or 0) >= 400  # after a lost connection, the provider may still charge
        close_row(agent, row, "failed", (0, 0) if turned_away else None)
        raise
    close_row(agent, row, "ok", (reply.tokens_in, reply.tokens_out) if reply.tokens_in else None)
    return reply


# --- 4. Add it up ---


class Total(NamedTuple):
    name: str
    calls: int
    failed: int
    estimated: int
    tokens: int
    dollars: float | None  # None if any of the calls has no price


TOTALS = """
SELECT {column}, count(*), sum(outcome = 'failed'), sum(estimated), sum(tokens_in + tokens_out) AS tokens,
    CASE WHEN sum(tokens_in > 0 AND per_million_in IS NULL) = 0
    THEN total(tokens_in * per_million_in + tokens_out * per_million_out) / 1e6 END
FROM calls LEFT JOIN prices USING (model) WHERE day > ? GROUP BY 1 ORDER BY tokens DESC, 1
"""


def totals(agent: Agent, column: Literal["purpose", "model", "day"], days: int = 30) -> list[Total]:
    since = (agent.now().date() - timedelta(days)).isoformat()
    with ledger(agent) as db:
        return [Total(*row) for row in db.execute(TOTALS.format(column=column), (since,))]


def table(title: str, rows: list[Total]) -> str:
    width = max(24, *(len(row.name) for row in rows))
    lines = [f"{title:{width}}  calls  failed     tokens       cost"]
    for row in rows:
        cost = "unknown" if row.dollars is None else f"${row.dollars:.4f}"
        tokens = f"{'~' if row.estimated else ''}{row.tokens:,}"
        bar = "█" * round(16 * row.tokens / max(rows[0].tokens, 1))
        lines.append(
            f"{row.name:{width}} {row.calls:6} {row.failed:7} {tokens:>10} {cost:>10}  {bar}".rstrip()
        )
    return "\n".join(lines)


def report(agent: Agent, argument: str) -> str:
    if not re.fullmatch(r"|[1-9]\d{0,3}", argument):
        return "Type /insights, or /insights DAYS with a number from 1 to 9999."
    days = int(argument or 30)
    if not (by_purpose := totals(agent, "purpose", days)):
        return "No model calls in that time."
    footnote = "\n~ includes estimates" if any(row.estimated for row in by_purpose) else ""
    return f"{table('By purpose', by_purpose)}\n{table('By model', totals(agent, 'model', days))}{footnote}"


# --- 5. The commands ---


def set_price(agent: Agent, argument: str) -> str:
    if not (given := re.fullmatch(r"\$?(\d*\.?\d+) +\$?(\d*\.?\d+)(?: +(.+))?", argument)):
        return "Type /price IN OUT [MODEL], in dollars for a million tokens. For example: /price 3 15"
    model = given[3] or agent.model.name
    with ledger(agent) as db:
        db.execute("REPLACE INTO prices VALUES (?, ?, ?)", (model, float(given[1]), float(given[2])))
    return f"Saved the price of {model}."


def set_cap(agent: Agent, argument: str) -> str:
    if not re.fullmatch(r"\d{1,12}|\d{1,3}(,\d{3}){1,3}", argument):
        return "Type /cap TOKENS to limit each day, or /cap 0 for no limit."
    tokens = int(argument.replace(",", ""))
    with ledger(agent) as db:
        db.execute("REPLACE INTO caps VALUES ('day', ?)", (tokens,))
    return f"The cap is {tokens:,} tokens a day." if tokens else "There is no cap."


def install(agent: Agent) -> None:
    """Install it after any wrapper that repeats or changes a request, so that it sees what is really sent."""
    agent.around_model.append(lambda request, session, proceed: metered(agent, request, session, proceed))
    agent.commands["insights"] = lambda argument, session: report(agent, argument.strip())
    agent.commands["price"] = lambda argument, session: set_price(agent, argument.strip())
    agent.commands["cap"] = lambda argument, session: set_cap(agent, argument.strip())


def build(home: Path, model: Model) -> Agent:
    agent = background_review.build(home, model)
    install(agent)
    return agent


# --- The experiment ---

RULE = "From now on, always answer briefly."
WATCH = "Keep reading status.txt until it says that the build has finished."
SUGGESTIONS = [RULE, "/price 3 15", "/insights"]


def prepare(home: Path, workspace: Path) -> None:
    (workspace / "status.txt").write_text("The build is still running.\n" * 20)


def watch_the_build(stage: terminal.Stage, agent: Agent) -> None:
    stage.note(f"asked: {WATCH}")
    try:
        stage.note(f"answer: {agent.run(Message('human', WATCH), stage.session(agent))}")
    except Refused as refusal:
        stage.note(f"stopped: {refusal}")
    agent.wait()


def experiment(stage: terminal.Stage) -> None:
    def count(title: str, replies: list[Message]) -> None:
        stage.note(
            f"{title}: calls {len(replies)}, tokens {sum(m.tokens_in + m.tokens_out for m in replies):,}"
        )

    def send(request: Request) -> Message:
        served.append(reply := model.send(request))
        return reply

    model, served = stage.model, list[Message]()
    stage.model = replace(model, send=send)
    prepare(stage.home, stage.workspace)

    stage.part("Adding up the transcript")
    with stage.start(background_review.build, stage.root / "without") as agent:
        session = stage.session(agent)
        stage.say(agent, RULE, session)
        count("in the transcript", [m for m in session.messages if m.role == "assistant"])
        count("served by the model", served)
        served.clear()
        watch_the_build(stage, agent)
        count("served by the model", served)

    with stage.start(build) as agent:
        stage.part("With a ledger")
        served.clear()
        stage.say(agent, RULE)
        count("served by the model", served)
        stage.say(agent, "/insights")
        stage.say(agent, "/price 3 15")
        stage.say(agent, "/insights")

        stage.part("A cap")
        stage.say(agent, "/cap 10000")
        watch_the_build(stage, agent)
    stage.note("restart")
    with stage.start(build) as agent:
        watch_the_build(stage, agent)
        stage.now += timedelta(days=1)
        stage.note("the next day")
        stage.say(agent, RULE)


if __name__ == "__main__":
    terminal.main(build, experiment, stand_in.reply, SUGGESTIONS, prepare)
