"""A channel run as the gateway runs it, in a thread and a loop of its own, against its fake."""

import asyncio
import threading
from contextlib import contextmanager
from importlib import import_module

import pytest

from lamarck.service.channels.base import Outgoing

PLATFORMS = {  # the fake, and the SDK
    "telegram": ("FakeTelegram", "telegram"),
    "discord": ("FakeDiscord", "discord"),
    "slack": ("FakeSlack", "slack_sdk"),
    "feishu": ("FakeFeishu", "lark_channel"),
    "dingtalk": ("FakeDingTalk", "dingtalk_stream"),
}


def on(*names):
    """Run a test against these platforms, or all of them."""
    return pytest.mark.parametrize("name", names or PLATFORMS)


def new_fake(name):
    fake, sdk = PLATFORMS[name]
    for module in (sdk, "aiohttp"):
        pytest.importorskip(module, reason=f"needs {module}: run `pip install -e '.[dev,{name}]'`")
    return getattr(import_module(f"tests.fakes.platforms.{name}"), fake)()


def connect(name, home):
    return import_module(f"lamarck.service.channels.{name}").connect(home)


class Running:
    def __init__(self, channel, store):
        self.channel, self.store = channel, store
        self.received, self.readies, self.error = [], 0, None
        self.leftovers = None  # the tasks that `run` left behind
        self.settled, self.ended, self._done = threading.Event(), threading.Event(), threading.Event()
        self._keys = iter(range(10**6))
        self.thread = threading.Thread(target=lambda: asyncio.run(self._main()), daemon=True)

    async def _main(self):
        self.loop = asyncio.get_running_loop()
        self._task = asyncio.create_task(self.channel.run(self._receive, self._ready))
        [self.error] = await asyncio.gather(self._task, return_exceptions=True)
        others = asyncio.all_tasks() - {asyncio.current_task()}
        self.leftovers = (await asyncio.wait(others, timeout=10))[1] if others else set()
        self.ended.set()
        self.settled.set()
        await asyncio.to_thread(self._done.wait)

    async def _receive(self, message):
        await asyncio.to_thread(self.store, message)
        self.received.append(message)

    def _ready(self):
        self.readies += 1
        self.settled.set()

    def call(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self.loop).result(60)

    def send(self, chat, text, route=None, key=None):
        key = key or str(next(self._keys))
        self.call(self.channel.send(Outgoing(key=key, chat=chat, text=text, route=route or {})))

    def answer(self, chat, markdown, route=None):
        for piece in self.channel.split(markdown):
            self.send(chat, piece, route)

    def progress(self, chat, text):
        self.call(self.channel.progress(chat, text, {}))

    def failure(self):
        assert self.ended.wait(60), "The channel is still running"
        return self.error

    def stop(self):
        self.loop.call_soon_threadsafe(self._task.cancel)
        self.failure()
        self._done.set()
        self.thread.join(60)


@contextmanager
def started(name, home, store=lambda message: None):
    """Enters when the channel is ready, or has failed."""
    run = Running(connect(name, home), store)
    run.thread.start()
    try:
        assert run.settled.wait(60), "The channel never became ready"
        yield run
    finally:
        run.stop()


@pytest.fixture
def fake(name):
    with new_fake(name) as fake:
        yield fake


@pytest.fixture
def start(name, fake, tmp_path):
    return lambda store=lambda message: None, **env: started(name, fake.home(tmp_path / "home", **env), store)


@pytest.fixture
def run(start):
    with start() as run:
        assert run.readies == 1, run.error
        yield run
