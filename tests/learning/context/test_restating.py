import pytest

from lamarck.core.messages import UserMessage
from lamarck.core.session import Session
from lamarck.learning.context import restating
from lamarck.learning.journal.journal import Entry
from lamarck.learning.review.referring_back import has_seen_outside_text
from tests.support import small_window

start = small_window.start
CAUSE = Entry(actor="user", reason="A test.")
TURKU = "The user moved to Turku."
NOTES = [TURKU, "Use tabs in Go.", "Wrap Go comments.", "Sign commits.", "Owns a boat."]


def learn(rig, session, *notes):
    for text in notes:
        rig.memory_writer.add(text, "user", session, CAUSE)


def restated(rig, session, request):
    """The notes that stand just before the request, which must stay the last message."""
    rig.agent.run(request, session)
    *before, last = rig.sent()[-1].messages
    assert last.text == getattr(request, "text", request)
    heading, *lines = before[-1].text.split("\n") if before else [""]
    return [line.removeprefix("- ") for line in lines] if heading == restating.HEADING else []


def test_only_the_notes_that_bear_on_a_request_are_restated_and_the_closest_comes_first(start, session):
    learn(rig := start(), session, *NOTES)
    assert restated(rig, session, "Where do I live?") == []
    assert restated(rig, session, "Add comments to this Go file.") == ["Wrap Go comments.", "Use tabs in Go."]


def test_a_few_notes_are_all_restated_once(start, session):
    learn(rig := start(), session, TURKU)
    assert restated(rig, session, "Where do I live?") == [TURKU]
    assert restated(rig, session, "Thanks.") == []


def test_nothing_is_restated_to_someone_else_or_for_the_harness(start, session):
    learn(rig := start(), session, TURKU)
    assert restated(rig, Session(scope="user:ana"), "Is Turku big?") == []
    assert restated(rig, session, UserMessage("Is Turku big?", "harness")) == []


def test_a_forgotten_note_leaves_the_places_where_it_was_restated(start, session):
    learn(rig := start(), session, TURKU)
    assert restated(rig, session, "Where do I live?") == [TURKU]
    rig.memory_writer.forgetter.forget(rig.memory.notes(session), session, CAUSE)
    rig.agent.run("Go on.", session)
    request = rig.sent()[-1]
    assert "Turku" not in " ".join([request.system, *(message.text for message in request.messages)])


def test_a_persons_own_notes_are_not_outside_text(start, session):
    learn(rig := start(), session, TURKU)
    assert restated(rig, session, "Where do I live?") == [TURKU]
    rig.agent.run("no, the other way", session)
    assert not has_seen_outside_text(rig.transcripts, rig.transcripts.human_messages(session.id, 1)[0])


@pytest.mark.parametrize(("size", "count"), [(10, 3), (250, 2), (700, 0)])
def test_what_is_restated_is_bounded(size, count):
    notes = [f"tabs {number} ".ljust(size, "x") for number in range(9)]
    assert len(restating.relevant(notes, "tabs", is_first=False)) == count
