"""`lamarck demo`: the installed agent, in a temporary home, with a script in place of the model."""

import argparse
import shlex
import shutil
import sys
from datetime import datetime
from pathlib import Path

from lamarck.cli.app import App
from lamarck.cli.terminal.output import say
from lamarck.core.messages import Request, UserMessage
from lamarck.demo import tour_at_work, tour_on_call
from lamarck.demo.stage import Stage
from lamarck.demo.tour import Tour, script, with_usage
from lamarck.models.scripted import NOTICE, Line, ScriptedModel, last_said


def configure(parser: argparse.ArgumentParser) -> None:
    # The board's scene starts its worker this way, and tells it what time it is in the story.
    parser.add_argument("--worker", type=datetime.fromisoformat, help=argparse.SUPPRESS)
    parser.set_defaults(action=demo)


def demo(app: App) -> None:
    if app.args.worker:
        tour_at_work.be_a_worker(app, ScriptedModel(words))
    say(f"{NOTICE} Your own home folder is not touched.")
    with Stage(ScriptedModel(words)) as stage:
        tour = Tour(stage, app.assembly().build)
        tour.correction()
        tour.restart()
        tour.skill()
        tour.long_conversation()
        tour.outage()
        for scene in (*tour_on_call.SCENES, *tour_at_work.SCENES):
            scene(tour)
        tour.curation()
        tour.bill()
        tour.undo()
    say(f"\n{closing_hint(Path(sys.argv[0]))}")


def closing_hint(program: Path) -> str:
    """`make demo` runs the program from a virtual environment that is not active."""
    activate, on_path = program.with_name("activate"), shutil.which("lamarck")
    inactive = activate.is_file() and not (on_path and program.samefile(on_path))
    first = f"`source {shlex.quote(str(activate))}`, then " if inactive else ""
    return f"To do this with a real model, run {first}`lamarck init`, then `lamarck`."


def words(request: Request) -> Line:
    if request.purpose == "chat" and tour_on_call.CHORE in request.messages[-1].text:
        # A job's or a card's prompt comes from the harness, and the tour's script listens only to people.
        return script(Request(request.system, (UserMessage(tour_on_call.CHORE),)))
    if request.purpose == "chat" and (scene := tour_at_work.WORDS.get(last_said(request))):
        return with_usage(scene, request)
    if request.purpose == "commit":
        return with_usage(tour_at_work.commit_message, request)
    if any(tool.name == "submit" for tool in request.tools):
        return with_usage(tour_at_work.subagent, request)
    return with_usage(tour_at_work.outline, request) if request.purpose == "plan" else script(request)
