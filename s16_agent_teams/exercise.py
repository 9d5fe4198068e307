"""Exercises for chapter 16. Write the two functions, then run this file. It says what is still wrong."""

import sys
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import llm
import terminal
from llm import Call
from s01_agent_loop.agent_loop import Agent, Session
from s16_agent_teams import agent_teams, stand_in
from s16_agent_teams.agent_teams import Role, Subagent, run_subagent


def new_subagent(agent: Agent, parent: Session, role: Role) -> Subagent:
    """An empty conversation with its own id, the purpose "subagent", and no more rights than `parent`.

    `parent` may itself be a `Subagent`. You may use `agent_teams.may_use` and `agent_teams.SUBAGENT_PROMPT`.
    """
    raise NotImplementedError("new_subagent")


def full_report(subagent: Subagent, answer: str) -> str:
    """The answer, followed by the tool's name and the error for each call of the subagent that failed.

    Leave out the results of calls that succeeded. `subagent.messages` has the calls and their results.
    """
    raise NotImplementedError("full_report")


def write_new_subagent(stage: terminal.Stage) -> Iterator[str]:
    """Create the subagent"""

    def model(request: llm.Request) -> llm.Line:
        """At each level it calls one tool: the first that the message names."""
        said, results = llm.this_turn(request)
        if request.form or results:
            return stand_in.reply(request) if request.form else results[-1].text
        requests.append(request)
        first, _, rest = said.partition(" ")
        if first == "write_file":
            return Call(first, {"path": rest, "content": "written"})
        return Call("delegate", {"goals": [rest], "role": first})

    requests: list[llm.Request] = []
    stage.model = llm.stand_in(model)
    with patch.object(agent_teams, "new_subagent", new_subagent), stage.start(agent_teams.build) as agent:
        read_only = stage.session(agent)
        read_only.tools = tuple(spec for spec in read_only.tools if spec.name != "write_file")
        cases = [
            ("leaf", stage.session(agent), True, "the user approved it"),
            ("orchestrator leaf", stage.session(agent), True, "an orchestrator may delegate"),
            ("leaf", agent.new_session(stage.workspace), False, "the user said no"),
            ("leaf", read_only, False, "the parent has no write_file"),
            ("leaf leaf", stage.session(agent), False, "a leaf may not delegate"),
            ("orchestrator orchestrator leaf", stage.session(agent), False, "depth 3 is too deep"),
        ]
        for number, (roles, session, expected, why) in enumerate(cases):
            stage.say(agent, f"{roles} write_file {number}.txt", session)
            if (stage.workspace / f"{number}.txt").exists() != expected:
                yield f"With the roles '{roles}' the file was {'not ' * expected}written, but {why}."
    if any(len(request.messages) > 1 for request in requests):
        yield "A subagent started with messages from another conversation. Give it a new id and a new list."


def mend_the_report(stage: terminal.Stage) -> Iterator[str]:
    """Fix the problem: a false report is believed"""

    def run_and_report(agent: Agent, subagent: Subagent, goal: str) -> str:
        return full_report(subagent, run_subagent(agent, subagent, goal))

    agent_teams.prepare(stage.home, stage.workspace)
    with patch.object(agent_teams, "run_subagent", run_and_report), stage.start(agent_teams.build) as agent:
        answer = stage.say(agent, "Have a subagent write ok to a.txt.", agent.new_session(stage.workspace))
        if "write_file" not in answer or "did not approve" not in answer:
            yield f"The subagent's write_file was refused, but the parent was told: {answer!r}"
        answer = stage.say(agent, "Have a subagent count the errors in api.log.")
        if "6 errors" not in answer or "INFO" in answer:
            yield f"The parent needs the answer, and not the log. It was told: {answer[:80]!r}"


TASKS = [write_new_subagent, mend_the_report]

if __name__ == "__main__":
    terminal.grade(TASKS, stand_in.reply)
