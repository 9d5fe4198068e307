"""The few errors that cross a boundary.

A `LamarckError` is written for a person: it names the cause and the fix, and is shown without a traceback.
"""

from typing import Literal

Fault = Literal["auth", "rate_limit", "overflow", "unavailable", "bad_request", "bad_output"]


class LamarckError(Exception):
    """Something the user, or the model, can put right."""


def how_to_install(extra: str) -> str:
    """Without `-e`, pip would replace an editable install with a copy, which `git pull` does not update."""
    return f"Run `pip install -e '.[{extra}]'` in your clone of Lamarck"


class ModelError(LamarckError):
    """A model call failed. `fault` means the same thing whichever provider it came from."""

    def __init__(
        self, fault: Fault, message: str, *, status: int | None = None, retry_after: float | None = None
    ) -> None:
        super().__init__(message)
        self.fault = fault
        self.status = status
        self.retry_after = retry_after


class Refused(LamarckError):
    """A tool call was stopped before it had any effect."""


class StopRun(Refused):
    """Refuses a tool call and ends the run: `reason` is raised once every call of the reply has a result."""

    def __init__(self, refusal: str, reason: str) -> None:
        super().__init__(refusal)
        self.reason = reason


class Postponed(LamarckError):
    """The work may not be done now, through no fault of its own. Background work keeps it for later."""


class Cancelled(Exception):
    """The session's cancel flag was set."""


class Interrupted(Cancelled):
    """A cancel stopped a program part-way. The message is what it had printed."""
