"""The sections that we write ourselves.

Every conversation pays for them, so each is a few sentences, and is left out where it would be untrue. None
is a guard: they tell the model what the code is going to enforce, so that it wastes fewer steps finding out.
"""

import json
import platform
from collections import Counter
from pathlib import Path

from lamarck.context.prompt import Section
from lamarck.core.agent import CAUTION, Agent
from lamarck.core.errors import LamarckError
from lamarck.core.session import Session, SessionKind, is_owner
from lamarck.storage import safe_git
from lamarck.storage.home import Home

SAFETY = (
    f"{CAUTION} Never reveal a secret or work around a refusal. Say what you did not do or did not check."
)
ON_A_COMPUTER = "Your answers are read on a computer, as Markdown."
PLATFORM: dict[SessionKind, str] = {
    "chat": "Your answers are read in a chat app, often on a phone. Keep them short, with no tables.",
    "job": "Your answer is read later, by someone who has not seen the task. Make it stand alone.",
}
TOOLS = (
    "The machine runs {system}. Use the file tools, not the shell, to read and edit. "
    "Make calls that do not depend on each other in one reply."
)
PLANNING = "For work of three steps or more, keep a todo list and update it as you go."
LEARNING = (
    "Corrections are saved for you after each turn. Use `memory` only when asked to remember or forget."
)
WORKSPACE = "You work in {path}; paths are relative to it.{git} This prompt was written on {day:%A %Y-%m-%d}."
MAX_PATH_BYTES, MAX_BRANCH_BYTES = 200, 80  # as JSON. Every request pays for them
GIT_SECONDS = 2
STATES = {"1": "changed", "2": "changed", "u": "in conflict", "?": "untracked"}  # as `git status` marks them


def install(agent: Agent, home: Home) -> None:
    def needing(tool: str, text: str) -> Section:
        """A job has only the few tools that were listed for it."""
        return lambda session: text if tool in agent.tools and session.kind != "job" else ""

    agent.sections["safety"] = lambda session: SAFETY
    agent.sections["platform"] = lambda session: PLATFORM.get(session.kind, ON_A_COMPUTER)
    agent.sections["tools"] = needing(
        "bash", TOOLS.format(system=platform.system().replace("Darwin", "macOS"))
    )
    agent.sections["planning"] = needing("todo", PLANNING)
    agent.sections["learning"] = needing("memory", LEARNING)
    agent.sections["workspace"] = lambda session: _workspace(session, home)


def workspace_by_name(folder: Path, home: Home) -> str:
    return WORKSPACE.format(path=f"the folder {folder.name!r}", git="", day=home.now())


def _workspace(session: Session, home: Home) -> str:
    folder = session.workspace.absolute()
    if not is_owner(session):  # a path often holds the owner's name
        return workspace_by_name(folder, home)
    path = repr(str(folder))
    if len(json.dumps(path)) > MAX_PATH_BYTES:  # part of a path would be taken for all of it
        path = "the folder that `pwd` prints"
    return WORKSPACE.format(path=path, git=_git_state(folder), day=home.now())


def _git_state(folder: Path) -> str:
    """Counts, and no file names or commit messages: whoever wrote those would be writing in the prompt."""
    if not (safe_git.checkout_of(folder) / ".git").exists():
        return " It is not in a git repository."
    try:
        status = safe_git.run(
            folder, "status", "--porcelain=v2", "--branch", "--ignore-submodules", timeout=GIT_SECONDS
        )
    except LamarckError:  # there is no git, or the repository is huge
        return ""
    rows = status.stdout.decode(errors="replace").split("\n")
    heads = [row.removeprefix("# branch.head ") for row in rows if row.startswith("# branch.head ")]
    if not heads:
        return ""
    branch = "a detached HEAD" if heads[0] == "(detached)" else f"branch {heads[0]!r}"
    if len(json.dumps(branch)) > MAX_BRANCH_BYTES:
        branch = "a branch with a long name"
    counts = Counter(STATES[row[0]] for row in rows if row[:1] in STATES)
    state = ", ".join(f"{count} {name}" for name, count in counts.items()) or "no changes"
    return f" Git, at the start: {branch}, {state}."
