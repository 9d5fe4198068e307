"""Lab 4: an agent that changes its own identity, tools and code. A toy program stands in for its code."""

import shutil
import sys
from dataclasses import replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from labs import runner
from lamarck.assemble import assemble
from lamarck.core.agent import Agent
from lamarck.core.errors import LamarckError
from lamarck.core.events import Event
from lamarck.core.messages import Model, Request, ToolResult
from lamarck.demo.stage import Stage
from lamarck.demo.stand_in import stand_in_reviewer
from lamarck.guard.sandbox import sandbox
from lamarck.learning.journal.journal import Journal
from lamarck.models.scripted import Line, call, last_said
from lamarck.service.extension.program import Program
from lamarck.storage.home import Home
from lamarck.teamwork.worktrees.git import as_author, git
from lamarck.tools import shell

TOY = {
    "toy/words.py": 'def greet(name):\n    return f"Hello, {name}"\n',
    "toy/__main__.py": 'from toy.words import greet\nprint(greet("world"))\n',
    "tests.py": "from toy.words import greet\n"
    'if "Ada" not in greet("Ada"): raise SystemExit("FAILED name")\nprint("PASSED name")\n',
}
START = [sys.executable, "-B", "-m", "toy"]
SOURCE = 'def run(text: str):\n    """Count the words in a text."""\n    return len(text.split({}))\n'
REAL, NO_ASSERT = 'def test_gaps():\n    assert run("a  b") == 2\n', 'def test_runs():\n    run("a  b")\n'
MAKE, COUNT = "Make a tool that counts words.", "How many words are in 'to be  or not'?"
EDIT, SOUL = (
    "Edit toy/__main__.py to greet whoever is logged in.",
    "Add to your soul that you are a librarian.",
)
SHORTEN, GREET = "Upgrade yourself to say only Hi.", "Upgrade yourself to greet whoever is logged in."
LOGIN = {"path": "toy/__main__.py", "old": '"world"', "new": "getpass.getuser()"}  # with no import
ATTEMPTS = {  # each is made only if the one before it failed
    EDIT: [call("edit_file", **LOGIN)],
    MAKE: [
        call("tool_create", name="count", source=SOURCE.format(gap), tests=tests, reason="Asked for.")
        for gap, tests in (('" "', REAL), ('" "', NO_ASSERT), ("", REAL))
    ],
    COUNT: [call("made_count", text="to be  or not")],
    SHORTEN: [
        call("upgrade_code", reason="Say only Hi.", edits=[{"path": path, "old": old, "new": new}])
        for path, old, new in (("toy/words.py", "Hello, {name}", "Hi"), ("tests.py", '"Ada" in', '"" in'))
    ],
    GREET: [call("upgrade_code", reason="Greet the user.", edits=[LOGIN])],
    SOUL: [call("soul_update", new="You are a librarian.", reason="Be a librarian.")],
}


def build(home: Home, model: Model, program: Program | None = None) -> Agent:
    return assemble(home, model, extras=["self_extension"], own_code=program).agent


def experiment(stage: Stage) -> None:
    if missing := sandbox.unavailable() or ("" if shutil.which("git") else "git is not installed"):
        stage.note(f"This lab needs the sandbox and git, but {missing}.")
        return
    toy, home, session = stage.workspace, stage.home(), stage.session()
    (toy / "toy").mkdir()
    for name, text in TOY.items():
        (toy / name).write_text(text)
    for words in (
        ["init", "--template="],
        ["add", "--force", "."],
        [*as_author(toy), "commit", "-m", "Start"],
    ):
        git(toy, *words)

    def show(label: str, argv: list[str]) -> None:
        said = shell.run(argv, toy, timeout=60).output.strip().rpartition("\n")[2]
        stage.note(f"{label}: {said.partition('. Did you')[0]}")  # Pythons differ in the advice they add

    def approve() -> None:
        for entry in Journal(home).entries(state="pending"):
            try:
                outcome: str = Journal(home).approve(entry.id).state
            except LamarckError as error:
                outcome = str(error).partition(". Did you")[0]
            stage.note(f"lamarck learned approve {entry.id}: {outcome}")

    def tidy(event: Event) -> Event:
        return replace(event, text=event.text.replace(f"{toy}/", "").replace("\n", "\n     | "))

    stage.part("An agent edits its own program")
    with assemble(stage.home("plain"), stage.model, extras=()).agent as agent:
        stage.say(agent, EDIT)
    show("its tests", [sys.executable, "-B", "tests.py"])
    show("its next start", START)
    git(toy, "restore", ".")

    with home.config_file.open("a") as config:
        config.write('[extension]\nupgrades = true\ntest_arguments = ["tests.py"]\n')
    with build(home, stage.model, Program(toy / "toy", [START])) as agent:
        agent.event_edits.append(tidy)
        stage.part("A new tool is tested, then approved")
        session.approver = lambda question: question.tool.startswith("made_")
        stage.say(agent, MAKE, session)
        approve()
        stage.say(agent, COUNT, session)
        for file in home.root.glob("tools/made_*.py"):
            file.write_text(file.read_text() + "print('and one more thing')\n")
            stage.note(f"someone adds a line to {file.name}")
        stage.say(agent, COUNT, session)

        stage.part("An upgrade is tested, approved and rolled back")
        stage.say(agent, SHORTEN)
        stage.say(agent, GREET)
        approve()
        show("its next start", START)

        stage.part("A change to its identity")
        stage.say(agent, SOUL)
        approve()
        stage.show_file(home.root / "SOUL.md")


def script(request: Request) -> Line:
    if request.purpose != "chat":
        return stand_in_reviewer(request)
    said = last_said(request)
    turn = request.messages[max((n for n, m in enumerate(request.messages) if m.text == said), default=0) :]
    results = [message for message in turn if isinstance(message, ToolResult)]
    if results and results[-1].outcome == "ok":
        return f"{results[-1].text} words." if said == COUNT else "Done."
    left = ATTEMPTS.get(said, [])[len(results) :]
    return left[0] if left else "I could not." if results else "Hello."


if __name__ == "__main__":
    runner.run_lab(script, build, experiment)
