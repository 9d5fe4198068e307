"""A skill that the agent wrote is on probation until its uses show that it helps.

Outcomes belong to a version, which is the journal entry that wrote it. So a patch starts again from nothing,
and when it does badly only the patch goes. A first version that does badly is archived. Both can be undone.

A turn is judged after the review has learned from it. A skill that the person has just corrected thus gets
its patch before it can be retired. An outcome is charged only to the version that the model had been given.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import takewhile

from pydantic import Field

from lamarck.core.errors import LamarckError
from lamarck.core.messages import Message
from lamarck.core.session import OWNER, Session
from lamarck.knowledge.skills.library import heading
from lamarck.knowledge.skills.skill_format import Skill
from lamarck.learning.curator.curator import Curator, protection
from lamarck.learning.journal.journal import Entry
from lamarck.learning.journal.remarks import Remarks
from lamarck.learning.review.review import Review
from lamarck.learning.skills.lifecycle import MERGED_INTO, Lifecycle, Record
from lamarck.learning.skills.signals import cores_of, named_in, skills_given
from lamarck.learning.skills.skill_text import commands
from lamarck.learning.trials.outcomes import UseResult, commands_run, from_commands, from_reaction, goals
from lamarck.storage.config import Settings
from lamarck.storage.transcripts import Stored

TRIAL = 0  # stands for the turn of an outcome that came from a trial
MIGRATIONS = [
    [
        """CREATE TABLE skill_outcomes (
            entry INTEGER, turn INTEGER, good INTEGER NOT NULL, evidence TEXT NOT NULL,
            PRIMARY KEY (entry, turn)
        )"""
    ]
]


class ProbationSettings(Settings):
    table = "probation"
    enabled: bool = Field(True, description="Judge the agent's own skills by how their uses turn out.")
    successes: int = Field(3, ge=1, le=100, description="Good outcomes that end a skill's probation.")
    failures: int = Field(
        2,
        ge=1,
        le=100,
        description="Bad outcomes in a row that withdraw a skill. Twice as many for a trusted one.",
    )


@dataclass(frozen=True, kw_only=True)
class ProbationVerdict(Entry):
    """The entry that a verdict is about, and what to tell the user."""

    notice: str

    def line(self) -> str:
        return self.notice


class Probation:
    def __init__(self, review: Review, lifecycle: Lifecycle, curator: Curator) -> None:
        self.review, self.transcripts = review, review.transcripts
        self.lifecycle, self.curator = lifecycle, curator
        self.journal, self.db = lifecycle.journal, lifecycle.db
        self.settings = lifecycle.home.settings(ProbationSettings)

    def observe(self, turn: list[Stored], session: Session) -> Iterator[Entry]:
        """Record how this turn's commands went."""
        source = turn[0]
        for skill, shown in self._shown(turn).items() if commands_run(_messages(turn)) else ():
            if outcome := from_commands(skill, _messages([s for s in turn if s.seq > shown])):
                self.note(self.lifecycle.record(skill), source.seq, outcome)
        return iter(())  # nothing to tell the user yet

    def hear(self, source: Stored, session: Session) -> None:
        """Record what a message says about the turn before it, if that followed a skill on probation."""
        earlier, remarks = self._turn_before(source), Remarks(self.db)
        records = [
            record
            for record in map(self.lifecycle.record, self._followed(earlier) if earlier else ())
            if record.owner == "agent" and remarks.on(record.entry).get("standing") != "trusted"
        ]
        said = self.review.memory_writer.masked(source.message.text) if records else ""
        if reaction := from_reaction(self.review.agent, session, said):
            for record in records:
                self.note(record, earlier[0].seq, reaction)  # in place of the exit code

    def judge(self, turn: list[Stored], session: Session) -> Iterator[Entry]:
        self.hear(turn[0], session)
        written = self.journal.entries(turn=turn[0].seq, layer="skill", state="applied")
        if session.scope == OWNER:
            skills = self.lifecycle.library.own().values() if written else self._in_question(turn)
            for skill in skills:
                yield from self.weigh(self.lifecycle.record(skill))

    def _in_question(self, turn: list[Stored]) -> Iterable[Skill]:
        """Those that may have a new outcome. If no command ran, only those given for the last two turns."""
        both = self.transcripts.turn_before(turn[0]) + turn
        since = 0 if commands_run(_messages(both)) else self.transcripts.last_reply_before(both[0])
        return self._shown(turn, since)

    def weigh(self, record: Record) -> Iterator[Entry]:
        if record.owner != "agent":
            return
        remarks, outcomes = Remarks(self.db), self._outcomes(record.entry)
        trusted = remarks.on(record.entry).get("standing") == "trusted"
        in_a_row = list(takewhile(lambda outcome: not outcome.good, reversed(outcomes)))
        good = sum(outcome.good for outcome in outcomes)
        if len(in_a_row) >= self.settings.failures * (2 if trusted else 1):
            causes = "; ".join(dict.fromkeys(outcome.evidence for outcome in in_a_row))
            yield self.take_back(record, f"its last {len(in_a_row)} uses went badly ({causes})")
        elif not trusted and not in_a_row and good >= self.settings.successes:
            remarks.set(record.entry, "standing", "trusted")
            yield self._verdict(record, f"Trusted (skill): {record.name}, after {good} good outcomes.")
        elif not trusted:
            remarks.set(record.entry, "standing", "probation")

    def take_back(self, record: Record, why: str) -> Entry:
        """Undo the newest patch or merge or, failing one, archive the skill. If we may do neither, say so."""
        with self.lifecycle.home.writing():
            # Spent either way: whoever restores the skill has seen these, and a report is made once.
            self.db.run("DELETE FROM skill_outcomes WHERE entry = ?", record.entry)
            try:
                return self._take_back(record, why)
            except LamarckError as hindrance:
                return self._verdict(record, f"Left as it is (skill): {record.name}: {why}. {hindrance}")

    def _take_back(self, record: Record, why: str) -> Entry:
        now = self.lifecycle.get(record.name)
        if now.owner != "agent" or now.entry != record.entry or now.pinned:
            raise LamarckError("It is pinned." if now.pinned else "It is not as the agent wrote it.")
        if self.journal.get(record.entry).action == "patch":
            self.journal.undo(record.entry)
            Remarks(self.db).set(record.entry, "standing", f"rolled back: {why}")
            way_back = f"[lamarck learned approve {record.entry}]"
            return self._verdict(
                record, f"Rolled back (skill): the last patch to {record.name}: {why}. {way_back}"
            )
        if needed := protection(now, self.curator.sources()):
            raise LamarckError(f"It stays because {needed}.")
        if self.journal.get(record.entry).action == "merge":  # to archive it would lose all that it replaced
            reason = f"{MERGED_INTO} {record.name}."
            moves = self.journal.entries(state="applied", reason=reason, after=record.entry)
            self.journal.undo_all([record.entry, *(move.id for move in moves)])
            back = ", ".join(move.text for move in moves)
            return self._verdict(
                record, f"Rolled back (skill): the merge of {back} into {record.name}: {why}."
            )
        entry = self.lifecycle.archive(record.name, "review", f"Retired: {why}.")
        Remarks(self.db).set(record.entry, "standing", "probation")
        return self._verdict(
            record, f"Retired (skill): {record.name}: {why}. [lamarck learned undo {entry.id}]"
        )

    def note(self, record: Record, turn: int, outcome: UseResult) -> None:
        """One outcome a turn, so that reading a turn twice counts it once."""
        if record.owner != "agent":
            return
        self.db.migrate("probation", MIGRATIONS)
        row = record.entry, turn, outcome.good, outcome.evidence
        self.db.run("INSERT OR REPLACE INTO skill_outcomes VALUES (?, ?, ?, ?)", *row)
        remarks, outcomes = Remarks(self.db), self._outcomes(record.entry)
        remarks.set(record.entry, "helped", sum(outcome.good for outcome in outcomes))
        remarks.set(record.entry, "failed", sum(not outcome.good for outcome in outcomes))
        remarks.set(record.entry, "latest", outcome.evidence)

    def _outcomes(self, entry: int) -> list[UseResult]:
        self.db.migrate("probation", MIGRATIONS)
        rows = self.db.run("SELECT good, evidence FROM skill_outcomes WHERE entry = ? ORDER BY turn", entry)
        return [UseResult(bool(good), evidence) for good, evidence in rows]

    def _shown(self, turn: list[Stored], since: int = 0) -> dict[Skill, int]:
        """Skills whose present text the model had been given by the end of a turn, and in which message."""
        if turn[0].scope != OWNER:  # a guest could otherwise vote the owner's skills away
            return {}
        given = [stored for stored in skills_given(self.transcripts, turn) if stored.seq > since]
        named = named_in(given, self.lifecycle.library)
        return {skill: stored.seq for stored, skill in named if _holds(stored.message.text, skill)}

    def _followed(self, turn: list[Stored]) -> Iterator[Skill]:
        """Its commands ran; or it has none, and was given for this very turn."""
        since = self.transcripts.last_reply_before(turn[0])
        ran = cores_of(command for command, _ in commands_run(_messages(turn)))
        for skill, shown in self._shown(turn, 0 if ran else since).items():
            own = commands(skill.body)
            if (ran and ran & (cores_of(own) | goals(skill))) or (shown > since and not own):
                yield skill

    def _turn_before(self, source: Stored) -> list[Stored]:
        found = self.transcripts.turn_before(source)
        return found if found and not self.journal.withheld.covers(found[0]) else []

    def _verdict(self, record: Record, notice: str) -> ProbationVerdict:
        return ProbationVerdict(id=record.entry, actor="review", layer="skill", reason="", notice=notice)


def _holds(text: str, skill: Skill) -> bool:
    """Exactly this version. Another may begin with the same words and go on."""
    _, found, rest = text.partition(heading(skill) + skill.body)
    return bool(found) and (not rest.strip() or rest.lstrip().startswith(("Files, in ", "[")))


def _messages(turn: list[Stored]) -> list[Message]:
    return [stored.message for stored in turn]


def install(review: Review, lifecycle: Lifecycle, curator: Curator) -> Probation:
    probation = Probation(review, lifecycle, curator)
    if probation.settings.enabled:
        review.first_finders.append(probation.observe)
        review.finders.append(probation.judge)
    return probation
