"""Lab 2's exercise: a loop in which the model writes, and code decides when to stop.

Write `refine`, then run this file. It says what is still wrong.
"""

import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from lamarck.api import opened_flow
from lamarck.core.errors import LamarckError
from lamarck.core.messages import Request
from lamarck.core.session import Session
from lamarck.demo.stage import grade
from lamarck.models.scripted import ScriptedModel
from lamarck.storage.home import Home
from lamarck.teamwork.flow.flow import Flow


def refine(flow: Flow, prompt: str, check: Callable[[str], str], tries: int) -> str:
    """Generate a text that passes `check`, which returns what is wrong with one, or "" if nothing is.

    Make at most `tries` model calls. `flow.generate` remembers nothing, so each new try must be told the
    prompt, the last draft and its fault. If no draft passes, raise `LamarckError` with the last fault.
    """
    raise NotImplementedError("refine")


PROMPT, FAULT = "Write a slogan.", "It is too long."
DRAFTS = ["Very very very good tea", "Very very good tea", "Very good tea", "Good tea"]
CASES = [(30, 3, DRAFTS[0], 1), (15, 3, DRAFTS[2], 3), (10, 3, f"an error that says: {FAULT}", 3)]


def writer(request: Request) -> str:
    """It does better only when it is shown the task, a draft and its fault."""
    text = request.messages[-1].text
    shown = [number for number, draft in enumerate(DRAFTS[:-1]) if draft in text]
    return DRAFTS[shown[-1] + 1 if shown and PROMPT in text and FAULT in text else 0]


def attempt(flow: Flow, limit: int, tries: int) -> str:
    try:
        return refine(flow, PROMPT, lambda draft: FAULT * (len(draft) > limit), tries)
    except LamarckError as error:
        return f"an error that says: {FAULT if FAULT in str(error) else error}"


def problems() -> Iterator[str]:
    model = ScriptedModel(writer)
    with tempfile.TemporaryDirectory() as folder:
        home = Home(folder, environ={}, dotenv=Path(folder, ".env"))
        with opened_flow(home, None, model, Session()) as flow:
            for limit, tries, expected, calls in CASES:
                model.requests.clear()
                if (found := attempt(flow, limit, tries)) != expected:
                    yield f"With a limit of {limit} characters, expected {expected!r} and got {found!r}."
                elif len(model.requests) != calls:
                    yield f"For {limit} characters, {calls} calls are needed, not {len(model.requests)}."


if __name__ == "__main__":
    sys.exit(grade(problems()))
