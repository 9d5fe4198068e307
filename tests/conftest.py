import gc
import logging
import os
import signal
import threading

import pytest
from hypothesis import settings
from hypothesis.internal.conjecture import providers

from lamarck.core.session import Session
from lamarck.storage.home import Home
from tests.support.made_once import share_between_tests
from tests.support.no_sync import skip_waiting_for_the_disk
from tests.support.rig import close_all

# A test's warnings go to `caplog`. One that a thread logs between two phases would go to the terminal.
logging.root.addHandler(logging.NullHandler())
skip_waiting_for_the_disk()
share_between_tests()
gc.set_threshold(50_000)  # as the command does
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")
# Hypothesis also draws on constants in whichever modules are loaded, so examples would depend on test order.
providers._get_local_constants = providers.Constants
# A shell's background job inherits "ignore Ctrl-C", and would pass that on to the commands that we test.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_finish():
    gc.freeze()  # the SDKs are millions of objects, which every full collection would search


def pytest_sessionfinish():
    gc.freeze()


def pytest_collection_modifyitems(config, items):
    """Live tests spend the reader's money, so they run only when asked for by name."""
    if "live" not in config.option.markexpr:
        for item in items:
            if item.get_closest_marker("live"):
                item.add_marker(pytest.mark.skip(reason="needs a live model: run `pytest -m live`"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """In CI everything is installed, so a skip there is a test that silently stopped running."""
    report = yield
    if report.skipped and os.environ.get("CI") and not item.get_closest_marker("live"):
        report.outcome = "failed"
        report.longrepr = f"Skipped in CI: {report.longrepr}"
    return report


@pytest.fixture(autouse=True)
def no_real_setup(request, monkeypatch, tmp_path):
    """No test may find the developer's home, keys or `.env`."""
    if request.node.get_closest_marker("live"):
        return
    for name in list(os.environ):
        if (
            name.startswith(("LLM_", "ANTHROPIC_", "OPENAI_"))
            or name.endswith("_API_KEY")
            or name == "MODEL_ID"
        ):
            monkeypatch.delenv(name)
    monkeypatch.setenv("LAMARCK_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def no_agent_left_open(no_real_setup, monkeypatch):
    monkeypatch.setattr(logging.getLogger("lamarck"), "handlers", [])  # the command adds one that prints
    before = threading.enumerate()
    yield
    close_all()
    left = [thread for thread in threading.enumerate() if thread.name == "curator" and thread not in before]
    assert not left, "An agent was left open. Its threads would print warnings during later tests."


@pytest.fixture
def home(tmp_path):
    home = Home(tmp_path / "home")
    yield home
    close_all()
    home.close()


@pytest.fixture
def workspace(tmp_path):
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


@pytest.fixture
def session(workspace):
    """A conversation in an empty workspace, with someone who approves everything."""
    return Session(workspace=workspace, approver=lambda approval: True)
