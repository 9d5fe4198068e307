"""llm.py, through the real SDKs, against the strict fakes. No hosted service is called."""

import json
import os
import shutil
import sys
from dataclasses import replace

import psutil
import pytest

import llm
from lamarck.core import messages as wire
from lamarck.models.presets import PRESETS
from lamarck.models.scripted import call
from llm import Message, ModelError, Request
from s01_agent_loop import agent_loop
from s02_background_review.background_review import Review
from scripts.course import ROOT
from tests.fakes import FakeProvider, chat_completions
from tests.support.harness import calls_then

HELLO = Request("Be brief.", (Message("human", "Hello"),))
both_shapes = pytest.mark.parametrize("provider", ["anthropic", "openai_compat"])
each_provider = pytest.mark.parametrize("provider", [name for name in llm.PROVIDERS if name != "local"])


def serve(provider, script):
    fake = FakeProvider(provider, script)
    if provider == "openai":  # the package speaks its Responses API; the course has two shapes, not three
        fake.format = chat_completions
    return fake


def test_the_providers_are_the_packages():
    theirs = {
        name: (preset.base_url, " ".join(preset.key_names), preset.default_model, preset.context_tokens)
        for name, preset in PRESETS.items()
    }
    assert theirs | {"local": ("", *theirs["local"][1:])} == llm.PROVIDERS


@each_provider
def test_a_conversation_with_tools_goes_on_after_a_restart_with_a_changed_prompt(provider, tmp_path):
    (tmp_path / "a.txt").write_text("çay 茶")
    (tmp_path / "empty.txt").touch()
    reads = [call("read_file", path="a.txt"), call("read_file", path="empty.txt"), call("fly")]

    def script(request):
        last = request.messages[-1]
        return f"Read {request.messages[-3].text}" if isinstance(last, wire.ToolResult) else reads

    with serve(provider, script) as fake:
        for _ in range(2):
            agent = agent_loop.build(tmp_path / "home", llm.load(fake.env))
            session = agent.new_session(tmp_path, id="same")
            session.inbox.append("A message from the harness.")
            assert agent.run(Message("human", "Read them."), session) == "Read çay 茶"
            agent_loop.memory_file(agent).write_text("- A new note.")
    assert fake.rejected == []
    assert len(session.messages) == 14
    assert session.messages[-1].tokens_in > 0 < session.messages[-1].tokens_out


def test_signed_thinking_goes_back_while_nothing_before_it_has_changed(tmp_path):
    with serve("anthropic", calls_then(call("read_file", path="."))) as fake:
        agent = agent_loop.build(tmp_path / "home", llm.load(fake.env))
        agent.run(Message("human", "Look."), agent.new_session(tmp_path))
    assert fake.bodies[1]["messages"][1]["content"][0]["type"] == "thinking"


@each_provider
def test_a_form_is_asked_for_in_a_way_that_the_provider_takes(provider):
    with serve(provider, lambda request: 'Here it is: {"lessons": []}') as fake:
        reply = llm.load(fake.env).send(replace(HELLO, form=Review))
    assert Review.read(reply.text) == Review(lessons=[])
    assert "replaces" in json.dumps(fake.bodies[0])


@both_shapes
def test_each_kind_of_failure_is_a_model_error(provider):
    with serve(provider, lambda request: "A reply of several pieces.") as fake:
        model = llm.load(fake.env)
        fake.fail(429, headers={"Retry-After": "7"})
        fake.cut(4)
        fake.cut(4, drop=True)
        fake.cut(0)
        for expected in [(429, "7"), (0, None), (0, None), (0, None)]:
            with pytest.raises(ModelError) as failure:
                model.send(HELLO)
            assert (failure.value.status, failure.value.retry_after) == expected
        assert len(fake.bodies) == 4, "the SDK retried by itself"


@both_shapes
def test_a_call_at_the_output_limit_does_not_run_and_the_conversation_goes_on(provider, tmp_path):
    half = wire.ToolCall("a", "write_file", '{"path": "a.txt", "content": "The first ha')
    with serve(provider, lambda request: wire.AssistantMessage("", (half,), "length")) as fake:
        agent = agent_loop.build(tmp_path / "home", llm.load(fake.env))
        session = agent.new_session(tmp_path, lambda question: True)
        for _ in range(2):
            assert "cut off" in agent.run(Message("human", "Write it."), session)
    assert not (tmp_path / "a.txt").exists()


def test_markup_in_the_text_is_separated_and_an_empty_reply_is_an_error():
    lines = ['<think>Hm.</think>\nLooking.<tool_call>{"name": "look", "arguments": {"n": 1}}</tool_call>', ""]
    with serve("openai_compat", lambda request: lines.pop(0)) as fake:
        reply = llm.load(fake.env).send(replace(HELLO, tools=(llm.ToolSpec("look", "", {"type": "object"}),)))
        with pytest.raises(ModelError, match="empty"):
            llm.load(fake.env).send(HELLO)
    assert (reply.text, [(c.name, c.arguments) for c in reply.calls]) == ("Looking.", [("look", {"n": 1})])


def test_gemini_gets_its_signature_back(tmp_path):
    with serve("openai_compat", calls_then(call("read_file", path="."))) as fake:
        agent = agent_loop.build(tmp_path / "home", llm.load(fake.env | {"MODEL_ID": "gemini-3-pro"}))
        agent.run(Message("human", "Look."), agent.new_session(tmp_path))
    assert (len(fake.requests), fake.rejected) == (2, [])


@both_shapes
def test_a_server_on_this_machine_is_not_reached_through_a_proxy(provider, monkeypatch):
    with serve(provider, lambda request: "Hi") as fake, serve(provider, lambda request: "Proxy") as proxy:
        monkeypatch.setenv("http_proxy", proxy.address)
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        assert llm.load(fake.env).send(HELLO).text == "Hi"


@pytest.mark.parametrize(
    ("env", "named"),
    [
        ({}, "No model is set"),
        ({"LLM_PROVIDER": "claude"}, "one of: anthropic"),
        ({"OPENAI_API_KEY": "a", "ANTHROPIC_API_KEY": "b"}, "Set LLM_PROVIDER"),
        ({"LLM_PROVIDER": "anthropic", "OPENAI_API_KEY": "a"}, "Set ANTHROPIC_API_KEY"),
        ({"LLM_PROVIDER": "ollama"}, "Set MODEL_ID"),
        ({"LLM_BASE_URL": "localhost:8080", "MODEL_ID": "m"}, "Set LLM_BASE_URL"),
        ({"OPENAI_API_KEY": "a", "LLM_CONTEXT_TOKENS": "8k"}, "Set LLM_CONTEXT_TOKENS"),
    ],
)
def test_a_missing_or_wrong_setting_is_named(env, named):
    with pytest.raises(ModelError, match=named):
        llm.load(env)


def test_a_vendors_key_names_the_provider_but_never_goes_to_another_server():
    assert llm.load({"KIMI_API_KEY": "k", "MODEL_ID": "m"}).name == "m (moonshot)"
    with serve("openai_compat", lambda request: "Hi") as fake, pytest.raises(ModelError):
        llm.load({"OPENAI_API_KEY": "sk-mine", "LLM_BASE_URL": fake.url, "MODEL_ID": "m"}).send(HELLO)
    assert "sk-mine" not in str(fake.headers[0])


def test_running_the_file_checks_the_model_in_a_dotenv_saved_by_notepad(tmp_path, python_without_lamarck):
    script = shutil.copy(ROOT / "llm.py", tmp_path)
    unset = python_without_lamarck(script)
    assert (unset.returncode, unset.stderr) == (1, f"{llm.NO_MODEL}\n")
    with serve("openai_compat", lambda request: call("clock") if request.tools else "Hello to you") as fake:
        lines = "".join(f'{name} = "{value}"\r\n' for name, value in fake.env.items())
        (tmp_path / ".env").write_bytes(lines.encode("utf-8-sig"))
        done = python_without_lamarck(script)
    assert done.stdout == "fake-model (openai_compat) says: 'Hello to you'\nIt calls tools.\n"


def test_the_local_provider_starts_a_server_with_a_key_and_stops_it_at_exit(tmp_path, monkeypatch):
    program = tmp_path / "llama-server"
    program.write_text(f"#!{sys.executable}\n{(ROOT / 'tests/fakes/llama_server.py').read_text()}")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("STAND_IN_REPORT", str(tmp_path / "report"))
    at_exit = []
    monkeypatch.setattr(llm.atexit, "register", at_exit.append)
    try:
        assert llm.load({"LLM_PROVIDER": "local"}).send(HELLO).text == "Heard: Hello"
        server = psutil.Process(json.loads((tmp_path / "report").read_text())["pid"])
    finally:
        at_exit[0]()
    assert server.wait(30) != 0
