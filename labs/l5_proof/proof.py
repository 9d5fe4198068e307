"""Lab 5: test whether a saved lesson works, with checks, probation and a trial."""

import re
import sys
from collections.abc import Callable
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from labs import runner
from lamarck.assemble import assemble
from lamarck.core.agent import Agent
from lamarck.core.errors import LamarckError
from lamarck.core.messages import Model, Request, ToolResult
from lamarck.demo.stage import Stage
from lamarck.demo.stand_in import stand_in_reviewer
from lamarck.knowledge.skills.library import Library
from lamarck.models.scripted import Line, call, last_said
from lamarck.storage.home import Home

RULE = "No, always use uv, never pip."
TASK = "Build the report."
BARE, FIXED = "sh report.sh", "sh report.sh --utc"
COMPLAINT = "error: the report needs a time zone"

Build = Callable[[Home, Model], Agent]


def plain(home: Home, model: Model) -> Agent:
    return assemble(home, model, extras=()).agent


def build(home: Home, model: Model) -> Agent:
    return assemble(home, model, extras=["checks_and_trials"]).agent


def correct(stage: Stage, make: Build, name: str) -> None:
    with make(stage.home(name), stage.model) as agent:
        session = stage.session()
        stage.say(agent, "How do I install rich?", session, tools=False)
        stage.say(agent, RULE, session)
    stage.notices()
    stage.note("restart")


def report_wants(stage: Stage, flag: str, hint: str = "") -> None:
    script = f'[ "$1" = {flag} ] || {{ echo "{COMPLAINT}{hint}"; exit 1; }}\necho built\n'
    (stage.workspace / "report.sh").write_text(script)


def build_report(stage: Stage, times: int = 1) -> None:
    with build(stage.home("skills"), stage.model) as agent:
        for _ in range(times):
            stage.say(agent, TASK, stage.session(allow=(BARE, FIXED)))
    stage.notices()


def experiment(stage: Stage) -> None:
    stage.part("A rule in the prompt")
    correct(stage, plain, "hoping")
    with plain(stage.home("hoping"), stage.model) as agent:
        prefix = stage.say(agent, "How do I install flask?", tools=False).session.prefix
    stage.note(f"the rule was in the prompt: {bool(prefix and 'never pip' in prefix.system)}")

    stage.part("A rule with a check")
    correct(stage, build, "checking")
    with build(stage.home("checking"), stage.model) as agent:
        stage.say(agent, "How do I install flask?", tools=False)
        stage.say(agent, "On this old server I want pip. How do I install numpy?", tools=False)
        stage.quote("/checks", agent.commands["checks"].run("", stage.session()))

    stage.part("A new skill")
    report_wants(stage, "--utc", ", such as --utc")
    build_report(stage)

    stage.part("A trial of the skill")
    report_wants(stage, "--utc")
    with build(stage.home("skills"), stage.model) as agent:
        for name in Library(stage.home("skills")).all():
            try:
                stage.quote(f"/trial {name}", agent.commands["trial"].run(name, stage.session()))
            except LamarckError as error:  # on a machine with no sandbox
                stage.quote("refused", str(error))

    stage.part("report.sh changes, and the skill stops working")
    report_wants(stage, "--zone=UTC")
    build_report(stage, times=2)
    stage.note(f"skills still offered: {list(Library(stage.home('skills')).all())}")


def script(request: Request) -> Line:
    """A careless model: it obeys a rule only if that is the last thing it read, and always claims success."""
    if request.purpose not in ("chat", "trial"):
        return stand_in_reviewer(request)
    last = request.messages[-1]
    said = " ".join(message.text for message in request.messages)
    if packages := re.findall(r"install (\w+)\?", said):
        return f"Run `{'uv add' if 'never pip' in last.text else 'pip install'} {packages[-1]}`."
    if isinstance(last, ToolResult):
        return call("bash", command=FIXED) if "such as --utc" in last.text else "The report is built."
    if TASK in (last.text, last_said(request)):
        return call("bash", command=FIXED if FIXED in said else BARE)
    return "Understood."


if __name__ == "__main__":
    runner.run_lab(script, build, experiment)
