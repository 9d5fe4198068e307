import re
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx2
import openai
import pytest

from lamarck.core.errors import LamarckError, ModelError
from lamarck.core.messages import AssistantMessage
from lamarck.service.gateway.supervisor import enabled_channels
from tests.support.gateway import GatewayRig
from tests.support.http_channel import TOKEN, ask, complete, history, serve
from tests.support.waiting import until


@pytest.fixture
def rig(tmp_path):
    with GatewayRig(tmp_path) as rig:
        yield rig


def test_the_official_client_lists_the_model_and_gets_an_answer_on_loopback(rig):
    client = serve(rig)
    assert client.base_url.host == "127.0.0.1"
    assert [model.id for model in client.models.list()] == ["lamarck"]
    answer = complete(client, [{"type": "text", "text": "你好 \u2028 there"}], temperature=0.2)
    openai.types.chat.ChatCompletion.model_validate(answer.to_dict())
    assert (answer.choices[0].message.content, answer.choices[0].finish_reason) == (
        "re: 你好 \u2028 there",
        "stop",
    )


def test_words_are_streamed_before_the_answer_is_whole(rig):
    def slow(request, on_text):
        on_text("Early")
        assert rig.release.wait(60)
        on_text(" and late")
        return AssistantMessage("Early and late")

    rig.model = slow
    with serve(rig).chat.completions.stream(
        model="x", messages=[{"role": "user", "content": "hi"}]
    ) as stream:
        assert next(e.delta for e in stream if e.type == "content.delta" and e.delta) == "Early"
        rig.release.set()
        choice = stream.get_final_completion().choices[0]
    assert (choice.message.content, choice.finish_reason) == ("Early and late", "stop")


def test_an_answer_that_takes_two_model_calls_is_streamed_once(rig):
    seen = [threading.Event(), threading.Event()]
    parts = [(AssistantMessage("Early\n", stop="length"), seen[0]), (AssistantMessage("late"), seen[1])]

    def in_two(request, on_text):
        reply, is_seen = parts.pop(0)
        on_text(reply.text)
        assert is_seen.wait(60)
        return reply

    rig.model = in_two
    pieces = []
    asked = [{"role": "user", "content": "hi"}]
    for chunk in serve(rig).chat.completions.create(model="x", messages=asked, stream=True):
        if piece := chunk.choices[0].delta.content:
            seen[bool(pieces)].set()
            pieces.append(piece)
    assert "".join(pieces) == "Early\nlate"


@pytest.mark.parametrize("stream", [False, True])
def test_a_front_end_that_resends_its_history_keeps_each_conversation_apart(rig, stream):
    client = serve(rig)
    red, blue = ask(client, "red", stream=stream), ask(client, "blue", stream=stream)
    ask(client, "red", red, "more red", stream=stream)
    ask(client, "blue", blue, "more blue", stream=stream)
    assert history(rig, "more red") == ["red", "re: red", "more red"]
    assert history(rig, "more blue") == ["blue", "re: blue", "more blue"]

    ask(client, "red", red, "edited", stream=stream)
    brought, said = rig.requests("edited")[0].messages
    assert (brought.source, said.source) == ("harness", "human")
    assert "re: red" in brought.text
    assert "more red" not in brought.text


def test_a_named_chat_keeps_its_own_history_and_belongs_to_its_user(rig):
    client = serve(rig)
    ask(client, "one", chat="c", user="ana")
    ask(client, "two", metadata={"chat_id": "c"}, user="ana")
    ask(client, "three", chat="c", user="ben")
    assert (history(rig, "two"), history(rig, "three")) == (["one", "re: one", "two"], ["three"])


def test_people_whom_the_front_end_does_not_name_share_no_memory(rig):
    client = serve(rig)
    for text, chat in [("a", None), ("b", None), ("c", "ana")]:
        ask(client, text, chat=chat)
    for chat in ("1", "2"):
        ask(client, "d", chat=chat, user="ana")
    scopes = [row[0] for row in rig.gateway.people.db.run("SELECT scope FROM sessions")]
    assert len(scopes) == 5 and len(set(scopes)) == 4 and scopes.count("user:http:ana") == 2


def test_the_same_key_collects_the_same_answer_while_it_runs_and_after_a_restart(rig):
    client = serve(rig)
    with ThreadPoolExecutor() as pool:
        both = [pool.submit(ask, client, "hold", key="k", stream=stream) for stream in (False, True)]
        until(lambda: rig.holding)
        rig.release.set()
        assert [future.result() for future in both] == ["re: hold"] * 2
    client = serve(rig)
    assert ask(client, "hold", key="k") == "re: hold"
    assert len(rig.requests()) == 1
    with pytest.raises(openai.UnprocessableEntityError, match="another message"):
        ask(client, "something else", key="k")


def test_a_question_ends_one_request_and_the_approval_gets_the_rest(rig):
    client = serve(rig)
    rig.gateway.people.admit("http:default", "owner")
    client = client.with_options(api_key=rig.gateway.people.new_token("http:default"))
    question = ask(client, order := "do bash command=rm -f nothing && echo done")
    approval = re.search(r"/approve \d+", question)[0]
    assert ask(client, order, question, approval, stream=True).startswith("ok: done")


def test_the_token_makes_a_guest_not_the_owner(rig):
    assert ask(serve(rig), "do bash command=true").startswith("refused: Only the owner")


def test_what_was_sent_between_answers_comes_beside_the_next_and_can_be_fetched(rig):
    client = serve(rig)
    ask(client, "one", chat="c")
    rig.gateway.deliver("http:c", "Stand up", "k")
    rig.gateway.deliver("http:d", "Not yours", "j")
    message = complete(client, "two", chat="c").choices[0].message
    assert (message.content, message.reasoning_content) == ("re: two", "Stand up")
    first, *rest = client.get("/messages?chat_id=c", cast_to=object)["data"]
    assert [message["content"] for message in rest] == ["Stand up", "re: two"]
    assert client.get(f"/messages?chat_id=c&after={first['id']}", cast_to=object)["data"] == rest


@pytest.mark.parametrize("stream", [False, True])
def test_a_failure_is_an_error_that_the_client_does_not_repeat(rig, stream):
    def fail(request):
        raise ModelError("auth", "No key.")

    rig.model.script = fail
    with pytest.raises(openai.InternalServerError, match="could not answer"):
        ask(serve(rig).with_options(max_retries=2), "hi", stream=stream)
    assert rig.gateway.inbox.count("1") == 1


def test_bad_requests_are_refused_with_a_reason_and_never_reach_the_agent(rig):
    client = serve(rig, 'max_bytes = 5000\nallow_from = ["default"]', "max_chars = 100")
    said = '{"messages": [{"role": "user", "content": %s}]%s}'
    cases = [
        (400, "not a chat completion", b"\xff{"),
        (400, "not a chat completion", "[" * 4_000),
        (400, "messages", '{"messages": []}'),
        (400, "role 'user'", '{"messages": [{"role": "system", "content": "x"}]}'),
        (400, "data: URL", said % ('[{"type": "image_url"}]', "")),
        (400, "only text", said % ("null", "")),
        (400, "100 characters", said % (f'"{"x" * 101}"', "")),
        (400, "user or chat id", said % ('"x"', ', "user": "a~b"')),
        (403, "allow_from", said % ('"x"', ', "user": "eve"')),
        (413, "5,000 bytes", "x" * 6_000),
    ]
    with httpx2.Client(base_url=str(client.base_url), headers=client.auth_headers) as raw:
        for status, reason, body in cases:
            response = raw.post("chat/completions", content=body)
            assert (response.status_code, reason in response.json()["error"]["message"]) == (status, True)
        assert raw.get("embeddings").status_code == 404
        assert raw.get("messages?chat_id=c&after=x").status_code == 400
        for token in ("", "Bearer wrong", TOKEN):
            assert raw.get("models", headers={"Authorization": token}).status_code == 401
    assert rig.requests() == []


def test_both_rates_are_limited_and_a_refused_key_can_be_used_later(rig):
    client = serve(rig, "per_minute = 3", "per_minute = 1")
    ask(client, "one", chat="c")
    with pytest.raises(openai.RateLimitError, match="1 messages a minute"):
        ask(client, "two", chat="c", key="k")
    rig.now = rig.now.replace(hour=10)
    assert ask(client, "two", chat="c", key="k") == "re: two"
    with pytest.raises(openai.RateLimitError, match="3 requests a minute"):
        ask(client, "three", chat="d")


def test_it_does_not_start_without_a_long_token(rig):
    with pytest.raises(LamarckError, match="LAMARCK_HTTP_TOKEN"):
        rig.build("[http]\nenabled = true", enabled_channels, {"LAMARCK_HTTP_TOKEN": "short"})


def test_a_port_in_use_is_reported_and_taken_once_it_is_free(rig):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        config = f"[http]\nenabled = true\nport = {taken.getsockname()[1]}"
        rig.start(config, enabled_channels, {"LAMARCK_HTTP_TOKEN": TOKEN})
        until(lambda: "port under [http]" in rig.gateway.channels["http"].state)
    until(lambda: rig.gateway.channels["http"].state == "connected")
