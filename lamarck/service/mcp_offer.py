"""Lamarck as an MCP server: the owner's notes and skills, for another program's agent.

We cannot see that agent's conversation, so there is no evidence that the user said anything. What it wants
remembered is a proposal in the journal, and changes nothing until a person approves it.
"""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

from lamarck.core.errors import LamarckError
from lamarck.core.session import Session
from lamarck.core.version import __version__
from lamarck.guard.secrets import mask
from lamarck.knowledge.recall.recall import Recall
from lamarck.knowledge.skills.library import Library, catalogue_line, instructions
from lamarck.learning.journal.journal import Entry
from lamarck.learning.review.memory_writer import MemoryWriter
from lamarck.learning.review.refusals import SECRET

MAX_WAITING, MAX_PROPOSAL_CHARS = 50, 2_000
REASON = "Another program proposed it over MCP."


def offer(memory_writer: MemoryWriter, recall: Recall, library: Library, workspace: Path) -> MCPServer:
    session = Session(workspace=workspace)  # the owner's. No argument of any tool can name another scope

    def memory_list() -> str:
        """List what Lamarck has learned about the user and this project."""
        return (
            "\n".join(f"- {placed.note.text}" for placed in memory_writer.memory.notes(session))
            or "No notes."
        )

    def memory_search(query: str, limit: Annotated[int, Field(ge=1, le=50)] = 10) -> str:
        """Search those notes."""
        return "\n".join(f"- {hit.text}" for hit in recall.notes(query, session, limit)) or "Nothing found."

    def memory_propose(text: Annotated[str, Field(max_length=MAX_PROPOSAL_CHARS)]) -> str:
        """Propose a lasting fact or preference. It is kept only if the user approves."""
        if memory_writer.masked(text) == text:
            text = memory_writer.memory.new_note(text).text
        cause = Entry(actor="agent", state="pending", reason=REASON, text=text)
        with memory_writer.home.writing():
            if memory_writer.refusals.holds_secret(text):
                memory_writer.refusals.record(text, SECRET, cause, session)
                raise LamarckError(f"Not proposed. {SECRET}")
            if memory_writer.journal.entries(text=text, state=("pending", "rejected", "undone")):
                return "The user has been asked about that before."
            if len(memory_writer.journal.entries(state="pending", reason=REASON)) >= MAX_WAITING:
                raise LamarckError(f"{MAX_WAITING} proposals are waiting. `lamarck learned list` shows them.")
            entries = memory_writer.add(text, "memory", session, cause)
        return entries[0].line() if entries else "That is already in memory."

    def skill_list() -> str:
        """List Lamarck's skills: procedures that it was given or has learned."""
        return "\n".join(map(catalogue_line, library.for_model())) or "No skills."

    def skill_read(name: str) -> str:
        """Read a skill's instructions."""
        library.used(skill := library.get(name))
        return instructions(skill)

    def guarded(function: Callable[..., str]) -> Callable[..., str]:
        @wraps(function)
        def call(**arguments: Any) -> str:
            try:
                return memory_writer.home.hint(mask(function(**arguments), memory_writer.memory.secrets))
            except LamarckError as error:
                raise ToolError(memory_writer.home.hint(str(error))) from None

        return call

    server = MCPServer("lamarck", version=__version__, log_level="WARNING")
    for function in (memory_list, memory_search, memory_propose, skill_list, skill_read):
        hints = ToolAnnotations(read_only_hint=function is not memory_propose, destructive_hint=False)
        server.add_tool(guarded(function), annotations=hints, structured_output=False)
    return server
