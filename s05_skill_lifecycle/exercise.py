"""Exercises for chapter 5. Write the two functions, then run this file. It says what is still wrong."""

import sys
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import terminal
from s01_agent_loop.agent_loop import Agent, Session, read_text
from s03_skills.skills import Event
from s05_skill_lifecycle import skill_lifecycle, stand_in
from s05_skill_lifecycle.skill_lifecycle import archive_folder, archived, seed


def count_failures(agent: Agent, session: Session, task: list[Event]) -> None:
    """After a turn, count the outcome of each skill that was read, and archive one that keeps failing.

    Look at the last of the skill's own commands in `skills.last_turn(task)`. Exit code 127 adds a failure,
    and any other code resets the count. Two failures archive the skill, unless it has
    `skill_lifecycle.protection`. Change its record with `skill_lifecycle.changing`.
    """
    raise NotImplementedError("count_failures")


def archive(agent: Agent, name: str) -> None:
    """Archive a skill, even if the archive already has one of that name.

    Rename the older one to NAME~2, or NAME~3 if that is taken, and so on. Then call `archive_once`.
    """
    raise NotImplementedError("archive")


archive_once = skill_lifecycle.archive
# A skill, the exit code of its command in each conversation, whether it ends in the archive, and why.
HISTORIES = [
    ("gone", [127, 127], True, "its command was not found twice in a row"),
    ("unlucky", [127, 0, 127], False, "a success came between its two failures"),
    ("tests", [1, 1], False, "exit code 1 is a failing test, which is not the skill's fault"),
    ("pinned", [127, 127], False, "it is pinned"),
]


def write_the_count(stage: terminal.Stage) -> Iterator[str]:
    """Write the count of failures"""
    with (
        patch.object(skill_lifecycle, "count_failures", count_failures),
        stage.start(skill_lifecycle.build) as agent,
    ):
        for name, codes, goes, why in HISTORIES:
            seed(agent, name, name, "sh step.sh")
            stage.say(agent, "/skills pin pinned")
            for code in codes:
                (stage.workspace / "step.sh").write_text(f"exit {code}\n")
                stage.say(agent, name)
            if (name in archived(agent)) != goes:
                yield f"The skill {name} was {'kept' if goes else 'archived'}, but {why}."
    yield from (line.strip() for line in stage.printed if "work on skills failed" in line)


def mend_the_second_archive(stage: terminal.Stage) -> Iterator[str]:
    """Fix the problem: a name can be archived only once"""
    versions = ["echo first", "echo second", "echo third"]
    with patch.object(skill_lifecycle, "archive", archive), stage.start(skill_lifecycle.build) as agent:
        for command in versions:
            seed(agent, "deploy", "deploy", command)
            try:
                stage.say(agent, "/skills archive deploy")
            except (OSError, ValueError) as error:
                yield f"The version with `{command}` was not archived: {error}"
                return
        kept = "".join(map(read_text, archive_folder(agent).glob("*/SKILL.md")))
        yield from (f"The version with `{command}` was lost." for command in versions if command not in kept)
        stage.say(agent, "/skills restore deploy")
        if stage.say(agent, "Deploy.") != "Done: third":
            yield "A restore did not bring back the newest version."


TASKS = [write_the_count, mend_the_second_archive]

if __name__ == "__main__":
    terminal.grade(TASKS, stand_in.reply)
