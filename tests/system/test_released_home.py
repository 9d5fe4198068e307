"""A home that the first release made opens whole. tests/released/ has it, and the script that made it."""

import json
import zipfile
from pathlib import Path

import openai
import pytest

from lamarck import ScriptedModel, Session, open_agent
from lamarck.learning.journal.journal import Journal
from lamarck.service.gateway.gateway import Gateway
from lamarck.service.gateway.supervisor import enabled_channels
from lamarck.storage.changes import read_if_there
from tests.support.gateway import Wire
from tests.support.harness import echo
from tests.support.in_process import command  # noqa: F401
from tests.support.rig import whole_agent
from tests.support.waiting import until

# ruff: noqa: F811

BACKUP = Path(__file__).parents[1] / "released" / "format_1.zip"
LISTINGS = json.loads(BACKUP.with_suffix(".json").read_text(encoding="utf-8"))
MADE_IN = "/tmp/lamarck-format-1/home"


@pytest.fixture
def old(home):
    with zipfile.ZipFile(BACKUP) as archive:
        archive.extractall(home.root, [name for name in archive.namelist() if name != "lamarck-backup.json"])
    text = home.config_file.read_text()
    home.config_file.write_text(text.replace("every_turns = 1", "enabled = false"))
    home = home.beside(home.root)
    yield home
    home.close()


def as_far_as(now, then):
    """`now`, without the fields that have been added since."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: as_far_as(now[key], then[key]) for key in then if key in now}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(as_far_as, now, then))
    return now


def states(command):
    return {job["target"]: job["state"] for job in json.loads(command("cron", "list", "--json").out)}


@pytest.mark.parametrize("way", ["in place", "restored"])
def test_every_listing_says_what_it_said(command, home, request, way):
    command("restore", BACKUP) if way == "restored" else request.getfixturevalue("old")
    for words, then in LISTINGS.items():
        now = json.loads(command(*words.split(), "--json").out.replace(str(home.root), MADE_IN))
        assert then and as_far_as(now, then) == then, words
    with zipfile.ZipFile(BACKUP) as archive:
        for name in archive.namelist():
            if not name.endswith((".db", "config.toml", "lamarck-backup.json")):
                assert (home.root / name).read_bytes() == archive.read(name), name


def test_its_conversations_go_on_and_its_lessons_can_be_undone(command, old, workspace):
    with open_agent(old.root, model=(model := ScriptedModel(echo))) as agent:
        for name in ("first", "second", "new"):
            agent.commands["plan"].run("off", session := Session(id=name, workspace=workspace))
            agent.run("Go on.", session)
        assert agent.tools.get("made_count").spec.description == "Count words."
    first, second, new = (request for request in model.requests if request.purpose == "chat")
    assert first.messages[0].text == "My doctor is Okonkwo."
    assert "They spoke of a doctor." in second.messages[0].text
    assert all(words in new.system for words in ("librarian", "我住在根特", "never pip", "brew"))
    assert "Miso" not in new.system
    command("skills", "restore", "old")
    command("learned", "undo", "1")
    assert "我住在根特" not in command("memory", "list").out


def test_its_journal_is_undone_to_the_start_through_versions_kept_in_pieces(command, old):
    journal, notes = Journal(old), old.root / "memory" / "USER.md"
    command("memory", "add", "Long. " * 1_000, "--layer", "user")
    assert old.db.run("SELECT 1 FROM journal_files WHERE in_pieces")
    entries = [entry for entry in journal.entries(state="applied") if entry.layer in ("user", "skill")]
    for entry in entries:
        command("learned", "undo", str(entry.id))
    assert (
        len(entries) > 3 and read_if_there(notes) == journal.changes(journal.touching(notes)[-1].id)[0].before
    )


def test_its_gateway_goes_on_with_no_more_rights_than_it_should_have(command, old, workspace):
    slack, model = Wire("slack", ["U2"]), ScriptedModel(echo)
    with (
        whole_agent(old, model) as agent,
        Gateway(agent, old, [slack.plug, *enabled_channels(old)], workspace) as gateway,
    ):
        assert slack.heard("D1", 1) == ["You said: Still waiting."]
        assert "Okonkwo" in model.requests[0].system
        assert slack.heard("D2", 1) == ["Not sent yet."]
        slack.ask("U2", "/new", "D2")
        slack.ask("U2", "And mine?", "D2")
        assert "Miso" in model.requests[-1].system and "Okonkwo" not in model.requests[-1].system

        address = until(lambda: gateway.channels["http"].address)

        def hears_of_the_past(token, *earlier, **options):
            messages = [{"role": role, "content": text} for role, text in (*earlier, ("user", "Again."))]
            with openai.OpenAI(base_url=address, api_key=token) as client:
                client.chat.completions.create(model="x", messages=messages, **options)
            return "Over HTTP." in [message.text for message in model.requests[-1].messages]

        shared, chat = old.env["LAMARCK_HTTP_TOKEN"], {"extra_headers": {"X-Chat-Id": "c"}}
        assert hears_of_the_past(shared, ("user", "Over HTTP."), ("assistant", "Noted."), user="ana")
        assert not hears_of_the_past(shared, **chat)
        assert gateway.people.lacking_tokens() == ["http:default"]
        assert hears_of_the_past(command("gateway", "link", "http:default").out.splitlines()[-1], **chat)

    assert states(command) == {"": "enabled", "slack:D1": "enabled", "telegram:7": "disabled"}
    command("gateway", "revoke", "slack:U1")
    assert states(command)["slack:D1"] == "disabled"
