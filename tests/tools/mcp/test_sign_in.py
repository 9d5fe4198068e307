"""OAuth and proxies, through the real SDK, against a loopback server. A stand-in plays the browser."""
# ruff: noqa: F811

import os
import socket
import urllib.request
import webbrowser
import zipfile

import pytest

from lamarck.guard.secrets import MASK
from lamarck.models.scripted import ScriptedModel, call
from tests.fakes.hosted_mcp import Hosted
from tests.support.in_process import command  # noqa: F401
from tests.support.mcp import Fake, bare, configure, do, use
from tests.support.permissions import needs_sandbox
from tests.support.rig import NO_REVIEW, whole_agent

PROXIES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")


@pytest.fixture
def opened(monkeypatch):
    """The pages that a browser was asked to open. It follows their redirects."""
    urls = []

    def browse(url):
        urls.append(url)
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url).close()

    monkeypatch.setattr(webbrowser, "open", browse)
    for name in (*PROXIES, *map(str.upper, PROXIES)):
        monkeypatch.delenv(name, raising=False)
    return urls


@pytest.fixture
def hosted(home, opened):
    with Hosted() as server:
        configure(home, NO_REVIEW, far={"url": server.url})
        yield server


def echo(agent, session):
    return do(agent, session, use("mcp__far__echo", text="hello"))[0].text


def test_only_login_opens_a_browser_and_its_tokens_are_refreshed_until_logout(
    home, session, command, hosted, opened
):
    with bare(home)[0] as agent:
        assert "lamarck mcp login far" in echo(agent, session)
        assert not opened and not hosted.clients
        assert command("mcp", "login", "far").out == "Signed in to far.\n"
        assert echo(agent, session).startswith("hello")
        assert do(agent, session, use("mcp__far__env"))[0].text.startswith(f"You sent {MASK}\n")
    first = set(hosted.refresh)
    hosted.access.clear()
    with bare(home)[0] as agent:
        assert echo(agent, session).startswith("hello")
        assert len(hosted.refresh) == 1 and hosted.refresh != first
        last = [*hosted.access, *hosted.refresh]
        assert command("mcp", "logout", "far").out == "Signed out of far, and deleted the tokens.\n"
        assert "lamarck mcp login far" in echo(agent, session)
    stored = (home.root / ".secrets" / "oauth.sqlite3").read_bytes()
    assert not hosted.refresh and not any(token.encode() in stored for token in last)
    assert len(opened) == 1


def test_removing_the_last_entry_for_a_server_signs_out_of_it(home, command, hosted):
    configure(home, NO_REVIEW, far={"url": hosted.url}, twin={"url": hosted.url})
    command("mcp", "login", "far")
    tokens = [*hosted.access, *hosted.refresh]
    assert "Signed out" not in command("mcp", "remove", "far").out and hosted.refresh
    assert "Signed out of twin" in command("mcp", "remove", "twin").out and not hosted.refresh
    stored = (home.root / ".secrets" / "oauth.sqlite3").read_bytes()
    assert not any(token.encode() in stored for token in tokens)


def test_tokens_that_were_revoked_ask_for_a_new_login(home, session, command, hosted, opened):
    command("mcp", "login", "far")
    hosted.access.clear()
    hosted.refresh.clear()
    assert "lamarck mcp login far" in command("mcp", "list", "far", code=1).err
    command("mcp", "login", "far")
    assert "mcp__far__echo" in command("mcp", "list", "far").out


@needs_sandbox
def test_tokens_are_private_and_reach_no_tool_and_no_plain_backup(home, session, command, hosted, tmp_path):
    command("mcp", "login", "far")
    file, (token,) = home.root / ".secrets" / "oauth.sqlite3", hosted.access
    assert token.encode() in file.read_bytes()
    assert (file.stat().st_mode & 0o777, file.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    session.workspace, session.approver = tmp_path, None  # the home is inside this workspace
    script = f"print(open({str(file)!r}, 'rb').read().replace(b'\\0', b''))"
    calls = [
        call("read_file", path=str(file)),
        call("bash", command=f"strings {file}"),
        call("exec", code=script),
    ]
    results = do(whole_agent(home, ScriptedModel(lambda request: "")), session, *calls)
    assert [result.outcome != "ok" and token not in result.text for result in results] == [True] * 3
    for options, is_in in (((), False), (("--keys",), True)):
        command("backup", tmp_path / "saved.zip", *options)
        with zipfile.ZipFile(tmp_path / "saved.zip") as saved:
            assert any(token.encode() in saved.read(name) for name in saved.namelist()) == is_in


def test_a_no_in_the_browser_is_reported(command, hosted):
    hosted.user_agrees = False
    assert "signing in failed" in command("mcp", "login", "far", code=1).err
    assert "You were not signed in" in command("mcp", "logout", "far").out


def test_a_server_that_registers_nobody_takes_a_client_id(command, hosted):
    hosted.registers = False
    assert "--client-id" in command("mcp", "login", "far", code=1).err
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    hosted.clients["mine"] = [f"http://localhost:{port}/callback"]
    command("mcp", "add", "-t", "http", "--client-id", "mine", "--callback-port", port, "own", hosted.url)
    command("mcp", "login", "own")
    hosted.access.clear()
    assert "mcp__own__echo" in command("mcp", "list", "own").out


@pytest.mark.parametrize("variable", ["http_proxy", "ALL_PROXY"])
def test_a_proxy_is_used_for_other_machines_and_never_for_this_one(
    home, session, command, hosted, monkeypatch, variable
):
    with Hosted() as proxy:
        proxy.is_open = True
        monkeypatch.setenv(variable, proxy.origin)
        configure(home, far={"url": hosted.url}, away={"url": "http://mcp.invalid/mcp"})
        command("mcp", "login", "far")
        command("mcp", "list", "far")
        assert not proxy.asked
        assert "mcp__away__echo" in command("mcp", "list", "away").out
        assert set(proxy.asked) == {"http://mcp.invalid/mcp"}


def test_a_program_is_given_the_proxy_variables(home, session, tmp_path, monkeypatch):
    monkeypatch.setitem(os.environ, "HTTPS_PROXY", "http://proxy.invalid:3128")
    configure(home, shop=Fake(tmp_path / "fake"))
    with bare(home)[0] as agent:
        assert "proxy.invalid:3128" in do(agent, session, use("mcp__shop__env"))[0].text
