"""Which columns are features, and of what kind."""

import dataclasses
from collections.abc import Iterable, Sequence

from jaxmta import tables
from jaxmta.errors import DataError
from jaxmta.records import record

Names = str | Sequence[str]


@record("features.Fields")
@dataclasses.dataclass(frozen=True)
class Fields:
    """Column names by kind. A cross is one categorical field made of several columns."""

    categorical: tuple[str, ...] = ()
    crosses: tuple[tuple[str, ...], ...] = ()
    numeric: tuple[str, ...] = ()
    lists: tuple[str, ...] = ()
    separator: str = "|"

    @property
    def columns(self) -> tuple[str, ...]:
        """Every column that a table must have, once."""
        crossed = [name for cross in self.crosses for name in cross]
        return tuple(dict.fromkeys([*self.categorical, *crossed, *self.numeric, *self.lists]))

    @property
    def names(self) -> tuple[str, ...]:
        """One name a field, in the order in which they are encoded."""
        return (*self.categorical, *map(" x ".join, self.crosses), *self.numeric, *self.lists)


def declare(
    *,
    categorical: Names = (),
    crosses: Sequence[Sequence[str]] = (),
    numeric: Names = (),
    lists: Names = (),
    separator: str = "|",
    labels: Iterable[str] = (),
) -> Fields:
    """Check a reader's feature options. `labels` are the columns that hold the outcome."""
    fields = Fields(
        tables.names(categorical, "categorical"),
        _crosses(crosses),
        tables.names(numeric, "numeric"),
        tables.names(lists, "lists"),
        separator,
    )
    seen: set[str] = set()
    for name in (*fields.categorical, *fields.numeric, *fields.lists):
        if _plain(name) in seen:
            raise DataError(f"column {name!r} is given as two kinds of feature. Keep one of them.")
        seen.add(_plain(name))
    outcomes = set(map(_plain, labels))
    for name in fields.columns:
        if _plain(name) in outcomes:
            raise DataError(f"column {name!r} is the label, so it cannot be a feature too. Leave it out.")
    return fields


def _crosses(crosses: Sequence[Sequence[str]]) -> tuple[tuple[str, ...], ...]:
    if not isinstance(crosses, list | tuple) or not all(
        isinstance(cross, list | tuple) and len(cross) > 1 for cross in crosses
    ):
        raise DataError(
            f"crosses={crosses!r} must be a list of groups of two or more columns. "
            "Write it as crosses=[('campaign', 'device')]."
        )
    named = tuple(tables.names(cross, "crosses") for cross in crosses)
    if len({frozenset(map(_plain, cross)) for cross in named}) < len(named):
        raise DataError(f"crosses={crosses!r} gives the same cross twice. Keep one of them.")
    return named


def _plain(name: str) -> str:
    return str(name).strip().casefold()
