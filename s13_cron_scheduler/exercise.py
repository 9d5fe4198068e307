"""Exercises for chapter 13. Write the two functions, then run this file. It says what is still wrong."""

import sqlite3
import sys
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from unittest.mock import patch

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import llm
import terminal
from s01_agent_loop.agent_loop import Agent
from s13_cron_scheduler import cron_scheduler, stand_in
from s13_cron_scheduler.cron_scheduler import TASK, tick, without_ticker


def claim(agent: Agent, job: sqlite3.Row) -> int | None:
    """Save the job's next run time, add a row to `runs`, and return that row's id.

    Return None if the job has been removed since `job` was read. However many times were missed, there must
    be only one run. `cron_scheduler` has `next_time`, `transaction` and `SCHEMA`.
    """
    raise NotImplementedError("claim")


def is_paused(agent: Agent, job: sqlite3.Row) -> bool:
    """Whether the job's three latest runs all failed or were interrupted. Use `cron_scheduler.query`."""
    raise NotImplementedError("is_paused")


def write_the_claim(stage: terminal.Stage) -> Iterator[str]:
    """Write the claim"""
    asked: list[llm.Request] = []

    def report(request: llm.Request) -> llm.Line:
        asked.append(request)
        if stage.now.day == 8:
            raise SystemExit  # as when the process is killed
        if stage.now.day == 9:
            stage.say(agent, "/jobs remove 2")
        return "The report."

    def runs_after(days: int) -> int:
        stage.now += timedelta(days)
        asked.clear()
        for _ in range(3):
            with suppress(SystemExit):
                tick(agent)
        return len(asked)

    with patch.object(cron_scheduler, "claim", claim), stage.start(without_ticker) as agent:
        stage.say(agent, TASK)
        agent.model = llm.stand_in(report)
        if (runs := runs_after(1)) != 1:
            yield f"One morning and three ticks made {runs} runs."
        if "ok The report." not in stage.say(agent, "/jobs"):
            yield "/jobs does not show the run. Add its row to `runs`, and return that row's id."
        if (runs := runs_after(4)) != 1:
            yield f"Four missed mornings made {runs} runs."
        if (runs := runs_after(1)) != 1:
            yield f"The process died during a run, and the job was started {runs} times."
        agent.tools["schedule_job"].run(stage.session(agent), cron="15 9 * * *", prompt="Say hello.")
        if runs_after(1) != 1:
            yield "Job 2 was removed while job 1 ran, and it still ran."


def mend_the_failing_job(stage: terminal.Stage) -> Iterator[str]:
    """Fix the problem: a job that always fails is never paused"""
    usual, outcomes = cron_scheduler.claim, list("FF.FF.FFFFF")

    def claim_unless_paused(agent: Agent, job: sqlite3.Row) -> int | None:
        return None if is_paused(agent, job) else usual(agent, job)

    def unreliable(request: llm.Request) -> llm.Line:
        if outcomes.pop(0) == "F":
            raise llm.ModelError("The key has expired.", 401)
        return "The report."

    with patch.object(cron_scheduler, "claim", claim_unless_paused), stage.start(without_ticker) as agent:
        stage.say(agent, TASK)
        agent.model = llm.stand_in(unreliable)
        for _ in range(11):
            stage.now += timedelta(1)
            tick(agent)
    if (runs := 11 - len(outcomes)) != 9:
        yield f"Only runs 3 and 6 succeed, so the job should pause after run 9. It made {runs} runs."


TASKS = [write_the_claim, mend_the_failing_job]

if __name__ == "__main__":
    terminal.grade(TASKS, stand_in.reply)
