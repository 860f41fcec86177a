"""Splitting clicks by date and by the user's columns."""

from collections.abc import Collection
from typing import Literal

import numpy as np
import polars as pl

from jaxmta import tables
from jaxmta.delay.clicks import Clicks
from jaxmta.errors import DataError, check_choice
from jaxmta.features.columns import EMPTY
from jaxmta.features.fields import Names
from jaxmta.numbering import number
from jaxmta.tables.headers import canonical
from jaxmta.tables.times import unit_length

Period = Literal["day", "week", "month"] | None

_PERIODS = {"day": "1d", "week": "1w", "month": "1mo"}


def split(clicks: Clicks, by: Names, period: Period, taken: Collection[str]) -> tuple[pl.DataFrame, np.ndarray]:
    """The groups' labels, sorted, and each click's place among them. No label is named like one of `taken`."""
    check_choice("period", period, (*_PERIODS, None))
    columns = {} if period is None else {"date": _dates(clicks, period)}
    known = {canonical(name): column for name, column in clicks.groups.items()}
    for name in tables.names(by, "by"):
        if canonical(name) not in known:
            raise DataError(
                f"by={name!r} is not among the columns kept with these clicks, which are {list(clicks.groups)}. "
                "Read it as categorical, or as one of groups."
            )
        if name in taken or name in columns:
            raise DataError(f"by={name!r} is also the name of a column of the result. Rename it in the source.")
        levels, codes = known[canonical(name)]
        columns[name] = levels.replace(EMPTY, None), codes
    examples, places = np.zeros(1, np.int64), np.zeros(len(clicks), np.int64)
    for levels, codes in columns.values():
        ranks = levels.arg_sort(nulls_last=True).arg_sort().to_numpy()
        examples, places = number(places * len(levels) + ranks[codes])
        places = places.astype(np.int64)
    return pl.DataFrame({name: levels.gather(codes[examples]) for name, (levels, codes) in columns.items()}), places


def _dates(clicks: Clicks, period: str) -> tuple[pl.Series, np.ndarray]:
    """The periods' first days, as numbers if the log's times are, and each click's place among them."""
    days = clicks.clicked // tables.DAY
    span = pl.Series(np.arange(days.min(), days.max() + 1, dtype=np.int32)).cast(pl.Date)
    starts, places = np.unique(span.dt.truncate(_PERIODS[period]).to_numpy(), return_inverse=True)
    labels = pl.Series(starts)
    if clicks.stamps.time_unit is not None:
        labels = labels.to_physical() * (tables.DAY / unit_length(clicks.stamps.time_unit))
    return labels, places[days - days.min()]
