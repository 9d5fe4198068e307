"""What code can check about a lesson, in any language: whose words it rests on, and the literals in it.

The model is never asked for a quote, because one that invents a lesson will invent a quote to match. It names
sentences by number, and code attaches them.
"""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from typing import Literal

from lamarck.knowledge import words
from lamarck.storage.transcripts import Stored

MAX_READ_CHARS = 8_000

Kind = Literal["preference", "fact", "procedure"]

# After "e.g.", "Dr." or "2." a sentence goes on. A list typed on one line, "1) a 2) b", has several.
NOT_A_STOP = r"(?<!\b\w\.)(?<!\b[A-Z][a-z]\.)"
SENTENCE_END = re.compile(rf"(?<=[.!?।؟]){NOT_A_STOP}\s+|(?<=[。！？])|\n+|\s+(?=\d\) )")
PASTED = re.compile(r"```.*?(?:```|\Z)|^[ \t]*>[^\n]*", re.DOTALL | re.MULTILINE)
QUOTED = re.compile(r"""“[^“”]*”|「[^「」]*」|«[^«»]*»|(?<!\w)"(?=\S)[^"]*\"""")
ADDRESS = re.compile(r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+|https?://[\w./:?=&%#~+-]*[\w/]", re.ASCII)
# A number, or a word with a digit in it; a path; a file or a host; an option.
LITERAL = re.compile(
    r"[\w.-]*\d[\w.-]*(?<![.-])|(?<![\w/])[~.]*/[\w./-]*\w|[\w/-]{2,}(?:\.[a-z]\w+)+|(?<![\w-])--[\w-]+",
    re.ASCII,
)
COMMAND = re.compile(r"`([^`]+)`")


@dataclass(frozen=True)
class Lesson:
    kind: Kind
    text: str
    quote: str
    source: Stored  # the human message that opened the turn it came from
    here: bool = False  # it holds only in this project
    doubt: str = ""  # why it may only be proposed. Empty: it may be saved at once


def sentences(text: str) -> list[str]:
    return [part.strip() for part in SENTENCE_END.split(text) if part.strip()]


def without_pastes(message: str) -> str:
    """Code blocks, quoted lines and quotations of several sentences are someone else's words."""
    unfenced = PASTED.sub("\n", message)
    return QUOTED.sub(lambda found: "\n" if len(sentences(found[0][1:-1])) > 1 else found[0], unfenced)


def own_words(message: str) -> str:
    """A message without what was pasted into it. In a long one, people speak before or after the paste."""
    own = without_pastes(message)
    if len(own) <= MAX_READ_CHARS:
        return own
    half = MAX_READ_CHARS // 2
    return "\n".join(sentences(own[:half])[:-1] + sentences(own[-half:])[1:])


def unsupported(lesson: str, source: str) -> list[str]:
    """The numbers, paths, addresses and commands in a lesson that its source does not have."""
    lesson, source = (unicodedata.normalize("NFKC", text).casefold() for text in (lesson, source))
    known = {*ADDRESS.findall(source), *LITERAL.findall(source), *re.findall(r"\d+(?:\.\d+)*", source)}
    literals = [*ADDRESS.findall(lesson), *LITERAL.findall(ADDRESS.sub(" ", lesson))]
    commands = [command for command in COMMAND.findall(lesson) if command not in source]
    return [literal for literal in literals if literal not in known] + commands


def with_subject(lesson: str, subject: str, old: str) -> str:
    """When "I switched to Helix" replaces "My editor is Emacs", only the old note says what Helix is."""
    named = words.key_set(subject)
    is_lost = named and named <= words.key_set(old) and not named & words.key_set(lesson)
    return f"{subject[0].upper()}{subject[1:]}: {lesson}" if is_lost else lesson


def is_translated(lesson: str, quote: str) -> bool:
    """Does it share no word with the quote, or lack its script? Small models invert as they translate."""
    if not set(words.key_words(lesson)) & set(words.key_words(quote)):
        return True
    scripts = _scripts(quote)
    return any(
        name != "LATIN" and count > 2 and name not in _scripts(lesson)
        for name, count in scripts.most_common(2)
    )


def _scripts(text: str) -> Counter[str]:
    names = (unicodedata.name(letter, "?").split()[0] for letter in text if letter.isalpha())
    return Counter("CJK" if name.startswith(("HIRAGANA", "KATAKANA")) else name for name in names)
