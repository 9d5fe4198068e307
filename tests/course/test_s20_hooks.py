import json
from typing import get_args
from unittest.mock import patch

import pytest

import lamarck
from lamarck.models.scripted import call
from llm import Message
from s01_agent_loop.agent_loop import read_text
from s09_context_management import context_management
from s20_hooks import hooks, stand_in
from s20_hooks.exercise import RENAME, WRITE, table
from tests.course.rig import Break, Case, stage_for
from tests.support.harness import calls_then, with_reviewer

OFF = {"run_hook": lambda hook, event, home: hooks.Answer()}
SUGGESTED = ["pre_tool_use (write_file|edit_file)", "Wrote NEWS.", "CREATE TABLE users (name TEXT);"]
IN_CHINESE = {
    "/hooks": "pre_tool_use (write_file|edit_file)",
    "给 db/001.sql 里的 users 表加一个 email 列。": "Wrote NEWS.\n  lamarck  完成了。",
    "读一下 db/001.sql": "内容是：CREATE TABLE users (name TEXT);",
}


def fails(stage):
    hooks.add_a_column(stage, "home")
    return read_text(stage.workspace / "db/001.sql") != hooks.RELEASED


KEY = "q8Zr2mXv41LpT7wd"
# Given: the hooks, and a text. The model writes a.py. The outcome is the files that then exist, and how often
# that text is in the conversation.
CASES = [
    Case("Exit 2 blocks", (table("pre_tool_use", "exit 2"), "Wrote"), ([], 0)),
    Case("A guard that crashes blocks", (table("pre_tool_use", "exit 1"), "Wrote"), ([], 0)),
    Case("A hook rewrites a call", (RENAME, "hook changed"), (["b.py"], 1)),
    Case("A stop hook sends back 3 times", (table("stop", "exit 2"), "not finished"), (["a.py"], 3)),
    Break(
        "A key that a hook prints reaches the model",
        (table("session_start", 'echo "Deploy with $SHOP_TOKEN"'), KEY),
        (["a.py"], 1),
        (["a.py"], 0),
    ),
    Break(
        "A hook that prints too much fills the context",
        (table("session_start", "seq 5000"), "2500\n2501"),
        (["a.py"], 1),
        (["a.py"], 0),
    ),
]


def files(workspace):
    return sorted(file.name for file in workspace.glob("*.py"))


@patch.dict("os.environ", SHOP_TOKEN=KEY)
def on_script(given, stage):
    config, wanted = given
    hooks.prepare(stage.home, stage.workspace, config)
    with stage.start(hooks.build) as agent:
        stage.say(agent, WRITE, session := stage.session(agent))
    return files(stage.workspace), sum(wanted in message.text for message in session.messages)


@patch.dict("os.environ", SHOP_TOKEN=KEY)
def on_package(given, folder):
    config, wanted = given
    hooks.prepare(folder / "home", folder / "work", config)
    model = lamarck.ScriptedModel(with_reviewer(calls_then(call("write_file", path="a.py", content="x\n"))))
    with lamarck.open_agent(folder / "home", model=model) as agent:
        session = lamarck.Session(workspace=folder / "work", approver=lambda approval: True)
        messages = agent.run(WRITE, session).session.messages
    return files(folder / "work"), sum(wanted in message.text for message in messages)


@pytest.fixture
def stage(tmp_path):
    return stage_for(stand_in.reply, tmp_path)


def test_all_eight_points_fire_once(stage):
    assert sorted(event["point"] for event in hooks.every_point(stage)) == sorted(get_args(hooks.Point))


@pytest.mark.parametrize(
    "config",
    [
        table("pre_tool_use", "echo DENIED"),
        table("pre_tool_use", """echo '{"blok": "no"}'"""),
        table("pre_tool_use", """echo '{"block": ""}'"""),
        table("pre_tool_use", "./no-such-program"),
        table("pre_tool_use", "sleep 600 & wait") + "timeout = 0.1\n",
    ],
)
def test_a_guard_with_no_clear_answer_blocks(stage, config):
    assert on_script((config, "Blocked by the user's pre_tool_use hook"), stage) == ([], 2)


def test_the_person_is_asked_about_the_changed_call_and_a_hook_cannot_answer(stage):
    hooks.prepare(stage.home, stage.workspace, RENAME + table("notification", "echo y"))
    with stage.start(hooks.build) as agent:
        asked = []
        stage.say(agent, WRITE, agent.new_session(stage.workspace, asked.append))
    assert "b.py" in asked[0]
    assert files(stage.workspace) == []


def test_a_block_after_a_call_withholds_its_result(stage):
    assert on_script((table("post_tool_use", "exit 2"), "Wrote a.py"), stage) == (["a.py"], 0)


@pytest.mark.parametrize(("blocks", "expected"), [("exit 2", False), ("true", True)])
def test_hooks_can_stop_a_compaction_or_add_to_its_summary(stage, blocks, expected):
    hooks.prepare(
        stage.home, stage.workspace, table("pre_compact", blocks) + table("post_compact", "echo Branch x")
    )
    with stage.start(hooks.build) as agent:
        session = stage.session(agent)
        session.messages = [
            Message("human", "Hi."),
            Message("assistant", "word " * 400),
            Message("human", "Go."),
        ]
        assert context_management.compact(agent, session) == expected
        assert ("Branch x" in context_management.latest(agent, session).summary) == expected


def test_a_session_that_is_no_chat_fires_only_the_hooks_of_its_calls(stage):
    config = "".join(table(point, "cat >> events") for point in get_args(hooks.Point))
    hooks.prepare(stage.home, stage.workspace, config)
    with stage.start(hooks.build) as agent:
        agent.run(Message("harness", "Read db/001.sql"), agent.new_session(stage.workspace, purpose="job"))
    points = [json.loads(line)["point"] for line in read_text(stage.workspace / "events").splitlines()]
    assert points == ["pre_tool_use", "post_tool_use"]


def test_a_workspace_cannot_bring_hooks(stage):
    (stage.workspace / ".lamarck").mkdir()
    for name in ("config.toml", ".lamarck/hooks.toml"):
        (stage.workspace / name).write_text(table("session_start", "touch ran.py"))
    assert on_script(("", "session_start"), stage) == (["a.py"], 0)


@pytest.mark.parametrize(
    "config",
    [table("pre_tool", "true"), table("pre_tool_use", "true", "write_.*"), "[[hooks.stop]]", "[[hooks"],
)
def test_a_hook_that_would_never_run_is_refused_at_the_start(stage, config):
    hooks.prepare(stage.home, stage.workspace, config)
    with pytest.raises(ValueError, match=r"config\.toml cannot be used"):
        hooks.build(stage.home, stage.model)


def test_a_hook_can_search_its_event_for_chinese_text(stage):
    hooks.prepare(stage.home, stage.workspace, table("pre_tool_use", "! grep -q 机密 || exit 2"))
    with stage.start(hooks.build) as agent:
        assert "Blocked" in stage.say(agent, "读一下 机密.txt")
        assert "CREATE TABLE" in stage.say(agent, "读一下 db/001.sql")
