"""Exercises for chapter 22. Write the two functions, then run this file. It says what is still wrong."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import llm
import terminal
from llm import Call
from s01_agent_loop.agent_loop import Agent, Session
from s22_planning import planning, stand_in
from s22_planning.planning import TASK, Step

first_do_step = planning.do_step
ORIGINALS = ["notes.txt", "photos.txt"]


def plan(agent: Agent, drafting: list[Path], task: str, session: Session) -> str:
    """Run the task as a human message, get a `Plan` from the outline, ask, and carry the plan out.

    Only reads are allowed while `session.workspace` is in `drafting`. Get the plan with
    `background_review.fill`, with the purpose "plan" and the text "Task: ...", a new line, "Outline: ...".
    Start your question with "Run this plan?". `planning` has `LOOK`, `PLAN_PROMPT`, `as_text`, `carry_out`.
    """
    raise NotImplementedError("plan")


def do_step(agent: Agent, session: Session, number: int, step: Step) -> str:
    """What went wrong, or "". `first_do_step` is the chapter's version.

    Tell the model, through `session.inbox`, to mark a step in words with the `todo` tool when it is done.
    If it has not done so, the step has failed. `planning.load` reads the list.
    """
    raise NotImplementedError("do_step")


def write_plan_mode(stage: terminal.Stage) -> Iterator[str]:
    """Write plan mode"""
    with patch.object(planning, "plan", plan):
        if (files := planning.back_up(stage, planning.build, f"/plan {TASK}", yes=False)) != ORIGINALS:
            yield f"You said no, and the files are now {files}."
        if "$ cp notes.txt notes.bak" not in "\n".join(stage.printed):
            yield "You were not shown the plan's commands."
        if (files := planning.back_up(stage, planning.build, f"/plan {TASK}")) != ["notes.bak", *ORIGINALS]:
            yield f"You said yes, so the first steps should have run. The files are {files}."

        def is_down(request: llm.Request) -> llm.Line:
            raise llm.ModelError("The server is down.", 503)

        with stage.start(planning.build) as agent:
            agent.model = llm.stand_in(is_down)
            with suppress(llm.ModelError):
                stage.say(agent, f"/plan {TASK}")
            agent.model = stage.model
            stage.say(agent, "Write hello.py, which prints hello.")
        if not (stage.workspace / "hello.py").exists():
            yield "The model failed during a draft, and now nothing can change the workspace."


def mend_the_abandoned_step(stage: terminal.Stage) -> Iterator[str]:
    """Fix the problem: a step that the model gives up on counts as done"""

    def script(request: llm.Request) -> llm.Line:
        if request.purpose == "plan":
            steps = [("Start", "touch started"), ("Copy the files", ""), ("Delete them", "touch deleted")]
            return {"steps": [{"text": text, "command": command} for text, command in steps]}
        if request.form:
            return {"lessons": []}
        is_step_2 = "Do step 2" in llm.whole_text(request) and request.messages[-1].role != "tool"
        return Call("todo", {"done": [2]}) if is_step_2 and succeeds else "I can do no more."

    stage.model = llm.stand_in(script)
    with patch.object(planning, "do_step", do_step), stage.start(planning.build) as agent:
        for succeeds in (False, True):
            summary = stage.say(agent, "/plan Move the files.")
            if (stage.workspace / "deleted").exists() != succeeds:
                yield f"The model {'finished' if succeeds else 'gave up on'} step 2, and:\n{summary}"


TASKS = [write_plan_mode, mend_the_abandoned_step]

if __name__ == "__main__":
    terminal.grade(TASKS, stand_in.reply)
