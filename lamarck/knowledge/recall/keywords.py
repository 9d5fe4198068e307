"""Search by words, with SQLite's FTS5. Always on.

A query is never passed to FTS5 as typed. It is taken apart into words and put back together in quotes, so
`build-cache`, `NOT` and a lone `"` are text and not syntax. Any word may match: people ask questions, and no
message holds all the words of a question.

In a conversation the answer seldom repeats the words of the question before it. So a message also gets part
of the credit for words that were said just before or after it.

Scoring a match costs twenty times as much as finding it, and a common word is in thousands of messages. So
only a shortlist is scored, and a search costs about the same after years as after a month.
"""

import json
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence

from lamarck.knowledge import words
from lamarck.knowledge.recall.documents import Documents
from lamarck.knowledge.recall.providers import Document

MAX_TERMS = 64
COMMONEST = 5  # we take the commonest word of a query to be in one document of so many
LENT = {-2: 0.4, -1: 0.5, 1: 0.7, 2: 0.5}  # to the message this far after the one that holds the word
MIGRATIONS = [
    [
        """CREATE VIRTUAL TABLE keywords
        USING fts5(text, context, shelf UNINDEXED, tokenize = 'porter unicode61')"""
    ],
    [
        # A note's row is minus its id, so that a search of the notes walks past no message.
        """INSERT INTO keywords (rowid, text, context, shelf)
        SELECT -rowid, text, context, shelf FROM keywords WHERE shelf GLOB 'notes:*'""",
        "DELETE FROM keywords WHERE rowid > 0 AND shelf GLOB 'notes:*'",
    ],
]
ON_SIDE = "FROM keywords WHERE keywords MATCH ?1 AND rowid BETWEEN ?2 AND ?3"
HOLDERS = f"SELECT json_group_array(abs(rowid)) {ON_SIDE}"
SCORES = (  # `+`: one pass, not one for each id
    f"SELECT abs(rowid), -bm25(keywords) {ON_SIDE} AND +rowid IN (SELECT value * ?5 FROM json_each(?4))"
)
SIDES = {1: (1, 2**63 - 1), -1: (-(2**63), -1)}
COMPOUND = re.compile(rf"[^\W_{words.CJK}]+(?:(?:[-_./]|['’](?=\w{{3}}))[^\W_{words.CJK}]+)+")


def _folded(text: str) -> str:
    """One spelling for ß and ss, for both ways to store an accent, and for full-width letters."""
    return unicodedata.normalize("NFKC", text).casefold()


def indexable(text: str) -> str:
    """FTS5 would take a run of Chinese for one word, and `C++` for the letter C."""
    text = re.sub(r"(?<=\w)\+\+", "plusplus", _folded(text).replace("\0", " "))
    text = re.sub(r"(?<=\b\w)#", "sharp", text)
    return words.IS_CJK.sub(r" \g<0> ", text)


def terms(query: str, *, whole: bool = True) -> list[str]:
    """What to look for. A compound such as `build-cache` stays `whole`, or falls into its words."""
    query = _folded(query)
    compounds = COMPOUND.findall(query) if whole else []
    loose = words.split(COMPOUND.sub(" ", query) if whole else query)
    telling = compounds + [word for word in loose if word not in words.STOP_WORDS]
    return list(dict.fromkeys(telling or loose))[:MAX_TERMS]


class Keywords:
    name = "keywords"

    def __init__(self, documents: Documents) -> None:
        self.documents = documents
        self.db = documents.db

    def start(self) -> None:
        self.db.migrate("keywords", MIGRATIONS)

    def add(self, documents: Sequence[Document]) -> None:
        with self.db.transaction():
            for document in documents:
                self.db.run(
                    "INSERT OR REPLACE INTO keywords (rowid, text, context, shelf) VALUES (?, ?, ?, ?)",
                    document.id * _side(document.shelf),
                    indexable(document.text),
                    indexable(document.context),
                    document.shelf,
                )

    def remove(self, ids: Sequence[int]) -> None:
        rows = json.dumps([number * side for number in ids for side in SIDES])
        self.db.run("DELETE FROM keywords WHERE rowid IN (SELECT value FROM json_each(?))", rows)

    def search(self, query: str, shelves: Sequence[str], limit: int) -> dict[int, float]:
        return self._score(terms(query), shelves, limit) or self._score(
            terms(query, whole=False), shelves, limit
        )

    def _score(self, wanted: list[str], shelves: Sequence[str], limit: int) -> dict[int, float]:
        sides = {_side(shelf) for shelf in shelves}
        phrases = [(f'"{indexable(term)}"', *SIDES[side], side) for term in wanted for side in sides]
        holders = {phrase: json.loads(self.db.run(HOLDERS, *phrase[:3])[0][0]) for phrase in phrases}
        shortlist = self.documents.first_on(shelves, _likeliest(holders.values()), limit)
        # One word alone is a look-up, and its hits should hold it.
        near = self.documents.neighbours(shortlist, max(LENT)) if len(wanted) > 1 and 1 in sides else {}
        chosen, found = set(shortlist), []
        for phrase, ids in holders.items():
            if held := list(chosen.intersection(ids)):
                found.append(dict(map(tuple, self.db.run(SCORES, *phrase[:3], json.dumps(held), phrase[3]))))
        if not (found := list(filter(None, found))):
            return {}
        perfect = len(wanted) * sum(max(matches.values()) for matches in found) / len(found)
        scores: Counter[int] = Counter()
        for matches in found:
            scores.update(_with_neighbours(matches, near))
        return {number: score / perfect for number, score in scores.most_common(limit)}

    def close(self) -> None:
        """The database belongs to the home, which closes it."""


def _side(shelf: str) -> int:
    return -1 if shelf.startswith("notes:") else 1


def _likeliest(holders: Collection[list[int]]) -> list[int]:
    """Those that hold the most and the rarest words come first, and of equals the newest."""
    weights: dict[int, float] = {}
    most = max(map(len, holders), default=0)
    for ids in filter(None, holders):
        rarity = math.log(COMMONEST * most / len(ids))
        weights |= dict.fromkeys(ids, rarity) | {n: weights[n] + rarity for n in weights.keys() & ids}
    return sorted(sorted(weights, reverse=True), key=weights.__getitem__, reverse=True)


def _with_neighbours(matches: dict[int, float], near: dict[int, list[tuple[int, int]]]) -> dict[int, float]:
    """Each message's best claim on one word. Not the sum, or the gap between two hits would beat both."""
    best = dict(matches)
    for match, score in matches.items():
        for neighbour, distance in near.get(match, ()):
            best[neighbour] = max(best.get(neighbour, 0), LENT[distance] * score)
    return best
