"""Exercises for chapter 6. Write the two functions, then run this file. It says what is still wrong."""

import sys
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import llm
import terminal
from s01_agent_loop.agent_loop import Agent, Session
from s03_skills import skills
from s03_skills.skills import Draft, Event, commands_of, library
from s06_skill_creation import skill_creation, stand_in
from s06_skill_creation.skill_creation import CORRECTION, FETCH, MOVE, converse


def learn(agent: Agent, session: Session, task: list[Event]) -> None:
    """After a turn: change nothing, patch a skill, or create one.

    Get a `Verdict` with `fill(..., JUDGE_PROMPT, text, "skill_judge")`. The text has a line "Skill N. NAME:
    DESCRIPTION" for each skill, and then `skills.as_text(task)`. Act only on a fix, a procedure or a
    correction with no `missing_evidence`. Use `skill_creation.patch`, or else create as chapter 3 does.
    """
    raise NotImplementedError("learn")


def create(agent: Agent, draft: Draft, task: list[Event]) -> None:
    """Call `create_anyway`, unless an archived skill has the same commands as the draft.

    The model may choose another name each time, so compare commands. See `skill_lifecycle.archived`.
    """
    raise NotImplementedError("create")


create_anyway = skills.create
PROCEDURE = "To count lines, run `sort draft.txt`, then `wc -l draft.txt`."


def write_the_decision(stage: terminal.Stage) -> Iterator[str]:
    """Write the decision"""

    def sees_fixes_everywhere(request: llm.Request) -> llm.Line:
        verdict = {"gist": "a fix", "kind": "fix", "skill": 0, "quote": ""}
        return verdict if request.purpose == "skill_judge" else stand_in.reply(request)

    skill_creation.prepare(stage.home, stage.workspace)
    with patch.object(skill_creation, "learn", learn), stage.start(skill_creation.build) as agent:
        converse(stage, agent, FETCH)
        if "fetch-prices" in library(agent):
            yield "The model called it a temporary fault, but it became a skill."
        converse(stage, agent, PROCEDURE)
        if "count-lines" not in library(agent):
            yield "A dictated procedure did not become a skill."
        converse(stage, agent, skills.TASK, CORRECTION)
        if commands_of(library(agent)["build-report"]) != ["sh check.sh", skills.FIXED]:
            yield "The correction did not reach the skill build-report."
        agent.model = llm.stand_in(sees_fixes_everywhere)
        converse(stage, agent, MOVE)
        if "move-draft" in library(agent):
            yield "The model claimed a fix in a turn where nothing failed, and your code believed it."


def mend_the_return(stage: terminal.Stage) -> Iterator[str]:
    """Fix the problem: a skill that you archived is learned again"""
    with patch.object(skills, "create", create), stage.start(skill_creation.build) as agent:
        stage.say(agent, PROCEDURE)
        stage.say(agent, "/skills archive count-lines")
        stage.say(agent, PROCEDURE.replace("count lines", "measure drafts"))
        if library(agent):
            yield f"The archived method came back as {', '.join(library(agent))}."
        stage.say(agent, "To list files, run `pwd`, then `ls`.")
        if "list-files" not in library(agent):
            yield "A method that was never archived was refused."


TASKS = [write_the_decision, mend_the_return]

if __name__ == "__main__":
    terminal.grade(TASKS, stand_in.reply)
