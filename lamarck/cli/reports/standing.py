"""What has become of a journal entry's lesson.

"Applied" says only that an entry was made and not undone. A later entry or a person's editor may have ended
its lesson since. So the files say whether a lesson is in force, and the journal only says why one is not.
"""

from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from lamarck.core.errors import LamarckError
from lamarck.core.session import Session
from lamarck.knowledge.memory.memory import Memory
from lamarck.knowledge.memory.notes import Note
from lamarck.knowledge.skills.library import Library
from lamarck.learning.forgetting import links
from lamarck.learning.journal.journal import NOTE_LAYERS, Entry, Journal
from lamarck.learning.skills.authorship import SkillEdit, is_as_written, touches
from lamarck.learning.skills.lifecycle import MERGED_INTO, Lifecycle, Record
from lamarck.service.workflows import store
from lamarck.storage.changes import Change, read_if_there


@dataclass(frozen=True)
class Standing:
    words: str
    in_force: bool = False
    is_withdrawn: bool = False  # a person took its text away, so a report must not repeat it


IN_FORCE = Standing("in force", in_force=True)
EDITED = Standing("in force, edited by hand", in_force=True)
WAITING = Standing("waiting for your approval")
GONE = Standing("edited or removed by hand", is_withdrawn=True)
FORGOTTEN = Standing("forgotten", is_withdrawn=True)
ARCHIVED = Standing("archived")


class Standings:
    """For the owner's entries from the one numbered `first`. Ask about the newest first."""

    def __init__(self, journal: Journal, first: int) -> None:
        self.journal, self.first, self.memory = journal, first, Memory(journal.home)
        self.of = cache(self._of)  # a note that has been replaced asks about the entry that replaced it

    def _of(self, entry: Entry) -> Standing:
        if self.journal.is_erased(entry.id):
            return Standing("erased", is_withdrawn=True)
        if entry.state == "pending":
            return WAITING
        if entry.state != "applied":
            return Standing(entry.state, is_withdrawn=True)
        if entry.action == "forget":
            return Standing("done", is_withdrawn=True)
        if entry.layer in NOTE_LAYERS:
            return self._note(entry)
        return self._skill(entry) if entry.layer == "skill" else self._file(entry)

    def _note(self, entry: Entry) -> Standing:
        note, files = Note(entry.text).id, self.journal.paths(entry.id)
        later = [
            other for file in files for other in self._removals.get((file, note), []) if other > entry.id
        ]
        if not later:
            return IN_FORCE if note in self._notes else GONE
        is_back = self._notes.get(note, set()).intersection(files)
        if is_back and not self.journal.entries(text=entry.text, state="applied", after=min(later)):
            return IN_FORCE  # a person typed it into the file again
        if (remover := self.journal.get(min(later))).action == "forget":
            return FORGOTTEN
        # To forget a note is also to forget the ones that it replaced.
        return Standing(f"replaced by entry {remover.id}", is_withdrawn=self.of(remover).is_withdrawn)

    def _skill(self, entry: Entry) -> Standing:
        folders = {path.parent for path in self.journal.paths(entry.id) if path.name.lower() == "skill.md"}
        if not (folder := next((each for each in folders if each in self._skills), None)):
            return GONE
        record, history = self._skills[folder], touches(self.journal, folder)
        since = [touch for touch in history if touch.state == "applied" and touch.entry >= entry.id]
        if births := [touch.entry for touch in since if touch.entry > entry.id and touch.is_birth]:
            last = [touch for touch in since if touch.entry < births[0]][-1]  # another skill has its name now
            return self._archived(last) if last.action == "archive" else GONE
        if record.state == "archived":
            return self._archived(since[-1])
        if record.state == "stale":
            return Standing("stale")
        return IN_FORCE if is_as_written(record.skill, history) else EDITED

    def _archived(self, last: SkillEdit) -> Standing:
        reason = self.journal.get(last.entry).reason
        if reason.startswith(MERGED_INTO):
            return Standing(f"merged into {reason.removeprefix(MERGED_INTO).strip(' .')}")
        return ARCHIVED

    def _file(self, entry: Entry) -> Standing:
        """The soul, a made tool, an upgrade, a workflow or a server."""
        if entry.action in ("delete", "archive"):
            return Standing("done")
        for change in self.journal.changes(entry.id):
            if not _holds(change, by_lines=entry.layer in ("soul", "code")):
                if (last := self.journal.applied_to(change.path)[0]).id == entry.id:
                    return GONE
                verb = "removed" if last.action in ("delete", "archive") else "replaced"
                return Standing(f"{verb} by entry {last.id}")
            if entry.layer == store.LAYER:
                try:
                    store.Workflows(self.journal.home).approved(change.path.stem)
                except LamarckError:  # `learned approve` only writes the file
                    return WAITING
        return IN_FORCE

    @cached_property
    def _notes(self) -> dict[str, set[Path]]:
        """By a note's id, the files that hold it."""
        found: dict[str, set[Path]] = {}
        for placed in self.memory.everywhere(Session()):
            found.setdefault(placed.note.id, set()).add(placed.path)
        return found

    @cached_property
    def _removals(self) -> dict[tuple[Path, str], list[int]]:
        """By a file and a note's id, the entries that took the note out of the file."""
        found: dict[tuple[Path, str], list[int]] = {}
        for entry in self.journal.entries(action=("supersede", "forget"), state="applied", after=self.first):
            for change in self.journal.changes(entry.id):
                for note in links.notes_in(change)[0]:
                    found.setdefault((change.path, note), []).append(entry.id)
        return found

    @cached_property
    def _skills(self) -> dict[Path, Record]:
        """By the folder that each has when it is not archived. If two share one, the library's is kept."""
        lifecycle = Lifecycle(Library(self.journal.home), self.journal)
        return {lifecycle.archived.origin(record.skill): record for record in reversed(lifecycle.records())}


def _holds(change: Change, *, by_lines: bool) -> bool:
    """Is the file as the change left it? With `by_lines`, only the lines that it changed count."""
    with suppress(LamarckError):  # a file that cannot be read is not in use
        now = read_if_there(change.path)
        if not by_lines:
            return now == change.after
        before, after, lines = (
            set((data or b"").splitlines()) for data in (change.before, change.after, now)
        )
        return after - before <= lines and lines.isdisjoint(before - after)
    return False
