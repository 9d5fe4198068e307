"""What checkpoints add to a turn, in a workspace whose other files have not changed.

    python benchmarks/checkpoints.py [--files 5000] [--turns 30]

The agent is the installed one, and the model's words are scripted. Each turn is timed with checkpoints and
without, in alternation, and the figure is the difference of the two medians. It exits with 1 if a turn of
one call adds 100 ms or more, or if a turn cannot be undone.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import nullcontext
from itertools import count
from pathlib import Path
from unittest.mock import patch

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from lamarck.assemble import assemble
from lamarck.core.agent import Agent
from lamarck.core.messages import ToolCall, ToolResult
from lamarck.core.session import Session
from lamarck.guard.checkpoints import recording
from lamarck.models.scripted import ScriptedModel, call
from lamarck.storage.home import Home

TARGET_MS = 100
NUMBERS = count()
CALLS: dict[str, Callable[[], ToolCall]] = {
    "A `write_file`": lambda: call("write_file", path="notes.txt", content=str(next(NUMBERS))),
    "A command that changes nothing": lambda: call("bash", command="sh -c true"),
    "A command that makes a file": lambda: call("bash", command=f"echo > {next(NUMBERS)}.txt"),
    "A command that changes one file": lambda: call("bash", command=f"echo {next(NUMBERS)} > out.txt"),
}


def fill(workspace: Path, files: int) -> None:
    """A repository with files of 4 KB, 20 to a folder, and an ignored folder."""
    (workspace / "dist").mkdir(parents=True)
    (workspace / "dist" / "bundle.js").write_text("built")
    (workspace / ".gitignore").write_text("dist/\n*.log\n")
    for number in range(files):
        path = workspace / f"part{number // 400}" / f"module{number // 20}" / f"file{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(os.urandom(2048).hex())
    for arguments in (["init", "--quiet"], ["add", "--all"]):
        subprocess.run(["git", "-C", workspace, *arguments], check=True)


def build(root: Path, *, checkpoints: bool) -> tuple[Agent, ScriptedModel]:
    home, model = Home(root), ScriptedModel(lambda request: "")
    home.config_file.write_text("[review]\nenabled = false\n")
    with nullcontext() if checkpoints else patch.object(recording, "install"):
        return assemble(home, model).agent, model


def turn_ms(agent: Agent, model: ScriptedModel, workspace: Path, made: ToolCall) -> float:
    model.script = lambda request: "Done." if isinstance(request.messages[-1], ToolResult) else made
    session = Session(workspace=workspace, approver=lambda question: True)
    began = time.perf_counter()
    agent.run("Go on.", session)
    elapsed = time.perf_counter() - began
    if failed := [m.text for m in session.messages if isinstance(m, ToolResult) and m.outcome != "ok"]:
        sys.exit(f"A call failed: {failed[0]}")
    return elapsed * 1000


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--files", type=int, default=5_000)
    parser.add_argument("--turns", type=int, default=30)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        fill(workspace := Path(scratch, "work"), args.files)
        (spare := Path(scratch, "spare")).mkdir()  # or its changes would be the other agent's to save
        plain = build(Path(scratch, "without"), checkpoints=False)
        saving = build(Path(scratch, "with"), checkpoints=True)
        with plain[0], saving[0]:
            first = turn_ms(*saving, workspace, call("bash", command="sh -c true"))
            print(f"The first turn, which copies {args.files:,} files: {first / 1000:.1f} s")
            added = []
            for name, make in CALLS.items():
                pairs = [
                    (turn_ms(*plain, spare, make()), turn_ms(*saving, workspace, make()))
                    for _ in range(args.turns)
                ]
                without, with_them = map(statistics.median, zip(*pairs, strict=True))
                added.append(with_them - without)
                print(f"{name}: {added[-1]:.0f} ms added ({without:.0f} ms without)")
            turn_ms(*saving, workspace, call("bash", command="rm -r part0"))
            saving[0].commands["undo"].run("", Session(workspace=workspace))
        if len(list(workspace.glob("part*/*/*.py"))) != args.files:
            sys.exit("The undo did not bring the deleted files back.")
    print(f"Load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores. Target: under {TARGET_MS} ms.")
    return int(max(added) >= TARGET_MS)


if __name__ == "__main__":
    sys.exit(main())
