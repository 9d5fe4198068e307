"""The diff of an edit that nobody was asked about: one under `--yes`, a grant or a rule."""

import re
from collections.abc import Callable, Sequence

from lamarck.cli.terminal.questions import Approved
from lamarck.core.agent import Agent
from lamarck.core.messages import Json
from lamarck.core.session import Session
from lamarck.core.tools import Tool
from lamarck.guard.secrets import mask
from lamarck.tools.workspace import lines_of

MAX_LINES = 60
MAX_LINE_CHARS = 400


def install(agent: Agent, conversation: Callable[[], Session], secrets: Sequence[str]) -> None:
    def show_diff(tool: Tool, arguments: Json, session: Session) -> None:
        if not tool.writes_file:
            return
        diff, approved = tool.preview(arguments, session), conversation().state(Approved)
        if diff in approved:
            approved.discard(diff)
        else:
            agent.progress(_shortened(_masked(diff, secrets)), session)

    agent.after_gate.append(show_diff)


def _masked(diff: str, secrets: Sequence[str]) -> str:
    """A line's sign is set apart first, or it would be read as the start of a key or of its name."""
    return re.sub(r"(?m)^([-+]) ", r"\1", mask(re.sub(r"(?m)^[-+]", r"\g<0> ", diff), secrets))


def _shortened(diff: str) -> str:
    lines = lines_of(diff)
    shown = (
        line if len(line) <= MAX_LINE_CHARS else f"{line[:MAX_LINE_CHARS]}…\n" for line in lines[:MAX_LINES]
    )
    rest = len(lines) - MAX_LINES
    return "".join(shown) + f"…and {rest:,} more lines. `lamarck diff` or /diff shows them.\n" * (rest > 0)
