"""Exercises for chapter 7. Write the two functions, then run this file. It says what is still wrong."""

import sys
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from unittest.mock import patch

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import terminal
from s01_agent_loop.agent_loop import Agent
from s03_skills.skills import Skill, library
from s05_skill_lifecycle.skill_lifecycle import archived, seed, usage
from s07_curator_state import curator_state, stand_in
from s07_curator_state.curator_state import Action


def decide(agent: Agent, skill: Skill) -> tuple[Action, str]:
    """Return "keep", "stale" or "archive", and a reason.

    Use `curator_state.protection` and `curator_state.unused_days`. Keep a skill that is already stale until
    it is time to archive it, so that a run does not report the same change twice.
    """
    raise NotImplementedError("decide")


def protection(agent: Agent, skill: Skill) -> str:
    """What `old_protection` says; or else a reason, if the body of another skill names this one."""
    raise NotImplementedError("protection")


old_protection = curator_state.protection


def write_the_rule(stage: terminal.Stage) -> Iterator[str]:
    """Write the rule"""
    first_day = stage.now
    curator_state.fill_library(stage.home, stage.workspace, first_day)
    with patch.object(curator_state, "decide", decide), stage.start(curator_state.build) as agent:
        for day, expected in [(29, "keep"), (30, "stale"), (89, "keep"), (90, "archive")]:
            stage.now = first_day + timedelta(days=day)
            report = stage.say(agent, "/curator run")
            if f"{expected:7} book-venue" not in report:
                yield f"On day {day} the action for book-venue should be {expected!r}."
        for name in ("my-recipes", "restore-backup", "file-vat"):
            if name in archived(agent) or usage(agent, name).stale:
                yield f"{name} is protected, but the curator changed it."


def mend_the_missing_reference(stage: terminal.Stage) -> Iterator[str]:
    """Fix the problem: a skill that another skill needs is archived"""
    with patch.object(curator_state, "protection", protection), stage.start(curator_state.build) as agent:
        for name in ("sign-build", "sign", "old-task", "release"):
            seed(agent, name, name, f"sh {name}.sh")
        with library(agent)["release"].file.open("a") as file:
            file.write("Before a major release, follow the skill sign-build.\n")
        stage.now += timedelta(days=100)
        stage.say(agent, "/curator run")
        if "sign-build" in archived(agent):
            yield "The skill release names sign-build, which was archived."
        if "old-task" not in archived(agent):
            yield "old-task was kept, but only its own text names it."
        if "sign" not in archived(agent):
            yield "sign was kept, but `sign-build` is another name. Use `curator_state.names`."


TASKS = [write_the_rule, mend_the_missing_reference]

if __name__ == "__main__":
    terminal.grade(TASKS, stand_in.reply)
