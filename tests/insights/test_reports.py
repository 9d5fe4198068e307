"""`lamarck insights`, `/insights` and the HTML page."""

import json
import shutil
from dataclasses import replace
from datetime import timedelta
from html.parser import HTMLParser

import pytest
from playwright.sync_api import sync_playwright

from lamarck.cli.commands import insights
from lamarck.cli.main import run
from lamarck.core.agent import Agent
from lamarck.core.errors import LamarckError
from lamarck.core.session import Session
from lamarck.demo.stand_in import stand_in_reviewer
from lamarck.insights.ledger import Ledger, ModelCall
from lamarck.learning.journal.journal import Entry, Journal
from lamarck.models.scripted import ScriptedModel
from tests.support.rig import assembled

PRICE = "[prices.models.known]\ninput = 2\noutput = 0\ncache_read = 0\ncache_write = 0\n"
BROWSER = shutil.which("chromium") or shutil.which("google-chrome")
OFFLINE = ["--disable-background-networking", "--disable-component-update"]
HOSTILE = '"><script>alert(1)</script><img src=x>\x1b[2J\n'


def enter(home, days_ago=0, **changes):
    when = home.now() - timedelta(days_ago)
    row = ModelCall(
        time=when.isoformat(), day=str(when.date()), run="r", session="s", purpose="chat", model="known"
    )
    Ledger(home).open(
        replace(row, **{"outcome": "end", "reported": True, "input": 500_000, "ms": 900} | changes)
    )


@pytest.fixture
def command(capsys):
    def insights(*arguments, code=0):
        assert run({"insights": ""}, None, ["insights", *arguments]) == code
        printed = capsys.readouterr()
        return printed.err if code else printed.out

    return insights


class Page(HTMLParser):
    def __init__(self, command, tmp_path):
        super().__init__()
        self.tags, self.text = [], ""
        command("--html", "report.html")
        self.source = (tmp_path / "report.html").read_text("utf-8")
        self.feed(self.source)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def test_totals_say_which_calls_they_leave_out(home, command):
    home.config_file.write_text(PRICE)
    enter(home)
    enter(home, model="mystery", purpose="review")
    enter(home, outcome="cancelled", reported=False)
    total = json.loads(command("--json"))["total"]
    assert (total["usd"], total["tokens"], total["unpriced"], total["unreported"]) == (1.0, 1_000_000, 1, 1)
    text = command()
    assert "$1.00+" in text
    assert "leave out 1 call whose usage was not reported" in text
    assert "leaves out 1 call to mystery" in text
    assert next(line for line in text.splitlines() if "review" in line).split()[3] == "unknown"
    assert "$0" not in text


def test_bars_are_in_proportion_and_every_line_fits_80_columns(home, command):
    home.config_file.write_text(f"[budget]\nday_usd = 5\nday_tokens = 10_000_000_000\n{PRICE}")
    for day in range(40):
        enter(home, day, input=900_000_000, ms=86_400_000)
        enter(home, day, input=450_000_000, purpose="review", model="openrouter/" + "long-" * 30 + HOSTILE)
    text = command("--days", "35")
    bars = {line.split()[0]: line.count("█") for line in text.splitlines() if "█" in line}
    assert (bars["chat"], bars["review"]) == (16, 8)
    assert "last 14 of 35" in text
    assert max(map(len, text.splitlines())) <= 80
    assert "\x1b" not in text


def test_an_empty_home_and_bad_arguments(command, tmp_path):
    assert command().startswith("No model calls")
    assert "Nothing in these days." in Page(command, tmp_path).text
    assert "1 to 3,650 days" in command("--days", "999999999", code=1)
    assert "is a folder" in command("--html", ".", code=1)


def test_the_slash_command_is_for_the_owner(home):
    enter(home, days_ago=10)
    agent = Agent(ScriptedModel(lambda request: pytest.fail("A report needs no model.")))
    insights.install(agent, Ledger(home))
    show = agent.commands["insights"].run
    assert "By purpose" in show("", Session())
    assert "No model calls" in show("7", Session())
    for argument in ("week", "0", "9" * 5_000):
        with pytest.raises(LamarckError, match="days"):
            show(argument, Session())
    with pytest.raises(LamarckError, match="owner"):
        show("", Session(scope="telegram:7"))


def test_the_page_plots_each_day_and_marks_an_unknown_cost(home, command, tmp_path):
    home.config_file.write_text(PRICE)
    enter(home, 0, input=1_000_000)
    enter(home, 1, input=250_000)
    enter(home, 2, model="mystery")
    page = Page(command, tmp_path)
    heights = [float(attributes["height"]) for tag, attributes in page.tags if tag == "rect"]
    assert heights == [75, 37.5, 150, 37.5, 150]  # three days of tokens, then two of cost
    assert page.source.count(">?</text>") == 1


@pytest.mark.skipif(not BROWSER, reason="needs Chromium or Chrome")
def test_every_bar_and_figure_can_be_read_on_a_phone_without_scrolling_sideways(home, command, tmp_path):
    home.config_file.write_text(PRICE)
    enter(home)  # today's bar is at the far right
    enter(home, 29, purpose="review", model="openrouter/" + "long-" * 30)
    source = Page(command, tmp_path).source
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=BROWSER, args=OFFLINE) as browser,
    ):
        page = browser.new_page(viewport={"width": 320, "height": 640})
        page.set_content(source)
        boxes = page.locator("rect, td, svg text:visible").evaluate_all(
            "all => all.map(each => ({tag: each.tagName, ...each.getBoundingClientRect().toJSON()}))"
        )
    assert sum(box["tag"] == "rect" for box in boxes) == 3  # the long name has no price
    assert [box for box in boxes if not 16 <= box["left"] < box["right"] <= 320 - 16] == []
    assert min(box["height"] for box in boxes if box["tag"] == "text") >= 12


def test_the_page_keeps_text_as_text_and_fetches_nothing(home, command, tmp_path, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", "q8Zr4kLm2xPw")
    enter(home, model=HOSTILE, purpose=HOSTILE)
    Journal(home).record(Entry(actor="user", reason="", text=f"{HOSTILE} 中文 q8Zr4kLm2xPw"), [])
    page = Page(command, tmp_path)
    assert "<script>alert(1)</script>" in page.text
    assert "中文 [masked-secret]" in page.text
    assert not {tag for tag, _ in page.tags} & {"script", "img", "link", "a", "iframe"}
    assert [word for word in ("http:", "https:", "url(", "@import", "\x1b") if word in page.source] == []


def test_the_timeline_leaves_out_what_was_forgotten_undone_or_someone_elses(home, command, tmp_path):
    model = ScriptedModel(lambda request: "OK." if request.purpose == "chat" else stand_in_reviewer(request))

    def say(text, scope="owner"):
        with assembled(home, model).agent as agent:
            return agent.run(text, Session(scope=scope)).session

    say("I live in Lisbon.")
    say("My doctor is Okafor.", scope="telegram:7")
    say("I work at Acme.")
    about_the_parrot = say("My parrot is Ziggy.")
    run({"memory": ""}, None, ["memory", "add", "The safe is behind the Vermeer."])
    say("I prefer tabs.")
    names = ["Lisbon", "Okafor", "Acme", "Ziggy", "Vermeer", "tabs"]
    assert len(Journal(home).entries()) == len(names)
    before = Page(command, tmp_path).source
    assert [name for name in names if name not in before] == ["Okafor"]

    Journal(home).undo(Journal(home).newest().id)
    say("Forget that I work at Acme.")
    run({"memory": ""}, None, ["memory", "forget", "Vermeer"])
    with assembled(home, model).agent as agent:
        agent.run("Forget that.", about_the_parrot)
    after = Page(command, tmp_path).source
    assert [name for name in names if name in after] == ["Lisbon"]
