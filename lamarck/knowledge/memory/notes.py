"""The format of a memory file, which is whatever Markdown a person cares to write.

Every bullet or paragraph is a note. We only ever add or remove whole notes, by line, so the rest of the file
stays as its author left it. A note that we wrote carries its date and its source in a comment:

    - Write tests with pytest. <!-- 5d41402a 2026-03-02T09:30:00+01:00 said: always use pytest -->

Hermes puts a line with only `§` between its notes, and each may have paragraphs and bullets of its own.
"""

import hashlib
import html
import re
from dataclasses import dataclass
from functools import cached_property

from lamarck.knowledge import words
from lamarck.storage.text import scrub

BULLET = re.compile(r"(?:[-*+•–]|\d{1,3}[.)])(?:\s+|$)")
HEADING = re.compile(r"#{1,6}\s+")
HASH_LINE = re.compile(r"#(?<![^\r\n]#)[^\r\n]*[\r\n]")  # a line that starts with one
RULE = re.compile(r"[-=*_]{3,}$")
FENCE = re.compile(r"```[^`]*$|~~~")
SEPARATOR = "§"
STAMP = re.compile(r"<!-- (?P<id>[0-9a-f]{8}) (?P<time>\S+)(?: said: (?P<quote>.*))? -->$")


@dataclass(frozen=True)
class Note:
    text: str
    time: str = ""
    quote: str = ""  # the person's own words, when the note was learned from them
    heading: str = ""  # "Never do" changes the meaning of the bullets under it
    lines: range = range(0)

    @cached_property
    def all_words(self) -> frozenset[str]:
        return words.key_set(self.text) | words.key_set(self.quote)

    @cached_property
    def id(self) -> str:
        return hashlib.sha256(self.text.casefold().encode(errors="replace")).hexdigest()[:8]


def one_line(text: str) -> str:
    return " ".join(scrub(text).replace("\0", " ").split())


def split_lines(text: str) -> list[str]:
    """Lines with their ends. `str.splitlines` would also split at U+2028 and form feeds."""
    return re.findall(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+", text)


def parse(text: str) -> list[Note]:
    lines = split_lines(text)
    notes, heading = [], ""
    for block in _blocks(lines):
        body = one_line(" ".join(lines[block.start : block.stop]))
        if body == SEPARATOR:
            heading = ""
        elif marker := HEADING.match(body):
            heading = body[marker.end() :]
        elif (note := _note(body, heading, block)).text:
            notes.append(note)
    return notes


def render(note: Note) -> str:
    said = f" said: {html.escape(one_line(note.quote), quote=False)}" if note.quote else ""
    return f"- {note.text} <!-- {note.id} {note.time}{said} -->"


def with_note(text: str, note: Note, newline: str) -> str:
    if text and not text.endswith(("\n", "\r")):
        text += newline
    headings = [line.strip() for line in HASH_LINE.findall(text) if HEADING.match(line)]
    if headings and headings[-1] != "## Learned":  # or the note would fall under someone else's heading
        text += f"{newline}## Learned{newline}"
    return text + render(note) + newline


def without_note(text: str, note_id: str) -> str:
    found, lines = parse(text), list(enumerate(split_lines(text)))
    gone = {number for note in found if note.id == note_id for number in note.lines}
    closed_up = "".join(line for number, line in lines if number not in gone)
    if [note.text for note in parse(closed_up)] == [note.text for note in found if note.id != note_id]:
        return closed_up
    # Its neighbours would run together into one note, so its lines stay, blank.
    return "".join(re.sub(r"[^\r\n]+", " ", line) if number in gone else line for number, line in lines)


def _blocks(lines: list[str]) -> list[range]:
    """Group lines. A block runs on until a blank line, a heading, a stamp or a bullet that is not nested."""
    blocks: list[range] = []
    open_indent, unbroken = None, _unbroken([line.strip() for line in lines])
    for number, line in enumerate(lines):
        body, indent = line.strip(), len(line) - len(line.lstrip())
        if number in unbroken:
            blocks[-1] = range(blocks[-1].start, number + 1)
            continue
        if not body or RULE.match(body):
            open_indent = None
            continue
        stands_alone = HEADING.match(body) or body == SEPARATOR
        if open_indent is None or stands_alone or (BULLET.match(body) and indent <= open_indent):
            blocks.append(range(number, number + 1))
            open_indent = indent
        else:
            blocks[-1] = range(blocks[-1].start, number + 1)
        if stands_alone or body.endswith("-->"):
            open_indent = None
    return blocks


def _unbroken(bodies: list[str]) -> set[int]:
    """The lines that belong to the line above, whatever they look like: in code, and in a note of Hermes."""
    found: set[int] = set()
    is_hermes = SEPARATOR in bodies
    if not is_hermes and not any(map(FENCE.match, bodies)):
        return found
    fence, entry, is_first = None, None, is_hermes  # the lines where the open code and the open note began
    for number, body in enumerate(bodies):
        if body == SEPARATOR or STAMP.match(body, max(body.rfind("<!--"), 0)):  # ours is never swallowed
            fence, entry, is_first = None, None, body == SEPARATOR
        elif fence is None and (HEADING.match(body) or RULE.match(body)):
            entry = None
        elif body:
            if entry is not None:
                found.update(range(entry + 1, number + 1))
            if entry is not None or (is_first and not BULLET.match(body)):
                entry = number
            if FENCE.match(body):
                found.update(range(fence + 1, number + 1) if fence is not None else ())
                fence = number if fence is None else None
            is_first = False
    return found


def _note(body: str, heading: str, lines: range) -> Note:
    if marker := BULLET.match(body):
        body = body[marker.end() :]
    elif body.startswith("<!--") and body.endswith("-->"):
        body = ""
    start = max(body.rfind("<!--"), 0)
    if not (stamp := STAMP.match(body, start)):
        return Note(body, heading=heading, lines=lines)
    note = Note(body[:start].strip(), stamp["time"], html.unescape(stamp["quote"] or ""), lines=lines)
    # Someone has reworded this note. The old quote may now say the opposite, so it no longer counts.
    return note if note.id == stamp["id"] else Note(note.text, lines=lines)
