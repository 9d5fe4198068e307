"""The `cron` tool, and who may say yes to it.

A job is a prompt that will run unattended and spend money, so text that the model merely read must not be
able to leave one behind. The owner is asked. A guest has nobody to ask, so their job must be in words that
they typed. Either way the harness, not the model, announces the change. A job has more tools only
if the owner has seen them named, and said yes to that very job.
"""

import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import nullcontext
from dataclasses import replace
from typing import Literal

from lamarck.core.agent import Agent
from lamarck.core.errors import LamarckError, Refused
from lamarck.core.messages import Json, UserMessage
from lamarck.core.session import Session
from lamarck.core.tools import Effect, Tool
from lamarck.guard.permissions.permissions import BY_EFFECT, Tier, Verdict
from lamarck.knowledge.memory.notes import one_line
from lamarck.learning.review.evidence import own_words
from lamarck.service.cron.jobs import (
    FILE_TOOLS,
    REVOKED,
    SCOPED_TOOLS,
    Job,
    Jobs,
    check_grants,
    default_tools,
    is_owners,
)
from lamarck.service.cron.pruning import prune
from lamarck.service.cron.runs import JobRun, Runs
from lamarck.service.cron.ticker import NO_TICKER, is_ticking, run_now
from lamarck.storage.home import Home
from lamarck.teamwork.subagents.children import leader, relay

Action = Literal["add", "list", "remove", "enable", "disable", "run", "status"]
ONLY_THESE = "Its only tools are: {tools}. If the task needs another, it will fail."
GRANTS = "would let a job use tools with nobody watching"
RUNS_SHOWN, MAX_SHOWN_CHARS = 3, 2_000
RECENT_MESSAGES = 3  # "Remind me to call Ada." "When?" "At five."


def was_typed(prompt: str, session: Session) -> bool:
    said = [m.text for m in session.messages if isinstance(m, UserMessage) and m.source == "human"]
    wanted = one_line(prompt).casefold().rstrip(".!。！")
    return any(wanted in one_line(own_words(text)).casefold() for text in said[-RECENT_MESSAGES:])


def describe(job: Job) -> str:
    when = f"next {job.next}" if job.next else f"{job.state}. {job.paused}".strip()
    return f"{job.timing} ({job.zone}), {when}: {job.prompt}"


class CronTool:
    def __init__(self, agent: Agent, jobs: Jobs) -> None:
        self.agent = agent
        self.jobs = jobs

    def cron(
        self,
        session: Session,
        action: Action,
        when: str = "",
        prompt: str = "",
        zone: str = "",
        id: int = 0,
        tools: Sequence[str] = (),
    ) -> str:
        """Run a prompt later. when: cron expression, "every 2h", "in 20m", "17:30" or ISO time.
        prompt: the user's exact words for the task. A job only reads workspace files and memory; name any
        other tools that it needs (bash, web_fetch). run: try it now. status: its last runs."""
        if action == "list":
            mine = self.jobs.unfinished(session.scope)
            return "\n".join(f"Job {job.id}: {describe(job)[:300]}" for job in mine) or "There are no jobs."
        if action == "status":
            return self._status(id, session)
        if action == "run":
            return self._run(self._own(id, session), session)
        if action == "add":
            self._check_grants(tools, session)  # it may start a server, which no transaction should wait for
            with self.jobs.db.transaction():
                job = self.jobs.add(self._draft(when, prompt, zone, tools, session))
        else:
            job = self._own(id, session)
            getattr(self.jobs, action)(id)
            job = job if action == "remove" else self.jobs.get(id)
            prune(self.jobs.home)
        done = f"Job {job.id} {action.removesuffix('e')}ed: "
        done += job.prompt if action == "remove" else describe(job)
        lines = [done]
        if action in ("add", "enable") and not is_ticking(self.jobs):
            lines.append(NO_TICKER)
        if action == "add" and not job.target:
            lines.append(f"Its output goes to no chat. Read it with `lamarck cron show {job.id}`.")
        for line in lines:
            self.agent.tell(line, session)
        if action == "add":
            lines.append(ONLY_THESE.format(tools=job.tools or "none"))
        return "\n".join(lines)

    def preview(self, given: Json, session: Session) -> str:
        if given["action"] == "add":
            self._check_grants(given["tools"], session)
            job = self._draft(given["when"], given["prompt"], given["zone"], given["tools"], session)
        else:
            job = self._own(given["id"], session)
        lines = [
            f"{given['action'].capitalize()} a job that runs unattended.",
            f"Tools: {job.tools or 'none'}",
        ]
        if granted := [name for name in job.tools.split() if name not in (*SCOPED_TOOLS, *FILE_TOOLS)]:
            lines.append(f"It may use {', '.join(granted)} without asking, as you, whatever it reads.")
        return "\n".join([*lines, f"Sent to: {job.target or 'no chat'}", describe(job)])

    def _status(self, number: int, session: Session) -> str:
        """Of one job, or of all of the conversation's."""
        (runs := Runs(self.jobs)).recover_all()
        lines = [] if is_ticking(self.jobs) else [NO_TICKER]
        jobs = [self._own(number, session)] if number else self.jobs.all(scope=session.scope)
        for job in jobs:
            lines += [f"Job {job.id}: {describe(job)[:300]}", f"Tools: {job.tools or 'none'}"]
            latest = runs.of(job.id, RUNS_SHOWN if number else 1)
            lines += [_ending(job, run)[: MAX_SHOWN_CHARS if number else 300] for run in latest]
            lines += [] if latest else ["It has not run yet."]
        return "\n".join(lines) if jobs else "There are no jobs."

    def _run(self, job: Job, session: Session) -> str:
        if job.paused == REVOKED:
            raise Refused(REVOKED)
        minutes = self.jobs.settings.min_minutes
        recent = [run for run in Runs(self.jobs).of(job.id, 1) if run.time > self.jobs.now() - 60 * minutes]
        if recent and not is_owners(session):  # nobody was asked
            raise Refused(f"Runs must be at least {minutes} minutes apart. `status` shows the last.")
        # Its words are not this conversation's answer, and its time limit must not cancel this turn.
        aside = replace(self.agent, listeners=[relay(self.agent.listeners, "job", nullcontext())])
        cancel = threading.Event()
        with ThreadPoolExecutor(1) as thread:
            running = thread.submit(run_now, aside, self.jobs, job.id, cancel)
            try:
                while not (wait([running], 0.05).done or session.cancel.is_set()):
                    pass
            finally:
                cancel.set()
        run = running.result()
        return _ending(job, run) + f"\nThis is also being sent to {job.target}." * bool(run.delivery)

    def _check_grants(self, names: Sequence[str], session: Session) -> None:
        """A job is given nothing that its maker could not use in this conversation."""
        if wanted := [name for name in names if name not in default_tools(session)]:
            if not is_owners(session):
                raise Refused(f"Only the owner, in a direct chat, can give a job {wanted[0][:80]}.")
            has, tools = leader(self.agent, session).may_use, self.agent.tools
            found = {name: tool for name in (*tools, *wanted) if (tool := tools.get(name)) and has(tool)}
            check_grants(wanted, found)

    def _draft(self, when: str, prompt: str, zone: str, tools: Sequence[str], session: Session) -> Job:
        settings = self.jobs.settings
        job = self.jobs.draft(when, prompt, session, zone=zone, target=session.chat, allow=tools)
        if not is_owners(session) and not was_typed(prompt, session):
            raise Refused("The prompt must be copied, word for word, from what the user has just written.")
        if job.schedule.least_gap() < 60 * settings.min_minutes:
            raise Refused(f"Runs must be at least {settings.min_minutes} minutes apart. Choose fewer.")
        if len(self.jobs.unfinished(session.scope)) >= settings.max_jobs:
            raise Refused(f"The limit is {settings.max_jobs} jobs. Ask the user which to remove.")
        return job

    def _own(self, number: int, session: Session) -> Job:
        """Someone else's job gets the same answer as one that does not exist."""
        for job in self.jobs.all(scope=session.scope):
            if job.id == number:
                return job
        raise LamarckError("There is no job with that id. The action `list` shows them.")


def _ending(job: Job, run: JobRun) -> str:
    output = run.output if is_owners(job) else run.message  # an error may name this machine's folders
    return f"Run of {job.schedule.show(run.time)}: {run.state}. {output}".rstrip()


def effect(arguments: Json, session: Session) -> Effect:
    if arguments["action"] in ("list", "status"):
        return "read"
    return "write" if is_owners(session) else "learn"  # like a note, a guest's job rests on their own words


def judge(arguments: Json, session: Session) -> Verdict:
    """For the gate. A rule that allows `cron` must not be a way for the model to allow itself `bash`."""
    granted = [name for name in arguments["tools"] if name not in default_tools(session)]
    if arguments["action"] == "add" and granted and is_owners(session):
        return Verdict(Tier.ASK, GRANTS, ", ".join(granted), always_ask=True)
    return BY_EFFECT[effect(arguments, session)]


def install(agent: Agent, home: Home) -> Jobs:
    cron = CronTool(agent, Jobs(home))
    ours = Tool.from_function(cron.cron, "write", preview=cron.preview)
    for field in ours.spec.parameters["properties"].values():
        field.pop("default", None)  # "" and 0 tell the model nothing, in every request

    agent.add_tool(replace(ours, refine=effect))
    return cron.jobs
