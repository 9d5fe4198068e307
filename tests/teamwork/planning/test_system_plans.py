import json
from contextlib import ExitStack

import pytest

from lamarck.core.gate import read_only
from lamarck.core.messages import ToolResult
from lamarck.core.session import Session
from lamarck.models.scripted import ScriptedModel, call
from lamarck.teamwork.planning.system_plans import INSTALL, INSTALL_AND_ENABLE, named
from lamarck.tools.system.programs import Programs
from tests.support.harness import calls_then
from tests.support.rig import assembled
from tests.support.system import pretend_machine

GROUPS = ("packages", "services", "monitor", "logs", "weather")


@pytest.fixture
def start(home, tmp_path):
    def start(config="", chat=lambda request: "From the model."):
        home.config_file.write_text(f"[review]\nenabled = false\n{config}")
        file, programs = pretend_machine(tmp_path)
        model = ScriptedModel(lambda request: {"steps": []} if request.purpose == "plan" else chat(request))
        parts = assembled(home, model, extras=["system"], machine=Programs(programs.get, True))
        return (
            parts,
            stack.enter_context(parts.agent).commands["plan"].run,
            lambda: json.loads(file.read_text()),
        )

    with ExitStack() as stack:
        yield start


def test_install_and_enable_is_planned_without_the_model_and_each_change_still_asks(start, session):
    parts, plan, machine = start()
    asked = []
    session.approver = lambda question: asked.append(question) or True
    assert plan("Please install nginx and enable it.", session).startswith("The plan is done.")
    assert [machine()[state] for state in ("installed", "enabled", "running")] == [["nginx"]] * 3
    assert parts.agent.model.requests == []
    assert [question.tool for question in asked] == ["plan", "package_install", *["service_control"] * 2]
    assert all(f"$ {question.preview}\n   RISKY" in asked[0].preview for question in asked[1:])


def test_a_declined_install_stops_the_rest(start, session):
    _, plan, machine = start()
    session.approver = lambda question: question.tool != "package_install"
    assert "step 1 of 4 failed" in plan("安装并启用 nginx", session)
    assert machine()["installed"] == machine()["enabled"] == []


def test_what_the_machine_does_not_know_goes_to_the_model(start, session):
    _, plan, _ = start()
    assert plan("Install dependencies.", session) == plan("Restart jq.", session) == "From the model."
    assert plan("Install jq.", session).startswith("The plan is done.")
    assert "[x] 1. Restart jq" in plan("Restart jq.", session)


@pytest.mark.parametrize(
    "message",
    ["don't install jq", "install jq tomorrow", "install jq?", "install --force", "install a and enable b"],
)
def test_a_rule_takes_only_a_whole_message(message):
    assert named(INSTALL + INSTALL_AND_ENABLE, message) is None


def test_a_rule_gets_round_no_deny_list(start, session):
    _, plan, machine = start('[tools]\ndeny = ["service_control"]')
    assert "REFUSED" in plan("Install and enable nginx", session)
    assert machine()["installed"] == []


def test_under_safe_a_plan_that_would_be_refused_is_not_asked_about(start, session):
    parts, plan, _ = start()
    parts.agent.limits.append(read_only)
    session.approver = lambda approval: pytest.fail("nobody should be asked")
    assert plan("Install and enable nginx", session).count("this run is read-only") == 3


def test_a_group_is_loaded_only_when_wanted_and_only_for_the_owner(start, session):
    parts, _, _ = start(chat=lambda request: "Hello.")

    def loaded():
        return [name for name in GROUPS if parts.agent.tools.groups[name].loaded]

    guest = Session(workspace=session.workspace, speaker="wire:ana", scope="user:ana")
    parts.agent.run("Hello there.", session)
    parts.agent.run("What is the weather?", guest)
    assert loaded() == []
    parts.agent.run("How much disk space is left?", session)
    assert loaded() == ["monitor"]
    request = parts.agent.model.requests[-1]
    assert any('"monitor_disk"' in message.text for message in request.messages)
    assert request.tools == parts.agent.model.requests[0].tools

    parts.agent.model.script = calls_then(call("use_tool", name="monitor_memory"))
    parts.agent.run("Now.", session)
    assert [m.outcome for m in session.messages if isinstance(m, ToolResult)] == ["ok"]
