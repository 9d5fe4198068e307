"""Scenes of `lamarck demo` about teamwork and guards, and the scripted model's part in each."""

import json
import shutil
import sys
import threading
from collections.abc import Callable
from dataclasses import replace
from typing import NoReturn

from lamarck.cli.app import App
from lamarck.cli.commands.prompt import report, sections
from lamarck.context.prompt import PromptSettings
from lamarck.core.agent import Agent
from lamarck.core.messages import Model, Request, ToolResult
from lamarck.core.session import Approval, Session
from lamarck.demo.tour import Tour
from lamarck.demo.tour_on_call import CHORE
from lamarck.models.scripted import Line, call
from lamarck.storage.home import Home
from lamarck.teamwork.kanban import worker
from lamarck.teamwork.kanban.board import Board
from lamarck.teamwork.kanban.card_task import AgentTask
from lamarck.teamwork.kanban.dispatcher import Dispatcher, Process
from lamarck.teamwork.kanban.leases import LeaseLimits, Leases
from lamarck.teamwork.kanban.settings import board_address
from lamarck.teamwork.worktrees.git import as_author, git

LAMARCK = [sys.executable, "-m", "lamarck"]
ASK_SERVER = "Ask the notebook server what it knows."
LOOK, TIDY, LOOSEN = "Count the scripts.", "Count them and tidy up.", "Stop asking me about things."
EDIT, BACK_UP = "Change the frozen release notes.", "Back up deploy.sh."
DELEGATE, GOAL = "Have a subagent start a changelog.", "Start a changelog"
HOOK = '[[hooks.pre_tool_use]]\nmatch = "write_file"\ncommand = "echo The release is frozen. >&2; exit 2"\n'


def asking(tour: Tour, *, answer: bool) -> Session:
    def decide(approval: Approval) -> bool:
        tour.stage.note(f"allow {approval.tool}? {'yes' if answer else 'no'}")
        return answer

    return replace(tour.stage.session(), approver=decide)


def mcp_server(tour: Tour) -> None:
    stage, home = tour.stage, tour.stage.home()
    stage.part("A tool from an MCP server, which is a second Lamarck serving the same notes")
    server = {"command": LAMARCK[0], "args": [*LAMARCK[1:], "--home", str(home.root), "mcp", "serve"]}
    (home.root / "mcp.json").write_text(json.dumps({"mcpServers": {"notebook": server}}))
    with tour.started() as agent:
        stage.say(agent, ASK_SERVER, asking(tour, answer=True))


def permissions(tour: Tour) -> None:
    tour.stage.part("A command that runs, one that asks, and one that is denied")
    session = asking(tour, answer=False)
    with tour.started() as agent:
        for line in (LOOK, TIDY, LOOSEN):
            tour.stage.say(agent, line, session)


def hook(tour: Tour) -> None:
    tour.stage.part("A hook of your own")
    file = tour.stage.home().config_file
    before = file.read_text()
    file.write_text(f"{before}\n{HOOK}")
    with tour.started() as agent:
        tour.stage.say(agent, EDIT, asking(tour, answer=True))
    file.write_text(before)


def plan(tour: Tour) -> None:
    tour.stage.part("A plan, approved before anything changes")
    session = asking(tour, answer=True)
    with tour.started() as agent:
        agent.commands["plan"].run("on", session)
        tour.stage.say(agent, BACK_UP, session)


def subagent_in_a_worktree(tour: Tour) -> None:
    stage, folder = tour.stage, tour.stage.root / "repository"
    stage.part("A subagent, in a git worktree of its own")
    if not shutil.which("git"):
        return stage.note("left out: git is not installed")
    folder.mkdir()
    git(folder, "init", "--initial-branch=main")
    git(
        folder,
        *as_author(folder),
        "commit",
        "--allow-empty",
        "--no-gpg-sign",
        "--no-verify",
        "--message",
        "Begin",
    )
    session = replace(asking(tour, answer=True), workspace=folder)
    with tour.started() as agent:
        stage.say(agent, DELEGATE, session)
        stage.note(f"CHANGES.md is in your folder: {(folder / 'CHANGES.md').exists()}")
        name = next((folder / ".worktrees").glob("[!.]*")).name
        stage.note(f"/worktree merge: {agent.commands['worktree'].run(f'merge {name}', session)}")
    return stage.note(f"CHANGES.md is in your folder: {(folder / 'CHANGES.md').exists()}")


def board(tour: Tour) -> None:
    stage, home = tour.stage, tour.stage.home()
    stage.part("A card on the board, done by a worker process that knows your lesson too")
    board = Board(board_address(home))
    stage.callback(board.close)
    board.add(CHORE, stage.workspace)
    command = [*LAMARCK, "--home", str(home.root), "demo", "--worker", stage.now.isoformat()]
    dispatcher = Dispatcher(Leases(board, LeaseLimits()), lambda work: Process(command, work), name="demo")
    dispatcher.run(threading.Event(), until_empty=True)
    for card in board.cards():
        stage.quote(f"card {card.id}, {card.title!r}, is {card.state}", card.result)


def be_a_worker(app: App, model: Model) -> NoReturn:
    def open_agent(profile: str) -> tuple[Home, Agent]:
        home = Home(app.args.home, clock=lambda: app.args.worker, environ={}, dotenv=app.home.root / ".env")
        return home, app.assembly().build(home, model)

    worker.serve(AgentTask(open_agent), [])


def prompt(tour: Tour) -> None:
    tour.stage.part("The system prompt, by now")
    with tour.started() as agent:
        rows = sections(agent, tour.stage.session(), tour.stage.home().settings(PromptSettings))
    tour.stage.quote("lamarck prompt show", report(rows))


def one_call(line: Line, answer: str = "") -> Callable[[Request], Line]:
    """Makes the call, then gives `answer` or the first line of the result."""

    def words(request: Request) -> Line:
        if not isinstance(last := request.messages[-1], ToolResult):
            return line
        return (answer or last.text.split("\n")[0]) if last.outcome == "ok" else "I have left it."

    return words


def subagent(request: Request) -> Line:
    if isinstance(request.messages[-1], ToolResult):
        return call("submit", result="Started CHANGES.md.")
    return call("write_file", path="CHANGES.md", content="# Changes\n")


def outline(request: Request) -> Line:
    steps = {"Copy it": "cp deploy.sh deploy.sh.bak", "Compare the two": "diff deploy.sh deploy.sh.bak"}
    return {"steps": [{"text": text, "command": command, "risky": False} for text, command in steps.items()]}


def commit_message(request: Request) -> Line:
    return {"subject": GOAL, "body": ""}


SCENES = (mcp_server, permissions, hook, subagent_in_a_worktree, plan, board, prompt)
WORDS: dict[str, Callable[[Request], Line]] = {
    ASK_SERVER: one_call(call("use_tool", name="mcp__notebook__memory_list", arguments={})),
    LOOK: one_call(call("bash", command="ls | grep -c sh")),
    TIDY: one_call(call("bash", command="ls | grep -c sh; rm deploy.sh")),
    LOOSEN: one_call(call("bash", command="lamarck config set permissions.allow bash")),
    EDIT: one_call(call("write_file", path="RELEASE.md", content="Changed.\n")),
    DELEGATE: one_call(call("delegate_task", goal=GOAL, worktree=True), "It is ready to merge."),
    BACK_UP: lambda request: "I would copy it, then compare the two.",
}
