import json
import logging

import pytest

from lamarck.assemble import SETTINGS
from lamarck.cli import main
from lamarck.cli.app import Assembly
from tests.fakes import FakeProvider
from tests.support.rig import whole_agent


@pytest.fixture
def cron(capsys, monkeypatch):
    monkeypatch.setattr(logging.getLogger("lamarck"), "handlers", [])

    def command(*arguments, code=0):
        assert main.run({"cron": ""}, lambda: Assembly(whole_agent, SETTINGS), ["cron", *arguments]) == code
        printed = capsys.readouterr()
        return json.loads(printed.out) if "--json" in arguments else printed

    return command


@pytest.fixture
def provider(monkeypatch):
    with FakeProvider("openai_compat", lambda request: "All \x1b[2Jquiet.") as fake:
        for name, value in fake.env.items():
            monkeypatch.setenv(name, value)
        yield fake


def test_next_prints_one_iso_time_a_line(cron):
    printed = cron(
        "next", "30 1 * * *", "--tz=America/New_York", "--after=2026-11-01T01:10-05:00", "--count=2"
    )
    assert printed.out == "2026-11-02T01:30:00-05:00\n2026-11-03T01:30:00-05:00\n"


def test_next_takes_a_schedule_without_quotes(cron):
    after = "--after=2030-01-01T00:00Z"
    assert cron("next", "0", "9", "*", "*", "1-5", after).out == cron("next", "0 9 * * 1-5", after).out


def test_a_job_is_added_disabled_enabled_and_removed(cron):
    prompt = "Say '); DROP TABLE cron_jobs; -- {id}"
    assert "No scheduler is running" in cron("add", "@daily", prompt, "--tz", "Asia/Tokyo").err
    (row,) = cron("list", "--json")
    assert (row["prompt"], row["target"], row["next"][10:]) == (prompt, "", "T00:00:00+09:00")
    assert prompt in cron("list").out
    for action, enabled in (("disable", 0), ("enable", 1)):
        cron(action, "1")
        assert cron("status", "--json")["enabled"] == enabled
    assert cron("status").out.startswith("scheduler    not running")
    assert cron("status", "--json")["ticker"] is False
    cron("remove", "1")
    assert cron("list", "--json") == []


def test_a_job_for_a_channel_that_is_off_gets_a_warning(cron, home):
    home.config_file.write_text("[telegram]\nenabled = true\n[slack]\nenabled = false\n")
    for channel, warned in (("telegram", False), ("slack", True)):
        assert ("no channel" in cron("add", "@daily", "Check.", "--to", f"{channel}:7").err) == warned


def test_run_prints_and_keeps_the_output_and_leaves_the_schedule_alone(cron, provider):
    added = cron("add", "in 5w", "Check.", "--to", "telegram:42", "--allow", "bash", "--json")
    assert cron("run", "1").out == "All \\x1b[2Jquiet.\n"
    shown = cron("show", "1", "--json")
    assert (shown["next"], shown["tools"][-1]) == (added["next"], "bash")
    assert [(run["state"], run["delivery"]) for run in shown["runs"]] == [("ok", "waiting")]
    assert "All \\x1b[2Jquiet." in cron("show", "1").out


@pytest.mark.parametrize(
    ("arguments", "code", "advice"),
    [
        (["add", "2020-01-01T09:00", "Hi"], 1, "it is now"),
        (["add", "in 999999w", "Hi"], 1, "nearer"),
        (["add", "@daily", " "], 1, "1 to 4,000"),
        (["add", "@daily", "Hi", "--to", "me"], 2, "CHANNEL:CHAT"),
        (["add", "@daily", "Hi", "--allow", "bsh"], 2, "bash"),
        (["next", "@daily", "--after", "0001-01-01"], 2, "ISO time"),
        (["next", "@daily", "--count", "99999"], 2, "10,000"),
        (["next", "0", "9", "a.txt", "b.txt", "a.txt", "b.txt", "1-5"], 2, "Put it in quotes"),
        (["run", "7"], 1, "no job 7"),
    ],
)
def test_bad_input_is_explained_and_stores_nothing(cron, provider, arguments, code, advice):
    assert advice in cron(*arguments, code=code).err
    assert cron("list", "--json") == []


def test_a_job_that_cannot_be_read_is_listed_and_can_be_removed(cron, home):
    cron("add", "@daily", "Hi")
    home.db.run("UPDATE cron_jobs SET due = 'soon'")
    assert [row["state"] for row in cron("list", "--json")] == ["unreadable"]
    assert "Repair its row" in cron("enable", "1", code=1).err
    cron("remove", "1")
    assert cron("status", "--json")["unreadable"] == 0
