"""One connection to one MCP server, for callers that are not async.

The SDK wants a connection opened and closed by the same task, so each has a thread whose one task holds it
open. A server that hangs can then stall only the callers that are waiting for it. Importing the SDK takes
about a second, so this module is imported when the first server starts.
"""

import asyncio
import logging
import math
import os
import threading
from collections.abc import AsyncIterator, Callable, Coroutine
from concurrent.futures import Future, wait
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import anyio
import httpx2
from mcp import Client, MCPError, StdioServerParameters, types
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from lamarck.core.errors import Cancelled, LamarckError
from lamarck.core.messages import Json
from lamarck.core.version import __version__
from lamarck.tools.mcp import web
from lamarck.tools.mcp.config import ServerEntry

MAX_TOOLS, MAX_PAGES = 1_000, 200
STDERR_BYTES = 4_000
GLANCE_SECONDS, CLOSE_SECONDS = 0.05, 15
# On top of the SDK's own list: HOME, LOGNAME, PATH, SHELL, TERM and USER, or their like on Windows.
INHERITED = ("LANG", "LC_ALL", "LC_CTYPE", "TZ", "TMPDIR", "SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS")
PROXIES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")  # without them npx and uvx cannot download
T = TypeVar("T")

# With no handler, Python would print the SDK's tracebacks for every stray line that a server writes.
logging.getLogger("mcp").addHandler(logging.NullHandler())


class Link:
    def __init__(self, entry: ServerEntry, home: Path) -> None:
        self.entry, self.home = entry, home
        self.tokens: set[str] = set()  # those that were sent, to be masked if the server quotes one
        self.stderr = b""  # the end of it, which usually says why a server died
        self.status = 0  # the latest HTTP status that was an error
        self._ready: Future[tuple[Client, list[types.Tool]]] = Future()
        self._loop = asyncio.new_event_loop()
        self._closing = asyncio.Event()
        self._thread = threading.Thread(target=self._work, name="mcp", daemon=True)
        self._reader: threading.Thread | None = None

    def open(self, seconds: float, cancel: threading.Event) -> list[types.Tool]:
        self._thread.start()
        return self._await(self._ready, seconds, cancel)[1]

    def call(
        self, name: str, arguments: Json, seconds: float, cancel: threading.Event
    ) -> types.CallToolResult:
        return self._do(lambda client: client.call_tool(name, arguments), seconds, cancel)

    def answers(self, seconds: float, cancel: threading.Event) -> bool:
        """Ask something that has no effect, and so is safe to lose."""

        async def probe(client: Client) -> None:
            if client.protocol_version in MODERN_PROTOCOL_VERSIONS:
                await client.session.send_discover(client.protocol_version)
            else:
                await client.session.send_ping()

        try:
            self._do(probe, seconds, cancel)
        except Cancelled:
            raise
        except Exception as error:
            return isinstance(error, MCPError) and error.code == types.METHOD_NOT_FOUND
        return True

    def hang_up(self) -> None:
        with suppress(RuntimeError):  # the loop has ended already
            self._loop.call_soon_threadsafe(self._closing.set)

    def close(self) -> None:
        """The SDK closes the server's input, waits two seconds, and then ends it and all its children."""
        self.hang_up()
        self._thread.join(CLOSE_SECONDS)
        if self._reader:
            self._reader.join(1)

    def _do(
        self, work: Callable[[Client], Coroutine[Any, Any, T]], seconds: float, cancel: threading.Event
    ) -> T:
        step = work(self._ready.result()[0])
        try:
            future = asyncio.run_coroutine_threadsafe(step, self._loop)
        except RuntimeError:
            step.close()
            raise ConnectionError from None
        try:
            return self._await(future, seconds, cancel)
        finally:
            with suppress(RuntimeError):
                future.cancel()  # if it is still going, the SDK tells the server to stop

    def _await(self, future: Future[T], seconds: float, cancel: threading.Event) -> T:
        for _ in range(math.ceil(seconds / GLANCE_SECONDS)):
            ended = not self._thread.is_alive()
            if wait([future], GLANCE_SECONDS).done and not future.cancelled():
                return future.result()
            if ended or future.cancelled():
                raise ConnectionError
            if cancel.is_set():
                raise Cancelled
        raise TimeoutError

    def _work(self) -> None:
        try:
            with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
                runner.run(self._hold())
        except Exception as error:
            if not self._ready.done():
                self._ready.set_exception(error)

    async def _hold(self) -> None:
        async def until_closed() -> None:
            await self._closing.wait()
            tasks.cancel_scope.cancel()

        us = types.Implementation(name="lamarck", version=__version__)
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(until_closed)
            async with Client(self._transport(), client_info=us, validate_tool_results=False) as client:
                self._ready.set_result((client, await _all_tools(client)))
                await anyio.sleep_forever()

    @asynccontextmanager
    async def _transport(self) -> AsyncIterator[Any]:
        entry = self.entry
        if entry.transport == "sse":
            limits: Json = {"timeout": 30, "sse_read_timeout": 24 * 3_600}
            async with sse_client(
                entry.url, entry.headers, httpx_client_factory=self._http_client, **limits
            ) as ends:
                yield ends
        elif entry.transport == "http":
            async with (
                self._http_client(entry.headers) as http,
                streamable_http_client(entry.url, http_client=http) as ends,
            ):
                yield ends
        else:
            env = {k: v for k, v in os.environ.items() if k in INHERITED or k.lower() in PROXIES} | entry.env
            program = StdioServerParameters(command=entry.command, args=entry.args, env=env, cwd=entry.cwd)
            ours, theirs = os.pipe()
            self._reader = threading.Thread(target=self._keep_stderr, args=[ours], name="mcp", daemon=True)
            self._reader.start()
            with os.fdopen(theirs, "w") as stderr:
                async with stdio_client(program, stderr) as ends:
                    yield ends

    def _http_client(
        self,
        headers: dict[str, str] | None = None,
        timeout: httpx2.Timeout | None = None,
        auth: httpx2.Auth | None = None,
    ) -> httpx2.AsyncClient:
        """By default it has no time limit: whoever waits has one."""
        auth = auth if self.entry.has_own_token else web.authorization(self.entry, self.home)
        hooks = {"response": [self._note_status]}
        return web.client(headers=headers, timeout=timeout, auth=auth, event_hooks=hooks)

    async def _note_status(self, response: httpx2.Response) -> None:
        if not self.entry.has_own_token and (sent := response.request.headers.get("Authorization")):
            self.tokens = self.tokens | {sent.removeprefix("Bearer ")}  # a new set: other threads read it
        self.status = response.status_code if response.is_error else self.status

    def _keep_stderr(self, pipe: int) -> None:
        with os.fdopen(pipe, "rb", buffering=0) as stream:
            while chunk := stream.read(65_536):
                self.stderr = (self.stderr + chunk)[-STDERR_BYTES:]


async def _all_tools(client: Client) -> list[types.Tool]:
    tools: list[types.Tool] = []
    cursor = None
    for _ in range(MAX_PAGES if client.server_capabilities.tools else 0):
        page = await client.list_tools(cursor=cursor)
        tools += page.tools
        if not (cursor := page.next_cursor) or len(tools) > MAX_TOOLS:
            break
    if cursor or len(tools) > MAX_TOOLS:
        raise LamarckError(f"it lists over {MAX_TOOLS:,} tools or {MAX_PAGES} pages. Set it to offer fewer")
    return tools


def innermost(error: BaseException) -> BaseException:
    """Each of the SDK's task groups wraps a failure once more."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error
