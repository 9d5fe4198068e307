"""From one human message to changes in memory: the model says what it means, and code checks that.

Whatever the model finds is kept, or proposed, or listed by `lamarck learned list --refused`.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from lamarck.core.agent import Agent
from lamarck.core.session import Session
from lamarck.guard.secrets import MASK
from lamarck.knowledge import words
from lamarck.knowledge.memory.memory import Placed
from lamarck.learning.context.proposals import proposed_soul_change
from lamarck.learning.journal.journal import Entry
from lamarck.learning.review import doubts, referring_back, reviewer, second_opinion
from lamarck.learning.review.evidence import (
    ADDRESS,
    MAX_READ_CHARS,
    Kind,
    Lesson,
    is_translated,
    own_words,
    sentences,
    unsupported,
    without_pastes,
)
from lamarck.learning.review.forgetting import forget_as_asked, keep_private, take_back
from lamarck.learning.review.memory_writer import MemoryWriter
from lamarck.learning.review.refusals import SECRET
from lamarck.learning.review.reviewer import Finding, Label
from lamarck.storage.transcripts import Stored

KINDS: dict[str, Kind] = {"rule": "preference", "fact": "fact", "method": "procedure"}
MIN_LINE_WORDS = 3
MAX_FINDINGS = 20
MAX_LESSON_CHARS = 1_000
QUESTION_MARKS = ("?", "？", "؟")
ONLY_ASKED = "You asked a question, and this is not what it says."
NO_QUOTE = "The model named no sentence of yours that says this."
NOTHING_BEFORE = "It seems to refer to an earlier reply, and there is none."
NO_LESSON = "The model did not say what is to be learned from it."
PASSING = "It does not seem to be meant to last, or to be your own wish."
TASK_PART = "Read alone, it seems to be about the task at hand."
UNCLEAR = "Read alone, it is not clear what it refers to."
GUESSED = "It was not clear alone, so it was read beside the reply before it."
MAYBE_QUOTED = "Your message also holds someone else's words, and this may come from those."
TOO_LONG = f"Only the first and last {MAX_READ_CHARS // 2:,} characters of that message were read."
TOO_MANY = f"One message may teach at most {MAX_FINDINGS} things."
ALSO_SOUL = "The same turn proposed a change to SOUL.md, which may already cover it."
OUTSIDE_TEXT = "It rests on a reply that a file, a page or a tool could have shaped."

Route = Callable[[Lesson, Session], list[Entry]]


def related(notes: Sequence[Placed], text: str, limit: int) -> list[Placed]:
    """Those that share the most words with `text`, and then the newest, in the order of the files."""
    wanted = set(words.key_words(text))

    def rank(position: int) -> tuple[int, str, int]:
        note = notes[position].note
        return len(wanted & words.key_set(note.text)), note.time, position

    return [notes[position] for position in sorted(sorted(range(len(notes)), key=rank)[-limit:])]


def _with_fragments_joined(said: Sequence[str]) -> list[str]:
    """A small model gives each line a lesson, even if it is only "Seriously." or "Always."."""
    lines: list[str] = []
    for sentence in said:
        if lines and min(len(words.split(part)) for part in (lines[-1], sentence)) < MIN_LINE_WORDS:
            lines[-1] += f" {sentence}"
        else:
            lines.append(sentence)
    return lines


class Reading:
    """The reading of one message."""

    def __init__(self, agent: Agent, writer: MemoryWriter, source: Stored, session: Session) -> None:
        self.agent, self.writer, self.source, self.session = agent, writer, source, session
        self.said = _with_fragments_joined(sentences(own_words(writer.masked(source.message.text))))
        self.labels: set[Label] = set()
        self.is_private = self.refers_back = self.takes_back = False
        self.cause = Entry(actor="review", reason="", session=source.session, turn=source.turn)
        before = writer.transcripts.turn_before(source)
        self.before = [] if before and writer.withheld.covers(before[0]) else before

    def carry_out(self, route: Route) -> Iterator[Entry]:
        if not self.said:
            return
        found = self._findings()
        lessons = [] if self.is_private else list(self._lessons(found))
        if self.is_private:
            yield from keep_private(self.writer, self.cause)
        else:
            # After a crash the message is read again, and the model may word the same lessons otherwise.
            done = Counter(entry.quote for entry in self.writer.journal.entries(turn=self.source.turn))
            for lesson in lessons:
                done[lesson.quote] -= 1
                if done[lesson.quote] < 0:
                    yield from route(self._beside_soul(lesson), self.session)
        for finding in (finding for finding in found if finding.kind == "forget"):
            cause = replace(self.cause, quote=self._quote(finding) or " ".join(self.said))
            yield from forget_as_asked(self.agent, self.writer, self.session, cause, finding.lesson.strip())
        if self.takes_back:
            cause = replace(self.cause, quote=" ".join(self.said))
            is_sure = not referring_back.has_seen_outside_text(self.writer.transcripts, self.source)
            yield from take_back(self.agent, self.writer, self.session, cause, self.before[0].seq, is_sure)

    def _findings(self) -> list[Finding]:
        """What the person's own words say."""
        reply = referring_back.last_reply(self.before)
        replies = any(mark in reply[-200:] for mark in QUESTION_MARKS)
        self.labels = reviewer.label(self.agent, self.session, self.said, replies=replies)
        if replies and self.labels == {"once"}:  # a small model says that of any bare "yes" or name
            self.labels = {"back"}
        if not (labels := self.labels & reviewer.WORTH_READING):
            return []
        self.is_private = "private" in labels
        if reply and labels == {"back"} and len(self.said) == 1:  # read alone, it says nothing
            self.refers_back = True
            return []
        found = reviewer.write_notes(self.agent, self.session, self.said)
        notes = [finding for finding in found if finding.kind != "forget"]
        requests = [finding for finding in found if finding.kind == "forget"]
        only_refers_back = "back" in labels and 1 in (len(labels), len(self.said))
        # Where the two answers disagree, the label is more often right.
        if labels <= reviewer.LASTING:  # "never do X" has been taken for "forget X"
            notes, requests = [*notes, *map(self._as_rule, requests)], []
        elif labels == {"forget"} or (reply and only_refers_back):
            notes = []  # one would repeat what is to be forgotten, or say "always do it that way"
        if "forget" in labels and not requests:  # such a request always gets an answer
            requests = [Finding(lines=[], kind="forget", lesson=" ".join(self.said))]
        if labels <= reviewer.LASTING and not notes:
            self._refuse(" ".join(self.said), NO_LESSON)
        self.refers_back = "back" in labels and bool(reply or not found)
        return [*notes, *requests]

    def _as_rule(self, finding: Finding) -> Finding:
        return Finding(lines=finding.lines, kind="rule", lesson=self._quote(finding))

    def _lessons(self, found: Sequence[Finding]) -> Iterator[Lesson]:
        if len(without_pastes(self.source.message.text)) > MAX_READ_CHARS:
            self._refuse("The middle of a long message.", TOO_LONG)
        claims = [finding for finding in found if finding.kind in KINDS]
        for finding in claims[MAX_FINDINGS:]:
            self._refuse(finding.lesson, TOO_MANY)
        lessons = list(filter(None, map(self._from_own_words, claims[:MAX_FINDINGS])))
        clear = [lesson for lesson in lessons if lesson.doubt != UNCLEAR]
        may_be_cleared = clear != lessons and self.before and self.labels & {"rule", "recipe"}
        if (self.refers_back or may_be_cleared) and (lesson := self._from_exchange()):
            if not self.refers_back:  # a small model may have taken the corrected reply for the lesson
                lesson = replace(lesson, doubt=lesson.doubt or GUESSED)
            lessons = [*clear, lesson]
        yield from lessons

    def _from_own_words(self, finding: Finding) -> Lesson | None:
        quote, text = self._quote(finding), finding.lesson.strip()
        if not quote or MASK in quote + text:
            self._refuse(text or quote, SECRET if quote else NO_QUOTE)
            return None
        if not text:
            self._refuse(quote, NO_LESSON)
            return None
        check = second_opinion.confirm(self.agent, self.session, quote, text)
        if check.verdict == "private":
            self.is_private = True
            return None
        if check.verdict == "not_lasting":
            self._refuse(text, PASSING)
            return None
        is_sound = len(text) <= MAX_LESSON_CHARS and not unsupported(text, " ".join(self.said))
        if check.verdict != "right" or not is_sound or is_translated(text, quote):
            if quote.endswith(QUESTION_MARKS):  # a small model takes its own answer for a fact
                self._refuse(text, ONLY_ASKED)
                return None
            text = quote
        doubt = self._doubt(text, quote)
        if doubt == UNCLEAR and text != quote and not self.refers_back:  # the rewording may have lost it
            text, doubt = quote, self._doubt(quote, quote)
        return Lesson(KINDS[finding.kind], text, quote, self.source, check.this_project_only, doubt)

    def _doubt(self, text: str, quote: str) -> str:
        """Asked for notes, a small model also writes some for the task, or for its answer to a question."""
        if "quote" in self.labels and len(self.said) > 1:  # a pasted order reads just like a rule
            return MAYBE_QUOTED
        if "pretend" in self.labels and len(self.said) > 1:  # and so does one sentence of a joke
            return PASSING
        labels = self.labels | {"task"} if quote.endswith(QUESTION_MARKS) else self.labels
        is_one_point = labels <= reviewer.LASTING and len(self.said) == 1
        if is_one_point and not self.before:
            return ""
        if not (labels <= reviewer.LASTING or labels <= {"task", "rule", "recipe"}):
            manner = doubts.how_it_was_said(self.agent, self.session, " ".join(self.said), text)
            self.is_private |= manner == "secret"
            if manner != "sincere":
                return PASSING
        kind = doubts.read_alone(self.agent, self.session, text)
        if kind == "unclear":
            return UNCLEAR
        return "" if is_one_point or kind in ("rule", "fact") else TASK_PART

    def _from_exchange(self) -> Lesson | None:
        said = " ".join(self.said)
        request = self.writer.masked(own_words(self.before[0].message.text)) if self.before else ""
        reply = self.writer.masked(referring_back.last_reply(self.before))
        notes = related(
            self.writer.memory.notes(self.session), f"{request} {said}", referring_back.NOTES_SHOWN
        )
        shown = referring_back.exchange([placed.note.text for placed in notes], request, reply, said)
        meaning = referring_back.read_exchange(self.agent, self.session, shown)
        self.takes_back = meaning.kind == "undo" and bool(self.before)
        if meaning.kind not in KINDS or not (text := meaning.lesson.strip()[:MAX_LESSON_CHARS]):
            return None
        if MASK in said + text:
            self._refuse(text, SECRET)
            return None
        doubt = "" if reply or notes else NOTHING_BEFORE
        if missing := unsupported(text, shown) or unsupported(
            " ".join(ADDRESS.findall(text)), f"{request} {said}"
        ):
            doubt = f"You did not write {missing[0]}."
        if reply and referring_back.has_seen_outside_text(self.writer.transcripts, self.source):
            doubt = OUTSIDE_TEXT
        return Lesson(KINDS[meaning.kind], text, said, self.source, False, doubt)

    def _beside_soul(self, lesson: Lesson) -> Lesson:
        """A persona that went to SOUL must not also be a note, or one undo would leave it in force."""
        is_twice = lesson.kind == "preference" and proposed_soul_change(self.writer.journal, self.source.turn)
        return replace(lesson, doubt=ALSO_SOUL) if is_twice else lesson

    def _quote(self, finding: Finding) -> str:
        named = [self.said[n - 1] for n in sorted(set(finding.lines)) if 0 < n <= len(self.said)]
        wanted = words.key_set(finding.lesson)
        if named and not wanted & words.key_set(" ".join(named)):  # a small model miscounts lines
            named = [line for line in self.said if wanted & words.key_set(line)] or named
        return " ".join(named)

    def _refuse(self, text: str, reason: str) -> None:
        self.writer.refusals.record(text, reason, self.cause, self.session)
