"""Several children at once, and one person to ask.

The parent's thread has nothing to do while its children work, so it takes their questions, one at a time.
That is also the only thread on which a terminal can hear Ctrl-C. While a question is open the other children
are held at their next event, so nothing is printed across it.
"""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from queue import Empty, Queue

from lamarck.core.errors import Cancelled, LamarckError
from lamarck.core.session import Approval, Session
from lamarck.teamwork.subagents.tasks import Report, Task

POLL_SECONDS = 0.05


class Batch:
    def __init__(self, parent: Session) -> None:
        self.parent = parent
        self.floor = threading.RLock()  # held by whoever is using the screen
        # Not the parent's own flag: that is lowered when its run ends, perhaps before a child has looked.
        self._cancel = threading.Event()
        self._mail: Queue[tuple[Approval, Future[bool]] | None] = Queue()

    def run(self, tasks: Sequence[Task], work: Callable[[Task, Session], Report], limit: int) -> list[Report]:
        """The reports, in the order of the tasks."""
        waiting = list(enumerate(tasks))
        reports: dict[int, Report] = {}
        session = replace(self.parent, cancel=self._cancel, approver=self.parent.approver and self._ask)

        def worker() -> None:
            with suppress(IndexError):
                while True:
                    number, task = waiting.pop(0)
                    reports[number] = self._attempt(work, task, session)
                    self._mail.put(None)

        try:
            for _ in tasks[:limit]:
                threading.Thread(target=worker, name="subagent", daemon=True).start()
            while len(reports) < len(tasks):
                self._serve()
        finally:
            self._cancel.set()  # if we are torn away by a second Ctrl-C, no child works on alone
        return [reports[number] for number in range(len(tasks))]

    def _attempt(self, work: Callable[[Task, Session], Report], task: Task, session: Session) -> Report:
        """One child's failure must not cost the others' results."""
        try:
            return Report("cancelled") if self._cancel.is_set() else work(task, session)
        except Cancelled:
            return Report("cancelled")
        except BaseException as error:  # even SystemExit, or the parent would wait for ever
            return Report("error", error=str(error) if isinstance(error, LamarckError) else repr(error))

    def _ask(self, approval: Approval) -> bool:
        """On a child's thread."""
        answer: Future[bool] = Future()
        self._mail.put((approval, answer))
        while not self._cancel.is_set():
            with suppress(TimeoutError):
                return answer.result(POLL_SECONDS)
        raise Cancelled

    def _serve(self) -> None:
        """On the parent's thread."""
        question = None
        with suppress(Empty):
            question = self._mail.get(timeout=POLL_SECONDS)
        if self.parent.cancel.is_set():
            self._cancel.set()
        if question and self.parent.approver and not self._cancel.is_set():
            approval, answer = question
            try:
                with self.floor:
                    answer.set_result(self.parent.approver(approval))
            except Cancelled:
                self.parent.cancel.set()
                self._cancel.set()
            except LamarckError as error:
                answer.set_exception(error)
