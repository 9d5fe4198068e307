"""The weather, from a server that speaks wttr.in's JSON.

Looking it up changes nothing here, but it tells a stranger where you are. So it counts as a read only once
you have named a server in the settings. Until then each call shows its address and asks.
"""

import time
from typing import Annotated
from urllib.parse import quote

from pydantic import BaseModel, Field, ValidationError

from lamarck.core.errors import LamarckError
from lamarck.core.tools import Effect, Tool
from lamarck.storage.http import client_options

PUBLIC_SERVER = "https://wttr.in"
SECONDS = 15
MAX_BYTES = 500_000

# Some first characters mean something to the server. No place at all means "locate me by my IP address".
Place = Annotated[str, Field(pattern=r"^\w[\w ,.'’-]*$", max_length=100)]


class Words(BaseModel):
    value: str = Field(max_length=100)


class Now(BaseModel):
    sky: list[Words] = Field(alias="weatherDesc")
    celsius: float = Field(alias="temp_C")
    feels: float = Field(alias="FeelsLikeC")
    humidity: float
    wind: float = Field(alias="windspeedKmph")


class Day(BaseModel):
    date: str = Field(max_length=10)
    low: float = Field(alias="mintempC")
    high: float = Field(alias="maxtempC")


class Area(BaseModel):
    name: list[Words] = Field([], alias="areaName")
    country: list[Words] = []


class Forecast(BaseModel):
    now: list[Now] = Field(alias="current_condition", min_length=1)
    areas: list[Area] = Field([], alias="nearest_area")
    days: list[Day] = Field([], alias="weather")


def tools(configured: str) -> list[Tool]:
    def address(place: str) -> str:
        return f"{(configured or PUBLIC_SERVER).rstrip('/')}/{quote(place, safe='')}?format=j1"

    def weather(place: Place) -> str:
        """Show the weather in a town, now and for the next days."""
        try:
            return describe(Forecast.model_validate_json(_fetch(address(place))), place)
        except ValidationError:
            raise LamarckError(
                "The answer was no forecast. Try later, or check system.weather_url."
            ) from None

    effect: Effect = "read" if configured else "execute"
    return [Tool.from_function(weather, effect, preview=lambda given, _: f"GET {address(given['place'])}")]


def describe(forecast: Forecast, place: str) -> str:
    """It names the place that the server found, which may be another Springfield."""
    now = forecast.now[0]
    found = [words.value for area in forecast.areas[:1] for words in area.name[:1] + area.country[:1]]
    sky = "".join(f"{words.value.strip()}, " for words in now.sky[:1])
    return "\n".join(
        [
            f"{', '.join(found) or place}: {sky}{now.celsius:g} °C (feels like {now.feels:g}), "
            f"humidity {now.humidity:g}%, wind {now.wind:g} km/h",
            *(f"{day.date}: {day.low:g} to {day.high:g} °C" for day in forecast.days[:7]),
        ]
    )


def _fetch(url: str) -> bytes:
    """A redirect is not followed: it would lead to a server that nobody agreed to."""
    import httpx2

    body, deadline = b"", time.monotonic() + SECONDS
    try:
        with httpx2.stream(
            "GET", url, timeout=SECONDS, follow_redirects=False, **client_options(url)
        ) as response:
            if response.status_code != 200:
                fix = "Check the place's spelling." if response.status_code == 404 else "Try later."
                raise LamarckError(f"The weather server answered {response.status_code}. {fix}")
            for chunk in response.iter_bytes():
                if len(body := body + chunk) > MAX_BYTES or time.monotonic() > deadline:
                    raise LamarckError(f"The weather server took over {SECONDS} s or {MAX_BYTES:,} bytes.")
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise LamarckError(
            f"The weather server could not be reached: {error}. Check the network and system.weather_url."
        ) from None
    return body
