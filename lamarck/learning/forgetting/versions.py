"""Erase entries from the journal, while every other entry can still be undone.

The journal keeps versions of whole files, so a note is also in the versions that its neighbours' entries
kept. Its lines are taken out of each of those. The neighbours' own lines stay, and those are all that their
undo needs.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

from lamarck.knowledge.memory import notes
from lamarck.learning.journal.journal import STATE_CHANGES, Entry, Journal
from lamarck.storage.changes import Change, read_if_there
from lamarck.storage.text import Unreadable, decode


def erase(journal: Journal, entries: Collection[Entry]) -> None:
    """Call it within a transaction."""
    numbers = {entry.id for entry in entries}
    gone: dict[Path, dict[str, str]] = {}
    for entry in entries:
        for change in journal.changes(entry.id):
            gone.setdefault(change.path, {}).update(_its_lines(change, entry.action == "forget"))
    for path, lines in gone.items():
        others = [entry for entry in journal.touching(path) if entry.id not in numbers]
        for line in _in_use(journal, path, others):
            lines.pop(line, None)
        without = lru_cache(maxsize=2)(partial(_without, gone=lines))  # one entry ends where the next begins
        for entry in reversed(others):
            old = journal.changes(entry.id)
            new = [replace(c, before=without(c.before), after=without(c.after)) for c in old]
            if new != old:
                journal.rewrite(entry.id, new)
    journal.erase(numbers)


def _its_lines(change: Change, removes: bool) -> dict[str, str]:
    """The lines that are to go, each with what takes its place: nothing, or the same note with no quote."""
    before, after = _lines(change.before), _lines(change.after)
    if not removes:
        return dict.fromkeys(after - before, "")
    reworded = {note.id: line for line in after - before for note in notes.parse(line)}
    return {
        line: next((reworded.get(note.id, "") for note in notes.parse(line)), "") for line in before - after
    }


def _in_use(journal: Journal, path: Path, others: list[Entry]) -> Iterator[str]:
    """Lines that are in the file today, or that a later, separate lesson wrote there."""
    yield from _lines(read_if_there(path))
    for entry in (e for e in others if e.action not in STATE_CHANGES and not e.divisible):
        for change in journal.changes(entry.id):
            yield from _lines(change.after) - _lines(change.before)


def _lines(data: bytes | None) -> set[str]:
    try:
        lines = notes.split_lines(decode(data or b"", "").text)
    except Unreadable:
        return set()
    return {line.rstrip("\r\n") for line in lines if any(map(str.isalnum, line))}


def _without(data: bytes | None, gone: dict[str, str]) -> bytes | None:
    try:
        file = decode(data or b"", "")
    except Unreadable:
        return data
    if not (present := [line for line in gone if line in file.text]):
        return data

    def replacement(found: re.Match[str]) -> str:
        if found.start() and file.text[found.start() - 1] not in "\r\n":  # only the end of another line
            return found[0]
        return gone[found[1]] and gone[found[1]] + found[2]

    lines = "|".join(map(re.escape, present))
    return file.encode_or_widen(re.sub(rf"({lines})(\r\n|\r|\n|\Z)", replacement, file.text))
