"""What the readers of TOML and YAML share: a bound that `tomllib` lacks, and advice on a bad line."""

import re
import tomllib
import unicodedata

from lamarck.core.messages import Json

MAX_KEY_PARTS = 32  # the parser's time and memory grow with the square of this
DEEP_KEY = re.compile(
    rf"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){{{MAX_KEY_PARTS}}}"""
)


def load_toml(text: str) -> Json:
    """Raises ValueError or RecursionError, as `tomllib` does."""
    if deep := DEEP_KEY.search(text):
        line = text.count("\n", 0, deep.start()) + 1
        raise ValueError(f"Line {line} has a name of over {MAX_KEY_PARTS} parts")
    return tomllib.loads(text)


def pasted(text: str, error: Exception) -> str:
    """What came along with a copy and paste, if that is what the parser met. Such text looks right."""
    if not (place := re.search(r"line (\d+), column (\d+)", str(error))):
        return ""
    line = "".join(text.split("\n")[int(place[1]) - 1 : int(place[1])])
    found = line[int(place[2]) - 1 :][:1]
    if line.lstrip().startswith("```"):
        return "That line is a Markdown fence: take it out, and the one that closes it."
    if not found.isascii() and not found.isalnum():
        return f"The character there is a {unicodedata.name(found, ascii(found))}: type a plain one."
    return "That line has a NO-BREAK SPACE: type a plain one." if "\xa0" in line else ""
