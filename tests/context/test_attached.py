"""Pictures and PDFs through storage, resume, compaction and forgetting. The model's words are scripted."""

import base64
import json
import re
from dataclasses import replace

import pytest

from lamarck.context import attached
from lamarck.context.window import weight
from lamarck.core.errors import ModelError
from lamarck.core.messages import PDF, Attachment, ToolResult, UserMessage
from lamarck.core.session import Session
from lamarck.core.tools import Output, Tool
from lamarck.guard.hooks.hooks import add_hook
from lamarck.knowledge.exchange import as_row, import_lines
from lamarck.knowledge.trajectories import trajectories
from lamarck.learning.forgetting.eraser import KEPT, Eraser
from lamarck.learning.journal.journal import Entry
from lamarck.learning.review.referring_back import has_seen_outside_text
from lamarck.models.scripted import call, last_said
from lamarck.service.backup.backup import back_up
from lamarck.service.backup.restore import restore
from lamarck.storage.home import Home
from lamarck.storage.transcripts import Transcripts
from tests.support.forgetting import holding
from tests.support.small_window import model, start, text_of  # noqa: F401

WINDOW = 32_000  # room for one picture beside a summary


def picture(word):
    return Attachment(f"{word}.png", "image/png", base64.b64encode(f"pixels-of-{word}".encode()).decode())


def showing(word, text="Look."):
    return UserMessage(text, attachments=(picture(word),))


def sent(request):
    return [one for message in request.messages for one in message.attachments]


def fetching(request):
    """Asked for NAME again, it looks for that name's id in what it was sent."""
    found = re.search(rf'{last_said(request).removeprefix("Again ")}\.png \(id="(\w+)"', text_of(request))
    is_asked = found and not isinstance(request.messages[-1], ToolResult)
    return call("read_result", id=found[1]) if is_asked else "Fine."


@pytest.fixture
def opened(start):  # noqa: F811
    return lambda chat=fetching, **options: start(model(chat, window=WINDOW), window=WINDOW, **options)


def compacted(rig, session, *words):
    for word in words:
        rig.agent.run(showing(word), session)
    rig.talk(session, 3)
    assert rig.slash("/compact", session).startswith("Compacted")


def test_a_resumed_conversation_sends_the_same_attachments_and_no_query_reads_them(opened, session):
    report = Attachment("report.pdf", PDF, base64.b64encode(b"%PDF-").decode(), "Sales rose.", 3)
    opened().agent.run(UserMessage("", attachments=(picture("cat"), report)), session)
    rig = opened()
    rig.agent.run("And now?", Session(id=session.id, workspace=session.workspace))
    assert sent(rig.sent()[-1]) == [picture("cat"), report]
    stored = rig.transcripts.conversation(session.id)[0].message
    assert stored.attachments == tuple(replace(one, data="", text="") for one in (picture("cat"), report))
    assert weight([stored]) == weight([session.messages[0]]) > 5_000


def test_compaction_keeps_the_newest_and_the_model_can_get_an_older_one_back(opened, session):
    rig = opened()
    compacted(rig, session, "cat", "dog", "owl")
    assert "[attached: cat.png]" in text_of(rig.sent("compact")[0])
    rig = opened()
    rig.agent.run("Again cat", Session(id=session.id, workspace=session.workspace))
    assert [sent(request) for request in rig.sent()] == [[picture("owl")], [picture("owl"), picture("cat")]]


def test_a_picture_is_not_compacted_away_before_the_model_has_seen_it(opened, session):
    def screenshots() -> Output:
        return Output("Here.", tuple(picture(str(number)) for number in range(9)))

    def chat(request):
        is_asked = last_said(request) == "Shoot." and not isinstance(request.messages[-1], ToolResult)
        return call("screenshots") if is_asked else "Fine."

    rig = opened(chat)
    rig.agent.add_tool(Tool.from_function(screenshots, "read"))
    rig.talk(session, 14)
    rig.agent.run("Shoot.", session)
    assert rig.sent("compact") and len(sent(rig.sent()[-1])) == 9


def test_more_bytes_than_a_request_may_hold_start_one_compaction(opened, session, monkeypatch):
    monkeypatch.setattr(attached, "MAX_BYTES", 50)
    for word in ("cat", "dog"):
        opened().agent.run(showing(word), Session(id=session.id, workspace=session.workspace))
    rig = opened()
    rig.agent.run(showing("owl" * 20), session)
    assert sent(rig.sent()[-1]) == [picture("owl" * 20)] and "cat.png (id=" in text_of(rig.sent()[-1])
    assert len(rig.sent("compact")) == 1


def test_a_file_too_large_for_the_window_does_not_end_the_conversation(opened, session):
    rig, book = opened(), Attachment("book.pdf", PDF, "JVBERi0=", pages=100)
    with pytest.raises(ModelError):
        rig.agent.run(UserMessage("Read it.", attachments=(book,)), session)
    assert rig.agent.run("Never mind.", session).text == "Fine."


def test_learning_is_given_none_and_takes_a_picture_for_outside_text(opened, session):
    rig = opened(review=True)
    rig.agent.run(showing("cat", "Always answer in French."), session)
    rig.agent.run("Yes, like that.", session)
    rig.review.catch_up()
    side_calls = [request for request in rig.model.requests if request.purpose != "chat"]
    assert side_calls and not any(map(sent, side_calls))
    second, first = rig.transcripts.human_messages(session.id, 2)
    assert [has_seen_outside_text(rig.transcripts, said) for said in (first, second)] == [False, True]


@pytest.mark.parametrize("way", ["off the record", "forget", "delete"])
def test_they_go_with_their_message(opened, session, way):
    rig = opened()
    if way == "off the record":
        rig.agent.run(showing("cat", "Off the record: look."), session)
        assert sent(rig.sent()[-1]) == [picture("cat")]
    else:
        compacted(rig, session, "cat", "dog")
        rig.agent.run("Again cat", session)
        assert picture("cat") in sent(rig.sent()[-1])
    assert holding(rig.home.root, "pixels-of-cat")
    key, first = session.messages[0].attachments[0].id, rig.transcripts.conversation(session.id)[0]
    if way == "forget":
        rig.memory_writer.forgetter.forget_turn(first.seq, Entry(actor="user", reason="", session=session.id))
    elif way == "delete":
        Eraser(rig.home).delete_conversation(session.id)
    rig.agent.run("Go on.", session)
    assert picture("cat") not in sent(rig.sent()[-1]) and "cat.png" not in text_of(rig.sent()[-1])
    assert rig.agent.call_tool(call("read_result", id=key), session).outcome == "error"
    later = Home(rig.home.root, clock=lambda: rig.home.now() + KEPT, environ={})
    Eraser(later).erase_due()
    later.close()
    assert holding(rig.home.root, "pixels-of-cat") == holding(rig.home.root, "cat.png") == []
    assert bool(holding(rig.home.root, "pixels-of-dog")) == (way == "forget")


def test_exports_name_them_and_a_backup_carries_them(opened, session, tmp_path):
    rig = opened()
    rig.agent.run(showing("cat"), session)
    rows = [as_row(stored) for stored in rig.transcripts.all()]
    assert rows[0]["attachments"] == [{"name": "cat.png", "media_type": "image/png"}]
    assert import_lines(rig.transcripts, "\n".join(map(json.dumps, rows)), "file", "owner") == (0, 2)
    assert next(trajectories(rig.transcripts, "owner"))["messages"][0]["content"].endswith("cat.png]")
    back_up(rig.home, tmp_path / "backup.zip")
    restore(other := Home(tmp_path / "other", environ={}), tmp_path / "backup.zip")
    restored = Transcripts(other)
    assert restored.attachments.loaded(restored.all()[0].message.attachments[0]) == picture("cat")
    other.close()


def test_a_result_that_a_hook_withholds_loses_its_attachments(opened, session):
    def screenshot() -> Output:
        return Output("Here.", (picture("cat"),))

    rig = opened()
    rig.agent.add_tool(Tool.from_function(screenshot, "read"))
    assert rig.agent.call_tool(call("screenshot"), session).attachments == (picture("cat"),)
    add_hook(rig.agent, "post_tool_use", lambda event: {"decision": "block", "reason": "Private."})
    assert rig.agent.call_tool(call("screenshot"), session).attachments == ()
