"""Where a conversation takes place: a display and, unless a script is talking, a keyboard."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rich.console import Console
from rich.text import Text

from lamarck.cli.app import stdin_is_terminal
from lamarck.cli.terminal.display import Display
from lamarck.cli.terminal.keyboard import STEER, Keyboard
from lamarck.cli.terminal.output import safe


class Screen:
    def __init__(self, history: Path | None = None) -> None:
        self.console = out = Console()
        self.display = Display(out, out if out.is_terminal else Console(stderr=True))
        self.keyboard = Keyboard(history) if stdin_is_terminal() and out.is_terminal else None
        self.hint: Callable[[str], str] = str  # aims the commands that we suggest at the right home

    @contextmanager
    def listening(self, hint: str = STEER) -> Iterator[None]:
        """Take and show what is typed during the block."""
        if not self.keyboard:
            yield
            return
        with self.keyboard.listening(hint), self.display.above(self.keyboard.rows):
            yield

    def show(self, text: str) -> None:
        self.console.print(Text(safe(self.hint(text))), soft_wrap=True)

    def note(self, text: str, style: str = "") -> None:
        """Like `show`, for what is not a result and so stays out of a pipe."""
        self.display.notes.print(Text(safe(self.hint(text)), style), soft_wrap=True)
