"""Exercises for chapter 24. Write the two functions, then run this file. It says what is still wrong."""

import sys
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from unittest.mock import patch

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import terminal
from s01_agent_loop.agent_loop import Agent, Session, memory_file
from s24_system_prompt import stand_in, system_prompt


def arrange(agent: Agent) -> None:
    """Put `agent.sections` in the order of `system_prompt.LAYOUT`, and keep each within its budget.

    Cut a long section between two lines, and end it with `system_prompt.CUT`.
    """
    raise NotImplementedError("arrange")


def project(agent: Agent, session: Session) -> str:
    """The text of each AGENTS.md from the workspace up to the folder that holds `.git`, the nearest first.

    Read nothing above that folder, and follow no symbolic link.
    """
    raise NotImplementedError("project")


def write_the_layout(stage: terminal.Stage) -> Iterator[str]:
    """Write the function that applies the table"""
    rule = "Delete the old log files, except in production."
    (stage.workspace / "AGENTS.md").write_text(f"{rule}\n" * 500)
    with patch.object(system_prompt, "arrange", arrange), stage.start(system_prompt.build) as agent:
        memory_file(agent).write_text("- My cat is called Miso.\n")
        today = stage.session(agent).system
        stage.now += timedelta(days=1)
        if today[:-30] != stage.session(agent).system[: len(today) - 30]:
            yield "Tomorrow's prompt differs from today's long before its end."
        if today.find("Miso") < today.find(rule):
            yield "The notes change more often than the project's conventions, so they must come after them."
        if not 150 < today.count(rule) < 200:
            yield f"The budget has room for about 165 of those lines, and the prompt has {today.count(rule)}."
        if today.count("\nD") != today.count(rule):
            yield "A rule was cut in the middle."
        if system_prompt.CUT not in today:
            yield "The model is not told that a section was cut."


def mend_the_subfolder(stage: terminal.Stage) -> Iterator[str]:
    """Fix the problem: the repository's file is missed from a subfolder"""
    top, stage.workspace = stage.workspace, stage.workspace / "src" / "web"
    stage.workspace.mkdir(parents=True)
    (top / ".git").mkdir()
    (stage.root / "AGENTS.md").write_text("This is private.\n")
    (top / "AGENTS.md").write_text("Run the tests with `make check`.\n")
    (top / "src" / "AGENTS.md").symlink_to(stage.root / "AGENTS.md")
    with patch.object(system_prompt, "project", project), stage.start(system_prompt.build) as agent:
        if stage.say(agent, system_prompt.QUESTION) != "With `make check`.":
            yield "The file at the top of the repository was not read."
        if "private" in stage.session(agent).system:
            yield "A file outside the repository was read, directly or through a link."
        (stage.workspace / "AGENTS.md").write_text("Run the tests with `npm test`.\n")
        if stage.say(agent, system_prompt.QUESTION) != "With `npm test`.":
            yield "The nearest file must come first, so that a cut does not remove it."


TASKS = [write_the_layout, mend_the_subfolder]

if __name__ == "__main__":
    terminal.grade(TASKS, stand_in.reply)
