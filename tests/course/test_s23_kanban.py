import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace
from unittest.mock import Mock, patch

import pytest

import lamarck
import llm
from lamarck.storage.home import Home
from lamarck.teamwork.kanban import worker
from lamarck.teamwork.kanban.board import Board
from lamarck.teamwork.kanban.card_task import AgentTask
from lamarck.teamwork.kanban.dispatcher import Dispatcher
from lamarck.teamwork.kanban.leases import CardResult, LeaseLimits, Leases
from llm import Call, ModelError
from s23_kanban import kanban, stand_in
from tests.course.rig import Break, Case, stage_for
from tests.support import leases as lease_steps
from tests.support.waiting import until

OFF = {"FENCE": "id = :id AND state = 'running'"}
SUGGESTED = ["Added card 2.", "2. [ready, attempt 0, after card 1]", "Status: api.log has 6 errors."]
IN_CHINESE = {
    "添加卡片：统计 api.log 里的错误数，然后写一行状态汇报。": "Added card 2.",
    "/board": "2. [ready, attempt 0, after card 1] 写一行状态汇报。",
    "/board run": "状态：api.log 里有 6 个错误。",
}


def fails(stage):
    kanban.wake_up_late(stage, stage.home, kanban.finish)
    return "cost 10" in kanban.cards(stage.home)[1].result


# Given: what happens to one card. "finish N" is the report of its Nth claim. The outcome is the card's state.
CASES = [
    Case("A claimed card is finished", ["claim", "finish 1"], "done"),
    Case("A card has one holder", ["claim", "claim", "finish 2"], "running"),
    Case("A lease runs out", ["claim", "expire", "reclaim"], "ready"),
    Case("A heartbeat keeps it", ["claim", "expire", "renew", "reclaim"], "running"),
    Case("A stale worker is fenced", ["claim", "expire", "reclaim", "claim", "finish 1"], "running"),
    Case("Two failures block a card", ["claim", "expire", "reclaim"] * 2, "blocked"),
    Break("A worker that hangs keeps its card for ever", ["claim", "hang"], "running", "ready"),
    Break("Stopping the dispatcher costs an attempt", ["interrupt"], "running", "ready"),
    Break("A card that failed is marked done", ["claim", "give up"], "done", "blocked"),
]
GIVING_UP = "[BLOCKED] I may not write that file."


def play(steps, actions):
    claims = []
    for step in steps:
        if step == "claim":
            claims.append(actions.claim())
        elif step.startswith("finish"):
            if card := claims[int(step[-1]) - 1]:
                actions.finish(card)
        else:
            getattr(actions, step.replace(" ", "_"))(claims[-1] if claims else None)


def on_script(given, stage):
    home = stage.home

    def hang(card):
        """The heartbeat beats 20 times, and a whole lease passes before each."""
        beats = iter([False] * 20 + [True])
        ended = SimpleNamespace(wait=lambda seconds: next(beats) or kanban.skip_one_lease(home))
        kanban.heartbeat(home, card, ended)
        kanban.reclaim(home)

    def interrupt(card):
        agent.tell = Mock(side_effect=KeyboardInterrupt)
        with patch.object(kanban, "spawn") as spawn, pytest.raises(KeyboardInterrupt):
            kanban.dispatch(kanban.build, agent)
        spawn.return_value.kill.assert_called_once()

    with stage.start(kanban.build) as agent:
        kanban.add(home, "A task", stage.workspace)
        actions = SimpleNamespace(
            claim=lambda: kanban.claim(home),
            finish=lambda card: kanban.finish(home, card, "A result"),
            renew=lambda card: kanban.renew(home, card),
            expire=lambda card: kanban.skip_one_lease(home),
            reclaim=lambda card: kanban.reclaim(home),
            hang=hang,
            interrupt=interrupt,
            give_up=lambda card: kanban.work(kanban.build, home, llm.stand_in(lambda r: GIVING_UP), card),
        )
        play(given, actions)
    return kanban.cards(home)[1].state


def on_package(given, folder):
    over = threading.Event()

    def hang(card):
        hurried = Leases(board, LeaseLimits(run_seconds=0))
        worker.hold(hurried, card, lambda board, card, cancel: cancel.wait() and None, over.wait)

    def interrupt(card):
        stop = threading.Event()
        Dispatcher(leases, lambda assignment: Mock(), report=lambda card: stop.set()).run(stop)

    def open_agent(profile):
        model = lamarck.ScriptedModel(lambda request: GIVING_UP)
        return Home(folder / "home"), lamarck.Agent(model)

    with closing(Board(folder / "kanban.db")) as board:
        leases = Leases(board, LeaseLimits())
        board.add("A task", folder)
        leases.promote()
        actions = SimpleNamespace(
            claim=lambda: leases.claim("test"),
            finish=lambda card: leases.finish(card, CardResult("A result")),
            renew=leases.renew,
            expire=lambda card: lease_steps.expire(board),
            reclaim=lambda card: leases.reclaim(),
            hang=hang,
            interrupt=interrupt,
            give_up=lambda card: worker.hold(leases, card, AgentTask(open_agent), over.wait),
        )
        play(given, actions)
        over.set()
        return board.get(1).state


@pytest.fixture
def stage(tmp_path):
    stage = stage_for(stand_in.reply, tmp_path)
    stage.home.mkdir()
    return stage


def test_four_dispatchers_claim_each_card_once(stage):
    for number in range(20):
        kanban.add(stage.home, f"Task {number}", stage.workspace)
    with ThreadPoolExecutor(4) as pool:
        claimed = [card for card in pool.map(kanban.claim, [stage.home] * 24) if card]
    assert sorted((card.id, card.attempt) for card in claimed) == [(n, 1) for n in range(1, 21)]


def test_a_stale_worker_can_neither_renew_nor_fail_the_next_attempt(stage):
    kanban.add(stage.home, "A task", stage.workspace)
    first = kanban.claim(stage.home)
    assert kanban.fail(stage.home, first, "Once.")
    second = kanban.claim(stage.home)
    assert not kanban.renew(stage.home, first)
    assert not kanban.fail(stage.home, first, "Twice.")
    assert kanban.cards(stage.home)[1] == second


def test_the_heartbeat_renews_the_lease_while_the_model_is_busy(stage, monkeypatch):
    kanban.add(stage.home, "A task", stage.workspace)
    monkeypatch.setattr(kanban, "LEASE_SECONDS", 0.03)
    card = kanban.claim(stage.home)

    def slow(request):
        return until(lambda: kanban.cards(stage.home)[1].expires > card.expires) and "Done."

    kanban.work(kanban.build, stage.home, llm.stand_in(slow), card)
    assert kanban.cards(stage.home)[1].result == "Done."


def test_a_worker_cannot_approve_itself_add_cards_or_teach(stage):
    def script(request):
        assert not request.form
        _, results = llm.this_turn(request)
        calls = [Call("write_file", {"path": "a", "content": ""}), Call("add_card", {"task": "More"})]
        return f"{sum(result.failed for result in results)} refused" if results else calls

    kanban.add(stage.home, "Always indent with tabs.", stage.workspace)
    kanban.work(kanban.build, stage.home, llm.stand_in(script), kanban.claim(stage.home))
    assert [card.result for card in kanban.cards(stage.home).values()] == ["2 refused"]
    assert list(stage.workspace.iterdir()) == []
    (transcript,) = (stage.home / "transcripts").iterdir()
    assert '"human"' not in transcript.read_text()


def test_a_blocked_card_holds_back_its_successor_and_the_dispatcher_returns(stage):
    stage.model = llm.stand_in(Mock(side_effect=ModelError("Overloaded.")))
    with stage.start(kanban.build) as agent:
        kanban.add(stage.home, "First", stage.workspace)
        kanban.add(stage.home, "Second", stage.workspace, needs=1)
        for _ in range(2):
            kanban.work(kanban.build, stage.home, stage.model, kanban.claim(stage.home))
        assert stage.say(agent, "/board run").splitlines() == [
            "1. [blocked, attempt 2] First",
            "   Overloaded.",
            "2. [ready, attempt 0, after card 1] Second",
        ]


def test_workers_get_the_recipe_that_install_was_given(stage):
    with stage.start(kanban.build) as agent, patch.object(kanban, "dispatch") as dispatch:
        kanban.install(agent, recipe := Mock())
        stage.say(agent, "/board run")
    dispatch.assert_called_once_with(recipe, agent)


def test_bad_input_adds_no_card_and_text_stays_text(stage):
    text = "'); DROP TABLE cards; -- :now {x}"
    with stage.start(kanban.build) as agent:
        assert not (stage.home / "board.db").exists()
        for arguments in ({"task": " "}, {"task": "x", "needs": 10**30}, {"task": "x", "needs": -1}):
            assert agent.use(Call("add_card", arguments), stage.session(agent)).failed
        for argument in ("add", "run now", "7"):
            assert stage.say(agent, f"/board {argument}").startswith("Type /board")
        stage.say(agent, f"/board add {text}")
    assert [card.task for card in kanban.cards(stage.home).values()] == [text]
