"""Errors, silence and cancellation, through the real SDKs, against local fakes."""

import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from lamarck.core.errors import Cancelled, ModelError
from lamarck.models.remote import CANCEL_POLL_SECONDS
from tests.fakes import FakeProvider
from tests.support.providers import HELLO, each_provider, ignore, model_for


@each_provider
def test_each_http_error_has_a_fault_and_a_fix_and_is_not_retried(provider):
    cases = [
        (403, "No.", None, "auth", "LLM_API_KEY"),
        (402, "Insufficient Balance", None, "auth", "credit"),
        (429, "No.", "insufficient_quota", "auth", "credit"),
        (429, "No.", "enforced_spend_limit_reached", "auth", "credit"),
        (400, "You have reached your specified API usage limits", None, "auth", "spending limit"),
        (429, "Slow down.", None, "rate_limit", "Wait"),
        (400, "prompt is too long: 9 tokens > 8 maximum", None, "overflow", "new conversation"),
        (400, "No.", "context_length_exceeded", "overflow", "new conversation"),
        (400, "No.", "exceed_context_size_error", "overflow", "new conversation"),
        (400, "Unknown field.", None, "bad_request", "[model]"),
        (404, "No such model.", None, "bad_request", "MODEL_ID"),
        (529, "Overloaded", None, "unavailable", "Try again"),
    ]
    with FakeProvider(provider, lambda request: "Hi") as fake:
        model = model_for(fake)
        for status, message, code, fault, fix in cases:
            fake.fail(status, message, code=code, headers={"Retry-After": "7"})
            with pytest.raises(ModelError) as caught:
                model(HELLO, ignore)
            assert (caught.value.fault, caught.value.status, caught.value.retry_after) == (fault, status, 7)
            assert message in str(caught.value) and fix in str(caught.value)
    assert len(fake.bodies) == len(cases)


@each_provider
def test_an_error_shows_neither_the_key_nor_terminal_codes(provider):
    with FakeProvider(provider, lambda request: "Hi") as fake:
        with pytest.raises(ModelError, match=r"Bearer \[key\].*LLM_API_KEY") as caught:
            model_for(fake, api_key="sk-wrong-secret")(HELLO, ignore)
        assert "secret" not in str(caught.value) and caught.value.fault == "auth"

        fake.fail(503, "\x1b[2J" + "long " * 9000, headers={"Retry-After": "Thu, 01 Jan 2015 00:00:00 GMT"})
        with pytest.raises(ModelError) as caught:
            model_for(fake)(HELLO, ignore)
    assert str(caught.value).isprintable() and len(str(caught.value)) < 600
    assert caught.value.retry_after == 0


@pytest.mark.parametrize(
    ("provider", "event", "fault"),
    [
        (
            "anthropic",
            {"type": "error", "error": {"type": "overloaded_error", "message": "Oops"}},
            "unavailable",
        ),
        ("openai", {"type": "error", "code": "rate_limit_exceeded", "message": "Oops"}, "rate_limit"),
        (
            "openai",
            {"type": "response.failed", "response": {"error": {"code": "server_error", "message": "Oops"}}},
            "unavailable",
        ),
        ("anthropic", {"type": "error", "error": {"type": "billing_error", "message": "Oops"}}, "auth"),
        (
            "anthropic",
            {"type": "error", "error": {"type": "invalid_request_error", "message": "Oops"}},
            "bad_request",
        ),
        (
            "openai",
            {"type": "response.failed", "response": {"error": {"code": "invalid_prompt", "message": "Oops"}}},
            "bad_request",
        ),
        ("openai_compat", {"error": {"message": "Oops", "code": "context_length_exceeded"}}, "overflow"),
    ],
)
def test_an_error_inside_a_stream_is_an_error(provider, event, fault):
    with FakeProvider(provider, lambda request: "Hi") as fake:
        fake.raw([{"type": "something_new"}, event])
        with pytest.raises(ModelError, match="Oops") as caught:
            model_for(fake)(HELLO, ignore)
    assert (caught.value.fault, caught.value.status) == (fault, None)


@each_provider
def test_a_web_page_a_silent_server_and_no_server_are_explained(provider):
    with FakeProvider(provider, lambda request: "Hi") as fake:
        fake.raw([b"<html>Welcome</html>"])
        with pytest.raises(ModelError, match="not with a model's stream"):
            model_for(fake)(HELLO, ignore)
        fake.stall()
        with pytest.raises(ModelError, match="timeout_seconds"):
            model_for(fake, timeout_seconds=0.1)(HELLO, ignore)
    with pytest.raises(ModelError, match=r"Cannot reach.*LLM_BASE_URL") as caught:
        model_for(fake)(HELLO, ignore)
    assert caught.value.fault == "unavailable"


def test_ctrl_c_that_is_handled_as_a_wait_ends_still_cancels():
    request = replace(HELLO, cancel=threading.Event())

    def on_a_busy_machine(*_):
        request.cancel.set()
        time.sleep(2 * CANCEL_POLL_SECONDS)

    def press():
        fake.stalled.wait(60)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)

    before = signal.signal(signal.SIGUSR1, on_a_busy_machine)
    with ThreadPoolExecutor(1) as pool, FakeProvider("openai_compat", lambda request: "Hi") as fake:
        fake.stall()
        pool.submit(press)
        with pytest.raises(Cancelled):
            model_for(fake)(request, ignore)
    signal.signal(signal.SIGUSR1, before)


@each_provider
@pytest.mark.parametrize("after", [None, 5], ids=["before the headers", "in the stream"])
def test_cancel_works_while_the_server_is_silent(provider, after):
    request = replace(HELLO, cancel=threading.Event())
    heard = threading.Event()
    with (
        ThreadPoolExecutor(1) as pool,
        FakeProvider(provider, lambda r: "word " * 50, thinking=False) as fake,
    ):
        model = model_for(fake)
        fake.stall(after)
        waiting = pool.submit(model, request, lambda text: heard.set())
        assert (heard if after else fake.stalled).wait(60)
        request.cancel.set()
        with pytest.raises(Cancelled):
            waiting.result(30)
        assert after is None or fake.hung_up.wait(30)
        assert model(HELLO, ignore).stop == "end"
