"""What belongs with a note, as far as code can tell: by the journal's links, and by the very same words."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from lamarck.core.messages import ToolResult
from lamarck.knowledge import words
from lamarck.knowledge.memory import notes
from lamarck.knowledge.memory.notes import Note, one_line
from lamarck.learning.journal.journal import Entry, Journal
from lamarck.storage.changes import Change
from lamarck.storage.text import decode
from lamarck.storage.transcripts import Stored, Transcripts

# A text with less of both, such as "yes" or "use uv", turns up in places that have nothing to do with it.
MIN_WORDS, MIN_CHARS = 3, 12
PHRASE_CHARS = 80  # a notice or a search result shows only the start of a long text


def phrase(text: str) -> str:
    return one_line(text[: PHRASE_CHARS * 4])[:PHRASE_CHARS].rstrip(" .!。！")


def phrases(texts: Iterable[str]) -> set[str]:
    """For each text that is long enough to be recognised, the words to look for."""
    return {
        found
        for found in map(phrase, texts)
        if len(found) >= MIN_CHARS or len(words.split(found)) >= MIN_WORDS
    }


def repeats(text: str, wanted: Iterable[str]) -> bool:
    """As whole words: a cat is not a catalogue. A phrase that was cut may end anywhere."""
    lower = text.lower()
    return any(
        re.search(f"(?<![a-z0-9]){re.escape(each)}" + "(?![a-z0-9])" * (len(each) < PHRASE_CHARS), lower)
        for each in map(str.lower, wanted)
        if each in lower
    )


def check_file(note: Note, file: Path) -> Path:
    return file.parent / "checks" / f"{note.id}.json"


def notes_in(change: Change) -> tuple[dict[str, Note], dict[str, Note]]:
    """The notes that a change removes, and those that it adds, by id."""
    if change.path.name not in ("USER.md", "MEMORY.md"):
        return {}, {}
    old, new = (
        {note.id: note for note in notes.parse(decode(data or b"", str(change.path)).text)}
        for data in (change.before, change.after)
    )
    return {key: old[key] for key in old.keys() - new}, {key: new[key] for key in new.keys() - old}


def writers(journal: Journal, note: Note, file: Path, before: int = 2**62) -> list[Entry]:
    """The entries that wrote a note and its checks, and those that wrote the notes that it replaced."""
    wanted, found = {note.id: note}, []
    for entry in journal.touching(file):
        if entry.id < before and entry.action != "forget" and Note(entry.text).id in wanted:
            found.append(entry)
            for change in journal.changes(entry.id) if entry.state == "applied" else ():
                wanted |= notes_in(change)[0]
    checks = [entry for each in wanted.values() for entry in journal.touching(check_file(each, file))]
    return found + [entry for entry in checks if entry.layer == "check" and entry.id < before]


def wordings(journal: Journal, note: Note, file: Path) -> set[str]:
    """A note's text, and that of the notes that it replaced. Each may have been restated to the model."""
    return {note.text, *(entry.text for entry in writers(journal, note, file) if entry.layer != "check")}


def saying(transcripts: Transcripts, scope: str, wanted: Iterable[str]) -> list[Stored]:
    """Messages that repeat a phrase: in their text, in a call, or in the long result that they stand for."""
    found = []
    for each in wanted:
        found += [
            stored
            for stored in transcripts.containing(scope, each)
            if repeats(stored.message.text, [each]) or each.lower() not in stored.message.text.lower()
        ]
        if transcripts.db.has("results"):
            sql = "SELECT id FROM results WHERE scope = ? AND instr(lower(text), lower(?))"
            for (key,) in transcripts.db.run(sql, scope, each):
                found += transcripts.containing(scope, key)
    return found


def recalled(
    transcripts: Transcripts, scope: str, seqs: Iterable[int], texts: Sequence[str] = ()
) -> set[int]:
    """Where a search, a tool or the harness has copied these messages, or `texts`, into some conversation."""
    going = [stored for seq in seqs for stored in transcripts.turn(seq)]
    said = [stored.message.text for stored in going if is_speech(stored)]
    wanted = phrases(said) | set(filter(None, map(phrase, texts)))
    fetched = transcripts.fetched(scope, ("recall", "skill"))
    shown_again = transcripts.attachments.copies(stored.seq for stored in going)
    return shown_again | {stored.seq for stored in fetched if repeats(stored.message.text, wanted)}


def is_speech(stored: Stored) -> bool:
    """Said by a person or by the assistant."""
    return not (stored.from_harness or isinstance(stored.message, ToolResult))
