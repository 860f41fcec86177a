"""Predictions for the rows of a table."""

import datetime
from typing import Unpack

import jax
import numpy as np
import polars as pl

from jaxmta import features, padding, tables
from jaxmta.delay import exponential
from jaxmta.delay.fitting import Fit
from jaxmta.delay.likelihood import converts_between
from jaxmta.delay.linear import Weights, scores
from jaxmta.delay.reading import Moment, Stamps
from jaxmta.delay.timing import follow_up
from jaxmta.errors import DataError

_BLOCKS = (1024, 65_536)  # rows scored at a time, so that two programs serve tables of every length


def predict(
    fit: Fit,
    source: tables.Source,
    *,
    within: str | datetime.timedelta | float | None = None,
    as_of: Moment | None = None,
    **options: Unpack[tables.Options],
) -> pl.DataFrame:
    """One row for each of the source's, in its order. The source needs only the features.

    Args:
        within: count only conversions with at most this delay, such as `"30d"`.
        as_of: also say what to expect of each click from this time on. The source then needs the click
            times; if it has no conversion times, every click is taken to be pending.

    Returns:
        `probability`, that a new click with these features converts, in the end or within the window;
        `expected_delay_days`, if it converts in the end; and with `as_of`, `will_convert`, which is
        `probability` given that the click has not converted by then, and is 1 or 0 once that is settled.
    """
    if not isinstance(fit, Fit):
        raise DataError(f"delay.predict takes the result of delay.fit first, not a {type(fit).__name__}.")
    stamps, fields = fit.stamps, fit.encoder.fields
    window = np.inf if within is None else tables.duration(within, "within", stamps.time_unit) / tables.DAY
    if as_of is None:
        table = tables.read(source, fields.columns, **options)
        time, converted = np.zeros(len(table)), np.zeros(len(table), bool)
    else:
        needed = dict.fromkeys([stamps.click_time, *fields.columns])
        table = tables.read(source, needed, [stamps.conversion_time], **options)
        time, converted = _waits(table, stamps, as_of)
    encoded = fit.encoder.encode(features.read(table, fields))
    fit.encoder.check_seen(encoded)
    probability, delay, pending = _score(fit.weights, window, encoded.indices, encoded.numbers, time)
    columns = {"probability": probability, "expected_delay_days": delay}
    if as_of is not None:
        columns["will_convert"] = np.where(converted, time <= window, pending)
    return pl.DataFrame(columns)


def _waits(table: tables.Table, stamps: Stamps, as_of: Moment) -> tuple[np.ndarray, np.ndarray]:
    """Days for which each click has waited, or did wait, and whether it has converted."""
    click_time, conversion_time, time_unit, date_format, resolution = stamps
    labelled = [conversion_time] if conversion_time in table else []
    clicked, *found = table.times(
        click_time, *labelled, time_unit=time_unit, date_format=date_format, optional=labelled
    )
    bought = found[0] if found else clicked._replace(known=np.zeros(len(table), bool))
    seen = follow_up(clicked, bought, tables.moment(as_of, "as_of", time_unit, date_format), resolution)
    remedy = "Correct the row, empty the cell to count the click as pending, or leave the row out."
    table.refuse(seen.early, conversion_time, f"is before {click_time!r}", remedy)
    survived = np.maximum(seen.time + resolution / tables.DAY / 2, 0)
    return np.where(seen.converted, seen.time, survived), seen.converted


def _score(weights: Weights, window: float, *arrays: np.ndarray) -> np.ndarray:
    rows = len(arrays[0])
    block = _BLOCKS[rows > 8 * _BLOCKS[0]]
    table = padding.pad(weights.table, padding.bucket(len(weights.table), least=256))
    with jax.enable_x64(True):
        weights = Weights(*jax.device_put([weights.bias, table, weights.slopes]))
        parts = [
            _predict(weights, window, *(padding.pad(array[start : start + block], block) for array in arrays))
            for start in range(0, rows, block)
        ]
    return np.concatenate(parts, axis=1)[:, :rows]


@jax.jit
def _predict(
    weights: Weights, window: float, indices: jax.Array, numbers: jax.Array, elapsed: jax.Array
) -> tuple[jax.Array, ...]:
    logit, log_rate = scores(weights, indices, numbers)
    new, pending = (converts_between(logit, log_rate, waited, window) for waited in (0.0, elapsed))
    return new, exponential.mean(log_rate), pending
