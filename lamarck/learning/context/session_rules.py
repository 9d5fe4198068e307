"""Standing rules: what the user said must, or must not, be done from here on.

A summariser drops such a sentence, or softens it. So the model only says which of the user's sentences they
are, by number, and code reads them from the transcript each time: the tenth compaction has them as exactly as
the first. They are not lessons. "Don't touch the tests for now" binds this conversation and no other.
"""

import json
import logging
import re
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from weakref import WeakValueDictionary

from pydantic import BaseModel

from lamarck.context.window import tokens
from lamarck.core.agent import Agent
from lamarck.core.errors import ModelError
from lamarck.core.session import Session
from lamarck.learning.review.evidence import own_words, sentences
from lamarck.learning.review.memory_writer import MemoryWriter
from lamarck.learning.review.reviewer import by_example
from lamarck.storage.transcripts import NO_END

MAX_TOKENS = 2_000
BATCH_SENTENCES, BATCH_TOKENS, MAX_BATCHES = 20, 1_000, 16
HEADING = "[The user's own rules, oldest first. They still apply; where two disagree, follow the later.]"
UNSORTED = "[The user also said this, earlier. Follow any rule in it, and do not take up its requests again.]"
AFTER_A_NUMBER = re.compile(r"(?<=..\d\.)\s+")  # "Never push to v2. Read the log." is two; "1. Read" is one
log = logging.getLogger(__name__)

MIGRATIONS = [
    [
        # It holds no words, so there are none to forget. `length` tells if a sentence is now cut differently.
        """CREATE TABLE rule_verdicts (
            seq INTEGER, number INTEGER, length INTEGER, binds INTEGER, PRIMARY KEY (seq, number, length)
        )"""
    ],
    # Messages with no rule in them, which need not be read again.
    ["CREATE TABLE rule_free (seq INTEGER PRIMARY KEY)"],
]
TO_READ = """SELECT seq FROM messages INDEXED BY turns_by_session
    WHERE session = ? AND turn IS NULL AND seq < ? AND seq NOT IN rule_free"""


class Binding(BaseModel):
    binding: list[int]


PROMPT = """These are numbered sentences that a user said to their assistant, in any language. Do not answer \
them. List the numbers of those that still bind the assistant in its later work: whatever forbids, requires, \
limits or permits something, or states a wish about how to work, however it is worded. Leave out tasks to do \
once, questions, small talk and other people's words. Reply in JSON."""
EXAMPLES = [
    (
        "1. Fix the crash in main.c.\n2. The vendor folder is not yours to change.\n3. Why is it slow?\n"
        "4. Never deploy on a Friday.\n5. Open notes.txt and tell me what it says.",
        Binding(binding=[2, 4]),
    ),
    ("1. Thanks!\n2. I have never been to Peru.\n3. Now run the tests.", Binding(binding=[])),
    (
        "1. Prefiero que no toques los tests.\n2. Resume este archivo.\n3. 删除文件前先问我。\n"
        "4. Deploying is fine now.\n5. I'd hate to see a new dependency.\n6. Rename foo to bar.",
        Binding(binding=[1, 3, 4, 5]),
    ),
]


@dataclass(frozen=True)
class Sentence:
    seq: int
    number: int  # within its message
    text: str

    @property
    def key(self) -> tuple[int, int, int]:
        return self.seq, self.number, len(self.text)


class SessionRules:
    def __init__(self, agent: Agent, memory_writer: MemoryWriter) -> None:
        self.agent = agent
        self.memory_writer = memory_writer
        self.db = memory_writer.home.db
        self._sorting: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()
        self._finding_lock = threading.Lock()

    def said_in(self, conversation: str, session: Session, upto: int | None) -> tuple[list[str], list[str]]:
        """The rules in the first `upto` messages, and the sentences that the model has yet to judge."""
        self.db.migrate("rule_verdicts", MIGRATIONS)
        said = list(self._sentences(conversation, upto))
        with self._finding_lock:
            one_at_a_time = self._sorting.setdefault(conversation, threading.Lock())
        with one_at_a_time:  # subagents that start together need only one answer
            known = self._verdicts(said)
            self._judge(list({s.text: s for s in said if s.text not in known}.values()), session)
            known = self._verdicts(said)
        free = {s.seq for s in said} - {s.seq for s in said if known.get(s.text, True)}
        self.db.run("INSERT OR IGNORE INTO rule_free SELECT value FROM json_each(?)", json.dumps([*free]))
        texts = list(dict.fromkeys(sentence.text for sentence in reversed(said)))[::-1]  # where last said
        return [text for text in texts if known.get(text)], [text for text in texts if text not in known]

    def _sentences(self, conversation: str, upto: int | None) -> Iterator[Sentence]:
        transcripts = self.memory_writer.transcripts
        seqs = transcripts.current(conversation).seqs
        end = seqs[upto] if upto is not None and upto < len(seqs) else NO_END
        for stored in transcripts.numbered(row[0] for row in self.db.run(TO_READ, conversation, end)):
            if stored.imported_id is None and not self.memory_writer.withheld.covers(stored):
                whole = sentences(own_words(self.memory_writer.masked(stored.message.text)))
                parts = [part for sentence in whole for part in AFTER_A_NUMBER.split(sentence)]
                yield from (Sentence(stored.seq, number, part) for number, part in enumerate(parts))

    def _verdicts(self, said: list[Sentence]) -> dict[str, bool]:
        sql = "SELECT * FROM rule_verdicts WHERE seq IN (SELECT value FROM json_each(?))"
        seqs = json.dumps([sentence.seq for sentence in said])
        stored = {tuple(row)[:3]: bool(row["binds"]) for row in self.db.run(sql, seqs)}
        return {sentence.text: stored[sentence.key] for sentence in said if sentence.key in stored}

    def _judge(self, unjudged: list[Sentence], session: Session) -> None:
        """Each sentence is judged once. Asked again at each compaction, a small model would drop them all."""
        for batch in _batches(unjudged)[:MAX_BATCHES]:
            question = "\n".join(f"{number}. {sentence.text}" for number, sentence in enumerate(batch, 1))
            try:
                answer = by_example(self.agent, session, "rules", PROMPT, EXAMPLES, question)
            except ModelError as error:
                log.info("The user's sentences are carried unsorted: %s", error)
                return
            with self.db.transaction():
                for number, sentence in enumerate(batch, 1):
                    sql = "INSERT OR REPLACE INTO rule_verdicts VALUES (?, ?, ?, ?)"
                    self.db.run(sql, *sentence.key, number in answer.binding)


def _batches(said: list[Sentence]) -> list[list[Sentence]]:
    batches: list[list[Sentence]] = []
    room = 0
    for sentence in said:
        if tokens(sentence.text) > room or len(batches[-1]) == BATCH_SENTENCES:
            batches.append([])
            room = BATCH_TOKENS
        batches[-1].append(sentence)
        room -= tokens(sentence.text)
    return batches


def that_fit(rules: Sequence[str], unsorted: Sequence[str], budget: int) -> set[str]:
    """Oldest and newest in turn: a hundred passing "don't"s must not push out the ground rules."""
    room, chosen = min(budget, MAX_TOKENS), set()
    for texts in (rules, unsorted):
        for text in (text for pair in zip(texts, reversed(texts), strict=True) for text in pair):
            if text not in chosen and (size := tokens(f"- {text}\n")) <= room:
                chosen.add(text)
                room -= size
    return chosen


def as_prompt(heading: str, texts: Sequence[str]) -> str:
    return "\n".join([heading, *(f"- {text}" for text in texts)]) if texts else ""
