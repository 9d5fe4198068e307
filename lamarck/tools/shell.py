"""A shell command that always comes back.

A command may wait for a person, print without end, or leave a child behind. So it gets no stdin, terminal or
editor, only the two ends of its output are kept, and it runs in a process group of its own, which can be
ended as one. We wait for the shell and not for its output to close, because a server started with `&` never
closes it.

Nothing here confines the command. It can do whatever the user can; without `guard/`, the gate's question is
the only check.
"""

import os
import shutil
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from lamarck.core.agent import Agent, SlashCommand
from lamarck.core.errors import Cancelled, Interrupted, LamarckError
from lamarck.core.session import Session
from lamarck.core.toolbox import Group
from lamarck.core.tools import Tool
from lamarck.tools import worktree_env
from lamarck.tools.lifetime import GRACE_SECONDS, Process, Watchdog, end_group, signals_held
from lamarck.tools.output import CapturedOutput, then
from lamarck.tools.workspace import marker

if TYPE_CHECKING:  # a conversation that runs no command never loads psutil
    from lamarck.tools.background import Background

MAX_SECONDS = 600
MAX_CHARS = 30_000
POLL_SECONDS = 0.05
WATCHED_AFTER_SECONDS = 1.0  # most commands are over by then, and need no watchdog
FULL_SCREEN_SECONDS = 2.0  # enough for `vim -c ... -c wq`, which waits for no key
FULL_SCREEN = "stopped: a full-screen program waits for keys, and there is no terminal. Use another command"
# As an editor, `true` accepts the text as it is, so `git commit --amend` and `git rebase --continue` work.
EDITORS = "EDITOR VISUAL GIT_EDITOR GIT_SEQUENCE_EDITOR GH_EDITOR HGEDITOR JJ_EDITOR KUBE_EDITOR SVN_EDITOR"
UNATTENDED = {
    **dict.fromkeys(EDITORS.split(), "true"),
    **dict.fromkeys(("PAGER", "GIT_PAGER", "GH_PAGER", "MANPAGER", "AWS_PAGER"), "cat"),
    "TERM": "xterm",  # on which a full-screen program says that it is one
    "GIT_TERMINAL_PROMPT": "0",
    "GCM_INTERACTIVE": "never",
    "SSH_ASKPASS_REQUIRE": "never",
    "DEBIAN_FRONTEND": "noninteractive",
    "PYTHONUNBUFFERED": "1",  # or a script's output would come only at its end, and be lost if it is stopped
}
PROCESS_TOOLS = ("process_list", "process_read", "process_stop")
PROCESS_KEYWORDS = ("background", "dev server", "stop …server", "kill …server", "后台")
LEFT_RUNNING = 'a background process is still running, as number {}; find_tools "processes" reads or stops it'


@dataclass(frozen=True)
class Finished:
    code: int | None  # None if the time ran out
    output: str  # stdout and stderr, in the order written


class Commands:
    """Runs the model's commands: shows their output as it comes, and keeps track of what they leave."""

    def __init__(
        self, progress: Callable[[str, Session], None] = lambda *_: None, max_chars: int = MAX_CHARS
    ) -> None:
        self.progress = progress
        self.max_chars = max_chars
        self._background: Background | None = None
        self._lock = threading.Lock()

    @property
    def background(self) -> "Background":
        from lamarck.tools.background import Background

        with self._lock:
            self._background = self._background or Background()
            return self._background

    def shown_to(self, session: Session) -> Callable[[str], None]:
        return lambda lines: self.progress(lines, session)

    def run(
        self, argv: Sequence[str], session: Session, seconds: float, env: Mapping[str, str] = os.environ
    ) -> Finished:
        from lamarck.tools.background import TAG

        tag, before = self.background.prepare()
        notes = []

        def adopt(process: Process, output: CapturedOutput) -> None:
            command = argv[-1] if argv[1:2] == ["-c"] else f"a script, run by {Path(argv[0]).name}"
            if left := self.background.adopt(command, session, tag, before, process.pid, output):
                left.read_to = output.since(0)[1]
                notes.append(marker(LEFT_RUNNING.format(left.number)))

        finished = run(
            argv,
            session.workspace,
            timeout=seconds,
            cancel=session.cancel,
            env={**env, TAG: tag},
            max_chars=self.max_chars,
            on_lines=self.shown_to(session),
            adopt=adopt,
        )
        return replace(finished, output=then(finished.output, notes[0])) if notes else finished

    def close(self) -> None:
        if self._background:
            self._background.close()


def install(
    agent: Agent, *, max_chars: int = MAX_CHARS, timeout: int = 120, hide: Callable[[str], str] = str
) -> None:
    """`hide` masks the secrets in what `/ps` shows, which no tool wrapper sees."""
    commands = agent.mechanisms[Commands] = Commands(agent.progress, max_chars)
    agent.cleanup.callback(commands.close)

    def bash(command: str, session: Session, timeout: Annotated[int, Field(ge=1)] = timeout) -> str:
        """Run a command for up to `timeout` seconds (at most 600). Each starts afresh in the workspace,
        with no input or editor. Start a server with `&`: it runs until it is stopped or Lamarck exits."""
        seconds = min(timeout, MAX_SECONDS)
        return report(commands.run(bash_argv(command), session, seconds), seconds)

    def load() -> list[Tool]:
        from lamarck.tools.process_tools import ProcessTools

        return ProcessTools(commands.background).tools()

    def ps(argument: str, session: Session) -> str:
        from lamarck.tools.process_tools import command

        return command(commands.background, argument, session, hide)

    agent.add_tool(Tool.from_function(bash, "execute", preview=lambda arguments, _: arguments["command"]))
    summary = "list, read and stop what your commands left running in the background"
    agent.tools.add_group(Group("processes", summary, PROCESS_KEYWORDS, load, PROCESS_TOOLS))
    agent.commands["ps"] = SlashCommand("list background processes, or read or stop one: /ps [stop] [N]", ps)


def bash_argv(command: str) -> list[str]:
    if (shell := shutil.which("bash")) is None:
        raise LamarckError("There is no bash on the PATH. Install it; on Windows, use Git Bash or WSL.")
    return [shell, "-c", command]


def run(
    argv: Sequence[str],
    folder: Path,
    *,
    timeout: float,
    cancel: threading.Event | None = None,
    env: Mapping[str, str] | None = None,
    stdin: str = "",
    max_chars: int = MAX_CHARS,
    on_lines: Callable[[str], None] | None = None,
    adopt: Callable[[Process, CapturedOutput], None] | None = None,
) -> Finished:
    """Run a program to its end. What it leaves running is handed to `adopt`, or else ended.

    `on_lines` gets its output as it comes, in whole lines. A cancel raises `Interrupted`.
    """
    shown, watchdog, began, was_stuck = 0, Watchdog(), time.monotonic(), False

    def show(*, last: bool = False) -> None:
        nonlocal shown
        if on_lines:
            lines, shown = output.since(shown, last=last)
            if lines:
                on_lines(then(lines, ""))

    def meanwhile() -> None:
        nonlocal was_stuck
        if output.full_screen_seconds() > FULL_SCREEN_SECONDS:
            was_stuck = True
            end_group(process)
        if adopt and time.monotonic() - began > WATCHED_AFTER_SECONDS:
            watchdog.watch(process.pid)
        show()

    def tidy_up() -> None:
        if process.returncode is None:  # timed out, cancelled, or Ctrl-C
            end_group(process)
        output.reader.join(GRACE_SECONDS)
        if adopt:
            adopt(process, output)
        elif output.reader.is_alive():  # otherwise it has gone, and its number may be someone else's
            end_group(process)

    try:
        with ExitStack() as afterwards:
            with signals_held():  # one that came between these lines would leave the program running
                process = _start(argv, folder, env, stdin)
                assert process.stdout
                output = CapturedOutput(process.stdout, max_chars)
                afterwards.callback(watchdog.dismiss)
                afterwards.callback(tidy_up)
            code = _wait(process, timeout, cancel or threading.Event(), meanwhile)
    except Cancelled:
        show(last=True)
        raise Interrupted(output.text()) from None
    show(last=True)
    if was_stuck:
        return Finished(code or 1, then(output.text(), marker(FULL_SCREEN)))
    return Finished(code, output.text())


def report(finished: Finished, seconds: int) -> str:
    """A run as a tool's result. Anything but exit code 0 is an error."""
    if finished.code is None:
        late = f"Timed out after {seconds} s and was stopped. `timeout` can be up to {MAX_SECONDS}."
        raise LamarckError(then(finished.output, late))
    if finished.code:
        raise LamarckError(then(finished.output, f"[exit code {finished.code}]"))
    return finished.output or marker("no output")


def _start(argv: Sequence[str], folder: Path, env: Mapping[str, str] | None, stdin: str) -> Process:
    env = worktree_env.variables(folder, os.environ if env is None else env)
    try:
        with ExitStack() as stack:
            if stdin:  # a file, so that a program which never reads it cannot block us
                given = stack.enter_context(tempfile.TemporaryFile())
                given.write(stdin.encode())
                given.seek(0)
            return subprocess.Popen(
                argv,
                cwd=folder,
                env={**(os.environ if env is None else env), **UNATTENDED},
                stdin=given if stdin else subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                bufsize=0,
                start_new_session=True,  # also takes the terminal away, so a password prompt fails at once
            )
    except (OSError, ValueError) as error:
        raise LamarckError(
            f"The command could not start: {error}. Check that the workspace exists, "
            "and put a very long or unusual command in a script file."
        ) from None


def _wait(
    process: Process, seconds: float, cancel: threading.Event, meanwhile: Callable[[], None]
) -> int | None:
    """The exit code, or None when the time is up."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        if cancel.is_set():
            raise Cancelled
        with suppress(subprocess.TimeoutExpired):
            code = process.wait(POLL_SECONDS)
            return code if code >= 0 else 128 - code  # ended by a signal, numbered as shells do
        meanwhile()
    return None
