"""What `doctor` and `status` say about channels and jobs."""

import json
import logging
import sqlite3
import sys

import pytest

from lamarck.__main__ import COMMANDS, assembly, choose
from lamarck.cli.main import run
from lamarck.guard.sandbox import sandbox
from lamarck.service.cron.jobs import Jobs
from lamarck.service.gateway.presence import Presence
from lamarck.service.profiles import profiles
from tests.fakes import FakeProvider

TOKEN = "a-token-for-these-tests"


@pytest.fixture
def cli(capsys, monkeypatch):
    monkeypatch.setattr(logging.getLogger("lamarck"), "handlers", [])
    monkeypatch.delenv("TELEGRAM_BOT_TOKEN", raising=False)
    monkeypatch.setenv("LAMARCK_HTTP_TOKEN", TOKEN)

    def command(*arguments, code=0):
        assert run(COMMANDS, assembly, list(arguments), choose) == code
        printed = capsys.readouterr()
        return json.loads(printed.out) if "--json" in arguments else printed.out + printed.err

    with FakeProvider("openai_compat", lambda request: "Hello.") as fake:
        for name, value in fake.env.items():
            monkeypatch.setenv(name, value)
        yield command


def findings(cli, name, *options, code=0):
    checks = cli(*options, "doctor", "--offline", "--json", code=code)
    return [f"{check['status']} {check['detail']}" for check in checks if check["name"] == name]


def test_each_channel_that_lacks_its_token_or_its_extra_is_named_with_the_fix(cli, home, monkeypatch):
    home.config_file.write_text("http.enabled = true\ntelegram.enabled = true\nslack.enabled = false\n")
    assert findings(cli, "telegram", code=1)[0].startswith("fail TELEGRAM_BOT_TOKEN is not set")
    assert findings(cli, "http", code=1)[0].startswith("ok")
    assert findings(cli, "slack", code=1) == []
    monkeypatch.setitem(sys.modules, "aiohttp", None)
    assert "pip install -e '.[http]'" in findings(cli, "http", code=1)[0]


def test_a_running_gateway_is_asked_how_its_channels_are(cli, home):
    home.config_file.write_text("http.enabled = true\n")
    assert "http (not started)" in cli("status")
    with (presence := Presence(home)).held():
        assert findings(cli, "http")[0].startswith("warn The running gateway does not have it")
        presence.publish([{"name": "http", "state": "down: the port is taken"}])
        assert findings(cli, "http", code=1) == ["fail down: the port is taken"]
        facts = cli("status", "--json")
    assert (facts["gateway"], facts["channels"]) == ("running", {"http": "down: the port is taken"})


def test_jobs_that_will_not_fire_or_arrive_are_reported_with_the_profiles_own_command(cli, home):
    profiles.create(home, "work")
    work = ("--profile", "work")
    assert findings(cli, "jobs", *work) == []
    for _ in range(4):
        cli(*work, "cron", "add", "@daily", "Check.")
    jobs = Jobs(profiles.open_profile(home, "work"))
    jobs.update(2, target="telgram:7")  # `cron add` refuses this, but an older home may hold it
    jobs.update(3, failures=3, paused="Paused.")
    jobs.update(4, zone="Mars/Olympus")

    unreadable, failed, misspelt, idle = findings(cli, "jobs", *work)
    assert "Job 4 cannot be read" in unreadable and "`lamarck --profile work cron show 3`" in failed
    assert "no channel telgram" in misspelt and "No scheduler" in idle
    assert cli(*work, "status", "--json")["jobs"] == 2

    for number in (2, 3, 4):
        jobs.remove(number)
    with jobs.lock("ticker"):
        assert findings(cli, "jobs", *work) == ["ok 1 enabled"]


def test_a_job_is_not_promised_a_tool_that_is_switched_off(cli, home):
    home.config_file.write_text('[tools]\ndeny = ["bash"]\n')
    assert "cannot have the tool 'bash'" in cli("cron", "add", "@daily", "Tidy.", "--allow", "bash", code=2)


def test_it_says_what_the_platform_lacks(cli, monkeypatch):
    monkeypatch.setattr(sandbox, "unavailable", lambda: "AppArmor stops bubblewrap")
    assert findings(cli, "sandbox") == [
        "warn Tests and builds will ask first, because AppArmor stops bubblewrap."
    ]
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    assert "needs SQLite 3.35" in findings(cli, "database", code=1)[0]
