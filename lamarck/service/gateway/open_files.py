"""Sharing out the files that the process may have open, so that a turn never fails for want of one.

Every connection is a file, and so are a turn's lock and its socket to the model. Past its share, each waits.
"""

import sys
from contextlib import suppress

WANTED = 16_384
FIXED = 48  # the database, the channels' sockets, the review and the jobs
PER_TURN = 3


def raise_limit() -> None:
    """The usual soft limit is 1,024, and a process may raise its own as far as the hard one."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < WANTED:
            with suppress(ValueError, OSError):  # the system may have a lower limit of its own
                resource.setrlimit(resource.RLIMIT_NOFILE, (hard if 0 <= hard < WANTED else WANTED, hard))


def limit() -> int:
    if sys.platform == "win32":
        return WANTED
    import resource

    soft = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return soft if 0 <= soft < WANTED else WANTED


def for_connections() -> int:
    """832 of 1,024."""
    return max(8, limit() - max(2 * FIXED, limit() * 3 // 16))


def for_turns(*, beside_connections: bool) -> int:
    """How many turns may run at once. Beside the HTTP channel, 48 for 1,024 files."""
    return max(1, (limit() - for_connections() * beside_connections - FIXED) // PER_TURN)
