"""Chapter 20: run the user's own commands at eight points in the agent's work."""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import Literal, get_args

from pydantic import BaseModel, Field, TypeAdapter

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import terminal
from llm import Call, Json, Message, Model, ModelError, Request
from s01_agent_loop.agent_loop import Agent, Session, Tool, read_text
from s09_context_management import context_management
from s15_profiles import profiles
from s20_hooks import stand_in

# --- 1. Read the hooks from the home ---

Point = Literal[
    "session_start",
    "session_end",
    "pre_tool_use",
    "post_tool_use",
    "pre_compact",
    "post_compact",
    "stop",
    "notification",
]


class Hook(BaseModel, extra="forbid"):
    command: str
    match: str = Field("*", pattern=r"^[\w*-]+(\|[\w*-]+)*$")  # tool names, such as "bash|mcp__*"
    timeout: float = Field(30, gt=0, le=600)


def read_hooks(home: Path) -> dict[Point, list[Hook]]:
    try:
        tables = profiles.table(home, "hooks")
        return TypeAdapter(dict[Point, list[Hook]]).validate_python(tables)
    except ValueError as error:
        raise ValueError(f"The hooks in {home / 'config.toml'} cannot be used: {error}") from None


# --- 2. Run one hook ---


class Answer(BaseModel, extra="forbid"):  # there is no "allow", and a misspelt key is an error
    block: str | None = None  # the reason
    arguments: Json = {}
    context: str = ""  # text for the model to read


def run_hook(hook: Hook, event: Json, home: Path) -> Answer:
    """Raises OSError or ValueError if the hook fails."""
    argv, env, pipe = ["bash", "-c", hook.command], os.environ | {"LAMARCK_HOME": str(home)}, subprocess.PIPE
    with subprocess.Popen(
        argv, cwd=event["workspace"], env=env, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
    ) as child:
        try:
            output = child.communicate(json.dumps(event, ensure_ascii=False).encode() + b"\n", hook.timeout)
        except subprocess.TimeoutExpired:
            raise TimeoutError(f"it took over {hook.timeout:g} seconds") from None
        finally:
            if child.returncode is None:
                os.killpg(child.pid, signal.SIGKILL)
    said, complaint = (stream.decode(errors="replace").strip() for stream in output)
    if child.returncode == 2:
        return Answer(block=complaint or said)
    if child.returncode:
        raise ChildProcessError(" ".join([f"exit code {child.returncode}.", *complaint.splitlines()[-1:]]))
    if said.startswith("{") or (said and event["point"] == "pre_tool_use"):  # there, "NO" must not pass
        return Answer.model_validate_json(said)
    return Answer(context=said)


# --- 3. Fire a point ---

MAX_SEND_BACKS = 3


@dataclass
class Hooks:
    agent: Agent
    table: dict[Point, list[Hook]]
    started: dict[str, Session] = field(default_factory=dict)

    def fire(self, point: Point, session: Session, **facts: object) -> Answer:
        """Run the point's hooks in order, until one blocks. Each sees the changes of those before it."""
        event: Json = {"point": point, "session": session.id, "workspace": str(session.workspace), **facts}
        total, tool = Answer(), event.get("tool", "").lower()
        for hook in self.table.get(point, []):
            if tool and not any(fnmatchcase(tool, name) for name in hook.match.lower().split("|")):
                continue
            try:
                answer = run_hook(hook, event, self.agent.home)
            except (OSError, ValueError) as error:
                self.agent.tell(failure := f"A {point} hook failed: {error}")
                answer = Answer(block=failure) if point == "pre_tool_use" else Answer()
            if answer.block is not None:
                return Answer(block=f"Blocked by the user's {point} hook. {answer.block}")
            if point == "pre_tool_use":
                event["arguments"] = event["arguments"] | answer.arguments
                total.arguments |= answer.arguments
            if answer.context:
                total.context += f"[From the user's {point} hook:]\n{answer.context}\n"
        return total


# --- 4. Around a tool call ---


def around_tool(hooks: Hooks, call: Call, session: Session, proceed: Callable[[Call], Message]) -> Message:
    before = hooks.fire("pre_tool_use", session, tool=call.name, arguments=call.arguments)
    if before.block:
        return Message("tool", before.block, call_id=call.id, failed=True)
    if before.arguments:
        call = replace(call, arguments=call.arguments | before.arguments)
        session.inbox.append(f"[A hook changed these arguments of {call.name}: {before.arguments}]")
    result = proceed(call)  # the gate is in here, so it judges the changed call
    facts = {"result": result.text, "outcome": "error" if result.failed else "ok"}
    after = hooks.fire("post_tool_use", session, tool=call.name, arguments=call.arguments, **facts)
    session.inbox.extend(filter(None, [before.context, after.context]))
    return (
        replace(result, text=f"The result is withheld. {after.block}", failed=True) if after.block else result
    )


# --- 5. Around a turn ---


def around_run(hooks: Hooks, message: Message, session: Session, proceed: Callable[[Message], str]) -> str:
    if session.purpose != "chat":
        return proceed(message)
    if session.id not in hooks.started:
        hooks.started[session.id] = session
        if context := hooks.fire("session_start", session).context:
            session.inbox.append(context)
    text, sent_back = proceed(message), 0
    while reason := hooks.fire("stop", session, text=text, sent_back=sent_back).block:
        if sent_back == MAX_SEND_BACKS:
            hooks.agent.tell(f"The turn ends here, after being sent back {sent_back} times. {reason}")
            break
        hooks.agent.tell(f"Sent back to work. {reason}")
        text, sent_back = proceed(Message("harness", f"[You are not finished. {reason}]")), sent_back + 1
    return text


@contextmanager
def end_sessions(hooks: Hooks) -> Iterator[None]:
    try:
        yield
    finally:
        for session in list(hooks.started.values()):
            hooks.fire("session_end", session)


# --- 6. Around a compaction ---


def around_model(
    hooks: Hooks, request: Request, session: Session, proceed: Callable[[Request], Message]
) -> Message:
    if request.purpose != "compact":
        return proceed(request)
    if reason := hooks.fire("pre_compact", session, messages=len(session.messages)).block:
        raise ModelError(reason)
    summary = proceed(request)
    context = hooks.fire("post_compact", session, summary=summary.text).context
    return replace(summary, text=f"{summary.text}\n{context}".strip())


# --- 7. Before a question, and putting it together ---


def install(agent: Agent) -> None:
    hooks, earlier_gate = Hooks(agent, read_hooks(agent.home)), agent.gate

    def gate(tool: Tool, arguments: Json, session: Session) -> None:
        def approve(question: str) -> bool:
            hooks.fire("notification", session, kind="approval", text=question)
            return session.approve(question)

        earlier_gate(tool, arguments, replace(session, approve=approve))

    def listing(argument: str, session: Session) -> str:
        rows = [f"{point} ({h.match}): {h.command}" for point, some in hooks.table.items() for h in some]
        return "\n".join(rows) or f"There are no hooks in {agent.home / 'config.toml'}."

    agent.around_tool.append(partial(around_tool, hooks))
    agent.around_run.append(partial(around_run, hooks))
    agent.around_model.append(partial(around_model, hooks))
    agent.services.append(end_sessions(hooks))
    agent.gate = gate
    agent.commands["hooks"] = listing


def build(home: Path, model: Model) -> Agent:
    agent = context_management.build(home, model)
    install(agent)
    return agent


# --- The experiment ---

TASK = "Add an email column to the users table in db/001.sql."
SUGGESTIONS = ["/hooks", TASK, "Read db/001.sql"]
RELEASED = "CREATE TABLE users (name TEXT);\n"
GUARD = """import json, os, sys

path = json.load(sys.stdin)["arguments"].get("path", "")
if path.endswith(".sql") and os.path.exists(path):
    print("That migration is released. Write a new one.", file=sys.stderr)
    sys.exit(2)
"""
CONFIG = """[[hooks.pre_tool_use]]
match = "write_file|edit_file"
command = 'python3 "$LAMARCK_HOME/guard.py"'

[[hooks.stop]]
command = "if [ -f db/002.sql ] && [ ! -s NEWS ]; then echo 'Add a line to NEWS.' >&2; exit 2; fi"
"""


def prepare(home: Path, workspace: Path, config: str = CONFIG, guard: str = GUARD) -> None:
    for path, text in [
        (home / "config.toml", config),
        (home / "guard.py", guard),
        (workspace / "db/001.sql", RELEASED),
    ]:
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)


def add_a_column(stage: terminal.Stage, name: str, config: str = CONFIG, guard: str = GUARD) -> None:
    stage.workspace = stage.root / f"{name}-work"
    prepare(stage.root / name, stage.workspace, config, guard)
    with stage.start(build, stage.root / name) as agent:
        stage.say(agent, TASK)
    files = sorted(str(p.relative_to(stage.workspace)) for p in stage.workspace.rglob("*") if p.is_file())
    intact = read_text(stage.workspace / "db/001.sql") == RELEASED
    stage.note(f"001.sql is unchanged: {intact}. Files: {' '.join(files)}")


def every_point(stage: terminal.Stage) -> list[Json]:
    stage.workspace = stage.root / "watched-work"
    config = "".join(f"[[hooks.{point}]]\ncommand = 'cat >> events.jsonl'\n" for point in get_args(Point))
    prepare(stage.home, stage.workspace, config)
    with stage.start(build) as agent:
        session = stage.session(agent)
        session.messages = [Message("human", "List the tables."), Message("assistant", "users " * 170)]
        stage.say(agent, TASK, session)
        stage.say(agent, "/compact", session)
    return [json.loads(line) for line in read_text(stage.workspace / "events.jsonl").splitlines()]


def experiment(stage: terminal.Stage) -> None:
    stage.part("With no hooks, and a person who approves the edit")
    add_a_column(stage, "plain", config="")

    stage.part("With two hooks")
    stage.show("config.toml", CONFIG)
    stage.show("guard.py", GUARD)
    add_a_column(stage, "hooked")

    stage.part("The same guard, with an import forgotten")
    add_a_column(stage, "broken", guard=GUARD.replace(" os,", ""))

    stage.part("A stop hook that nothing satisfies")
    prepare(
        stage.root / "strict", stage.workspace, "[[hooks.stop]]\ncommand = 'echo Try again. >&2; exit 2'\n"
    )
    with stage.start(build, stage.root / "strict") as agent:
        stage.say(agent, "Say hello.")

    stage.part("One hook at each of the eight points: cat >> events.jsonl")
    for event in every_point(stage):
        own_fields = [name for name in event if name not in ("point", "session", "workspace")]
        stage.note(f"{event['point']:15}{', '.join(own_fields)}".strip())


if __name__ == "__main__":
    terminal.main(build, experiment, stand_in.reply, SUGGESTIONS, prepare)
