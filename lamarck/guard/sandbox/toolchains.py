"""What a project's tests need from the machine in order to run at all: some folders, and some variables."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from lamarck.core.errors import LamarckError
from lamarck.guard.sandbox.survey import real, scan
from lamarck.guard.secrets import mask
from lamarck.storage.text import read_text

PACKAGE = Path(__file__).resolve().parents[2]
SYSTEM = "/usr /bin /sbin /lib /lib32 /lib64 /opt /nix/store /sys/devices/system/cpu"
IN_ETC = (
    "alternatives ld.so.* passwd group nsswitch.conf hosts localtime timezone os-release mime.types "
    "protocols services fonts java* python3* ssl/certs ssl/openssl.cnf ca-certificates"
)
IN_USER_FOLDER = (  # never all of .cargo or .m2, which also hold logins
    ".pyenv .local/lib .local/share/uv/python .local/share/uv/tools .local/share/pipx .local/pipx "
    ".local/share/mise .local/share/pypoetry/venv .cache/pypoetry/virtualenvs .local/share/virtualenvs "
    ".local/share/hatch/env .local/share/pdm/venvs .virtualenvs .conda/envs miniconda3 miniforge3 anaconda3 "
    ".asdf .rustup .cargo/bin .cargo/registry .cargo/git/checkouts .nvm/versions .volta .local/share/fnm "
    ".cache/node/corepack .cache/ms-playwright .bun/bin .deno/bin go/pkg/mod .m2/repository "
    ".sdkman/candidates .rbenv"
)
MAX_SCRIPT_BYTES = 32_000
PASSED_ON = (
    "PATH LANG LC_ALL LC_CTYPE TZ VIRTUAL_ENV CONDA_PREFIX PYENV_VERSION PYTHONPATH RUSTUP_TOOLCHAIN "
    "JAVA_HOME GOROOT GOPATH"
)
# With no network, these use what is installed. Otherwise they would retry for minutes, or rebuild `.venv`.
OFFLINE = {
    "UV_NO_SYNC": "1",
    "UV_OFFLINE": "1",
    "PIP_RETRIES": "0",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "npm_config_offline": "true",
    "npm_config_update_notifier": "false",
    "CARGO_NET_OFFLINE": "true",
    "GOPROXY": "off",
}


def environment() -> dict[str, str]:
    kept = {name: os.environ[name] for name in PASSED_ON.split() if name in os.environ}
    return kept | OFFLINE | {"HOME": str(Path.home())}


def folders(project: Path) -> Iterator[Path]:
    yield from (PACKAGE, *map(Path, (*SYSTEM.split(), sys.prefix, sys.base_prefix)))
    yield from (path for pattern in IN_ETC.split() for path in Path("/etc").glob(pattern))
    yield from (Path.home() / name for name in IN_USER_FOLDER.split())
    for entry in map(Path, os.get_exec_path()):
        if entry.is_absolute() and entry.name in ("bin", "sbin", "shims", ".bin"):
            yield entry.parent if os.path.isfile(entry.parent / "pyvenv.cfg") else entry  # noqa: PTH113
            yield from (*_within(entry.parent, "lib/node_modules"), *_installation(entry / "python3"))
    for settings in project.glob("*/pyvenv.cfg"):
        yield from _installation(settings.parent / "bin/python")


def secrets_in_own_programs() -> Iterator[Path]:
    """People keep scripts of their own in these two, and put keys in them or beside them."""
    for folder in (Path.home() / "bin", Path.home() / ".local/bin"):
        yield from (path for kind, path in scan(folder) if kind == "secret")
        for file in folder.glob("*"):
            with suppress(LamarckError):  # it is no short text
                if not file.is_symlink() and mask(text := read_text(file, MAX_SCRIPT_BYTES).plain) != text:
                    yield file


def _installation(python: Path) -> list[Path]:
    """The Python that a virtualenv links to. Sandboxed code can write that link, so it must be a real one."""
    prefix = real(python).parent.parent
    if not os.path.isfile(python) or not any(prefix.glob("lib/python3*/os.py")):  # noqa: PTH113
        return []
    named = Path(os.path.normpath(python.parent / python.readlink())) if python.is_symlink() else python
    places = {prefix, *[named.parent.parent] * (real(named.parent.parent) == prefix)}
    return [found for place in places for name in ("bin", "lib") for found in _within(place, name)]


def _within(folder: Path, name: str) -> list[Path]:
    """Nothing if it is a link, which could lead anywhere."""
    return [folder / name] if real(folder / name) == real(folder) / name else []
