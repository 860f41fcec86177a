"""A market whose sales are booked by the date of the click, and whose last weeks' are still coming in."""

import datetime
from dataclasses import dataclass

import numpy as np
import polars as pl

from jaxmta import keys
from jaxmta.errors import check_count, check_number
from jaxmta.simulate._clicks import clicks
from jaxmta.simulate._market import LEVEL, Market

_PROBABILITY = 0.25
_ORDER_SPREAD = 0.5  # of an order's log value


@dataclass(frozen=True, eq=False)
class LateMarket:
    """A market as it stood at the end of `as_of`, its last day.

    Attributes:
        table: the market's, with the `sales` and the `orders` that had come in.
        final: the same, once all have.
        clicks: the log of the last weeks: `clicked`, `bought`, and with geos `geo`.
    """

    table: pl.DataFrame
    final: pl.DataFrame
    clicks: pl.DataFrame
    as_of: datetime.date


def late_market(
    market: Market, *, orders: int = 1000, mean_delay: float = 10.0, logged_weeks: int = 13, key: keys.Key = 0
) -> LateMarket:
    """Turn a market's sales into about this many `orders` a week, each from a click. ROAS stays the market's.

    A fifth of the orders come within the hour, and the others after a long-tailed delay of `mean_delay` days.
    """
    check_number("orders", orders, 1, 100_000)
    check_count("logged_weeks", logged_weeks)
    random, table = keys.generator(key), market.table
    rows = np.repeat(
        np.arange(len(table)), (table["sales"].fill_null(0).clip(0) * orders / LEVEL / _PROBABILITY).round().cast(int)
    )
    delays = {"mean_delay": mean_delay, "spike": 0.2, "tail": "weibull", "key": int(random.integers(2**31))}
    log = clicks(len(rows), probability=_PROBABILITY, categorical={}, numeric=(), **delays)  # type: ignore[arg-type]
    clicked = table["week"].to_numpy()[rows] + _duration(random.uniform(0, 7, len(rows)))
    bought, end = clicked + _duration(log.delay), table["week"].to_numpy()[-1] + np.timedelta64(7, "D")
    value = LEVEL / orders * random.lognormal(-(_ORDER_SPREAD**2) / 2, _ORDER_SPREAD, len(rows))

    def booked(counted: np.ndarray) -> pl.DataFrame:
        sums = {
            "sales": np.bincount(rows, counted * value, len(table)),
            "orders": np.bincount(rows, counted, len(table)),
        }
        known = pl.when(pl.col("sales").is_not_null())
        return table.with_columns(**{name: known.then(pl.Series(values)) for name, values in sums.items()})

    seen = log.converts & (bought < end)
    found = pl.DataFrame({"clicked": clicked, "bought": np.where(seen, bought, np.datetime64("NaT", "us"))})
    found = found.with_columns(table["geo"].gather(rows)) if "geo" in table else found
    recent = found.filter(clicked >= end - np.timedelta64(7 * logged_weeks, "D")).sort("clicked")
    return LateMarket(booked(seen), booked(log.converts), recent, (end - np.timedelta64(1, "D")).item())


def _duration(days: np.ndarray) -> np.ndarray:
    return (days * 86_400e6).astype("timedelta64[us]")
