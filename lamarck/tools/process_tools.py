"""Listing, reading and stopping what commands left running: three tools, and `/ps`.

The model reaches only what its own conversation started. A person reaches what any of their conversations
started, since a server outlives `/new`.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from lamarck.core.errors import LamarckError
from lamarck.core.session import Session
from lamarck.core.tools import Tool
from lamarck.storage.text import scrub
from lamarck.tools.background import (
    Background,
    Leftover,
    Starter,
    oldest_first,
    one_line,
    output_files,
    stop_all,
)
from lamarck.tools.output import REST_OF_A_KEY, plain, then
from lamarck.tools.workspace import marker

USAGE = "Use /ps, /ps NUMBER or /ps stop NUMBER."
NONE = "Nothing was left running in the background."
TAIL_BYTES = 8_000


@dataclass(frozen=True)
class ProcessTools:
    background: Background
    for_a_person: bool = False

    def tools(self) -> list[Tool]:
        return [
            Tool.from_function(self.process_list, "read"),
            Tool.from_function(self.process_read, "read"),
            Tool.from_function(self.process_stop, "execute"),
        ]

    def process_list(self, session: Session) -> str:
        """List what your commands left running in the background."""
        return "\n".join(map(_row, self._own(session))) or NONE

    def process_read(self, number: int, session: Session) -> str:
        """What a background process has printed since you last looked, and whether it still runs."""
        left = self._one(number, session)
        row, files = _row(left), output_files(left)
        if self.for_a_person:
            tails = [f"{path}:\n{_end_of(path)}" for path in files]
            return "\n".join(filter(None, [row, left.output.since(0, last=True)[0], *tails])).rstrip()
        text, left.read_to = left.output.since(left.read_to)
        text += left.output.since(left.read_to, last=True)[0]  # shown again once the line is whole
        # The gate decides who may read a file, so the model is only told which one it is.
        notes = [f"its output goes to {scrub(path)}" for path in files] or ["no new output"] * (not text)
        return then(f"{row}\n{text}", "\n".join(map(marker, notes)))

    def process_stop(self, number: int, session: Session) -> str:
        """Stop a background process, and all that it started."""
        left = self._one(number, session)
        if not left.processes():
            return f"Number {number} had already ended."
        if stubborn := stop_all(left.processes):
            raise LamarckError(f"Process {stubborn[0].pid} could not be stopped. It may be another user's.")
        return f"Stopped number {number}: {one_line(left.command)}"

    def _own(self, session: Session) -> list[Leftover]:
        asker = Starter.of(session)

        def is_own(starter: Starter) -> bool:
            return asker == (
                replace(starter, conversation=asker.conversation) if self.for_a_person else starter
            )

        return [left for left in self.background.all() if is_own(left.starter)]

    def _one(self, number: int, session: Session) -> Leftover:
        if found := [left for left in self._own(session) if left.number == number]:
            return found[0]
        raise LamarckError(f"You have no background process {number}.\n{self.process_list(session)}")


def command(background: Background, argument: str, session: Session, hide: Callable[[str], str]) -> str:
    processes = ProcessTools(background, for_a_person=True)
    try:
        match argument.split():
            case [] | ["list"]:
                return hide(processes.process_list(session))
            case [number] | ["read", number] if _is_number(number):
                return hide(processes.process_read(int(number), session))
            case ["stop" | "kill", number] if _is_number(number):
                return hide(processes.process_stop(int(number), session))
    except LamarckError as error:
        raise LamarckError(hide(str(error))) from None
    raise LamarckError(USAGE)


def _is_number(word: str) -> bool:
    return word.isdecimal() and len(word) < 10


def _row(left: Leftover) -> str:
    ids = oldest_first(left.processes())
    state = f"running (pid {', '.join(map(str, ids[:5]))})" if ids else "ended"
    return f"{left.number}  {state}  {one_line(left.command)}"


def _end_of(path: str) -> str:
    with suppress(OSError), Path(path).open("rb") as file:
        start = file.seek(max(file.seek(0, os.SEEK_END) - TAIL_BYTES, 0))
        text = plain(file.read(TAIL_BYTES).decode(errors="replace"))
        return REST_OF_A_KEY.sub("", text.partition("\n")[2]) if start else text
    return "It cannot be read."
