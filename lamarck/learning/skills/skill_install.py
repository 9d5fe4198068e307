"""Copy skills from a folder or a git repository into the home, as journal entries that can be undone."""

import os
import re
import tempfile
from collections.abc import Container, Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

from lamarck.core.errors import LamarckError
from lamarck.guard.secrets import mask
from lamarck.knowledge.skills import skill_format
from lamarck.knowledge.skills.library import NOT_SKILL_PARTS, Library, Skipped, skill_files, support_files
from lamarck.knowledge.skills.skill_format import Skill
from lamarck.learning.journal.journal import Entry, Journal
from lamarck.storage import safe_git
from lamarck.storage.changes import Change
from lamarck.storage.git_filters import filtered
from lamarck.storage.sensitive import is_secret
from lamarck.storage.text import read_bytes

MAX_FILES = 500
MAX_TOTAL_BYTES = 20 * 1024 * 1024
CLONE_SECONDS = 120
GIT_URL = re.compile(r"(?:https?|ssh|git|file)://|\w[\w.-]*@[\w.-]+:")


def install_skills(source: str, library: Library, journal: Journal) -> tuple[list[Entry], list[Skipped]]:
    entries = []
    with _fetched(source) as folder:
        files, skipped = find_skills(folder)
        if not files and not skipped:
            raise LamarckError(
                f"There is no SKILL.md in {mask(source)}. Give a skill's folder, or a folder of them."
            )
        present = library.all()
        unconverted = filtered(folder, "smudge") if GIT_URL.match(source) else []
        for file in files:
            try:
                if name := next((n for n in unconverted if file.parent in (folder / n).parents), None):
                    raise LamarckError(
                        f"{name} needs a git filter, such as Git LFS; clone it yourself and give the folder"
                    )
                with journal.home.writing():
                    skill = skill_format.load(_inside(file, folder))
                    reason = f"You installed it from {mask(source)}."
                    entry = Entry(
                        actor="user", action="install", layer="skill", text=skill.name, reason=reason
                    )
                    changes, left_out = copies(skill, library.folder, present)
                    entries.append(journal.record(entry, changes))
                skipped += left_out
            except LamarckError as error:
                skipped.append(Skipped(file, str(error)))
    return entries, [Skipped(problem.path.relative_to(folder), problem.reason) for problem in skipped]


def find_skills(folder: Path) -> tuple[list[Path], list[Skipped]]:
    """Each SKILL.md under `folder`, however deep, even inside another skill. Two links to one count once."""
    files: list[Path] = []
    linked: list[Path] = []
    skipped: list[Skipped] = []

    def closed(error: OSError) -> None:
        skipped.append(Skipped(Path(error.filename), "this folder cannot be read"))

    for parent, folders, _ in os.walk(folder, onerror=closed) if folder.is_dir() else ():
        files += skill_files(Path(parent), 0)
        for child in (Path(parent, name) for name in sorted(folders)):
            if child.name in NOT_SKILL_PARTS and child.name != ".git":
                reason = f"it is under {child.name}; to install it, give its own folder"
                skipped += [Skipped(file, reason) for file in skill_files(child)]
            elif child.is_symlink():
                linked += skill_files(child)
        folders[:] = sorted(name for name in folders if name not in NOT_SKILL_PARTS)
    once_each: dict[str, Path] = {}
    for file in (*files, *linked):
        once_each.setdefault(os.path.realpath(file.parent), file)
    return list(once_each.values()), skipped


def copies(skill: Skill, folder: Path, present: Container[str]) -> tuple[list[Change], list[Skipped]]:
    """The writes that would put a skill in `folder`, and the parts of it that they leave out."""
    source, target = skill.file.parent, folder / skill.name
    if skill.name in present or target.exists():
        raise LamarckError(f"a skill called {skill.name} is already there; remove it first to replace it")
    every = support_files(skill)
    names = [name for name in every if not is_secret(_inside(source / name, source))]
    if len(names) > MAX_FILES or sum((source / name).stat().st_size for name in names) > MAX_TOTAL_BYTES:
        raise LamarckError(f"a skill may have {MAX_FILES} files and {MAX_TOTAL_BYTES >> 20} MB at most")
    reason = f"it usually holds secrets, and the journal would keep them; copy it to {target}"
    skipped = [Skipped(source / name, reason) for name in every if name not in names]
    skipped += [Skipped(link, "it is a link to a folder, or to nothing") for link in _other_links(source)]
    changes = [Change(target / name, None, read_bytes(source / name)) for name in names]
    changes.append(Change(target / "SKILL.md", None, read_bytes(skill.file)))  # last: then it is a skill
    return changes, skipped


def _other_links(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name not in NOT_SKILL_PARTS]
        paths = (Path(parent, name) for name in sorted([*folders, *names]))
        yield from (path for path in paths if path.is_symlink() and not path.is_file())


def _inside(path: Path, folder: Path) -> Path:
    if not Path(os.path.realpath(path)).is_relative_to(folder.resolve()):
        raise LamarckError(f"{path.name} is a link to somewhere outside the skill")
    return path


@contextmanager
def _fetched(source: str) -> Iterator[Path]:
    if not GIT_URL.match(source):
        path = Path(source).expanduser().resolve()
        if not path.exists():
            raise LamarckError(f"{source} is neither a folder here nor a git URL.")
        yield path.parent if path.name.lower() == "skill.md" else path
        return
    with tempfile.TemporaryDirectory() as scratch:
        clone = Path(scratch) / (skill_format.slug(Path(unquote(source)).stem) or "skill")
        options = ("--quiet", "--depth=1", "--", source, str(clone))
        try:
            cloned = safe_git.run(Path(scratch), "clone", *options, timeout=CLONE_SECONDS)
        except LamarckError as error:
            raise LamarckError(f"{error} Or give a folder that holds the skill.") from None
        if cloned.returncode:
            raise LamarckError(mask(f"git could not clone {source}: {os.fsdecode(cloned.stderr).strip()}"))
        yield clone
