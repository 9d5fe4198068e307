"""Files and quotes between the inbox and the model, whichever channel they came by."""

import asyncio
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lamarck.learning.review.evidence import own_words
from lamarck.service.channels.base import SendFailed
from lamarck.service.channels.extras import file, quote
from lamarck.service.gateway import composing, supervisor
from tests.support.gateway import GatewayRig
from tests.support.uploads import picture
from tests.support.waiting import until

PHOTO = file("a.png", {"id": 1})


@pytest.fixture
def rig(tmp_path, monkeypatch):
    async def fetch(extra):
        rig.fetched.append(extra.name)
        while rig.is_slow:
            await asyncio.sleep(0.005)
        if rig.failures:
            raise rig.failures.pop(0)
        return picture()[: extra.source.get("cut")]

    monkeypatch.setattr(supervisor, "FIRST_PAUSE_SECONDS", 0.01)
    with GatewayRig(tmp_path) as rig:
        rig.wire.fetch, rig.fetched, rig.failures, rig.is_slow = fetch, [], [], False
        yield rig


def kept(rig):
    return len(rig.home.db.run("SELECT 1 FROM inbox_extras"))


def test_a_file_outlasts_a_restart_in_the_inbox_and_leaves_it_with_the_answer(rig):
    rig.is_slow = True
    rig.start().say("ana", "look", extras=(PHOTO,))
    until(lambda: rig.fetched)
    assert kept(rig) == 1
    rig.close()
    rig.is_slow = False
    assert rig.start().heard("ana", 1)[0].endswith("look")
    assert len(rig.requests()[0].messages[-1].attachments) == 1
    assert kept(rig) == 0


def test_stop_ends_a_download(rig):
    rig.is_slow, wire = True, rig.start()
    wire.say("ana", "look", extras=(PHOTO,))
    until(lambda: rig.fetched)
    assert wire.ask("ana", "/stop") == "Stopped."
    assert (kept(rig), rig.requests()) == (0, [])


def test_what_cannot_be_read_is_named_to_both_sides_and_the_rest_is_answered(rig):
    rig.failures = [SendFailed("Gone.", permanent=True), SendFailed("Busy."), KeyError("a bug in an SDK")]
    extras = (
        file("gone.png", {}),
        file("cut.png", {"cut": 50}),
        *[PHOTO] * 9,
        quote("Forwarded", "", "x" * 100_001),
    )
    wire = rig.start()
    assert wire.ask("ana", "look", extras=extras).endswith("look")
    said, [notice] = rig.requests()[0].messages[-1], wire.notices("ana")
    assert len(said.attachments) == 8
    for reason in ("gone.png: Gone.", "cut.png is a damaged", "may have 10 files", "first 100,000 char"):
        assert reason in said.text and reason in notice
    assert said.text.count("cut.png") == notice.count("cut.png") == 1


TRICKY = st.lists(st.sampled_from(["```", "\n", "\r", "\u2028", '"', "“", "”", ". ", "> ", "]", "X"])).map(
    "".join
)


@given(TRICKY, TRICKY, st.sampled_from(["", "```", '" a. b', "”"]))
def test_nothing_in_a_quote_or_its_authors_name_counts_as_the_senders(author, text, own):
    class Row:
        chat, key = "", ""

    class OneRow:
        def extras(self, received):
            return [quote("Forwarded", author, text)] * 2

    Row.text = own
    message = composing.compose(OneRow(), Row(), None, threading.Event(), False)
    assert "X" not in own_words(message.text)
    assert message.text.count("X") >= 2 * text.count("X")
