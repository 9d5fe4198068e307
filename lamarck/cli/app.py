"""What a command is given, and the pieces of a command line that several share."""

import argparse
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from lamarck.cli.terminal.output import warn
from lamarck.core.agent import Agent
from lamarck.core.errors import LamarckError
from lamarck.core.messages import Model
from lamarck.core.session import Session
from lamarck.storage.config import Settings, read_config
from lamarck.storage.home import Home
from lamarck.storage.text import decode, scrub

Choose = Callable[[Home, str | None], Home]  # from the main home and `--profile` to the home to use


@dataclass(frozen=True)
class Assembly:
    """`assemble.py` is above the commands in the import order, so the entry point hands it down."""

    build: Callable[[Home, Model], Agent]
    settings: Sequence[type[Settings]]


class App(ExitStack):
    def __init__(self, args: argparse.Namespace, assembly: Callable[[], Assembly], choose: Choose) -> None:
        super().__init__()
        self.args = args
        self.assembly = assembly
        self._choose = choose
        self._opened: Home | None = None

    @cached_property
    def home(self) -> Home:
        home = self.open_home()
        if home.notice:
            warn(home.hint(home.notice))
        return home

    def open_home(self) -> Home:
        """Afresh, with whatever has been written since."""
        self._opened = self._choose(Home(self.args.home), self.args.profile)
        self.callback(self._opened.close)
        return self._opened

    def hint(self, message: str) -> str:
        return self._opened.hint(message) if self._opened else message

    def unread_config(self) -> str:
        """A complaint about what config.toml holds that no mechanism reads, or nothing."""
        tables = [kind.table for kind in self.assembly().settings]
        unread = ", ".join(name for name in read_config(self.home.config_file) if name not in tables)
        return unread and (
            f"Nothing reads {unread} in {self.home.config_file}. "
            f"Each setting goes under one of [{'], ['.join(tables)}]."
        )

    def session(self, session_id: str | None = None) -> Session:
        workspace = Path(self.args.workspace or ".").expanduser().resolve()
        if not workspace.is_dir():
            raise LamarckError(f"The workspace {workspace} is not a folder. Create it, or name another.")
        if session_id is None:
            return Session(workspace=workspace)
        return Session(id=scrub(session_id), workspace=workspace)


Action = Callable[[App], int | None]


class Actions:
    """The second word of a command: the `list` of `lamarck memory list`."""

    def __init__(self, parser: argparse.ArgumentParser, first: Callable[[Home], None] | None = None) -> None:
        """`first` is done to the home before any of the actions."""
        self._first = first
        has_default = parser.get_default("action") is not None
        self._choices = parser.add_subparsers(metavar="ACTION", required=not has_default)
        parser.set_defaults(action_names=self._choices.choices)

    def add(self, name: str, action: Action, *, json: bool = False) -> argparse.ArgumentParser:
        parser = self._choices.add_parser(name, help=action.__doc__, description=action.__doc__)
        parser.set_defaults(action=partial(self._run, action))
        if json:
            parser.add_argument("--json", action="store_true", help="print JSON")
        return parser

    def _run(self, action: Action, app: App) -> int | None:
        if self._first:
            self._first(app.home)
        return action(app)


def positive(text: str) -> int:
    if not (text.isdecimal() and 0 < int(text[:12]) < 10**9):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 to 999,999,999")
    return int(text)


def stdin_is_terminal() -> bool:
    """Whether a person could type an answer. A process may have no standard input at all."""
    return bool(sys.stdin) and sys.stdin.isatty()


def read_stdin(limit: int) -> str:
    data = sys.stdin.buffer.read(limit + 1) if sys.stdin else b""
    if len(data) > limit:
        raise LamarckError(f"Standard input is over the limit of {limit:,} bytes. Send less, or use a file.")
    return scrub(decode(data, "Standard input").plain)
