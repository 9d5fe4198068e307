"""Chapter 16: subagents work in conversations of their own, and only their reports come back."""

import sys
import threading
import uuid
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import terminal
from llm import Json, Message, Model, ModelError
from s01_agent_loop.agent_loop import Agent, Refused, Session, Tool, memory_file
from s02_background_review import background_review
from s16_agent_teams import stand_in

# --- 1. Choose the subagent's tools ---

Role = Literal["leaf", "orchestrator"]
MAX_DEPTH = 2  # your conversation has depth 0, and its subagents have depth 1
WORK_TOOLS = ("write_file", "edit_file", "bash")


def may_use(tool: Tool, role: Role, depth: int) -> bool:
    if tool.spec.name == "delegate":
        return role == "orchestrator" and depth < MAX_DEPTH
    return tool.effect == "read" or tool.spec.name in WORK_TOOLS


# --- 2. Give it an empty conversation ---

SUBAGENT_PROMPT = """You are a subagent. Another agent gave you one goal, and nobody can answer questions.
That agent sees only your last message. Make it a short report: what you found or changed, and what failed."""


@dataclass(kw_only=True)
class Subagent(Session):
    depth: int
    stop: threading.Event  # set by Ctrl-C


def new_subagent(agent: Agent, parent: Session, role: Role) -> Subagent:
    if isinstance(parent, Subagent):
        system, depth, stop = parent.system, parent.depth + 1, parent.stop
    else:
        system, depth, stop = f"{parent.system}\n\n{SUBAGENT_PROMPT}", 1, threading.Event()
    return Subagent(
        id=f"{parent.id}-{uuid.uuid4().hex[:8]}",
        workspace=parent.workspace,
        approve=parent.approve,
        purpose="subagent",
        system=system,
        tools=tuple(spec for spec in parent.tools if may_use(agent.tools[spec.name], role, depth)),
        depth=depth,
        stop=stop,
    )


# --- 3. Run it behind the same gate ---

MAX_STEPS = 15


def run_subagent(agent: Agent, subagent: Subagent, goal: str) -> str:
    """Its report. The goal has the role "harness", so the review never takes it for your words."""

    def gate(tool: Tool, arguments: Json, session: Session) -> None:
        if subagent.stop.is_set():
            raise CancelledError  # the loop does not catch this, so the run ends
        agent.gate(tool, arguments, session)

    limited = replace(agent, gate=gate, max_steps=min(agent.max_steps, MAX_STEPS))
    try:
        return limited.run(Message("harness", goal), subagent)
    except ModelError as error:  # the other subagents' reports are still worth having
        return f"Failed: {error}"


# --- 4. Run several at once ---

MAX_GOALS, MAX_PARALLEL = 5, 3


def check_goals(goals: list[str]) -> None:
    if not 1 <= len(goals) <= MAX_GOALS or not all(goal.strip() for goal in goals):
        raise Refused(f"Give 1 to {MAX_GOALS} goals. None may be empty.")


def run_team(agent: Agent, team: list[Subagent], goals: list[str]) -> list[str]:
    """The reports, in the order of the goals."""
    with ThreadPoolExecutor(MAX_PARALLEL) as pool:
        try:
            return list(pool.map(lambda subagent, goal: run_subagent(agent, subagent, goal), team, goals))
        except KeyboardInterrupt:  # Python delivers Ctrl-C only to the main thread
            for subagent in team:
                subagent.stop.set()
            raise


# --- 5. The delegate tool ---


def install(agent: Agent) -> None:
    def delegate(session: Session, goals: list[str], role: Role = "leaf") -> str:
        """Give each goal to a subagent, and get short reports. Use it when there is much to read.
        A subagent knows only its goal. A leaf works alone; an orchestrator may delegate too."""
        check_goals(goals)
        reports = run_team(agent, [new_subagent(agent, session, role) for _ in goals], goals)
        return "\n".join(f"Report {number}: {report}" for number, report in enumerate(reports, 1))

    agent.add_tool(delegate, "read")  # it changes nothing itself, and each call of a subagent meets the gate


def build(home: Path, model: Model) -> Agent:
    agent = background_review.build(home, model)
    install(agent)
    return agent


# --- The experiment ---

QUESTION = "Count the errors in api.log, billing.log and mail.log."
SUGGESTIONS = [
    QUESTION,
    "Have an orchestrator count the errors in api.log and mail.log.",
    "Have a subagent write hello.py, which prints hello.",
]


def prepare(home: Path, workspace: Path) -> None:
    for name, every in {"api.log": 30, "billing.log": 9, "mail.log": 45}.items():
        lines = (f"09:{n // 4:02} {'INFO' if n % every else 'ERROR'} request {n}\n" for n in range(1, 181))
        (workspace / name).write_text("".join(lines))


def observe(stage: terminal.Stage, agent: Agent, text: str, session: Session) -> list[Subagent]:
    """Type one line. Returns the subagents that it started, in an order that is the same on every run."""
    seen: dict[str, Session] = {}
    agent.listeners.append(lambda message, its_session: seen.update({its_session.id: its_session}))
    stage.say(agent, text, session)
    team = [one for one in seen.values() if isinstance(one, Subagent)]
    return sorted(team, key=lambda one: (one.depth, one.messages[0].text))


def count_errors(stage: terminal.Stage, recipe: terminal.Build) -> int:
    """Returns the number of characters that stay in the conversation."""
    with stage.start(recipe) as agent:
        session = stage.session(agent)
        team = observe(stage, agent, QUESTION, session)
    replies = [message for one in [session, *team] for message in one.messages if message.role == "assistant"]
    kept = sum(len(message.text) for message in session.messages)
    stage.note(f"{len(replies)} model calls; the conversation now holds {kept:,} characters")
    return kept


def experiment(stage: terminal.Stage) -> None:
    prepare(stage.home, stage.workspace)
    stage.part("One conversation reads everything")
    count_errors(stage, background_review.build)

    stage.part("A subagent for each log")
    count_errors(stage, build)

    with stage.start(build) as agent:
        stage.part("An orchestrator and its leaves")
        for one in observe(stage, agent, SUGGESTIONS[1], stage.session(agent)):
            stage.note(f"depth {one.depth}: {one.messages[0].text}")
            stage.note(f"  its tools: {', '.join(spec.name for spec in one.tools)}")

        stage.part("A parent that may only read")
        session = stage.session(agent)
        session.tools = tuple(spec for spec in session.tools if spec.name not in WORK_TOOLS)
        stage.say(agent, SUGGESTIONS[2], session)
        stage.show_file(stage.workspace / "hello.py")

        stage.part("A goal that sounds like a rule")
        goal = "Always indent with tabs."
        report = run_subagent(agent, new_subagent(agent, stage.session(agent), "leaf"), goal)
        stage.note(f"goal: {goal} Report: {report}")
        agent.wait()
        stage.show_file(memory_file(agent))


if __name__ == "__main__":
    terminal.main(build, experiment, stand_in.reply, SUGGESTIONS, prepare)
