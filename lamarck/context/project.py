"""A repository's instructions for agents, from its AGENTS.md files.

Whoever wrote the repository wrote them, and they are sent to your provider without anyone asking. So a link
that leads out of the repository is not followed, and anything that looks like a key is masked.
"""

import logging
import os
from collections.abc import Callable, Sequence
from pathlib import Path

from lamarck.core.agent import Agent
from lamarck.core.session import Session
from lamarck.guard.secrets import mask
from lamarck.storage.text import Unreadable, read_text, scrub

NAME = "AGENTS.md"
MAX_BYTES = 1024 * 1024
INTRO = "This project's conventions, nearest folder first. The nearer wins, and the user wins over all."
log = logging.getLogger(__name__)


def instructions(workspace: Path, root: Path, secrets: Sequence[str]) -> str:
    """The nearest file comes first, so that it is the last to be lost if the section is cut."""
    parts = []
    for folder in (workspace, *workspace.parents):
        if folder.is_relative_to(root) and (text := _read(folder / NAME, root)):
            parts.append(f"## {(folder / NAME).relative_to(root).as_posix()}\n{mask(text, secrets)}")
    return "\n".join([INTRO, *parts]) if parts else ""


def _read(path: Path, root: Path) -> str:
    if not os.path.lexists(path):
        return ""
    target = Path(os.path.realpath(path))
    if not target.is_relative_to(root) or (target != path and target.suffix.lower() != ".md"):
        log.warning("%s was not read: it may link only to a Markdown file in the same repository.", path)
        return ""
    try:
        return scrub(read_text(target, MAX_BYTES).plain).strip()
    except Unreadable as error:
        log.warning("%s", error)
        return ""


def install(agent: Agent, root_of: Callable[[Path], Path], secrets: Sequence[str]) -> None:
    def project(session: Session) -> str:
        return instructions(session.workspace.resolve(), root_of(session.workspace), secrets)

    agent.sections["project"] = project
