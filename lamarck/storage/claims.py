"""A lock on a name, between threads and processes, that leaves no file behind.

The system lets go for a process that is killed. Deleting a lock file is a race: a waiter that has it open
would lock the deleted file, while a newcomer locks a new one. So only the holder deletes it, and whoever gets
the lock checks that the file at the path is still the one that was there when they asked.
"""

import hashlib
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

WAIT_SECONDS, POLL_SECONDS = 0.25, 0.025
DIGITS = 24


@contextmanager
def claim(folder: Path, name: str) -> Iterator[bool]:
    """Whether we got it, after a short wait."""
    folder.mkdir(exist_ok=True)
    lock = FileLock(folder / hashlib.sha256(ascii(name).encode()).hexdigest()[:DIGITS])
    deadline = time.monotonic() + WAIT_SECONDS
    while not (ours := _take(lock)) and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)
    try:
        yield ours
    finally:
        if ours:
            _give_up(lock)


def prune(folder: Path) -> None:
    """Delete the files that killed processes and older releases have left."""
    for file in folder.glob("[0-9a-f]" * DIGITS):
        with suppress(OSError):
            if _take(lock := FileLock(file)):
                _give_up(lock)


def _take(lock: BaseFileLock) -> bool:
    path = Path(lock.lock_file)
    with path.open("ab") as asked_for:  # while it is open, no new file can get its number
        with suppress(Timeout, FileNotFoundError):
            lock.acquire(timeout=0)
            if os.path.samestat(os.fstat(asked_for.fileno()), path.stat()):
                return True
        lock.release()
        return False


def _give_up(lock: BaseFileLock) -> None:
    with suppress(OSError):  # Windows deletes no file that is open
        Path(lock.lock_file).unlink()
    lock.release()
