"""`--continue`, `/resume`, `/clear` and `/model`. The model's words are scripted."""

import json

import pytest

from lamarck.cli.model_switch import ModelSwitch
from lamarck.core.agent import Agent
from lamarck.core.errors import LamarckError
from lamarck.core.messages import ToolResult, UserMessage
from lamarck.core.session import Session
from lamarck.models.remote import load_model
from lamarck.models.scripted import call
from lamarck.storage.home import Home
from lamarck.storage.transcripts import Transcripts
from tests.support.harness import echo
from tests.support.skill_files import add_skill
from tests.support.terminal import terminal

DOWN = "\x1b[B"


def test_continue_takes_the_latest_that_a_person_held_in_this_folder(
    command, talking_to, home, workspace, tmp_path
):
    fake = talking_to(lambda request: f"{len(request.messages)} so far")
    assert "no earlier conversation" in command("ask", "-c", "hi", code=1).err and not fake.requests
    for name in ("wanted", "other", "wanted"):
        command("ask", "--session", name, "hi")
    command("ask", "--workspace", tmp_path, "elsewhere")
    Transcripts(home).append(Session(kind="chat", chat="slack:1", workspace=workspace), UserMessage("a chat"))
    Transcripts(home).append(Session(workspace=workspace), UserMessage("a card", "harness"))
    Transcripts(home).append(Session(workspace=workspace), UserMessage("imported"), imported_id=1)
    assert json.loads(command("ask", "--continue", "--json", "more").out)["session"] == "wanted"
    assert command("--continue", stdin="and more\n").out == "7 so far\n"


def test_resume_by_id_number_or_words_and_never_shows_what_is_private(command, talking_to):
    talking_to(lambda request: f"{len(request.messages)} so far")
    for name, text in (
        ("a", "fix the parser"),
        ("b", "Off the record: I am ill"),
        ("c", "password is hunter2x9"),
    ):
        command("ask", "--session", name, text)
    listed = command("chat", stdin="/resume\n", code=1).err
    assert "fix the parser" in listed and "ill" not in listed and "hunter" not in listed
    for wanted, count in (("3", 3), ("PARSER", 5), ("a", 7)):
        assert command("chat", stdin=f"/resume {wanted}\nmore\n").out == f"{count} so far\n"
    assert "matches 'nothing'" in command("--resume", "nothing", code=1).err


def test_the_picker_clear_and_completion_in_a_terminal(command, talking_to, home, workspace):
    fake = talking_to(echo)
    add_skill(home.root / "skills", "deploy-shop", "Deploys.")
    (workspace / "my notes.txt").write_text("in the file")
    for text in ("first topic", "second topic"):
        command("ask", text)
    with terminal("--workspace", workspace, "third topic") as chat:
        chat.see("You said: third topic")
        chat.say("/clear")
        chat.see("A new conversation")
        assert "third" not in "".join(chat.screen.display)
        chat.say("/resume")
        chat.until(lambda: chat.lines()[-1].endswith("first topic"))
        chat.type(f"{DOWN}\r")
        chat.see("› second topic\nYou said: second topic")
        chat.question("›")
        for keys, offered in (("/dep", "Deploys."), ("\t @my", "my notes.txt")):
            chat.type(keys)
            chat.see(offered)
        chat.type("\t\r")
        chat.until(lambda: len(fake.requests) == 4)
    first, _, last = (message.text for message in fake.requests[-1].messages)
    assert first == "second topic" and "# Skill: deploy-shop" in last and "in the file" in last


def test_a_model_belongs_to_its_conversation_and_serves_its_subagents(command, talking_to):
    def script(request):
        last = request.messages[-1]
        is_order = not isinstance(last, ToolResult) and last.text.endswith("split it")
        return call("delegate_task", goal="Look.") if is_order else "Done."

    fake = talking_to(script)

    def models_asked(*arguments, stdin=""):
        fake.bodies.clear()
        command(*arguments, stdin=stdin)
        return [body["model"] for body in fake.bodies]

    assert models_asked("--session", "a", stdin="hi\n/model big\nhi\n/new\nhi\n") == [
        "fake-model",
        "big",
        "fake-model",
    ]
    asked = models_asked("ask", "--session", "a", "--yes", "split it")
    assert len(asked) >= 3 and set(asked) == {"big"}
    assert models_asked("chat", stdin="/resume a\nhi\n/model default\nhi\n") == ["big", "fake-model"]
    assert models_asked("ask", "--session", "a", "hi") == ["fake-model"]
    assert models_asked("ask", "--model", "small", "hi") == ["small"]
    assert "Model: openai_compat/small" in command("-c", stdin="/model\n").out


def test_a_key_goes_only_to_its_own_provider(tmp_path):
    def switched(provider, model, name):
        keys = {
            "LLM_PROVIDER": provider,
            "MODEL_ID": model,
            "LLM_API_KEY": "own",
            "ANTHROPIC_API_KEY": "theirs",
        }
        home = Home(tmp_path / "home", environ=keys)
        switch = ModelSwitch(agent := Agent(configured := load_model(home)), home, configured)
        switch.switch(name, session := Session())
        chosen = agent.model.endpoint
        switch.follow(session)
        assert agent.model.endpoint == chosen
        home.close()
        return chosen.provider, chosen.model, chosen.api_key

    assert switched("openai", "a", "b") == switched("openai", "a", "openai/b") == ("openai", "b", "own")
    assert switched("openai", "a", "anthropic/c") == ("anthropic", "c", "theirs")
    assert switched("openrouter", "openai/a", "anthropic/c") == ("openrouter", "anthropic/c", "own")
    for name, cause in (
        ("deepseek/d", "needs a key"),
        ("openai_compat/e", "base_url"),
        ("a b", "not the id"),
    ):
        with pytest.raises(LamarckError, match=cause):
            switched("openai", "a", name)
