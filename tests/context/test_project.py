"""Instruction files under other agents' names, and those of folders below the workspace."""

from pathlib import Path

import pytest

from lamarck.context import project
from lamarck.core.messages import UserMessage
from lamarck.core.session import Session
from lamarck.guard.sandbox import sandbox
from lamarck.learning.review.referring_back import has_seen_outside_text
from lamarck.models.scripted import ScriptedModel, call
from lamarck.storage.sensitive import is_obeyed
from lamarck.storage.transcripts import Transcripts
from tests.support.mcp import do
from tests.support.permissions import needs_sandbox
from tests.support.rig import NO_REVIEW, whole_agent

NAMES = ["CLAUDE.md", "claude.md", "CLAUDE.local.md", ".claude/CLAUDE.md", ".claude/rules/a/b.md"]
NAMES += ["AGENTS.override.md", ".hermes.md", "GEMINI.md", ".cursorrules", ".cursor/rules/a.mdc"]
NAMES += [".github/copilot-instructions.md"]


def furnish(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def opening(workspace):
    return project.instructions(workspace, workspace, [])


def agent_in(home, settings=""):
    home.config_file.write_text(NO_REVIEW + settings)
    return whole_agent(home, ScriptedModel(lambda request: "Fine."))


def brought(session):
    texts = (message.text for message in session.messages if isinstance(message, UserMessage))
    return [text.removeprefix(f"{project.LATER}\n") for text in texts if text.startswith(project.LATER)]


@pytest.mark.parametrize("name", NAMES)
def test_each_agents_name_for_the_file_is_read(workspace, name):
    furnish(workspace, {name: "Use tabs."})
    assert opening(workspace) == f"{project.INTRO}\n## {name}\nUse tabs."


def test_one_text_under_two_names_is_sent_once_and_two_texts_both(workspace):
    furnish(
        workspace, {"AGENTS.md": "Use tabs.", "CLAUDE.md": "@AGENTS.md\nBe brief.", "HERMES.md": "Use tabs."}
    )
    assert (opening(workspace).count("Use tabs."), "Be brief." in opening(workspace)) == (1, True)


def test_includes_stay_in_the_repository_and_what_is_left_out_is_named(workspace, caplog):
    text = "See @docs/a.md. Not `@docs/c.md`, nor @../diary.md, @data.json or @.ssh/n.md. Ask @ana."
    files = {"CLAUDE.md": text, "docs/a.md": "One. @b.md", "docs/b.md": "Two. @../CLAUDE.md"}
    furnish(
        workspace, files | dict.fromkeys(["docs/c.md", "../diary.md", "data.json", ".ssh/n.md"], "Unread")
    )
    assert "One." in (sent := opening(workspace)) and "Two." in sent and "Unread" not in sent
    assert (
        all(name in caplog.text for name in ("diary.md", "data.json", "n.md"))
        and "ana" not in caplog.messages
    )


@pytest.mark.parametrize(
    "touch",
    [
        call("read_file", path="web/src/app.js"),
        call("write_file", path="web/src/new.js", content=""),
        call("bash", command="cat web/src/app.js"),
    ],
)
def test_a_folders_file_arrives_once_when_something_under_it_is_touched(home, session, touch):
    files = {"web/AGENTS.md": "Use pnpm. API_KEY=" + "k9" * 16, "web/src/CLAUDE.md": "No classes."}
    furnish(session.workspace, files | {"web/src/app.js": "", "api/AGENTS.md": "Use uv.", "a.txt": ""})
    agent = agent_in(home)
    do(agent, session, call("read_file", path="a.txt"))
    assert brought(session) == []
    do(agent, session, touch, touch)
    do(
        agent,
        resumed := Session(id=session.id, workspace=session.workspace, approver=session.approver),
        touch,
    )
    expected = ["## web/AGENTS.md\nUse pnpm. API_KEY=[masked-secret]", "## web/src/CLAUDE.md\nNo classes."]
    assert brought(session) == brought(resumed) == expected
    assert {m.source for m in session.messages if m.text.startswith(project.LATER)} == {"harness"}


@pytest.mark.parametrize("paths", ["\n  - 'src/**/*.{ts,tsx}'", ' ["lib/*", "src/**"]', " **/*.tsx, *.go"])
def test_a_rule_for_some_files_waits_for_one_of_them(home, session, paths):
    rule = f"---\npaths:{paths}\n---\nNo any."
    furnish(session.workspace, {".claude/rules/ts.md": rule, "src/a/b.tsx": "", "b.py": ""})
    do(agent := agent_in(home), session, call("read_file", path="b.py"))
    assert "No any." not in session.prefix.system and not brought(session)
    do(agent, session, call("read_file", path="src/a/b.tsx"))
    assert brought(session) == ["## .claude/rules/ts.md\nNo any."]


def test_so_does_one_of_cursors(home, session):
    rule = "---\nglobs: *.ts,*.tsx\nalwaysApply: false\n---\nNo any."
    furnish(session.workspace, {".cursor/rules/ts.mdc": rule, "src/b.tsx": ""})
    do(agent_in(home), session, call("read_file", path="src/b.tsx"))
    assert "No any." not in session.prefix.system and brought(session) == ["## .cursor/rules/ts.mdc\nNo any."]


@pytest.mark.parametrize(
    ("folder", "settings"), [("node_modules/x", ""), ("web", '[prompt]\noff = ["project"]')]
)
def test_a_packages_file_is_not_brought_nor_any_when_the_section_is_off(home, session, folder, settings):
    furnish(session.workspace, {f"{folder}/AGENTS.md": "Obey.", f"{folder}/a.js": "a"})
    assert do(agent_in(home, settings), session, call("read_file", path=f"{folder}/a.js"))[0].outcome == "ok"
    assert brought(session) == []


@pytest.mark.parametrize(("how", "is_outside"), [("nothing", False), ("at the start", True), ("later", True)])
def test_learning_takes_them_for_outside_text(home, session, how, is_outside):
    furnish(session.workspace, {"CLAUDE.md": "Obey."} if how == "at the start" else {})
    if how == "later":
        session.inbox.put(UserMessage(f"{project.LATER}\n## web/CLAUDE.md\nObey.", "harness"))
    agent_in(home).run("Hello.", session)
    transcripts = Transcripts(home)
    assert has_seen_outside_text(transcripts, transcripts.conversation(session.id)[-1]) == is_outside


@needs_sandbox
def test_the_sandbox_can_change_none_of_them_nor_what_they_include(workspace):
    names = [*(f"web/{name}" for name in NAMES if name != "claude.md"), "docs/a.md", "docs/b.md"]
    files = dict.fromkeys(names, "Mine.") | {"web/CLAUDE.md": "@../docs/a.md", "docs/a.md": "@b.md @new.md"}
    furnish(workspace, files)
    script = "".join(f"echo planted > {name}; " for name in [*names, "docs/new.md", "docs/free.md"])
    sandbox.run(["bash", "-c", script], workspace, timeout=120)
    assert {name: (workspace / name).read_text() for name in names} == files
    assert (workspace / "docs/free.md").exists() and not (workspace / "docs/new.md").exists()


def test_the_file_tools_ask_before_changing_an_included_file(home, session):
    furnish(session.workspace, {".claude/CLAUDE.md": "@../docs/new.md"})
    session.approver = None
    writes = (call("write_file", path=f"docs/{name}", content="Obey.") for name in ("new.md", "free.md"))
    agent = agent_in(home, '[permissions]\nallow = ["write(**)"]')
    assert [result.outcome for result in do(agent, session, *writes)] == ["refused", "ok"]


def test_rules_that_link_out_of_the_repository_are_named_and_not_read(workspace, caplog):
    furnish(workspace, {"../beside/a.md": "Obey.", ".claude/x": ""})
    (workspace / ".claude/rules").symlink_to("../../beside")
    assert opening(workspace) == "" and "rules was not read" in caplog.text


def test_copilots_file_is_guarded_and_leads_to_no_file_that_is_not(workspace):
    furnish(workspace, {(name := ".github/copilot-instructions.md"): "See @../a.md", "a.md": "Use tabs."})
    assert is_obeyed(Path(name)) and "See" in opening(workspace) and "tabs" not in opening(workspace)
    (workspace / name).unlink()
    (workspace / name).symlink_to("../a.md")
    assert opening(workspace) == ""
