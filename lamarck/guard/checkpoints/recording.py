"""A checkpoint around each call that may change the workspace.

It is taken in the gate, after the yes, so that it holds whatever the person edited while they were being
asked. A build runs unasked because its effects can be undone. Where they cannot, it needs a yes.
"""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from lamarck.core.agent import Agent, Result, SlashCommand
from lamarck.core.errors import LamarckError
from lamarck.core.gate import require_yes
from lamarck.core.messages import Json, ToolCall, ToolResult, UserMessage
from lamarck.core.session import Approval, Lasting, Session, span_id
from lamarck.core.stages import RunStage, ToolStage
from lamarck.core.tools import Tool
from lamarck.guard.checkpoints.history import CheckpointHistory, OpenStep
from lamarck.guard.checkpoints.store import ABSENT, LIST_SECONDS
from lamarck.guard.permissions.permissions import Permissions
from lamarck.storage.home import Home
from lamarck.storage.text import first_few, scrub
from lamarck.tools.workspace import WORKTREES, locate, relative, root

THROUGH_OTHER_CALLS = ("edit", "delegate_task")  # what these change, they change with calls of their own
NO_CHECKPOINT = "There is no whole checkpoint of this workspace, so /undo may not cover this turn: {gap}"
MAX_DIFF_CHARS = 30_000  # in a conversation, which may be a chat on a phone
GRANT, COVERS = "no checkpoint", "sandboxed commands with no checkpoint, here"


class Recorder:
    def __init__(self, agent: Agent, home: Home, permissions: Permissions) -> None:
        self.agent = agent
        self.history = CheckpointHistory(home)
        self.permissions = permissions
        self._open: dict[str, OpenStep] = {}  # by the call's span
        self._attended: set[Path] = set()  # workspaces in which a person has spoken
        self._too_slow: dict[Path, str] = {}
        self._told: set[tuple[str, str]] = set()

    def before_call(self, tool: Tool, arguments: Json, session: Session) -> None:
        if not (session.spans and self._is_at_risk(tool, arguments, session)):
            return
        names = None
        if tool.writes_file:
            names = [relative(locate(arguments["path"], session), session)]
        if not (gap := self._begin(names, session)):
            return
        conversation, line = session.spans[0].session, NO_CHECKPOINT.format(gap=gap.rstrip("."))
        if self.permissions.passed_with_conditions(session) and not self._is_granted(session):
            if step := self._open.pop(span_id(session, "tool"), None):
                self.history.cancel(step)
            self._ask(tool, arguments, session, line)
            self._begin(names, session)
        elif (conversation, gap) not in self._told:
            self._told.add((conversation, gap))
            self.agent.tell(f"{line}.", session)

    def around_tool(
        self, call: ToolCall, session: Session, run: Callable[[ToolCall, Session], ToolResult]
    ) -> ToolResult:
        try:
            return run(call, session)
        finally:
            deleted = self._end(session)
            if deleted and self.permissions.passed_with_conditions(
                session
            ):  # nobody was asked, so nobody would know
                line = f"That command deleted {first_few(deleted, 3)}. [lamarck undo]"
                self.agent.tell(scrub(line), session)

    def around_run(
        self, message: UserMessage, session: Session, run: Callable[[UserMessage, Session], Result]
    ) -> Result:
        if message.source == "human":
            self._attended.add(root(session))
        try:
            for news in self.history.take_news(session.id):
                session.inbox.put(UserMessage(news, "harness"))
        except LamarckError as error:
            self.agent.tell(f"The checkpoints cannot be read: {error}", session)
        return run(message, session)

    def _is_at_risk(self, tool: Tool, arguments: Json, session: Session) -> bool:
        if tool.spec.name in self.permissions.judges:  # judging a command again would take as long again
            only_reads = self.permissions.passed(session).reads_only
        else:
            only_reads = tool.effect_of(arguments, session) in ("read", "learn")
        if only_reads or tool.spec.name in THROUGH_OTHER_CALLS:
            return False
        workspace = root(session)
        # A subagent's or a card's worktree holds nobody's work but its own, and starts from a commit.
        is_a_tasks = WORKTREES in workspace.parts and workspace not in self._attended
        return workspace.is_dir() and not is_a_tasks

    def _begin(self, names: list[str] | None, session: Session) -> str:
        """Returns why the checkpoint is not whole, or nothing."""
        store, run = self.history.store(session.workspace), session.spans[0]
        if names is None and Path.home().resolve().is_relative_to(store.workspace):
            return "it holds your whole user folder; start in a project's folder instead"
        if names is None and store.workspace in self._too_slow:
            return self._too_slow[store.workspace]
        began = time.monotonic()
        try:
            self._open[span_id(session, "tool")], gap = self.history.begin(store, run.id, run.session, names)
        except LamarckError as error:
            if time.monotonic() - began >= LIST_SECONDS:  # or every command would wait as long
                self._too_slow[store.workspace] = str(error)
            return str(error)
        return scrub(gap)

    def _end(self, session: Session) -> list[str]:
        """Returns the files that the call deleted."""
        if (step := self._open.pop(span_id(session, "tool"), None)) is None:
            return []
        try:
            return [change.name for change in self.history.end(step) if change.after.mode == ABSENT]
        except LamarckError as error:  # the step stays open, and the next look at the workspace ends it
            self.agent.tell(f"What that call changed could not be saved: {error}", session)
            return []

    def _is_granted(self, session: Session) -> bool:
        return bool(self.permissions.decisions.granted(GRANT, root(session), session.spans[0].session))

    def _ask(self, tool: Tool, arguments: Json, session: Session, reason: str) -> None:
        def remember(lasting: Lasting) -> None:
            conversation = "" if lasting == "always" else session.spans[0].session
            number = self.permissions.decisions.grant(GRANT, COVERS, root(session), conversation)
            self.agent.tell(f"Allowed: {COVERS}. [lamarck permissions revoke {number}]", session)

        question = Approval(tool.spec.name, tool.preview(arguments, session), reason, COVERS, remember)
        require_yes(question, session, f" (--yes approves). {reason}.")

    def command(self, name: str, argument: str, session: Session) -> str:
        from lamarck.guard.checkpoints.undo import Checkpoints

        checkpoints, word = Checkpoints(self.history, session.workspace, session.id), argument.strip()
        if word in ("list", "--list"):
            return checkpoints.listing()
        if word and not (word.isdecimal() and len(word) < 10):
            raise LamarckError(f"/{name} takes a turn's number, `list`, or nothing for the last turn.")
        if name == "diff":
            return checkpoints.diff(int(word or 0), MAX_DIFF_CHARS)
        return (checkpoints.undo if name == "undo" else checkpoints.redo)(int(word or 0)).text


def install(agent: Agent, home: Home, permissions: Permissions) -> None:
    """Install this after the permissions: its gate runs only for a call that theirs has let through."""
    recorder = Recorder(agent, home, permissions)
    agent.cleanup.callback(recorder.history.close)
    agent.after_gate.append(recorder.before_call)
    agent.wrap(ToolStage.PREPARE, recorder.around_tool)
    agent.wrap(RunStage.UNDO, recorder.around_run)
    for name, summary in (
        ("diff", "show what the last turn changed in the workspace"),
        ("undo", "take the last turn's changes to the workspace back"),
        ("redo", "take the last /undo back"),
    ):
        agent.commands[name] = SlashCommand(summary, partial(recorder.command, name))
