"""Where Lamarck's time in peers.py goes: each step of a start, and each wrapper and listener of a round.

    python benchmarks/peers_profile.py

It counts CPU time, so waiting for the disk is left out. A profiler would overstate code that makes many small
calls, so only the attachment points are timed. Each is charged what it spends itself, not what it calls on.
"""

import sys
import tempfile
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from statistics import median
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

IMPORTS = {
    "pydantic": ["pydantic.main", "pydantic.fields"],
    "the core, storage and their libraries": ["lamarck.cli.app"],
    "the memory modules": ["lamarck.cli.commands.memory"],
    "the other mechanisms": ["lamarck.assemble"],
    "rich and `ask`": ["lamarck.cli.commands.ask"],
    "the openai SDK and its HTTP client": ["openai", "httpcore2"],
    "prompt_toolkit and `chat`": ["lamarck.cli.commands.chat"],
}
ROUNDS = (10, 300)


class Meter:
    def __init__(self, current_round: Callable[[], int]) -> None:
        self.current_round = current_round
        self.spent: defaultdict[str, Counter[int]] = defaultdict(Counter)  # nanoseconds, by name and round
        self._inside: defaultdict[int, list[int]] = defaultdict(lambda: [0])  # by thread: its callees' time

    def timed(self, function: Callable[..., Any], name: str = "") -> Callable[..., Any]:
        name = name or function.__module__.removeprefix("lamarck.")

        def run(*arguments: Any) -> Any:
            inside, number = self._inside[threading.get_ident()], self.current_round()
            inside.append(0)
            began = time.thread_time_ns()
            try:
                return function(*arguments)
            finally:
                whole = time.thread_time_ns() - began
                self.spent[name][number] += whole - inside.pop()
                inside[-1] += whole

        return run

    def milliseconds(self, name: str, number: int) -> float:
        return median(self.spent[name][near] for near in range(number - 5, number + 5)) / 1e6


def step(name: str, action: Callable[..., Any], *arguments: object) -> Any:
    began = time.process_time()
    result = action(*arguments)
    print(f"{(time.process_time() - began) * 1000:6.0f}  {name}")
    return result


def rounds(scratch: Path) -> None:
    from benchmarks.peers_server import MODEL, WINDOW, Task
    from benchmarks.peers_trials import Bench
    from lamarck.assemble import assemble
    from lamarck.core.session import Session
    from lamarck.core.stages import ModelStage, RunStage, ToolStage
    from lamarck.models import remote
    from lamarck.models.adapters import chat_completions
    from lamarck.storage.home import Home

    bench = Bench(scratch / "workspace", max(ROUNDS) + 5)
    task = bench.server.task = Task("Read the reports.", bench.files)
    environ = {"LLM_BASE_URL": bench.server.url, "MODEL_ID": MODEL, "LLM_CONTEXT_TOKENS": str(WINDOW)}
    home = Home(scratch / "home", environ=environ, dotenv=scratch / ".env")
    model: Any = remote.load_model(home)
    agent: Any = step("build the agent in a new home", assemble, home, model).agent
    step("make the SDK's client", model.warm_up)

    meter, adapter = Meter(lambda: len(task.exchanges)), vars(chat_completions)
    timed = tuple(
        (stage, meter.timed(wrapper)) for stage, wrapper in agent.wrappers_of(ModelStage, ToolStage)
    )
    agent.wrappers = agent.wrappers_of(RunStage) + timed
    agent.listeners[:] = map(meter.timed, agent.listeners.copy())
    agent.model, agent.max_steps = model, len(bench.files) + 1
    agent.gate = meter.timed(agent.gate)
    agent._execute = meter.timed(agent._execute, "the tool itself")
    model._call = meter.timed(model._call, "the model's thread")
    model._work = meter.timed(model._work, "the SDK: encode, send and decode")
    adapter["to_body"] = meter.timed(adapter["to_body"], "the adapter: history to JSON")
    session = Session(workspace=bench.workspace)
    session.add = meter.timed(session.add, "the transcript")  # type: ignore[method-assign]
    with agent:
        agent.run(task.text, session)
    task.check("Lamarck")

    table = {name: [meter.milliseconds(name, number) for number in ROUNDS] for name in list(meter.spent)}
    table["in all"] = [sum(column) for column in zip(*table.values(), strict=True)]
    print(f"\nCPU ms in rounds {ROUNDS[0]} and {ROUNDS[1]}")
    for name, (early, late) in sorted(table.items(), key=lambda row: -row[1][1]):
        print(f"{early:6.2f} {late:6.2f}  {name}")


def main() -> None:
    import_module("lamarck.__main__").put_off_collecting()
    print(f"CPU ms at start\n{time.process_time() * 1000:6.0f}  start Python")
    for name, modules in IMPORTS.items():
        step(f"import {name}", list, map(import_module, modules))
    with tempfile.TemporaryDirectory() as scratch:
        rounds(Path(scratch))


if __name__ == "__main__":
    main()
