"""The synchronous loop, seen from async code or as a stream of events.

There is one implementation of a run. These two only put it on a thread.
"""

from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor, wait
from queue import Queue
from typing import TypeVar

from lamarck.core.events import Event, Listener
from lamarck.core.session import Session

T = TypeVar("T")


async def awaited(run: Callable[[], T], session: Session) -> T:
    import asyncio  # already loaded by whoever awaits this; a needless cost for everyone else

    task = asyncio.ensure_future(asyncio.to_thread(run))
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        session.cancel.set()
        task.add_done_callback(lambda _: session.cancel.clear())  # even if we are cancelled a second time
        await asyncio.wait([task])  # the session is whole again before the caller gets it back
        raise


def watched(run: Callable[[], T], session: Session, listeners: list[Listener]) -> Generator[Event, None, T]:
    events: Queue[Event | None] = Queue()

    def collect(event: Event) -> None:
        if event.session == session.id:
            events.put(event)

    listeners.append(collect)
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(run)
        future.add_done_callback(lambda _: events.put(None))
        try:
            yield from iter(events.get, None)
            return future.result()
        finally:
            listeners.remove(collect)
            if not future.done():
                session.cancel.set()
                wait([future])
                session.cancel.clear()
