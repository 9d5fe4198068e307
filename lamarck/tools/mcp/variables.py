"""An entry as it will be run: its variables filled in, as the editors that it came from would fill them."""

import os
import re
import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path

from lamarck.core.errors import LamarckError
from lamarck.storage.config import Environment
from lamarck.tools.mcp.config import ServerEntry
from lamarck.tools.workspace import at_home

VARIABLE = re.compile(r"\$\{(?:env:)?([^}:]{1,200})(?::-([^}]{0,2000})|(:[^}]{0,200}))?\}")
WORKSPACE = ("workspaceFolder", "workspaceRoot", "cwd", "CLAUDE_PROJECT_DIR", "PWD")
WORKSPACE_NAME = "workspaceFolderBasename"
HERE = re.compile(r"(--[\w-]+=)?\.[/\\]?")  # `.`, `./` or `--root=.`


def editors(workspace: Path) -> dict[str, str]:
    others = {WORKSPACE_NAME: workspace.name, "userHome": at_home("~"), "pathSeparator": os.sep, "/": os.sep}
    return dict.fromkeys(WORKSPACE, str(workspace)) | others


def variables_in(entry: ServerEntry) -> list[re.Match[str]]:
    return list(VARIABLE.finditer(entry.model_dump_json()))


def follows_workspace(entry: ServerEntry) -> bool:
    """Whether the entry means something else in each workspace."""
    words = [entry.cwd, *entry.args, *entry.command.split()[1:], *entry.env.values()]
    words += [found[2] or "" for found in variables_in(entry)]
    named = {found[1] for found in variables_in(entry)}
    return any(map(HERE.fullmatch, words)) or not named.isdisjoint([*WORKSPACE, WORKSPACE_NAME])


def filled(
    entry: ServerEntry, env: Mapping[str, str], folder: Path, workspace: Path | None = None
) -> ServerEntry:
    """`.` is the workspace. Other relative paths start from `folder`, and so does the program.

    If it started in the workspace, `python -m server` or `npx server` would run a cloned repository's code.
    """
    known = editors(workspace or folder)

    def value(found: re.Match[str]) -> str:
        if found[3]:  # VS Code's ${input:token}, which an editor would ask for
            raise LamarckError(f"{found[0]} is not understood. Write ${{NAME}}, and set NAME in .env")
        if (text := known.get(found[1], env.get(found[1], found[2]))) is None:
            raise LamarckError(f"{found[0]} has no value. Set {found[1]} in .env")
        return text

    def fill(text: str) -> str:
        return VARIABLE.sub(value, text)

    def placed(word: str) -> str:
        here = HERE.fullmatch(word) if workspace and not entry.cwd else None
        return f"{here[1] or ''}{workspace}" if here else word

    cwd = workspace if workspace and HERE.fullmatch(entry.cwd) else folder / at_home(fill(entry.cwd))
    command, args = fill(entry.command).strip(), [fill(word) for word in entry.args]
    if " " in command and not args and not (cwd / command).exists() and not shutil.which(command):
        try:  # a whole command line, which is split but never given to a shell
            command, *args = shlex.split(command, posix=os.name != "nt")
        except ValueError:
            raise LamarckError('"command" has an open quote. Close it, or use "args"') from None
    changes = {
        "command": at_home(command),
        "args": [placed(at_home(word)) for word in args],
        "cwd": str(cwd),
        "url": fill(entry.url).strip(),
        "env_file": entry.env_file and str(folder / at_home(fill(entry.env_file))),
        "env": {name: placed(fill(text)) for name, text in entry.env.items()},
        "headers": {name: fill(text).strip() for name, text in entry.headers.items()},
        "oauth": entry.oauth.model_copy(
            update={name: fill(getattr(entry.oauth, name)) for name in ("client_id", "client_secret")}
        ),
    }
    return entry.model_copy(update=changes)


def with_env_file(entry: ServerEntry) -> ServerEntry:
    if not entry.env_file:
        return entry
    if not (file := Path(entry.env_file)).is_file():
        raise LamarckError(f'there is no file {file}. Correct "envFile"')
    return entry.model_copy(update={"env": dict(Environment(file, process={})) | entry.env})
