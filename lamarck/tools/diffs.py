"""The difference between two versions of a file, as a person or the model is shown it."""

import difflib
import re
from collections.abc import Iterator, Sequence

from lamarck.storage.text import scrub
from lamarck.tools.workspace import fitting, lines_of, marker

CONTEXT_LINES = 3


def unified(name: str, before: str | None, after: str | None) -> str:
    """None stands for no file. Empty if no line differs."""
    names = ("/dev/null" if before is None else f"a/{name}", "/dev/null" if after is None else f"b/{name}")
    lines = _diff_lines(lines_of(before or ""), lines_of(after or ""), *names)
    return scrub(
        "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)
    )


def shortened(diff: str, max_chars: int) -> str:
    lines = lines_of(diff)
    shown = fitting(lines, max_chars)
    rest = len(lines) - len(shown)
    return "".join(shown) + (marker(f"{rest} more lines of diff") + "\n" if rest else "")


def shared_length(one: Sequence[str], other: Sequence[str]) -> int:
    """How many items the two have in common at their start."""
    differences = (n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))


def _diff_lines(old: list[str], new: list[str], old_name: str, new_name: str) -> Iterator[str]:
    """difflib can take minutes over a long file, so it is not given the ends that did not change."""
    head = shared_length(old, new)
    tail = shared_length(old[head:][::-1], new[head:][::-1])
    head, tail = max(head - CONTEXT_LINES, 0), max(tail - CONTEXT_LINES, 0)
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    for line in difflib.unified_diff(old, new, old_name, new_name, n=CONTEXT_LINES):
        is_position = line.startswith("@@")
        yield re.sub(r"(?<=[-+])\d+", lambda n: str(int(n[0]) + head), line) if is_position else line
