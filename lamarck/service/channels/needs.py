"""What a channel needs before it can start, and what to tell the person who lacks it."""

import importlib

from lamarck.core.errors import LamarckError, how_to_install
from lamarck.storage.home import Home


def need_secret(home: Home, name: str, where: str) -> str:
    value = home.env.get(name, "")
    if not value:
        raise LamarckError(f"{name} is not set. Copy it from {where} into {home.root / '.env'}.")
    # An HTTP library would refuse such a header with an error that quotes it.
    if not (value.isascii() and value.isprintable()) or " " in value:
        raise LamarckError(f"{name} holds a space or an unusual character. Copy it again from {where}.")
    return value


def need_sdk(channel: str, module: str) -> None:
    try:
        importlib.import_module(module)
    except ImportError as error:
        raise LamarckError(
            f"The {channel} channel needs {error.name}. {how_to_install(channel)}, "
            f"or turn it off with `lamarck config set {channel}.enabled false`."
        ) from None
