"""What anyone but the owner may have the agent do, and see.

Both lists here say what is allowed, so a tool or a prompt section that is added later is closed to
guests until someone opens it. A group counts as a guest whoever speaks. Its members share one conversation,
so they could steer the owner's turn, and ask afterwards what it had read.
"""

import logging
import re
from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path

from lamarck.core.agent import Agent
from lamarck.core.errors import LamarckError
from lamarck.core.messages import AssistantMessage, Message, Request, ToolCall, ToolResult
from lamarck.core.session import Session, is_owner
from lamarck.core.stages import ModelStage, ToolStage
from lamarck.storage.home import Home

SECTIONS = ("identity", "safety", "platform", "memory", "skills")  # the last two go by scope themselves
WORKSPACE = Path("/nonexistent")
INTRO = (
    "You are in a chat with a guest or a group, and have no files or shell. It began on {day:%A %Y-%m-%d}."
)
TERMINAL_HINT = re.compile(r" \[lamarck [^\]]*\]$")
PLACE = re.compile(r"\bhttps?://\S+|(?<![\w/])(?:/[\w.~-]+){2,}")


def notice_for_guests(line: str) -> str:
    """Notices are written for the terminal, and may name this machine's folders and servers."""
    return PLACE.sub("…", TERMINAL_HINT.sub("", line))


def _put_on_the_list(agent: Agent, name: str) -> None:
    """A guest cannot search for tools, so one that is usually left out of the request has to be in it."""
    try:
        if (tool := agent.tools.get(name)) and not tool.listed:
            agent.add_tool(replace(tool, listed=True))
    except LamarckError as error:
        logging.getLogger(__name__).warning("Guests are not offered %s. %s", name, error)


def install(agent: Agent, home: Home, tools: Collection[str]) -> None:
    """Install this last, so that it sees every section."""

    def owners_only(section: Callable[[Session], str]) -> Callable[[Session], str]:
        return lambda session: section(session) if is_owner(session) else ""

    def without_home(message: Message) -> Message:
        text = message.text.replace(str(home.root), "…")  # a skill says where its files are
        return message if text == message.text else replace(message, text=text)

    def offer(
        request: Request, session: Session, ask: Callable[[Request, Session], AssistantMessage]
    ) -> AssistantMessage:
        if is_owner(session):
            return ask(request, session)
        # Done to each request, not once to the prefix, which compaction builds anew from all the tools.
        offered = tuple(tool for tool in request.tools if tool.name in tools)
        messages = tuple(map(without_home, request.messages))
        return ask(replace(request, tools=offered, messages=messages), session)

    def enforce(
        call: ToolCall, session: Session, run: Callable[[ToolCall, Session], ToolResult]
    ) -> ToolResult:
        """A model can call a tool that it was never offered."""
        if is_owner(session) or call.name in tools:
            return run(call, session)
        return ToolResult(call.id, call.name, "Only the owner may use that, in a direct chat.", "refused")

    for name in tools:
        _put_on_the_list(agent, name)
    for name in agent.sections.keys() - SECTIONS:
        agent.sections[name] = owners_only(agent.sections[name])
    agent.sections["guest"] = lambda session: "" if is_owner(session) else INTRO.format(day=home.now())
    agent.wrap(ModelStage.WIRE, offer)
    agent.wrap(ToolStage.ADMIT, enforce)
