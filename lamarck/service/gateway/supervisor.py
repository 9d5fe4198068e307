"""Keeping one channel connected.

Each channel gets a thread and an event loop to itself, so an SDK that blocks or crashes harms only its own
platform. After a crash nothing is repaired: the loop is thrown away and the channel is made again, after a
pause that doubles. What it had yet to send is in the outbox.
"""

import asyncio
import logging
import threading
import time
from collections.abc import Callable, Sequence
from concurrent import futures
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module

from lamarck.core.errors import Cancelled, LamarckError
from lamarck.core.messages import Json
from lamarck.guard.secrets import known_secrets, mask_speech
from lamarck.service.channels.base import Channel, ChannelSettings, Incoming, SendFailed
from lamarck.service.channels.extras import Extra, Fetching
from lamarck.service.channels.settings import CHANNEL_SETTINGS
from lamarck.service.gateway.admission import Admission
from lamarck.service.gateway.inbox import InboxRow
from lamarck.service.gateway.sender import Draft, Sender
from lamarck.storage.home import Home

CHANNELS = {kind.table: kind for kind in CHANNEL_SETTINGS}
FIRST_PAUSE_SECONDS = 1.0
MAX_PAUSE_SECONDS = 300
STEADY_SECONDS = 60  # a channel that has run this long starts again from the shortest pause
FETCH_SECONDS = 120  # for one file, with the wait for a channel that is down
FETCH_TRIES = 3
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class EnabledChannel:
    """A channel that is to be run."""

    name: str
    connect: Callable[[Home], Channel]
    settings: ChannelSettings
    caller_waits: bool = False  # as over HTTP: refusals are raised to the channel, and drafts are not slowed


def enabled_channels(home: Home) -> list[EnabledChannel]:
    plugs = []
    for name in filter(home.config().__contains__, CHANNELS):
        if (settings := home.settings(CHANNELS[name])).enabled:
            module = import_module(f"lamarck.service.channels.{name}")
            plugs.append(EnabledChannel(name, module.connect, settings, caller_waits=name == "http"))
    return plugs


class Supervisor:
    def __init__(self, plug: EnabledChannel, admission: Admission) -> None:
        self.plug = plug
        self.admission = admission
        self.home = admission.chats.home
        self.state = "starting"
        self.address = ""  # where it listens, if it is a server
        self.restarts = 0
        self._channel: Channel | None = plug.connect(self.home)  # a missing token should stop the start
        self._drafts: dict[str, Draft] = {}
        self._connected: tuple[asyncio.AbstractEventLoop, Sender] | None = None
        self._stopping = threading.Event()
        self.thread = threading.Thread(target=self._supervise, name=plug.name, daemon=True)

    def wake(self, chat: str, mail: bool = True) -> None:
        """From any thread. While the channel is down nobody hears, and it looks for mail when it is back."""
        if connected := self._connected:
            with suppress(RuntimeError):  # the loop has just closed
                connected[0].call_soon_threadsafe(connected[1].wake, chat, mail)

    def show(self, received: InboxRow, text: str | None) -> None:
        earlier = self._drafts.get(received.chat)
        if text is None:
            self._drafts.pop(received.chat, None)
        elif not earlier or earlier.text != text:
            self._drafts[received.chat] = Draft(received.route, text)
            if not earlier or earlier.shown:  # otherwise the sender is already on its way
                self.wake(received.chat, mail=False)

    def fetch(self, extra: Extra, cancel: threading.Event) -> bytes | Sequence[Extra]:
        """From a turn's thread. After a restart the turn may well begin before the channel is connected."""
        deadline, tries = time.monotonic() + FETCH_SECONDS, 0
        while True:
            tries += 1
            try:
                return self._fetch_once(extra, cancel, deadline)
            except Cancelled:
                raise
            except Exception as error:  # an SDK's own, too: the rest of the message must still be answered
                failure = error if isinstance(error, SendFailed) else SendFailed("The download failed.")
                pause = failure.retry_after or FIRST_PAUSE_SECONDS
                if failure.permanent or tries == FETCH_TRIES or time.monotonic() + pause > deadline:
                    log.warning(
                        "%s could not fetch a %s: %s", self.plug.name, extra.kind, self._describe(error)
                    )
                    raise LamarckError(self._describe(failure)) from None
            cancel.wait(pause)

    def _fetch_once(self, extra: Extra, cancel: threading.Event, deadline: float) -> bytes | Sequence[Extra]:
        fetching = None
        try:
            while not cancel.is_set():
                if time.monotonic() > deadline:
                    raise SendFailed(f"It had not arrived after {FETCH_SECONDS} seconds. Send it again.")
                if not fetching and (connected := self._connected):
                    loop, channel = connected[0], connected[1].channel
                    if not isinstance(channel, Fetching):
                        raise SendFailed("This channel cannot download.", permanent=True)
                    fetching = asyncio.run_coroutine_threadsafe(channel.fetch(extra), loop)
                if not fetching:
                    cancel.wait(0.05)
                elif futures.wait([fetching], 0.1).done or fetching.cancelled():
                    return fetching.result()
            raise Cancelled
        finally:
            if fetching:
                with suppress(RuntimeError):  # the loop has closed
                    fetching.cancel()

    def report(self) -> Json:
        return {
            "name": self.plug.name,
            "state": self.state,
            "address": self.address,
            "restarts": self.restarts,
        }

    def stop(self) -> None:
        self._stopping.set()

    def _supervise(self) -> None:
        pause = FIRST_PAUSE_SECONDS
        while not self._stopping.is_set():
            began = time.monotonic()
            try:
                # Made outside the loop, where some SDKs insist on being imported.
                asyncio.run(self._live(self._channel or self.plug.connect(self.home)))
            except (Exception, asyncio.CancelledError, SystemExit) as error:
                pause = FIRST_PAUSE_SECONDS if time.monotonic() - began > STEADY_SECONDS else pause
                self.state = f"down: {self._describe(error)}"
                log.warning("%s is %s. Trying again in %g s.", self.plug.name, self.state.rstrip("."), pause)
                self._channel, self.restarts = None, self.restarts + 1
                self._stopping.wait(pause)
                pause = min(pause * 2, MAX_PAUSE_SECONDS)

    async def _live(self, channel: Channel) -> None:
        loop = asyncio.get_running_loop()
        pace = 0.05 if self.plug.caller_waits else 1.0
        take = self.admission.receive if self.plug.caller_waits else self.admission.receive_or_explain

        async def receive(message: Incoming) -> None:
            await asyncio.to_thread(take, self.plug.name, message)

        def ready() -> None:
            if not self._connected:  # an SDK may say so again after it has reconnected by itself
                self._connected = (
                    loop,
                    Sender(channel, self.admission.chats, self._drafts, pace, self._describe),
                )
            self.state, self.address = "connected", getattr(channel, "address", "")
            for chat in self.admission.chats.outbox.waiting_chats():
                if chat.startswith(f"{self.plug.name}:"):
                    self.wake(chat)

        running = asyncio.create_task(channel.run(receive, ready))
        try:
            while not self._stopping.is_set():
                await asyncio.wait([running], timeout=0.1)
                if running.done():
                    running.result()
                    raise LamarckError("The connection ended")
            running.cancel()
            await asyncio.wait([running], timeout=5)
        finally:
            self._connected = None

    def _describe(self, error: BaseException) -> str:
        """SDKs put URLs in their errors, and Telegram puts the token in its URLs."""
        text = str(error) if isinstance(error, LamarckError) else f"{type(error).__name__}: {error}"
        return mask_speech(text, known_secrets(self.home.env))[:500]
