"""Two adapters against a real llama.cpp server. Start one with `llama-server --jinja -m MODEL.gguf`, then:

    LLAMA_SERVER_URL=http://127.0.0.1:8080 pytest -m live tests/models/test_llama_cpp.py

Nothing here is scripted. The model must be able to call tools, and have no vision.
"""

import json
import os
from dataclasses import replace
from urllib.request import ProxyHandler, build_opener

import pytest
from pydantic import BaseModel

from lamarck.core.agent import Agent
from lamarck.core.errors import ModelError
from lamarck.core.messages import Request, ToolResult, UserMessage
from lamarck.core.session import Session
from lamarck.core.tools import Tool
from lamarck.models.adapters import anthropic_messages, chat_completions
from lamarck.models.remote import RemoteModel
from lamarck.models.settings import Endpoint
from lamarck.models.structured import ask_for
from tests.support.providers import ignore, picture

pytestmark = pytest.mark.live
SERVER = os.environ.get("LLAMA_SERVER_URL", "").rstrip("/")
SYSTEM = "Be brief."


class Capital(BaseModel):
    city: str


def secret_word(box: str) -> str:
    """Look up the word that is in a box."""
    return f"The word in the {box} box is pelican."


@pytest.fixture(params=["openai_compat", "anthropic"])
def endpoint(request):
    if not SERVER:
        pytest.skip("Set LLAMA_SERVER_URL to a running llama-server.")
    url = SERVER + "/v1" * (request.param == "openai_compat")
    extra = {"temperature": 0, "chat_template_kwargs": {"enable_thinking": False}}
    settings = {"max_output_tokens": 60, "extra_body": extra, "window_is_assumed": True}
    return Endpoint(request.param, "any", url, "", 32_000, **settings)


def window():
    with build_opener(ProxyHandler({})).open(f"{SERVER}/props") as answer:
        return json.load(answer)["default_generation_settings"]["n_ctx"]


def test_a_tool_is_called_and_its_result_is_read(endpoint):
    agent = Agent(RemoteModel(endpoint), max_steps=4, sections={"all": lambda session: SYSTEM})
    agent.add_tool(Tool.from_function(secret_word, "read"))
    result = agent.run("Which word is in the red box? Use the tool.")
    assert {m.outcome for m in result.session.messages if isinstance(m, ToolResult)} == {"ok"}
    assert "pelican" in result.text.lower() and "<tool_call>" not in result.text
    assert result.session.messages[-1].usage.input > 50


def test_a_schema_is_filled_in(endpoint):
    """Its Messages route takes a schema and ignores it, so there the second try is the one that fits."""
    question = Request("Reply in JSON.", (UserMessage("What is the capital of Norway?"),))
    assert ask_for(Agent(RemoteModel(endpoint)), Capital, question, Session()).city == "Oslo"


def test_an_overflow_is_one_and_the_window_is_known(endpoint):
    model = RemoteModel(endpoint)
    assert model.stated_window() == (window() if endpoint.provider == "openai_compat" else 0)
    with pytest.raises(ModelError) as caught:
        model(Request(SYSTEM, (UserMessage("word " * (window() + 100)),)), ignore)
    assert (caught.value.fault, model.stated_window()) == ("overflow", window())


def test_a_picture_does_not_stop_a_model_without_vision(endpoint):
    request, told = Request(SYSTEM, (UserMessage("What is this?", attachments=(picture(),)),)), []
    reply = RemoteModel(replace(endpoint, max_output_tokens=20)).as_it_came(request, ignore, told.append)
    assert reply.text and ["model with vision" in notice for notice in told] == [True]


@pytest.mark.parametrize("reasoning_format", ["deepseek", "none"])  # with "none" it is left in the text
def test_thinking_is_no_part_of_the_answer(endpoint, reasoning_format, monkeypatch):
    adapter = chat_completions if endpoint.provider == "openai_compat" else anthropic_messages
    raw, read = [], adapter.to_reply
    monkeypatch.setattr(adapter, "to_reply", lambda *given: raw.append(read(*given)) or raw[-1])
    extra = {"temperature": 0, "reasoning_format": reasoning_format}
    model, shown = RemoteModel(replace(endpoint, max_output_tokens=250, extra_body=extra)), []
    reply = model(Request(SYSTEM, (UserMessage("Say hi."),)), shown.append)
    if not (raw[0].state or "<think>" in raw[0].text.replace("<think>\n\n</think>", "")):
        pytest.skip("This model, with this chat template, does not think.")
    assert reply.stop == "end" and "".join(shown) == reply.text
    assert 0 < len(reply.text) < 80 and "think>" not in reply.text
