"""Making sure that a program which we started ends: when we ask, on a signal, or if we are killed."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

GRACE_SECONDS = 1.0  # for a process to tidy up, and for the last of its output to arrive
# Ends the process group $2 if Lamarck, $1, is killed or loses its terminal and so cannot do it.
WATCH = (
    'while kill -0 "$1" && kill -0 "-$2"; do sleep 1; done; kill -TERM "-$2" && sleep 2 && kill -KILL "-$2"'
)

Process = subprocess.Popen[bytes]


class Watchdog:
    def __init__(self) -> None:
        self._process: Process | None = None

    def watch(self, group: int) -> None:
        if self._process is None and sys.platform != "win32":
            self._process = subprocess.Popen(
                ["/bin/sh", "-c", WATCH, "lamarck-watchdog", str(os.getpid()), str(group)],
                cwd="/",
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )

    def dismiss(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()


@contextmanager
def signals_held() -> Iterator[None]:
    """Run our handlers after the block. Masking the signals would not do: a child inherits the mask."""
    arrived: list[int] = []
    is_main = threading.current_thread() is threading.main_thread()  # handlers run on no other
    endings = (one for one in signal.Signals if is_main and one.name in ("SIGINT", "SIGTERM", "SIGHUP"))
    handled = [one for one in endings if callable(signal.getsignal(one))]
    handlers = {one: signal.signal(one, lambda number, _: arrived.append(number)) for one in handled}
    try:
        yield
    finally:
        for one, handler in handlers.items():
            signal.signal(one, handler)
        for number in arrived:
            signal.raise_signal(number)


def end_group(process: Process) -> None:
    """Ask first, so that git and the like can remove their locks. Then insist."""
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/T", "/F", "/PID", str(process.pid)], capture_output=True, check=False)
    else:
        try:
            with suppress(OSError, subprocess.TimeoutExpired):
                os.killpg(process.pid, signal.SIGTERM)
                process.wait(GRACE_SECONDS)
        finally:
            with suppress(OSError):  # the group is already gone
                os.killpg(process.pid, signal.SIGKILL)
    with suppress(subprocess.TimeoutExpired):
        process.wait(GRACE_SECONDS)
