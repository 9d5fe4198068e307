"""What Tab offers: commands after a `/`, and files after an `@`."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from pathlib import Path

from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document

from lamarck.cli.terminal.output import safe
from lamarck.tools.workspace import at_home

MENTION = re.compile(r'(?<![\w.+-])@(?:"([^"]*)|((?:\\ |\S)*))$', re.ASCII)
MAX_OFFERED = 50
MAX_SEARCHED = 10_000  # files, at each key
NOT_SEARCHED = ("node_modules", "__pycache__", "venv", "target", "dist", "build")


class Completions(Completer):
    def __init__(self, commands: Callable[[], Mapping[str, str]], workspace: Callable[[], Path]) -> None:
        """`commands` gives each name with its help."""
        self.commands, self.workspace = commands, workspace

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        typed = document.text_before_cursor
        if re.fullmatch(r"/[\w-]*", typed):
            for name, summary in self.commands().items():
                if f"/{name}".startswith(typed):
                    yield Completion(f"/{name}", -len(typed), display_meta=safe(summary))
        elif mention := MENTION.search(document.current_line_before_cursor[-300:]):
            start = mention[1] or (mention[2] or "").replace("\\ ", " ")
            for path in islice(_paths(start, self.workspace()), MAX_OFFERED):
                if path.isprintable():
                    yield Completion("@" + path.replace(" ", "\\ "), -len(mention[0]), display=path)


def _paths(start: str, workspace: Path) -> Iterator[str]:
    """Those that begin with `start`. If none does, any file in the workspace that has it in its path."""
    folder, slash, name = start.rpartition("/")
    _, folders, files = next(os.walk(workspace / at_home(folder + slash)), ("", [], []))
    entries = sorted([*(f"{each}/" for each in folders), *files], key=str.casefold)
    shown = (entry for entry in entries if name.startswith(".") or not entry.startswith("."))
    if found := [folder + slash + entry for entry in shown if entry.casefold().startswith(name.casefold())]:
        yield from found
    elif len(start) > 1 and not start.startswith(("/", "~", "../")):
        searched = islice(_files_under(workspace), MAX_SEARCHED)
        yield from (path for path in searched if start.casefold() in path.casefold())


def _files_under(workspace: Path) -> Iterator[str]:
    for parent, folders, files in os.walk(workspace):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name not in NOT_SEARCHED)
        above = "".join(f"{part}/" for part in Path(parent).relative_to(workspace).parts)
        yield from (above + name for name in sorted(files))
