"""The one way out of memory.

One journal entry removes the notes and their checks, withholds the messages, and takes back the skills and
proposals, so one undo restores them all. What is not ours to change, such as a job, is named.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict, replace
from pathlib import Path

from lamarck.core.agent import Agent
from lamarck.core.session import OWNER, Session
from lamarck.guard.secrets import mask_speech
from lamarck.knowledge.memory import notes
from lamarck.knowledge.memory.memory import Memory, Placed
from lamarck.knowledge.recall.recall import MAX_QUERY_CHARS, Recall
from lamarck.knowledge.skills.library import Library
from lamarck.learning.forgetting import links
from lamarck.learning.forgetting.judge import MAX_NOES, MAX_QUESTIONS, Judge
from lamarck.learning.journal.journal import Entry, Journal
from lamarck.storage.changes import Change, read_if_there
from lamarck.storage.text import Unreadable, decode, shorten
from lamarck.storage.transcripts import NO_END, Transcripts

RECENT_TURNS = 2  # "my address" shares no word with "I live at 14 Elm Road", but it was probably just said
MAX_SUBJECT_CHARS = 400


class FailedUndo(Entry):
    """A lesson that was to be taken back, and could not be."""

    def line(self) -> str:
        return (
            f"Could not take back ({self.layer}): {self.text[:120]} Its file has changed since. If it is "
            f"still there, remove it by hand. [lamarck learned show {self.id}]"
        )


class StillThere(Entry):
    """Something that may hold the forgotten words, and that only a person changes. It is in no journal."""

    def line(self) -> str:
        return f"Still there: {self.text}"


class Forgetter:
    def __init__(self, memory: Memory, transcripts: Transcripts, journal: Journal) -> None:
        self.memory, self.transcripts, self.journal, self.home = memory, transcripts, journal, memory.home

    def masked(self, text: str) -> str:
        return mask_speech(text, self.memory.secrets)

    def remove(self, found: Sequence[Placed], cause: Entry) -> list[Entry]:
        """Only these notes and their checks."""
        return [self._record(found, cause, [])]

    def forget(
        self, found: Sequence[Placed], session: Session, cause: Entry, subject: str = ""
    ) -> list[Entry]:
        """With no model: the notes, and whatever the journal links to them or repeats their words."""
        entries = self._forget(found, session, cause, subject)
        wanted = _exact_words(found, subject)
        kept = self._not_ours(session) if cause.state == "applied" else {}
        return entries + _named(name for name, text in kept.items() if links.repeats(text, wanted))

    def on_request(
        self, agent: Agent, found: Sequence[Placed], subject: str, session: Session, cause: Entry
    ) -> list[Entry]:
        """A person asked, in `cause.quote`, that `subject` be forgotten. `found` are the notes about it."""
        about = "; ".join(dict.fromkeys(filter(None, [subject, *(p.note.text for p in found)])))
        about = shorten(self.masked(about or cause.quote), MAX_SUBJECT_CHARS)
        query = " ".join([about, *(p.note.quote for p in found), cause.quote])[:MAX_QUERY_CHARS]
        judge = Judge(agent, session, about, query, list(self.memory.secrets))
        seqs, taught = self._linked(found, session, cause)
        # Every question comes before any change, so a review that is cancelled here can start again.
        turns = judge.pick(self._old_turns(agent, query, session, cause, seqs), MAX_NOES + RECENT_TURNS)
        lessons = {e: self._says(e) for e in self._lessons(session, cause) if e not in taught}
        from_those = {entry: text for entry, text in lessons.items() if entry.turn in turns}
        taught += judge.pick(from_those | judge.likeliest(lessons))
        going = {change.path for entry in taught for change in self.journal.changes(entry.id)}
        kept = self._not_ours(session, but=going)
        still = [name for name, text in kept.items() if links.repeats(text, _exact_words(found))]
        still += judge.pick(judge.likeliest({name: kept[name] for name in kept if name not in still}))
        if judge.unfinished:
            still.append(f"perhaps older messages, skills or jobs that mention it. {judge.unfinished}")
        cause = replace(cause, text=cause.text or subject)
        return self._forget(found, session, cause, "", turns, taught) + _named(still)

    def forget_turn(self, turn: int, cause: Entry) -> list[Entry]:
        """Withhold one turn, and take back what it taught."""
        with self.home.writing():
            taught = self.journal.entries(turn=turn, state=("pending", "applied"))
            # Undoing an earlier "forget" would bring back the very thing that was to be forgotten.
            numbers = {entry.id for entry in taught if (entry.state, entry.action) != ("applied", "forget")}
            copies = links.recalled(self.transcripts, self.transcripts.numbered([turn])[0].scope, [turn])
            return self._with_outcomes(self._record([], cause, [turn, *copies], numbers), numbers)

    def _forget(
        self,
        found: Sequence[Placed],
        session: Session,
        cause: Entry,
        subject: str,
        turns: Sequence[int] = (),
        lessons: Sequence[Entry] = (),
    ) -> list[Entry]:
        if session.scope != OWNER:  # an entry's conversation says whose it is
            cause = replace(cause, session=cause.session or session.conversation)
        asked = cause.turn and (cause.state == "applied" or cause.actor == "user")
        request = [cause.turn] if asked else []  # it repeats the secret
        with self.home.writing():
            self.journal.recover()
            ids, mine = {p.note.id for p in found}, self.memory.everywhere(session)
            found = [placed for placed in mine if placed.note.id in ids]
            seqs, taught = self._linked(found, session, cause, subject)
            numbers = {entry.id for entry in [*taught, *lessons]}
            seqs.update(turns)
            if not (found or seqs or numbers):
                if request:  # under an entry, since the model may have taken a task for such a request
                    self._record([], replace(cause, text="your request to forget"), request)
                return []
            texts = [text for p in found for text in links.wordings(self.journal, p.note, p.path)]
            texts += self._own_lines(numbers, session, cause)
            seqs |= links.recalled(self.transcripts, session.scope, seqs, texts)
            return self._with_outcomes(
                self._record(found, cause, sorted(seqs.union(request)), numbers, mine), numbers
            )

    def _with_outcomes(self, entry: Entry, taken_back: set[int]) -> list[Entry]:
        outcomes = [self.journal.get(number) for number in sorted(taken_back, reverse=True)]
        if entry.state != "applied":
            return [entry]
        return [entry, *(FailedUndo(**asdict(e)) if e.state == "applied" else e for e in outcomes)]

    def _record(
        self,
        found: Sequence[Placed],
        cause: Entry,
        withhold: Sequence[int],
        take_back: Iterable[int] = (),
        others: Sequence[Placed] = (),
    ) -> Entry:
        text = "; ".join(dict.fromkeys(p.note.text for p in found)) or cause.text or "messages about it"
        layer = found[0].layer if found else "history"
        entry = replace(cause, action="forget", layer=layer, text=self.masked(text))
        with self.home.writing():
            self.journal.recover()
            changes = {change.path: change for change in self.memory.changes(remove=found)}
            for file in (links.check_file(p.note, p.path) for p in found):
                if (saved := read_if_there(file)) is not None:
                    changes[file] = Change(file, saved, None)
            for placed in _quoting(found, others):
                changes[placed.path] = _without_quote(placed, changes.get(placed.path))
            return self.journal.record(entry, [*changes.values()], withhold=withhold, take_back=take_back)

    def _linked(
        self, found: Sequence[Placed], session: Session, cause: Entry, subject: str = ""
    ) -> tuple[set[int], list[Entry]]:
        """The messages that said these notes, and the skills and proposals that came from the same turns."""
        wrote = [entry for p in found for entry in links.writers(self.journal, p.note, p.path)]
        turns = {entry.turn for entry in wrote if entry.turn}
        wanted = _exact_words(found, subject)
        # A quote such as "yes, do that from now on" may have been said again, and taught something else.
        quotes = links.phrases(p.note.quote for p in found) - wanted
        said = links.saying(self.transcripts, session.scope, wanted) + [
            stored
            for stored in links.saying(self.transcripts, session.scope, quotes)
            if not self.journal.entries(turn=stored.turn)
        ]
        # What the person has said again since they asked is theirs to keep.
        seqs = turns | {s.seq for s in said if s.seq != s.turn or s.seq < (cause.turn or NO_END)}
        taught = [entry for entry in wrote if entry.state == "pending"] + [
            entry
            for entry in self._lessons(session, cause)
            if entry.turn in seqs or links.repeats(self._says(entry), wanted)
        ]
        return {seq for seq in seqs if not cause.turn or self._turn_of(seq) != cause.turn}, taught

    def _turn_of(self, seq: int) -> int:
        return next((stored.turn for stored in self.transcripts.numbered([seq])), 0)

    def _lessons(self, session: Session, cause: Entry) -> list[Entry]:
        """This person's proposals, and what the agent wrote in their skills, from before they asked."""
        skills = self.journal.entries(layer="skill", state="applied", action=("create", "patch"))
        return [
            entry
            for entry in [*skills, *self.journal.entries(state="pending")]
            if entry.session or entry.state == "pending"
            if entry.action != "forget" and entry.turn < (cause.turn or NO_END)
            if self.transcripts.scope_of(entry.session) == session.scope
        ]

    def _says(self, entry: Entry) -> str:
        diff = self.journal.diff(entry.id).split("\n")
        added = [line[1:] for line in diff if line.startswith("+") and not line.startswith("+++")]
        return "\n".join([entry.text, entry.quote, *added])

    def _own_lines(self, numbers: set[int], session: Session, cause: Entry) -> set[str]:
        """Lines of these lessons that no other lesson has. They show where one was loaded or offered."""
        theirs: set[str] = set()
        others: set[str] = set()
        for entry in self._lessons(session, cause) if numbers else ():
            (theirs if entry.id in numbers else others).update(self._says(entry).split("\n"))
        return links.phrases(line.removeprefix("description:") for line in theirs - others)

    def _old_turns(
        self, agent: Agent, query: str, session: Session, cause: Entry, known: set[int]
    ) -> dict[int, str]:
        """What was said in the last turns before the request, and then in those that a search finds."""
        before = cause.turn or NO_END
        recent = self.transcripts.human_messages(session.conversation, RECENT_TURNS, before)
        recent = recent or self.transcripts.last_turn_of(session.scope, before)[:1]
        recall = agent.mechanisms.get(Recall) or Recall(self.memory, self.transcripts)
        hits = (
            [
                *recall.messages(query, session, MAX_QUESTIONS * 4, quick=True),
                *recall.work_done(query, session, MAX_QUESTIONS),
            ]
            if query.strip()
            else []
        )
        items = {}
        for seq in dict.fromkeys([*(stored.seq for stored in recent), *(hit.turn for hit in hits)]):
            turn = self.transcripts.turn(seq) if 0 < seq < before and seq not in known else []
            if turn and turn[0].scope == session.scope and not self.journal.withheld.covers(turn[0]):
                said = [s.message.text for s in turn if links.is_speech(s) and s.seq not in known]
                items[seq] = "\n".join(
                    [*said, *(h.text for h in hits if h.turn == seq and h.text not in said)]
                )
        return items

    def _not_ours(self, session: Session, but: Collection[Path] = ()) -> dict[str, str]:
        """Texts that reach a model and that only a person changes, by what the person is told of each."""
        files = {
            f"the skill {name}": s.file for name, s in Library(self.home).of(session.scope).own().items()
        }
        if session.scope == OWNER:
            files["SOUL.md"] = self.home.root / "SOUL.md"
        texts = {
            f"{name} mentions it." + f" Edit {file}." * (session.scope == OWNER): _text_of(file)
            for name, file in files.items()
            if file not in but
        }
        sql = "SELECT id, prompt FROM cron_jobs WHERE scope = ?"
        for number, prompt in self.home.db.run(sql, session.scope) if self.home.db.has("cron") else ():
            texts[f"the prompt of job {number} mentions it. [lamarck cron remove {number}]"] = str(prompt)
        return texts


def _exact_words(found: Sequence[Placed], subject: str = "") -> set[str]:
    """A subject counts however short it is: someone has named it."""
    return links.phrases(p.note.text for p in found) | {links.phrase(subject)} - {""}


def _named(things: Iterable[str]) -> list[Entry]:
    return [StillThere(actor="user", action="forget", state="refused", text=t, reason="") for t in things]


def _text_of(file: Path) -> str:
    try:
        return decode(read_if_there(file) or b"", str(file)).text
    except Unreadable:  # then it reaches no model either
        return ""


def _quoting(found: Sequence[Placed], others: Sequence[Placed]) -> list[Placed]:
    """One sentence can teach two notes. The one that stays must not go on quoting the other."""
    gone = links.phrases(text for p in found for text in (p.note.text, p.note.quote))
    return [placed for placed in others if placed not in found and links.repeats(placed.note.quote, gone)]


def _without_quote(placed: Placed, so_far: Change | None) -> Change:
    change = so_far or Change(placed.path, now := read_if_there(placed.path), now)
    file = decode(change.after or b"", str(placed.path))
    text = file.text.replace(notes.render(placed.note), notes.render(replace(placed.note, quote="")))
    return replace(change, after=file.encode_or_widen(text))
