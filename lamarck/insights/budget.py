"""Caps on tokens and on money, for one run and for one day.

A cap is a check on the ledger, made before each call, so it holds for every thread and process that shares
the home. It never gives the benefit of the doubt: usage that was not reported counts as our estimate, and a
spending cap refuses a model that has no price. The length of a reply cannot be known beforehand, so a cap
can be passed by the replies that are under way, and by whatever the estimates of their requests fell short.

A cap counts everyone's calls. So that guests cannot use up the owner's day, they may have only a share of a
day's cap. They also have caps of their own, which are on by default: they spend someone else's money.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import Field

from lamarck.core.errors import Postponed
from lamarck.insights.ledger import Ledger, ModelCall
from lamarck.insights.prices import Price, PriceSettings, cost, how_to_price
from lamarck.storage.config import Settings


class BudgetSettings(Settings):
    table = "budget"
    run_tokens: int = Field(0, ge=0, description="Tokens for one message, subagents included. 0: no cap.")
    run_usd: float = Field(0, ge=0, le=1e9, description="US dollars for one message. 0: no cap.")
    day_tokens: int = Field(0, ge=0, description="Tokens a day, background work included. 0: no cap.")
    day_usd: float = Field(0, ge=0, le=1e9, description="US dollars a day. 0: no cap.")
    guest_day_tokens: int = Field(500_000, ge=0, description="Tokens a day for one guest. 0: no cap.")
    all_guests_day_tokens: int = Field(
        5_000_000, ge=0, description="Tokens a day for all guests and groups together. 0: no cap."
    )
    guests_share: float = Field(
        0.5, gt=0, le=1, description="The share of day_tokens and day_usd that guests may use."
    )


class OverBudget(Postponed):
    """A cap stopped a call. Nothing is wrong with the work itself, so background work keeps it for later."""


class GuestOverBudget(OverBudget):
    """It holds back nobody but guests."""


@dataclass(frozen=True)
class Cap:
    period: Literal["run", "day"]  # a column of the ledger
    unit: Literal["tokens", "usd"]
    limit: float

    @property
    def setting(self) -> str:
        return f"budget.{self.period}_{self.unit}"

    def amount(self, value: float) -> str:
        if self.unit == "tokens":
            return f"{value:,.0f} tokens"
        return f"${value:,.2f}" if self.limit >= 0.1 else f"${value:.4f}"

    def used(self, calls: Sequence[ModelCall], prices: Mapping[str, Price]) -> float:
        if self.unit == "tokens":
            return sum(call.tokens for call in calls)
        total = 0.0
        for call in calls:
            if (dollars := cost(call, prices)) is None:
                raise OverBudget(
                    f"{self.setting} is set, but {call.model} has no known price, so the cap cannot be kept. "
                    f"{how_to_price(call.model)} Or cap tokens instead."
                )
            total += dollars
        return total


def caps(settings: BudgetSettings) -> Iterator[Cap]:
    for period in ("day", "run"):
        for unit in ("tokens", "usd"):
            if limit := getattr(settings, f"{period}_{unit}"):
                yield Cap(period, unit, limit)


def install(ledger: Ledger) -> None:
    home = ledger.home

    def check(call: ModelCall) -> None:
        # Read afresh each time: a cap that is changed must reach an agent that is already running.
        settings = home.settings(BudgetSettings)
        if call.guest:
            _check_guest(ledger, call, settings)
        for cap in caps(settings):
            prices = home.settings(PriceSettings).models
            calls = ledger.calls(**{cap.period: getattr(call, cap.period)})
            used, more = cap.used(calls, prices), cap.used([call], prices)
            is_guests_day = call.guest and cap.period == "day"
            if used + more > cap.limit:
                raise (GuestOverBudget if is_guests_day else OverBudget)(_refusal(cap, used))
            share = cap.limit * settings.guests_share
            if is_guests_day and cap.used([one for one in calls if one.guest], prices) + more > share:
                raise GuestOverBudget(
                    f"One more call could pass the guests' share of {cap.setting}, {cap.amount(share)}. "
                    "Wait until tomorrow, or raise it: lamarck config set budget.guests_share N"
                )

    ledger.checks.append(check)


def _check_guest(ledger: Ledger, call: ModelCall, settings: BudgetSettings) -> None:
    """Where anyone may write, a new account costs nothing. So there is a cap on them all as well."""
    [[one, everyone]] = ledger.db.run(
        "SELECT total((input + output) * (guest = ?)), total(input + output) FROM model_calls "
        "WHERE day = ? AND guest > ''",
        call.guest,
        call.day,
    )
    for who, used, name in ((call.guest, one, "guest"), ("all guests", everyone, "all_guests")):
        if 0 < (limit := getattr(settings, f"{name}_day_tokens")) < used + call.tokens:
            raise GuestOverBudget(
                f"Today {who} used {used:,.0f} tokens, and one more call could pass the cap of {limit:,}. "
                f"Wait until tomorrow, or raise it: lamarck config set budget.{name}_day_tokens N"
            )


def _refusal(cap: Cap, used: float) -> str:
    who, way_on = ("Today", "Wait until tomorrow") if cap.period == "day" else ("This run", "Ask for less")
    return (
        f"{who} has used {cap.amount(used)}, and one more call could pass the cap of "
        f"{cap.amount(cap.limit)}. {way_on}, or raise it: lamarck config set {cap.setting} N"
    )
