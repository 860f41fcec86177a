"""Features as arrays. Lists lie end to end, so a long one costs its own row alone."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from jaxmta.numbering import runs_from


class Encoded(NamedTuple):
    """Features as arrays. Every index is a row of one table, which all fields share.

    Attributes:
        indices: int32 `[rows, fields]`: the categorical fields, the crosses, then the numeric fields' bins.
        numbers: float32 `[rows, numeric fields]`, standardised.
        items: int32 `[items]`: the first row's lists, one after another, then the second row's, and so on.
            Whatever follows the last list is padding. None where there is no list field.
        lengths: int32 `[rows, list fields]`: how many items each list has. None likewise.
    """

    indices: np.ndarray
    numbers: np.ndarray
    items: Any = None
    lengths: Any = None

    def take(self, rows: np.ndarray) -> "Encoded":
        """The rows that an index array picks, on the host."""
        indices, numbers = self.indices.take(rows, axis=0), self.numbers.take(rows, axis=0)
        if self.items is None:
            return Encoded(indices, numbers)
        counts = self.item_counts()
        places = runs_from((np.cumsum(counts) - counts)[rows], counts[rows])
        return Encoded(indices, numbers, self.items[places], self.lengths.take(rows, axis=0))

    def cut(self, edges: Sequence[int] | np.ndarray) -> "list[Encoded]":
        """Views of the rows from each edge up to the next."""
        rows = list(map(slice, edges[:-1], edges[1:]))
        if self.items is None:
            return [Encoded(self.indices[part], self.numbers[part]) for part in rows]
        ends = np.append(0, np.cumsum(self.item_counts()))
        return [
            Encoded(self.indices[part], self.numbers[part], self.items[first:end], self.lengths[part])
            for part, first, end in zip(rows, ends[edges[:-1]], ends[edges[1:]], strict=True)
        ]

    def item_counts(self) -> np.ndarray:
        """How many items each row has, in all its lists."""
        return np.zeros(len(self.indices), np.int64) if self.items is None else self.lengths.sum(axis=1)

    def lookups(self) -> np.ndarray:
        """How many rows of the table each row reads."""
        return self.indices.shape[1] + self.item_counts()

    def list_items(self, first_field: int = 0) -> list[tuple[np.ndarray, np.ndarray]]:
        """The items without their padding, paired with each one's field; or no pair, where there is no list."""
        if self.items is None:
            return []
        owners = np.repeat(np.indices(self.lengths.shape)[1].ravel(), self.lengths.ravel())
        return [(self.items[: len(owners)], first_field + owners)]

    def list_means(self, size: int) -> sparse.csr_array:
        """The matrix that takes a table of `size` rows to the mean over each list, row by row."""
        lengths = self.lengths.ravel()
        shares = np.repeat(np.float32(1) / np.maximum(lengths, 1, dtype=np.float32), lengths)
        ends = np.append(0, np.cumsum(lengths))
        return sparse.csr_array((shares, self.items[: len(shares)], ends), shape=(len(lengths), size))
