"""Chapter 17: an MCP client, and a pool that keeps a server's tools out of the prompt until needed."""

import json
import os
import re
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path

import httpx2
from pydantic import BaseModel

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import terminal
from llm import Call, Json, Message, Model, ModelError, ToolSpec
from s01_agent_loop import agent_loop
from s01_agent_loop.agent_loop import Agent, Refused, Session, Tool, read_text, wrapped
from s17_mcp_plugin import stand_in

# --- 1. Read the list of servers ---


class Entry(BaseModel):
    command: str = ""  # a program to start, with `args` and `env`
    args: list[str] = []
    env: dict[str, str] = {}
    url: str = ""  # or an address to call, with `headers`
    headers: dict[str, str] = {}
    description: str = ""
    disabled: bool = False


class Config(BaseModel):
    mcpServers: dict[str, Entry]


def read_entries(home: Path) -> dict[str, Entry]:
    try:
        config = Config.model_validate_json(read_text(home / "mcp.json") or '{"mcpServers": {}}')
    except ValueError as error:
        raise ValueError(f"{home / 'mcp.json'} cannot be used: {error}") from None
    return {name: entry for name, entry in config.mcpServers.items() if not entry.disabled}


# --- 2. Two transports ---

VERSION = "2025-11-25"  # the revision of the protocol that we speak
SECONDS = 60.0  # how long a server may take to answer


class Stdio:
    def __init__(self, entry: Entry, home: Path) -> None:
        self.ids = count(1)
        env = {name: os.environ[name] for name in ("PATH", "HOME", "LANG") if name in os.environ} | entry.env
        argv, pipe = [entry.command, *entry.args], subprocess.PIPE
        with (home / "mcp.log").open("ab") as log:
            self.child = subprocess.Popen(
                argv, cwd=home, env=env, stdin=pipe, stdout=pipe, stderr=log, start_new_session=True
            )

    def send(self, message: Json) -> Iterable[bytes]:
        assert self.child.stdin and self.child.stdout
        self.child.stdin.write(json.dumps(message).encode() + b"\n")
        self.child.stdin.flush()
        return self.child.stdout  # the caller reads as many lines as it needs

    def close(self) -> None:
        for how in (signal.SIGTERM, signal.SIGKILL):  # give it two seconds to end by itself
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.child.pid, how)
            with suppress(subprocess.TimeoutExpired):
                self.child.wait(2)


class Http:
    def __init__(self, entry: Entry) -> None:
        self.url, self.ids = entry.url, count(1)
        headers = {"Accept": "application/json, text/event-stream"} | entry.headers
        is_local = entry.url.startswith(("http://127.0.0.1", "http://localhost"))  # then use no proxy
        self.client = httpx2.Client(headers=headers, trust_env=not is_local)

    def send(self, message: Json) -> Iterable[bytes]:
        try:
            response = self.client.post(self.url, json=message, timeout=SECONDS)
        except (httpx2.HTTPError, httpx2.InvalidURL, RuntimeError) as error:  # the last: it was closed
            raise ConnectionError(str(error)) from None
        if not response.is_success:
            raise ConnectionError(f"HTTP status {response.status_code}")
        if "Mcp-Session-Id" in response.headers:
            self.client.headers["Mcp-Session-Id"] = response.headers["Mcp-Session-Id"]
        if response.headers.get("Content-Type", "").startswith("text/event-stream"):
            events = re.split(rb"\r?\n\r?\n", response.content)
            return [b"\n".join(re.findall(rb"(?m)^data:(.*)", event)) for event in events]
        return [response.content]

    def close(self) -> None:
        self.client.close()


# --- 3. JSON-RPC ---


class Incoming(BaseModel):
    id: int | str | None = None
    method: str = ""  # set if the server is telling or asking us something, and not answering
    result: Json = {}
    error: Json = {}


def request(link: Stdio | Http, method: str, params: Json) -> Json:
    """Send one request, and return the result that has the same id."""
    id = next(link.ids)
    deadline = threading.Timer(SECONDS, link.close)  # closing the link ends the wait for a line
    deadline.start()
    try:
        for line in link.send({"jsonrpc": "2.0", "id": id, "method": method, "params": params}):
            try:
                message = Incoming.model_validate_json(line)
            except ValueError:  # many servers print a greeting or a log line by mistake
                continue
            if message.method == "ping":
                link.send({"jsonrpc": "2.0", "id": message.id, "result": {}})
            if message.id == id and not message.method:
                if message.error:
                    raise Refused(f"The server answered with an error: {message.error.get('message')}")
                return message.result
    finally:
        deadline.cancel()
    raise ConnectionError("it ended or timed out")


# --- 4. MCP: connect, list the tools, call one ---


class Offered(BaseModel):
    name: str
    description: str | None = None
    inputSchema: Json


class Page(BaseModel):
    tools: list[Offered]
    nextCursor: str | None = None


class Outcome(BaseModel):
    content: list[Json] = []
    isError: bool = False


class Server:
    def __init__(self, name: str, entry: Entry, home: Path) -> None:
        self.name, self.entry, self.home = name, entry, home
        self.link: Stdio | Http | None = None
        self.lock = threading.RLock()  # two conversations must not read each other's answers

    def connect(self) -> Stdio | Http:
        if self.link:
            return self.link
        try:
            link = self.link = Http(self.entry) if self.entry.url else Stdio(self.entry, self.home)
            us = {"name": "lamarck-course", "version": "1"}
            agreed = request(
                link, "initialize", {"protocolVersion": VERSION, "capabilities": {}, "clientInfo": us}
            )
            if isinstance(link, Http):
                link.client.headers["MCP-Protocol-Version"] = str(agreed.get("protocolVersion"))
            link.send({"jsonrpc": "2.0", "method": "notifications/initialized"})
            return link
        except (OSError, ValueError) as error:
            self.close()
            raise ConnectionError(f"{self.name} did not start ({error}). See mcp.json and mcp.log.") from None
        except KeyboardInterrupt:  # a link that is half open must not be used again
            self.close()
            raise

    def ask(self, method: str, params: Json) -> Json:
        with self.lock:
            link = self.connect()
            try:
                return request(link, method, params)
            except OSError as error:
                self.close()  # the next request connects again, but this one is never repeated
                advice = "The call may or may not have taken effect. Check before you repeat it."
                raise ConnectionError(f"{self.name} was lost ({error}). {advice}") from None

    def tools(self) -> dict[str, Tool]:
        pages = [Page.model_validate(self.ask("tools/list", {}))]
        while (cursor := pages[-1].nextCursor) and len(pages) < 200:
            pages.append(Page.model_validate(self.ask("tools/list", {"cursor": cursor})))
        tools = {}
        for theirs in (tool for page in pages for tool in page.tools):
            spec = ToolSpec(f"mcp__{self.name}__{theirs.name}", theirs.description or "", theirs.inputSchema)
            tools[spec.name] = Tool(spec, "execute", partial(self.call, theirs.name))
        return tools

    def call(self, name: str, session: Session, /, **arguments: object) -> str:
        outcome = Outcome.model_validate(self.ask("tools/call", {"name": name, "arguments": arguments}))
        text = "\n".join(str(block.get("text", "[not text, so left out]")) for block in outcome.content)
        if outcome.isError:
            raise Refused(text)
        return text

    def close(self) -> None:
        if self.link:
            self.link.close()
        self.link = None


# --- 5. The pool: two tools in place of all the others ---


def best_matches(tools: Iterable[Tool], query: str) -> list[ToolSpec]:
    def shared_words(spec: ToolSpec) -> int:
        text = f"{spec.name} {spec.description}".lower()
        return sum(word in text for word in set(re.findall(r"[^\W_]+", query.lower())))

    return sorted((tool.spec for tool in tools), key=shared_words, reverse=True)[:5]


def add_pool(agent: Agent, servers: dict[str, Server]) -> None:
    found: dict[str, Tool] = {}

    def find_tools(session: Session, server: str, query: str) -> str:
        if server not in servers:
            raise Refused(f"The servers are: {', '.join(servers)}.")
        found.update(tools := servers[server].tools())
        rows = [json.dumps(vars(spec), ensure_ascii=False) for spec in best_matches(tools.values(), query)]
        return "\n".join([f"The best {len(rows)} of {len(tools)} tools. Call them with use_tool.", *rows])

    def use_tool(session: Session, name: str, arguments: Json) -> str:
        """Call a tool that find_tools has described."""
        if not (tool := found.get(name)):
            raise Refused(f"{name} is not loaded. Call find_tools first.")
        # Copies that have this one tool. The real tool list never changes.
        use = partial(replace(agent, tools={name: tool}).use, session=replace(session, tools=(tool.spec,)))
        result = wrapped(agent.around_tool, use, Call(name, arguments), session)
        if result.failed:
            raise Refused(result.text)
        return result.text

    def skip_wrappers(call: Call, session: Session, proceed: Callable[[Call], Message]) -> Message:
        """The other wrappers will see the inner call, so they need not see use_tool too."""
        return agent.use(call, session) if call.name == "use_tool" else proceed(call)

    agent.around_tool.insert(0, skip_wrappers)
    listing = "".join(f"\n- {name}: {server.entry.description}" for name, server in servers.items())
    find_tools.__doc__ = f"Search a server for more tools, by a few keywords. The servers:{listing}"
    agent.add_tool(find_tools, "read")
    agent.add_tool(use_tool, "read")  # the call inside it goes to the gate as "execute"


# --- 6. Put it together ---


def install(agent: Agent) -> None:
    servers = {name: Server(name, entry, agent.home) for name, entry in read_entries(agent.home).items()}

    def status(argument: str, session: Session) -> str:
        rows = [
            f"{name}: {'connected' if server.link else 'not connected'}" for name, server in servers.items()
        ]
        return "\n".join(rows) or f"No servers are listed in {agent.home / 'mcp.json'}."

    agent.commands["mcp"] = status
    agent.services.extend(closing(server) for server in servers.values())
    if servers:
        add_pool(agent, servers)


def build(home: Path, model: Model) -> Agent:
    agent = agent_loop.build(home, model)
    install(agent)
    return agent


# --- The experiment ---

SHOP = {
    "command": sys.executable,
    "args": [str(Path(__file__).resolve().with_name("shop_server.py"))],
    "description": "Our shop's orders and refunds.",
}
WHERE, REFUND = "Where is order 1042?", "Refund order 1042."
SUGGESTIONS = ["/mcp", WHERE, REFUND]


def prepare(home: Path, workspace: Path) -> None:
    home.mkdir(parents=True, exist_ok=True)
    if not (home / "mcp.json").exists():
        (home / "mcp.json").write_text(json.dumps({"mcpServers": {"shop": SHOP}}, indent=2))


def build_without_pool(home: Path, model: Model) -> Agent:
    agent, shop = agent_loop.build(home, model), Server("shop", read_entries(home)["shop"], home)
    agent.services.append(closing(shop))
    agent.tools.update(shop.tools())
    return agent


def greet(stage: terminal.Stage, agent: Agent) -> Session:
    session = stage.session(agent, allow=["mcp__shop__"])
    try:
        stage.say(agent, "Good morning.", session)
    except ModelError as error:  # a real model may refuse so many tools
        stage.note(f"the request failed: {error}")
    size = len(json.dumps([vars(spec) for spec in session.tools]))
    stage.note(f"in every request: {len(session.tools)} tools, {size:,} bytes")
    stage.note(f"the server has been started: {(agent.home / 'wire.log').exists()}")
    return session


def experiment(stage: terminal.Stage) -> None:
    stage.part("Every tool in every request")
    prepare(stage.root / "without", stage.workspace)
    with stage.start(build_without_pool, stage.root / "without") as agent:
        greet(stage, agent)

    stage.part("The same server, in the pool")
    prepare(stage.home, stage.workspace)
    with stage.start(build) as agent:
        session = greet(stage, agent)
        stage.say(agent, WHERE, session)

        stage.part("What the server read (>) and wrote (<)")
        wire = read_text(stage.home / "wire.log").replace('"jsonrpc":"2.0",', "")
        stage.show("wire.log", re.sub(r"(?m)^(.{100}).+", r"\1 ...", wire))

        stage.part("The server dies in the middle of a call")
        stage.say(agent, REFUND, session)
    stage.show_file(stage.home / "refunds.log")


if __name__ == "__main__":
    terminal.main(build, experiment, stand_in.reply, SUGGESTIONS, prepare)
