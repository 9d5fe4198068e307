"""Putting a reply together from its pieces, however a server chooses to cut it up."""

import json
from itertools import zip_longest

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lamarck.core.messages import AssistantMessage, Request, ToolCall, ToolResult, Usage, UserMessage
from lamarck.models.adapters import anthropic_messages, chat_completions, openai_responses
from lamarck.models.presets import PRESETS
from lamarck.models.remote import ADAPTERS, load_model
from lamarck.models.settings import Endpoint
from lamarck.storage.home import Home
from tests.fakes import FakeProvider
from tests.fakes.chat_completions import chunk
from tests.fakes.rules import pieces

HELLO = Request("", (UserMessage("Hello"),))
ARGUMENTS = st.dictionaries(st.text(max_size=4), st.text(max_size=12) | st.integers(), max_size=3)
CALLS = st.lists(
    st.builds(ToolCall, st.just(""), st.sampled_from(["read", "write"]), ARGUMENTS.map(json.dumps)),
    max_size=4,
)


def piece(arguments, name=None, **fields):
    return chunk(tool_calls=[fields | {"function": {"name": name, "arguments": arguments}}])


def said(calls):
    return [(call.name, call.arguments) for call in calls]


def sent_back(adapter, provider, reply):
    endpoint = Endpoint(provider, "m", "", "", 1)
    ours = AssistantMessage(reply.text, reply.calls, origin=endpoint.origin, state=reply.state)
    results = [ToolResult(call.id, call.name, "ok") for call in reply.calls]
    return adapter.to_body(Request("", (*HELLO.messages, ours, *results)), endpoint)["messages"][1]


QUIRKS = {
    "no index": [piece('{"n"', "a", id="1"), piece(":1}"), piece('{"n"', "b", id="2"), piece(":2}")],
    "both at index 0": [
        piece('{"n"', "a", id="1", index=0),
        piece(":1}", index=0),
        piece('{"n"', "b", id="2", index=0),
        piece(":2}", index=0),
    ],
    "interleaved by id": [
        piece('{"n"', "a", id="1", index=0),
        piece('{"n"', "b", id="2", index=0),
        piece(":1}", id="1", index=0),
        piece(":2}", id="2", index=0),
    ],
    "no ids": [piece('{"n":1}', "a", index=0), piece('{"n":2}', "b", index=0)],
    "one id for both": [piece('{"n":1}', "a", id="1", index=0), piece('{"n":2}', "b", id="1", index=1)],
    "a new id on each piece": [
        piece('{"n"', "a", id="1", index=0),
        piece(":1}", id="2", index=0),
        piece('{"n":2}', "b", id="3", index=1),
    ],
}


@pytest.mark.parametrize("quirk", QUIRKS)
def test_a_careless_server_that_says_stop_and_reports_no_usage(quirk):
    with FakeProvider("openai_compat", print) as fake:
        fake.raw([{"choices": []}, b": keep-alive\n\n", *QUIRKS[quirk], chunk("stop")])
        reply = load_model(Home(environ=fake.env))(HELLO, print)
    assert said(reply.calls) == [("a", '{"n":1}'), ("b", '{"n":2}')]
    assert len({call.id for call in reply.calls} - {""}) == 2
    assert (reply.stop, reply.usage) == ("end", None)


@pytest.mark.parametrize("ending", [b"data: [DONE]\n\n", b'data: {"choi\n\n'], ids=repr)
def test_only_a_finish_reason_finishes_a_reply(ending):
    with FakeProvider("openai_compat", print) as fake:
        fake.raw([chunk(content="Half"), piece("{}", "a", id="1", index=0), ending])
        reply = load_model(Home(environ=fake.env))(HELLO, print)
    assert (reply.text, reply.stop, reply.calls) == ("Half", "cut", ())


@given(
    calls=CALLS,
    size=st.integers(1, 9),
    indexes=st.sampled_from(["counted", "zero", "none"]),
    ids=st.sampled_from(["first", "every", "none"]),
    repeat_names=st.booleans(),
    interleave=st.booleans(),
)
def test_calls_are_assembled_in_any_dialect(calls, size, indexes, ids, repeat_names, interleave):
    streams = [
        [
            piece(
                part,
                call.name if position == 0 or repeat_names else None,
                id=f"id{number}" if ids == "every" or (ids == "first" and position == 0) else None,
                index={"counted": number, "zero": 0, "none": None}[indexes],
            )
            for position, part in enumerate(pieces(call.arguments, size))
        ]
        for number, call in enumerate(calls)
    ]
    if interleave and (indexes == "counted" or ids == "every"):  # otherwise nobody could tell them apart
        streams = zip_longest(*streams)
    events = [event for stream in streams for event in stream if event]
    reply = chat_completions.to_reply([*events, chunk("stop")], print)
    assert said(reply.calls) == said(calls)
    assert len({call.id for call in reply.calls} - {""}) == len(calls)


@pytest.mark.parametrize("provider", ["anthropic", "openai", "openai_compat"])
@given(text=st.text(max_size=30), calls=CALLS, size=st.integers(1, 9), data=st.data())
def test_a_stream_gives_the_whole_reply_or_says_it_was_cut(provider, text, calls, size, data):
    fake = FakeProvider(provider, print, piece=size)
    adapter = ADAPTERS[PRESETS[provider].api]
    body = adapter.to_body(HELLO, Endpoint(provider, "m", "", "", 1))
    encoded = fake.format.encode(AssistantMessage(text, tuple(calls), usage=Usage(5, 2)), body, fake)
    events = [event for event in encoded if isinstance(event, dict)]

    streamed = []
    whole = adapter.to_reply(events, streamed.append)
    assert (whole.text, said(whole.calls), whole.stop, whole.usage) == (text, said(calls), "end", Usage(5, 2))
    assert "".join(streamed) == text

    part = adapter.to_reply(events[: data.draw(st.integers(0, len(events) - 1))], print)
    assert text.startswith(part.text)
    assert part.stop == "cut" or (part.text, part.calls) == (whole.text, whole.calls)


def test_reasoning_details_go_back_as_whole_blocks():
    text = {"type": "reasoning.text", "index": 0}
    encrypted = {"type": "reasoning.encrypted", "index": 0, "data": "opaque"}
    details = [
        text | {"text": "Let "},
        text | {"text": "me."},
        text | {"signature": "s"},
        encrypted,
        encrypted,
    ]
    events = [*(chunk(reasoning_details=[detail]) for detail in details), chunk("stop", content="Hi")]
    message = sent_back(chat_completions, "openrouter", chat_completions.to_reply(events, print))
    assert message["reasoning_details"] == [
        text | {"text": "Let me.", "signature": "s"},
        encrypted,
        encrypted,
    ]


def test_empty_and_redacted_thinking_go_back_in_their_places():
    blocks = [
        {"type": "thinking", "thinking": "", "signature": "first"},
        {"type": "tool_use", "id": "toolu_1", "name": "a", "input": {}},
        {"type": "redacted_thinking", "data": "opaque"},
        {"type": "tool_use", "id": "toolu_2", "name": "b", "input": {"n": 1}},
    ]
    events = [
        {"type": "content_block_start", "index": index, "content_block": block}
        for index, block in enumerate([*blocks, {"type": "text", "text": "\n\n"}])
    ]
    reply = anthropic_messages.to_reply(events, print)
    assert sent_back(anthropic_messages, "anthropic", reply)["content"] == blocks


def test_two_messages_in_one_response_do_not_run_together():
    added = {"type": "response.output_item.added", "item": {"type": "message"}}
    first, second = (
        {"type": "response.output_text.delta", "delta": text} for text in ("One moment.", "Six.")
    )
    streamed = []
    reply = openai_responses.to_reply([added, first, added, second], streamed.append)
    assert reply.text == "".join(streamed) == "One moment.\n\nSix."


def test_the_older_name_for_a_reply_with_calls_finishes_it():
    reply = chat_completions.to_reply([piece("{}", "a", id="1"), chunk("function_call")], print)
    assert (reply.stop, said(reply.calls)) == ("end", [("a", "{}")])


def test_one_id_on_two_tool_uses_is_bad_output():
    use = {"type": "tool_use", "id": "toolu_1", "name": "a", "input": {}}
    events = [{"type": "content_block_start", "index": index, "content_block": use} for index in (0, 1)]
    with pytest.raises(ValueError, match="one id"):
        anthropic_messages.to_reply(events, print)


def test_a_refusal_in_a_completed_response_is_a_refusal():
    events = [
        {"type": "response.refusal.delta", "delta": "No."},
        {"type": "response.completed", "response": {}},
    ]
    reply = openai_responses.to_reply(events, print)
    assert (reply.text, reply.stop) == ("No.", "refusal")
