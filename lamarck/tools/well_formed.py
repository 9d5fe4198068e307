"""Whether a change has broken a file whose format we can parse. Nothing in the file is run or built."""

import ast
import configparser
import json
import warnings
from collections import deque
from collections.abc import Callable
from pathlib import PurePath

from lamarck.storage.syntax import load_toml

MAX_CHARS = 2_000_000
SOURCE = "<edited>"


def newly_broken(path: PurePath, before: str | None, after: str) -> str:
    """Why `after` does not parse, if `before` did or there was no file. Otherwise empty."""
    if (parse := PARSERS.get(path.suffix.lower())) is None or len(after) > MAX_CHARS:
        return ""
    if not (problem := _problem(parse, after)):
        return ""
    return "" if before and before.strip() and _problem(parse, before) else problem


def _problem(parse: Callable[[str], object], text: str) -> str:
    try:
        parse(text)
    except SyntaxError as error:  # Python's and XML's
        return f"{error.msg} (line {error.lineno})" if error.filename else str(error)
    except ValueError as error:
        return " ".join(str(error).split())
    except (RecursionError, MemoryError):
        return "it is nested too deeply"
    return ""


def _python(text: str) -> None:
    warnings.filterwarnings("ignore", module=SOURCE)  # or a doubtful escape is printed on the terminal
    ast.parse(text, SOURCE)


def _json_lines(text: str) -> None:
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip() and (problem := _problem(json.loads, line)):
            raise ValueError(problem.replace("line 1", f"line {number}"))


def _yaml(text: str) -> None:
    import yaml

    try:  # only its syntax, so tags such as !Ref pass
        deque(yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)), maxlen=0)
    except yaml.MarkedYAMLError as error:
        line = f" (line {error.problem_mark.line + 1})" if error.problem_mark else ""
        raise ValueError(f"{error.problem}{line}") from None
    except yaml.YAMLError as error:
        raise ValueError(str(error)) from None


def _ini(text: str) -> None:
    try:
        configparser.RawConfigParser(strict=False).read_string(text)
    except configparser.ParsingError as error:  # its own message quotes the file, which may not be read
        line = getattr(error, "lineno", None) or error.errors[0][0]
        raise ValueError(f"line {line} is neither a section nor a setting in one") from None


def _xml(text: str) -> None:
    from xml.etree import ElementTree

    ElementTree.fromstring(text)


PARSERS: dict[str, Callable[[str], object]] = {
    ".json": json.loads,
    ".ipynb": json.loads,
    ".jsonl": _json_lines,
    ".toml": load_toml,
    ".yaml": _yaml,
    ".yml": _yaml,
    ".ini": _ini,
    ".py": _python,
    ".pyi": _python,
    ".xml": _xml,
    ".svg": _xml,
}
