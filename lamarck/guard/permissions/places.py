"""What it means to read or write a path. A file tool and a shell command get the same answer."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, chain, takewhile
from pathlib import Path

from lamarck.guard.permissions.rules import Rule, Tier, Verdict, holding_back
from lamarck.guard.permissions.unasked_git import every_version
from lamarck.guard.sandbox.survey import Kind, pointed_to, real, scan
from lamarck.storage.safe_git import checkout_of
from lamarck.storage.sensitive import NOTABLE, is_obeyed, is_own_setting, is_secret, was_secret
from lamarck.tools.workspace import is_within

OWN_CODE = (Path(__file__).resolve().parents[2], Path(sys.prefix).resolve() / "lib")
OPEN_IN_HOME = "skills"  # a skill may come with scripts to run
SECRET = "usually holds secrets"
OUTSIDE = "is outside the workspace"
FLEETING = "is outside the workspace, so in the sandbox nothing written there is kept"
OBEYED = "holds settings that programs obey later"
SKIPPED = f"{SECRET}, and is hidden from the search"
NOT_YOURS = "is where Lamarck's own settings are kept, and only the user may change those"


@dataclass(frozen=True)
class Places:
    workspace: Path
    home: Path  # the main one, which holds every profile
    rules: Sequence[Rule]
    # A `Places` lasts for one call, so these cannot grow stale.
    _scans: dict[Path, list[tuple[Kind, Path]]] = field(default_factory=dict)
    _targets: dict[Path, set[Path]] = field(default_factory=dict)

    def limits_on_writing(self, path: Path, *, surely: bool = True) -> Iterator[Verdict]:
        """What stands in the way of a call that changes `path`, or that names it and so may."""
        spelt, path = Path(os.path.normpath(path)), real(path)
        name = self.shown(path)
        spellings = [self._relative(one) for one in (spelt, path)]
        links = (link for link in self._near(path, "obeyed") if path.is_relative_to(real(link)))
        spellings += map(self._relative, links)
        if self._is_settings(path) if self._in_home(path) else any(map(is_own_setting, spellings)):
            yield Verdict(Tier.DENY, NOT_YOURS, name)
        elif any(map(is_obeyed, spellings)) or self._is_pointed_to(path):
            yield Verdict(Tier.ASK, OBEYED, name, always_ask=True)
        elif surely and any(path.is_relative_to(folder) for folder in OWN_CODE):
            yield Verdict(Tier.ASK, "is part of the program that enforces these rules", name, always_ask=True)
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
                is_plain = not searching and not self._in_home(path)  # a search would not skip secret files
                yield Verdict(Tier.ASK, OUTSIDE, str(path), reads_only=is_plain)
        elif self._in_home(path) or (searching and self.home.is_relative_to(path)):
            yield Verdict(Tier.ASK, "leads into Lamarck's home", self.shown(path))
        elif searching and (secret := self._secret_under(path)):
            yield Verdict(Tier.ALLOW, SKIPPED, self.shown(secret), reads_only=True, confined=True)

    def may_be_opened(self, path: Path, *, searching: bool) -> bool:
        """Whether `path` is outside the workspace, in a place that a yes can open to the file tools."""
        if (path := real(path)).is_relative_to(self.workspace) or path.parts[1:2] in (("proc",), ("dev",)):
            return False
        try:
            return not (is_within(path, self.home) or (searching and is_within(self.home, path)))
        except OSError:  # the tool will say what is wrong with the name
            return False

    def fleeting(self, paths: Iterable[Path]) -> Iterator[Verdict]:
        """Those that a sandboxed command would seem to write, in folders that are gone afterwards."""
        for path in paths:
            is_scratch = path.is_relative_to("/tmp") or path.is_relative_to(Path.home())
            if is_scratch and not real(path).is_relative_to(self.workspace):
                yield Verdict(Tier.SANDBOX, FLEETING, str(path), reads_only=True)

    def skipping(self, paths: Sequence[Path]) -> Iterator[Verdict]:
        """For a search of these files, which needs the sandbox if there is a secret one among them."""
        for path in self.worth_a_look(paths):
            for found in self.secrecy(path):
                yield Verdict(Tier.ALLOW, SKIPPED, found.subject, reads_only=True, confined=True)

    def secrecy(self, path: Path, *, in_history: bool = False) -> Iterator[Verdict]:
        """Masking is not enough: it knows only some keys, and a pipeline can reshape any of them."""
        if in_history or os.path.lexists(path):
            target = real(path)
            linked = map(real, self._near(target, "secret"))
            named = was_secret(path, every_version) if in_history else is_secret(path)
            if (named or any(map(target.is_relative_to, linked))) and not self._revealed(path):
                yield Verdict(Tier.ASK, SECRET, self.shown(target), always_ask=True)

    def worth_a_look(self, paths: Sequence[Path]) -> list[Path]:
        """A quick first pass over thousands. Reading any of the rest is neither secret nor ruled out."""
        if any(rule.name == "read" for rule in holding_back(self.rules)):
            return list(paths)
        one_a_folder = {path.parts[:-1]: path for path in paths}.values()
        linked = tuple({str(real(link)) for path in one_a_folder for link in self._near(path, "secret")})
        return [p for p in paths if str(p).startswith(linked) or any(map(NOTABLE.match, p.parts))]

    def revealed(self) -> list[Path]:
        """What the user's rules let be read unasked, even if it looks secret."""
        allows = (rule for rule in self.rules if rule.tier == Tier.ALLOW)
        return [real(path) for rule in allows for path in rule.existing("read", self.workspace)]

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

    def _secret_under(self, folder: Path) -> Path | None:
        if not os.path.isdir(folder):  # noqa: PTH112 (this one never raises)
            return None
        found = chain(self._near(folder, "secret"), (path for kind, path in scan(folder) if kind == "secret"))
        return next((p for p in map(real, found) if p.is_relative_to(folder) and not self._revealed(p)), None)

    @cached_property
    def _top(self) -> Path:
        return checkout_of(self.workspace)

    def _near(self, path: Path, kind: Kind) -> list[Path]:
        """What is notable in the folders above `path`. `.env` may be a link to an innocent name."""
        if not path.is_relative_to(self._top):
            return []
        way_down = accumulate(path.relative_to(self._top).parts[:-1], Path.joinpath, initial=self._top)
        folders = list(takewhile(os.path.isdir, way_down))
        for folder in set(folders) - self._scans.keys():
            self._scans[folder] = list(scan(folder, deep=False))
        return [found for folder in folders for its, found in self._scans[folder] if its == kind]

    def _is_pointed_to(self, path: Path) -> bool:
        for obeyed in (near := set(self._near(path, "obeyed"))) - self._targets.keys():
            self._targets[obeyed] = {one for one in pointed_to([obeyed]) if self.workspace in one.parents}
        return any(path.is_relative_to(target) for obeyed in near for target in self._targets[obeyed])

    def _revealed(self, path: Path) -> bool:
        allows = (rule for rule in self.rules if rule.tier == Tier.ALLOW)
        return any(rule.names_path("read", real(path), self.workspace) for rule in allows)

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
