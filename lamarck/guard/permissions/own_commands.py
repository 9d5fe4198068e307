"""Which `lamarck` commands the agent may ask to run. Every other one is the user's.

Lamarck takes what is typed at its command line for the user's own word: a message, a note, a server, a check,
a yes. So we list what is harmless, and a new action is denied until somebody adds it here.
"""

import re
from collections.abc import Sequence

ANY, NONE, ALONE = None, (), ""  # with any arguments; never; with no action after it
# Every command, with its actions that only show something, or that change nothing but the workspace.
HARMLESS: dict[str, Sequence[str] | None] = {
    **dict.fromkeys(("diff", "undo", "redo", "worktree", "demo", "doctor", "status", "top"), ANY),
    **dict.fromkeys(("insights", "trajectories", "hooks", "prompt"), ANY),
    **dict.fromkeys(("chat", "ask", "init", "import", "backup", "restore"), NONE),
    **dict.fromkeys(("learned", "skills", "profile", "kanban", "workflow"), (ALONE, "list", "show")),
    "config": (ALONE, "list", "get"),
    "memory": (ALONE, "list", "search", "history"),
    "sessions": (ALONE, "list", "show", "search", "export"),
    "curator": ("status",),
    "trace": (ALONE, "list", "show", "stats"),
    "cron": (ALONE, "list", "show", "status", "next"),
    "gateway": ("status", "people"),
    "mcp": (ALONE, "list"),
    "permissions": (ALONE, "explain", "list", "log"),
    "trust": ("list",),
    "eval": ("list",),
}
SHARED_OPTIONS = ("--home", "--profile", "--workspace")  # each takes a value, and may stand anywhere
HELP = re.compile(r"(?:[a-z-]*[a-z] ){0,2}(?:--help|-h)|help(?: [a-z]+)?|-{0,2}version|-[vV]")
YES = re.compile(r"-y|--y(?:es?)?")


def is_the_users(arguments: Sequence[str], *, surely: bool) -> bool:
    """`arguments` follow the word `lamarck`. Unless that `surely` is the program, it may be a folder's name.

    What is no command would be a message to a second agent, which would learn from it as from a person.
    """
    words = _without_shared_options(arguments)
    if HELP.fullmatch(" ".join(words)) and " " not in "".join(words):
        return False
    command, action = [*(word for word in words if word != "--json"), ALONE, ALONE][:2]
    if command in HARMLESS and (surely or command != "import"):  # as in `from lamarck import Agent`
        return (actions := HARMLESS[command]) is not None and action not in actions
    return surely or any(map(YES.fullmatch, words))


def _without_shared_options(arguments: Sequence[str]) -> list[str]:
    words, rest = [], iter(arguments)
    for word in rest:
        if word in SHARED_OPTIONS:
            next(rest, None)
        elif word.partition("=")[0] not in SHARED_OPTIONS:
            words.append(word)
    return words
