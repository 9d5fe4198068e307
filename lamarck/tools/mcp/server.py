"""One configured server: started when it is wanted, and again if it has died since.

A call is sent once. If the answer is lost we cannot know whether the work was done, so we say that and do not
repeat it. Finding out that a server is gone is the job of a harmless question, asked before the call.
"""

import re
import threading
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from lamarck.core.errors import Cancelled, LamarckError
from lamarck.core.messages import Json
from lamarck.tools.mcp.config import Listed, ServerEntry
from lamarck.tools.mcp.variables import filled, with_env_file

if TYPE_CHECKING:
    from mcp import types

    from lamarck.tools.mcp.connection import Link

REST_SECONDS = 30  # after a start that timed out, or every mention of the server would wait it out again
UNKNOWN = "It may or may not have done the work: check before you repeat the call."


class Masking(Protocol):
    """What we need of `guard/secrets.py`. It sits above this package, so `assemble` hands it down."""

    def mask(self, text: str, known: Iterable[str] = ()) -> str: ...

    def known_secrets(self, env: Mapping[str, str]) -> list[str]: ...


class McpServer:
    def __init__(
        self,
        listed: Listed,
        folder: Path,
        env: Mapping[str, str],
        secrecy: Masking,
        seconds: tuple[float, float],
        home: Path,
        workspace: Path | None = None,
    ) -> None:
        self.home, self.workspace = home, workspace
        self.name, self.listed, self.folder, self.env = listed.name, listed, folder, env
        self.start_seconds, self.call_seconds = seconds
        self.secrecy = secrecy
        self.secrets: list[str] = []
        self._link: Link | None = None
        self._tools: list[types.Tool] = []
        self._lock = threading.Lock()
        self._calls: set[object] = set()
        self._resting = (0.0, "")  # until when, and why
        self._closed = threading.Event()

    def tools(self) -> "list[types.Tool]":
        with self._lock:
            self._connected(self._closed)
            return self._tools

    def call(self, name: str, arguments: Json, cancel: threading.Event) -> "types.CallToolResult":
        from mcp import MCPError
        from mcp.shared.exceptions import ConnectionClosedError

        from lamarck.tools.mcp.web import refusal

        with self._lock:
            link = self._connected(cancel)
            self._calls.add(ticket := object())
        try:
            return link.call(name, arguments, self.call_seconds, cancel)
        except TimeoutError:
            problem = f"gave no answer in {self.call_seconds:g} s (mcp.call_seconds). {UNKNOWN}"
        except (ConnectionError, ConnectionClosedError):
            problem = f"was lost during the call. {UNKNOWN} The next call connects again."
        except MCPError as error:
            problem = f"answered with an error: {error.message[:1_000]}"
        except Cancelled:
            raise
        except Exception as error:
            problem = f"gave an answer that we cannot use ({type(error).__name__}). {UNKNOWN}"
            if why := refusal(error, self.name):
                problem = f"was not used: {why}"
        finally:
            self._calls.discard(ticket)
        raise LamarckError(self.masked(f"The MCP server {self.name} {problem}"))

    def masked(self, text: str) -> str:
        return self.secrecy.mask(text, [*self.secrets, *(link.tokens if (link := self._link) else ())])

    def hang_up(self) -> None:
        self._closed.set()
        if link := self._link:
            link.hang_up()

    def close(self) -> None:
        self.hang_up()
        with self._lock:
            self._drop()

    def _connected(self, cancel: threading.Event) -> "Link":
        # A server that does one thing at a time would not answer while it works for someone else.
        if self._link and (self._calls or self._link.answers(self.start_seconds, cancel)):
            return self._link
        self._drop()
        if self._closed.is_set():
            raise LamarckError(f"The MCP server {self.name} has been shut down.")
        if time.monotonic() < self._resting[0]:
            raise LamarckError(self._resting[1])
        from lamarck.tools.mcp.connection import Link, innermost

        link = None
        try:
            entry = with_env_file(filled(self.listed.entry, self.env, self.folder, self.workspace))
            if self.workspace and self.home.is_relative_to(self.workspace):
                raise LamarckError(
                    f"it would be given the workspace, {self.workspace}, and with it Lamarck's home, which "
                    "holds your keys and conversations. Work in another folder, or give it a full path"
                )
            if any(
                not Path(word).is_absolute() and Path(entry.cwd, word) == self.home
                for word in entry.args
                if word
            ):
                raise LamarckError(
                    "one of its arguments is Lamarck's home, which holds your keys. Give a full path"
                )
            self.secrets = [s for env in (self.env, *_given(entry)) for s in self.secrecy.known_secrets(env)]
            self._link = link = Link(entry, self.home)
            self._tools = link.open(self.start_seconds, cancel)
            return link
        except BaseException as error:
            self._drop()
            if isinstance(error, Cancelled) or not isinstance(error, Exception):
                raise
            problem = self.masked(
                f"The MCP server {self.name} did not start: {self._why(innermost(error), link)}"
            )
            if isinstance(error, TimeoutError):
                self._resting = (time.monotonic() + REST_SECONDS, problem)
            raise LamarckError(problem) from None

    def _drop(self) -> None:
        if link := self._link:
            self._link = None
            link.close()

    def _why(self, error: BaseException, link: "Link | None") -> str:
        if isinstance(error, LamarckError) or link is None:
            return f"{error}."
        from lamarck.tools.mcp.web import refusal

        if why := refusal(error, self.name):
            return why
        entry = link.entry
        said = " ".join(self.masked(link.stderr.decode(errors="replace")).split())[-300:]
        said = said and f" It wrote: {said}"
        if isinstance(error, TimeoutError):
            return (
                f"no answer in {self.start_seconds:g} s. If it is only slow, raise mcp.start_seconds.{said}"
            )
        if entry.transport == "stdio" and not Path(entry.cwd).is_dir():
            return f'there is no folder {entry.cwd}. Correct "cwd".'
        if entry.transport == "stdio" and isinstance(error, OSError) and error.strerror:
            return f"{entry.command!r} cannot be run ({error.strerror}). Install it, or give its full path."
        if entry.transport == "stdio":
            return f"it ended, or does not speak MCP. Try its command in a terminal.{said}"
        status = link.status or getattr(getattr(error, "response", None), "status_code", 0)
        if status in (401, 403):
            return f'it answered {status}. Check the token under "headers", or take it out to sign in.'
        if status:
            return f'it answered {status}. Check "url", and whether "type" should be http or sse.'
        return f'it cannot be reached ({type(error).__name__}). Check "url", and that it is running.'


def _given(entry: ServerEntry) -> list[dict[str, str]]:
    """A server may quote what it was given, in a result or in an error."""
    tokens = {name.replace("-", "_"): value.rpartition(" ")[2] for name, value in entry.headers.items()}
    tokens = {("TOKEN" if name.lower() == "authorization" else name): value for name, value in tokens.items()}
    in_url = dict(re.findall(r"[?&](\w+)=([^&]*)", entry.url))
    return [entry.env, tokens, in_url, {"SECRET": entry.oauth.client_secret}]
