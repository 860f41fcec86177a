"""Reading counts, as ad platforms export them: clicks by day, and conversions by click day and lag."""

import dataclasses
from typing import Unpack

import numpy as np
import polars as pl

from jaxmta import features, tables
from jaxmta.delay import lags, pitfalls
from jaxmta.delay.clicks import Clicks
from jaxmta.delay.timing import Moment, Stamps, follow_up
from jaxmta.errors import DataError
from jaxmta.features.fields import Names
from jaxmta.tables import DAY


def read_counts(
    click_source: tables.Source,
    conversion_source: tables.Source,
    *,
    date: str,
    clicks: str,
    conversions: str,
    lag: str | tuple[str, str],
    as_of: Moment,
    categorical: Names = (),
    cost: str | None = None,
    window: tables.Duration | None = None,
    date_format: str | None = None,
    **options: Unpack[tables.Options],
) -> Clicks:
    """Read a table of clicks by day, and one of conversions by the click's day and the lag.

    Args:
        date: the click's day, in both tables.
        clicks, conversions: the columns of counts, which may be fractions.
        lag: the column of days from the click's date to the conversion's. Or two columns, with the whole days
            that have elapsed where the row's bucket starts and where it ends: 0 and 1 for "under a day". Or one
            with Google Ads' names for such buckets, as in `LESS_THAN_ONE_DAY`.
        categorical: columns that split both tables, such as the campaign. They are the features.
        as_of, cost, window: as in `read`.
    """
    fields, names = features.declare(categorical=categorical, labels=[conversions]), tables.names(lag, "lag")
    if len(names) not in (1, 2):
        raise DataError(f"lag={lag!r} must name one column of days, or two: where each bucket starts and ends.")
    stamps = Stamps(date, None, None, date_format, resolution=DAY, dated=True).with_window(window)
    moment, keys = stamps.moment(as_of, "as_of"), [date, *fields.columns]
    days = tables.read(click_source, dict.fromkeys([*keys, clicks, *tables.names(cost, "cost")]), **options)
    sales = tables.read(conversion_source, dict.fromkeys([*keys, conversions, *names]), **options)
    day_keys, sale_keys = (_keys(table, stamps, fields) for table in (days, sales))
    bought = sales.numbers(conversions, empty=0, minimum=0)
    owners, pending = _match(days, sales, day_keys, sale_keys, days.numbers(clicks, minimum=0), bought, conversions)
    sold = bought > 0
    bounds = lags.read(sales, names, sold, stamps.window)
    in_buckets = bounds.shape[1] == 2

    rows, weight = np.append(np.arange(len(days)), owners[sold]), np.append(pending, bought[sold])
    known, bounds = np.arange(len(rows)) >= len(days), np.pad(bounds, [(len(days), 0), (0, 0)])
    clicked = tables.Times(day_keys["0"].to_numpy()[rows] * DAY, np.ones(len(rows), bool), True, False)
    converted = clicked._replace(microseconds=clicked.microseconds + bounds[:, 0] * DAY, known=known)
    seen = follow_up(clicked, converted, moment, stamps)
    if not weight[~seen.late].any():
        raise DataError(f"{days.name} has no click up to as_of={as_of!r}. Check as_of, {date!r} and {clicks!r}.")
    if in_buckets:
        remedy = "Set as_of to the day of the export: a bucket does not say which of its conversions came earlier."
        later = np.isin(np.arange(len(sales)), np.flatnonzero(sold)[seen.ahead[known]])
        sales.refuse(later, names[0], f"has a bucket that starts after as_of={as_of!r}", remedy)
    columns = features.read(days, fields).take(rows)
    found = Clicks.of(
        seen,
        weight,
        columns=columns,
        groups=dict(zip(fields.categorical, columns.categories, strict=True)),
        cost=None if cost is None else np.pad(days.numbers(cost, minimum=0), (0, int(sold.sum()))),
        bounds=bounds if in_buckets else None,
    )
    return dataclasses.replace(found, warnings=pitfalls.check(found, clicked, converted))


def _keys(table: tables.Table, stamps: Stamps, fields: features.Fields) -> pl.DataFrame:
    """The day's number and the categories, in columns that are named by their place."""
    days = pl.Series(table.dates(stamps.click_time, date_format=stamps.date_format).astype(np.int64))
    return pl.DataFrame({str(place): key for place, key in enumerate([days, *map(table.text, fields.categorical)])})


def _match(
    days: tables.Table,
    sales: tables.Table,
    day_keys: pl.DataFrame,
    sale_keys: pl.DataFrame,
    clicks: np.ndarray,
    bought: np.ndarray,
    column: str,
) -> tuple[np.ndarray, np.ndarray]:
    """The first row of clicks with each conversion's key, and each row's clicks that have not converted."""
    firsts = day_keys.with_row_index("first").unique(day_keys.columns, keep="first")
    groups, owners = (
        keys.join(firsts, on=keys.columns, how="left", nulls_equal=True, maintain_order="left")["first"]
        .cast(pl.Int64)
        .fill_null(-1)
        .to_numpy()
        for keys in (day_keys, sale_keys)
    )
    remedy = "Export both tables for the same days and groups, dated by the click and not by the conversion."
    sales.refuse((owners < 0) & (bought > 0), column, "has conversions of a day or group with no row of clicks", remedy)
    owners = np.maximum(owners, 0)
    clicked, converted = np.bincount(groups, clicks, len(days)), np.bincount(owners, bought, len(days))
    remedy = "Count one conversion a click at most, leave out view-throughs, or split by fewer columns."
    excess = (converted > clicked * (1 + 1e-9))[owners] & (bought > 0)
    sales.refuse(excess, column, "adds up to more conversions than that day and group have clicks", remedy)
    share = np.divide(clicks, clicked[groups], out=np.zeros(len(days)), where=clicks > 0)
    return owners, np.maximum(clicked - converted, 0)[groups] * share
