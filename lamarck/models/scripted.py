"""A stand-in for the model's words, and for nothing else.

A script is a function of the request, not a list of canned replies. It can follow a rule only if the rule
reached its prompt, so taking a mechanism away changes what it says.
"""

import json
import re
from collections.abc import Callable, Sequence

from lamarck.core.messages import AssistantMessage, Json, Request, ToolCall, UserMessage

NOTICE = "The model's words are scripted. Everything else is real."

# Text to say, JSON to answer a schema with, calls to make, or a whole reply.
Line = str | Json | ToolCall | Sequence[ToolCall] | AssistantMessage
Script = Callable[[Request], Line]


class ScriptedModel:
    def __init__(self, script: Script) -> None:
        self.script = script
        self.requests: list[Request] = []

    def __call__(self, request: Request, on_text: Callable[[str], None]) -> AssistantMessage:
        self.requests.append(request)
        reply = _as_reply(self.script(request), len(request.messages))
        for word in re.findall(r"\s*\S+|\s+", reply.text):
            on_text(word)
        return reply


def call(tool: str, /, **arguments: object) -> ToolCall:
    """A tool call for a script to return. The model gives it an id."""
    return ToolCall("", tool, json.dumps(arguments))


def last_said(request: Request) -> str:
    """The latest thing a person typed."""
    said = [m.text for m in request.messages if isinstance(m, UserMessage) and m.source == "human"]
    return said[-1] if said else ""


def _as_reply(line: Line, position: int) -> AssistantMessage:
    if isinstance(line, AssistantMessage):
        return line
    if isinstance(line, str | dict):
        return AssistantMessage(line if isinstance(line, str) else json.dumps(line, ensure_ascii=False))
    calls = [line] if isinstance(line, ToolCall) else line
    return AssistantMessage(
        calls=tuple(ToolCall(f"call_{position}_{n}", c.name, c.arguments) for n, c in enumerate(calls))
    )
