"""Journeys from a path table, whose row stands for all the journeys that took one path."""

import re
from collections.abc import Sequence
from typing import Unpack

import numpy as np
import polars as pl

from jaxmta import tables
from jaxmta.attribution import pitfalls
from jaxmta.attribution.journeys import NO_VALUE, Journeys, assemble
from jaxmta.attribution.paths import Paths
from jaxmta.attribution.rows import Rows, Weights
from jaxmta.errors import DataError

MAX_REPEATS = 100_000
_OTHER_SEPARATORS = ">→|,;"
_REPEATED = re.compile(r"(.+?)\s+×\s*([1-9]\d*)", re.DOTALL)
_BANNER_SIZE = re.compile(r"(?<!\d)(?!20\d\d)\d{3,4}\s+×\s*\d{2,4}$")


def read_paths(
    source: tables.Source,
    *,
    path: str,
    conversions: str | None = None,
    nulls: str | None = None,
    value: str | None = None,
    separator: str = ">",
    journey_columns: str | Sequence[str] = (),
    **options: Unpack[tables.Options],
) -> Journeys:
    """Read a table with a row a path. The same path may be on several rows.

    Args:
        source: a file, such as a download from Google Analytics, a pattern of files, or a frame.
        path: the column of channels in order, as text or as lists. A name may be in quotes, and may be
            followed by a multiplication sign and a count, as Google Analytics writes repeats.
            An empty path is a journey with no touch.
        conversions: the column that counts the path's converting journeys, or says yes or no for one journey.
            Only journeys meant for `predict` can do without.
        nulls: the column that counts the journeys that took the path and did not convert.
        value: the column with the total value of the path's conversions.
        separator: what stands between two channels.
        journey_columns: columns to carry into `by_journey`, `by_touch` and `predict`, such as an order's id.
        **options: `sheet`, `encoding` and `decimal`, as for every reader.
    """
    if not isinstance(separator, str) or not separator:
        raise DataError(f"separator={separator!r} must be the text between two channels, such as '>'.")
    named = [name for name in (path, conversions, nulls, None if value == conversions else value) if name is not None]
    kept = tables.names(journey_columns, "journey_columns")
    table = tables.read(source, tables.names(named, "read_paths") + kept, **options)
    names, paths = _paths(table, path, separator)
    weights, counts = read_weights(table, conversions, nulls, value)
    rows = Rows(paths, weights, {name: table.given(name) for name in kept})
    return pitfalls.checked(assemble(names, rows, counts, has_value=value is not None))


def read_weights(
    table: tables.Table, conversions: str | None, nulls: str | None, value: str | None, *, of_users: bool = False
) -> tuple[Weights, dict[str, int]]:
    """Each row's weights, where an empty cell is 0, and counts for the summary."""

    def column(name: str | None) -> np.ndarray:
        if name is None:
            return np.zeros(len(table))
        if name == conversions and not table.holds_numbers(name):
            return table.flags(name).astype(float)
        return table.numbers(name, empty=np.nan, minimum=0)

    weights = Weights(*map(column, (conversions, nulls, value)))
    empty = Weights(*map(np.isnan, weights))
    for weight, cells in zip(weights, empty, strict=True):
        weight[cells] = 0
    unsold = weights.conversions == 0
    if nulls is None and (of_users or np.isin(weights.conversions, (0, 1)).all()):  # A row is one journey.
        weights = weights._replace(nulls=unsold.astype(float))
    idle = unsold & (weights.nulls == 0)
    if conversions is not None:
        table.refuse(idle & empty.conversions, conversions, "is empty", "Count the path's journeys, or remove the row.")
    if value is not None:
        remedy = "Correct the row, or empty its value."
        table.refuse(unsold & (weights.value > 0), value, "has a value but no conversion", remedy)
    return weights, {
        "rows": len(table),
        "rows_of_totals": table.totals_passed_over,
        "rows_without_journeys": int(idle.sum()),
        "conversions_without_value": round(weights.conversions[empty.value].sum()),
    }


def _paths(table: tables.Table, column: str, separator: str) -> tuple[list[str], Paths]:
    """Each row's path, as indices into a list of names. Only the distinct items are looked at one by one."""
    values, codes, lengths = table.items(column, separator)
    items, paths = values.to_list(), Paths(codes, lengths)
    parsed = [_name_and_repeats(item) for item in items]
    names, repeats = [name for name, _ in parsed], np.array([count for _, count in parsed], np.int64)

    def refuse(flags: list[bool], problem: str, remedy: str, touches: np.ndarray | bool = True) -> None:
        if any(flags):
            table.refuse(paths.reduce(np.array(flags)[codes] & touches, np.logical_or), column, problem, remedy)

    if separator == ">" and any(arrows := [item.endswith(("-", "=", "–")) for item in items]):
        remedy = "Pass the whole arrow, as in separator='->'; if the dash ends a name, pass separator=' > '."
        refuse(arrows, "seems to have arrows between its channels", remedy, ~paths.is_last)
    if paths.lengths.max() == 1 and (other := _evident_separator(items, separator)):
        remedy = f"Pass separator={other!r}" + ("." if ">" in other else ", or ' > ' if it is part of the names.")
        refuse([other in item for item in items], f"has {other!r}, not {separator!r}, between channels", remedy)
    remedy = "If a name holds the separator, pass one with its spaces, as in separator=' > ', or rename it."
    refuse([name.count('"') == 1 and name[0] == '"' for name in names], "has an unclosed quote", remedy)
    refuse([not name for name in names], "has a channel with no name", "Name it, or remove it.")
    refuse(list(repeats > MAX_REPEATS), f"repeats a touch over {MAX_REPEATS:,} times", "Correct the count.")
    if any(blank := [item in NO_VALUE for item in items]):
        marked = np.array(blank)[codes]
        if (paths.spread(paths.lengths)[marked] == 1).all():  # Among other touches, it is a channel's name.
            codes, paths = codes[~marked], paths.keep(~marked)
    if (repeats > 1).any():
        paths = Paths(np.repeat(codes, repeats[codes]), paths.reduce(repeats[codes]))
    return names, paths


def _name_and_repeats(item: str) -> tuple[str, int]:
    """An item's channel, out of its quotes, and its count of touches. A banner's size is part of its name."""
    match = None if _BANNER_SIZE.search(item) else _REPEATED.fullmatch(item)
    name, repeats = (match[1], min(int(match[2][:9]), MAX_REPEATS + 1)) if match else (item, 1)
    if len(name) > 1 and name[0] + name[-1] in ('""', "''", "“”"):
        name = name[1:-1].strip()
    return name, repeats


def _evident_separator(cells: list[str], separator: str) -> str | None:
    """A mark that must be a separator, since something that follows it also starts a path."""
    for mark in ">" if separator == " > " else _OTHER_SEPARATORS:
        parts = pl.Series(cells).str.replace_all("[-=]>", ">").str.split(mark)
        parts = parts.list.eval(pl.element().str.strip_chars())
        if parts.list.slice(1).explode().is_in(parts.list.first().implode()).any():
            return next(whole for whole in ("-" + mark, "=" + mark, mark) if any(whole in cell for cell in cells))
    return None
