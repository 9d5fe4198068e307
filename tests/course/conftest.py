import os
import subprocess
import sysconfig
import venv

import pytest


@pytest.fixture(scope="session")
def python_without_lamarck(tmp_path_factory):
    """It has our libraries, but not our editable install, which would let it import the whole repository."""
    folder = tmp_path_factory.mktemp("python")
    venv.create(folder, symlinks=True)
    (packages,) = folder.glob("lib/python*/site-packages")
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))

    def run(*arguments, stdin="", env=None):
        command = [folder / "bin" / "python", *arguments]
        env = os.environ | {"PYTHONPATH": ""} | (env or {})
        return subprocess.run(
            command, input=stdin, env=env, capture_output=True, encoding="utf-8", timeout=300
        )

    assert "No module named 'lamarck'" in run("-I", "-c", "import lamarck").stderr
    return run
