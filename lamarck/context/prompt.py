"""The system prompt as a table: which sections, in what order, how long, and why.

Each mechanism still writes its own section. This module only decides where it stands and how much room it
has. What seldom changes comes first, because a provider's cache ends at the first byte that differs.
"""

import logging
from collections.abc import Callable
from dataclasses import dataclass

from pydantic import Field, PositiveInt, field_validator

from lamarck.core.agent import Agent
from lamarck.core.session import Session
from lamarck.storage.config import Settings
from lamarck.tools.workspace import fitting, lines_of

CUT = "[The rest of this section did not fit.]"
log = logging.getLogger(__name__)

Section = Callable[[Session], str]


@dataclass(frozen=True)
class Slot:
    name: str
    budget: int | str  # in characters; or the setting by which the section already chooses what fits
    why: str
    when: str


LAYOUT = (
    Slot("identity", "memory.soul_chars", "who is speaking: SOUL.md, if you wrote one", "always"),
    Slot("safety", 400, "what holds whatever SOUL.md says", "always"),
    Slot("platform", 300, "where the answer will be read", "always"),
    Slot("tools", 400, "what no one tool's description can say", "the agent has a shell"),
    Slot("planning", 300, "when to keep a list", "the agent has the todo tool"),
    Slot("learning", 300, "what it need not save by itself", "the agent has the memory tool"),
    Slot("project", 8_000, "this repository's conventions", "there is an AGENTS.md"),
    Slot("skills", "skills.catalogue_chars", "procedures that it can look up", "there are skills"),
    Slot("memory", "memory.standing_chars", "what you have taught it", "there are notes"),
    Slot("workspace", 1_000, "the folder, its git state and the date", "always"),
)
FIXED = ("identity", "safety")


class PromptSettings(Settings):
    table = "prompt"
    off: list[str] = Field([], description="Sections to leave out of the system prompt.")
    budgets: dict[str, PositiveInt] = Field(
        {}, description="Size limits of sections in characters, such as {project = 16000}."
    )

    @field_validator("off", "budgets")
    @classmethod
    def _known(cls, names: list[str] | dict[str, int]) -> object:
        allowed = [slot.name for slot in LAYOUT if slot.name not in FIXED]
        if unknown := [name for name in names if name not in allowed]:
            raise ValueError(f"{unknown[0]!r} is not one of {', '.join(allowed)}")
        return names

    def budget(self, slot: Slot) -> int | str:
        return self.budgets.get(slot.name, slot.budget)


def within(section: Section, name: str, budget: int) -> Section:
    """Cut between lines, since half a rule can mean its opposite. Both the model and the user are told."""

    def bounded(session: Session) -> str:
        if len(text := section(session)) <= budget:
            return text
        log.warning("The prompt's %s section was cut to %d characters. See [prompt] budgets.", name, budget)
        return "".join(fitting(lines_of(text), budget - len(CUT))) + CUT

    return bounded


def arrange(agent: Agent, settings: PromptSettings) -> None:
    """Call this once every section is there. One that the table does not know goes at the end."""
    written = dict(agent.sections)
    agent.sections.clear()
    for slot in LAYOUT:
        section, budget = written.pop(slot.name, None), settings.budget(slot)
        if section and slot.name not in settings.off:
            agent.sections[slot.name] = (
                within(section, slot.name, budget) if isinstance(budget, int) else section
            )
    agent.sections.update(written)
