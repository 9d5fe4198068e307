"""What `chat` and `ask` share: their options, asking for approval, and Ctrl-C."""

import argparse
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from threading import Event

from rich.console import Console
from rich.text import Text

from lamarck.cli.app import App, positive, stdin_is_terminal
from lamarck.cli.terminal.output import safe, warn
from lamarck.core.agent import Agent, Result
from lamarck.core.errors import Cancelled
from lamarck.core.gate import always_yes, read_only
from lamarck.core.messages import Model, UserMessage
from lamarck.core.session import Approval, Lasting, Session
from lamarck.core.toolbox import NO_TOOLS
from lamarck.learning.context.interjections import declined_with
from lamarck.models.remote import RemoteModel, load_model
from lamarck.storage.text import scrub

UNFINISHED = {
    "length": "The answer stopped at the output limit. Ask it to go on, or raise model.max_output_tokens.",
    "cut": "The answer is unfinished. Try again.",
    "refusal": "The model refused to answer.",
    "max_steps": "Stopped at the limit of steps, before an answer. Ask it to go on, or raise --max-steps.",
    "cancelled": "Cancelled.",
}
EMPTY = "The model ended its turn without a word."
REVIEWING = "Checking for lessons to keep. Ctrl-C leaves that for next time."
CANCELLED = UserMessage("[The user cancelled that turn. Do not carry on with it unless asked.]", "harness")
LASTING: dict[str, Lasting] = {
    "c": "conversation",
    "conversation": "conversation",
    "a": "always",
    "always": "always",
}
OR_WORDS = "  Or say no by typing what to do instead."
DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--session", metavar="ID", help="start or resume the conversation with this id")
    parser.add_argument("--yes", action="store_true", help="approve whatever would be asked")
    parser.add_argument("--safe", action="store_true", help="allow only tools that read")
    parser.add_argument("--no-tools", action="store_true", help="offer the model no tools")
    parser.add_argument("--no-stream", action="store_true", help="show the answer only when it is whole")
    parser.add_argument("--max-steps", type=positive, metavar="N", help="model calls for one message (50)")


def configured_model(app: App) -> RemoteModel:
    if problem := app.unread_config():  # first, since it may be why there is no model
        warn(f"warning: {problem}")
    return load_model(app.home)


def build_agent(app: App, model: Model, session: Session) -> Agent:
    agent = app.assembly().build(app.home, model)
    agent.max_steps = app.args.max_steps or agent.max_steps
    if app.args.safe:
        agent.limits.append(read_only)  # what the usual gate forbids stays forbidden
    if app.args.no_tools:
        agent.tools.restrict(NO_TOOLS)
    with ExitStack() as on_failure:
        on_failure.callback(agent.close)
        for mode in app.args.modes:
            import_module(f"lamarck.cli.commands.{mode}").prepare(app, agent, session)
        on_failure.pop_all()
    return agent


def approver(
    console: Console, session: Session | None = None, *, yes: bool = False
) -> Callable[[Approval], bool] | None:
    """None when there is nobody to ask. Words typed in place of an answer go to `session`."""

    def ask(approval: Approval) -> bool:
        is_diff = approval.preview.startswith("--- ")
        for line in safe(approval.preview).rstrip("\n").split("\n"):
            style = DIFF_STYLES.get(line[:1], "") if is_diff else "bold"
            console.print(Text.assemble(("  │ ", "dim"), (line, style)), soft_wrap=True)
        if approval.reason and not is_diff:
            console.print(Text(f"  {safe(approval.reason)}.", "dim"), soft_wrap=True)
        if approval.remember:
            more = f"  c: this conversation, a: always ({safe(approval.covers)})"
            console.print(Text(more, "dim"), soft_wrap=True)
        for choice in approval.choices:
            console.print(Text(f"  {choice.word[0]}: {safe(choice.meaning)}", "dim"), soft_wrap=True)
        if session:
            console.print(Text(OR_WORDS, "dim"))
        _drop_typeahead()
        try:
            with _on_signal(signal.SIGINT, signal.default_int_handler), echo(True):
                console.print(Text(f"  Allow {safe(approval.tool)}? [y/N] ", "yellow"), end="")
                typed = scrub(input()).strip()
        except (KeyboardInterrupt, EOFError):
            console.print()
            raise Cancelled from None
        answer = typed.lower().rstrip(".!")
        if approval.remember and answer in LASTING:
            approval.remember(LASTING[answer])
            return True
        for choice in approval.choices:
            if answer in (choice.word, choice.word[0]):
                choice.take()
                return True
        if session and len(answer) > 1 and answer not in ("yes", "no", *LASTING):
            raise declined_with(typed, session)
        return answer in ("y", "yes")

    if yes:
        return always_yes
    return ask if stdin_is_terminal() and console.is_terminal else None


def run_turn(agent: Agent, text: str | UserMessage, session: Session) -> Result:
    with cancellable(session):
        result = agent.run(text, session)
    if result.stop == "cancelled":
        session.inbox.put(CANCELLED)  # or the model sees a request it has yet to answer
    return result


@contextmanager
def cancellable(session: Session, is_running: Callable[[], bool] = lambda: True) -> Iterator[Event]:
    """Ctrl-C sets the cancel flag, so the run stops where it is safe to. A second one stops it at once."""
    pressed = Event()  # the flag itself is cleared when the run ends

    def cancel(*_: object) -> None:
        if session.cancel.is_set() or not is_running():
            raise KeyboardInterrupt
        pressed.set()
        session.cancel.set()

    def leave(number: int, _: object) -> None:
        raise SystemExit(128 + number)  # by unwinding, so that a running command does not outlive us

    with ExitStack() as handlers:
        handlers.enter_context(_on_signal(signal.SIGINT, cancel))
        for number in signal.Signals:
            if number.name in ("SIGTERM", "SIGHUP") and signal.getsignal(number) == signal.SIG_DFL:
                handlers.enter_context(_on_signal(number, leave))
        yield pressed


@contextmanager
def _on_signal(number: signal.Signals, handler: Callable[..., object]) -> Iterator[None]:
    previous = signal.signal(number, handler)
    try:
        yield
    finally:
        signal.signal(number, previous)


@contextmanager
def echo(on: bool) -> Iterator[None]:
    """Whether the terminal shows keys as they are pressed. Shown mid-answer, they would tear the drawing."""
    with ExitStack() as restore:
        if sys.platform != "win32":
            import termios

            before = termios.tcgetattr(sys.stdin)
            modes = before[3] | termios.ECHO if on else before[3] & ~termios.ECHO
            termios.tcsetattr(sys.stdin, termios.TCSANOW, [*before[:3], modes, *before[4:]])
            restore.enter_context(suppress(termios.error))  # the window may have been closed by then
            restore.callback(termios.tcsetattr, sys.stdin, termios.TCSANOW, before)
        yield


def _drop_typeahead() -> None:
    """A "y" typed before the question appeared is not an answer to it."""
    if sys.platform != "win32":
        import termios

        with suppress(termios.error):
            termios.tcflush(sys.stdin, termios.TCIFLUSH)
