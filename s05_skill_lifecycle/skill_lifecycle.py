"""Chapter 5: keep a record for each skill, archive one that stops working, and restore it on request."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from pydantic import BaseModel, TypeAdapter

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import llm
import terminal
from llm import Call, Message, Model
from s01_agent_loop.agent_loop import Agent, Refused, Session, read_text
from s02_background_review.background_review import WRITING, Entry, entries, record
from s03_skills import skills
from s03_skills.skills import Event, Skill, library, texts
from s05_skill_lifecycle import stand_in

# --- 1. A record for each skill ---


class Usage(BaseModel):
    uses: int = 0
    failures: int = 0  # in a row
    touched: datetime | None = None  # the last use or restore
    stale: bool = False
    pinned: bool = False


TABLE = TypeAdapter(dict[str, Usage])


def usage_table(agent: Agent) -> dict[str, Usage]:
    with WRITING:
        return TABLE.validate_json(read_text(agent.home / "skill_usage.json") or "{}")


def usage(agent: Agent, name: str) -> Usage:
    return usage_table(agent).get(name, Usage())


@contextmanager
def changing(agent: Agent, name: str) -> Iterator[Usage]:
    """Gives one skill's record, and saves it at the end of the `with` block."""
    with WRITING:
        table = usage_table(agent)
        yield table.setdefault(name, Usage())
        new = agent.home / "skill_usage.json.new"
        new.write_bytes(TABLE.dump_json(table, indent=1))
        new.replace(agent.home / "skill_usage.json")  # one step, so a crash cannot leave half a file


# --- 2. Whose skill is it? ---


def written_by(agent: Agent, skill: Skill) -> Entry | None:
    """The journal entry that wrote this skill exactly as it is now. None means that it is a person's."""
    if [path.name for path in skill.file.parent.iterdir()] != ["SKILL.md"]:
        return None
    path, text = f"skills/{skill.name}/SKILL.md", read_text(skill.file)
    return next((entry for entry in reversed(entries(agent)) if entry.after.get(path) == text), None)


def protection(agent: Agent, skill: Skill) -> str:
    """Why only a person may move this skill, or ""."""
    if not written_by(agent, skill):
        return "it is yours"
    return "it is pinned" if usage(agent, skill.name).pinned else ""


# --- 3. Archive and restore ---


def archive_folder(agent: Agent) -> Path:
    return agent.home / "skills" / ".archive"


def archived(agent: Agent) -> dict[str, Skill]:
    return skills.scan(archive_folder(agent))[0]


def move(source: Path, target: Path) -> None:
    if any(target.glob("*")):
        raise Refused(f"{target} already exists. Rename it first.")
    target.parent.mkdir(exist_ok=True)
    source.rename(target)


def archive(agent: Agent, name: str) -> None:
    with changing(agent, name) as counts:
        if counts.pinned:
            raise Refused(f"{name} is pinned. First type /skills unpin {name}")
        move(agent.home / "skills" / name, archive_folder(agent) / name)
        counts.failures, counts.stale = 0, False


def restore(agent: Agent, name: str) -> None:
    with changing(agent, name) as counts:
        move(archive_folder(agent) / name, agent.home / "skills" / name)
        counts.touched = agent.now()


# --- 4. Archive a skill whose command no longer exists ---

NOT_FOUND = 127  # the shell's exit code for a command that does not exist
MAX_FAILURES = 2


def count_failures(agent: Agent, session: Session, task: list[Event]) -> None:
    """Count at most one outcome in a turn for each skill that was read: how its last command ended."""
    commands = [event for event in skills.last_turn(task) if event.kind in ("Ran", "Failed")]
    with WRITING:
        for name, skill in library(agent).items():
            own = [event for event in commands if event.text in skills.commands_of(skill)]
            if name not in texts(task, "Read skill") or not own:
                continue
            with changing(agent, name) as counts:
                counts.failures = counts.failures + 1 if own[-1].exit_code == NOT_FOUND else 0
            if counts.failures >= MAX_FAILURES and not protection(agent, skill):
                archive(agent, name)
                why = f"its command was not found {counts.failures} times in a row"
                agent.tell(f"Archived the skill {name}: {why}. [/skills restore {name}]")


# --- 5. The catalogue and the command ---

HELP = "Type /skills to list them, or /skills stale|archive|restore|pin|unpin NAME."


def catalogue(agent: Agent) -> str:
    """A stale skill keeps only its name in the prompt. An archived one is not in the library at all."""
    found = library(agent).values()
    stale = [skill for skill in found if usage(agent, skill.name).stale]
    active = skills.catalogue([skill for skill in found if skill not in stale]) or skills.CATALOGUE_INTRO
    return "\n".join([active, *(f"- {skill.name}" for skill in stale)]) if found else ""


def describe(agent: Agent, skill: Skill) -> str:
    counts = usage(agent, skill.name)
    state = "stale" if counts.stale else "active"
    facts = ["archived" if skill.file.is_relative_to(archive_folder(agent)) else state]
    facts += ["pinned"] if counts.pinned else []
    facts += ["the agent's" if written_by(agent, skill) else "yours", f"uses: {counts.uses}"]
    return f"{skill.name} ({', '.join(facts)})"


def command(agent: Agent, argument: str) -> str:
    found, skipped = skills.scan(agent.home / "skills")
    match argument.split(maxsplit=1):
        case [] | ["list"]:
            rows = [describe(agent, skill) for skill in [*found.values(), *archived(agent).values()]]
            return "\n".join(rows + skipped) or "No skills yet."
        case ["archive", name] if name in found:
            archive(agent, name)
            return describe(agent, archived(agent)[name])
        case ["restore", name] if name in archived(agent):
            restore(agent, name)
        case ["pin" | "unpin" as action, name] if name in found:
            with changing(agent, name) as counts:
                counts.pinned, counts.stale = action == "pin", False
        case ["stale", name] if name in found:
            with changing(agent, name) as counts:
                counts.stale = not counts.pinned
        case _:
            return f"No such skill or action. {HELP}"
    return describe(agent, library(agent)[name])


def install(agent: Agent) -> None:
    def count_use(call: Call, session: Session, proceed: Callable[[Call], Message]) -> Message:
        result = proceed(call)
        if call.name == "skill" and not result.failed:
            with changing(agent, call.arguments["name"]) as counts:
                counts.uses, counts.touched, counts.stale = counts.uses + 1, agent.now(), False
        return result

    agent.around_tool.append(count_use)
    agent.around_run.append(skills.AfterTurn(agent, count_failures))
    agent.sections["skills"] = lambda session: catalogue(agent)
    agent.commands["skills"] = lambda argument, session: command(agent, argument)


def build(home: Path, model: Model) -> Agent:
    agent = skills.build(home, model)
    install(agent)
    return agent


# --- The experiment ---

TASK = "Publish the site."
SUGGESTIONS = [TASK, "/skills archive publish-site", "/skills restore publish-site"]
FILES = {
    "upload.sh": 'type ftp-put >/dev/null 2>&1 || { echo "ftp-put: command not found"; exit 127; }\n',
    "deploy.sh": "echo site published\n",
    "README.md": "We have changed hosts. Publish with `sh deploy.sh`.\n",
}


def seed(agent: Agent, name: str, task: str, *commands: str, text: str = "Run:") -> None:
    """Write a skill as chapter 3 would, without the conversation that teaches it."""
    steps = [skills.Step(text=text, command=command) for command in commands]
    body = skills.render(name, skills.Method(description=f"Use when asked to {task}.", steps=steps))
    if not (file := agent.home / "skills" / name / "SKILL.md").exists():
        record(agent, f"Seeded the skill {name}.", "", {file: body})


def prepare(home: Path, workspace: Path) -> None:
    for name, text in FILES.items():
        (workspace / name).write_text(text)
    seed(build(home, llm.stand_in(stand_in.reply)), "publish-site", "publish the site", "sh upload.sh")


def publish_three_times(stage: terminal.Stage, recipe: terminal.Build, home: Path) -> None:
    prepare(home, stage.workspace)
    allowed = [f"bash {{'command': 'sh {name}.sh'}}" for name in ("upload", "deploy")]
    with stage.start(recipe, home) as agent:
        for number in (1, 2, 3):
            stage.note(f"conversation {number}")
            stage.say(agent, TASK, stage.session(agent, allow=allowed))


def experiment(stage: terminal.Stage) -> None:
    stage.part("Without a lifecycle: three conversations")
    publish_three_times(stage, skills.build, stage.root / "without")

    stage.part("With a lifecycle: three conversations")
    publish_three_times(stage, build, stage.home)

    with stage.start(build) as agent:
        stage.part("The skill is still on disk, and comes back")
        stage.show_file(archive_folder(agent) / "publish-site" / "SKILL.md")
        stage.say(agent, "/skills restore publish-site")

        stage.part("A stale skill, and a skill that you have edited")
        seed(agent, "back-up", "make a backup", "sh backup.sh")
        stage.say(agent, "/skills stale publish-site")
        stage.show("the catalogue", catalogue(agent))
        with library(agent)["back-up"].file.open("a") as file:
            file.write("Keep the last three backups.\n")
        stage.note("you add a line to skills/back-up/SKILL.md")
        stage.say(agent, "/skills")


if __name__ == "__main__":
    terminal.main(build, experiment, stand_in.reply, SUGGESTIONS, prepare)
