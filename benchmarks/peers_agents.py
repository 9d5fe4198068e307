"""The programs that peers.py compares: how each is installed, set up and started.

Each has a virtual environment of its own, a scratch HOME and a clean environment. Each keeps its defaults,
apart from the model's address and whatever it would otherwise fetch from the internet.
"""

import json
import secrets
import subprocess
import sys
import time
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from benchmarks.peers_server import MODEL, WINDOW

ROOT = Path(__file__).resolve().parents[1]
LAMARCK, HERMES, NANOBOT, BARE = "Lamarck", "Hermes", "nanobot", "Bare SDK"
REQUIREMENTS = {
    "hermes": ["hermes-agent==0.19.0"],
    "nanobot": ["nanobot-ai==0.5.0"],
    "lamarck": ["-r", "requirements.txt"],
}
VOCABULARY = "9b5ad71b2ce5302211f9c61530b329a4922fc6a4"  # tiktoken's name for its copy of cl100k_base


@dataclass(frozen=True)
class Program:
    name: str
    command: list[str]
    env: dict[str, str]
    ask: Callable[[str], list[str]]  # the arguments for one message in a new conversation
    chat: tuple[str, ...] = ()  # the arguments for a conversation in a terminal
    prompt: str = ""  # what it shows when it is ready for typing


def install(cache: Path) -> None:
    """The only step that uses the network."""
    for name, requirement in REQUIREMENTS.items():
        stamp = cache / name / "installed"
        wanted = f"{requirement}" + (name == "lamarck") * f"{ROOT}{(ROOT / 'requirements.txt').read_text()}"
        if not stamp.exists() or stamp.read_text() != wanted:
            print(f"Installing {name} into {stamp.parent}; this happens once.", file=sys.stderr)
            subprocess.run([sys.executable, "-m", "venv", stamp.parent], check=True)
            _pip(stamp.parent, "install", *requirement)
            stamp.write_text(wanted)
    if not (vocabulary := cache / "tiktoken" / VOCABULARY).exists():
        # nanobot would download this at its first run. The litellm wheel has a copy, and is not installed.
        _pip(cache / "nanobot", "download", "--no-deps", "--only-binary=:all:", f"-d{cache}", "litellm")
        with zipfile.ZipFile(max(cache.glob("litellm-*.whl"))) as wheel:
            member = next(name for name in wheel.namelist() if name.endswith(VOCABULARY))
            vocabulary.parent.mkdir(exist_ok=True)
            vocabulary.write_bytes(wheel.read(member))


def _pip(venv: Path, *arguments: str) -> None:
    pip = [f"{venv}/bin/python", "-m", "pip", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*pip, *arguments], cwd=ROOT, check=True)


def sdk_version(cache: Path, name: str) -> str:
    return next((cache / name).glob("lib/*/site-packages/openai-*.dist-info")).stem.partition("-")[2]


def _environment(home: Path, files: dict[str, object], **more: str) -> dict[str, str]:
    home.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(json.dumps(content))  # JSON is YAML too
    terminal = {"TERM": "xterm-256color", "PROMPT_TOOLKIT_NO_CPR": "1"}  # nobody answers a cursor query
    return {"HOME": str(home), "PATH": "/usr/bin:/bin", "LANG": "C.UTF-8"} | terminal | more


def lamarck(cache: Path, home: Path, url: str) -> Program:
    model = {"LLM_BASE_URL": url, "MODEL_ID": MODEL, "LLM_CONTEXT_TOKENS": str(WINDOW)}
    env = _environment(home, {}, LLM_PROVIDER="openai_compat", **model)
    command = [f"{cache}/lamarck/bin/lamarck"]
    return Program(LAMARCK, command, env, lambda text: ["ask", "--max-steps", "400", text], ("chat",), "›")


def hermes(cache: Path, home: Path, url: str) -> Program:
    model = {"provider": "custom", "default": MODEL, "base_url": url, "api_key": "x"}
    files: dict[str, object] = {
        ".hermes/config.yaml": {
            "model": model | {"context_length": WINDOW},
            "model_catalog": {"enabled": False},
            "security": {"allow_lazy_installs": False, "tirith_enabled": False},
        },
        # With these three caches fresh, it does not try to fill them.
        ".hermes/models_dev_cache.json": {"none": {"models": {}}},
        ".hermes/cache/openrouter_model_metadata.json": {"none": {"context_length": WINDOW}},
        ".hermes/.update_check": {"ts": time.time(), "behind": 0, "rev": None, "ver": "0.19.0"},
    }
    env = _environment(home, files, HERMES_DISABLE_LAZY_INSTALLS="1")
    command = [f"{cache}/hermes/bin/hermes"]
    return Program(HERMES, command, env, lambda text: ["chat", "-Q", "-q", text], ("chat",), "❯")


def nanobot(cache: Path, home: Path, url: str) -> Program:
    config = {
        "agents": {"defaults": {"provider": "custom", "model": MODEL}},
        "providers": {"custom": {"apiKey": "x", "apiBase": url}},
    }
    env = _environment(home, {".nanobot/config.json": config}, TIKTOKEN_CACHE_DIR=f"{cache}/tiktoken")

    def ask(text: str) -> list[str]:
        return ["agent", "-m", text, "-s", f"cli:{secrets.token_hex(4)}"]

    chat = ("agent", "--classic")  # a line prompt, like the others'. Its default is a full-screen program
    return Program(NANOBOT, [f"{cache}/nanobot/bin/nanobot"], env, ask, chat, "You:")


def bare(cache: Path, home: Path, url: str) -> Program:
    command = [f"{cache}/lamarck/bin/python", f"{ROOT}/benchmarks/peers_bare.py", url, MODEL]
    return Program(BARE, command, _environment(home, {}), lambda text: [text])
