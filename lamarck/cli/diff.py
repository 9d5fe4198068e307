"""`lamarck diff`: what a turn changed in the workspace."""

import argparse

from lamarck.cli.app import App
from lamarck.cli.output import say
from lamarck.cli.undo import add_turn, checkpoints_of


def configure(parser: argparse.ArgumentParser) -> None:
    add_turn(parser)
    parser.set_defaults(action=diff)


def diff(app: App) -> None:
    say(checkpoints_of(app).diff(app.args.turn))
