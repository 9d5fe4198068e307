"""What to do about a failed model call: go on, switch, wait, shorten, or give up.

There are three loops, one inside the other: over the pieces of a reply, over the models, and over the tries
at one model. Each has a limit, and each says in one line what it is doing. Only a `ModelError` is ever
caught, so a spent budget and a cancel pass straight through.
"""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from pydantic import Field

from lamarck.core.agent import Agent
from lamarck.core.errors import Cancelled, ModelError
from lamarck.core.messages import AssistantMessage, Model, Request, UserMessage
from lamarck.core.session import Session
from lamarck.core.stages import ModelStage
from lamarck.models.adapters.wire import portable_name
from lamarck.models.attachments import attached
from lamarck.models.failures import (
    BAD_REQUEST,
    CAUSES,
    GARBLED,
    SILENT,
    TOO_LONG,
    UNREACHABLE,
    Cause,
    Failure,
)
from lamarck.models.recovery import cut_prompts, loops
from lamarck.models.recovery.drafts import PartialReply, Writer
from lamarck.models.recovery.fallbacks import Fallback, load_fallbacks
from lamarck.storage.config import Settings
from lamarck.storage.home import Home

PASSING = ("rate_limit", "unavailable")
MAX_COMPACTIONS = 2
MAX_REST_SECONDS = 3_600
DROPPED = Cause("unavailable", "broke off its answer", "Try again.")
EMPTY = Cause("bad_output", "gave an empty reply", "Try again, or choose another model.")
MAX_EMPTY_REPLIES = 3
SAY_SOMETHING = "[Your reply was empty. Go on with the task, or give your answer.]"
CHECK_THE_JOIN = "The model did not mark where it took up its answer, so part may be repeated or missing."
CALL_TOO_LONG = (
    "[Your {name} call was cut off at the output limit and did not run. "
    "Do the same work in several smaller calls, one to a reply.]"
)

Ask = Callable[[Request, Session], AssistantMessage]
Compact = Callable[[Session, Model], bool]
Wait = Callable[[float, Session], None]


class RecoverySettings(Settings):
    table = "recovery"
    retries: int = Field(3, ge=0, le=20, description="Retries of one model after a temporary failure.")
    first_wait_seconds: float = Field(
        1, ge=0, le=3_600, description="The wait before the first retry. Each later wait doubles."
    )
    max_wait_seconds: float = Field(
        60,
        ge=0,
        le=3_600,
        description="The longest wait before a retry. A server that asks for more is not retried.",
    )
    fallbacks: list[Fallback] = Field(
        [], max_length=8, description='Models to try in turn when the first fails, such as ["openai/ID"].'
    )
    rest_seconds: float = Field(
        300,
        ge=0,
        le=MAX_REST_SECONDS,
        description="After a model has failed, try the others first for this long.",
    )
    continuations: int = Field(
        3, ge=0, le=20, description="How many times a reply cut by the output limit is continued."
    )
    loop_failures: int = Field(
        3, ge=0, le=100, description="Failures of the same tool call before it is refused. 0: no limit."
    )


def wait_or_cancel(seconds: float, session: Session) -> None:
    if session.cancel.wait(seconds):
        raise Cancelled


def cause_of(error: ModelError) -> Cause:
    """A model that is not one of our adapters gives only a fault."""
    if isinstance(error, Failure):
        return error.cause
    return next(c for c in (BAD_REQUEST, GARBLED, *reversed(CAUSES)) if c.fault == error.fault)


def retries_for(error: ModelError, settings: RecoverySettings) -> int:
    """None at all if waiting will not help, or not soon enough."""
    if error.fault not in PASSING or (error.retry_after or 0) > settings.max_wait_seconds:
        return 0
    return min(settings.retries, 1) if cause_of(error) is SILENT else settings.retries  # each takes minutes


def pause_before(
    retry: int, error: ModelError, settings: RecoverySettings, chance: float, *, is_last: bool = True
) -> float:
    """Seconds to wait before the first, second... retry. `chance` is a random number from 0 to 1."""
    # Most limits are by the minute. With no other model to turn to, three waits have to outlast one.
    sit_it_out = is_last and error.fault == "rate_limit" and error.retry_after is None
    half = settings.first_wait_seconds * (5.0**retry if sit_it_out else 2.0 ** (retry - 1)) / 2
    return min(max(error.retry_after or 0, half) + chance * half, settings.max_wait_seconds)


def may_be_an_attachment(error: ModelError, request: Request) -> bool:
    """A server may choke on a picture, or hang up on a large request, and not say why."""
    suspect = cause_of(error) in (TOO_LONG, UNREACHABLE) or error.status in (500, 502)
    return suspect and any(attached(request.messages))


class Told(set[str]):
    """The notices that a conversation needs only once."""


@dataclass(frozen=True)
class Outage:
    model: Model  # held, so that its id is not given to another
    until: float


@dataclass
class Recovery:
    agent: Agent
    home: Home
    settings: RecoverySettings
    fallbacks: Sequence[Model]
    compact: Compact | None
    wait: Wait
    chance: Callable[[], float]

    def __post_init__(self) -> None:
        self._outages: dict[int, Outage] = {}  # shared by all conversations, and by the review
        self._complained: set[str] = set()

    def around_model(self, request: Request, session: Session, ask: Ask) -> AssistantMessage:
        draft = PartialReply(request)
        limit = 0 if request.schema else self.settings.continuations
        try:
            reply = self._from_any_model(draft, session, ask)
            for number in range(1, limit + 1):
                if reply.stop != "length":
                    break
                self._prepare_to_go_on(draft, session, f"({number} of {limit})")
                reply = self._from_any_model(draft, session, ask)
        except ModelError as error:
            if not (draft.text.strip() and _is_the_conversation(draft.request, session)):
                raise
            self.agent.tell(" ".join(str(error).split("\n")), session)
            reply = AssistantMessage(stop="cut")  # the user has seen half an answer, so the history keeps it
        if draft.unmarked_join and request.purpose == "chat":
            self.agent.tell(CHECK_THE_JOIN, session)
        for notice in draft.notices if request.purpose == "chat" else ():
            if notice not in session.state(Told):
                session.state(Told).add(notice)
                self.agent.tell(notice, session)
        return draft.whole(reply)

    def _from_any_model(self, draft: PartialReply, session: Session, ask: Ask) -> AssistantMessage:
        models = self._in_order(draft.request)
        all_down = all(id(model) in self._outages for model in models)
        errors: list[ModelError] = []
        for model, following in zip(models, [*models[1:], None], strict=True):
            try:
                reply = self._from_one_model(model, draft, session, ask, all_down, is_last=not following)
            except ModelError as error:
                errors.append(error)
                if cause_of(error) is BAD_REQUEST and model not in self.fallbacks:
                    break  # a mistake in the first model's settings, which a fallback would only hide
                self._note_outage(model, error)
                if following:
                    switch = f"Switching to {self._name(following)}."
                    self.agent.tell(f"{self._happened(model, error)} {switch}", session)
            else:
                if self._outages.pop(id(model), None) and self.fallbacks:
                    self.agent.tell(f"{self._name(model)} is answering again.", session)
                return reply
        raise _together(errors)

    def _from_one_model(
        self, model: Model, draft: PartialReply, session: Session, ask: Ask, all_down: bool, *, is_last: bool
    ) -> AssistantMessage:
        retries = compactions = empty = 0
        draft.last_resort = False
        while True:
            try:
                return self._attempt(model, draft, session, ask)
            except ModelError as error:
                happened = self._happened(model, error)
                if error.fault == "overflow" and compactions < MAX_COMPACTIONS:
                    compactions += 1
                    if self._shorten(model, draft, session, happened):
                        continue
                if cause_of(error) is EMPTY and (empty := empty + 1) < MAX_EMPTY_REPLIES:
                    self.agent.tell(f"{happened} Asking again.", session)
                    _add_note(SAY_SOMETHING, draft, session)
                    continue
                retries, allowed = retries + 1, retries_for(error, self.settings)
                waited_before = id(model) in self._outages and not all_down
                if retries > allowed or waited_before:
                    if draft.last_resort or not may_be_an_attachment(error, draft.request):
                        raise
                    draft.last_resort = True
                    continue
                pause = pause_before(retries, error, self.settings, self.chance(), is_last=is_last)
                plan = f"Trying again in {pause:.1f} s ({retries} of {allowed})."
                self.agent.tell(f"{happened} {plan}", session)
                self.wait(pause, session)

    def _attempt(self, model: Model, draft: PartialReply, session: Session, ask: Ask) -> AssistantMessage:
        if session.cancel.is_set():
            raise Cancelled
        reply = ask(draft.next_request(model), session)
        if reply.stop == "cut":
            raise Failure(DROPPED, f"The connection to {self._name(model)} ended early. {DROPPED.fix}")
        endpoint = getattr(model, "endpoint", None)
        is_empty = reply.stop == "end" and not (reply.calls or draft.text.strip())
        if endpoint and is_empty and draft.request.purpose == "chat":  # a side call judges its own reply
            raise Failure(EMPTY, f"{endpoint.origin} {EMPTY.brief}. {EMPTY.fix}")
        if endpoint is None or endpoint.origin in self._complained:
            return reply
        if line := cut_prompts.complaint(draft.sent, reply.usage, endpoint):
            self._complained.add(endpoint.origin)
            self.agent.tell(line, session)
        return reply

    def _shorten(self, model: Model, draft: PartialReply, session: Session, happened: str) -> bool:
        """A side call's messages are its own, and compacting the conversation would not shorten them."""
        if not (self.compact and _is_the_conversation(draft.request, session)):
            return False
        self.agent.tell(f"{happened} Compacting the conversation.", session)
        return self.compact(session, model)  # the wrapper further in then sends the shorter view

    def _prepare_to_go_on(self, draft: PartialReply, session: Session, count: str) -> None:
        if not draft.cut_calls:
            self.agent.tell(f"The reply reached the output limit. Asking for the rest {count}.", session)
            return
        name = portable_name(draft.cut_calls[-1].name)
        self.agent.tell(f"A {name} call reached the output limit. Asking for smaller ones {count}.", session)
        _add_note(CALL_TOO_LONG.format(name=name), draft, session)

    def _in_order(self, request: Request) -> list[Model]:
        """A model that is resting goes to the back, where it is still better than nothing."""
        first = (
            request.model.model if isinstance(request.model, Writer) else request.model or self.agent.model
        )
        models = [first, *(model for model in self.fallbacks if model is not first)]
        now = self.home.now().timestamp()
        resting = {key for key, outage in self._outages.copy().items() if now < outage.until}
        return sorted(models, key=lambda model: id(model) in resting)

    def _note_outage(self, model: Model, error: ModelError) -> None:
        if cause_of(error) not in (TOO_LONG, BAD_REQUEST, EMPTY):  # those tell of one request only
            rest = min(max(self.settings.rest_seconds, error.retry_after or 0), MAX_REST_SECONDS)
            self._outages[id(model)] = Outage(model, self.home.now().timestamp() + rest)

    def _name(self, model: Model) -> str:
        if endpoint := getattr(model, "endpoint", None):
            return str(endpoint.origin)
        numbers = [number for number, other in enumerate(self.fallbacks, 1) if other is model]
        return f"fallback {numbers[0]}" if numbers else "The model"

    def _happened(self, model: Model, error: ModelError) -> str:
        """In our own words: a notice is no place for whatever a server chose to say."""
        status = f" ({error.status})" if error.status else ""
        return f"{self._name(model)} {cause_of(error).brief}{status}."


def _add_note(text: str, draft: PartialReply, session: Session) -> None:
    note = UserMessage(text, "harness")
    if _is_the_conversation(draft.request, session):
        session.add(note)  # later steps need the advice too, and the review needs the evidence
    draft.request = replace(draft.request, messages=(*draft.request.messages, note))


def _is_the_conversation(request: Request, session: Session) -> bool:
    return request.purpose == "chat" and request.messages == tuple(session.messages)


def _together(errors: list[ModelError]) -> ModelError:
    def line(error: ModelError) -> str:
        asked = round(error.retry_after or 0)
        return f"{error} It asked for a wait of {asked:,} s." if asked else str(error)

    first, message = errors[0], "\n".join(map(line, errors))
    return ModelError(first.fault, message, status=first.status, retry_after=first.retry_after)


def install(
    agent: Agent,
    home: Home,
    compact: Compact | None = None,
    *,
    fallbacks: Sequence[Model] | None = None,
    wait: Wait = wait_or_cancel,
    chance: Callable[[], float] = random.random,
) -> Recovery:
    """`fallbacks`, if given, stand in for the ones in config.toml."""
    settings = home.settings(RecoverySettings)
    fallbacks = load_fallbacks(home, settings.fallbacks) if fallbacks is None else fallbacks
    recovery = Recovery(agent, home, settings, fallbacks, compact, wait, chance)
    agent.wrap(ModelStage.RETRY, recovery.around_model)
    if settings.loop_failures:
        loops.install(agent, settings.loop_failures)
    return recovery
