"""What a call cost, or None when nobody knows.

Prices are applied when the ledger is read. So an answer never waits for the price list to load, and a price
that the user supplies today fills in last week. The list is the one that genai-prices ships; its updater,
which would go to the network, is never started.
"""

import json
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import lru_cache
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from lamarck.insights.ledger import ModelCall
from lamarck.storage.config import Settings

Dollars = Annotated[float, Field(ge=0, le=1e9)]


class Price(BaseModel):
    """US dollars for a million tokens. All four are required: a default would be a guess."""

    model_config = ConfigDict(extra="forbid", frozen=True)
    input: Dollars
    output: Dollars
    cache_read: Dollars
    cache_write: Dollars


class PriceSettings(Settings):
    table = "prices"
    models: dict[str, Price] = Field(
        {},
        description="Your own prices for each provider/model, in US dollars per million tokens.",
    )


def cost(call: ModelCall, overrides: Mapping[str, Price]) -> float | None:
    if not call.tokens:  # the provider turned it away
        return 0.0
    if (price := overrides.get(call.model)) is None:
        return _listed_cost(call) if call.server else None
    fresh = call.input - call.cache_read - call.cache_write
    return (
        fresh * price.input
        + call.cache_read * price.cache_read
        + call.cache_write * price.cache_write
        + call.output * price.output
    ) / 1e6


@lru_cache(maxsize=20_000)  # a spending cap adds up the day's calls before each new one
def _listed_cost(call: ModelCall) -> float | None:
    from genai_prices import Usage, calc_price  # slow to import

    usage = Usage(
        input_tokens=call.input,
        output_tokens=call.output,
        cache_read_tokens=call.cache_read,
        cache_write_tokens=call.cache_write,
    )
    try:
        # By the server's address: the same model costs something else through a reseller, or at home.
        found = calc_price(
            usage,
            call.model.partition("/")[2],
            provider_api_url=call.server,
            genai_request_timestamp=datetime.fromisoformat(call.time).astimezone(UTC),
        )
    except LookupError:
        return None
    return float(found.total_price) or None  # a model that is listed without token prices comes to 0


def how_to_price(model: str) -> str:
    return (
        f"In config.toml, write [prices.models.{json.dumps(model, ensure_ascii=False)}] and under it input, "
        "output, cache_read and cache_write, in US dollars a million tokens (0 if it is free)."
    )
