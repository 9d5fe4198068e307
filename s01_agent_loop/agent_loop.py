"""Chapter 1: the agent loop, its tools, its transcript, and the places where later chapters attach."""

import inspect
import multiprocessing
import os
import re
import signal
import subprocess
import sys
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import TypeAdapter, create_model

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import terminal
from llm import Call, Form, Json, Message, Model, Request, ToolSpec
from s01_agent_loop import stand_in

# --- 1. A conversation and a tool ---


@dataclass
class Session:
    id: str
    workspace: Path
    approve: Callable[[str], bool]  # puts a question to the person
    purpose: str = "chat"
    system: str = ""
    tools: tuple[ToolSpec, ...] = ()
    messages: list[Message] = field(default_factory=list)
    inbox: list[str] = field(default_factory=list)  # what the harness will tell the model at its next step


Effect = Literal["read", "write", "execute"]


@dataclass(frozen=True)
class Tool:
    spec: ToolSpec
    effect: Effect
    run: Callable[..., str]  # called as run(session, **arguments)
    check: Callable[[Json], Json] = dict  # returns the arguments, or raises ValueError


def make_tool(function: Callable[..., str], effect: Effect) -> Tool:
    """The function's name, docstring and parameters (after `session`) are what the model is told."""
    _session, *parameters = inspect.signature(function).parameters.values()
    fields: Json = {p.name: (p.annotation, ... if p.default is p.empty else p.default) for p in parameters}
    shape = create_model(function.__name__, __base__=Form, **fields)
    spec = ToolSpec(function.__name__, inspect.getdoc(function) or "", shape.model_json_schema())
    return Tool(spec, effect, function, lambda arguments: dict(shape.model_validate(arguments)))


# --- 2. The gate ---


class Refused(ValueError):
    """Raise this in a gate or a tool. The model gets the reason as the call's result."""


def ask_first(tool: Tool, arguments: Json, session: Session) -> None:
    if tool.effect != "read" and not session.approve(f"{tool.spec.name} {arguments}"):
        raise Refused("The user did not approve this call. Do not try it another way.")


# --- 3. The agent and its loop ---

In = TypeVar("In")
Out = TypeVar("Out")
Wrapper = Callable[[In, Session, Callable[[In], Out]], Out]  # wrapper(value, session, proceed)
INTERRUPTED = "Interrupted. This call may or may not have taken effect. Check before you repeat it."


def wrapped(
    wrappers: Sequence[Wrapper[In, Out]], core: Callable[[In], Out], value: In, session: Session
) -> Out:
    """Run `core` inside the wrappers. The first in the list is the outermost."""
    if not wrappers:
        return core(value)
    return wrappers[0](value, session, lambda changed: wrapped(wrappers[1:], core, changed, session))


def open_calls(messages: list[Message]) -> list[Call]:
    """The calls that have no result, because the last run was stopped or killed."""
    waiting: list[Call] = []
    for message in messages:
        waiting = list(message.calls) or [call for call in waiting if call.id != message.call_id]
    return waiting


@dataclass
class Agent:
    home: Path
    model: Model
    tools: dict[str, Tool] = field(default_factory=dict)
    sections: dict[str, Callable[[Session], str]] = field(default_factory=dict)
    commands: dict[str, Callable[[str, Session], str]] = field(default_factory=dict)
    listeners: list[Callable[[Message, Session], None]] = field(default_factory=list)
    around_run: list[Wrapper[Message, str]] = field(default_factory=list)
    around_model: list[Wrapper[Request, Message]] = field(default_factory=list)
    around_tool: list[Wrapper[Call, Message]] = field(default_factory=list)
    gate: Callable[[Tool, Json, Session], None] = ask_first
    services: list[AbstractContextManager[Any]] = field(default_factory=list)
    pending: list[Future[Any]] = field(default_factory=list)  # work that goes on after an answer
    tell: Callable[[str], None] = print  # a notice to the person
    now: Callable[[], datetime] = lambda: datetime.now().astimezone()
    max_steps: int = 30

    def add_tool(self, function: Callable[..., str], effect: Effect) -> None:
        self.tools[function.__name__] = make_tool(function, effect)

    def new_session(
        self,
        workspace: Path,
        approve: Callable[[str], bool] = lambda _: False,
        id: str = "",
        purpose: str = "chat",
    ) -> Session:
        session = Session(id or uuid.uuid4().hex[:12], workspace.resolve(), approve, purpose)
        session.system = "\n\n".join(filter(None, (section(session) for section in self.sections.values())))
        session.tools = tuple(tool.spec for tool in self.tools.values())
        return session

    def run(self, message: Message, session: Session) -> str:
        return wrapped(self.around_run, lambda message: self.loop(message, session), message, session)

    def loop(self, message: Message, session: Session) -> str:
        for call in open_calls(session.messages):
            self.add(Message("tool", INTERRUPTED, call_id=call.id, failed=True), session)
        self.empty_inbox(session)  # first, so that the model reads the person's words last
        self.add(message, session)
        for _ in range(self.max_steps):
            self.empty_inbox(session)
            request = Request(session.system, tuple(session.messages), session.tools, purpose=session.purpose)
            reply = self.ask(request, session)
            if reply.cut_off:  # half a call can look like a whole one, so none of them runs
                reply = replace(reply, text=f"{reply.text}\n[This reply was cut off.]", calls=())
            self.add(reply, session)
            if not reply.calls:
                return reply.text
            for call in reply.calls:
                self.add(
                    wrapped(self.around_tool, lambda call: self.use(call, session), call, session), session
                )
        return f"I stopped after {self.max_steps} steps. The task is not finished."

    def add(self, message: Message, session: Session) -> None:
        for listener in self.listeners:
            listener(message, session)
        session.messages.append(message)

    def empty_inbox(self, session: Session) -> None:
        while session.inbox:
            self.add(Message("harness", session.inbox.pop(0)), session)

    def ask(self, request: Request, session: Session) -> Message:
        return wrapped(self.around_model, self.model.send, request, session)

    def use(self, call: Call, session: Session) -> Message:
        try:
            if call.name not in [spec.name for spec in session.tools]:
                raise Refused(f"This conversation has no tool called {call.name}.")
            tool = self.tools[call.name]
            arguments = tool.check(call.arguments)
            self.gate(tool, arguments, session)
            return Message("tool", tool.run(session, **arguments), call_id=call.id)
        except (OSError, ValueError) as error:  # the model can often recover, if it is told
            return Message("tool", str(error), call_id=call.id, failed=True)

    def wait(self) -> None:
        while self.pending:
            self.pending.pop(0).result()

    @contextmanager
    def running(self) -> Iterator[None]:
        with ExitStack() as started:
            for service in self.services:
                started.enter_context(service)
            yield
            self.wait()


# --- 4. File and shell tools ---


def locate(session: Session, path: str) -> Path:
    real = (session.workspace / path).resolve()  # follows `..` and symbolic links
    if not real.is_relative_to(session.workspace):
        raise Refused(f"{path} is outside the workspace.")
    return real


def read_file(session: Session, path: str) -> str:
    """Read a text file, or list a folder."""
    real = locate(session, path)
    if real.is_dir():
        return "\n".join(sorted(entry.name for entry in real.iterdir()))
    return real.read_bytes().decode()  # read_text would change the line endings


def write_file(session: Session, path: str, content: str) -> str:
    """Create a file, or replace all of it."""
    real = locate(session, path)
    real.parent.mkdir(parents=True, exist_ok=True)
    real.write_bytes(content.encode())
    return f"Wrote {path}."


def edit_file(session: Session, path: str, old: str, new: str) -> str:
    """Replace the one place in a file where `old` occurs."""
    text = read_file(session, path)
    if text.count(old) != 1:
        raise Refused(f"`old` occurs {text.count(old)} times in {path}. It must occur once.")
    return write_file(session, path, text.replace(old, new))


def run_program(argv: list[str], folder: Path, seconds: float = 120) -> str:
    """Its output. If it fails or takes too long, that output is raised as an error."""
    pipe, merged, nothing = subprocess.PIPE, subprocess.STDOUT, subprocess.DEVNULL
    child = subprocess.Popen(
        argv, cwd=folder, stdin=nothing, stdout=pipe, stderr=merged, start_new_session=True
    )
    try:
        output = child.communicate(timeout=seconds)[0].decode(errors="replace")
    except subprocess.TimeoutExpired:
        raise TimeoutError(f"Stopped after {seconds:g} seconds.") from None
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)  # the program, and all that it started
    if child.returncode:
        raise ChildProcessError(f"{output}[exit code {child.returncode}]")
    return output or "(no output)"


def bash(session: Session, command: str) -> str:
    """Run a shell command in the workspace."""
    return run_program(["bash", "-c", command], session.workspace)


# --- 5. The transcript ---

STORED = TypeAdapter(Message)


def keep_transcripts(agent: Agent) -> None:
    folder = agent.home / "transcripts"
    folder.mkdir(exist_ok=True)

    def save(message: Message, session: Session) -> None:
        with (folder / f"{session.id}.jsonl").open("ab") as file:
            file.write(STORED.dump_json(message) + b"\n")

    def resume(message: Message, session: Session, proceed: Callable[[Message], str]) -> str:
        if not session.messages and (file := folder / f"{session.id}.jsonl").exists():
            os.truncate(file, file.read_bytes().rfind(b"\n") + 1)  # a crash can leave half a line
            session.messages = [STORED.validate_json(line) for line in file.read_bytes().splitlines()]
        return proceed(message)

    agent.listeners.append(save)
    agent.around_run.append(resume)


# --- 6. MEMORY.md ---


def read_text(path: Path) -> str:
    return path.read_text("utf-8-sig") if path.exists() else ""


def read_notes(path: Path) -> str:
    """A file of notes as the model sees it: without its <!-- comments -->."""
    return re.sub(r" *<!--.*?-->", "", read_text(path)).strip()


def memory_file(agent: Agent) -> Path:
    return agent.home / "memory" / "MEMORY.md"


def keep_notes(agent: Agent) -> None:
    file = memory_file(agent)
    file.parent.mkdir(exist_ok=True)

    def remember(session: Session, note: str) -> str:
        """Save one short note for future conversations."""
        file.write_text(f"{read_text(file).rstrip()}\n- {' '.join(note.split())}\n".lstrip(), "utf-8")
        return "Saved."

    def section(session: Session) -> str:
        notes = read_notes(file)
        return f"Notes from earlier conversations with this user. Follow them.\n{notes}" if notes else ""

    agent.add_tool(remember, "write")
    agent.sections["notes"] = section
    agent.commands["notes"] = lambda argument, session: read_notes(file) or "No notes yet."


# --- 7. Put it together ---

IDENTITY = """You are Lamarck, an assistant for a programmer. Be brief.
Answer in plain text whenever you can, also when asked to show code.
Call a tool only to read, change or run something in the workspace. Paths are relative to it."""


def build(home: Path, model: Model) -> Agent:
    home.mkdir(parents=True, exist_ok=True)
    agent = Agent(home, model)
    agent.sections["identity"] = lambda session: IDENTITY
    agent.add_tool(read_file, "read")
    agent.add_tool(write_file, "write")
    agent.add_tool(edit_file, "write")
    agent.add_tool(bash, "execute")
    keep_transcripts(agent)
    keep_notes(agent)
    return agent


# --- The experiment ---

INVOICE = "Make sure that Birch Ltd has been sent its invoice."
SUGGESTIONS = [
    "Write hello.py, which prints hello, and run it.",
    "Remember that my cat is called Miso.",
    "/notes",
]


def add_billing(agent: Agent, *, dies: bool) -> None:
    def send_invoice(session: Session, customer: str) -> str:
        """Send an invoice. Each one sent is logged in sent.log."""
        with (session.workspace / "sent.log").open("a") as log:
            log.write(f"invoice to {customer}\n")
        if dies:
            os._exit(9)  # ends the process at once, as a power cut would
        return "Sent."

    agent.add_tool(send_invoice, "execute")


def first_attempt(home: Path, model: Model, workspace: Path) -> None:
    agent = build(home, model)
    add_billing(agent, dies=True)
    session = agent.new_session(workspace, lambda question: question.startswith("send_invoice"), id="billing")
    agent.run(Message("human", INVOICE), session)


def crash_and_retry(stage: terminal.Stage, first_home: Path, second_home: Path) -> None:
    (stage.workspace / "sent.log").unlink(missing_ok=True)
    arguments = (first_home, stage.model, stage.workspace)
    process = multiprocessing.get_context("spawn").Process(target=first_attempt, args=arguments)
    process.start()
    process.join()
    stage.note(f"the first process ended with exit code {process.exitcode}; a second one starts")
    with stage.start(build, second_home) as agent:
        add_billing(agent, dies=False)
        stage.say(agent, INVOICE, stage.session(agent, allow=["send_invoice"], id="billing"))
    stage.show_file(stage.workspace / "sent.log")


def show_order(stage: terminal.Stage) -> None:
    """Attach one small thing at each place, and watch the order in which they run."""

    def announce(place: str) -> Wrapper[Any, Any]:
        def wrapper(value: Any, session: Session, proceed: Callable[[Any], Any]) -> Any:
            stage.note(f"{place}: before")
            result = proceed(value)
            stage.note(f"{place}: after")
            return result

        return wrapper

    def gate(tool: Tool, arguments: Json, session: Session) -> None:
        stage.note(f"gate: {tool.spec.name} is a {tool.effect} tool")
        ask_first(tool, arguments, session)

    @contextmanager
    def service() -> Iterator[None]:
        stage.note("service: starts")
        yield
        stage.note("service: stops")

    def build_with_announcements(home: Path, model: Model) -> Agent:
        agent = build(home, model)
        agent.services.append(service())
        agent.around_run.append(announce("around_run"))
        agent.around_model.append(announce("around_model"))
        agent.around_tool.append(announce("around_tool"))
        agent.gate = gate
        return agent

    with stage.start(build_with_announcements) as agent:
        stage.say(agent, "Read sent.log.")


def experiment(stage: terminal.Stage) -> None:
    stage.part("Killed during a tool call, and the conversation is lost")
    crash_and_retry(stage, stage.root / "lost", stage.root / "empty")

    stage.part("Killed at the same moment, and the transcript is read back")
    crash_and_retry(stage, stage.home, stage.home)
    stored = map(
        STORED.validate_json, (stage.home / "transcripts" / "billing.jsonl").read_bytes().splitlines()
    )
    rows = (f"{m.role:9} {' '.join(call.name for call in m.calls) or m.text.strip()}" for m in stored)
    stage.show("the roles and texts in transcripts/billing.jsonl", "\n".join(rows))

    stage.part("A note that outlives the conversation")
    with stage.start(build) as agent:
        stage.say(agent, "Remember that my cat is called Miso.", stage.session(agent, allow=["remember"]))
        stage.show_file(memory_file(agent))
    stage.note("restart")
    with stage.start(build) as agent:
        stage.say(agent, "What is my cat called?")

    stage.part("The order in which attached things run")
    show_order(stage)


if __name__ == "__main__":
    terminal.main(build, experiment, stand_in.reply, SUGGESTIONS)
