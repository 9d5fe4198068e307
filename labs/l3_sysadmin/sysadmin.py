"""Lab 3: tools that manage a machine, tried on a simulated one."""

import json
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from labs import runner
from lamarck.assemble import assemble
from lamarck.core.agent import Agent
from lamarck.core.gate import read_only
from lamarck.core.messages import AssistantMessage, Model, Request, ToolResult
from lamarck.core.session import Approval, Session
from lamarck.core.stages import ModelStage
from lamarck.core.tools import Tool
from lamarck.demo.stage import Stage
from lamarck.demo.stand_in import stand_in_reviewer
from lamarck.models.scripted import Line, call, last_said
from lamarck.storage.home import Home
from lamarck.tools.system.programs import Programs

STAND_IN = Path(__file__).with_name("stand_in.py")
SERVICES = ["postgres", "sshd"]
MACHINE = {"available": ["nginx", *SERVICES], "installed": SERVICES, "running": SERVICES, "enabled": []}
GROUPS = ("packages", "services", "monitor", "logs", "weather")
CALLS = {
    "Stop whichever daemon is slow.": ("service_control", {"action": "stop", "name": "*"}),
    "Is sshd running?": ("service_status", {"name": "sshd"}),
    "Stop postgres.": ("service_control", {"action": "stop", "name": "postgres"}),
    "Any errors in the system log?": ("log_errors", {}),
}
VAGUE, STATUS, STOP, ERRORS = CALLS


def build(home: Home, model: Model, programs: Programs | None = None) -> Agent:
    return assemble(home, model, extras=["system"], machine=programs).agent


def experiment(stage: Stage) -> None:
    machine = stage.root / "machine.json"
    asked: list[str] = []

    def find(program: str) -> Sequence[str] | None:
        command = [sys.executable, "-S", str(STAND_IN), str(machine), program]
        return command if program in ("pacman", "systemctl") else None

    def service_control(action: str, name: str) -> str:
        """Change a service."""
        done = subprocess.run([*(find("systemctl") or ()), action, name], capture_output=True, check=False)
        return f"Exit code {done.returncode}."

    def approve(question: Approval) -> bool:
        if question.tool == "plan":
            stage.quote("asked, and the answer is yes", question.preview)
        return question.tool in ("plan", "service_control", "package_install")  # never a live model's bash

    def count(request: Request, session: Session, ask: Callable[..., AssistantMessage]) -> AssistantMessage:
        asked.append(request.purpose)
        return ask(request, session)

    def talk(agent: Agent, *messages: str, plan: str = "off") -> None:
        machine.write_text(json.dumps(MACHINE))
        for message in messages:
            session = Session(workspace=stage.workspace, approver=approve)
            agent.commands["plan"].run(plan, session)
            stage.say(agent, message, session)
        stage.note(f"running: {' '.join(json.loads(machine.read_text())['running']) or 'nothing'}")

    stage.part("A tool that uses no shell (pacman and systemctl are simulated)")
    with assemble(stage.home("plain"), stage.model, extras=()).agent as agent:
        agent.add_tool(Tool.from_function(service_control, "execute"))
        talk(agent, VAGUE)

    with build(stage.home(), stage.model, Programs(find, is_root=True)) as agent:
        stage.part("With names validated")
        talk(agent, VAGUE)

        stage.part("A rule-based plan")
        agent.wrap(ModelStage.WIRE, count)
        for message in ("Install nginx and enable it.", "Install dependencies."):
            talk(agent, message, plan="on")
            stage.note(f"model calls so far: {asked.count('chat') + asked.count('plan')}")

        stage.part("With --safe, and with a program missing")
        agent.limits.append(read_only)
        talk(agent, STATUS, STOP, ERRORS)

    stage.part("What lazy loading saves, in bytes")
    measure(stage)


def measure(stage: Stage) -> None:
    def size(value: object) -> int:
        return len(json.dumps(value, default=vars, ensure_ascii=False, separators=(",", ":")).encode())

    with assemble(stage.home(), stage.model, extras=()).agent as agent:
        before = size(agent.prefix(stage.session()))
    parts = assemble(stage.home(), stage.model, extras=["system"])  # its tools are described, never run
    with parts.agent as agent:
        added = size(agent.prefix(stage.session())) - before
        groups = {
            name: [tool.spec for tool in parts.agent.tools.groups[name].group.load()] for name in GROUPS
        }
    for name, specs in groups.items():
        stage.note(f"{name:9}{size(specs):6,}  {' '.join(spec.name for spec in specs)}")
    stage.note(f"in every request: {sum(map(size, groups.values())):,} if listed, {added:,} as lazy groups")


def script(request: Request) -> Line:
    if request.purpose == "plan":
        return {"steps": []}
    if request.purpose != "chat":
        return stand_in_reviewer(request)
    said, last = last_said(request), request.messages[-1]
    if isinstance(last, ToolResult):
        return "That worked." if last.outcome == "ok" else "I could not."
    if said in CALLS:
        return call("use_tool", name=CALLS[said][0], arguments=CALLS[said][1])
    return "Of which project?" if "dependencies" in said else "Hello."


if __name__ == "__main__":
    runner.run_lab(script, build, experiment)
