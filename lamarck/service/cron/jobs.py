"""What is to be done and when, one row a job.

A row is read and changed by itself, so one that is damaged costs no other, and is never written over. A job
carries its maker's scope, name and workspace: when it runs, there is no conversation left to ask.
"""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

from filelock import BaseFileLock, FileLock
from pydantic import BaseModel, Field, ValidationError

from lamarck.core.errors import LamarckError
from lamarck.core.messages import Json
from lamarck.core.session import OWNER, Session
from lamarck.core.tools import Tool, explain
from lamarck.guard.secrets import known_secrets, mask
from lamarck.service.cron import schedule
from lamarck.service.cron.schedule import Schedule
from lamarck.storage.config import Settings
from lamarck.storage.database import matching
from lamarck.storage.home import Home
from lamarck.teamwork.worktrees.task_trees import outside_worktree

MAX_PROMPT_CHARS = 4_000
SCOPED_TOOLS = ("recall", "skill", "read_result")  # each goes by the session's scope itself
FILE_TOOLS = ("read_file", "list_dir", "grep")
NEVER = ("cron", "delegate_task", "find_tools", "use_tool")  # each reaches beyond the job's list of tools
REVOKED = "Its account may no longer use the agent."  # so paused, a job stops at once and sends nothing more
CatchUp = Literal["once", "skip"]
log = logging.getLogger(__name__)

MIGRATIONS = [
    [
        """CREATE TABLE cron_jobs (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            prompt TEXT, timing TEXT, zone TEXT, made INTEGER, catch_up TEXT, target TEXT, tools TEXT,
            scope TEXT, speaker TEXT, workspace TEXT, due INTEGER, paused TEXT, failures INTEGER
        )""",
        """CREATE TABLE cron_runs (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            job INTEGER NOT NULL,
            time INTEGER NOT NULL,
            state TEXT NOT NULL,
            output TEXT NOT NULL DEFAULT '',
            message TEXT NOT NULL DEFAULT '',  -- what the job's chat is to be told
            delivery TEXT NOT NULL DEFAULT '',  -- waiting, queued or expired
            retry INTEGER NOT NULL DEFAULT 0
        )""",
        "CREATE INDEX cron_runs_by_job ON cron_runs (job)",
    ],
    # The conversations that go with their run's record. The first release promised to keep its own.
    ["CREATE TABLE cron_conversations (session TEXT PRIMARY KEY, run INTEGER NOT NULL)"],
]


class CronSettings(Settings):
    table = "cron"
    max_jobs: int = Field(
        20, ge=0, description="The most jobs that the agent may schedule for one person or group."
    )
    min_minutes: int = Field(5, ge=1, description="The shortest interval that the agent may schedule.")
    max_parallel: int = Field(16, ge=1, le=500, description="Jobs that one process runs at the same time.")
    max_steps: int = Field(15, ge=1, description="The most model calls in one run of a job.")
    run_seconds: float = Field(600, gt=0, le=86_400, description="Cancel a job's run after this long.")
    max_failures: int = Field(3, ge=1, description="Pause a job after this many failures in a row.")
    keep_runs: int = Field(20, ge=1, description="Runs kept for each job, with their output.")


class Job(BaseModel, frozen=True):
    id: int = 0
    prompt: str
    timing: str  # the schedule, as it was written
    zone: str
    made: int = Field(ge=0, lt=2**37)
    catch_up: CatchUp
    target: str  # `channel:chat_id`, or empty
    tools: str  # names, with spaces between
    scope: str
    speaker: str
    workspace: str
    due: int | None = Field(ge=0, lt=2**40)  # None once a job for one time has had it
    paused: str = ""  # why, or empty
    failures: int = 0  # in a row

    @property
    def schedule(self) -> Schedule:
        return schedule.parse(self.timing, self.zone, self.made)

    @property
    def state(self) -> str:
        return "finished" if self.due is None else "disabled" if self.paused else "enabled"

    @property
    def next(self) -> str:
        return "" if self.due is None or self.paused else self.schedule.show(self.due)


class Jobs:
    def __init__(self, home: Home) -> None:
        self.home = home
        self.db = home.db
        self.settings = home.settings(CronSettings)
        self.db.migrate("cron", MIGRATIONS)
        self.damaged: dict[int, str] = {}  # the rows met so far that cannot be read, and why

    def now(self) -> int:
        return int(self.home.now().timestamp())

    def draft(
        self,
        timing: str,
        prompt: str,
        session: Session,
        *,
        zone: str = "",
        target: str = "",
        catch_up: CatchUp = "once",
        allow: Sequence[str] = (),
    ) -> Job:
        """A job that has passed every check and is not yet stored, so that it can be shown for approval."""
        if not 0 < len(prompt.strip()) <= MAX_PROMPT_CHARS:
            raise LamarckError(f"A job's prompt must have 1 to {MAX_PROMPT_CHARS:,} characters.")
        if mask(prompt, known_secrets(self.home.env)) != prompt:
            raise LamarckError("A prompt is kept and listed, so it may hold no key. Put that in a file.")
        now, zone = self.now(), zone or schedule.users_zone(self.home)
        job = Job(
            prompt=prompt.strip(),
            timing=timing.strip(),
            zone=zone,
            made=now,
            catch_up=catch_up,
            target=target,
            tools=" ".join(dict.fromkeys([*default_tools(session), *allow])),
            scope=session.scope,
            speaker=session.speaker,
            workspace=str(outside_worktree(session.workspace.absolute())),
            due=None,
        )
        return job.model_copy(update={"due": self._first_time(job)})

    def add(self, job: Job) -> Job:
        row = job.model_dump(exclude={"id"})
        sql = f"INSERT INTO cron_jobs ({', '.join(row)}) VALUES ({', '.join('?' * len(row))}) RETURNING id"
        return self.get(self.db.run(sql, *row.values())[0][0])

    def all(self, *, id: int | None = None, scope: str | None = None, paused: str | None = None) -> list[Job]:
        where, values = matching(id=id, scope=scope, paused=paused)
        return self._select(where, *values)

    def unfinished(self, scope: str | None = None) -> list[Job]:
        """Those that have a next time, even if they are paused."""
        return [job for job in self.all(scope=scope) if job.due is not None]

    def due_or_running(self) -> list[Job]:
        running = "SELECT job FROM cron_runs WHERE state = 'running'"
        return self._select(f"WHERE (due <= ? AND paused = '') OR id IN ({running})", self.now())

    def _select(self, where: str = "", *values: object) -> list[Job]:
        rows = self.db.run(f"SELECT * FROM cron_jobs {where} ORDER BY id", *values)
        return [job for row in rows if (job := self._read(dict(row)))]

    def get(self, number: int) -> Job:
        for job in self._select("WHERE id = ?", number):
            return job
        if number in self.damaged:
            raise LamarckError(
                f"Job {number} cannot be read. Repair its row in {self.db.path}, or remove it."
            )
        raise LamarckError(f"There is no job {number}. `lamarck cron list` shows them.")

    def update(self, number: int, **changes: object) -> None:
        columns = ", ".join(f"{name} = ?" for name in changes)
        self.db.run(f"UPDATE cron_jobs SET {columns} WHERE id = ?", *changes.values(), number)

    def enable(self, number: int) -> None:
        """It starts from now. The times that passed while it was off were not missed."""
        with self.db.transaction():
            if (job := self.get(number)).state != "enabled":
                self.update(number, due=self._first_time(job), paused="", failures=0)

    def disable(self, number: int, why: str = "Disabled on request.") -> None:
        self.update(self.get(number).id, paused=why)

    def remove(self, number: int) -> None:
        with self.db.transaction():
            if not self.db.run("DELETE FROM cron_jobs WHERE id = ? RETURNING 1", number):
                raise LamarckError(f"There is no job {number}. `lamarck cron list` shows them.")
            self.db.run("DELETE FROM cron_runs WHERE job = ?", number)
        self.damaged.pop(number, None)
        Path(self.lock(number).lock_file).unlink(missing_ok=True)  # safe: its id is never used again

    def lock(self, name: int | str) -> BaseFileLock:
        """The system frees a lock when its process dies, so a held one proves that its holder is alive."""
        return FileLock(self.home.root / "locks" / f"cron-{name}", timeout=0)

    def prompts(self) -> list[tuple[str, str]]:
        """For the curator: where each prompt is, and its text. A paused or damaged job may yet come back."""
        rows = self.db.run("SELECT id, prompt FROM cron_jobs WHERE due IS NOT NULL")
        return [(f"the job {number}", str(prompt)) for number, prompt in rows]

    def _first_time(self, job: Job) -> int:
        if (due := job.schedule.after(self.now())) is None:
            now = job.schedule.show(self.now())
            raise LamarckError(f"{job.timing!r} has no time to come: it is now {now}. Add a job for later.")
        job.schedule.show(due)  # refuses the year 10000 before it is stored
        return due

    def _read(self, row: Json) -> Job | None:
        try:
            job = Job.model_validate(row)
            job.schedule.show(job.due or 0)
        except (ValidationError, LamarckError) as error:
            why = explain(error) if isinstance(error, ValidationError) else str(error)
            if self.damaged.get(row["id"]) != why:
                log.warning("Job %s cannot be read. It is kept, and will not run. %s", row["id"], why)
            self.damaged[row["id"]] = why
            return None
        self.damaged.pop(job.id, None)
        return job


def is_owners(maker: Session | Job) -> bool:
    return maker.scope == OWNER and maker.speaker == OWNER


def check_grants(names: Sequence[str], tools: Mapping[str, Tool]) -> None:
    """A misspelt name should fail now, and not at three in the morning."""
    known = {**tools} | {name: tool for name in names if (tool := tools.get(name))}
    possible = [name for name, tool in known.items() if name not in NEVER and tool.effect != "learn"]
    if wrong := [name for name in names if name not in possible]:
        raise LamarckError(
            f"A job cannot have the tool {wrong[0][:80]!r}. Choose from {', '.join(possible)}."
        )


def default_tools(session: Session) -> list[str]:
    """By name and not by effect: a tool added later that "only reads" the web could carry a file out."""
    names = SCOPED_TOOLS + FILE_TOOLS * is_owners(session)
    if session.prefix is None:  # the command line, where there is no conversation
        return list(names)
    return [tool.name for tool in session.prefix.tools if tool.name in names]
