"""After a week, or on request, the words are in no byte under the home."""

import random
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest

from lamarck.core.errors import LamarckError
from lamarck.learning.forgetting.eraser import Eraser, erase_due
from lamarck.learning.journal.journal import Entry, Journal
from lamarck.models.scripted import call, last_said
from lamarck.service.backup.backup import back_up
from lamarck.service.gateway.outbox import Outbox
from lamarck.storage.database import Database
from lamarck.storage.home import Home
from tests.fakes import FakeProvider
from tests.support.forgetting import NOTE, SAID, SECRET, holding, knowing
from tests.support.forgetting import start_fixture as start_fixture
from tests.support.harness import calls_then, echo, lamarck
from tests.support.in_process import command  # noqa: F401
from tests.support.rig import Clock

# ruff: noqa: F811

KEPT = ("Indent with tabs.", "Keep answers short.")
LAYERS = ("user", "project")
SMALL_RESULTS = "[context]\nresult_tokens = 300\n"
RELEASED = Path(__file__).parents[2] / "released" / "format_1.zip"
WORK = calls_then(
    call("bash", command=f"echo {SECRET}"),
    call("read_file", path="deed.txt", offset=1, limit=3_000),
    call("todo", steps=[{"id": 1, "text": f"Visit {SECRET}"}]),
    answer=f"Noted, you are in {SECRET}.",
)


def busy(request):
    if request.purpose == "compact":
        return f"They live in {SECRET} Road." if SECRET in request.messages[0].text else "They chatted."
    return WORK(request) if last_said(request) == SAID else echo(request)


def spread(start):
    """The secret, in as many places as it can get to."""
    rig = start(knowing(chat=busy), SMALL_RESULTS)
    (rig.workspace / "deed.txt").write_text(f"{SECRET} Road\n" * 3_000)
    one = replace(rig.session(), kind="chat", chat="slack:D1", approver=lambda approval: True)
    rig.teach("Use tabs.", "Indent with tabs.", one)
    entry = rig.teach(SAID, NOTE, one)
    rig.skill("pizza-quillfeather", f"Have pizza sent to {SECRET} Road", entry)
    assert rig.agent.call_tool(call("skill", name="pizza-quillfeather"), one).outcome == "ok"
    rig.teach("Be brief.", "Keep answers short.", one)
    for number in range(6):
        rig.say(f"Story {number}. " * 60, one)
    rig.slash("/compact", one)
    rig.say("Have pizza sent.", rig.session("two"))
    for text in (f"Noted, you are in {SECRET}.", entry.line(), "Good morning."):
        Outbox(rig.home).post("slack:D1", text)
    typed = ["Use tabs.", SAID, "/memory forget quillfeather", "Be\n+brief."]
    (rig.home.root / "prompt_history").write_text("".join(f"\n# 2026-03-02\n+{line}\n" for line in typed))
    return rig, one


def test_it_can_be_restored_for_a_week_and_is_then_in_no_byte(start):
    rig, one = spread(start)
    assert rig.home.db.run("SELECT 1 FROM todo_lists, results, compactions, permission_log")
    [forgot, *_] = rig.ask_to_forget(one)
    rig.clock.wait(days=6, hours=23)
    rig.say("Still here?", one)
    assert {"journal", "prompt_history"} < set(holding(rig.home.root))
    rig.clock.wait(hours=1)
    rig.say("And now?", one)
    assert holding(rig.home.root) == []

    with pytest.raises(LamarckError, match="has been erased"):
        rig.journal.undo(forgot.id)
    assert [row.text for row in Outbox(rig.home).all()][-1] == "Good morning."
    assert (rig.home.root / "prompt_history").read_text().count("\n# ") == 2
    assert rig.recall.messages("tabs", one)
    assert "Indent with tabs." in start().next_request(rig.session("two"))
    rig.journal.undo_all(entry.id for entry in rig.journal.entries(state="applied", action="add", text=KEPT))
    assert rig.notes(one) == []
    rig.journal.approve(1)
    assert rig.notes(one) == ["Indent with tabs."] and holding(rig.home.root) == []


def test_a_forgetting_that_was_undone_is_never_erased(start):
    rig = start()
    rig.teach(SAID, NOTE, one := rig.session())
    rig.journal.undo(rig.ask_to_forget(one)[0].id)
    rig.clock.wait(days=30)
    assert SAID in rig.next_request(one) and rig.notes(one) == [NOTE]


def test_what_is_said_again_is_kept(start):
    rig = start()
    rig.teach(SAID, NOTE, one := rig.session())
    rig.ask_to_forget(one)
    again = rig.teach(SAID, NOTE, one)
    rig.clock.wait(days=8)
    assert SAID in rig.next_request(one) and rig.notes(one) == [NOTE]
    rig.journal.undo(again.id)
    assert rig.notes(one) == []


def test_a_turn_off_the_record_is_answered_then_not_sent_then_erased(start):
    rig = start()
    rig.journal.withheld.add([rig.say(SAID, one := rig.session()).turn])
    assert SECRET not in rig.next_request(one) and holding(rig.home.root)
    rig.clock.wait(days=7)
    assert holding(start().home.root) == []


@pytest.mark.parametrize("step", ["erase", "rewrite"])
def test_the_next_process_finishes_an_erasure_that_was_cut_short(start, monkeypatch, step):
    rig, one = spread(start)
    rig.ask_to_forget(one)
    rig.clock.wait(days=7)

    def crash(*arguments):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Journal if step == "erase" else Database, step, crash)
        erase_due(rig.home)
    assert holding(rig.home.root)
    assert holding(start().home.root) == []


def test_a_later_backup_does_not_hold_it(start, tmp_path):
    rig, one = spread(start)
    rig.ask_to_forget(one)
    rig.clock.wait(days=7)
    back_up(rig.home, tmp_path / "backup.zip")
    with zipfile.ZipFile(tmp_path / "backup.zip") as archive:
        archive.extractall(tmp_path / "unpacked")
    assert holding(tmp_path / "unpacked") == []


@pytest.mark.parametrize("first", [False, True], ids=["at once", "forgotten before"])
@pytest.mark.parametrize("provider", ["anthropic", "openai", "openai_compat"])
def test_the_command_erases_at_once_and_the_conversation_goes_on(start, command, provider, first):
    rig, one = spread(start)
    name = rig.memory.find(one, SECRET)[0].note.id
    rig.clock.now = Home(rig.home.root).now()
    if first:
        command("memory", "forget", name)
    assert command("memory", "forget", "--erase", name).out.startswith(f"Erased (user): {NOTE}")
    assert holding(rig.home.root) == []
    assert "No note matches" in command("memory", "forget", "--erase", name, code=1).err
    with FakeProvider(provider, lambda request: f"I see {len(request.messages) > 5}.") as fake:
        assert "I see True." in lamarck("ask", "--session", "one", "Go on.", env=fake.env).stdout


def test_a_conversation_is_deleted_and_what_it_taught_is_named(start, command):
    rig = start(knowing(chat=busy), SMALL_RESULTS)
    (rig.workspace / "deed.txt").write_text(f"{SECRET} Road\n" * 3_000)
    rig.teach("Use tabs.", "Indent with tabs.", one := rig.session())
    rig.say(SAID, one)
    rig.say("Hello.", rig.session("two"))
    with rig.transcripts.claim("one"):
        assert "middle of a turn" in command("sessions", "delete", "one", code=1).err
    assert "Indent with tabs." in command("sessions", "delete", "one").out
    assert holding(rig.home.root) == []
    assert "one" not in (listed := command("sessions", "list").out) and "two" in listed
    assert "no conversation" in command("sessions", "delete", "one", code=1).err
    assert SECRET not in rig.next_request(one)  # a terminal that still had it open
    assert holding(rig.home.root) == []


def test_the_week_for_what_the_first_release_forgot_starts_at_the_upgrade(tmp_path):
    with zipfile.ZipFile(RELEASED) as archive:
        archive.extractall(tmp_path / "old")
    home = Home(tmp_path / "old", clock=(clock := Clock()))
    clock.wait(days=3_000)
    [forgotten] = Eraser(home).waiting()
    clock.wait(days=6)
    erase_due(home)
    assert holding(home.root, forgotten.text)
    clock.wait(days=1)
    erase_due(home)
    assert holding(home.root, forgotten.text) == []
    home.close()


@pytest.mark.parametrize("seed", range(3))
def test_whatever_is_erased_every_other_entry_still_undoes(start, seed):
    chance, rig = random.Random(seed), start(lambda request: "Fine.")
    one, live, erased = rig.session(), {}, []
    for number in range(12):
        word = f"zq{number}x"
        live[word] = rig.teach(f"My word is {word}", f"Likes the word {word}.", one, chance.choice(LAYERS))
        if chance.random() < 0.4:
            erased.append(word := chance.choice(sorted(live)))
            del live[word]
            rig.slash(f"/memory forget {word}", one)
            rig.clock.wait(days=chance.choice([0, 4, 8]))
    rig.clock.wait(days=7)
    erase_due(rig.home)
    for word in chance.sample(sorted(live), len(live)):
        rig.journal.undo(live.pop(word).id)
        assert sorted(rig.notes(one)) == sorted(entry.text for entry in live.values())
    assert erased and not any(holding(rig.home.root, word) for word in erased)


@pytest.mark.parametrize("is_replaced", [False, True])
@pytest.mark.parametrize("note", ["Has ZQV.", "我有癌症", NOTE])
def test_a_note_is_erased_where_it_was_announced_or_restated(start, note, is_replaced):
    rig = start(lambda request: "Fine.")
    rig.say("Hello.", running := rig.session("running"))
    cause = replace(rig.say(f"Plan my week. {note}", one := rig.session()), quote=note)
    rig.memory_writer.add(note, "user", one, cause)
    for session in (running, rig.session("new")):
        rig.say("What is for lunch?", session)
        assert any(note in message.text for message in session.messages)
    if is_replaced:
        cause = rig.say("That has changed.", one)
        rig.memory_writer.add("All is well again.", "user", one, cause, rig.memory.notes(one))
    rig.forgetter.forget(rig.memory.notes(one), one, Entry(actor="user", reason="You asked."))
    assert note not in rig.next_request(running)
    rig.clock.wait(days=7)
    erase_due(rig.home)
    assert holding(rig.home.root, note) == []
