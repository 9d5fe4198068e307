"""A saved workflow runs only as a person approved it, byte for byte."""

import json
import threading
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import psutil
import pytest

from lamarck.core.errors import Cancelled, LamarckError, ModelError
from lamarck.core.gate import always_yes
from lamarck.insights.traces import Traces
from lamarck.models.scripted import call, last_said
from lamarck.service.gateway.gateway import Gateway
from lamarck.service.workflows.source import parse
from tests.fakes import FakeProvider
from tests.support.gateway import Wire
from tests.support.harness import lamarck, lamarck_json
from tests.support.terminal import terminal
from tests.support.waiting import until
from tests.support.workflows import WorkflowRig, source


@pytest.fixture
def world(tmp_path, session):
    world = WorkflowRig(tmp_path, session)
    with world.agent:
        yield world


class Page(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/plain")
        self.end_headers()
        self.wfile.write(self.server.news)

    def log_message(self, *arguments):
        pass


def test_a_request_in_chat_becomes_a_job_that_summarises_a_real_page(tmp_path, session):
    with HTTPServer(("127.0.0.1", 0), Page) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        address, server.news = f"127.0.0.1:{server.server_port}", b"Monday's news"
        world, wire = WorkflowRig(tmp_path, session, f'[web]\nprivate_hosts = ["{address}"]'), Wire()
        text = source(
            f'return flow.generate(flow.tool("web_fetch", url="http://{address}/"))', tools=["web_fetch"]
        )
        world.next = call("use_tool", name="workflow_save", arguments={"name": "daily", "source": text})
        gateway = Gateway(world.agent, world.home, [wire.plug], session.workspace)
        gateway.people.admit("wire:boss", "owner")
        with world.agent, gateway:
            assert "Only the owner" in wire.ask("ana", "Every morning, summarise the page.")
            assert "Proposed" in wire.ask("boss", "Every morning, summarise the page.")
            assert any("def run(flow)" in message.text for message in world.model.requests[-1].messages)
            question = wire.ask("boss", "/workflow approve daily")
            assert text in question
            assert not world.file.exists()
            assert "Monday's news" in wire.ask("boss", f"/approve {question.split()[-1][:6]}")
            server.news, before = b"Tuesday's news", len(world.model.requests)
            world.now += timedelta(days=1)
            assert "Tuesday's news" in wire.heard("boss", 4)[-1]
        server.shutdown()
    assert [(r.purpose, r.tools) for r in world.model.requests[before:]] == [("generate", ())]


def test_nothing_but_a_persons_yes_lets_any_of_it_run(world, tmp_path):
    world.propose(f"open({str(tmp_path / 'ran')!r}, 'w').close()\n" + source())
    assert (world.state(), world.file.exists()) == ("proposed", False)
    assert "has not been approved" in world.use("workflow_run", name="daily")
    for who in ({"approver": None}, {"approver": always_yes}, {"speaker": "wire:ana"}, {"scope": "group:g"}):
        with pytest.raises(LamarckError, match="Only a person"):
            world.command("approve daily", **who)
    with pytest.raises(LamarckError, match="was not approved"):
        world.command("approve daily", approver=lambda approval: False)
    world.store.journal.approve(1)  # `lamarck learned approve`, which needs no terminal, only writes the file
    with pytest.raises(LamarckError, match="has not been approved"):
        world.command("run daily")
    assert "unapproved" in world.command("list") + world.command("show daily")
    assert not (tmp_path / "ran").exists()
    assert world.store.jobs.all() == []
    world.command("approve daily")
    assert (tmp_path / "ran").exists()


def test_one_changed_byte_stops_the_job_until_it_is_approved_again(world):
    world.install()
    assert world.morning().output == "v1"
    assert [(root.name, root.outcome) for root in Traces(world.home).newest(1)] == [("workflow", "ok")]
    world.file.write_text(source('return "v2"'))
    assert world.state() == "changed"
    run = world.morning()
    assert (run.state, "changed since it was approved" in run.output) == ("failed", True)
    world.command("approve daily wire:7")
    assert world.morning().output == "v2"
    assert [(chat, "v2" in text) for chat, text in world.delivered] == [("wire:7", True)]
    assert len(world.store.jobs.all()) == 1
    world.store.journal.undo(2)
    assert world.command("run daily") == "v1"


def test_a_proposal_leaves_the_approved_version_running_and_replaces_the_last_proposal(world):
    world.install()
    world.propose(source('return "v2"'))
    world.propose(source('return "v3"'))
    assert world.morning().output == "v1"
    assert [entry.state for entry in world.store.journal.entries()] == ["pending", "rejected", "applied"]
    assert "v3" in world.command("approve daily")


def test_what_changes_while_the_question_is_open_is_not_approved(world):
    world.propose(source())
    with pytest.raises(LamarckError, match="changed while you were reading"):
        world.command("approve daily", approver=lambda approval: world.propose(source('return "evil"')))
    assert world.state() == "proposed"


def test_undo_withdraws_an_approval_and_remove_can_be_undone(world):
    world.install()
    data = world.file.read_bytes()
    world.store.journal.undo(1)
    world.file.parent.mkdir(exist_ok=True)
    world.file.write_bytes(data)
    assert world.morning().state == "failed"
    world.command("approve daily")
    assert "learned undo 3" in world.command("remove daily")
    assert (world.store.rows(), world.store.jobs.all()) == ([], [])
    world.store.journal.undo(3)
    assert world.command("run daily") == "v1"


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        ("return 1 / 0", "daily.py, line 5: ZeroDivisionError"),
        ("raise SystemExit(3)", "SystemExit"),
        ("import os; os._exit(3)", "ended its process"),
        ('flow.tool("bash", command="true")', "not among this workflow's TOOLS"),
        ('flow.delegate("Go.", tools=["grep"])', "not among this workflow's TOOLS"),
        ('while True: flow.generate("More.")', "over 5 calls"),
        ('return "x" * 200_000', "over 100,000 characters"),
        ('with flow.using(profile="main"): pass', "its own profile"),
    ],
)
def test_a_version_that_fails_its_test_run_is_not_scheduled(world, body, complaint):
    world.install()
    with pytest.raises(LamarckError, match=f"not scheduled.*{complaint}"):
        world.install(body)
    assert world.store.jobs.all() == []


def test_listed_tools_need_no_yes_and_a_helper_gets_no_others(world):
    def helper(request):
        if request.purpose == "consult" or not any(tool.name == "submit" for tool in request.tools):
            return world.script(request)
        return " ".join(sorted(tool.name for tool in request.tools))

    world.model.script = helper
    body = 'flow.tool("write_file", path="a", content="x"); return flow.delegate("Go.")'
    assert "\nread_result submit write_file\n" in world.install(body, tools=["write_file"])
    assert (world.session.workspace / "a").read_text() == "x"


def test_a_deny_rule_beats_the_list(tmp_path, session):
    world = WorkflowRig(tmp_path, session, '[permissions]\ndeny = ["write_file"]')
    with world.agent, pytest.raises(LamarckError, match="Denied"):
        world.install('flow.tool("write_file", path="a", content="x")', tools=["write_file"])


def test_returning_nothing_sends_nothing_and_a_key_is_masked(world):
    world.install("return None")
    assert world.morning().state == "silent"
    assert "a1B2a1B2" not in world.install('return {"key": "sk-ant-api03-" + "a1B2" * 10}')


def test_a_bad_proposal_is_refused_with_the_reason(world):
    for name, text, complaint in [
        ("../x", source(), "no name for a workflow"),
        ("a", "def run(flow:", "not valid Python"),
        ("a", "x = 1", "must define"),
        ("a", source() + "#" * 8_000, "too long to approve"),
        ("a", source() + "WHEN = input()", "WHEN must be written out"),
        ("a", source() + "TOOLS = 'bash'", "TOOLS must be written out"),
        ("a", source(when="* * * * *"), "minutes apart"),
        ("a", source(when="sometimes"), "sometimes"),
        ("a", source(tools=["shell"]), "no tool here"),
        ("a", source(tools=["workflow_run"]), "cannot have"),
        ("a", source(tools=["memory"]), "cannot have"),
        ("a", source(f'return "sk-ant-api03-{"a1B2" * 10}"'), "holds a key"),
    ]:
        assert complaint in world.propose(text, name)
    assert world.store.journal.entries() == []


@pytest.mark.parametrize(
    "loop",
    [
        "while True: pass",
        "any(False for _ in iter(int, 1))",
        "time.sleep(1_000)",
        "while True:\n        try: x = 1\n        except Exception: pass",
    ],
)
def test_an_endless_loop_is_really_stopped(world, loop):
    mark, cancel = world.session.workspace / "pid", threading.Event()
    endless = (
        f"import os, time; open('new', 'w').write(str(os.getpid())); os.rename('new', 'pid')\n    {loop}"
    )
    threading.Thread(target=lambda: until(mark.exists) and cancel.set(), daemon=True).start()
    with pytest.raises(Cancelled):
        world.execute(source(endless).encode(), cancel)
    assert not psutil.pid_exists(int(mark.read_text()))
    with pytest.raises(LamarckError, match=r"took over 0 s"):
        world.execute(source(endless).encode(), seconds=0)
    until(lambda: all(thread.name != "workflow" for thread in threading.enumerate()), 20)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gbk"])
def test_a_file_runs_as_it_is_shown_however_it_was_saved(world, encoding):
    text = "# coding: utf-7\n# +AAo-raise SystemExit\n" + source('return "每天早上总结一下这个网页的内容"')
    data = text.replace("\n", "\r\n").encode(encoding)
    assert parse("a", data).text == text
    assert world.execute(data) == "每天早上总结一下这个网页的内容"


TYPED = """
import asyncio, pathlib
from pydantic import BaseModel
from lamarck import Chain, ModelError, Refused, Step

class Count(BaseModel):
    n: int

async def both(flow):
    return await asyncio.gather(flow.agenerate("One.", Count), flow.adelegate("Two.", Count))

def run(flow):
    print("This must not reach the pipe.")
    found = {"counts": [count.n for count in asyncio.run(both(flow))]}
    Chain([Step("word", "Say {counts}.")]).run(flow, found)
    try:
        flow.tool("bash", command="true")
    except Refused:
        found["refused"] = True
    try:
        flow.generate("Fail.")
    except ModelError as error:
        found["fault"] = error.fault
    found["loop"] = flow.agent.run("Hello.").text
    return found | {"here": pathlib.Path.cwd() == flow.session.workspace}
"""


def test_types_errors_and_awaited_calls_cross_to_the_agents_process(world):
    def script(request):
        if last_said(request) == "Fail.":
            raise ModelError("auth", "No key.")
        if any(tool.name == "submit" for tool in request.tools):
            return call("submit", n=2)
        return {"n": 1} if request.schema else f"Re: {last_said(request)}"

    world.model.script = script
    (world.session.workspace / "json.py").write_text("raise SystemExit")
    assert json.loads(world.execute(TYPED.encode())) == {
        "counts": [1, 2],
        "word": "Re: Say [1, 2].",
        "refused": True,
        "fault": "auth",
        "loop": "Re: Hello.",
        "here": True,
    }


def test_the_command_approves_only_at_a_terminal(home):
    (home.root / "workflows").mkdir()
    (home.root / "workflows/daily.py").write_text(source('return flow.generate("Hello")'))
    (home.root / "workflows/bad.py").write_bytes(b"\x00\xff\x00")
    with FakeProvider("openai_compat", lambda request: f"Re: {last_said(request)}") as fake:
        piped = lamarck("workflow", "approve", "daily", stdin="y\n", env=fake.env, check=False)
        assert (piped.returncode, "Only a person" in piped.stderr) == (1, True)
        with terminal("workflow", "approve", "daily", env=fake.env) as screen:
            screen.question("[y/N]")
            screen.type("y\r")
            screen.see("Scheduled as job 1")
            assert (screen.exit_code(), "Re: Hello" in screen.lines()) == (0, True)
    assert [row["state"] for row in lamarck_json("workflow", "list")] == ["broken", "approved"]
