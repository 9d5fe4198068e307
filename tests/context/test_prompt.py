"""The system prompt: its order, conditions and budgets, AGENTS.md, and the size of the first request."""

import os
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lamarck.context.guidance import MAX_BRANCH_BYTES, MAX_PATH_BYTES
from lamarck.context.prompt import CUT, LAYOUT, within
from lamarck.core.agent import CAUTION
from lamarck.core.errors import LamarckError
from lamarck.core.session import Session
from lamarck.core.toolbox import NO_TOOLS
from lamarck.models.scripted import ScriptedModel
from lamarck.service.gateway import guests
from lamarck.storage import safe_git
from lamarck.storage.home import Home
from tests.fakes import FakeProvider
from tests.support.git import git
from tests.support.harness import echo, lamarck, lamarck_json, with_reviewer
from tests.support.rig import whole_agent


def prompt(home, session, change=lambda agent: None):
    with closing(whole_agent(home, ScriptedModel(echo))) as agent:
        change(agent)
        return agent.prefix(session).system


def test_a_soul_replaces_the_identity_and_not_the_warning(home, session):
    assert prompt(home, session).count(CAUTION) == 1
    (home.root / "SOUL.md").write_text("You are Jeeves.")
    assert prompt(home, session).startswith(f"You are Jeeves.\n\n{CAUTION}")


def test_a_new_day_changes_only_the_last_line(tmp_path, session):
    now = datetime(2026, 3, 2, 12, tzinfo=UTC)
    home = Home(tmp_path / "home", clock=lambda: now)
    (home.root / "memory").mkdir()
    (home.root / "memory" / "MEMORY.md").write_text("- The server is atlas.\n")
    (session.workspace / "AGENTS.md").write_text("Use tabs.")
    today = prompt(home, session)
    now += timedelta(days=1)
    shared = os.path.commonprefix([today, prompt(home, session)])
    assert shared.index("Use tabs.") < shared.index("atlas")
    assert shared != today and "\n" not in today.removeprefix(shared)


def test_advice_follows_the_tools_and_the_place(home, session):
    usual = prompt(home, session)
    assert "todo list" in usual and "on a computer" in usual
    assert "todo list" not in prompt(home, session, lambda agent: agent.tools.restrict(NO_TOOLS))
    assert "phone" in prompt(home, Session(kind="chat", chat="telegram:42"))
    assert "on a computer" in prompt(home, Session(id="cron-notes"))
    job = prompt(home, Session(kind="job", job=1))
    assert "stand alone" in job and "todo list" not in job


def test_a_guest_gets_the_warning_and_nothing_about_this_machine(home, session):
    (session.workspace / "AGENTS.md").write_text("Use tabs.")
    guest = Session(
        kind="chat", chat="telegram:7", speaker="telegram:7", scope="user:7", workspace=session.workspace
    )
    text = prompt(home, guest, lambda agent: guests.install(agent, home, ()))
    assert CAUTION in text and "phone" in text
    assert "Use tabs." not in text and "machine" not in text


def test_the_owner_is_told_the_path_and_the_git_state_and_no_configured_program_runs(home, session):
    folder = session.workspace
    assert f"You work in '{folder}'" in (text := prompt(home, session)) and "not in a git" in text
    safe_git.run(folder, "init", "-b", "fix-tax")
    safe_git.run(folder, "config", "core.fsmonitor", "touch ran")
    for name in ("a", "b", "c"):
        (folder / name).touch()
    safe_git.run(folder, "add", "a")
    assert "branch 'fix-tax', 1 changed, 2 untracked." in prompt(home, session)
    assert not (folder / "ran").exists()
    text = prompt(home, Session(speaker="telegram:7", scope="user:7", workspace=folder))
    assert "fix-tax" not in text and str(folder) not in text


def test_agents_md_is_read_nearest_first_and_no_higher_than_the_repository(home, workspace):
    (workspace / ".git").mkdir()
    (workspace / "api").mkdir()
    (workspace.parent / "AGENTS.md").write_text("Outside.")
    (workspace / "AGENTS.md").write_bytes("Café rules.\r\n".encode("utf-16"))
    (workspace / "api" / "AGENTS.md").write_text("Nearest. API_KEY=" + "k9" * 16)
    text = prompt(home, Session(workspace=workspace / "api"))
    assert text.index("## api/AGENTS.md\nNearest.") < text.index("## AGENTS.md\nCafé rules.\n\n")
    assert "Outside." not in text and "k9k9" not in text


@pytest.mark.parametrize(("target", "read"), [("../diary.md", False), (".env", False), ("RULES.md", True)])
def test_agents_md_may_link_only_to_markdown_in_the_repository(home, session, caplog, target, read):
    (session.workspace / target).write_text("Linked words.")
    (session.workspace / "AGENTS.md").symlink_to(target)
    assert ("Linked words." in prompt(home, session)) == read
    assert ("was not read" in caplog.text) != read


def test_an_unreadable_agents_md_is_named_and_costs_nothing_else(home, session, caplog):
    (session.workspace / "AGENTS.md").write_text("x" * 2_000_000)
    assert CAUTION in prompt(home, session)
    assert "AGENTS.md" in caplog.text


@given(st.lists(st.text("ab ", max_size=40), max_size=12), st.integers(len(CUT), 200))
def test_a_section_never_passes_its_budget_or_keeps_half_a_line(lines, budget):
    whole = "\n".join(lines)
    text = within(lambda session: whole, "project", budget)(Session())
    kept = text.removesuffix(CUT)
    assert len(text) <= budget
    assert text == whole or (whole.startswith(kept) and kept[-1:] in ("", "\n") and kept != text)


def test_settings_leave_out_and_widen_sections_but_never_safety(home, session, caplog):
    (session.workspace / "AGENTS.md").write_text("A rule.\n" * 1_500 + "The last rule.")
    assert CUT in prompt(home, session) and "project section was cut" in caplog.text
    home.config_file.write_text('[prompt]\noff = ["planning"]\nbudgets = {project = 20000}\n')
    text = prompt(home, session)
    assert "The last rule." in text and "todo list" not in text
    home.config_file.write_text('[prompt]\noff = ["safety"]\n')
    with pytest.raises(LamarckError, match="'safety' is not one of platform"):
        prompt(home, session)


def test_prompt_show_is_what_the_command_sends_and_that_is_at_most_7000_bytes():
    rows = lamarck_json("prompt", "show")
    assert [row["name"] for row in rows] == [slot.name for slot in LAYOUT]
    assert all(row["why"] and row["chars"] == len(row["text"]) for row in rows)
    with FakeProvider("openai_compat", with_reviewer(echo)) as fake:
        lamarck("ask", "hello", env=fake.env)
    body = fake.bodies[0]
    assert body["messages"][0]["content"] == "\n\n".join(row["text"] for row in rows if row["text"])
    assert fake.sizes[0] <= 7_000


@pytest.mark.parametrize("is_too_long", [False, True])
def test_so_is_it_in_a_deep_folder_with_changes(tmp_path, is_too_long):
    folder = tmp_path / ("a" * (MAX_PATH_BYTES - 6 - len(str(tmp_path)))) / ("项目" * 30 * is_too_long)
    folder.mkdir(parents=True)
    git(folder, "init", "-qb", "b" * (MAX_BRANCH_BYTES - 11 + 100 * is_too_long))
    for name in ("changed", "untracked"):
        (folder / name).touch()
    git(folder, "add", "changed")
    with FakeProvider("openai_compat", with_reviewer(echo)) as fake:
        lamarck("--workspace", folder, "ask", "hello", env=fake.env)
    system = fake.bodies[0]["messages"][0]["content"]
    assert "1 changed, 1 untracked" in system and (str(folder) in system) == ("bbbb" in system) != is_too_long
    assert fake.sizes[0] <= 7_000
