"""The program that runs a made tool, or its tests, inside the sandbox. It imports nothing of ours.

Its job comes on standard input, so what runs is the text that was checked and not a file that may have
changed since. A test run ends by printing the job's `mark`: code that exits early has passed nothing.
"""

import json
import os
import sys
import tempfile
import traceback
from collections.abc import Callable
from copy import copy
from types import ModuleType
from typing import Any

NOTHINGS: tuple[object, ...] = (None, "", 0, [], {})


def load(text: str, name: str, **given: object) -> dict[str, Any]:
    module = sys.modules[name] = ModuleType(name)  # a dataclass looks its module up
    vars(module).update(given)
    exec(compile(text, name, "exec"), vars(module))
    return vars(module)


def explain(error: BaseException) -> str:
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename in ("source", "tests")]
    where = f"{frames[-1].filename}, line {frames[-1].lineno}: " if frames else ""
    return f"{where}{type(error).__name__}: {error}".removesuffix(": ")


def failures(tests: str, run: Callable[..., object]) -> dict[str, str]:
    """Each test's name, with why it failed or nothing. It starts in an empty folder."""
    names = load(tests, "tests", run=lambda *values, **named: run(*values, **named))
    found: dict[str, str] = {}
    for name in [name for name in names if name.startswith("test") and callable(names[name])]:
        os.chdir(tempfile.mkdtemp())
        try:
            names[name]()
            found[name] = ""
        except BaseException as error:
            found[name] = explain(error)[:300]
    return found


def gets_by(tests: str, nothing: object) -> bool:
    """Do the tests pass for a tool that only ever returns this?"""
    try:
        return not any(failures(tests, lambda *values, **named: copy(nothing)).values())
    except Exception:
        return False


def main(job: dict[str, Any]) -> None:
    if "arguments" in job:
        value = load(job["source"], "source")["run"](**job["arguments"])
        print(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str))
    elif "source" in job:
        found = failures(job["tests"], load(job["source"], "source")["run"])
        print(f"\n{job['mark']}{json.dumps(found)}")
    else:
        idlers = [repr(nothing) for nothing in NOTHINGS if gets_by(job["tests"], nothing)]
        print(f"\n{job['mark']}{json.dumps(idlers)}")


if __name__ == "__main__":
    try:
        main(json.load(sys.stdin))
    except Exception as failure:
        sys.exit(explain(failure))
