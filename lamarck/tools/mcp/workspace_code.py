"""Whether an entry in the home lets the workspace choose what runs.

`node ${workspaceFolder}/server.js` runs the code of whichever folder Lamarck is started in. So do `go run .`,
`make -C .`, an `envFile` there and `PYTHONPATH=.`. Nobody can list all the ways, so we list the one shape
that is known not to: a named server, followed by nothing but options and folders.
"""

import os
import re
from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path

from lamarck.tools.mcp.config import ServerEntry
from lamarck.tools.mcp.variables import filled, follows_workspace

# Each runs the next word, and passes it the rest unread.
LAUNCHER = re.compile(r"(?:npx|bunx|uvx|node|python[\d.]*)(?:\.exe|\.cmd)?")
PLAIN_SWITCH = re.compile(r"--yes|--quiet|-[yqmuISB]")
OPTION = re.compile(r"^--?[\w-]+(?:=|$)")
SERVER = re.compile(r"(?i)(?!-).*(?:mcp|server).*|/.*\.(?:py|[cm]?js)")


def runs_code_of(workspace: Path, written: ServerEntry, env: Mapping[str, str], home: Path) -> bool:
    if written.transport != "stdio" or not follows_workspace(written):
        return False
    entry = filled(written, env, home, workspace)
    elsewhere = filled(written, env, home, workspace / f"not-{workspace.name}")  # to see which parts differ
    if entry == elsewhere:  # it has a `cwd` of its own, and `.` is that
        return False
    if entry.model_copy(update={"args": elsewhere.args}) != elsewhere:  # its command, cwd, env or envFile
        return True
    server, rest = Path(entry.command).name, list(entry.args)
    if LAUNCHER.fullmatch(server):
        while rest and PLAIN_SWITCH.fullmatch(rest[0]):
            del rest[0]
        server = rest.pop(0) if rest else ""
    up_to_server = len(entry.args) - len(rest)
    if entry.args[:up_to_server] != elsewhere.args[:up_to_server] or not SERVER.fullmatch(server):
        return True
    values = (OPTION.sub("", word) for word in rest)
    return not all(os.path.isdir(Path(entry.cwd, value)) for value in values if value)  # noqa: PTH112


def programs_in(workspace: Path, entry: ServerEntry) -> list[Path]:
    """The workspace's files that it names, but for the value of an option, which is often a log."""
    words = [word for before, word in pairwise(["", *entry.args]) if not before.startswith("--")]
    paths = (Path(entry.cwd, word) for word in (entry.command, entry.env_file, *words))
    return [path for path in paths if path.is_relative_to(workspace) and os.path.isfile(path)]  # noqa: PTH113
