"""The course's terminal: a chapter's flags, the printing of its experiment, its chat, and its exercises."""

import argparse
import json
import re
import sys
import tempfile
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING

import llm
from llm import Message, Model, ModelError, Request

if TYPE_CHECKING:
    from s01_agent_loop.agent_loop import Agent, Session

Build = Callable[[Path, Model], "Agent"]
Prepare = Callable[[Path, Path], None]  # given a new home and workspace, puts there what the suggestions need
SCRIPTED = "The model's words are scripted. Everything else is real."
CONTROL = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
ASKING = threading.Lock()


def out(text: str) -> None:
    """Control characters are printed as escapes, so that no file or model can redraw the screen."""
    print(CONTROL.sub(lambda found: ascii(found[0])[1:-1], text) + "\n", end="", flush=True)


def ask_person(question: str) -> bool:
    with ASKING:
        out(f"  ? {question}\n    Allow? [y/N]")
        return sys.stdin.readline().strip().lower() in ("y", "yes", "是", "是的")


def logged(send: Callable[[Request], Message], request: Request) -> Message:
    def line(message: Message) -> str:
        calls = [f"{call.name}({json.dumps(call.arguments, ensure_ascii=False)})" for call in message.calls]
        return f"{message.role}: {' '.join([message.text, *calls]).strip()}"

    parts = [f"request ({request.purpose})", f"system: {request.system}"]
    parts += [f"tool: {json.dumps(vars(tool))}" for tool in request.tools]
    parts += [f"form: {json.dumps(request.form.model_json_schema())}"] if request.form else []
    out(indent("\n".join([*parts, *map(line, request.messages)]), "  > ", lambda _: True))
    reply = send(request)
    out(indent(line(reply), "  < ", lambda _: True))
    return reply


class Screen:
    """Prints the turns of an agent: its calls, their results, its answer and its notices."""

    def __init__(self) -> None:
        self.watched: set[str] = set()  # the conversations on screen; a job's or a subagent's is not

    def out(self, text: str) -> None:
        out(text)

    def attach(self, agent: "Agent") -> None:
        agent.tell = lambda notice: self.out(f"  ✦ {notice}")
        agent.listeners.append(self.print_step)

    def print_step(self, message: Message, session: "Session") -> None:
        if session.id in self.watched:
            for call in message.calls:
                self.brief(f"           ● {call.name} {' '.join(map(str, call.arguments.values()))}")
            if message.role == "tool":
                self.brief(f"             {message.text.strip()}")

    def brief(self, text: str) -> None:
        first, *rest = text.rstrip().split("\n")
        self.out(first[:106] + (" ..." if rest or len(first) > 106 else ""))

    def turn(self, agent: "Agent", text: str, session: "Session") -> str:
        """A slash command, or else a message to the model."""
        self.watched.add(session.id)
        command = re.fullmatch(r"/([\w-]+)(?:\s+(.*))?", text, re.DOTALL)
        if not command:
            answer = agent.run(Message("human", text), session)
            self.out("  lamarck  " + indent(answer.strip(), " " * 11).lstrip())
            return answer
        if command[1] in agent.commands:
            answer = agent.commands[command[1]](command[2] or "", session)
        else:
            answer = "Commands: " + " ".join(f"/{name}" for name in [*agent.commands, "new", "quit"])
        self.out(indent(answer.rstrip(), " " * 11))
        return answer


class Stage(Screen):
    """Where an experiment runs: a temporary home and workspace, and a clock that moves only when told to."""

    def __init__(self, model: Model, root: Path, *, quiet: bool = False) -> None:
        super().__init__()
        self.model, self.root, self.quiet = model, root.resolve(), quiet
        self.home, self.workspace = self.root / "home", self.root / "work"
        self.workspace.mkdir(parents=True, exist_ok=True)
        self.now = datetime(2026, 3, 2, 9, 30, tzinfo=UTC)
        self.printed: list[str] = []
        self.parts = self.sessions = 0
        self.held: list[str] | None = None

    @contextmanager
    def start(self, build: Build, home: Path | None = None) -> Iterator["Agent"]:
        """Build an agent and run its services. Starting another on the same home is a restart."""
        agent = build(home or self.home, self.model)
        self.attach(agent)
        agent.now, agent.tell = lambda: self.now, self.notice
        with agent.running():
            yield agent

    def session(self, agent: "Agent", *, allow: Collection[str] = (), id: str = "") -> "Session":
        """A script may do anything. A live model may edit files, and make calls that start as in `allow`."""

        def approve(question: str) -> bool:
            expected = self.model.scripted or question.startswith(("write_file ", "edit_file ", *allow))
            return expected or (sys.stdin.isatty() and ask_person(question))

        self.sessions += 1
        return agent.new_session(self.workspace, approve, id=id or f"c{self.sessions}")

    def say(self, agent: "Agent", text: str, session: "Session | None" = None) -> str:
        """Type one line, in a new conversation unless one is given, and wait for the work that it starts."""
        self.out(f"  you      {text}")
        self.held = []  # notices come from other threads; printing them last keeps every run the same
        try:
            answer = self.turn(agent, text, session or self.session(agent))
            agent.wait()
            return answer
        finally:
            held, self.held = self.held, None
            for notice in held:
                self.notice(notice)

    def notice(self, text: str) -> None:
        if self.held is None:
            self.out(f"  ✦ {text}")
        else:
            self.held.append(text)

    def part(self, title: str) -> None:
        self.parts += 1
        self.out(f"\n{self.parts}. {title}")

    def note(self, line: str) -> None:
        self.out(f"  -- {line}")

    def show(self, title: str, text: str) -> None:
        self.out(f"  -- {title}:\n" + indent(text.rstrip() or "(empty)", "     | ", lambda _: True))

    def show_file(self, path: Path) -> None:
        name = path.relative_to(self.root).as_posix().partition("/")[2]
        self.show(name, path.read_text("utf-8") if path.exists() else "(no such file)")

    def brief(self, text: str) -> None:
        super().brief(text.replace(f"{self.root}/", ""))

    def out(self, text: str) -> None:
        self.printed.append(text.replace(f"{self.root}/", ""))
        if not self.quiet:
            out(self.printed[-1])


@contextmanager
def typed_lines() -> Iterator[Callable[[], str]]:
    """In a terminal, a notice from another thread is printed above the line that is being typed."""
    if not sys.stdin.isatty():
        yield input
        return
    from prompt_toolkit import PromptSession
    from prompt_toolkit.patch_stdout import patch_stdout

    prompt = PromptSession[str]("  you      ")

    def read() -> str:
        with patch_stdout():
            return prompt.prompt()

    yield read


def chat(agent: "Agent", workspace: Path, suggestions: Sequence[str]) -> None:
    out(f"Home: {agent.home}\nWorkspace: {workspace}\nTry these (/help lists commands, /quit leaves):")
    out("".join(f"    {suggestion}\n" for suggestion in suggestions))
    screen = Screen()
    screen.attach(agent)
    with agent.running(), typed_lines() as read:
        session = agent.new_session(workspace, ask_person)
        while True:
            try:
                text = re.sub("^／", "/", read().strip())  # a Chinese keyboard types a full-width slash
            except (EOFError, KeyboardInterrupt):
                return
            if text in ("/quit", "/exit", "exit", "quit"):
                return
            try:
                if text == "/new":
                    agent.wait()
                    session = agent.new_session(workspace, ask_person)
                    out("  -- a new conversation")
                elif text:
                    screen.turn(agent, text, session)
                if not sys.stdin.isatty():  # a person takes a moment to type the next line; a pipe does not
                    agent.wait()
            except (ModelError, OSError, ValueError) as error:
                out(f"  ✗ {error}")
            except KeyboardInterrupt:
                out("  ✗ Stopped.")


def main(
    build: Build,
    experiment: Callable[[Stage], None],
    script: llm.Script,
    suggestions: Sequence[str],
    prepare: Prepare | None = None,
) -> None:
    """A chapter's command line."""
    saved, name = Path(__file__).resolve().parent / "build", Path(sys.argv[0]).stem
    parser = argparse.ArgumentParser(description=sys.modules["__main__"].__doc__)
    parser.add_argument("--chat", action="store_true", help="skip the experiment and open the chat")
    parser.add_argument("--live", action="store_true", help="run the experiment on the model in .env")
    parser.add_argument("--show-requests", action="store_true", help="print each request and its reply")
    parser.add_argument("--home", type=Path, help=f"the chat's home (default: build/homes/{name})")
    parser.add_argument(
        "--workspace", type=Path, help="a folder for the chat to work in (default: a scratch one)"
    )
    args = parser.parse_args()
    if args.workspace and not args.workspace.is_dir():
        parser.error(f"{args.workspace} is not a folder")

    def announce(model: Model) -> Model:
        out(SCRIPTED if model.scripted else f"The model is {model.name}.")
        return replace(model, send=partial(logged, model.send)) if args.show_requests else model

    try:
        if not args.chat:
            model = announce(llm.load(llm.settings()) if args.live else llm.stand_in(script))
            with tempfile.TemporaryDirectory(prefix="lamarck-") as root:
                experiment(Stage(model, Path(root)))
            if args.live or not (sys.stdin.isatty() and sys.stdout.isatty()):
                return
            out("\nNow it is your turn.")
        try:
            model = llm.load(llm.settings())
        except ModelError as problem:
            if args.live:
                raise
            out(str(problem))
            model = llm.stand_in(script)
        home = (args.home or saved / "homes" / name).resolve()
        workspace = (args.workspace or home / "workspace").resolve()
        if not workspace.exists():
            workspace.mkdir(parents=True)
            if prepare:
                prepare(home, workspace)
        chat(build(home, announce(model)), workspace, suggestions)
    except (ModelError, OSError, ValueError) as error:
        sys.exit(f"✗ {error}")
    except KeyboardInterrupt:
        sys.exit(130)


Task = Callable[
    [Stage], Iterable[str]
]  # runs an agent with the reader's code in it, and yields what is wrong


def problems(task: Task, script: llm.Script) -> list[str]:
    with tempfile.TemporaryDirectory(prefix="lamarck-") as root:
        try:
            return list(task(Stage(llm.stand_in(script), Path(root), quiet=True)))
        except NotImplementedError as unwritten:
            return [f"Not written yet: {unwritten}"]


def grade(tasks: Sequence[Task], script: llm.Script) -> None:
    """An exercise's command line."""
    out(SCRIPTED)
    found = [problems(task, script) for task in tasks]
    for number, (task, wrong) in enumerate(zip(tasks, found, strict=True), 1):
        out(f"\n{number}. {task.__doc__}")
        out("\n".join(f"  ✗ {problem}" for problem in wrong) or "  ✓ Every check passes.")
    sys.exit(any(found))
