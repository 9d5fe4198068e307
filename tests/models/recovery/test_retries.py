"""Classifying a failure, waiting, and giving up. Words are scripted; servers are local fakes."""

import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lamarck.core.agent import Agent
from lamarck.core.errors import ModelError
from lamarck.core.messages import Request, UserMessage
from lamarck.core.session import Session
from lamarck.insights import budget, ledger
from lamarck.models import failures
from lamarck.models.recovery import recovery
from lamarck.models.recovery.recovery import RecoverySettings, pause_before
from lamarck.models.settings import Endpoint
from tests.fakes import FakeProvider
from tests.support.providers import HELLO, each_provider, ignore, model_for
from tests.support.recovery import DOWN, FULL, RecoveryAlone, in_turn

CASES = [
    (429, "Rate limit reached on tokens per min (TPM): Limit 30000, Requested 4000", "THROTTLED"),
    (429, "Too many input tokens this minute. Reduce the context length or wait", "THROTTLED"),
    (400, "ThrottlingException: Too many tokens, please wait", "THROTTLED"),
    (413, "Request too large on tokens per minute (TPM). code: rate_limit_exceeded", "THROTTLED"),
    (429, "You exceeded your current quota. Please retry in 20s. RESOURCE_EXHAUSTED", "THROTTLED"),
    (None, "{'type': 'rate_limit_error'}", "THROTTLED"),
    (429, "You exceeded your current quota. code: insufficient_quota", "NO_CREDIT"),
    (429, "rate_limit_error: enforced_spend_limit_reached", "NO_CREDIT"),
    (429, "余额不足或无可用资源包", "NO_CREDIT"),
    (400, "Your credit balance is too low", "NO_CREDIT"),
    (402, "", "NO_CREDIT"),
    (403, "Insufficient credits", "NO_CREDIT"),
    # help.aliyun.com/zh/model-studio/error-code: the first two are its limit on tokens a minute
    (429, "insufficient_quota: You exceeded your current quota. See error-code#token-limit", "THROTTLED"),
    (429, "insufficient_quota: Allocated quota exceeded, please increase your quota limit.", "THROTTLED"),
    (429, "insufficient_quota: Free allocated quota exceeded.", "NO_CREDIT"),
    (422, "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 8192.", "TOO_LONG"),  # TGI
    (400, "Input tokens plus new tokens must be <= 8192", "TOO_LONG"),
    (400, "Input validation error: `inputs` must have less than 4095 tokens.", "TOO_LONG"),
    (400, "Input length (9000 tokens) exceeds the maximum allowed length (8186 tokens).", "TOO_LONG"),
    (400, "number of input tokens (9000) has exceeded max_prompt_tokens (8192) limit.", "TOO_LONG"),
    (400, "Invalid 'input[3].call_id': string too long. Expected maximum length 64", "BAD_REQUEST"),
    # Groq's answer to a request that no minute has room for: https://github.com/openclaw/openclaw/pull/130275
    (413, "tokens per minute (TPM): Limit 8000, Requested 9000. rate_limit_exceeded", "TOO_LONG"),
    (403, "Your team has used all available credits or reached its monthly spending limit.", "NO_CREDIT"),
    (400, "API key not valid. Please pass a valid API key.", "BAD_KEY"),
    (401, "", "BAD_KEY"),
    (None, "{'type': 'authentication_error'}", "BAD_KEY"),
    (400, "prompt is too long: 210000 tokens > 200000 maximum", "TOO_LONG"),
    (400, "This model's maximum context length is 8192 tokens", "TOO_LONG"),
    (400, "The input token count (1200000) exceeds the maximum", "TOO_LONG"),
    (500, "the request exceeds the available context size", "TOO_LONG"),
    (None, "context_length_exceeded", "TOO_LONG"),
    (413, "", "TOO_LONG"),
    (404, "", "NOT_FOUND"),
    (400, "Model Not Exist", "NOT_FOUND"),
    (400, "max_tokens: 99999 is more than this model allows", "BAD_REQUEST"),
    (422, "", "BAD_REQUEST"),
    (500, "context deadline exceeded", "SERVER"),
    (529, "Overloaded", "SERVER"),
    (408, "", "SERVER"),
    (None, "", "SERVER"),
]


@pytest.mark.parametrize(("status", "body", "cause"), CASES)
def test_status_and_words_together_give_the_cause(status, body, cause):
    assert failures.classify(status, body) is getattr(failures, cause)


@each_provider
def test_every_case_is_classified_the_same_through_the_sdk(provider):
    with FakeProvider(provider, lambda request: "Hi") as fake:
        model = model_for(fake, max_output_tokens=99_999)
        for status, body, cause in (case for case in CASES if case[0]):
            fake.fail(status, body)
            with pytest.raises(failures.Failure) as caught:
                model(HELLO, ignore)
            assert caught.value.cause is getattr(failures, cause), body


def test_a_status_inside_a_stream_counts():
    with FakeProvider("openrouter", lambda request: "Hi") as fake:
        fake.raw([{"error": {"code": 402, "message": "No."}}])
        with pytest.raises(failures.Failure) as caught:
            model_for(fake)(HELLO, ignore)
    assert caught.value.cause is failures.NO_CREDIT


@each_provider
def test_a_passing_failure_is_waited_out_for_as_long_as_the_server_asks(provider, tmp_path):
    with FakeProvider(provider, lambda request: "Hi") as fake:
        rig = RecoveryAlone(tmp_path, model_for(fake))
        fake.fail(529)
        fake.fail(429, headers={"Retry-After": "20"})
        fake.fail(429, headers={"Retry-After-Ms": "7500"})
        result = rig.agent.run("Hello")
    assert (result.text, result.stop, len(result.session.messages)) == ("Hi", "end", 2)
    assert rig.waits == [1, 21, 9.5]
    assert (
        rig.told[1] == f"{provider}/fake-model asked us to slow down (429). Trying again in 21.0 s (2 of 3)."
    )
    assert len(rig.told) == 3 and all(body == fake.bodies[0] for body in fake.bodies)


@pytest.mark.parametrize(
    ("status", "options", "said"),
    [
        (429, {"code": "insufficient_quota"}, "Add credit"),
        (429, {"headers": {"Retry-After": "3600"}}, "a wait of 3,600 s"),
        (401, {}, "LLM_API_KEY"),
        (400, {}, "settings under"),
        (500, {"code": "context_length_exceeded"}, "new conversation"),
    ],
)
def test_what_waiting_cannot_cure_fails_at_once(status, options, said, tmp_path):
    with FakeProvider("openai_compat", lambda request: "Hi") as fake:
        rig = RecoveryAlone(tmp_path, model_for(fake))
        fake.fail(status, **options)
        with pytest.raises(ModelError, match=said):
            rig.agent.run("Hello")
    assert (len(fake.bodies), rig.waits) == (1, [])


@pytest.mark.parametrize(
    ("words", "seconds"),
    [
        ("Please retry in 34.5s.", 34.5),
        ("Retry in 30s", 30),
        ("'retryDelay': '37s'", 37),
        ("Please try again in 1m20.5s. Need more tokens?", 80.5),
        ("Please try again in 250ms.", 0.25),
        ("Please retry after 6 seconds.", 6),
        ("Please wait 20 seconds before retrying.", 20),
        ("The limit resets in 42 seconds", 42),
        ("请 12 秒后重试", 12),
        ("Limit 30000, used 29000. Please try again later.", None),
    ],
)
def test_a_wait_may_be_asked_for_in_words(words, seconds):
    endpoint = Endpoint("openai_compat", "m", "http://127.0.0.1", "", 1)
    error = failures.as_model_error(failures.Reported({"code": 429, "message": words}), endpoint)
    assert (error.fault, error.retry_after) == ("rate_limit", seconds)


def test_a_throttle_is_sat_out_for_over_a_minute_unless_there_is_another_model(tmp_path):
    throttled = ModelError("rate_limit", "Slow down.", status=429)
    assert sum(pause_before(retry, throttled, RecoverySettings(), chance=0) for retry in (1, 2, 3)) > 60
    alone = RecoveryAlone(tmp_path, in_turn(throttled, throttled, throttled, "Hi"))
    assert (alone.agent.run("Hello").text, alone.waits) == ("Hi", [5, 25, 60])
    helped = RecoveryAlone(tmp_path, in_turn(throttled), in_turn("Hi"))
    assert (helped.agent.run("Hello").text, helped.waits) == ("Hi", [1, 2, 4])


def test_the_waits_double_and_end(tmp_path):
    rig = RecoveryAlone(tmp_path, in_turn(DOWN))
    for _ in range(2):  # with nowhere else to go, the next turn gets the same patience
        with pytest.raises(ModelError, match="It is down") as caught:
            rig.agent.run("Hello")
    assert rig.waits == [1, 2, 4] * 2 and len(rig.agent.model.requests) == 8
    assert (caught.value.fault, caught.value.status) == ("unavailable", 503)


def test_a_silent_server_is_given_one_more_chance_only(tmp_path):
    rig = RecoveryAlone(tmp_path, in_turn(failures.Failure(failures.SILENT, "No answer.")))
    with pytest.raises(ModelError):
        rig.agent.run("Hello")
    assert len(rig.agent.model.requests) == 2


@given(retry=st.integers(1, 20), asked=st.floats(0, 60), chance=st.floats(0, 1))
def test_a_pause_is_never_less_than_asked_or_more_than_the_cap(retry, asked, chance):
    error = ModelError("rate_limit", "", retry_after=asked)
    pause = pause_before(retry, error, RecoverySettings(retries=20), chance)
    assert max(asked, 0.5) <= pause <= 60


def test_clients_that_fail_together_do_not_come_back_together(home):
    waits = []
    for _ in range(10):
        agent = Agent(in_turn(DOWN, "Hi"))
        recovery.install(agent, home, wait=lambda seconds, session: waits.append(seconds))
        agent.run("Hello")
    assert len(set(waits)) > 5


def test_a_cancel_ends_a_wait(home):
    home.config_file.write_text("[recovery]\nfirst_wait_seconds = 3600\nmax_wait_seconds = 3600")
    agent, session, results = Agent(in_turn(DOWN, "Hi")), Session(), []
    waiting = threading.Event()
    agent.listeners.append(lambda event: "Trying again" in event.text and waiting.set())
    recovery.install(agent, home)
    thread = threading.Thread(target=lambda: results.append(agent.run("Hello", session)), daemon=True)
    thread.start()
    assert waiting.wait(30)
    session.cancel.set()
    thread.join(30)
    assert [result.stop for result in results] == ["cancelled"] and len(agent.model.requests) == 1


def test_the_ledger_sees_every_attempt_and_a_spent_budget_is_neither_retried_nor_dodged(tmp_path):
    spare = in_turn("Hi")
    rig = RecoveryAlone(tmp_path, in_turn(DOWN, "Hi"), spare)
    books = ledger.install(rig.agent, rig.home)
    budget.install(books)
    rig.agent.run("Hello")
    assert [(c.model, c.outcome == "end") for c in books.calls()] == [
        ("ScriptedModel", False),
        ("ScriptedModel", True),
    ]

    rig.home.config_file.write_text("[budget]\nday_tokens = 1")
    with pytest.raises(budget.OverBudget):
        rig.agent.run("Hello")
    assert (len(rig.agent.model.requests), spare.requests, len(rig.told)) == (2, [], 1)
    rig.home.close()


def test_a_side_call_recovers_too(tmp_path):
    rig, session = RecoveryAlone(tmp_path, in_turn(DOWN, "Summary")), Session()
    assert rig.agent.ask(Request("", (UserMessage("Sum up"),), purpose="compact"), session).text == "Summary"
    assert len(rig.told) == 1 and session.messages == []


@pytest.mark.parametrize(("helps", "compactions", "calls"), [(True, 2, 3), (False, 1, 1)])
def test_compacting_on_overflow_is_bounded(helps, compactions, calls, tmp_path):
    asked = []
    rig = RecoveryAlone(
        tmp_path, in_turn(FULL), compact=lambda session, model: asked.append(session) or helps
    )
    with pytest.raises(ModelError, match="too long"):
        rig.agent.run("Hello")
    assert (len(asked), len(rig.agent.model.requests), rig.waits) == (compactions, calls, [])


def test_a_side_call_that_overflows_leaves_the_conversation_alone(tmp_path):
    rig = RecoveryAlone(tmp_path, in_turn(FULL), compact=lambda session, model: pytest.fail("compacted"))
    with pytest.raises(ModelError, match="too long"):
        rig.agent.ask(Request("", (UserMessage("Sum up"),), purpose="compact"), Session())
