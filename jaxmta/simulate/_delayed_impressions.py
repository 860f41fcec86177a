"""Impressions whose conversions arrive late."""

import dataclasses
import datetime
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from jaxmta.errors import DataError
from jaxmta.keys import Key, generator
from jaxmta.simulate._clicks import clicks
from jaxmta.simulate._impressions import SimulatedImpressions, impressions
from jaxmta.tables import DAY

_ADVERTISERS = 8


@dataclasses.dataclass(frozen=True, eq=False)
class SimulatedDelayedImpressions(SimulatedImpressions):
    """A log as it stood at `as_of`. `truth` holds the chances in the end, and `converts` what happens in the end.

    In place of `conversion`, `table` has `shown` and `bought`, which is empty unless it happened by `as_of`.
    """

    as_of: datetime.datetime
    converts: np.ndarray


def delayed_impressions(
    size: int,
    *,
    days: float = 21,
    mean_delay: float = 4.0,
    spike: float = 0.2,
    tail: str = "weibull",
    key: Key = 0,
    **options: Any,
) -> SimulatedDelayedImpressions:
    """`impressions`, which takes the `options`, shown evenly over `days` and converting with the delays of `clicks`.

    One more field, `advertiser`, moves the delay and nothing else.
    """
    if isinstance(fields := options.get("fields"), Mapping) and {"advertiser", "shown", "bought"} & set(fields):
        raise DataError(f"fields={fields!r} must not name 'advertiser', 'shown' or 'bought'. Choose other names.")
    log, own_key = impressions(size, key=key, **options), int(generator(key).integers(2**63))
    delays: dict[str, Any] = {"days": days, "mean_delay": mean_delay, "spike": spike, "tail": tail}
    timing = clicks(size, categorical={"advertiser": _ADVERTISERS}, numeric=(), key=own_key, **delays)
    bought = pl.col("shown") + pl.Series(timing.delay * DAY).cast(pl.Int64).cast(pl.Duration("us"))
    table = log.table.hstack(timing.table.select("advertiser", shown="clicked")).with_columns(
        bought=pl.when((pl.col("conversion") == 1) & (bought < timing.as_of)).then(bought)
    )
    converts = log.table["conversion"].to_numpy() == 1
    categorical = (*log.categorical, "advertiser")
    return SimulatedDelayedImpressions(table.drop("conversion"), log.truth, categorical, timing.as_of, converts)
