"""The start of a command, for "always, for commands that start like this".

A saved answer is looked up by the first words of a later command's own prefix. So a command for which no
prefix would be offered is never covered by one. In `git add . && git commit`, each part needs its own.
"""

import re
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

from lamarck.guard.permissions.places import Places
from lamarck.guard.permissions.programs import READERS, RUNNERS
from lamarck.guard.permissions.rules import Tier, program_name
from lamarck.guard.permissions.sandboxed import BUILDERS, FILTERS, plain_name
from lamarck.guard.permissions.shell_policy import CommandAnalysis
from lamarck.guard.permissions.shell_syntax import SimpleCommand, parse
from lamarck.guard.sandbox.survey import real
from lamarck.storage.sensitive import is_secret

# For these, the name says it all. For any other program the next word counts too, as in `git commit`.
NAME_IS_ENOUGH = frozenset(("mkdir", "touch", "mv", "chmod", *BUILDERS))
# These destroy, run something elsewhere, or reach files that the judge did not get to see.
NEVER = frozenset(("rm", "cp", "ssh", "xvfb-run", *FILTERS, *READERS))
# Git's other tasks, and these options, print files, start a program of their choice or destroy work.
GIT_TASKS = frozenset(
    ("add", "commit", "mv", "rm", "tag", "branch", "checkout", "switch", "restore", "reset", "stash")
) | {"merge", "cherry-pick", "revert", "fetch", "pull", "push"}
RISKY_GIT_OPTIONS = (
    *("--upload-pack", "--receive-pack", "--exec", "--patch", "--verbose", "--interactive"),
    *("--force-with-lease", "--hard", "--delete", "--mirror", "--prune", "--discard-changes"),
)
# What may stand beside a covered command. It opens no file, since that command may have moved a secret one.
HARMLESS = re.compile(
    r"(?:cd|echo|true|pwd|ls|git status)(?: .*)?|(?:head|tail|git log(?: --oneline)?)(?: -n ?\d+| -\d+)?"
    r"(?: --oneline)?|cat"
)
# What comes after one of these is the real command: a script's name, a module, a container.
STARTS_ANOTHER = ("run", "exec", "x", "dlx", "eval", "compose", "pip", "tool", "-m")
SCRIPT_RUNNERS = re.compile(
    r"(?:ba|z)?sh|python|node|deno|bunx?|npx|perl|ruby|php|lua|uvx?|poetry|conda|pipx"
)
MAX_WORDS = MAX_PARTS = 8


def prefixes_of(command: str, places: Places) -> list[list[str]]:
    """One for each part that needs a yes. Empty unless all are plain, and name only ordinary files here."""
    script, analysis = parse(command), CommandAnalysis(command, places)
    if script.puzzles or script.reads or script.writes or len(script.parts) > MAX_PARTS:
        return []
    if len(script.parts) > 1 and any(word.glob for part in script.parts for word in part.words):
        return []  # an earlier part can change what it matches
    prefixes: list[list[str]] = []
    for part in script.parts:
        argv, known = [word.text for word in part.words], analysis.known(part)
        if part.variables or analysis.unclear(part) or not _names_only_ordinary_files(part, analysis):
            return []
        follows_git = any(prefix[0] == "git" for prefix in prefixes)  # which obeys the repository anyway
        if known.tier == Tier.ALLOW and HARMLESS.fullmatch(" ".join(argv)):
            if argv[0] == "git" and not follows_git:
                return []
            list(analysis.limits(part, known))  # to follow a `cd`
            continue
        if known.tier == Tier.SANDBOX and len(script.parts) > 1:
            return []  # or a part in front would be a way to run any build outside the sandbox
        prefix = argv[: _length(argv[:MAX_WORDS])]
        if not prefix or prefix[-1] in STARTS_ANOTHER or _is_risky_git(argv):
            return []
        prefixes += [prefix] * (prefix not in prefixes)
    return prefixes


def _names_only_ordinary_files(part: SimpleCommand, analysis: CommandAnalysis) -> bool:
    """None that is secret, guarded or outside the workspace."""
    names, places = set(), analysis.places
    for word in chain.from_iterable(map(analysis.expanded, part.words[1:])):
        # A file's name may be part of a word: --file=NAME, @NAME, HEAD:NAME, -vfNAME.
        names |= {word, *re.split(r"[=@<,]|:(?!//)", word)}
        if letters := re.match(r"-\w{1,8}", word):
            names |= {word[start:] for start in range(2, letters.end() + 1)}
    return not any(
        is_secret(path)
        or not real(path).is_relative_to(places.workspace)
        or any(chain(places.limits_on_writing(path, surely=False), places.limits_on_reading(path)))
        for path in analysis.paths(*filter(None, names))
    )


def _is_risky_git(argv: Sequence[str]) -> bool:
    if "git" not in (names := [program_name(word) for word in argv[: _length(argv[:MAX_WORDS])]]):
        return False
    task, *words = [*argv[names.index("git") + 1 :], ""]
    long = [word.partition("=")[0] for word in words if re.match(r"--\w", word)]  # git takes any start of one
    return (
        task not in GIT_TASKS
        or any(re.match(r"-[a-zA-Z]*[fipvD]", word) for word in words)
        or any(option.startswith(start) for option in RISKY_GIT_OPTIONS for start in long)
        or (task == "stash" and words[0] in ("show", "list", "drop", "clear"))
        or (task == "push" and any(re.match(r"[+:]|-[a-z]*d", word) for word in words))
    )


def _length(argv: Sequence[str]) -> int:
    """How many words say what the command does. 0 if they leave that open, as `python` or `git -c` would."""
    words = [plain_name(program_name(argv[0])), *argv[1:]] if argv else [""]
    name, second = words[0], "".join(words[1:2])
    is_wrapper = RUNNERS.fullmatch(name) and not SCRIPT_RUNNERS.fullmatch(name)
    if not name or name.startswith("-") or is_wrapper or name in NEVER:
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
