"""Mcp.json, as it is saved for other programs and pasted from servers' own pages.

There is no standard for this file, only a family likeness, so keys that we do not know are ignored. A mistake
in one entry costs that server and no other.
"""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError, field_validator

from lamarck.core.errors import LamarckError
from lamarck.core.messages import Json
from lamarck.core.tools import explain

MAX_SERVERS = 100
EXAMPLE = '{"mcpServers": {"time": {"command": "uvx", "args": ["mcp-server-time"]}}}'
STRING = r'"(?:[^"\\\n]|\\.)*+"?'
# A Markdown fence, copied along with an example, is passed over like a comment.
COMMENT = re.compile(rf"({STRING})|//[^\n]*|```[^\n]*|/\*(?s:.*?)(?:\*/|\Z)")
LAST_COMMA = re.compile(rf"({STRING})|,(?=\s*+[}}\]])")

Transport = Literal["stdio", "http", "sse"]
TRANSPORTS: dict[str, Transport] = {
    "stdio": "stdio",
    "http": "http",
    "streamablehttp": "http",
    "sse": "sse",
}


class SignIn(BaseModel):
    """What OAuth needs only when a server cannot say it, or does not register clients by itself."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    client_id: str = Field(default="", validation_alias=AliasChoices("clientId", "client_id"))
    client_secret: str = Field(default="", validation_alias=AliasChoices("clientSecret", "client_secret"))
    port: int = Field(
        default=0, ge=0, le=65_535, validation_alias=AliasChoices("callbackPort", "redirect_port")
    )
    scopes: str = Field(default="", validation_alias=AliasChoices("scopes", "scope"))

    @field_validator("scopes", mode="before")
    @classmethod
    def _as_text(cls, scopes: Any) -> Any:
        return " ".join(map(str, scopes)) if isinstance(scopes, list) else scopes


class ServerEntry(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    command: str = ""
    args: list[str] = []
    env: dict[str, str] = {}
    env_file: str = Field(default="", validation_alias="envFile")
    cwd: str = ""
    url: str = Field(default="", validation_alias=AliasChoices("url", "serverUrl", "httpUrl"))
    headers: dict[str, str] = {}
    type: str = Field(default="", validation_alias=AliasChoices("type", "transport", "transportType"))
    oauth: SignIn = SignIn()
    only_in: str = Field(default="", validation_alias="onlyIn")
    disabled: bool = False
    enabled: bool = True
    description: str = ""
    keywords: list[str] | None = None

    @field_validator("env", "headers", mode="before")
    @classmethod
    def _as_text(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        return {
            key: json.dumps(v) if isinstance(v, bool) else v for key, v in values.items() if v is not None
        }

    @field_validator("oauth", mode="before")
    @classmethod
    def _may_be_a_switch(cls, given: Any) -> Any:
        return {} if isinstance(given, bool) else given

    @property
    def has_own_token(self) -> bool:
        """Then OAuth stays out of it, or it would replace the header."""
        return "authorization" in map(str.lower, self.headers) or bool(re.match(r"\w+://[^/?#]*@", self.url))

    @property
    def transport(self) -> Transport:
        if self.command:
            return "stdio"
        stated = TRANSPORTS.get(re.sub("[-_ ]", "", self.type.lower()))
        return stated or ("sse" if self.url.partition("?")[0].rstrip("/").endswith("/sse") else "http")

    @property
    def is_on(self) -> bool:
        return self.enabled and not self.disabled

    @property
    def target(self) -> str:
        """The program or the host, and no more: people put tokens in arguments and in URLs."""
        host = re.match(r"(?:\w+://)?(?:[^/?#]*@)?([^/?#]*)", self.url.strip())
        return self.command.strip().split(" -")[0] or (host[1] if host else "")

    def problem(self) -> str:
        if bool(self.command.strip()) == bool(self.url.strip()):
            return 'give either "command" or "url"'
        if self.type and TRANSPORTS.get(re.sub("[-_ ]", "", self.type.lower())) != self.transport:
            return f'"type" is {self.type[:40]!r}, but must be stdio for a command, and http or sse for a url'
        if self.url and not re.match(r"(?i)https?://|\$\{", self.url.strip()):
            return '"url" must begin with http:// or https://'
        return 'a stdio server needs a "command"' if self.transport == "stdio" and not self.command else ""


@dataclass(frozen=True)
class Listed:
    name: str
    entry: ServerEntry
    source: Path
    problem: str = ""


def parse(text: str, source: Path) -> list[Listed]:
    servers = _servers_in(_json(text, source), source)
    if len(servers) > MAX_SERVERS:
        raise LamarckError(f"{source} lists over {MAX_SERVERS} servers. Take some out.")
    return [listed(name, given, source) for name, given in servers.items()]


def without_comments(text: str, *, keep_commas: bool = False) -> str:
    """And without trailing commas. The length stays the same, so that a position is still right."""

    def blank(found: re.Match[str]) -> str:
        return found[1] or re.sub(r"[^\n]", " ", found[0])

    plain = COMMENT.sub(blank, text)
    return plain if keep_commas else LAST_COMMA.sub(blank, plain)


def _json(text: str, source: Path) -> Any:
    def once_each(pairs: list[tuple[str, Any]]) -> Json:
        seen: Json = {}
        for key, value in pairs:
            if seen.setdefault(key, value) is not value:
                raise LamarckError(
                    f"{source} has {key[:40]!r} twice in one place. Merge the two, or rename one."
                )
        return seen

    plain = without_comments(text)
    if plain.lstrip().startswith('"'):  # pages often show an entry without the braces around it
        plain = "{" + plain.rstrip().removesuffix(",") + "}"
    try:
        return json.loads(plain if plain.strip() else "{}", object_pairs_hook=once_each)
    except json.JSONDecodeError as error:
        raise LamarckError(
            f"{source} is not valid JSON at line {error.lineno}, column {error.colno}: {error.msg}. "
            "Use straight double quotes and plain spaces, and double each \\ in a Windows path."
        ) from None
    except (ValueError, RecursionError):
        raise LamarckError(
            f"{source} is nested too deeply, or has a huge number. It should be like {EXAMPLE}"
        ) from None


def _servers_in(whole: Any, source: Path) -> Json:
    if isinstance(whole, dict):
        inner = whole["mcp"] if isinstance(whole.get("mcp"), dict) and "servers" in whole["mcp"] else {}
        found = [part[key] for part in (whole, inner) for key in ("mcpServers", "servers") if key in part]
        if not found and all(isinstance(v, dict) and not _is_map_of_maps(v) for v in whole.values()):
            return whole
        if len(found) == 1 and isinstance(found[0] or {}, dict):
            return dict(found[0] or {})
    raise LamarckError(f'{source} must have one "mcpServers" object, like this: {EXAMPLE}')


def _is_map_of_maps(value: Json) -> bool:
    return bool(value) and all(isinstance(part, dict) for part in value.values())


def listed(name: str, given: Any, source: Path) -> Listed:
    try:
        if isinstance(given, dict):
            given = {key: value for key, value in given.items() if value is not None}
            if isinstance(words := given.get("command"), list) and words and "args" not in given:
                given |= {"command": words[0], "args": words[1:]}
        entry = ServerEntry.model_validate(given)
        problem = entry.problem()
    except ValidationError as error:
        entry, problem = ServerEntry(), explain(error)
    return Listed(name, entry, source, problem and f"{source}, server {name[:40]!r}: {problem}.")
