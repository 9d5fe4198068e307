"""The start of a command, for "always, for commands that start like this".

A saved answer is looked up by the first words of a later command's own prefix. So a command for which no
prefix would be offered is never covered by one.
"""

import re
from collections.abc import Sequence
from pathlib import Path

from lamarck.guard.permissions.places import Places
from lamarck.guard.permissions.programs import READERS, RUNNERS
from lamarck.guard.permissions.rules import program_name
from lamarck.guard.permissions.sandboxed import BUILDERS, FILTERS, plain_name
from lamarck.guard.permissions.shell_policy import CommandAnalysis
from lamarck.guard.permissions.shell_syntax import parse
from lamarck.guard.sandbox.survey import real
from lamarck.storage.sensitive import is_secret

# For these, the name says it all. For any other program the next word counts too, as in `git commit`.
NAME_IS_ENOUGH = frozenset(("mkdir", "touch", "cp", "mv", "chmod", *BUILDERS))
# These destroy, run something elsewhere, or print files that the judge did not get to see.
NEVER = frozenset(("rm", "ssh", "xvfb-run", *FILTERS, *READERS))
NEVER_IN_GIT = re.compile(r"diff.*|log|show|blame|grep|cat-file|config|bisect|rebase|submodule|filter-branch")
# What comes after one of these is the real command: a script's name, a module, a container.
STARTS_ANOTHER = ("run", "exec", "x", "dlx", "eval", "compose", "pip", "tool", "-m")
SCRIPT_RUNNERS = re.compile(
    r"(?:ba|z)?sh|python|node|deno|bunx?|npx|perl|ruby|php|lua|uvx?|poetry|conda|pipx"
)
MAX_WORDS = 8


def prefix_of(command: str, places: Places) -> list[str]:
    """Empty unless this is one plain command that names no secret, and nothing outside the workspace."""
    script, analysis = parse(command), CommandAnalysis(command, places)
    if len(script.parts) != 1 or script.puzzles or script.reads or script.writes:
        return []
    [part] = script.parts
    if part.variables or analysis.unclear(part):
        return []
    arguments = {name for word in part.words[1:] for name in analysis.expanded(word)}
    # A file's name may be part of a word: --file=NAME, -fNAME, @NAME, HEAD:NAME.
    names = {
        piece for word in arguments for piece in (word, *re.split(r"^-\w|[=@<,]|:(?!//)", word)) if piece
    }
    for path in analysis.paths(*names):
        if is_secret(path) or not real(path).is_relative_to(places.workspace):
            return []
    argv = [word.text for word in part.words]
    prefix = argv[: _length(argv[:MAX_WORDS])]
    return [] if prefix and prefix[-1] in STARTS_ANOTHER else prefix


def _length(argv: Sequence[str]) -> int:
    """How many words say what the command does. 0 if they leave that open, as `python` or `git -c` would."""
    words = [plain_name(program_name(argv[0])), *argv[1:]] if argv else [""]
    name, second = words[0], "".join(words[1:2])
    is_wrapper = RUNNERS.fullmatch(name) and not SCRIPT_RUNNERS.fullmatch(name)
    if not name or name.startswith("-") or is_wrapper or name in NEVER:
        return 0
    if name == "git" and NEVER_IN_GIT.fullmatch(second):
        return 0
    if name in NAME_IS_ENOUGH:
        return 1
    if length := 2 if second in STARTS_ANOTHER else int(name in ("npx", "uvx", "bunx", "pnpx")):
        return length + more if (more := _length(words[length:]) or _task(words[length:])) else 0
    if second and not second.startswith("-"):
        return 2
    return int(_is_own_script(argv[0]) and not RUNNERS.fullmatch(name))


def _task(words: Sequence[str]) -> int:
    """A name that a launcher is given, as in `npm run deploy`."""
    is_name = bool(words) and bool(re.fullmatch(r"\w[\w:.-]*", words[0]))
    return int(is_name and not RUNNERS.fullmatch(words[0]) and words[0] not in (*NEVER, "git"))


def _is_own_script(program: str) -> bool:
    return "/" in program and not Path(program).is_absolute() and "bin/" not in program
