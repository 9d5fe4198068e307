"""What unattended work tried to do and could not.

A model often answers "Done." after a refusal. Nobody is watching a card or a job, so its state is taken from
what its calls really did, as well as from what it says.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import PurePath

from lamarck.core.agent import NO_SUCH_TOOL
from lamarck.core.errors import Refused
from lamarck.core.messages import ToolCall, ToolResult
from lamarck.core.session import Session
from lamarck.storage.text import shorten
from lamarck.tools.files import WRITERS
from lamarck.tools.pool import opened

BLOCKED = "[BLOCKED]"
# At the start of a line, or after the last sentence. Inside a sentence, it is only mentioned.
GIVING_UP = re.compile(r"(?im)^[*`# ]*\[BLOCKED\][*`: ]*|(?<=[.!。！]) *[*`]*\[BLOCKED\][*`.]*\Z")
MAX_TOLD = 5


@dataclass(frozen=True)
class LoggedCall:
    tool: str
    file: str  # the name of the one that it writes, if it is a file tool
    subject: str
    result: ToolResult

    @property
    def lacks_tool(self) -> bool:
        return self.result.outcome == "error" and self.result.text.startswith(NO_SUCH_TOOL)

    @property
    def did_not_run(self) -> bool:
        return self.lacks_tool or self.result.outcome == "refused"

    def is_made_good_by(self, later: "LoggedCall") -> bool:
        if not self.file:
            return later.tool == self.tool
        # A write that went wrong may have had the wrong name. One that was refused is still wanted.
        return later.file == self.file if self.did_not_run else bool(later.file)


class CallLog:
    """A wrapper for `ToolStage.LOG`. It sees every refusal, and the calls of subagents too."""

    def __init__(self) -> None:
        self.calls: list[LoggedCall] = []

    def __call__(
        self, call: ToolCall, session: Session, run: Callable[[ToolCall, Session], ToolResult]
    ) -> ToolResult:
        try:
            result = run(call, session)
        except Refused as refusal:
            self._record(call, ToolResult(call.id, call.name, str(refusal), "refused"))
            raise
        self._record(call, result)
        return result

    def _record(self, call: ToolCall, result: ToolResult) -> None:
        arguments = (call := opened(call)).parsed() or {}
        subject = str(arguments.get("command") or arguments.get("path") or "")
        file = PurePath(subject).name if call.name in WRITERS else ""
        self.calls.append(LoggedCall(call.name, file, subject, result))

    def unmet(self) -> list[LoggedCall]:
        """Calls that did not run, and writes that failed, unless a later call made them good."""
        unmet: list[LoggedCall] = []
        for call in self.calls:
            if call.result.outcome == "ok":
                unmet = [earlier for earlier in unmet if not earlier.is_made_good_by(call)]
            elif call.did_not_run or call.file:
                unmet.append(call)
        return unmet

    def wrote(self) -> bool:
        return any(call.file and call.result.outcome == "ok" for call in self.calls)

    def went_on_after(self, call: LoggedCall) -> bool:
        """Whether anything at all worked afterwards. It may have been another way to the same end."""
        return any(later.result.outcome == "ok" for later in self.calls[self.calls.index(call) :])


def describe(calls: list[LoggedCall]) -> str:
    def line(call: LoggedCall) -> str:
        why = "it was not given this tool" if call.lacks_tool else call.result.text
        return (
            " ".join(f"{call.tool} {shorten(call.subject, 80)}".split())
            + f": {shorten(' '.join(why.split()), 240)}"
        )

    return "\n".join(list(dict.fromkeys(map(line, calls)))[-MAX_TOLD:])


def gave_up(answer: str) -> str:
    """The reason, if the answer has the marker for "I cannot do this". Otherwise nothing."""
    if not GIVING_UP.search(answer):
        return ""
    return GIVING_UP.sub("", answer, count=1).strip() or "It gave up, and gave no reason."
