"""Where an experiment runs: temporary homes, a temporary workspace, and a way to show what happened.

The labs and `lamarck demo` share it. Its clock stands still until it is moved, so that a scripted run
prints the same thing every time.
"""

import tempfile
from collections.abc import Collection, Iterable
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from textwrap import indent

from rich.console import Console

from lamarck.cli import turns
from lamarck.cli.terminal.describe import describe_call, describe_result
from lamarck.cli.terminal.output import say
from lamarck.core.agent import Agent, Result
from lamarck.core.events import Event
from lamarck.core.messages import Model, ToolResult
from lamarck.core.session import Approval, Session
from lamarck.models.scripted import ScriptedModel
from lamarck.storage.home import Home
from lamarck.storage.text import shorten

MAX_LINE_CHARS = 110


class Stage(ExitStack):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model
        self.live = not isinstance(model, ScriptedModel)
        self.now = datetime(2026, 3, 2, 9, 30, tzinfo=UTC)
        self.root = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="lamarck-"))).resolve()
        self.workspace = self.root / "work"
        self.workspace.mkdir()
        self._notices: list[str] = []
        self._parts = self._sessions = 0

    def home(self, name: str = "home") -> Home:
        """Asking for the same name again opens the same folder afresh, as a restart would."""
        home = Home(self.root / name, clock=lambda: self.now, environ={}, dotenv=self.root / ".env")
        if not home.config_file.exists():
            home.config_file.write_text('[user]\ntimezone = "UTC"\n')
        self.callback(home.close)
        return home

    def session(self, *, allow: Collection[str] = (), workspace: Path | None = None) -> Session:
        """File edits and the commands in `allow` are approved. A live model's other ideas are put to you."""
        ask = turns.approver(Console())

        def approve(approval: Approval) -> bool:
            expected = approval.tool in ("write_file", "edit_file") or approval.preview in allow
            return expected or bool(ask and ask(approval))

        self._sessions += 1
        return Session(id=f"c{self._sessions}", workspace=workspace or self.workspace, approver=approve)

    def say(self, agent: Agent, text: str, session: Session | None = None, *, tools: bool = True) -> Result:
        """Run one turn and print it. Without `tools` the answer has to be in words."""
        session = session or self.session()
        if not tools and not session.prefix:
            session.prefix = replace(agent.prefix(session), tools=())
        if self._watch not in agent.listeners:
            agent.listeners.append(self._watch)
        say(f"  you      {text}")
        result = agent.run(text, session)
        say("  lamarck  " + indent(result.text.strip() or f"({result.stop})", " " * 11).lstrip())
        return result

    def notices(self) -> None:
        """Print what the review has told the user so far. It is held back, being from another thread."""
        while self._notices:
            say(f"  ✦ {self._notices.pop(0)}")

    def part(self, title: str) -> None:
        self._parts += 1
        say(f"\n{self._parts}. {title}")

    def note(self, line: str) -> None:
        say(f"  -- {line}")

    def quote(self, title: str, text: str) -> None:
        self.note(f"{title}:")
        say(indent(text.replace(f"{self.root}/", "").rstrip() or "(empty)", "     | ", lambda line: True))

    def show_file(self, path: Path) -> None:
        name = path.relative_to(self.root).as_posix().partition("/")[2]
        self.quote(name, path.read_text("utf-8") if path.exists() else "(no such file)")

    def _watch(self, event: Event) -> None:
        if event.kind == "agent" and event.phase == "update":
            if event.purpose == "chat":  # part of the run that is being printed
                say(f"  ✦ {event.text}")
            else:
                self._notices.append(event.text)
        elif event.kind == "tool" and event.phase == "start" and event.call:
            say(f"           ● {self._brief(describe_call(event.call))}")
        elif isinstance(event.message, ToolResult):
            say(f"             {self._brief(describe_result(event.message))}")

    def _brief(self, line: str) -> str:
        line = line.replace(f"{self.root}/", "")
        return shorten(line, MAX_LINE_CHARS)


def grade(problems: Iterable[str]) -> int:
    """Print what is still wrong with an exercise, and return its exit code."""
    try:
        found = list(problems)
    except NotImplementedError as unwritten:
        found = [f"Not written yet: {unwritten}"]
    say("\n".join(f"✗ {problem}" for problem in found) or "✓ Every check passes.")
    return 1 if found else 0
