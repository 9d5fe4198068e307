"""The agent's two tools for the board.

A card is a prompt that will run unattended, so filing one asks, as running a command does. It is filed under
the agent's own profile, or an agent without a shell could borrow one from another. Nor can it read another
profile's cards.
"""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from lamarck.core.agent import Agent
from lamarck.core.errors import LamarckError, Refused
from lamarck.core.messages import Json
from lamarck.core.session import Session, is_owner
from lamarck.core.tools import Tool
from lamarck.guard.permissions.permissions import Permissions, Tier
from lamarck.guard.sandbox import sandbox
from lamarck.guard.secrets import known_secrets
from lamarck.storage.home import Home
from lamarck.teamwork.kanban.board import AGENT, Board, Card
from lamarck.teamwork.kanban.leases import LeaseLimits, Leases
from lamarck.teamwork.kanban.settings import KanbanSettings, board_address

MAX_OPEN, MAX_LISTED = 100, 100
UNSANDBOXED = "NO_SANDBOX=1 "
NEEDS_SANDBOX = (
    "A check runs code that the worker wrote, so it needs the sandbox, but {why}. "
    f"To run it with all your rights, start it with {UNSANDBOXED.strip()}."
)


def open_board(home: Home) -> Board:
    return Board(board_address(home), known_secrets(home.env))


def reclaim(board: Board, home: Home) -> None:
    """With no dispatcher left to take it back, a dead worker's card would be shown as running for ever."""
    if board.counts()["running"]:
        settings = home.beside(home.lineage[-1]).settings(KanbanSettings)
        Leases(board, LeaseLimits(max_failures=settings.max_failures)).reclaim()


def refuse_hopeless_check(home: Home, check: str, workspace: Path, by: str) -> None:
    """Otherwise the card would be blocked only once all its work was done."""
    if not check.strip():
        return
    permissions, session = Permissions(home), Session(workspace=workspace)
    verdict = permissions.here(permissions.judge_command(check, session), session)
    if verdict.tier == Tier.DENY:
        raise Refused(f"That check could never run: {verdict}. Choose another.")
    if verdict.tier == Tier.ASK and by == AGENT:
        raise Refused(
            f"That check would need approval, and a worker has nobody to ask: {verdict}. "
            "Choose one that runs unasked, or none. The user can give any with `lamarck kanban add --check`."
        )
    is_held = verdict.tier == Tier.ASK and not check.lstrip().startswith(UNSANDBOXED)
    if is_held and (why := sandbox.unavailable(workspace)):
        raise Refused(NEEDS_SANDBOX.format(why=why))


@dataclass(frozen=True)
class CardTools:
    agent: Agent
    home: Home

    @property
    def profile(self) -> str:
        return self.home.profile or "main"

    def tools(self) -> list[Tool]:
        return [
            Tool.from_function(self.add_card, "execute", preview=self._preview),
            Tool.from_function(self.list_cards, "read"),
        ]

    def add_card(
        self,
        session: Session,
        title: str,
        body: str = "",
        after: Sequence[int] = (),
        priority: int = 0,
        check: str = "",
    ) -> str:
        """File a card for a worker, who will see nothing of this conversation. after: ids of cards that must
        be done first. priority: higher is sooner. check: a command that must pass for it to be done."""
        with self._board(session) as board:
            if (
                len(board.cards(profile=self.profile, state=("todo", "ready", "running", "blocked")))
                >= MAX_OPEN
            ):
                raise Refused(f"There are {MAX_OPEN} open cards already. Ask the user to run or remove some.")
            refuse_hopeless_check(self.home, check, session.workspace, AGENT)
            card = board.add(
                title,
                session.workspace.resolve(),
                body=body,
                after=[self._own(board, number).id for number in set(after)],
                priority=priority,
                profile=self.profile,
                check=check,
                by=AGENT,
            )
        line = f"Card {card.id} filed: {card.title}. It waits for `lamarck kanban run`."
        self.agent.tell(line, session)
        return line

    def list_cards(self, session: Session, id: int = 0) -> str:
        """List the latest cards on the board, or with an id show one and its result."""
        with self._board(session) as board:
            reclaim(board, self.home)
            if id:
                card = self._own(board, id)
                branch = card.branch and f"Branch: {card.branch}"
                return "\n\n".join(filter(None, [_line(card), card.body, card.result, branch]))
            cards = board.newest(self.profile, MAX_LISTED)
        return "\n".join(map(_line, reversed(cards))) or "There are no cards."

    def _preview(self, given: Json, session: Session) -> str:
        refuse_hopeless_check(self.home, given["check"], session.workspace, AGENT)
        lines = [f"File a card, to be run unattended in {session.workspace}: {given['title']}", given["body"]]
        return "\n".join(filter(None, [*lines, given["check"] and f"Check: {given['check']}"]))

    def _board(self, session: Session) -> closing[Board]:
        if not is_owner(session):  # a worker acts as the owner
            raise Refused("Only the owner may use the board, in a direct chat.")
        return closing(open_board(self.home))

    def _own(self, board: Board, number: int) -> Card:
        if (card := board.get(number)).profile != self.profile:
            raise LamarckError(f"Card {number} is another profile's. Choose one that list_cards shows.")
        return card


def _line(card: Card) -> str:
    return f"Card {card.id}, {card.state}: {card.title}"
