"""The whole agent, in one function. The `lamarck` command and `open_agent` both call it.

Each `install` adds one mechanism, and is given the others that it needs. Where a wrapper runs is decided by
its stage in `core/stages.py`. The order here decides only the order within a stage, and the order in which
tools and groups are listed to the model.
"""

from collections.abc import Collection, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Literal, get_args

from lamarck.cli import inspecting
from lamarck.cli.commands import insights
from lamarck.context import compaction, guidance, project, prompt, results
from lamarck.context.view import Compactions
from lamarck.context.window import ContextSettings
from lamarck.core.agent import Agent
from lamarck.core.messages import Model
from lamarck.guard import exec_tool, secrets, write_guard
from lamarck.guard.checkpoints import recording
from lamarck.guard.hooks import hooks, trusted_servers
from lamarck.guard.permissions import permissions
from lamarck.insights import budget, ledger, traces
from lamarck.insights.prices import PriceSettings
from lamarck.knowledge.memory import layers
from lamarck.knowledge.memory.memory import Memory
from lamarck.knowledge.recall import recall
from lamarck.knowledge.recall.providers import MemoryProvider
from lamarck.knowledge.skills import library as skills
from lamarck.knowledge.skills import skill_offers
from lamarck.learning.checks import enforcement
from lamarck.learning.context import (
    before_compaction,
    edit_lessons,
    edited_files,
    interjections,
    news,
    prefetch,
    restating,
)
from lamarck.learning.context.proposals import Proposals
from lamarck.learning.curator import merging
from lamarck.learning.curator import schedule as curator_schedule
from lamarck.learning.curator.curator import Curator, CuratorSettings
from lamarck.learning.curator.references import Referrer
from lamarck.learning.forgetting import eraser
from lamarck.learning.journal.journal import Journal
from lamarck.learning.review import background, forgetting, memory_tool, recoveries
from lamarck.learning.review.memory_writer import MemoryWriter
from lamarck.learning.review.review import Review
from lamarck.learning.skills import capture, lifecycle, on_request, sharing
from lamarck.learning.trials import probation, trials
from lamarck.models.recovery import recovery
from lamarck.models.settings import ModelSettings
from lamarck.service.channels.settings import CHANNEL_SETTINGS
from lamarck.service.cron import tool as cron_tool
from lamarck.service.cron.jobs import CronSettings, Jobs
from lamarck.service.extension import groups as extension
from lamarck.service.extension.settings import ExtensionSettings
from lamarck.service.gateway.settings import GatewaySettings
from lamarck.service.profiles import isolation
from lamarck.service.profiles.profiles import ProfileSettings
from lamarck.service.workflows import workflows
from lamarck.storage import saving
from lamarck.storage.config import Settings
from lamarck.storage.home import CHECKPOINTS, Home, UserSettings
from lamarck.storage.transcripts import Transcripts
from lamarck.teamwork.kanban import kanban
from lamarck.teamwork.kanban.settings import KanbanSettings
from lamarck.teamwork.planning import planner as planning
from lamarck.teamwork.planning import system_plans
from lamarck.teamwork.subagents import delegation, editor
from lamarck.teamwork.worktrees import worktrees
from lamarck.tools import files, pool, search, shell
from lamarck.tools.mcp import servers as mcp_servers
from lamarck.tools.system import groups as system
from lamarck.tools.system.programs import Programs
from lamarck.tools.web import web

if TYPE_CHECKING:
    from lamarck.service.extension.program import Program

# The mechanisms that nothing else depends on, so that a lab can show the agent with and without one.
Extra = Literal["scripts_and_editor", "workflows", "system", "self_extension", "checks_and_trials"]
EXTRAS: tuple[Extra, ...] = get_args(Extra)


@dataclass(frozen=True, kw_only=True)
class Parts:
    """The agent, and those of its mechanisms that a caller may want to reach."""

    agent: Agent
    home: Home
    transcripts: Transcripts
    memory: Memory
    recall: recall.Recall
    library: skills.Library
    review: Review
    lifecycle: lifecycle.Lifecycle
    curator: Curator
    compactor: compaction.Compactor
    jobs: Jobs
    team: delegation.Team
    pool: pool.Pool
    servers: mcp_servers.Servers
    permissions: permissions.Permissions
    hooks: hooks.Hooks
    worktrees: worktrees.Worktrees
    planner: planning.Planner


def assemble(
    home: Home,
    model: Model,
    *,
    memory_providers: Sequence[MemoryProvider] = (),
    extras: Collection[Extra] = EXTRAS,
    machine: Programs | None = None,
    own_code: "Program | None" = None,
) -> Parts:
    """`machine` and `own_code` stand in for the system's programs and for Lamarck's source, in a demo."""
    agent = Agent(model)
    with ExitStack() as on_failure:  # a bad setting must not leave the threads of half an agent running
        on_failure.push(agent)
        parts = _install_all(agent, home, memory_providers, extras, machine, own_code)
        on_failure.pop_all()
    return parts


def _install_all(
    agent: Agent,
    home: Home,
    memory_providers: Sequence[MemoryProvider],
    extras: Collection[Extra],
    machine: Programs | None,
    own_code: "Program | None",
) -> Parts:
    agent.cleanup.callback(home.close)
    known_secrets = secrets.known_secrets(home.env)

    # Files, the shell and the stored conversation
    is_anothers = partial(isolation.is_anothers, home=home)
    files.install(agent, protected=home.root, copies=home.root / CHECKPOINTS / "seen", hidden=is_anothers)
    search.install(agent, hidden=is_anothers)
    shell.install(agent, hide=partial(secrets.mask, known=known_secrets))
    write_guard.install(agent)
    secrets.install(agent, known_secrets)
    history = saving.install(agent, home)
    in_view = Compactions(home.db).in_view

    # What it knows: notes, search and skills
    notes, journal = Memory(home), Journal(home)
    memory_writer = MemoryWriter(notes, history, journal)
    review = background.install(agent, memory_writer)
    memory_tool.install(agent, review)
    layers.install(agent, notes)
    index = recall.install(agent, notes, history, memory_providers)
    library = skills.install(agent, home, partial(sharing.without_lessons, journal))
    skill_offers.install(agent, library, in_view)
    agent.mechanisms[skills.Library] = library

    # How it learns: the review, and the curator of skills
    eraser.install(agent, home)
    forgetting.install(agent, memory_writer, review.mark_words_as_read)
    skill_states = lifecycle.install(agent, library, journal)
    on_request.install(agent, capture.install(review, library, skill_states))
    recoveries.install(review)
    curator = curator_schedule.install(agent, skill_states, history)
    merging.install(agent, curator)

    # Long conversations
    compactor = compaction.install(
        agent, history, lambda session: journal.withheld.positions(history.current(session.id))
    )
    before_compaction.install(agent, compactor, review)
    results.install(agent, compactor)
    prefetch.install(agent, compactor, index, journal)

    # Lessons for a conversation under way, and corrections that come outside a message
    news.install(agent, compactor, notes, journal)
    restating.install(agent)
    interjections.install(agent)
    edited_files.install(agent, home)
    edit_lessons.install(review)
    agent.mechanisms[Proposals] = Proposals(journal, history)

    # Spending, traces and failed model calls
    spending = ledger.install(agent, home)
    budget.install(spending)
    traces.install(agent, home)
    recovery.install(agent, home, compactor.compact)
    insights.install(agent, spending)
    inspecting.install(agent, memory_writer)

    # Scheduled jobs, subagents, and tools that load on demand
    jobs = cron_tool.install(agent, home)
    curator.referrers.append(lambda: [Referrer(*found) for found in jobs.prompts()])  # keeps a job's skills
    team = delegation.install(agent, home)
    late_tools = pool.install(agent, in_view)
    team.tool_sources.append(
        lambda child, permits: pool.USE in child.tools and late_tools.share_with(child, permits)
    )
    web.install(agent, home)
    servers = mcp_servers.install(late_tools, home, secrets)

    # Guards
    policy = permissions.install(agent, home)
    policy.judges["cron"] = cron_tool.judge
    points = hooks.install(agent, home)
    compactor.on_start.append(points.before_compacting)
    compactor.on_summary.append(points.after_compacting)
    trusted_servers.install(late_tools, servers, points.hooks)
    recording.install(agent, home, policy)

    # Larger tasks
    trees = worktrees.install(agent, home, team)
    planner = planning.install(agent, home, compactor, policy)
    points.hooks.is_final.append(planner.is_on)  # a declined plan stays declined
    kanban.install(agent, home)

    if "scripts_and_editor" in extras:
        exec_tool.install(agent, policy)
        editor.install(agent, home, policy)
    if "workflows" in extras:
        workflows.install(agent, home, team, library)
    if "system" in extras:
        system.install(agent, home.settings(system.SystemSettings), machine or Programs())
        system_plans.install(planner)
    if "self_extension" in extras:
        extension.install(late_tools, journal, policy, trees, own_code)
    if "checks_and_trials" in extras:
        enforcement.install(review)
        trials.install(agent, probation.install(review, skill_states, curator))

    # Last, because they must know every section and every tool
    guidance.install(agent, home)
    project.install(agent, known_secrets, in_view, home.settings(prompt.PromptSettings))
    prompt.arrange(agent, home.settings(prompt.PromptSettings))
    isolation.install(agent, home)

    return Parts(
        agent=agent,
        home=home,
        transcripts=history,
        memory=notes,
        recall=index,
        library=library,
        review=review,
        lifecycle=skill_states,
        curator=curator,
        compactor=compactor,
        jobs=jobs,
        team=team,
        pool=late_tools,
        servers=servers,
        permissions=policy,
        hooks=points.hooks,
        worktrees=trees,
        planner=planner,
    )


# The tables of config.toml, in the order in which the manual and `lamarck config` list them.
SETTINGS: Sequence[type[Settings]] = (
    ModelSettings,
    UserSettings,
    background.ReviewSettings,
    skills.SkillSettings,
    layers.MemorySettings,
    recall.RecallSettings,
    capture.CaptureSettings,
    CuratorSettings,
    merging.MergeSettings,
    ContextSettings,
    budget.BudgetSettings,
    PriceSettings,
    traces.TraceSettings,
    recovery.RecoverySettings,
    CronSettings,
    GatewaySettings,
    *CHANNEL_SETTINGS,
    ProfileSettings,
    isolation.ToolSettings,
    delegation.TeamSettings,
    mcp_servers.McpSettings,
    web.WebSettings,
    permissions.PermissionSettings,
    hooks.HookSettings,
    worktrees.WorktreeSettings,
    planning.PlanSettings,
    KanbanSettings,
    prompt.PromptSettings,
    editor.EditorSettings,
    workflows.WorkflowSettings,
    system.SystemSettings,
    ExtensionSettings,
    enforcement.CheckSettings,
    probation.ProbationSettings,
    trials.TrialSettings,
)
