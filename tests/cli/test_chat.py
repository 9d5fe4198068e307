"""The real command on a real pseudo-terminal, judged by what a terminal emulator shows."""

import io
import stat
import threading
import time

import pytest
from rich.console import Console

from lamarck.cli.terminal.display import Display
from lamarck.cli.terminal.markdown import Blocks
from lamarck.core.agent import Agent
from lamarck.core.messages import AssistantMessage, ToolResult
from lamarck.models.scripted import call
from tests.fakes.provider import FakeProvider
from tests.support.harness import with_reviewer
from tests.support.terminal import Screen, terminal
from tests.support.waiting import until

CTRL_C, CTRL_D, UP, ALT_ENTER = "\x03", "\x04", "\x1b[A", "\x1b\r"
ANSWER = (
    "A **poem**:\nroses are <b>red</b> [blue]\x1b[2J &#x202e;\n\n- one\n\n- two\n\n"
    "```python\ndef f():\n\n" + "".join(f"    step({n})\n" for n in range(30)) + "```\n\n"
    "| Name | Path |\n|---|---|\n| a | " + "x" * 90 + " |\n\n[1]: the-source\n\nThe end."
)


def script(request):
    last = request.messages[-1]
    if isinstance(last, ToolResult):
        return "It was refused." if "declined" in last.text else "It was ok."
    said = last.text.split("\n\n")[-1]  # after a turn with no answer, messages arrive joined
    if said.startswith("edit"):
        return call("write_file", path="a.txt", content="new\x1b[8m\n")
    if said == "sleep":
        return call("bash", command="touch running; sleep 60")
    return f"Heard {said!r} as message {len(request.messages)}."


def drawn(text):
    console = Console(file=io.StringIO(), width=80)
    console.print(Blocks(text))
    return [line.rstrip() for line in console.file.getvalue().splitlines()]


def test_markdown_is_drawn_with_nothing_lost_or_obeyed():
    lines = drawn(ANSWER)
    assert lines[:6] == [
        "A poem:",
        r"roses are <b>red</b> [blue]\x1b[2J &#x202e;",
        "",
        " • one",
        " • two",
        "",
    ]
    assert {"def f():", "    step(29)", "[1]: the-source"} <= set(lines)
    assert "".join(lines).count("x") == 90 + 2


@pytest.mark.parametrize("stream", [True, False])
def test_a_streamed_answer_ends_as_if_drawn_whole(stream, monkeypatch):
    monkeypatch.setattr("lamarck.cli.terminal.live.FRAME_SECONDS", 0.001)
    monkeypatch.setenv("TERM", "xterm")
    console = Console(file=io.StringIO(), force_terminal=True, width=80, height=12)

    def screen():
        shown = Screen(12)
        shown.feed(console.file.getvalue().replace("\n", "\r\n").encode())
        return shown.lines()

    def model(request, on_text):
        for line in ANSWER.splitlines(keepends=True):
            on_text(line)
            time.sleep(0.003)
            if "step(25)" in line and stream:  # the end of a block taller than the screen is what shows
                assert until(lambda: screen()[-1] == "    step(25)")
        assert stream or "poem" not in console.file.getvalue()
        return AssistantMessage(ANSWER)

    Agent(model, listeners=[Display(console, console, stream=stream)]).run("go")
    assert screen() == drawn(ANSWER)


def test_typing_history_and_slash_commands(home):
    with FakeProvider("openai_compat", with_reviewer(script)) as fake, terminal(env=fake.env) as chat:
        chat.say(f"one\\\rtwo{ALT_ENTER}three")
        chat.see(r"Heard 'one\ntwo\nthree' as message 1.")
        chat.question("›")
        chat.type(UP)
        chat.question("  three")
        chat.type("\r")
        chat.see("as message 3.")
        chat.question("›")
        chat.type("/hi")
        chat.see("/history  show this conversation")
        chat.type("\t\r")
        chat.see("you: one")
        for keys, shown in [
            ("/he", "Alt-Enter"),
            ("/stream", "Streaming is off."),
            ("/tmp is full", "There is no command /tmp"),
            ("/new", "The last one is kept: lamarck --session"),
            (" /tmp is full", "Heard '/tmp is full' as message 1."),
            ("my key is sk-ant-api03-" + "a1B2" * 6, "as message 3."),
            ("/exit", "To carry on: lamarck --session"),
        ]:
            chat.say(keys)
            chat.see(shown)
        assert chat.exit_code() == 0
    history = (home.root / "prompt_history").read_text()
    assert "my key is" in history and "a1B2" not in history


def test_approvals_and_ctrl_c_at_every_stage(tmp_path):
    file = tmp_path / "a.txt"
    file.write_text("old\n")

    def hasty(request):
        if request.messages[-1].text.endswith("edit"):
            chat.type("y\r")  # before the question has been asked, so it is no answer
        return script(request)

    with FakeProvider("openai_compat", with_reviewer(hasty)) as fake, terminal(env=fake.env) as chat:
        fake.stall(-3)
        chat.say("hello")
        chat.see("Heard 'hello'")  # while the server still holds the rest
        assert not chat.echoes()  # keys pressed now would tear the drawing
        chat.type(CTRL_C)
        chat.see("Cancelled.")
        assert fake.hung_up.wait(20)

        chat.say("edit")
        chat.question("[y/N]")
        assert chat.lines()[-6:-4] == ["  │ -old", r"  │ +new\x1b[8m"]
        assert "The user cancelled that turn" in fake.requests[-1].messages[-1].text
        chat.type("\r")
        chat.see("Heard 'y'")  # it was a message
        chat.say("edit again")
        chat.question("[y/N]")
        chat.type(CTRL_C)
        chat.question("›")
        assert file.read_text() == "old\n"
        chat.say("edit at last")
        chat.question("[y/N]")
        chat.type("y\r")
        chat.see("It was ok.")
        assert file.read_text() == "new\x1b[8m\n" and "  Allow write_file? [y/N] y" in chat.lines()

        chat.say("sleep")
        chat.question("[y/N]")
        chat.type("y\r")
        chat.until((tmp_path / "running").exists)
        chat.type(CTRL_C)
        chat.say("still there")
        chat.see("Heard 'still there'")
        assert chat.lines().count("Cancelled.") == 3 and fake.rejected == []
        chat.question("›")
        chat.type(CTRL_D)
        assert chat.exit_code() == 0 and chat.echoes()


def test_the_review_never_gets_in_the_way_and_never_leaves_you_wondering():
    reviewer = with_reviewer(script, {"pytest": ("preference", "Always write tests with pytest")})
    may_review = threading.Event()

    def held_back(request):
        if request.schema:
            may_review.wait(60)
        return reviewer(request)

    with FakeProvider("openai_compat", held_back) as fake, terminal(env=fake.env) as chat:
        chat.say("Always write tests with pytest")
        chat.see("Heard")
        chat.question("›")
        chat.type("half typed")
        chat.question("half typed")
        may_review.set()
        chat.see("✦ Learned")
        chat.question("› half typed")

        may_review.clear()
        chat.type(", and never use tabs\r")
        chat.see("Heard 'half typed, and never use tabs'")
        chat.say("/exit")
        chat.see("Checking for lessons to keep. Ctrl-C")
        chat.type(CTRL_C)
        assert chat.exit_code() == 0 and chat.lines()[-1].startswith("To carry on")
        may_review.set()


def test_init_asks_and_keeps_the_key_private(home):
    dotenv = home.root / ".env"
    dotenv.write_text("OTHER=kept\nLLM_API_KEY=stale\n")
    with terminal("init") as init:
        for question, answer in [
            ("a name):", "nobody"),
            ("a name):", "openai_compat"),
            ("/v1]:", "http://127.0.0.1:1/v1"),
            ("Model id:", "small"),
            ("you have):", "fresh-key"),
        ]:
            init.question(question)
            before = init.lines()
            init.type(answer + "\r")
            init.until(lambda before=before: init.lines() != before)
        assert init.exit_code() == 0
        assert "Model: openai_compat/small at http://127.0.0.1:1/v1" in init.lines()
        assert "fresh-key" not in "".join(init.lines()) + home.config_file.read_text()
    assert dotenv.read_text() == "OTHER=kept\nLLM_API_KEY='fresh-key'\n"
    assert stat.S_IMODE(dotenv.stat().st_mode) == 0o600
