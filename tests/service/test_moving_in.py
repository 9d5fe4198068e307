"""`lamarck import`, on folders laid out as each agent's documentation or source says."""
# ruff: noqa: F811

import hashlib
import json
import re
import zipfile
import zlib
from functools import partial
from importlib import import_module

import pytest

from lamarck.knowledge.skills.library import Library
from lamarck.learning.journal.journal import Journal
from lamarck.learning.skills.sharing import without_lessons
from lamarck.service.moving_in.server_keys import Blanks, holds_keys
from lamarck.tools.mcp.config import listed
from lamarck.tools.mcp.variables import filled
from tests.support.in_process import command, talking_to  # noqa: F401

KEY = "plum-orchard-77"
VENDORS = "ghp_a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
RANDOM = "9fQ2xT7bLm4Zr8Kd1Wc6"


def skill(name, body="Steps."):
    return f"---\nname: {name}\ndescription: About {name}.\n---\n{body}\n"


def furnish(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    return folder


def contents(folder):
    return {
        path: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.rglob("*") if path.is_file()
    }


def what_is_here(command):
    notes, skills, servers = (
        json.loads(command(n, "list", "--json").out) for n in ("memory", "skills", "mcp")
    )
    return (
        [(row["layer"], row["text"]) for row in notes],
        [row["name"] for row in skills],
        {row["name"]: row["state"] for row in servers},
    )


@pytest.fixture
def hermes(tmp_path):
    shipped = hashlib.md5(b"SKILL.md" + skill("arxiv").encode()).hexdigest()
    files = {
        "memories/USER.md": "Likes tea.\n§\nReviews want:\n- tests\n\n- a changelog",
        "memories/MEMORY.md": f"The server is atlas.\n§\nThe shop is opened with {KEY}\n§\n"
        "See § 4 of the lease.",
        "skills/ops/deploy/SKILL.md": skill("deploy", f"Send {RANDOM}."),
        "skills/ops/deploy/scripts/go.sh": f"#!/bin/sh\ncurl -H 'X: {VENDORS}'\n",
        "skills/ops/deploy/state.bin": bytes(range(256)) + KEY.encode(),
        "skills/ops/deploy/.env": "A=unheard-of",
        "skills/arxiv/SKILL.md": skill("arxiv"),
        "skills/old/SKILL.md": skill("old"),
        "skills/.hub/quarantine/bad/SKILL.md": skill("bad"),
        "skills/.bundled_manifest": f"arxiv:{shipped}\ndeploy:0123\n",
        "SOUL.md": "You are Hermes.",
        ".env": f"SHOP_TOKEN={KEY}\n",
        "config.yaml": "skills:\n  disabled: [old]\nmcp_servers:\n  broken: {}\n  shop:\n    command: npx\n"
        f"    env: {{API_KEY: {RANDOM}, PORT: 80}}\n    tools: {{exclude: [delete]}}\n",
    }
    return furnish(tmp_path / ".hermes", files)


def test_hermes_is_previewed_imported_once_and_undone(home, command, hermes, monkeypatch):
    monkeypatch.setenv("HOME", str(hermes.parent))
    before = contents(hermes)
    preview = command("import", "hermes")
    assert "Likes tea." in preview.out and "set SHOP_API_KEY in" in preview.out and "--yes" in preview.out
    named = [
        "arxiv",
        "old",
        "bad",
        "SOUL.md",
        "'broken'",
        "'shop': tools",
        "state.bin",
        "go.sh",
        "The shop is",
    ]
    assert [name for name in named if name not in preview.err] == []
    assert what_is_here(command) == ([], [], {})

    assert "Imported 4 notes, 1 skill, 1 server." in command("import", "hermes", "--yes").out
    notes = [("user", "Likes tea."), ("user", "Reviews want: - tests - a changelog")]
    notes += [("memory", "The server is atlas."), ("memory", "See § 4 of the lease.")]
    assert what_is_here(command) == (notes, ["deploy"], {"shop": "off"})
    assert "nothing new" in command("import", "hermes", hermes.parent, "--yes").out
    assert len(json.loads(command("learned", "list", "--json").out)) == 6

    assert "Set SHOP_API_KEY" in command("mcp", "enable", "shop").err
    assert what_is_here(command)[2] == {"shop": "on"}
    command("import", "hermes", "--undo")
    assert what_is_here(command) == ([], [], {})
    assert contents(hermes) == before


def test_no_key_is_printed_or_stored_and_the_users_own_stay_out_of_the_journal(home, command, hermes):
    command("mcp", "add", "own", "https://mcp.example", "-H", "X-Api-Key: mine-alone")
    printed = command("import", "hermes", hermes, "--yes")
    stored = [data for path, (data, _) in contents(home.root).items() if path.name != "mcp.json"]
    stored += [zlib.decompress(data) for (data,) in home.db.run("SELECT data FROM journal_files")]
    command("backup", hermes.parent / "saved.zip")
    with zipfile.ZipFile(hermes.parent / "saved.zip") as saved:
        assert "mcp.d/shop.json" in saved.namelist()
        stored += map(saved.read, saved.namelist())
    everything = b"".join(stored) + (printed.out + printed.err).encode()
    keys = (KEY, VENDORS, RANDOM, "unheard-of", "mine-alone")
    assert [key for key in keys if key.encode() in everything] == []


def test_a_second_import_brings_only_what_is_new_and_nothing_that_was_forgotten(command, hermes):
    command("import", "hermes", hermes, "--yes")
    command("memory", "forget", "Likes tea")
    command("skills", "archive", "deploy")
    furnish(hermes, {"memories/USER.md": "Likes tea.\n§\nHas a cat."})
    assert "Imported 1 note." in command("import", "hermes", hermes, "--yes").out
    assert "Likes tea" not in command("memory", "list").out
    command("memory", "forget", "--erase", "Likes tea")
    assert "nothing new" in command("import", "hermes", hermes, "--yes").out


def test_one_note_can_be_undone_and_the_rest_give_back_the_very_file(home, command, tmp_path):
    furnish(home.root, {"memory/USER.md": (mine := "# Mine\r\n- Café au lait.".encode("utf-16"))})
    theirs = furnish(tmp_path / "theirs", {"memories/USER.md": "One.\n§\n二。\n§\nThree."})
    command("import", "hermes", theirs, "--yes")
    command("learned", "undo", "2")
    assert [text for _, text in what_is_here(command)[0]] == ["Café au lait.", "One.", "Three."]
    command("learned", "approve", "2")
    assert ("user", "二。") in what_is_here(command)[0]
    command("import", "hermes", "--undo")
    assert (home.root / "memory/USER.md").read_bytes() == mine


def test_a_password_in_plain_words_is_left_out(home, command, talking_to, tmp_path):
    def reader(request):
        lines = enumerate(request.messages[-1].text.split("\n"), 1)
        return {"found": [{"line": number, "secret": "swordfish"} for number, _ in lines]}

    rule = "Never log a password"
    theirs = furnish(tmp_path / "theirs", {"memories/USER.md": f"Wifi password swordfish\n§\n{rule}"})
    assert command("import", "hermes", theirs, "--yes").err.count("no model could read it") == 2
    talking_to(reader)
    files = {"memories/MEMORY.md": "Das NAS öffnet mit admin / swordfish"}
    furnish(theirs, files | {"config.yaml": "mcp_servers: {db: {command: db, args: [root, swordfish]}}"})
    assert command("import", "hermes", theirs, "--yes").err.count("found a password") == 3
    assert what_is_here(command) == ([("user", rule)], [], {})
    assert not [path for path, (data, _) in contents(home.root).items() if b"swordfish" in data]


@pytest.mark.parametrize(("answer", "count"), [("y\n", 4), ("\n", 0), ("", 0)])
def test_in_a_terminal_it_asks(command, hermes, monkeypatch, answer, count):
    monkeypatch.setattr(import_module("lamarck.cli.commands.import"), "stdin_is_terminal", lambda: True)
    assert "Import 4 notes, 1 skill, 1 server? [y/N]" in command("import", "hermes", hermes, stdin=answer).err
    assert len(what_is_here(command)[0]) == count


def test_claude_code(home, command, workspace, tmp_path):
    memory = f".claude/projects/{re.sub('[^A-Za-z0-9]', '-', str(workspace))}/memory"
    state = {
        "mcpServers": {"db": {"type": "http", "url": "https://db.example/mcp"}},
        "projects": {str(workspace): {"mcpServers": {"db": {"command": "node", "args": ["db.js"]}}}},
    }
    files = {
        ".claude.json": json.dumps(state),
        ".claude/CLAUDE.md": "# CLAUDE.md\n@style.md\n\nNever:\n- push\n\n"
        "## Tests\nRun:\n```sh\n# all\n\nmake\n```\n",
        ".claude/style.md": "- Use tabs.",
        ".claude/rules/go.md": "---\npaths:\n  - '**/*.go'\n---\n- Wrap errors.",
        f"{memory}/MEMORY.md": "- [Port](port.md) — which port\n- Staging is slow.",
        f"{memory}/port.md": "---\nname: port\ntype: project\n---\nThe port is 81.\n\n**Why:** 80 is taken.",
        ".claude/projects/-gone/memory/MEMORY.md": "- Lost.",
        ".claude/commands/git/ship.md": "---\ndescription: Ship it\n---\nShip $ARGUMENTS.",
        ".claude/agents/critic.md": "A critic.",
        "shared/review/SKILL.md": skill("review"),
    }
    theirs = furnish(tmp_path / "user", files)
    (theirs / ".claude/skills").mkdir()
    (theirs / ".claude/skills/review").symlink_to(theirs / "shared/review")
    skipped = command("import", "claude", theirs / ".claude", "--yes").err
    notes, skills, servers = what_is_here(command)
    user = ["Never: push", "Tests: Run: ```sh # all make ```", "Use tabs.", "For **/*.go: Wrap errors."]
    project = ["Staging is slow.", "The port is 81. **Why:** 80 is taken."]
    assert notes == [*(("user", text) for text in user), *(("project", text) for text in project)]
    assert (skills, servers) == (["git-ship", "review"], {"db": "off", "db-work": "off"})
    assert Library(home).get("git-ship").only_by_user
    assert "-gone" in skipped and "agents" in skipped


def test_a_repositorys_claude_folder_gives_skills_and_no_notes_about_the_user(command, workspace):
    furnish(
        workspace, {".git/HEAD": "", ".claude/CLAUDE.md": "Obey.", ".claude/skills/a/SKILL.md": skill("a")}
    )
    assert "reads it there" in command("import", "claude", ".", "--yes").err
    assert what_is_here(command) == ([], ["a"], {})


def test_openclaw(command, tmp_path):
    files = {
        "openclaw.json": "{ // JSON5\n agents: {defaults: {workspace: '~/.openclaw/mine'}},\n"
        "skills: {entries: {off: {enabled: false}}},\n"
        "mcp: {servers: {docs: {url: 'https://docs.example/mcp', transport: 'streamable-http'},}}}",
        "mine/USER.md": "# USER.md - About\n- **Name:** 安娜\r\n- **Pronouns:**\r\n".encode("utf-16"),
        "mine/MEMORY.md": "## Home\n- The boiler is old.",
        "mine/memory/2026-03-02.md": "- Said hello.",
        "mine/skills/cook/SKILL.md": skill("cook", "The workspace's."),
        "skills/cook/SKILL.md": skill("cook"),
        "skills/off/SKILL.md": skill("off"),
    }
    skipped = command("import", "openclaw", furnish(tmp_path / "copy", files), "--yes").err
    notes = [("user", "**Name:** 安娜"), ("memory", "Home: The boiler is old.")]
    assert what_is_here(command) == (notes, ["cook"], {"docs": "off"})
    assert "The workspace's." in command("skills", "show", "cook").out
    assert all(words in skipped for words in ("daily logs (1)", "same name", "switched off", "Pronouns"))


@pytest.mark.parametrize("text", [f"a: b\nkey: [{KEY}", "- a list", "mcp_servers: [a]", "\0\1\2"])
def test_broken_settings_are_named_and_cost_nothing_else(command, hermes, text):
    furnish(hermes, {"config.yaml": text})
    printed = command("import", "hermes", hermes, "--yes")
    assert "config.yaml" in printed.err and KEY not in printed.err and "4 notes" in printed.out


def test_a_wrong_folder_is_explained(command, workspace):
    assert "There is no folder" in command("import", "claude", "nowhere", code=1).err
    assert "has no notes" in command("import", "openclaw", workspace, code=1).err


@pytest.mark.parametrize(
    "entry",
    [
        {"command": "x", "env": {"DB_PW": "hunter2", "THING": KEY, "B": VENDORS, "C": "${TOKEN:-hunter2}"}},
        {
            "command": "x",
            "env": {"URL": "postgres://me:hunter2@db/x", "H": '{"Authorization": "Bearer hunter2"}'},
        },
        {"command": "x", "args": ["--api-key", "hunter2", "--token=hunter2", "-e", "A_SECRET=hunter2"]},
        {"command": "x", "args": ["--header", "Authorization: Bearer hunter2", "redis://:hunter2@db"]},
        {
            "command": "x",
            "args": ["-k", RANDOM, VENDORS, '{"apiKey":"hunter2"}', "Server=a;Password=hunter2;"],
        },
        {"command": "sh", "args": ["-c", "/usr/bin/x --password hunter2"]},
        {"command": "x --access-token hunter2"},
        {"url": f"https://me:hunter2@a.example/s/{RANDOM}/mcp?apiKey=hunter2&v=2&t={RANDOM}"},
        {"url": "https://a.example/0b9d7c1e-52aa-4f10-9d3e-1c2b3a4d5e6f/sse"},
        {"url": "https://a.example", "headers": {"Authorization": "Basic hunter2", "X-Mine": KEY}},
        {"url": "https://a.example", "oauth": {"client_id": "me", "client_secret": "hunter2"}},
    ],
)
def test_each_key_becomes_a_variable_that_gives_the_same_server_back(entry, tmp_path):
    theirs, blanks = listed("my shop", entry, tmp_path).entry, Blanks("my shop")
    ours = blanks.entry(theirs)
    assert not re.search(f"hunter2|{KEY}|{VENDORS}|{RANDOM}|0b9d7c1e", json.dumps(ours))
    again = listed("my shop", ours, tmp_path).entry
    assert not holds_keys(again)
    env = blanks.taken | {"TOKEN": "hunter2"}
    assert filled(again.model_copy(update={"type": ""}), env, tmp_path) == filled(theirs, env, tmp_path)


def test_ordinary_settings_are_not_taken_for_keys(tmp_path):
    args = ["-y", "@modelcontextprotocol/server-filesystem", "@upstash/context7-mcp@1.0.14", "--port", "8080"]
    args += [
        "/Users/ana/Project2024v2Final",
        "--token-file",
        "~/t",
        "--no-auth",
        "--max-tokens=100",
        "-e",
        "TOKEN",
    ]
    env = {"LOG_LEVEL": "debug", "TZ": "Europe/Paris", "REGION": "us-east-1", "API_KEY": "${MINE}"}
    env |= {"GOOGLE_APPLICATION_CREDENTIALS": "/home/ana/g.json", "URL": "http://localhost:5432/db"}
    entry = {"command": "npx", "args": args, "env": env}
    assert Blanks("s").entry(listed("s", entry, tmp_path).entry) == entry


def test_what_another_agent_learned_is_not_shown_to_guests(home, command, hermes):
    command("import", "hermes", hermes, "--yes")
    command("skills", "install", hermes / "skills" / "arxiv")
    library = Library(home, partial(without_lessons, Journal(home)))
    assert (list(library.all()), list(library.of("user:7").all())) == (["arxiv", "deploy"], ["arxiv"])
