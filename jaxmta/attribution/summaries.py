"""What the journeys look like, before any credit is given."""

import numpy as np
import polars as pl

from jaxmta import tables
from jaxmta.attribution.journeys import Journeys, check_journeys
from jaxmta.attribution.rows import Weights
from jaxmta.errors import check_count
from jaxmta.numbering import number


def top_paths(journeys: Journeys, count: int = 10) -> pl.DataFrame:
    """The paths with the most conversions: `path`, `conversions`, `nulls`, `value`, `share` and `conversion_rate`."""
    check_journeys(journeys, "top_paths")
    check_count("count", count)
    top = np.lexsort((-journeys.weights.nulls, -journeys.weights.conversions))[:count]
    return _with_rates(journeys, "path", journeys.labels(journeys.paths.take(top)), journeys.weights.take(top))


def path_lengths(journeys: Journeys) -> pl.DataFrame:
    """The same columns by the number of `touches` in a journey."""
    check_journeys(journeys, "path_lengths")
    example, place = number(journeys.paths.lengths)
    return _with_rates(
        journeys, "touches", journeys.paths.lengths[example], journeys.weights.merge(place, len(example))
    )


def time_to_convert(journeys: Journeys) -> pl.DataFrame:
    """By whole `days` since the first touch: `conversions`, `value`, their `share` and its running sum, `so_far`.

    It needs an event log, and leaves out conversions with no touch, and any that are only expected.
    """
    check_journeys(journeys, "time_to_convert", times=True)
    touched = (journeys.paths.lengths[journeys.row_path] > 0) & ~journeys.is_open
    paths, weights, _, timeline = journeys.rows(np.flatnonzero(touched & (journeys.row_weights.conversions > 0)))
    assert timeline is not None
    days = np.maximum(timeline.age[paths.starts], 0) // tables.DAY
    example, place = number(days)
    frame = journeys.tabulate("days", days[example], weights.merge(place, len(example))).drop("nulls")
    share = pl.col("conversions") / pl.col("conversions").sum()
    return frame.with_columns(share=share, so_far=share.cum_sum())


def assists(journeys: Journeys) -> pl.DataFrame:
    """By `channel`, the conversions that it `touched`, came `first` in, `assisted` and came `last` in.

    A channel assists if it touches anywhere before the last touch. `assists_per_last` is high for a channel that
    opens journeys, and low for one that closes them.
    """
    check_journeys(journeys, "assists", order=True)
    converting = np.flatnonzero(journeys.weights.conversions)
    paths, conversions = journeys.paths.take(converting), journeys.weights.conversions[converting]
    last = paths.is_last
    roles = {"touched": last | True, "first": paths.positions == 0, "assisted": ~last, "last": last}
    frame = pl.DataFrame({"channel": journeys.channels})
    for role, touches in roles.items():
        frame = frame.with_columns(pl.Series(role, paths.keep(touches).members().totals(conversions, len(frame))))
    ratio = pl.when(pl.col("last") > 0).then(pl.col("assisted") / pl.col("last"))
    return frame.with_columns(assists_per_last=ratio).sort("touched", descending=True, maintain_order=True)


def _with_rates(journeys: Journeys, name: str, labels: pl.Series | np.ndarray, weights: Weights) -> pl.DataFrame:
    """A rate is null where there are no journeys, or if those that did not convert were not recorded."""
    conversions, total = pl.col("conversions"), journeys.weights.conversions.sum()
    rate = pl.when(bool(journeys.weights.nulls.any())).then(conversions / (conversions + pl.col("nulls")))
    frame = journeys.tabulate(name, labels, weights)
    return frame.with_columns(share=(conversions / total).fill_nan(None), conversion_rate=rate.fill_nan(None))
