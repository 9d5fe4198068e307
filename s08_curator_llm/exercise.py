"""Exercises for chapter 8. Write the two functions, then run this file. It says what is still wrong."""

import sys
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import llm
import terminal
from s01_agent_loop.agent_loop import Agent, Session
from s03_skills.skills import Method, Skill, library
from s05_skill_lifecycle.skill_lifecycle import seed
from s08_curator_llm import curator_llm, stand_in


def objection(merged: Method, group: list[Skill]) -> str:
    """Why `merged` must not replace the skills in `group`, or "" if it may.

    Its steps must hold every command of the group, and no other. `skills.commands_of` gives a skill's
    commands. A step whose command is "" has none.
    """
    raise NotImplementedError("objection")


def was_rolled_back(agent: Agent, group: list[Skill]) -> bool:
    """Whether the journal shows that a merge of these skills was undone.

    Use `background_review.entries`. An undo has the summary "Undid entry N.", and the `after` of a merge
    has the key "skills/NAME/SKILL.md" for each of its skills.
    """
    raise NotImplementedError("was_rolled_back")


CHECK, UPLOAD = "sh check.sh --all", "sh upload.sh"
# The commands that a model writes into the merged skill, whether to accept it, and why.
MERGES = [
    ([UPLOAD], False, "it loses the check"),
    (["sh check.sh", UPLOAD], False, "it loses the option --all"),
    ([CHECK, UPLOAD, "make clean"], False, "it adds a command that neither skill had"),
    ([CHECK, "", UPLOAD], True, "it has both commands, and a step with none"),
]


def write_the_check(stage: terminal.Stage) -> Iterator[str]:
    """Write the check"""

    def merger(request: llm.Request) -> llm.Line:
        steps = [{"text": "Do this.", "command": command} for command in commands]
        merged = {"description": "Use for the site.", "steps": steps}
        return merged if request.purpose == "skill_merge" else stand_in.reply(request)

    stage.model = llm.stand_in(merger)
    with patch.object(curator_llm, "objection", objection), stage.start(curator_llm.build) as agent:
        seed(agent, "deploy-site", "deploy the site", UPLOAD)
        seed(agent, "release-site", "release the site", CHECK, UPLOAD)
        for commands, accept, why in MERGES:
            stage.say(agent, "/curator merge")
            if ("release-site" not in library(agent)) != accept:
                yield f"A merge with {commands} was {'refused' if accept else 'accepted'}, but {why}."
            stage.say(agent, "/curator rollback")


def mend_the_repeated_merge(stage: terminal.Stage) -> Iterator[str]:
    """Fix the problem: a merge that you rolled back is made again"""
    find_groups = curator_llm.find_groups

    def new_groups(agent: Agent, session: Session) -> list[list[Skill]]:
        return [group for group in find_groups(agent, session) if not was_rolled_back(agent, group)]

    curator_llm.prepare(stage.home, stage.workspace)
    with patch.object(curator_llm, "find_groups", new_groups), stage.start(curator_llm.build) as agent:
        if "Merged release-site" not in stage.say(agent, "/curator merge"):
            yield "The first merge was not made, although nothing had been rolled back."
        stage.say(agent, "/curator rollback")
        seed(agent, "total-orders", "total the orders", "wc -l orders.csv")
        stage.say(agent, "/curator merge")
        if "release-site" not in library(agent):
            yield "The merge that you rolled back was made again."
        if "total-orders" in library(agent):
            yield "The rollback also stopped a merge of other skills."


TASKS = [write_the_check, mend_the_repeated_merge]

if __name__ == "__main__":
    terminal.grade(TASKS, stand_in.reply)
