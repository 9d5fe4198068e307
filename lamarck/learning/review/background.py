"""When the review runs: after the answer, on its own thread, and once more at exit.

One number decides it, the time at which the review is next due. A turn that starts clears it, so the review
finishes the message it is on and begins no other. A turn that ends sets it again. No turn waits for it.
"""

import logging
import math
import re
import threading
import time
from collections.abc import Callable

from pydantic import Field

from lamarck.core.agent import Agent, Result
from lamarck.core.errors import Cancelled
from lamarck.core.messages import UserMessage
from lamarck.core.session import Session
from lamarck.core.stages import RunStage
from lamarck.learning.review.evidence import own_words
from lamarck.learning.review.memory_writer import MemoryWriter
from lamarck.learning.review.review import Review
from lamarck.storage.config import Settings

START_SECONDS = 1.0  # what an earlier process left waits this long, in case a question is on its way
CANCEL_SECONDS = 2.0  # for a cancelled review to let go of the database, which closes next
OVERDUE = 4  # with many chats some turn is always starting. This far behind, the review stops giving way.
# These bring the review forward. It reads every message all the same.
HURRY = re.compile(
    r"^\W*no\b|\b(?:always|never|don['’]?t|do not|stop|instead|from now on|remember|forget|prefer|now)\b"
    "|以后|不要|别|不对|记住|忘",
    re.IGNORECASE,
)
log = logging.getLogger(__name__)


class ReviewSettings(Settings):
    table = "review"
    enabled: bool = Field(True, description="Learn from conversations in the background.")
    every_turns: int = Field(5, ge=1, description="Run the review after this many of your messages.")
    idle_seconds: float = Field(
        60, gt=0, le=86_400, description="Run the review after this long without a message."
    )
    exit_seconds: float = Field(120, ge=0, le=86_400, description="The longest wait for the review at exit.")


class ReviewSchedule:
    def __init__(self, review: Review, settings: ReviewSettings) -> None:
        self.review = review
        self.settings = settings
        self._changed = threading.Condition()
        self._due = math.inf
        self._turns = 0  # since the review last caught up
        self._closing = False
        self._finished = threading.Event()  # not `join`, which after a Ctrl-C takes a live thread for ended
        threading.Thread(target=self._work, name="review", daemon=True).start()

    def start(self) -> None:
        """Not at install: the wrappers that cap and bill a model call are installed after us."""
        self._schedule(START_SECONDS)

    def around_run(
        self, message: UserMessage, session: Session, run: Callable[[UserMessage, Session], Result]
    ) -> Result:
        if self._turns < OVERDUE * self.settings.every_turns:
            self._schedule(math.inf)
        result = run(message, session)  # if this raises, the model is likely down: leave the review be
        if message.source == "human":
            hurry = HURRY.search(own_words(message.text))
            self._turns += self.settings.every_turns if hurry else 1
        self._schedule(self._wait())
        return result

    def _wait(self) -> float:
        return 0 if self._turns >= self.settings.every_turns else self.settings.idle_seconds

    def close(self, failure: type[BaseException] | None = None, *_: object) -> None:
        """Drain the review, unless we are leaving because of an error. What is left stays on disk."""
        try:
            self._schedule(math.inf if failure else 0, closing=True)
            if not failure and not self._finished.wait(self.settings.exit_seconds):
                log.warning("The review has not finished. It will go on at the next start.")
        finally:
            self.review.cancel.set()
            self._finished.wait(CANCEL_SECONDS)

    def _schedule(self, seconds: float, *, closing: bool = False) -> None:
        with self._changed:
            if seconds or not self._is_due():  # a pass that is under way will do; a second would be a retry
                self._due = time.monotonic() + seconds
            self._closing = closing
            self._changed.notify()

    def _is_due(self) -> bool:
        return self._due <= time.monotonic() and not self.review.cancel.is_set()

    def _work(self) -> None:
        closing = False
        while not closing:
            with self._changed:
                while not self._is_due() and not self._closing:
                    self._changed.wait(min(self._due - time.monotonic(), threading.TIMEOUT_MAX))
                due, closing, turns = self._due, self._closing, self._turns
            try:
                self.review.catch_up(go_on=self._is_due)
            except Cancelled:
                break
            except Exception:
                log.exception("The review stopped")
            with self._changed:
                if self._due == due:  # no turn put it off
                    self._turns -= turns  # those that ended meanwhile were not in this pass
                    self._due = time.monotonic() + self._wait() if self._turns else math.inf
        self._finished.set()


def install(agent: Agent, memory_writer: MemoryWriter) -> Review:
    review = Review(agent, memory_writer)
    settings = memory_writer.home.settings(ReviewSettings)
    if settings.enabled:
        background = ReviewSchedule(review, settings)
        agent.wrap(RunStage.SCHEDULE, background.around_run)
        agent.on_enter.append(background.start)
        agent.cleanup.push(background.close)
    return review
