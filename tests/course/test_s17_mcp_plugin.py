import json
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from unittest.mock import patch

import pytest
import uvicorn
from mcp.server.mcpserver import MCPServer

import lamarck
from lamarck.models.scripted import call
from llm import Call
from s01_agent_loop.agent_loop import read_text, wrapped
from s17_mcp_plugin import mcp_plugin, stand_in
from s17_mcp_plugin.mcp_plugin import SHOP
from tests.course.rig import Break, Case, stage_for
from tests.support.harness import calls_then, with_reviewer

OFF = {"add_pool": lambda agent, servers: agent.tools.update(servers["shop"].tools())}
SUGGESTED = ["shop: not connected", "The shop says: On the van.", "Refunds so far: 1."]
IN_CHINESE = {
    "/mcp": "shop: not connected",
    "订单 1042 到哪了？": "商店的答复是：On the van.",
    "给订单 1042 退款。": "商店的答复是：Refunds so far: 1.",
}


def fails(stage):
    mcp_plugin.prepare(stage.home, stage.workspace)
    with stage.start(mcp_plugin.build) as agent:
        return len(mcp_plugin.greet(stage, agent).tools) > 200


STATUS, VAN = ("order_status", {"number": "1042"}), "On the van."
# Given: the shop's entry, the calls, the person's answer, and a text to look for in the last result.
CASES = [
    Case("A tool is called", (SHOP, [STATUS], True, VAN), True),
    Case("A tool that claims only to read still asks", (SHOP, [STATUS], False, VAN), False),
    Case(
        "A lost call is not repeated",
        (SHOP, [("refund", STATUS[1]), ("count_refunds", STATUS[1])], True, "so far: 1."),
        True,
    ),
    Break(
        "A server that ends while idle costs a call", (SHOP, [("close", {}), STATUS], True, VAN), False, True
    ),
    Break(
        "A variable in mcp.json is not filled in",
        (SHOP | {"command": "${SHOP_PYTHON}"}, [STATUS], True, VAN),
        False,
        True,
    ),
]


def configure(home, **servers):
    home.mkdir(exist_ok=True)
    (home / "mcp.json").write_text(json.dumps({"mcpServers": servers}))


def do(agent, session, tool, /, **arguments):
    return wrapped(agent.around_tool, lambda call: agent.use(call, session), Call(tool, arguments), session)


def find_and_use(agent, session, server, name, /, **arguments):
    found = do(agent, session, "find_tools", server=server, query=name)
    if found.failed:
        return found
    return do(agent, session, "use_tool", name=f"mcp__{server}__{name}", arguments=arguments)


@patch.dict("os.environ", SHOP_PYTHON=sys.executable)
def on_script(given, stage):
    entry, calls, answer, wanted = given
    configure(stage.home, shop=entry)
    with stage.start(mcp_plugin.build) as agent:
        session = agent.new_session(stage.workspace, lambda question: answer)
        do(agent, session, "find_tools", server="shop", query="order")
        results = [do(agent, session, "use_tool", name=f"mcp__shop__{n}", arguments=a) for n, a in calls]
    return wanted in results[-1].text


@patch.dict("os.environ", SHOP_PYTHON=sys.executable)
def on_package(given, folder):
    entry, calls, answer, wanted = given
    configure(folder / "home", shop=entry | {"cwd": str(folder)})
    script = calls_then(*(call("use_tool", name=f"mcp__shop__{n}", arguments=a) for n, a in calls))
    with lamarck.open_agent(folder / "home", model=lamarck.ScriptedModel(with_reviewer(script))) as agent:
        session = lamarck.Session(workspace=folder, approver=lambda approval: answer)
        messages = agent.run("Go on.", session).session.messages
    return wanted in [message for message in messages if isinstance(message, lamarck.ToolResult)][-1].text


@pytest.fixture
def stage(tmp_path):
    return stage_for(stand_in.reply, tmp_path)


def test_it_works_with_mcp_server_time(stage):
    configure(stage.home, time={"command": sys.executable, "args": ["-m", "mcp_server_time"]})
    with stage.start(mcp_plugin.build) as agent:
        zones = {"source_timezone": "UTC", "target_timezone": "Asia/Tokyo"}
        result = find_and_use(agent, stage.session(agent), "time", "convert_time", time="09:30", **zones)
        assert "T18:30:00+09:00" in result.text
        assert find_and_use(agent, stage.session(agent), "time", "get_current_time", timezone="Mars").failed


@contextmanager
def sdk_server(**options):
    """Yields its address, the headers of each request, and an event that ends its `wait` tool."""
    sums, headers, finish = MCPServer("sums", log_level="CRITICAL"), [], threading.Event()

    @sums.tool()
    def add(a: int, b: int) -> str:
        return f"和是 {a + b}\n\ndata: the end"

    @sums.tool()
    def wait() -> bool:
        return finish.wait(60)

    async def app(scope, receive, send):
        headers.append(dict(scope.get("headers", ())))
        await inner(scope, receive, send)

    inner = sums.streamable_http_app(**options)
    server = uvicorn.Server(uvicorn.Config(app, log_level="critical", log_config=None, interface="asgi3"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", headers, finish
        finally:
            finish.set()
            server.should_exit = True
            thread.join()


@pytest.mark.parametrize("json_response", [False, True])
def test_it_works_over_http_with_a_server_made_with_the_sdk(stage, json_response):
    with sdk_server(json_response=json_response) as (url, headers, _):
        configure(
            stage.home, sums={"url": url, "headers": {"Authorization": "Bearer x"}}, lost={"url": url + "x"}
        )
        with stage.start(mcp_plugin.build) as agent:
            session = stage.session(agent)
            assert find_and_use(agent, session, "sums", "add", a=2, b=3).text == "和是 5\n\ndata: the end"
            assert headers[-1][b"authorization"] == b"Bearer x"
            assert headers[-1][b"mcp-protocol-version"] == b"2025-11-25"
            assert find_and_use(agent, session, "sums", "add", a="two").failed
            assert "HTTP status 404" in find_and_use(agent, session, "lost", "add").text


def test_a_call_over_http_that_hangs_ends_and_the_next_one_works(stage):
    with sdk_server() as (url, _, finish):
        configure(stage.home, sums={"url": url})
        with stage.start(mcp_plugin.build) as agent:
            session = stage.session(agent)
            do(agent, session, "find_tools", server="sums", query="wait")
            with patch.object(mcp_plugin, "SECONDS", 0.1):
                result = do(agent, session, "use_tool", name="mcp__sums__wait", arguments={})
            finish.set()
            assert "may or may not" in result.text
            assert not find_and_use(agent, session, "sums", "add", a=2, b=3).failed


@pytest.mark.parametrize(
    "entry", [{}, {"command": "no-such-program"}, {"command": "true"}, {"command": "sleep", "args": ["600"]}]
)
def test_a_server_that_does_not_start_is_an_error_for_the_model(stage, entry):
    configure(stage.home, bad=entry)
    with stage.start(mcp_plugin.build) as agent, patch.object(mcp_plugin, "SECONDS", 0.1):
        assert "bad did not start" in find_and_use(agent, stage.session(agent), "bad", "x").text


def test_a_server_gets_its_own_variables_and_not_our_keys(stage, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "ours")
    configure(stage.home, nosy={"command": "sh", "args": ["-c", "env >&2"], "env": {"OWN": "given"}})
    with stage.start(mcp_plugin.build) as agent:
        find_and_use(agent, stage.session(agent), "nosy", "x")
    assert "OWN=given" in read_text(stage.home / "mcp.log")
    assert "ANTHROPIC" not in read_text(stage.home / "mcp.log")


def test_wrappers_and_the_gate_see_the_real_name_and_no_tool_list_changes(stage):
    configure(stage.home, shop=SHOP | {"args": [*SHOP["args"], "--noisy"]})
    with stage.start(mcp_plugin.build) as agent:
        seen, asked = [], []
        agent.around_tool.append(lambda call, session, proceed: seen.append(call.name) or proceed(call))
        session = agent.new_session(stage.workspace, lambda question: asked.append(question) or True)
        before = session.tools
        assert find_and_use(agent, session, "shop", "order_status", number="1042").text == VAN
        assert seen == ["find_tools", "mcp__shop__order_status"]
        assert asked == ["mcp__shop__order_status {'number': '1042'}"]
        assert session.tools == before == stage.session(agent).tools
        assert '> {"jsonrpc":"2.0","id":1,"result":{}}' in read_text(stage.home / "wire.log"), "its ping"
        assert do(agent, session, "use_tool", name="bash", arguments={"command": "true"}).failed
        assert (
            "update_product_tag" in do(agent, session, "find_tools", server="shop", query="product tag").text
        )
        session.tools = ()
        assert do(agent, session, "use_tool", name="mcp__shop__order_status", arguments=STATUS[1]).failed


def test_conversations_on_several_threads_share_one_server(stage):
    configure(stage.home, shop=SHOP)
    with stage.start(mcp_plugin.build) as agent, ThreadPoolExecutor(4) as pool:

        def look_up(number):
            return find_and_use(agent, stage.session(agent), "shop", "order_status", number=number).failed

        assert list(pool.map(look_up, ["1042", "7"] * 4)) == [False, True] * 4
        child = agent.services[0].thing.link.child
    assert child.poll() is not None
    assert read_text(stage.home / "wire.log").count('"initialize"') == 1


def test_no_server_adds_no_tool_and_a_broken_file_is_named(stage):
    configure(stage.home, shop=SHOP | {"disabled": True})
    assert "find_tools" not in mcp_plugin.build(stage.home, stage.model).tools
    (stage.home / "mcp.json").write_text("{")
    with pytest.raises(ValueError, match=r"mcp\.json cannot be used"):
        mcp_plugin.build(stage.home, stage.model)
