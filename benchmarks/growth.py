"""What a message costs in a home with ten times the history.

    python benchmarks/growth.py [--homes FOLDER] [--profile CASE]

It runs the whole agent through the SDK, and the review reads every message. The model's words are scripted.
Figures are CPU time, so waiting for the disk is left out. The two homes take turns, so that a busy machine
slows both. Filling them takes a few minutes: with --homes they are kept, and each run works on copies.
It prints Markdown.
"""

import argparse
import cProfile
import gc
import os
import pstats
import random
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from statistics import mean

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from benchmarks import growth_homes, growth_server
from benchmarks.growth_homes import LONG_CHAT, WINDOW
from benchmarks.growth_server import LESSON, cpu_ms
from benchmarks.peers_homes import sentence
from lamarck.assemble import assemble
from lamarck.core.session import Session
from lamarck.learning.review.review import unread_turns
from lamarck.models.remote import load_model
from lamarck.models.scripted import NOTICE
from lamarck.storage.home import Home

ROOT = Path(__file__).resolve().parents[1]
SIZES = {"young": 1, "old": 10}
MESSAGES, STARTS = 40, 4
TARGET, SAME_DISK = 1.5, 1.15


class Running:
    """An agent that stays open, as in a terminal or behind the gateway."""

    def __init__(self, root: Path, workspace: Path, environ: dict[str, str]) -> None:
        home = Home(root, environ=environ, dotenv=root / ".env")
        self.parts = assemble(home, load_model(home))
        self.workspace, self.dice = workspace, random.Random(3)
        self.long_chat = self.resumed()

    def say(self, text: str, session: Session | None = None) -> None:
        """The work that follows an answer is done here and now, so that all of it is counted."""
        session = session or Session(workspace=self.workspace)
        self.parts.agent.run(text.format(sentence(self.dice, 12)), session)
        self.parts.review.catch_up()
        self.parts.recall.sync(session)
        if unread_turns(self.parts.transcripts):
            raise RuntimeError("The review failed.")

    def compact(self) -> None:
        if not self.parts.compactor.command("", self.long_chat).startswith("Compacted"):
            raise RuntimeError("The long chat was not compacted.")

    def resumed(self) -> Session:
        return Session(id=LONG_CHAT, workspace=self.workspace)

    def sizes(self) -> dict[str, int]:
        return {
            "messages": self.parts.home.db.run("SELECT count(*) FROM messages")[0][0],
            "messages in the long chat": len(self.long_chat.messages),
            "notes": len(self.parts.memory.notes(self.long_chat)),
            "skills": len(self.parts.library.all()),
        }

    def bytes_in_use(self) -> int:
        pages, free, size = (
            self.parts.home.db.run(f"PRAGMA {name}")[0][0]
            for name in ("page_count", "freelist_count", "page_size")
        )
        return int((pages - free) * size)


CASES: dict[str, Callable[[Running], None]] = {
    "request": lambda agent: agent.say("Tell me of {}."),
    "question": lambda agent: agent.say("What about {}?"),
    "tool": lambda agent: agent.say("Read notes.txt for {}."),
    "long chat": lambda agent: agent.say("Tell me of {}.", agent.long_chat),
    # As the gateway does it, with a new Session for each message.
    "long chat, resumed": lambda agent: agent.say("Tell me of {}.", agent.resumed()),
    "lesson": lambda agent: agent.say(LESSON + " {}."),
}


def row(name: str, young: float, old: float, unit: str = "ms", target: float = TARGET) -> None:
    verdict = "" if old <= target * young else " **missed**"
    print(f"| {name} | {young:,.1f} {unit} | {old:,.1f} {unit} | {old / young:.2f}×{verdict} |", flush=True)


def cpu_of(action: Callable[[], None]) -> float:
    began = cpu_ms()
    action()
    return cpu_ms() - began


def in_a_running_process(agents: list[Running]) -> None:
    for name, case in CASES.items():
        spent: list[list[float]] = [[] for _ in agents]
        for _ in range(1 + MESSAGES):
            for agent, times in zip(agents, spent, strict=True):
                times.append(cpu_of(partial(case, agent)))
        young, old = (mean(times[1:]) for times in spent)  # the first fills the caches
        row(name, young, old)
    young, old = (cpu_of(agent.compact) for agent in agents)
    row("compacting the long chat, once", young, old)
    young, old = map(disk_for_a_note, agents)
    row("disk for a note", young, old, "KB", SAME_DISK)


def disk_for_a_note(agent: Running, notes: int = 300) -> float:
    """Over many, since the database grows by whole pages."""
    before = agent.bytes_in_use()
    for _ in range(notes):
        growth_homes.add_note(agent.parts, agent.dice, agent.long_chat)
    return (agent.bytes_in_use() - before) / notes / 1000


def in_a_new_process(homes: list[Path], workspace: Path, model: dict[str, str]) -> None:
    dice = random.Random(4)
    environ = model | {"PATH": os.environ["PATH"], "PYTHONPATH": str(ROOT), "HOME": str(workspace.parent)}

    def ask(home: Path, text: str, options: list[str]) -> float:
        began = resource.getrusage(resource.RUSAGE_CHILDREN)
        argv = [sys.executable, "-m", "lamarck", "--home", str(home), "ask", text, *options]
        subprocess.run(
            argv, cwd=workspace, env=environ, stdin=subprocess.DEVNULL, capture_output=True, check=True
        )
        return 1000 * (sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(began[:2]))

    for name, options in {"lamarck ask": [], "lamarck ask, long chat": ["--session", LONG_CHAT]}.items():
        texts = [f"What about {sentence(dice, 12)}?" for _ in range(STARTS)]
        young, old = zip(*([ask(home, text, options) for home in homes] for text in texts), strict=True)
        row(name, mean(young), mean(old))


def profile(agent: Running, case: Callable[[Running], None]) -> None:
    case(agent)
    with cProfile.Profile(time.thread_time) as profiler:
        for _ in range(10):
            case(agent)
    pstats.Stats(profiler).sort_stats("cumulative").print_stats("lamarck/", 60)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--homes", type=Path, help="keep the filled homes here")
    parser.add_argument("--profile", choices=CASES, help="show where the old home's time goes")
    args = parser.parse_args()
    gc.set_threshold(50_000)  # as the `lamarck` command does
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as opened:
        kept = (args.homes or Path(scratch, "filled")).resolve()
        workspace, homes = kept / "workspace", [Path(scratch, name) for name in SIZES]
        workspace.mkdir(parents=True, exist_ok=True)
        (workspace / "notes.txt").write_text("A line of notes.\n" * 50)
        for copy in homes:
            if not (kept / copy.name).exists():
                shutil.rmtree(draft := kept / "draft", ignore_errors=True)
                growth_homes.fill(draft, workspace, SIZES[copy.name])
                draft.rename(kept / copy.name)
            shutil.copytree(kept / copy.name, copy)
        model = growth_server.start(WINDOW)
        agents = [Running(home, workspace, model) for home in homes]
        for agent in agents:
            opened.enter_context(closing(agent.parts.agent))
            agent.say("Hello again.", agent.long_chat)
        if args.profile:
            return profile(agents[-1], CASES[args.profile])
        print(f"{NOTICE}\n\n| | Young home | Old home | Ratio |\n| --- | --: | --: | --: |")
        for (name, young), old in zip(agents[0].sizes().items(), agents[1].sizes().values(), strict=True):
            print(f"| {name} | {young:,} | {old:,} | |")
        in_a_running_process(agents)
        opened.close()
        return in_a_new_process(homes, workspace, model)


if __name__ == "__main__":
    main()
