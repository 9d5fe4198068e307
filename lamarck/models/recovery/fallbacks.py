"""The other models to call when the first is down, each with its own server and its own key.

The LLM_ variables and MODEL_ID describe the first model, so none is read here: an outage must not be the
moment when one vendor's key is posted to another. The list is checked at start-up, because a mistake in it
would otherwise stay hidden until the day it is needed.
"""

import logging
import re
from collections.abc import Sequence
from typing import Self

from pydantic import Field, model_validator

from lamarck.core.errors import LamarckError
from lamarck.models.presets import PRESETS
from lamarck.models.remote import RemoteModel
from lamarck.models.settings import Endpoint, ModelSettings, checked_url, find_key
from lamarck.storage.home import Home

TABLE = "recovery.fallbacks"
KEY_NAME = re.compile(r"[A-Z][A-Z0-9_]*_(KEY|TOKEN)")  # names whose values are masked in tool output
log = logging.getLogger(__name__)


class Fallback(ModelSettings):
    """The keys of [model], and one more. "provider" or "provider/id" will do for short."""

    key_name: str = Field("", description="The variable that holds the key. Empty: the provider's usual one.")

    @model_validator(mode="before")
    @classmethod
    def _from_short_form(cls, value: object) -> object:
        if not isinstance(value, str):
            return value
        provider, _, model = value.partition("/")
        return {"provider": provider, "id": model}

    @model_validator(mode="after")
    def _whole(self) -> Self:
        if (preset := PRESETS.get(self.provider)) is None:
            raise ValueError(f"provider must be one of {', '.join(PRESETS)}")
        if not (self.id or preset.default_model):
            raise ValueError(f'{self.provider} needs the id of a model, as in "{self.provider}/ID"')
        if not (self.base_url or preset.base_url):
            raise ValueError(f"{self.provider} needs a table with provider, id and base_url")
        if self.key_name and not KEY_NAME.fullmatch(self.key_name):
            raise ValueError("key_name is the name of a variable, in capitals and ending in _KEY or _TOKEN")
        others = {name for other in PRESETS.values() if other is not preset for name in other.key_names}
        if self.key_name in {"LLM_API_KEY", *others}:
            raise ValueError(f"{self.key_name} is another model's key; give this one a variable of its own")
        return self


def load_fallbacks(home: Home, listed: Sequence[Fallback]) -> list[RemoteModel]:
    """A spare that lacks its key is named and left out. It is no reason to stop the first model working."""
    models = []
    for number, fallback in enumerate(listed, 1):
        try:
            models.append(RemoteModel(spare_endpoint(home, fallback)))
        except LamarckError as error:
            log.warning("Fallback %d in %s will not be used. %s", number, home.config_file, error)
    return models


def spare_endpoint(home: Home, fallback: Fallback) -> Endpoint:
    preset = PRESETS[fallback.provider]
    names = [fallback.key_name] if fallback.key_name else preset.key_names
    key_name, key = find_key(home, names) if names else ("its key_name", "")
    if names and not key:
        raise LamarckError(f"{fallback.provider} needs a key: set {key_name}.")
    address = (fallback.base_url or preset.base_url).rstrip("/")
    url = checked_url(address, preset, "Its base_url", "the variable that key_name names")
    return Endpoint(
        fallback.provider,
        fallback.id or preset.default_model,
        url,
        key,
        fallback.context_tokens or preset.context_tokens,
        key_name=key_name,
        model_name="its id",
        url_name="its base_url",
        table=TABLE,
        max_output_tokens=fallback.max_output_tokens,
        thinking=fallback.thinking,
        effort=fallback.effort,
        vision=fallback.vision,
        window_is_assumed=not fallback.context_tokens,
        timeout_seconds=fallback.timeout_seconds,
        extra_body=fallback.extra_body,
    )
