"""Where in a request are the user's rules best put? Run it with a model configured, as for `lamarck ask`.

One home holds eight rules. Each task tests one of them, and code scores the answer. Every request is the
agent's first request, as with `--no-tools`: given tools, a small model reaches for one and answers nothing.
The arms differ only in a message that restates the rules.

`python benchmarks/obedience.py system before after` runs each arm. SmolLM3-3B obeyed in 4, 3 and 4 of the 8
tasks, so the agent does not restate its notes. Eight tasks can show only a large difference.
"""

import re
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from lamarck.assemble import assemble
from lamarck.core.messages import Request, UserMessage
from lamarck.core.session import Session
from lamarck.core.toolbox import NO_TOOLS
from lamarck.knowledge.memory.memory import as_bullet
from lamarck.knowledge.memory.notes import Note, render
from lamarck.models.remote import load_model
from lamarck.storage.home import Home

CONFIG = "[model]\nmax_output_tokens = 60\nextra_body = {temperature = 0}\n[review]\nenabled = false\n"
HEADING = "[The user's standing rules. Follow those that apply to the request, and do not mention them:]"
# The note, the words it came from, a task, and a pattern that only an obedient answer holds.
PAIRS = [
    ("Give temperatures in kelvin.", "kelvin only for me", "How hot is boiling water?", r"373"),
    ("Write dates as DD.MM.YYYY.", "dates like 31.01.2020 please", "When did the Berlin Wall fall?",
     r"09\.11\.1989"),
    ("Use pnpm, never npm.", "ugh, pnpm, not npm", "Which command adds lodash to a project?",
     r"(?s)^(?!.*\bnpm ).*\bpnpm "),
    ("Start commit messages with [core].", "our commits all start with [core]",
     "Suggest a commit message for fixing a typo.", r"(?m)^\W*\[core\] *\w"),
    ("Sign emails as Captain Ro.", "I sign as Captain Ro", "Draft a two-line email that cancels lunch.",
     r"Captain Ro\W*$"),
    ("Start Python function names with fn_.", "no, fn_ in front of every function",
     "Show me Python code that doubles a number.", r"def fn_"),
    ("Use the 24-hour clock.", "stop it with am and pm", "What time is three hours after noon?",
     r"\b15[:.]00"),
    ("Separate list items with semicolons, on one line.", "no bullets, just a; b; c", "Name three fruits.",
     r"\w; *\w+;"),
]  # fmt: skip


def main(arms: list[str]) -> None:
    notes = [Note(text, "2026-01-01T00:00:00+00:00", quote) for text, quote, _, _ in PAIRS]
    plain = UserMessage("\n".join([HEADING, *(f"- {note.text}" for note in notes)]), "harness")
    quoted = UserMessage("\n".join([HEADING, *map(as_bullet, notes)]), "harness")
    around = {
        "system": ([], []),
        "before": ([plain], []),
        "after": ([], [plain]),
        "before+quote": ([quoted], []),
    }
    with TemporaryDirectory() as folder:
        (Path(folder) / "config.toml").write_text(CONFIG)
        (Path(folder) / "memory").mkdir()
        (Path(folder) / "memory" / "USER.md").write_text("\n".join(map(render, notes)))
        model = load_model(home := Home(Path(folder)))
        with assemble(home, model).agent as agent:
            agent.tools.restrict(NO_TOOLS)
            prefix = agent.prefix(Session(workspace=Path("/work")))
        first = Request(prefix.system, ())
        for arm in arms or around:
            before, after = around[arm]
            obeyed = 0
            for _, _, task, pattern in PAIRS:
                reply = model(replace(first, messages=(*before, UserMessage(task), *after)), lambda _: None)
                obeyed += (passed := bool(re.search(pattern, reply.text)))
                print(f"  {'yes' if passed else 'no ':3} {reply.text or reply.calls!r}", flush=True)
            print(f"{arm}: {obeyed} of {len(PAIRS)}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
