"""What is typed while the agent is busy.

A second line editor runs on a thread of its own, with the same keys and history as the prompt. It draws
nothing: the display does, under its own rows, so that only one of them ever moves the cursor. What has not
been sent is the draft, which passes to the prompt and back.
"""

import _thread
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from prompt_toolkit import PromptSession
from prompt_toolkit.application import get_app_session
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition
from prompt_toolkit.history import FileHistory, InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.output import DummyOutput
from rich.console import Console
from rich.text import Text

from lamarck.cli.terminal.output import safe
from lamarck.storage.text import scrub

PAUSE_SECONDS = 1.0  # without a key, before a question may take the keyboard
ESCAPE_SECONDS = 0.1  # to tell Esc from the start of Alt-Enter or of an arrow key
DRAFT_ROWS, SENT_ROWS = 5, 3
STEER = "type to steer; Esc cancels"


class Keyboard:
    def __init__(self, history: Path | None) -> None:
        self.history = HistoryWithoutSecrets(history) if history else InMemoryHistory()
        self.draft = Document()
        self.sent: deque[str] = deque()  # ended with Enter, and not yet dealt with
        self.editor: PromptSession[str] = PromptSession(
            multiline=True,
            key_bindings=self._keys(),
            history=self.history,
            complete_while_typing=False,
            enable_suspend=True,
            output=_Undrawn(),
        )
        self.editor.app.ttimeoutlen = self.editor.app.timeoutlen = ESCAPE_SECONDS
        self.editor.app.key_processor.after_key_press += self._pressed
        self.editor.default_buffer.on_text_changed += self._pressed  # a completion comes after its key
        self._last_key = 0.0
        self._hint = ""
        self._thread: threading.Thread | None = None
        self._started = threading.Event()

    @contextmanager
    def listening(self, hint: str = STEER) -> Iterator[None]:
        try:
            self._hint = hint
            self._start()
            yield
        finally:
            self._stop()

    @contextmanager
    def lent(self) -> Iterator[None]:
        """Leave the keys to a question. The draft stays as it is."""
        if not self._thread:
            yield
            return
        self._stop()
        try:
            yield
        finally:
            self._start()

    def is_typing(self) -> bool:
        return time.monotonic() - self._last_key < PAUSE_SECONDS

    def take_back(self) -> None:
        """Make what was sent part of the draft again."""
        self.draft = Document("\n".join(filter(None, [*self.sent, self.draft.text])))
        self.sent.clear()

    def rows(self, console: Console) -> list[Text]:
        """What waits its turn, then the draft as far as the cursor's line."""
        rows = [Text(f"  waiting: {safe(' '.join(text[:400].split()))}", "dim") for text in list(self.sent)]
        for row in rows:
            row.truncate(console.width, overflow="ellipsis")
        draft, line = self.draft, Text.assemble(("› ", "bold blue"))
        line.append(safe(draft.text_before_cursor[-DRAFT_ROWS * console.width :]).replace("\n", "\n  "))
        after = safe(draft.current_line_after_cursor[: console.width])
        line.append(after[:1] or " ", "reverse").append(after[1:])
        if not draft.text:
            line.append(self._hint, "dim")
        return [*rows[-SENT_ROWS:], *line.wrap(console, console.width)[-DRAFT_ROWS:]]

    def _start(self) -> None:
        started = self._started = threading.Event()

        def edit() -> None:
            try:
                with suppress(EOFError, OSError):  # the window was closed
                    self.editor.prompt(
                        default=self.draft,
                        pre_run=started.set,
                        handle_sigint=False,
                        set_exception_handler=False,
                    )
            finally:
                started.set()

        self._thread = threading.Thread(target=edit, name="keyboard", daemon=True)
        self._thread.start()
        started.wait()

    def _stop(self) -> None:
        thread, self._thread, app = self._thread, None, self.editor.app
        if thread and thread.is_alive() and self._started.wait() and (loop := app.loop):
            with suppress(RuntimeError):  # it has just ended by itself
                loop.call_soon_threadsafe(lambda: app.is_done or app.exit(result=""))
            thread.join()

    def _pressed(self, _: object) -> None:
        self.draft, self._last_key = self.editor.default_buffer.document, time.monotonic()

    def _keys(self) -> KeyBindings:
        def send(event: KeyPressEvent) -> None:
            if text := event.current_buffer.text.rstrip():
                self.sent.append(scrub(text))
            event.current_buffer.reset(append_to_history=True)

        keys = message_keys(send)
        keys.add("c-c")(_interrupt)
        keys.add("escape", filter=Condition(lambda: self._hint == STEER))(_interrupt)
        keys.add("c-d", filter=Condition(lambda: not self.draft.text))(lambda _: self.sent.append("/exit"))
        keys.add("c-o")(lambda _: None)  # it would end the editor
        return keys


def message_keys(send: Callable[[KeyPressEvent], None]) -> KeyBindings:
    keys = KeyBindings()

    @keys.add("enter")
    def enter(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        if buffer.document.text_before_cursor.endswith("\\"):
            buffer.delete_before_cursor()
            buffer.newline(copy_margin=False)
        else:
            send(event)

    @keys.add("escape", "enter")
    def new_line(event: KeyPressEvent) -> None:
        event.current_buffer.newline(copy_margin=False)

    return keys


def _interrupt(event: KeyPressEvent) -> None:
    """An editor gets Ctrl-C as a key, so the signal is ours to send."""
    if sys.platform == "win32":
        _thread.interrupt_main()
    else:
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)


class _Undrawn(DummyOutput):
    """Draws nothing, but has the terminal mark what is pasted, so that its lines stay together."""

    def __init__(self) -> None:
        self._terminal = (
            get_app_session().output
        )  # every prompt shares it, so get it before rich wraps stdout

    def enable_bracketed_paste(self) -> None:
        self._terminal.enable_bracketed_paste()
        self._terminal.flush()

    def disable_bracketed_paste(self) -> None:
        self._terminal.disable_bracketed_paste()
        self._terminal.flush()


class HistoryWithoutSecrets(FileHistory):
    def store_string(self, string: str) -> None:
        from lamarck.guard.secrets import mask_speech  # its patterns are slow to compile

        with suppress(OSError):  # a full disk must not cost the line that was just typed
            super().store_string(scrub(mask_speech(string)))
