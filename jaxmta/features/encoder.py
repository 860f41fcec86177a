"""The encoder that a fit keeps, so that new rows get the arrays that the training rows got."""

import dataclasses
import functools
from typing import Any, Unpack

import numpy as np

from jaxmta import tables, threads
from jaxmta.errors import warn
from jaxmta.features.columns import Columns, Lists, read
from jaxmta.features.encoded import Encoded
from jaxmta.features.fields import Fields
from jaxmta.features.scale import Bins, Scale
from jaxmta.features.vocabulary import Vocabulary
from jaxmta.numbering import runs_from
from jaxmta.records import record

_ENOUGH_ROWS = 100


@record("features.Encoder")
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Encoder:
    """Call it on a file or frame that has the features' columns to get an `Encoded`, in the rows' order."""

    fields: Fields
    vocabularies: tuple[Vocabulary, ...]
    scales: tuple[Scale, ...]
    bins: tuple[Bins, ...]
    list_vocabularies: tuple[Vocabulary, ...]
    max_items: int | None

    def __repr__(self) -> str:
        return f"Encoder({self.size:,} rows for {list(self.names)})"

    @property
    def names(self) -> tuple[str, ...]:
        return self.fields.names

    @functools.cached_property
    def offsets(self) -> np.ndarray:
        """Field `f` owns the rows from `offsets[f]` up to `offsets[f + 1]`."""
        return np.cumsum([0, *map(len, self._counts_by_field())])

    @property
    def size(self) -> int:
        """The number of rows in the shared table."""
        return int(self.offsets[-1])

    @property
    def counts(self) -> np.ndarray:
        """How often the training data reached each row."""
        return np.concatenate([np.zeros(0, np.int64), *self._counts_by_field()])

    def __call__(self, source: tables.Source, **options: Unpack[tables.Options]) -> Encoded:
        table = tables.read(source, self.fields.columns, **options)
        return self.encode(read(table, self.fields))

    def encode(self, columns: Columns) -> Encoded:
        """The arrays of features that are already read."""
        fields: list[tuple[Any, Any]] = [*zip(self.vocabularies, columns.categories, strict=True)]
        fields += zip(self.bins, columns.numbers, strict=True)
        offsets, indices = self.offsets.tolist(), np.empty((len(fields), len(columns)), np.int32)

        def fill(field: int) -> None:
            coding, column = fields[field]
            indices[field] = coding.rows(column, offsets[field])

        threads.each(fill, range(len(fields)), "Encoding")
        numbers = [scale.numbers(c) for scale, c in zip(self.scales, columns.numbers, strict=True)]
        return Encoded(
            indices.T,
            np.array(numbers, np.float32).reshape(len(numbers), len(columns)).T,
            *self._lists([column.last(self.max_items) for column in columns.lists], offsets[len(fields) :]),
        )

    def check_seen(self, encoded: Encoded) -> None:
        """Warn of a categorical or list field in which no id is known, though most were in training."""
        self.warn_unseen(self.unseen(encoded), len(encoded.indices))

    def unseen(self, encoded: Encoded) -> set[str]:
        """The categorical and list fields in which no id is known, though most were in training."""
        categorical, lists = self.fields.categorical, self.fields.lists
        reached = list(encoded.indices.T[: len(categorical)])
        reached += [items[owners == field] for items, owners in encoded.list_items() for field in range(len(lists))]
        vocabularies = (*self.vocabularies[: len(categorical)], *self.list_vocabularies)
        return {
            name
            for name, vocabulary, rows in zip((*categorical, *lists), vocabularies, reached, strict=True)
            if (rows == self.offsets[self.names.index(name)]).all() and vocabulary.is_mostly_known
        }

    def warn_unseen(self, names: set[str], rows: int) -> None:
        """Warn of these fields, unless the rows are so few that chance explains it."""
        for name in sorted(names) if rows >= _ENOUGH_ROWS else ():
            warn(
                f"column {name!r} holds no value that the model has learnt, so it has no effect on these "
                f"{rows:,} predictions. Check that it is written as it was in training."
            )

    def _lists(self, lists: list[Lists], offsets: list[int]) -> tuple[np.ndarray, ...]:
        """The items and lengths of `Encoded`."""
        if not lists:
            return ()
        lengths = np.stack([column.lengths for column in lists], axis=1)
        starts = np.cumsum(lengths).reshape(lengths.shape) - lengths
        items = np.empty(lengths.sum(), np.int32)
        for vocabulary, column, start, offset in zip(self.list_vocabularies, lists, starts.T, offsets, strict=False):
            items[runs_from(start, column.lengths)] = vocabulary.rows(column.items, offset)
        return items, lengths.astype(np.int32)

    def _counts_by_field(self) -> list[np.ndarray]:
        parts: list[Vocabulary | Bins] = [*self.vocabularies, *self.bins, *self.list_vocabularies]
        return [part.counts for part in parts]
