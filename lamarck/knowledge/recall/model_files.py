"""A file of a small model, from a folder or from the Hugging Face hub."""

import re
from collections.abc import Sequence
from pathlib import Path

from lamarck.storage.http import any_server
from lamarck.storage.proxies import proxy_for

HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")


def is_on_the_hub(model: str, relative_to: Path) -> bool:
    return bool(HUB_NAME.fullmatch(model)) and not (relative_to / model).is_dir()


def model_file(model: str, relative_to: Path, *names: str) -> Path:
    """The first of `names` that the model has. The network is used only for a first download."""
    if is_on_the_hub(model, relative_to):
        found = _from_the_hub(model, names)
    elif (folder := relative_to / Path(model).expanduser()).is_dir():
        found = next((folder / name for name in names if (folder / name).is_file()), None)
    else:
        raise FileNotFoundError(f"{folder} is not a folder.")
    if not found:
        raise FileNotFoundError(f"found no {' or '.join(names)}.")
    return found


def _from_the_hub(model: str, names: Sequence[str]) -> Path | None:
    import httpx2
    from huggingface_hub import constants, errors, hf_hub_download, set_client_factory
    from huggingface_hub.utils._http import hf_request_event_hook  # it enforces HF_HUB_OFFLINE

    hooks = {"request": [hf_request_event_hook]}
    set_client_factory(
        lambda: httpx2.Client(transport=any_server(), event_hooks=hooks, follow_redirects=True, timeout=None)
    )
    if proxy_for(constants.ENDPOINT):
        constants.HF_HUB_DISABLE_XET = True  # that downloader reads the proxy variables its own way
    for cached_only in (True, False):
        for name in names:
            try:
                return Path(str(hf_hub_download(model, name, local_files_only=cached_only)))
            except errors.EntryNotFoundError:
                continue
    return None
