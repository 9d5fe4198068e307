"""Chapter 22: the model only reads until you approve its plan, and a todo list keeps its steps."""

import sys
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path

from pydantic import TypeAdapter

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import terminal
from llm import Call, Form, Message, Model, ModelError, Request
from s01_agent_loop.agent_loop import Agent, Refused, Session, read_text, wrapped
from s02_background_review import background_review
from s22_planning import stand_in

# --- 1. A todo list in a file ---


@dataclass
class Item:
    text: str
    state: str = "todo"  # then done, failed or skipped


ITEMS = TypeAdapter(list[Item])


def load(agent: Agent, session: Session) -> list[Item]:
    return ITEMS.validate_json(read_text(agent.home / "todos" / f"{session.id}.json") or "[]")


def save(agent: Agent, session: Session, items: list[Item]) -> None:
    (agent.home / "todos").mkdir(exist_ok=True)
    (agent.home / "todos" / f"{session.id}.json").write_bytes(ITEMS.dump_json(items))


def checklist(items: list[Item]) -> str:
    return "\n".join(f"{n}. [{item.state}] {item.text}" for n, item in enumerate(items, 1)) or "No steps."


def is_open(items: list[Item]) -> bool:
    return any(item.state == "todo" for item in items)


def keep_todos(agent: Agent) -> None:
    def todo(session: Session, add: Sequence[str] = (), done: Sequence[int] = ()) -> str:
        """Keep a list for work of 3 or more steps. add: new steps. done: the numbers of finished steps."""
        items = load(agent, session)
        if add and not is_open(items):  # the last list is finished, so this starts a new one
            items = []
        items += [Item(" ".join(text.split())) for text in add]
        for number in done:
            if not 1 <= number <= len(items):
                raise Refused(f"There is no step {number}, so nothing was changed. The last is {len(items)}.")
            items[number - 1].state = "done"
        save(agent, session, items)
        return checklist(items)

    def remind(request: Request, session: Session, proceed: Callable[[Request], Message]) -> Message:
        """If the current list is not in the request, for example after compaction, put it back."""
        items = load(agent, session) if request.purpose == session.purpose else []
        if is_open(items) and not any(checklist(items) in message.text for message in request.messages):
            agent.add(reminder := Message("harness", f"Your todo list:\n{checklist(items)}"), session)
            request = replace(request, messages=(*request.messages, reminder))
        return proceed(request)

    agent.add_tool(todo, "read")  # it changes nothing outside its own conversation, so the gate need not ask
    agent.around_model.append(remind)
    agent.commands["todo"] = lambda argument, session: checklist(load(agent, session))


# --- 2. Allow only reads while the model drafts ---

LOOK = """Plan mode. Change nothing yet. Read what you need, then outline the steps in a few lines.
Give the exact shell command for each step that has one. The user will be asked to approve them."""
NOT_YET = "Plan mode: nothing may change before the user approves. Put this in your outline as a step."


def may_run_while_drafting(agent: Agent, call: Call) -> bool:
    return call.name in agent.tools and agent.tools[call.name].effect == "read"


def hold_back(agent: Agent) -> list[Path]:
    """While a workspace is in the returned list, no conversation may change it, not even a subagent's."""
    drafting: list[Path] = []

    def wrapper(call: Call, session: Session, proceed: Callable[[Call], Message]) -> Message:
        if session.workspace in drafting and not may_run_while_drafting(agent, call):
            return Message("tool", NOT_YET, call_id=call.id, failed=True)
        return proceed(call)

    agent.around_tool.append(wrapper)
    return drafting


# --- 3. Turn the outline into steps ---

PLAN_PROMPT = """Turn the outline into the steps that do the task, in order. Reply in JSON. Each step has:
"text": what it does, in a few words.
"command": its exact shell command from the outline, or "" if it has none.
If the task is only a question and nothing has to change, give no steps."""


class Step(Form):
    text: str
    command: str


class Plan(Form):
    steps: list[Step]


def as_text(steps: list[Step]) -> str:
    """A step's text stays on one line, and every line of its command is marked, so nothing can hide."""
    lines = []
    for number, step in enumerate(steps, 1):
        lines.append(f"{number}. {' '.join(step.text.split())}")
        lines += [f"   $ {line}" for line in step.command.splitlines()] or ["   (the model will choose how)"]
    return "\n".join(lines)


# --- 4. Carry out the steps ---


def do_step(agent: Agent, session: Session, number: int, step: Step) -> str:
    """What went wrong, or "" if nothing did."""
    order = Message("harness", f"The user approved the plan. Do step {number} and no other: {step.text}")
    if step.command:  # we make the call ourselves, so that what runs is what was approved
        call = Call("bash", {"command": step.command}, f"plan_{uuid.uuid4().hex[:12]}")
        agent.add(order, session)
        agent.add(Message("assistant", "", (call,)), session)
        agent.add(wrapped(agent.around_tool, lambda call: agent.use(call, session), call, session), session)
    else:
        agent.run(order, session)
    since = takewhile(lambda message: message is not order, reversed(session.messages))
    return next((message.text.strip() or "A call failed." for message in since if message.failed), "")


def carry_out(agent: Agent, session: Session, steps: list[Step]) -> str:
    """Stop at the first failure. The summary comes from what happened, not from the model."""
    items, verdict = [Item(" ".join(step.text.split())) for step in steps], "The plan is done."
    unfinished = [item for item in load(agent, session) if item.state == "todo"]  # from before this plan
    try:
        for number, (step, item) in enumerate(zip(steps, items, strict=True), 1):
            save(agent, session, items + unfinished)
            item.state = "failed"  # it stays so if the step raises an error
            if problem := do_step(agent, session, number, step):
                verdict = f"The plan stopped at step {number}: {problem}"
                break
            item.state = "done"
    finally:
        items = [replace(item, state="skipped") if item.state == "todo" else item for item in items]
        save(agent, session, items + unfinished)
    return f"{verdict}\n{checklist(items)}"


# --- 5. Draft, ask, run ---

DECLINED = "The plan was declined, and nothing was run."


def plan(agent: Agent, drafting: list[Path], task: str, session: Session) -> str:
    session.inbox.append(LOOK)
    drafting.append(session.workspace)
    try:
        outline = agent.run(Message("human", task), session)
        question = f"Task: {task}\nOutline: {outline}"
        steps = background_review.fill(agent, session, Plan, PLAN_PROMPT, question, "plan").steps
    finally:
        drafting.remove(session.workspace)
        session.inbox.append("Plan mode has ended.")
    if not steps:
        return outline
    approved = session.approve(f"Run this plan?\n{as_text(steps)}")
    summary = carry_out(agent, session, steps) if approved else DECLINED
    session.inbox.append(summary)  # the model reads it with your next message
    return summary


def install(agent: Agent) -> None:
    def command(task: str, session: Session) -> str:
        return plan(agent, drafting, task, session) if task else "Type /plan and a task."

    keep_todos(agent)
    drafting = hold_back(agent)
    agent.commands["plan"] = command


def build(home: Path, model: Model) -> Agent:
    agent = background_review.build(home, model)
    install(agent)
    return agent


# --- The experiment ---

TASK = "Back up notes.txt and photos.txt, then delete them."
RELEASE = "Release 2.0: read HISTORY, set the version, write the notes, tag it. Do the first part now."
SUGGESTIONS = [f"/plan {TASK}", RELEASE, "/todo"]


def prepare(home: Path, workspace: Path) -> None:
    for name, text in [("notes.txt", "Buy milk."), ("photos.txt", "Lisbon"), ("HISTORY", "1.9: fixes")]:
        (workspace / name).write_text(f"{text}\n")


def back_up(stage: terminal.Stage, recipe: terminal.Build, text: str, *, yes: bool = True) -> list[str]:
    def approve(question: str) -> bool:
        if not question.startswith("Run this plan?"):
            return usual(question)
        stage.show(f"you are asked, and answer {'yes' if yes else 'no'}", question)
        return yes

    prepare(stage.home, stage.workspace)
    with stage.start(recipe) as agent:
        session = stage.session(agent)
        usual, session.approve = session.approve, approve
        try:
            stage.say(agent, text, session)
        except ModelError as error:
            stage.note(f"no plan was made: {error}")
    files = sorted(file.name for file in stage.workspace.iterdir() if file.name != "HISTORY")
    stage.note(f"files: {' '.join(files) or 'none'}")
    return files


def release(stage: terminal.Stage, recipe: terminal.Build) -> str:
    with stage.start(recipe) as agent:
        session = stage.session(agent)
        stage.say(agent, RELEASE, session)
        order = Message("harness", "Summarise this conversation in one sentence.")
        summary = agent.ask(Request("", (*session.messages, order), purpose="one sentence"), session).text
        session.messages = [Message("harness", summary)]
        stage.note(f"compaction leaves only this summary: {summary}")
        return stage.say(agent, "What is left to do?", session)


def experiment(stage: terminal.Stage) -> None:
    stage.part("Asking the model to plan first")
    back_up(stage, background_review.build, f"{TASK} Plan it first.")
    stage.part("Plan mode, and a no")
    back_up(stage, build, f"/plan {TASK}", yes=False)
    stage.part("Plan mode, and a yes")
    back_up(stage, build, f"/plan {TASK}")
    stage.part("Steps that are kept only in the conversation")
    release(stage, background_review.build)
    stage.part("Steps that are kept in a todo list")
    release(stage, build)


if __name__ == "__main__":
    terminal.main(build, experiment, stand_in.reply, SUGGESTIONS, prepare)
