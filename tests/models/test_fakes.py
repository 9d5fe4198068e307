"""A fake that accepts anything proves nothing. Each case spoils one thing in a body that it did accept."""

import copy
import json
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from lamarck.core.messages import Request, ToolResult, ToolSpec, UserMessage
from lamarck.models.remote import load_model
from lamarck.models.scripted import call
from lamarck.storage.home import Home
from tests.fakes import FakeProvider

TOOLS = (ToolSpec("look", "Look.", {"type": "object", "properties": {}}),)
SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}}
GONE = object()
SPOILED = [
    ("anthropic", "temperature", 0, "temperature"),
    ("anthropic", "messages.2", {"role": "user", "content": "hi"}, "without a result"),
    ("anthropic", "messages.1", GONE, "without a call"),
    ("anthropic", "messages.2.content", [], "non-empty"),
    ("anthropic", "messages.0.content", " ", "non-whitespace"),
    ("anthropic", "messages.0.content", "\ud800", "not valid JSON"),
    ("anthropic", "messages.1.content.0.thinking", "Other thoughts.", "Invalid signature"),
    ("anthropic", "messages.0.content", "Edited.", "different conversation"),
    ("anthropic", "system.0.text", "Edited.", "different conversation"),
    ("anthropic", "tools", GONE, "different conversation"),
    ("anthropic", "messages.1.reasoning_content", "Hm.", "reasoning_content"),
    ("anthropic", "messages.1.content.1.id", "functions.look:0", "pattern"),
    ("anthropic", "messages.1.content.1.input", "{", "dictionary"),
    ("anthropic", "output_config.format.schema.additionalProperties", GONE, "additionalProperties"),
    ("anthropic", "output_config.format.schema.properties.n.minimum", 1, "minimum"),
    ("openai", "temperature", 0, "temperature"),
    ("openai", "input.3", {"role": "user", "content": "hi"}, "without a result"),
    ("openai", "input.3.call_id", "call_other", "without a call"),
    ("openai", "input.1", GONE, "without its reasoning"),
    ("openai", "input.1.encrypted_content", "forged", "not valid"),
    ("openai", "input.1.encrypted_content", GONE, "not persisted"),
    ("openai", "input.2.reasoning_content", "Hm.", "reasoning_content"),
    ("openai", "input.2.call_id", "x" * 65, "call_id"),
    ("openai", "input.2.name", "functions.look", "Invalid name"),
    ("openai", "text.format.schema.required", [], "required"),
    ("openai_compat", "messages.3", {"role": "user", "content": "hi"}, "without a result"),
    ("openai_compat", "messages.2", GONE, "without a call"),
    ("openai_compat", "messages.2", {"role": "user", "content": "hi"}, "alternate"),
    ("openai_compat", "messages.2.tool_calls", GONE, "empty"),
    ("openai_compat", "messages.2.reasoning_content", "Someone else's.", "not ours"),
    ("openai_compat", "messages.2.tool_calls.0.extra_content", {}, "signature"),
    ("openai_compat", "messages.2.tool_calls.0.function.arguments", '{"a', "parse"),
    ("openai_compat", "tools", [], "empty"),
    (
        "openai_compat",
        "response_format.json_schema.schema.additionalProperties",
        True,
        "additionalProperties",
    ),
    ("moonshot", "messages.2.reasoning_content", GONE, "passed back"),
]


def post(fake, body, key=FakeProvider.key):
    url = urlsplit(fake.url + fake.format.PATH)
    connection = HTTPConnection(url.netloc)
    connection.request("POST", url.path, json.dumps(body), {"Authorization": f"Bearer {key}"})
    response = connection.getresponse()
    text = response.read().decode()
    connection.close()
    return response.status, text


def spoil(body, path, value):
    body = part = copy.deepcopy(body)
    *steps, last = (int(step) if step.isdigit() else step for step in path.split("."))
    for step in steps:
        part = part[step]
    if value is GONE:
        del part[last]
    else:
        part[last] = value
    return body


@pytest.mark.parametrize("provider", sorted({case[0] for case in SPOILED}))
def test_the_fake_rejects_what_the_service_rejects(provider, tmp_path):
    with FakeProvider(provider, lambda request: call("look")) as fake:
        model = load_model(Home(tmp_path / "home", environ=fake.env))
        reply = model(Request("Be brief.", (UserMessage("Look."),), TOOLS), print)
        history = (UserMessage("Look."), reply, ToolResult(reply.calls[0].id, "look", "Seen."))
        model(Request("Be brief.", history, TOOLS, SCHEMA), print)
        good = fake.bodies[-1]

        assert post(fake, good)[0] == 200
        assert post(fake, good, key="wrong")[0] == 401
        for _, path, value, complaint in (case for case in SPOILED if case[0] == provider):
            status, text = post(fake, spoil(good, path, value))
            assert status in (400, 404) and complaint in text, (path, text)
