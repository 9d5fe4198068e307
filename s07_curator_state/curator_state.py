"""Chapter 7: a curator marks the agent's unused skills stale after 30 days, and archives them after 90."""

import re
import sys
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import llm
import terminal
from llm import Model
from s01_agent_loop.agent_loop import Agent, Session, memory_file, read_notes, read_text
from s02_background_review.background_review import WRITING
from s03_skills.skills import AfterTurn, Event, Skill, library
from s05_skill_lifecycle import skill_lifecycle
from s05_skill_lifecycle.skill_lifecycle import usage
from s07_curator_state import stand_in

# --- 1. Count the unused days ---

STALE_DAYS, ARCHIVE_DAYS = 30, 90


def unused_days(agent: Agent, skill: Skill) -> int:
    """Whole days since the skill was last written, used or restored."""
    entry = skill_lifecycle.written_by(agent, skill)
    written = datetime.fromisoformat(entry.time) if entry else agent.now()
    return (agent.now() - max(written, usage(agent, skill.name).touched or written)).days


# --- 2. Decide for one skill ---

Action = Literal["keep", "stale", "archive"]


def names(text: str, skill: Skill) -> bool:
    """The whole name is in the text. `build-docs` does not name `build`."""
    return bool(re.search(rf"(?<![a-z0-9-]){re.escape(skill.name)}(?![a-z0-9-])", text.lower()))


def protection(agent: Agent, skill: Skill) -> str:
    """Why the curator must leave this skill alone, or ""."""
    if reason := skill_lifecycle.protection(agent, skill):
        return reason
    notes = "\n".join(read_notes(file) for file in (agent.home / "memory").glob("*.md"))
    return "a note names it" if names(notes, skill) else ""


def decide(agent: Agent, skill: Skill) -> tuple[Action, str]:
    if reason := protection(agent, skill):
        return "keep", reason
    days = unused_days(agent, skill)
    reason = f"unused for {days} days"
    if days >= ARCHIVE_DAYS:
        return "archive", reason
    if days >= STALE_DAYS and not usage(agent, skill.name).stale:
        return "stale", reason
    return "keep", reason


# --- 3. Plan a run, then carry it out ---

MAX_CHANGES = 10


@dataclass(frozen=True)
class Decision:
    name: str
    action: Action
    reason: str

    def __str__(self) -> str:
        return f"{self.action:7} {self.name}: {self.reason}"


class LastRun(BaseModel):
    time: datetime
    changes: list[str]


def plan(agent: Agent) -> list[Decision]:
    """A decision for each skill, the longest unused first. This changes nothing."""
    decisions: list[Decision] = []
    for skill in sorted(library(agent).values(), key=lambda skill: -unused_days(agent, skill)):
        action, reason = decide(agent, skill)
        if action != "keep" and sum(earlier.action != "keep" for earlier in decisions) >= MAX_CHANGES:
            action, reason = "keep", f"one run changes at most {MAX_CHANGES} skills"
        decisions.append(Decision(skill.name, action, reason))
    return decisions


def carry_out(agent: Agent, decision: Decision) -> Decision:
    try:
        if decision.action == "archive":
            skill_lifecycle.archive(agent, decision.name)
        elif decision.action == "stale":
            with skill_lifecycle.changing(agent, decision.name) as counts:
                counts.stale = True
    except (OSError, ValueError) as error:  # one skill that cannot move must not stop the others
        return Decision(decision.name, "keep", str(error))
    return decision


def run(agent: Agent) -> list[Decision]:
    with WRITING:  # nothing is used, pinned or patched between the plan and the moves
        done = [carry_out(agent, decision) for decision in plan(agent)]
        last = LastRun(time=agent.now(), changes=[str(d) for d in done if d.action != "keep"])
        (agent.home / "curator.json").write_text(last.model_dump_json(), "utf-8")
    return done


# --- 4. Run once a week, after an answer ---

EVERY = timedelta(days=7)


def last_run(agent: Agent) -> LastRun | None:
    with WRITING:
        stored = read_text(agent.home / "curator.json")
    return LastRun.model_validate_json(stored) if stored else None


def run_if_due(agent: Agent, session: Session, task: list[Event]) -> None:
    last = last_run(agent)
    if last and agent.now() - last.time < EVERY:
        return
    if changes := [f"{d.name} ({d.action})" for d in run(agent) if d.action != "keep"]:
        agent.tell(f"The curator changed {', '.join(changes)}. [/curator]")


# --- 5. The command ---

RULE = (
    f"The agent's own skills go stale after {STALE_DAYS} unused days, and are archived after {ARCHIVE_DAYS}."
)
NO_SKILLS = "There are no skills yet. The agent writes one when a task teaches it a method."


def status(agent: Agent) -> str:
    lines = [RULE, "The curator has not run yet. It runs after your next message, and then weekly."]
    if last := last_run(agent):
        lines[1] = f"Last run: {last.time:%Y-%m-%d}. The next is due from {last.time + EVERY:%Y-%m-%d}."
        lines += [f"  {change}" for change in last.changes or ["It changed nothing."]]
    preview = [f"  {decision}" for decision in plan(agent)]
    return "\n".join([*lines, "`/curator run` would now do this:" if preview else NO_SKILLS, *preview])


def command(agent: Agent, argument: str) -> str:
    if argument in ("", "status"):
        return status(agent)
    if argument == "run":
        return "\n".join(map(str, run(agent))) or NO_SKILLS
    return "Type /curator to see what a run would do, or /curator run to do it."


def install(agent: Agent) -> None:
    agent.around_run.append(AfterTurn(agent, run_if_due))
    agent.commands["curator"] = lambda argument, session: command(agent, argument)


def build(home: Path, model: Model) -> Agent:
    agent = skill_lifecycle.build(home, model)
    install(agent)
    return agent


# --- The experiment ---

TASK = "Count the orders."
SUGGESTIONS = ["/curator", "/curator run", "/skills restore book-venue"]
NAMES = ["book-venue", "count-orders", "file-vat", "migrate-wiki", "my-recipes", "restore-backup"]


def fill_library(home: Path, workspace: Path, day: datetime) -> None:
    """Six skills, learned on one day. You then edit one, pin one, and name one in a note."""
    agent = build(home, llm.stand_in(stand_in.reply))
    agent.now = lambda: day
    (workspace / "count-orders.sh").write_text("echo 42 orders\n")
    for name in NAMES:
        skill_lifecycle.seed(agent, name, name.replace("-", " "), f"sh {name}.sh")
    with library(agent)["my-recipes"].file.open("a") as file:
        file.write("Use less salt.\n")
    skill_lifecycle.command(agent, "pin restore-backup")
    with memory_file(agent).open("a") as file:
        file.write("- Each January, use the skill file-vat.\n")


def prepare(home: Path, workspace: Path) -> None:
    fill_library(home, workspace, datetime.now().astimezone() - timedelta(days=100, hours=2))


def come_back(stage: terminal.Stage, recipe: terminal.Build, home: Path, *days: int) -> None:
    first_day = stage.now
    fill_library(home, stage.workspace, first_day)
    for day in days:
        stage.now = first_day + timedelta(days=day)
        stage.note(f"day {day}")
        with stage.start(recipe, home) as agent:
            stage.say(agent, TASK, stage.session(agent, allow=["bash {'command': 'sh count-orders.sh'}"]))
    stage.say(agent, "/skills")


def experiment(stage: terminal.Stage) -> None:
    stage.part("Without a curator")
    come_back(stage, skill_lifecycle.build, stage.root / "without", 100)

    stage.part("With a curator")
    come_back(stage, build, stage.home, 35, 100)

    stage.part("A restore starts the count again")
    with stage.start(build) as agent:
        stage.say(agent, "/skills restore book-venue")
        stage.say(agent, "/curator")


if __name__ == "__main__":
    terminal.main(build, experiment, stand_in.reply, SUGGESTIONS, prepare)
