"""Turn a task into a skill, or into a patch to the skill for that task.

Code decides when to ask and what the model sees. A call that has seen commands or their output may create a
skill, which starts on probation, but can only propose a change to one. A change is applied at once only if
the call saw nothing but the skill and the person's own words.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from pydantic import Field

from lamarck.core.errors import ModelError
from lamarck.core.session import Session
from lamarck.knowledge.skills.library import Library, ranked
from lamarck.knowledge.skills.skill_format import Skill
from lamarck.learning.journal.journal import Entry
from lamarck.learning.review.evidence import Lesson, own_words
from lamarck.learning.review.review import Review
from lamarck.learning.skills import drafts, patches, skill_text
from lamarck.learning.skills.lifecycle import MERGED_INTO, Lifecycle
from lamarck.learning.skills.proof import doubt_about
from lamarck.learning.skills.signals import Signals, cores_of
from lamarck.learning.skills.skill_writer import NotKept, SkillWriter, caused_by, doubted
from lamarck.learning.skills.task import Task, whole_task
from lamarck.storage.config import Settings
from lamarck.storage.transcripts import Stored

TURNS = 3  # of a conversation that make up a task
MAX_CANDIDATES = 8
MAX_LINES_REPLACED = 2  # by a patch that is applied unasked
SAW_OUTPUT = "The model had read commands and their output."
NO_METHOD = {
    "passing_trouble": "The trouble was of a kind that passes by itself, so there is no method to keep.",
    "one_off": "The model saw no later use for it.",
    "general_rule": "The model took it for a rule, not for a method.",
}


class CaptureSettings(Settings):
    table = "capture"
    repeats: int = Field(
        3, ge=2, le=20, description="Consider a skill once the same commands ran in this many conversations."
    )
    body_chars: int = Field(
        4_000, ge=0, description="A patch that makes a skill longer than this needs your approval."
    )


class Capture:
    def __init__(self, review: Review, library: Library, lifecycle: Lifecycle | None) -> None:
        self.review, self.library, self.lifecycle = review, library, lifecycle
        self.agent, self.transcripts = review.agent, review.transcripts
        self.journal, self.masked = review.memory_writer.journal, review.memory_writer.masked
        self.settings = self.journal.home.settings(CaptureSettings)
        self.writer = SkillWriter(review.memory_writer, library)
        self.signals = Signals(library, self.transcripts, self.journal, self.settings.repeats)
        self.refusals = review.memory_writer.refusals

    def of(self, session: Session) -> "Capture":
        """The same rules over a guest's or a group's library. The archive is the owner's alone."""
        is_ours = session.scope == self.library.scope
        return self if is_ours else Capture(self.review, self.library.of(session.scope), None)

    def from_preference(self, lesson: Lesson, session: Session) -> list[Entry]:
        """A rule is a note, unless it corrects the skill that was just used."""
        if not lesson.here and (used := self.signals.just_used(lesson.source)):
            task, cause = self._own_words(lesson, lesson.quote)
            if self.writer.is_settled(cause):
                return []
            with suppress(NotKept), _usable_answer():
                if entries := self._patch(used[0], task, cause, session, rule=lesson.quote):
                    return entries
        return self.review.to_memory(lesson, session)

    def from_procedure(self, lesson: Lesson, session: Session) -> list[Entry]:
        """The person said it, so it is kept one way or another."""
        said = self.masked(lesson.source.message.text)
        words, cause = self._own_words(lesson, said)
        if self.writer.is_settled(cause):
            return []
        try:
            with _usable_answer():
                used = self.signals.just_used(lesson.source)
                if (entries := self._improve(words, cause, session, used)) is not None:
                    return entries
                task = self.task(lesson.source, TURNS)
                task.only_commands, task.worked = False, []  # the words count, not what the agent tried
                cause = doubted(
                    caused_by(lesson.source, "You said how to do it.", lesson.quote), lesson.doubt
                )
                return self._create(task, cause, session, Path(lesson.source.workspace).name * lesson.here)
        except NotKept:
            return self.review.to_memory(replace(lesson, kind="preference"), session)

    def from_turn(self, turn: list[Stored], session: Session) -> Iterator[Entry]:
        if self.journal.entries(turn=turn[0].seq, layer="skill"):  # the person's words came first
            return
        if not (cause := self.signals.in_commands(turn)) or self.writer.is_settled(cause):
            return
        try:
            self.writer.check_secrets(cause.quote)
            yield from self.learn(self.task(turn[0], TURNS), cause, session, self.signals.given(turn))
        except NotKept as reason:
            self.refusals.record(cause.quote, str(reason), cause, session)

    def learn(self, task: Task, cause: Entry, session: Session, used: Sequence[Skill]) -> list[Entry]:
        with _usable_answer():
            entries = self._improve(task, doubted(cause, SAW_OUTPUT), session, used)
            return self._create(task, cause, session) if entries is None else entries

    def task(self, source: Stored, turns: int, *, answers: bool = False) -> Task:
        recent = self.transcripts.human_messages(source.session, turns, before=source.seq + 1)
        shown = [self.transcripts.turn(stored.seq) for stored in reversed(recent) if self.may_read(stored)]
        return whole_task(shown, self.masked, answers=answers)

    def may_read(self, stored: Stored) -> bool:
        return stored.imported_id is None and not self.journal.withheld.covers(stored)

    def _own_words(self, lesson: Lesson, said: str) -> tuple[Task, Entry]:
        """A correction and the request before it, with nothing that a tool or the assistant wrote."""
        task, cause = Task(), caused_by(lesson.source, "You said how to do it.", lesson.quote)
        # A rule is shown with the skill alone, or a small model acts on the request instead.
        before = self.transcripts.turn_before(lesson.source)[:1] if lesson.kind == "procedure" else []
        for earlier in filter(self.may_read, before):
            task.add_words(own_words(self.masked(earlier.message.text))[:300], "User, earlier")
        task.add_words(said)
        if lesson.doubt:
            task.lines.append(f"That is: {lesson.text}")
        if own_words(said).split() != said.split():
            cause = doubted(cause, "The message holds pasted text.")
        return task, doubted(doubted(cause, lesson.doubt), "It is for one project only." * lesson.here)

    def _improve(
        self, task: Task, cause: Entry, session: Session, used: Sequence[Skill]
    ) -> list[Entry] | None:
        """None if no skill is for this task. It takes two answers to say that one is."""
        candidates = self._candidates(task, used)
        skill = patches.ask_for_match(self.agent, session, candidates, task) if candidates else None
        entries = self._patch(skill, task, cause, session) if skill else None
        if skill and entries == []:
            self.refusals.record(cause.quote, f"The skill {skill.name} says this already.", cause, session)
        return entries

    def _candidates(self, task: Task, used: Sequence[Skill]) -> list[Skill]:
        """The likeliest first. Words and commands only rank them, since a request may be in any language."""
        archived = self.lifecycle.archived.all().values() if self.lifecycle else ()
        own = self.library.own()
        skills = [*own.values()]
        skills += [s for s in archived if s.name not in own and MERGED_INTO not in self._last_move(s).reason]
        ran = cores_of(command.line for command in task.ran)
        same_commands = [skill for skill in skills if ran & cores_of(skill_text.commands(skill.body))]
        same_words = ranked(skills, " ".join(reversed(task.said)), least=1)
        return list(dict.fromkeys([*used[:2], *same_commands[:3], *same_words, *skills]))[:MAX_CANDIDATES]

    def _patch(
        self, skill: Skill, task: Task, cause: Entry, session: Session, rule: str = ""
    ) -> list[Entry] | None:
        patch = patches.ask_for_patch(self.agent, session, skill, task)
        if patch.about != "this_task":
            return None
        body, strays = patches.patched(skill.body, patch.edits, task)
        if (
            rule
            and body != skill.body
            and not patches.is_as_asked(self.agent, session, rule, skill.body, body)
        ):
            return None
        if entries := self._revive(skill):
            skill = self.library.get(skill.name)
        if body == skill.body:
            return entries
        cause = doubted(cause, doubt_about(strays))
        if sum(edit.action in ("replace", "remove") for edit in patch.edits) > MAX_LINES_REPLACED:
            cause = doubted(cause, "It rewrites much of the skill.")
        if len(body) > max(self.settings.body_chars, len(skill.body)):
            cause = doubted(cause, "It makes the skill longer than [capture] body_chars.")
        return entries + self.writer.patch(skill, body, cause)

    def _revive(self, skill: Skill) -> list[Entry]:
        """A skill that was put away for lack of use comes back. Any other stays in the archive."""
        if not self.lifecycle or not self.lifecycle.archived.holds(skill):
            return []
        move = self._last_move(skill)
        if (move.action, move.state, move.actor) != ("archive", "applied", "curator"):
            raise NotKept(
                f"The archived skill {skill.name} is for this: `lamarck skills restore {skill.name}`."
            )
        return [self.lifecycle.restore(skill.name, "review", "Its task came up again.")]

    def _last_move(self, skill: Skill) -> Entry:
        moves = self.journal.entries(action=("archive", "restore"), text=skill.name, limit=1)
        return moves[0] if moves else Entry(actor="user", reason="")

    def _create(self, task: Task, cause: Entry, session: Session, project: str = "") -> list[Entry]:
        draft = drafts.ask_for_draft(self.agent, session, task)
        if draft.kind != "method":
            raise NotKept(NO_METHOD[draft.kind])
        body, strays = drafts.body_of(draft, task)
        if not body:
            raise NotKept("The model gave no step that had worked.")
        description = f"Only in the project {project}. " * bool(project) + draft.description
        return self.writer.create(draft.name, description, body, doubted(cause, doubt_about(strays)))


@contextmanager
def _usable_answer() -> Iterator[None]:
    """A model that is down is asked again later. One that cannot fill in the form is not."""
    try:
        yield
    except ModelError as error:
        if error.fault != "bad_output":
            raise
        raise NotKept(str(error)) from None


def install(review: Review, library: Library, lifecycle: Lifecycle) -> Capture:
    capture = Capture(review, library, lifecycle)
    review.finders.append(lambda turn, session: capture.of(session).from_turn(turn, session))
    review.routes["preference"] = lambda lesson, session: capture.of(session).from_preference(lesson, session)
    review.routes["procedure"] = lambda lesson, session: capture.of(session).from_procedure(lesson, session)
    return capture
