"""How much ROAS depends on choices: that of several fits, side by side."""

from collections.abc import Mapping
from typing import Any, Unpack

import numpy as np
import polars as pl

from jaxmta.errors import DataError
from jaxmta.mmm import returns
from jaxmta.mmm.breakdown import Selection
from jaxmta.mmm.fitting import Fit, check_fit


def compare_roas(fits: Mapping[str, Fit], **selection: Unpack[Selection]) -> pl.DataFrame:
    """The rows of `roas` for several fits, channel by channel, with `change`, each mean over the first fit's less 1.

    By default it covers the dates that every fit explains.
    """
    check_named("fits", fits)
    for fit in fits.values():
        check_fit(fit)
    spans = [fit.data.calendar.column(np.array([fit.frame.first, fit.frame.last])) for fit in fits.values()]
    common = {"start": max(span[0] for span in spans), "end": min(span[1] for span in spans)}
    chosen: Any = common | {name: value for name, value in selection.items() if value is not None}
    found = pl.concat([returns.roas(fit, **chosen).with_columns(fit=pl.lit(str(name))) for name, fit in fits.items()])
    if len(units := found["unit"].unique(maintain_order=True)) > 1:
        raise DataError(f"these fits measure ROAS in {units[0]} and in {units[1]}. Compare fits of one KPI.")
    rows = found.columns[: found.columns.index("spend")]
    return (
        found.with_row_index()
        .sort(pl.col("index").min().over(rows), "index")
        .select(*rows, "fit", "spend", "mean", "median", "low", "high", "unit")
        .with_columns(change=pl.col("mean") / pl.col("mean").first().over(rows) - 1)
    )


def check_named(option: str, values: object) -> None:
    """Refuse anything but some fits or models by name."""
    if not isinstance(values, Mapping) or not values:
        raise DataError(f"{option} must be {{name: {option[:-1]}}}, with one at least.")
