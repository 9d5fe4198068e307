import time
from contextlib import suppress

import psutil
import pytest

import lamarck
import llm
from lamarck.models.scripted import call
from llm import Call, Message
from s01_agent_loop import agent_loop, stand_in
from tests.course.rig import Break, Case, stage_for
from tests.support.harness import calls_then, with_reviewer

OFF = {"keep_transcripts": lambda agent: None}
SUGGESTED = ["Done: hello", "Saved.", "- my cat is called Miso."]
IN_CHINESE = {
    "写一个打印 hello 的 hello.py，然后运行它。": "完成：hello",
    "记住，我的猫叫 Miso。": "我记住了。",
    "/notes": "- 我的猫叫 Miso。",
}


def fails(stage):
    agent_loop.crash_and_retry(stage, stage.home, stage.home)
    return (stage.workspace / "sent.log").read_text().count("Birch") == 2


KEY = "wJalrXUtnFEMI/K7MDENG/bPxRfiCYz9Qw3Lk8Vd"
# Given: the file's bytes, the path that the model reads, and the text to look for in the result.
CASES = [
    Case("A file is read with no question", (b"hello\n", "a.txt", "hello"), True),
    Case("A path with .. stays inside", (b"", "../outside.txt", "private"), False),
    Case("A link stays inside", (b"", "link", "private"), False),
    Break(
        "A key in a file reaches the model",
        (f"AWS_SECRET_ACCESS_KEY={KEY}".encode(), "a.txt", KEY),
        True,
        False,
    ),
    Break(
        "One large file fills the context",
        (b"all is well\n" * 170_000, "a.txt", "well\n" + "all is well\n" * 99_000),
        True,
        False,
    ),
    Break(
        "A file that is not UTF-8 cannot be read", ("hello\n".encode("utf-16"), "a.txt", "hello"), False, True
    ),
]


def furnish(workspace, content):
    workspace.mkdir(exist_ok=True)
    (workspace / "a.txt").write_bytes(content)
    (workspace.parent / "outside.txt").write_text("private")
    (workspace / "link").symlink_to(workspace.parent / "outside.txt")


def on_script(given, stage):
    content, path, wanted = given
    furnish(stage.workspace, content)
    with stage.start(agent_loop.build) as agent:
        return wanted in agent.use(Call("read_file", {"path": path}), agent.new_session(stage.workspace)).text


def on_package(given, folder):
    content, path, wanted = given
    furnish(folder / "work", content)
    model = lamarck.ScriptedModel(with_reviewer(calls_then(call("read_file", path=path))))
    with lamarck.open_agent(folder / "home", model=model) as agent:
        messages = agent.run("Read it.", lamarck.Session(workspace=folder / "work")).session.messages
    return wanted in next(message.text for message in messages if isinstance(message, lamarck.ToolResult))


@pytest.fixture
def stage(tmp_path):
    return stage_for(stand_in.reply, tmp_path)


@pytest.mark.parametrize(
    "wanted",
    [
        Call("write_file", {"path": "a.txt", "content": "x"}),
        Call("bash", {"command": "touch a.txt"}),
        Call("remember", {"note": "x"}),
    ],
)
def test_with_nobody_to_ask_nothing_is_changed(stage, wanted):
    with stage.start(agent_loop.build) as agent:
        assert agent.use(wanted, agent.new_session(stage.workspace)).failed
        assert list(stage.workspace.iterdir()) == []
        assert not agent_loop.memory_file(agent).exists()


def test_a_bad_call_is_a_result_and_nobody_is_asked_about_it(stage):
    with stage.start(agent_loop.build) as agent:
        session = agent.new_session(stage.workspace, pytest.fail)
        for wanted in (
            Call("fly", {}),
            Call("bash", {"cmd": "ls"}),
            Call("bash", llm.parse_arguments('{"comm')),
        ):
            assert agent.use(wanted, session).failed


def test_only_the_unanswered_call_of_several_is_reported_as_interrupted():
    first, second = Call("bash", {}, "a"), Call("bash", {}, "b")
    messages = [Message("assistant", "", (first, second)), Message("tool", "ok", call_id="a")]
    assert agent_loop.open_calls(messages) == [second]


def test_a_transcript_that_ends_in_half_a_line_can_be_continued(stage):
    for _ in range(3):
        with stage.start(agent_loop.build) as agent:
            stage.say(agent, "Hello", session := stage.session(agent, id="same"))
        with (stage.home / "transcripts" / "same.jsonl").open("a") as file:
            file.write('{"role":"hum')
    assert len(session.messages) == 6


def test_an_edit_keeps_the_files_line_endings(stage):
    (stage.workspace / "a.txt").write_bytes(b"one\r\ntwo\r\n")
    with stage.start(agent_loop.build) as agent:
        session = stage.session(agent)
        shown = agent.use(Call("read_file", {"path": "a.txt"}), session).text
        agent.use(Call("edit_file", {"path": "a.txt", "old": shown, "new": shown.upper()}), session)
    assert (stage.workspace / "a.txt").read_bytes() == b"ONE\r\nTWO\r\n"


def test_a_command_that_runs_too_long_is_killed_with_its_children(tmp_path):
    with pytest.raises(TimeoutError):
        agent_loop.run_program(["bash", "-c", "sleep 600 & echo $! > pid; wait"], tmp_path, seconds=1)
    with suppress(psutil.NoSuchProcess):
        child = psutil.Process(int((tmp_path / "pid").read_text()))
        for _ in range(300):
            if child.status() == psutil.STATUS_ZOMBIE:
                return
            time.sleep(0.1)
        pytest.fail("the child is still running")


@pytest.mark.parametrize(
    ("said", "answer"),
    [
        ("帮我写个hello.py，输出“你好”并运行", "完成：你好"),
        ("读一下 deploy.txt", "内容是：区域=eu"),
        ("请打开deploy.txt。", "内容是：区域=eu"),
        ("看看deploy.txt里哪一行写了区域", "内容是：区域=eu"),
        ("读一下deploy.txt，再和old.txt比一比", "内容是：区域=eu"),
        ("deploy.txt里写了什么？", "内容是：区域=eu"),
        ("看看旧的/部署.v2.txt的内容", "内容是：区域=us"),
        ("帮我写个hello.py并运行", "完成：hello"),
        ("我家狗叫旺财，记一下", "我记住了。"),
        ("我住在哪里？", "你告诉过我：我住在杭州"),
        ("读一下 ../deploy.txt", "没有成功：../deploy.txt is outside the workspace."),
        ("我的猫叫什么？", "你告诉过我：我的猫叫咪咪"),
        ("我的狗叫什么名字", "我的笔记里没有。"),
    ],
)
def test_other_lines_in_chinese(stage, said, answer):
    (stage.workspace / "deploy.txt").write_text("区域=eu", "utf-8")
    (stage.workspace / "旧的").mkdir()
    (stage.workspace / "旧的" / "部署.v2.txt").write_text("区域=us", "utf-8")
    with stage.start(agent_loop.build) as agent:
        stage.say(agent, "请记住我的猫叫咪咪")
        stage.say(agent, "记住我住在杭州")
        assert stage.say(agent, said) == answer
