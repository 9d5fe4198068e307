"""Many chats at once through a real gateway process, and then the same with a `kill -9` in the middle.

    python benchmarks/gateway.py [--chats 200] [--messages 10] [--model-seconds 0.5] [--pause 0]

The model is a loopback server whose words are scripted: it waits, and then lists every message of the
conversation that it was shown. So one answer proves that nothing before it was lost, repeated, reordered or
taken from another chat. Added delay is the time to a whole answer, less the model's wait. Each chat sends
its next message as soon as it has the answer, unless --pause gives it a mean time to think. Linux only.
"""

import argparse
import asyncio
import json
import os
import random
import re
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median, quantiles

import aiohttp
from aiohttp import web

ROOT = Path(__file__).resolve().parents[1]
MAX_DELAY_MS, MAX_MIB = 250, 300
PATIENCE_SECONDS = 300
MARK = re.compile(r"\bc\d+m\d+\b")


@dataclass
class Model:
    seconds: float
    calls: Counter[str] = field(default_factory=Counter)  # by the message being answered, or "review"

    async def complete(self, request: web.Request) -> web.Response:
        body = await request.json()
        if "tools" in body:
            said = MARK.findall(" ".join(m["content"] for m in body["messages"] if m["role"] == "user"))
            text, subject = " ".join(said), said[-1]
        else:
            text, subject = json.dumps({"labels": ["task"]}), "review"
        self.calls[subject] += 1
        await asyncio.sleep(self.seconds)
        choices: list[dict[str, object]] = [
            {"delta": {"content": text}},
            {"delta": {}, "finish_reason": "stop"},
        ]
        events = [*(json.dumps({"choices": [{"index": 0} | choice]}) for choice in choices), "[DONE]"]
        return web.Response(text="".join(f"data: {e}\n\n" for e in events), content_type="text/event-stream")


class Process:
    """`lamarck gateway`, with the default settings except for the port and the limits on rate and tokens."""

    def __init__(self, folder: Path, model_port: int) -> None:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self.folder, self.url, self.token = folder, f"http://127.0.0.1:{port}/v1", secrets.token_hex(16)
        (folder / "home").mkdir()
        (folder / "home" / "config.toml").write_text(
            "[budget]\nguest_day_tokens = 1_000_000_000\nall_guests_day_tokens = 1_000_000_000\n"
            f"[gateway]\nper_minute = 100000\n[http]\nenabled = true\nport = {port}\nper_minute = 1000000\n"
        )
        self.env = {
            "PATH": os.environ["PATH"],
            "PYTHONPATH": str(ROOT),
            "LAMARCK_HOME": str(folder / "home"),
            "LAMARCK_HTTP_TOKEN": self.token,
            "LLM_PROVIDER": "openai_compat",
            "LLM_BASE_URL": f"http://127.0.0.1:{model_port}/v1",
            "LLM_CONTEXT_TOKENS": "128000",
            "MODEL_ID": "scripted",
        }

    def start(self) -> None:
        with (self.folder / "log").open("a") as log:
            command = [sys.executable, "-m", "lamarck", "gateway"]
            self.running = subprocess.Popen(command, env=self.env, cwd=self.folder, stderr=log)

    def kill(self) -> None:
        self.running.kill()
        self.running.wait()

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.running.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def peak_mib(self) -> float:
        return (
            int(re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{self.running.pid}/status").read_text())[0]) / 1024
        )

    def unanswered(self) -> int:
        command = [sys.executable, "-m", "lamarck", "gateway", "status", "--json"]
        return int(json.loads(subprocess.check_output(command, env=self.env, cwd=self.folder))["unanswered"])


@dataclass
class Load:
    gateway: Process
    client: aiohttp.ClientSession
    args: argparse.Namespace
    delays: list[float] = field(default_factory=list)
    wrong: list[str] = field(default_factory=list)

    async def say(self, chat: str, mark: str) -> str:
        """Sends again, with the same key, for as long as there is no gateway to connect to."""
        headers = {
            "Authorization": f"Bearer {self.gateway.token}",
            "X-Chat-Id": chat,
            "Idempotency-Key": mark,
        }
        body = {"model": "lamarck", "messages": [{"role": "user", "content": f"Please repeat {mark}"}]}
        async with asyncio.timeout(PATIENCE_SECONDS):
            while True:
                try:
                    url = f"{self.gateway.url}/chat/completions"
                    async with self.client.post(url, json=body, headers=headers) as response:
                        data = await response.json()
                    return str(data["choices"][0]["message"]["content"] if response.ok else data)
                except aiohttp.ClientError:
                    if self.gateway.running.poll() not in (None, -9):
                        raise SystemExit((self.gateway.folder / "log").read_text()) from None
                    await asyncio.sleep(0.5)

    async def chat(self, number: int) -> None:
        said, dice = [], random.Random(number)
        for count in range(self.args.messages):
            await asyncio.sleep(dice.uniform(0, 2 * self.args.pause))
            said.append(f"c{number}m{count}")
            began = time.monotonic()
            answer = await self.say(f"chat-{number}", said[-1])
            self.delays.append(1_000 * (time.monotonic() - began - self.args.model_seconds))
            if answer.split() != said:
                self.wrong.append(f"{said[-1]} was answered with {answer!r}")

    async def run(self, first: int) -> None:
        await asyncio.gather(*(self.chat(number) for number in range(first, first + self.args.chats)))


def check(passed: bool, line: str) -> bool:
    print(f"{'ok  ' if passed else 'MISS'} {line}", flush=True)
    return passed


def check_answers(load: Load) -> bool:
    line = f"{len(load.delays):,} answers; lost, repeated, crossed or reordered: {len(load.wrong)}"
    return check(not load.wrong, "\n     ".join([line, *load.wrong[:3]]))


async def steady(load: Load, model: Model) -> list[bool]:
    await load.say("warm-up", "c0m0")
    cpu, began = load.gateway.cpu_seconds(), time.monotonic()
    await load.run(first=1)
    seconds, cpu, count = time.monotonic() - began, load.gateway.cpu_seconds() - cpu, len(load.delays)
    p95, mib = quantiles(load.delays, n=20, method="inclusive")[-1], load.gateway.peak_mib()
    print(f"     {count / seconds:.0f} messages a second, {1_000 * cpu / count:.1f} ms of CPU each")
    print(f"     the review made {model.calls['review']} calls meanwhile")
    delay = f"added delay: median {median(load.delays):.0f} ms, p95 {p95:.0f} ms (target {MAX_DELAY_MS})"
    memory = f"peak memory: {mib:.0f} MiB (target {MAX_MIB})"
    return [check_answers(load), check(p95 < MAX_DELAY_MS, delay), check(mib < MAX_MIB, memory)]


async def with_a_crash(load: Load, model: Model) -> list[bool]:
    model.calls.clear()
    running = asyncio.create_task(load.run(first=1 + load.args.chats))
    half = load.args.chats * load.args.messages // 2
    while len(model.calls) <= half and not running.done():
        await asyncio.sleep(0.005)
    load.gateway.kill()
    held = await asyncio.to_thread(load.gateway.unanswered)
    load.gateway.start()
    await running
    left = await asyncio.to_thread(load.gateway.unanswered)
    again = sum(count > 1 for mark, count in model.calls.items() if mark != "review")
    return [
        check(held > 0 and not left, f"accepted and unanswered at the kill: {held}; at the end: {left}"),
        check_answers(load),
        check(again <= held, f"model calls made a second time: {again}"),
    ]


async def measure(args: argparse.Namespace, folder: Path) -> bool:
    model, app = Model(args.model_seconds), web.Application()
    app.router.add_post("/v1/chat/completions", model.complete)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, backlog=1_024).start()
    gateway = Process(folder, runner.addresses[0][1])
    gateway.start()
    try:
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as client:
            print(f"{args.chats} chats of {args.messages} messages. The model's words are scripted.")
            checks = await steady(Load(gateway, client, args), model)
            print("The same again, with kill -9 half-way and a restart.")
            return all(checks + await with_a_crash(Load(gateway, client, args), model))
    finally:
        gateway.kill()
        await runner.cleanup()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--chats", type=int, default=200)
    parser.add_argument("--messages", type=int, default=10)
    parser.add_argument("--model-seconds", type=float, default=0.5)
    parser.add_argument("--pause", type=float, default=0, help="mean seconds between an answer and a reply")
    args = parser.parse_args()
    if args.chats < 1 or args.messages < 2:
        parser.error("it takes at least one chat and two messages")
    with tempfile.TemporaryDirectory(prefix="lamarck-") as folder:
        return 0 if asyncio.run(measure(args, Path(folder))) else 1


if __name__ == "__main__":
    sys.exit(main())
