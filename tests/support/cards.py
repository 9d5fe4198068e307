"""A worker whose model does as the test says."""

import threading

import pytest

from lamarck.core.messages import ToolResult, UserMessage
from lamarck.models.scripted import ScriptedModel, call
from lamarck.storage.home import Home
from lamarck.teamwork.kanban.card_task import AgentTask
from lamarck.teamwork.kanban.card_tools import open_board
from lamarck.teamwork.kanban.leases import LeaseLimits, Leases
from tests.support.harness import calls_then, with_reviewer
from tests.support.rig import assembled


@pytest.fixture(name="leases")
def leases_fixture(home):
    board = open_board(home)
    yield Leases(board, LeaseLimits())
    board.close()


def build(home, script):
    parts = assembled(home, ScriptedModel(with_reviewer(script)))
    return parts.agent


class Hand:
    """Does cards in this process, with a model that makes the calls it is given."""

    def __init__(self, home, leases):
        self.home, self.leases = home, leases

    def do(self, card, *calls, answer="Done.", **options):
        def script(request):
            if request.purpose == "commit":
                return {"subject": "Do the card", "body": ""}
            self.told = [m for m in request.messages if isinstance(m, UserMessage)]
            self.results = [m for m in request.messages if isinstance(m, ToolResult)]
            return calls_then(*calls, answer=answer)(request)

        def open_agent(profile):
            home = Home(self.home.root)
            return home, build(home, script)

        task = AgentTask(open_agent, **options)
        outcome = task(self.leases.board, card, threading.Event())
        self.leases.finish(card, outcome)
        return outcome


@pytest.fixture(name="hand")
def hand_fixture(home, leases):
    return Hand(home, leases)


def write(path, content="text"):
    return call("write_file", path=path, content=content)
