"""A git command that only reads may run unasked, if it starts no program and prints no secret file.

Attributes of ours make a diff skip secret files. But a repository's attributes outrank them, and `-S`
searches a file whatever they say. So we first ask git which files the command would cover.
"""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

from lamarck.core.errors import LamarckError
from lamarck.guard.permissions.programs import operands
from lamarck.storage import safe_git, sensitive

SECONDS, QUICK_SECONDS = 20, 5
TAKES_A_VALUE = "-n -S -G -L --since --until --author --grep --max-count --date --diff-filter"
CHOOSES = re.compile(r"-i$|--(?:all|cached|staged|since|until|author|grep|follow|no-merges|first-parent)\b")
COUNTS = re.compile(r"-n|-\d|--max-count")
SEARCHES = re.compile(r"-[a-zA-Z]*[SGL]")  # -L follows a file's lines through a rename
PATCH = re.compile(r"-[a-zA-Z]*[pU]|--(?:patch|unified|word-diff|check)")
SUMMARY = re.compile(r"-s$|--(?:\w*stat|name-|summary|no-patch|quiet)")


def files_printed(argv: Sequence[str]) -> list[str]:
    """Those that it shows whole, perhaps from history: `blame FILE`, `show REV:FILE`, `log -L1,9:FILE`."""
    words = [word for word in argv[2:] if not word.startswith("--")]
    named = [word.rpartition(":")[2] for word in words if ":" in word]
    return list(filter(None, [*named, *(operands(argv[2:]) if argv[1] == "blame" else [])]))


def names_a_blob(argv: Sequence[str], folder: Path) -> bool:
    """A file's content can be asked for by its hash or a tag, and then nothing says which file it is."""
    names = [word for word in operands(argv[2:]) if ":" not in word and argv[1] in ("show", "diff", "grep")]
    if not names or not folder.is_dir():
        return False
    kinds = safe_git.run(folder, "cat-file", "--batch-check", stdin=os.fsencode("\n".join(names)))
    return b" blob " in kinds.stdout


def files_compared(argv: Sequence[str], folder: Path) -> list[Path]:
    """Those whose lines it would print or search, in spite of `secret_attributes`."""
    (options, rest), top = _split(argv[2:]), safe_git.checkout_of(folder)
    if argv[1] == "show" and rest:  # `files_printed` has these, and git would print them in place of a list
        rest = [word for word in rest if not re.match(r"[^:{]*:(?!/)", word)]
        if not rest:
            return []
    searches = any(map(SEARCHES.match, options))
    prints = any(map(PATCH.match, options)) or (argv[1] != "log" and not any(map(SUMMARY.match, options)))
    if not (argv[1] in ("diff", "log", "show") and (searches or prints) and os.path.lexists(top / ".git")):
        return []
    # Whether we ask must not depend on what a search finds. Without it, a count would stop at other commits.
    counts = not (searches or any(option.startswith(("--diff-filter", "--graph")) for option in options))
    kept = [option for option in options if CHOOSES.match(option) or (counts and COUNTS.match(option))]
    listing = ("--name-only", "-z", "--no-renames", "--no-relative", *["--format="] * (argv[1] != "diff"))
    listed = os.fsdecode(safe_git.run(folder, argv[1], *listing, *kept, *rest, timeout=SECONDS).stdout)
    names = {name for name in listed.split("\0")[:-1] if not name.startswith(("/", "../"))}
    if names and not searches:
        with secret_attributes() as file:
            env = safe_git.with_settings({}, [("core.attributesFile", str(file))])
            names = {name for name, how in safe_git.attribute(top, "diff", names, env=env) if how != "unset"}
    return [top / name for name in sorted(names)]


def files_searched(argv: Sequence[str], folder: Path) -> tuple[list[Path], list[Path]]:
    """What `git grep` would cover: in the working tree, and in any commits that it is given."""
    top = safe_git.checkout_of(folder)
    if argv[1] != "grep" or not os.path.lexists(top / ".git"):
        return [], []
    # Only git can tell a commit's name from a pattern or a path.
    names = [name for name in operands(argv[2:]) if "\n" not in name]
    kinds = safe_git.run(folder, "cat-file", "--batch-check", stdin=os.fsencode("\n".join(names))).stdout
    stored = [
        top / name.partition(":")[2] / file
        for name, kind in zip(names, kinds.splitlines(), strict=False)
        if re.search(rb" (?:commit|tag|tree) \d+$", kind)
        for file in safe_git.fields(folder, "ls-tree", "-rz", "--full-tree", "--name-only", "--", name)
    ]
    return [top / file for file in safe_git.fields(top, "ls-files", "-z")], stored


def every_version(path: Path) -> bytes:
    """All the lines that a file has had in any commit."""
    top = safe_git.checkout_of(path.parent)
    options = ("--all", "--reflog", "--full-history", "-m", "--patch", "--text", "--format=")
    return safe_git.run(top, "log", *options, "--", f":(literal){path}", timeout=SECONDS).stdout


def may_have_held_secrets(folder: Path, revealed: Sequence[Path] = ()) -> bool:
    """Whether a secret file is in the index or in any commit, or that takes too long to find out."""
    top = safe_git.checkout_of(folder)
    try:
        tips = safe_git.run(top, "rev-list", "--no-walk", "--all", "--reflog", timeout=QUICK_SECONDS).stdout
        if (committed := _ever_committed(top, tips)) is None:
            return True
        paths = {*committed, *_notable(top, safe_git.run(top, "ls-files", "-z").stdout)}
        closed = (path for path in paths if not any(map(path.is_relative_to, revealed)))
        return any(sensitive.was_secret(path, every_version) for path in closed)
    except LamarckError:
        return True


@lru_cache(maxsize=16)
def _ever_committed(top: Path, tips: bytes) -> list[Path] | None:
    """None if it takes too long. Every test run asks, so the answer is kept until `tips` change."""
    added = ("--all", "--reflog", "-m", "--no-renames", "--diff-filter=A", "--format=", "--name-only", "-z")
    try:
        return _notable(top, safe_git.run(top, "log", *added, timeout=QUICK_SECONDS).stdout)
    except LamarckError:
        return None


def _notable(top: Path, listed: bytes) -> list[Path]:
    names = set(os.fsdecode(listed).split("\0"))
    return [top / name for name in names if any(map(sensitive.NOTABLE.match, name.split("/")))]


def _split(words: Sequence[str]) -> tuple[list[str], list[str]]:
    """The options, each joined to its value, and the other words."""
    options, rest, waiting = [], [], iter(words)
    for word in waiting:
        if word == "--":
            rest += [word, *waiting]
        elif word in TAKES_A_VALUE.split():
            options.append(word + "=" * word.startswith("--") + next(waiting, ""))
        else:
            (options if word.startswith("-") else rest).append(word)
    return options, rest


@contextmanager
def secret_attributes() -> Iterator[Path]:
    """A file for `core.attributesFile`. With it, a diff says of a secret file only that it differs."""
    with TemporaryDirectory(prefix="lamarck-") as scratch:
        file = Path(scratch, "attributes").resolve()
        file.write_text(sensitive.git_attributes())
        yield file
