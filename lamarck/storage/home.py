"""The folder that holds everything the agent keeps, and the way to each part of it.

The clock lives here too. Code, never the model, stamps the time on whatever is saved.
"""

import os
import re
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from filelock import FileLock, Timeout
from pydantic import Field, field_validator

from lamarck.core.errors import LamarckError
from lamarck.core.messages import Json
from lamarck.storage.config import Environment, S, Settings, parse_table, read_config
from lamarck.storage.database import BUSY_SECONDS, MAKE_ROOM, Database
from lamarck.storage.text import DiskError

RESTORING = "restoring"  # a file in the main home, while `lamarck restore` has the home to itself
REPLACED = "replaced"  # a folder there, with what each restore found in its way
CHECKPOINTS = "checkpoints"  # a folder in each home, with copies of workspaces' files. It is never backed up
HINT = re.compile(
    r"(?:^|(?<=[`\[])|(?<=: ))lamarck(?= (?!--profile)[-a-z]|`)"
)  # a command that a message suggests


class UserSettings(Settings):
    table = "user"
    timezone: str = Field("", description="Your time zone, such as Asia/Shanghai. Empty: the machine's.")

    @field_validator("timezone")
    @classmethod
    def _known(cls, name: str) -> str:
        try:
            return name and ZoneInfo(name).key
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise ValueError(f"{name!r} is not an IANA zone such as Europe/Paris") from None


@dataclass(frozen=True)
class Profile:
    name: str
    parents: Sequence[Path]  # the homes that it takes settings from, nearest first
    inherited: Callable[[], Json] = dict  # tables that take the place of those in its own config.toml


class Home:
    def __init__(
        self,
        root: Path | str | None = None,
        *,
        clock: Callable[[], datetime] = lambda: datetime.now(UTC),
        environ: Mapping[str, str] = os.environ,
        dotenv: Path | None = None,
        profile: Profile | None = None,
    ) -> None:
        """A `dotenv` that a program names beats the home's own, and takes the place of the current folder's.

        That one is a stranger's until `guard.hooks.trust` lets it in. No `.env` can say where the home is.
        """
        root = root or environ.get("LAMARCK_HOME", "").strip() or "~/.lamarck"
        self.root = Path(root).expanduser().resolve()
        self.config_file = self.root / "config.toml"
        self.env = Environment(*filter(None, [dotenv, self.root / ".env"]), process=environ)
        self.started_in = None if dotenv else Path.cwd()
        self.notice = ""  # why that folder's `.env` was not used, for whoever opened the home to pass on
        self.told: set[str] = set()  # what has been said about trust, so that it is said once
        self._profile = profile or Profile("", ())
        self.profile = self._profile.name
        self.lineage = [self.root, *self._profile.parents]
        self._clock, self._environ, self._dotenv = clock, environ, dotenv
        self._database: Database | None = None
        self._opening = threading.Lock()
        try:
            self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise LamarckError(
                f"Cannot use {self.root} as the home folder: {error.strerror}. "
                "Choose another with --home or LAMARCK_HOME."
            ) from None
        self._write_lock = FileLock(self.root / "write.lock", timeout=BUSY_SECONDS)

    @property
    def db(self) -> Database:
        with self._opening:
            if not self._database:
                self.check_whole()
            self._database = self._database or Database(self.root / "state.db")
            return self._database

    def is_being_restored(self) -> bool:
        return (self.lineage[-1] / RESTORING).exists()

    def check_whole(self) -> None:
        if self.is_being_restored():
            raise DiskError(
                f"{self.lineage[-1]} is being restored from a backup. Wait for that to end. "
                "If it was cut short, run it again."
            )

    def config(self) -> Json:
        return read_config(self.config_file) | self._profile.inherited()

    def settings(self, kind: type[S]) -> S:
        try:
            return parse_table(kind, self.config(), self.config_file)
        except LamarckError:
            for file in (folder / "config.toml" for folder in self.lineage):  # name the one that is wrong
                parse_table(kind, read_config(file), file)
            raise

    def beside(self, root: Path, profile: Profile | None = None) -> "Home":
        """Another home with the same clock and surroundings. This one's own files are not surroundings."""
        is_own = self._dotenv and self._dotenv.parent.resolve().is_relative_to(self.root)
        dotenv = root / ".env" if is_own else self._dotenv
        other = Home(root, clock=self._clock, environ=self._environ, dotenv=dotenv, profile=profile)
        other.started_in = self.started_in
        return other

    def hint(self, message: str) -> str:
        """`message`, with each command that it suggests aimed at this home."""
        return HINT.sub(f"lamarck --profile {self.profile}", message) if self.profile else message

    def now(self) -> datetime:
        return self.local(self._clock()).replace(microsecond=0)

    def local(self, moment: datetime) -> datetime:
        return moment.astimezone(self._zone)

    @cached_property
    def _zone(self) -> ZoneInfo | None:
        name = self.settings(UserSettings).timezone
        return ZoneInfo(name) if name else None

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Hold this from reading a file in the home until replacing it. It may be taken again inside."""
        try:
            self._write_lock.acquire()
        except Timeout:
            raise DiskError(
                f"Another process has been writing to {self.root} for {BUSY_SECONDS} seconds. Try again."
            ) from None
        except OSError as error:
            raise DiskError(f"Cannot write to {self.root}: {error.strerror}. {MAKE_ROOM}") from None
        try:
            yield
        finally:
            self._write_lock.release()

    def close(self) -> None:
        if self._database:
            self._database.close()
            self._database = None
