"""One process between the chat platforms and the agent.

    channel -> admission -> inbox -> chat_workers -> answering -> outbox -> sender -> channel

This module only joins those parts, starts them and stops them. They wake one another to be quick, but never
depend on it: a sweep of the two tables each second finds what a crash, or another process, left there.
"""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, Self

from lamarck.core.agent import Agent
from lamarck.core.errors import LamarckError
from lamarck.core.messages import Json
from lamarck.core.session import OWNER
from lamarck.learning.forgetting.eraser import erase_due
from lamarck.service.channels.extras import Extra
from lamarck.service.cron.jobs import Job
from lamarck.service.cron.ticker import Ticker
from lamarck.service.gateway import guests, message_tool, open_files
from lamarck.service.gateway.admission import Admission
from lamarck.service.gateway.answering import Answering
from lamarck.service.gateway.approvals import Approvals
from lamarck.service.gateway.chat_workers import ChatWorkers
from lamarck.service.gateway.chats import Chats
from lamarck.service.gateway.inbox import Inbox, InboxRow
from lamarck.service.gateway.outbox import Outbox
from lamarck.service.gateway.people import People
from lamarck.service.gateway.presence import Presence
from lamarck.service.gateway.revoking import Revocation
from lamarck.service.gateway.settings import KEEP_DAYS, GatewaySettings
from lamarck.service.gateway.supervisor import CHANNELS, EnabledChannel, Supervisor
from lamarck.storage.home import Home
from lamarck.teamwork.subagents.task_log import TaskLog

SWEEP_SECONDS = 1.0
LAST_MAIL_SECONDS = 2.0
JOIN_SECONDS = 8  # the ticker and each channel give themselves five
log = logging.getLogger(__name__)


class Gateway:
    """Runs from `with` to the end of the block. It changes `agent`, so give it one of its own."""

    def __init__(self, agent: Agent, home: Home, plugs: Sequence[EnabledChannel], workspace: Path) -> None:
        self.agent = agent
        self.home = home
        self.settings = settings = home.settings(GatewaySettings)
        self.stopping = threading.Event()
        self.presence = Presence(home)
        self.outbox = Outbox(home, self._wake_sender)
        self.inbox, self.chats = Inbox(self.outbox), Chats(self.outbox)
        self.people = People(home, {plug.name: plug.settings.allow_from for plug in plugs})
        parts = (
            self.inbox,
            self.chats,
            self.people,
            Approvals(self.inbox, settings.approval_seconds),
            settings,
        )
        self.answering = Answering(agent, *parts, workspace, self._show, self._fetch)
        turns = open_files.for_turns(beside_connections=any(plug.caller_waits for plug in plugs))
        self.chat_workers = ChatWorkers(self.answering.step, min(settings.max_turns, turns))
        self.admission = Admission(*parts, self.chat_workers.wake, self.answering.cancel)
        self.channels = {plug.name: Supervisor(plug, self.admission) for plug in plugs}
        self._published: list[Json] = []
        self._pruned = 0.0
        message_tool.install(agent, self.chats)
        guests.install(agent, home, settings.guest_tools)
        self.ticker = Ticker(agent, home, self.deliver, allowed=self._is_welcome)

    def deliver(self, target: str, text: str, key: str) -> None:
        """Queue `text` for the chat `channel:chat_id`, once however often `key` is given."""
        channel, _, chat = target.partition(":")
        if channel in CHANNELS and channel not in self.channels:  # in the outbox it would wait for ever
            raise LamarckError(
                f"The {channel} channel is off. Set {channel}.enabled, and restart the gateway."
            )
        if not chat or channel not in self.channels:
            raise LamarckError(f"{target[:80]!r} is not a chat. Write channel:chat_id, as /whoami shows it.")
        self.chats.deliver(target, text, key)

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            stack.enter_context(self.presence.held())
            for job in Revocation(self.home).of_lapsed_links(self.people):
                log.warning("Job %s is disabled: it reports to an account that is no longer linked.", job)
            self._report_interrupted_tasks()
            chores = {"sweep": self._sweep, "cron": partial(self.ticker.run, self.stopping)}
            threads = [
                threading.Thread(target=self._repeat, args=(name, chore), name=name, daemon=True)
                for name, chore in chores.items()
            ]
            for thread in (*threads, *(channel.thread for channel in self.channels.values())):
                thread.start()
            stack.callback(self._stop, threads)
            self._exit = stack.pop_all()
        return self

    def __exit__(self, *_: Any) -> None:
        self._exit.close()

    def _stop(self, threads: list[threading.Thread]) -> None:
        """Channels go last, to carry the answers that finish meanwhile. What does not finish is on disk."""
        self.stopping.set()
        self.chat_workers.close(self.settings.stop_seconds)
        while not self.chat_workers.close(0.05):
            self.answering.cancel_all()
        for thread in threads:
            thread.join(JOIN_SECONDS)
        deadline = time.monotonic() + LAST_MAIL_SECONDS
        while time.monotonic() < deadline and any(map(self._channel_of, self.outbox.waiting_chats())):
            time.sleep(0.02)
        for channel in self.channels.values():
            channel.stop()
        for channel in self.channels.values():
            channel.thread.join(JOIN_SECONDS)

    def _repeat(self, name: str, chore: Callable[[], None]) -> None:
        while not self.stopping.is_set():
            try:
                chore()
            except Exception:
                log.exception("The gateway's %s failed, and will be tried again", name)
            self.stopping.wait(SWEEP_SECONDS)

    def _sweep(self) -> None:
        self.answering.cancel_revoked()
        for chat in self.inbox.waiting_chats():
            if self._channel_of(chat):  # with its channel switched off, nobody could approve or stop it
                self.chat_workers.wake(chat)
        for chat in self.outbox.waiting_chats():
            self._wake_sender(chat)
        states = [channel.report() for channel in self.channels.values()]
        if states != self._published:
            self.presence.publish(states)
            self._published = states
        if (now := self.home.now().timestamp()) > self._pruned + 3_600:
            self.inbox.prune(now - KEEP_DAYS * 86_400)
            self.outbox.prune(now - KEEP_DAYS * 86_400)
            erase_due(self.home)
            self._pruned = now
        if self.presence.stop_asked():
            self.stopping.set()

    def _report_interrupted_tasks(self) -> None:
        """A chat is waiting for the report, and would not otherwise hear until it next spoke."""
        tasks = TaskLog(self.home)
        for task in tasks.orphans():
            chat = self.answering.transcripts.chat_of(task.session)
            if chat and not (task.told or task.report) and self.chats.scope(chat) in (task.scope, ""):
                self.outbox.post(chat, f"✦ {task.notice}", f"task-{task.id}")
                tasks.told(task.id)

    def _is_welcome(self, job: Job) -> bool:
        return job.speaker == OWNER or self.people.role(job.speaker) is not None

    def _channel_of(self, chat: str) -> Supervisor | None:
        return self.channels.get(chat.partition(":")[0])

    def _wake_sender(self, chat: str) -> None:
        if channel := self._channel_of(chat):
            channel.wake(chat)

    def _fetch(self, chat: str, extra: Extra, cancel: threading.Event) -> bytes | Sequence[Extra]:
        return self.channels[chat.partition(":")[0]].fetch(extra, cancel)

    def _show(self, received: InboxRow, text: str | None) -> None:
        if channel := self._channel_of(received.chat):
            channel.show(received, text)
