"""A conversation in a terminal: read a line, run a turn or a command, repeat."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from lamarck.cli import earlier, edits, mentions, skill_commands, slash, turns
from lamarck.cli.model_switch import ModelSwitch
from lamarck.cli.terminal.completion import Completions
from lamarck.cli.terminal.describe import describe_call
from lamarck.cli.terminal.editor import LineEditor
from lamarck.cli.terminal.late import WAITING, WAKE, LateReports
from lamarck.cli.terminal.offers import Offers
from lamarck.cli.terminal.output import table
from lamarck.cli.terminal.screen import Screen
from lamarck.core.agent import Agent, SlashCommand
from lamarck.core.errors import LamarckError
from lamarck.core.messages import AssistantMessage, UserMessage
from lamarck.core.session import Session
from lamarck.guard.secrets import known_secrets
from lamarck.learning.context import interjections
from lamarck.learning.context.proposals import Proposals
from lamarck.storage.home import Home
from lamarck.storage.text import decode, scrub
from lamarck.storage.transcripts import Transcripts

KEYS = """\
/NAME runs the skill of that name. @PATH adds a file or a folder. Tab completes both.
Enter sends, also during a turn. Alt-Enter, or \\ and Enter, starts a new line.
Esc or Ctrl-C cancels a turn. Ctrl-D leaves.
Ctrl-O accepts the proposal on show, and Ctrl-X refuses it."""


class Conversation:
    def __init__(
        self, agent: Agent, session: Session, *, yes: bool = False, screen: Screen | None = None
    ) -> None:
        self.agent = agent
        self.screen = screen or Screen()
        self.display, self.keyboard, self.note = self.screen.display, self.screen.keyboard, self.screen.note
        self.commands = {
            "help": SlashCommand("list these commands", self._help),
            "new": SlashCommand("start a new conversation", self._new),
            "clear": SlashCommand("the same, on a clear screen", self._clear),
            "history": SlashCommand("show this conversation so far", _history),
            "stream": SlashCommand("turn streaming on or off", self._stream),
            **agent.commands,
            "exit": SlashCommand("leave", _exit),
        }
        self.failed = False  # whether any turn has ended without an answer
        self._yes = yes
        self._home: Home | None = None
        self._models: ModelSwitch | None = None
        self._offers = Offers(agent.mechanism(Proposals), lambda: self.session, self.note)
        completions = Completions(self._completable, lambda: self.session.workspace)
        self._editor = LineEditor(self.keyboard, completions, self._offers) if self.keyboard else None
        self._late = LateReports()
        self._enter(session)
        agent.listeners.extend([self.display, self._late, self._offers])
        mentions.install(agent, lambda: self.session)
        interjections.steer_with(agent, self._steering)

    def keep_in(self, home: Home, models: ModelSwitch) -> None:
        """Add what needs the home: its earlier conversations, its models and its secrets."""
        self._home, self._models = home, models
        Transcripts(home).resume(self.session)
        edits.install(self.agent, lambda: self.session, known_secrets(home.env))
        self.commands["resume"] = SlashCommand(
            "go back to an earlier conversation in this folder", self._resume
        )
        self.commands["model"] = SlashCommand("show the model, or switch it: /model NAME", models.command)

    def run(self, title: str, first: str = "") -> None:
        self.note(title, "bold")
        self.note("/help lists the commands.", "dim")
        self._recap()
        with turns.no_echo() if self.keyboard else nullcontext():
            while self._exchange(first):
                first = ""

    def _exchange(self, given: str) -> bool:
        """Read one message, unless it is `given`, and deal with it. False when it is time to leave."""
        try:
            if self._late.need_a_turn(self.session):
                self._turn(WAKE)
            elif not (text := self._read(given).rstrip()):
                if decided := self._offers.settle():
                    self.note(f"✦ {decided}", "green")
                return True
            elif not (command := slash.split(text)):
                self._turn(text.strip())
            elif command[0] not in self.commands and skill_commands.hand_over(self.agent, text, self.session):
                self._turn(text)
            else:
                self._command(*command)
        except EOFError:
            return False
        except KeyboardInterrupt:
            if not self.keyboard:
                raise
            self.keyboard.take_back()
            self.note("Ctrl-D or /exit leaves.", "dim")
        except LamarckError as error:
            self.failed = True
            self.note(str(error), "red")
        self.note("")
        return True

    def _read(self, given: str) -> str:
        """Nothing, if a late report or a decision on a proposal comes first."""
        if self.keyboard and (given or self.keyboard.sent):
            self.display.said(given := given or self._sent_lines() or self.keyboard.sent.popleft())
        if given:
            return given
        if self._editor:
            return self._editor.read(self._late.arrived if self._late.expected() else None)
        if line := sys.stdin.buffer.readline() if sys.stdin else b"":
            return scrub(decode(line, "Standard input").plain)
        if not self._late.expected():
            raise EOFError
        with self.display.waiting(WAITING):
            self._late.wait()
        return ""

    def _sent_lines(self) -> str:
        """What was sent while the agent was busy, as one message, up to a line that must stand alone."""
        lines = []
        while self.keyboard and (sent := self.keyboard.sent):
            if slash.split(sent[0]) or interjections.needs_its_own_turn(sent[0]):
                break
            lines.append(sent.popleft())
        return "\n".join(lines)

    def _steering(self, session: Session) -> list[UserMessage]:
        if session is not self.session or not (self.keyboard and self.keyboard.sent):
            return []
        if interjections.is_off_the_record(session) or not (text := self._sent_lines().strip()):
            return []
        self.display.said(text)
        return [*mentions.read(self.agent, text, session), UserMessage(text)]

    def _turn(self, text: str | UserMessage) -> None:
        with self.screen.listening():
            result = turns.run_turn(self.agent, text, self.session)
        self.display.check()
        if result.stop == "cancelled":
            self._cancelled()
        if result.stop != "end":
            self.failed = True
            self.note(turns.UNFINISHED[result.stop], "yellow")
        elif not result.text.strip():
            self.note(turns.EMPTY, "yellow")

    def _cancelled(self) -> None:
        if not self.keyboard:
            raise KeyboardInterrupt  # the rest of the script must not run
        self.keyboard.take_back()  # nor may what was waiting start another turn

    def _command(self, typed: str, argument: str) -> None:
        name = slash.find(typed, self.commands, skill_commands.skills(self.agent))
        command, self.display.last_answer = self.commands[name], ""
        with self._as_a_turn() if name in self.agent.commands else nullcontext():
            output = command.run(slash.argument_for(command, argument), self.session)
            if output and output != self.display.last_answer:  # that turn's answer has been shown
                self.screen.show(output)

    @contextmanager
    def _as_a_turn(self) -> Iterator[None]:
        """A mechanism's command may run a turn, which is steered and cancelled like any other."""
        spans = self.session.spans
        with (
            self.screen.listening(),
            turns.cancellable(self.session, lambda: bool(spans) and spans[0].purpose == "chat") as pressed,
        ):
            yield
        if pressed.is_set():
            self.session.cancel.clear()
            self.session.inbox.put(turns.CANCELLED)
            self._cancelled()

    def _completable(self) -> dict[str, str]:
        own = {name: command.help for name, command in self.commands.items()}
        skills = skill_commands.skills(self.agent).values()
        return own | {skill.name: skill.description for skill in skills if skill.name not in own}

    def _enter(self, session: Session) -> None:
        self.session = session
        session.approver = turns.approver(
            self.screen.console, session, yes=self._yes, display=self.display, keyboard=self.keyboard
        )

    def _move_to(self, session: Session) -> str:
        """Returns a line on how to come back, if there is anything to come back to."""
        left = self.session
        if self._models:
            self._models.follow(session)
        with self.agent.span("agent", left, "end"):  # so that listeners know the last one is over
            self._enter(session)
        return f"The last one is kept: {earlier.way_back(left)}" if left.messages else ""

    def _recap(self) -> None:
        if not (self._home and self.session.messages):
            return
        self.note(f"Resumed after {len(self.session.messages):,} messages{self._on_model()}.", "dim")
        said, answer = earlier.last_exchange(self._home, self.session.id)
        if said and self.keyboard:
            self.display.said(said)
            self.display.answer(answer)
            self.note("")

    def _help(self, argument: str, session: Session) -> str:
        rows = [{"name": f"/{name}", "help": command.help} for name, command in self.commands.items()]
        return f"{table(rows, ['name', 'help'])}\n\n{KEYS}"

    def _new(self, argument: str, session: Session) -> str:
        model, kept = self.agent.model, self._move_to(Session(workspace=session.workspace))
        back = self._on_model() if self.agent.model is not model else ""
        return f"A new conversation{back}. It starts from what has been learned so far.\n{kept}".rstrip()

    def _on_model(self) -> str:
        return f", on {self._models.current.endpoint.origin}" if self._models else ""

    def _clear(self, argument: str, session: Session) -> str:
        self.screen.console.clear()
        return self._new(argument, session)

    def _resume(self, argument: str, session: Session) -> str:
        assert self._home
        if chosen := earlier.choose(self._home, argument.strip(), session, can_ask=bool(self.keyboard)):
            Transcripts(self._home).resume(resumed := Session(id=chosen, workspace=session.workspace))
            if kept := self._move_to(resumed):
                self.note(kept, "dim")
            self._recap()
        return ""

    def _stream(self, argument: str, session: Session) -> str:
        self.display.stream = {"on": True, "off": False}.get(argument.lower(), not self.display.stream)
        return f"Streaming is {'on' if self.display.stream else 'off'}."


def _history(argument: str, session: Session) -> str:
    lines = []
    for message in session.messages:
        if isinstance(message, UserMessage) and message.source == "human":
            lines.append(f"you: {message.text}")
        elif isinstance(message, AssistantMessage):
            lines += [f"lamarck: {message.text}"] if message.text else []
            lines += [f"  ● {describe_call(call)}" for call in message.calls]
    return "\n".join(lines) or "Nothing has been said yet."


def _exit(argument: str, session: Session) -> str:
    raise EOFError
