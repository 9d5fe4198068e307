"""What the ledger and the traces take from an event: a name and a duration.

Every name comes from our own code. Nothing that a person, a model or a tool wrote is kept, so there is no
secret to mask here and nothing to chase when the user says "forget that".
"""

import time

from lamarck.core.agent import Agent
from lamarck.core.errors import Cancelled, ModelError
from lamarck.core.events import Event

SUBAGENTS_TOOLS = ("submit",)  # a child agent has these, and its parent does not


class Stopwatch:
    def __init__(self) -> None:
        self._started: dict[str, float] = {}

    def start(self, event: Event) -> None:
        self._started[event.id] = time.monotonic()

    def stop(self, event: Event) -> int:
        """Milliseconds since the span started."""
        return round(1000 * (time.monotonic() - self._started.pop(event.id)))


def tool_name(event: Event, agent: Agent) -> str:
    """The model writes the name of the tool it calls, and can write anything there."""
    name = event.call.name if event.call else ""
    return name if name in SUBAGENTS_TOOLS or name in agent.tools else "(unknown)"


def failure_name(error: BaseException) -> str:
    """The kind of error and not its message, which may quote the request."""
    if isinstance(error, Cancelled | KeyboardInterrupt):
        return "cancelled"
    return error.fault if isinstance(error, ModelError) else type(error).__name__
