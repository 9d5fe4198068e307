"""After a correction, look for a check that would have caught the mistake.

The model fills in a form from the note, and code builds checks from the form. A check is tested before it is
trusted, like any test: it must fail on the output that was corrected and pass on a good one. Those outputs
decide only whether it is kept. It joins the lesson's own journal entry, so one undo takes both.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from lamarck.core.errors import ModelError
from lamarck.core.session import Session
from lamarck.knowledge import words
from lamarck.knowledge.memory.memory import Placed
from lamarck.learning.checks.checks import Check, CheckFile, TooSlow, file_for
from lamarck.learning.checks.outputs import ModelOutput, outputs_in
from lamarck.learning.checks.patterns import Candidate, candidates
from lamarck.learning.checks.questions import fill_in
from lamarck.learning.journal.journal import Entry
from lamarck.learning.journal.remarks import Remarks
from lamarck.learning.review.evidence import own_words
from lamarck.learning.review.review import Review
from lamarck.storage.changes import Change
from lamarck.storage.transcripts import Stored

COUNTS = ("kept", "caught", "broken")
MAX_CHECKS = 10
REPEATED = 0.6  # a message with this share of a rule's words may be saying it again
NO_FORM = ("check", "none fits this rule")


@dataclass(frozen=True)
class Correction:
    request: str
    before: Sequence[ModelOutput]  # what the user objected to is among these
    after: Sequence[ModelOutput]  # what the model did once corrected


@dataclass(frozen=True)
class Proof:
    check: Check
    passed: str  # which good output


class CheckedLesson(Entry):
    """A lesson that has just been given a check."""

    def line(self) -> str:
        return f"Will check ({self.layer}): {self.text[:120]} [lamarck learned show {self.id}]"


def prove(candidate: Candidate, correction: Correction) -> Proof | None:
    """Does the check flag what was corrected, and pass something good?"""
    check, request = candidate.check, correction.request
    for bad in correction.before:
        if not (check.covers(bad, request) and check.flags(bad)):
            continue
        good = [(output, "the next attempt") for output in correction.after]
        if candidate.mend:
            good.append((replace(bad, text=candidate.mend(bad.text)), "that output, changed as you said"))
        for output, name in good:
            if output.text.strip() and check.covers(output, request) and not check.flags(output):
                return Proof(check, name)
    return None


def proofs_of(found: Iterable[Candidate], correction: Correction) -> list[Proof]:
    proofs: list[Proof] = []
    for candidate in found:
        in_prose = [proof.check.pattern for proof in proofs if proof.check.where == "prose"]
        if candidate.check.where == "answer" and candidate.check.pattern in in_prose:
            continue  # the narrower reading explains the correction
        with suppress(TooSlow, TimeoutError):
            proofs += filter(None, [prove(candidate, correction)])
    return proofs[:MAX_CHECKS]


class CheckWriter:
    def __init__(self, review: Review) -> None:
        self.agent, self.memory_writer = review.agent, review.memory_writer
        self.journal = review.memory_writer.journal
        self.remarks = Remarks(self.journal.db)

    def from_turn(self, turn: list[Stored], session: Session) -> Iterator[Entry]:
        lessons = list(self._lessons(turn[0], session))
        if not lessons or not (earlier := self._corrected(turn[0])):
            return
        before, after = (list(outputs_in([s.message for s in part])) for part in (earlier, turn))
        correction = Correction(earlier[0].message.text, before, after)
        for placed, lesson in lessons if before else ():
            try:
                form = fill_in(self.agent, session, placed.note)
            except ModelError:  # the lesson is kept already, and the turn is not worth reading again
                continue
            if form.test == "none":
                self.remarks.set(lesson.id, *NO_FORM)
            elif proofs := proofs_of(
                candidates(form, f"{placed.note.text}\n{placed.note.quote}"), correction
            ):
                yield from self._save(placed, lesson, proofs, earlier[0])

    def _lessons(self, source: Stored, session: Session) -> Iterator[tuple[Placed, Entry]]:
        """Rules with no check that this message taught, or said again because they were ignored."""
        heard = set(words.key_words(own_words(source.message.text)))
        new = {entry.text for entry in self.journal.entries(state="applied", turn=source.turn)}
        for placed in self.memory_writer.memory.notes(session):
            note = placed.note
            if placed.layer == "memory" or not note.quote:  # a fact, or a note that was written by hand
                continue
            if note.text not in new and len(heard & note.all_words) < 2:
                continue
            is_said = note.text in new or _repeats(note.text, heard) or _repeats(note.quote, heard)
            if is_said and not file_for(placed).exists():
                taught = self.journal.applied_to(placed.path, note.text)
                lesson = next((entry for entry in taught if entry.action in ("add", "supersede")), None)
                if lesson and NO_FORM not in self.remarks.on(lesson.id).items():
                    yield placed, lesson

    def _corrected(self, source: Stored) -> list[Stored]:
        """The turn before. If the correction opened a conversation, this person's last turn anywhere."""
        transcripts = self.memory_writer.transcripts
        found = transcripts.turn_before(source) or transcripts.last_turn_of(source.scope, before=source.seq)
        return found if found and not self.memory_writer.withheld.covers(found[0]) else []

    def _save(self, placed: Placed, lesson: Entry, proofs: list[Proof], corrected: Stored) -> list[Entry]:
        flagged = f"the reply to message {corrected.id}"
        checks = tuple(proof.check for proof in proofs)
        saved = CheckFile(entry=lesson.id, flagged=flagged, passed=proofs[0].passed, checks=checks)
        change = Change(file_for(placed), None, saved.model_dump_json(indent=1).encode() + b"\n")
        with self.memory_writer.home.writing():
            is_there = placed.note.id in (note.id for note in self.memory_writer.memory.read(placed.path))
            if not is_there or self.journal.get(lesson.id).state != "applied" or change.path.exists():
                return []  # the user has had second thoughts meanwhile
            self.journal.amend(lesson.id, [change])
            for name in COUNTS:
                self.remarks.count(lesson.id, name, 0)
        places = ", ".join(dict.fromkeys(check.where for check in checks))
        return [CheckedLesson(**vars(replace(lesson, layer=places)))]


def _repeats(rule: str, heard: set[str]) -> bool:
    key_words = words.key_set(rule)
    return len(heard & key_words) >= max(REPEATED * len(key_words), 2)
