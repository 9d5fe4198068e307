"""A lab's command line. Unlike the chapters, the labs run on the `lamarck` package.

With no arguments a lab runs on a script, and says so. With `--live` it runs on the model you set up in `.env`
(see .env.example) or with `lamarck init`.
"""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path

from lamarck.cli import turns
from lamarck.cli.terminal.output import say, warn
from lamarck.core.agent import Agent
from lamarck.core.errors import LamarckError
from lamarck.core.messages import Model
from lamarck.core.session import Session
from lamarck.demo.stage import Stage
from lamarck.models.remote import RemoteModel, load_model
from lamarck.models.scripted import NOTICE, Script, ScriptedModel
from lamarck.models.settings import NoModel
from lamarck.storage.home import Home

ROOT = Path(__file__).resolve().parents[1]


def live_model() -> RemoteModel:
    return load_model(Home(dotenv=ROOT / ".env"))


def get_model(script: Script, live: bool) -> Model:
    return live_model() if live else ScriptedModel(script)


def run_lab(
    script: Script, build: Callable[[Home, Model], Agent], experiment: Callable[[Stage], None]
) -> None:
    """Its experiment, or with `--chat` a conversation with its agent."""
    parser = argparse.ArgumentParser(description=sys.modules[experiment.__module__].__doc__)
    parser.add_argument("--live", action="store_true", help="use your own model, not the script")
    parser.add_argument("--chat", action="store_true", help="talk to this lab's agent")
    args = parser.parse_args()
    try:
        model = get_model(script, args.live or (args.chat and _has_model()))
        banner = f"Live on {model.endpoint.origin}." if isinstance(model, RemoteModel) else NOTICE
        if args.chat:
            _chat(build, model, banner)
        else:
            say(banner)
            with Stage(model) as stage:
                experiment(stage)
    except LamarckError as error:
        warn(str(error))
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(130)


def _has_model() -> bool:
    try:
        return bool(live_model())
    except NoModel:
        return False


def _chat(build: Callable[[Home, Model], Agent], model: Model, banner: str) -> None:
    """Each lab has a home of its own that lasts, so you can teach, quit and come back."""
    from lamarck.cli.conversation import Conversation

    home = Home(ROOT / "build" / "homes" / Path(sys.argv[0]).stem, dotenv=ROOT / ".env")
    with build(home, model) as agent:
        conversation = Conversation(agent, Session())
        conversation.run(f"{banner} Home: {home.root}")
        with conversation.display.waiting(turns.REVIEWING):
            agent.close()
