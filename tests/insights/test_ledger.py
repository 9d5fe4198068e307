"""Every attempt is on the books, and what is not known is not zero."""

import os
import signal
import sqlite3
import subprocess
import sys
import threading
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from lamarck.core.agent import Agent
from lamarck.core.errors import LamarckError, ModelError
from lamarck.core.messages import AssistantMessage, Request, Usage, UserMessage
from lamarck.core.session import Session
from lamarck.core.tools import Tool
from lamarck.demo.stand_in import stand_in_reviewer
from lamarck.insights import ledger
from lamarck.insights.ledger import Ledger, ModelCall
from lamarck.insights.prices import cost
from lamarck.insights.report import summarize
from lamarck.models.remote import load_model
from lamarck.models.scripted import ScriptedModel, call
from lamarck.storage.home import Home
from tests.fakes import FakeProvider
from tests.support.harness import ROOT, calls_then
from tests.support.no_sync import REAL_CONNECT
from tests.support.rig import assembled

SIDE_CALL = Request("Summarise.", (UserMessage("A long story."),), purpose="compact")
PRICE = "input = 3\noutput = 15\ncache_read = 0.3\ncache_write = 3.75\n"


def watched(home, model):
    agent = Agent(model)
    return agent, ledger.install(agent, home)


def reporting(usage):
    return ScriptedModel(lambda request: AssistantMessage("Hello", usage=usage))


def remote(home, fake):
    return load_model(Home(home.root, environ=fake.env))


def test_reviews_summaries_and_helpers_are_on_the_bill(home, session):
    def script(request):
        if request.purpose in ("review", "note", "confirm", "rules"):
            return stand_in_reviewer(request)
        return calls_then(call("delegate"))(request) if request.tools else "Done."

    def delegate(session: Session):
        return agent.child().run("Help.", session.child()).text

    model = ScriptedModel(script)
    with assembled(home, model).agent as agent:
        agent.add_tool(Tool.from_function(delegate, "read"))
        agent.ask(SIDE_CALL, session)
        agent.run("I live in Lisbon.", session)
    rows = Ledger(home).calls()
    assert [row.purpose for row in rows] == [
        "compact",
        "chat",
        "rules",
        "chat",
        "chat",
        "review",
        "note",
        "confirm",
    ]
    assert len(rows) == len(model.requests)
    assert rows[3].session != session.id
    assert rows[1].run == rows[2].run == rows[3].run == rows[4].run
    assert len({row.run for row in rows}) == 3


@pytest.mark.parametrize("provider", ["anthropic", "openai", "openai_compat"])
def test_cached_tokens_from_the_wire_are_priced_as_cached(home, provider):
    home.config_file.write_text(f'[prices.models."{provider}/fake-model"]\n{PRICE}')
    reply = AssistantMessage("Hello", usage=Usage(1_000_000, 1_000, cache_read=900_000))
    with FakeProvider(provider, lambda request: reply) as fake:
        agent, books = watched(home, remote(home, fake))
        agent.run("Hi")
    [model] = summarize(books).by_model
    assert (model.name, model.tokens, model.cache_read) == (f"{provider}/fake-model", 1_001_000, 900_000)
    assert model.usd == pytest.approx(0.3 + 0.27 + 0.015)


def test_failed_cut_and_cancelled_attempts_are_recorded_as_unknown(home, session):
    with FakeProvider("openai_compat", lambda request: "A fairly long answer, in pieces.") as fake:
        agent, books = watched(home, remote(home, fake))
        fake.fail(429)
        with pytest.raises(ModelError):
            agent.run("Hi")
        fake.cut(3)
        agent.run("Hi")
        fake.stall(2)
        threading.Thread(target=lambda: fake.stalled.wait(30) and session.cancel.set()).start()
        agent.run("Hi", session)
        agent.run("Hi")
    rows = books.calls()
    assert [row.outcome for row in rows] == ["rate_limit", "cut", "cancelled", "end"]
    assert [row.tokens > 0 for row in rows] == [False, True, True, True]  # what a cap will count
    total = summarize(books).total
    assert (total.calls, total.unfinished, total.unreported, total.tokens) == (4, 3, 3, rows[3].tokens)


def test_a_call_is_recorded_under_the_model_that_the_request_chose(home, session):
    def spare(request, on_text):
        return AssistantMessage("Hello")

    agent, books = watched(home, reporting(None))
    agent.ask(replace(SIDE_CALL, model=spare), session)
    assert [row.model for row in books.calls()] == ["spare"]


@pytest.mark.parametrize(
    "reply",
    [
        AssistantMessage("Hello"),
        AssistantMessage("Hello", usage=Usage(0, 0)),
        AssistantMessage("Hello", usage=Usage(100, -90)),
        AssistantMessage("Hello", usage=Usage(10**30, 1)),
        AssistantMessage("Hello", usage=Usage("100", 1)),
        AssistantMessage("Hello", usage=Usage(10, 1, cache_read=50)),
        AssistantMessage("Hello", stop="cut", usage=Usage(100, 1)),
    ],
)
def test_missing_or_impossible_usage_is_unknown_and_not_zero(home, reply):
    home.config_file.write_text(f"[prices.models.ScriptedModel]\n{PRICE}")
    agent, books = watched(home, ScriptedModel(lambda request: reply))
    assert agent.run("Hi").text == "Hello"
    total = summarize(books).total
    assert (total.tokens, total.usd, total.unreported) == (None, None, 1)


def test_a_price_given_later_fills_in_the_past(home):
    agent, books = watched(home, reporting(Usage(1_000_000, 0, cache_write=1_000_000)))
    agent.run("Hi")
    assert (summarize(books).total.usd, summarize(books).total.unpriced) == (None, 1)
    home.config_file.write_text(f"[prices.models.ScriptedModel]\n{PRICE}")
    assert (summarize(books).total.usd, summarize(books).total.unpriced) == (3.75, 0)


def test_a_price_with_a_part_missing_is_refused(home):
    home.config_file.write_text("[prices.models.m]\ninput = 3\noutput = nan\n")
    with pytest.raises(LamarckError, match=r"models\.m\.output.*models\.m\.cache_read"):
        summarize(Ledger(home))


@pytest.mark.parametrize(
    ("model", "server", "expected"),
    [
        ("anthropic/claude-haiku-4-5", "https://api.anthropic.com", 0.01 + 0.009 + 0.005),
        ("openai_compat/claude-haiku-4-5", "http://127.0.0.1:8080/v1", None),
        ("anthropic/no-such-model", "https://api.anthropic.com", None),
        ("openai/tts-1", "https://api.openai.com/v1", None),  # listed, but not by the token
    ],
)
def test_listed_prices_go_by_the_server_and_need_no_network(model, server, expected, monkeypatch):
    monkeypatch.setattr("socket.socket.connect", lambda *_: pytest.fail("It used the network."))
    row = ModelCall(time="2026-03-02T09:30:00+08:00", day="", run="", session="", purpose="", model=model)
    row = replace(row, server=server, input=100_000, cache_read=90_000, output=1_000)
    assert cost(row, {}) == pytest.approx(expected)


def test_the_day_is_the_users_and_a_report_covers_only_its_days(home):
    home.config_file.write_text('[user]\ntimezone = "Asia/Shanghai"\n')
    times = [datetime(2026, 3, 2, 15, 59, tzinfo=UTC)]
    agent, books = watched(Home(home.root, clock=lambda: times[-1]), reporting(Usage(10, 1)))
    agent.run("Hi")
    times.append(datetime(2026, 3, 2, 16, 0, tzinfo=UTC))
    agent.run("Hi")
    assert [day.name for day in summarize(books, 2).by_day] == ["2026-03-02", "2026-03-03"]
    assert summarize(books, 1).total.calls == 1
    books.home.close()


def test_tool_outcomes_are_counted(home, session):
    def divide(by: int):
        return 1 / by

    calls = [call("divide", by=1), call("divide", by=0), call("erase"), call("imagined")]
    agent, books = watched(home, ScriptedModel(calls_then(*calls)))
    agent.add_tool(Tool.from_function(divide, "read"))
    agent.add_tool(Tool.from_schema("erase", "", {}, lambda arguments, session: "", "write"))
    agent.run("Go")
    assert {tool.name: tool.outcomes for tool in summarize(books).tools} == {
        "divide": {"ok": 1, "error": 1},
        "erase": {"refused": 1},
        "(unknown)": {"error": 1},
    }


def test_the_estimate_waits_for_the_disk_and_the_correction_does_not(home, monkeypatch):
    monkeypatch.setattr(sqlite3, "connect", REAL_CONNECT)
    agent, _ = watched(home, ScriptedModel(lambda request: "Hello."))
    run, modes = home.db.run, []

    def spy(sql, *values):
        if "INTO model_calls" in sql:
            modes.append(run("PRAGMA synchronous")[0][0])
        return run(sql, *values)

    monkeypatch.setattr(home.db, "run", spy)
    agent.run("Hi")
    assert modes == [2, 1]  # FULL, then NORMAL


def test_a_reply_is_not_lost_when_the_ledger_cannot_be_corrected(home):
    def script(request):
        home.db.run("PRAGMA query_only = ON")
        return "Paid for."

    agent, books = watched(home, ScriptedModel(script))
    assert agent.run("Hi").text == "Paid for."
    assert [row.outcome for row in books.calls()] == ["open"]


KILLED = """
import os, signal, sys
from types import SimpleNamespace
from lamarck.core.agent import Agent
from lamarck.core.messages import AssistantMessage, Usage
from lamarck.insights import budget, ledger
from lamarck.storage.home import Home

def model(request, on_text):
    if request.messages[-1].text == "Die":
        print("genai_prices" in sys.modules, flush=True)
        os.kill(os.getpid(), signal.SIGKILL)
    return AssistantMessage("Hello", usage=Usage(10, 1))

model.endpoint = SimpleNamespace(origin="anthropic/claude-haiku-4-5", base_url="https://api.anthropic.com")
agent = Agent(model)
budget.install(ledger.install(agent, Home()))
agent.run("Hi")
agent.run("Die")
"""


def test_a_killed_call_stays_on_the_books_and_no_answer_waits_for_the_price_list(home):
    home.config_file.write_text("[budget]\nday_tokens = 1000\n")
    env = os.environ | {"PYTHONPATH": str(ROOT)}
    done = subprocess.run([sys.executable, "-c", KILLED], env=env, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (-signal.SIGKILL, "False\n"), done.stderr
    assert [(row.outcome, row.tokens > 0) for row in Ledger(home).calls()] == [("end", True), ("open", True)]
    assert summarize(Ledger(home)).total.usd == pytest.approx(15e-6)
