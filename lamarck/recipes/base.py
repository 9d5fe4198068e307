"""s01: the first agent: tools, their guards, transcripts and MEMORY.md. Every later recipe starts here."""

from dataclasses import dataclass

from lamarck.core.agent import Agent
from lamarck.core.messages import Model
from lamarck.guard import echoes, secrets
from lamarck.knowledge import memory
from lamarck.knowledge.memory import Memory
from lamarck.storage import transcripts
from lamarck.storage.home import CHECKPOINTS, Home
from lamarck.storage.transcripts import Transcripts
from lamarck.tools import files, search, shell


@dataclass(frozen=True)
class Base:
    agent: Agent
    memory: Memory
    transcripts: Transcripts


def base(home: Home, model: Model) -> Base:
    agent = Agent(model)
    agent.cleanup.callback(home.close)
    agent.sections["workspace"] = lambda session: (
        f"You work in the folder {session.workspace.absolute().name!r}; paths are relative to it. "
        f"This prompt was written on {home.now():%A %Y-%m-%d}."
    )
    files.install(agent, protected=home.root, copies=home.root / CHECKPOINTS / "seen")
    search.install(agent)
    shell.install(agent)
    echoes.install(agent)
    secrets.install(agent, secrets.known_secrets(home.env))
    return Base(agent, memory.install(agent, home), transcripts.install(agent, home))
