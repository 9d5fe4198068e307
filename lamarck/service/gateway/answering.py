"""From the first message in a chat's queue to its answer in the outbox.

Nothing is carried in memory from one message to the next. Each gets a new `Session`, which the transcript
fills, so the first message after a crash takes the same path as any other. The transcript also says how far
an interrupted turn got, and that decides whether it is begun, continued or merely delivered.
"""

import json
import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from lamarck.core.agent import Agent, Result
from lamarck.core.errors import Cancelled, LamarckError
from lamarck.core.events import Event
from lamarck.core.messages import AssistantMessage, Request, UserMessage
from lamarck.core.session import OWNER, Approval, Session, is_owner
from lamarck.guard.secrets import known_secrets, mask_speech
from lamarck.insights.budget import GuestOverBudget
from lamarck.learning.context.proposals import Proposals
from lamarck.learning.journal.journal import Journal
from lamarck.service.gateway import deciding, guests, steering
from lamarck.service.gateway.admission import command_in
from lamarck.service.gateway.approvals import Approvals, fenced
from lamarck.service.gateway.chats import Chats, scope_of
from lamarck.service.gateway.composing import Fetch, compose
from lamarck.service.gateway.inbox import REPORT, Ending, Inbox, InboxRow
from lamarck.service.gateway.people import People, Role
from lamarck.service.gateway.settings import GatewaySettings
from lamarck.storage.transcripts import Transcripts

MAX_STARTS = 5
CLAIM_TRIES = 120  # of a quarter of a second each
CARRY_ON = UserMessage("[You were interrupted by a restart. Finish answering the last request.]", "harness")
STOPPED = UserMessage("[The user stopped that turn. Do not carry on with it unless asked.]", "harness")
TASK = "Do what the message asks, and answer with the result alone."
HELP = (
    "/new starts a new conversation. /stop ends the answer under way. /whoami shows your account. "
    "/accept and /refuse decide on a proposal."
)
OWNERS_HELP = "/approve N and /deny N answer question N."
LATER = "Try again later; my owner's log says why."
CAPPED = "Today's allowance for guests is used up. Write again tomorrow."
REVOKED = "You are no longer allowed to ask me that."
UNFINISHED = {
    "length": "(The answer reached the output limit. Ask me to go on.)",
    "cut": "(The connection to the model ended early. Ask me to go on.)",
    "refusal": "(The model refused to answer.)",
    "max_steps": "(I reached the limit of steps before an answer. Ask me to go on.)",
}
log = logging.getLogger(__name__)


@dataclass
class ChatTurn:
    received: InboxRow
    session: Session
    role: Role
    draft: str = ""
    run: str = ""  # the id of its outermost span


@dataclass
class Answering:
    agent: Agent
    inbox: Inbox
    chats: Chats
    people: People
    approvals: Approvals
    settings: GatewaySettings
    workspace: Path
    show: Callable[[InboxRow, str | None], None]  # the answer so far; None when nothing is being written
    fetch: Fetch

    def __post_init__(self) -> None:
        self.transcripts = Transcripts(self.chats.home)
        self.deciding = deciding.Deciding(Proposals(Journal(self.chats.home), self.transcripts))
        self._secrets = known_secrets(self.chats.home.env)
        self._turns: dict[str, ChatTurn] = {}  # by chat
        self._began: dict[str, InboxRow] = {}  # background work, by span
        self.agent.listeners.append(self._watch)

    def step(self, chat: str) -> bool:
        """Answer the chat's first message, if it has one."""
        if not self.inbox.first(chat):  # the usual case after an answer, and it needs no write lock
            return False
        with self.inbox.db.transaction():  # so that a /stop finds the turn either not begun or cancellable
            if not (received := self.inbox.first(chat)):
                return False
            if self._was_read(received):
                self.inbox.drop(received)
                return True
            role = self.people.role(received.account, may_own=received.linked)
            if not role or (
                received.key.startswith(REPORT) and role != "owner" and not self._may_hear(received)
            ):
                self.inbox.answer(received, REVOKED, "failed")
                return True
            if reply := self._without_the_agent(received, role):
                self.inbox.answer(received, reply)
                return True
            turn = self._turns[chat] = self._begin(received, role)
        try:
            self.show(received, "")
            answer = self._attempt(turn)
        finally:
            self.show(received, None)
            del self._turns[chat]
        self._finish(turn, answer)
        return True

    def cancel(self, chat: str) -> None:
        if turn := self._turns.get(chat):
            turn.session.cancel.set()

    def cancel_all(self) -> None:
        for chat in list(self._turns):
            self.cancel(chat)

    def cancel_revoked(self) -> None:
        for turn in list(self._turns.values()):
            self._is_revoked(turn)

    def _is_revoked(self, turn: ChatTurn) -> bool:
        """Has its account lost the rights that the turn began with? If so, the turn is cancelled."""
        if revoked := self.people.role(turn.received.account) not in (turn.role, "owner"):
            turn.session.cancel.set()
        return revoked

    def _may_hear(self, report: InboxRow) -> bool:
        return self.chats.may_hear(report.key.split("/", 2)[2])

    def _was_read(self, received: InboxRow) -> bool:
        """A report that came while the turn that asked for it was still going has been answered there."""
        if not received.key.startswith(REPORT) or received.session:
            return False
        return self.transcripts.has_message(received.key.split("/", 2)[2], received.text)

    def _without_the_agent(self, received: InboxRow, role: Role) -> str:
        name, _ = command_in(received.text)
        if received.stopped:
            return "Stopped."
        if received.starts >= MAX_STARTS:  # it may be this very message that brings the process down
            return f"I was interrupted {MAX_STARTS} times while answering that, and have given up on it."
        if name == "new":
            self.chats.end_conversation(received.chat)
            return "This is a new conversation. What I have learned stays."
        if name == "whoami":
            return f"You are `{received.account}` ({role}), in the chat `{received.chat}`."
        return self._help(role == "owner" and not received.in_group) if name in ("help", "start") else ""

    def _help(self, for_owner: bool) -> str:
        more = [f"/{name}: {command.help}" for name, command in sorted(self.agent.commands.items())]
        return "\n".join([HELP, OWNERS_HELP, *more]) if for_owner else HELP

    def _command(self, name: str, argument: str, session: Session) -> str:
        """Its output is plain text. Read as Markdown, the + and - of a diff would both become bullets."""
        self.transcripts.resume(session)
        try:
            output = self.agent.commands[name].run(argument, session) or "Done."
        except LamarckError as error:  # a slip of the thumb, and nothing for the log
            output = mask_speech(str(error), self._secrets)
        return fenced(self.chats.home.hint(output))

    def _begin(self, received: InboxRow, role: Role) -> ChatTurn:
        scope = scope_of(received.chat, received.account, role, received.in_group)
        speaker = OWNER if role == "owner" else received.account
        if received.kind == "task":
            session = Session(workspace=guests.WORKSPACE, speaker=speaker, scope=scope)
            return ChatTurn(self.inbox.start(received, "", 0), session, role)
        resuming = bool(received.session) and self.chats.scope(received.chat) == scope
        session = Session(
            id=received.session if resuming else self.chats.conversation(received.chat, scope, self.settings),
            kind="chat",
            chat=received.chat,
            workspace=self.workspace if scope == OWNER else guests.WORKSPACE,
            speaker=speaker,
            scope=scope,
        )
        if not resuming:
            speaking = f"[The next message is from {json.dumps(received.name[:40] or received.account)}.]"
            notes = self.chats.take_notes(received.chat) + [speaking] * received.in_group
            for given in (extra for extra in self.inbox.extras(received) if extra.kind == "instructions"):
                notes = self.chats.instruct(received.chat, session.id, given.text) + notes
            for note in notes:
                self.transcripts.append(session, UserMessage(note, "harness"))
        prior_turn = received.prior_turn if resuming else self.transcripts.latest_turn(session.id)
        turn = ChatTurn(self.inbox.start(received, session.id, prior_turn), session, role)
        if role == "owner":  # a guest's own yes would be worth nothing
            session.approver = partial(self._ask, turn)
        return turn

    def _run(self, received: InboxRow, session: Session, message: Callable[[], UserMessage]) -> Result:
        if received.key.startswith(REPORT):
            return self.agent.run(UserMessage(received.text, "harness"), session)
        latest = self.transcripts.latest_turn(session.id)
        if latest == received.prior_turn:  # the message has not reached the transcript
            return self.agent.run(message(), session)
        last = self.transcripts.turn(latest)[-1].message
        if isinstance(last, AssistantMessage) and not last.calls:  # answered, but never posted
            return Result(last.text, last.stop, session)
        return self.agent.run(CARRY_ON, session)

    def _run_when_free(self, received: InboxRow, session: Session) -> Result:
        """The review holds a conversation while it reads it, and on a busy gateway that can take a while."""
        message = cache(partial(self._compose, session, received, opens=not received.prior_turn))
        for _ in range(CLAIM_TRIES):
            try:
                return self._run(received, session, message)
            except LamarckError:
                if session.record:  # set once the conversation is ours, so this failure is the turn's own
                    raise
        return self._run(received, session, message)

    def _compose(self, session: Session, received: InboxRow, opens: bool = False) -> UserMessage:
        return compose(self.inbox, received, self.fetch, session.cancel, opens)

    def _do_task(self, turn: ChatTurn) -> str:
        request = Request(TASK, (UserMessage(turn.received.text, "harness"),), purpose="front end")
        with self.agent.span("agent", turn.session, request.purpose) as span:
            turn.run = span.start.id
            return self.agent.ask(request, turn.session).text

    def _attempt(self, turn: ChatTurn) -> tuple[str, Ending] | None:
        """What to say, whatever happens. None if the turn was cancelled."""
        name, argument = command_in(turn.received.text)
        try:
            if turn.received.kind == "task":
                return self._do_task(turn), "end"
            if name in deciding.WORDS:
                return self.deciding.answer(name, argument.strip(), turn.received, turn.session), "end"
            if name in self.agent.commands and is_owner(turn.session):
                return self._command(name, argument, turn.session), "end"
            result = self._run_when_free(turn.received, turn.session)
        except Cancelled:
            return None
        except Exception as error:
            cause = mask_speech(str(error) if isinstance(error, LamarckError) else repr(error), self._secrets)
            log.warning("No answer for %s: %s", turn.received.chat, cause)
            if isinstance(error, GuestOverBudget):
                return CAPPED, "capped"
            detail = self.chats.home.hint(cause) if is_owner(turn.session) else LATER
            return f"I could not answer. {detail}", "failed"
        if result.stop == "cancelled":
            return None
        if result.stop == "end":
            return result.text if result.text.strip() else "(The model had nothing to say.)", "end"
        return f"{result.text}\n\n{UNFINISHED[result.stop]}".lstrip(), "length"

    def _finish(self, turn: ChatTurn, answer: tuple[str, Ending] | None) -> None:
        with self.inbox.db.transaction():
            if self._is_revoked(turn):
                self.inbox.answer(turn.received, REVOKED, "failed")
            elif answer:
                self.inbox.answer(turn.received, *answer, run=turn.run)
            elif self.inbox.count("seq = ? AND stopped", turn.received.seq):
                self.transcripts.append(turn.session, STOPPED)
                self.inbox.answer(turn.received, "Stopped.")
            else:  # the gateway is stopping, and its next start takes the turn up again
                self.inbox.put_back(turn.received)

    def _ask(self, turn: ChatTurn, approval: Approval) -> bool:
        if self._is_revoked(turn):
            raise Cancelled
        self.show(turn.received, None)
        return self.approvals.ask(turn.received, turn.session, approval)

    def _watch(self, event: Event) -> None:
        """One listener hears every conversation, so each event is routed by its own chat."""
        if not (chat := event.chat):
            return
        if event.purpose == "background":
            self._follow(event, chat)
        turn = self._turns.get(chat)
        if event.phase == "end" or (turn and self._is_revoked(turn)):
            return
        is_new_reply = (event.kind, event.phase) == ("turn", "start")  # one reply may take several messages
        if turn and event.phase == "start" and (event.session, event.purpose) == (turn.session.id, "chat"):
            turn.run = turn.run if event.parent else event.id
            if is_new_reply:
                with suppress(Cancelled):  # the loop stops by itself, and the message stays in the queue
                    steering.steer(
                        self.inbox, turn.received, turn.session, partial(self._compose, turn.session)
                    )
        if (is_new_reply or event.kind == "message") and event.purpose == "chat" and turn:
            turn.draft = "" if is_new_reply else turn.draft + event.text
            self.show(turn.received, turn.draft)
        elif event.kind == "agent" and event.text and (scope := self.chats.scope(chat)) is not None:
            if not self.chats.may_hear(event.conversation):
                return
            line = mask_speech(event.text, self._secrets)
            line = self.chats.home.hint(line) if scope == OWNER else guests.notice_for_guests(line)
            self.inbox.outbox.post(chat, f"✦ {line}\n{self.deciding.offer_for(event.text, chat)}".rstrip())

    def _follow(self, event: Event, chat: str) -> None:
        """Work that outlasts its turn ends with a report, which joins the chat's queue like any message."""
        if event.phase == "start" and (turn := self._turns.get(chat)):
            self._began[event.id] = turn.received
        elif event.phase == "end" and (received := self._began.pop(event.id, None)) and event.message:
            self.inbox.follow(received, f"{event.id}/{event.session}", event.message.text)
