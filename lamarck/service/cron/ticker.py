"""The ticker, which starts each job when its time comes.

It keeps no timetable. Each second it asks the database what is due, so it needs no telling when a job is
added, when the clock jumps or when the machine has slept, and it calls no model unless something is.
"""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from filelock import Timeout

from lamarck.core.agent import Agent
from lamarck.core.errors import LamarckError
from lamarck.service.cron.jobs import REVOKED, Job, Jobs
from lamarck.service.cron.runs import JobRun, Runs
from lamarck.service.cron.worker import perform
from lamarck.storage.home import Home

TICK_SECONDS = 1.0
STOP_SECONDS = 5
RETRY_SECONDS = 60
GIVE_UP_SECONDS = 7 * 86_400
NO_TICKER = "No scheduler is running, so no job will fire until one is: start `lamarck gateway`."
log = logging.getLogger(__name__)

# Queues `text` for the chat `target` (`channel:chat_id`), durably, and once for each `key`. It may raise.
Deliver = Callable[[str, str, str], None]


class Ticker:
    def __init__(
        self, agent: Agent, home: Home, deliver: Deliver, *, allowed: Callable[[Job], bool] = lambda job: True
    ) -> None:
        """`allowed` says whether a job's maker is still welcome. If not, the job is disabled when due."""
        self.agent = agent
        self.deliver = deliver
        self.allowed = allowed
        self.jobs = Jobs(home)
        self.runs = Runs(self.jobs)
        self._working: dict[int, tuple[threading.Thread, threading.Event]] = {}

    def run(self, stop: threading.Event) -> None:
        alive = self.jobs.lock("ticker")
        try:
            self.jobs.all()  # reports the jobs that cannot be read
            while not stop.is_set():
                try:
                    with suppress(Timeout):  # if another ticker has it, we take over when that one ends
                        alive.acquire()
                    self.tick()
                except Exception as error:  # a full disk today is no reason to miss tomorrow
                    log.warning("The scheduler could not do its round: %s", error)
                stop.wait(TICK_SECONDS)
        finally:
            alive.release(force=True)
            for _, cancel in self._working.values():
                cancel.set()
            self.wait(STOP_SECONDS)

    def tick(self) -> None:
        """Start what is due, each job on a thread of its own, and send what is waiting."""
        self._working = {number: work for number, work in self._working.items() if work[0].is_alive()}
        for job in self.jobs.all(paused=REVOKED) if self._working else ():
            if job.id in self._working:
                self._working[job.id][1].set()
        for job in sorted(self.jobs.due_or_running(), key=lambda job: job.due or 0):
            if job.id not in self._working and len(self._working) < self.jobs.settings.max_parallel:
                cancel = threading.Event()
                thread = threading.Thread(target=self._attend, args=(job, cancel), name="cron", daemon=True)
                thread.start()
                self._working[job.id] = thread, cancel
        self.send()

    def wait(self, seconds: float) -> None:
        """Wait for the runs under way, and send what they have to say."""
        deadline = time.monotonic() + seconds
        for thread, _ in self._working.values():
            thread.join(max(0, deadline - time.monotonic()))
        self.send()

    def _attend(self, job: Job, cancel: threading.Event) -> None:
        try:
            with suppress(Timeout), self.jobs.lock(job.id):  # whoever holds it is running the job now
                self.runs.recover(job.id)
                if not self.allowed(job):
                    self.jobs.disable(job.id, REVOKED)
                elif run := self.runs.claim(job.id):
                    perform(self.agent, self.runs, run, job, cancel)
        except Exception as error:
            log.warning("Job %s could not be attended to: %s", job.id, error)

    def send(self) -> None:
        """The text comes from the record, so a second try costs no second run."""
        now, held = self.jobs.now(), set()
        for run in self.runs.all(delivery="waiting"):
            if run.job in held or run.retry > now or not self._sent(run, now):
                held.add(run.job)  # a job's messages keep their order

    def _sent(self, run: JobRun, now: int) -> bool:
        try:
            with self.jobs.db.transaction():  # a revoke comes either before this, or after the posting
                job = self.jobs.get(run.job)
                delivery = "expired" if job.paused == REVOKED else "queued"
                if delivery == "queued":
                    self.deliver(job.target, run.message, f"cron-{run.id}")
        except Exception as error:
            delivery = "waiting" if now - run.time < GIVE_UP_SECONDS else "expired"
            if not run.retry or delivery == "expired":
                log.warning("The message of job %s was not delivered (%s): %s", run.job, delivery, error)
        sql = "UPDATE cron_runs SET delivery = ?, retry = ? WHERE id = ?"
        self.jobs.db.run(sql, delivery, now + RETRY_SECONDS, run.id)
        return delivery != "waiting"


def is_ticking(jobs: Jobs) -> bool:
    with suppress(Timeout), jobs.lock("ticker"):
        return False
    return True


def unreachable(job: Job, home: Home) -> str:
    """A complaint about a chat whose channel is misspelt or off, or nothing."""
    channel = job.target.partition(":")[0]
    table = home.config().get(channel)
    if not job.target or (isinstance(table, dict) and table.get("enabled")):
        return ""
    return f"Job {job.id} reports to {job.target}, but no channel {channel} is enabled in {home.config_file}."


def run_now(agent: Agent, jobs: Jobs, number: int, cancel: threading.Event | None = None) -> JobRun:
    """An extra run, in this thread. It uses up no due time, and a ticker delivers its message."""
    runs, job = Runs(jobs), jobs.get(number)
    with suppress(Timeout), jobs.lock(number):
        runs.recover(number)
        run = runs.begin(job)
        # Asked for now, it is not to be made up for later.
        perform(agent, runs, run, job.model_copy(update={"catch_up": "skip"}), cancel or threading.Event())
        return runs.of(jobs.get(number).id)[0]
    raise LamarckError(f"Job {number} is running now. Wait for it, then see `lamarck cron show {number}`.")
