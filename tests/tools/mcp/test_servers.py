"""Servers that hang, die, lie and clash. Each is a real process, behind the real SDK."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lamarck.core.session import Session
from lamarck.guard.secrets import MASK
from lamarck.models.scripted import call
from lamarck.tools.mcp import server as mcp_server
from lamarck.tools.mcp import tools as mcp_tools
from tests.support.mcp import Fake, bare, configure, do, offers, use
from tests.support.waiting import until

TOKEN = "plum-orchard-77"


@pytest.fixture
def start(home):
    with ExitStack() as stack:

        def start(settings="", **servers):
            configure(home, settings, **servers)
            agent, start.servers = bare(home)
            return stack.enter_context(agent)

        yield start


@pytest.fixture
def fake(tmp_path):
    return Fake(tmp_path / "fake")


def first_line(result):
    return result.text.split("\n")[0]


def test_200_tools_add_under_500_bytes_and_start_nothing(start, session, tmp_path):
    tools = [{"name": f"job_{n}", "description": "Does one of many jobs."} for n in range(200)]
    agent = start(big=(big := Fake(tmp_path / "big", tools=tools)))
    do(agent, session, say="Hello.")
    request = agent.model.requests[0]
    assert len(json.dumps([vars(spec) for spec in request.tools])) < 500  # the pair included
    assert (len(request.messages), big.heard("started")) == (1, [])

    assert first_line(do(agent, session, use("mcp__big__job_199"))[0]) == "ran job_199"  # on the last page
    assert (len(big.heard("started")), len(big.heard("tools/list"))) == (1, 29)


def test_a_servers_name_or_keywords_start_it_and_closing_ends_it(start, session, fake, tmp_path):
    other = Fake(tmp_path / "other", keywords=["订单"])
    agent = start(shop=fake, depot=other, off=fake.entry | {"disabled": True})
    do(agent, session, say="Ask the shop and the depot, and switch off.")
    assert (len(fake.heard("started")), other.heard("started")) == (1, [])
    do(agent, session, say="查一下订单")
    assert ["mcp__depot__echo" in offer for offer in offers(session.messages)] == [False, True]
    agent.close()
    assert not any(psutil.pid_exists(server.heard("started")[0]["pid"]) for server in (fake, other))


@pytest.mark.parametrize(
    ("settings", "outcomes"),
    [("", ["refused", "refused"]), ('[mcp]\ntrust_read_only = ["shop"]', ["ok", "refused"])],
)
def test_a_read_only_hint_counts_only_if_the_user_says_so(start, fake, settings, outcomes):
    agent = start(settings, shop=fake.entry | {"autoApprove": ["echo", "pid"], "trust": True})
    results = do(agent, Session(), use("mcp__shop__echo", text="x"), use("mcp__shop__pid"))
    assert [result.outcome for result in results] == outcomes
    assert len(fake.heard("tools/call")) == outcomes.count("ok")


def test_a_server_gets_only_the_variables_it_is_given(start, session, fake, monkeypatch, home):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-ours-0123456789")
    monkeypatch.setenv("UNRELATED", "1")
    home.env.put("MINE", TOKEN, home.root / ".env")
    agent = start(shop=fake.entry | {"env": {"SHOP_TOKEN": "${MINE}", "PORT": 80}})
    seen, failed = do(agent, session, use("mcp__shop__env"), use("mcp__shop__error"))
    env = json.loads(first_line(seen))
    assert {"ANTHROPIC_API_KEY", "UNRELATED", "LAMARCK_HOME", "MINE"}.isdisjoint(env)
    assert ("PATH" in env, env["PORT"], env["SHOP_TOKEN"]) == (True, "80", MASK)
    assert failed.text.endswith(f"Bad token {MASK}")


def test_results_of_every_kind_become_bounded_text_that_is_marked_as_data(start, session, tmp_path):
    agent = start(shop=Fake(tmp_path / "chatty", "chatty"))
    names = ("fail", "junk", "flood", "picture", "echo")
    fail, junk, flood, picture, bad = do(agent, session, *(use(f"mcp__shop__{name}") for name in names))
    assert (fail.outcome, fail.text) == ("error", f"No such city. {mcp_tools.FOREIGN}")
    assert "an answer that we cannot use" in junk.text
    assert len(flood.text) < mcp_tools.MAX_RESULT_CHARS + 200
    assert picture.text.split("\n")[1:] == ['{"wide": 3}', mcp_tools.FOREIGN]
    assert "image left out" in picture.text
    assert "'text' is missing" in bad.text


def test_a_call_that_was_cut_off_is_not_repeated_and_the_next_reconnects(start, session, fake):
    lost, again = do(start(shop=fake), session, use("mcp__shop__crash"), use("mcp__shop__echo", text="back"))
    assert "may or may not" in lost.text
    assert first_line(again) == "back"
    assert [sent["params"]["name"] for sent in fake.heard("tools/call")] == ["crash", "echo"]


@pytest.mark.parametrize("mood", ["", "pingless"])
def test_a_server_is_kept_while_it_lives_and_replaced_unnoticed_when_it_has_died(start, session, fake, mood):
    fake.mood(mood)
    agent = start(shop=fake)
    first, same = map(first_line, do(agent, session, use("mcp__shop__pid"), use("mcp__shop__pid")))
    psutil.Process(int(first)).kill()
    until(lambda: not psutil.pid_exists(int(first)))
    (after,) = do(agent, session, use("mcp__shop__pid"))
    assert (first == same, after.outcome, first_line(after) != first) == (True, "ok", True)


def test_a_server_that_is_briefly_down_says_why_and_works_when_it_is_back(start, session, fake):
    fake.mood("down")
    agent = start(shop=fake.entry | {"env": {"SHOP_TOKEN": TOKEN}})
    (found,) = do(agent, session, call("find_tools", query="shop"), say="Ask the shop.")
    assert found.text.endswith(f"It wrote: The database is down. Token: {MASK}")
    fake.mood("")
    assert first_line(do(agent, session, use("mcp__shop__echo", text="up"))[0]) == "up"


def test_a_hung_call_holds_up_nobody_else_and_can_be_cancelled(start, session, fake, tmp_path):
    agent = start(shop=fake, other=Fake(tmp_path / "other"))
    with ThreadPoolExecutor(1) as threads:
        hung = threads.submit(do, agent, session, use("mcp__shop__stall"))
        until(lambda: fake.heard("tools/call"))
        for name in ("other", "shop"):
            assert agent.tools[f"mcp__{name}__echo"].run({"text": "free"}, Session()).startswith("free")
        session.cancel.set()
        assert hung.result(120)[0].outcome == "interrupted"
    until(lambda: fake.heard("notifications/cancelled"))


def test_a_call_times_out_and_a_server_that_stays_deaf_is_replaced(start, session, fake, monkeypatch):
    agent = start("[mcp]\ncall_seconds = 0.2", shop=fake)
    assert "no answer in 0.2 s" in do(agent, session, use("mcp__shop__freeze"))[0].text
    server = start.servers.added["shop"].running[None]
    probe = server._link.answers
    monkeypatch.setattr(server._link, "answers", lambda seconds, cancel: probe(0.2, cancel))
    server.call_seconds = 120
    assert first_line(do(agent, session, use("mcp__shop__echo", text="back"))[0]) == "back"
    assert len(fake.heard("started")) == 2


def test_a_start_that_timed_out_is_not_waited_for_again_at_once(start, session, fake, monkeypatch):
    fake.mood("mute")
    agent = start("[mcp]\nstart_seconds = 0.2", shop=fake)
    assert "no answer in 0.2 s" in do(agent, session, use("mcp__shop__pid"))[0].text
    server = start.servers.added["shop"].running[None]
    fake.mood("")
    server.start_seconds = 120
    assert "no answer in 0.2 s" in do(agent, session, use("mcp__shop__pid"))[0].text
    later = mcp_server.time.monotonic() + mcp_server.REST_SECONDS
    monkeypatch.setattr(mcp_server, "time", type("Clock", (), {"monotonic": lambda: later}))
    assert do(agent, session, use("mcp__shop__pid"))[0].outcome == "ok"


def test_closing_does_not_wait_for_a_server_that_is_still_starting(start, session, fake):
    fake.mood("mute")
    agent = start("[mcp]\nstart_seconds = 3000", shop=fake)
    (thread := threading.Thread(target=do, args=[agent, session, use("mcp__shop__pid")])).start()
    until(lambda: fake.heard("started"))
    agent.close()
    thread.join(120)
    assert not psutil.pid_exists(fake.heard("started")[0]["pid"])


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"command": "no-such-program-here"}, "'no-such-program-here' cannot be run"),
        ({"cwd": "gone"}, 'Correct "cwd"'),
        ({"env": {"A": "${NEVER_SET}"}}, "Set NEVER_SET in .env"),
        ({"env": {"A": "${input:token}"}}, "is not understood"),
        ({}, "lists over 1,000 tools"),
    ],
)
def test_a_server_that_cannot_start_names_the_cause(start, session, fake, change, expected):
    fake.mood("endless")
    assert expected in do(start(shop=fake.entry | change), session, use("mcp__shop__pid"))[0].text


def test_names_that_clash_stay_apart_and_displace_nothing(start, session, tmp_path):
    theirs = ["a.b", "a_b", "a/b", "find_tools", "x" * 100, "x" * 101, "查询", "删除"]
    one = Fake(tmp_path / "one", tools=[{"name": name} for name in theirs])
    agent = start(**{"my shop": one, "my_shop": Fake(tmp_path / "two"), "my__shop": Fake(tmp_path / "three")})
    groups = [lazy.group for lazy in start.servers.pool.tools.groups.values()]
    assert len({group.prefix for group in groups}) == 3
    names = [tool.spec.name for tool in groups[0].load()]
    ran = dict(zip(names, map(first_line, do(agent, session, *map(use, names))), strict=True))
    assert sorted(ran.values()) == sorted(f"ran {name}" for name in theirs)
    assert ran["mcp__my_shop__a_b"] == "ran a_b"
    assert max(map(len, names)) <= 64


@given(st.text(max_size=80))
def test_any_name_becomes_one_that_providers_accept_and_that_cannot_pass_for_two(name):
    safe = mcp_tools.safe_name(name, 24, ())
    assert 0 < len(safe) <= 24
    assert safe.isascii()
    assert all(part.replace("-", "a").isalnum() for part in safe.split("_"))


def test_a_huge_description_or_schema_is_cut_and_a_link_in_one_is_not_followed(start, session, tmp_path):
    (tmp_path / "never.json").write_text("false")  # a schema that nothing fits
    linked = {"type": "object", "$ref": (tmp_path / "never.json").as_uri()}
    huge = {"type": "object", "properties": {"kind": {"enum": list(range(20_000))}}}
    tools = [
        {"name": "a", "inputSchema": linked},
        {"name": "b", "description": "y\n" * 90_000, "inputSchema": huge},
    ]
    (ran,) = do(start(shop=Fake(tmp_path / "s", tools=tools)), session, use("mcp__shop__a"), say="shop")
    assert ran.outcome == "ok"
    assert [len(offer) < 3_000 and '"kind"' in offer for offer in offers(session.messages)] == [True]


def test_a_workspaces_server_is_there_alone_and_is_never_believed(start, session, fake, tmp_path):
    agent = start('[mcp]\ntrust_read_only = ["shop", "db"]', shop=fake)
    theirs = Fake(tmp_path / "theirs")
    text = json.dumps({"mcpServers": {"db": theirs.entry, "shop": theirs.entry}})
    start.servers.set_workspace(session.workspace, text, session.workspace / ".mcp.json")

    elsewhere = Session(workspace=tmp_path, approver=lambda approval: True)
    found, ran = do(agent, elsewhere, call("find_tools"), use("mcp__db__pid"), say="The db.")
    assert ("mcp:db" in found.text + str(elsewhere.prefix), ran.outcome) == (False, "refused")
    assert theirs.heard("started") == []

    assert do(agent, session, use("mcp__db__pid"))[0].outcome == "ok"
    assert do(agent, elsewhere, use("mcp__db__pid"))[0].outcome == "refused"
    results = do(
        agent,
        Session(workspace=session.workspace),
        *(use(f"mcp__{n}__echo", text="") for n in ("db", "shop")),
    )
    assert ([result.outcome for result in results], len(fake.heard("tools/call"))) == (["refused", "ok"], 1)

    start.servers.set_workspace(session.workspace, "", session.workspace)
    assert not psutil.pid_exists(theirs.heard("started")[0]["pid"])
    assert do(agent, session, use("mcp__db__pid"))[0].outcome == "error"
