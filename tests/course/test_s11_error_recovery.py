import random
from contextlib import suppress
from dataclasses import replace
from functools import partial

import pytest

import lamarck
import llm
from lamarck.models import failures
from lamarck.models.scripted import call
from llm import Message, Model, ModelError
from s01_agent_loop.agent_loop import Refused
from s09_context_management.context_management import MINUTES
from s10_insights import insights
from s11_error_recovery import error_recovery, stand_in
from s11_error_recovery.error_recovery import HELLO, Recovery, classify, pause_before
from s11_error_recovery.flaky_server import FAILURES
from tests.course.rig import Break, Case, stage_for

OFF = {"RETRIES": 0}
SUGGESTED = ["HTTP 503", "Retry 2 of 3", "chat                          3       2"]
IN_CHINESE = {
    "/fail busy 2": "HTTP 503",
    "打个招呼。": "Retry 2 of 3",
    "/insights": "chat                          3       2",
}


def build(*fallbacks):
    return partial(error_recovery.build, recovery=Recovery(list(fallbacks), sleep=lambda seconds: None))


def fails(stage):
    with stage.start(build()) as agent:
        for line in ("/fail busy 2", HELLO):
            error_recovery.try_to_say(stage, agent, line)
    return "the turn is lost" in stage.printed[-1]


# Given: what the model does at each call; the last is repeated. Outcome: (calls made, answered in full).
CASES = [
    Case("A short outage is waited out", ["busy", "busy", "ok"], (3, True)),
    Case("A long one is given up on", ["busy"], (4, False)),
    Case("A rate limit that mentions tokens is waited out", ["throttled", "ok"], (2, True)),
    Case("An empty account is not retried", ["credit", "ok"], (1, False)),
    Case("Nor is a bad request", ["request", "ok"], (1, False)),
    Break("A tool call that fails is repeated thirty times", ["read"], (30, False), (5, False)),
    Break("A reply that is cut off stays cut off", ["cut", "ok"], (1, False), (2, True)),
]


def player(steps, made, lines, error):
    def script(request):
        made.append(step := steps[min(len(made), len(steps) - 1)])
        if step in FAILURES:
            raise error(*FAILURES[step][:2])
        return lines[step]

    return script


def on_script(given, stage):
    lines = {
        "ok": "The end.",
        "cut": Message("assistant", "The start. ", cut_off=True),
        "read": llm.Call("read_file", {"path": "app.toml"}),
    }
    made, answer = [], ""
    stage.model = llm.stand_in(player(given, made, lines, lambda status, text: ModelError(text, status)))
    with stage.start(build()) as agent, suppress(ModelError):
        answer = stage.say(agent, HELLO)
    return len(made), answer.endswith("The end.")


def on_package(given, folder):
    def error(status, text):
        return failures.Failure(failures.classify(status, text), text, status=status)

    lines = {
        "ok": "The end.",
        "cut": lamarck.AssistantMessage("The start. ", stop="length"),
        "read": call("read_file", path="app.toml"),
    }
    made, session = [], lamarck.Session(workspace=folder)
    (folder / "config.toml").write_text("[recovery]\nfirst_wait_seconds = 0\n[review]\nenabled = false\n")
    model = lamarck.ScriptedModel(player(given, made, lines, error))
    with lamarck.open_agent(folder, model=model) as agent, suppress(lamarck.LamarckError):
        agent.run(HELLO, session)
    return len(made), session.messages[-1].text.endswith("The end.")


@pytest.fixture
def stage(tmp_path):
    return stage_for(stand_in.reply, tmp_path)


@pytest.mark.parametrize(
    ("status", "text", "cause"),
    [
        (400, "Your credit balance is too low", "account"),
        (400, "prompt is too long: 210000 tokens > 200000 maximum", "too long"),
        (500, "{'type': 'exceed_context_size_error'}", "too long"),
        (413, "Request too large: tokens per min", "busy"),
        (200, "{'type': 'overloaded_error'}", "busy"),
        (0, "Connection error.", "busy"),
        (404, "No such model", "bad request"),
    ],
)
def test_the_status_and_the_words_together_give_the_cause(status, text, cause):
    assert classify(ModelError(text, status)) == cause


def test_a_pause_is_never_shorter_than_the_server_asked_and_a_long_one_is_not_waited_out():
    chance = random.Random(11)
    for _ in range(200):
        asked = chance.randrange(120)
        pause = pause_before(chance.randint(1, 3), ModelError("", 429, str(asked)), chance.random())
        assert pause is None if asked > 60 else asked <= pause <= asked + 4


def test_the_fallback_gets_the_compacted_view_and_the_ledger_sees_every_attempt(stage):
    sent = []
    spare = Model("spare", lambda request: sent.append(request) or stage.model.send(request))
    with stage.start(build(spare)) as agent:
        agent.model = replace(agent.model, name="first", context_tokens=4_096)
        session = stage.session(agent)
        session.messages = [Message("human", f"```\n{MINUTES}\n```"), Message("assistant", "Noted.")] * 7
        stage.say(agent, "/fail key 99")
        assert stage.say(agent, HELLO, session) == "Hello."
        rows = {row.name: (row.calls, row.failed) for row in insights.totals(agent, "model")}
    assert rows == {"first": (2, 2), "spare": (len(sent), 0)}
    assert [request.purpose for request in sent[-2:]] == ["compact", "chat"]
    assert len(sent[-1].messages) < 7


@pytest.mark.parametrize(("line", "error"), [("/cap 1", Refused), ("/fail request 1", ModelError)])
def test_neither_a_cap_nor_our_own_mistake_goes_to_the_fallback(stage, line, error):
    with stage.start(build(Model("spare", pytest.fail))) as agent:
        stage.say(agent, line)
        with pytest.raises(error):
            stage.say(agent, HELLO)


def test_the_fallback_reads_only_its_own_settings_and_never_in_a_keyless_run(stage, monkeypatch):
    settings = {"LLM_API_KEY": "first", "MODEL_ID": "first", "FALLBACK_LLM_PROVIDER": "deepseek"}
    monkeypatch.setattr(llm, "settings", lambda: settings)
    with stage.start(error_recovery.build) as agent:
        assert stage.say(agent, HELLO) == "Hello."
    stage.model = replace(stage.model, scripted=False)
    with pytest.raises(ModelError, match=r"FALLBACK_.*DEEPSEEK_API_KEY"), stage.start(error_recovery.build):
        pytest.fail("it started")
    settings["FALLBACK_DEEPSEEK_API_KEY"] = "second"
    with error_recovery.load_fallback(recovery := Recovery()):
        assert [model.send.args[0].key for model in recovery.fallbacks] == ["second"]
