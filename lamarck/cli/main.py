"""From arguments to an exit code.

Only the command being run is imported. Its module has `configure(parser)`, which sets `action` to a
function of an `App`. Whatever that raises is turned into one line on stderr here.

A mode is a flag of `chat` and `ask`. Its module has `prepare(app, agent, session)`.
"""

import argparse
import io
import logging
import os
import sys
from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING

from lamarck.cli import habits
from lamarck.cli.terminal.output import safe, warn
from lamarck.core.errors import LamarckError
from lamarck.core.version import __version__

if TYPE_CHECKING:
    from lamarck.cli.app import Assembly, Choose
    from lamarck.storage.home import Home

REPEAT_SECONDS = 60


class UsageError(LamarckError):
    """The command line itself is wrong: exit 2."""


def only_home(home: "Home", profile: str | None) -> "Home":
    if profile is not None:
        raise UsageError("This program has no profiles. Leave out --profile.")
    return home


def run(
    commands: dict[str, str],
    assembly: Callable[[], "Assembly"],
    argv: list[str],
    choose: "Choose" = only_home,
    modes: dict[str, str] | None = None,
) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    logging.getLogger("lamarck").addHandler(Warnings())
    args = parse(commands, modes or {}, argv)
    app = None
    try:
        from lamarck.cli.app import App

        with App(args, assembly, choose) as app:
            if args.profile is not None:  # a misspelt one is an error even to a command that needs no home
                app.open_home()
            code = args.action(app) or 0
            sys.stdout.flush()
            return code
    except BrokenPipeError:  # `lamarck sessions export | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (LamarckError, OSError) as error:
        fix = (
            ""
            if isinstance(error, LamarckError)
            else ". Check the path, its permissions and the disk's room."
        )
        warn(f"lamarck: {app.hint(str(error)) if app else error}{fix}")
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        return 130


def parse(commands: dict[str, str], modes: dict[str, str], argv: list[str]) -> argparse.Namespace:
    # The global options may stand before or after the command, so they are taken out first.
    shared = argparse.ArgumentParser(prog="lamarck", add_help=False, allow_abbrev=False)
    shared.add_argument("--home", metavar="DIR", help="where Lamarck keeps what it knows (~/.lamarck)")
    shared.add_argument("--profile", metavar="NAME", help="use this profile, and not the main home")
    shared.add_argument("--workspace", metavar="DIR", help="the folder it works in (the current one)")
    args, rest = shared.parse_known_args(argv)
    rest = habits.respelt(rest, commands)
    is_named = bool(rest) and rest[0] in (*commands, "-h", "--help", "--version")
    if not is_named:
        rest.insert(0, "ask" if "--json" in rest else "chat")

    parser = argparse.ArgumentParser(
        prog="lamarck",
        description="An agent that learns from your corrections.",
        epilog='With a message in place of a command, as in lamarck "fix the tests", it starts on that.',
        parents=[shared],
    )
    parser.add_argument("--version", action="version", version=f"lamarck {__version__}")
    choices = parser.add_subparsers(metavar="COMMAND", required=True)
    for name in [rest[0]] if rest[0] in commands else commands:
        command = choices.add_parser(name, help=commands[name], description=commands[name])
        if name == rest[0]:
            import_module(f"lamarck.cli.commands.{name}").configure(command)
            if actions := command.get_default("action_names"):
                rest = habits.with_action(rest, actions, has_default=bool(command.get_default("action")))
        if name in ("chat", "ask"):
            command.set_defaults(modes=[])
            for mode, purpose in modes.items():
                command.add_argument(
                    f"--{mode}", dest="modes", action="append_const", const=mode, help=purpose
                )
    if not is_named and (text := parser.parse_known_args(rest)[0].text):
        if text[0] in commands:  # `lamarck --yes ask ...`
            place = rest.index(text[0], 1)
            rest = [text[0], *rest[1:place], *rest[place + 1 :]]
            return argparse.Namespace(**vars(parse(commands, modes, rest)) | vars(args))
        if complaint := habits.complaint(text, commands, has_options=rest[1].startswith("-")):
            parser.exit(2, f"lamarck: {safe(complaint)}\n")
    return parser.parse_args(rest, args)


class Warnings(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._said: dict[str, float] = {}  # each trouble with the disk, and when it was last reported

    def emit(self, record: logging.LogRecord) -> None:
        from lamarck.guard.secrets import mask_speech
        from lamarck.storage.text import DiskError

        error = record.exc_info[1] if record.exc_info else None
        for trouble in (str(each) for each in (error, *(record.args or ())) if isinstance(each, DiskError)):
            if record.created < self._said.get(trouble, 0) + REPEAT_SECONDS:
                return  # every part of a gateway meets a full disk, every second
            self._said[trouble] = record.created
        cause = f": {error if isinstance(error, LamarckError) else repr(error)}" if error else ""
        warn(mask_speech(f"warning: {record.getMessage()}{cause}"))
