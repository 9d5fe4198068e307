from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lamarck.context import summary
from lamarck.context.compaction import NOTHING, OPENING
from lamarck.context.view import Compaction, find_cut, open_request
from lamarck.context.window import Windows, ends, estimate, tokens
from lamarck.core.errors import Cancelled, LamarckError, ModelError
from lamarck.core.messages import AssistantMessage, Request, ToolCall, ToolResult, Usage, UserMessage
from lamarck.core.session import Session
from lamarck.core.stages import ModelStage
from lamarck.models.remote import RemoteModel, load_model
from lamarck.models.scripted import call
from lamarck.models.settings import Endpoint
from lamarck.storage.home import Home
from tests.fakes import FakeProvider
from tests.fakes.rules import checked_request
from tests.support import small_window
from tests.support.small_window import FILLER, WINDOW, model, text_of

start = small_window.start


def rounds(count):
    """A script that reads a file so many times in one turn. It cannot count by what it is shown."""
    left = [call("read_file", path="a.txt")] * count
    return lambda request: left.pop() if left else "Finished."


def test_a_long_conversation_stays_in_the_window_and_whole_on_disk(start, session):
    rig = start()
    rig.talk(session, 30)
    assert max(map(estimate, rig.sent())) <= 0.75 * WINDOW
    assert [stored.message for stored in rig.transcripts.conversation(session.id)] == session.messages
    assert len(session.messages) == 60
    assert [request.messages[-1] for request in rig.sent()] == session.messages[::2]
    assert rig.sent()[-1].messages[0].text.startswith(OPENING)
    assert 3 <= len(rig.told) <= 6


def test_a_resumed_conversation_sends_the_same_beginning(start, session):
    rig = start()
    rig.talk(session, 10)
    before = rig.sent()[-1]
    (rig.memory.home.root / "SOUL.md").write_text("You are someone else.")
    rig = start()
    rig.agent.run("And now?", Session(id=session.id, workspace=session.workspace))
    (after,) = rig.agent.model.requests
    assert before.messages[0].text.startswith(OPENING)
    assert replace(after, messages=after.messages[:-2]) == before


def test_one_turn_of_many_tool_rounds_keeps_its_request(start, session, workspace):
    (workspace / "a.txt").write_text(FILLER)
    rig = start(model(rounds(40)))
    assert rig.agent.run("Read it forty times.", session).text == "Finished."
    assert len(rig.told) > 3
    for request in rig.sent():
        checked_request("", request.messages, (), None)
        assert [m for m in request.messages if isinstance(m, UserMessage)][-1].text == "Read it forty times."
    rig.talk(session, 10)
    assert "Read it forty times." not in text_of(rig.sent()[-1]), "finished work is shown as current"


@pytest.mark.parametrize("provider", ["anthropic", "openai", "deepseek"])
def test_strict_providers_accept_compacted_history_with_signed_reasoning(start, session, tmp_path, provider):
    (session.workspace / "a.txt").write_text(FILLER)
    reading = rounds(12)
    script = lambda request: reading(request) if request.tools else "They read a file."  # noqa: E731
    with FakeProvider(provider, script) as fake:
        remote = load_model(Home(tmp_path / "home", environ=fake.env))
        rig = start(remote, window=4_096)
        assert rig.agent.run("Read on.", session).text == "Finished."
        assert len(rig.told) > 1
        start(remote, window=4_096).agent.run("Thanks.", Session(id=session.id, workspace=session.workspace))
    assert fake.rejected == []
    assert all(m.state for m in session.messages if isinstance(m, AssistantMessage) and m.calls)
    assert OPENING in fake.requests[-1].messages[0].text


def timeout(request):
    raise ModelError("unavailable", "The server timed out.")


@pytest.mark.parametrize(
    ("summariser", "why"),
    [
        (timeout, "timed out"),
        (lambda request: " \n", "it was empty"),
        (lambda request: "<think>Let me see", "it was empty"),
        (lambda request: AssistantMessage("They beg", stop="cut"), "ended early"),
    ],
)
def test_a_failed_summary_changes_nothing_and_is_told_once_a_request(start, session, summariser, why):
    (session.workspace / "a.txt").write_text(FILLER)
    rig = start(model(rounds(12), summariser, window=100_000))
    rig.agent.run("Read on.", session)
    assert list(rig.sent()[-1].messages) == session.messages[:-1]
    assert len(rig.sent("compact")) == len(rig.told) == 1
    assert why in rig.told[0]
    rig.agent.run("And again.", session)
    assert len(rig.told) == 2


def test_cancelling_during_the_summary_saves_nothing(start, session):
    def cancel(request):
        raise Cancelled

    rig = start(model(summary=cancel))
    rig.talk(session, 9)
    assert rig.sent("compact")
    assert rig.compactor.records.latest(session) == Compaction()


def test_the_servers_count_decides_and_a_stale_one_does_not_fire_twice(start, session):
    counts = iter([1_000, 1_000, 1_000, 7_000])

    def chat(request):
        count = next(counts, None)
        return AssistantMessage("Fine.", usage=count and Usage(count, 2))

    rig = start(model(chat))
    rig.talk(session, 4)
    assert not rig.told
    rig.talk(session, 4)  # the reply that counted 7,000 is still the last one with a count
    assert len(rig.told) == 1


def test_a_low_count_from_the_server_overrules_the_estimate(start, session):
    rig = start(model(lambda request: AssistantMessage("Fine.", usage=Usage(2_000, 2)), window=100_000))
    rig.talk(session, 15)
    assert estimate(rig.sent()[-1]) > WINDOW
    assert not rig.told


def brought_along(turns):
    pairs = ((UserMessage(f"Topic{n}x. {FILLER}"), AssistantMessage("Fine.")) for n in range(turns))
    return Session(messages=[message for pair in pairs for message in pair])


def test_what_is_summarised_may_be_many_times_the_window(start):
    rig = start(model(summary=lambda request: "They talked and talked. " * 500))
    assert rig.agent.run("Go on.", brought_along(60)).text == "Fine."
    read = "".join(text_of(request) for request in [*rig.sent("compact"), *rig.sent()])
    assert all(f"Topic{n}x" in read for n in range(60))
    first = rig.sent()[0]
    assert estimate(first) - estimate(replace(first, messages=())) < WINDOW / 3  # beside prompt and tools


def test_the_calls_for_one_summary_are_bounded_and_the_gap_is_admitted(start):
    rig = start()
    rig.agent.run("Go on.", brought_along(200))
    assert len(rig.sent("compact")) == summary.MAX_PIECES
    assert summary.SKIPPED in text_of(rig.sent()[0])


def test_an_outer_wrapper_can_compact_on_overflow_and_retry_the_same_request(start, session):
    def recover(request, session, ask):
        while True:
            try:
                return ask(request, session)
            except ModelError:
                if not rig.compactor.compact(session):
                    raise

    rig = start(model(window=4_000), window=100_000)  # the real window is far smaller than we were told
    rig.agent.wrap(ModelStage.RETRY, recover)
    session = brought_along(12)
    assert rig.agent.run("Go on.", session).text == "Fine."
    with pytest.raises(ModelError, match="too long"):
        rig.agent.run(FILLER * 10, session)
    assert rig.agent.run("Never mind.", session).text == "Fine."


def test_a_fallback_model_is_measured_by_its_own_window_and_writes_the_summary(start):
    fallback = model()
    fallback.endpoint = Endpoint("openai_compat", "small", "http://127.0.0.1/v1", "", WINDOW)
    rig = start(model(timeout, timeout), window=0)
    rig.agent.wrap(
        ModelStage.ANSWER, lambda r, s, ask: ask(replace(r, model=fallback) if r.tools or r.schema else r, s)
    )
    assert rig.agent.run("Go on.", brought_along(20)).text == "Fine."
    assert rig.agent.model.requests == []


def test_the_published_window_replaces_an_assumed_one_only_when_it_matters(tmp_path):
    def hosted(model_id, url="https://api.openai.com/v1"):
        return RemoteModel(Endpoint("openai", model_id, url, "", 128_000))  # it is never called

    windows, big = Windows(Home(tmp_path, environ={})), hosted("gpt-4.1")
    assert not windows.is_full(big, 50_000)
    assert windows.size(big) == 128_000
    assert not windows.is_full(big, 120_000)
    assert windows.size(big) >= 1_000_000
    assert windows.is_full(hosted("no-such-model"), 120_000)
    assert Windows(Home(tmp_path, environ={})).is_full(hosted("gpt-4.1", "http://127.0.0.1/v1"), 120_000)
    assert Windows(Home(tmp_path, environ={"LLM_CONTEXT_TOKENS": "128000"})).is_full(big, 120_000)


def test_a_prompt_that_fills_the_window_is_not_compacted_at_every_step(start, session):
    rig = start(model(window=100_000))
    rig.agent.sections["long"] = lambda session: FILLER * 10
    for _ in range(10):
        rig.agent.run("Hello.", session)
    assert rig.sent("compact") == []


def test_slash_compact(start, session):
    command = (rig := start()).agent.commands["compact"].run
    assert command("", session) == NOTHING
    rig.talk(session, 4)
    with pytest.raises(LamarckError, match="no argument"):
        command("now", session)
    with pytest.raises(LamarckError, match=r"as it was.*timed out"):
        start(model(summary=timeout)).agent.commands["compact"].run("", session)
    resumed = Session(id=session.id, workspace=session.workspace)
    rig = start()
    assert rig.agent.commands["compact"].run("", resumed).startswith("Compacted")
    rig.agent.run("Go on.", resumed)
    assert "Message 0" not in text_of(rig.sent()[-1])


def test_a_side_call_is_sent_as_it_was_written(start, session):
    rig = start()
    rig.talk(session, 10)
    rig.agent.ask(aside := Request("Be brief.", (UserMessage("Hello"),)), session)
    assert rig.sent()[-1] == aside


@st.composite
def conversations(draw):
    """Turns with notes from the harness and parallel calls. Some were never answered; the last is open."""
    messages, text = [], st.integers(1, 300).map(lambda size: "x" * size)
    for _ in range(draw(st.integers(1, 5))):
        if messages and draw(st.booleans()):
            messages.append(AssistantMessage(draw(text)))
        messages += [UserMessage(draw(text), "harness")] * draw(st.integers(0, 2))
        messages.append(UserMessage(f"request {len(messages)}"))
        for width in draw(st.lists(st.integers(1, 3), max_size=4)):
            calls = tuple(ToolCall(f"c{len(messages)}_{n}", "tool", "{}") for n in range(width))
            messages += [AssistantMessage("", calls), *(ToolResult(c.id, "tool", draw(text)) for c in calls)]
            messages += [UserMessage(draw(text), "harness")] * draw(st.integers(0, 1))
    return messages


@given(conversations(), st.integers(0, 600))
def test_any_cut_leaves_pairs_whole_and_the_latest_request_last(messages, keep):
    cut = find_cut(messages, 0, keep)
    record = Compaction(cut, len(messages), [n for n in open_request(messages) if n < cut], note="Note")
    shown = record.view(Request("", tuple(messages))).messages
    checked_request("", shown, (), None)
    said, still_said = (
        [m for m in each if getattr(m, "source", "") == "human"] for each in (messages, shown)
    )
    assert still_said
    assert still_said == said[-len(still_said) :]


@given(st.text("ab 1\n汉😀\ud800", max_size=300), st.integers(4, 60))
def test_pieces_fit_their_budget_and_lose_nothing(text, budget):
    pieces = list(summary.split(text, budget))
    assert "".join(pieces) == text
    assert all(tokens(piece) <= budget for piece in [*pieces, ends(text, budget)])
