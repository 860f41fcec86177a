"""Journeys from a table with a row a user and a column a channel, as Shao & Li (2011) have them."""

from collections.abc import Sequence
from typing import Unpack

import numpy as np

from jaxmta import tables
from jaxmta.attribution import pitfalls
from jaxmta.attribution.journeys import Journeys, assemble
from jaxmta.attribution.path_tables import MAX_REPEATS, read_weights
from jaxmta.attribution.paths import Paths
from jaxmta.attribution.rows import Rows, with_user
from jaxmta.errors import DataError

MAX_TOUCHES = 1_000_000_000


def read_users(
    source: tables.Source,
    *,
    channels: Sequence[str],
    conversions: str | None = None,
    nulls: str | None = None,
    value: str | None = None,
    user: str | None = None,
    journey_columns: str | Sequence[str] = (),
    **options: Unpack[tables.Options],
) -> Journeys:
    """Read a table with a row a user. It has no order of touches, so Markov chains and most rules do not apply.

    Args:
        source: a file, a pattern of files, or a frame.
        channels: a column for each channel, which counts its touches or says yes or no. An empty cell is none.
        conversions: the column that says whether the user converted, or counts their conversions.
        nulls: if a row stands for several users, the column that counts those who did not convert.
        value: the column with the total value of the row's conversions.
        user: the column of user ids, to carry into `by_journey` and `predict`.
        journey_columns: other columns to carry there.
        **options: `sheet`, `encoding` and `decimal`, as for every reader.
    """
    names, kept = tables.names(channels, "channels"), tables.names(journey_columns, "journey_columns")
    if not names:
        raise DataError("channels is empty. Name a column for each channel.")
    named = [name for name in (conversions, nulls, None if value == conversions else value, user) if name is not None]
    table = tables.read(source, tables.names([*names, *named], "read_users") + kept, **options)
    weights, counts = read_weights(table, conversions, nulls, value, of_users=True)
    details = {name: table.given(name) for name in kept}
    rows = Rows(_paths(table, names), weights, details if user is None else with_user(table.ids(user), details))
    return pitfalls.checked(assemble(names, rows, counts, has_value=value is not None, ordered=False))


def _paths(table: tables.Table, names: Sequence[str]) -> Paths:
    codes, repeats = [], []
    for channel, name in enumerate(names):
        touches = _touches(table, name)
        rows = np.flatnonzero(touches)
        codes.append(rows << 32 | channel)
        repeats.append(touches[rows].astype(np.int64))
    if (total := sum(each.sum() for each in repeats)) > MAX_TOUCHES:
        raise DataError(f"{table.name} counts {total:,} touches, over the limit of {MAX_TOUCHES:,}. Give yes or no.")
    ordered = np.sort(np.repeat(np.concatenate(codes), np.concatenate(repeats)))
    return Paths(ordered.astype(np.int32), np.bincount(ordered >> 32, minlength=len(table)))


def _touches(table: tables.Table, name: str) -> np.ndarray:
    if not table.holds_numbers(name):
        return table.flags(name)
    touches = table.numbers(name, empty=0, minimum=0)
    remedy = f"Give a whole number of touches up to {MAX_REPEATS:,}, or yes or no."
    table.refuse((touches % 1 != 0) | (touches > MAX_REPEATS), name, "is not a count of touches", remedy)
    return touches
