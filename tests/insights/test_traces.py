"""Traces keep the shape of a run, for a while, and none of its words."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from lamarck.cli.main import run
from lamarck.core.agent import Agent
from lamarck.core.errors import ModelError
from lamarck.core.messages import AssistantMessage, Usage
from lamarck.core.session import Session
from lamarck.core.tools import Tool
from lamarck.insights import ledger, traces
from lamarck.insights.traces import Traces
from lamarck.models.scripted import ScriptedModel, call
from lamarck.storage.home import Home
from tests.support.harness import calls_then


def traced(home, script):
    agent = Agent(ScriptedModel(script))
    ledger.install(agent, home)
    return agent, traces.install(agent, home)


@pytest.fixture
def trace(capsys):
    def command(*arguments, code=0):
        assert run({"trace": ""}, None, ["trace", *arguments]) == code
        printed = capsys.readouterr()
        return json.loads(printed.out) if "--json" in arguments else printed.err if code else printed.out

    return command


def test_a_helper_nests_inside_its_tool_and_streamed_words_add_no_rows(home, trace):
    def delegate(session: Session):
        return agent.child().run("Help.", session.child()).text

    def script(request):
        return calls_then(call("delegate"), call("nope"))(request) if request.tools else "word " * 500

    agent, kept = traced(home, script)
    agent.add_tool(Tool.from_function(delegate, "read"))
    agent.run("Go")
    tree = [line[10:] for line in trace("show").split("\n\n")[1].splitlines()]
    assert tree == [
        "agent chat",
        "  turn",
        "    message chat",
        "    tool delegate",
        "      agent chat",
        "        turn",
        "          message chat",
        "  turn",
        "    message chat",
        "    tool (unknown)  [error]",
        "  turn",
        "    message chat",
    ]
    assert len(kept.all()) == len(tree)
    stats = {row["name"]: row["outcomes"] for row in trace("stats", "--json")}
    assert (stats["message chat"], stats["tool (unknown)"]) == ({"ok": 4}, {"error": 1})
    assert "tool delegate" in trace("stats")


def test_no_words_reach_the_traces_or_the_ledger(home):
    secret = "hunter2-swordfish"

    def echo(text: str):
        return text

    def script(request):
        if len(request.messages) > 1:
            raise ModelError("bad_request", f"Cannot read {secret}", status=400)
        return AssistantMessage(secret, (call("echo", text=secret), call(secret)))

    agent, kept = traced(home, script)
    agent.add_tool(Tool.from_function(echo, "read"))
    agent.listeners.append(lambda event: event.kind == "tool" and agent.tell(secret, session))
    session = Session()
    with pytest.raises(ModelError):
        agent.run(f"My password is {secret}", session)
    assert kept.newest(1)[0].outcome == "bad_request"
    home.close()
    assert secret.encode() not in (home.root / "state.db").read_bytes()


def test_a_run_can_be_seen_while_it_is_stuck_and_stays_deleted_if_deleted_then(home):
    seen = []

    def script(request):
        seen.extend((step.kind, step.outcome) for step in kept.all())
        kept.delete(None)
        return calls_then(call("nope"))(request)

    agent, kept = traced(home, script)
    agent.run("Go")
    assert seen == [("agent", "open"), ("turn", "open"), ("message", "open")]
    assert kept.all() == []


def test_a_notice_leaves_no_trace(home):
    agent, kept = traced(home, lambda request: "Hello")
    agent.tell("Learned something.", Session())
    assert kept.all() == []


def test_traces_expire_whole_and_the_ledger_stays(home):
    home.config_file.write_text('[traces]\nkeep_days = 2\n[user]\ntimezone = "UTC"\n')
    times = [datetime(2026, 3, 1, 23, 59, tzinfo=UTC)]

    def script(request):  # each call takes half a day, so runs cross midnight
        times.append(times[-1] + timedelta(hours=12))
        return calls_then(call("nope"))(request)

    agent, kept = traced(Home(home.root, clock=lambda: times[-1]), script)
    for _ in range(4):
        agent.run("Go")
    assert [root.day for root in kept.newest(9)] == ["2026-03-04", "2026-03-03"]
    assert len(kept.all()) == 2 * 6
    assert len(ledger.Ledger(home).calls()) == 8
    kept.home.close()


def test_zero_days_keeps_none(home):
    traced(home, lambda request: "Hello")[0].run("Hi")
    home.config_file.write_text("[traces]\nkeep_days = 0\n")
    traced(home, lambda request: "Hello")[0].run("Hi")
    assert Traces(home).all() == []


def test_list_show_and_delete(home, trace):
    assert trace("list", "--json") == trace("stats", "--json") == []
    assert "no traces" in trace("show", code=1)
    agent, _ = traced(home, lambda request: AssistantMessage("Hello", usage=Usage(120, 3)))
    for name in ("first", "second", "third\x1b[2J"):
        agent.run("Hi", Session(id=name))
    _, second, first = trace("list", "--json")
    assert (first["session"], first["usage"]["tokens"], first["usage"]["usd"]) == ("first", 123, None)
    assert trace("list", "--limit", "1").splitlines()[1].split()[-2:] == ["123", "unknown"]
    assert "\x1b" not in trace("show")
    assert len(trace("show", second["id"][:8], "--json")["spans"]) == 3

    for wrong in ("%", "", "' OR 1=1 --"):
        assert "lamarck trace list" in trace("delete", wrong, code=1)
    assert trace("delete", second["id"]) == "Deleted 1 trace.\n"
    assert trace("delete", "--all") == "Deleted 2 traces.\n"
    assert len(ledger.Ledger(home).calls()) == 3, "deleting traces must not reset a cap"


def test_a_run_that_ran_out_of_steps_is_not_ok(home):
    agent, kept = traced(home, lambda request: call("missing"))
    agent.max_steps = 1
    agent.run("Go.")
    assert kept.newest(1)[0].outcome == "max_steps"
