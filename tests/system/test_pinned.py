"""What a change to the package's structure must leave as it is: the three chains, and the first request."""

import json
import platform
from dataclasses import asdict
from pathlib import Path

import pytest

from lamarck import ScriptedModel, open_agent
from lamarck.core.stages import ModelStage, RunStage, ToolStage
from tests.support.harness import echo

FIRST_REQUEST = Path(__file__).with_name("first_request.json")
CHAINS = {
    RunStage: """
        learning.forgetting.eraser.erase_first
        learning.curator.schedule.around_run
        learning.review.background.around_run
        storage.saving.keep
        knowledge.recall.recall.after_turn
        insights.traces.note_ending
        learning.review.forgetting.act_at_once
        knowledge.skills.skill_offers.on_request
        learning.skills.lifecycle.look_in_archive
        learning.context.prefetch.around_run
        learning.context.news.around_run
        learning.context.restating.restate
        learning.context.interjections.keep_unread
        learning.context.edited_files.around_run
        teamwork.subagents.background.around_run
        tools.pool.around_run
        guard.hooks.points.around_run
        guard.checkpoints.recording.around_run
        teamwork.planning.planner.Planner
        service.workflows.workflows.around_run
    """,
    ModelStage: """
        service.profiles.isolation.offer
        learning.checks.enforcement.around_model
        models.recovery.recovery.around_model
        context.compaction.around_model
        learning.context.before_compaction.add_rules_to_subagents
        insights.ledger.record
        learning.checks.enforcement.hold_back
    """,
    ToolStage: """
        tools.pool.around_tool
        learning.context.edited_files.around_tool
        guard.hooks.trusted_servers.check_first
        guard.checkpoints.recording.around_tool
        guard.secrets.hide
        tools.files.note_named_files
        tools.files.suggest_names
        guard.write_guard.refuse_copied_markup
        knowledge.skills.skill_offers.on_error
        context.results.around_tool
        models.recovery.loops.count
        context.project.on_touch
        guard.hooks.points.around_tool
        learning.checks.enforcement.around_tool
        service.profiles.isolation.enforce
        service.profiles.isolation.check_path
    """,
}


def name_of(wrapper):
    name = getattr(wrapper, "__name__", type(wrapper).__name__)
    return f"{wrapper.__module__.removeprefix('lamarck.')}.{name}"


@pytest.fixture
def agent(home):
    with open_agent(home.root, model=ScriptedModel(echo)) as agent:
        yield agent


@pytest.mark.parametrize("chain", CHAINS)
def test_the_wrappers_run_in_this_order(agent, session, chain):
    agent.run("Hello.", session)
    assert [name_of(wrapper) for wrapper in agent.chain(chain)] == CHAINS[chain].split()


def test_the_first_request_has_these_bytes(agent, home, session):
    agent.run("Hello.", session)
    request = agent.model.requests[0]
    system = request.system.replace(f"{home.now():%A %Y-%m-%d}", "TODAY")
    system = system.replace(str(session.workspace), "WORKSPACE")
    sent = {
        "system": system.replace(platform.system().replace("Darwin", "macOS"), "SYSTEM"),
        "messages": [{"text": message.text, "source": message.source} for message in request.messages],
        "tools": [asdict(tool) for tool in request.tools],
    }
    assert json.dumps(sent, indent=1) + "\n" == FIRST_REQUEST.read_text("utf-8")
