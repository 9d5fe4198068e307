"""The three ways to a saved workflow: the model's tools, the person's /workflow, and the scheduler."""

from collections.abc import Callable
from dataclasses import replace

from lamarck.core.agent import Result
from lamarck.core.errors import Cancelled, LamarckError, Refused
from lamarck.core.messages import AssistantMessage, Json, UserMessage
from lamarck.core.session import Session
from lamarck.core.tools import Tool
from lamarck.insights import traces
from lamarck.service.cron.jobs import is_owners
from lamarck.service.cron.silence import SILENT
from lamarck.service.workflows.runs import Runner
from lamarck.storage.text import scrub

HOW_TO_WRITE = '''\
Propose a Python file for a task that repeats with the same steps. The user must approve it. Its shape:
"""One line on what it does."""
WHEN = "0 8 * * *"  # cron, or "every 2h". Leave it out to run only on request
TOOLS = ["web_fetch"]  # every tool that it uses
def run(flow):
    page = flow.tool("web_fetch", url="https://example.com")
    return flow.generate(f"Summarise: {page}")
Its files are in flow.session.workspace, a Path.
What run returns is sent to the user; None sends nothing.
flow.generate(prompt, shape) is one model call. flow.delegate(task, shape) is a subagent that has TOOLS.
shape is optional: a pydantic class, or a type like list[str].'''
PROPOSED = "Proposed the workflow {name}. To read it, test it and start it, type: /workflow approve {name}"
USAGE = "After /workflow, write one of: list, show NAME, approve NAME [CHAT], run NAME, remove NAME."


def tools(runner: Runner) -> list[Tool]:
    store = runner.store

    def workflow_save(name: str, source: str, session: Session) -> str:
        _owners_only(session)
        store.path(name)
        parsed = store.read(name, scrub(source).encode())
        runner.check(parsed, session)
        store.propose(parsed, session.id)
        runner.flow.agent.tell(PROPOSED.format(name=name), session)
        return f"Proposed. It will not run until the user types /workflow approve {name}. You cannot do that."

    def workflow_read(session: Session, name: str = "") -> str:
        """Read a saved workflow's source. With no name, list them."""
        _owners_only(session)
        return store.latest(name)[0].text if name else _listing(store.rows())

    def workflow_run(name: str, session: Session) -> str:
        """Run an approved workflow now."""
        _owners_only(session)
        return runner.run(name, session) or "It had nothing to report."

    save = Tool.from_function(workflow_save, "learn")  # it changes nothing but the list of proposals
    return [
        replace(save, spec=replace(save.spec, description=HOW_TO_WRITE)),
        Tool.from_function(workflow_read, "read"),
        Tool.from_function(workflow_run, "execute"),
    ]


def command(runner: Runner, argument: str, session: Session) -> str:
    try:
        match argument.split():
            case [] | ["list"]:
                return _listing(runner.store.rows())
            case ["show", name]:
                return runner.store.latest(name)[0].text
            case ["approve", name, *chat] if len(chat) < 2:
                return runner.approve(name, session, *chat)
            case ["run", name]:
                return runner.run(name, session)
            case ["remove", name]:
                return runner.store.remove(name).line()
    except Cancelled:
        raise LamarckError("Cancelled.") from None
    raise LamarckError(USAGE)


def as_job(
    runner: Runner, message: UserMessage, session: Session, run: Callable[[UserMessage, Session], Result]
) -> Result:
    """A run wrapper. When a workflow's job is due, the file takes the place of the loop.

    The scheduler cannot tell the difference, so its catching up, time limit, pausing and delivery all apply.
    """
    if not (session.job and is_owners(session) and (name := runner.store.run_by(session.job))):
        return run(message, session)
    traces.label(runner.flow.agent, session, purpose="workflow")
    if (scheduled := runner.store.job(name)) and scheduled.timing != runner.store.approved(name)[0].when:
        raise LamarckError(  # a later version was undone, and the job is still that one's
            f"{name} no longer asks for this schedule, so it was not run. "
            f"`lamarck workflow approve {name}` gives it its own."
        )
    session.add(message)
    output = runner.run(name, session) or SILENT
    session.add(AssistantMessage(output))
    return Result(output, "end", session)


def _listing(rows: list[Json]) -> str:
    lines = [
        f"{row['name']}  {row['state']}  {row['when'] or 'on request'}  {row['summary']}" for row in rows
    ]
    return "\n".join(lines) or "There are no workflows."


def _owners_only(session: Session) -> None:
    if not is_owners(session):
        raise Refused("Only the owner may use workflows, in a direct chat.")
