import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

import pytest

import lamarck
import llm
from lamarck.insights.ledger import Ledger
from lamarck.insights.report import summarize
from lamarck.models.scripted import call, last_said
from lamarck.storage.home import Home
from llm import Message, Model, Request
from s01_agent_loop.agent_loop import Refused
from s10_insights import insights, stand_in
from s10_insights.insights import RULE, WATCH
from tests.course.rig import Break, Case, stage_for
from tests.support.harness import with_reviewer

OFF = {"metered": lambda agent, request, session, send: send(request)}
SUGGESTED = ["✦ Learned", "Saved the price", "review  "]
IN_CHINESE = {
    "以后回答一律简短一些。": "✦ Learned: 以后回答一律简短一些。",
    "/price 3 15": "Saved the price",
    "/insights": "review  ",
}


def fails(stage):
    with stage.start(insights.build) as agent:
        stage.say(agent, RULE)
        return "review" not in stage.say(agent, "/insights")


# Each reply reports 100,000 tokens in, of which 90,000 came from the provider's cache, and none out.
# Given: a list of steps, and which fact to return. A step is a message, a cap for the day, or "price".
CASES = [
    Case("The review is counted", ([RULE], "purposes"), {"chat", "review"}),
    Case("A cost with no price is unknown", ([RULE], "dollars"), None),
    Case("A cap stops the call", ([10, RULE], "purposes"), set()),
    Break("Cached tokens are priced in full", ([RULE, "price"], "dollars"), 2.0, 0.76),
    Break("A lesson that meets the cap is lost", ([50_000, RULE, 0, "Thanks."], "learned"), False, True),
    Break("One task can use the whole day's cap", ([1_000_000, WATCH], "calls"), 10, 2),
]


def on_script(given, stage):
    steps, fact = given
    model = stage.model
    stage.model = replace(model, send=lambda r: replace(model.send(r), tokens_in=100_000, tokens_out=0))
    insights.prepare(stage.home, stage.workspace)
    for step in steps:
        with stage.start(insights.build) as agent, suppress(Refused):
            stage.say(
                agent, f"/cap {step}" if isinstance(step, int) else step.replace("price", "/price 10 50")
            )
    by_purpose, by_model = insights.totals(agent, "purpose"), insights.totals(agent, "model")
    return {
        "purposes": {row.name for row in by_purpose},
        "dollars": by_model and by_model[0].dollars,
        "learned": "briefly" in stage.session(agent).system,
        "calls": sum(row.calls for row in by_purpose if row.name == "chat"),
    }[fact]


def on_package(given, folder):
    steps, fact = given
    (folder / "status.txt").write_text("running")
    words = with_reviewer(
        lambda request: (
            call("read_file", path="status.txt") if last_said(request) == WATCH else "Understood."
        ),
        {RULE: ("preference", RULE)},
    )
    scripted, usage = lamarck.ScriptedModel(words), lamarck.Usage(100_000, 0, 90_000)

    def model(request, on_text):
        return replace(scripted(request, on_text), usage=usage)

    for step in steps:
        if isinstance(step, int):
            run_cap = 200_000 if WATCH in steps else 0
            (folder / "config.toml").write_text(f"[budget]\nday_tokens = {step}\nrun_tokens = {run_cap}\n")
        elif step == "price":
            prices = "input = 10\noutput = 50\ncache_read = 1\ncache_write = 10"
            (folder / "config.toml").write_text(f"[prices.models.{json.dumps(model.__name__)}]\n{prices}\n")
        else:
            with lamarck.open_agent(folder, model=model) as agent, suppress(lamarck.LamarckError):
                agent.run(step, lamarck.Session(workspace=folder))
    with lamarck.open_agent(folder, model=model) as agent:
        system = agent.prefix(lamarck.Session()).system
    home = Home(folder)
    report = summarize(Ledger(home))
    home.db.close()
    return {
        "purposes": {row.name for row in report.by_purpose} - {"note", "confirm"},  # its later questions
        "dollars": report.total.usd and round(report.total.usd, 2),  # it also confirms the lesson
        "learned": RULE in system,
        "calls": sum(row.calls for row in report.by_purpose if row.name == "chat"),
    }[fact]


@pytest.fixture
def stage(tmp_path):
    return stage_for(stand_in.reply, tmp_path)


def test_a_call_that_is_under_way_counts_against_the_cap(stage):
    started, release, request = threading.Event(), threading.Event(), Request("x" * 400, ())

    def send(request):
        started.set()
        assert release.wait(30)
        return Message("assistant", "Hi.")

    stage.model = Model("slow", send)
    with stage.start(insights.build) as agent, ThreadPoolExecutor() as pool:
        stage.say(agent, f"/cap {llm.estimate_tokens(request) + 50}")
        first = pool.submit(agent.ask, request, stage.session(agent))
        assert started.wait(30)
        with pytest.raises(Refused):
            agent.ask(request, stage.session(agent))
        release.set()
        assert first.result().text == "Hi."
        assert "~100" in stage.say(agent, "/insights")


def test_a_report_covers_its_days_and_one_unpriced_model_makes_a_sum_unknown(stage):
    with stage.start(insights.build) as agent:
        stage.say(agent, "/price 1 1")
        stage.say(agent, RULE)
        stage.now += timedelta(days=1)
        assert insights.totals(agent, "day", 1) == []
        (priced,) = insights.totals(agent, "day", 2)
        assert priced.dollars == pytest.approx(priced.tokens / 1e6)
        agent.model = replace(agent.model, name="another")
        stage.say(agent, RULE)
        assert [row.dollars for row in insights.totals(agent, "purpose")] == [None, None]


@pytest.mark.parametrize(
    "line", ["/insights 0", "/insights week", "/cap -1", "/cap 1,5", "/price 3", "/price nan 1"]
)
def test_bad_input_gets_the_usage(stage, line):
    with stage.start(insights.build) as agent:
        assert stage.say(agent, line).startswith("Type /")
