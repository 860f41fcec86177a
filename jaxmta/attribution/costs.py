"""What channels cost, and what their credit then says of their returns."""

import difflib
from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
import polars as pl

from jaxmta import tables
from jaxmta.errors import DataError

Costs: TypeAlias = tables.Source  # or a dict from channel to cost


def read(source: Costs, channels: tuple[str, ...]) -> dict[str, float]:
    """Each channel's cost. Its rows, such as one a day, are summed."""
    if getattr(source, "ndim", None) == 1 and hasattr(source, "to_dict"):  # A pandas series.
        source = source.to_dict()
    if isinstance(source, Mapping) and not any(map(np.ndim, source.values())):
        source = {"channel": list(source), "cost": [None if cost is None else str(cost) for cost in source.values()]}
        options: tables.Options = {"decimal": "."}
    else:
        options = {}
    table = tables.read(source, ["channel", "cost"], **options)
    rows = pl.DataFrame({"channel": table.text("channel", required=True), "cost": table.numbers("cost", minimum=0)})
    spent = dict(rows.group_by("channel", maintain_order=True).sum().rows())
    for name in (name for name, cost in spent.items() if cost and name not in channels):
        close = difflib.get_close_matches(name, channels, n=1)
        remedy = f"Did you mean {close[0]!r}?" if close else "Name it as the journeys do, or leave it out."
        raise DataError(f"{name!r} has a cost, but touches no journey. {remedy}")
    return spent


def with_returns(credit: pl.DataFrame, spent: Mapping[str, float]) -> pl.DataFrame:
    """A table of credit with `cost`, `cpa` and `roas`, and their intervals if it has them.

    A channel that cost nothing has no ROAS, and one that cost something and earned nothing has an infinite CPA.
    """
    cost = pl.col("channel").replace_strict(spent, default=None, return_dtype=pl.Float64)
    each = {"cpa": "conversions", "cpa_low": "high", "cpa_high": "low"}
    earned = {"roas": "value", "roas_low": "value_low", "roas_high": "value_high"}
    return credit.with_columns(
        cost=cost,
        **{name: (cost / pl.col(column)).fill_nan(None) for name, column in each.items() if column in credit},
        **{name: pl.when(cost > 0).then(pl.col(column) / cost) for name, column in earned.items() if column in credit},
    )
