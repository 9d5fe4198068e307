"""Servers that we did not write, over all three transports, and our own server under the SDK's client."""

import json
import os
import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from importlib.util import find_spec

import pytest

from lamarck.core.session import Session
from lamarck.knowledge.memory.memory import Memory
from lamarck.knowledge.recall.recall import Recall
from lamarck.knowledge.skills.library import Library
from lamarck.learning.journal.journal import Entry, Journal
from lamarck.learning.review.memory_writer import MemoryWriter
from lamarck.models.scripted import call
from lamarck.storage.transcripts import Transcripts
from tests.support.harness import LAMARCK, ROOT
from tests.support.mcp import bare, configure, do, offers, use

EVERYTHING = shutil.which("mcp-server-everything")
needs_everything = pytest.mark.skipif(
    not EVERYTHING, reason="needs `npm install -g @modelcontextprotocol/server-everything`"
)
# Left alone it would listen on every interface.
LOOPBACK = """
const { Server } = require("net"), listen = Server.prototype.listen;
Server.prototype.listen = function (port) {
  return listen.call(this, Number(port), "127.0.0.1", () => console.log("port", this.address().port));
};
"""


@contextmanager
def listening(tmp_path, mode, port=0):
    (tmp_path / "loopback.cjs").write_text(LOOPBACK)
    env = {"PATH": os.environ["PATH"], "PORT": str(port), "NODE_OPTIONS": "--require ./loopback.cjs"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([EVERYTHING, mode], env=env, cwd=tmp_path, text=True, **pipes) as server:
        try:
            yield int(next(line for line in server.stdout if line.startswith("port ")).split()[1])
        finally:
            server.kill()


@pytest.mark.skipif(not find_spec("mcp_server_time"), reason="needs `pip install mcp-server-time`")
def test_mcp_server_time(home, session):
    configure(home, time={"command": sys.executable, "args": ["-m", "mcp_server_time"]})
    noon = {"source_timezone": "UTC", "time": "12:00"}
    calls = [
        use("mcp__time__convert_time", **noon, target_timezone=zone) for zone in ("Asia/Tokyo", "Mars/Base")
    ]
    with bare(home)[0] as agent:
        good, bad = do(agent, session, *calls, say="What time is noon UTC in Tokyo?")
    assert "source_timezone" in offers(session.messages)[0]
    assert ("T21:00:00+09:00" in good.text, bad.outcome) == (True, "error")


@needs_everything
def test_server_everything_on_stdio(home, session, monkeypatch):
    monkeypatch.setenv("UNRELATED", "1")
    configure(home, all={"command": "mcp-server-everything stdio"})
    calls = [use("mcp__all__get-sum", a=2, b=3), use("mcp__all__get-sum", a="two", b=3)]
    calls += [
        use(f"mcp__all__get-{name}") for name in ("env", "tiny-image", "resource-links", "resource-reference")
    ]
    with bare(home)[0] as agent:
        found, total, wrong, env, image, links, resource = do(
            agent, session, call("find_tools", query="mcp:all sum"), *calls
        )
    assert "mcp__all__get-sum" in found.text
    assert ("is 5." in total.text, wrong.outcome) == (True, "error")
    assert ("PATH" in env.text, "UNRELATED" in env.text) == (True, False)
    assert [picture.media_type for picture in image.attachments] == ["image/png"]
    assert "demo://resource" in links.text
    assert "plaintext resource" in resource.text


@needs_everything
@pytest.mark.parametrize(("mode", "path"), [("streamableHttp", "mcp"), ("sse", "sse")])
def test_server_everything_over_the_network_and_through_a_restart(home, session, tmp_path, mode, path):
    def echo(word):
        return do(agent, session, use("mcp__all__echo", message=word))[0].text

    with listening(tmp_path, mode) as port:
        configure(home, all={"url": f"http://127.0.0.1:{port}/{path}"})
        agent = bare(home)[0]
        before = echo("一")
    with agent:
        assert before.startswith("Echo: 一")
        assert "cannot be reached" in echo("two")
        with listening(tmp_path, mode, port):
            assert echo("three").startswith("Echo: three")
            agent.close()


@pytest.mark.parametrize("kind", ["http", "sse"])
def test_headers_are_sent_and_a_refusal_is_explained_without_them(home, session, kind):
    heard = []

    class Refusing(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            heard.append(self.headers["Authorization"])
            self.send_error(401)

        do_GET = do_POST

        def log_message(self, *_): ...

    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        url = f"http://127.0.0.1:{server.server_port}/?key=in-the-url"
        configure(home, far={"type": kind, "url": url, "headers": {"Authorization": "Bearer ${T:-plum-77}"}})
        with bare(home)[0] as agent:
            (result,) = do(agent, session, use("mcp__far__x"))
        server.shutdown()
    assert set(heard) == {"Bearer plum-77"}
    assert "it answered 401" in result.text
    assert not any(secret in result.text for secret in ("plum", "in-the-url"))


def test_mcp_serve_gives_the_owners_notes_and_skills_and_only_proposes(home, session, tmp_path):
    memory_writer = MemoryWriter(Memory(home), Transcripts(home), journal := Journal(home))
    guest = Session(workspace=session.workspace, speaker="wire:ana", scope="wire:ana")
    for who, note in ((session, "The owner likes tea."), (guest, "Ana likes tea and Initech.")):
        memory_writer.add(note, "memory", who, Entry(actor="user", reason="Added."))
    Recall(memory_writer.memory, memory_writer.transcripts).sync(guest)
    for library, name in ((Library(home), "brew"), (Library(home).of(guest.scope), "initech")):
        (library.folder / name).mkdir(parents=True)
        (library.folder / name / "SKILL.md").write_text("---\ndescription: Make tea\n---\nWarm the pot.")
    (home.root / ".env").write_text("SHOP_TOKEN=plum-orchard-77\n")

    command = [*LAMARCK, "--home", str(home.root), "--workspace", str(session.workspace), "mcp", "serve"]
    configure(home, us={"command": command, "env": {"PYTHONPATH": str(ROOT)}})
    texts = ["The office is in Lyon."] * 2 + ["The code is plum-orchard-77.", "x" * 100_000, " "]
    with bare(home)[0] as agent:
        notes, found, skills, skill, hidden, proposed, again, *refused = do(
            agent,
            session,
            use("mcp__us__memory_list"),
            use("mcp__us__memory_search", query="tea", scope=guest.scope),
            use("mcp__us__skill_list"),
            use("mcp__us__skill_read", name="brew"),
            use("mcp__us__skill_read", name="initech"),
            *(use("mcp__us__memory_propose", text=text) for text in texts),
        )
    assert all("The owner likes tea." in result.text for result in (notes, found))
    assert "initech" not in json.dumps([notes.text, found.text, skills.text]).lower()
    assert ("- brew: Make tea" in skills.text, "Warm the pot." in skill.text) == (True, True)
    assert [result.outcome for result in (hidden, *refused)] == ["error"] * 4
    assert "plum-orchard" not in str(journal.entries())

    (entry,) = journal.entries(state="pending")
    assert (f"learned approve {entry.id}" in proposed.text, "before" in again.text) == (True, True)
    assert "Lyon" not in str(memory_writer.memory.notes(session))
    journal.approve(entry.id)
    assert "Lyon" in str(memory_writer.memory.notes(session))
