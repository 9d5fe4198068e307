"""s19: what it means to read or write a path. A file tool and a shell command get the same answer."""

import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from lamarck.guard.rules import Rule, Tier, Verdict, holding_back

OWN_SETTINGS = {".lamarck", ".mcp.json"}  # a workspace's hooks and servers
# Git, Lamarck, ssh and the user's shell obey these without asking.
RUN_LATER = {".git", ".gitconfig", ".env", ".envrc", ".ssh", ".bashrc", ".bash_profile", ".profile", ".zshrc"}
OWN_CODE = (Path(__file__).resolve().parents[1], Path(sys.prefix).resolve() / "lib")
OPEN_IN_HOME = "skills"  # a skill may come with scripts to run
NOT_YOURS = "is where Lamarck's own settings are kept, and only the user may change those"


@dataclass(frozen=True)
class Places:
    workspace: Path
    home: Path  # the main one, which holds every profile
    rules: Sequence[Rule]

    def limits_on_writing(self, path: Path, call: str, *, surely: bool = True) -> Iterator[Verdict]:
        """What stands in the way of a `call` that changes `path`, or that names it and so may."""
        spelt, path = Path(os.path.normpath(path)), real(path)
        name = self.shown(path)
        names = {part.lower() for one in (spelt, path) for part in self._relative(one).parts}
        names |= {name for name, target in self._links.items() if path.is_relative_to(target)}
        if self._is_settings(path) if self._in_home(path) else names & OWN_SETTINGS:
            yield Verdict(Tier.DENY, NOT_YOURS, name)
        elif names & RUN_LATER:
            yield Verdict(Tier.ASK, "holds settings that programs obey later", name, insisted=True)
        elif surely and any(path.is_relative_to(folder) for folder in OWN_CODE):
            yield Verdict(Tier.ASK, "is part of the program that enforces these rules", name, insisted=True)
        yield from self._ruled("write", path)

    def limits_on_reading(self, path: Path, *, searching: bool = False) -> Iterator[Verdict]:
        """To search a folder is to read everything under it."""
        path = real(path)
        yield from self._ruled("read", path)
        for rule in holding_back(self.rules) if searching else ():
            for found in rule.existing("read", self.workspace):
                if found.is_relative_to(path):
                    yield rule.verdict(self.shown(found))
                    break

    def doubts_about_reading(self, path: Path, *, searching: bool = False) -> Iterator[Verdict]:
        """Where a command could see more than the file tools would show."""
        spelt, path = Path(os.path.normpath(path)), real(path)
        if spelt.parts[1:2] in (("proc",), ("dev",)) and not spelt.is_relative_to(self.workspace):
            yield Verdict(Tier.ASK, "may be a different thing to the command than it is to me", str(spelt))
        elif not path.is_relative_to(self.workspace):
            if os.path.lexists(path) or path != spelt:  # otherwise it is a pattern, or some other word
                yield Verdict(Tier.ASK, "is outside the workspace", str(path))
        elif self._in_home(path) or (searching and self.home.is_relative_to(path)):
            yield Verdict(Tier.ASK, "leads into Lamarck's home", self.shown(path))
        elif path.name == ".env":  # a pipeline can reshape a key until it is no longer masked
            yield Verdict(Tier.ASK, "usually holds secrets", self.shown(path))

    def allowing(self, path: Path) -> Rule | None:
        """The user's rule, if any, that lets `path` be written without a question."""
        allows = (rule for rule in self.rules if rule.tier == Tier.ALLOW)
        return next((rule for rule in allows if rule.names_path("write", real(path), self.workspace)), None)

    def ruled_out(self, access: str) -> list[Path]:
        """The files that the user's rules keep from being read, or written, unasked."""
        return [path for rule in holding_back(self.rules) for path in rule.existing(access, self.workspace)]

    def shown(self, path: Path) -> str:
        is_near = path.is_relative_to(self.workspace.parent) and len(self.workspace.parts) > 2
        return Path(os.path.relpath(path, self.workspace) if is_near else path).as_posix()

    def _relative(self, path: Path) -> Path:
        return path.relative_to(self.workspace) if path.is_relative_to(self.workspace) else path

    @cached_property
    def _links(self) -> dict[str, Path]:
        """`.mcp.json` may be a link to a file with an innocent name."""
        guarded = (self.workspace / name for name in OWN_SETTINGS | RUN_LATER)
        return {path.name: real(path) for path in guarded if os.path.islink(path)}  # noqa: PTH114

    def _ruled(self, access: str, path: Path) -> Iterator[Verdict]:
        for rule in holding_back(self.rules):
            if rule.names_path(access, path, self.workspace):
                yield rule.verdict(self.shown(path))

    def _in_home(self, path: Path) -> bool:
        """A workspace that was made inside the home, such as a worktree, is not a part of it."""
        apart = len(self._under_home(self.workspace)) > 1 and path.is_relative_to(self.workspace)
        return path.is_relative_to(self.home) and not apart

    def _is_settings(self, path: Path) -> bool:
        return self._under_home(path)[:1] != (OPEN_IN_HOME,)

    def _under_home(self, path: Path) -> tuple[str, ...]:
        parts = path.relative_to(self.home).parts if path.is_relative_to(self.home) else ()
        return parts[2:] if parts[:1] == ("profiles",) else parts


def real(path: Path) -> Path:
    try:
        return Path(os.path.realpath(path))
    except (OSError, ValueError):  # no file can have this name
        return path
