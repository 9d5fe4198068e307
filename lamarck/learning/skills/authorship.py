"""Whose a skill is and which version it is at, worked out from the journal each time we ask.

A stored "owner" would be wrong from the moment someone opened the skill in an editor. So we replay what the
journal says was written in the skill's folder, and compare that with the bytes that are there.
"""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from lamarck.knowledge.skills.library import support_files
from lamarck.knowledge.skills.skill_format import Skill
from lamarck.learning.journal.journal import STATE_CHANGES, Journal
from lamarck.storage.text import Unreadable, read_bytes

Owner = Literal["agent", "person", "installed"]


@dataclass(frozen=True)
class SkillEdit:
    """What one journal entry did to one of a skill's files."""

    entry: int
    time: str
    decided: str
    state: str
    actor: str
    action: str
    file: str  # relative to the skill's folder
    old: str | None  # hashes; None where there was no file
    new: str | None

    @property
    def is_birth(self) -> bool:
        return self.file == "SKILL.md" and self.old is None and self.action not in STATE_CHANGES


def touches(journal: Journal, folder: Path) -> list[SkillEdit]:
    """Oldest first, in whatever state."""
    if not folder.is_relative_to(journal.home.root):
        return []
    name = folder.relative_to(journal.home.root).as_posix()
    rows = journal.db.run(
        """SELECT id, time, decided, state, actor, action, substr(path, ?), old, new
        FROM journal_changes JOIN journal ON id = entry WHERE path > ? AND path < ? ORDER BY id""",
        len(name) + 2,
        f"{name}/",
        f"{name}0",  # "0" is the character after "/". Unlike LIKE, a range uses the index.
    )
    return [SkillEdit(*row) for row in rows]


def owner_and_version(skill: Skill, history: list[SkillEdit]) -> tuple[Owner, int]:
    writes = _writes(history)
    version = len({touch.entry for touch in writes})
    if not is_as_written(skill, history):
        return "person", version + 1
    if all(touch.action == "install" for touch in writes):
        return "installed", version
    # To approve a patch is not to take the skill over, or one yes would end its probation and its curation.
    ours = all(t.actor != "user" and (t.action == "patch" or not t.decided) for t in writes)
    return "agent" if ours and _is_unbroken(writes) else "person", version


def is_as_written(skill: Skill, history: list[SkillEdit]) -> bool:
    """Are its files exactly what the journal last wrote?"""
    writes = _writes(history)
    return bool(writes) and _on_disk(skill) == _replayed(writes)


def _is_unbroken(writes: list[SkillEdit]) -> bool:
    """Did each write start from what the one before it left? If not, a person wrote in between."""
    latest: dict[str, str | None] = {}
    for touch in writes:
        if latest.get(touch.file) != touch.old:
            return False
        latest[touch.file] = touch.new
    return True


def _writes(history: list[SkillEdit]) -> list[SkillEdit]:
    """An earlier skill may have had the same folder. Its history is not this one's."""
    writes = [touch for touch in history if touch.state == "applied" and touch.action not in STATE_CHANGES]
    births = [touch.entry for touch in writes if touch.is_birth]
    return [touch for touch in writes if touch.entry >= max(births, default=0)]


def _replayed(writes: list[SkillEdit]) -> dict[str, str]:
    latest = {touch.file: touch.new for touch in writes}
    return {file: digest for file, digest in latest.items() if digest}


def _on_disk(skill: Skill) -> dict[str, str]:
    names = [skill.file.name, *(path.as_posix() for path in support_files(skill))]
    try:
        return {name: hashlib.sha256(read_bytes(skill.file.parent / name)).hexdigest() for name in names}
    except Unreadable:  # we wrote nothing that we cannot read
        return {}
