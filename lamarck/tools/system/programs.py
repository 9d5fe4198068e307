"""Running the system's own programs with a model's words among the arguments.

No shell is involved, so `;` and `$(…)` are only characters. But the program has a language too, in which
`--root=/` is an option and `*` is every service. So a name must look like a name, and it goes after `--`.
"""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator

from lamarck.core.errors import LamarckError
from lamarck.core.session import Session
from lamarck.tools import shell

# It may not end in a dash either: `apt-get install vim-` removes vim.
NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9@._+:-]{0,199}(?<!-)")
READ_SECONDS, CHANGE_SECONDS = 60, 1_800
MAX_CHARS = 8_000
# A package's install scripts have no use for the API keys in our environment.
PASSED_ON = re.compile(r"PATH|HOME|USER|LOGNAME|TZ|SYSTEMROOT|XDG_\w+|\w+_PROXY", re.IGNORECASE)
UNATTENDED = {"LC_ALL": "C.UTF-8", "DEBIAN_FRONTEND": "noninteractive"}
NEEDS_ROOT = "That needs root, and Lamarck never handles a password. Ask the user to run: {command}"


def plain_name(text: str) -> str:
    if not NAME.fullmatch(text):
        raise ValueError(
            "a name starts with a letter or digit, holds only those and @._+:-, and ends in no dash"
        )
    return text


Name = Annotated[str, AfterValidator(plain_name)]


def on_path(program: str) -> Sequence[str] | None:
    return [found] if (found := shutil.which(program)) else None


def _is_root() -> bool:
    return sys.platform != "win32" and os.geteuid() == 0


@dataclass(frozen=True)
class Programs:
    """The one way out to the machine. With another `find`, the same tools work on stand-ins."""

    find: Callable[[str], Sequence[str] | None] = on_path
    is_root: bool = field(default_factory=_is_root)

    def read(self, argv: Sequence[str], session: Session, *, fine: Collection[int] = (0,)) -> str:
        return output_of(argv, self.attempt(argv, session), fine)

    def attempt(self, argv: Sequence[str], session: Session) -> shell.Finished:
        return self._run(self._located(argv), READ_SECONDS, session)

    def change(self, argv: Sequence[str], *, as_root: bool = True) -> str:
        """A cancel waits for the end of this. Half a package transaction is worse than a whole one."""
        command, sudo = self._located(argv), self._sudo(argv) if as_root else []
        finished = self._run([*self._located(sudo), *command] if sudo else command, CHANGE_SECONDS, None)
        if finished.code and re.search(r"^sudo: a (password|terminal) is required", finished.output, re.M):
            raise LamarckError(NEEDS_ROOT.format(command=shlex.join([*["sudo"] * as_root, *argv])))
        return output_of(argv, finished)

    def preview(self, argv: Sequence[str], *, as_root: bool = True) -> str:
        """What `change` would run. Nobody is asked to approve what could not even start."""
        self._located(argv)
        return shlex.join([*(self._sudo(argv) if as_root else []), *argv])

    def _sudo(self, argv: Sequence[str]) -> list[str]:
        if not self.is_root and not self.find("sudo"):
            raise LamarckError(f"That needs root, and there is no sudo. As root, run: {shlex.join(argv)}")
        return [] if self.is_root else ["sudo", "-n", "--"]  # -n: fail, and never ask for a password

    def _located(self, argv: Sequence[str]) -> list[str]:
        if (program := self.find(argv[0])) is None:
            raise LamarckError(
                f"This machine has no {argv[0]} on its PATH. Install it, or use its own tools."
            )
        return [*program, *argv[1:]]

    def _run(self, argv: Sequence[str], seconds: int, session: Session | None) -> shell.Finished:
        env = {name: value for name, value in os.environ.items() if PASSED_ON.fullmatch(name)} | UNATTENDED
        cancel = session.cancel if session else None
        return shell.run(argv, Path(os.sep), timeout=seconds, cancel=cancel, env=env, max_chars=MAX_CHARS)


def output_of(argv: Sequence[str], finished: shell.Finished, fine: Collection[int] = (0,)) -> str:
    if finished.code in fine:
        return finished.output.strip()
    ending = "took too long and was stopped" if finished.code is None else f"exited with {finished.code}"
    raise LamarckError(f"{finished.output.strip()}\n[{argv[0]} {ending}]".lstrip())
