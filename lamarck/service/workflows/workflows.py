"""Saved workflows: Python files that the agent writes and the scheduler runs."""

from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING

from pydantic import Field

from lamarck.core.agent import Agent, Result, SlashCommand
from lamarck.core.messages import UserMessage
from lamarck.core.session import Session
from lamarck.core.stages import RunStage
from lamarck.core.toolbox import Group
from lamarck.core.tools import Tool
from lamarck.knowledge.skills.library import Library
from lamarck.storage.config import Settings
from lamarck.storage.home import Home
from lamarck.teamwork.subagents.delegation import Team

if TYPE_CHECKING:  # most runs use none of this, and should not wait for it to load
    from lamarck.service.workflows.runs import Runner

SUMMARY = "save a task that repeats as a Python file; read or run one"
KEYWORDS = ("workflow", "automate", "every morning", "every day", "every week", "工作流", "自动化", "每天")


class WorkflowSettings(Settings):
    table = "workflow"
    max_steps: int = Field(
        100, ge=1, description="The most generate, delegate and tool calls in one run of a saved workflow."
    )


def install(agent: Agent, home: Home, team: Team, library: Library) -> None:
    @cache
    def runner() -> "Runner":
        from lamarck.service.workflows.runs import Runner
        from lamarck.service.workflows.store import Workflows
        from lamarck.teamwork.flow.flow import Flow

        flow = Flow(agent, Session(), team=team, library=library)
        return Runner(Workflows(home), flow, home.settings(WorkflowSettings).max_steps)

    def load() -> list[Tool]:
        from lamarck.service.workflows import tools as workflow_tools

        return workflow_tools.tools(runner())

    def command(argument: str, session: Session) -> str:
        from lamarck.service.workflows import tools as workflow_tools

        return workflow_tools.command(runner(), argument, session)

    def around_run(
        message: UserMessage, session: Session, run: Callable[[UserMessage, Session], Result]
    ) -> Result:
        if message.source == "human" or session.kind != "job":
            return run(message, session)
        from lamarck.service.workflows import tools as workflow_tools

        return workflow_tools.as_job(runner(), message, session, run)

    agent.tools.add_group(Group("workflows", SUMMARY, KEYWORDS, load, prefix="workflow_"))
    agent.commands["workflow"] = SlashCommand("list, show, approve, run or remove saved workflows", command)
    agent.wrap(RunStage.DRIVE, around_run)
