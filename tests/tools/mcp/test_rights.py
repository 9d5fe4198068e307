"""The pool inside the whole service: resumed, compacted, delegated, scheduled, and with guests about."""

import pytest

from lamarck.__main__ import COMMANDS, assembly
from lamarck.cli import main
from lamarck.core.messages import ToolResult
from lamarck.core.session import Session
from lamarck.models.scripted import ScriptedModel, call
from lamarck.service.cron.ticker import run_now
from lamarck.service.gateway import guests
from lamarck.teamwork.subagents.tasks import Task
from tests.support.harness import calls_then, with_reviewer
from tests.support.in_process import command, talking_to  # noqa: F401
from tests.support.mcp import Fake, configure, do, offers, use
from tests.support.rig import assembled
from tests.support.small_window import FILLER

ECHO, PID = use("mcp__shop__echo", text="hi"), use("mcp__shop__pid")
FIND = call("find_tools", query="shop")


@pytest.fixture
def fake(tmp_path):
    return Fake(tmp_path / "fake")


@pytest.fixture
def start(home, fake):
    agents = []

    def start(settings=""):
        configure(home, f"[review]\nenabled = false\n{settings}", shop=fake)
        parts = assembled(home, ScriptedModel(lambda request: "Fine."))
        agents.append(parts.agent)
        return parts

    yield start
    for agent in agents:
        agent.close()


def outcomes(results):
    return [result.outcome for result in results]


def all_sent(agent):
    """What the model was told, apart from the results of its own guesses."""
    requests = agent.model.requests
    return str([(r.tools, offers(r.messages), [m for m in r.messages if "mcp:" in m.text]) for r in requests])


def test_a_conversation_resumed_after_a_restart_can_still_call(start, fake, session):
    with start().agent as agent:
        do(agent, session, say="Ask the shop.")

    restarted = start()
    resumed = Session(id=session.id, workspace=session.workspace, approver=session.approver)
    restarted.transcripts.resume(resumed)
    assert outcomes(do(restarted.agent, resumed, ECHO)) == ["ok"]
    do(restarted.agent, resumed, say="The shop again.")
    assert resumed.prefix == session.prefix
    assert (len(offers(resumed.messages)), len(fake.heard("started"))) == (1, 2)


def test_descriptions_that_were_compacted_away_are_sent_again(start, session):
    parts = start()
    do(parts.agent, session, say="Ask the shop.")
    for _ in range(4):
        do(parts.agent, session, say=FILLER)
    parts.agent.model.script = lambda request: "They talked."
    assert parts.compactor.compact(session)
    assert offers(parts.compactor.visible(session).messages) == []

    assert outcomes(do(parts.agent, session, ECHO, FIND)) == ["ok", "ok"]
    assert len(offers(parts.agent.model.requests[-1].messages)) == 1


def test_the_trace_names_the_real_tool(home, start, session, capsys):
    with start().agent as agent:
        do(agent, session, ECHO)
    main.run(COMMANDS, assembly, ["trace", "stats", "--json"])
    printed = capsys.readouterr().out
    assert ("mcp__shop__echo" in printed, "use_tool" in printed) == (True, False)


@pytest.mark.parametrize("limit", ['deny = ["mcp__shop__p*"]', 'allow = ["read_file", "mcp__shop__echo"]'])
def test_a_profiles_lists_hold_for_tools_that_load_later(start, session, fake, limit, caplog):
    agent = start(f"[tools]\n{limit}").agent
    results = do(agent, session, FIND, ECHO, PID, call("mcp__shop__pid"), say="Ask the shop.")
    assert outcomes(results) == ["ok", "ok", "refused", "refused"]
    assert ("mcp__shop__echo" in all_sent(agent), "mcp__shop__pid" in all_sent(agent)) == (True, False)
    assert "use_tool" in [spec.name for spec in agent.model.requests[0].tools]
    assert (len(fake.heard("tools/call")), caplog.text) == (1, "")


@pytest.mark.parametrize("limit", ['deny = ["mcp__*"]', 'allow = ["read_file"]', 'allow = ["web_fetch"]'])
def test_a_server_with_nothing_permitted_is_neither_named_nor_started(start, session, fake, limit):
    agent = start(f"[tools]\n{limit}").agent
    *_, ran = do(agent, session, call("find_tools"), FIND, ECHO, say="Ask the shop.")
    assert (ran.outcome, "shop" in all_sent(agent), fake.heard("started")) == ("refused", False, [])


def test_a_misspelt_name_in_a_list_still_gets_its_warning(start, caplog):
    start('[tools]\ndeny = ["web_fetch", "web_fecth"]')
    assert [record.args[0] for record in caplog.records] == ["web_fecth"]


@pytest.mark.parametrize("opened", [[], ["find_tools", "use_tool"]])
def test_a_guest_gets_nothing_from_the_pool_even_if_given_the_pair(home, start, fake, opened):
    agent = start().agent
    guests.install(agent, home, opened)
    guest = Session(speaker="wire:ana", scope="wire:ana", approver=lambda approval: True)
    _, *results = do(agent, guest, FIND, ECHO, use("bash", command="true"), say="Ask the shop.")
    assert (outcomes(results), offers(guest.messages), fake.heard("started")) == (["refused"] * 2, [], [])


def test_a_guest_can_be_given_one_pooled_tool_by_name(home, start):
    agent = start().agent
    guests.install(agent, home, ["mcp__shop__echo"])
    guest = Session(speaker="wire:ana", scope="wire:ana", approver=lambda approval: True)
    assert outcomes(do(agent, guest, call("mcp__shop__echo", text="hi"), PID)) == ["ok", "refused"]
    assert [spec.name for spec in agent.model.requests[0].tools] == ["mcp__shop__echo"]


def run_job(parts, session, *calls, allow):
    job = parts.jobs.add(parts.jobs.draft("0 9 * * *", "Ask the shop.", session, allow=allow))
    parts.agent.model.script = with_reviewer(calls_then(*calls))
    return run_now(parts.agent, parts.jobs, job.id)


def test_a_job_has_the_pooled_tools_it_was_given_by_name_and_no_way_to_others(start, session, fake):
    parts = start()
    run = run_job(parts, session, FIND, ECHO, PID, allow=["mcp__shop__echo", "find_tools", "use_tool"])
    last = parts.agent.model.requests[-1]
    assert run.state == "failed" and "mcp__shop__pid" in run.output
    assert outcomes(m for m in last.messages if isinstance(m, ToolResult)) == ["error", "ok", "error"]
    assert last.tools[-1].name == "mcp__shop__echo"
    assert offers(last.messages) == []


def test_cron_add_checks_a_pooled_tools_name_against_its_server(start, monkeypatch):
    start()
    for name, value in {"LLM_PROVIDER": "deepseek", "MODEL_ID": "never-asked", "LLM_API_KEY": "x"}.items():
        monkeypatch.setenv(name, value)
    add = ["cron", "add", "0 9 * * *", "Report.", "--allow"]
    names = ("mcp__shop__echo", "mcp__shop__ehco", "use_tool")
    assert [main.run(COMMANDS, assembly, [*add, name]) for name in names] == [0, 2, 2]


def test_a_job_whose_server_is_down_fails_and_says_why(start, session, fake):
    fake.mood("down")
    run = run_job(start(), session, allow=["mcp__shop__echo"])
    assert (run.state, "The database is down" in run.output) == ("failed", True)


@pytest.mark.parametrize(
    ("tools", "calls"), [(None, ["echo", "pid"]), (["mcp__shop__echo"], ["echo"]), ([], [])]
)
def test_a_helper_reaches_what_its_task_allows(start, session, fake, tools, calls):
    parts = start()
    parts.agent.model.script = calls_then(FIND, ECHO, PID)
    assert parts.team.run(Task("Ask the shop.", tools=tools), session).stop == "done"
    assert [sent["params"]["name"] for sent in fake.heard("tools/call")] == calls
    assert ("mcp__shop__pid" in all_sent(parts.agent)) == (tools is None)


def test_safe_starts_only_a_server_that_is_believed(home, fake, tmp_path, command, talking_to):  # noqa: F811
    configure(home, shop=fake, clock=(clock := Fake(tmp_path / "clock")))
    talking_to(calls_then(FIND, ECHO), '[mcp]\ntrust_read_only = ["clock"]')
    command("ask", "--safe", "Ask the shop and the clock.")
    assert clock.heard("tools/list") and not (fake.folder / "heard.log").exists()
