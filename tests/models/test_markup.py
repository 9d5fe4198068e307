"""Reasoning and tool calls that a server left in the text."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lamarck.core.agent import Agent
from lamarck.core.messages import AssistantMessage, Request, ToolResult, ToolSpec, UserMessage
from lamarck.core.tools import Tool
from lamarck.models.markup import Screen, separate
from tests.fakes import FakeProvider
from tests.fakes.rules import pieces
from tests.support.providers import HELLO, each_provider, model_for, save

FIELDS = {"name": {"type": "string"}, "times": {"type": "integer"}}
ASKED = Request(
    "", (UserMessage("Save it."),), (ToolSpec("save", "", {"type": "object", "properties": FIELDS}),)
)
JSON = '{"name": "save", "arguments": {"name": "a"}}'
CALL, SAVED = f"<tool_call>\n{JSON}\n</tool_call>", ("save", {"name": "a"})
XML = "<function=save>\n<parameter=name>\n1\n</parameter>\n<parameter=times>\n2\n</parameter>\n</function>"
UNTIDY = [
    ("<think>\nHm, a < b.\n</think>\n\nSix.", "Six.", []),
    ("\n<think></think> <thought>Hm.</thought>Six.", "Six.", []),
    ("<think>It never ends", "", []),
    ("[THINK]Hm.[/THINK]Six.", "Six.", []),
    ("◁think▷Hm.◁/think▷ Six.", "Six.", []),
    ("<|channel>thought\nHm.<channel|>Six.", "Six.", []),
    ("<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>Six.", "Six.", []),
    (f"<think>Perhaps {CALL}</think>No.", "No.", []),
    (f"<think>Hm.</think>\nSaving.\n{CALL}\n{CALL}", "Saving.", [SAVED, SAVED]),
    (f"First. {CALL} Then.", "First.  Then.", [SAVED]),
    (f"<tool_call>{JSON}", "", [SAVED]),
    (f"[TOOL_CALLS][{JSON}, {JSON}]", "", [SAVED, SAVED]),
    (JSON.replace("arguments", "parameters"), "", [SAVED]),
    (CALL.replace('"a"', '"</tool_call>"'), "", [("save", {"name": "</tool_call>"})]),
    (f"<tool_call>\n{XML}\n</tool_call>", "", [("save", {"name": "1", "times": 2})]),
    ("\n[{'name': 'save', 'arguments': {'name': 'a'}}]", "", [SAVED]),
    (f"<TOOLCALL>[{JSON}]</TOOLCALL>", "", [SAVED]),
    ('{"type": "function", ' + JSON[1:], "", [SAVED]),
    (f"<tool_call>\n```json\n{JSON}\n```\n</tool_call>", "", [("save", None)]),
    ('Saving.<function_calls>\n<invoke name="save">\n</invoke>', "Saving.", [("save", None)]),
    ("<|tool_call>call:save{times:2}<tool_call|>", "", [("save", None)]),
    ("<|channel|>commentary to=functions.save<|message|>{}", "", [("save", None)]),
    (XML, "", [("save", {"name": "1", "times": 2})]),
    (CALL.replace("}}", "}"), "", [("save", None)]),
    (CALL.replace("}}", '}}, "times": 2}'), "", [("save", None)]),
    ('<tool_call>{"name": "a", "times": 2}</tool_call>', "", [("unreadable", None)]),
    ("<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>save<｜tool▁sep｜>{}", "", [("save", None)]),
]
TIDY = [
    "  Models write <think> and </think> round their thoughts.",
    'A thought ends at </think> or "</think>", and the answer follows.',
    "It writes a <tool_call> tag, and then JSON.",
    f"Like this:\n```\n{CALL}\n</think>\n```\nor `<tool_call>{JSON}</tool_call>`.",
    '{"name": "Ada", "arguments": {}}',
    "[TOOL] a[0] <b> <",
]


@pytest.mark.parametrize(("text", "answer", "calls"), UNTIDY + [(text, text, []) for text in TIDY])
def test_markup_is_separated_and_never_shown_however_it_arrives(text, answer, calls):
    parts = separate(text, ASKED)
    assert (parts.text, [(call.name, call.parsed()) for call in parts.calls]) == (answer, calls)
    for size in (1, 2, 5, 1_000):
        assert streamed(text, size).rstrip() == answer


def streamed(text, size):
    shown = []
    screen = Screen(ASKED, shown.append, in_thought=False)
    for piece in pieces(text, size):
        screen.feed(piece)
    screen.finish(separate(text, ASKED).text)
    return "".join(shown)


BITS = ["<think>", "Hm.</think>", CALL, "<tool_call>", JSON, "`", "\n```\n", "\n", " ", "word", "<", "{", XML]


@given(st.lists(st.sampled_from(BITS), max_size=7).map("".join), st.integers(1, 30))
def test_what_is_shown_is_the_answer(text, size):
    parts = separate(text, ASKED)
    assert parts.began_in_thought or streamed(text, size).strip() == parts.text.strip()


def test_a_call_that_is_copied_from_a_file_or_written_with_no_tools_stays_text():
    read = replace(ASKED, messages=(ToolResult("a", "read", f"Some notes.\n{CALL}\n"),))
    for request in (read, HELLO):
        assert separate(f"It says: {CALL}", request).text == f"It says: {CALL}"


@each_provider
def test_a_call_in_the_text_runs_and_a_broken_one_goes_back_to_the_model(provider, session):
    lines, shown = [CALL.replace("}}", "}"), f"<think>Again.</think>Saving.{CALL}", "Done."], []
    with FakeProvider(provider, lambda request: lines.pop(0), piece=3) as fake:
        agent = Agent(model_for(fake), listeners=[lambda event: shown.append(event.text)])
        agent.add_tool(Tool.from_function(save, "write"))
        agent.run("Save it.", session)
    results = [message.text for message in fake.requests[-1].messages if isinstance(message, ToolResult)]
    assert "not one complete JSON object" in results[0] and results[1] == "saved a"
    assert ("".join(shown), fake.rejected) == ("Saving.Done.", [])


def test_a_call_in_an_unfinished_reply_does_not_run():
    with FakeProvider("openai_compat", lambda request: AssistantMessage(CALL, stop="length")) as fake:
        reply = model_for(fake)(ASKED, print)
    assert (reply.text, reply.calls) == ("", ())


@pytest.mark.parametrize("line_end", ["\n", ""])
def test_a_thought_with_no_opening_tag_is_never_kept_and_is_shown_only_the_first_time(line_end):
    text = f"Let me see.{line_end}</think>{line_end * 2}Six."
    first, second = [], []
    with FakeProvider("openai_compat", lambda request: text) as fake:
        model = model_for(fake)
        assert [model(HELLO, shown.append).text for shown in (first, second)] == ["Six.", "Six."]
    assert ("".join(first), "".join(second)) == (f"Let me see.{line_end}\nSix.", "Six.")
