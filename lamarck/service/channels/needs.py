"""What a channel needs before it can start, and what to tell the person who lacks it."""

import importlib
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator

from lamarck.core.errors import LamarckError
from lamarck.storage.home import Home


def _web_address(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError(f"{url!r} is not an address such as https://example.com")
    return url.rstrip("/")


BaseUrl = Annotated[str, AfterValidator(_web_address)]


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
            f"The {channel} channel needs {error.name}. In a clone of Lamarck run "
            f"`pip install '.[{channel}]'`, or turn it off with `lamarck config set {channel}.enabled false`."
        ) from None
