"""A check is a rule in a form that code can test: a pattern, and where to look for it.

It is data, never a program, so it can be read in a diff and can do nothing but say no. It lives in a file
beside the note that it enforces, and counts only while that note is in the conversation's memory. So it has
the note's scope, and undoing, forgetting, replacing or rewording the note ends it, with no code for each.
"""

import logging
import math
import re
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path, PurePath
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from lamarck.core.errors import LamarckError
from lamarck.core.session import Session
from lamarck.core.tools import explain
from lamarck.knowledge import words
from lamarck.knowledge.memory.memory import Memory, Placed
from lamarck.knowledge.memory.notes import Note
from lamarck.learning.checks.outputs import ModelOutput
from lamarck.storage.text import read_text

MAX_PATTERN_CHARS = 1_000
MAX_REPEATS = 10_000
MAX_FILE_BYTES = 50_000
MAX_REQUEST_CHARS = 20_000
MATCH_SECONDS = 0.5
CODE = re.compile(r"```.*?(?:```|\Z)|`[^`\n]*`", re.DOTALL)
FLAGS = re.IGNORECASE | re.MULTILINE
# Whatever might let a pattern see past the end of a line: most escapes, a negated set, a flag.
CROSSES_LINES = re.compile(r"\\(?![bwdSt]|u(?!00[01])|U(?!000000))\w|\[[\^:]|\(\?[\w-]|\n")
log = logging.getLogger(__name__)

Where = Literal["answer", "prose", "command", "commit", "file"]  # prose is an answer less its code


class TooSlow(LamarckError):
    """A pattern ran out of time or memory, so nothing is known about the text."""


class Check(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    where: Where
    glob: str = "*"  # which files
    must: Literal["match", "not match"]
    pattern: str = Field(min_length=1)
    about: tuple[str, ...] = ()  # if there are any, the request or the output must hold one of these words
    unless: str = Field(default="", exclude=True)  # older files have it. The model now judges exceptions

    @field_validator("pattern")
    @classmethod
    def _usable(cls, pattern: str) -> str:
        import regex

        # The timeout covers matching only. Compiling writes out each repeat, and nested ones multiply.
        if re.search(r"\(\?(?:#|[\w-]*x|[\w-]+\)[+{])", pattern):  # they could hide a repeat from this count
            raise ValueError("it may have no comments, and no verbose mode")
        counted = math.prod(int(n) + 1 for n in re.findall(r"\{(\d+)", pattern[:MAX_PATTERN_CHARS]))
        repeats = counted * 2 ** pattern[:MAX_PATTERN_CHARS].count(")+")
        if len(pattern) > MAX_PATTERN_CHARS or repeats > MAX_REPEATS:
            raise ValueError(
                f"it may have {MAX_PATTERN_CHARS} characters and {MAX_REPEATS:,} repeats at most"
            )
        try:
            regex.compile(pattern)
        except (regex.error, RecursionError, OverflowError, KeyError) as error:
            raise ValueError(f"it is not a regular expression: {error}") from None
        return pattern

    def covers(self, output: ModelOutput, request: str) -> bool:
        """Is this the kind of output that the rule speaks of?"""
        if output.kind != {"prose": "answer"}.get(self.where, self.where):
            return False
        if output.kind == "file" and not any(
            fnmatch(n, self.glob) for n in (output.path, PurePath(output.path).name)
        ):
            return False
        if output.replaces is not None and (self.must == "match" or finds(self.pattern, output.replaces)):
            return False  # an edit is a fragment, and is not to blame for what was there
        context = f"{request[:MAX_REQUEST_CHARS]} {output.path} {output.text[:MAX_REQUEST_CHARS]}"
        return not self.about or words.share(list(self.about), context) > 0

    def flags(self, output: ModelOutput) -> bool:
        text = CODE.sub(" ", output.text) if self.where == "prose" else output.text
        return finds(self.pattern, text) != (self.must == "match")

    def allows_start(self, lines: ModelOutput) -> bool:
        """May these first lines of an answer be shown, whatever follows them?"""
        if self.must == "match":  # an ending that is missing can still be added
            return self.pattern.endswith(r"\Z") or not self.flags(lines)
        return not CROSSES_LINES.search(self.pattern) and not self.flags(lines)


class CheckFile(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    format: Literal[1] = 1
    entry: int = Field(ge=1, lt=2**63)  # the lesson's, in the journal
    flagged: str  # the evidence: what the checks were seen to flag, and to pass
    passed: str
    checks: tuple[Check, ...] = Field(max_length=10)


@dataclass(frozen=True)
class CheckedRule:
    """A note, and the checks that enforce it."""

    note: Note
    path: Path
    entry: int
    checks: tuple[Check, ...]

    @property
    def words(self) -> str:
        return self.note.text[:300]


def finds(pattern: str, text: str) -> bool:
    """Python's own `re` cannot be stopped once it has begun."""
    import regex

    try:
        return bool(regex.search(pattern, text, FLAGS, timeout=MATCH_SECONDS))
    except (TimeoutError, MemoryError):
        raise TooSlow(f"the pattern {pattern[:60]!r} took more than {MATCH_SECONDS} s") from None


def file_for(placed: Placed) -> Path:
    return placed.path.parent / "checks" / f"{placed.note.id}.json"


class Rules:
    def __init__(self, memory: Memory) -> None:
        self.memory = memory
        self._warned: set[str] = set()

    def in_force(self, session: Session) -> list[CheckedRule]:
        """Read afresh each time, so that an undo in another process counts at once."""
        rules: dict[Path, CheckedRule] = {}
        for layer, path in self.memory.files(session).items():
            if not (files := set(path.parent.glob("checks/*.json"))):
                continue
            ids = {file.stem for file in files}
            for note in (note for note in self.memory.open(path).notes if note.id in ids):
                if (file := file_for(Placed(note, layer, path))) in files and (saved := self._read(file)):
                    rules[file] = CheckedRule(note, file, saved.entry, saved.checks)
        return list(rules.values())

    def _read(self, file: Path) -> CheckFile | None:
        try:
            return CheckFile.model_validate_json(read_text(file, MAX_FILE_BYTES).plain)
        except (LamarckError, ValidationError) as error:
            problem = explain(error) if isinstance(error, ValidationError) else str(error)
            if (line := f"{file} is not applied: {problem}. Correct it, or delete it.") not in self._warned:
                self._warned.add(line)
                log.warning("%s", line)
            return None
