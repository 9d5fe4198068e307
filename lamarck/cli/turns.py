"""What `chat` and `ask` share: their options, their agent, who is asked for approval, and Ctrl-C.

The imports inside functions are those that a conversation's first prompt should not wait for.
"""

import argparse
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from importlib import import_module
from threading import Event
from typing import TYPE_CHECKING

from rich.console import Console

from lamarck.cli.app import App, positive, stdin_is_terminal
from lamarck.cli.terminal.output import warn
from lamarck.core.agent import Agent, Result
from lamarck.core.gate import always_yes, read_only
from lamarck.core.messages import Model, UserMessage
from lamarck.core.session import Approval, Session
from lamarck.core.toolbox import NO_TOOLS

if TYPE_CHECKING:
    from lamarck.cli.model_switch import ModelSwitch
    from lamarck.cli.terminal.display import Display
    from lamarck.cli.terminal.keyboard import Keyboard
    from lamarck.models.remote import RemoteModel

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


def add_options(parser: argparse.ArgumentParser) -> None:
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--session", metavar="ID", help="start or resume the conversation with this id")
    which.add_argument(
        "--continue", "-c", dest="latest", action="store_true", help="resume the latest one in this folder"
    )
    parser.add_argument("--model", metavar="NAME", help="ID or PROVIDER/ID, for this conversation only")
    parser.add_argument("--yes", "-y", action="store_true", help="approve whatever would be asked")
    parser.add_argument("--safe", action="store_true", help="allow only tools that read")
    parser.add_argument("--no-tools", action="store_true", help="offer the model no tools")
    parser.add_argument("--no-stream", action="store_true", help="show the answer only when it is whole")
    parser.add_argument("--max-steps", type=positive, metavar="N", help="model calls for one message (50)")


def configured_model(app: App) -> "RemoteModel":
    from lamarck.models.remote import load_model

    if problem := app.unread_config():  # first, since it may be why there is no model
        warn(f"warning: {problem}")
    return load_model(app.home)


def build_agent(app: App, model: Model, session: Session) -> Agent:
    agent = app.assembly().build(app.home, model)
    agent.max_steps = app.args.max_steps or agent.max_steps
    if app.args.safe:
        from lamarck.tools.mcp.servers import Servers

        agent.limits.append(read_only)  # what the usual gate forbids stays forbidden
        if servers := agent.mechanisms.get(Servers):
            servers.keep_only_believed()
    if app.args.no_tools:
        agent.tools.restrict(NO_TOOLS)
    with ExitStack() as on_failure:
        on_failure.callback(agent.close)
        for mode in app.args.modes:
            import_module(f"lamarck.cli.commands.{mode}").prepare(app, agent, session)
        on_failure.pop_all()
    return agent


def first_session(app: App) -> Session:
    session = app.session(app.args.session)
    if app.args.latest:
        from lamarck.cli import earlier

        session.id = earlier.latest(app.home, session.workspace, in_a_worktree="worktree" in app.args.modes)
    return session


def choose_model(app: App, agent: Agent, configured: "RemoteModel", session: Session) -> "ModelSwitch":
    from lamarck.cli.model_switch import ModelSwitch

    models = ModelSwitch(agent, app.home, configured)
    if app.args.model:
        models.switch(app.args.model, session)
    else:
        models.follow(session)
    return models


def approver(
    console: Console,
    session: Session | None = None,
    *,
    yes: bool = False,
    display: "Display | None" = None,
    keyboard: "Keyboard | None" = None,
) -> Callable[[Approval], bool] | None:
    """None when there is nobody to ask. Words typed in place of an answer go to `session`."""
    if yes:
        return always_yes
    if not (stdin_is_terminal() and console.is_terminal):
        return None
    from lamarck.cli.terminal import questions

    return partial(questions.ask, console, session, display, keyboard)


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
def no_echo() -> Iterator[None]:
    """A key pressed between two editors must wait unseen: echoed, it would tear the drawing."""
    with ExitStack() as restore:
        if sys.platform != "win32":
            import termios

            before = termios.tcgetattr(sys.stdin)
            modes = before[3] & ~termios.ECHO
            termios.tcsetattr(sys.stdin, termios.TCSANOW, [*before[:3], modes, *before[4:]])
            restore.enter_context(suppress(termios.error))  # the window may have been closed by then
            restore.callback(termios.tcsetattr, sys.stdin, termios.TCSANOW, before)
        yield
