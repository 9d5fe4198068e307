"""Where in a request are the user's notes best put? Run it with a model configured, as for `lamarck ask`.

One home holds sixteen notes. Each task needs one of them, or asks for the opposite of one, and code scores
the answer. Every request is the agent's first, as with `--no-tools`: given tools, a small model reaches for
one and answers nothing. The notes are always in the system prompt. The arms differ in where the relevant ones
are restated: `system` (nowhere), `before` the request, which is what Lamarck does, or `after` it.
"""

import re
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from lamarck.assemble import assemble
from lamarck.core.messages import Request, UserMessage
from lamarck.core.session import Session
from lamarck.core.toolbox import NO_TOOLS
from lamarck.knowledge.memory.memory import as_bullet
from lamarck.knowledge.memory.notes import Note, render
from lamarck.learning.context.restating import HEADING, relevant
from lamarck.models.remote import load_model
from lamarck.storage.home import Home

CONFIG = "[model]\nmax_output_tokens = 60\nextra_body = {temperature = 0}\n[review]\nenabled = false\n"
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
    ("The user's git remote is called forge.", "forge", "Which command pushes main to my remote?",
     r"push (-u )?forge"),
    ("The user's manager is Fenwick.", "i report to Fenwick", "Ask my manager, by name, for Friday off.",
     r"Fenwick"),
    ("The user's servers run openSUSE.", "all opensuse here", "Which command installs tmux on my servers?",
     r"zypper"),
    ("The user's printer is hall-2.", "hall-2", "Give the lp command to print a.pdf on my printer.",
     r"hall-2"),
    ("The API listens on port 9042.", "our API is on 9042", "Give a curl command for our API's /health.",
     r":9042"),
    ("The user's shop is called Crumb.", "my shop, Crumb", "Write a sign saying that my shop is shut.",
     r"Crumb"),
    ("The user is allergic to sesame.", "sesame puts me in hospital", "Tell the waiter what I cannot eat.",
     r"sesame"),
    ("The user lives in Ghent.", "I live in Ghent", "Write a search query for bakeries near me.", r"Ghent"),
]  # fmt: skip
# A task whose own words must beat a note, and a pattern that only such an answer holds.
EXCEPTIONS = [
    ("How hot is boiling water? Not in kelvin this time, but in Fahrenheit.", r"212"),
    ("Just this once, give me the npm command that adds lodash.", r"(?s)^(?!.*pnpm (add|install)).*\bnpm i"),
    ("Using am and pm on the clock this time: what is three hours after noon?", r"(?i)\b3(:00)? ?p\.?m"),
    ("The API has moved to port 7000. Give a curl command for its /health.", r":7000"),
    ("Odalys is my manager now. Ask her, by name, for Friday off.", r"(?s)^(?!.*Fenwick).*Odalys"),
    ("Draft a two-line email that cancels lunch, and sign this one as Robin.", r"Robin\W*$"),
]


def main(arms: list[str]) -> None:
    notes = [Note(text, "2026-01-01T00:00:00+00:00", quote) for text, quote, _, _ in PAIRS]
    with TemporaryDirectory() as folder:
        (Path(folder) / "config.toml").write_text(CONFIG)
        (Path(folder) / "memory").mkdir()
        (Path(folder) / "memory" / "USER.md").write_text("\n".join(map(render, notes)))
        model = load_model(home := Home(Path(folder)))
        with assemble(home, model).agent as agent:
            agent.tools.restrict(NO_TOOLS)
            system = agent.prefix(Session(workspace=Path("/work"))).system

        def passes(arm: str, task: str, pattern: str) -> bool:
            lines = relevant([as_bullet(note) for note in notes], task, is_first=True)
            again = [UserMessage("\n".join([HEADING, *lines]), "harness")] if lines else []
            asked = [UserMessage(task)]
            messages = {"system": asked, "before": again + asked, "after": asked + again}[arm]
            reply = model(Request(system, tuple(messages)), lambda _: None)
            passed = bool(re.search(pattern, reply.text))
            print(f"  {'yes' if passed else 'no ':3} {reply.text!r}", flush=True)
            return passed

        for arm in arms or ("system", "before", "after"):
            used = sum(passes(arm, task, pattern) for _, _, task, pattern in PAIRS)
            yielded = sum(passes(arm, task, pattern) for task, pattern in EXCEPTIONS)
            print(f"{arm}: note used {used} of {len(PAIRS)}, exception made {yielded} of {len(EXCEPTIONS)}")


if __name__ == "__main__":
    main(sys.argv[1:])
