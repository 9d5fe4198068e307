"""Reasoning and tool calls that an open model wrote into its text, and its server left there.

`separate` decides from the whole text. While that is still arriving, `Screen` lets through only what is
sure to be part of the answer. Markup in a code span, or copied from a tool's result, is a quotation and
stays text. A call that cannot be read is never repaired: it goes to the tool as it is, and fails there.
"""

import ast
import json
import re
import secrets
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from lamarck.core.messages import Json, Request, ToolCall, ToolResult, ToolSpec

THOUGHTS = {  # how one opens, and how it closes
    **{f"<{name}>": f"</{name}>" for name in ("think", "thinking", "thought", "seed:think")},
    "[THINK]": "[/THINK]",  # Mistral
    "◁think▷": "◁/think▷",  # Kimi
    "<|channel>thought": "<channel|>",  # Gemma
    "<|channel|>analysis": "<|channel|>final<|message|>",  # gpt-oss
}
END_OF_THOUGHT = "</think>"  # comes alone when the chat template has written the opening tag
LONE_END = re.compile(rf"(?m)(?:^|(?<=[\w.!?。！？])){END_OF_THOUGHT}|{END_OF_THOUGHT}$")
CALL_TAGS = (
    *("<tool_call>", "<function=", "[TOOL_CALLS]", "<|python_tag|>", "<minimax:tool_call>"),
    *("<|tool_calls_section_begin|>", "<｜tool▁calls▁begin｜>", "<｜DSML｜function_calls>"),
    *("<function_calls>", "<seed:tool_call>", "<TOOLCALL>", "<|tool_call>", "<|tool_call|>"),
    *("<|tool_call_start|>", "<|channel|>commentary to=functions."),
)
CALL_TAG = re.compile("|".join(map(re.escape, CALL_TAGS)))
END_OF_CALL = re.compile(r"\s*(</(?:seed:)?tool_?call>|\Z|(?=<tool_call>|<function=))", re.IGNORECASE)
# How a reply begins that is a call with no tag.
BARE_CALLS = ('{"name"', '[{"name"', "{'name'", "[{'name'", '{"type":"function"')
XML_CALL = re.compile(r"<function=([^>\s]+)>((?:\s*<parameter=[^>]+>.*?</parameter>)*?)\s*</function>", re.S)
XML_ARGUMENT = re.compile(r"<parameter=([^>]+)>\n?(.*?)\n?</parameter>", re.DOTALL)


@dataclass(frozen=True)
class Separated:
    text: str
    calls: tuple[ToolCall, ...] = ()
    began_in_thought: bool = False


def separate(text: str, request: Request) -> Separated:
    began_in_thought = False
    if not text.lstrip().startswith(tuple(THOUGHTS)) and (end := LONE_END.search(text)):
        before = text[: end.start()]
        if began_in_thought := "<think>" not in before and not _in_code(before):
            text = text[end.end() :].lstrip()
    text = _after_thoughts(text)
    if text.lstrip().startswith(tuple(THOUGHTS)):  # it never ends
        text = ""
    kept, calls, position = "", [], 0
    for start, stop, found in _calls_in(text, request.tools) if request.tools else ():
        written = text[start:stop].strip()
        if not any(
            isinstance(message, ToolResult) and written in message.text for message in request.messages
        ):
            kept, position = kept + text[position:start], stop
            calls += found
    kept += text[position:]
    return Separated(kept.rstrip() if calls else kept, tuple(calls), began_in_thought)


class Screen:
    """Stands between a stream and `on_text`. With `in_thought`, the reply is expected to begin in one."""

    def __init__(self, request: Request, on_text: Callable[[str], None], *, in_thought: bool) -> None:
        self._on_text = on_text
        self._tags = (END_OF_THOUGHT, *(CALL_TAGS if request.tools else ()))
        self._openings = (*THOUGHTS, *(BARE_CALLS if request.tools else ()))
        self._held, self._shown = "<think>" * in_thought, ""
        self._had_thought = self._stopped = False

    def feed(self, piece: str) -> None:
        self._held += piece
        if self._stopped or not (self._shown or self._is_past_the_opening(piece)):
            return
        safe = len(self._held)
        for mark in re.finditer(r"[<\[]", self._held):
            rest = self._held[mark.start() : mark.start() + 40]
            tags = [tag for tag in self._tags if rest.startswith(tag) or tag.startswith(rest)]
            if tags and not _in_code(self._shown + self._held[: mark.start()]):
                safe, self._stopped = mark.start(), rest.startswith(self._tags)
                break
        if self._held[:safe].strip() or (safe and self._shown):
            self._on_text(self._held[:safe])
            self._shown, self._held = self._shown + self._held[:safe], self._held[safe:]

    def finish(self, answer: str) -> None:
        if not answer.startswith(self._shown.rstrip()):  # what was shown has turned out to be a thought
            self._on_text(f"\n{answer}")
        elif rest := answer[len(self._shown) :]:
            self._on_text(rest)

    def _is_past_the_opening(self, piece: str) -> bool:
        may_close = any(closing[-1] in piece for closing in THOUGHTS.values())
        if may_close and (rest := _after_thoughts(self._held)) != self._held:
            self._held, self._had_thought = rest, True
        if self._had_thought:
            self._held = self._held.lstrip()
        start = "".join(self._held[:200].split())
        return not any(start.startswith(opening) or opening.startswith(start) for opening in self._openings)


def _after_thoughts(text: str) -> str:
    """What follows the whole thoughts that a text begins with."""
    while closing := next((end for start, end in THOUGHTS.items() if text.lstrip().startswith(start)), ""):
        if closing not in text:
            break
        text = text.partition(closing)[2].lstrip()
    return text


def _in_code(before: str) -> bool:
    fences = len(re.findall(r"(?m)^\s*(?:```|~~~)", before))
    return bool(fences % 2 or before.rpartition("\n")[2].count("`") % 2)


def _calls_in(text: str, tools: tuple[ToolSpec, ...]) -> Iterator[tuple[int, int, list[ToolCall]]]:
    """Each stretch of markup: where it starts, where it stops, and its calls."""
    names = [tool.name for tool in tools]
    if "".join(text[:200].split()).startswith(BARE_CALLS):
        calls, stop = _json_calls(whole := _as_json(text), 0)
        if calls and not whole[stop:].strip() and all(call.name in names for call in calls):
            yield 0, len(text), calls
            return
    position, prose = 0, ""
    while tag := CALL_TAG.search(text, position):
        prose += text[position : tag.start()]
        start = tag.start() if tag[0] == "<function=" else tag.end()
        rest = text[start:].lstrip()
        goes_on_as_a_call = rest.startswith(("{", "[", "<", "```", "call:", *names))
        if _in_code(prose) or not (goes_on_as_a_call or not (rest or prose.strip())):
            position, prose = tag.end(), prose + tag[0]
            continue
        calls, position = _json_calls(text, start)
        if xml := XML_CALL.match(text, len(text) - len(rest)):
            calls, position = [_xml_call(xml, tools)], xml.end()
        if calls and (ending := END_OF_CALL.match(text, position)):
            position = ending.end()
        else:
            written, closing, _ = text[start:].partition("</tool_call>")
            position = start + len(written + closing)
            name = next((word for word in re.findall(r"[\w-]+", written) if word in names), "unreadable")
            calls = [_call(name, tag[0] + written)]  # with its tag, so that it cannot pass for arguments
        yield tag.start(), position, calls


def _as_json(text: str) -> str:
    """SmolLM3 sometimes writes the same thing in Python's notation."""
    if "'" in "".join(text[:200].split())[:3]:
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return json.dumps(ast.literal_eval(text.strip()))
    return text


def _json_calls(text: str, position: int) -> tuple[list[ToolCall], int]:
    """The whole calls that stand one after another from `position` on, and where they stop."""
    calls = []
    with suppress(ValueError, RecursionError, KeyError, TypeError):
        while True:
            value, end = json.JSONDecoder().raw_decode(text, len(text) - len(text[position:].lstrip()))
            calls += [_json_call(entry) for entry in (value if isinstance(value, list) else [value])]
            position = end
    return calls, position


def _json_call(entry: Json) -> ToolCall:
    name, given = entry["name"], entry.get("arguments", entry.get("parameters", {}))
    if not isinstance(name, str) or entry.keys() - {"name", "arguments", "parameters", "id", "type"}:
        raise ValueError("not a call")
    return _call(name, given if isinstance(given, str) else json.dumps(given, ensure_ascii=False))


def _xml_call(match: re.Match[str], tools: tuple[ToolSpec, ...]) -> ToolCall:
    """Qwen's form has no quotes, so only the tool's schema tells the number 1 from the text "1"."""
    fields: Json = next(
        (tool.parameters.get("properties", {}) for tool in tools if tool.name == match[1]), {}
    )
    arguments = dict(XML_ARGUMENT.findall(match[2]))
    for name, value in arguments.items():
        field = fields.get(name, {})
        if not any("string" in kind.get("type", "") for kind in [field, *field.get("anyOf", [])]):
            with suppress(ValueError, RecursionError):
                arguments[name] = json.loads(value)
    return _call(match[1], json.dumps(arguments, ensure_ascii=False))


def _call(name: str, arguments: str) -> ToolCall:
    return ToolCall(f"c{secrets.token_hex(4)}", name, arguments)  # Mistral wants nine letters or digits
