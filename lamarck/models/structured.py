"""Ask the model for a value of a given shape, and get that value or an error.

A schema in the request is only a wish: some servers ignore it, and none checks every constraint. So each
reply is validated here, and a bad one goes back with the reason. JSON is found in a reply but never
repaired, because half an answer with its brackets closed looks just like a whole one.
"""

import json
import re
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from functools import lru_cache
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from lamarck.core.agent import Agent
from lamarck.core.errors import ModelError
from lamarck.core.messages import AssistantMessage, Json, Request, UserMessage
from lamarck.core.session import Session
from lamarck.core.tools import explain

JSON_ONLY = "Reply with one JSON object and nothing else. It must match this JSON Schema:\n{schema}"
TRY_AGAIN = "That reply could not be used: {problem}.\n{json_only}"
UNFINISHED = {
    "length": "it reached the output limit",
    "cut": "it was cut off",
    "refusal": "the model refused",
}
OPENING = re.compile(r'\{\s*(?:"[^"\n]*"\s*:|\})')  # unlike "{name}" in a sentence

T = TypeVar("T", bound=BaseModel)


@lru_cache(maxsize=64)
def _schema_of(shape: type[BaseModel]) -> Json:
    return shape.model_json_schema()


def ask_for(agent: Agent, shape: type[T], request: Request, session: Session, *, retries: int = 2) -> T:
    """A side call: it adds nothing to the session's messages."""
    schema = deepcopy(_schema_of(shape))
    request = replace(request, schema=schema)
    problem = ""
    for _ in range(retries + 1):
        reply = agent.ask(request, session)
        try:
            return _read(reply, shape)
        except ValueError as error:
            problem = explain(error) if isinstance(error, ValidationError) else str(error)
        correction = UserMessage(TRY_AGAIN.format(problem=problem, json_only=json_only(schema)), "harness")
        # Only the words go back: a tool call in the history would need a result.
        request = replace(request, messages=(*request.messages, AssistantMessage(reply.text), correction))
    raise ModelError(
        "bad_output",
        f"The model gave no usable answer for {request.purpose}: {problem}. "
        "Try again, or choose a stronger model.",
    )


def json_only(schema: Json) -> str:
    return JSON_ONLY.format(schema=json.dumps(schema, ensure_ascii=False, separators=(",", ":")))


def _read(reply: AssistantMessage, shape: type[T]) -> T:
    if reply.stop != "end":
        raise ValueError(UNFINISHED[reply.stop])
    objects, answers = _objects_in(reply.text), []
    objects = [text for text in objects if json.loads(text)] or objects  # "{}" in a sentence is no answer
    for text in objects:
        with suppress(ValidationError):
            answers.append(shape.model_validate_json(text))
    if any(answer != answers[0] for answer in answers):
        raise ValueError("it holds several answers")
    return answers[0] if answers else shape.model_validate_json(max(objects, key=len))


def _objects_in(text: str) -> list[str]:
    """The whole JSON objects among any prose and code fences.

    The search ends at one that is broken, or a piece of it would be taken for the answer.
    """
    if text.lstrip().startswith("<think>"):  # some local servers leave the model's reasoning in its text
        text = text.partition("</think>")[2]
    found: list[str] = []
    end = 0
    while opening := OPENING.search(text, end):
        try:
            end = json.JSONDecoder().raw_decode(text, opening.start())[1]
        except (ValueError, RecursionError):
            found = []  # an example in the prose before it must not stand in for it
            break
        found.append(text[opening.start() : end])
    if not found:
        raise ValueError("it holds no complete JSON object")
    return found
