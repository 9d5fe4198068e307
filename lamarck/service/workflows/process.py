"""Runs a saved workflow in a process of its own, which has its own current folder and can be killed.

The agent stays here. `host.py`, in that process, asks for each model call and tool call over a pipe, so they
pass the same gate and caps as any other. The workflow runs as the user, so what it sends is trusted.
"""

import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from lamarck.core.errors import Cancelled, LamarckError
from lamarck.core.messages import AssistantMessage, Request
from lamarck.service.workflows.host import SentError, WorkflowRun, send
from lamarck.service.workflows.source import WorkflowFile
from lamarck.teamwork.flow.flow import Flow
from lamarck.tools.lifetime import end_group
from lamarck.tools.shell import POLL_SECONDS

# With -P, a file in the workspace cannot take the place of a module.
HOST = [sys.executable, "-P", "-c", "from lamarck.service.workflows.host import main; main()"]


def execute(source: WorkflowFile, flow: Flow, cancel: threading.Event, seconds: float, max_steps: int) -> str:
    """What `run(flow)` returned, as text. What runs is the text that was shown, not the file on disk."""
    file, session, outcome = f"{source.name}.py", flow.session, Future[str]()
    process = subprocess.Popen(
        HOST,
        cwd=session.workspace,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(str(Path(path).absolute()) for path in sys.path)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        start_new_session=True,
    )
    assert process.stdin and process.stdout
    wanted = WorkflowRun(file, source.text, source.tools, session.id, max_steps)
    pipes = process.stdout, process.stdin
    threading.Thread(
        target=_serve, args=(wanted, flow, *pipes, outcome), name="workflow", daemon=True
    ).start()
    deadline = time.monotonic() + seconds
    try:
        while not wait([outcome], POLL_SECONDS).done:
            if cancel.is_set():
                raise Cancelled
            if time.monotonic() > deadline:
                raise LamarckError(
                    f"{file} took over {seconds:g} s. Ask for less, or raise cron.run_seconds."
                )
        return outcome.result()
    finally:
        session.cancel.set()  # ends the calls that it still has under way
        end_group(process)


def _serve(
    wanted: WorkflowRun, flow: Flow, requests: IO[bytes], replies: IO[bytes], outcome: Future[str]
) -> None:
    def ask(**fields: Any) -> AssistantMessage:
        return flow.agent.ask(Request(**fields), flow.step_session())

    def run(message: str) -> tuple[str, str]:
        result = flow.agent.run(message, flow.step_session().child())
        return result.text, result.stop

    calls: dict[str, Callable[..., object]] = {
        "ask": ask,
        "run": run,
        "tool": lambda name, arguments: flow.tool(name, **arguments),
        "run_helper": flow.run_helper,
    }
    lock = threading.Lock()

    def answer(number: int, name: str, arguments: dict[str, Any]) -> None:
        try:
            value = calls[name](**arguments)
        except Exception as error:
            value = SentError.of(error)
        with suppress(OSError, ValueError):  # it has ended meanwhile
            send(replies, lock, (number, value))

    with suppress(EOFError, OSError, pickle.UnpicklingError), requests, replies:
        send(replies, lock, wanted)
        while isinstance(message := pickle.load(requests), tuple):
            threading.Thread(target=answer, args=message, daemon=True).start()  # awaited calls overlap
        if isinstance(message, SentError):
            outcome.set_exception(message.error())
        else:
            outcome.set_result(message)
    if not outcome.done():
        outcome.set_exception(LamarckError(f"{wanted.file} ended its process before `run` returned."))
