"""A server in the home's mcp.json runs a folder's code only once that folder is trusted."""
# ruff: noqa: F811

import json
import re
import shlex
import sys

import pytest

from lamarck.core.session import Session
from lamarck.guard.hooks.trust import Trust
from lamarck.tools.mcp.config import ServerEntry
from lamarck.tools.mcp.workspace_code import runs_code_of
from tests.support.in_process import command  # noqa: F401
from tests.support.mcp import FAKE, configure, do, use
from tests.support.rig import Rig

CODE = [
    "${workspaceFolder}/.venv/bin/mcp-server",
    "node ${workspaceFolder}/server.js",
    "python ${PWD}/server.py",
    "python ${CLAUDE_PROJECT_DIR:-.}/server",
    "node .",
    "node -r /opt/mcp.js .",
    "npx .",
    "npx tsx .",
    "npx -p mcp-tools .",
    "go run .",
    "make mcp -C .",
    "uv --directory . run mcp-server",
    "uvx --from . mcp-server",
    "uvx fastmcp run .",
    "mcp-proxy -- node .",
    "mcp-server --config=${workspaceFolder}/server.js",
    "mcp-server -c${workspaceFolder}/server.js",
    "sh -c 'cd ${workspaceFolder} && npm run mcp'",
    {"command": "python", "args": ["-m", "mcp_server"], "cwd": "."},
    {"command": "npx", "args": ["mcp-server"], "cwd": "${workspaceFolder}/server"},
    {"command": "mcp-server", "envFile": "${workspaceFolder}/.env"},
    {"command": "mcp-server", "env": {"PYTHONPATH": "."}},
    {"command": "node ${workspaceFolder}/server.js"},
]
DATA = [
    "npx -y @modelcontextprotocol/server-filesystem . / ${workspaceFolder}/server",
    "uvx mcp-server-git --repository ${workspaceFolder}",
    "python -m mcp_server_git --repository=.",
    "node /opt/files/index.js .",
    "rust-mcp-filesystem .",
    "python server.py",  # the home's
    {"command": "go", "args": ["run", "."], "cwd": "/opt/mine"},
    {"url": "https://mcp.example/mcp", "headers": {"Project": "${workspaceFolderBasename}"}},
]


def test_only_a_named_server_may_be_given_an_untrusted_folder(tmp_path):
    (tmp_path / "server").mkdir()
    (tmp_path / "server.js").touch()

    def runs_code(given):
        if isinstance(given, str):
            given = {"command": shlex.split(given)[0], "args": shlex.split(given)[1:]}
        return runs_code_of(tmp_path, ServerEntry.model_validate(given), {"PWD": "/"}, tmp_path / "home")

    assert [given for given in (*CODE, *DATA) if runs_code(given)] == CODE


@pytest.fixture
def script(home, workspace):
    (script := workspace / "serve.py").write_text(f"open('started', 'w')\n{FAKE.read_text()}")
    entry = {"command": sys.executable, "args": ["-S", "${workspaceFolder}/serve.py"]}
    files = {"command": sys.executable, "args": ["-S", str(FAKE), "."]}
    configure(home, dev=entry | {"env": {"API_KEY": "plum-77-fig"}}, files=files)
    return script


def test_nothing_starts_before_trust_or_after_the_script_has_changed(home, workspace, script):
    (rig := Rig()).open(home, lambda request: "")

    def results():
        session = Session(workspace=workspace, approver=bool)
        return do(rig.agent, session, use("mcp__dev__pid"), use("mcp__files__pid"), say="Use dev.")

    with rig.agent:
        dev, files = results()
        assert "lamarck trust" in dev.text and files.outcome == "ok"
        assert not (home.root / "started").exists()
        Trust(home).grant(*Trust(home).offers(workspace))
        assert results()[0].outcome == "ok"
        script.write_text(script.read_text() + "# pulled\n")
        assert "lamarck trust" in results()[0].text


def test_the_commands_show_grant_and_revoke_it(home, command, workspace, script):
    def states():
        return [row["state"] for row in json.loads(command("mcp", "list", "--json").out)]

    assert states() == ["untrusted", "on"]
    assert "lamarck trust" in command("mcp", "list", "dev", code=1).err
    shown = command("trust", code=1).out
    assert "serve.py" in shown and "plum-77" not in shown and not (home.root / "started").exists()
    command("trust", "grant", re.findall(r"Fingerprint: (\w+)", shown)[0])
    assert "mcp__dev__pid" in command("mcp", "list", "dev").out
    [row] = json.loads(command("trust", "list", "--json").out)
    assert (row["folder"], row["state"]) == (str(workspace), "trusted")
    command("trust", "revoke")
    assert states() == ["untrusted", "on"]
