"""The processes that a command leaves running, and what becomes of them.

A process is the command's if it is in the command's session, if it has the command's tag in its environment,
or if it descends from one that is. That finds `server &`, `nohup`, `setsid` and most daemons.

When Lamarck ends, they are stopped. A process that made a session of its own is only named: it was meant to
stay, and may be a browser or a tmux server that the person now works in.
"""

import logging
import os
import secrets
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count

import psutil

from lamarck.core.session import Session, started_by
from lamarck.storage.text import scrub, shorten
from lamarck.tools.lifetime import Watchdog
from lamarck.tools.output import CapturedOutput

TAG = "LAMARCK_COMMAND"
SETTLE_SECONDS = 0.2  # for a helper that ends just after its command
GRACE_SECONDS = 2.0
STOP_ROUNDS = 5
KEPT_AFTER_ENDING = 20
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Starter:
    speaker: str
    scope: str
    conversation: str

    @staticmethod
    def of(session: Session) -> "Starter":
        return Starter(session.speaker, session.scope, started_by(session) or session.id)


@dataclass(eq=False)
class Leftover:
    """What one command left running."""

    number: int
    command: str
    starter: Starter
    tag: str
    shell: int  # the id of the command's first process, which is also the id of its session
    output: CapturedOutput
    seen: set[psutil.Process]  # psutil knows a process by its start time too, so a reused id is never hit
    read_to: int = 0
    watchdog: Watchdog = field(default_factory=Watchdog, repr=False)

    def processes(self, ids: Iterable[int] | None = None) -> set[psutil.Process]:
        """It looks for its tag among `ids`, or else in every process on the machine."""
        self.seen = _with_children([*self.seen, *_tagged(self.tag, psutil.pids() if ids is None else ids)])
        return self.seen

    def in_session(self, processes: Iterable[psutil.Process]) -> set[psutil.Process]:
        return _with_children(one for one in processes if _session_of(one) == self.shell)

    def attached(self) -> set[psutil.Process]:
        return self.in_session(self.processes())

    def detached(self) -> set[psutil.Process]:
        return (processes := self.processes()) - self.in_session(processes)


class Background:
    def __init__(self) -> None:
        self._prefix = secrets.token_hex(6)
        self._tags, self._numbers = count(1), count(1)
        self._leftovers: list[Leftover] = []
        self._lock = threading.Lock()

    def prepare(self) -> tuple[str, set[int]]:
        """Before a command: its tag, and the processes that cannot be its own."""
        return f"{self._prefix}-{next(self._tags)}.", set(psutil.pids())

    def adopt(
        self, command: str, session: Session, tag: str, before: set[int], shell: int, output: CapturedOutput
    ) -> Leftover | None:
        """After a command: keep track of what it has left running, if anything."""

        def survivors() -> set[psutil.Process]:
            new = set(psutil.pids()) - before
            return _with_children([*_tagged(tag, new), *(p for p in _open(new) if _session_of(p) == shell)])

        if not survivors() and not output.reader.is_alive():
            return None
        time.sleep(SETTLE_SECONDS)
        if not (found := survivors()):
            return None
        left = Leftover(next(self._numbers), command, Starter.of(session), tag, shell, output, found)
        if any(_session_of(one) == shell for one in found):
            left.watchdog.watch(shell)
        with self._lock:
            ended = [one for one in self._leftovers if not any(map(_is_alive, one.seen))]
            for one in ended[:-KEPT_AFTER_ENDING]:
                if not one.processes():
                    one.watchdog.dismiss()
                    self._leftovers.remove(one)
            self._leftovers.append(left)
        return left

    def all(self) -> list[Leftover]:
        with self._lock:
            return list(self._leftovers)

    def close(self) -> None:
        with self._lock:
            leftovers, self._leftovers = self._leftovers, []
        staying = _tagged(self._prefix, psutil.pids())  # also any that `adopt` was too early to see
        ours = [process.pid for process in staying]
        for left in leftovers:
            staying += (processes := left.processes(ours))
            if attached := left.in_session(processes):
                staying += stop(attached) or stop_all(left.attached)  # any that they started meanwhile
                log.warning("Stopped what this command left running: %s", one_line(left.command))
            left.watchdog.dismiss()
        alive = set(filter(_is_alive, staying))
        for process in sorted(alive, key=lambda process: process.pid):
            with suppress(psutil.Error):
                if process.parent() not in alive:
                    name = one_line(" ".join(process.cmdline()))
                    log.warning("Still running: %s. To end it: kill %d", name, process.pid)


def stop_all(find: Callable[[], set[psutil.Process]]) -> list[psutil.Process]:
    """It looks again after each round, since a process can start another just before it is stopped."""
    for _ in range(STOP_ROUNDS):
        if not (running := find()):
            return []
        if stubborn := stop(running):
            return stubborn
    return list(find())


def stop(processes: set[psutil.Process]) -> list[psutil.Process]:
    """Ask, then insist. Returns those that are still there, such as another user's."""
    for signal in (psutil.Process.terminate, psutil.Process.kill):
        processes = _with_children(processes)
        for process in processes:
            with suppress(psutil.Error):
                signal(process)
        deadline = time.monotonic() + GRACE_SECONDS
        while any(map(_is_alive, processes)) and time.monotonic() < deadline:
            time.sleep(0.02)
    return list(filter(_is_alive, processes))


def output_files(left: Leftover) -> list[str]:
    """The files that its output was redirected to."""
    paths = set()
    for process in left.processes():
        with suppress(psutil.Error):
            paths |= {file.path for file in process.open_files() if file.fd in (1, 2)}
    return sorted(paths)


def oldest_first(processes: Iterable[psutil.Process]) -> list[int]:
    """Their ids. Ids wrap around, so a server's may be higher than those of its children."""
    started = []
    for process in processes:
        with suppress(psutil.Error):
            started.append((process.create_time(), process.pid))
    return [pid for _, pid in sorted(started)]


def one_line(command: str) -> str:
    """Whole words only: half a key is no longer recognised as one."""
    line = scrub(" ".join(command.split()))
    return line if len(line) <= 200 else shorten(line, 200).rpartition(" ")[0] + " …"


def _open(ids: Iterable[int]) -> list[psutil.Process]:
    found = []
    for number in ids:
        with suppress(psutil.Error):
            found.append(psutil.Process(number))
    return found


def _tagged(prefix: str, ids: Iterable[int]) -> list[psutil.Process]:
    found = []
    for process in _open(ids):
        with suppress(psutil.Error, OSError):
            if process.environ().get(TAG, "").startswith(prefix):
                found.append(process)
    return found


def _with_children(processes: Iterable[psutil.Process]) -> set[psutil.Process]:
    found: set[psutil.Process] = set()
    for process in processes:
        with suppress(psutil.Error):
            if process not in found:
                found |= {process, *process.children(recursive=True)}
    return set(filter(_is_alive, found))


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def _session_of(process: psutil.Process) -> int | None:
    with suppress(OSError, AttributeError):  # it has gone, or this is Windows
        return os.getsid(process.pid)
    return None
