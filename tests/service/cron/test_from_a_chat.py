"""Giving a job tools, trying it and asking after it, through the `cron` tool."""

import pytest

from lamarck.core.gate import always_yes
from lamarck.core.session import Session
from lamarck.core.toolbox import ToolFilter
from lamarck.guard.permissions.rules import PermissionSettings
from lamarck.models.scripted import call
from tests.support.cron import a_world, results_of_run, settings  # noqa: F401
from tests.support.harness import calls_then

ADD = {"action": "add", "when": "every 1h", "prompt": "water the ferns"}


def guest(world, name="chat:7"):
    return Session(id=f"{name}#2", kind="chat", chat=name, speaker=name, scope=f"user:{name}")


def use(world, session, job=lambda request: "The report.", **arguments):
    chat = calls_then(call("cron", **arguments))
    world.script = lambda request: (job if "Scheduled job" in str(request.messages) else chat)(request)
    world.agent.run("Please water the ferns.", session)
    return session.messages[-2]


def test_a_job_gets_the_tools_that_the_owner_saw_whatever_a_rule_allows(world, session):
    asked = []
    world.permissions.rules = PermissionSettings(allow=["cron"]).rules()
    session.approver = lambda question: not asked.append(question)
    assert use(world, session, **ADD, tools=["grep"]).outcome == "ok" and not asked
    world.jobs.remove(1)
    assert "bash web_fetch" in use(world, session, **ADD, tools=["bash", "web_fetch"]).text
    assert "may use bash, web_fetch without asking" in asked[0].preview and not asked[0].remember
    results_of_run(world, call("bash", command="touch made"))
    assert (world.workspace / "made").exists()


def test_no_tool_is_given_that_the_maker_lacks_or_that_no_job_may_have(world, session):
    world.agent.tools.restrict(ToolFilter(deny=["bash"]))
    session.approver = lambda question: pytest.fail("It is refused before anyone is asked")
    for name in ("bash", "shell", "cron", "memory", "delegate_task"):
        assert f"cannot have the tool {name!r}" in use(world, session, **ADD, tools=[name]).text
    (stranger := guest(world)).approver = always_yes
    assert "Only the owner" in use(world, stranger, **ADD, tools=["read_file"]).text
    assert world.jobs.all() == []


def test_a_job_can_be_run_now_and_its_status_read(world, session):
    job = world.add(allow=["write_file"], target="")
    assert "has not run yet" in use(world, session, action="status").text
    work = calls_then(call("write_file", path="out.txt", content="x"), answer="Written.")
    assert use(world, session, work, action="run", id=1).text.endswith(": ok. Written.")
    assert (world.workspace / "out.txt").exists() and world.jobs.get(1).due == job.due
    assert "Written." not in world.streamed, "the job's answer is not the conversation's"
    use(world, session, lambda request: "[BLOCKED] No water.", action="run", id=1)
    session.approver = None
    status = use(world, session, action="status", id=1).text
    assert status.index("failed. No water.") < status.index("ok. Written.") and "No scheduler" in status
    assert use(world, session, action="run", id=1).outcome == "refused"


def test_cancelling_the_turn_stops_the_run(world, session):
    def cancelled(request):
        session.cancel.set()
        assert request.cancel.wait(30)
        return call("list_dir", path=".")

    job = world.add()
    use(world, session, cancelled, action="run", id=1)
    assert world.states(job) == ["stopped"]


def test_a_guest_runs_only_their_own_job_and_not_over_and_over(world):
    use(world, guest(world), **ADD)
    for action in ("run", "status"):
        assert "no job with that id" in use(world, guest(world, "chat:8"), action=action, id=1).text
    assert [use(world, guest(world), action="run", id=1).outcome for _ in "12"] == ["ok", "refused"]
