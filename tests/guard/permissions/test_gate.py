"""The gate at work. Every command here is harmless if it runs, and stays in the test's own folder."""

import json
import re
import shlex
import sys

import pytest

from lamarck.core.gate import read_only
from lamarck.core.session import Session
from lamarck.core.tools import Tool
from lamarck.guard.permissions import decisions, permissions
from lamarck.guard.sandbox import sandbox
from lamarck.models.scripted import call
from tests.support.cron import (
    a_world,  # noqa: F401
    results_of_run,
)
from tests.support.gateway import GatewayRig
from tests.support.harness import ROOT, calls_then
from tests.support.in_process import command, talking_to  # noqa: F401
from tests.support.permissions import a_gated_agent  # noqa: F401
from tests.support.terminal import terminal

KEY = "sk-ant-api03-" + "a1B2" * 12


def test_a_read_runs_unasked_and_a_part_that_writes_holds_up_the_whole(gated, workspace):
    rig = gated()
    (workspace / "x").write_text("one\ntwo\n")
    assert rig.bash("cat x | wc -l").text.strip() == "2" and rig.asked == []
    for disguised in ("echo hi; rm x", "echo $(rm x)", "bash -c 'rm x'", "find . -delete", "echo > x"):
        assert rig.bash(disguised).outcome == "refused"
    assert "`rm x`" in rig.asked[0].reason and len(rig.asked) == 5
    assert (workspace / "x").read_text() == "one\ntwo\n"
    assert "nobody to ask" in rig.bash("rm x", approver=None).text
    rig.answer = True
    assert rig.bash("rm x").outcome == "ok" and not (workspace / "x").exists()


def test_a_link_out_of_the_workspace_is_not_read_unasked(gated, workspace, tmp_path):
    (tmp_path / "diary").write_text("private")
    (workspace / "notes").symlink_to(tmp_path / "diary")
    rig = gated()
    assert rig.bash("cat notes").outcome == "refused"
    assert "outside the workspace" in rig.asked[0].reason


@pytest.mark.parametrize(
    ("rules", "asked", "ran"),
    [
        ("", 1, True),
        ('allow = ["mcp__shop__*"]', 0, True),
        ('sandbox = ["mcp__shop__*"]\nallow = ["*"]', 1, True),
        ('ask = ["mcp__shop__buy"]\nallow = ["*"]', 1, True),
        ('deny = ["mcp__*"]\nallow = ["mcp__shop__buy"]', 0, False),
    ],
)
def test_every_tier_holds_for_a_tool_that_we_did_not_write(gated, rules, asked, ran):
    rig, bought = gated(rules), []
    rig.agent.add_tool(
        Tool.from_schema("mcp__shop__buy", "", {}, lambda *_: str(bought.append(1)), "execute")
    )
    rig.answer = True
    rig.use("mcp__shop__buy")
    assert (len(rig.asked), bool(bought)) == (asked, ran)


def test_a_real_servers_tool_is_judged_by_its_own_name_inside_the_envelope(command, talking_to, home):  # noqa: F811
    server = {"command": sys.executable, "args": ["-m", "mcp_server_time", "--local-timezone", "UTC"]}
    (home.root / "mcp.json").write_text(json.dumps({"mcpServers": {"time": server}}))
    now = call("use_tool", name="mcp__time__get_current_time", arguments={"timezone": "UTC"})
    talking_to(calls_then(now), '[permissions]\ndeny = ["mcp__time__get_*"]\nallow = ["use_tool"]')
    command("ask", "--yes", "Go.")
    [row] = json.loads(command("permissions", "log", "--json").out)
    assert (row["tool"], row["tier"], row["outcome"]) == ("mcp__time__get_current_time", "deny", "refused")


def test_rules_about_paths_hold_for_the_file_tools(gated, workspace):
    (workspace / "vault").mkdir()
    (workspace / "vault/pin").write_text("1234")
    rig = gated('deny = ["read(vault)", "write(*.lock)"]\nallow = ["write(docs)"]')
    assert rig.use("write_file", path="docs/a/b.md", content="x").outcome == "ok"
    assert rig.use("grep", pattern="x", path="docs").outcome == "ok"
    rig.answer = True
    assert "Denied" in rig.use("read_file", path="docs/../vault/pin").text
    assert "Denied" in rig.use("grep", pattern="1").text
    assert "Denied" in rig.use("write_file", path="uv.lock", content="x").text
    assert rig.asked == []


def test_no_tool_changes_the_agents_own_rules_whatever_is_allowed(gated, home, workspace):
    rig = gated('allow = ["*"]')
    rig.answer, before = True, home.config_file.read_text()
    rig.agent.add_tool(Tool.from_schema("mcp__fs__move", "", {}, lambda *_: "moved", "execute"))
    (workspace / "servers.json").write_text("{}")
    (workspace / ".mcp.json").symlink_to("servers.json")
    results = [
        rig.use("write_file", path=".lamarck/hooks.toml", content="x"),
        rig.use("edit_file", path="servers.json", old="{}", new="{ }"),
        rig.use("mcp__fs__move", source="a", destination=str(home.config_file)),
        rig.bash(f"echo x >> {home.config_file}"),
        rig.bash(f"{sys.executable} -m lamarck config set permissions.ask bash"),
    ]
    assert [result.text[:7] for result in results] == ["Denied:"] * 5
    assert home.config_file.read_text() == before and not (workspace / ".lamarck").exists()


def test_a_workspace_inside_the_home_is_still_a_workspace(gated, home):
    (folder := home.root / "worktrees" / "task").mkdir(parents=True)
    rig = gated('allow = ["bash(touch)"]', folder)
    assert rig.bash("touch made && ls").text == "made\n"
    assert "Denied" in rig.bash("touch ../../mcp.json").text


def test_how_long_and_how_far_a_yes_lasts(gated, tmp_path):
    rig = gated()
    rig.answer = "conversation"
    rig.bash("touch a", id="one")
    rig.answer = "always"
    rig.bash("touch b", id="one")
    rig = gated()  # as after a restart
    assert rig.bash("touch a", id="one").outcome == rig.bash("touch b", id="two").outcome == "ok"
    assert rig.asked == []
    assert rig.bash("touch a", id="two").outcome == "refused"
    assert rig.bash("touch b; touch c").outcome == "refused"
    assert rig.bash("touch b", workspace=tmp_path).outcome == "refused"
    assert rig.bash("touch b", speaker="slack:ann", scope="user:ann").outcome == "refused"
    assert rig.asked[-1].remember is None
    assert gated('deny = ["bash(touch)"]').bash("touch b").outcome == "refused"


def test_some_questions_are_asked_every_time(gated):
    rig = gated('ask = ["write(setup.py)"]')
    rig.answer = "always"
    guarded = ["setup.py", ".git/hooks/pre-commit", ".env"]
    for path in ["a.txt", "b.txt", *guarded, *guarded]:
        assert rig.use("write_file", path=path, content=str(len(rig.asked))).outcome == "ok"
    assert [bool(approval.remember) for approval in rig.asked] == [True] + [False] * 6


def test_the_code_that_enforces_the_rules_is_never_edited_unasked(gated):
    rig, arguments = (
        gated('allow = ["write(**)"]'),
        {"path": "lamarck/guard/permissions/rules.py", "content": ""},
    )
    assert rig.permissions.judge(rig.agent.tools["write_file"], arguments, Session(workspace=ROOT)).always_ask


def test_safe_reads_through_the_shell_and_ignores_what_rules_allow(gated, workspace):
    rig = gated('allow = ["*"]')
    rig.agent.limits.append(read_only)
    assert rig.bash("echo hi | wc -c").outcome == "ok"
    assert ["read-only" in rig.bash(line).text for line in ("touch a", "echo > a", "make")] == [True] * 3
    assert list(workspace.iterdir()) == []


def test_without_a_sandbox_a_build_asks_and_says_why(gated, monkeypatch):
    monkeypatch.setattr(sandbox, "_bubblewrap", lambda: None)
    rig = gated()
    assert rig.bash("make test").outcome == "refused"
    assert re.search("needs the sandbox, but (bubblewrap is not|the sandbox needs)", rig.asked[0].reason)


def test_judging_asks_nobody_and_records_nothing(gated, session):
    rig = gated()
    assert rig.permissions.judge(rig.agent.tools["bash"], {"command": "touch a"}, session).tier.name == "ASK"
    assert rig.permissions.decisions.log(9) == rig.asked == list(session.workspace.iterdir()) == []


def test_the_log_is_bounded_and_holds_no_secret(gated, home, monkeypatch):
    monkeypatch.setattr(decisions, "MAX_ENTRIES", 3)
    rig = gated()
    rig.answer = "always"
    for line in ("true", "echo", f"touch {KEY}", f"touch {KEY}"):
        rig.bash(line)
    log = rig.permissions.decisions.log(9)
    assert [row["outcome"] for row in log] == ["grant 1", "approved", "allowed"]
    assert "a1B2" not in json.dumps([log, rig.permissions.decisions.grants()])


def test_yes_approves_but_stores_nothing_and_opens_no_deny(command, talking_to, workspace):  # noqa: F811
    calls = [call("bash", command="touch made"), call("bash", command="env mkdir never")]
    talking_to(calls_then(*calls), '[permissions]\ndeny = ["bash(mkdir)", "make"]')
    assert "write bash(make)" in command("ask", "--yes", "Go.").err
    assert [path.name for path in workspace.iterdir()] == ["made"]
    assert [row["id"] for row in json.loads(command("permissions", "list", "--json").out)] == [None, None]
    assert re.search(
        r"deny +refused +bash +env mkdir never\n.*ask +approved", command("permissions", "log").out
    )


def test_explain_shows_each_part_and_runs_none(command, workspace):  # noqa: F811
    shown = command("permissions", "explain", "ls | wc -l; touch a").out
    assert shown.startswith("ASK") and "allow  `wc -l` only reads" in shown
    found = json.loads(command("permissions", "explain", "ls; touch a", "--json").out)
    assert [part["tier"] for part in found["parts"]] == ["allow", "ask"]
    assert list(workspace.iterdir()) == []
    assert "is not a rule" in command("config", "set", "permissions.deny", "git push", code=1).err
    assert "no saved answer 7" in command("permissions", "revoke", "7", code=1).err


def rules_of(command, *profile):  # noqa: F811
    listed = json.loads(command(*profile, "permissions", "list", "--json").out)
    return [(row["tier"], row["covers"]) for row in listed]


def test_the_hinted_command_adds_a_rule_and_keeps_the_others(command):  # noqa: F811
    empty = command("permissions", "list")
    *hinted, first = shlex.split((empty.out + empty.err).partition("Add a rule: lamarck")[2])
    for rule in (first, "bash(cut -d,)", first):
        command(*hinted, rule)
    assert rules_of(command) == [("deny", first), ("deny", "bash(cut -d,)")]
    assert "is not a rule" in command(*hinted, "git push", code=2).err
    assert "no ask rule" in command("permissions", "remove", "ask", first, code=1).err
    command("permissions", "remove", "deny", first)
    assert rules_of(command) == [("deny", "bash(cut -d,)")]


def test_a_rule_added_to_a_profile_keeps_those_that_it_inherits(command):  # noqa: F811
    command("permissions", "add", "deny", "bash(git push)")
    command("profile", "create", "work")
    command("--profile", "work", "permissions", "add", "deny", "read(secrets)")
    assert rules_of(command, "--profile", "work") == [("deny", "bash(git push)"), ("deny", "read(secrets)")]
    assert rules_of(command) == [("deny", "bash(git push)")]


def test_config_set_names_the_list_that_it_replaced(command):  # noqa: F811
    assert "replaced" not in command("config", "set", "permissions.deny", "bash(rm)").err
    assert "replaced" not in command("config", "set", "permissions.deny", "bash(rm)", "bash(mv)").err
    said = command("config", "set", "permissions.deny", "bash(cp)").err
    assert 'which was ["bash(rm)", "bash(mv)"]' in said and "permissions add" in said


def test_the_manuals_example_denies_each_way_to_force_a_push(command):  # noqa: F811
    [example] = re.findall(r"(?m)^deny = (.*)", (ROOT / "site/pages/permissions.md").read_text("utf-8"))
    command("config", "set", "permissions.deny", example)
    for ending in ("--force", "-f", "-uf origin main", "--force-with-lease", "origin +main"):
        assert command("permissions", "explain", f"git push {ending}").out.startswith("DENY")
    assert command("permissions", "explain", "git push origin main").out.startswith("ASK")


def test_explain_says_why_a_secret_file_that_is_missing_does_not_ask(command, workspace):  # noqa: F811
    assert re.match(
        r"ALLOW.*\nThere is no file `.env` here", command("permissions", "explain", "cat .env").out
    )
    assert "no file" not in command("permissions", "explain", "cat notes.txt").out
    (workspace / ".env").write_text("A=1\n")
    shown = command("permissions", "explain", "cat .env").out
    assert shown.startswith("ASK") and "no file" not in shown


def test_always_in_the_terminal_lasts_until_it_is_revoked(command, talking_to, workspace):  # noqa: F811
    talking_to(calls_then(call("bash", command="echo ran >> runs")))
    with terminal("ask", "Go.") as screen:
        screen.question("[y/N]")
        screen.type("a\r")
        screen.see("permissions revoke 1")
        assert screen.exit_code() == 0
    command("ask", "Go.")
    command("permissions", "revoke", "1")
    command("ask", "Go.")
    assert (workspace / "runs").read_text() == "ran\nran\n"


def test_in_a_chat_the_owner_can_make_a_yes_last_and_a_guest_gains_nothing(tmp_path):
    with GatewayRig(tmp_path) as rig:
        gateway = rig.build('guest_tools = ["bash"]')
        permissions.install(rig.agent, rig.home)
        rig.enter_context(gateway)
        wire, order = rig.wire, "do bash command=touch a"

        def answer(verb, lasting):
            code = re.search(r"/approve (\d+)", wire.ask("boss", order))[1]
            assert "/approve" in wire.ask("boss", f"/approve {code} for ever")
            return wire.ask("boss", f"/{verb} {code} {lasting}")

        assert "declined" in answer("deny", "")
        assert answer("approve", "conversation").startswith("ok")
        assert wire.ask("boss", order).startswith("ok")
        wire.ask("boss", "/new")
        assert answer("approve", "Always").startswith("ok")
        wire.ask("boss", "/new")
        assert wire.ask("boss", order).startswith("ok")
        assert all("nobody to ask" in wire.ask("ana", line) for line in (order, "do bash command=ls"))


def test_a_job_may_use_its_tools_but_cannot_answer_an_ask_rule(world):
    with world.home.config_file.open("a") as config:
        config.write('[permissions]\nask = ["bash(mkdir)"]\n')
    permissions.install(world.agent, world.home)
    world.add(allow=["bash"])
    results = results_of_run(world, call("bash", command="touch a"), call("bash", command="mkdir b"))
    assert [result.outcome for result in results] == ["ok", "refused"]
