"""Tell a conversation under way how its notes and skills have changed since its prompt was written.

What the model has been told is read from what it is still sent: the system prompt, then our earlier messages.
So nothing is kept on the side, and it makes no difference which process, or which editor, made the change.
"""

from collections.abc import Callable
from itertools import takewhile

from lamarck.context.compaction import Compactor
from lamarck.core.agent import Agent, Result
from lamarck.core.messages import Request, UserMessage
from lamarck.core.session import Session
from lamarck.core.stages import RunStage
from lamarck.knowledge.memory.memory import MEMORY_INTRO, Memory, as_bullet
from lamarck.knowledge.memory.notes import Note
from lamarck.learning.journal.journal import Journal

ADDED = "[New in what you remember about the user. Follow every rule here without being asked:]"
WITHDRAWN = "[These notes no longer hold. Do not follow them:]"
REPLACED = "[What you remember about the user has changed. Only the notes below still hold.]"
NO_NOTES = "There are none."
SKILLS = "[New skills. Before a task that one of these covers, read it with the `skill` tool:]"


class News:
    def __init__(self, agent: Agent, compactor: Compactor, memory: Memory, journal: Journal) -> None:
        self.agent, self.compactor, self.memory, self.journal = agent, compactor, memory, journal

    def around_run(
        self, message: UserMessage, session: Session, run: Callable[[UserMessage, Session], Result]
    ) -> Result:
        if session.prefix:  # otherwise the prompt is about to be written, from the same files
            visible = self.compactor.visible(session)
            if lines := [*self._of_notes(visible, session), *self._of_skills(visible, session)]:
                session.inbox.put(UserMessage("\n".join(lines), "harness"))
        return run(message, session)

    def _of_notes(self, visible: Request, session: Session) -> list[str]:
        if "memory" not in self.agent.sections:
            return []
        told, current = notes_told(visible), bullets(self.agent, "memory", session)
        gone = [line for line in told if line not in current]
        if gone:  # one that has only lost its place in the prompt still holds
            kept = {as_bullet(placed.note) for placed in self.memory.notes(session)}
            gone = [line for line in gone if line not in kept]
        if gone and not self._may_name(gone):
            return [REPLACED, *(current or [NO_NOTES])]
        return _under(WITHDRAWN, gone) + _under(ADDED, [line for line in current if line not in told])

    def _may_name(self, gone: list[str]) -> bool:
        """Only a lesson that was undone or replaced is said again, never what was forgotten or deleted."""
        entries = self.journal.entries(state=("applied", "undone"), action=("add", "supersede", "forget"))
        withheld, lessons = self.journal.withheld.all(), set()
        forgotten: list[str] = []
        replacements = "\n".join(entry.reason for entry in entries if entry.action == "supersede")
        for entry in entries:
            if entry.turn in withheld or (entry.action, entry.state) == ("forget", "applied"):
                forgotten += filter(None, entry.text.split("; "))  # one entry may stand for several notes
            elif entry.state == "undone" or entry.text in replacements:
                lessons.add(as_bullet(Note(entry.text, quote=entry.quote)))
        return all(line in lessons and not any(text in line for text in forgotten) for line in gone)

    def _of_skills(self, visible: Request, session: Session) -> list[str]:
        told = "\n".join([visible.system, *_from_harness(visible)])
        return _under(SKILLS, [line for line in bullets(self.agent, "skills", session) if line not in told])


def bullets(agent: Agent, section: str, session: Session) -> list[str]:
    """Through the prompt's own section, so with its scope and its budget."""
    write = agent.sections.get(section)
    return list(filter(_is_bullet, write(session).split("\n"))) if write else []


def notes_told(visible: Request) -> list[str]:
    """The notes that the model takes to be in force."""
    _, intro, rest = visible.system.rpartition(f"{MEMORY_INTRO}\n")
    told = list(takewhile(_is_bullet, rest.split("\n"))) if intro else []
    for text in _from_harness(visible):
        if not text.startswith((ADDED, WITHDRAWN, REPLACED)):
            continue
        heading = ""
        for line in text.split("\n"):
            if not _is_bullet(line):
                heading, told = line, [] if line == REPLACED else told
            elif heading != SKILLS:
                told = [other for other in told if other != line] + [line] * (heading != WITHDRAWN)
    return told


def _from_harness(visible: Request) -> list[str]:
    return [m.text for m in visible.messages if isinstance(m, UserMessage) and m.source == "harness"]


def _is_bullet(line: str) -> bool:
    return line.startswith("- ")


def _under(heading: str, lines: list[str]) -> list[str]:
    return [heading, *lines] if lines else []


def install(agent: Agent, compactor: Compactor, memory: Memory, journal: Journal) -> None:
    agent.wrap(RunStage.ENRICH, News(agent, compactor, memory, journal).around_run)
