"""Memory in layers, and a budget for how much of it opens a conversation.

SOUL is who the agent is, and only a person decides it. USER is how the person wants things done. MEMORY is
what is true, everywhere or in one project. The files may grow to megabytes; only their share of the prompt is
bounded, and what does not fit is still there for `recall` to find.
"""

import logging
from functools import lru_cache
from itertools import zip_longest

from pydantic import Field

from lamarck.core.agent import IDENTITY, Agent
from lamarck.core.session import Session
from lamarck.knowledge.memory.memory import MEMORY_INTRO, Memory, Placed, as_bullet
from lamarck.knowledge.memory.note_files import NoteFile
from lamarck.storage.config import Settings
from lamarck.storage.text import Unreadable, read_text, scrub

log = logging.getLogger(__name__)


class MemorySettings(Settings):
    table = "memory"
    standing_chars: int = Field(4_000, ge=0, description="Room in the system prompt for notes.")
    soul_chars: int = Field(4_000, ge=1, description="Room in the system prompt for SOUL.md.")


def standing(notes: list[Placed], budget: int) -> list[Placed]:
    """The notes that fit, in file order.

    Each file's learned notes (newest first) and its hand-written ones (top first) take turns to pick, so that
    a flood in one place cannot wash out the others.
    """
    queues: dict[tuple[str, bool], list[int]] = {}
    for number, placed in enumerate(notes):
        queues.setdefault((placed.layer, bool(placed.note.time)), []).append(number)
    in_turn = zip_longest(*(queue[::-1] if learned else queue for (_, learned), queue in queues.items()))
    chosen, room = [], budget
    for number in (number for picks in in_turn for number in picks if number is not None):
        if len(notes[number].note.text) >= room:  # as nearly all of thousands are
            continue
        size = len(as_bullet(notes[number].note)) + 1
        if size <= min(room, budget // 2):
            chosen.append(number)
            room -= size
    return [notes[number] for number in sorted(chosen)]


def install(agent: Agent, memory: Memory) -> None:
    settings = memory.home.settings(MemorySettings)

    def soul(session: Session) -> str:
        path = memory.home.root / "SOUL.md"
        try:
            text = scrub(read_text(path).plain).strip() if path.exists() else ""
        except Unreadable as error:
            log.warning("%s", error)
            return IDENTITY
        if len(text) > settings.soul_chars:
            log.warning(
                "Only %d characters of %s are used. See [memory] soul_chars.", settings.soul_chars, path
            )
        return text[: settings.soul_chars] or IDENTITY

    def remembered(session: Session) -> str:
        return section(*map(memory.open, memory.files(session).values()))

    @lru_cache(maxsize=16)
    def section(*files: NoteFile) -> str:
        notes = [placed for file in files for placed in file.placed]
        shown = standing(notes, settings.standing_chars)
        lines = [as_bullet(placed.note) for placed in shown]
        if overflow := len(notes) - len(shown):
            lines.append(f"{overflow} more notes did not fit. Search them with `recall`.")
        return "\n".join([MEMORY_INTRO, *lines]) if lines else ""

    agent.sections["identity"] = soul
    agent.sections["memory"] = remembered
