"""Where a service differs from the others. The fakes cite their sources; the words are scripted."""

import json
from dataclasses import replace

import pytest

from lamarck.context.view import Compaction
from lamarck.context.window import Windows
from lamarck.core.errors import ModelError
from lamarck.core.messages import AssistantMessage, Request, ToolCall, ToolResult, ToolSpec, UserMessage
from lamarck.insights.ledger import ModelCall
from lamarck.insights.prices import cost
from lamarck.models.presets import PRESETS
from lamarck.models.remote import RemoteModel
from lamarck.models.scripted import call
from lamarck.models.settings import Endpoint, resolve_endpoint
from lamarck.models.windows import in_refusal
from lamarck.storage.home import Home
from tests.fakes import FakeProvider
from tests.fakes.chat_completions import UNSIGNED, chunk
from tests.support.in_process import command as command
from tests.support.providers import HELLO, each_provider, ignore, model_for
from tests.support.recovery import RecoveryAlone

LOOK, LISTEN = (ToolSpec(name, "", {"type": "object", "properties": {}}) for name in ("look", "listen"))
FOREIGN = (
    UserMessage("Look."),
    AssistantMessage(calls=(ToolCall("a", "look", "{}"),)),
    ToolResult("a", "", "!"),
)


def test_a_model_that_does_not_reason_is_not_asked_for_its_reasoning():
    with FakeProvider("openai", lambda request: "Hi") as fake:
        assert model_for(fake, model="gpt-4o")(HELLO, ignore).text == "Hi"
    assert fake.rejected == []


@pytest.mark.parametrize(
    ("provider", "model", "field", "left"),
    [
        ("anthropic", "claude-sonnet-5-6", "output_config", {"effort": "low"}),
        ("openai", "gpt-4.1", "reasoning", None),
    ],
)
def test_thinking_off_works_on_a_model_with_no_such_switch(provider, model, field, left, tmp_path, session):
    with FakeProvider(provider, lambda request: "Hi") as fake:
        rig = RecoveryAlone(tmp_path, model_for(fake, model=model, thinking="off"))
        assert rig.agent.run("Hello", session).text == "Hi"
        fake.rejected.clear()
        rig.agent.run("Again", session)
    assert (fake.bodies[-1].get(field), fake.rejected) == (left, [])
    assert ["thinking" in line for line in rig.told] == [True]


def test_a_changed_list_of_tools_costs_the_old_thinking_once_and_for_good():
    messages = ()
    with FakeProvider("anthropic", lambda request: "Hi") as fake:
        for tools in [(LOOK, LISTEN), (LOOK,), (LOOK,), (LOOK,)]:
            messages += (UserMessage("Hello"),)
            messages += (model_for(fake)(Request("", messages, tools), ignore),)  # each time a new process
    assert ["different conversation" in reason for reason in fake.rejected] == [True]
    assert json.dumps(fake.bodies[-1]).count('"signature"') == 2


def test_gemini_gets_its_signature_after_a_compaction_and_a_stand_in_for_anothers_call():
    with FakeProvider("openai_compat", lambda request: call("look")) as fake:
        model = model_for(fake, model="gemini-3-pro")
        reply = model(Request("", FOREIGN, (LOOK,)), ignore)
        whole = Request("", (*FOREIGN, reply, ToolResult(reply.calls[0].id, "look", "!")), (LOOK,))
        model(Compaction(covers=3, made_at=5, pinned=[0], note="So far.").view(whole), ignore)
    foreign, own = (body["messages"][1]["tool_calls"][0]["extra_content"] for body in fake.bodies)
    assert (foreign, fake.rejected) == (UNSIGNED, []) and own != UNSIGNED


@pytest.mark.parametrize("model", ["o3", "mistral-large"])
def test_a_refusal_that_names_the_field_is_met_once(model):
    with FakeProvider("openai_compat", lambda request: "Hi") as fake:
        remote = model_for(fake, model=model, max_output_tokens=99)
        for _ in range(2):
            assert remote(Request("", (*FOREIGN, UserMessage("Stop."))), ignore).text == "Hi"
    assert len(fake.rejected) == 1 and 99 in fake.bodies[-1].values()


@pytest.mark.parametrize(("model", "limit"), [("claude-3-5-haiku", 8_000), ("on-vllm", 16_000)])
def test_an_output_limit_of_our_own_choosing_gives_way_and_the_users_does_not(model, limit):
    with FakeProvider("anthropic", lambda request: "Hi") as fake:
        assert model_for(fake, model=model)(HELLO, ignore).text == "Hi"
        assert fake.bodies[-1]["max_tokens"] == limit
        with pytest.raises(ModelError, match="max_tokens"):
            model_for(fake, model=model, max_output_tokens=32_000)(HELLO, ignore)


@pytest.mark.parametrize(
    "words",
    [
        "the model is loaded with context length of only 8192 tokens",
        "The prompt (length 9000) is longer than the maximum model length of 8192.",
        "Input length (9000 tokens) exceeds the maximum allowed length (8192 tokens).",
        "Your request exceeded model token limit: 8192",
        "Request too large on tokens per min (TPM): Limit 8192, Requested 9000.",
    ],
)
def test_a_refusal_may_name_the_window(words):
    assert in_refusal(words) == 8_192


def test_words_alone_go_to_a_messages_server_as_a_string():
    with FakeProvider("anthropic", lambda request: "Hi") as fake:
        model_for(fake)(HELLO, ignore)
    assert fake.bodies[0]["messages"] == [{"role": "user", "content": "Hello"}]


def test_claude_is_cached_through_openrouter():
    with FakeProvider("openrouter", lambda request: "Hi") as fake:
        for model in ("anthropic/claude-sonnet-5.6", "openai/gpt-6"):
            model_for(fake, model=model)(Request("Be brief.", FOREIGN), ignore)
    claude, other = ([("ephemeral" in str(turn)) for turn in body["messages"]] for body in fake.bodies)
    assert (claude, any(other)) == ([True, False, False, True], False)


@pytest.mark.parametrize(
    ("provider", "ending"),
    [
        ("deepseek", chunk("out_of_coffee")),
        ("anthropic", {"type": "message_delta", "delta": {"stop_reason": "out_of_coffee"}}),
        (
            "openai",
            {"type": "response.incomplete", "response": {"incomplete_details": {"reason": "out_of_coffee"}}},
        ),
        (
            "openrouter",
            {"error": {"message": "Provider returned error", "metadata": {"raw": "out_of_coffee"}}},
        ),
    ],
)
def test_an_unknown_ending_is_reported_in_the_services_words(provider, ending, tmp_path):
    with FakeProvider(provider, print) as fake, pytest.raises(ModelError, match="out_of_coffee"):
        fake.raw([ending])
        RecoveryAlone(tmp_path, model_for(fake), config="retries = 0").agent.run("Hello")


@each_provider
def test_an_empty_reply_is_asked_for_again_and_is_never_success(provider, tmp_path):
    lines = ["", "Hi", "<think>Hm.</think>", " ", ""]
    with FakeProvider(provider, lambda request: lines.pop(0)) as fake:
        rig = RecoveryAlone(tmp_path, model_for(fake))
        assert rig.agent.run("Hello").text == "Hi"
        with pytest.raises(ModelError, match="gave an empty reply"):
            rig.agent.run("Hello")
    assert "Your reply was empty" in fake.requests[1].messages[-1].text and lines == fake.rejected == []


@pytest.mark.parametrize(
    "pages",
    [
        {
            "/v1/models": {
                "data": [{"id": "other", "max_model_len": 999}, {"id": "m", "max_model_len": 40_960}]
            }
        },
        {"/v1/models": {"data": [{"id": "a.gguf", "meta": {"n_ctx": 40_960, "n_ctx_train": 65_536}}]}},
        {"/v1/models": {"data": [{"id": "m"}]}, "/props": {"default_generation_settings": {"n_ctx": 40_960}}},
        {
            "/api/v0/models": {
                "data": [{"id": "m", "loaded_context_length": 40_960, "max_context_length": 10**6}]
            }
        },
        {"/v1/models": [], "/api/ps": {"models": [{"name": "m:latest", "context_length": 40_960}]}},
        {"/api/ps": {"models": []}, "/api/show": {"parameters": "stop x\nnum_ctx     40960"}},
    ],
    ids=["vLLM", "llama.cpp", "an older llama.cpp", "LM Studio", "Ollama", "Ollama with a Modelfile"],
)
def test_the_server_is_asked_for_its_window_once_unless_the_user_chose_one(pages, home):
    with FakeProvider("openai_compat", print) as fake:
        fake.pages, model = pages, model_for(fake, model="m")
        assert Windows(home).size(model) == 40_960
        fake.visited.clear()
        chosen = RemoteModel(resolve_endpoint(Home(environ=fake.env | {"LLM_CONTEXT_TOKENS": "32000"})))
        assert (Windows(home).size(model), Windows(home).size(chosen), fake.visited) == (40_960, 32_000, [])


def test_ollama_loads_the_model_to_say(home):
    """Its docs: the window depends on the machine (context-length.mdx); no prompt only loads (api.md)."""
    running = []
    with FakeProvider("ollama", print) as fake:
        fake.pages = {
            "/api/ps": {"models": running},
            "/api/show": {"model_info": {"qwen3.context_length": 262_144}},
            "/api/generate": lambda: running.append({"name": "qwen3:8b", "context_length": 32_768}),
        }
        sizes = [Windows(home).size(model_for(fake, model=name)) for name in ("qwen3:8b", "qwen3:cloud")]
    assert sizes == [32_768, 262_144]


def test_a_server_that_loads_on_demand_is_asked_again_after_its_first_answer(home):
    with FakeProvider("openai_compat", lambda request: "Hi") as fake:
        model = model_for(fake)
        assert Windows(home).size(model) == 32_000
        fake.pages = {"/api/v0/models": {"data": [{"id": fake.model, "loaded_context_length": 8_192}]}}
        model(HELLO, ignore)
        assert Windows(home).size(model) == 8_192


def test_dashscopes_window_comes_from_the_list_or_from_its_refusal(home):
    with FakeProvider("qwen", print) as fake:
        windows, listed, unlisted = Windows(home), model_for(fake, model="qwen3-coder-plus"), model_for(fake)
        fake.fail(400, "Range of input length should be [1, 30720]")
        with pytest.raises(ModelError):
            unlisted(HELLO, ignore)
    assert not windows.is_full(listed, 500_000) and windows.size(unlisted) == 30_720


@pytest.mark.parametrize("provider", ["anthropic", "openai", "deepseek"])
def test_each_default_model_has_a_price(provider):
    preset = PRESETS[provider]
    origin = Endpoint(provider, preset.default_model, "", "", 1).origin
    blank = dict.fromkeys(["day", "run", "session", "guest", "purpose"], "")
    call = ModelCall(time="2026-12-28T12:00:00+00:00", model=origin, server=preset.base_url, **blank)
    assert cost(replace(call, input=1_000), {}) > 0


@pytest.mark.parametrize(
    ("provider", "host"),
    [("qwen", "dashscope.aliyuncs.com"), ("glm", "open.bigmodel.cn"), ("moonshot", "api.moonshot.cn")],
)
def test_the_mainland_is_one_choice_and_a_refused_key_points_to_it(provider, host, command, monkeypatch):
    monkeypatch.setenv("LLM_API_KEY", "made-up")
    assert f"at https://{host}/" in command("init", "--provider", f"{provider}-cn", "--model", "m").out
    assert host not in command("init", "--provider", provider, "--model", "m").out
    with FakeProvider(provider, print) as fake, pytest.raises(ModelError, match=f"region.*{provider}-cn"):
        model_for(fake, api_key="from-the-other-region")(HELLO, ignore)
