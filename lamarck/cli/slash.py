"""From a typed line to the slash command that was meant."""

import difflib
from collections.abc import Collection, Mapping
from importlib.util import find_spec

from lamarck.cli.skill_commands import SLASH
from lamarck.core.agent import SlashCommand
from lamarck.core.errors import LamarckError

# What the same thing is called in a shell, an editor or another agent.
WHOLE_LINES = dict.fromkeys(("exit", "quit", "exit()", "quit()", ":q", ":wq"), "/exit") | {
    "/?": "/help",
    "/": "/help",
}
ALIASES = {"quit": "exit", "q": "exit", "reset": "new", "continue": "resume", "sessions": "resume"}
ALIASES |= {"cost": "insights", "usage": "insights", "models": "model", "compress": "compact"}


def split(line: str) -> tuple[str, str] | None:
    """The name and what follows it, or None for a message."""
    slash = SLASH.fullmatch(WHOLE_LINES.get(line.lower(), line))
    return (slash[1].lower(), slash[2] or "") if slash else None


def find(typed: str, commands: Mapping[str, SlashCommand], skills: Collection[str]) -> str:
    """The start of a name will do, if it is the start of only one."""
    for name in (typed, ALIASES.get(typed)):
        if name in commands:
            return str(name)
    if len(begun := [name for name in commands if name.startswith(typed)]) == 1:
        return begun[0]
    if typed.isidentifier() and find_spec(f"lamarck.cli.commands.{typed}"):
        raise LamarckError(f"There is no command /{typed}. In a shell, run `lamarck {typed}`.")
    near = begun or difflib.get_close_matches(typed, [*commands, *skills], cutoff=0.7)
    advice = f"Did you mean /{' or /'.join(near)}?" if near else "/help lists them."
    raise LamarckError(f"There is no command /{typed}. {advice} A space in front sends it as a message.")


def argument_for(command: SlashCommand, typed: str) -> str:
    """A command that lists by itself also does so when it is told to."""
    return "" if typed.lower() in ("list", "ls") and command.help.startswith("list") else typed
