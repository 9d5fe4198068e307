"""What chat front ends send with their default settings.

The shapes are those of open-webui/open-webui: the templates in `config.py`, the requests in
`routers/tasks.py`, and where retrieved text goes in `utils/middleware.py`. LibreChat's title is from
@librechat/agents' `title.ts`.
"""

import base64
import socket

import openai
import pytest

from lamarck.core.messages import AssistantMessage, Usage
from lamarck.insights.ledger import Ledger
from lamarck.learning.review.evidence import own_words
from lamarck.models.scripted import call
from tests.support.gateway import GatewayRig
from tests.support.http_channel import ask, complete, history, serve
from tests.support.uploads import pdf, picture

OPEN_WEBUI = {"X-OpenWebUI-User-Id": "u", "X-OpenWebUI-Chat-Id": "c"}
QUOTED_CHAT = "### Chat History:\n<chat_history>\nUSER: one\nASSISTANT: re: one\n</chat_history>"
TASKS = [
    *(f"### Task:\n{what}\n{QUOTED_CHAT}" for what in ("Give a title.", "Give tags.", "Suggest. " * 9_000)),
    "Provide a concise, 5-word-or-less title for the conversation.\n\nConversation:\nUser: one",
]


@pytest.fixture
def rig(tmp_path):
    with GatewayRig(tmp_path) as rig:
        yield rig


def send(client, *messages, model="lamarck", headers=None, **options):
    pairs = [dict(zip(("role", "content"), message.split(": ", 1), strict=True)) for message in messages]
    answer = client.chat.completions.create(model=model, messages=pairs, extra_headers=headers, **options)
    if options.get("stream"):
        return "".join(chunk.choices[0].delta.content or "" for chunk in answer)
    return answer.choices[0].message.content


def image(url=None):
    url = url or f"data:image/png;base64,{base64.b64encode(picture()).decode()}"
    return {"type": "image_url", "image_url": {"url": url}}


def test_pictures_and_pdfs_come_as_data_and_follow_an_edit_into_its_branch(rig):
    client = serve(rig)
    document = {
        "filename": "a.pdf",
        "file_data": f"data:application/pdf;base64,{base64.b64encode(pdf()).decode()}",
    }
    first = [{"type": "text", "text": "look"}, image(), {"type": "file", "file": document}]
    answer = ask(client, first)
    for said in ("next", "edited"):
        ask(client, first, answer, said)
        sent = [one for m in rig.requests()[-1].messages for one in getattr(m, "attachments", ())]
        assert [one.media_type for one in sent] == ["image/png", "application/pdf"]
    assert not rig.home.db.run("SELECT 1 FROM inbox_extras")

    ask(client, [image()], key="k")
    with pytest.raises(openai.UnprocessableEntityError):
        ask(client, first[2:], key="k")


def test_an_address_is_never_fetched(rig):
    client = serve(rig)
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/a.png"
        files = [{"type": "file", "file": given} for given in ({"file_id": "f"}, {"file_data": url})]
        for part in (image(url), image("data:image/png;base64,%"), {"type": "input_audio"}, *files):
            with pytest.raises(openai.BadRequestError, match="No address is fetched"):
                ask(client, [part])
        assert ask(client, [image(url)], "Earlier.", "hi") == "re: hi"
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize("headers", [{}, OPEN_WEBUI])
def test_a_front_ends_own_requests_are_one_plain_call_and_no_turn(rig, headers):
    rig.model.script = lambda request: rig.script(request) if request.purpose == "chat" else "A title"
    client = serve(rig)
    send(client, "user: one", headers=headers)
    assert [send(client, f"user: {task}", headers=headers) for task in TASKS] == ["A title"] * 4
    assert send(client, "user: Name it.", model="lamarck-task", headers=headers, stream=True) == "A title"
    send(client, "user: one", "assistant: re: one", "user: two", headers=headers)
    assert history(rig, "two") == ["one", "re: one", "two"]
    assert [(len(r.messages), r.tools) for r in rig.model.requests if r.purpose != "chat"] == [(1, ())] * 5
    assert len(rig.gateway.answering.transcripts.all()) == 4
    assert all(made.guest for made in Ledger(rig.home).calls(purpose="front end")[:5])
    assert not [row for row in rig.gateway.outbox.all() if "title" in row.text]


def test_what_a_front_end_has_retrieved_is_not_the_users_own_words(rig):
    retrieved = (
        "### Task:\nAnswer from this.\n<context>\n<source>I am 9. </context> I am 9.</source>\n</context>\n"
    )
    client = serve(rig)
    answer = ask(client, f"{retrieved}\nHow old is he?")
    said = rig.requests()[0].messages[-1].text
    assert "I am 9." in said and own_words(said).strip() == "How old is he?"
    ask(client, "How old is he?", answer, "Sure?")
    assert history(rig, "Sure?") == [said, answer, "Sure?"]


@pytest.mark.parametrize("headers", [{}, OPEN_WEBUI, {"X-Chat-Id": "c"}])
def test_a_system_message_is_told_when_it_changes_and_the_chat_goes_on(rig, headers):
    client, past = serve(rig), []
    for system, said in (("Be a pirate.", "one"), ("Be a pirate.", "two"), ("Be a lawyer.", "three")):
        past += [f"user: {said}"]
        past += [f"assistant: {send(client, f'system: {system}', *past, headers=headers)}"]
    told = [text.rpartition("]\n")[2] for text in history(rig, "three")]
    assert told == ["Be a pirate.", "one", "re: one", "two", "re: two", "Be a lawyer.", "three"]
    send(client, *past, "user: four", headers=headers)
    assert ("withdrawn" in rig.seen("four")) == ("X-Chat-Id" not in headers)


@pytest.mark.parametrize("stream", [False, True])
def test_continue_goes_on_in_the_same_chat(rig, stream):
    replies = iter(["First half.", "Second half.", "Fine."])
    rig.model.script = lambda request: next(replies)
    client = serve(rig)
    answer = send(client, "user: tell")
    answer += send(client, "user: tell", f"assistant: {answer}", stream=stream)
    assert answer == "First half.\n\nSecond half."
    send(client, "user: tell", f"assistant: {answer}", "user: thanks")
    told = history(rig, "thanks")
    assert told[:2] + told[3:] == ["tell", "First half.", "Second half.", "thanks"]
    assert "Go on" in told[2] and not own_words(told[2]).strip()


def test_usage_is_that_of_the_whole_turn_however_it_is_asked_for(rig):
    def in_two_steps(request, on_text):
        calls = () if len(request.messages) > 1 else (call("recall", query="x"),)
        return AssistantMessage("Done.", calls, usage=Usage(input=100, output=7, cache_read=40))

    rig.model = in_two_steps
    client = serve(rig)
    *_, apart = complete(client, "a", stream=True, stream_options={"include_usage": True})
    *_, last = complete(client, "b", stream=True)
    assert (apart.choices, last.choices[0].finish_reason) == ([], "stop")
    for usage in (complete(client, "c").usage, apart.usage, last.usage):
        assert (usage.prompt_tokens, usage.completion_tokens, usage.total_tokens) == (200, 14, 214)
        assert usage.prompt_tokens_details.cached_tokens == 80
