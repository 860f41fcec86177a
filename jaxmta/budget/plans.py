"""A plan, with what it should earn and how far to trust it."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from jaxmta.budget import schedules
from jaxmta.budget.brief import Brief
from jaxmta.errors import DataError, check_choice, listed
from jaxmta.records import record


@record("budget.Estimate")
class Estimate(NamedTuple):
    """A mean over the draws, and their 90% interval."""

    mean: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{number(self.mean)} (90%: {number(self.low)} to {number(self.high)})"


@record("budget.Plan")
@dataclass(frozen=True, eq=False, repr=False)
class Plan:
    """A split of a total, and what it should earn.

    Attributes:
        incremental: The KPI that the plan's spend causes, in its periods and after them.
        worst: The mean of that over the `worst_share` of the draws.
        gain: Its lead over the current mix at the same total.
        chance_better: The share of the draws in which that lead is above 0.
        roas: Incremental revenue over the total; without `revenue_per_unit`, incremental KPI.
        marginal: What one more unit of budget adds to what the plan makes greatest, which `unit` names.
        constraints: constraint, spend, lower, upper, and which side `binds`, if any.
        beyond_data: Where the plan buys more in a period than the data ever did: the channel (and geo), how many
            periods, the most spend in one, and the `past_peak` at the same price.
        draws: With `per_draw`, each draw's own best spend, a column a channel.
    """

    total: float
    incremental: Estimate
    worst: float
    gain: Estimate
    chance_better: float
    roas: Estimate
    marginal: float
    unit: str
    constraints: pl.DataFrame
    beyond_data: pl.DataFrame
    draws: pl.DataFrame | None
    assumptions: str
    converged: bool
    warnings: tuple[str, ...]
    brief: Brief
    spend: np.ndarray  # [period, geo, paid]
    tables: dict[str, pl.DataFrame]

    def table(self, by: Literal["channel", "geo"] = "channel") -> pl.DataFrame:
        """channel, spend, current_spend, incremental and current_incremental; by geo, a row for each channel in each.

        The current figures are for the current mix at this total. With `per_draw`, mean, low and high (90%)
        describe the draws' own best spends.
        """
        check_choice("by", by, ("channel", "geo"))
        if by not in self.tables:
            raise DataError("this plan's fit has no geos. Pass geo= to mmm.read.")
        return self.tables[by]

    def schedule(self) -> pl.DataFrame:
        """Spend by date (and geo), under the data's column names, with organic media at its usual level.

        National media repeats its whole spend in each geo's row, as in the data. A channel whose price changes
        has a column `<spend column>_price_index` too.
        """
        return schedules.write(self.brief.fit.data, self.spend, self.brief.prices)

    def __repr__(self) -> str:
        binding = self.constraints.drop_nulls("binds").select(pl.format("{} ({})", "constraint", "binds")).to_series()
        beyond = self.beyond_data["channel"].unique(maintain_order=True)
        return "\n".join(
            [
                self.assumptions,
                str(self.table()),
                f"Incremental KPI: {self.incremental}.",
                f"Gain over the current mix: {self.gain}; it is better in {self.chance_better:.0%} of the draws.",
                f"One more unit of budget adds {self.marginal:,.4g} to the {self.unit}.",
                f"Binding: {listed(binding, str, 8)}.",
                f"Spend beyond anything in the data: {listed(beyond, str, 8)}.",
                *(f"Warning: {message}" for message in self.warnings),
            ]
        )


def check_plan(value: object) -> None:
    """Refuse anything but a plan."""
    if not isinstance(value, Plan):
        raise DataError(f"this takes what budget.allocate returns, not a {type(value).__name__}.")


def number(value: float) -> str:
    """A figure for a sentence, with no exponent if it is large."""
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
