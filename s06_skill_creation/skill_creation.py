"""Chapter 6: decide whether a turn should become a skill, patch a skill, or change nothing."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Literal

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import llm
import terminal
from llm import Form, Message, Model, Request
from s01_agent_loop.agent_loop import Agent, Session
from s02_background_review.background_review import WRITING, fill, plain, record
from s03_skills import skills
from s03_skills.skills import Event, Method, Skill, Step, as_text, last_turn, library, proven, texts
from s05_skill_lifecycle import skill_lifecycle
from s06_skill_creation import stand_in

# --- 1. Ask the model what kind of turn it was ---

JUDGE_PROMPT = """Read the log of a conversation. Judge only its last turn. Reply in JSON.
"gist": what happened in that turn, in a few words.
"kind" is one of:
ordinary: everyday work, such as running tests or fixing code, or a skill that worked. Most turns are this.
one_off: a job that will not come again.
temporary: a command failed, and waiting or trying again was enough.
fix: a command failed because of how it was called, and a changed command or an extra step worked. \
Mending a bug in the code is ordinary.
procedure: several commands for a task that will come again.
correction: the user changes the commands of a task for next time. A general preference is ordinary.
"skill": the number of the saved skill for the same task, or 0.
"quote": for a correction, the user's words, copied exactly. Otherwise ""."""


class Verdict(Form):
    gist: str
    kind: Literal["ordinary", "one_off", "temporary", "fix", "procedure", "correction"]
    skill: int
    quote: str


def worth_asking(task: list[Event]) -> bool:
    """This turn has a command, or it answers a turn in which a skill was read."""
    turn = last_turn(task)
    previous = last_turn(task[: -len(turn)])
    return bool(proven(turn) or texts(previous, "Read skill"))


# --- 2. Each kind needs its own evidence ---


def missing_evidence(verdict: Verdict, turn: list[Event], saved: int) -> str:
    """Why the last turn does not support this verdict, or "" if it does."""
    if not 0 <= verdict.skill <= saved:
        return f"there is no skill {verdict.skill}"
    if verdict.kind == "correction":
        quoted = plain(verdict.quote) and plain(verdict.quote) in plain(turn[0].text)
        return "" if quoted else "the quote is not in your message"
    if verdict.kind == "procedure":
        return "" if len(proven(turn)) >= 2 else "a procedure needs two commands"
    for number, event in enumerate(turn):
        successes = texts(turn[number:], "Ran")
        if event.kind == "Failed" and successes and successes[0] != event.text:
            return ""
    return "no different command succeeded after a failure"


# --- 3. Patch a skill, step by step ---

PATCH_PROMPT = """You are given a skill's numbered steps, and the log of a conversation. Reply in JSON.
List the fewest edits that make the skill right for next time. If it is already right, list none.
"action": add a step "before" or "after" step number "step", or "replace" or "remove" that step.
"text", "command": the new step. Copy the command exactly from the log. Both are "" for "remove"."""


class Edit(Form):
    action: Literal["before", "after", "replace", "remove"]
    step: int
    text: str
    command: str


class Patch(Form):
    edits: list[Edit]


def edited(steps: list[Step], edits: list[Edit]) -> list[Step]:
    """Every edit's number refers to the steps as the model saw them, whatever the other edits do."""
    result = []
    for number, old in enumerate(steps, 1):
        here = [(e.action, Step(text=e.text, command=e.command)) for e in edits if e.step == number]
        result += [new for action, new in here if action == "before"]
        result += [] if any(action in ("replace", "remove") for action, _ in here) else [old]
        result += [new for action, new in here if action == "replace"]
        result += [new for action, new in here if action == "after"]
    return result


def patch_objection(skill: Skill, edits: list[Edit], verdict: Verdict, task: list[Event]) -> str:
    steps = skills.steps_of(skill)
    for edit in edits:
        if not 1 <= edit.step <= len(steps):
            return f"it has no step {edit.step}"
        failed = steps[edit.step - 1].command in texts(task, "Failed")
        if edit.action in ("replace", "remove") and not failed and verdict.kind != "correction":
            return f"step {edit.step} did not fail, and you did not correct it"
    already_checked = [Event("Read skill", f"{skill.description} {skill.body}")]
    already_checked += [Event("Ran", command) for command in skills.commands_of(skill)]
    method = Method(description=skill.description, steps=edited(steps, edits))
    return skills.objection(method, already_checked + task)


def patch(agent: Agent, session: Session, skill: Skill, verdict: Verdict, task: list[Event]) -> None:
    steps = skills.steps_of(skill)
    numbered = "".join(f"{n}. {step.text} {step.command}\n" for n, step in enumerate(steps, 1))
    edits = fill(agent, session, Patch, PATCH_PROMPT, numbered + as_text(task), "skill_patch").edits
    if not edits:
        return None
    with WRITING:  # look again: you may have edited the file while the model was thinking
        if library(agent).get(skill.name) != skill or not skill_lifecycle.written_by(agent, skill):
            return skills.refuse(agent, skill.name, "only you may change a skill that you wrote or edited")
        if reason := patch_objection(skill, edits, verdict, task):
            return skills.refuse(agent, skill.name, reason)
        text = skills.render(skill.name, Method(description=skill.description, steps=edited(steps, edits)))
        summary = f"Patched the skill {skill.name}."
        number = record(agent, summary, texts(task, "User")[-1][:200], {skill.file: text})
    return agent.tell(f"{summary} [/learned undo {number}]")


# --- 4. Make the smallest change ---


def learn(agent: Agent, session: Session, task: list[Event]) -> None:
    if not worth_asking(task):
        return
    saved, turn = list(library(agent).values()), last_turn(task)
    numbered = "".join(f"Skill {n}. {s.name}: {s.description[:200]}\n" for n, s in enumerate(saved, 1))
    verdict = fill(agent, session, Verdict, JUDGE_PROMPT, numbered + as_text(task), "skill_judge")
    if verdict.kind in ("ordinary", "one_off", "temporary"):
        return
    if verdict.kind != "correction" and any(proven(turn) <= set(skills.commands_of(s)) for s in saved):
        return  # one skill already holds every command of this turn
    if reason := missing_evidence(verdict, turn, len(saved)):
        skills.refuse(agent, f"for {verdict.gist!r}", reason)
    elif verdict.skill:
        patch(agent, session, saved[verdict.skill - 1], verdict, task)
    elif proven(turn):  # with no command in this turn, there is no method to write down
        draft = fill(agent, session, skills.Draft, skills.WRITE_PROMPT, as_text(task), "skill_write")
        skills.create(agent, draft, task)


def install(agent: Agent) -> None:
    agent.around_run.remove(skills.AfterTurn(agent, skills.learn))  # it would save what we refuse
    agent.around_run.append(skills.AfterTurn(agent, learn))


def build(home: Path, model: Model) -> Agent:
    agent = skill_lifecycle.build(home, model)
    install(agent)
    return agent


# --- The experiment ---

FETCH, MOVE = "Fetch the prices.", "Move draft.txt into old/."
CORRECTION = "You missed a step. Run `sh check.sh` before the report."
SUGGESTIONS = [FETCH, skills.TASK, CORRECTION]
RETRY, CSV = "sleep 0.1 && sh fetch.sh", f"{skills.FIXED} --csv"
FILES = {
    "fetch.sh": f'[ -e tried ] || {{ touch tried; echo "error: service unavailable. Try: {RETRY}"; exit 1; }}'
    "\necho prices fetched\n",
    "check.sh": "echo figures checked\n",
    "report.sh": skills.REPORT_SH,
    "draft.txt": "A draft.\n",
}
COMMANDS = ["sh fetch.sh", RETRY, "mkdir -p old", "mv draft.txt old/", "sh check.sh", skills.FIXED, CSV]


def prepare(home: Path, workspace: Path) -> None:
    (workspace / "tried").unlink(missing_ok=True)
    for name, text in FILES.items():
        (workspace / name).write_text(text)
    agent = build(home, llm.stand_in(stand_in.reply))
    skill_lifecycle.seed(agent, "build-report", "build the report", skills.FIXED)


def converse(stage: terminal.Stage, agent: Agent, *messages: str) -> None:
    session = stage.session(agent, allow=[f"bash {{'command': {command!r}}}" for command in COMMANDS])
    for message in messages:
        stage.say(agent, message, session)


def build_and_show_verdicts(home: Path, model: Model) -> Agent:
    def show(request: Request, session: Session, proceed: Callable[[Request], Message]) -> Message:
        reply = proceed(request)
        if request.form is Verdict:
            agent.tell(f"(the verdict: {Verdict.read(reply.text).kind})")
        return reply

    agent = build(home, model)
    agent.around_model.append(show)
    return agent


def a_week(stage: terminal.Stage, recipe: terminal.Build, home: Path) -> None:
    prepare(home, stage.workspace)
    with stage.start(recipe, home) as agent:
        converse(stage, agent, FETCH)
        converse(stage, agent, MOVE)
        converse(stage, agent, skills.TASK, CORRECTION)
        for skill in library(agent).values():
            stage.note(f"{skill.name}: {skills.commands_of(skill)}")


def experiment(stage: terminal.Stage) -> None:
    stage.part("Without a judgement")
    a_week(stage, skill_lifecycle.build, stage.root / "without")

    stage.part("With a judgement")
    a_week(stage, build_and_show_verdicts, stage.home)

    stage.part("The script changes, so a step of the skill fails")
    demand = f'[ "$1" = --csv ] || {{ echo "error: no format. Try: {CSV}"; exit 1; }}\n'
    (stage.workspace / "report.sh").write_text(demand + skills.REPORT_SH)
    with stage.start(build_and_show_verdicts) as agent:
        converse(stage, agent, skills.TASK)
    stage.show_file(stage.home / "skills" / "build-report" / "SKILL.md")


if __name__ == "__main__":
    terminal.main(build, experiment, stand_in.reply, SUGGESTIONS, prepare)
