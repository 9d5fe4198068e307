"""An MCP server's entry with a `${VARIABLE}` in place of each key.

This is stricter than masking a tool's output. A value that is wrongly taken out is named, and costs the user
one line in `.env`. A key that is wrongly left in goes into the journal and into every backup.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from lamarck.core.messages import Json
from lamarck.guard.secrets import MASK, mask_speech
from lamarck.tools.mcp.config import ServerEntry

SECRET_WORD = (
    r"(?:key|token|secret|pass(?:word|wd|phrase)?|pwd|credentials?|auth(?:orization)?|bearer|cookie"
    r"|signature|session(?:[_-]?id)?|(?<![a-z])(?:pat|pw|sig|dsn))(?:_?\d+)?"
)
SECRET_NAME = re.compile(rf"(?i){SECRET_WORD}$")
SCHEME = r"(?:(?:bearer|basic|token) +)?"
NAMED = re.compile(rf"""(?i){SECRET_WORD}["']? ?[=:] ?["']?{SCHEME}+(?P<key>[^\s"'&;]+)""")
AFTER_FLAG = re.compile(
    rf"""(?i)(?<!\S)--?[\w-]{{0,40}}?{SECRET_WORD} +["']?{SCHEME}+(?P<key>[^\s"'-][^\s"']*)"""
)
IN_ADDRESS = re.compile(r"://(?:[^\s:/@]{0,200}:(?=[^\s/]*@)|(?=[^\s:/@]{12,200}@))(?P<key>[^\s/]+)@")
WORD = re.compile(r"(?<![\w+-])(?<!sha256:)(?<!\$\{)(?P<key>[\w+-]{12,}=*)", re.ASCII)
UUID = re.compile(r"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
PATH = re.compile(
    r"(?:~|\.\.?|\$\{\w+\})?/(?:[a-z.][\w.-]*|Users|Library|Volumes|Applications)(?:/|$)|[A-Z]:[\\/]"
)
HARMLESS = re.compile(r"(?i)\$\{[^}]*\}?|\$[A-Z_]+|true|false|none|oauth|[01]|")
DEFAULT = re.compile(r"(\$\{[^}:]+):-([^}]+)\}")
PLAIN_HEADERS = ("accept", "content-type", "user-agent")


@dataclass
class Blanks:
    server: str
    known: Sequence[str] = ()
    taken: dict[str, str] = field(default_factory=dict)  # each variable, and the key that it stands for

    def entry(self, entry: ServerEntry) -> Json:
        """Only what Lamarck reads, since anything else could hold a key too."""
        args = [self._argument(word, flag) for flag, word in zip(["", *entry.args], entry.args, strict=False)]
        sign_in = {
            "clientId": entry.oauth.client_id,
            "clientSecret": self._whole(entry.oauth.client_secret, "CLIENT_SECRET"),
            "callbackPort": entry.oauth.port,
            "scopes": entry.oauth.scopes,
        }
        fields = {
            "type": entry.transport if entry.url else "",
            "command": self._within(entry.command),
            "args": args,
            "env": {name: self._variable(name, value) for name, value in entry.env.items()},
            "envFile": entry.env_file,
            "cwd": entry.cwd,
            "url": self._within(entry.url),
            "headers": {name: self._header(name, value) for name, value in entry.headers.items()},
            "oauth": {name: value for name, value in sign_in.items() if value},
            "description": mask_speech(entry.description, self.known),
            "onlyIn": entry.only_in,
        }
        return {name: value for name, value in fields.items() if value}

    def _argument(self, word: str, before: str) -> str:
        if before.startswith("-") and SECRET_NAME.search(before) and not word.startswith("-"):
            return self._whole(word, before)
        return self._within(word)

    def _variable(self, name: str, value: str) -> str:
        """A value with a key somewhere in it, such as a database's address, goes whole."""
        is_odd = re.fullmatch(r"(?=.*\d)(?=.*[a-zA-Z])[^\s/:.,{]{12,}", value)
        if SECRET_NAME.search(name) or is_odd or Blanks(self.server, self.known)._within(value) != value:
            return self._whole(value, name)
        return value

    def _header(self, name: str, value: str) -> str:
        if name.lower() in PLAIN_HEADERS:
            return value
        scheme, key = re.findall(rf"(?is)^({SCHEME})(.*)", value.strip())[0]
        return str(scheme) + self._whole(key, "TOKEN" if name.lower() == "authorization" else name)

    def _whole(self, value: str, label: str) -> str:
        value = DEFAULT.sub(r"\1}", value)
        is_file = PATH.match(value) and self._within(value) == value
        return value if is_file or HARMLESS.fullmatch(value) else self._blank(value, label)

    def _within(self, text: str) -> str:
        def blanked(found: re.Match[str]) -> str:
            start, end = (position - found.start() for position in found.span("key"))
            is_key = found.re is not WORD or _looks_random(found["key"])
            return (
                found[0][:start] + self._whole(found["key"], "KEY") + found[0][end:] if is_key else found[0]
            )

        text = DEFAULT.sub(lambda d: f"{d[1]}}}" if SECRET_NAME.search(d[1]) else d[0], text)
        for pattern in (IN_ADDRESS, NAMED, AFTER_FLAG) if not PATH.match(text) or " " in text else ():
            text = pattern.sub(blanked, text)
        if MASK in (masked := mask_speech(text, self.known)) and MASK not in text:
            parts = masked.split(MASK)
            keys = re.fullmatch("(.+?)".join(map(re.escape, parts)), text, re.DOTALL)
            blanks = [self._blank(key, "KEY") for key in keys.groups()] if keys else []
            text = "".join(part + blank for part, blank in zip(parts, [*blanks, ""], strict=False))
        return text if PATH.match(text) and " " not in text else WORD.sub(blanked, text)

    def _blank(self, key: str, label: str) -> str:
        server, name = (re.sub(r"[^A-Z0-9]+", "_", part.upper()).strip("_") for part in (self.server, label))
        wanted = name if server and name.startswith(f"{server}_") else f"{server or 'MCP'}_{name}"
        choices = (wanted, *(f"{wanted}_{number}" for number in range(2, len(self.taken) + 2)))
        return f"${{{next(name for name in choices if self.taken.setdefault(name, key) == key)}}}"


def _looks_random(word: str) -> bool:
    """Not `mcp-server-s3`, `context7` or `modelcontextprotocol`."""
    runs = re.findall(r"[A-Za-z0-9]{12,}", word)
    has_digits = any(len(re.findall(r"\d+", run)) >= 2 or re.search(r"\d{8}", run) for run in runs)
    has_odd_case = len(re.findall(r"[a-z\d][A-Z]", word)) >= 4
    return bool(has_digits or has_odd_case or UUID.search(word))


def holds_keys(entry: ServerEntry) -> bool:
    blanks = Blanks("")
    blanks.entry(entry)
    return bool(blanks.taken)
