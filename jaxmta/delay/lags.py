"""The lags in a table of counts: whole days, or buckets by their ends or by Google Ads' names."""

import itertools

import numpy as np
import polars as pl

from jaxmta import tables
from jaxmta.errors import DataError
from jaxmta.tables import DAY

_LONGEST = 100_000
_WORDS = "ONE TWO THREE FOUR FIVE SIX SEVEN EIGHT NINE TEN ELEVEN TWELVE THIRTEEN FOURTEEN"
_EDGES = dict(enumerate(_WORDS.split(), 1)) | {
    21: "TWENTY_ONE",
    30: "THIRTY",
    45: "FORTY_FIVE",
    60: "SIXTY",
    90: "NINETY",
}
_NAMED = {"LESS_THAN_ONE_DAY": (0, 1)} | {
    f"{_EDGES[start]}_TO_{_EDGES[end]}_DAYS": (start, end) for start, end in itertools.pairwise(_EDGES)
}


def read(sales: tables.Table, names: tuple[str, ...], sold: np.ndarray, window: int | None) -> np.ndarray:
    """For each marked row, its lag in days, or where its bucket starts and ends."""
    if len(names) == 1 and sales.text(names[0]).is_in(list(_NAMED)).any():
        lags = _named(sales, names[0], sold)
    else:
        lags = np.column_stack([_whole_days(sales, name, sold) for name in names])
    if lags.shape[1] == 2:
        _check_buckets(sales, names, lags, sold, window)
    return lags[sold]


def _whole_days(sales: tables.Table, name: str, sold: np.ndarray) -> np.ndarray:
    days = np.where(sold, sales.numbers(name, empty=np.nan, minimum=0), 0)
    wrong = ~((days == np.rint(days)) & (days < _LONGEST))
    sales.refuse(wrong, name, "is not a whole number of days", "Give each lag, or each end of a bucket, in days.")
    return days.astype(np.int64)


def _named(sales: tables.Table, name: str, sold: np.ndarray) -> np.ndarray:
    places = sales.text(name).replace_strict(list(_NAMED), range(len(_NAMED)), default=-1, return_dtype=pl.Int64)
    remedy = "Remove the row, or give every bucket's start and end in two columns."
    sales.refuse(sold & (places < 0).to_numpy(), name, "is not one of Google Ads' conversion lag buckets", remedy)
    return np.array(list(_NAMED.values()))[places.to_numpy()] * sold[:, None]


def _check_buckets(
    sales: tables.Table, names: tuple[str, ...], lags: np.ndarray, sold: np.ndarray, window: int | None
) -> None:
    remedy = "A bucket ends where the next one starts: 0 and 1 for the first day."
    sales.refuse(sold & (lags[:, 1] <= lags[:, 0]), names[-1], f"is not above {names[0]!r}", remedy)
    starts, ends = np.unique(lags[sold], axis=0).T
    if len(starts) > 2 and (starts[1:] == ends[:-1] + 1).all() and (ends - starts > 1).any():
        raise DataError(f"in {sales.name}, {names[-1]!r} ends a day before the next bucket starts. {remedy} Add 1.")
    remedy = "Set window to where a bucket ends, and leave out the buckets after it."
    sales.refuse(lags[:, 1] * DAY > (window or np.inf), names[-1], "is beyond the window", remedy)
