"""Skills, disclosed in three steps so that a hundred of them cost little.

The prompt holds a catalogue of names and descriptions, within a budget. A skill's body is read when it is
needed, and its support files when the body points to them.

What is learned in a conversation is as private as its notes. So anyone but the owner gets a library of their
own from `Library.of`, and everything that finds, offers or writes a skill goes through that.
"""

import copy
import hashlib
import logging
import os
import re
from collections.abc import Callable, Collection, Container, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from pydantic import Field

from lamarck.core.agent import Agent
from lamarck.core.errors import LamarckError, Refused
from lamarck.core.messages import UserMessage
from lamarck.core.session import OWNER, Session
from lamarck.core.tools import Tool
from lamarck.knowledge import words
from lamarck.knowledge.skills import skill_format
from lamarck.knowledge.skills.folder_state import UntilChanged
from lamarck.knowledge.skills.skill_format import MAX_SKILL_BYTES, Skill
from lamarck.storage.config import Settings
from lamarck.storage.home import Home
from lamarck.storage.sensitive import is_secret
from lamarck.storage.text import read_text
from lamarck.tools.paging import paged

MAX_DEPTH = 4
MAX_LISTED_FILES = 50
NOT_SKILL_PARTS = (".git", ".archive", ".scopes", ".venv", "__pycache__", "node_modules")
# Nearly every description begins "Use this skill when the user asks...", so these words match nothing.
BOILERPLATE = frozenset(words.key_words("use used using skill user asks wants needs task"))
CATALOGUE_INTRO = "Skills. Before a task that one of these covers, read it with the `skill` tool:"
# How Claude Code, Hermes and OpenClaw let a skill name its own folder.
OWN_FOLDER = re.compile(r"\$\{(?:CLAUDE|HERMES)_SKILL_DIR\}|\{baseDir\}")
log = logging.getLogger(__name__)


class SkillSettings(Settings):
    table = "skills"
    folders: list[str] = Field([], description="More folders of skills to read, such as ~/.agents/skills.")
    catalogue_chars: int = Field(
        2_000, ge=0, description="Room in the system prompt for skills' names and descriptions."
    )
    offer_chars: int = Field(
        4_000, ge=0, description="A matching skill up to this size is sent whole, and a longer one by name."
    )


@dataclass(frozen=True)
class Skipped:
    path: Path
    reason: str

    def __str__(self) -> str:
        return f"Skipped {self.path}: {self.reason}"


def skill_files(folder: Path, depth: int = MAX_DEPTH) -> Iterator[Path]:
    """Each SKILL.md at or under `folder`. Collections often group their skills in subfolders."""
    children = sorted(folder.iterdir()) if folder.is_dir() and os.access(folder, os.R_OK) else []
    if own := [child for child in children if child.name.lower() == "skill.md"]:
        yield own[0]
    elif depth:
        for child in children:
            if child.name not in NOT_SKILL_PARTS:
                yield from skill_files(child, depth - 1)


def support_files(skill: Skill) -> list[Path]:
    paths: list[Path] = []
    for parent, folders, names in os.walk(skill.file.parent):
        folders[:] = [name for name in folders if name not in NOT_SKILL_PARTS]
        paths += (Path(parent, name) for name in names)
    return sorted(p.relative_to(skill.file.parent) for p in paths if p.is_file() and p != skill.file)


@lru_cache(maxsize=8_192)
def _telling(text: str) -> frozenset[str]:
    return frozenset(words.key_words(text)) - BOILERPLATE


def _points(skill: Skill, asked: frozenset[str]) -> int:
    """One for each shared word, and one more if it is in the name. None for what could be chance."""
    name, description = _telling(skill.name), _telling(skill.description)
    if asked.isdisjoint(name) and asked.isdisjoint(description):
        return 0
    shared = asked & (known := name | description)
    if not name <= asked or not name:
        if 4 * len(shared) < min(len(asked), len(known)):  # any two long texts have a few words in common
            return 0
        if len(shared) == 1 < len(asked):  # "write a poem" is no job for write-changelog
            return 1
    return len(shared) + len(shared & name)


def ranked(skills: Iterable[Skill], text: str, least: int = 2) -> list[Skill]:
    """Those that share words with `text`, best first."""
    asked = _telling(text[:4_000])
    scored = [(points, skill) for skill in skills if (points := _points(skill, asked)) >= least]
    return [skill for _, skill in sorted(scored, key=lambda row: -row[0])]


# Picks those of the owner's skills that others may read. Only the journal can tell, so the default is none.
Shareable = Callable[[list[Skill]], list[Skill]]


class Library:
    def __init__(self, home: Home, shareable: Shareable = lambda skills: []) -> None:
        self.settings = home.settings(SkillSettings)
        self.folder = home.root / "skills"
        self.others = [home.root / Path(folder).expanduser() for folder in self.settings.folders]
        self.on_use: list[Callable[[Skill], None]] = []
        self.left_out: list[Callable[[], set[str]]] = []  # names to leave out of the owner's prompt
        self.scope = OWNER
        self.shareable = shareable
        self._owners: Library | None = None
        self._loaded: dict[Path, tuple[tuple[int, int, int], Skill]] = {}
        self._warned: set[Skipped] = set()
        self._files: dict[tuple[Path, str], Path] = {}
        self.scans = UntilChanged[tuple[dict[str, Skill], list[Skipped]]](NOT_SKILL_PARTS, MAX_DEPTH + 2)

    def of(self, scope: str) -> "Library":
        """Ask the owner's library. Another scope's has what it taught, and what is shareable."""
        if scope == self.scope:
            return self
        theirs = copy.copy(self)
        name = f"{skill_format.slug(scope)[:40]}-{hashlib.sha256(ascii(scope).encode()).hexdigest()[:16]}"
        theirs.scope, theirs.folder, theirs.others = scope, self.folder / ".scopes" / name, []
        theirs._owners = self
        return theirs

    def scan(self) -> tuple[dict[str, Skill], list[Skipped]]:
        skills, skipped = self.scans.get([self.folder, *self.others], self._scan)
        return dict(skills), list(skipped)

    def _scan(self) -> tuple[dict[str, Skill], list[Skipped]]:
        skills: dict[str, Skill] = {}
        skipped = [
            Skipped(path, "no such folder (see [skills] folders)")
            for path in self.others
            if not path.is_dir()
        ]
        # The home's folder is never one skill, or a stray SKILL.md there would hide all the others.
        own = sorted((path for path in self.folder.glob("*") if path.name not in NOT_SKILL_PARTS), key=str)
        skipped += [Skipped(p, "move it to a folder of its own") for p in own if p.name.lower() == "skill.md"]
        for file in (file for folder in (*own, *self.others) for file in skill_files(folder)):
            try:
                skill = self.load(file)
            except (LamarckError, OSError) as error:
                skipped.append(Skipped(file, str(error)))
                continue
            if (first := skills.setdefault(skill.name, skill)).file != file:
                skipped.append(Skipped(file, f"{first.file} has the same name"))
        return skills, skipped

    def named(self, names: Collection[str]) -> dict[str, Skill]:
        """Those of `own` that have these names. If they are where they were, no other is looked at."""
        with suppress(KeyError, LamarckError, OSError):
            found = {name: self.load(self._files[self.folder, name]) for name in names}
            if all(name == skill.name for name, skill in found.items()):
                return found
        found = {name: skill for name, skill in self.own().items() if name in names}
        self._files.update({(self.folder, name): skill.file for name, skill in found.items()})
        return found

    def all(self) -> dict[str, Skill]:
        shared = self.shareable(list(self._owners.all().values())) if self._owners else []
        own = self.own()
        return own | {skill.name: skill for skill in shared if skill.name not in own}

    def own(self) -> dict[str, Skill]:
        """Those that a lesson from this scope may be added to."""
        skills, skipped = self.scan()
        for problem in skipped:
            if problem not in self._warned:
                self._warned.add(problem)
                log.warning("%s", problem)
        return skills

    def for_model(self) -> list[Skill]:
        """Those that the model may be told of, and may choose by itself."""
        return [skill for skill in self.all().values() if not skill.only_by_user]

    def get(self, name: str) -> Skill:
        if skill := self.all().get(skill_format.slug(name)):
            return skill
        near = "".join(f"\n{catalogue_line(skill)}" for skill in self.matching(name, least=1)[:5])
        raise LamarckError(f"There is no skill {name[:80]!r}." + (near and f" These are close:{near}"))

    def matching(self, text: str, least: int = 2) -> list[Skill]:
        return ranked(self.for_model(), text, least)

    def used(self, skill: Skill) -> None:
        """The skill's own text is about to reach the model."""
        if self._owners and skill.file.is_relative_to(self.folder):
            return  # uses are counted by name, and the owner may have a skill of this one
        for watch in self.on_use:
            watch(skill)

    def catalogue(self, without: Container[str] = ()) -> str:
        skills = self.for_model()
        lines, room = [], self.settings.catalogue_chars
        for line in (catalogue_line(skill) for skill in skills if skill.name not in without):
            if len(line) < room:
                lines.append(line)
                room -= len(line) + 1
        if left_out := len(skills) - len(lines):
            lines.append(f"{left_out} more. To find one, give the `skill` tool a few words as the name.")
        return "\n".join([CATALOGUE_INTRO, *lines]) if lines else ""

    def load(self, file: Path) -> Skill:
        stat = file.stat()
        version = (stat.st_mtime_ns, stat.st_ctime_ns, stat.st_size)  # `cp -p` keeps the first
        if file not in self._loaded or self._loaded[file][0] != version:
            self._loaded[file] = (version, skill_format.load(file))
        return self._loaded[file][1]


def catalogue_line(skill: Skill) -> str:
    return f"- {skill.name}: {skill.description[:200]}"


def heading(skill: Skill) -> str:
    return f"# Skill: {skill.name}\n"


def instructions(skill: Skill) -> str:
    readable = [path for path in support_files(skill) if not is_secret(skill.file.parent / path)]
    files = ", ".join(path.as_posix() for path in readable[:MAX_LISTED_FILES])
    body = OWN_FOLDER.sub(lambda found: str(skill.file.parent), skill.body)
    return heading(skill) + body + (files and f"\n\nFiles, in {skill.file.parent}: {files}")


def _user_started(skill: Skill, session: Session) -> bool:
    """A slash command puts the skill's text in a message. The model then needs its files too."""
    said = (message.text for message in session.messages if isinstance(message, UserMessage))
    return any(heading(skill) in text or text.split(maxsplit=1)[:1] == [f"/{skill.name}"] for text in said)


def install(agent: Agent, home: Home, shareable: Shareable = lambda skills: []) -> Library:
    library = Library(home, shareable)

    def skill(name: str, session: Session, file: str = "") -> str:
        """Read a skill's instructions, or one of its files."""
        theirs = library.of(session.scope)
        found = theirs.get(name)
        if found.only_by_user and not _user_started(found, session):
            raise Refused(f"Only the user may start this skill, by typing /{found.name}.")
        theirs.used(found)
        if not file:
            return instructions(found)
        folder = found.file.parent.resolve()
        if not (path := (folder / file).resolve()).is_relative_to(folder):
            raise Refused(f"{file!r} is outside the skill's folder.")
        if is_secret(folder / file) or ".git" in path.relative_to(folder).parts:
            raise Refused(f"{file!r} usually holds secrets, so it is not shown as part of a skill.")
        return read_text(path, MAX_SKILL_BYTES).plain

    def catalogue(session: Session) -> str:
        sources = library.left_out if session.scope == OWNER else []
        return library.of(session.scope).catalogue(without={name for names in sources for name in names()})

    agent.sections["skills"] = catalogue
    agent.add_tool(paged(Tool.from_function(skill, "read")))
    return library
