"""The real command on a pseudo-terminal, seen through a terminal emulator."""

import os
import select
import termios
import time
from contextlib import contextmanager

import pyte

from tests.support.harness import ROOT
from tests.support.processes import Forked


class Screen:
    def __init__(self, rows, columns=80):
        self.screen = pyte.HistoryScreen(columns, rows, history=1000)
        self._stream, self._lines = pyte.ByteStream(self.screen), None

    def feed(self, data):
        self._stream.feed(data)
        self._lines = None

    def lines(self):
        """Everything, including what has scrolled away."""
        self._lines = self._lines or self._drawn()  # drawing is slow, and a test that waits asks often
        return list(self._lines)

    def _drawn(self):
        gone = ["".join(row[x].data for x in range(self.screen.columns)) for row in self.screen.history.top]
        return "\n".join(line.rstrip() for line in gone + self.screen.display).strip("\n").split("\n")


class Terminal(Screen):
    def __init__(self, arguments, env):
        super().__init__(24)
        env = os.environ | env | {"PYTHONPATH": str(ROOT), "TERM": "xterm", "PYTHONUTF8": "1"}
        self._ours, self._theirs = os.openpty()
        termios.tcsetwinsize(self._theirs, (24, 80))
        self.child = Forked(["-m", "lamarck", *map(str, arguments)], env, [os.ttyname(self._theirs)] * 3)
        self.screen.write_process_input = self.type

    def type(self, keys):
        os.write(self._ours, keys.encode())

    def echoes(self):
        return bool(termios.tcgetattr(self._theirs)[3] & termios.ECHO)

    def close(self):
        self.child.kill()
        os.close(self._ours)
        os.close(self._theirs)

    def _read(self, seconds):
        if is_ready := bool(select.select([self._ours], [], [], seconds)[0]):
            self.feed(os.read(self._ours, 65536))
        return is_ready

    def until(self, condition):
        deadline = time.monotonic() + 60
        while not condition():
            shown = "\n".join(self.lines())
            assert time.monotonic() < deadline and "Traceback" not in shown, shown
            self._read(0.02)

    def see(self, text):
        self.until(lambda: text in "\n".join(self.lines()))

    def question(self, ending):
        self.until(lambda: self.lines()[-1].endswith(ending))

    def say(self, keys):
        self.question("›")
        before = self.lines()
        self.type(keys + "\r")
        self.until(lambda: self.lines() != before)

    def exit_code(self):
        self.until(lambda: self.child.poll() is not None and not self._read(0))
        assert "Traceback" not in "".join(self.lines())
        return self.child.wait()


@contextmanager
def terminal(*arguments, env=None):
    opened = Terminal(arguments, env or {})
    try:
        yield opened
    finally:
        opened.close()
