"""s04: the base agent with the review, skills and searchable memory."""

from collections.abc import Sequence
from dataclasses import dataclass

from lamarck.core.messages import Model
from lamarck.knowledge import layers, recall, skill_offers, skills
from lamarck.knowledge.providers import MemoryProvider
from lamarck.knowledge.recall import Recall
from lamarck.knowledge.skills import Library
from lamarck.learning import background, skill_writer
from lamarck.learning.review import Review
from lamarck.recipes.base import Base, base
from lamarck.storage.home import Home


@dataclass(frozen=True)
class Remembering(Base):
    recall: Recall
    library: Library
    review: Review


def remembering(home: Home, model: Model, providers: Sequence[MemoryProvider] = ()) -> Remembering:
    parts = base(home, model)
    agent, memory, transcripts = parts.agent, parts.memory, parts.transcripts

    layers.install(agent, memory)
    index = recall.install(agent, memory, transcripts, providers)

    library = skills.install(agent, home)
    review = background.install(agent, memory, transcripts)
    skill_writer.install(review, library)
    skill_offers.install(agent, library)
    return Remembering(agent, memory, transcripts, index, library, review)
