"""The `lamarck` command, whole, without the second that a new process costs."""

import sys

import pytest

from lamarck import __main__ as entry
from lamarck.cli.main import run
from tests.fakes import FakeProvider


@pytest.fixture
def command(capsys, monkeypatch, workspace, tmp_path):
    """Run it in the workspace, check its exit code, and return what it printed to stdout and to stderr."""
    monkeypatch.chdir(workspace)

    def command(*arguments, stdin="", code=0):
        (tmp_path / "stdin").write_text(stdin)
        with (tmp_path / "stdin").open() as given, monkeypatch.context() as patch:
            patch.setattr(sys, "stdin", given)
            ended = run(entry.COMMANDS, entry.assembly, list(map(str, arguments)), entry.choose, entry.MODES)
        printed = capsys.readouterr()
        assert ended == code, printed.err
        return printed

    return command


@pytest.fixture
def talking_to(monkeypatch, home, request):
    """Give the command a provider that follows a script. The review is off."""

    def start(script, config=""):
        home.config_file.write_text(f"[review]\nenabled = false\n{config}")
        fake = FakeProvider("openai_compat", script).__enter__()
        request.addfinalizer(fake.__exit__)
        for name, value in fake.env.items():
            monkeypatch.setenv(name, value)
        return fake

    return start
