"""Which model to call, where, and with which key.

All of that is decided here, once, and handed to the SDKs, which are never left to look around for
themselves. Nothing is probed and nothing is guessed: with two vendors' keys and no choice, we ask.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from pydantic import Field, JsonValue, field_validator

from lamarck.core.errors import LamarckError
from lamarck.core.messages import Json
from lamarck.models.presets import PRESETS, Preset
from lamarck.storage.config import Settings
from lamarck.storage.home import Home

Thinking = Literal["auto", "on", "off"]
TIMEOUT_SECONDS = 600
OUR_FIELDS = {"model", "messages", "input", "system", "instructions", "tools", "stream"}

HOW_TO_SET_UP = """\
Run `lamarck init`, or put one of these groups in {dotenv} or in the environment:

  LLM_PROVIDER=anthropic
  ANTHROPIC_API_KEY=your-key

  LLM_PROVIDER=openai_compat
  LLM_BASE_URL=http://127.0.0.1:8080/v1
  MODEL_ID=your-model

Providers: {providers}.
No key? LLM_PROVIDER=local runs a model on this machine, and `lamarck demo` needs no model."""


class NoModel(LamarckError):
    """No model is set up, or only part of one. The message says how to finish."""


class ModelSettings(Settings):
    table = "model"
    provider: str = Field("", description=f"One of {', '.join(PRESETS)}. LLM_PROVIDER overrides it.")
    id: str = Field("", description="The model's id. Empty: the provider's default. MODEL_ID overrides it.")
    base_url: str = Field(
        "", description="The server's URL. Empty: the provider's default. LLM_BASE_URL overrides it."
    )
    context_tokens: int = Field(
        0,
        ge=0,
        description="The context window. 0: detected, or else assumed. LLM_CONTEXT_TOKENS overrides it.",
    )
    max_output_tokens: int = Field(
        0,
        ge=0,
        description="The longest reply, thinking included. 0: the server's limit (anthropic: 32,000).",
    )
    thinking: Thinking = Field(
        "auto", description="Whether the model thinks first: on, off, or auto for the model's default."
    )
    effort: str = Field("", description="Reasoning effort, as the provider names it, such as low or high.")
    vision: bool = Field(
        True, description="Whether the model reads pictures. If false, they are left out and PDFs go as text."
    )
    timeout_seconds: float = Field(
        TIMEOUT_SECONDS,
        gt=0,
        le=86_400,
        description="A call fails if the server sends nothing for this long.",
    )
    extra_body: dict[str, JsonValue] = Field({}, description="Extra JSON fields to send in every request.")

    @field_validator("provider")
    @classmethod
    def _known(cls, provider: str) -> str:
        if provider and provider.lower() not in PRESETS:
            raise ValueError(f"provider must be one of {', '.join(PRESETS)}")
        return provider

    @field_validator("base_url")
    @classmethod
    def _an_address(cls, url: str) -> str:
        if url and "://" not in url:  # the rest is checked on use, like LLM_BASE_URL
            raise ValueError("it must start with http:// or https://")
        return url

    @field_validator("extra_body")
    @classmethod
    def _only_adds(cls, extra: Json) -> Json:
        if taken := sorted(OUR_FIELDS & extra.keys()):
            raise ValueError(f"Lamarck sets {', '.join(taken)} itself")
        return extra


@dataclass(frozen=True)
class Endpoint:
    provider: str
    model: str
    base_url: str
    api_key: str = field(repr=False)  # empty for a server that wants none
    context_tokens: int
    # Where each setting came from, so that an error can say what to change.
    key_name: str = "LLM_API_KEY"
    model_name: str = "MODEL_ID"
    url_name: str = "LLM_BASE_URL"
    table: str = "model"
    max_output_tokens: int = 0
    thinking: str = "auto"  # a `Thinking`, or "least" once the model has refused "off"
    effort: str = ""
    vision: bool = True
    window_is_assumed: bool = False
    replies_to_results: bool = False  # Mistral lets no user speak straight after a tool
    timeout_seconds: float = TIMEOUT_SECONDS
    extra_body: Json = field(default_factory=dict)

    @property
    def preset(self) -> Preset:
        return PRESETS[self.provider]

    @property
    def origin(self) -> str:
        is_file = self.preset.starts_server and self.model.lower().endswith(".gguf")
        return f"{self.provider}/{Path(self.model).name if is_file else self.model}"


def resolve_endpoint(home: Home) -> Endpoint:
    settings = home.settings(ModelSettings)
    configured = settings.provider.lower() or ("openai_compat" if settings.base_url else "")
    provider = home.env.get("LLM_PROVIDER", "").lower() or configured or _implied_provider(home)
    if provider not in PRESETS:
        raise LamarckError(
            f"There is no provider {provider!r}. Set LLM_PROVIDER, or provider under [model] in "
            f"{home.config_file}, to one of: {', '.join(PRESETS)}."
        )
    if configured not in ("", provider):  # the table describes another provider's model
        settings = ModelSettings.model_validate({"timeout_seconds": settings.timeout_seconds})
    preset = PRESETS[provider]

    base_url = _base_url(home, settings, provider)
    key_name, key = find_key(home, ["LLM_API_KEY", *preset.key_names])  # never another vendor's
    if preset.needs_key and not key:
        raise _no_model(home, f"{provider} needs a key: set {preset.key_names[0]}.")
    if not (model := home.env.get("MODEL_ID") or settings.id or preset.default_model):
        raise _no_model(home, f"{provider} needs the id of a model: set MODEL_ID.")
    window = _context_tokens(home) or settings.context_tokens
    return Endpoint(
        provider,
        model,
        base_url,
        key,
        window or preset.context_tokens,
        key_name=key_name,
        max_output_tokens=settings.max_output_tokens,
        thinking=settings.thinking,
        effort=settings.effort,
        vision=settings.vision,
        window_is_assumed=not window,
        timeout_seconds=settings.timeout_seconds,
        extra_body=settings.extra_body,
    )


def _no_model(home: Home, cause: str) -> NoModel:
    offered = home.env.unused.keys() if home.notice else ()
    if any(name in offered for preset in PRESETS.values() for name in ("LLM_PROVIDER", *preset.key_names)):
        return NoModel(
            f"{cause} To use the one in this folder's .env, trust the folder. Or run `lamarck init`."
        )
    how = HOW_TO_SET_UP.format(dotenv=home.root / ".env", providers=", ".join(PRESETS))
    return NoModel(f"{cause}\n{how}")


def _implied_provider(home: Home) -> str:
    if "LLM_BASE_URL" in home.env:
        return "openai_compat"
    vendors = [name for name, preset in PRESETS.items() if any(key in home.env for key in preset.key_names)]
    if len(vendors) > 1:
        raise _no_model(home, f"There are keys for {' and '.join(vendors)}: choose with LLM_PROVIDER.")
    if not vendors:
        raise _no_model(home, "No model is set up.")
    return vendors[0]


def _base_url(home: Home, settings: ModelSettings, provider: str) -> str:
    preset = PRESETS[provider]
    url = (home.env.get("LLM_BASE_URL") or settings.base_url or preset.base_url).rstrip("/")
    if not url:
        raise _no_model(home, f"{provider} needs the address of a server: set LLM_BASE_URL.")
    name = "LLM_BASE_URL" if "LLM_BASE_URL" in home.env else f"base_url in {home.config_file}"
    if preset.starts_server and url != preset.base_url:
        raise LamarckError(f"{provider} starts its own server. Remove {name}, or choose openai_compat.")
    return checked_url(url, preset, name, "LLM_API_KEY")


def checked_url(url: str, preset: Preset, url_name: str, key_name: str) -> str:
    if not _is_plain_url(url):  # not shown, since it may hold a password
        raise LamarckError(
            f"{url_name} must start with http:// or https:// and have no spaces, password or query, "
            f"like http://127.0.0.1:8080/v1. A key goes in {key_name}."
        )
    # People paste the address they saw in a curl command. The SDKs add these parts themselves.
    added = r"/v1(/messages)?$" if preset.api == "anthropic_messages" else r"/(chat/completions|responses)$"
    return re.sub(added, "", url)


def _is_plain_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        whole = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    return whole and url.isprintable() and "@" not in parts.netloc and not re.search(r"[ \\?#]", url)


def find_key(home: Home, names: Sequence[str]) -> tuple[str, str]:
    """The first of these variables that is set, and its value. Failing that, the first name and no value."""
    for name in names:
        if key := home.env.get(name):
            if not re.fullmatch("[!-~]+", key):
                raise LamarckError(
                    f"{name} holds a space or a character that is not ASCII, so it cannot be a key. "
                    "Copy it again from the provider."
                )
            return name, key
    return names[0], ""


def _context_tokens(home: Home) -> int:
    if (text := home.env.get("LLM_CONTEXT_TOKENS")) is None:
        return 0
    if not re.fullmatch("[1-9][0-9]{0,8}", text):
        raise LamarckError(f"LLM_CONTEXT_TOKENS must be a whole number such as 32000, not {text[:40]!r}.")
    return int(text)
