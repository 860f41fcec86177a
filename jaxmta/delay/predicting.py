"""Predictions for the rows of a table."""

from typing import Unpack

import numpy as np
import polars as pl

from jaxmta import features, tables
from jaxmta.delay.clicks import Clicks
from jaxmta.delay.results import Fit, check_fit
from jaxmta.delay.timing import Moment, Stamps, follow_up
from jaxmta.errors import DataError


def predict(
    fit: Fit,
    source: tables.Source | Clicks,
    *,
    within: tables.Duration | None = None,
    as_of: Moment | None = None,
    date_format: str | None = None,
    **options: Unpack[tables.Options],
) -> pl.DataFrame:
    """One row for each of the source's, in its order. The source needs only the features.

    Args:
        source: a table, or the result of `read`, which brings its own `as_of`.
        within: count only conversions with at most this delay, such as `"30d"`.
        as_of: also say what to expect of each click from this time on. The source then needs the click
            times; if it has no conversion times, every click is taken to be pending.
        date_format: how those times are written, if not as in the log that was fitted.

    Returns:
        `probability`, that a new click with these features converts, in the end or `within` that time;
        `expected_delay_days`, if it converts in the end; and with `as_of`, `will_convert`, which is
        `probability` given that the click has not converted by then, and is 1 or 0 once that is settled.
    """
    check_fit(fit, "predict")
    stamps, fields, waits = fit.stamps, fit.encoder.fields, None
    stamps = stamps._replace(date_format=date_format or stamps.date_format)
    longest = np.inf if within is None else tables.duration(within, "within", stamps.time_unit)
    longest = np.inf if longest >= (stamps.window or np.inf) else longest / tables.DAY
    if isinstance(source, Clicks):
        if as_of is not None:
            raise DataError("clicks that are already read have their as_of. Leave it out, or pass the table.")
        encoded, waits = fit.encode(source), (source.time, source.converted, source.age)
    else:
        times = [] if as_of is None else [stamps.click_time]
        labels = [] if as_of is None else tables.names(stamps.conversion_time, "conversion_time")
        table = tables.read(source, dict.fromkeys([*times, *fields.columns]), labels, **options)
        waits = None if as_of is None else _waits(table, stamps, as_of)
        encoded = fit.encoder.encode(features.read(table, fields))
        fit.encoder.check_seen(encoded)
    age = np.zeros(len(encoded.indices)) if waits is None else waits[2]
    probability, delay, pending = fit.scorer.predict(encoded.indices, encoded.numbers, age, longest)
    columns = {"probability": probability, "expected_delay_days": delay}
    if waits is not None:
        if np.isfinite(longest):  # a delay that is recorded as within the limit may run half a step past it
            recorded = stamps._replace(window=round(longest * tables.DAY)).cutoff or longest
            pending = fit.scorer.predict(encoded.indices, encoded.numbers, age, recorded)[2]
        columns["will_convert"] = np.where(waits[1], waits[0] <= longest, pending)
    return pl.DataFrame(columns)


def _waits(table: tables.Table, stamps: Stamps, as_of: Moment) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each click's `time`, whether it has converted, and its age, as in `Clicks`."""
    labelled = [stamps.conversion_time] if stamps.conversion_time and stamps.conversion_time in table else []
    clicked, *found = table.times(
        stamps.click_time, *labelled, time_unit=stamps.time_unit, date_format=stamps.date_format, optional=labelled
    )
    bought = found[0] if found else clicked._replace(known=np.zeros(len(table), bool))
    seen = follow_up(clicked, bought, stamps.moment(as_of, "as_of"), stamps)
    for name in labelled:
        remedy = "Correct the row, empty the cell to count the click as pending, or leave the row out."
        table.refuse(seen.early, name, f"is before {stamps.click_time!r}", remedy)
    return seen.time, seen.converted, stamps.age(seen.clicked, seen.end)
