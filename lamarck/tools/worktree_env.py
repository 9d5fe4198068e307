"""The variables of a command that runs in a task's worktree.

Lamarck was started from the user's shell, whose PATH may lead to the virtual environment of their own
checkout. Left so, `pytest` in a worktree would test that checkout's code, and `pip install` would change that
checkout's packages.
"""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from lamarck.storage.safe_git import checkout_of, store_named_in

NAME_PLACES = ("PATH", "PYTHONPATH", "NODE_PATH", "VIRTUAL_ENV", "CONDA_PREFIX", "UV_PROJECT_ENVIRONMENT")
IMPORT_PATHS = ("*.pth", "_*editable*.py")  # among installed packages, what says where to import from
# Beside the worktree's index, where no sandboxed command can write: one folder a line.
SOURCES = "lamarck-sources"  # the checkouts whose environment it was given
BORROWED = "lamarck-borrowed"  # their virtual environments, whose packages it reads in place


def noted(folder: Path, name: str) -> list[Path]:
    """What was noted under this name for the worktree that `folder` is in. Elsewhere, nothing."""
    with suppress(OSError, ValueError):
        note = store_named_in(checkout_of(folder) / ".git") / name
        return [Path(os.fsdecode(line)) for line in note.read_bytes().splitlines()]
    return []


def environments(folder: Path) -> list[Path]:
    """Those outside `folder` that a sandbox there must show. Only environments, whatever the note says."""
    if not (borrowed := noted(folder, BORROWED)):
        return []
    active = [Path(place).parent for place in os.get_exec_path(variables(folder, os.environ))]
    found = map(_real, [*borrowed, *(path for path in active if path.is_relative_to(checkout_of(folder)))])
    return [path for path in found if is_python_environment(path) and not path.is_relative_to(_real(folder))]


def is_python_environment(path: Path) -> bool:
    is_marked = any(os.path.lexists(path / mark) for mark in ("pyvenv.cfg", "conda-meta"))
    return is_marked and not _real(Path.home()).is_relative_to(_real(path))


def variables(folder: Path, env: Mapping[str, str]) -> Mapping[str, str]:
    """`env`, with the worktree that `folder` is in standing in for the checkout that it came from."""
    if not (sources := noted(folder, SOURCES)):
        return env
    tree = _real(checkout_of(folder))

    def twin(place: str) -> str:
        path = _real(Path(place).parent) / Path(place).name
        for source in sources if Path(place).is_absolute() else ():
            for spelling in (Path(place), path):
                if spelling.is_relative_to(source) and (ours := tree / spelling.relative_to(source)).exists():
                    return str(ours)
        return place

    moved = {name: list(map(twin, env[name].split(os.pathsep))) for name in NAME_PLACES if env.get(name)}
    outside = [*noted(folder, BORROWED), *(Path(place).parent for place in os.get_exec_path(env))]
    if code := [twin(place) for place in _installed_for_editing(outside) if twin(place) != place]:
        moved["PYTHONPATH"] = list(dict.fromkeys([*moved.get("PYTHONPATH", []), *sorted(code)]))
    return {**env, **{name: os.pathsep.join(places) for name, places in moved.items()}}


def _installed_for_editing(prefixes: list[Path]) -> Iterator[str]:
    """Where `pip install -e` has told the Pythons in these folders to look. PYTHONPATH comes before that."""
    for site in (site for one in set(prefixes) for site in one.glob("lib/python3*/*-packages")):
        for file in (file for pattern in IMPORT_PATHS for file in site.glob(pattern)):
            with suppress(OSError):
                text = os.fsdecode(file.read_bytes())
                yield from re.findall(r"(?m)^/.*$", text)
                # An import hook names each package, and not the folder that holds it.
                for package in re.findall(r"""["']\w+["'][:,] ["'](/[^"']+)["']""", text):
                    yield str(Path(package.removesuffix("/__init__.py")).parent)


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))
