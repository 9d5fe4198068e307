"""Apply the checks before an answer is shown, a command is run or a file is written.

A violation goes back to the model once. If it does it again, an answer is delivered with a warning, since the
check may be what is wrong; an action stays refused and the turn ends, since an action cannot be taken back.

A rejected answer never enters the conversation. Only the reminder does, so the history still only grows, and
no crash can leave the rejected words as the last thing said. Lines that were streamed before the violation
stay: the second answer begins with them, so what was shown and what is stored are the same.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace

from pydantic import Field

from lamarck.core.agent import Agent, SlashCommand
from lamarck.core.errors import LamarckError, ModelError, Refused, StopRun
from lamarck.core.messages import AssistantMessage, Request, ToolCall, ToolResult, UserMessage
from lamarck.core.session import Session, span_id, started_by
from lamarck.core.stages import ModelStage, ToolStage
from lamarck.learning.checks.checks import Check, CheckedRule, Rules, TooSlow
from lamarck.learning.checks.outputs import ModelOutput, answer_in, outputs_of
from lamarck.learning.checks.questions import asks_for_exception
from lamarck.learning.checks.streaming import HeldAnswer, HeldModel
from lamarck.learning.journal.journal import Entry
from lamarck.learning.journal.remarks import Remarks
from lamarck.learning.review.evidence import own_words
from lamarck.learning.review.memory_writer import MemoryWriter
from lamarck.learning.review.review import Review
from lamarck.models.recovery.drafts import new_part
from lamarck.storage.changes import Change, read_if_there
from lamarck.storage.config import Settings
from lamarck.storage.transcripts import Stored

MAX_REPEATED_CHARS = 600
# A small model that is only reminded says "Understood". So the request is put to it again, with the rule.
ANSWER_AGAIN = "[Your answer broke the user's rule and was not sent. Answer again, with no apology.]"
ALREADY_SHOWN = "[The user has seen its first lines, so begin with exactly these:]\n{lines}"
BREAKS_A_RULE = "Not done: it breaks the user's rule"
STOPPED = (
    "Stopped: the model twice tried to break your rule {rules}, and neither call ran. "
    "For an exception, ask for it by name. If the check is wrong: /checks drop {entry}"
)

Ask = Callable[[Request, Session], AssistantMessage]


class CheckSettings(Settings):
    table = "checks"
    enabled: bool = Field(True, description="Turn corrections into checks, and apply them.")
    suggest: bool = Field(True, description="Write new checks. If false, only existing ones apply.")


@dataclass
class Violations:
    """What has been sent back in one run."""

    run: str = ""
    first: dict[int, str] = field(default_factory=dict)  # a rule's entry -> the reply that first broke it
    reminded: bool = False  # of an answer
    lifted: dict[int, bool] = field(default_factory=dict)  # a rule's entry -> did the request set it aside?


@dataclass
class Writing:
    answer: HeldAnswer | None = None  # the one being written, while a check on answers is in force


class Enforcer:
    def __init__(self, agent: Agent, memory_writer: MemoryWriter) -> None:
        self.agent, self.memory_writer = agent, memory_writer
        self.rules = Rules(memory_writer.memory)

    def around_model(self, request: Request, session: Session, ask: Ask) -> AssistantMessage:
        if request.purpose != "chat" or request.schema:
            return ask(request, session)
        # What a subagent or a scheduled job says is not an answer to a person.
        if started_by(session) or not (checks := self._on_answers(session)):
            return ask(request, session)
        session.state(Writing).answer = held = HeldAnswer(checks, self._request(session))
        try:
            reply = self._checked_reply(request, session, ask, held)
        finally:
            session.state(Writing).answer = None
        if rest := reply.text.removeprefix(held.shown):
            with self.agent.span("message", session) as span:
                span.message = AssistantMessage(reply.text, stop=reply.stop)
                span.update(rest)
        return reply

    def _checked_reply(
        self, request: Request, session: Session, ask: Ask, held: HeldAnswer
    ) -> AssistantMessage:
        reply = ask(request, session)
        strikes = self._strikes_in(session)
        broken = self._violations(answer_in(reply), session)
        if broken and not strikes.reminded:
            strikes.reminded = held.is_stopped = True
            self._record(broken, "caught", "Asking again, as the answer broke {}", session)
            session.add(UserMessage(self._reminder(broken, held.shown, session), "harness"))
            reply = _after(held.shown, ask(replace(request, messages=tuple(session.messages)), session))
            broken = self._violations(answer_in(reply), session)
        self._record(broken, "broken", "This answer still breaks {}", session)
        return reply

    def hold_back(self, request: Request, session: Session, ask: Ask) -> AssistantMessage:
        """Inside the retries, so that it also holds a fallback model's words."""
        if request.purpose == "chat" and (held := session.state(Writing).answer):
            request = replace(request, model=HeldModel(request.model or self.agent.model, held))
        return ask(request, session)

    def around_tool(
        self, call: ToolCall, session: Session, run: Callable[[ToolCall, Session], ToolResult]
    ) -> ToolResult:
        if not (broken := self._violations(outputs_of(call), session)):
            return run(call, session)
        strikes, reply = self._strikes_in(session), span_id(session, "turn")
        # Replies are counted, not calls: the model must have seen a refusal to be blamed for ignoring it.
        if again := [rule for rule in broken if strikes.first.setdefault(rule.entry, reply) != reply]:
            self._record(again, "broken", "", session)
            reason = STOPPED.format(rules=_quoted(again), entry=again[0].entry)
            raise StopRun(f"{BREAKS_A_RULE} {_quoted(again)} again.", reason)
        self._record(broken, "caught", f"Refused a call of {call.name} that breaks {{}}", session)
        raise Refused(f"{BREAKS_A_RULE} {_quoted(broken)}. Do it the way they asked. You have one more try.")

    def _violations(self, outputs: list[ModelOutput], session: Session) -> list[CheckedRule]:
        """The rules that `outputs` break. Those that apply and are obeyed are counted as kept."""
        if not outputs or not (rules := self.rules.in_force(session)):
            return []
        request, broken = self._request(session), []
        for rule in rules:
            try:
                flagged = [c.flags(one) for c in rule.checks for one in outputs if c.covers(one, request)]
            except TooSlow as error:
                self.agent.tell(f"Not checked: {error}. /checks drop {rule.entry} removes it.", session)
                continue
            if flagged and not any(flagged):
                self._record([rule], "kept", "", session)
            elif flagged and not self._is_lifted(rule, request, session):
                broken.append(rule)
        return broken

    def _is_lifted(self, rule: CheckedRule, request: str, session: Session) -> bool:
        """Did the person ask for an exception? The model is asked once, and only after a violation."""
        lifted = self._strikes_in(session).lifted
        if rule.entry not in lifted:
            lifted[rule.entry] = False
            if said := own_words(self.memory_writer.masked(request)).strip():
                with suppress(ModelError):  # with no answer, the rule stands
                    lifted[rule.entry] = asks_for_exception(self.agent, session, rule.note, said)
            if lifted[rule.entry]:
                self.agent.tell(
                    f"Your request sets aside your rule {_quoted([rule])} for this turn.", session
                )
        return lifted[rule.entry]

    def _on_answers(self, session: Session) -> list[Check]:
        checks = (check for rule in self.rules.in_force(session) for check in rule.checks)
        found = [check for check in checks if check.where in ("answer", "prose")]
        return found if found and self._request(session) else []

    def _request(self, session: Session) -> str:
        """What the person asked in this turn, if one did. A subagent cannot grant itself an exception."""
        transcripts = self.memory_writer.transcripts
        asked = transcripts.human_messages(started_by(session) or session.id, 1)
        return asked[0].message.text if asked else ""

    def _reminder(self, broken: list[CheckedRule], shown: str, session: Session) -> str:
        lines, last = [ANSWER_AGAIN], session.messages[-1]
        # After tool calls the request is not repeated, or they would be too.
        if isinstance(last, UserMessage) and last.source == "human" and len(last.text) <= MAX_REPEATED_CHARS:
            lines.append(last.text)
        if shown:
            lines.append(ALREADY_SHOWN.format(lines=shown))
        return "\n".join([*lines, *(rule.words for rule in broken)])

    def _record(self, rules: list[CheckedRule], outcome: str, notice: str, session: Session) -> None:
        for rule in rules:
            Remarks(self.memory_writer.home.db).count(rule.entry, outcome)
            if notice:
                line = notice.format(f"your rule {_quoted([rule])}")
                self.agent.tell(f"{line} [lamarck learned show {rule.entry}]", session)

    def _strikes_in(self, session: Session) -> Violations:
        strikes, run = session.state(Violations), span_id(session, "agent")
        if strikes.run != run:
            strikes.run, strikes.first, strikes.reminded, strikes.lifted = run, {}, False, {}
        return strikes

    def command(self, argument: str, session: Session) -> str:
        rules = {str(rule.entry): rule for rule in self.rules.in_force(session)}
        match argument.split():
            case []:
                return "\n".join(map(self._line, rules.values())) or "No rule has a check yet."
            case ["drop", number] if rule := rules.get(number):
                entry = Entry(
                    actor="user", action="forget", layer="check", text=rule.note.text, reason="You asked."
                )
                change = Change(rule.path, read_if_there(rule.path), None)
                dropped = self.memory_writer.journal.record(entry, [change])
                return f"{dropped.line()}\nThe rule itself stays in memory."
        raise LamarckError("Try /checks, or /checks drop and a number from that list.")

    def _line(self, rule: CheckedRule) -> str:
        counts = Remarks(self.memory_writer.home.db).on(rule.entry)
        score = ", ".join(f"{name} {counts.get(name, 0)}" for name in ("kept", "caught", "broken"))
        return f"{rule.entry}  {rule.note.text[:120]} ({score})"


def _after(shown: str, reply: AssistantMessage) -> AssistantMessage:
    """The reply, made to begin with what has been shown."""
    if reply.calls or reply.text.startswith(shown):
        return reply
    rest = new_part(shown, reply.text)
    return replace(reply, text=shown + rest, state=None)  # the provider's own copy has the other text


def _quoted(rules: list[CheckedRule]) -> str:
    return " and ".join(f'"{rule.words}"' for rule in rules)


def install(review: Review) -> None:
    agent = review.agent
    settings = review.memory_writer.home.settings(CheckSettings)
    if not settings.enabled:
        return

    def write_checks(turn: list[Stored], session: Session) -> Iterator[Entry]:
        from lamarck.learning.checks.check_writer import CheckWriter  # not needed before a review

        return CheckWriter(review).from_turn(turn, session)

    enforcer = Enforcer(agent, review.memory_writer)
    if settings.suggest:
        review.finders.append(write_checks)
    agent.wrap(ModelStage.CHECK, enforcer.around_model)
    agent.wrap(ModelStage.WIRE, enforcer.hold_back)
    agent.wrap(ToolStage.POLICY, enforcer.around_tool)  # before the gate: nobody is asked about a violation
    agent.commands["checks"] = SlashCommand("list the rules that are checked; or drop N", enforcer.command)
