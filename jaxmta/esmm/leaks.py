"""Looking for features that give a label away, in a log of any number of pieces."""

import numpy as np

from jaxmta import features, tables

_ROWS_OF_EACH_KIND = 10_000


class Leaks:
    """Checks a log's only piece whole. Of several it checks a sample: one piece of a sorted log would mislead."""

    def __init__(self, click: str, conversion: str) -> None:
        self._labels, self._random, self._seen = (click, conversion), np.random.default_rng(0), np.zeros(2)
        self._first: tuple[tables.Table, features.Columns, np.ndarray, np.ndarray] | None = None
        self._parts: list[tuple[features.Columns, np.ndarray, np.ndarray, np.ndarray]] = []

    def add(self, table: tables.Table, columns: features.Columns, click: np.ndarray, conversion: np.ndarray) -> None:
        self._first = self._first or (table, columns, click, conversion)
        self._seen += np.bincount(click, minlength=2)
        lots = self._random.random(len(click))
        rows = self._drawn(click, lots)
        self._parts.append((columns.take(rows).compact(), click[rows], conversion[rows], lots[rows]))

    def check(self) -> tuple[str, ...]:
        """Refuse a copy of a label, and return the warnings."""
        assert self._first is not None
        table, columns, click, conversion = self._first
        if len(self._parts) > 1:
            parts, *arrays = zip(*self._parts, strict=True)
            click, conversion, lots = map(np.concatenate, arrays)
            rows = self._drawn(click, lots)
            columns, click, conversion = features.join(parts).take(rows), click[rows], conversion[rows]
        return (
            *features.check_leaks(table, columns, self._labels[0], click),
            *features.check_leaks(table, columns, self._labels[1], conversion, rows=click),
        )

    def _drawn(self, click: np.ndarray, lots: np.ndarray) -> np.ndarray:
        """The rows that belong in a fair sample of the clicked, and of the unclicked, rows seen so far."""
        return np.flatnonzero(lots * self._seen[click.astype(np.int8)] < _ROWS_OF_EACH_KIND)
