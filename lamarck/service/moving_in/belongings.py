"""What another agent has, read from its folder. Nothing here writes.

A file that cannot be read is named, and costs no other file.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lamarck.core.errors import LamarckError
from lamarck.core.messages import Json
from lamarck.guard.secrets import known_secrets
from lamarck.knowledge.memory import notes
from lamarck.knowledge.skills import skill_format
from lamarck.knowledge.skills.library import Skipped
from lamarck.knowledge.skills.skill_format import Skill
from lamarck.learning.skills.skill_install import find_skills
from lamarck.storage.config import MAX_CONFIG_BYTES, Environment
from lamarck.storage.text import Unreadable, read_text, scrub

MAX_VALUES = 2_000_000  # in one file of settings. A few lines of YAML can stand for billions
LEAD_IN = re.compile(r"[:：][*_]*$")


@dataclass(frozen=True)
class TheirNote:
    text: str
    layer: str
    file: Path
    project: Path | None = None


@dataclass(frozen=True)
class TheirServer:
    name: str
    entry: Any
    file: Path
    project: str = ""


@dataclass
class Belongings:
    notes: list[TheirNote] = field(default_factory=list)
    skills: list[Skill] = field(default_factory=list)
    commands: list[Skill] = field(default_factory=list)  # one Markdown file each, to be made into a skill
    servers: list[TheirServer] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    keys: list[str] = field(default_factory=list)  # read only so that they are known wherever else they stand

    def skip(self, path: Path, reason: str) -> None:
        if os.path.lexists(path):
            self.skipped.append(Skipped(path, reason))

    def text(self, file: Path, limit: int = MAX_CONFIG_BYTES) -> str:
        try:
            return scrub(read_text(file, limit).plain) if os.path.lexists(file) else ""
        except Unreadable as error:
            self.skip(file, str(error))
            return ""

    def settings(self, file: Path, load: Callable[[str], Any], limit: int = MAX_CONFIG_BYTES) -> Json:
        """The parser's own message is left out, since it may quote a key."""
        try:
            loaded = load(text) if (text := self.text(file, limit)).strip() else None
            if not isinstance(loaded := {} if loaded is None else loaded, dict):
                raise ValueError
            self.keys += [key for name, value in _values(loaded) for key in known_secrets({name: value})]
            return loaded
        except Exception as error:  # each parser has errors of its own
            line = re.findall(r"(?:line |<string>:)(\d+)", str(error))
            self.skip(file, f"it is not a valid file of settings{f' at line {line[-1]}' if line else ''}")
            return {}

    def add_keys(self, dotenv: Path) -> None:
        self.keys += known_secrets(Environment(dotenv, process={}))
        self.skip(dotenv, "keys are never imported")

    def add_notes(self, file: Path, layer: str, project: Path | None = None, text: str | None = None) -> None:
        """A note must make sense alone, so it takes along its heading, and a "Never:" above its list."""
        text = skill_format.split(self.text(file) if text is None else text)[1]
        lines, found = notes.split_lines(text), notes.parse(text)
        is_item = [bool(notes.BULLET.match(lines[note.lines.start].strip())) for note in found]
        lead_in = heading = ""
        for note, item, next_is_item in zip(found, is_item, [*is_item[1:], False], strict=False):
            lead_in, heading = lead_in if item and note.heading == heading else "", note.heading
            if LEAD_IN.search(note.text) and not item and next_is_item:
                lead_in = note.text
            elif re.fullmatch(r"\*\*[^*]+:\*\*(?: _\(.*\)_)?", note.text):
                self.skip(file, f"{note.text} is not filled in")
            else:
                is_title = heading == "Learned" or heading.lower().startswith((file.name.lower(), "memory"))
                above = f"{heading.rstrip(':')}:" if heading and not is_title else ""
                whole = " ".join(filter(None, [above, lead_in, note.text]))
                self.notes.append(TheirNote(whole, layer, file, project))

    def add_skills(self, folder: Path, why_not: Callable[[Skill], str] = lambda skill: "") -> None:
        files, skipped = find_skills(folder)
        self.skipped += skipped
        folders = {file.parent for file in files}
        for file in files:
            if not folders.isdisjoint(file.parent.parents):
                continue  # an example inside another skill, which brings it along
            try:
                if any(part.startswith(".") for part in file.relative_to(folder).parts):
                    raise LamarckError("it is in a hidden folder, such as one for skills in quarantine")
                skill = skill_format.load(file)
            except LamarckError as error:
                self.skip(file, str(error))
                continue
            if reason := why_not(skill):
                self.skip(file.parent, reason)
            else:
                self.skills.append(skill)

    def add_servers(self, servers: Any, file: Path, project: str = "") -> None:
        if servers and not isinstance(servers, dict):
            self.skip(file, "its MCP servers are not listed by name")
        self.servers += [TheirServer(str(n), entry, file, project) for n, entry in table(servers).items()]


def table(value: Any, *keys: str) -> Json:
    """`value[a][b]`, or nothing if that is not a table."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def words(value: Any) -> list[str]:
    given: Iterable[Any] = value if isinstance(value, list) else [value]
    return [word for word in given if isinstance(word, str) and word.isprintable() and word.strip()]


def _values(settings: Json) -> Iterator[tuple[str, str]]:
    waiting: list[tuple[Any, Any]] = list(settings.items())
    for name, value in waiting:
        if len(waiting) > MAX_VALUES:
            raise ValueError
        if isinstance(value, dict):
            waiting += value.items()
        elif isinstance(value, list):
            waiting += ((name, item) for item in value)
        elif isinstance(value, str) and not (value.isalpha() or re.fullmatch(r"[A-Z]+(?:_[A-Z]+)+", value)):
            yield str(name), value
