"""Asking for approval in a chat.

At a terminal the next line typed answers the last question. In a chat a "yes" may come from someone else, or
arrive late, when another call is waiting. So each question has a number, and counts as answered only by that
number, from the person whose turn it is, in the chat where it was asked.
"""

import re
import secrets
import time
from contextlib import suppress
from dataclasses import dataclass, field
from queue import Empty, Queue
from typing import get_args

from lamarck.core.errors import Cancelled, Refused
from lamarck.core.session import Approval, Choice, Lasting, Session
from lamarck.guard.secrets import known_secrets, mask
from lamarck.learning.context.interjections import DECLINED, declined_with
from lamarck.service.gateway.inbox import Inbox, InboxRow

MAX_PREVIEW_CHARS = 10_000
HOW = "Answer /approve {code} or /deny {code}."
HOW_TO_CORRECT = "To say no, you can also just write what to do instead."
HOW_TO_LAST = "Put `conversation` or `always` after the number to allow {covers}."
HOW_TO_CHOOSE = "Other ways to say yes:"


@dataclass(frozen=True)
class Correction:
    words: str
    is_queued: bool = False  # the message is in the inbox, from where it will steer the turn


@dataclass(frozen=True)
class Question:
    received: InboxRow
    choices: tuple[Choice, ...] = ()
    code: str = field(default_factory=lambda: str(100_000 + secrets.randbelow(900_000)))
    verdict: Queue[bool | Lasting | Choice | Correction] = field(default_factory=Queue)

    def is_answered_by(self, answer: str) -> bool:
        return self.yes_in(answer) is not None

    def yes_in(self, answer: str) -> bool | Lasting | Choice | None:
        """Which yes the words after /approve are. None for another number, or a word that is not on offer."""
        offers: dict[str, bool | Lasting | Choice] = {"": True, **{word: word for word in get_args(Lasting)}}
        offers |= {choice.word.lower(): choice for choice in self.choices}
        code, *words = answer.lower().split() or [""]
        return offers.get(" ".join(words)) if code == self.code else None

    def correction_in(self, denial: str) -> Correction | None:
        """The words after /deny. They need no number, since a late no does no harm, but not a wrong one."""
        words = denial.removeprefix(self.code).lstrip(" \n,.:")
        is_for_another = re.match(r"\d{5}", words) or re.fullmatch(
            r"(?i)\d+(\s+(conversation|always))?", denial
        )
        return Correction(words) if words and not is_for_another else None


class Approvals:
    def __init__(self, inbox: Inbox, seconds: float) -> None:
        self.inbox = inbox
        self.seconds = seconds
        self._secrets = known_secrets(inbox.outbox.home.env)
        self._open: dict[str, Question] = {}  # by chat. A restart forgets them, and so they are all a no.

    def ask(self, received: InboxRow, session: Session, approval: Approval) -> bool:
        if len(approval.preview) > MAX_PREVIEW_CHARS:  # showing a part would get the rest approved unseen
            raise Refused(f"Over {MAX_PREVIEW_CHARS:,} characters is too much to approve in a chat. Do less.")
        question = Question(received, approval.choices)
        preview = fenced(mask(approval.preview, self._secrets))
        if approval.reason and not approval.preview.startswith("--- "):  # it quotes the call, so it is fenced
            preview += "\n" + fenced(mask(f"Why: {approval.reason}.", self._secrets))
        lines = [f"Allow `{approval.tool}`?", preview, HOW_TO_CORRECT, HOW.format(code=question.code)]
        lines += [HOW_TO_LAST.format(covers=approval.covers)] if approval.remember else []
        if ways := [f"/approve {question.code} {way.word}: {way.meaning}" for way in approval.choices]:
            lines += [HOW_TO_CHOOSE, fenced(mask("\n".join(ways), self._secrets))]  # they may quote the call
        try:
            with self.inbox.db.transaction():
                self._open[received.chat] = question
                self.inbox.say(received, "\n".join(lines))
            deadline = time.monotonic() + self.seconds
            while time.monotonic() < deadline:
                if session.cancel.is_set():
                    raise Cancelled
                with suppress(Empty):
                    verdict = question.verdict.get(timeout=0.1)
                    if isinstance(verdict, Correction) and verdict.is_queued:
                        raise Refused(DECLINED.format(words=verdict.words))
                    if isinstance(verdict, Correction):
                        raise declined_with(verdict.words, session)
                    if isinstance(verdict, Choice):
                        verdict.take()
                    elif approval.remember and not isinstance(verdict, bool):
                        approval.remember(verdict)
                    return bool(verdict)
            raise Refused("Nobody answered in time, which counts as a no. Do not try it another way.")
        finally:
            self._open.pop(received.chat, None)

    def put_to(self, chat: str, account: str) -> Question | None:
        question = self._open.get(chat)
        return question if question and question.received.account == account else None

    def settle(self, question: Question, approved: bool, answer: str) -> None:
        self._open.pop(question.received.chat, None)
        question.verdict.put((approved and question.yes_in(answer)) or False)

    def correct(self, question: Question, correction: Correction) -> None:
        self._open.pop(question.received.chat, None)
        question.verdict.put(correction)


def fenced(text: str) -> str:
    """A code block that the text cannot end, with every invisible character spelt out."""
    shown = "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in text)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", shown))])
    return f"{fence}\n{shown}\n{fence}"
