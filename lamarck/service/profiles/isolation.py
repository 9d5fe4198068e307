"""Keeping an agent to its own profile: its own tools, its own files, and hints that lead back to it.

Separate folders keep Lamarck's stores apart, but the model has file tools too, and a workspace of `~` holds
every profile. These checks stop a model that wanders. They are no sandbox: `bash` goes wherever you can.
"""

import logging
from collections.abc import Callable
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

from pydantic import Field

from lamarck.core.agent import Agent
from lamarck.core.errors import Refused
from lamarck.core.events import Event
from lamarck.core.messages import AssistantMessage, Request, ToolCall, ToolResult
from lamarck.core.session import Session
from lamarck.core.stages import ModelStage, ToolStage
from lamarck.core.toolbox import Toolbox, ToolFilter
from lamarck.storage.config import Settings
from lamarck.storage.home import REPLACED, Home
from lamarck.tools.workspace import is_within, marker, resolve, root

ADDED_BY_THE_GATEWAY = ("message",)
WAY_TO_LATE_TOOLS = ("find_tools", "use_tool")
log = logging.getLogger(__name__)

Run = Callable[[ToolCall, Session], ToolResult]


class ToolSettings(Settings):
    table = "tools"
    allow: list[str] = Field(
        ["*"], description="The only tools that the model may use. * stands for any text."
    )
    deny: list[str] = Field([], description="Tools that the model may not use, even if `allow` names them.")


def install(agent: Agent, home: Home) -> None:
    """Install this after the mechanisms that add tools."""
    limit_tools(agent, home.settings(ToolSettings))
    keep_to_own_files(agent, home)
    if home.profile:
        agent.event_edits.append(partial(_hinted, home=home))


def _hinted(event: Event, home: Home) -> Event:
    """Every profile has an entry 3 to undo. The listeners are told whose."""
    return replace(event, text=home.hint(event.text)) if event.kind == "agent" else event


def _filter_of(settings: ToolSettings, tools: Toolbox) -> ToolFilter:
    allow, known = list(settings.allow), [*tools, *ADDED_BY_THE_GATEWAY]
    for pattern in (*settings.allow, *settings.deny):
        if any(fnmatchcase(tool, pattern) for tool in known):
            continue
        if not tools.may_load(pattern):  # denying "shell" would deny nothing
            log.warning("[tools] names %r, which is no tool. The tools are %s.", pattern, ", ".join(known))
        elif pattern in settings.allow:
            allow += WAY_TO_LATE_TOOLS
    return ToolFilter(allow, settings.deny)


def limit_tools(agent: Agent, settings: ToolSettings) -> None:
    wanted = _filter_of(settings, agent.tools)

    def offer(
        request: Request, session: Session, ask: Callable[[Request, Session], AssistantMessage]
    ) -> AssistantMessage:
        return ask(replace(request, tools=tuple(t for t in request.tools if wanted.permits(t.name))), session)

    def enforce(call: ToolCall, session: Session, run: Run) -> ToolResult:
        if not wanted.permits(call.name):  # it may remember the tool from before the setting changed
            raise Refused(f"{call.name} is switched off under [tools]. Do not try it another way.")
        return run(call, session)

    if wanted.deny or "*" not in wanted.allow:
        agent.tools.restrict(wanted)  # so that no job is promised one. The wrappers are for tools added later
    agent.wrap(ModelStage.FILTER, offer)
    agent.wrap(ToolStage.POLICY, enforce)


def is_anothers(path: Path, home: Home) -> bool:
    """The profiles lie inside the main home, so the innermost home that holds a path is the one it is in."""
    main = home.lineage[-1]
    if home.root == main:
        return is_within(path, main / "profiles") or is_within(path, main / REPLACED)
    return is_within(path, main) and not is_within(path, home.root)


def keep_to_own_files(agent: Agent, home: Home) -> None:
    def check_path(call: ToolCall, session: Session, run: Run) -> ToolResult:
        path = (call.parsed() or {}).get("path", ".")
        tool = agent.tools.added(call.name)
        if not (tool and (tool.reads_files or tool.writes_file) and isinstance(path, str)):
            return run(call, session)
        if is_anothers(resolve(path, session), home):
            raise Refused(f"{path} belongs to another profile, which this one may neither read nor change.")
        result = run(call, session)
        main = home.lineage[-1]
        if call.name == "grep" and is_within(main, root(session)) and (main / "profiles").is_dir():
            # The search itself passes over them. We always say so, or the note would be an answer.
            return replace(result, text=f"{result.text}\n{marker('other profiles are left out')}")
        return result

    agent.wrap(ToolStage.POLICY, check_path)
