"""The harness around one attempt at one card: it renews the lease, and it knows when to stop.

The model is never asked to report that it is alive. It would forget, and inside a long command it could not.
The task, the renewals and the watch on the dispatcher each have a thread, because any of them may hang. The
main thread only waits, so it can always keep a deadline.
"""

import json
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from queue import Empty, Queue
from typing import NoReturn, TypeVar

import psutil

from lamarck.core.errors import LamarckError
from lamarck.teamwork.kanban.board import Board, Card
from lamarck.teamwork.kanban.leases import CardResult, LeaseLimits, Leases

GRACE_SECONDS = 10.0  # for a cancelled task to end by itself
RENEW_SECONDS, RETRY_SECONDS = 30, 0.5
OUTAGE_SECONDS = 300  # how long a worker waits for the database, to begin or to report

T = TypeVar("T")
Task = Callable[[Board, Card, threading.Event], CardResult]  # the event asks it to stop


class CardBlocked(LamarckError):
    """The card cannot be done until a person changes something."""


class Dismissed(Exception):
    """The dispatcher has stopped or died."""


@dataclass(frozen=True)
class Assignment:
    """It goes down a pipe. On a command line, the URL's password would be there for anyone to read."""

    place: Path | str
    terms: LeaseLimits
    card: Card

    def encode(self) -> bytes:
        kind = "file" if isinstance(self.place, Path) else "url"
        fields = {kind: str(self.place), "terms": asdict(self.terms), "card": asdict(self.card)}
        return json.dumps(fields).encode() + b"\n"

    @staticmethod
    def decode(line: bytes) -> "Assignment":
        try:
            fields = json.loads(line)
            place = Path(fields["file"]) if "file" in fields else fields["url"]
            return Assignment(place, LeaseLimits(**fields["terms"]), Card(**fields["card"]))
        except (ValueError, KeyError, TypeError):
            raise LamarckError("Only a dispatcher starts a worker. Use `lamarck kanban run`.") from None


def serve(task: Task, secrets: list[str]) -> NoReturn:
    """Be a worker. The dispatcher keeps our standard input open, so we see it close however that one ends."""
    with open(0, "rb", buffering=0, closefd=False) as pipe:
        given = Assignment.decode(b"" if pipe.isatty() else pipe.readline())
    board = retry_db(partial(Board, given.place, secrets))
    code = 0
    try:
        hold(Leases(board, given.terms), given.card, task, lambda: os.read(0, 1))
    except LamarckError as error:
        code = 1
        os.write(2, str(error).encode(errors="replace"))
    kill_descendants(os.getpid())
    os._exit(code)  # a plain exit would wait for the threads of a task that has hung


def hold(leases: Leases, card: Card, task: Task, await_dismissal: Callable[[], object]) -> bool:
    """Run the task under the card's lease and report how it went. True if the board took the report."""
    if not retry_db(partial(leases.renew, card)):  # we may have been a long time starting
        return False
    attempt = Attempt(leases, card)
    attempt.start(attempt.renew)
    attempt.start(partial(attempt.watch, await_dismissal))
    working = attempt.start(partial(attempt.work, task))
    ending = attempt.wait()
    attempt.cancel.set()
    working.join(GRACE_SECONDS)
    # Whether finished work still counts is for the database to say, and not for our own clock.
    return retry_db(partial(_report, leases, card, attempt.outcome or ending))


class Attempt:
    """Three threads. The first to end says why, and that ends the attempt."""

    def __init__(self, leases: Leases, card: Card) -> None:
        self.leases, self.card, self.terms = leases, card, leases.terms
        self.cancel = threading.Event()
        self.outcome: CardResult | None = None
        self._news: Queue[CardResult | Exception] = Queue()
        self._started = self._renewed = time.monotonic()

    def work(self, task: Task) -> CardResult:
        self.outcome = task(self.leases.board, self.card, self.cancel)
        return self.outcome

    def renew(self) -> NoReturn:
        while not self.cancel.wait(min(self.terms.lease_seconds / 3, RENEW_SECONDS)):
            asked = time.monotonic()
            with suppress(LamarckError):  # the database may be back before the lease is over
                if not self.leases.renew(self.card):
                    break
                self._renewed = asked
        raise LamarckError("The card is no longer ours.")

    def watch(self, await_dismissal: Callable[[], object]) -> NoReturn:
        await_dismissal()
        raise Dismissed

    def start(self, function: Callable[[], CardResult]) -> threading.Thread:
        def run() -> None:
            try:
                self._news.put(function())
            except Exception as error:
                self._news.put(error)

        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        return thread

    def wait(self) -> CardResult | Exception:
        while time.monotonic() < self._started + self.terms.run_seconds:
            with suppress(Empty):
                return self._news.get(timeout=RETRY_SECONDS)
            if time.monotonic() > self._renewed + self.terms.lease_seconds:
                return LamarckError("Its lease could not be renewed.")
        return LamarckError(
            f"It took over {self.terms.run_seconds:g} s. Split the card, or raise kanban.run_seconds."
        )


def _report(leases: Leases, card: Card, ending: CardResult | Exception) -> bool:
    if isinstance(ending, CardResult):
        return leases.finish(card, ending)
    if isinstance(ending, Dismissed):
        return leases.release(card)
    if isinstance(ending, CardBlocked):
        return leases.block(card, str(ending))
    return leases.fail(card, str(ending) if isinstance(ending, LamarckError) else repr(ending))


def retry_db(action: Callable[[], T]) -> T:
    """A database that is restarting is no reason to throw an hour's work away."""
    deadline = time.monotonic() + OUTAGE_SECONDS
    while time.monotonic() < deadline:
        with suppress(LamarckError):
            return action()
        time.sleep(RETRY_SECONDS)
    return action()


def kill_descendants(pid: int) -> None:
    """The shell tool gives each command a process group of its own, so ending ours would miss them."""
    with suppress(psutil.Error):
        for child in psutil.Process(pid).children(recursive=True):
            with suppress(psutil.Error):
                child.kill()
