"""s12: the agent that learns, with every mechanism of the first eleven chapters."""

from collections.abc import Sequence

from lamarck.cli import insights, inspecting
from lamarck.context.window import ContextSettings
from lamarck.core.agent import Agent
from lamarck.core.messages import Model
from lamarck.insights import budget, ledger, traces
from lamarck.insights.prices import PriceSettings
from lamarck.knowledge.layers import MemorySettings
from lamarck.knowledge.providers import MemoryProvider
from lamarck.knowledge.recall import RecallSettings
from lamarck.knowledge.skills import SkillSettings
from lamarck.learning import recoveries
from lamarck.learning.background import ReviewSettings
from lamarck.learning.capture import CaptureSettings
from lamarck.learning.curator import CuratorSettings
from lamarck.learning.merging import MergeSettings
from lamarck.models import recovery
from lamarck.models.settings import ModelSettings
from lamarck.recipes.lasting import Lasting, lasting
from lamarck.storage.home import Home, UserSettings

SETTINGS = (
    ModelSettings,
    UserSettings,
    ReviewSettings,
    SkillSettings,
    MemorySettings,
    RecallSettings,
    CaptureSettings,
    CuratorSettings,
    MergeSettings,
    ContextSettings,
    budget.BudgetSettings,
    PriceSettings,
    traces.TraceSettings,
    recovery.RecoverySettings,
)


def learner_parts(home: Home, model: Model, providers: Sequence[MemoryProvider] = ()) -> Lasting:
    parts = lasting(home, model, providers)
    agent = parts.agent

    books = ledger.install(agent, home)
    budget.install(books)
    traces.install(agent, home)
    insights.install(agent, books)

    recovery.install(agent, home, parts.compactor.compact)
    recoveries.install(parts.review)

    inspecting.install(agent, parts.review.keeper)
    return parts


def learner(home: Home, model: Model, *, memory_providers: Sequence[MemoryProvider] = ()) -> Agent:
    return learner_parts(home, model, memory_providers).agent
