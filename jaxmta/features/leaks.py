"""Finding features that give the outcome away, which are nearly always recorded after it."""

from collections.abc import Iterator

import numpy as np

from jaxmta import tables
from jaxmta.errors import DataError, warn
from jaxmta.features.columns import EMPTY, Columns, Lists

_LEAST_OF_EACH_OUTCOME = 10
_SUSPECT_SEPARATION = 0.85


def check_leaks(
    table: tables.Table, columns: Columns, label: str, outcome: np.ndarray, rows: np.ndarray | None = None
) -> tuple[str, ...]:
    """Refuse a copy of the label, and warn of each feature that nearly settles the outcome by itself.

    `outcome` is what column `label` says of each row of `columns`, which are the table's, or a sample of the source
    that it is a piece of. The mask `rows` limits the check. Returns the warnings.
    """
    is_whole = len(table) == len(columns)
    if rows is not None:
        columns, outcome = columns.take(rows), outcome[rows]
    rarer = min(outcome.sum(), (~outcome).sum())
    if not rarer:
        return ()
    fields, too_few, messages = columns.fields, rarer < _LEAST_OF_EACH_OUTCOME, []
    for name, groups in zip(fields.names, _groups(columns, outcome), strict=True):
        counts = np.bincount(groups)
        positives = np.bincount(groups[outcome], minlength=len(counts))
        found, mistaken = _hit_rates(positives, counts - positives)
        suspect = not too_few and found - mistaken >= _SUSPECT_SEPARATION
        if (suspect or too_few) and name in fields.categorical + fields.numeric:
            relabelled = suspect and (found, mistaken) == (1, 0) and np.count_nonzero(counts) == 2
            if relabelled or (is_whole and _same_cells(table, name, label)):
                raise DataError(
                    f"column {name!r} of {table.name} is a copy of the label {label!r}: "
                    "its value tells the outcome of every row. Leave it out of the features."
                )
        if not suspect:
            continue
        messages.append(
            f"feature {name!r} nearly gives {label!r} away: by its value, or by being empty, it picks out "
            f"{found:.0%} of the rows with that outcome and {mistaken:.0%} of the rest. "
            "Leave it out unless it is known before the outcome."
        )
    warn(*messages)
    return tuple(messages)


def _same_cells(table: tables.Table, name: str, label: str) -> bool:
    try:
        return label in table and table.text(name).equals(table.text(label))
    except DataError:  # floats too large to be read as text
        return False


def _hit_rates(positives: np.ndarray, negatives: np.ndarray) -> tuple[float, float]:
    """True and false positive rates of guessing each row from the others in its group.

    Both outcomes weigh the same, so a rare one is no harder to give away. Groups of one row are pooled.
    """
    single = positives + negatives == 1
    positives, negatives = (np.append(side[~single], side[single].sum()) for side in (positives, negatives))
    odds = positives.sum() / negatives.sum()
    found = positives[positives - 1 > odds * negatives].sum() / positives.sum()
    mistaken = negatives[positives > odds * (negatives - 1)].sum() / negatives.sum()
    return float(found), float(mistaken)


def _groups(columns: Columns, outcome: np.ndarray) -> Iterator[np.ndarray]:
    """For each field, a small number a row that is shared by the rows with like values."""
    yield from (column.codes for column in columns.categories)
    yield from (_number_groups(column, outcome) for column in columns.numbers)
    yield from (_list_groups(column, outcome) for column in columns.lists)


def _number_groups(column: np.ndarray, outcome: np.ndarray) -> np.ndarray:
    """Cut at, and between, quantiles of each outcome's values. Empty cells sort after them all."""
    known = ~np.isnan(column)
    sides = [side for side in (column[known & outcome], column[known & ~outcome]) if len(side)]
    cuts = np.ravel([np.quantile(side, [0, 0.02, 0.1, 0.5, 0.9, 0.98, 1], method="nearest") for side in sides])
    return np.searchsorted(np.unique([*cuts, *np.nextafter(cuts, np.inf), np.inf]), column, "right")


def _list_groups(column: Lists, outcome: np.ndarray) -> np.ndarray:
    """Whether the list is empty, and whether it holds the item that says most about the outcome."""
    owners, items = column.owners(), column.items
    rates = [items.take(side[owners]).counts() / side.sum() for side in (outcome, ~outcome)]
    groups = np.zeros(len(outcome), np.int8)
    groups[owners[items.codes == np.abs(rates[0] - rates[1]).argmax()]] = 1
    groups[owners[(items.levels == EMPTY).to_numpy()[items.codes]]] = 2
    return groups
