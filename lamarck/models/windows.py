"""The context window, as the configured server states it.

On a server of your own, the window is whatever it was started with, and no list can know that. Each kind of
server says it at a different path. No other host is asked, and a server that will not say costs no error.
"""

import re
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from lamarck.core.errors import LamarckError
from lamarck.core.messages import Json
from lamarck.models.settings import Endpoint
from lamarck.storage.http import client_options

if TYPE_CHECKING:
    from httpx2 import Client

SECONDS = 3
LOADING_SECONDS = 120
BELIEVABLE = range(512, 100_000_000)
IN_A_REFUSAL = re.compile(
    r"(?:input length should be \[1, ?|tokens`? must be <= |n_ctx': |token limit: |\(TPM\): Limit "
    r"|(?:context|model|allowed(?: input)?) length (?:is |of (?:only )?|\())(\d{1,9})"
)


def in_refusal(words: str) -> int:
    """Some servers name their window when a request is too long for it. 0 if this one did not."""
    found = IN_A_REFUSAL.search(words)
    return int(found[1]) if found and int(found[1]) in BELIEVABLE else 0


def ask(endpoint: Endpoint) -> int:
    """0 if the server does not say."""
    import httpx2

    ways = [_ollama] if endpoint.provider == "ollama" else [_listed, _llama_cpp, _lm_studio, _ollama]
    root = endpoint.base_url.removesuffix("/v1")
    headers = {"Authorization": f"Bearer {endpoint.api_key or 'none'}"}
    with (
        suppress(LamarckError, httpx2.HTTPError, httpx2.InvalidURL),  # the call itself will say what is wrong
        httpx2.Client(base_url=root, headers=headers, timeout=SECONDS, **client_options(root)) as client,
    ):
        for way in ways:
            with suppress(ValueError, LookupError, TypeError, AttributeError):  # not that kind of server
                if isinstance(window := way(client, endpoint), int) and window in BELIEVABLE:
                    return window
    return 0


def _listed(client: "Client", endpoint: Endpoint) -> Any:
    """vLLM, a recent llama.cpp, and several hosted services."""
    entry = _ours(client.get(f"{endpoint.base_url}/models").json()["data"], endpoint)
    named = entry.get("max_model_len") or entry.get("context_length") or entry.get("context_window")
    return named or entry["meta"]["n_ctx"]


def _llama_cpp(client: "Client", endpoint: Endpoint) -> Any:
    return client.get("/props").json()["default_generation_settings"]["n_ctx"]


def _lm_studio(client: "Client", endpoint: Endpoint) -> Any:
    return _ours(client.get("/api/v0/models").json()["data"], endpoint)["loaded_context_length"]


def _ours(entries: list[Json], endpoint: Endpoint) -> Json:
    """A server with one model often answers to any name."""
    (entry,) = [entry for entry in entries if entry["id"] == endpoint.model] or entries
    return entry


def _ollama(client: "Client", endpoint: Endpoint) -> Any:
    """It chooses a window when it loads the model. What the model was trained for may be far more."""

    def loaded() -> Any:
        names = (endpoint.model.lower(), f"{endpoint.model.lower()}:latest")
        running = client.get("/api/ps").json()["models"]
        return next((entry.get("context_length") for entry in running if entry["name"].lower() in names), 0)

    if window := loaded():
        return window
    ours = {"model": endpoint.model}
    shown = client.post("/api/show", json=ours).json()
    if chosen := re.search(r"num_ctx\s+(\d+)", shown.get("parameters", "")):
        return int(chosen[1])
    if endpoint.model.endswith("cloud"):  # never loaded here, and always run at its full length
        return next((size for key, size in shown["model_info"].items() if key.endswith(".context_length")), 0)
    client.post("/api/generate", json=ours, timeout=LOADING_SECONDS)  # with no prompt, it only loads
    return loaded()
