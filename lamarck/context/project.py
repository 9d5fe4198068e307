"""A repository's instructions for agents: AGENTS.md, CLAUDE.md and their like.

Those of the workspace and the folders above it open a conversation. Those of a folder below it arrive as a
message when a call first touches something there.

Whoever wrote the repository wrote them, and they are sent to your provider without anyone asking. So a link
that leads out of the repository is not followed, and anything that looks like a key is masked.
"""

import logging
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from lamarck.context.prompt import LAYOUT, PromptSettings, within
from lamarck.core.agent import Agent
from lamarck.core.messages import ToolCall, ToolResult, UserMessage
from lamarck.core.session import InView, Session, is_owner
from lamarck.core.stages import ToolStage
from lamarck.guard.secrets import mask
from lamarck.storage import instruction_files
from lamarck.storage.instruction_files import CLAUDE_FOLDER, CURSOR_FOLDER, MAX_BYTES, is_markdown
from lamarck.storage.sensitive import PACKAGES, is_secret
from lamarck.storage.text import Unreadable, read_text, scrub
from lamarck.tools.workspace import WORKTREES, project_root

INTRO = "This project's conventions, nearest folder first. The nearer wins, and the user wins over all."
LATER = "[More of this project's conventions, for the files that you have just touched.]"
MAX_COMMAND_WORDS, MAX_PATTERNS = 50, 200
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Page:
    heading: str
    text: str
    patterns: Sequence[str]  # if it has any, it is only for the files that they match


class Told(set[str]):
    """The warnings that a conversation has had."""


class Queued(list[str]):
    """The conventions that are still in a session's inbox."""


def pages(folder: Path, root: Path, warn: Callable[[str], None]) -> Iterator[Page]:
    for first in instruction_files.in_folder(folder):
        patterns: list[str] = []
        for file in instruction_files.with_included(first):
            if not (text := _read(file, root, warn)):
                if file == first:
                    break
                continue
            if file == first:
                patterns, text = instruction_files.split_rule(text)
            for other in instruction_files.mentioned(file, text):
                if not is_markdown(other) and os.path.isfile(other):  # noqa: PTH113 (this one never raises)
                    warn(f"{other} was not read: {file.name} may include only Markdown files.")
            yield Page(f"## {file.relative_to(root).as_posix()}\n", text, patterns)


def _read(path: Path, root: Path, warn: Callable[[str], None]) -> str:
    if not os.path.lexists(path):
        return ""
    target = Path(os.path.realpath(path))
    is_inside = target.is_relative_to(root) and path.is_relative_to(root)
    if not is_inside or (target != path and not is_markdown(target)) or is_secret(target):
        warn(f"{path} was not read: only a Markdown file in the same repository may be linked or included.")
        return ""
    try:
        return scrub(read_text(target, MAX_BYTES).plain).strip()
    except Unreadable as error:
        warn(str(error))
        return ""


def _joined(intro: str, found: Iterable[Page], secrets: Sequence[str]) -> str:
    """Many repositories keep one text under two names. It is sent once."""
    headings: dict[str, str] = {}
    for page in found:
        headings.setdefault(page.text, page.heading)
    parts = [heading + mask(text, secrets) for text, heading in headings.items()]
    return "\n".join([intro, *parts]) if parts else ""


def instructions(workspace: Path, root: Path, secrets: Sequence[str]) -> str:
    """The nearest file comes first, so that it is the last to be lost if the section is cut."""
    folders = (folder for folder in (workspace, *workspace.parents) if folder.is_relative_to(root))
    found = (page for folder in folders for page in pages(folder, root, log.warning))
    return _joined(INTRO, (page for page in found if not page.patterns), secrets)


def pages_for(path: Path, workspace: Path, root: Path, warn: Callable[[str], None]) -> Iterator[Page]:
    """Those that apply to `path`, and that a conversation in `workspace` did not open with."""
    for folder in (path, *path.parents):
        is_below = workspace in folder.parents
        if is_below and not {*PACKAGES, WORKTREES}.isdisjoint(folder.relative_to(workspace).parts):
            continue  # someone else's package, or another copy of this repository
        has_rules = any((folder / name).is_dir() for name in (CLAUDE_FOLDER, CURSOR_FOLDER))
        if is_below or (folder.is_relative_to(root) and has_rules):
            for page in pages(folder, root, warn if is_below else lambda said_at_the_start: None):
                if _matches(page.patterns, path.relative_to(folder)) if page.patterns else is_below:
                    yield page


def _matches(patterns: Sequence[str], relative: Path) -> bool:
    from pathspec import GitIgnoreSpec

    plain = list(patterns)
    for number, pattern in enumerate(plain):  # *.{ts,tsx} is two patterns
        if len(plain) < MAX_PATTERNS and (choice := re.search(r"\{([^{}]*)\}", pattern)):
            plain += [pattern.replace(choice[0], one.strip(), 1) for one in choice[1].split(",")]
            plain[number] = ""
    try:
        return GitIgnoreSpec.from_lines(one.removeprefix("./") for one in plain).match_file(relative)
    except (ValueError, re.error):  # a rule that is sent too often does less harm than one that is lost
        return True


def _touched(agent: Agent, call: ToolCall, workspace: Path) -> set[Path]:
    """A file tool's path, or the words of a command that are paths."""
    tool, arguments = agent.tools.added(call.name), call.parsed() or {}
    is_on_files = tool and (tool.reads_files or tool.writes_file)
    given = arguments.get("path" if is_on_files else "command") if tool else None
    if not isinstance(given, str):
        return set()
    words = [given] if is_on_files else re.findall(r"[\w./@+-]+", given)[:MAX_COMMAND_WORDS]
    paths = (Path(os.path.realpath(workspace / word)) for word in words if os.path.exists(workspace / word))  # noqa: PTH110
    return {path for path in paths if workspace in path.parents}


def install(agent: Agent, secrets: Sequence[str], in_view: InView, settings: PromptSettings) -> None:
    budget = int(settings.budget(next(slot for slot in LAYOUT if slot.name == "project")))

    def project(session: Session) -> str:
        return instructions(session.workspace.resolve(), project_root(session.workspace), secrets)

    def message(page: Page, session: Session) -> str:
        return within(lambda session: _joined(LATER, [page], secrets), "project", budget)(session)

    def bring(path: Path, session: Session) -> None:
        def warn(problem: str) -> None:
            if problem not in session.state(Told):
                session.state(Told).add(problem)
                log.warning("%s", problem)

        found = list(pages_for(path, session.workspace.resolve(), project_root(session.workspace), warn))
        queued = session.state(Queued)
        if session.inbox.empty():
            queued.clear()
        sent = [m.text for m in in_view(session) if m.text.startswith(LATER)] if found else []
        for page in {page.text: page for page in reversed(found)}.values():
            if not any(text.startswith(f"{LATER}\n{page.heading}") for text in (*sent, *queued)):
                queued.append(message(page, session))
                session.inbox.put(UserMessage(queued[-1], "harness"))

    def on_touch(
        call: ToolCall, session: Session, run: Callable[[ToolCall, Session], ToolResult]
    ) -> ToolResult:
        result = run(call, session)
        if result.outcome != "refused" and is_owner(session):
            for path in sorted(_touched(agent, call, session.workspace.resolve())):
                bring(path, session)
        return result

    agent.sections["project"] = project
    if "project" not in settings.off:
        agent.wrap(ToolStage.RESULT, on_touch)
