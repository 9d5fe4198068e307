"""`/trial NAME`: the same task with a skill and without it.

Probation cannot tell a skill that helps from a task that would have gone well anyway. That takes a control.
A patch is also run against the version before it, on the task that began the skill as well as on its own,
since the usual harm in a patch is to break what used to work.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import Field

from lamarck.core.agent import Agent, SlashCommand
from lamarck.core.errors import LamarckError
from lamarck.core.messages import Message
from lamarck.core.session import OWNER, Session
from lamarck.guard.secrets import known_secrets, mask_speech
from lamarck.knowledge.skills.skill_format import FRONT_MATTER, Skill
from lamarck.learning.journal.remarks import Remarks
from lamarck.learning.skills.authorship import touches
from lamarck.learning.skills.fixes import Core
from lamarck.learning.skills.lifecycle import Record
from lamarck.learning.trials.outcomes import UseResult, commands_run, goals, last_attempt
from lamarck.learning.trials.probation import TRIAL, Probation
from lamarck.storage.config import Settings
from lamarck.storage.text import decode

WITHOUT, BEFORE, WITH = "without the skill", "before the patch", "with the skill"


class TrialSettings(Settings):
    table = "trials"
    runs: int = Field(
        2, ge=1, le=20, description="Attempts at each task of a trial, with the skill and again without it."
    )
    steps: int = Field(8, ge=1, le=50, description="The most model calls in one attempt of a trial.")


@dataclass(frozen=True)
class TrialTask:
    text: str
    workspace: Path


@dataclass(frozen=True)
class TrialScore:
    runs: int
    done: int  # runs that left the task's command succeeding
    errors: int  # commands that failed on the way

    def beats(self, other: "TrialScore") -> bool:
        """A stray error is chance. One fewer in every run is not."""
        return self.done > other.done or (
            self.done == other.done > 0 and self.errors + self.runs <= other.errors
        )


def score(attempts: Sequence[Sequence[Message]], wanted: set[Core]) -> TrialScore:
    endings = [last_attempt(wanted, messages) for messages in attempts]
    errors = sum(result.outcome == "error" for messages in attempts for _, result in commands_run(messages))
    return TrialScore(
        len(attempts), sum(bool(result and result.outcome == "ok") for result in endings), errors
    )


class Trials:
    def __init__(self, agent: Agent, probation: Probation) -> None:
        self.agent, self.probation = agent, probation
        self.lifecycle, self.journal, self.home = (
            probation.lifecycle,
            probation.journal,
            probation.journal.home,
        )

    def command(self, argument: str, session: Session) -> str:
        name, _, task = argument.strip().partition(" ")
        if session.scope != OWNER or not name:
            raise LamarckError("The owner may try /trial NAME, or /trial NAME and a task for it.")
        record = self.lifecycle.get(name)
        if record.state == "archived":
            raise LamarckError(f"{record.name} is archived: `lamarck skills restore {record.name}`.")
        tasks = [TrialTask(task.strip(), session.workspace)] if task.strip() else self._tasks(record)
        scores = self.compare(record, tasks, session)
        lines = [f"Task: {task.text[:200]}" for task in tasks]
        lines += [
            f"{arm:18} done {s.done} of {s.runs}, failed commands {s.errors}" for arm, s in scores.items()
        ]
        return "\n".join([*lines, self.decide(record, scores)])

    def compare(self, record: Record, tasks: Sequence[TrialTask], session: Session) -> dict[str, TrialScore]:
        from lamarck.learning.trials.replay import replay

        self._check_can_run(record, tasks)
        settings, earlier = self.home.settings(TrialSettings), self._before_the_patch(record)
        arms = {WITHOUT: None, **({BEFORE: earlier} if earlier else {}), WITH: record.skill}
        attempts = len(arms) * len(tasks) * settings.runs
        self.agent.tell(f"Trial: {attempts} attempts, of at most {settings.steps} model calls each.", session)

        def attempt(task: TrialTask, skill: Skill | None) -> list[Message]:
            origin = Session(workspace=task.workspace, cancel=session.cancel)
            return replay(self.agent, self.home, task.text, origin, skill, settings.steps)

        return {
            arm: score(
                [attempt(task, skill) for task in tasks for _ in range(settings.runs)], goals(record.skill)
            )
            for arm, skill in arms.items()
        }

    def decide(self, record: Record, scores: dict[str, TrialScore]) -> str:
        rival = BEFORE if BEFORE in scores else WITHOUT
        ours, theirs = scores[WITH], scores[rival]
        if not any(each.done for each in scores.values()):
            return (
                "No attempt got the skill's command to succeed, so this shows nothing. Nothing was changed."
            )
        verdict = (
            "better than" if ours.beats(theirs) else "worse than" if theirs.beats(ours) else "the same as"
        )
        finding = f"in a trial it did {verdict} {rival}"
        if record.owner != "agent":
            return f"{finding.capitalize()}. The agent did not write it, so nothing was changed."
        Remarks(self.journal.db).set(record.entry, "trial", f"{verdict} {rival}")
        if theirs.beats(ours):
            return self.probation.take_back(record, finding).line()
        if ours.beats(theirs):
            self.probation.note(record, TRIAL, UseResult(True, finding))
        return "\n".join([f"Kept: {finding}.", *(entry.line() for entry in self.probation.weigh(record))])

    def _check_can_run(self, record: Record, tasks: Sequence[TrialTask]) -> None:
        from lamarck.guard.sandbox import sandbox

        if reason := sandbox.unavailable():
            raise LamarckError(f"A trial runs commands unasked, so it needs the sandbox: {reason}.")
        if "bash" not in self.agent.tools:
            raise LamarckError("A trial is scored by its commands, and bash is switched off here.")
        if not tasks:
            raise LamarckError(
                f'No task is on record for it. Give one: lamarck skills trial {record.name} "TASK"'
            )
        for folder in (task.workspace for task in tasks):
            if reason := sandbox.unavailable(folder) or ("" if folder.is_dir() else "it is no longer there"):
                raise LamarckError(f"No trial in {folder}: {reason}. Give the task after the skill's name.")

    def _tasks(self, record: Record) -> list[TrialTask]:
        """What the person had asked for when the skill was begun, and when it was last patched."""
        history = touches(self.journal, record.skill.file.parent)
        births = [t.entry for t in history if t.state == "applied" and t.action == "create"]
        entries = [self.journal.get(number) for number in (*births[-1:], record.entry) if number]
        tasks = []
        for entry in entries:
            turns = self.probation.transcripts.human_messages(entry.session, 2, before=entry.turn + 1)
            # A lesson in the person's own words is about the request before it.
            is_correction = bool(turns) and entry.quote[:20] in turns[0].message.text
            for stored in turns[1:] if is_correction else turns[:1]:
                if not self.journal.withheld.covers(stored):
                    text = mask_speech(stored.message.text, known_secrets(self.home.env))
                    tasks.append(TrialTask(text, Path(stored.workspace)))
        return list(dict.fromkeys(tasks))

    def _before_the_patch(self, record: Record) -> Skill | None:
        if record.owner != "agent" or self.journal.get(record.entry).action != "patch":
            return None
        old = next(c.before for c in self.journal.changes(record.entry) if c.path == record.skill.file)
        return replace(
            record.skill, body=FRONT_MATTER.sub("", decode(old or b"", record.name).plain, 1).strip()
        )


def install(agent: Agent, probation: Probation) -> None:
    summary = "replay a skill's task with and without it: NAME, and optionally a task"
    agent.commands["trial"] = SlashCommand(summary, Trials(agent, probation).command)
