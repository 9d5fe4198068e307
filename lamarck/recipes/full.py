"""s24: all 24 chapters in one agent. The `lamarck` command runs this function."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from lamarck.context import guidance, project, prompt
from lamarck.core.agent import Agent
from lamarck.core.messages import Model
from lamarck.guard.secrets import known_secrets
from lamarck.knowledge.providers import MemoryProvider
from lamarck.recipes import guarded
from lamarck.recipes.guarded import Guarded, guarded_parts
from lamarck.service import fences
from lamarck.storage.home import Home
from lamarck.teamwork import kanban, planning, worktrees
from lamarck.tools.workspace import project_root

SETTINGS = (
    *guarded.SETTINGS,
    worktrees.WorktreeSettings,
    planning.PlanSettings,
    kanban.KanbanSettings,
    prompt.PromptSettings,
)


@dataclass(frozen=True)
class Full(Guarded):
    home: Home
    worktrees: worktrees.Worktrees
    planner: planning.Planner


Addition = Callable[[Full], object]


def full_parts(
    home: Home, model: Model, providers: Sequence[MemoryProvider] = (), additions: Sequence[Addition] = ()
) -> Full:
    guard = guarded_parts(home, model, providers)
    trees = worktrees.install(guard.agent, home, guard.team)
    planner = planning.install(guard.agent, home, guard.compactor, guard.permissions)
    guard.hooks.may_send_back = lambda session: not planner.is_on(session)  # a declined plan stays declined
    kanban.install(guard.agent, home)
    parts = Full(**vars(guard), home=home, worktrees=trees, planner=planner)
    for add in additions:
        add(parts)
    guidance.install(parts.agent)
    project.install(parts.agent, project_root, known_secrets(home.env))
    prompt.arrange(parts.agent, home.settings(prompt.PromptSettings))
    fences.install(parts.agent, home)  # last, so that it knows every tool
    return parts


def full(
    home: Home, model: Model, providers: Sequence[MemoryProvider] = (), additions: Sequence[Addition] = ()
) -> Agent:
    return full_parts(home, model, providers, additions).agent
