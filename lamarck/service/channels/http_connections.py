"""Accepting connections, but no more than there are open files for.

asyncio's own server accepts until the process has none left, and then turns fail. Here the rest wait in the
system's queue, which costs us nothing. A connection with no request under way is dropped after a while, and
at once if another needs its place, so callers who have no token cannot keep out one who has.
"""

import asyncio
import errno
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

BACKLOG = 4_096
FIRST_REQUEST_SECONDS = 15  # to send the headers, with a token
IDLE_SECONDS = 75  # between requests. Longer than clients and proxies keep a connection
GRACE_SECONDS = 2.0  # however full we are
SWEEP_SECONDS = 0.05


class Connections:
    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.busy: set[asyncio.BaseTransport] = set()
        self._idle: dict[asyncio.BaseTransport, tuple[float, float]] = {}  # until when, and since when

    async def accept(self, listener: socket.socket, protocol: Callable[[], asyncio.Protocol]) -> None:
        """Until cancelled."""
        loop = asyncio.get_running_loop()
        while True:
            while self._is_full() and not self._make_room():
                await asyncio.sleep(SWEEP_SECONDS)
            try:
                accepted, _ = await loop.sock_accept(listener)
                transport, _ = await loop.connect_accepted_socket(protocol, accepted)
            except OSError:  # its caller has left already, or something else has used up the files
                await asyncio.sleep(SWEEP_SECONDS)
            else:
                if transport not in self.busy:
                    self._rest(transport, FIRST_REQUEST_SECONDS)

    async def drop_idle(self) -> None:
        """Until cancelled."""
        while True:
            await asyncio.sleep(min(1, FIRST_REQUEST_SECONDS))
            self._forget_closed()
            now = time.monotonic()
            for transport in [transport for transport, (until, _) in self._idle.items() if until < now]:
                self._drop(transport)

    @contextmanager
    def serving(self, transport: asyncio.BaseTransport, has_token: Callable[[], bool]) -> Iterator[None]:
        """Only a request with a token earns its connection more time."""
        before = self._idle.pop(transport, None)
        self.busy.add(transport)
        try:
            yield
        finally:
            self.busy.discard(transport)
            self._rest(transport, IDLE_SECONDS if has_token() else FIRST_REQUEST_SECONDS)
            if before and not has_token():
                self._idle[transport] = before

    def _rest(self, transport: asyncio.BaseTransport, seconds: float) -> None:
        self._idle.setdefault(transport, (time.monotonic() + seconds, time.monotonic()))

    def _is_full(self) -> bool:
        return len(self.busy) + len(self._idle) >= self.limit

    def _make_room(self) -> bool:
        self._forget_closed()
        old = time.monotonic() - GRACE_SECONDS
        if self._is_full() and (spare := [one for one, (_, since) in self._idle.items() if since < old]):
            self._drop(min(spare, key=self._idle.__getitem__))
        return not self._is_full()

    def _forget_closed(self) -> None:
        """One that is closing keeps its file for as long as its caller does not read."""
        for transport in [transport for transport in self._idle if transport.is_closing()]:
            if transport.get_extra_info("socket").fileno() < 0:
                del self._idle[transport]

    def _drop(self, transport: asyncio.BaseTransport) -> None:
        del self._idle[transport]
        assert isinstance(transport, asyncio.WriteTransport)
        transport.abort()


@contextmanager
def listening(host: str, port: int) -> Iterator[list[socket.socket]]:
    """A socket for each of the host's addresses: "localhost" may have two."""
    found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE)
    with ExitStack() as stack:
        listeners, failures = [], []
        for family, address in dict.fromkeys((each[0], each[4]) for each in found):
            try:
                listeners.append(
                    stack.enter_context(socket.create_server(address, family=family, backlog=BACKLOG))
                )
                listeners[-1].setblocking(False)
            except OSError as error:
                if error.errno not in (errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT):  # as where IPv6 is off
                    raise
                failures.append(error)
        if not listeners:
            raise failures[0]
        yield listeners
