"""Lab 1: two tools that keep work out of the conversation, and what each one saves."""

import json
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from labs import runner
from lamarck.assemble import assemble
from lamarck.core.agent import Agent
from lamarck.core.messages import AssistantMessage, Model, Request, ToolResult
from lamarck.core.session import Session
from lamarck.core.stages import ModelStage
from lamarck.demo.stage import Stage
from lamarck.models.scripted import Line, call, last_said
from lamarck.storage.home import Home

LOGS = [f"logs/day{day}.log" for day in range(1, 9)]
COUNT = "How many requests in logs/ ended in 500?"
CHANGE, VAGUE = "In rates.py, make zone_47 charge 9 a kilo.", "In rates.py, make the zone cheaper."
HINTS = {"batch": " Read the files all at once.", "exec": " Use a script.", "edit": " Use the editor."}
TALLY = "from glob import glob\nprint(sum(open(log).read().count(' 500 ') for log in glob('logs/*')))"
ZONE = 'def zone_{n}(kilos):\n    """A parcel to zone {n}, in cents."""\n    return kilos * {rate}\n'
RATES = "\n".join(ZONE.format(n=n, rate=5) for n in range(1, 50))
FIX = {"path": "rates.py", "old": ZONE.format(n=47, rate=5), "new": ZONE.format(n=47, rate=9)}


def plain(home: Home, model: Model) -> Agent:
    return assemble(home, model, extras=()).agent


def build(home: Home, model: Model) -> Agent:
    return assemble(home, model, extras=["scripts_and_editor"]).agent


def size(request: Request) -> int:
    """The bytes of a request's text, calls and tool descriptions, without any provider's wrapping."""
    calls = [c.arguments for m in request.messages if isinstance(m, AssistantMessage) for c in m.calls]
    tools = [json.dumps(vars(tool)) for tool in request.tools]
    return len("".join([request.system, *tools, *calls, *(m.text for m in request.messages)]).encode())


def measure(stage: Stage, label: str, text: str, *, with_lab: bool = False, show: bool = True) -> None:
    home, session = stage.home(label), stage.session(allow=[f"# python\n{TALLY}"])
    home.config_file.write_text('[user]\ntimezone = "UTC"\n[review]\nenabled = false\n')
    (stage.workspace / "rates.py").write_text(RATES)
    sent: dict[str, list[int]] = {"agent": [], "editor": []}

    def meter(
        request: Request, of: Session, ask: Callable[[Request, Session], AssistantMessage]
    ) -> AssistantMessage:
        anywhere = replace(request, system=request.system.replace(str(of.workspace), ""))  # paths differ
        sent["agent" if of is session else "editor"].append(size(anywhere))
        return ask(request, of)

    with (build if with_lab else plain)(home, stage.model) as agent:
        agent.wrap(ModelStage.WIRE, meter)
        if show:
            stage.say(agent, text, session)
        else:
            stage.note(f"{label}, answer: {agent.run(text, session).text}")
    for who, sizes in sent.items():
        if sizes:
            grew = f", conversation grew by {(sizes[-1] - sizes[0]) / 1000:.1f} kB" * (who == "agent")
            stage.note(f"{label}, {who}: round trips {len(sizes)}, sent {sum(sizes) / 1000:.1f} kB{grew}")


def experiment(stage: Stage) -> None:
    (stage.workspace / "logs").mkdir()
    for day, name in enumerate(LOGS, 1):
        rows = (f"GET /orders/{day}{n:03} {200 if n % (day + 9) else 500} {n % 90}ms\n" for n in range(100))
        (stage.workspace / name).write_text("".join(rows))

    stage.part(f"{COUNT} With read_file")
    measure(stage, "one by one", COUNT, show=False)
    measure(stage, "all at once", COUNT + HINTS["batch"], show=False)

    stage.part("With exec")
    measure(stage, "exec", COUNT + HINTS["exec"], with_lab=True)

    stage.part("One line of a long file, with edit_file and then with edit")
    measure(stage, "edit_file", CHANGE)
    measure(stage, "edit", CHANGE + HINTS["edit"], with_lab=True)
    stage.note(f"zone_47 charges 9: {FIX['new'] in (stage.workspace / 'rates.py').read_text()}")

    stage.part("An intent that is not clear")
    measure(stage, "vague", VAGUE + HINTS["edit"], with_lab=True)
    stage.note(f"rates.py is unchanged: {(stage.workspace / 'rates.py').read_text() == RATES}")


def script(request: Request) -> Line:
    """It uses `exec` and `edit` only if a message has described them."""
    said, seen = last_said(request), "\n".join(message.text for message in request.messages)
    results = [message for message in request.messages if isinstance(message, ToolResult)]
    if request.purpose == "rules":  # before a subagent starts: which of the user's sentences bind it?
        return {"binding": []}
    if request.system.startswith("You edit one file"):
        if "zone_47" not in seen.partition("The file begins")[0]:
            return call("submit", done=False, intent="unclear", feedback="Which zone, and by how much?")
        return call("submit", done=True, intent="clear") if results else call("edit_file", **FIX)
    if said.startswith(COUNT) and '"name":"exec"' in seen:
        run = call("use_tool", name="exec", arguments={"runtime": "python", "script": TALLY})
        return f"{results[0].text.strip()} requests." if results else run
    if said.startswith(COUNT):
        if not results:
            return call("list_dir", path="logs")
        unread = [call("read_file", path=name) for name in LOGS[len(results) - 1 :]]
        return (unread if HINTS["batch"] in said else unread[:1]) or f"{seen.count(' 500 ')} requests."
    if said.startswith("In rates.py") and '"name":"edit"' in seen:
        wish = {"path": "rates.py", "intent": said.removesuffix(HINTS["edit"])}
        steps = [call("use_tool", name="edit", arguments=wish)]
    elif said.startswith("In rates.py"):
        steps = [call("read_file", path="rates.py"), call("edit_file", **FIX)]
    else:
        return "Hello."
    if len(results) < len(steps):
        return steps[len(results)]
    return "Done." if results[-1].outcome == "ok" else "Which zone do you mean?"


if __name__ == "__main__":
    runner.run_lab(script, build, experiment)
