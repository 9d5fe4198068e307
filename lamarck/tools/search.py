"""Grep, written here rather than borrowed from the system.

It has to stay inside the workspace, read every encoding that read_file reads, and run without approval. The
last means that no pattern may hang it, hence `regex`, which can time out, and not `re`, which cannot.
Whatever was not searched is reported, so that "no matches" never means "did not look".
"""

import math
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from lamarck.core.agent import Agent
from lamarck.core.errors import Cancelled, LamarckError
from lamarck.core.session import Session
from lamarck.core.tools import Tool
from lamarck.storage.text import Unreadable, read_text, scrub
from lamarck.tools.walking import IGNORED, Hidden, files_under, matching, nothing_hidden
from lamarck.tools.workspace import locate, marker, relative

if TYPE_CHECKING:
    import regex

LINE_SECONDS = 1.0
SEARCH_SECONDS = 30.0
MAX_PATTERN_CHARS = 1000
MAX_REPEATS = 100_000
MAX_LINE_CHARS = 400


def install(agent: Agent, *, max_chars: int = 30_000, hidden: Hidden = nothing_hidden) -> None:
    def grep(
        pattern: str,
        session: Session,
        path: str = ".",
        glob: str = "",
        context: Annotated[int, Field(ge=0)] = 0,
        names_only: bool = False,
    ) -> str:
        """Find lines that match a regular expression, except in files that git ignores. glob: such as
        *.{ts,tsx}. context: lines around each. To find files by name: pattern "", a glob and names_only."""
        search = Search(_compile(pattern), session, hidden)
        start = locate(path, session)
        shown: list[str] = []
        notes, room = [], max_chars
        try:
            for line in search.names(start, glob) if names_only else search.lines(start, glob, context):
                room -= len(line) + 1
                if room < 0:
                    notes.append(f"cut after {len(shown)} lines; narrow the pattern or the path")
                    break
                shown.append(line)
        except (TimeoutError, MemoryError):  # the second is a pattern that calls itself for ever
            advice = "The search took too long and is incomplete. Use a simpler pattern or a narrower path."
            raise LamarckError(scrub("\n".join([*shown, advice]))) from None
        if skipped := search.skipped:
            notes.insert(0, "skipped " + "; ".join(f"{what} ({n})" for what, n in sorted(skipped.items())))
        if skipped[IGNORED] and not shown:
            notes.append("to search an ignored file or folder, give it as path")
        return scrub("\n".join([*(shown if shown or room < 0 else ["No matches."]), *map(marker, notes)]))

    agent.add_tool(replace(Tool.from_function(grep, "read"), reads_files=True))


class Search:
    def __init__(self, pattern: "regex.Pattern[str]", session: Session, hidden: Hidden) -> None:
        self.pattern, self.session, self.hidden = pattern, session, hidden
        self.skipped: Counter[str] = Counter()
        self._deadline = time.monotonic() + SEARCH_SECONDS

    def names(self, start: Path, glob: str) -> Iterator[str]:
        for file in self._files(start, glob):
            # An empty pattern asks for the names alone, so pictures and empty files count too.
            if not self.pattern.pattern or any(self._matches(self._read(file, start))):
                yield relative(file, self.session)

    def lines(self, start: Path, glob: str, context: int) -> Iterator[str]:
        """Lines of context have the shape of a match. grep's own `path-12-text` would defeat the mask."""
        is_first = True
        for file in self._files(start, glob):
            lines, name, done = self._read(file, start), relative(file, self.session), 0
            for at, position in self._matches(lines):
                if context and not is_first and (not done or at - context > done):
                    yield "--"
                for number in range(max(at - context, done), min(at + context + 1, len(lines))):
                    yield f"{name}:{number + 1}:{_around(lines[number], position * (number == at))}"
                is_first, done = False, at + context + 1

    def _files(self, start: Path, glob: str) -> Iterator[Path]:
        if not start.is_dir():
            if not start.exists():
                read_text(start)  # raises, with the reason
            yield start
            return
        wanted: Callable[[str], bool] = matching(glob) if glob else lambda name: True
        folder = relative(start, self.session)
        for file in files_under(start, self.session, self.skipped, self.hidden):
            self._stop_if_due()
            # A glob may be written from the folder that is searched, or from the workspace.
            inner = file.relative_to(start).as_posix()
            names = [inner] if folder == "." else [inner, f"{folder}/{inner}"]
            if (all if glob.startswith("!") else any)(map(wanted, names)):
                yield file

    def _read(self, file: Path, start: Path) -> list[str]:
        try:
            text = read_text(file).plain
        except Unreadable:
            if file == start:  # asked for by name, so the reason is the answer
                raise
            self.skipped["binary, huge or unreadable files"] += 1
            return []
        return text.removesuffix("\n").split("\n") if text else []

    def _matches(self, lines: list[str]) -> Iterator[tuple[int, int]]:
        """Each matching line's index, and where in it the match starts."""
        for at, line in enumerate(lines):
            self._stop_if_due()
            if match := self.pattern.search(line, timeout=LINE_SECONDS):
                yield at, match.start()

    def _stop_if_due(self) -> None:
        if self.session.cancel.is_set():
            raise Cancelled
        if time.monotonic() > self._deadline:
            raise TimeoutError


def _compile(pattern: str) -> "regex.Pattern[str]":
    import regex

    if len(pattern) > MAX_PATTERN_CHARS or unrolled_size(pattern) > MAX_REPEATS:
        raise LamarckError(
            f"The pattern is too big: the limits are {MAX_PATTERN_CHARS:,} characters "
            f"and {MAX_REPEATS:,} counted repeats. Use a simpler one."
        )
    try:
        return regex.compile(pattern)
    except (regex.error, RecursionError, ValueError) as error:
        raise LamarckError(f"Bad pattern: {error}. Put \\ before a symbol to match it as it is.") from None


def unrolled_size(pattern: str) -> int:
    """`regex` writes x{1000} out in full when it compiles, where no timeout applies. Groups multiply that."""
    import regex

    of_groups = [int(count or 1) + 1 for count in regex.findall(r"\)\s*(?:\{(\d+)|\+)", pattern)]
    of_others = [max(int(count), 1) for count in regex.findall(r"(?<!\)\s*)\{(\d+)", pattern)]
    return math.prod(of_groups) * max(of_others, default=1)


def _around(line: str, position: int) -> str:
    """One line of a minified file could fill the whole result."""
    if len(line) <= MAX_LINE_CHARS:
        return line
    start = max(0, min(position - MAX_LINE_CHARS // 2, len(line) - MAX_LINE_CHARS))
    note = marker(f"part of a line of {len(line):,} characters")
    return f"{line[start : start + MAX_LINE_CHARS]} {note}"
