"""What happens to a message in the moment before its platform is told that we have it.

All of it is one transaction and none of it calls a model, because platforms wait about three seconds. The
message is dropped, turned away, acted on at once, or queued. /stop and /approve are acted on at once: in the
queue they would wait behind the very turn that they are meant for.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

from lamarck.core.errors import LamarckError
from lamarck.learning.context.interjections import needs_its_own_turn
from lamarck.learning.review.evidence import without_pastes
from lamarck.service.channels.base import Incoming
from lamarck.service.gateway.approvals import HOW, Approvals, Correction
from lamarck.service.gateway.chats import Chats
from lamarck.service.gateway.inbox import Inbox
from lamarck.service.gateway.people import People
from lamarck.service.gateway.settings import GatewaySettings

# Slack keeps "/" for itself, hence "!". Telegram adds "@the_bot" in a group.
COMMAND = re.compile(r"[/!]([a-zA-Z]+)(?:@\w+)?(?:\s+(.*))?", re.DOTALL)
PAIRING = "I do not know you yet. Within the hour, ask my owner to run: `lamarck gateway pair {code}`"
Reason = Literal["stranger", "size", "busy"]


class NotAdmitted(LamarckError):
    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(message)
        self.reason = reason


def command_in(text: str) -> tuple[str, str]:
    found = COMMAND.fullmatch(text.strip())
    return (found[1].lower(), found[2] or "") if found else ("", "")


def _needs_own_turn(text: str) -> bool:
    """A command, or a request to forget, is acted on where a turn begins."""
    return bool(command_in(text)[0]) or needs_its_own_turn(without_pastes(text))


@dataclass(frozen=True)
class Admission:
    inbox: Inbox
    chats: Chats
    people: People
    approvals: Approvals
    settings: GatewaySettings
    wake: Callable[[str], None]
    cancel: Callable[[str], None]

    def receive(self, channel: str, message: Incoming) -> None:
        """When this returns the message is on disk, or was not for us. Raises `NotAdmitted`."""
        if message.from_bot or not message.addressed:  # two bots would answer each other for ever
            return
        chat, account = f"{channel}:{message.chat}", f"{channel}:{message.sender}"
        with self.inbox.db.transaction():
            if self.inbox.find(channel, message.id):
                return
            if not (role := self.people.role(account, may_own=message.verified)):
                raise NotAdmitted("stranger", f"{account} has not been let in. See allow_from.")
            self.chats.heard_from(chat, message.route, "" if message.group else account)
            linked = role == "owner"
            if self._steers_the_turn(channel, message, chat, account, linked):
                return
            self._check_limits(message, chat, account, linked)
            if remark := self._nothing_to_steer(message, chat, account):
                self.inbox.answer(self.inbox.add(channel, message, linked=linked), remark)
            else:
                self._queue(channel, message, chat, account, linked)
        self.wake(chat)

    def receive_or_explain(self, channel: str, message: Incoming) -> None:
        """For a platform, where a refusal is one more message. They are rationed, or a flood would echo."""
        try:
            self.receive(channel, message)
        except NotAdmitted as refusal:
            chat, account = f"{channel}:{message.chat}", f"{channel}:{message.sender}"
            text, period = str(refusal), 60
            if refusal.reason == "stranger":
                if message.group or not (code := self.people.code_for(account, message.sender_name, chat)):
                    return
                text, period = self.people.home.hint(PAIRING.format(code=code)), 600
            self.chats.heard_from(chat, message.route, "" if message.group else account)
            window = self.people.home.now().timestamp() // period
            self.inbox.outbox.post(chat, text, key=f"{refusal.reason}:{chat}:{account}:{window:.0f}")

    def _steers_the_turn(
        self, channel: str, message: Incoming, chat: str, account: str, linked: bool
    ) -> bool:
        name, argument = command_in(message.text)
        if name == "stop" and (turn := self.inbox.first(chat)):
            if turn.account != account and not linked:
                return False
            self.inbox.attach(self.inbox.add(channel, message), turn, stops=True)
            self.cancel(chat)
            return True
        question = self.approvals.put_to(chat, account) if linked else None
        if name in ("approve", "deny") and question and question.is_answered_by(argument):
            self.inbox.attach(self.inbox.add(channel, message), question.received)
            self.approvals.settle(question, name == "approve", argument)
            return True
        if name == "deny" and question and (correction := question.correction_in(argument)):
            self._check_size(message)
            self.inbox.attach(self.inbox.add(channel, message), question.received)
            self.approvals.correct(question, correction)
            return True
        return False

    def _queue(self, channel: str, message: Incoming, chat: str, account: str, linked: bool) -> None:
        """Words in place of an answer to a question are a no, and the turn reads them at its next step."""
        question = self.approvals.put_to(chat, account) if linked else None
        if message.kind != "task" and _needs_own_turn(message.text):
            self.inbox.add(channel, replace(message, kind="turn"), linked=linked)
        elif question and (turn := self.inbox.first(chat)) and turn.seq == question.received.seq:
            self.inbox.add(channel, replace(message, kind="steer"), linked=linked)
            self.approvals.correct(question, Correction(message.text, is_queued=True))
        else:
            self.inbox.add(channel, message, linked=linked)

    def _nothing_to_steer(self, message: Incoming, chat: str, account: str) -> str:
        """What to say to an attempt at steering that missed. Nothing, if this is an ordinary message."""
        name, _ = command_in(message.text)
        if name == "stop":
            return "Nothing of yours is running."
        answering = name in ("approve", "deny")
        if question := self.approvals.put_to(chat, account):
            bare = message.text.strip(" .!").lower() in ("y", "yes", "ok", "n", "no")
            return HOW.format(code=question.code) if answering or bare else ""
        return "No question is waiting for you here." if answering else ""

    def _check_size(self, message: Incoming) -> None:
        if not message.text.strip() and all(extra.kind == "instructions" for extra in message.extras):
            raise NotAdmitted(
                "size", "I found nothing to read in that. I can read only text, pictures and PDFs."
            )
        if len(message.text) > (limit := self.settings.max_chars):
            raise NotAdmitted("size", f"That is over {limit:,} characters. Send it in parts.")

    def _check_limits(self, message: Incoming, chat: str, account: str, linked: bool) -> None:
        """They go by account, since anyone can open another chat. No guest can use up the owner's share."""
        limits, count = self.settings, self.inbox.count
        self._check_size(message)
        minute_ago = self.people.home.now().timestamp() - 60
        if count("account = ? AND time > ?", account, minute_ago) >= limits.per_minute:
            raise NotAdmitted("busy", f"Over {limits.per_minute} messages a minute. Send that again later.")
        if (
            count("open AND chat = ?", chat) >= limits.max_queue
            or count("open AND +account = ?", account) >= max(limits.max_queue, limits.per_minute)
            or (not linked and count("open AND NOT linked") >= limits.max_waiting)
        ):
            raise NotAdmitted("busy", "Too many messages are waiting for an answer. Send that again later.")
