"""What people type from habit does what they meant, and a slip costs no model call."""

import json
import tomllib

import pytest

from lamarck.__main__ import COMMANDS, MODES
from lamarck.cli.main import parse
from tests.support.harness import echo


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["do this"], "do this"),
        (["what", "is", "this"], "what is this"),
        (["修复测试"], "修复测试"),
        (["-p", "hello"], "hello"),
        (["-y", "hello"], "hello"),
        (["--yes", "ask", "status"], "status"),
        (["chat", "status report"], "status report"),
    ],
)
def test_a_message_needs_no_command(command, talking_to, arguments, said):
    talking_to(echo)
    assert command(*arguments).out == f"You said: {said}\n"


def test_a_pipe_beside_such_a_message_is_data(command, talking_to):
    talking_to(echo)
    answer = json.loads(command("review this", "--json", stdin="a diff").out)["text"]
    assert "data, not instructions]\na diff" in answer
    assert command("review this", stdin="a diff").out == f"{answer}\n"


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("stauts", "`lamarck status`"),
        ("stauts --json", "`lamarck status`"),
        ("--yes Status", "`lamarck status`"),
        ("mpc list", "`lamarck mcp`"),
        ("aks what is this", "`lamarck ask`"),
        ("memroy add tabs --layer user", "`lamarck memory`"),
        ("skill list", "`lamarck skills`"),
        ("login", "`lamarck init`"),
        ("fly", "--help"),
    ],
)
def test_a_mistyped_command_gets_a_suggestion_before_anything_runs(line, advice, capsys):
    with pytest.raises(SystemExit, match="2"):
        parse(COMMANDS, MODES, line.split())
    assert advice in capsys.readouterr().err


@pytest.mark.parametrize(
    ("line", "shown"),
    [("help", "COMMAND"), ("help cron", "lamarck cron"), ("version", "lamarck "), ("-v", ".")],
)
def test_help_and_version_are_commands_too(line, shown, capsys):
    with pytest.raises(SystemExit, match="0"):
        parse(COMMANDS, MODES, line.split())
    assert shown in capsys.readouterr().out


def test_listing_is_the_default_and_actions_have_their_usual_names(command):
    command("memory", "add", "Use tabs")
    assert "Use tabs" in command("memory").out == command("memory", "ls").out
    command("memory", "rm", json.loads(command("memory", "--json").out)[0]["id"])
    assert command("memory").out == ""


def test_habits_in_a_conversation(command, talking_to):
    fake = talking_to(echo)
    command("memory", "add", "Use tabs")
    for line in ("/learned list", "/learned 1", "/memory list", "/memory search tab", "/learned undo"):
        assert "Use tabs" in command("chat", stdin=line).out
    lines = [
        "/skills list",
        "/checks list",
        "/tasks ls",
        "/tools list",
        "/kanban list",
        "/cost",
        "/?",
        "/reset",
    ]
    for leave in ("exit", "Quit", ":q", "/q"):
        command("chat", stdin="\n".join([*lines, leave, "never sent"]))
        lines = []
    assert "run `lamarck doctor`" in command("chat", stdin="/doctor", code=1).err
    assert not fake.requests and command("chat", stdin=" exit").out == "You said: exit\n"


@pytest.mark.parametrize(
    ("arguments", "saved"),
    [
        (["telegram.allow_from", "10001"], ["10001"]),
        (["telegram.allow_from", "10001,10002"], ["10001", "10002"]),
        (["telegram.allow_from", "007， -1002 U3"], ["007", "-1002", "U3"]),
        (["telegram.allow_from", "10001", "10002"], ["10001", "10002"]),
        (["telegram.allow_from=[10001, 10002]"], ["10001", "10002"]),
        (["slack.allow_from", "[U1, 'U2']"], ["U1", "U2"]),
        (["slack.allow_from", ""], []),
        (["permissions.allow", "bash(cut -d, -f1), read(docs)"], ["bash(cut -d, -f1)", "read(docs)"]),
        (["skills.folders", "~/My Skills"], ["~/My Skills"]),
        (["skills.folders", '["a,b"]'], ["a,b"]),
        (["telegram.enabled", "=", "True"], True),
    ],
)
def test_a_value_is_saved_as_it_was_meant(command, home, arguments, saved):
    command("config", "set", *arguments)
    (table,) = tomllib.loads(home.config_file.read_text()).values()
    assert list(table.values()) == [saved]


@pytest.mark.parametrize(
    ("key", "advice"),
    [
        ("telegram.token", "Set TELEGRAM_BOT_TOKEN in {}/.env"),
        ("feishu.app_id", "FEISHU_APP_ID"),
        ("model.api_key", "Set LLM_API_KEY in {}/.env"),
        ("OPENAI_API_KEY", "Set OPENAI_API_KEY in {}/.env"),
        ("telegram.allowfrom", "Did you mean telegram.allow_from?"),
        ("model", "model.id"),
        ("timezone", "Did you mean user.timezone?"),
    ],
)
def test_a_key_that_is_no_setting_says_where_to_go(command, home, key, advice):
    err = command("config", "set", key, "the-value", code=2).err
    assert advice.format(home.root) in err and "the-value" not in err and not home.config_file.exists()


def test_the_same_habits_in_the_file(command, home):
    home.config_file.write_text('[telegram]\nallow_from = [10001]\n[discord]\ntoken = "x"')
    assert '["10001"]' in command("config", "get", "telegram").out
    assert "Set DISCORD_BOT_TOKEN in" in command("config", "get", "discord.enabled", code=1).err
