"""A run as a person sees it. This is only a listener: the agent does not know there is a terminal.

Markdown cannot be drawn until it is whole, and a terminal cannot redraw what has scrolled away. So what is
finished is printed for good, and only the bottom rows are redrawn: the block still being written or the end
of a command's output, and under that what the person is typing.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console, Group, RenderableType
from rich.spinner import Spinner
from rich.text import Text

from lamarck.cli.terminal.describe import barred, describe_call, describe_result, is_edit
from lamarck.cli.terminal.live import LiveRows
from lamarck.cli.terminal.output import safe
from lamarck.core.errors import LamarckError
from lamarck.core.events import Event
from lamarck.core.messages import AssistantMessage, ToolResult

OUTPUT_ROWS = 8
BOX_STYLES = {"[x]": "dim green", "[>]": "bold", "[!]": "red", "[-]": "dim"}

Footer = Callable[[Console], list[Text]]  # gives rows that fit the console's width


class Display:
    """Answers go to `out` and progress to `notes`. In a conversation they are one console."""

    def __init__(self, out: Console, notes: Console, *, stream: bool = True, answers: bool = True) -> None:
        self.out, self.notes = out, notes
        self.stream = stream
        self.answers = answers  # False: the caller prints the final answer itself
        self.last_answer = ""
        self._text = ""
        self._open_turn: str | None = None  # its reply broke off, and a later message may carry it on
        self._failure: OSError | None = None
        self._is_writing = self._is_paused = False
        self._reason = ""
        self._footer: Footer | None = None
        self._output: dict[str, list[str]] = {}  # the last lines of each call under way, by its span
        self._diffs: dict[str, str] = {}  # likewise. One is printed only if its edit succeeds
        self._spinner = Spinner("dots", style="dim")
        self._rows = LiveRows(self._frame, self._print_finished_blocks)

    def __call__(self, event: Event) -> None:
        with self._rows.drawing:
            self._show(event)

    @contextmanager
    def waiting(self, reason: str) -> Iterator[None]:
        """Say what the block is waiting for, for as long as it takes."""
        try:
            self._reason = reason
            self._arrange()
            yield
        finally:
            self._reason = ""
            self._arrange()

    @contextmanager
    def above(self, footer: Footer) -> Iterator[None]:
        """Keep `footer` under all that is drawn during the block."""
        try:
            self._footer = footer
            self._arrange()
            self._rows.redraw()
            yield
        finally:
            self._footer = None
            self._arrange()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Leave the bottom of the screen to a question."""
        try:
            self._is_paused = True
            self._arrange()
            yield
        finally:
            self._is_paused = False
            self._arrange()

    def said(self, text: str) -> None:
        """Print a message that was not typed at the prompt, as the prompt would have left it."""
        with self._rows.drawing:
            self._rows.redraw()
            line = Text.assemble(("› ", "bold blue"), safe(text).replace("\n", "\n  "))
            self.notes.print(line, soft_wrap=True)

    def check(self) -> None:
        """Raise what kept an answer from being written. A listener cannot: its errors stop nothing."""
        if self._failure and not isinstance(self._failure, BrokenPipeError):  # `| head` has seen enough
            raise LamarckError(f"The answer could not be written: {self._failure}. Check where output goes.")

    def answer(self, text: str) -> None:
        if self.out.is_terminal:
            from lamarck.cli.terminal.markdown import Blocks  # slow to import, and a pipe never needs it

            self.out.print(Blocks(text))
        else:
            print(safe(text), file=self.out.file, flush=True)

    def _show(self, event: Event) -> None:
        if event.kind == "agent" and event.phase == "update":
            self.notes.print(Text(f"✦ {safe(event.text)}", "green"), soft_wrap=True)
        elif event.kind == "turn" and event.phase == "update":  # a checklist, each time it changes
            for line in event.text.splitlines():
                self._note(f"  {line}", BOX_STYLES.get(line[:3], ""))
        elif event.kind == "tool" and event.call and event.purpose != "background":
            if event.phase == "update" and is_edit(event.call):
                self._diffs[event.id] = event.text
            elif event.purpose == "chat":
                self._own_call(event, describe_call(event.call))
            else:
                self._subagents_call(event, describe_call(event.call))
        elif event.kind == "message" and event.purpose == "chat" and self.answers:
            finished = isinstance(event.message, AssistantMessage) and event.message.stop == "end"
            self._open_turn = None if finished else event.parent
            self.last_answer = event.message.text if event.message else ""
            self._write(event)
        elif event.id == self._open_turn and event.phase == "end":
            self._open_turn = None
            self._write(event)

    def _own_call(self, event: Event, call: str) -> None:
        if event.phase == "start":
            self._note(f"● {call}", "cyan")
            self._output[event.id] = []
            self._arrange()
        elif event.phase == "update" and (lines := self._output.get(event.id)) is not None:
            lines[:] = [*lines, *event.text.splitlines()][-OUTPUT_ROWS:]
        elif event.phase == "end":
            lines = self._output.pop(event.id, [])
            self._arrange()
            self._rows.redraw()
            result = event.message if isinstance(event.message, ToolResult) else None
            if not result or result.outcome == "interrupted":  # no one line says how far it got
                for line in lines:
                    self._note(f"  │ {line}", "dim")
            self._print_diff(event)
            if result:
                self._note(f"  {describe_result(result)}", "dim" if result.outcome == "ok" else "red")

    def _subagents_call(self, event: Event, call: str) -> None:
        """It gets one line, when it ends, since several may be under way."""
        if isinstance(event.message, ToolResult):
            problem = "" if event.message.outcome == "ok" else f": {describe_result(event.message)}"
            self._note(f"  ↳ {call[:60]}{problem}", "red" if problem else "dim")
            self._print_diff(event)

    def _print_diff(self, end: Event) -> None:
        diff = self._diffs.pop(end.id, "")
        if diff and isinstance(end.message, ToolResult) and end.message.outcome == "ok":
            self.notes.print(Text("\n").join(barred(diff)), soft_wrap=True)

    def _note(self, line: str, style: str) -> None:
        self.notes.print(
            _row(line, style), no_wrap=True, overflow="ellipsis", soft_wrap=not self.notes.is_terminal
        )

    def _write(self, event: Event) -> None:
        try:
            (self._draw if self.out.is_terminal else self._pipe)(event)
        except OSError as error:
            self._failure = error

    def _pipe(self, event: Event) -> None:
        if event.phase == "update":
            self._text = event.text or self._text
            print(safe(event.text.replace("\r", "")), end="", file=self.out.file, flush=True)
        elif event.phase == "end" and self._text and not self._open_turn:
            print(end="" if self._text.endswith("\n") else "\n", file=self.out.file, flush=True)
            self._text = ""

    def _draw(self, event: Event) -> None:
        if event.phase == "update":
            self._text += event.text.replace("\r", "")
            return
        self._is_writing = event.phase == "start"
        self._arrange()
        if not (self._is_writing or self._open_turn):  # or the block in hand is kept, to be drawn whole
            text, self._text = self._text, ""
            self._rows.redraw()
            if text.strip():
                self.answer(text)

    def _arrange(self) -> None:
        with self._rows.drawing:
            is_busy = self.notes.is_terminal and (self._footer or self._output or self._reason)
            console = self.out if self._is_writing else self.notes if is_busy else None
            self._rows.move_to(None if self._is_paused else console)

    def _is_streaming(self) -> bool:
        return self._is_writing and self.stream and bool(self._text.strip())

    def _print_finished_blocks(self) -> None:
        if self._is_streaming():
            from lamarck.cli.terminal.markdown import Blocks, finished_blocks

            done, self._text = finished_blocks(self._text)
            if done.strip():
                self._rows.redraw()
                self.out.print(Blocks(done), Text())

    def _frame(self) -> RenderableType:
        footer = self._footer(self.notes) if self._footer else []
        room = max(self.out.height - 2 - len(footer), 1)
        if self._is_streaming():
            from lamarck.cli.terminal.markdown import Blocks

            return Group(Blocks(self._text, last=room), *footer)
        output = [_row(f"  │ {line}", "dim") for lines in self._output.values() for line in lines]
        self._spinner.update(text=Text(self._reason, "dim"))
        return Group(*output[-room:], self._spinner, *footer)


def _row(line: str, style: str) -> Text:
    return Text(safe(line[:400]), style, no_wrap=True, overflow="ellipsis")
