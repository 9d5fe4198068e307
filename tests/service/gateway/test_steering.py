"""Messages that come during a turn, and other ways to answer a question. The model's words are scripted."""

import re
import threading

import pytest

from lamarck.core.messages import ToolResult
from lamarck.core.session import Approval, Choice
from lamarck.core.tools import Tool
from lamarck.models.scripted import call, last_said
from tests.support.gateway import GatewayRig
from tests.support.waiting import until


@pytest.fixture
def rig(tmp_path):
    """`work` takes two steps, and its first lasts until it is released."""

    def script(request):
        if last_said(request).endswith("work") and not isinstance(request.messages[-1], ToolResult):
            rig.holding.append("work")
            until(lambda: rig.release.is_set() or request.cancel.is_set())
            return call("recall", query="x")
        if last_said(request) == "die" and not rig.died.is_set():
            rig.died.set()
            until(request.cancel.is_set)
            return call("recall", query="x")
        return rig.script(request)

    with GatewayRig(tmp_path) as rig:
        rig.model.script, rig.died = script, threading.Event()
        yield rig


def during_work(rig, *messages, first="work", **fields):
    wire = rig.start("[review]\nenabled = false")
    wire.say("ana", first, **fields)
    until(lambda: rig.holding)
    for sender, text in messages:
        wire.say(sender, text, **fields)
    return wire


def settled(rig):
    until(lambda: not rig.gateway.inbox.count("open") and not rig.gateway.outbox.count("waiting"))


def human(request):
    return [message.text for message in request.messages if getattr(message, "source", "") == "human"]


def test_the_same_persons_messages_join_the_turn_and_share_its_answer(rig):
    wire = during_work(rig, ("ana", "in blue"), ("ana", "and small"))
    rig.release.set()
    settled(rig)
    assert wire.texts("ana") == ["re: and small"]
    assert [human(request) for request in rig.requests()] == [["work"], ["work", "in blue", "and small"]]
    assert rig.gateway.inbox.count("reply IS NOT NULL") == 3


@pytest.mark.parametrize("between", [("ben", "mine"), ("ana", "/whoami"), ("ana", "Off the record: hi")])
def test_another_persons_message_or_a_command_waits_and_nothing_passes_it(rig, between):
    wire = during_work(rig, between, ("ana", "later"), chat="room", group=True)
    rig.release.set()
    settled(rig)
    assert human(rig.requests()[1]) == ["work"]
    assert len(wire.texts("room")) == 3 and wire.texts("room")[-1] == "re: later"


def test_a_turn_that_is_off_the_record_stays_so_to_its_end(rig):
    wire = during_work(rig, ("ana", "later"), first="Off the record: work")
    rig.release.set()
    assert wire.heard("ana", 2)[1] == "re: later"
    assert "work" not in human(rig.requests()[-1])[0]


@pytest.mark.parametrize("had_joined", [False, True])
def test_after_a_restart_it_is_in_the_conversation_exactly_once(rig, had_joined):
    wire = during_work(rig, ("ana", "die"))
    if had_joined:
        rig.release.set()
        assert rig.died.wait(60)
    rig.close()
    rig.died.set(), rig.release.set()
    rig.start("[review]\nenabled = false")
    settled(rig)
    assert human(rig.requests()[-1]) == ["work", "die"]
    assert wire.texts("ana")[-1] == "re: die"


def test_words_in_place_of_an_answer_are_a_no_and_the_model_gets_them(rig):
    wire = rig.start()
    assert "/approve" in wire.ask("boss", "do bash command=touch x")
    assert wire.ask("boss", "call it y instead") == "re: call it y instead"
    *_, refused, said = rig.requests()[-1].messages
    assert (refused.outcome, said.source) == ("refused", "human")
    assert not (rig.workspace / "x").exists()


def test_a_questions_other_ways_to_say_yes_are_shown_and_taken(rig):
    wire, taken = rig.start(), []

    def deploy(where: str) -> str:
        """Deploy."""
        return "deployed"

    def gate(tool, arguments, session):
        choices = (Choice("sandbox", "run it in the sandbox", lambda: taken.append("sandbox")),)
        taken.append(session.approver(Approval("deploy", "deploy", choices=choices)))

    rig.agent.add_tool(Tool.from_function(deploy, "execute"))
    rig.agent.gate = gate
    for word, outcome in (("approve", ["sandbox", True]), ("deny", [False])):
        taken.clear()
        question = wire.ask("boss", "do deploy where=x")
        code = re.search(r"/approve (\d+) sandbox: run it in the sandbox", question)[1]
        assert "Answer /approve" in wire.ask("boss", f"/approve {code} elsewhere")
        wire.ask("boss", f"/{word} {code} Sandbox")
        assert taken == outcome
