"""Whether a folder of skills has changed, at the cost of one system call for each skill.

Each turn asks for the library several times, and an edit by hand must count at once. Nothing tells us of one,
so we look, with plain strings: `Path` would take ten times as long.
"""

import os
import threading
from collections.abc import Callable, Container, Iterator, Sequence
from pathlib import Path
from typing import Generic, TypeVar

T = TypeVar("T")
State = tuple[str, int, int, int]


class UntilChanged(Generic[T]):
    """What was last made of some folders."""

    def __init__(self, skipped: Container[str], depth: int) -> None:
        self._skipped, self._depth = skipped, depth
        self._made: dict[tuple[Path, ...], tuple[list[State], T]] = {}
        self._thread = threading.local()

    def get(self, folders: Sequence[Path], make: Callable[[], T]) -> T:
        key, looked = tuple(folders), getattr(self._thread, "looked", None)
        if looked is None or key not in looked:
            now = [state for folder in folders for state in self._states(str(folder), self._depth)]
            if key not in self._made or self._made[key][0] != now:
                self._made[key] = now, make()
        if looked is not None:
            looked.add(key)
        return self._made[key][1]

    def look_once(self, is_on: bool) -> None:
        """While it is on, this thread looks at each folder only once."""
        self._thread.looked = set() if is_on else None

    def _states(self, path: str, depth: int) -> Iterator[State]:
        try:
            names = os.listdir(path) if depth else []  # noqa: PTH208
            yield _state(path)
        except NotADirectoryError:
            yield from self._states(path, 0)
            return
        except OSError:
            return
        for name in names:
            if name not in self._skipped:
                try:
                    yield _state(f"{path}/{name}/SKILL.md")
                except OSError:
                    yield from self._states(f"{path}/{name}", depth - 1)


def _state(path: str) -> State:
    status = os.stat(path)  # noqa: PTH116
    return path, status.st_mtime_ns, status.st_ctime_ns, status.st_size
