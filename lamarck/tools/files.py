"""Reading, writing and listing the files of the workspace.

The model sees plain text: no line numbers, no BOM, every line ending in \\n. The file keeps what it had, so
the model never needs to know how it was saved. A write is planned before it is made, and the same plan gives
the diff a person approves: what cannot work fails before anyone is asked. That includes a write to a file
that has changed since the model saw it.
"""

import errno
import os
import re
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from pydantic import Field

from lamarck.core.agent import Agent
from lamarck.core.errors import LamarckError, Refused
from lamarck.core.messages import ToolCall, ToolResult
from lamarck.core.session import Session
from lamarck.core.stages import ToolStage
from lamarck.core.tools import Action, Output, Tool
from lamarck.storage.text import (
    MAX_BYTES,
    TextFile,
    check_writable,
    read_text,
    scrub,
    unify_newlines,
    write_atomically,
)
from lamarck.tools import diffs, reading
from lamarck.tools.edits import NoOnePlace, replaced
from lamarck.tools.near_misses import similar_paths
from lamarck.tools.seen_files import SeenFiles
from lamarck.tools.walking import Hidden, nothing_hidden
from lamarck.tools.well_formed import newly_broken
from lamarck.tools.workspace import is_within, locate, relative, root

MAX_CHANGE_CHARS = 4_000
STALE = "{path} has changed since you last saw it, so nothing was written. {advice}"
KEEP_THIS = "Write again, and keep this change unless the user has said otherwise."
READ_AGAIN = "Read it again first."
GONE = "It was moved or deleted. Write it again only if the user still wants it."

Positive = Annotated[int, Field(ge=1)]
# For code that reads a record of calls, and so has only names to go by. `edit` ends in an `edit_file`.
WRITERS = ("write_file", "edit_file", "edit")


@dataclass(frozen=True)
class PlannedWrite:
    target: Path
    before: TextFile | None  # None: there is no such file yet
    text: str
    data: bytes


def install(
    agent: Agent,
    *,
    protected: Path | None = None,
    copies: Path | None = None,
    max_chars: int = 60_000,
    hidden: Hidden = nothing_hidden,
) -> None:
    """`protected` is a folder that these tools may read and never write: the Lamarck home.

    `copies` is where to keep each file as it was last seen. Without it, they last as long as the agent.
    """
    seen = SeenFiles(copies or Path(agent.cleanup.enter_context(TemporaryDirectory(prefix="lamarck-"))))
    writing = threading.Lock()  # two conversations that edit one file must not undo each other

    def writable(path: str, session: Session) -> Path:
        target = locate(path, session)
        if protected and is_within(target, protected):
            raise Refused(
                f"{path} is in Lamarck's home, where every change goes through the journal. "
                "Use the memory or skill tools, or ask the user to edit it."
            )
        check_writable(target)
        return target

    def may_read(path: str, session: Session) -> bool:
        try:
            agent.permit(reader, reader.validate({"path": path}), replace(session, approver=None))
        except Refused:
            return False
        return True

    def refuse_if_stale(
        path: str, target: Path, now: TextFile | None, session: Session, content: str | None = None
    ) -> None:
        if (last := seen.get(target, session)) is None:
            return
        if now is None:
            seen.shown(target, None, session)
            raise Refused(STALE.format(path=path, advice=GONE))
        advice = READ_AGAIN
        if last.matches(now):
            if content is None or not seen.was_refused(target, session, content):
                return  # otherwise the model was shown the change, and has sent the same text again
        elif last.text is not None and may_read(path, session):  # or a write would be a way to read it
            diff = diffs.unified(path, last.text, now.plain)
            if len(diff) <= MAX_CHANGE_CHARS:
                advice = KEEP_THIS
                seen.shown(target, now, session)
            advice += f"\n{diffs.shortened(diff, MAX_CHANGE_CHARS)}"
        seen.refused(target, content, session)
        raise Refused(STALE.format(path=path, advice=advice))

    def plan_write(path: str, content: str, session: Session) -> PlannedWrite:
        target = writable(path, session)
        before = read_text(target) if target.exists() else None
        refuse_if_stale(path, target, before, session, content)
        if before:  # it must not change between the diff that a person approves and the write, either
            seen.glimpsed(target, before, session)
        return _plan(target, before, _styled_like(before, content) if before else content)

    def plan_edit(path: str, old: str, new: str, session: Session) -> PlannedWrite:
        target = writable(path, session)
        refuse_if_stale(path, target, before := read_text(target), session)
        try:
            text = replaced(before, unify_newlines(old), unify_newlines(new), path)
        except NoOnePlace as error:  # the hint quotes the file, so an edit must not be a way to read it
            raise LamarckError(error.with_hint() if may_read(path, session) else str(error)) from None
        return _plan(target, before, text)

    def read_file(
        path: str, session: Session, offset: Positive = 1, limit: Positive | None = None
    ) -> str | Output:
        """Read a text file, picture or PDF. `offset` and `limit` count lines, or a PDF's pages."""
        if shown := reading.attached(target := locate(path, session), offset, limit):
            return shown
        file = read_text(target)
        text = reading.excerpt(file, offset, limit, max_chars)
        # Part of a file may leave out what has changed, and the model never sees what `edit` reads.
        is_for_a_tool = sum(span.kind == "tool" and span.session == session.id for span in session.spans) > 1
        if not is_for_a_tool and (text == scrub(file.plain) or seen.was_refused(target, session)):
            seen.shown(target, file, session)
        else:
            seen.glimpsed(target, file, session)
        return text

    def write_file(path: str, content: str, session: Session) -> str:
        """Create a file or replace all of it."""
        with writing:
            plan = plan_write(path, content, session)
            write_atomically(plan.target, plan.data)
            seen.written(plan.target, TextFile(plan.text), session)
        return f"Wrote {len(plan.data):,} bytes to {path}.{_warning(plan)}"

    def edit_file(path: str, old: str, new: str, session: Session) -> str:
        """Replace `old`, which must occur exactly once, whitespace included, with `new`."""
        with writing:
            plan = plan_edit(path, old, new, session)
            write_atomically(plan.target, plan.data)
            if seen.get(plan.target, session):
                seen.written(plan.target, TextFile(plan.text), session)
        return f"Edited {path}.{_warning(plan)}"

    def list_dir(session: Session, path: str = ".") -> str:
        """List a folder."""
        return reading.listing(locate(path, session), max_chars)

    def note_named_files(
        call: ToolCall, session: Session, run: Callable[[ToolCall, Session], ToolResult]
    ) -> ToolResult:
        result, arguments = run(call, session), call.parsed() or {}
        command = arguments.get("command") or arguments.get("script")
        if isinstance(command, str) and result.outcome != "refused":
            seen.named_in(command, session)
        return result

    def suggest_names(
        call: ToolCall, session: Session, run: Callable[[ToolCall, Session], ToolResult]
    ) -> ToolResult:
        result, tool = run(call, session), agent.tools.added(call.name)
        is_missing = result.outcome == "error" and os.strerror(errno.ENOENT) in result.text
        if not (is_missing and tool and (tool.reads_files or tool.writes_file)):
            return result
        missing = locate((call.parsed() or {}).get("path", "."), session)
        found = [one for one in similar_paths(missing, session, hidden) if one.is_relative_to(root(session))]
        names = [relative(one, session) for one in dict.fromkeys(found)][:3]
        hint = " or ".join(f'"{name}"' for name in names if may_read(name, session))
        return replace(result, text=scrub(f"{result.text} Did you mean {hint}?")) if hint else result

    agent.wrap(ToolStage.RESULT, note_named_files)
    agent.wrap(ToolStage.RESULT, suggest_names)
    agent.add_tool(reader := _reading(read_file))
    for write, plan, text_argument in ((write_file, plan_write, "content"), (edit_file, plan_edit, "new")):
        tool = Tool.from_function(write, "write", preview=_diff_of(plan))
        agent.add_tool(replace(tool, writes_file=True, text_argument=text_argument))
    agent.add_tool(_reading(list_dir))


def _reading(function: Callable[..., object]) -> Tool:
    tool = Tool.from_function(function, "read", preview=lambda arguments, _: scrub(arguments["path"]))
    return replace(tool, reads_files=True)


def _styled_like(file: TextFile, content: str) -> str:
    if file.bom:
        content = content.removeprefix("\ufeff")
    return re.sub(r"\r?\n", file.newline, content) if "\n" in file.plain else content


def _plan(target: Path, before: TextFile | None, text: str) -> PlannedWrite:
    file = before or TextFile("")
    try:
        data = file.encode(text)
    except UnicodeEncodeError as error:
        raise Refused(
            f"{target.name} is saved as {file.encoding}, which cannot hold {error.object[error.start]!r}. "
            "Leave that character out, or ask the user whether to convert the file."
        ) from None
    if len(data) > MAX_BYTES:
        raise Refused(f"{target.name} would be over the limit of {MAX_BYTES:,} bytes. Split it.")
    return PlannedWrite(target, before, text, data)


def _warning(plan: PlannedWrite) -> str:
    """The write stands, since it may be the first of two."""
    before = plan.before.plain if plan.before else None
    problem = newly_broken(plan.target, before, unify_newlines(plan.text))
    return scrub(f" Warning: now it does not parse: {problem}") if problem else ""


def _diff_of(make_plan: Callable[..., PlannedWrite]) -> Action:
    return lambda arguments, session: _diff(make_plan(**arguments, session=session), session)


def _diff(plan: PlannedWrite, session: Session) -> str:
    name = relative(plan.target, session)  # past any link: the file that will really change
    diff = diffs.unified(name, plan.before.plain if plan.before else None, unify_newlines(plan.text))
    return diff or scrub(f"{name}: no line changes" if plan.before else f"{name}: a new, empty file")
