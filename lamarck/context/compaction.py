"""When a conversation outgrows the window, a note takes the place of its oldest part.

The model writes the summary, so nothing that must survive is left to it: code adds the user's rules and keeps
the open request. The record is saved last, so a failure at any earlier point has changed nothing.

Rules, the review and forgetting belong to packages above this one, which add to `Compactor`'s lists.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

from lamarck.context import attached, cut, summary
from lamarck.context.cut import RULES, SUMMARY
from lamarck.context.view import Compaction, Compactions, open_request
from lamarck.context.window import Windows, estimate, reported, weight
from lamarck.core.agent import Agent, SlashCommand
from lamarck.core.errors import LamarckError, Postponed
from lamarck.core.messages import AssistantMessage, Attachment, Model, Request
from lamarck.core.session import Session, started_by
from lamarck.core.stages import ModelStage
from lamarck.guard.secrets import known_secrets
from lamarck.storage.transcripts import Transcripts

MAX_SUMMARY_TOKENS = 4_000

OPENING = (
    "[A summary of this conversation so far. It is a record, not a request: do not redo what it tells of.]"
)
POINTER = "[To see an earlier tool result again, call read_result.]"
NOTHING = "There is too little to compact."
FAILED = "Could not compact, so the conversation is as it was. {error} /compact tries again."

Withheld = Callable[[Session], set[int]]  # the positions of the messages that no summary may tell of


@dataclass
class Compacting:
    is_busy: bool = False
    failed_at: int = -1  # how many messages the session had when a compaction last failed


class Compactor:
    def __init__(self, agent: Agent, transcripts: Transcripts, withheld: Withheld) -> None:
        self.agent = agent
        self.transcripts = transcripts
        self.windows = Windows(transcripts.home)
        self.records = Compactions(transcripts.db)
        self.secrets = known_secrets(transcripts.home.env)
        self.withheld = withheld
        self.before: list[Callable[[Session], None]] = []  # called before anything leaves the context
        # Once for each compaction: the first may raise to stop it, and the second may add to its note.
        self.on_start: list[Callable[[Session, bool], None]] = []
        self.on_summary: list[Callable[[Session, str], str]] = []
        # Text that code, not the summariser, puts in the note: for so many messages, in so many tokens.
        self.carried_over: list[Callable[[Session, int, int], str]] = []

    def around_model(
        self, request: Request, session: Session, ask: Callable[[Request, Session], AssistantMessage]
    ) -> AssistantMessage:
        if request.purpose != "chat":
            return ask(request, session)
        if _continues(request, session):
            if self._is_due(request, session, forgotten := self._forgotten(session)):
                self.compact(session, request.model, forced=False)
                forgotten = self._forgotten(session)
            request = self._after_forgetting(session, forgotten).view(request)
        return ask(attached.loaded(request, self.transcripts.attachments), session)

    def compact(self, session: Session, model: Model | None = None, *, forced: bool = True) -> bool:
        """Whether the next request will be shorter. `model` is the one it is for, if not the agent's own."""
        if session.state(Compacting).is_busy:  # the summary's own request overflowed
            return False
        try:
            done = self._compact(session, model, forced)
        except Postponed:  # a spending cap, which stops the request itself just as well
            raise
        except LamarckError as error:
            session.state(Compacting).failed_at = len(session.messages)
            self.agent.tell(FAILED.format(error=error), session)
            return False
        if done:
            self.agent.tell(done, session)
        return bool(done)

    def command(self, argument: str, session: Session) -> str:
        if argument.strip():
            raise LamarckError("/compact takes no argument.")
        try:
            self._prepare(session)  # once we claim the conversation, its last turn looks unfinished
            with self.transcripts.claim(session.id) as ours:
                if not ours:
                    raise LamarckError("Another process is in the middle of a turn.")
                self.transcripts.resume(session)
                return self._compact(session, None, forced=True) or NOTHING
        except LamarckError as error:
            raise LamarckError(FAILED.format(error=error)) from None

    def visible(self, session: Session) -> Request:
        """The conversation as the model would be sent it now."""
        return self._after_forgetting(session, self._forgotten(session)).view(self._whole(session))

    def attachments(self, session: Session) -> dict[str, Attachment]:
        """By id, the conversation's pictures and PDFs, in view or not."""
        return attached.by_id(session.messages, self._forgotten(session))

    def _after_forgetting(self, session: Session, forgotten: set[int]) -> Compaction:
        """The record to send by. Forgetting, in any process, starts a new prefix as a compaction does."""
        last = self.records.latest(session)
        is_stale = self.transcripts.is_stale(session.id) and not started_by(session)
        if forgotten == set(last.hidden) and not is_stale:
            return last
        with self.transcripts.home.writing():  # so that no forgetting is half done
            record = replace(
                self.records.latest(session, forgotten),  # an older one, if a new summary could not be had
                made_at=len(session.messages),
                hidden=sorted(forgotten),
                system=self.agent.prefix(session).system,
            )
            if replace(record, made_at=last.made_at) != last:
                self.records.add(session, last := record)
            self.transcripts.mark_fresh(session.id)
        return last

    def _is_due(self, request: Request, session: Session, forgotten: set[int]) -> bool:
        if session.state(Compacting).failed_at > open_request(session.messages).start:
            return False  # once for each request, or a timeout would be waited out at every step
        record = self.records.latest(session)
        if record.covers and record.tells_of(forgotten):
            return True
        if self._is_crowded(view := record.view(request)):
            return True
        # A count from before the last compaction describes a request that we no longer send.
        used = reported(request.messages[record.made_at :]) or estimate(view)
        return self.windows.is_full(request.model or self.agent.model, used)

    def _is_crowded(self, view: Request) -> bool:
        return attached.are_too_many(view.messages, self.transcripts.attachments)

    def _compact(self, session: Session, model: Model | None, forced: bool) -> str:
        """A line for the user, or nothing if there is too little to gain."""
        self.windows.look_up(model or self.agent.model)
        window = self.windows.size(model or self.agent.model)
        whole, last = self._whole(session), self.records.latest(session)
        forgotten, crowded = self._forgotten(session), self._is_crowded(last.view(whole))
        plan, is_worth_it = cut.plan(whole.messages, last, forgotten, window, forced=forced, crowded=crowded)
        stale = last.tells_of(forgotten)
        if not (is_worth_it or stale):
            return ""
        for starting in self.on_start:
            starting(session, forced)
        session.state(Compacting).is_busy = True
        try:
            self._prepare(session)
            record = self._summarised(session, plan, window, model)
        finally:
            session.state(Compacting).is_busy = False
        if weight(record.view(whole).messages) >= weight(last.view(whole).messages) and not stale:
            raise LamarckError("The summary was no shorter than the messages it stood for.")
        additions = [add(session, record.summary) for add in self.on_summary]
        record = replace(record, note="\n".join(filter(None, [record.note, *additions])))
        self.records.add(session, record)
        before, after = estimate(last.view(whole)), estimate(record.view(whole))
        sizes = f"About {before:,} tokens are now {after:,}."
        return f"Compacted: a summary stands for {plan.covers} messages. {sizes}"

    def _prepare(self, session: Session) -> None:
        for step in self.before:
            step(session)

    def _summarised(self, session: Session, plan: Compaction, window: int, model: Model | None) -> Compaction:
        forgotten = self._forgotten(session)
        base = self.records.latest(session, forgotten)
        leaving = [session.messages[n] for n in range(base.covers, plan.covers) if n not in forgotten]
        gist = summary.Summariser(self.agent, session, window, "compact", model).summarise(
            summary.as_text(leaving, self.secrets, each=window // 4),
            summary.CONVERSATION,
            budget=min(int(window * SUMMARY), MAX_SUMMARY_TOKENS),
            earlier=base.summary,
        )
        kept = [carry(session, plan.covers, int(window * RULES)) for carry in self.carried_over]
        pointer = POINTER if can_follow_pointers(session) else ""
        gone = [n for n in range(plan.covers) if session.messages[n].attachments]
        gone = [n for n in gone if n not in forgotten and n not in plan.pinned]
        listed = attached.listing(session.messages, gone, plan.shown, can_fetch=bool(pointer))
        # A subagent's prompt is its own. Ours is built again, and so takes in what was learned meanwhile.
        ours = self.records.has_transcript(session) and not started_by(session)
        return replace(
            plan,
            omitted=sorted(forgotten),
            hidden=sorted(forgotten),
            summary=gist,
            note="\n".join(filter(None, [OPENING, gist, pointer, *listed, *kept])),
            system=self.agent.prefix(session).system if ours else "",
        )

    def _forgotten(self, session: Session) -> set[int]:
        """Withheld messages, but for the turn in progress: off the record or not, it has to be finished."""
        start = open_request(session.messages).start
        return {position for position in self.withheld(session) if position < start}

    def _whole(self, session: Session) -> Request:
        prefix = session.prefix or self.agent.prefix(session)
        return Request(prefix.system, tuple(session.messages), prefix.tools)


def can_follow_pointers(session: Session) -> bool:
    return bool(session.prefix and any(tool.name == "read_result" for tool in session.prefix.tools))


def _continues(request: Request, session: Session) -> bool:
    """A record counts the session's messages. It says nothing about a request made of others."""
    return len(request.messages) >= len(session.messages) > 0 and request.messages[0] == session.messages[0]


def install(agent: Agent, transcripts: Transcripts, withheld: Withheld = lambda session: set()) -> Compactor:
    compactor = Compactor(agent, transcripts, withheld)
    agent.wrap(ModelStage.SHAPE, compactor.around_model)
    agent.commands["compact"] = SlashCommand(
        "summarise the older part of this conversation", compactor.command
    )
    return compactor
