"""Skills/.archive, where a skill is out of the library's sight and still a plain folder.

A skill keeps its path within `skills/`, so the way back needs no record. A move is a list of changes for the
journal, which is what makes it safe against a crash and possible to undo. The journal keeps a copy of
what it moves, so secret files stay behind. Their folder holds the skill's name, and no other skill gets them.
"""

import os
import re
import stat
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from lamarck.core.errors import LamarckError
from lamarck.knowledge.skills.folder_state import UntilChanged
from lamarck.knowledge.skills.library import MAX_DEPTH, NOT_SKILL_PARTS, Library, skill_files
from lamarck.knowledge.skills.skill_format import Skill
from lamarck.storage.changes import Change
from lamarck.storage.sensitive import is_secret
from lamarck.storage.text import read_bytes

MAX_FILES = 1_000
MAX_TOTAL_BYTES = 40 * 1024 * 1024
COPY_NUMBER = re.compile(r"~(\d+)$")  # the second skill archived from one folder goes to NAME~2


class Archive:
    def __init__(self, library: Library) -> None:
        self.library = library
        self.folder = library.folder / ".archive"
        self._scans = UntilChanged[dict[str, Skill]](NOT_SKILL_PARTS, MAX_DEPTH + 2)

    def all(self) -> dict[str, Skill]:
        """Of several with one name, the last to be archived."""
        return dict(self._scans.get([self.folder], self._scan))

    def _scan(self) -> dict[str, Skill]:
        skills = {}
        files = (file for child in sorted(self.folder.glob("*")) for file in skill_files(child))
        for file in sorted(files, key=lambda file: _copy_number(file.parent)):
            with suppress(LamarckError, OSError):  # it is out of use, so not worth a warning at each request
                skill = self.library.load(file)
                skills[skill.name] = skill
        return skills

    def holds(self, skill: Skill) -> bool:
        return skill.file.is_relative_to(self.folder)

    def origin(self, skill: Skill) -> Path:
        """The skill's folder when it is not archived."""
        if not self.holds(skill):
            return skill.file.parent
        return self.library.folder / COPY_NUMBER.sub("", str(skill.file.parent.relative_to(self.folder)))

    def putting_away(self, skill: Skill) -> list[Change]:
        if not skill.file.is_relative_to(self.library.folder):
            raise LamarckError(
                f"{skill.name} is read in place from {skill.file.parent}. "
                "Move it yourself, or take its folder out of [skills] folders."
            )
        target = self.folder / skill.file.parent.relative_to(self.library.folder)
        copies = [p for p in target.parent.glob("*") if COPY_NUMBER.sub("", p.name) == target.name]
        if copies:
            target = target.with_name(f"{target.name}~{max(map(_copy_number, copies)) + 1}")
        return _move(self.files(skill.file.parent), skill.file.parent, target)

    def bringing_back(self, skill: Skill) -> list[Change]:
        source, target = skill.file.parent, self.origin(skill)
        files = self.files(source, secrets=True)  # the first release archived those too
        clashes = any(os.path.lexists(target / file.relative_to(source)) for file in files)
        if skill.name in self.library.all() or target.is_file() or self.files(target) or clashes:
            raise LamarckError(
                f"There is already a {skill.name} in the library, or something in {target}. "
                "Archive or rename that first. Nothing was changed."
            )
        return _move(files, source, target)

    def files(self, folder: Path, *, secrets: bool = False) -> list[Path]:
        """The files under `folder`. Links are refused: a move would empty what they point to."""
        found = [Path(parent, name) for parent, folders, names in os.walk(folder) for name in folders + names]
        found = [path for path in found if secrets or not is_secret(path)]
        above = [path for path in folder.parents if self.library.folder in path.parents]
        if link := next((path for path in (*above, folder, *found) if path.is_symlink()), None):
            raise LamarckError(f"{link} is a link, and links are not moved. Move the folder by hand.")
        files = sorted(path for path in found if not path.is_dir())
        if len(files) > MAX_FILES or sum(path.stat().st_size for path in files) > MAX_TOTAL_BYTES:
            raise LamarckError(
                f"{folder} is over {MAX_FILES:,} files or {MAX_TOTAL_BYTES >> 20} MB. Move it by hand."
            )
        return files


def _move(files: list[Path], source: Path, target: Path) -> list[Change]:
    """Every copy is written before any original is removed."""
    removals = [Change(path, read_bytes(path), None, stat.S_IMODE(path.stat().st_mode)) for path in files]
    copies = [replace(c.reversed(), path=target / c.path.relative_to(source)) for c in removals]
    return copies + removals


def _copy_number(folder: Path) -> int:
    return int(found[1]) if (found := COPY_NUMBER.search(folder.name)) else 1
