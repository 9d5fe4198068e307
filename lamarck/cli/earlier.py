"""Earlier conversations in this folder, for `--continue` and `/resume`."""

import shlex
from dataclasses import dataclass
from pathlib import Path

from lamarck.cli.terminal.output import safe, table
from lamarck.core.errors import LamarckError
from lamarck.core.messages import AssistantMessage
from lamarck.core.session import Session
from lamarck.knowledge.exchange import fit_to_share
from lamarck.storage.home import Home
from lamarck.storage.text import shorten
from lamarck.storage.transcripts import Transcripts
from lamarck.tools.workspace import WORKTREES, project_root

SHOWN = 9  # each has a key of its own
SEARCHED = 300
EXCHANGE_CHARS = 1_500
NONE = "There is no earlier conversation in {folder}. `lamarck sessions list` shows those of every folder."


@dataclass(frozen=True)
class Listed:
    id: str
    when: str
    title: str


def latest(home: Home, workspace: Path, *, in_a_worktree: bool = False) -> str:
    folder = project_root(workspace) / WORKTREES if in_a_worktree else workspace
    if found := Transcripts(home).last_said_in(folder, 1, below=in_a_worktree):
        return found[0].session
    raise LamarckError(NONE.format(folder=folder))


def choose(home: Home, wanted: str, session: Session, *, can_ask: bool) -> str:
    """`wanted` is an id, a number from the list, words from a first message, or nothing."""
    if wanted and Transcripts(home).last(wanted):
        return wanted
    is_number = wanted.isdecimal() and len(wanted) == 1
    found = _listed(home, session, "" if is_number else wanted)
    if is_number and 0 < int(wanted) <= len(found):
        return found[int(wanted) - 1].id
    if wanted and (is_number or not found):
        raise LamarckError(f"No earlier conversation here matches {wanted[:80]!r}. /resume alone lists them.")
    if not found:
        raise LamarckError(NONE.format(folder=session.workspace))
    if wanted and len(found) == 1:
        return found[0].id
    if can_ask:
        return _pick(found)
    rows = table([vars(each) for each in found], ["id", "when", "title"])
    raise LamarckError(f"{rows}\nName one: /resume ID")


def last_exchange(home: Home, session_id: str) -> tuple[str, str]:
    """The last message and the last words in answer, without secrets or what was to be forgotten."""
    transcripts = Transcripts(home)
    for said in fit_to_share(transcripts.human_messages(session_id, SHOWN), home):
        turn = [stored.message for stored in fit_to_share(transcripts.turn(said.seq), home)]
        answers = [message.text for message in turn if isinstance(message, AssistantMessage) and message.text]
        return shorten(said.message.text, EXCHANGE_CHARS), shorten("".join(answers[-1:]), EXCHANGE_CHARS)
    return "", ""


def way_back(session: Session) -> str:
    isolated = " --worktree" * (WORKTREES in session.workspace.parts)
    return f"lamarck{isolated} --session {shlex.quote(session.id)}"


def _listed(home: Home, current: Session, words: str) -> list[Listed]:
    transcripts, found = Transcripts(home), []
    for last in transcripts.last_said_in(current.workspace, SEARCHED if words else SHOWN + 1):
        first = fit_to_share(transcripts.human_messages_from(last.session, 0, 3), home)
        title = " ".join(first[0].message.text[:500].split()) if first else last.session
        if last.session != current.id and all(word in title.casefold() for word in words.casefold().split()):
            found.append(Listed(last.session, f"{home.local(last.time):%b %d %H:%M}", title))
    return found[:SHOWN]


def _pick(found: list[Listed]) -> str:
    """Nothing, if the person backs out."""
    from prompt_toolkit.key_binding import KeyBindings
    from prompt_toolkit.shortcuts import choice

    keys = KeyBindings()
    for key in ("escape", "c-c", "c-d"):
        keys.add(key, eager=True)(lambda event: event.app.exit(result=""))
    options = [(each.id, f"{each.when}  {shorten(safe(each.title), 56)}") for each in found]
    return choice("Which one? Enter resumes, Esc goes back.", options=options, key_bindings=keys)
