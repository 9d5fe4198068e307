"""Before a subagent starts, ask what it will need to know, and fetch that.

A task seldom uses the words of the note that matters to it. "Draft the invoice" shares none with "Birch pays
in euros". So the model is asked what to look for. The looking is done by code, through the same tools and
with the same limits as in a conversation.
"""

import json

from pydantic import BaseModel, Field

from lamarck.core.agent import Agent
from lamarck.core.errors import ModelError
from lamarck.core.messages import Model, Request, ToolCall, UserMessage
from lamarck.core.session import Session
from lamarck.knowledge.skills.library import Library
from lamarck.models.structured import ask_for

CONSULT = (
    "A subagent is about to do the task below. Do not do it. Say what should be looked up first: up to three "
    "short searches of the user's notes and past conversations, and the names of listed skills that apply."
)
HEADING = "[Looked up for this task, from skills, notes and past conversations. Use what applies.]"
MAX_SEARCHES, MAX_SKILLS = 3, 2
MAX_TASK_CHARS = 2_000
MAX_BRIEF_CHARS = 12_000


class Needs(BaseModel):
    searches: list[str] = Field(default_factory=list)
    skills: list[str] = Field(default_factory=list)


def consult(agent: Agent, library: Library, task: str, session: Session, model: Model | None) -> Needs:
    skills, task = library.of(session.scope), task[:MAX_TASK_CHARS]
    system = f"{CONSULT}\n\n{skills.catalogue()}".strip()
    request = Request(system, (UserMessage(task, "harness"),), purpose="consult", model=model)
    try:
        return ask_for(agent, Needs, request, session, retries=0)
    except ModelError as error:
        if error.fault != "bad_output":
            raise
        return Needs(searches=[task], skills=[skill.name for skill in skills.matching(task)])


def retrieve(agent: Agent, needs: Needs, session: Session) -> list[str]:
    """A skill that does not exist, or a tool that is switched off, adds nothing and stops nothing."""

    def read(tool: str, **arguments: str) -> str:
        result = agent.call_tool(ToolCall("consult", tool, json.dumps(arguments)), session.child())
        return result.text if result.outcome == "ok" else ""

    skills = [read("skill", name=name) for name in list(dict.fromkeys(needs.skills))[:MAX_SKILLS]]
    found = [read("recall", query=query) for query in needs.searches[:MAX_SEARCHES] if query.strip()]
    hits = dict.fromkeys(line for text in found for line in text.split("\n") if line.startswith("["))
    return [*filter(None, skills), *hits]


def briefed(task: str, pieces: list[str]) -> str:
    """Whole pieces only. Half a procedure is worse than none."""
    kept, room = [], MAX_BRIEF_CHARS
    for piece in pieces:
        if len(piece) < room:
            kept.append(piece)
            room -= len(piece) + 1
    return "\n".join([task, "", HEADING, *kept]) if kept else task
