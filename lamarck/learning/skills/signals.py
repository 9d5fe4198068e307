"""When to ask the model about a turn's commands. All is read from the transcript, so looking is free."""

import hashlib
import re
from collections.abc import Iterable

from lamarck.core.messages import UserMessage
from lamarck.knowledge import words
from lamarck.knowledge.skills.library import Library
from lamarck.knowledge.skills.skill_format import Skill
from lamarck.learning.journal.journal import Entry, Journal
from lamarck.learning.skills import skill_text
from lamarck.learning.skills.fixes import Core, commands_in, cores, find_fixes
from lamarck.learning.skills.skill_writer import caused_by
from lamarck.storage.transcripts import Stored, Transcripts

MAX_ROUTINE_STEPS = 8
MAX_RUNS_COMPARED = 50
MIGRATIONS = [
    [
        "CREATE TABLE routines (turn INTEGER PRIMARY KEY, shape TEXT NOT NULL)",
        "CREATE INDEX routines_by_shape ON routines (shape)",
    ]
]


class Signals:
    def __init__(self, library: Library, transcripts: Transcripts, journal: Journal, repeats: int) -> None:
        self.library, self.transcripts, self.journal, self.repeats = library, transcripts, journal, repeats

    def in_commands(self, turn: list[Stored]) -> Entry | None:
        """The reason to ask, and its evidence: a fix, a skill that is out of date, or a routine."""
        calls = commands_in(turn)
        if not (worked := [command for command, result in calls if command and result.outcome == "ok"]):
            return None
        texts = [skill_text.advice(skill_text.whole_text(skill)) for skill in self.library.own().values()]
        for fix in find_fixes(turn):
            if not any(set(fix.steps) <= set(skill_text.commands(text)) for text in texts):
                quote = f"`{fix.failed}` failed; then `{'; '.join(fix.steps)}` worked."
                return caused_by(turn[0], "A command failed and a fix worked.", quote)
        # After an edit the commands are only part of what was done.
        if calls[-1][1].outcome != "ok" or not all(command for command, _ in calls):
            return None
        for failed, result in calls:
            given_up = result.outcome == "error" and not cores_of([failed]) & cores_of(worked)
            if given_up and any(failed in skill_text.advice(skill.body) for skill in self.given(turn)):
                quote = f"`{failed}` failed; then `{worked[-1]}` worked."
                return caused_by(turn[0], "A skill's own command failed, and another worked.", quote)
        is_known = any(cores_of(worked) <= cores_of(skill_text.commands(text)) for text in texts)
        if not is_known and self._is_routine(turn[0], worked):
            reason = f"The same steps worked in {self.repeats} conversations."
            return caused_by(turn[0], reason, "; ".join(worked))
        return None

    def given(self, turn: list[Stored], since: int = 0) -> list[Skill]:
        """Read through the tool or offered whole, newest first. A file that looks like one does not count."""
        shown = [stored for stored in skills_given(self.transcripts, turn) if stored.seq > since]
        return list(dict.fromkeys(skill for _, skill in named_in(shown, self.library)))

    def just_used(self, source: Stored) -> list[Skill]:
        """What `source` may be correcting: given, run or written in the turn before, or given now."""
        earlier, turn = self.transcripts.turn_before(source), self.transcripts.turn(source.seq)
        ran = cores_of(command for command, _ in commands_in(earlier))
        here = self.journal.entries(layer="skill", session=source.session, state="applied")
        turns = {entry.text.partition(":")[0]: entry.turn for entry in reversed(here)}
        written = [skill for skill in self.library.own().values() if skill.name in turns]
        found = [s for s in (*written, *self.given(turn)) if ran & cores_of(skill_text.commands(s.body))]
        found += [skill for skill in written if earlier and turns[skill.name] >= earlier[0].seq]
        found += self.given(turn, self.transcripts.last_reply_before((earlier or turn)[0]))
        return list(dict.fromkeys(found))

    def _is_routine(self, source: Stored, steps: list[str]) -> bool:
        shape = [core for step in steps for core in cores(step)]
        if len(set(shape)) < 2 or len(shape) > MAX_ROUTINE_STEPS:
            return False
        digest, db = hashlib.sha256(repr((source.scope, shape)).encode()).hexdigest(), self.transcripts.db
        db.migrate("routines", MIGRATIONS)
        db.run("INSERT OR REPLACE INTO routines VALUES (?, ?)", source.seq, digest)
        turns = [row[0] for row in db.run("SELECT turn FROM routines WHERE shape = ? ORDER BY turn", digest)]
        # The steps will go on being run. Without this, an undo or a no would last one conversation.
        if any(
            e.layer == "skill" or e.state == "refused" for t in turns for e in self.journal.entries(turn=t)
        ):
            return False
        runs: list[Stored] = []
        for run in self.transcripts.numbered(turns[-MAX_RUNS_COMPARED:]):
            if not self.journal.withheld.covers(run) and not any(
                _same_occasion(run, other) for other in runs
            ):
                runs.append(run)
        return len(runs) >= self.repeats


def cores_of(commands: Iterable[str]) -> set[Core]:
    return {core for command in commands for core in cores(command)}


def _same_occasion(one: Stored, other: Stored) -> bool:
    """One prompt replayed, as a script would, is one piece of evidence."""
    first, second = (set(words.key_words(run.message.text[:2_000])) for run in (one, other))
    return one.session == other.session or first == second


def named_in(messages: list[Stored], library: Library) -> list[tuple[Stored, Skill]]:
    """Each skill whose heading is in one of these messages, with that message."""
    names = [(s, name) for s in messages for name in re.findall(r"# Skill: (.*)\n", s.message.text)]
    skills = library.named({name for _, name in names})
    return [(stored, skills[name]) for stored, name in names if name in skills]


def skills_given(transcripts: Transcripts, turn: list[Stored]) -> list[Stored]:
    """The messages that had shown the model a skill by the end of a turn. Newest first."""
    # The offer for the next request is stored at the end of this turn.
    end = max(s.seq for s in turn if s is turn[0] or not isinstance(s.message, UserMessage))
    return transcripts.shown_to_model(turn[0].session, end, "# Skill: ", tool="skill")
