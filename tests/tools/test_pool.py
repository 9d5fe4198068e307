"""Groups stay out of the request until they are wanted, and the envelope changes nothing about a call."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lamarck import open_agent
from lamarck.core.agent import Agent
from lamarck.core.errors import LamarckError
from lamarck.core.messages import ToolCall, UserMessage
from lamarck.core.session import Session
from lamarck.core.stages import ToolStage
from lamarck.core.toolbox import NO_TOOLS, Group, ToolFilter
from lamarck.core.tools import Tool
from lamarck.models.scripted import ScriptedModel, call
from lamarck.tools import pool, tool_offers
from tests.support.harness import echo
from tests.support.mcp import do, offers, use


def forecast(city: str) -> str:
    """Tomorrow's weather."""
    return f"Rain in {city}."


def seed_clouds() -> str:
    """Make it rain."""
    return "Seeded."


def chart() -> str:
    """Draw the stars."""
    return "Stars."


@pytest.fixture
def loads():
    return []


@pytest.fixture
def tools(loads):
    def loader(name, *made):
        return lambda: loads.append(name) or made

    tools = pool.install(Agent(ScriptedModel(lambda request: "Fine.")))
    weather = loader("sky", Tool.from_function(forecast, "read"), Tool.from_function(seed_clouds, "execute"))
    tools.agent.tools.add_group(
        Group("sky", "Forecasts and weather.", ["umbrella", "天气"], weather, ["forecast", "seed_clouds"])
    )
    tools.agent.tools.add_group(
        Group(
            "charts", "Astronomy.", ["planet"], loader("charts", Tool.from_function(chart, "read")), ["chart"]
        )
    )
    return tools


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("Do I need an Umbrella?", ["sky"]),
        ("Two umbrellas.", ["sky"]),
        ("明天天气怎么样", ["sky"]),
        ("要带umbrella吗", ["sky"]),
        ("Planetary gears.", []),
        ("Hello.", []),
    ],
)
def test_a_keyword_loads_its_group_and_no_other(tools, loads, session, text, wanted):
    tools.agent.run(text, session)
    request = tools.agent.model.requests[0]
    assert loads == wanted
    assert ["Tomorrow's weather." in offer for offer in offers(request.messages)] == [True] * len(wanted)
    assert [spec.name for spec in request.tools] == ["find_tools", "use_tool"]


def test_a_keyword_from_the_harness_loads_nothing(tools, loads, session):
    tools.agent.run(UserMessage("The page said: umbrella.", "harness"), session)
    assert loads == []


def test_schemas_arrive_once_from_the_harness_and_the_conversation_only_grows(tools, loads, session):
    do(tools.agent, session, say="Hello.")
    found, ran = do(tools.agent, session, call("find_tools", query="weather"), use("forecast", city="Oslo"))
    do(tools.agent, session, call("find_tools", query="sky"), say="Umbrella?")

    assert (found.text, ran.text) == ("sky: forecast, seed_clouds", "Rain in Oslo.")
    assert (len(offers(session.messages)), loads) == (1, ["sky"])
    assert [m.source for m in session.messages if offers([m])] == ["harness"]
    requests = tools.agent.model.requests
    assert all((r.system, r.tools) == (requests[0].system, requests[0].tools) for r in requests)
    assert all(r.messages == requests[-1].messages[: len(r.messages)] for r in requests)


def test_a_search_that_finds_nothing_lists_the_groups_and_loads_none(tools, loads, session):
    (found,) = do(tools.agent, session, call("find_tools", query="quux"))
    assert found.text.split("\n")[1:] == ["sky: Forecasts and weather.", "charts: Astronomy."]
    assert loads == []


@pytest.mark.parametrize("made", [use("seed_clouds"), call("seed_clouds")], ids=["envelope", "direct"])
def test_everyone_sees_the_real_call(tools, made):
    seen = []
    tools.agent.wrap(ToolStage.ADMIT, lambda c, session, run: seen.append(c.name) or run(c, session))
    tools.agent.listeners.append(lambda event: event.call and seen.append(event.call.name))
    (result,) = do(tools.agent, Session(approver=lambda approval: seen.append(approval.tool)), made)
    assert (result.outcome, result.name) == ("refused", "seed_clouds")
    assert seen == ["seed_clouds"] * 4  # the start, the wrapper, the question, the end


def test_a_call_loads_only_its_own_group_and_a_misspelt_one_loads_none(tools, loads, session):
    assert (do(tools.agent, session, use("chrat"))[0].outcome, loads) == ("error", [])
    assert do(tools.agent, session, use("chart"))[0].text == "Stars."
    assert loads == ["charts"]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ('{"name": "forecast", "arguments": "{\\"city\\": \\"Rome\\"}"}', "Rain in Rome."),
        ('{"name": "chart"}', "Stars."),
        ('{"name": "forecast", "city": "Rome"}', "use_tool takes"),
        ('{"name": 3}', "use_tool takes"),
        ('{"name": "use_tool", "arguments": {"name": "chart"}}', "use_tool takes"),
        ('{"name": "forecast", "arguments": [1]}', "not one complete JSON object"),
        ('{"name": "forecast", "arguments": {"ci', "not one complete JSON object"),
        ('{"name": "forecast", "arguments": {}}', "city: Field required"),
        ('{"name": "nothing"}', "There is no tool 'nothing'"),
    ],
)
def test_odd_envelopes(tools, session, arguments, expected):
    assert expected in do(tools.agent, session, ToolCall("", "use_tool", arguments))[0].text


def test_a_broken_group_spoils_neither_the_turn_nor_the_others_and_is_tried_again(tools, session):
    tries = []

    def load():
        tries.append(1)
        raise ImportError("no telescope")

    tools.agent.tools.add_group(Group("scope", "Broken.", ["lens"], load, ["zoom"]))
    told = []
    tools.agent.listeners.append(lambda event: event.kind == "agent" and told.append(event.text))
    found, ran = do(tools.agent, session, call("find_tools", query="scope"), use("chart"), say="A lens.")
    assert (found.outcome, ran.text, len(tries)) == ("error", "Stars.", 2)
    assert "no telescope" in found.text
    assert any("no telescope" in line for line in told)


def test_a_group_must_declare_each_tool_that_it_loads(tools, session):
    tools.agent.tools.add_group(
        Group("maps", "Maps.", [], lambda: [Tool.from_function(chart, "read")], ["map"])
    )
    assert "loaded chart" in do(tools.agent, session, use("map"))[0].text


def test_a_listener_that_was_added_is_in_the_list(tools):
    tools.agent.listeners.append(print)
    assert print in list(tools.agent.listeners)


def test_a_large_group_sends_the_few_that_fit_and_keeps_within_its_room(tools, session):
    one = Tool.from_function(forecast, "read")
    many = [replace(one, spec=replace(one.spec, name=f"get_thing_{n}")) for n in range(500)]
    many.append(replace(one, spec=replace(one.spec, name="createIssue")))
    tools.agent.tools.add_group(Group("big", "Many.", [], lambda: many, [tool.spec.name for tool in many]))
    first, second = do(
        tools.agent,
        session,
        call("find_tools", query="big: create an issue"),
        call("find_tools", query="get_thing_499"),
    )
    assert first.text.startswith("big: createIssue, ")
    assert second.text.startswith("big: get_thing_499, ")
    assert sum(map(len, offers(session.messages))) < 4_000


def test_code_can_bring_a_group_in_and_replace_it(tools, session):
    assert [tool.spec.name for tool in tools.bring("charts", session)] == ["chart"]
    tools.bring("charts", session)
    do(tools.agent, session)
    assert len(offers(tools.agent.model.requests[0].messages)) == 1

    tools.agent.tools.add_group(
        Group("charts", "New.", [], lambda: [Tool.from_function(forecast, "read")], ["forecast"])
    )
    assert do(tools.agent, session, use("chart"))[0].outcome == "error"


def test_slash_tools_shows_what_this_conversation_has(tools, loads, session):
    command = tools.agent.commands["tools"].run
    assert "loaded" not in command("", session)
    assert loads == []
    assert "forecast  Tomorrow's weather." in command("sky", session)
    assert [row.split()[:2] for row in command("", session).split("\n")[1:]] == [
        ["sky", "loaded"],
        ["charts", "on"],
    ]
    assert "loaded" not in command("", Session())
    with pytest.raises(LamarckError, match="no group 'moon'"):
        command("moon", session)


def test_many_conversations_load_a_group_once(tools, loads):
    with ThreadPoolExecutor(8) as threads:
        done = list(threads.map(lambda _: tools.agent.run("umbrella"), range(16)))
    assert loads == ["sky"]
    assert [len(offers(result.session.messages)) for result in done] == [1] * 16


def test_a_lent_child_sees_and_reaches_only_what_passes_the_test(tools, session):
    child = tools.agent.child(["find_tools", "use_tool"])
    tools.share_with(child, lambda tool: tool.effect == "read")
    results = do(
        child, its := session.child(), use("forecast", city="Oslo"), use("seed_clouds"), say="umbrella"
    )
    assert [result.outcome for result in results] == ["ok", "error"]
    assert ["seed_clouds" in offer for offer in offers(its.messages)] == [False]
    assert do(tools.agent, session, use("seed_clouds"))[0].text == "Seeded."


def test_a_child_that_was_only_handed_the_pair_gets_nothing(tools, loads, session):
    child = tools.agent.child(["find_tools", "use_tool"])
    found, ran = do(child, session.child(), call("find_tools", query="sky"), use("forecast", city="Oslo"))
    assert (found.text, ran.outcome, loads) == (pool.NO_MORE, "error", [])


def test_no_tools_means_none_that_come_later_either(tools, loads, session):
    do(tools.agent, session)  # resumed: its frozen list still has the pair
    tools.agent.tools.restrict(NO_TOOLS)
    tools.agent.tools.add_group(
        Group("late", "Late.", ["umbrella"], lambda: [Tool.from_function(chart, "read")], ["chart"])
    )
    results = do(tools.agent, session, use("chart"), call("chart"), call("find_tools"), say="umbrella")
    assert [result.outcome for result in results] == ["error"] * 3
    assert (offers(session.messages), loads) == ([], [])


@given(st.text())
def test_a_description_cannot_leave_its_line(description):
    one = Tool.from_function(chart, "read")
    tool = replace(one, spec=replace(one.spec, description=description))
    _, line = tool_offers.offer(Group("g", "", [], list), [tool], [tool], "").split("\n")
    assert json.loads(line)["description"] == description


PATTERNS = st.lists(st.text("ab_*?", min_size=1, max_size=4), max_size=3)


@given(PATTERNS, PATTERNS, st.text("ab_", min_size=1, max_size=3), st.text("ab_", max_size=3))
def test_a_server_is_shut_out_only_if_none_of_its_tools_could_be_permitted(allow, deny, prefix, rest):
    limit = ToolFilter(allow, deny)
    assert not (limit.shuts_out(prefix) and limit.permits(prefix + rest))


def test_every_shipped_group_loads_the_tools_that_it_declares(home):
    with open_agent(home.root, model=ScriptedModel(echo)) as agent:
        named = [lazy for lazy in agent.tools.groups.values() if not lazy.group.prefix]
        assert named and all(list(lazy.tools()) == list(lazy.group.names) for lazy in named)


def named(agent, session):
    (finder,) = [spec for spec in agent.prefix(session).tools if spec.name == "find_tools"]
    return finder.description.partition("Groups: ")[2].split(", ")


def test_every_group_within_reach_is_named_and_none_is_loaded_for_that(tools, loads, session):
    box = tools.agent.tools
    for n in range(60):
        box.add_group(Group(f"mcp:s{n}", "", [], list, prefix=f"mcp__s{n}__"))
    box.add_group(Group("here", "", [], list, ["h"], visible=lambda asker: asker is session))
    box.add_group(Group("made", "", [], list, prefix="made_", named=["made_tax", "made_tip"]))
    box.restrict(ToolFilter(deny=["chart", "mcp__s0__*", "made_tip"]))
    assert named(tools.agent, session) == [
        "sky",
        *(f"mcp:s{n}" for n in range(1, 60)),
        "here",
        "made (made_tax)",
    ]
    assert "here" not in named(tools.agent, Session()) and loads == []
    assert named(tools.agent, Session(speaker="telegram:7")) == [""]


def test_ordinary_requests_find_their_group_in_both_languages(home):
    requests = {
        "monitor": [
            "检查系统状态",
            "check system status",
            "how much disk space is left?",
            "is the disk full",
        ],
        "packages": ["安装 nginx", "install nginx"],
        "logs": ["查看日志", "show the nginx logs"],
        "services": ["重启 nginx 服务", "restart nginx", "stop the redis service", "停止 redis 服务"],
    }
    with open_agent(home.root, model=ScriptedModel(echo)) as agent:
        groups = [lazy.group for lazy in agent.tools.groups.values()]
        assert named(agent, Session()) == [group.name for group in groups]
        for name, texts in requests.items():
            for text in texts:
                assert [g.name for g in groups if tool_offers.mentions(text, g.keywords)] == [name]
        for query, name in {
            "服务": "services",
            "管理服务": "services",
            "日志": "logs",
            "service": "services",
        }.items():
            assert max(groups, key=lambda group: tool_offers.score(group, [], query)).name == name
