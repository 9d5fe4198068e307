"""From a filled-in form to checks. The model says what a rule means; it never writes a pattern."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Literal

from pydantic import ValidationError

from lamarck.knowledge import words
from lamarck.learning.checks.checks import FLAGS, MATCH_SECONDS, Check, Where
from lamarck.learning.checks.questions import Form, Mark

MAX_TEXTS = 6
MAX_LIMIT = 5_000
MARKS: dict[Mark, str] = {
    "emoji": r"[\U0001F1E6-\U0001FAFF\u2600-\u27BF\u2B50\uFE0F]",
    "exclamation": r"!(?![=\[])|[！¡]",
    "em_dash": "—",
    "semicolon": "[;；]",
    "bullet": r"^[ \t]*[-*•][ \t]",
    "numbered_list": r"^[ \t]*\d+(?:[.)][ \t]|、)",
    "heading": r"^#{1,6} ",
    "bold": r"\*\*",
    "code_block": "```",
}
# A mark means something else in code, so most are looked for only in an answer's prose.
IN_CODE_TOO: dict[Mark, tuple[Where, ...]] = {
    "emoji": ("answer",),
    "code_block": ("answer",),
    "semicolon": ("prose", "answer"),
}
SENTENCE = r"""(?>[\s\S]*?(?:\w\w[)"'»”]?\ ?[.!?]\s+(?=(?-i:[\p{Lu}\p{Lo}\d¿¡]))|[。！？]\s*(?=[「“]?\w)))"""
# Each matches only a text that is over its limit, and ends where the limit is reached.
TOO_LONG: dict[str, Callable[[int], str]] = {
    "words": lambda limit: rf"\A(?:\W*+\w\S*+){{{limit}}}(?=\W*+\w)",
    "sentences": lambda limit: rf"\A{SENTENCE}{{{limit}}}",
    "lines": lambda limit: rf"\A(?:\s*+\S[^\n]*+){{{limit}}}(?=\s*+\S)",
    "characters": lambda limit: rf"\A[\s\S]{{{limit}}}(?=\s*+\S)",
    "line_length": lambda limit: rf"^.{{{limit}}}(?=.*\S)",
    "first_line": lambda limit: rf"\A.{{{limit}}}(?=.*\S)",
}
LETTER = r"[0-9_a-z\u00C0-\u052F]"  # not `\w`, which finds no edge in 用pip安装

Mend = Callable[[str], str]
Parts = tuple[Where, Literal["match", "not match"], str, Mend | None]


@dataclass(frozen=True)
class Candidate:
    check: Check
    mend: Mend | None = None  # makes a flagged text obey. None where only the model can show a good one


def candidates(form: Form, rule: str) -> Iterator[Candidate]:
    """`rule` is all that the form was filled in from. A text or a number that it lacks was made up."""
    parts = _lengths(form, rule) if form.test in TOO_LONG else _wordings(form, rule)
    about = tuple(words.key_words(form.about)[:MAX_TEXTS])
    for where, must, pattern, mend in parts:
        glob = form.glob[:100] if where == "file" and form.glob else "*"
        with suppress(ValidationError):  # the pattern is too long
            yield Candidate(Check(where=where, glob=glob, must=must, pattern=pattern, about=about), mend)


def _places(form: Form, answers: tuple[Where, ...], elsewhere: tuple[Where, ...] = ()) -> tuple[Where, ...]:
    named: dict[str, tuple[Where, ...]] = {
        "commands": ("command",),
        "commits": ("commit",),
        "files": ("file",),
    }
    return named.get(form.where, answers if form.where == "answers" else answers + elsewhere)


def _lengths(form: Form, rule: str) -> Iterator[Parts]:
    numbers = [int(re.sub(r"\D", "", n)) for n in re.findall(r"\d{1,6}(?:[,. ]\d{3})?", rule)]
    if 0 < form.limit <= MAX_LIMIT and (not numbers or {form.limit, form.limit + 1} & set(numbers)):
        pattern = TOO_LONG[form.test](form.limit)
        for where in _places(form, ("prose",), ("file",) if form.test == "line_length" else ()):
            yield where, "not match", pattern, partial(_cut, pattern)


def _wordings(form: Form, rule: str) -> Iterator[Parts]:
    import regex

    def is_said(text: str) -> bool:
        return bool(text) and bool(regex.search(_as_words(text), rule, FLAGS))

    texts = list(filter(is_said, (text.strip(" `") for text in form.texts[:MAX_TEXTS])))
    instead = form.instead.strip(" `") if is_said(form.instead.strip(" `")) else ""
    if form.test == "forbid":
        yield from _forbidden(form, texts, instead)
    elif form.test == "must_not_start":
        for where in _places(form, ("answer",)) if texts else ():
            pattern = rf"\A\W*?(?:{'|'.join(map(_as_words, texts))})"
            yield where, "not match", pattern, partial(_swap, pattern, "")
    # To require a text of every output is a large claim, so the rule must say of which.
    elif form.test != "none" and form.where != "anywhere" and (form.where != "commands" or form.about):
        yield from _required(form, texts)


def _forbidden(form: Form, texts: list[str], instead: str) -> Iterator[Parts]:
    # A small model writes "!" or "emoji" among the texts, where it means the mark.
    marks = [mark for mark in MARKS for text in form.texts if text == mark]
    marks += [
        mark for mark in MARKS for text in set(form.texts) - set(texts) if re.fullmatch(MARKS[mark], text)
    ]
    texts = [text for text in texts if text not in marks and text.casefold() != instead.casefold()]
    banned = f"(?:{'|'.join(map(_as_words, texts))})"
    for where in _places(form, ("answer",), ("command", "file")) if texts else ():
        pattern = banned
        if instead and where == "answer":  # a line that names both compares them: "uv, not pip"
            pattern = f"^(?!.*{_as_words(instead)}).*{banned}"
        elif instead:  # `uv pip install`
            pattern = f"(?<!{_as_words(instead)} ){banned}"
        yield where, "not match", pattern, partial(_swap, banned, instead)
    for mark in dict.fromkeys([*form.marks, *marks]):
        elsewhere: tuple[Where, ...] = ("command", "file") if mark in ("emoji", "em_dash") else ()
        for where in _places(form, IN_CODE_TOO.get(mark, ("prose",)), elsewhere):
            yield where, "not match", MARKS[mark], partial(_swap, MARKS[mark], "")


def _required(form: Form, texts: list[str]) -> Iterator[Parts]:
    [where] = _places(form, ("answer",))
    if form.test == "require":
        for pattern in (*map(_as_words, texts), *(MARKS[mark] for mark in form.marks)):
            yield where, "match", pattern, None
    elif texts:  # one of them will do, and its punctuation may vary
        phrase = "|".join(r"\W+".join(re.findall(r"\w+", text)) or re.escape(text) for text in texts)
        if form.test == "must_start":
            yield where, "match", rf"\A\W*(?:{phrase})(?!{LETTER})", lambda text: f"{texts[0]} {text}"
        else:
            yield where, "match", rf"(?<!{LETTER})(?:{phrase})\W*\Z", lambda text: f"{text} {texts[0]}"


def _as_words(text: str) -> str:
    """The text, but not as part of a longer word: "pip" is not in "pipx"."""
    first, last = (bool(re.match(LETTER, letter, re.I)) for letter in (text[0], text[-1]))
    body = r"[ \t]+".join(map(re.escape, text.split())).replace("'", "['’]")
    plural = "s?" if last and text.isalpha() and len(text) > 3 else ""
    return f"(?<!{LETTER})" * first + body + plural + f"(?!{LETTER})" * last


def _swap(pattern: str, instead: str, text: str) -> str:
    import regex

    return regex.sub(pattern, lambda _: instead, text, flags=FLAGS, timeout=MATCH_SECONDS)


def _cut(too_long: str, text: str) -> str:
    import regex

    found = regex.search(too_long, text, FLAGS, timeout=MATCH_SECONDS)
    return text[: found.end()] if found else text
