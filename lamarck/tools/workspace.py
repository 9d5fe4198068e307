"""What the tools share: where they may go, and how they say that something was left out.

A path is judged by where it leads once every link is followed, never by how it is spelt. Every note we add
to a result has one shape, so that it can be recognised if it is ever copied into a file.
"""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from lamarck.core.errors import LamarckError, Refused
from lamarck.core.session import Session, span_id

MARKER = re.compile(r"\[lamarck: [^\]\n]{1,500}\]")
WORKTREES = ".worktrees"  # in a repository, the folder that holds a copy of it for each task


@dataclass
class Opened:
    place: Path | None = None
    call: str = ""  # the span of the one tool call that may go there


def marker(note: str) -> str:
    return f"[lamarck: {note}]"


def open_for_this_call(place: Path, session: Session) -> None:
    """For the gate, once a person has let the call under way read `place`, outside the workspace."""
    opened = session.state(Opened)
    opened.place, opened.call = place, span_id(session, "tool")


def resolve(path: str, session: Session) -> Path:
    """The real place that `path` names, which need not exist yet, wherever it is."""
    try:
        given = Path(path).expanduser() if Path(path).parts[:1] == ("~",) else Path(path)
        return _real(session.workspace / given)
    except (OSError, ValueError, RuntimeError):
        raise LamarckError(f"{path[:200]!r} is not a possible file name. Check it.") from None


def locate(path: str, session: Session) -> Path:
    """As `resolve`, but outside the workspace is refused unless the gate has opened it to this call."""
    target, opened = resolve(path, session), session.state(Opened)
    is_open = (
        opened.place and opened.call == span_id(session, "tool") != "" and target.is_relative_to(opened.place)
    )
    if not is_open and not target.is_relative_to(root(session)):
        raise Refused(f"{path} leads outside the workspace, {root(session)}. Use a path inside it.")
    # `realpath` stops following links once it meets a loop, so the answer may still hold one.
    if _real(target) != target or os.path.islink(target):  # noqa: PTH114 (this one never raises)
        raise Refused(f"{path} goes through a link that leads back to itself. Use the real path.")
    return target


def root(session: Session) -> Path:
    return _real(session.workspace)


def project_root(workspace: Path) -> Path:
    """The repository that holds the workspace. Its subfolders and its tasks' copies are one project."""
    workspace = workspace.resolve()
    for folder in (workspace, *workspace.parents):
        if os.path.exists(f"{folder}/.git") and folder.parent.name != WORKTREES:  # noqa: PTH110 (it is quicker)
            return folder
    return workspace


def relative(path: Path, session: Session) -> str:
    """A path outside the workspace stays absolute."""
    return (path.relative_to(root(session)) if path.is_relative_to(root(session)) else path).as_posix()


def is_within(path: Path, folder: Path) -> bool:
    """Asks the file system too: on macOS `.Lamarck` and `.lamarck` are one folder."""
    if path.is_relative_to(_real(folder)):
        return True
    return folder.exists() and any(part.exists() and part.samefile(folder) for part in (path, *path.parents))


def lines_of(text: str) -> list[str]:
    """Lines with their ends. Not `splitlines`, which also breaks at U+2028 and at form feeds."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def fitting(lines: list[str], max_chars: int) -> list[str]:
    """As many whole lines as fit. Half a line misleads, and half a key is no longer recognised as one."""
    for count, line in enumerate(lines):
        max_chars -= len(line)
        if max_chars < 0:
            return lines[:count]
    return lines


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def at_home(path: str) -> str:
    """Expands `~` and `~/`, but not `~name`."""
    return str(Path.home()) + path[1:] if path == "~" or path.startswith("~/") else path
