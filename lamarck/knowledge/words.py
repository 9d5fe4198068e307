"""The words that carry a sentence's meaning.

Deliberately plain: lower case, drop the commonest words, trim a few endings. Chinese, Japanese and Korean put
no spaces between words, so there every pair of neighbouring characters counts as one.
"""

import re
from functools import lru_cache

CJK = r"\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff"
WORD = re.compile(rf"[{CJK}]+|[^\W_{CJK}]+(?:['’][a-z]+|\+\+|#)?")
IS_CJK = re.compile(f"[{CJK}]")

_STOP = """a about after again all also am an and any are as at be because been before being both but by can
could did do does doing done for from had has have having he her here hers him his how i if in into is it its
just me might mine more most much must my no nor not of off on once only onto or other our ours out over own
please shall she should so some such than that the their theirs them then there these they this those through
to too under until up us very was we were what when where whether which while who whom whose why will with
would you your yours"""
STOP_WORDS = frozenset(_STOP.split())


def split(text: str) -> list[str]:
    words = []
    for word in WORD.findall(text.casefold()):
        if word.isascii() and word.isalnum():
            words.append(word)
        elif IS_CJK.match(word):
            words += [word[n : n + 2] for n in range(max(len(word) - 1, 1))]
        elif re.search("n['’]t$", word):
            words.append("not")
        else:
            words.append(re.split("['’]", word)[0])
    return words


@lru_cache(maxsize=20_000)
def stem(word: str) -> str:
    """Enough to make "releases", "released" and "releasing" one word. Not linguistics."""
    if len(word) < 4 or not word.isalpha():
        return word
    word = re.sub(r"(?<=..)ie[sd]$", "y", word)
    word = re.sub(r"(?<=...)(ing|ed)$|(?<!s)s$", "", word)
    word = re.sub(r"(?<=...)e$", "", word)
    return re.sub(r"(?<=..)([^aeiou])\1$", r"\1", word)


def key_words(text: str) -> list[str]:
    """In order of first appearance, each once."""
    return list(dict.fromkeys(stem(word) for word in split(text) if word not in STOP_WORDS))


@lru_cache(maxsize=16_384)
def key_set(text: str) -> frozenset[str]:
    """For the texts that every message is compared with, such as notes."""
    return frozenset(key_words(text))


def share(words: list[str], text: str) -> float:
    """How many of `words` are in `text`, from 0 to 1."""
    present = set(key_words(text))
    return sum(word in present for word in words) / len(words) if words else 0.0
