"""The prompt between turns: history, several lines at once, completion, and a key for a proposal."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import Completer
from prompt_toolkit.document import Document
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.patch_stdout import patch_stdout

from lamarck.cli.terminal.keyboard import Keyboard, message_keys
from lamarck.cli.terminal.offers import KEYS, Offers
from lamarck.core.errors import LamarckError

OFFER_SECONDS = 0.4


class LineEditor:
    def __init__(self, keyboard: Keyboard, completer: Completer, offers: Offers) -> None:
        self._keyboard, self._offers = keyboard, offers
        keyboard.editor.completer = completer
        self._session: PromptSession[str] = PromptSession(
            lambda: [("ansiyellow", offers.question()), ("bold ansiblue", "› ")],
            multiline=True,
            prompt_continuation="  ",
            key_bindings=self._with_decisions(_keys()),
            completer=completer,
            history=keyboard.history,
            reserve_space_for_menu=7,
        )

    def read(self, give_way: Callable[[], bool] | None = None) -> str:
        """Once `give_way` says so, an empty line is returned, but never while something is being typed."""
        app = self._session.app

        async def watch() -> None:
            while give_way and not app.is_done:
                if give_way() and not self._session.default_buffer.text:
                    app.erase_when_done = True
                    app.exit(result="")
                await asyncio.sleep(0.1)

        async def offer() -> None:
            while not app.is_done:
                await asyncio.sleep(OFFER_SECONDS)  # first, so that a key typed ahead decides nothing
                before = self._offers.current
                with suppress(LamarckError):  # the next turn will say what is wrong with the home
                    self._offers.look()
                if self._offers.current != before:
                    app.invalidate()

        def start() -> None:
            app.erase_when_done, self._offers.current = False, None
            app.create_background_task(offer())
            app.create_background_task(watch())

        unsent, self._keyboard.draft = self._keyboard.draft, Document()
        with patch_stdout(raw=True):  # a line from the review appears above what is being typed
            return self._session.prompt(default=unsent, pre_run=start)

    def _with_decisions(self, keys: KeyBindings) -> KeyBindings:
        def decide(accept: bool, event: KeyPressEvent) -> None:
            if self._offers.current:
                self._offers.answer(accept)
                self._keyboard.draft, event.app.erase_when_done = event.current_buffer.document, True
                event.app.exit(result="")

        for key, accept in KEYS.items():  # always bound, or an early Ctrl-O would send the line
            keys.add(key, eager=True)(partial(decide, accept))
        return keys


def _keys() -> KeyBindings:
    keys = message_keys(lambda event: event.current_buffer.validate_and_handle())

    @keys.add("tab")
    def complete(event: KeyPressEvent) -> None:
        """As in a shell, the only match is taken, and the next Tab goes on from there."""
        buffer = event.current_buffer
        if not (menu := buffer.complete_state):
            buffer.start_completion(insert_common_part=True)
        elif len(menu.completions) == 1:
            buffer.apply_completion(menu.completions[0])
        else:
            buffer.complete_next()

    return keys
