"""Exercises for chapter 23. Write the two functions, then run this file. It says what is still wrong."""

import sqlite3
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from unittest.mock import patch

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import llm
import terminal
from s16_agent_teams.agent_teams import prepare
from s23_kanban import kanban, stand_in
from s23_kanban.kanban import Card

MAX_RENEWALS = 3


def claim(home: Path) -> Card | None:
    """Take the oldest ready card that waits for no unfinished card. Return it as it is after the claim.

    It becomes 'running', with the next attempt number and a lease of `kanban.LEASE_SECONDS`. Use
    `kanban.sql`. Another dispatcher may claim a card between any two of your statements.
    """
    raise NotImplementedError("claim")


def heartbeat(home: Path, card: Card, ended: threading.Event) -> None:
    """Renew the lease with `kanban.renew` every third of `kanban.LEASE_SECONDS`, until `ended` is set.

    If the work still goes on after MAX_RENEWALS renewals, give the card back with `kanban.fail`.
    """
    raise NotImplementedError("heartbeat")


def write_the_claim(stage: terminal.Stage) -> Iterator[str]:
    """Write the claim"""
    rivals: list[Card | None] = []

    class Interrupted(sqlite3.Connection):
        """After your first statement, another dispatcher claims a card."""

        def close(self) -> None:
            super().close()
            if not rivals:
                rivals.append(None)
                rivals[0] = kanban.claim(stage.home)

    prepare(stage.home, stage.workspace)
    with stage.start(kanban.build) as agent:
        stage.say(agent, kanban.SUGGESTIONS[0])
        with patch.object(sqlite3, "connect", partial(sqlite3.connect, factory=Interrupted)):
            holders = [card for card in (claim(stage.home), *rivals) if card]
        if (taken := [card.id for card in holders]) != [1]:
            yield f"Two dispatchers claimed at once, and got the cards {taken}. Only one should get card 1."
            return
        if kanban.reclaim(stage.home):
            yield "The lease had run out as soon as the card was claimed."
        if claim(stage.home):
            yield "Card 1 is running, and card 2 waits for it, so there was nothing to claim."
        kanban.skip_one_lease(stage.home)
        kanban.reclaim(stage.home)
        for _ in range(2):
            if card := claim(stage.home):
                if kanban.finish(stage.home, holders[0], "Too late."):
                    yield "A worker that had lost its card could still finish it. Raise the attempt number."
                kanban.work(kanban.build, stage.home, stage.model, card)
        if "Status: api.log has 6" not in (board := stage.say(agent, "/board")):
            yield f"Both cards should be done, in order. The board is:\n{board}"


def mend_the_heartbeat(stage: terminal.Stage) -> Iterator[str]:
    """Fix the problem: a worker that hangs keeps its card for ever"""
    wake, renewals, renew = threading.Event(), [], kanban.renew

    def counted(home: Path, card: Card) -> bool:
        renewals.append(card)
        if len(renewals) > 2 * MAX_RENEWALS:
            ended.set()
        return renew(home, card)

    def hang(request: llm.Request) -> llm.Line:
        wake.wait()
        return "Finished at last."

    stage.model, ended = llm.stand_in(hang), threading.Event()
    with stage.start(kanban.build) as agent, ThreadPoolExecutor() as pool:
        stage.say(agent, "/board add Think for a long time.")
        card = kanban.claim(stage.home)
        assert card
        answer = pool.submit(kanban.do_card, agent, card)
        try:
            with patch.multiple(kanban, LEASE_SECONDS=0.03, renew=counted):
                heartbeat(stage.home, card, ended)
        finally:
            wake.set()
        if len(renewals) != MAX_RENEWALS:
            yield f"The lease was renewed {len(renewals)} times, and should be renewed {MAX_RENEWALS} times."
        if kanban.finish(stage.home, card, answer.result()):
            yield "The worker hung for longer than the limit, and still held its card."
        card = kanban.claim(stage.home)
        if card:
            ended.set()
            heartbeat(stage.home, card, ended)
            if not kanban.finish(stage.home, card, "Finished in time."):
                yield "The work had ended in time, but your heartbeat gave the card back."


TASKS = [write_the_claim, mend_the_heartbeat]

if __name__ == "__main__":
    terminal.grade(TASKS, stand_in.reply)
