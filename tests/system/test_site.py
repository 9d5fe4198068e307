"""The parts of the site's build that `make check-site` cannot judge from one built site."""

import re
from itertools import permutations

from scripts.course import chapters
from scripts.website import pages, recordings
from scripts.website.finishing import finished
from scripts.website.request_view import View
from scripts.website.words import CHINESE, ENGLISH

TOOL = {"name": "bash", "description": "Run a command.", "parameters": {}}
SYSTEM = "You are an assistant, and this line is long enough to be worth leaving out."


def request(*said, purpose="chat", system=SYSTEM, pooled=False):
    messages = [["assistant" if text == "Done." else "human", text] for text in said]
    fixed = {"tools": [TOOL], "form": None, "reply": "Done."}
    return {"purpose": purpose, "pooled": pooled, "system": system, "messages": messages} | fixed


def test_the_view_shows_nothing_twice_but_what_changed():
    sent = [
        request("Hello"),
        request("Hello", "Done.", "More"),
        request("New", system=f"{SYSTEM}\nUse tabs."),
    ]
    html = View(ENGLISH).whole({"1. A part": sent})
    assert [html.count(text) for text in (SYSTEM, "Run a command.", "</b> Hello</div>")] == [1, 1, 1]
    assert "those of request 1 and its reply" in html
    assert "+ Use tabs." in html


def test_whatever_a_request_holds_stays_text():
    tag = "<img src=x>"
    sent = request(tag, purpose=tag, system=tag) | {"tools": [{"name": tag}], "form": {tag: 1}, "reply": tag}
    assert "<img" not in View(CHINESE).whole({tag: [sent]})


def test_the_order_of_requests_does_not_depend_on_which_thread_wins():
    parent, answer = request("Count"), request("Count", "Done.", "Reports")
    first, second = (request(name, purpose="subagent", pooled=True) for name in "ab")
    review = request("An earlier message", purpose="review", pooled=True)
    for racing in permutations([first, second, review]):
        found = recordings.in_order([{"part": "1"}, parent, *racing, answer])
        assert found == {"1": [parent, first, second, answer, review]}


def test_two_runs_of_an_experiment_give_the_same_recording():
    (teams,) = (chapter for chapter in chapters() if chapter.tag == "s16")
    recording = recordings.record(teams)
    assert recording == recordings.record(teams)
    assert "subagent" in {one["purpose"] for part in recording.values() for one in part}


def test_with_no_address_the_clone_command_becomes_an_instruction():
    page = "```sh\ngit clone REPOSITORY_URL lamarck\ncd lamarck\n```"
    assert "git clone https://git.example/x lamarck" in pages.with_address(
        page, ENGLISH, "https://git.example/x"
    )
    assert re.fullmatch("```sh\n# Clone .*\ncd lamarck\n```", pages.with_address(page, ENGLISH, None))


def test_a_pipe_that_is_escaped_for_a_table_loses_its_backslash_and_no_other_does():
    html = r"<td><code>a \| b</code></td><p><code>grep 'a\|b'</code></p>"
    assert finished(html, ENGLISH) == r"<td><code>a | b</code></td><p><code>grep 'a\|b'</code></p>"
