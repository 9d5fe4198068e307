"""Pictures and PDFs on the wire, through the real SDKs, against strict fakes with scripted words."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lamarck.core.errors import ModelError
from lamarck.core.messages import AssistantMessage, Attachment, Request, ToolCall, ToolResult, UserMessage
from lamarck.core.session import Session
from lamarck.models import attachments
from lamarck.models.settings import Endpoint
from tests.fakes import FakeProvider
from tests.fakes.rules import files_of, require
from tests.support.providers import each_provider, ignore, model_for, pdf, picture
from tests.support.recovery import DOWN, RecoveryAlone, in_turn


def seen(request):
    return [file.data for file in files_of(request)]


def words(request):
    return "\n".join(message.text for message in request.messages)


def show(*files):
    return UserMessage("What is this?", attachments=files)


@each_provider
def test_pictures_arrive_from_a_person_and_from_tools(provider):
    a, b, c, d = map(picture, range(4))
    history = (
        UserMessage("", attachments=(a,)),
        UserMessage("A note.", "harness"),
        AssistantMessage(calls=tuple(ToolCall(f"a.{n}", "look", "{}") for n in range(3))),
        ToolResult("a.0", "look", "", attachments=(b,)),
        ToolResult("a.1", "look", "It failed.", "error", (c,)),
        ToolResult("a.2", "look", "Nothing."),
        show(d),
    )
    with FakeProvider(provider, lambda request: "Four.") as fake:
        model_for(fake)(Request("", history), ignore)
    assert (seen(fake.requests[0]), fake.rejected) == ([a.data, b.data, c.data, d.data], [])
    assert all(file.name in words(fake.requests[0]) for file in (a, b, c, d))


@pytest.mark.parametrize(
    ("provider", "changes", "as_file"),
    [
        ("anthropic", {}, True),
        ("openai", {}, True),
        ("openrouter", {"model": "google/any"}, True),
        ("openrouter", {}, False),
        ("deepseek", {}, False),
        ("anthropic", {"vision": False}, False),
    ],
)
def test_a_pdf_goes_as_a_file_or_else_as_its_text(provider, changes, as_file):
    call = AssistantMessage(calls=(ToolCall("a", "look", "{}"),))
    history = (show(pdf()), call, ToolResult("a", "look", "Read.", attachments=(pdf(),)))
    with FakeProvider(provider, lambda request: "42") as fake:
        model_for(fake, **changes)(Request("", history), ignore)
    (request,) = fake.requests
    assert (len(seen(request)), words(request).count("The total is 42")) == ((2, 0) if as_file else (0, 2))
    assert fake.rejected == []


@pytest.mark.parametrize(
    ("provider", "status", "refusal"),
    [
        # https://github.com/HKUDS/OpenHarness/issues/225
        ("openrouter", 404, "No endpoints found that support image input"),
        # https://github.com/ollama/ollama/issues/17301
        ("ollama", 400, "this model does not support image input"),
        ("openai_compat", 500, "image input is not supported - hint: you may need to provide the mmproj"),
        ("anthropic", 400, "Param Incorrect"),
        ("openai", 500, "Internal error"),
    ],
)
def test_a_model_without_vision_gets_a_note_and_the_person_is_told_once(provider, status, refusal, tmp_path):
    with FakeProvider(provider, lambda request: "I cannot see it.") as fake:
        fake.check = lambda request: require(not seen(request), refusal, status)
        rig, session = RecoveryAlone(tmp_path, model_for(fake)), Session()
        for message in ["Hello", show(picture(1)), show(picture(2))]:
            assert rig.agent.run(message, session).stop == "end"
        refused = len(fake.rejected)
        rig.agent.run("Never mind.", session)
    assert len(fake.rejected) == refused, "it was sent again"
    assert words(fake.requests[-1]).count("you cannot see it") == 2
    assert sum("model with vision" in line for line in rig.told) == 1
    assert session.messages[2].attachments, "the next model may be able to see it"


def test_a_fallback_without_vision_still_answers(tmp_path):
    with FakeProvider("deepseek", lambda request: "I cannot see it.") as fake:
        fake.check = lambda request: require(not seen(request), "unknown variant `image_url`")
        rig = RecoveryAlone(tmp_path, in_turn(DOWN), model_for(fake))
        assert rig.agent.run(show(picture(), pdf(text=""))).text == "I cannot see it."
    assert words(fake.requests[0]).count("you cannot see it") == 2  # a scan has no text to give


def test_a_scan_that_cannot_be_sent_is_not_put_down_to_a_lack_of_vision(tmp_path):
    with FakeProvider("openai_compat", lambda request: "I see one.") as fake:
        rig = RecoveryAlone(tmp_path, model_for(fake))
        rig.agent.run(show(picture(), pdf(text="")))
    assert seen(fake.requests[0]) == [picture().data] and "you cannot see it" in words(fake.requests[0])
    assert ["Send its pages as pictures" in line for line in rig.told] == [True]


def test_one_bad_picture_does_not_blind_the_model():
    bad, good = picture(1), picture(2)
    with FakeProvider("qwen", lambda request: "Fine.") as fake:
        fake.check = lambda request: require(bad.data not in seen(request), "data_inspection_failed")
        model = model_for(fake)
        first = model(Request("", (show(bad),)), ignore)
        model(Request("", (show(bad), first, show(good))), ignore)
    assert seen(fake.requests[-1]) == [good.data]


@each_provider
@pytest.mark.parametrize(("status", "refusal"), [(400, "At most 2 image(s) may be provided"), (413, "")])
def test_past_a_servers_own_limit_the_newest_are_kept(provider, status, refusal, tmp_path):
    with FakeProvider(provider, lambda request: "Fine.") as fake:
        fake.check = lambda request: require(len(seen(request)) <= 2, refusal, status)  # as vLLM, and nginx
        rig, session = RecoveryAlone(tmp_path, model_for(fake)), Session()
        for shade in (1, 2, 3, 1):
            rig.agent.run(show(picture(shade)), session)
    assert seen(fake.requests[-1]) == [picture(3).data, picture(1).data]
    assert ["the oldest are left out" in line for line in rig.told] == [True]


def test_a_pdf_that_is_too_long_for_the_window_is_cut_with_a_word(tmp_path):
    for provider, refusals in [("deepseek", True), ("ollama", False)]:  # Ollama would not refuse, but cut
        with FakeProvider(provider, lambda request: "Part of it.") as fake:
            fake.window = 4_000
            rig = RecoveryAlone(tmp_path, model_for(fake, context_tokens=4_000))
            assert rig.agent.run(show(pdf("A line. " * 9_000))).text == "Part of it."
        assert "The rest of bill.pdf is left out" in words(fake.requests[0])
        assert "only the start of a PDF" in rig.told[-1] and (len(fake.bodies) > 1) == refusals


def test_an_outage_or_a_mistake_is_not_blamed_on_the_picture(tmp_path):
    with FakeProvider("openai_compat", lambda request: "Fine.") as fake:
        rig, session = RecoveryAlone(tmp_path, model_for(fake)), Session()
        for fake.down in (400, 500):
            with pytest.raises(ModelError, match="Injected outage"):
                rig.agent.run(show(picture(fake.down // 100)), session)
        fake.mend()
        fake.fail(500)
        rig.agent.run("And now?", session)
    assert len(seen(fake.requests[-1])) == 2


class Sized(str):
    """Megabytes, without the memory."""

    def __len__(self):
        return int(self) * 1_000_000


FILES = st.builds(Attachment, st.just("a"), st.just("image/png"), st.integers(0, 26).map(Sized))


@given(
    st.lists(st.lists(FILES | FILES.map(lambda f: replace(f, pages=60)), min_size=1, max_size=4), min_size=1)
)
def test_a_request_stays_within_the_limits_and_what_was_left_out_stays_out(groups):
    endpoint, messages = Endpoint("anthropic", "m", "", "", 1), [show(*group) for group in groups]
    forms, before = (
        attachments.planned(messages, endpoint, {}),
        attachments.planned(messages[:-1], endpoint, {}),
    )
    sent = files_of(Request("", attachments.in_forms(messages, forms, 1)[0]))
    assert sum(file.pages for file in sent) <= 100 and sum(len(file.data) for file in sent) < 32_000_000
    assert sent[-1] is groups[-1][-1]
    assert all(forms[place] == form for place, form in before.items() if form != "file")
