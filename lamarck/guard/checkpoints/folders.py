"""Telling, without listing them, that no folder of a workspace has gained or lost an entry.

Looking for new files is half of what a checkpoint costs, and most calls make none. A folder's change time
moves whenever an entry comes or goes, and no program can set it back.
"""

import json
import os
import time
from collections.abc import Collection, Sequence
from pathlib import Path

TICK_NS = 10_000_000  # two changes this close together may be given the same time


class Folders:
    def __init__(self, workspace: Path, file: Path) -> None:
        self.workspace, self.file = f"{workspace}{os.sep}", file

    def ignored_if_unchanged(self) -> list[str] | None:
        """What was ignored when `remember` was called, if all the folders are as they were then."""
        try:
            times, ignored = json.loads(self.file.read_bytes())
            same = all(os.lstat(self.workspace + name).st_ctime_ns == then for name, then in times.items())
        except (OSError, ValueError):
            return None
        return list(ignored) if same else None

    def remember(self, listed_at_ns: int, ignored: Sequence[str], skip: Collection[str]) -> None:
        """Unless a folder changed so near the listing that it might have missed the change."""
        times, waiting, closed = {}, [""], {*ignored, *skip}
        try:
            while waiting:
                name = waiting.pop()
                times[name] = then = os.lstat(self.workspace + name).st_ctime_ns
                if then > listed_at_ns - (TICK_NS if then % 10**9 else 2 * 10**9):  # some disks count seconds
                    return
                with os.scandir(self.workspace + name) as entries:
                    inner = (e.name for e in entries if e.is_dir(follow_symlinks=False) and e.name != ".git")
                    waiting += {f"{name}{folder}/" for folder in inner} - closed
        except OSError:
            return
        self.file.write_text(json.dumps([times, ignored]))

    def forget(self) -> int:
        """Call this before listing. Returns the time to give to `remember`."""
        self.file.unlink(missing_ok=True)
        time.sleep(TICK_NS / 10**9)  # so that the change which brought us here is not too near
        return time.time_ns()
