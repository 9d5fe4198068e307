import pytest

from lamarck.core.session import Session
from lamarck.learning.context.prefetch import CLOSING, OPENING
from lamarck.learning.context.restating import HEADING
from lamarck.models.scripted import last_said
from tests.support import small_window
from tests.support.small_window import model

start = small_window.start
NOTE = "The staging server listens on port 8443."
QUESTION = "Which port does the staging server use?"


def write_notes(rig, notes):
    (folder := rig.memory.home.root / "memory").mkdir(exist_ok=True)
    (folder / "MEMORY.md").write_text("".join(f"- {note}\n" for note in notes))


@pytest.fixture
def crowded(start):
    """NOTE is in memory and has no room in the prompt."""
    rig = start()
    write_notes(rig, [*(f"Shelf {n} of the pantry holds jars of plum jam." for n in range(150)), NOTE])
    return rig


def recalled(rig, text, session=None):
    session = session or Session()
    before = len(session.messages)
    rig.agent.run(text, session)
    return "".join(message.text for message in session.messages[before:-2])


def test_a_note_that_did_not_fit_the_prompt_arrives_once_as_marked_data(crowded, session):
    assert recalled(crowded, QUESTION, session) == f"{OPENING}\n- undated note: {NOTE}\n{CLOSING}"
    assert session.messages[0].source == "harness"
    assert NOTE not in crowded.sent()[0].system
    assert recalled(crowded, QUESTION, session) == ""


def test_it_comes_again_once_a_compaction_has_taken_it_away(crowded, session):
    recalled(crowded, QUESTION, session)
    crowded.talk(session, 10)
    assert NOTE in recalled(crowded, QUESTION, session)


def test_a_note_in_the_prompt_is_restated_and_not_also_recalled(start):
    write_notes(rig := start(), [NOTE])
    assert recalled(rig, QUESTION) == f"{HEADING}\n- {NOTE}"


@pytest.mark.parametrize("text", ["Hello", "server", "What is the capital of Peru?", "Is port a sweet wine?"])
def test_an_unrelated_message_gets_nothing(crowded, text):
    assert recalled(crowded, text) == ""


def test_many_matches_stay_within_the_budget(crowded):
    write_notes(crowded, [f"Shelf {n} holds plum jam. {'It is very sweet. ' * 50}" for n in range(50)])
    assert 400 < len(recalled(crowded, "Where is the plum jam?")) <= 1_200 + len(OPENING + CLOSING) + 5


def test_a_question_finds_the_answer_given_in_another_conversation(start):
    rig = start(model(lambda request: "8443." if "Look up" in last_said(request) else "Understood."))
    rig.agent.run("Look up the port of the staging server.")
    assert "assistant: 8443." in recalled(rig, QUESTION)
    assert recalled(rig, "Restart the staging server on that port.") == ""
    assert "Understood" not in recalled(rig, QUESTION)


def test_nothing_comes_from_another_scope_or_a_withheld_turn(start):
    rig = start()
    rig.agent.run(NOTE, Session(scope="chat:ana"))
    rig.agent.run(f"Off the record: {NOTE}")
    assert recalled(rig, QUESTION) == ""
    assert NOTE in recalled(rig, QUESTION, Session(scope="chat:ana"))


def test_a_lesson_that_was_undone_does_not_return_through_its_conversation(start):
    start(review=True).agent.run("Always deploy the staging server on port 8443.")
    journal = (rig := start()).review.memory_writer.journal
    journal.undo(journal.entries()[0].id)
    assert recalled(rig, QUESTION) == ""


@pytest.mark.parametrize(("then", "returns"), [("Thanks.", True), ("No, always use rollout.sh.", False)])
def test_an_answer_that_was_corrected_is_not_recalled(start, then, returns):
    rig, session = (
        start(model(lambda request: "Deploy the staging server with kubectl."), review=True),
        Session(),
    )
    rig.agent.run("How do we deploy the staging server?", session)
    rig.agent.run(then, session)
    assert ("kubectl" in recalled(start(), "How do I deploy the staging server?")) is returns


def test_a_broken_index_costs_only_the_recall(crowded, monkeypatch, caplog):
    monkeypatch.setattr(crowded.recall.providers[0], "search", lambda *_: 1 / 0)
    assert crowded.agent.run(QUESTION).text == "Fine."
    assert "Nothing was recalled" in caplog.text
