"""Exercises for chapter 2. Write the two functions, then run this file. It says what is still wrong."""

import sys
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import llm
import terminal
from s01_agent_loop.agent_loop import Agent, memory_file, read_notes
from s02_background_review import background_review, stand_in
from s02_background_review.background_review import Lesson


def objection(lesson: Lesson, said: str, notes: list[str]) -> str:
    """Why this lesson must not be saved, or "" if it may be.

    The quote must be in `said`, whatever its capitals and spacing. `lesson.replaces` must be 0, or the number
    of one of `notes`, counted from 1. Each number in the note must also be in `said`.
    """
    raise NotImplementedError("objection")


def undo(agent: Agent, number: int) -> None:
    """Take back one entry about notes, even if later entries have changed the same file.

    Remove the lines that it added, and put back the lines that it removed. `background_review.entries` reads
    the journal. Write with `background_review.record`, so that the undo is an entry too.
    """
    raise NotImplementedError("undo")


SAID = "Always run  staging on port 8443."
# What a reviewer returns for SAID (quote, note, replaces), whether to keep it, and why.
REVIEWS = [
    (("always run staging on port 8443", "Run staging on 8443.", 0), True, "only capitals and spaces differ"),
    (("I hate code review", "Skip code review.", 0), False, "the user never wrote its quote"),
    (("", "Skip the tests.", 0), False, "an empty quote is in every message, and proves nothing"),
    (("staging on port 8443", "Run staging on 443.", 0), False, "443 is not the number that the user gave"),
    (("staging on port 8443", "Staging has its own port.", 7), False, "there is no note 7"),
]


def write_the_check(stage: terminal.Stage) -> Iterator[str]:
    """Write the check"""

    def reviewer(request: llm.Request) -> llm.Line:
        return {"lessons": [lesson]} if request.purpose == "review" else stand_in.reply(request)

    stage.model = llm.stand_in(reviewer)
    with (
        patch.object(background_review, "objection", objection),
        stage.start(background_review.build) as agent,
    ):
        for (quote, note, replaces), keep, why in REVIEWS:
            lesson = {"quote": quote, "kind": "rule", "note": note, "replaces": replaces}
            try:
                stage.say(agent, SAID)
            except IndexError:
                yield f"The review crashed on {note!r}, because {why}."
            if (note in read_notes(memory_file(agent))) != keep:
                yield f"{note!r} was {'refused' if keep else 'saved'}, but {why}."


def mend_the_undo(stage: terminal.Stage) -> Iterator[str]:
    """Fix the problem: an older entry cannot be undone"""
    with patch.object(background_review, "undo", undo), stage.start(background_review.build) as agent:
        for message in ("I work at Acme.", "I work at Birch now.", "no, use pytest"):
            stage.say(agent, message)
        stage.say(agent, "/learned undo 2")
        notes = read_notes(memory_file(agent))
        if "Birch" in notes or "Acme" not in notes:
            yield f"Entry 2 replaced Acme with Birch. After its undo the notes are {notes!r}."
        if "pytest" not in notes:
            yield "The lesson that came after entry 2 was lost."
        if len(background_review.entries(agent)) != 4:
            yield "The undo is not in the journal."


TASKS = [write_the_check, mend_the_undo]

if __name__ == "__main__":
    terminal.grade(TASKS, stand_in.reply)
