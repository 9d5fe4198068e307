"""When a file's name or a piece of its text is not found, what was probably meant.

It is only ever said, never acted on: a guess that is wrong would change the wrong lines.
"""

import time
import unicodedata
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from lamarck.core.session import Session
from lamarck.tools.diffs import shared_length
from lamarck.tools.walking import Hidden, files_under
from lamarck.tools.workspace import fitting, lines_of, root

MIN_SCORE = 66  # of 100. `scr` for `src` just passes
MIN_PART_SCORE = 85  # for part of a line, or a file in another folder: more of those match by chance
MAX_COMPARED_CHARS = 300  # of one line
MAX_SHOWN_CHARS = 2_000
WALK_SECONDS = 1.0
NAMES = {"\t": "a tab", " ": "a space", "\n": "the end of the line"}


def closest_text(text: str, wanted: str) -> str:
    """Where `text` is most like `wanted`, and how it differs. Empty if it is nowhere much like it."""
    lines, sought = lines_of(text), lines_of(wanted)
    if (start := _best_start(lines, sought)) is None:
        return ""
    found = lines[start : start + len(sought)]
    pairs = enumerate(zip(found, sought, strict=False))
    at = next((n for n, (has, given) in pairs if not _fits(has, given, n, len(sought))), 0)
    difference = _unseen_difference(found[at], sought[at])
    said = f"Line {start + at + 1} {difference or 'is the first that differs'}."
    shown = "".join(fitting(found, MAX_SHOWN_CHARS)).removesuffix("\n")
    return f"{said} The closest text, from line {start + 1}:\n{shown}" if shown else said


def similar_paths(missing: Path, session: Session, hidden: Hidden) -> Iterator[Path]:
    """The best first: a like name in the same folder, then the same name, or a like one, in another."""
    from rapidfuzz import fuzz, process

    beside: list[Path] = []
    if not hidden(missing.parent):
        with suppress(OSError):
            beside = sorted(missing.parent.iterdir())
    deadline = time.monotonic() + WALK_SECONDS
    walk = files_under(root(session), session, Counter(), hidden)
    everywhere = takewhile(lambda _: time.monotonic() < deadline, walk)
    for paths, least in ((beside, MIN_SCORE), (everywhere, MIN_PART_SCORE)):
        names = {path: _loosely(path.name) for path in paths}
        found = process.extract(_loosely(missing.name), names, scorer=fuzz.ratio, score_cutoff=least, limit=3)
        yield from (path for _, _, path in found)


def _best_start(lines: list[str], sought: list[str]) -> int | None:
    """Each sought line votes for where the text would begin, by the lines that are most like it."""
    from rapidfuzz import fuzz, process

    loose, votes = [_loosely(line[:MAX_COMPARED_CHARS]) for line in lines], Counter[int]()
    wanted = [(n, key) for n, line in enumerate(sought) if (key := _loosely(line[:MAX_COMPARED_CHARS]))]
    for n, key in sorted(wanted, key=lambda pair: -len(pair[1]))[:8]:
        whole = process.extract(key, loose, scorer=fuzz.ratio, score_cutoff=MIN_SCORE, limit=50)
        longer = {at: line for at, line in enumerate(loose) if len(line) > len(key)}
        parts = process.extract(key, longer, scorer=fuzz.partial_ratio, score_cutoff=MIN_PART_SCORE, limit=50)
        like = {at: 0.95 * score for _, score, at in parts}
        like |= {at: max(score, like.get(at, 0)) for _, score, at in whole}
        for at, score in like.items():
            votes[max(at - n, 0)] += int(score) * len(key)
    return votes.most_common(1)[0][0] if votes else None


def _fits(has: str, given: str, position: int, count: int) -> bool:
    """The first and the last line of a quotation may be only parts of lines."""
    if position == 0:
        return given in has
    return has.startswith(given) if position == count - 1 else has == given


def _unseen_difference(has: str, given: str) -> str:
    """Names only what the eye cannot tell apart. Any other character might be one of a secret's."""
    if not given[:1].isspace() and (start := has.find(given[:3])) > 0:
        has = has[start:]
    at = shared_length(has, given)
    ours, theirs = (text[at : at + 1] or "\n" for text in (has, given))
    if ours == theirs or (_name(ours) == "" and theirs not in NAMES):
        return ""
    if not _name(ours):
        return f"does not have {_name(theirs)} where `old` has one"
    return f"has {_name(ours)} where `old` has {_name(theirs) or repr(theirs)}"


def _name(char: str) -> str:
    if char in NAMES or char.isascii() or char.isalnum():
        return NAMES.get(char, "")
    return f"U+{ord(char):04X} {unicodedata.name(char, '')}".strip()


def _loosely(text: str) -> str:
    return "".join(unicodedata.normalize("NFKC", text).casefold().split())
