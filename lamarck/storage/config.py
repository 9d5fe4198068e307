"""Settings, from the environment, `.env` files and config.toml, in that order.

No module knows all the settings. Each mechanism declares a `Settings` class for its own TOML table.
"""

import io
import logging
import os
import re
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import ClassVar, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from lamarck.core.errors import LamarckError
from lamarck.core.messages import Json
from lamarck.core.tools import explain
from lamarck.storage.syntax import load_toml, pasted
from lamarck.storage.text import Unreadable, read_text

MAX_CONFIG_BYTES = 1024 * 1024
TOML_FIX = "Correct that line: text goes in straight quotes, and a Windows path in single ones."
LONG_GAP = re.compile(r"(?<![^\S\n])[^\S\n]{200}")  # dotenv's time grows with the square of one
log = logging.getLogger(__name__)


class Settings(BaseModel):
    """One table of config.toml. A misspelt key is an error: ignored, it would look as if it worked."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)  # most go unread in any one run
    table: ClassVar[str]


S = TypeVar("S", bound=Settings)


def read_config(path: Path) -> Json:
    return parse_config(read_text(path, MAX_CONFIG_BYTES).plain, path) if path.exists() else {}


def parse_config(text: str, path: Path) -> Json:
    try:
        return load_toml(text)
    except (ValueError, RecursionError) as error:
        fix = pasted(text, error) or TOML_FIX
        raise LamarckError(f"{path} is not valid TOML: {error}. {fix}") from None


def table_of(kind: type[Settings], config: Json, path: Path) -> Json:
    if not isinstance(table := config.get(kind.table, {}), dict):
        raise LamarckError(
            f"{path}: {kind.table} is a table. Write [{kind.table}] on a line of its own, "
            f"and its keys below: {', '.join(kind.model_fields)}."
        )
    return table


def parse_table(kind: type[S], config: Json, path: Path) -> S:
    try:
        return kind.model_validate(table_of(kind, config, path))
    except ValidationError as error:
        raise LamarckError(
            f"{path}, [{kind.table}]: {explain(error)}. The keys are {', '.join(kind.model_fields)}."
        ) from None


class Environment(Mapping[str, str]):
    """The process's variables over those of some `.env` files, remembering where each came from.

    Nothing is copied into `os.environ`, so a key in a file never reaches the commands the agent runs.
    """

    def __init__(self, *files: Path, process: Mapping[str, str] = os.environ) -> None:
        self._values: dict[str, str] = {}
        self._files: dict[str, Path] = {}
        self.unused: dict[str, str] = {}  # from a file that does not count. Its keys are masked all the same
        for file in reversed(files):
            for name, value in _read_dotenv(file).items():
                self.put(name, value, file)
        for name, value in process.items():
            if value.strip():
                self._values[name] = value.strip()
                self._files.pop(name, None)

    def put(self, name: str, value: str, file: Path) -> None:
        self._values[name], self._files[name] = value, file

    def set_aside(self, name: str) -> None:
        self.unused[name] = self._values.pop(name)
        self._files.pop(name, None)

    def file_of(self, name: str) -> Path | None:
        """The `.env` file that set `name`; None if the process did, or nothing."""
        return self._files.get(name)

    def __getitem__(self, name: str) -> str:
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)


def _read_dotenv(path: Path) -> dict[str, str]:
    if not path.is_file():  # `.env` is also a common name for a virtual environment
        return {}
    from dotenv.parser import parse_stream

    try:
        text = read_text(path, MAX_CONFIG_BYTES).plain
    except Unreadable as error:
        _warn_once(str(error))
        return {}
    if LONG_GAP.search(text):
        _warn_once(f"{path} was skipped: it has 200 spaces in a row. Take them out.")
        return {}
    values = {}
    for binding in parse_stream(io.StringIO(text)):
        if binding.error or (binding.key and binding.value is None):
            source = binding.original.string  # it begins with any blank lines above
            line = binding.original.line + source.removesuffix(source.lstrip()).count("\n")
            _warn_once(f"{path}, line {line} is not NAME=value and was skipped.")
        elif binding.key and (value := (binding.value or "").strip().strip("“”‘’")):
            values[binding.key] = value
    return values


@cache
def _warn_once(problem: str) -> None:
    """A `.env` may be read several times in one run."""
    log.warning("%s", problem)
