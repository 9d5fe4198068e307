"""A model on this machine: llama.cpp's server, started by the first call and stopped with Lamarck.

Loopback is open to every user of the machine and every page in a browser, so the server gets a random key.
The key travels in its environment, since anyone can read a command line.
"""

import atexit
import logging
import os
import re
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import closing
from dataclasses import replace
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from lamarck.models.adapters import chat_completions
from lamarck.models.adapters.wire import Send
from lamarck.models.failures import Cause, Failure
from lamarck.models.settings import Endpoint

PROGRAM = "llama-server"
HOST = "127.0.0.1"
HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*(:[\w.-]+)?")
DOWNLOAD_SECONDS = 3_600
QUIET_SECONDS = 15
HOW_TO_INSTALL = (
    f"{PROGRAM} is not on the PATH. Install llama.cpp: `brew install llama.cpp` on macOS or Linux, "
    "`winget install llama.cpp` on Windows, or a build from https://github.com/ggml-org/llama.cpp/releases."
)
NOT_STARTED = Cause("auth", "could not be started", "")  # like a bad key, it takes a person to put right
log = logging.getLogger(__name__)


def is_hub_name(model: str) -> bool:
    looks_like_one = HUB_NAME.fullmatch(model) and not model.lower().endswith(".gguf")
    return bool(looks_like_one) and not Path(model).is_file()


def problems(endpoint: Endpoint) -> list[str]:
    """What is known to be missing, without starting anything."""
    found = [] if shutil.which(PROGRAM) else [HOW_TO_INSTALL]
    if is_hub_name(endpoint.model):
        return found
    fix = f"Set {endpoint.model_name} to a .gguf file, or a hub name like {endpoint.preset.default_model}."
    try:
        file = Path(endpoint.model).expanduser().absolute()
        if not file.is_file():
            return [*found, f"There is no file {file}. {fix}"]
        with file.open("rb") as weights:
            return found if weights.read(4) == b"GGUF" else [*found, f"{file} is not a GGUF file. {fix}"]
    except (OSError, RuntimeError) as error:
        return [*found, f"Cannot read the model: {error}. {fix}"]


class LlamaServer:
    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self._watchdog: subprocess.Popen[bytes] | None = None
        self._address: Endpoint | None = None
        self._starting = threading.Lock()
        atexit.register(self.stop)

    def running(self) -> Endpoint:
        """Where it listens, and its key. One that has died is started again."""
        with self._starting:
            if not (self._address and self._watchdog and self._watchdog.poll() is None):
                self.stop()
                self._address = self._start()
            return self._address

    def stop(self) -> None:
        watchdog, self._watchdog, self._address = self._watchdog, None, None
        if watchdog:
            watchdog.communicate()  # closes the pipe, as our death would, and waits

    def _start(self) -> Endpoint:
        if missing := problems(self.endpoint):
            raise Failure(NOT_STARTED, "\n".join(missing))
        with socket.create_server((HOST, 0)) as free:
            port = free.getsockname()[1]
        key = secrets.token_urlsafe(24)
        environment = {name: value for name, value in os.environ.items() if not name.endswith("_API_KEY")}
        with tempfile.TemporaryFile() as output:
            watchdog = self._watchdog = subprocess.Popen(
                [sys.executable, "-I", str(Path(__file__).with_name("watchdog.py")), *self._command(port)],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                env=environment | {"LLAMA_API_KEY": key},
                # Ctrl-C cancels a turn. It must not reach the server.
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )
            if trouble := self._wait(watchdog, port):
                self.stop()
                output.seek(0)
                said = output.read().decode(errors="replace").strip().splitlines()[-6:]
                raise Failure(NOT_STARTED, "\n  ".join([f"{trouble} It last said:", *said])[:2_000])
        return replace(self.endpoint, base_url=f"http://{HOST}:{port}/v1", api_key=key)

    def _command(self, port: int) -> list[str]:
        model = self.endpoint.model
        return [
            shutil.which(PROGRAM) or PROGRAM,
            *(("--hf-repo", model) if is_hub_name(model) else ("--model", str(Path(model).expanduser()))),
            *("--host", HOST, "--port", str(port)),
            *("--ctx-size", str(self.endpoint.context_tokens), "--parallel", "1"),
            "--jinja",  # the model's own chat template, without which it cannot call tools
        ]

    def _wait(self, watchdog: subprocess.Popen[bytes], port: int) -> str:
        """Until the model is loaded. If it never is, why."""
        endpoint, began = self.endpoint, time.monotonic()
        may_download = is_hub_name(endpoint.model)
        limit = max(endpoint.timeout_seconds, DOWNLOAD_SECONDS * may_download)
        while not _is_healthy(port):
            waited = time.monotonic() - began
            if watchdog.poll() is not None:
                return (
                    f"{PROGRAM} stopped while loading {endpoint.model}. Check {endpoint.model_name}, "
                    "that there is memory enough, and that llama.cpp is up to date."
                )
            if waited > limit:
                return f"{PROGRAM} was not ready in {limit:g} s. Raise timeout_seconds in [{endpoint.table}]."
            if may_download and waited > QUIET_SECONDS:
                may_download = False
                log.warning("Waiting for %s. The first use of a model downloads it.", endpoint.model)
            time.sleep(0.05)
        return ""


def _is_healthy(port: int) -> bool:
    try:
        with closing(HTTPConnection(HOST, port, timeout=2)) as connection:
            connection.request("GET", "/health")
            return connection.getresponse().status == 200  # it is 503 while the model loads
    except (OSError, HTTPException):
        return False


_servers: dict[tuple[str, int], LlamaServer] = {}  # the weights are gigabytes, so a process loads them once


def connect(endpoint: Endpoint) -> Send:
    """Nothing starts until something is sent."""
    server = _servers.setdefault((endpoint.model, endpoint.context_tokens), LlamaServer(endpoint))
    clients: dict[str, Send] = {}

    def send(body: bytes) -> object:
        address = server.running()
        if address.api_key not in clients:
            clients[address.api_key] = chat_completions.connect(address)
        return clients[address.api_key](body)

    return send
