"""The keyboard while the agent works, on a real pseudo-terminal. The model's words are scripted."""

import threading

import pytest

from lamarck.core.messages import ToolResult, UserMessage
from lamarck.learning.review.review import unread_turns
from lamarck.models.scripted import call
from lamarck.storage.transcripts import Transcripts
from tests.fakes.provider import FakeProvider
from tests.support.terminal import terminal

LEFT, ESCAPE = "\x1b[D", "\x1b"
CALLS = {"look": call("list_dir"), "edit": call("write_file", path="a.txt", content="new\n")}


def pasted(text):
    return f"\x1b[200~{text}\x1b[201~"


@pytest.fixture
def talk(home, workspace):
    """The terminal, and a semaphore that the answer to any message with "slowly" in it waits for."""
    home.config_file.write_text("[review]\nenabled = false\n")
    go_on = threading.Semaphore(0)

    def script(request):
        last = request.messages[-1]
        if isinstance(last, ToolResult):
            return "Finished."
        said = last.text.split("\n\n")[-1]
        if "slowly" in said:
            go_on.acquire(timeout=60)
        return CALLS.get(said.split()[-1]) or f"Heard {said!r}."

    with (
        FakeProvider("openai_compat", script) as fake,
        terminal("--workspace", workspace, env=fake.env) as chat,
    ):
        chat.requests = fake.requests
        yield chat, go_on
        go_on.release()


def slowly(chat, text):
    asked = len(chat.requests)
    chat.say(text)
    chat.until(lambda: len(chat.requests) > asked)


def said(home):
    """The messages that the review will read as the person's own."""
    return [stored.message.text for stored in unread_turns(Transcripts(home))]


def test_a_message_steers_the_next_step_or_else_comes_next(talk, home, workspace):
    chat, go_on = talk
    (workspace / "b.txt").write_text("from a file")
    slowly(chat, "slowly look")
    chat.type(f"use b.txt{LEFT * 5}@")
    chat.question("› use @b.txt")
    chat.type("\r中文 too\r/stream off\r")
    chat.see("waiting: /stream off")
    go_on.release()
    chat.see("Streaming is off.")  # a command waits for the end of the turn
    assert len(chat.requests) == 2 and "› use @b.txt" in chat.lines()
    *_, result, file, steering = (stored.message for stored in Transcripts(home).all()[:-1])
    assert isinstance(result, ToolResult) and steering == UserMessage("use @b.txt\n中文 too")
    assert file.source == "harness" and "from a file" in file.text

    slowly(chat, "slowly answer")
    chat.type("and then this\rhalf a")
    chat.question("› half a")
    go_on.release()
    chat.see("Heard 'and then this'.")
    chat.type(" line\r")
    chat.see("Heard 'half a line'.")
    assert said(home)[1:] == ["use @b.txt\n中文 too", "slowly answer", "and then this", "half a line"]

    slowly(chat, "slowly answer")
    chat.type("never sent\r")
    chat.see("waiting: never sent")
    chat.type(ESCAPE)
    chat.see("Cancelled.")
    chat.question("› never sent")
    assert "never sent" not in said(home)


def test_a_question_neither_takes_nor_loses_what_is_being_typed(talk, home, workspace):
    chat, go_on = talk
    slowly(chat, "slowly edit")
    chat.type(pasted("y\ryes\r"))
    chat.see("  yes")
    go_on.release()
    chat.see("● write_file")
    chat.type("y")  # the question is ready, and waits for a pause
    chat.question("[y/N]")
    assert not (workspace / "a.txt").exists()
    chat.type("y\r")
    chat.see("Finished.")
    chat.type("es, all one\r")
    chat.see(r"Heard 'y\nyes\nyes, all one'.")
    assert chat.lines().count("  │ +new") == 1

    (workspace / "a.txt").write_text("old\n")
    chat.say("/new")
    chat.say("edit")
    chat.question("[y/N]")
    chat.type(pasted("y\rbut in b.txt") + "\r")
    chat.see(r"Heard 'y\nbut in b.txt'.")
    assert (workspace / "a.txt").read_text() == "old\n"


def test_what_is_off_the_record_never_shares_a_turn(talk, home):
    chat, go_on = talk
    for first, second in [
        ("slowly look", "Off the record: I am ill"),
        ("Off the record: slowly look", "on it"),
    ]:
        slowly(chat, first)
        chat.type(f"{second}\r")
        chat.see(f"waiting: {second}")
        go_on.release()
        chat.see(f"Heard {second!r}.")
    assert chat.lines().count("Finished.") == 2
    assert sum(line.startswith("✦ Off the record") for line in chat.lines()) == 2
