"""l2: the agent as a Python library, and Python files that the agent writes and the scheduler runs."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

from pydantic import Field

from lamarck.core.agent import Result, SlashCommand
from lamarck.core.messages import Model, UserMessage
from lamarck.core.session import Session
from lamarck.core.stages import RunStage
from lamarck.core.toolbox import Group
from lamarck.core.tools import Tool
from lamarck.recipes.full import Addition, Full, full_parts
from lamarck.service import profiles
from lamarck.storage.config import Settings
from lamarck.storage.home import Home

if TYPE_CHECKING:  # most runs use none of this, and should not wait for it to load
    from lamarck.service.workflow_runs import Runner
    from lamarck.teamwork.flow import Flow

SUMMARY = "save a task that repeats as a Python file; read or run one"
KEYWORDS = ("workflow", "automate", "every morning", "every day", "every week", "工作流", "自动化", "每天")


class WorkflowSettings(Settings):
    table = "workflow"
    max_steps: int = Field(100, ge=1, description="Calls of generate, delegate and tool in one saved run.")


SETTINGS = (WorkflowSettings,)


def attach(parts: Full) -> None:
    @cache
    def runner() -> "Runner":
        from lamarck.service.workflow_runs import Runner
        from lamarck.service.workflow_store import Workflows
        from lamarck.teamwork.flow import Flow

        flow = Flow(parts.agent, Session(), team=parts.team, library=parts.library)
        return Runner(Workflows(parts.home), flow, parts.home.settings(WorkflowSettings).max_steps)

    def load() -> list[Tool]:
        from lamarck.service import workflow_tools

        return workflow_tools.tools(runner())

    def command(argument: str, session: Session) -> str:
        from lamarck.service import workflow_tools

        return workflow_tools.command(runner(), argument, session)

    def around_run(
        message: UserMessage, session: Session, run: Callable[[UserMessage, Session], Result]
    ) -> Result:
        if message.source == "human" or session.kind != "job":
            return run(message, session)
        from lamarck.service import workflow_tools

        return workflow_tools.as_job(runner(), message, session, run)

    parts.agent.tools.add_group(Group("workflows", SUMMARY, KEYWORDS, load, prefix="workflow_"))
    parts.agent.commands["workflow"] = SlashCommand(
        "list, show, approve, run or remove saved workflows", command
    )
    parts.agent.wrap(RunStage.DRIVE, around_run)


@contextmanager
def opened_flow(
    main: Home,
    profile: str | None,
    model_for: Callable[[Home], Model],
    session: Session,
    additions: Sequence[Addition] = (attach,),
) -> Iterator["Flow"]:
    from lamarck.teamwork.flow import Flow

    home = profiles.choose(main, profile)
    if home.notice:
        logging.getLogger(__name__).warning("%s", home.hint(home.notice))
    parts = full_parts(home, model_for(home), additions=additions)
    with parts.agent as agent:
        yield Flow(
            agent,
            session,
            team=parts.team,
            library=parts.library,
            # A home of its own even for "main", since an agent closes its home when it is done.
            open_profile=lambda name: opened_flow(
                main.beside(main.root), name, model_for, session, additions
            ),
        )
