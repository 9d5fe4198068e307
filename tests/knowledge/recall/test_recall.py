"""Search by words, over real FTS5. The model's words are scripted."""

import unicodedata

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from lamarck.core.errors import LamarckError
from lamarck.core.messages import ToolResult, UserMessage
from lamarck.core.session import Session
from lamarck.models.scripted import call
from lamarck.storage.transcripts import Transcripts
from tests.support.notes import recalled, turn
from tests.support.recall import open_index, say, texts, write_notes

SAID = {
    "backup": "数据库的备份在哪里？",
    "apart": "准备一份报告",
    "cache": "Why is the build-cache so slow?",
    "loose": "Clear the cache before you build.",
    "cpp": "We ported it to C++ last year.",
    "sharp": "The tools are in C#.",
    "c": "Plain C is enough for the driver.",
    "quote": 'It is called "nightly".',
    "not": "Do NOT restart it.",
    "street": "Die Straße in Zürich",
    "brien": "Ask O'Brien.",
    "neil": "Ask O'Neil.",
    "percent": "Disk at 95% 🔥",
}


@pytest.fixture
def index(home):
    for text in SAID.values():
        say(home, text)
    return open_index(home)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("备份", "backup"),
        ("库", "backup"),
        ("build-cache", "cache"),
        ("C++", "cpp"),
        ("ｃ＋＋", "cpp"),
        ("c#", "sharp"),
        ("C", "c"),
        ('"', "quote"),
        ('"nightly', "quote"),
        ("NOT", "not"),
        ("nightly*", "quote"),
        ("porting", "cpp"),
        ("Straße zzz", "street"),
        (unicodedata.normalize("NFD", "Zürich"), "street"),
        ("O'Brien", "brien"),
        ("%", "percent"),
        ("🔥", "percent"),
        ("text:driver", "c"),
        ("'; DROP TABLE documents; --", None),
        ("_", None),
    ],
)
def test_a_query_is_text_and_never_syntax(index, session, query, expected):
    assert texts(index.messages(query, session)) == ([SAID[expected]] if expected else [])


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])  # searching changes nothing
@given(st.text(max_size=20) | st.text("\"'*^:(){}+-_\0 NEARO", max_size=20))
def test_no_noise_in_a_query_hides_its_word(index, session, noise):
    assert SAID["c"] in texts(index.messages(f"driver {noise}", session, 50))


@pytest.mark.parametrize(
    ("query", "limit"), [(" ", 10), ("x" * 2_001, 10), ("x", 0), ("x", 1_001)], ids=range(4)
)
def test_a_search_past_the_limits_is_refused(home, session, query, limit):
    with pytest.raises(LamarckError, match="must"):
        open_index(home).messages(query, session, limit)


def test_a_question_finds_the_answer_that_shares_none_of_its_words(home, session):
    say(home, "I need a hotel for the Porto trip.", "Casa Azul is by the river.")
    say(home, "Water the ferns.", "Watered.")
    found = texts(open_index(home).messages("Which hotel did we pick in Porto?", session))
    assert found == ["I need a hotel for the Porto trip.", "Casa Azul is by the river."]


def test_tool_output_and_the_harness_are_not_recalled(home, session):
    for message in (
        UserMessage("walrus"),
        UserMessage("walrus!", "harness"),
        ToolResult("1", "bash", "walrus?"),
    ):
        Transcripts(home).append(session, message)
    assert texts(open_index(home).messages("walrus", session)) == ["walrus"]


def test_the_tool_does_not_recall_the_question_it_is_answering(home, session):
    say(home, "The walrus is called Wilf.")
    found = turn(home, session, "Who is the walrus?", call("recall", query="walrus")).messages[-2].text
    assert "Wilf" in found and "Who is" not in found


def test_a_new_heading_is_searchable(home, session):
    index = open_index(home)
    write_notes(home, "# Likes\n- Oysters\n")
    assert index.notes("allergies", session) == []
    write_notes(home, "# Allergies\n- Oysters\n")
    assert texts(index.notes("allergies", session)) == ["Oysters"]


def test_what_was_off_the_record_is_never_found(home):
    turn(home, Session(), "Off the record, I play the trombone.")
    turn(home, Session(), "I also play the oboe.")
    found = recalled(home, "play")
    assert "oboe" in found and "trombone" not in found


def test_a_weak_match_counts_for_more_in_the_conversation_that_was_about_the_subject(home, session):
    filler = ["Hello.", "Hi.", "Well.", "Yes."]
    say(home, "We booked the ferry to Oslo.", *filler, "Tickets are in the drawer.", id="trip")
    say(home, *filler, "Tickets are in the drawer.", id="concert")  # the newer would win a tie
    hits = open_index(home).messages("ferry Oslo tickets", session, 20)
    assert [hit.session for hit in hits if "drawer" in hit.text] == ["trip", "concert"]


def test_a_strangers_matches_take_no_place_on_the_shortlist(home):
    say(home, *(f"deploy {'and wait ' * (number % 7)}" for number in range(30)))
    say(home, *["deploy"] * 30, scope="user:stranger")  # newer and better than any of ours
    index = open_index(home)
    index.sync(Session())
    found = index.providers[0].search("deploy", ["messages:owner"], 10)
    assert len(index.documents.hits(found, ["messages:owner"])) == 10


def test_an_old_message_with_all_of_some_common_words_beats_hundreds_with_one(home):
    say(home, wanted := "The python test gave an error.")
    say(home, *["python", "Fine.", "Fine.", "test", "Fine.", "Fine.", "error", "Fine.", "Fine."] * 30)
    index = open_index(home)
    index.sync(Session())
    found = index.providers[0].search("python test error", ["messages:owner"], 20)
    assert max(index.documents.hits(found, ["messages:owner"]), key=lambda hit: hit.score).text == wanted
