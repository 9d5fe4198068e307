"""One run of one job, with nobody watching.

It is the agent we already have, wrappers and all, so memory, skills, caps and recovery hold as they do in a
conversation. Only its tools are fewer. The prompt comes from the harness, so the review learns nothing from
hearing it every morning.
"""

import threading
from dataclasses import replace
from pathlib import Path

from lamarck.core.agent import Agent, Result
from lamarck.core.errors import Cancelled, LamarckError, Postponed
from lamarck.core.messages import AssistantMessage, UserMessage
from lamarck.core.session import Session
from lamarck.core.stages import ToolStage
from lamarck.core.toolbox import Toolbox
from lamarck.insights import traces
from lamarck.service.cron.jobs import FILE_TOOLS, NEVER, SCOPED_TOOLS, Job, is_owners
from lamarck.service.cron.pruning import goes_with, prune
from lamarck.service.cron.runs import JobRun, Runs, State
from lamarck.service.cron.silence import SILENT, report_in
from lamarck.teamwork.subagents.unmet_calls import BLOCKED, CallLog, describe, gave_up
from lamarck.teamwork.worktrees.task_trees import where_now

POSTPONE_SECONDS = 3_600
# Short, because skills are matched against every word of the message.
OPENING = "[Scheduled job, {time}]"
UNATTENDED = (
    "You are running a job that the user scheduled earlier, and its time has come. Do it now; do not "
    "schedule it. If it is a reminder, write the reminder. Nobody can answer questions. Your final answer is "
    f"sent to the user. If there is nothing to report, answer exactly {SILENT}. If you cannot do "
    f"the job, or lack a tool that it needs, answer {BLOCKED} and the reason."
)
ALLOW = "Ask for the job again with that tool, or use `lamarck cron add --allow TOOL`."


def confined(agent: Agent, job: Job, max_steps: int) -> Agent:
    """Whatever the row says, a job makes no job or subagent, saves no lesson, and shows a guest no file."""
    tools = Toolbox(
        replace(tool, listed=True)
        for name in job.tools.split()
        if name not in NEVER and (is_owners(job) or name in SCOPED_TOOLS)
        if (tool := agent.tools.get(name)) and tool.effect != "learn"
    )
    return replace(agent, tools=tools, max_steps=max_steps)


def _check_tools(agent: Agent, job: Job) -> None:
    """Without a tool that it was given by name, the model would guess an answer, and that would count."""
    granted = set(job.tools.split()) - {*FILE_TOOLS, *SCOPED_TOOLS, *NEVER} if is_owners(job) else set()
    if gone := sorted(name for name in granted if not agent.tools.get(name)):
        raise LamarckError(f"It was given {', '.join(gone)}, which is now switched off or gone.")


def perform(agent: Agent, runs: Runs, run: JobRun, job: Job, cancel: threading.Event) -> None:
    """Do the run and record how it ended, whatever happens."""
    settings = runs.jobs.settings
    session = Session(
        id=f"cron-{job.id}-{run.id}",
        kind="job",
        job=job.id,
        workspace=where_now(Path(job.workspace)),
        speaker=job.speaker,
        scope=job.scope,
        # The owner said yes by listing the tool, unless they also said that they must be asked.
        approver=lambda approval: approval.tool in worker.tools and not approval.always_ask,
        cancel=cancel,
    )
    session.inbox.put(UserMessage(f"[{UNATTENDED}]", "harness"))
    try:
        goes_with(run.id, session.id, runs.jobs.home)
        _check_tools(agent, job)
        worker = confined(agent, job, settings.max_steps)  # finding a tool may mean starting its server
        state, output = _attempt(worker, job, run, session, settings.run_seconds)
    except Postponed as error:
        state, output = "postponed", str(error)
    except Exception as error:
        state, output = "failed", str(error) if isinstance(error, LamarckError) else repr(error)
    except KeyboardInterrupt:
        runs.finish(run, "stopped", "")
        raise
    with runs.db.transaction():
        # Only a run that did nothing may be tried again. One that got part way would do that part twice.
        began = any(isinstance(message, AssistantMessage) for message in session.messages)
        if state == "postponed" and not began and job.catch_up == "once":
            later = runs.jobs.now() + POSTPONE_SECONDS
            runs.db.run("UPDATE cron_jobs SET due = min(coalesce(due, ?1), ?1) WHERE id = ?2", later, job.id)
        runs.finish(run, state, output)
    traces.label(agent, session, outcome="ok" if state == "silent" else state)
    prune(runs.jobs.home)


def _attempt(worker: Agent, job: Job, run: JobRun, session: Session, seconds: float) -> tuple[State, str]:
    if is_owners(job) and not session.workspace.is_dir():
        return "failed", f"Its workspace, {job.workspace}, is gone. Restore it, or add the job again."
    worker.wrap(ToolStage.LOG, calls := CallLog())
    overdue = threading.Event()

    def give_up() -> None:
        overdue.set()
        session.cancel.set()

    timer = threading.Timer(seconds, give_up)
    timer.daemon = True
    timer.start()
    try:
        opening = OPENING.format(time=job.schedule.show(run.time))
        result = worker.run(UserMessage(f"{opening}\n{job.prompt}", "harness"), session)
        answer = result.text.strip()
        report = report_in(answer, job.prompt, worker, session) if result.stop == "end" else ""
    except Cancelled:
        result, answer, report = Result("", "cancelled", session), "", ""
    finally:
        timer.cancel()
    if result.stop == "cancelled" and overdue.is_set():
        return "failed", f"It took over {seconds:g} s. Ask for less, or raise cron.run_seconds."
    if result.stop == "cancelled":
        return "stopped", ""
    if result.stop != "end" or not answer:
        return "failed", f"The model gave no whole answer ({result.stop}). Try a simpler prompt."
    return _judged(answer, report, calls, job)


def _judged(answer: str, report: str, calls: CallLog, job: Job) -> tuple[State, str]:
    """The state of a run that the model finished, by what it says and by what its calls did."""
    unmet = calls.unmet()
    advice = ALLOW if is_owners(job) and any(call.lacks_tool for call in unmet) else ""
    if reason := gave_up(answer):
        return "failed", f"{reason} {advice}".strip()
    if not unmet:
        return ("ok", report) if report else ("silent", "" if answer == SILENT else answer)
    told = describe(unmet) if is_owners(job) else ", ".join(dict.fromkeys(call.tool for call in unmet))
    if all(not call.file and calls.went_on_after(call) for call in unmet):
        return "partial", f"{report}\n\n(It went on without {told})".lstrip()
    lines = [f"It could not use {told}", advice, report and f"It answered: {report}"]
    return "failed", "\n".join(filter(None, lines))
