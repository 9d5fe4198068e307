"""`lamarck chat`: open the keyboard, build the agent, and hold a conversation."""

import argparse
import threading
from contextlib import ExitStack, suppress

from lamarck.cli import turns
from lamarck.cli.app import App
from lamarck.cli.terminal.screen import Screen


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("text", nargs="*", metavar="TEXT", help="the first message")
    turns.add_options(parser)
    parser.add_argument(
        "--resume",
        "-r",
        nargs="?",
        const="",
        metavar="ID",
        help="pick a conversation in this folder to resume",
    )
    parser.set_defaults(action=chat)


def chat(app: App) -> int:
    screen = Screen(app.home.root / "prompt_history")
    if app.args.resume is not None:
        app.args.session, app.args.latest = _picked(app, screen), False
    if app.args.text and not screen.keyboard:  # in `git diff | lamarck "review this"`, the pipe holds data
        from lamarck.cli.commands.ask import ask

        app.args.action, app.args.json = ask, False
        return ask(app)
    screen.hint, screen.display.stream = app.home.hint, not app.args.no_stream
    with ExitStack() as opened:
        with screen.listening("starting…"):  # the first message can be typed while all of this is imported
            from lamarck.cli.conversation import Conversation
            from lamarck.cli.earlier import way_back

            model = turns.configured_model(app)
            session = turns.first_session(app)
            agent = opened.enter_context(turns.build_agent(app, model, session))
            models = turns.choose_model(app, agent, model, session)
            conversation = Conversation(agent, session, yes=app.args.yes, screen=screen)
            conversation.keep_in(app.home, models)
        threading.Thread(target=models.current.warm_up, daemon=True).start()
        name = f"Lamarck ({app.home.profile})" if app.home.profile else "Lamarck"
        title = f"{name} · {models.current.endpoint.origin} · {session.workspace}"
        conversation.run(title, " ".join(app.args.text).strip())
        # `agent.cleanup` is told of a Ctrl-C that comes just before the wait, so that it does not begin one.
        with suppress(KeyboardInterrupt), agent.cleanup, screen.display.waiting(turns.REVIEWING):
            agent.close()
    if conversation.session.messages:
        screen.note(f"To carry on: {way_back(conversation.session)}", "dim")
    return 1 if conversation.failed and not screen.keyboard else 0  # a script cannot read the screen


def _picked(app: App, screen: Screen) -> str:
    from lamarck.cli import earlier

    if chosen := earlier.choose(app.home, app.args.resume, app.session(), can_ask=bool(screen.keyboard)):
        return chosen
    raise KeyboardInterrupt
