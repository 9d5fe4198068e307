"""Chapter 3: keep procedures in files, list them in the prompt, and let the model write new ones."""

import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import yaml

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import terminal
from llm import Call, Form, Message, Model
from s01_agent_loop.agent_loop import Agent, Refused, Session, read_text
from s02_background_review import background_review
from s02_background_review.background_review import WRITING, fill, in_background, record
from s03_skills import stand_in

# --- 1. Read the folders ---


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    body: str
    file: Path


def load(file: Path) -> Skill:
    parts = re.fullmatch(r"\s*--- *\n(.*?)\n--- *(?:\n(.*))?", read_text(file), re.DOTALL)
    front = yaml.load(parts[1], yaml.BaseLoader) if parts else None  # BaseLoader makes every value a string
    if not parts or not isinstance(front, dict) or not front.get("description"):
        raise ValueError("it does not start with a description between two --- lines")
    return Skill(file.parent.name, " ".join(str(front["description"]).split()), parts[2] or "", file)


def scan(folder: Path) -> tuple[dict[str, Skill], list[str]]:
    """The skills by name, and a line about each one that could not be read."""
    found, skipped = {}, []
    for file in sorted(folder.glob("*/SKILL.md")):
        try:
            found[file.parent.name] = load(file)
        except (OSError, ValueError, yaml.YAMLError) as error:
            skipped.append(f"Skipped {file}: {error}")
    return found, skipped


def library(agent: Agent) -> dict[str, Skill]:
    return scan(agent.home / "skills")[0]


# --- 2. A catalogue in the prompt, and a tool that loads the rest ---

CATALOGUE_INTRO = (
    "Skills. Before a task that one of these covers, read it with the `skill` tool and follow it."
)


def catalogue(skills: list[Skill]) -> str:
    lines = [f"- {skill.name}: {skill.description[:200]}" for skill in skills]
    return "\n".join([CATALOGUE_INTRO, *lines]) if lines else ""


def read_skill(agent: Agent, name: str, file: str) -> str:
    if not (skill := library(agent).get(name)):
        raise Refused(f"There is no skill called {name}.")
    folder = skill.file.parent.resolve()
    if not file:
        has_more = any(path.name != "SKILL.md" for path in folder.iterdir())
        return f"# Skill: {name}\n{skill.body}" + (f"\nIts files are in {folder}" if has_more else "")
    if not (path := (folder / file).resolve()).is_relative_to(folder):
        raise Refused(f"{file} is outside the skill's folder.")
    return path.read_text("utf-8-sig")


# --- 3. Collect the evidence ---

BACKTICKS = re.compile(r"`([^`\n]+)`")
NO_CALL = Call("", {})


@dataclass(frozen=True)
class Event:
    kind: Literal["User", "Ran", "Failed", "Read skill"]
    text: str
    exit_code: int = 0


def events(messages: list[Message]) -> list[Event]:
    """What the user said and what the agent did. No tool output and none of the model's prose."""
    found: list[Event] = []
    calls: dict[str, Call] = {}
    for message in messages:
        calls |= {call.id: call for call in message.calls}
        call = calls.get(message.call_id, NO_CALL) if message.role == "tool" else NO_CALL
        command = str(call.arguments.get("command")).strip()
        if message.role == "human":
            found.append(Event("User", message.text))
        elif call.name == "skill" and not message.failed:
            found.append(Event("Read skill", str(call.arguments.get("name"))))
        elif call.name == "bash" and not message.failed:
            found.append(Event("Ran", command))
        elif call.name == "bash" and (codes := re.findall(r"\[exit code (\d+)\]", message.text)):
            found.append(Event("Failed", command, int(codes[-1])))
    return found


def texts(task: list[Event], *kinds: str) -> list[str]:
    return [event.text for event in task if event.kind in kinds]


def proven(task: list[Event]) -> set[str]:
    """The commands that succeeded, and those that the user dictated between backticks."""
    dictated = [command.strip() for said in texts(task, "User") for command in BACKTICKS.findall(said)]
    return {*texts(task, "Ran"), *dictated}


def last_turn(task: list[Event]) -> list[Event]:
    return task[max((n for n, event in enumerate(task) if event.kind == "User"), default=0) :]


def as_text(task: list[Event]) -> str:
    return "\n".join(f"{event.kind}: {event.text[:2000]}" for event in task[-30:])


# --- 4. Ask the model to write the skill, and check it ---

WRITE_PROMPT = """Read the log of a task. Write a skill: the steps to follow next time. Reply in JSON.
Leave out commands that failed or were not needed. Copy each command exactly. A step with no command has "".
The name is two or three lowercase words with hyphens.

User: Put the docs online.
Failed: mkdocs gh-deploy
Ran: git fetch
Ran: mkdocs gh-deploy --strict
{"description": "Use when asked to put the docs online.", "steps": [{"text": "Fetch first.", "command": \
"git fetch"}, {"text": "Publish.", "command": "mkdocs gh-deploy --strict"}], "name": "publish-docs"}"""


class Step(Form):
    text: str
    command: str


class Method(Form):
    description: str
    steps: list[Step]


class Draft(Method):
    name: str


def objection(method: Method, task: list[Event]) -> str:
    """Why this method must not be saved, or "" if it may be."""
    if not method.description.strip() or not method.steps:
        return "it has no description or no steps"
    for step in method.steps:
        if step.command and step.command.strip() not in proven(task):
            return f"`{step.command}` did not run successfully, and you did not write it between backticks"
    prose = " ".join([method.description, *(step.text for step in method.steps)])
    for mention in BACKTICKS.findall(" ".join(prose.split())):
        if not any(mention in event.text for event in task):
            return f"`{mention}` is not in the task"
    return ""


# --- 5. Save it ---


def render(name: str, method: Method) -> str:
    front = {"name": name, "description": " ".join(method.description.split())[:1024]}
    lines = ["---", yaml.safe_dump(front, allow_unicode=True, sort_keys=False, width=2000) + "---", ""]
    for number, step in enumerate(method.steps, 1):
        lines.append(f"{number}. {' '.join(step.text.split())}")
        lines += ["```sh", step.command.strip(), "```"] if step.command else []
    return "\n".join(lines) + "\n"


def steps_of(skill: Skill) -> list[Step]:
    """Read back the steps that `render` wrote."""
    found = re.findall(r"(?m)^\d+\. (.*)(?:\n```sh\n((?s:.*?))\n```$)?", skill.body)
    return [Step(text=text, command=command) for text, command in found]


def commands_of(skill: Skill) -> list[str]:
    return [step.command for step in steps_of(skill) if step.command]


def refuse(agent: Agent, name: str, reason: str) -> None:
    summary = f"Not saved, because {reason}: the skill {name}"
    record(agent, summary, "", {})
    agent.tell(summary)


def create(agent: Agent, draft: Draft, task: list[Event]) -> None:
    name = "-".join(re.findall(r"[^\W_]+", draft.name.lower()))[:64].strip("-")  # so `../x` becomes `x`
    file = agent.home / "skills" / name / "SKILL.md"
    with WRITING:
        if not name or file.exists():
            return refuse(agent, draft.name, "its name is empty or taken")
        if reason := objection(draft, task):
            return refuse(agent, name, reason)
        summary = f"Learned the skill {name}."
        number = record(agent, summary, texts(task, "User")[-1][:200], {file: render(name, draft)})
    return agent.tell(f"{summary} [/learned undo {number}]")


# --- 6. Learn after each turn ---


def learn(agent: Agent, session: Session, task: list[Event]) -> None:
    turn = last_turn(task)
    if len(proven(turn) | set(texts(turn, "Failed"))) >= 2 and not texts(turn, "Read skill"):
        create(agent, fill(agent, session, Draft, WRITE_PROMPT, as_text(task), "skill_write"), task)


@dataclass
class AfterTurn:
    """A wrapper. After each answer to a person, it runs `work` on chapter 2's thread."""

    agent: Agent
    work: Callable[[Agent, Session, list[Event]], None]

    def __call__(self, message: Message, session: Session, proceed: Callable[[Message], str]) -> str:
        answer = proceed(message)
        if message.role == "human" and texts(task := events(session.messages), "User"):
            in_background(self.agent, "work on skills", lambda: self.work(self.agent, session, task))
        return answer


def install(agent: Agent) -> None:
    def skill(session: Session, name: str, file: str = "") -> str:
        """Read a skill's instructions, or one of its files."""
        return read_skill(agent, name, file)

    def list_skills(argument: str, session: Session) -> str:
        found, skipped = scan(agent.home / "skills")
        return "\n".join([f"{s.name}: {s.description}" for s in found.values()] + skipped) or "No skills yet."

    agent.add_tool(skill, "read")
    agent.sections["skills"] = lambda session: catalogue(list(library(agent).values()))
    agent.commands["skills"] = list_skills
    agent.around_run.append(AfterTurn(agent, learn))


def build(home: Path, model: Model) -> Agent:
    agent = background_review.build(home, model)
    install(agent)
    return agent


# --- The experiment ---

TASK = "Build the report with report.sh."
PLAIN, FIXED = "sh report.sh", "REGION=eu sh report.sh"
REPORT_SH = f'[ -n "$REGION" ] || {{ echo "error: no region. Try: {FIXED}"; exit 1; }}\necho report built\n'
SUGGESTIONS = [TASK, "To save the script, run `mkdir -p backup`, then `cp report.sh backup`.", "/skills"]


def prepare(home: Path, workspace: Path) -> None:
    (workspace / "report.sh").write_text(REPORT_SH)


def two_days(stage: terminal.Stage, recipe: terminal.Build, home: Path) -> None:
    prepare(home, stage.workspace)
    for day in ("Monday", "Tuesday"):
        with stage.start(recipe, home) as agent:
            session = stage.session(agent, allow=[f"bash {{'command': {c!r}}}" for c in (PLAIN, FIXED)])
            stage.say(agent, TASK, session)
        stage.note(f"{day}: failed calls: {sum(message.failed for message in session.messages)}")


def experiment(stage: terminal.Stage) -> None:
    stage.part("Without skills")
    two_days(stage, background_review.build, stage.root / "without")

    stage.part("With skills")
    two_days(stage, build, stage.home)

    stage.part("What was written, and how much of it is in the prompt")
    skills = list(scan(stage.home / "skills")[0].values())
    for skill in skills:
        stage.show_file(skill.file)
    stage.show("the catalogue", catalogue(skills))

    stage.part("What the check makes of a careless writer")
    task = [Event("User", TASK), Event("Failed", PLAIN, 1), Event("Ran", FIXED)]
    for command in (FIXED, PLAIN, "make clean"):
        method = Method(description="Use for the report.", steps=[Step(text="Build it.", command=command)])
        stage.note(objection(method, task) or f"`{command}` is accepted")


if __name__ == "__main__":
    terminal.main(build, experiment, stand_in.reply, SUGGESTIONS, prepare)
