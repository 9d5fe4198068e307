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

from pydantic import BaseModel, ConfigDict, ValidationError, ValidationInfo, field_validator

from lamarck.core.errors import LamarckError
from lamarck.core.messages import Json
from lamarck.core.tools import explain
from lamarck.storage.syntax import load_toml, pasted
from lamarck.storage.text import Unreadable, read_text

MAX_CONFIG_BYTES = 1024 * 1024
TOML_FIX = "Correct that line: text goes in straight quotes, and a Windows path in single ones."
LONG_GAP = re.compile(r"(?<![^\S\n])[^\S\n]{200}")  # dotenv's time grows with the square of one
# The variables that hold each table's secrets. config.toml is shared and backed up, so it never does.
SECRET_VARIABLES = {
    "model": "LLM_API_KEY",
    "web": "BRAVE_API_KEY",
    "http": "LAMARCK_HTTP_TOKEN",
    "telegram": "TELEGRAM_BOT_TOKEN",
    "discord": "DISCORD_BOT_TOKEN",
    "slack": "SLACK_BOT_TOKEN and SLACK_APP_TOKEN",
    "feishu": "FEISHU_APP_ID and FEISHU_APP_SECRET",
    "dingtalk": "DINGTALK_CLIENT_ID and DINGTALK_CLIENT_SECRET",
}
SECRET_NAME = re.compile(r"(?:token|secret|key|password|(?:app|client)[-_]?id)$", re.IGNORECASE)
log = logging.getLogger(__name__)


class Settings(BaseModel):
    """One table of config.toml. A misspelt key is an error: ignored, it would look as if it worked."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)  # most go unread in any one run
    table: ClassVar[str]

    @field_validator("*", mode="before")
    @classmethod
    def _ids_as_text(cls, value: object, info: ValidationInfo) -> object:
        """A chat app's ids are digits, and people write them without quotes."""
        if isinstance(value, list) and cls.model_fields[str(info.field_name)].annotation == list[str]:
            return [str(item) if type(item) is int else item for item in value]
        return value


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
    if not (table := table_of(kind, config, path)):
        return kind.model_construct()  # the usual case, and it spares building a validator at each start
    try:
        return kind.model_validate(table)
    except ValidationError as error:
        unknown = (name for name in table if name not in kind.model_fields)
        advice = next(filter(None, (where_secrets_go(f"{kind.table}.{name}", path) for name in unknown)), "")
        advice = advice or f"The keys are {', '.join(kind.model_fields)}."
        raise LamarckError(f"{path}, [{kind.table}]: {explain(error)}. {advice}") from None


def where_secrets_go(key: str, config_file: Path) -> str:
    """Advice for a key that is no setting, if it names a secret."""
    if not SECRET_NAME.search(key):
        return ""
    names = key if key.isupper() else SECRET_VARIABLES.get(re.split(r"[._]", key.lower())[0], "it")
    return f"A secret does not go in {config_file.name}. Set {names} in {config_file.with_name('.env')}."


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
