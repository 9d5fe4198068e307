"""A real gateway process that may open only so many files, and more callers than it has files for.

    python -m benchmarks.open_files [--limit 1024] [--messages 800] [--half-sent 1050]

The limit is both soft and hard, as `ulimit -n` sets it, so the gateway cannot raise it. First every message
is sent at once, each on its own connection. The model, whose words are scripted, answers none until all have
arrived. Then callers with no token leave their requests half sent, and the owner writes. Linux only.
"""

import argparse
import asyncio
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import aiohttp
from aiohttp import web

from benchmarks.gateway import PATIENCE_SECONDS, Model, Process, check
from lamarck.service.gateway.inbox import Inbox
from lamarck.service.gateway.outbox import Outbox
from lamarck.service.gateway.people import People
from lamarck.storage.home import Home

HALF_SENT = (
    b"",
    b"POST /v1/chat/comp",
    b"POST /v1/chat/completions HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\n{",
)


@dataclass
class Outcome:
    statuses: Counter[int]  # 0 is a wrong answer
    held: int  # accepted and unanswered at one moment
    files: int  # open at that moment
    cpu_seconds: float
    owner_statuses: tuple[int, int]  # while the messages were held, and among the half-sent requests
    owner_seconds: float


async def measure(folder: Path, limit: int, messages: int, half_sent: int) -> Outcome:
    model, app, all_here = Model(0.05), web.Application(), asyncio.Event()

    async def complete(request: web.Request) -> web.Response:
        await all_here.wait()
        return await model.complete(request)

    async def say(mark: str, token: str) -> int:
        body = {"messages": [{"role": "user", "content": f"Please repeat {mark}"}]}
        headers = {"Authorization": f"Bearer {token}", "X-Chat-Id": mark}
        async with client.post(f"{gateway.url}/chat/completions", json=body, headers=headers) as response:
            return response.status * (not response.ok or mark in await response.text())

    async def list_models(token: str) -> int:
        try:
            async with client.get(
                f"{gateway.url}/models", headers={"Authorization": f"Bearer {token}"}
            ) as found:
                return found.status
        except aiohttp.ClientError:
            return 0

    async with asyncio.timeout(PATIENCE_SECONDS), AsyncExitStack() as stack:
        app.router.add_post("/v1/chat/completions", complete)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0)
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        await web.TCPSite(runner, "127.0.0.1", 0, backlog=1_024).start()
        gateway = Process(folder, runner.addresses[0][1])
        stack.callback((home := Home(folder / "home", environ={})).close)
        people, inbox = People(home, {}), Inbox(Outbox(home))
        people.admit("http:me", "owner")
        owner = people.new_token("http:me")

        command = ["sh", "-c", f'ulimit -n {limit} && exec "$0" -m lamarck gateway', sys.executable]
        with (folder / "log").open("a") as log:
            gateway.running = subprocess.Popen(command, env=gateway.env, cwd=folder, stderr=log)
        stack.callback(gateway.kill)
        connector = aiohttp.TCPConnector(limit=0, force_close=True)
        client = await stack.enter_async_context(aiohttp.ClientSession(connector=connector))
        while not await list_models(owner):
            if gateway.running.poll() is not None:
                raise SystemExit((folder / "log").read_text())
            await asyncio.sleep(0.1)

        cpu = gateway.cpu_seconds()
        saying = [asyncio.create_task(say(f"c{number}m0", gateway.token)) for number in range(messages)]
        while (held := inbox.count("open")) + sum(task.done() for task in saying) < messages:
            await asyncio.sleep(0.1)
        files, while_held = (
            len(list(Path(f"/proc/{gateway.running.pid}/fd").iterdir())),
            await list_models(owner),
        )
        all_here.set()
        statuses, cpu = Counter(await asyncio.gather(*saying)), gateway.cpu_seconds() - cpu

        for number in range(half_sent):
            _, writer = await asyncio.open_connection("127.0.0.1", urlsplit(gateway.url).port)
            stack.callback(writer.close)
            writer.write(HALF_SENT[number % len(HALF_SENT)])
        began = time.monotonic()
        among_half_sent = await say("c0m1", owner)
        return Outcome(statuses, held, files, cpu, (while_held, among_half_sent), time.monotonic() - began)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--limit", type=int, default=1_024)
    parser.add_argument("--messages", type=int, default=800)
    parser.add_argument("--half-sent", type=int, default=1_050)
    args = parser.parse_args()
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))  # we hold the other end of every connection
    with tempfile.TemporaryDirectory(prefix="lamarck-") as folder:
        found = asyncio.run(measure(Path(folder), args.limit, args.messages, args.half_sent))
    print(f"A limit of {args.limit:,} open files. The model's words are scripted.")
    answers = f"answered with {found.cpu_seconds:.0f} s of CPU, by status: {dict(found.statuses)}"
    owner = f"the owner, behind {args.half_sent:,} half-sent requests, waited {found.owner_seconds:.1f} s"
    checks = [
        check(found.held == args.messages, f"held at once: {found.held}, with {found.files} files open"),
        check(found.statuses[200] == args.messages, answers),
        check(found.owner_statuses == (200, 200), owner),
    ]
    return 0 if all(checks) else 1


if __name__ == "__main__":
    sys.exit(main())
