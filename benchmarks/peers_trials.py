"""The three ways in which peers.py runs a program: a plain command, one task, and a chat in a terminal."""

import os
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import pexpect  # type: ignore[import-untyped]

from benchmarks.peers_agents import Program
from benchmarks.peers_server import ANSWER, Server, Task

PATIENCE_SECONDS = 180
TYPING_SECONDS = 0.4  # between an answer and the next message
SETTLE_SECONDS = 3  # after the last answer, for a review that starts then
TURNS = [
    "Read the first three reports and tell me what they cover.",
    "Now the next three. Is anything overdue?",
    "No, always give me the totals first. Try three more.",
    "Compare the following three with those.",
    "Our billing service is called Tern. Which of the next reports mention it?",
    "Carry on with another three.",
    "Look for repeated entries in the next batch.",
    "From now on, use ISO dates. Go through three more.",
    "Check the three after that for gaps.",
    "Finish with the last three and sum up.",
]


@dataclass(frozen=True)
class Run:
    first_request: float  # seconds from the start of the process
    first_cpu: float
    first_bytes: int
    rounds: list[float]  # seconds from each reply to the next request
    rounds_cpu: list[float]
    peak_mib: float


class Bench:
    def __init__(self, workspace: Path, files: int) -> None:
        self.server = Server()
        self.workspace = workspace
        self.files = [workspace / f"report{number}.txt" for number in range(files)]
        workspace.mkdir()
        for file in self.files:  # 1 KB each, and all different: an agent may skip a read that it has seen
            lines = (f"Entry {n} of {file.stem} was checked and found in order" for n in range(20))
            file.write_text("\n".join(lines) + "\n")

    def command(self, program: Program, *arguments: str) -> float:
        """Seconds from start to exit."""
        began = time.perf_counter()
        self._execute(program, arguments, Task(""))
        return time.perf_counter() - began

    def ask(self, program: Program, text: str, reads: int = 0) -> Run:
        task = self.server.task = Task(text, self.files[:reads])
        began = time.perf_counter()
        peak_mib = self._execute(program, program.ask(text), task)
        task.check(program.name)
        first, steps = task.exchanges[0], list(pairwise(task.exchanges))
        rounds = [after.arrived - before.answered for before, after in steps]
        cpu = [after.cpu - before.cpu for before, after in steps]
        return Run(first.arrived - began, first.cpu, first.size, rounds, cpu, peak_mib)

    def prompt(self, program: Program) -> float:
        """Seconds until it is ready for typing."""
        began = time.perf_counter()
        with self._terminal(program):
            return time.perf_counter() - began

    def side_requests(self, program: Program) -> list[int]:
        """The size of each request that ten turns of three reads cause, other than the turns' own."""
        self.server.side_requests.clear()
        with self._terminal(program) as terminal:
            for number, text in enumerate(TURNS):
                task = self.server.task = Task(text, self.files[3 * number : 3 * number + 3], terminal.pid)
                for keys in (text, "\r"):  # together they would be taken for a paste
                    terminal.expect(pexpect.TIMEOUT, timeout=TYPING_SECONDS / 2)
                    terminal.send(keys)
                while not task.done.is_set():  # a redrawn screen shows the earlier answers again
                    terminal.expect(ANSWER)
                task.check(program.name)
                terminal.expect(program.prompt)
            terminal.expect(pexpect.TIMEOUT, timeout=SETTLE_SECONDS)
            terminal.send("/exit\r")
            terminal.expect(pexpect.EOF)
        return list(self.server.side_requests)

    def _execute(self, program: Program, arguments: Sequence[str], task: Task) -> float:
        """Returns its peak resident memory, in MiB."""
        with tempfile.TemporaryFile() as output:
            process = subprocess.Popen(
                [*program.command, *arguments],
                env=program.env,
                cwd=self.workspace,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
            task.pid = process.pid
            watchdog = threading.Timer(PATIENCE_SECONDS, process.kill)
            watchdog.start()
            try:
                _, process.returncode, usage = os.wait4(process.pid, 0)
            finally:
                watchdog.cancel()
            if process.returncode:
                output.seek(0)
                raise RuntimeError(f"{program.name} failed:\n{output.read().decode()[-2_000:]}")
        return usage.ru_maxrss / 1024

    @contextmanager
    def _terminal(self, program: Program) -> Iterator["pexpect.spawn[str]"]:
        command, *arguments = (*program.command, *program.chat)
        terminal = pexpect.spawn(
            command,
            arguments,
            timeout=PATIENCE_SECONDS,
            cwd=str(self.workspace),
            env=program.env,
            encoding="utf-8",
            dimensions=(40, 120),
        )
        try:
            terminal.expect(program.prompt)
            yield terminal
        except pexpect.ExceptionPexpect:
            raise RuntimeError(f"{program.name} stopped, after showing {terminal.before[-500:]!r}") from None
        finally:
            terminal.close(force=True)
