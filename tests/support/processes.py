"""Run the command or a script in a new process, without the second that its imports cost.

One server process has done what `preloaded.py` says, and nothing else. Each run is a fork of it, with
its own environment, folder and streams, so it shares no state with the test or with an earlier run.
"""

import fcntl
import gc
import multiprocessing
import os
import runpy
import subprocess
import sys
import tempfile
import termios
import time
from pathlib import Path

from tests.support.waiting import PATIENCE

SERVER = multiprocessing.get_context("forkserver")
SERVER.set_forkserver_preload(["tests.support.preloaded"])


class Forked:
    """Like `subprocess.Popen`. `arguments` are Python's: a script and its own, `-m MODULE` or `-c PROGRAM`.

    `streams` are the paths of its standard input, output and error. A terminal becomes its controlling one.
    """

    def __init__(self, arguments, env, streams=(os.devnull,) * 3, cwd=None):
        self._process = SERVER.Process(target=_run, args=(arguments, dict(env), cwd or Path.cwd(), streams))
        self._process.start()
        self.pid, self.kill, self.terminate = self._process.pid, self._process.kill, self._process.terminate

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        self.wait()

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=PATIENCE):
        self._process.join(timeout)
        if self.poll() is None:
            self.kill()
            raise TimeoutError
        return self.poll()


def forked(arguments, env, stdin="", cwd=None):
    """Like `subprocess.run`."""
    with tempfile.TemporaryDirectory() as folder:
        streams = [Path(folder, name) for name in ("in", "out", "err")]
        streams[0].write_text(stdin, "utf-8")
        code = Forked(arguments, env, streams, cwd).wait()
        return subprocess.CompletedProcess(
            arguments, code, *(path.read_text("utf-8") for path in streams[1:])
        )


def _run(arguments, env, cwd, streams):
    os.environ.clear()
    os.environ.update(env)
    time.tzset()
    os.chdir(cwd)
    os.setsid()
    for number, path in enumerate(streams):
        os.dup2(opened := os.open(path, os.O_RDWR | os.O_CREAT), number)
        os.close(opened)
    if os.isatty(0):
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    sys.stdin = sys.__stdin__ = os.fdopen(0, encoding="utf-8", closefd=False)
    sys.stdout = sys.__stdout__ = os.fdopen(1, "w", encoding="utf-8", closefd=False)
    sys.stderr = sys.__stderr__ = os.fdopen(2, "w", 1, "utf-8", "backslashreplace", closefd=False)
    gc.freeze()
    if arguments[0] == "-m":
        sys.argv = arguments[1:]
        runpy.run_module(arguments[1], run_name="__main__", alter_sys=True)
    elif arguments[0] == "-c":
        sys.argv = ["-c", *arguments[2:]]
        exec(arguments[1], {"__name__": "__main__"})
    else:
        sys.argv = arguments
        sys.path.insert(0, str(Path(arguments[0]).parent))
        runpy.run_path(arguments[0], run_name="__main__")
