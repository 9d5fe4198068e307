"""s19: a git command that only reads may run unasked, if it starts no program and prints no secret file."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from lamarck.guard.programs import operands
from lamarck.storage import safe_git, sensitive

OBJECT_NAME = re.compile(r"[0-9a-fA-F]{4,64}(?:\^\{\w*\})*")


def files_printed(argv: Sequence[str]) -> list[str]:
    """Those that it shows whole, perhaps from history: `blame FILE`, `show REV:FILE`, `log -L1,9:FILE`."""
    words = [word for word in argv[2:] if not word.startswith("--")]
    named = [word.rpartition(":")[2] for word in words if ":" in word]
    return list(filter(None, [*named, *(operands(argv[2:]) if argv[1] == "blame" else [])]))


def names_a_blob(argv: Sequence[str], folder: Path) -> bool:
    """A file's content can be asked for by its hash, and then nothing says which file it is."""
    names = list(filter(OBJECT_NAME.fullmatch, argv[2:])) if argv[1] in ("show", "diff") else []
    with suppress(safe_git.NoGit):
        if names and folder.is_dir():
            kinds = safe_git.run(folder, "cat-file", "--batch-check", stdin="\n".join(names).encode())
            return b" blob " in kinds.stdout
    return False


@contextmanager
def secret_attributes() -> Iterator[Path]:
    """A file for `core.attributesFile`. With it, a diff says of a secret file only that it differs."""
    with TemporaryDirectory(prefix="lamarck-") as scratch:
        file = Path(scratch, "attributes").resolve()
        file.write_text(sensitive.git_attributes())
        yield file
