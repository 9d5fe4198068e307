"""Search, query, install and check for updates, with apt, pacman or yay.

The managers differ only in their command lines, so each is a row of them. Nothing here refreshes the package
lists: that changes the system, and on Arch a refresh without a full upgrade can break it.
"""

import platform
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Annotated

from pydantic import Field

from lamarck.core.errors import LamarckError
from lamarck.core.messages import Json
from lamarck.core.session import Session
from lamarck.core.tools import Tool
from lamarck.tools.system.programs import Name, Programs, output_of

NO_MANAGER = "This machine has neither apt nor pacman. Use bash for its own package manager."
AS_OF = "[As of the last time the package lists were refreshed.]"


@dataclass(frozen=True)
class Manager:
    search: str
    query: Sequence[str]  # tried in turn, until one knows the package
    updates: str
    install: str
    takes_patterns: bool = True  # its search reads each word as a regular expression
    as_root: bool = True


# Pattern-Only: without it, apt takes a name that it does not know for a regular expression.
MANAGERS = {
    "apt": Manager(
        search="apt-cache search",
        query=["apt-cache -o APT::Cmd::Pattern-Only=true policy"],
        updates="apt -o APT::Cmd::Disable-Script-Warning=true -qq list --upgradable",
        install="apt-get -o APT::Cmd::Pattern-Only=true install --yes --no-remove",
    ),
    "pacman": Manager(
        search="pacman -Ss",
        query=["pacman -Qi", "pacman -Si"],
        updates="pacman -Qu",
        install="pacman -S --needed --noconfirm",
    ),
    "yay": Manager(
        search="yay -Ss",
        query=["yay -Qi", "yay -Si"],
        updates="yay -Qu",
        install="yay -S --needed --noconfirm --sudoflags=-n",
        takes_patterns=False,
        as_root=False,  # it builds as you, and calls sudo itself
    ),
}


class Packages:
    def __init__(self, programs: Programs, choice: str) -> None:
        self.programs = programs
        self.choice = choice

    @property
    def manager(self) -> Manager:
        """yay is never picked for you: it contacts the AUR, and runs build scripts that nobody has vetted."""
        if self.choice != "auto":
            return MANAGERS[self.choice]
        order = ("pacman", "apt") if _is_arch() else ("apt", "pacman")  # each has a package of the other
        for name in order:
            if self.programs.find(name):
                return MANAGERS[name]
        raise LamarckError(NO_MANAGER)

    def package_search(self, session: Session, query: Annotated[str, Field(max_length=200)]) -> str:
        """Find system packages whose name or description holds all these words."""
        if not (words := query.split()):
            raise LamarckError("Give at least one word to search for.")
        if self.manager.takes_patterns:
            words = [re.sub(r"[.\[\\(){}*+?|^$]", r"\\\g<0>", word) for word in words]
        return self._rows([*self.manager.search.split(), "--", *words], session) or "No package matches."

    def package_query(self, session: Session, name: Name) -> str:
        """Show whether a system package is installed, and its version."""
        for tried, command in enumerate(self.manager.query):
            finished = self.programs.attempt([*command.split(), "--", name], session)
            if finished.code == 0 and finished.output.strip():
                return "Not installed.\n" * bool(tried) + finished.output.strip()
        raise LamarckError(
            f"{finished.output.strip()}\nNo package {name} was found. Try package_search.".lstrip()
        )

    def package_updates(self, session: Session) -> str:
        """List the installed system packages that have a newer version."""
        return f"{self._rows(self.manager.updates.split(), session) or 'No updates.'}\n{AS_OF}"

    def package_install(self, names: Annotated[list[Name], Field(min_length=1, max_length=20)]) -> str:
        """Install system packages."""
        return self.programs.change(self._install(names), as_root=self.manager.as_root) or "Done."

    def preview(self, arguments: Json, session: Session) -> str:
        return self.programs.preview(self._install(arguments["names"]), as_root=self.manager.as_root)

    def _install(self, names: Sequence[str]) -> list[str]:
        return [*self.manager.install.split(), "--", *names]

    def _rows(self, argv: Sequence[str], session: Session) -> str:
        """pacman exits with 1 both when it finds nothing and when it fails. Only a failure says something."""
        finished = self.programs.attempt(argv, session)
        return "" if finished.code == 1 and not finished.output.strip() else output_of(argv, finished)


def _is_arch() -> bool:
    with suppress(OSError):
        release = platform.freedesktop_os_release()
        return "arch" in f"{release['ID']} {release.get('ID_LIKE', '')}".split()
    return False


def tools(programs: Programs, choice: str) -> list[Tool]:
    packages = Packages(programs, choice)
    install = Tool.from_function(packages.package_install, "execute", preview=packages.preview)
    return [
        Tool.from_function(packages.package_search, "read"),
        Tool.from_function(packages.package_query, "read"),
        Tool.from_function(packages.package_updates, "read"),
        replace(install, command=packages.preview),
    ]
