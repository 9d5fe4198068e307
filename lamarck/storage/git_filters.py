"""The files that git must pass through a filter, such as Git LFS or git-crypt.

`safe_git` runs no filter. It would store such a file as plain text, or check out a pointer or cipher text in
its place. So whoever stores or checks out files asks here first, and leaves these to the user's own git.
"""

import re
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from lamarck.storage import safe_git

Step = Literal["clean", "smudge"]  # git's words for storing a file, and for checking it out


def drivers(top: Path, step: Step) -> set[str]:
    """The filters that are set up to convert files at this step."""
    values = {setting.key: setting.value for setting in safe_git.settings(top, safe_git.environment([]))}
    named = (key for key, value in values.items() if value.strip() not in ("", "cat"))
    return {found[1] for key in named if (found := re.fullmatch(rf"filter\.(.*)\.(?:{step}|process)", key))}


def filtered(top: Path, step: Step, names: Iterable[str] | None = None, *, at: str = "") -> list[str]:
    """Those of `names`, or of all tracked files, that need a filter: in the checkout, or in commit `at`."""
    if not (wanted := drivers(top, step)):
        return []
    names = list(safe_git.fields(top, "ls-files", "-z") if names is None else names)
    found = safe_git.attribute(top, "filter", names)
    if at:
        with TemporaryDirectory() as scratch:
            index = {"GIT_INDEX_FILE": str(Path(scratch, "index"))}
            safe_git.fields(top, "read-tree", at, env=index)
            found += safe_git.attribute(top, "filter", names, "--cached", env=index)
    return sorted({name for name, driver in found if driver in wanted})
