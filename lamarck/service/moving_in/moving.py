"""From another agent's belongings to journal entries: one for each note, skill and server.

The whole move is worked out before anything is written, so that the preview is what happens.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from lamarck.core.errors import LamarckError
from lamarck.core.session import Session
from lamarck.guard.secrets import MASK, known_secrets, mask, mask_speech
from lamarck.knowledge.memory.memory import Memory, Placed
from lamarck.knowledge.skills import skill_format
from lamarck.knowledge.skills.library import Library, Skipped
from lamarck.knowledge.skills.skill_format import Skill
from lamarck.learning.journal.journal import Entry, Journal
from lamarck.learning.skills.lifecycle import Lifecycle
from lamarck.learning.skills.sharing import IMPORTED
from lamarck.learning.skills.skill_install import copies
from lamarck.service.moving_in.belongings import Belongings, TheirServer
from lamarck.service.moving_in.imported_notes import ImportedNotes
from lamarck.service.moving_in.server_keys import Blanks
from lamarck.storage.changes import Change
from lamarck.storage.home import Home
from lamarck.storage.text import Unreadable, decode, scrub, shorten
from lamarck.tools.mcp import config, servers
from lamarck.tools.mcp.tools import safe_name
from lamarck.tools.mcp.variables import editors, variables_in

MAX_NOTES = 5_000
SERVER = "server"  # the journal's layer
CARRIED = {"command", "args", "env", "envFile", "cwd", "url", "serverUrl", "httpUrl", "headers", "oauth"}
CARRIED |= {"auth", "type", "transport", "enabled", "disabled", "description"}


@dataclass(frozen=True)
class Item:
    entry: Entry
    source: Path
    what: Placed | Sequence[Change]  # a note, or new files
    detail: str = ""
    words: str = ""  # of a note or a server, to be read for passwords


class Move:
    def __init__(self, home: Home, title: str, found: Belongings) -> None:
        self.home, self.found = home, found
        self.journal, self.memory, self.library = Journal(home), Memory(home), Library(home)
        self.notes = ImportedNotes(self.memory, self.journal)
        self.cause = Entry(actor="user", reason=IMPORTED.format(title))
        self.skipped = list(found.skipped)
        self.already_here = 0
        self.keys = [*self.memory.secrets, *found.keys]
        server_items = list(self._servers())  # first, so that their keys are known in notes and skills
        self.items = [*self._notes(), *self._skills(), *server_items]
        self.skipped = [Skipped(one.path, mask_speech(one.reason, self.keys)) for one in self.skipped]

    def make(self, items: Sequence[Item]) -> Iterator[Entry]:
        by_file: dict[Path, list[tuple[Entry, Placed]]] = {}
        for item in items:
            if isinstance(item.what, Placed):
                by_file.setdefault(item.what.path, []).append((item.entry, item.what))
        for path, lessons in by_file.items():
            yield from self.notes.add(path, lessons)
        for item in items:
            if not isinstance(item.what, Placed):
                with self.home.writing():
                    self.journal.recover()
                    entry = self.journal.record(item.entry, [c.rebased(divisible=False) for c in item.what])
                yield entry

    def _notes(self) -> Iterator[Item]:
        if len(self.found.notes) > MAX_NOTES:
            raise LamarckError(f"There are over {MAX_NOTES:,} notes. Import a copy that has fewer.")
        forgotten = [f"; {entry.text}; " for entry in self.journal.entries(action="forget", state="applied")]
        earlier = {entry.text for entry in self.journal.entries(reason=self.cause.reason, state="applied")}
        known: dict[Path, set[str]] = {}
        files_of = cache(lambda project: self.memory.files(Session(workspace=project or self.home.root)))
        for theirs in self.found.notes:
            try:
                if mask_speech(theirs.text, self.keys) != theirs.text:
                    raise LamarckError("it holds a key or a password")
                note = self.memory.new_note(theirs.text)
            except LamarckError as error:
                self._skip(
                    theirs.file, f'the note "{shorten(mask_speech(theirs.text, self.keys), 60)}": {error}'
                )
                continue
            files = files_of(theirs.project)
            for path in set(files.values()) - known.keys():
                known[path] = {one.id for one in self.memory.read(path)}
            # One that was imported before and is no longer in any file has been corrected since.
            is_replaced = note.text in earlier and not theirs.project
            if is_replaced or any(note.id in known[path] for path in files.values()):
                self.already_here += 1
            elif self.notes.was_erased(note) or any(f"; {note.text}; " in texts for texts in forgotten):
                self._skip(theirs.file, f"a note that you have since forgotten ({note.id})")
            else:
                known[files[theirs.layer]].add(note.id)
                entry = replace(self.cause, layer=theirs.layer, text=note.text)
                placed = Placed(note, theirs.layer, files[theirs.layer])
                detail = f"for {theirs.project}" if theirs.project else ""
                yield Item(entry, theirs.file, placed, detail, note.text)

    def _skills(self) -> Iterator[Item]:
        ours = Lifecycle(self.library, self.journal).archived.all() | self.library.all()
        taken: dict[str, Path] = {}
        for skill in (*self.found.skills, *self.found.commands):
            try:
                if (first := taken.setdefault(skill.name, skill.file)) != skill.file:
                    raise LamarckError(f"{first} has the same name")
                if skill.name in ours:
                    written = self.journal.entries(reason=self.cause.reason, text=skill.name, state="applied")
                    if not written and ours[skill.name].body != skill.body:
                        raise LamarckError(f"you have another skill called {skill.name}")
                    self.already_here += 1
                    continue
                changes = list(self._without_keys(self._copies(skill), skill))
            except (LamarckError, OSError) as error:
                self._skip(skill.file, str(error))
                continue
            entry = replace(self.cause, action="install", layer="skill", text=skill.name)
            yield Item(entry, skill.file, changes, mask_speech(skill.description, self.keys))

    def _copies(self, skill: Skill) -> list[Change]:
        if skill in self.found.commands:
            text = skill_format.render(skill.name, skill.description, skill.body)
            text = text.replace("\n---\n", "\ndisable-model-invocation: true\n---\n", 1)
            return [Change(self.library.folder / skill.name / "SKILL.md", None, text.encode())]
        changes, left_out = copies(skill, self.library.folder, ())
        self.skipped += left_out
        return changes

    def _without_keys(self, changes: list[Change], skill: Skill) -> Iterator[Change]:
        for change in changes:
            name, data = change.path.relative_to(self.library.folder / skill.name), change.after or b""
            source = skill.file if name == Path("SKILL.md") else skill.file.parent / name
            try:
                file = decode(data, str(source))
            except Unreadable:
                if mask(text := data.decode("latin-1"), self.keys) == text:
                    yield change
                else:
                    self._skip(source, "it holds a key")
                continue
            is_prose = name.suffix.lower() in (".md", ".txt")
            if (text := (mask_speech if is_prose else mask)(file.text, self.keys)) != file.text:
                self._skip(source, f"what looks like a key in it; the copy has {MASK} there")
                data = file.encode_or_widen(text)
            yield replace(change, after=data)

    def _servers(self) -> Iterator[Item]:
        ours = {listed.name: listed for listed in servers.configured(self.home)}
        folder, names = self.home.root / servers.IMPORTED, set[str]()
        stems = {path.stem for path in folder.glob("*")}
        for theirs in self.found.servers:
            name = theirs.name if theirs.name not in names else f"{theirs.name}-{Path(theirs.project).name}"
            try:
                entry, blanks = self._entry(theirs, name)
                self.keys += [key for key in known_secrets(blanks.taken) if not key.isalpha()]
                if name in names or len(names | ours.keys()) >= config.MAX_SERVERS:
                    raise LamarckError("its name is taken, or there are too many servers")
                names.add(name)
                ready = config.listed(name, entry, theirs.file).entry
                if name in ours:
                    if ours[name].entry.target != ready.target:
                        raise LamarckError("you have another server with that name")
                    self.already_here += 1
                    continue
            except LamarckError as error:
                self._skip(theirs.file, f"the server {name[:40]!r}: {error}")
                continue
            if unknown := ", ".join(str(key) for key in theirs.entry if key not in CARRIED):
                self._skip(theirs.file, f"these settings of the server {name[:40]!r}: {unknown}")
            text = (
                json.dumps({"mcpServers": {name: {"disabled": True} | entry}}, indent=2, ensure_ascii=False)
                + "\n"
            )
            stems.add(stem := safe_name(name, 60, stems))
            file = folder / f"{stem}.json"
            unset = {found[1] for found in variables_in(ready) if found[2] is None} - editors(folder).keys()
            needs = ", ".join(sorted(unset - self.home.env.keys()))
            detail = f"{ready.target}, off" + f", for {theirs.project}" * bool(theirs.project)
            yield Item(
                replace(self.cause, action="install", layer=SERVER, text=name),
                theirs.file,
                [Change(file, None, scrub(text).encode())],
                detail + (needs and f"; set {needs} in {self.home.root / '.env'}"),
                scrub(json.dumps(entry, ensure_ascii=False)),
            )

    def _entry(self, theirs: TheirServer, name: str) -> tuple[dict[str, object], Blanks]:
        listed, blanks = config.listed(name, theirs.entry, theirs.file), Blanks(name, self.keys)
        if listed.problem:
            raise LamarckError(listed.problem.removeprefix(f"{theirs.file}, server {name[:40]!r}: "))
        entry = listed.entry.model_copy(update={"only_in": theirs.project})
        if theirs.project and entry.command and not entry.cwd:  # its relative paths are the project's
            entry = entry.model_copy(update={"cwd": theirs.project})
        return blanks.entry(entry), blanks

    def _skip(self, path: Path, reason: str) -> None:
        self.skipped.append(Skipped(path, reason))


def undo(home: Home, title: str) -> tuple[list[Entry], list[str]]:
    """Take back all that came from this agent. What has been changed since stays, and is named."""
    journal, undone, problems = Journal(home), [], []
    imports = partial(journal.entries, reason=IMPORTED.format(title), state="applied")
    with suppress(LamarckError):  # at once if they all can be, and otherwise one by one
        undone += journal.undo_all(entry.id for entry in imports()) if imports() else []
    for entry in imports():
        try:
            undone.append(journal.undo(entry.id))
        except LamarckError as error:
            problems.append(f"Kept ({entry.layer}): {shorten(entry.text, 60)}. {error}")
    return undone, problems
