"""Asking the person whether a call may run."""

import sys
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING

from rich.console import Console
from rich.table import Table
from rich.text import Text

from lamarck.cli.terminal.describe import barred, is_diff
from lamarck.cli.terminal.display import Display
from lamarck.cli.terminal.output import safe
from lamarck.core.errors import Cancelled
from lamarck.core.session import Approval, Choice, Session
from lamarck.learning.context.interjections import declined_with
from lamarck.storage.text import scrub

if TYPE_CHECKING:
    from lamarck.cli.terminal.keyboard import Keyboard

OR_WORDS = "  Or say no by typing what to do instead."
KEPT = "  Your unsent text is kept, and comes back after this."
YES, NO = ("y", "yes"), ("n", "no")


class Approved(set[str]):
    """The previews that a conversation's person has said yes to, until their calls run."""


def ask(
    console: Console,
    session: Session | None,
    display: Display | None,
    keyboard: "Keyboard | None",
    approval: Approval,
) -> bool:
    """Words typed in place of an answer go to `session`."""
    ways = _ways_to_say_yes(approval)
    # Or the rest of a sentence that was begun as a message would be the answer.
    while keyboard and session and keyboard.is_typing():
        if session.cancel.wait(0.05):
            raise Cancelled
    with ExitStack() as floor:
        if display:
            floor.enter_context(display.paused())
        if keyboard:
            floor.enter_context(keyboard.lent())
        console.print(Text("\n").join(barred(approval.preview)), soft_wrap=True)
        if approval.reason and not is_diff(approval.preview):
            console.print(Text(f"  {safe(approval.reason)}.", "dim"), soft_wrap=True)
        if ways:
            console.print(_menu(ways))
        if session:
            console.print(Text(OR_WORDS, "dim"))
        if keyboard and keyboard.draft.text:
            console.print(Text(KEPT, "dim"))
        typed = scrub(_read(console, f"  Allow {safe(approval.tool)}? [y/N] ")).strip()
    answer = typed.lower().rstrip(".!")
    if chosen := next((way for key, way in ways.items() if answer in (key, way.word.lower())), None):
        chosen.take()
    elif answer not in YES:
        if session and len(answer) > 1 and answer not in (*NO, "always", "conversation"):
            raise declined_with(typed, session)
        return False
    if session and is_diff(approval.preview):
        session.state(Approved).add(approval.preview)
    return True


def _ways_to_say_yes(approval: Approval) -> dict[str, Choice]:
    """By the key for each: its first letter, or its whole word if that letter means something else."""
    choices = list(approval.choices)
    if remember := approval.remember:
        choices[:0] = [
            Choice(
                "conversation", f"in this conversation: {approval.covers}", partial(remember, "conversation")
            ),
            Choice("always", f"always: {approval.covers}", partial(remember, "always")),
        ]
    ways: dict[str, Choice] = {}
    for choice in choices:
        word = choice.word.lower()
        ways[word if word[0] in (*ways, *YES, *NO) else word[0]] = choice
    return ways


def _menu(ways: dict[str, Choice]) -> Table:
    menu = Table.grid()
    menu.add_column(style="bold", no_wrap=True)
    menu.add_column(style="dim", overflow="fold")
    for key, choice in ways.items():
        menu.add_row(Text(f"  {safe(key)}  "), Text(safe(choice.meaning)))
    return menu


def _read(console: Console, question: str) -> str:
    """One answer, however many lines were pasted. Keys pressed before it showed are left for the prompt."""
    from prompt_toolkit import PromptSession  # slow to import, and most runs of `ask` never need it
    from prompt_toolkit.input.typeahead import get_typeahead, store_typeahead
    from prompt_toolkit.output import create_output

    output = create_output(sys.stderr if console.stderr else sys.stdout)
    editor: PromptSession[str] = PromptSession([("ansiyellow", question)], output=output)
    early, keys = [], editor.input

    def set_aside() -> None:
        early.extend(get_typeahead(keys))
        while pressed := keys.read_keys():
            early.extend(pressed)

    try:
        with keys.raw_mode():  # until then, the terminal holds back a line that has no Enter yet
            return editor.prompt(pre_run=set_aside)
    except (KeyboardInterrupt, EOFError):
        raise Cancelled from None
    finally:
        store_typeahead(keys, early + get_typeahead(keys))
