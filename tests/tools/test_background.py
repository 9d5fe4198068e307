"""What a command leaves running can be found, read and stopped, and never stays without a word."""

import os
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace
from types import SimpleNamespace

import psutil
import pytest

from lamarck.core.errors import LamarckError
from lamarck.core.session import Session
from lamarck.models.scripted import ScriptedModel, call
from lamarck.tools.background import oldest_first
from tests.support import base_tools
from tests.support.harness import echo
from tests.support.mcp import do
from tests.support.rig import NO_REVIEW, whole_agent
from tests.support.waiting import until

agent, use = base_tools.agent, base_tools.use

SERVER = "echo $$ > starting; mv starting pid; echo ready; until test -e go; do sleep 0.05; done; echo hit"
DETACH = f'{sys.executable} -SE -c \'import os; os.setsid(); os.execlp("sh", "sh", "server")\''
WAIT = "until test -e pid; do sleep 0.02; done"


@pytest.fixture
def server(workspace):
    """Gives the process, once a command has started it."""
    (workspace / "server").write_text(f"{SERVER}; exec sleep 30")
    found = []

    def process():
        found.append(psutil.Process(int((workspace / "pid").read_text())))
        return found[-1]

    yield process
    for one in found:
        with suppress(psutil.Error):
            one.kill()


def has_ended(process):
    with suppress(psutil.Error):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    return True


@pytest.mark.parametrize(
    "start", ["nohup sh server > log 2>&1 &", "(env -i sh server &> log &);", f"{DETACH} > log 2>&1 &"]
)
def test_however_it_was_started_it_is_listed_and_can_be_stopped(agent, use, session, server, start):
    assert "as number 1" in use("bash", command=f"{start} {WAIT}").text
    process = server()
    assert use("process_list").text.startswith(f"1  running (pid {process.pid}")
    assert f"its output goes to {session.workspace / 'log'}" in use("process_read", number=1).text
    assert agent.commands["ps"].run("1", session).endswith("ready")
    assert use("process_stop", number=1).text.startswith("Stopped")
    assert has_ended(process) and use("process_list").text.startswith("1  ended")


def test_a_server_is_listed_before_its_child_when_ids_have_wrapped_around():
    child = SimpleNamespace(pid=404, create_time=lambda: 2.0)
    parent = SimpleNamespace(pid=32_713, create_time=lambda: 1.0)
    assert oldest_first([child, parent]) == [32_713, 404]


def test_each_read_gives_what_is_new(use, workspace, server):
    assert use("bash", command=f"sh server & {WAIT}").text.startswith("ready\n")
    assert "no new output" in use("process_read", number=1).text
    (workspace / "go").touch()
    assert until(lambda: use("process_read", number=1).text.endswith("\nhit\n"))
    assert "no new output" in use("process_read", number=1).text


def test_closing_stops_what_is_attached_and_names_what_has_detached(agent, use, workspace, server, caplog):
    use("bash", command=f"nohup sh server &> log & {WAIT}")
    attached = server()
    use("bash", command=f"rm pid; {DETACH} &> log & {WAIT}")
    detached = server()
    agent.close()
    assert has_ended(attached) and not has_ended(detached)
    stopped, named = caplog.messages
    assert stopped.startswith("Stopped") and "nohup sh server" in stopped
    assert named == f"Still running: sh server. To end it: kill {detached.pid}"


def test_a_command_that_leaves_nothing_is_not_mentioned(agent, use, caplog):
    assert use("bash", command="sleep 0.01 & wait; echo done").text == "done\n"
    agent.close()
    assert caplog.messages == []


def test_only_whoever_started_it_can_reach_it(home, session, server, monkeypatch):
    home.config_file.write_text(NO_REVIEW)
    agent, secret = whole_agent(home, ScriptedModel(echo)), "sk-" + "a1B2" * 8
    do(agent, session, call("bash", command=f"sh server {secret} &> log & {WAIT}"))
    process, ps = server(), agent.commands["ps"].run
    later = Session(workspace=session.workspace)
    guest = replace(later, id=session.id, speaker="telegram:7")

    listed, stopped = do(agent, later, call("process_list"), call("process_stop", number=1))
    assert "Nothing" in listed.text and "no background process 1" in stopped.text
    for argument in ("1", "stop 1"):
        with pytest.raises(LamarckError, match="no background process 1"):
            ps(argument, guest)
    with pytest.raises(LamarckError, match="Use /ps"):
        ps("stop it", later)
    assert "sh server [masked-secret]" in ps("", later) and not has_ended(process)

    session.approver = None  # and it needs no yes
    assert do(agent, session, call("process_stop", number=1))[0].outcome == "ok" and has_ended(process)


@pytest.mark.parametrize("is_waited_for", [False, True])
def test_it_is_stopped_even_if_lamarck_is_killed(workspace, server, is_waited_for):
    program = (
        "import os, sys; from lamarck.core.session import Session; from lamarck.tools import shell\n"
        "shell.WATCHED_AFTER_SECONDS = 0; commands = shell.Commands(lambda *_: print(flush=True))\n"
        "commands.run(shell.bash_argv(sys.argv[1]), Session(), 20); print(flush=True); input()"
    )
    command = [sys.executable, "-c", program, f"sh server &> log & {WAIT}" + "; echo; wait" * is_waited_for]
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen(command, cwd=workspace, env=env, stdin=-1, stdout=-1) as lamarck:
        lamarck.stdout.readline()
        process = server()
        lamarck.kill()
    assert until(lambda: has_ended(process))
