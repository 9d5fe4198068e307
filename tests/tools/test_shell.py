import os
import signal
import subprocess
import threading
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lamarck.core.agent import CUT_SHORT, NOT_RUN
from lamarck.core.errors import Cancelled
from lamarck.core.messages import ToolCall
from lamarck.guard.sandbox import sandbox
from lamarck.guard.secrets import MASK
from lamarck.models.scripted import ScriptedModel, call
from lamarck.tools import shell
from lamarck.tools.output import plain
from lamarck.tools.workspace import MARKER
from tests.support import base_tools
from tests.support.base_tools import CAP
from tests.support.harness import echo
from tests.support.mcp import do
from tests.support.rig import NO_REVIEW, whole_agent
from tests.support.waiting import until

agent, use, asked = base_tools.agent, base_tools.use, base_tools.asked


# The child ignores a polite request to stop, and leaves its number for the test.
STUBBORN_CHILD = """sh -c 'trap "" TERM; echo $$ > starting; mv starting pid; exec sleep 30' &"""


def child_is_running(workspace):
    command = ["ps", "-o", "stat=", "-p", (workspace / "pid").read_text().strip()]
    state = subprocess.run(command, capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")


def test_bash_runs_in_the_workspace_with_no_input(use, asked, workspace):
    command = "pwd -P; cat; echo 错 >&2; cd /"
    assert use("bash", command=command).text == f"{workspace.resolve()}\n错\n"
    assert asked == [command]


@pytest.mark.parametrize(
    ("command", "text"), [("printf no; exit 3", "no\n[exit code 3]"), ("kill $$", "[exit code 143]")]
)
def test_a_failure_ends_with_its_exit_code(use, command, text):
    result = use("bash", command=command)
    assert (result.outcome, result.text) == ("error", text)


def test_a_command_that_cannot_start_is_explained(use):
    assert "could not start" in use("bash", command="echo \0").text


def test_a_flood_of_output_keeps_both_ends_and_little_memory(use):
    tracemalloc.start()
    try:
        text = use("bash", command="echo first; yes 中文 | head -n 5000000; echo last").text
        assert tracemalloc.get_traced_memory()[1] < 5_000_000
    finally:
        tracemalloc.stop()
    assert text.startswith("first\n中文\n") and text.endswith("中文\nlast\n") and len(text) < CAP
    assert set(MARKER.sub("cut", text).split()) == {"first", "中文", "cut", "last"}


def test_a_timeout_is_capped_and_ends_the_whole_group(use, workspace, monkeypatch):
    monkeypatch.setattr(shell, "MAX_SECONDS", 1)
    result = use("bash", command=f"echo begun; {STUBBORN_CHILD} wait", timeout=9999)
    assert result.outcome == "error" and result.text.startswith("begun\nTimed out after 1 s")
    assert until(lambda: not child_is_running(workspace))


def once_the_child_runs(workspace, action):
    threading.Thread(target=lambda: until((workspace / "pid").exists) and action()).start()


def test_a_cancel_ends_the_whole_group(use, session, workspace):
    once_the_child_runs(workspace, session.cancel.set)
    assert use("bash", command=f"{STUBBORN_CHILD} wait").outcome == "interrupted"
    assert until(lambda: not child_is_running(workspace))


def test_ctrl_c_ends_the_whole_group(use, workspace):
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts without one
    try:
        once_the_child_runs(workspace, lambda: os.kill(os.getpid(), signal.SIGINT))
        with pytest.raises(KeyboardInterrupt):
            use("bash", command=f"{STUBBORN_CHILD} wait")
    finally:
        signal.signal(signal.SIGINT, handler)
    assert until(lambda: not child_is_running(workspace))


def test_a_signal_while_the_program_starts_ends_it_too(workspace, monkeypatch):
    started, start = [], shell._start

    def interrupted(*arguments):
        started.append(start(*arguments))
        signal.raise_signal(signal.SIGINT)
        return started[0]

    monkeypatch.setattr(shell, "_start", interrupted)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            shell.run(["sleep", "20"], workspace, timeout=30)
    finally:
        signal.signal(signal.SIGINT, handler)
    assert started[0].returncode == -signal.SIGTERM


def test_a_background_child_outlives_the_call_but_not_the_agent(agent, use, workspace):
    result = use("bash", command=f"{STUBBORN_CHILD} echo started")
    assert result.outcome == "ok" and result.text.startswith("started\n[lamarck: a background process")
    assert until((workspace / "pid").exists) and child_is_running(workspace)
    agent.close()
    assert until(lambda: not child_is_running(workspace))


KEY = "sk-" + "a1B2" * 8
GO_ON = "until test -e seen; do sleep 0.02; done"


def watch(agent, then=lambda text: None):
    """The tool updates that a listener gets."""
    updates = []

    def listen(event):
        if (event.kind, event.phase) == ("tool", "update"):
            updates.append(event.text)
            then(event.text)

    agent.listeners.append(listen)
    return updates


@pytest.mark.parametrize("how", ["bash", "exec", "sandbox"])
def test_output_is_shown_while_the_command_runs_and_kept_after_a_cancel(home, session, how):
    if how == "sandbox" and (reason := sandbox.unavailable()):
        pytest.skip(reason)
    home.config_file.write_text(NO_REVIEW + '[permissions]\nsandbox = ["bash"]\n' * (how == "sandbox"))
    agent = whole_agent(home, ScriptedModel(echo))
    updates = watch(agent, lambda text: session.cancel.set())
    (session.workspace / "slow.sh").write_text(f"printf 'key {KEY}\\nhalf'; sleep 30")
    if how == "sandbox":
        session.approver = None
    slow = call("bash", command="sh slow.sh")
    if how == "exec":
        slow = call("exec", runtime="sh", script="sh slow.sh")
    first, second = do(agent, session, [slow, call("bash", command="touch later")])
    assert updates == [f"key {MASK}\n", "half\n"]
    assert (first.outcome, first.text) == ("interrupted", f"key {MASK}\nhalf\n{CUT_SHORT}")
    assert second.text == NOT_RUN and len(agent.model.requests) == 1


def test_a_call_by_the_harness_still_unwinds_on_a_cancel(agent, session):
    watch(agent, lambda text: session.cancel.set())
    with pytest.raises(Cancelled):
        agent.call_tool(ToolCall("1", "bash", '{"command": "echo on; sleep 30"}'), session)


def test_a_secret_that_comes_in_pieces_or_in_colour_never_reaches_a_listener(agent, use, workspace):
    body = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7"
    (workspace / "print.sh").write_text(
        f"printf 'sk-\\033[31ma1B2'; sleep 0.12; echo {KEY[7:]}; {GO_ON}\n"
        f"echo '-----BEGIN PRIVATE KEY-----'; sleep 0.12; echo {body}; sleep 0.12\n"
        "echo '-----END PRIVATE KEY-----'"
    )
    updates = watch(agent, lambda text: (workspace / "seen").touch())
    text = use("bash", command="sh print.sh").text
    assert "".join(updates) == text and text.count(MASK) == 2
    assert "a1B2" not in text and body not in text


def test_a_flood_is_thinned_for_listeners_and_ends_with_its_last_line(agent, use):
    updates = watch(agent)
    use("bash", command="seq 300000")
    assert max(map(len, updates)) < CAP and updates[-1].endswith("\n300000\n")


@pytest.mark.parametrize(
    ("printed", "read"),
    [
        ("\x1b[1;31mFAILED\x1b[0m a\x1b(B\x1b[m\n", "FAILED a\n"),
        ("one\r\ntwo\r\r\n", "one\ntwo\n"),
        ("\r 1%\r 50%\r100%\ndone", "100%\ndone"),
        ("a long wait\r\x1b[Kok\n", "ok\n"),
        ("50%\r100%\r", "100%"),
        ("wait\x1b[2K\x1b[1Gok", "ok"),
        ("top\na 1\nb 1\n\x1b[2Aa 2\nb 2\n", "top\na 2\nb 2\n"),
        ("a 1\nb 1\n\x1b[2A\x1b[2Ka 2\r\x1b[2Bend", "a 2\nb 1\nend"),
        ("work |\b/\b-\bdone\x07", "work done"),
        ("\x1b]8;;http://a.test\x1b\\link\x1b]8;;\x1b\\ \x1b]0;title\x07x", "link x"),
        ("\x1b[01;31m\x1b[Kmatch\x1b[m\x1b[K\r\n", "match\n"),
    ],
)
def test_output_is_read_as_a_terminal_would_leave_it(printed, read):
    assert plain(printed) == read


@given(st.lists(st.sampled_from([*"a \n\r\b[;2AKJ", "\x1b", "\x1b["])).map("".join))
def test_plain_text_holds_no_codes_and_stays_as_it_is(printed):
    text = plain(printed)
    assert not set(text) & set("\x1b\r\b") and plain(text) == text


def test_progress_updates_do_not_use_up_the_room(use):
    command = r"echo begun; for n in $(seq 3000); do printf '\r\033[32m%s of 3000\033[0m' $n; done; echo"
    assert use("bash", command=command).text == "begun\n3000 of 3000\n"


def test_no_command_waits_for_an_editor(use, workspace, monkeypatch):
    for name in ("EDITOR", "VISUAL", "GIT_EDITOR", "GIT_SEQUENCE_EDITOR"):
        monkeypatch.setenv(name, "sleep 30;")
    steps = (
        "git init -q; git config user.name A; git config user.email a@a.test; touch a; git add a",
        "git commit -qm first && git commit -q --amend && git rebase -qi --root && $EDITOR a",
        "git log --format=%s; read -p 'Sure? ' || echo nobody",
    )
    assert use("bash", command="; ".join(steps), timeout=20).text == "first\nnobody\n"


def test_a_full_screen_program_is_stopped_unless_it_gives_the_screen_back(workspace, monkeypatch):
    monkeypatch.setattr(shell, "FULL_SCREEN_SECONDS", 0.3)
    monkeypatch.setenv("TERM", "dumb")
    stuck = shell.run(shell.bash_argv(r"echo $TERM; printf '\e[?1049h'; sleep 60"), workspace, timeout=30)
    assert stuck.code and stuck.output.startswith("xterm") and shell.FULL_SCREEN in stuck.output
    passing = shell.run(shell.bash_argv(r"printf '\e[?1049h\e[?1049l'; sleep 0.5"), workspace, timeout=30)
    assert passing.code == 0
