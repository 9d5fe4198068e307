"""Typed calls, chains and routers, from ordinary code and from async code."""

import asyncio
import re
import threading
from dataclasses import replace

import pytest
from pydantic import BaseModel, Field

from lamarck import Chain, LamarckError, ModelError, Refused, Route, Router, Session, Step, open_flow
from lamarck.core.errors import Postponed
from lamarck.core.messages import AssistantMessage, ToolResult, UserMessage
from lamarck.insights.ledger import Ledger
from lamarck.models.scripted import ScriptedModel, call
from lamarck.service.profiles import profiles
from lamarck.service.workflows.source import parse
from lamarck.storage.home import Home
from lamarck.storage.transcripts import Transcripts
from tests.support.harness import ROOT
from tests.support.subagents import steps
from tests.support.waiting import until


class Size(BaseModel):
    n: int = Field(gt=0)


def echo(request):
    return {} if request.purpose == "consult" else request.messages[-1].text


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("flow")
    home = Home(folder / "home", environ={})
    (home.root / "memory").mkdir(exist_ok=True)
    (home.root / "memory/MEMORY.md").write_text("- Birch pays in euros.\n")
    (home.root / "skills/billing").mkdir(parents=True)
    skill = "---\nname: billing\ndescription: Draft an invoice\n---\nNumber it first.\n"
    (home.root / "skills/billing/SKILL.md").write_text(skill)
    Transcripts(home).append(Session(), UserMessage("The Birch order was 7731."))
    Transcripts(home).append(Session(scope="user:ana"), UserMessage("My Birch secret."))
    profiles.create(home, "work")
    home.config_file.write_text("[review]\nenabled = false\n")
    with open_flow(home.root, model=ScriptedModel(echo), session=Session(workspace=folder)) as flow:
        yield flow, home
    home.close()


@pytest.fixture
def on(shared):
    """The one flow, on a model of the test's own."""
    return lambda script=echo: replace(shared[0], model=ScriptedModel(script))


def test_generate_is_one_bare_call_with_a_checked_result(on, shared):
    flow = on(steps({"n": 0}, {"n": 2}))
    assert flow.generate("How many?", Size) == Size(n=2)
    first, second = flow.model.requests
    assert (first.tools, "Birch" in first.system) == ((), False)
    assert "greater than 0" in second.messages[-1].text
    assert on(steps({"result": ["a"]})).generate("List.", list[str]) == ["a"]
    assert Ledger(shared[1]).calls(purpose="generate")


@pytest.mark.parametrize(
    ("line", "shape"), [(AssistantMessage("Half", stop="length"), None), (" ", None), ("Two.", int)]
)
def test_generate_never_returns_what_is_not_an_answer(on, line, shape):
    with pytest.raises(ModelError, match="no usable answer"):
        on(steps(line)).generate("Go.", shape)


@pytest.mark.parametrize(
    ("misuse", "complaint"),
    [
        (lambda flow: flow.generate(" "), "something in it"),
        (lambda flow: flow.generate("Go.", threading.Event), "is no shape"),
        (lambda flow: flow.delegate("Go.", tools=["nothing"]), "cannot have the tool"),
        (lambda flow: flow.tool("nothing"), "no tool 'nothing'"),
        (lambda flow: Chain([Step("a", "x"), Step("a", "y")]), "one name"),
        (lambda flow: Chain([], "skip"), "on_error"),
        (lambda flow: Router([Route("a")], default="b"), "is no route"),
        (lambda flow: Router([Route("a", keywords="refund")]), "is a list"),
        (lambda flow: Router([Route("a")]).run(flow, "Hello"), "a default"),
        (lambda flow: Router([Route("a", profile="wrok")], "a").run(flow, "Hello"), "wrok"),
    ],
)
def test_misuse_is_explained(on, misuse, complaint):
    with pytest.raises(LamarckError, match=complaint):
        misuse(on())


def test_delegate_fetches_the_notes_skills_and_history_that_the_model_asks_for(on):
    needs = {"searches": ["Birch"], "skills": ["made-up", "billing"]}
    flow = on(lambda request: needs if request.purpose == "consult" else call("submit", n=1))
    assert flow.delegate("Do the monthly thing.", Size) == Size(n=1)
    consulted, briefed = flow.model.requests
    assert "billing: Draft an invoice" in consulted.system
    goal = briefed.messages[0].text
    assert [words in goal for words in ("pays in euros", "Number it first", "7731", "secret")] == [1, 1, 1, 0]


def test_a_useless_consultation_falls_back_on_the_tasks_own_words(on):
    assert "7731" in on(lambda request: request.messages[-1].text).delegate("What was the Birch order?")


def test_delegate_raises_for_a_helper_that_did_not_finish_and_warns_of_a_hollow_claim(on, caplog):
    with pytest.raises(LamarckError, match=r"did not finish \(invalid\)"):
        on(steps("All done!")).delegate("Go.", Size)
    assert on(steps(call("write_file", path="a", content="x"), "Written.")).delegate("Go.") == "Written."
    assert "nobody to ask" in caplog.text


def test_a_tool_called_from_code_passes_the_gate(on):
    with pytest.raises(Refused, match="needs approval"):
        on().tool("write_file", path="a", content="x")
    assert not (on().session.workspace / "a").exists()


def test_steps_share_a_context_and_a_value_is_never_read_as_a_template(on):
    flow = on(lambda request: {"n": 3} if request.schema else echo(request))
    chain = Chain(
        [
            Step("size", "Measure {thing}", Size),
            Step("double", lambda flow, context: context["size"].n * 2),
            Step("text", "{thing} {size} {size.n} {double:02}"),
        ]
    )
    assert chain.run(flow, context := {"thing": "{double}"}) == {}
    assert context["text"] == '{double} {"n": 3} 3 06'


def test_a_failure_stops_the_chain_or_only_what_depends_on_it(on):
    parts = [Step("a", "one"), Step("b", lambda *_: 1 / 0), Step("c", "{b}"), Step("d", "{a}")]
    with pytest.raises(LamarckError, match="stopped at 'b': division"):
        Chain(parts).run(on(), context := {})
    assert context == {"a": "one"}
    assert list(Chain(parts, "continue").run(on(), context := {"b": "stale"})) == ["b", "c"]
    assert list(context) == ["a", "d"] and context["a"] == context["d"]


def test_text_is_accepted_and_a_prompt_with_no_placeholder_sees_the_task_and_earlier_results(on):
    parts = [
        Step("size", lambda flow, context: Size(n=len(context["input"]))),
        Step("note", "Sum {{it}} up."),
    ]
    done = Chain([Step("named", "{text}|{task}"), *parts]).run(on(), "Lift {out}")
    assert done == {} and done.context["named"] == "Lift {out}|Lift {out}"
    assert done.output.startswith("Sum {it} up.\n") and done.output.endswith('<size>\n{"n": 10}\n</size>')
    assert "<input>\nLift {out}\n</input>" in done.output and "<text>" not in done.output
    with pytest.raises(LamarckError, match="text or a dictionary, and not list"):
        Chain(parts).run(on(), ["Lift"])


def test_a_spending_cap_stops_even_a_chain_that_continues(on):
    def capped(flow, context):
        raise Postponed("The cap is reached.")

    with pytest.raises(Postponed):
        Chain([Step("a", capped)], "continue").run(on(), {})


def test_rules_go_by_priority_then_the_model_then_the_default(on):
    routes = [
        Route("money", keywords=["bill", "发票"], about="payment"),
        Route("loud", when=str.isupper, priority=1),
        Route("other"),
    ]

    def chooser(request):
        return {"result": request.messages[0].text.split()[-1]}

    flow, router = on(chooser), Router(routes, default="other")
    for text in ("my bill", "请开发票", "MY BILL"):
        router.choose(flow, text)
    assert flow.model.requests == []
    for text in ("money", "billion none", "loud"):  # the model may not pick a route that has no `about`
        router.choose(flow, text)
    assert [f"{decision.route} {decision.by}" for decision in router.history] == [
        *["money keyword"] * 2,
        "loud function",
        "money model",
        *["other default"] * 2,
    ]


def test_an_outage_is_not_taken_for_a_message_that_fits_nowhere(on):
    def down(request):
        raise ModelError("auth", "Bad key.")

    with pytest.raises(ModelError, match="Bad key"):
        Router([Route("a", about="x")], "a").choose(on(down), "Hello")


def test_a_route_chooses_a_model_or_a_profile(on):
    def prompt(request):
        return {} if request.purpose == "consult" else f"knows Birch: {'Birch' in request.system}"

    reader = ScriptedModel(prompt)
    routes = [Route("home", model=reader), Route("work", keywords=["work"], profile="work", model=reader)]
    router = Router(routes, "home")
    assert [router.run(on(), text) for text in ("Hello", "At work")] == [
        "knows Birch: True",
        "knows Birch: False",
    ]


def test_awaited_calls_overlap_and_an_async_step_runs_on_the_callers_loop(on):
    together = threading.Barrier(3)

    def meeting(request):
        if request.purpose != "consult":
            together.wait(60)
        return echo(request)

    async def main(flow):
        loop = asyncio.get_running_loop()

        async def step(flow, context):
            assert asyncio.get_running_loop() is loop
            return await flow.agenerate("c")

        chain, context = Chain([Step("c", step)]), {}
        jobs = flow.adelegate("a"), Router([Route("r")], "r").arun(flow, "b"), chain.arun(flow, context)
        return await asyncio.gather(*jobs), context

    assert asyncio.run(main(on(meeting))) == (["a", "b", {}], {"c": "c"})


def test_cancelling_one_awaited_chain_stops_it_and_nothing_else(on):
    def slow(request):
        if request.messages[0].text == "slow":
            until(request.cancel.is_set)
        return echo(request)

    async def main(flow):
        task = asyncio.ensure_future(
            Chain([Step("a", "slow"), Step("b", "never")], "continue").arun(flow, {})
        )
        await asyncio.to_thread(until, lambda: flow.model.requests)
        task.cancel()
        assert await flow.agenerate("other") == "other"
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(main(flow := on(slow)))
    assert [request.messages[0].text for request in flow.model.requests] == ["slow", "other"]


def test_a_helper_reaches_pooled_tools_only_if_its_own_were_not_named(on):
    def helper(request):
        if request.purpose == "consult":
            return {}
        last = request.messages[-1]
        return last.text if isinstance(last, ToolResult) else call("use_tool", name=name, arguments={})

    name = "workflow_read"
    assert on(helper).delegate("Go.") == "There are no workflows."
    assert "no tool" in on(helper).delegate("Go.", tools=["grep"])
    name = "workflow_save"  # it learns, which no helper may
    assert "no tool" in on(helper).delegate("Go.")


def test_the_manuals_examples_run(monkeypatch, capsys):
    def script(request):
        fields = (request.schema or {}).get("properties", {})
        if "result" in fields:
            return {"result": ["a"] if fields["result"].get("type") == "array" else "money"}
        submit = next((tool for tool in request.tools if tool.name == "submit"), None)
        if submit and "amount" in submit.parameters["properties"]:
            return call("submit", amount=1, currency="EUR")
        return {} if request.schema else "Words."

    monkeypatch.setattr("lamarck.api.load_model", lambda home: ScriptedModel(script))
    *examples, saved = re.findall(
        r"```python\n(.*?)```", (ROOT / "site/pages/workflows.md").read_text("utf-8"), re.DOTALL
    )
    exec("\n".join(examples), {"__name__": __name__})
    assert capsys.readouterr().out == "Words.\nWords. model\n"
    assert parse("page", saved.encode()).tools == ("web_fetch",)
