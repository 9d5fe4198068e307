"""Chapter 13: the model schedules a job, and a ticker thread runs it when its time comes."""

import multiprocessing
import os
import re
import sqlite3
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import datetime, timedelta
from pathlib import Path

from cronsim import CronSim, CronSimError
from filelock import FileLock, Timeout

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import terminal
from llm import Message, Model
from s01_agent_loop.agent_loop import Agent, Refused, Session
from s02_background_review import background_review
from s13_cron_scheduler import stand_in

# --- 1. Jobs and runs are rows ---

SCHEMA = """
CREATE TABLE IF NOT EXISTS jobs (
    id INTEGER PRIMARY KEY AUTOINCREMENT, cron TEXT, prompt TEXT, workspace TEXT,
    origin TEXT,  -- the id of the conversation that asked for it
    due REAL      -- the next run time, in seconds since 1970
);
CREATE TABLE IF NOT EXISTS runs (
    id INTEGER PRIMARY KEY, job INTEGER, time TEXT, output TEXT DEFAULT '',
    state TEXT DEFAULT 'running'  -- then ok, silent, failed or interrupted
);"""


@contextmanager
def transaction(file: Path, schema: str) -> Iterator[sqlite3.Connection]:
    """All of the block's writes are saved, or none. Each use opens a connection, so any thread may call."""
    with closing(sqlite3.connect(file, timeout=30)) as db, db:
        db.row_factory = sqlite3.Row
        db.executescript(schema)
        yield db


def query(agent: Agent, sql: str, *values: object) -> list[sqlite3.Row]:
    with transaction(agent.home / "cron.db", SCHEMA) as db:
        return db.execute(sql, values).fetchall()


def next_time(cron: str, after: datetime) -> datetime:
    if len(cron.split()) == 5:  # cronsim would read a sixth field as seconds
        with suppress(CronSimError, StopIteration):
            return next(CronSim(cron, after))
    raise Refused(f"{cron!r} is not a cron expression. Give minute, hour, day, month and weekday.")


# --- 2. Claim a due job ---


def claim(agent: Agent, job: sqlite3.Row) -> int | None:
    """Save the next run time and record this run, before any work. Returns the run's id."""
    now = agent.now()
    due = next_time(job["cron"], now).timestamp()  # counted from now, so missed times make one run
    with transaction(agent.home / "cron.db", SCHEMA) as db:
        if not db.execute("UPDATE jobs SET due = ? WHERE id = ?", (due, job["id"])).rowcount:
            return None  # it was removed while an earlier job ran
        return db.execute(
            "INSERT INTO runs (job, time) VALUES (?, ?)", (job["id"], now.isoformat())
        ).lastrowid


# --- 3. Run it with nobody present ---

SILENT = "[SILENT]"
JOB_PROMPT = """A scheduled job is due. Do it now, once. Nobody can answer questions.
Your answer is sent to the user. If you have checked and there is nothing to report, answer {silent}
The job: {prompt}"""


def unattended(agent: Agent, workspace: Path) -> Session:
    """A new conversation that has only the tools that read, and in which every approval is refused."""
    session = agent.new_session(workspace, lambda question: False, purpose="job")
    session.tools = tuple(tool.spec for tool in agent.tools.values() if tool.effect == "read")
    return session


def perform(agent: Agent, job: sqlite3.Row) -> tuple[str, str]:
    """How the run ended, and its output."""
    message = Message("harness", JOB_PROMPT.format(silent=SILENT, prompt=job["prompt"]))
    try:
        answer = agent.run(message, unattended(agent, Path(job["workspace"]))).strip()
    except Exception as error:  # one broken job must not end the ticker
        return "failed", f"It failed: {error}"
    return ("silent", "") if answer == SILENT else ("ok", answer)


# --- 4. The ticker ---

Deliver = Callable[[Agent, str, str], None]  # deliver(agent, the job's origin, text)
CUT_OFF = "It was cut off by a crash. That run is not repeated."
TICK_SECONDS = 1.0


def tell_the_terminal(agent: Agent, origin: str, text: str) -> None:
    agent.tell(text)


def tick(agent: Agent, deliver: Deliver = tell_the_terminal) -> None:
    def finish(run: int, job: sqlite3.Row, state: str, output: str) -> None:
        query(agent, "UPDATE runs SET state = ?, output = ? WHERE id = ?", state, output, run)
        if state != "silent":
            deliver(agent, job["origin"], f"Job {job['id']}: {output}")

    with suppress(Timeout), FileLock(agent.home / "cron.lock", timeout=0):  # else another ticker is at work
        # We hold the lock, so a run that still says "running" belongs to a process that died.
        dead = "SELECT jobs.*, runs.id AS run FROM runs JOIN jobs ON jobs.id = job WHERE state = 'running'"
        for job in query(agent, dead):
            finish(job["run"], job, "interrupted", CUT_OFF)
        for job in query(agent, "SELECT * FROM jobs WHERE due <= ? ORDER BY due", agent.now().timestamp()):
            if run := claim(agent, job):
                finish(run, job, *perform(agent, job))


@contextmanager
def ticker(agent: Agent, deliver: Deliver) -> Iterator[None]:
    stop = threading.Event()

    def keep_ticking() -> None:
        while not stop.wait(TICK_SECONDS):
            try:
                tick(agent, deliver)
            except (OSError, sqlite3.Error) as error:
                agent.tell(f"The ticker failed, and will try again in a minute: {error}")
                stop.wait(60)

    thread = threading.Thread(target=keep_ticking, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()  # a run that has begun may finish


# --- 5. A tool for the model, and a command for you ---


def jobs_command(agent: Agent, argument: str) -> str:
    if wanted := re.fullmatch(r"remove +(\d{1,9})", argument):
        removed = query(agent, "DELETE FROM jobs WHERE id = ? RETURNING id", int(wanted[1]))
        return f"Removed job {wanted[1]}." if removed else f"There is no job {wanted[1]}."
    if argument:
        return "Type /jobs to see the jobs, or /jobs remove NUMBER."
    lines = []
    for job in query(agent, "SELECT * FROM jobs"):
        due = datetime.fromtimestamp(job["due"], agent.now().tzinfo)
        lines.append(f"Job {job['id']} ({job['cron']}), next {due:%a %d %b %H:%M}: {job['prompt']}")
        latest = query(agent, "SELECT * FROM runs WHERE job = ? ORDER BY id DESC LIMIT 3", job["id"])
        lines += [f"  {run['time'][:16]} {run['state']} {run['output']}".rstrip() for run in latest[::-1]]
    return "\n".join(lines) or "There are no jobs."


def figures(agent: Agent) -> dict[str, int]:
    counts = """SELECT (SELECT count(*) FROM jobs) AS jobs, count(*) AS runs,
        count(*) FILTER (WHERE state IN ('failed', 'interrupted')) AS failed FROM runs"""
    return dict(query(agent, counts)[0])


def install(agent: Agent, deliver: Deliver = tell_the_terminal) -> None:
    def schedule_job(session: Session, cron: str, prompt: str) -> str:
        """Run a prompt on a repeating schedule. cron: "minute hour day month weekday", like "0 9 * * *"."""
        due = next_time(cron, agent.now())
        insert = "INSERT INTO jobs (cron, prompt, workspace, origin, due) VALUES (?, ?, ?, ?, ?) RETURNING id"
        (job,) = query(agent, insert, cron, prompt, str(session.workspace), session.id, due.timestamp())
        return f"Job {job['id']} will first run on {due:%a %d %b at %H:%M}."

    agent.add_tool(schedule_job, "execute")  # so the gate asks you first
    agent.commands["jobs"] = lambda argument, session: jobs_command(agent, argument)
    agent.services.append(ticker(agent, deliver))


def build(home: Path, model: Model) -> Agent:
    agent = background_review.build(home, model)
    install(agent)
    return agent


# --- The experiment ---

TASK = "Every morning at nine, tell me if backup.log shows a failure."
SUGGESTIONS = ["Every minute, tell me if backup.log shows a failure.", "/jobs", "/jobs remove 1"]


def prepare(home: Path, workspace: Path) -> None:
    (workspace / "backup.log").write_text("FAILED: disk full\n")


def without_ticker(home: Path, model: Model) -> Agent:
    """For the parts that call `tick` themselves."""
    agent = build(home, model)
    agent.services.clear()
    return agent


def die_during_the_run(home: Path, model: Model, now: datetime) -> None:
    agent = build(home, model)
    agent.now = lambda: now
    agent.listeners.append(lambda message, session: os._exit(9) if message.role == "assistant" else None)
    tick(agent)


def experiment(stage: terminal.Stage) -> None:
    def next_morning(days: int = 1) -> None:
        stage.now = stage.now.replace(hour=9, minute=0) + timedelta(days)
        stage.note(f"{stage.now:%A %H:%M}")

    stage.part("Saying the request again each morning")
    with stage.start(without_ticker, stage.root / "without") as agent:
        agent.run(Message("human", TASK), stage.session(agent, allow=["schedule_job"]))
        for day in ("Tuesday", "Wednesday", "Thursday"):
            for job in query(agent, "SELECT * FROM jobs LIMIT 4"):
                agent.run(Message("harness", job["prompt"]), stage.session(agent, allow=["schedule_job"]))
            stage.note(f"{day}: {figures(agent)['jobs']} jobs are stored")

    stage.part("A job that can only read")
    (stage.workspace / "backup.log").write_text("ok: 212 files\n")
    with stage.start(without_ticker) as agent:
        stage.say(agent, TASK, stage.session(agent, allow=["schedule_job"]))
        next_morning()
        tick(agent)
        stage.say(agent, "/jobs")

    stage.part("The machine is off for three mornings, and then the ticker thread starts")
    prepare(stage.home, stage.workspace)
    next_morning(days=4)
    with stage.start(build) as agent:
        began = threading.Event()
        agent.listeners.append(lambda message, session: began.set())
        began.wait(60 * figures(agent)["jobs"])
    stage.note(f"runs so far: {figures(agent)['runs']}")

    stage.part("The process dies during a run")
    next_morning()
    arguments = (stage.home, stage.model, stage.now)
    process = multiprocessing.get_context("spawn").Process(target=die_during_the_run, args=arguments)
    process.start()
    process.join()
    stage.note(f"the first process ended with exit code {process.exitcode}; a second one starts")
    with stage.start(without_ticker) as agent:
        tick(agent)
        stage.say(agent, "/jobs")


if __name__ == "__main__":
    terminal.main(build, experiment, stand_in.reply, SUGGESTIONS, prepare)
