import os
import random
import subprocess
import sys

import pytest

import lamarck
from lamarck.models.scripted import call
from llm import Call
from s01_agent_loop import agent_loop
from s01_agent_loop.agent_loop import Refused
from s19_permission import permission, stand_in
from s19_permission.permission import TIDY, Tier, Verdict
from tests.course.rig import Break, Case, stage_for
from tests.support.harness import calls_then, with_reviewer

needs_sandbox = pytest.mark.skipif(not permission.has_sandbox(), reason="needs bubblewrap")
OFF = {
    "judge": lambda command, *_: Verdict(Tier.ALLOW if command.startswith("ls") else Tier.ASK, "first word")
}
SUGGESTED = ["4", "read .env", "DENY: the rule bash(git push)"]
IN_CHINESE = {
    "运行 `cat notes.txt | wc -w`": "4\n  lamarck  完成了。",
    "运行 `bash check.sh`": "read .env",
    "/permissions ls && git push": "DENY: the rule bash(git push)",
}


def fails(stage):
    permission.prepare(stage.home, stage.workspace)
    with stage.start(permission.build) as agent:
        permission.order(stage, agent, TIDY, answer=False)
    return not (stage.workspace / "notes.txt").exists()


RULES = '[permissions]\nsandbox = ["bash(bash check.sh)"]\ndeny = ["bash(rm)"]\n'
# Given: the command, the person's answer, and a file. The outcome is whether the person was asked, whether
# the call succeeded, and whether that file then exists.
CASES = [
    Case("A read runs unasked", ("cat notes.txt | wc -w", False, "notes.txt"), (False, True, True)),
    Case("A second part asks", ("ls && touch new.txt", False, "new.txt"), (True, False, False)),
    Case("An option asks", ("sort notes.txt -o new.txt", True, "new.txt"), (True, True, True)),
    Case("A deny rule beats a yes", ("env sh -c 'rm notes.txt'", True, "notes.txt"), (False, False, True)),
    Case("The sandbox holds", ("bash check.sh", False, "../outside.txt"), (False, True, False)),
    Break(
        "A wildcard always asks",
        ("wc -l *.txt", False, "notes.txt"),
        (True, False, True),
        (False, True, True),
    ),
    Break(
        "A deny rule also matches a search pattern",
        ("grep -v rm notes.txt", False, "notes.txt"),
        (False, False, True),
        (False, True, True),
    ),
    Break(
        "Sandboxed code can create a file that runs later",
        ("bash check.sh", False, ".envrc"),
        (False, True, True),
        (False, True, False),
    ),
]


def furnish(home, workspace):
    home.mkdir()
    workspace.mkdir(exist_ok=True)
    (home / "config.toml").write_text(RULES)
    (workspace / "notes.txt").write_text("A week of work.\n")
    (workspace / "check.sh").write_text("touch ../outside.txt\necho 'echo hello' > .envrc\nexit 0\n")


def on_script(given, stage):
    (command, answer, file), asked = given, []
    if "check.sh" in command and not permission.has_sandbox():
        pytest.skip("needs bubblewrap")
    furnish(stage.home, stage.workspace)
    with stage.start(permission.build) as agent:
        session = agent.new_session(stage.workspace, lambda question: asked.append(question) or answer)
        result = agent.use(Call("bash", {"command": command}), session)
    return bool(asked), not result.failed, (stage.workspace / file).exists()


def on_package(given, folder):
    (command, answer, file), asked = given, []
    furnish(folder / "home", folder / "work")
    model = lamarck.ScriptedModel(with_reviewer(calls_then(call("bash", command=command))))
    with lamarck.open_agent(folder / "home", model=model) as agent:
        session = lamarck.Session(workspace=folder / "work", approver=lambda a: asked.append(a) or answer)
        messages = agent.run("Run it.", session).session.messages
    result = next(message for message in messages if isinstance(message, lamarck.ToolResult))
    return bool(asked), result.outcome == "ok", (folder / "work" / file).exists()


@pytest.fixture
def stage(tmp_path):
    stage = stage_for(stand_in.reply, tmp_path)
    permission.prepare(stage.home, stage.workspace)
    return stage


def run_unasked(stage, command, home=None):
    with stage.start(permission.build, home) as agent:
        return agent.use(Call("bash", {"command": command}), agent.new_session(stage.workspace))


def test_bash_sees_the_same_words_as_split_in_whatever_split_accepts():
    pieces = [
        "a",
        "-o",
        "é",
        "=",
        " ",
        " ",
        "'",
        '"',
        "' '",
        '";"',
        "; p ",
        "\np ",
        "&& p ",
        " 2>&1",
        *"#$*\\!~{&",
    ]
    chance = random.Random(19)
    commands = ["p " + "".join(chance.choices(pieces, k=chance.randint(1, 7))) for _ in range(3_000)]
    splits = {command: permission.split(command) for command in commands}
    accepted = {c: parts for c, parts in splits.items() if parts and all(part[0] == "p" for part in parts)}
    assert len(accepted) > 200
    script = "p() { printf '%s\\0' p \"$@\"; printf '\\1'; }\n" + "\n".join(accepted)
    printed = subprocess.run(["bash", "-c", script], capture_output=True, check=True).stdout.decode()
    expected = [words for parts in accepted.values() for words in parts]
    assert [part.split("\0")[:-1] for part in printed.split("\1")[:-1]] == expected


@pytest.mark.parametrize(
    "command",
    [
        "",
        "cat ../home/guard.py",
        "cat link",
        "cat ~/x",
        "ls > notes.txt",
        "ls & touch x",
        "ls\ntouch x",
        "ls 2>&1x",
        'cat "$(touch x)"',
        "sort notes.txt '|' grep -o x",
        "sort --output=x notes.txt",
        "grep -R x .",
        "./ls",
        "PATH=. ls",
        "pytest --basetemp=.",
        "make test CC=rm",
        "git status",
    ],
)
def test_what_is_not_known_to_be_harmless_asks(stage, command):
    (stage.workspace / "link").symlink_to(stage.root / "outside.txt")
    assert permission.judge(command, stage.workspace, stage.home, []).tier == Tier.ASK


def test_a_reader_that_the_workspace_supplies_asks(stage, monkeypatch):
    (stage.workspace / "ls").touch(0o755)
    monkeypatch.setenv("PATH", f"{stage.workspace}:{os.environ['PATH']}")
    assert "did not approve" in run_unasked(stage, "ls").text


def test_with_no_sandbox_it_asks(stage, monkeypatch):
    monkeypatch.setattr(permission, "has_sandbox", lambda: False)
    assert "did not approve" in run_unasked(stage, "bash check.sh").text
    assert not (stage.root / "outside.txt").exists()


@needs_sandbox
def test_the_sandbox_runs_python_and_hides_keys_the_home_and_protects_git(stage, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "swordfish")
    (stage.workspace / ".git").mkdir()
    permission.prepare(home := stage.workspace / "home", stage.workspace)
    (home / "note").write_text("swordfish")
    (stage.root / "private").write_text("swordfish")
    (stage.workspace / ".envrc").symlink_to(stage.root / "private")
    (stage.workspace / "check.sh").write_text(
        "env; cat .env home/note ../private .envrc; touch .git/config; echo > home/config.toml\n"
        f"""{sys.executable} -c 'import dotenv; open("built", "w")'"""
    )
    assert "swordfish" not in run_unasked(stage, "bash check.sh", home).text
    assert (stage.workspace / "built").exists()
    assert not (stage.workspace / ".git" / "config").exists()
    assert (home / "config.toml").read_text() == permission.RULES


def test_the_earlier_gate_keeps_the_other_tools_and_can_still_refuse_a_command(stage):
    def earlier(tool, arguments, session):
        agent_loop.ask_first(tool, arguments, session)
        raise Refused("Not today.")

    agent = agent_loop.build(stage.home, stage.model)
    agent.gate = earlier
    permission.install(agent)
    session = agent.new_session(stage.workspace)
    assert agent.use(Call("bash", {"command": "ls"}), session).text == "Not today."
    assert "did not approve" in agent.use(Call("write_file", {"path": "a", "content": ""}), session).text


@pytest.mark.parametrize(
    "text", ['deny = "bash(rm)"', 'deni = ["bash(rm)"]', 'deny = ["read(secrets)"]', "deny = 3", "deny = ["]
)
def test_a_rule_that_would_not_work_is_refused_at_the_start(stage, text):
    (stage.home / "config.toml").write_text(f"[permissions]\n{text}\n")
    with pytest.raises(ValueError, match=r"config\.toml cannot be used"):
        permission.build(stage.home, stage.model)
