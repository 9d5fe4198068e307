"""mcp.json as people save it, and `lamarck mcp list`."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lamarck.__main__ import COMMANDS, assembly
from lamarck.cli import main
from lamarck.core.errors import LamarckError
from lamarck.tools.mcp.config import ServerEntry, parse
from lamarck.tools.mcp.servers import configured
from lamarck.tools.mcp.variables import filled
from tests.support.mcp import Fake, bare, configure

FILE = Path("mcp.json")
TIME = '"time": {"command": "uvx", "args": ["mcp-server-time", "http://a//b"]}'


@pytest.mark.parametrize(
    "text",
    [
        '{"mcpServers": {@}}',
        '{"servers": {@}, "inputs": []}',
        '{"editor.fontSize": 12, "mcp": {"servers": {@}}}',
        '{"globalShortcut": "", "mcpServers": {@,},}',
        '// mine\n{"mcpServers": { /* "old": {}, */ @, // why not\n}}',
        "{@}",
        '```json\n{"mcpServers": {@}}\n```',
        "@,",
        '"mcpServers": {@}',
        '{"time": {"command": ["uvx", "mcp-server-time", "http://a//b"], "env": null, "timeout": 60000}}',
        '{"time": {"type": "stdio", "command": "uvx mcp-server-time \'http://a//b\'"}}',
    ],
)
def test_every_usual_shape_means_the_same(text, tmp_path):
    (listed,) = parse(text.replace("@", TIME), FILE)
    entry = filled(listed.entry, {}, tmp_path)
    assert (listed.name, listed.problem, entry.transport) == ("time", "", "stdio")
    assert [entry.command, *entry.args] == ["uvx", "mcp-server-time", "http://a//b"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_windows_encodings(home, encoding):
    (home.root / "mcp.json").write_bytes('{\r\n"时间": {"command": "uvx"}\r\n}'.encode(encoding))
    assert [listed.name for listed in configured(home)] == ["时间"]


@pytest.mark.parametrize("text", ["", " \n", "{}", '{"mcpServers": {}}', '{"mcpServers": null}', "// none"])
def test_an_empty_file_has_no_servers(text):
    assert parse(text, FILE) == []


@pytest.mark.parametrize(
    ("entry", "transport"),
    [
        ({"url": "https://a.test/mcp"}, "http"),
        ({"serverUrl": "https://a.test/sse/?k=1"}, "sse"),
        ({"httpUrl": "https://a.test/x"}, "http"),
        ({"type": "streamableHttp", "url": "https://a.test/sse"}, "http"),
        ({"transport": "streamable_http", "url": "https://a.test/"}, "http"),
        ({"type": "SSE", "url": "https://a.test/"}, "sse"),
    ],
)
def test_the_transport_is_stated_or_follows_from_the_url(entry, transport):
    (listed,) = parse(json.dumps({"a": entry}), FILE)
    assert (listed.problem, listed.entry.transport, listed.entry.target) == ("", transport, "a.test")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('// a\n{"a": {"command": “uvx”}}', "line 2, column 19"),
        ('{"a": {"command": "C:\\Users\\me"}}', "Windows path"),
        ('{"mcpServers": {@, @}}', "'time' twice"),
        ('{"mcpservers": {@}}', 'one "mcpServers" object'),
        ('{"mcpServers": [{"command": "uvx"}]}', 'one "mcpServers" object'),
        ("[" * 100_000, "nested too deeply"),
        (json.dumps({str(n): {"command": "x"} for n in range(101)}), "over 100 servers"),
    ],
    ids=range(7),
)
def test_a_broken_file_names_the_cause(text, expected):
    with pytest.raises(LamarckError, match=expected):
        parse(text.replace("@", TIME), FILE)


@pytest.mark.parametrize(
    "entry",
    [
        {},
        "uvx",
        {"command": "a", "url": "http://b"},
        {"command": "a", "args": "b c"},
        {"type": "ws", "url": "ws://b"},
        {"type": "stdio", "url": "http://b"},
        {"url": "localhost:3000"},
    ],
)
def test_a_broken_entry_costs_only_itself(home, entry, caplog):
    configure(home, bad=entry, good={"command": "uvx"})
    assert list(bare(home)[1].pool.tools.groups) == ["mcp:good"]
    assert "server 'bad'" in caplog.text


def test_a_broken_file_does_not_stop_the_agent(home, caplog):
    (home.root / "mcp.json").write_text("{oops")
    assert bare(home)[0].run("Hello.").text == "Fine."
    assert "not valid JSON" in caplog.text


def test_variables_are_filled_in_once_and_nothing_meets_a_shell(tmp_path):
    args = ["${A}", "${env:A}", "${B:-b}", "${workspaceFolder}/x", "~/y", "$A; `id`"]
    entry = filled(ServerEntry(command="x", args=args, env={"ON": True}), {"A": "${B}"}, tmp_path)
    assert entry.args == ["${B}", "${B}", "b", f"{tmp_path}/x", f"{Path.home()}/y", "$A; `id`"]
    assert entry.env == {"ON": "true"}


def test_a_program_with_a_space_in_its_path_is_not_split(tmp_path):
    (tmp_path / "my server").touch()
    assert filled(ServerEntry(command="./my server"), {}, tmp_path).command == "./my server"


@given(st.lists(st.text('/*",]}\\\n a', max_size=8), max_size=4))
def test_what_looks_like_a_comment_inside_a_string_is_kept(args):
    assert parse(json.dumps({"a": {"command": "x", "args": args}}), FILE)[0].entry.args == args


def test_mcp_list_starts_only_the_server_named_and_shows_no_token(home, tmp_path, capsys):
    def run(*words):
        code, printed = main.run(COMMANDS, assembly, ["mcp", "list", *words, "--json"]), capsys.readouterr()
        assert "plum" not in printed.out + printed.err
        return code, json.loads(printed.out or "[]"), printed.err

    fake, far = Fake(tmp_path / "fake"), {"url": "https://me:plum@a.test/plum?key=plum", "enabled": False}
    configure(home, '[mcp]\ntrust_read_only = ["shop"]', shop=fake, far=far, bad={})
    code, rows, _ = run()
    assert (code, [row["state"] for row in rows], fake.heard("started")) == (1, ["on", "off", "invalid"], [])

    code, rows, _ = run("shop")
    assert (code, [row["name"] for row in rows if row["effect"] == "read"]) == (0, ["mcp__shop__echo"])
    assert "switched off" in run("far")[2]
    assert "There is no server 'shpo'" in run("shpo")[2]
