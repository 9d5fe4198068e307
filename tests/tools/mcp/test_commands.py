"""`lamarck mcp add`, `remove`, `enable` and `disable`, and what an editor's entry means here."""
# ruff: noqa: F811

import base64
import json
import os
import shlex
import sys
from io import BytesIO
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pypdf import PdfWriter

from lamarck.core.session import Session
from lamarck.tools.mcp import editing
from lamarck.tools.mcp.config import parse
from tests.support.in_process import command  # noqa: F401
from tests.support.mcp import FAKE, Fake, bare, configure, do, use

FILE = Path("mcp.json")
URL = "https://mcp.example/mcp"
NPX = {"command": "npx", "args": ["-y", "pkg"]}


def states(command):
    return {row["name"]: row["state"] for row in json.loads(command("mcp", "list", "--json").out)}


@pytest.mark.parametrize(
    ("line", "entry"),
    [
        ("add s -- npx -y pkg", NPX),
        ("add s npx -y pkg", NPX),
        ("add --transport stdio --scope user s -- npx -y pkg", NPX),
        ("add s --env A=1 --env B=x=y -- npx -y pkg", NPX | {"env": {"A": "1", "B": "x=y"}}),
        ("add -e A=1 B=2 s -- npx -y pkg", NPX | {"env": {"A": "1", "B": "2"}}),
        ("add s -e A=1 B=2 -- npx -y pkg", NPX | {"env": {"A": "1", "B": "2"}}),
        ("add s -- uv -e A -- --home -h", {"command": "uv", "args": ["-e", "A", "--", "--home", "-h"]}),
        (f"add --transport http s {URL}", {"type": "http", "url": URL}),
        (f"add s {URL} -t sse", {"type": "sse", "url": URL}),
        (
            f"add -H 'A: b:c' s {URL} --header 'D: e'",
            {"type": "http", "url": URL, "headers": {"A": "b:c", "D": "e"}},
        ),
        (f"add-json s '{json.dumps(NPX)}'", NPX),
    ],
)
def test_add_takes_the_words_of_claude_code(home, command, line, entry):
    command("mcp", *shlex.split(line))
    assert json.loads((home.root / "mcp.json").read_text()) == {"mcpServers": {"s": entry}}
    assert (home.root / "mcp.json").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("line", "code", "cause"),
    [
        ("add s", 2, "Give a name"),
        ("add s -e oops -- npx", 2, "NAME=VALUE"),
        ("add s --what npx", 2, "--what is not an option"),
        ("add -t http s npx", 1, "must begin with http"),
        ("add-json s {", 2, "JSON"),
        ("add old -- npx", 1, "already"),
        ("add -s project s -e API_KEY=plum-77 -- npx", 1, "meant to be shared"),
        ("remove s", 1, "no server 's'"),
        ("login old", 1, "no signing in"),
    ],
)
def test_a_mistake_is_explained_and_changes_nothing(home, command, workspace, line, code, cause):
    configure(home, old=NPX)
    assert cause in command("mcp", *shlex.split(line), code=code).err
    assert states(command) == {"old": "on"}


def test_the_rest_of_the_file_stays_as_its_author_saved_it(home, command):
    text = '{\r\n  // mine\r\n  "servers": {\r\n    "é": {"command": "a", "x": 1} // why\r\n'
    text += '  },\r\n  "inputs": []\r\n}\r\n'
    (file := home.root / "mcp.json").write_bytes(text.encode("utf-16"))
    command("mcp", "add", "s", "--", "npx")
    command("mcp", "disable", "é")
    assert states(command) == {"s": "on", "é": "off"}
    command("mcp", "enable", "é")
    command("mcp", "remove", "s")
    assert file.read_bytes() == text.encode("utf-16")


@given(
    st.sampled_from(
        ["", "{}", "// none", '{"mcpServers": null}', '"a": {"url": "http://a"},', '{"mcp": {"servers": {}}}']
    ),
    st.lists(st.tuples(st.sampled_from(["a", "b", 'c"}', "servers,"]), st.sampled_from([None, True, False]))),
)
def test_any_edits_leave_the_servers_that_a_dictionary_would(text, edits):
    is_strict = text.startswith("{")
    expected = {listed.name: True for listed in parse(text, FILE)}
    for name, on in edits:
        if name not in expected:
            text, expected[name] = editing.with_server(text, name, NPX, FILE), True
        elif on is None:
            text = editing.without_server(text, name, FILE)
            del expected[name]
        else:
            text, expected[name] = editing.switched(text, name, FILE, on=on), on
        assert {listed.name: listed.entry.is_on for listed in parse(text, FILE)} == expected
        assert not is_strict or json.loads(text)


def test_scopes_say_where_a_server_is(home, command, workspace, tmp_path):
    (workspace / "serve.py").write_text(FAKE.read_text())
    command("mcp", "add", "all", "--", sys.executable, "serve.py")
    command("mcp", "add", "-s", "local", "here", "--", sys.executable, "serve.py")
    assert "lamarck trust" in command("mcp", "add", "-s", "project", "team", "--", "npx").err
    assert states(command) == {"all": "on", "here": "on", "team": "untrusted"}
    assert "lamarck trust" in command("mcp", "list", "team", code=1).err
    with bare(home)[0] as agent:
        for place, outcomes in ((workspace, ["ok", "ok"]), (tmp_path, ["ok", "refused"])):
            results = do(
                agent, Session(workspace=place, approver=bool), use("mcp__all__pid"), use("mcp__here__pid")
            )
            assert [result.outcome for result in results] == outcomes
    command("mcp", "remove", "team", "-s", "project")
    assert json.loads((workspace / ".mcp.json").read_text()) == {"mcpServers": {}}


def test_an_editors_variables_mean_each_conversations_workspace(home, tmp_path):
    tools = [{"name": name, "inputSchema": {"type": "object"}} for name in ("place", "env")]
    (home.root / "tools.json").write_text(json.dumps(tools))
    args = [
        ".",
        "--root=./",
        "${workspaceFolder}${/}src",
        "${CLAUDE_PROJECT_DIR}",
        "${workspaceFolderBasename}",
    ]
    entry = {"command": sys.executable, "args": ["-S", str(FAKE), *args], "env": {"B": "entry"}}
    configure(home, files=entry | {"envFile": "${workspaceFolder}/vars"})
    agent, servers = bare(home)
    servers.vouchers.append(lambda listed, workspace: True)
    with agent:
        for folder in (tmp_path / "one", tmp_path / "two"):
            folder.mkdir()
            (folder / "vars").write_text(f"A={folder.name}\nB=file\n")
            results = do(
                agent,
                Session(workspace=folder, approver=bool),
                use("mcp__files__place"),
                use("mcp__files__env"),
            )
            place, env = (json.loads(result.text.split("\n")[0]) for result in results)
            expected = [str(folder), f"--root={folder}", f"{folder}{os.sep}src", str(folder), folder.name]
            assert place == {"args": expected, "cwd": str(home.root)}
            assert (env["A"], env["B"]) == (folder.name, "entry")


def test_pictures_and_pdfs_are_attached_and_anything_else_is_named(home, session, tmp_path):
    Image.new("RGB", (3, 2)).save(png := BytesIO(), "PNG")
    (writer := PdfWriter()).add_blank_page(9, 9)
    writer.write(pdf := BytesIO())
    picture, paper, broken = (
        base64.b64encode(d).decode() for d in (png.getvalue(), pdf.getvalue(), pdf.getvalue()[:60])
    )
    bad_checksum = b"\0\0\0\1sRGB\0" + b"oops"  # as in the picture of MCP's reference server
    flawed = base64.b64encode(png.getvalue()[:33] + bad_checksum + png.getvalue()[33:]).decode()
    blocks = [
        {"type": "image", "data": flawed, "mimeType": "image/jpeg"},
        *(
            {"type": "resource", "resource": {"uri": "file:///a.pdf", "blob": blob}}
            for blob in (paper, broken)
        ),
        {"type": "audio", "data": "AAAA", "mimeType": "audio/wav"},
    ]
    configure(home, shop=Fake(tmp_path / "fake", tools=[{"name": "give"}]))
    with bare(home)[0] as agent:
        mixed, many = do(
            agent, session, *(use("mcp__shop__give", blocks=b) for b in (blocks, blocks[:1] * 11))
        )
    assert [one.media_type for one in mixed.attachments] == ["image/png", "application/pdf"]
    assert mixed.attachments[0].data == picture
    assert "incomplete PDF" in mixed.text and "audio left out" in mixed.text
    assert len(many.attachments) == 10 and "image left out" in many.text
