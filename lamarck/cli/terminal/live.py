"""The bottom rows of the screen, which are redrawn while everything above them stays."""

import threading
import time
from collections.abc import Callable

from rich.console import Console, RenderableType
from rich.live import Live
from rich.text import Text

FRAME_SECONDS = 0.08


class LiveRows:
    def __init__(self, frame: Callable[[], RenderableType], before_frame: Callable[[], None]) -> None:
        # Redrawing is "go up N lines, then write". Two threads doing that at once erase each other's text.
        self.drawing = threading.RLock()
        self._frame, self._before_frame = frame, before_frame
        self._live: Live | None = None

    def move_to(self, console: Console | None) -> None:
        """Draw on this console from now on, or on none."""
        with self.drawing:
            if self._live and self._live.console is not console:
                live, self._live = self._live, None
                live.update(Text(), refresh=True)
                live.stop()
            if console and not self._live:
                self._live = Live(console=console, transient=True, auto_refresh=False)
                self._live.start()
                threading.Thread(target=self._animate, args=(self._live,), daemon=True).start()

    def redraw(self) -> None:
        with self.drawing:
            if self._live:
                self._live.update(self._frame(), refresh=True)

    def _animate(self, live: Live) -> None:
        """Drawing by the clock, not by the word, keeps a fast model from waiting on the screen."""
        while True:
            time.sleep(FRAME_SECONDS)
            with self.drawing:
                if self._live is not live:
                    return
                self._before_frame()
                self.redraw()
