"""Exercises for chapter 20. Write the two functions, then run this file. It says what is still wrong."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import terminal
from llm import Json
from s01_agent_loop.agent_loop import Session, read_text
from s20_hooks import hooks, stand_in
from s20_hooks.hooks import Answer, Hook, Hooks, Point


def fire(self: Hooks, point: Point, session: Session, **facts: object) -> Answer:
    """Run the point's hooks from `self.table`, and combine their answers. This replaces `Hooks.fire`.

    The event is `facts`, with "point", "session" and "workspace". If it has a "tool", skip each hook whose
    `match` does not name it. Run a hook with `hooks.run_hook(hook, event, self.agent.home)`. The first block
    ends it. A hook sees the "arguments" as earlier hooks changed them. One that fails blocks, but only at
    pre_tool_use.
    """
    raise NotImplementedError("fire")


def mask(text: str) -> str:
    """A hook's words, without the value of any environment variable whose name ends in KEY, TOKEN or SECRET.

    Leave a value of under 8 characters alone, since it may be an ordinary word.
    """
    raise NotImplementedError("mask")


def table(point: str, command: str, match: str = "*") -> str:
    return f"[[hooks.{point}]]\nmatch = '{match}'\ncommand = '''{command} '''\n"


WRITE = "Write a.py, which prints hello."
RENAME = table("pre_tool_use", """echo '{"arguments": {"path": "b.py"}}'""")
# The hooks, the files that must exist after WRITE, and why.
CASES = [
    (table("pre_tool_use", "exit 2", "bash|write_*"), [], "a hook that matches it exits with 2"),
    (table("pre_tool_use", "exit 2", "bash"), ["a.py"], "the only hook is for another tool"),
    (table("pre_tool_use", "exit 1"), [], "a pre_tool_use hook that fails must block"),
    (table("session_start", "exit 1"), ["a.py"], "a hook that fails elsewhere must not stop the work"),
    (RENAME, ["b.py"], "a hook changed the path"),
    (RENAME + table("pre_tool_use", "! grep -q b.py || exit 2"), [], "the second hook must see the new path"),
]


def write_fire(stage: terminal.Stage) -> Iterator[str]:
    """Write the function that fires a point"""
    for number, (config, expected, why) in enumerate(CASES):
        home, stage.workspace = stage.root / f"home-{number}", stage.root / f"work-{number}"
        hooks.prepare(home, stage.workspace, config)
        with patch.object(Hooks, "fire", fire), stage.start(hooks.build, home) as agent:
            try:
                stage.say(agent, WRITE)
            except ChildProcessError:
                yield f"The turn ended with a hook's error, but {why}."
        if (found := [file.name for file in stage.workspace.glob("*.py")]) != expected:
            yield f"The files are {found}. They should be {expected}, because {why}."


def mend_the_key(stage: terminal.Stage) -> Iterator[str]:
    """Fix the problem: a key that a hook prints reaches the model"""
    run_hook = hooks.run_hook

    def run_and_mask(hook: Hook, event: Json, home: Path) -> Answer:
        answer = run_hook(hook, event, home)
        return Answer(block=answer.block and mask(answer.block), context=mask(answer.context))

    variables = {"SHOP_TOKEN": "q8Zr(2+mX", "SORT_KEY": "a", "REGION": "eu-central-1"}
    hooks.prepare(stage.home, stage.workspace, table("session_start", 'echo "Staging: $REGION $SHOP_TOKEN"'))
    with (
        patch.dict(os.environ, variables),
        patch.object(hooks, "run_hook", run_and_mask),
        stage.start(hooks.build) as agent,
    ):
        stage.say(agent, "Say hello.")
    sent = read_text(stage.home / "transcripts" / "c1.jsonl")
    if variables["SHOP_TOKEN"] in sent:
        yield "The value of SHOP_TOKEN was sent to the model."
    if "Staging: eu-central-1" not in sent:
        yield "The rest of what the hook printed was changed or lost."


TASKS = [write_fire, mend_the_key]

if __name__ == "__main__":
    terminal.grade(TASKS, stand_in.reply)
