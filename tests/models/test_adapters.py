"""The three adapters, through the real SDKs, against strict local fakes with scripted words."""

import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from lamarck.core.agent import Agent
from lamarck.core.messages import AssistantMessage, Request, ToolCall, ToolResult, Usage, UserMessage
from lamarck.core.session import Session
from lamarck.core.tools import Tool
from lamarck.models.scripted import call, last_said
from lamarck.storage import saving
from tests.fakes import FakeProvider
from tests.support.providers import HELLO, PROVIDERS, each_provider, ignore, model_for, save

REASONING = {
    "anthropic": ['"signature"'],
    "openai": ['"encrypted_content"', '"phase"'],
    "openai_compat": ['"reasoning_content"', '"extra_content"'],
}


def agent_for(fake, **changes):
    agent = Agent(model_for(fake, **changes))
    agent.add_tool(Tool.from_function(save, "write"))
    return agent


def save_two_files(request):
    if isinstance(request.messages[-1], ToolResult):
        return " and ".join(result.text for result in request.messages[-2:])
    return [call("save", name="a.txt", content="你好"), call("save", name="b.txt", content="two")]


@pytest.mark.parametrize(
    "provider", [*PROVIDERS, "deepseek", "openrouter", "qwen", "glm", "moonshot", "ollama"]
)
def test_a_round_of_tool_calls(provider, session):
    with FakeProvider(provider, save_two_files) as fake:
        result = agent_for(fake).run("Save them.", session)
    assert (result.text, result.stop) == ("saved a.txt and saved b.txt", "end")
    assert (session.workspace / "a.txt").read_text() == "你好"
    assert (fake.requests[0].system, fake.requests[0].tools) == (session.prefix.system, session.prefix.tools)


@each_provider
def test_text_streams_on_the_callers_thread_and_usage_counts_the_cache(provider):
    usage = Usage(input=100, output=7, cache_read=60, cache_write=30)
    seen = []
    with FakeProvider(
        provider, lambda request: AssistantMessage("one two three", usage=usage), piece=4
    ) as fake:
        reply = model_for(fake)(HELLO, lambda text: seen.append((text, threading.current_thread())))
    assert seen == [(text, threading.current_thread()) for text in ("one ", "two ", "thre", "e")]
    assert (reply.text, reply.usage, reply.origin) == ("one two three", usage, f"{provider}/fake-model")


@each_provider
@pytest.mark.parametrize("drop", [False, True])
def test_no_call_runs_wherever_the_stream_is_cut(provider, drop, session):
    said = AssistantMessage("Saving.", (call("save", name="a.txt", content="all of it"),))
    with FakeProvider(provider, lambda request: said, piece=20) as fake:
        model = model_for(fake)
        replies = []
        while not replies or replies[-1].stop == "cut":
            fake.cut(len(replies) + 1, drop=drop)
            replies.append(model(HELLO, ignore))
        *cut, whole = replies
        fake.cut(len(cut), drop=drop)  # everything but the word that it is done
        result = agent_for(fake).run("Save it.", session)
    assert len(cut) > 5 and all(reply.calls == () and reply.state is None for reply in cut)
    assert whole.calls[0].arguments == said.calls[0].arguments
    assert (result.text, result.stop) == ("Saving.", "cut")
    assert list(session.workspace.iterdir()) == []


@each_provider
@pytest.mark.parametrize("stop", ["length", "refusal"])
def test_an_unfinished_reply_has_no_calls_and_no_state(provider, stop):
    half = ToolCall("", "save", '{"name": "a.txt", "content": "the first ha')
    with FakeProvider(provider, lambda request: AssistantMessage("Saving.", (half,), stop)) as fake:
        reply = model_for(fake)(HELLO, ignore)
    assert (reply.text, reply.stop, reply.calls, reply.state) == ("Saving.", stop, (), None)


@each_provider
def test_broken_arguments_are_not_repaired_and_the_conversation_goes_on(provider, session):
    def script(request):
        last = request.messages[-1]
        return last.text if isinstance(last, ToolResult) else ToolCall("", "save", '{"name": "a.txt"')

    with FakeProvider(provider, script) as fake:
        result = agent_for(fake).run("Save it.", session)
    assert "not one complete JSON object" in result.text
    assert list(session.workspace.iterdir()) == []


@each_provider
def test_reasoning_survives_a_restart_and_returns_unchanged(provider, home, workspace):
    for _ in range(2):  # the fake checks each signature, and what it is bound to
        with FakeProvider(provider, save_two_files) as fake:
            agent = agent_for(fake)
            saving.install(agent, home)
            agent.run("Save them.", Session(id="kept", workspace=workspace, approver=lambda approval: True))
    assert len(fake.requests[0].messages) == 6
    assert all(mark in json.dumps(fake.bodies[0]) for mark in REASONING[provider])


@each_provider
def test_reasoning_goes_to_no_other_provider_or_model(provider, session):
    with FakeProvider(provider, save_two_files) as fake:
        agent_for(fake).run("Save them.", session)
    assert session.messages[1].state
    request = Request("", (*session.messages, UserMessage("And?")), session.prefix.tools)
    for other in PROVIDERS:
        with FakeProvider(other, lambda request: "Fine.") as fake:
            model_for(fake, model="another" if other == provider else fake.model)(request, ignore)
        assert not any(mark in json.dumps(fake.bodies[0]) for mark in REASONING[provider])
        assert [m.text for m in fake.requests[0].messages] == [m.text for m in request.messages]


@pytest.mark.parametrize("provider", [*PROVIDERS, "deepseek"])
def test_an_untidy_history_is_accepted(provider):
    rounds = [
        [ToolCall("functions.save:0", "functions.save", '{"name": '), ToolCall("x" * 80, "", "")],
        [ToolCall("call_0", "save", '{"name": NaN}'), ToolCall("call_0", "save", "[1]")],
        [ToolCall("call_0", "save", '{"name": "\\ud800"}')],
    ]
    history = [UserMessage("a \ud83d"), AssistantMessage(" ", stop="cut"), UserMessage("b", "harness")]
    for calls in rounds:
        history += [
            AssistantMessage("\n", tuple(calls)),
            *(ToolResult(c.id, c.name, "", "error") for c in calls),
        ]
    with FakeProvider(provider, lambda request: "Fine.") as fake:
        reply = model_for(fake)(Request("", (*history, UserMessage("Go on."))), ignore)
    received = fake.requests[0].messages
    assert reply.text == "Fine."
    assert received[0].text == "a \ufffd\n\nb"
    assert received[1].calls[0].parsed() == {"malformed": '{"name": '}
    assert sum(isinstance(message, ToolResult) for message in received) == 5


def test_anthropic_is_asked_to_cache_the_prefix_and_the_conversation():
    with FakeProvider("anthropic", lambda request: "Hi") as fake:
        model_for(fake)(HELLO, ignore)
    assert (
        fake.bodies[0]["cache_control"]
        == fake.bodies[0]["system"][-1]["cache_control"]
        == {"type": "ephemeral"}
    )


def test_openai_is_asked_to_store_nothing_and_to_leave_optional_arguments_optional(session):
    with FakeProvider("openai", lambda request: "Hi") as fake:
        agent_for(fake).run("Hello", session)
    assert fake.bodies[0]["store"] is fake.bodies[0]["tools"][0]["strict"] is False


@pytest.mark.parametrize(
    ("provider", "on", "off"),
    [
        (
            "anthropic",
            {"thinking": {"type": "adaptive"}, "output_config": {"effort": "high"}},
            {"thinking": {"type": "disabled"}},
        ),
        ("openai", {"reasoning": {"effort": "high"}}, {"reasoning": {"effort": "none"}}),
        (
            "deepseek",
            {"thinking": {"type": "enabled"}, "reasoning_effort": "high"},
            {"thinking": {"type": "disabled"}},
        ),
        ("qwen", {"enable_thinking": True, "reasoning_effort": "high"}, {"enable_thinking": False}),
        ("openrouter", {"reasoning": {"enabled": True, "effort": "high"}}, {"reasoning": {"enabled": False}}),
        ("ollama", {"reasoning_effort": "high"}, {"reasoning_effort": "none"}),
    ],
)
def test_thinking_is_switched_in_each_vendors_words(provider, on, off):
    with FakeProvider(provider, lambda request: "Hi") as fake:
        for changes in ({}, {"thinking": "on", "effort": "high"}, {"thinking": "off"}):
            model_for(fake, **changes)(HELLO, ignore)
    plain = fake.bodies[0]
    assert fake.bodies[1:] == [plain | on, plain | off]
    assert not plain.keys() & on.keys()


@each_provider
def test_the_output_limit_and_extra_fields_are_sent(provider):
    with FakeProvider(provider, lambda request: "Hi") as fake:
        model_for(fake, max_output_tokens=99, extra_body={"metadata": {"user_id": "u"}})(HELLO, ignore)
    assert fake.bodies[0]["max_output_tokens" if provider == "openai" else "max_tokens"] == 99
    assert fake.bodies[0]["metadata"] == {"user_id": "u"}


@each_provider
def test_calls_from_many_threads_do_not_mix(provider):
    texts = [f"message number {number} " * 3 for number in range(4)]
    with FakeProvider(provider, last_said) as fake, ThreadPoolExecutor(4) as pool:
        model = model_for(fake)
        replies = pool.map(lambda text: model(Request("", (UserMessage(text),)), ignore), texts)
        assert [reply.text for reply in replies] == texts


@each_provider
def test_the_sdk_takes_nothing_from_the_environment(provider, monkeypatch):
    with FakeProvider(provider, lambda request: "Hi") as fake, FakeProvider(provider, print) as other:
        for vendor in ("ANTHROPIC", "OPENAI"):
            monkeypatch.setenv(f"{vendor}_API_KEY", "ambient")
            monkeypatch.setenv(f"{vendor}_BASE_URL", other.url)
            monkeypatch.setenv(f"{vendor}_CUSTOM_HEADERS", "authorization: Bearer ambient\nX-Token: ambient")
        for name in ("ANTHROPIC_AUTH_TOKEN", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID"):
            monkeypatch.setenv(name, "ambient")
        monkeypatch.setenv("http_proxy", other.address)
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        fake.key = "none"
        assert model_for(fake, api_key="")(HELLO, ignore).text == "Hi"
    assert "ambient" not in str(fake.headers[0])


def test_no_sdk_is_imported_until_warm_up():
    program = """if True:
        import sys
        import lamarck.models.presets
        assert "pydantic" not in sys.modules
        from lamarck.models.remote import Endpoint, RemoteModel
        model = RemoteModel(Endpoint("ollama", "m", "http://127.0.0.1/v1", "", 4096))
        print(sorted({"anthropic", "openai"} & set(sys.modules)))
        model.warm_up()
        print(sorted({"anthropic", "openai"} & set(sys.modules)))
    """
    output = subprocess.check_output(
        [sys.executable, "-c", program], cwd=Path(__file__).parents[2], text=True
    )
    assert output.splitlines() == ["[]", "['openai']"]
