"""What is shown of a tool call: its output as it comes, its telling line, its diff and its question."""

import io

import pytest
from rich.console import Console

from lamarck.cli.terminal import questions
from lamarck.cli.terminal.describe import describe_result
from lamarck.cli.terminal.display import Display
from lamarck.core.agent import Agent
from lamarck.core.errors import Cancelled
from lamarck.core.messages import ToolResult
from lamarck.core.session import Approval, Choice, Session
from lamarck.core.tools import Tool
from lamarck.models.scripted import ScriptedModel, call
from tests.support.harness import calls_then
from tests.support.terminal import Screen
from tests.support.waiting import until

SANDBOX = "[lamarck: this ran in the sandbox: no network or secrets]\n[exit code 1]"


@pytest.mark.parametrize(("width", "cancelled"), [(80, False), (30, True)])
def test_output_shows_while_it_comes_and_stays_only_if_cut_short(width, cancelled, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    console = Console(file=io.StringIO(), force_terminal=True, width=width, height=24)

    def screen():
        shown = Screen(24, width)
        shown.feed(console.file.getvalue().replace("\n", "\r\n").encode())
        return shown.lines()

    def build(session) -> str:
        agent.progress("".join(f"step {n}\n" for n in range(100)) + f"\x1b[2J{'x' * 200}\n", session)
        until(lambda: "  │ step 99" in screen())
        meanwhile.extend(screen())
        if cancelled:
            raise Cancelled
        return "Built."

    agent, meanwhile = (
        Agent(ScriptedModel(calls_then(call("build"))), listeners=[Display(console, console)]),
        [],
    )
    agent.add_tool(Tool.from_function(build, "read"))
    agent.run("go")
    tail = [*(f"  │ step {n}" for n in range(93, 100)), (r"  │ \x1b[2J" + "x" * 200)[: width - 1] + "…"]
    assert meanwhile[:9] == ["● build", *tail]
    assert screen() == ["● build", *(tail if cancelled else ["  Built.", "Done."])]


@pytest.mark.parametrize(
    ("output", "line"),
    [
        (f"FAILED t.py::a\n==== 2 failed, 3 passed in 1s ====\n{SANDBOX}", "2 failed, 3 passed in 1s"),
        (f"Tests: 2 failed, 4 total\nTime: 1 s\nRan all test suites.\n{SANDBOX}", "Tests: 2 failed, 4 total"),
        ("1 failed in 2s\nmake: *** [Makefile:2: test] Error 1\n[exit code 1]", "1 failed in 2s"),
        ("Ran 3 tests\n\nFAILED (failures=2)\n[exit code 1]", "FAILED (failures=2)"),
        ("a.c:1: error: no x\n  1 | x\nmake: *** [a] Error 1\n[exit code 1]", "a.c:1: error: no x"),
        (f"Traceback:\n  f()\nKeyError: 'a'\n{SANDBOX}", "KeyError: 'a'"),
        ("eins\nzwei\n[exit code 1]", "zwei"),
    ],
)
def test_a_failed_command_shows_its_telling_line(output, line):
    assert describe_result(ToolResult("1", "bash", output, "error")) == f"{line} (exit code 1)"


@pytest.mark.parametrize(
    ("name", "text", "outcome", "line"),
    [
        ("bash", SANDBOX, "error", "exit code 1"),
        ("bash", "== test session starts ==\n...\n== 3 passed in 1s ==", "ok", "3 passed in 1s"),
        ("bash", "error 1\nTimed out after 5 s.", "error", "Timed out after 5 s."),
        ("bash", "[lamarck: no output]", "ok", "[lamarck: no output]"),
        ("read_file", "# Log\n2 failed", "ok", "# Log (+1 line)"),
        ("edit_file", "a.py has changed.\n-a\n+b", "refused", "a.py has changed. (+2 lines)"),
    ],
)
def test_other_results(name, text, outcome, line):
    assert describe_result(ToolResult("1", name, text, outcome)) == line


@pytest.mark.parametrize(
    ("options", "config"), [(["--yes"], ""), ([], '[permissions]\nallow = ["write_file", "edit_file"]')]
)
def test_an_edit_that_nobody_is_asked_about_shows_its_diff(
    command, talking_to, workspace, monkeypatch, options, config
):
    monkeypatch.setenv("SHOP_TOKEN", "plain-looking-words")
    (workspace / "a.txt").write_text("eyJhbGciOiJIUzI1.eyJzdWIiOiIxMjM0.c2ln\nkept\n")
    talking_to(
        calls_then(
            call("write_file", path="a.txt", content="plain-looking-words\nkept\n"),
            call("edit_file", path="a.txt", old="missing", new="never"),
            call("write_file", path="long.txt", content="line\n" * 500),
        ),
        config,
    )
    err = command("ask", "Go.", *options).err
    assert err.count("  │ -[masked-secret]\n  │ +[masked-secret]\n  │  kept\n") == 1
    assert "never" not in err and err.count("+line") == 57 and "443 more lines" in err


@pytest.mark.parametrize(
    ("typed", "taken"),
    [("p", "prefix"), ("Sandbox", "sandbox"), ("a", "always"), ("anywhere", "anywhere"), ("y", None)],
)
def test_each_way_to_say_yes_has_its_own_key_and_row(typed, taken, monkeypatch):
    monkeypatch.setattr(questions, "_read", lambda *_: typed)
    console, log = Console(file=io.StringIO(), width=40), []
    meanings = {
        "prefix": "always, for commands that start with `[b]npm run`",
        "sandbox": "in it",
        "anywhere": "all",
    }
    choices = tuple(
        Choice(word, meaning, lambda word=word: log.append(word)) for word, meaning in meanings.items()
    )
    approval = Approval("bash", "npm run x", covers="this", remember=log.append, choices=choices)
    assert questions.ask(console, Session(), None, None, approval)
    assert log == [taken] * bool(taken)
    assert [line.rstrip() for line in console.file.getvalue().split("\n")[1:7]] == [
        "  c         in this conversation: this",
        "  a         always: this",
        "  p         always, for commands that",
        "            start with `[b]npm run`",
        "  s         in it",
        "  anywhere  all",
    ]
