"""The encoder that a fit keeps, so that new rows get the arrays that the training rows got."""

import dataclasses
from typing import NamedTuple, Unpack

import numpy as np

from jaxmta import tables
from jaxmta.errors import DataError, check_count, warn
from jaxmta.features.columns import Columns, Lists, read
from jaxmta.features.fields import Fields
from jaxmta.features.scale import Bins, Scale
from jaxmta.features.vocabulary import Vocabulary
from jaxmta.records import record

_MOST_PADDED_ITEMS = 2**29  # with their shares, 4 GiB
_ENOUGH_ROWS = 100


class Encoded(NamedTuple):
    """Features as arrays. Every index is a row of one table, which all fields share.

    Attributes:
        indices: int32 `[rows, fields]`: the categorical fields, the crosses, then the numeric fields' bins.
        numbers: float32 `[rows, numeric fields]`, standardised.
        items: for each list field, int32 `[rows, width]`.
        shares: for each list field, float32 `[rows, width]`: 1 / length on the items and 0 on the padding.
    """

    indices: np.ndarray
    numbers: np.ndarray
    items: tuple[np.ndarray, ...] = ()
    shares: tuple[np.ndarray, ...] = ()


@record("features.Encoder")
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Encoder:
    """Call it on a file or frame that has the features' columns to get an `Encoded`, in the rows' order."""

    fields: Fields
    vocabularies: tuple[Vocabulary, ...]
    scales: tuple[Scale, ...]
    bins: tuple[Bins, ...]
    list_vocabularies: tuple[Vocabulary, ...]
    widths: tuple[int, ...]
    max_items: int | None

    def __repr__(self) -> str:
        return f"Encoder({self.size:,} rows for {list(self.names)})"

    @property
    def names(self) -> tuple[str, ...]:
        return self.fields.names

    @property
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
        offsets = iter(self.offsets.tolist())
        rows = [v.rows(c, next(offsets)) for v, c in zip(self.vocabularies, columns.categories, strict=True)]
        rows += [b.rows(c, next(offsets)) for b, c in zip(self.bins, columns.numbers, strict=True)]
        numbers = [scale.numbers(c) for scale, c in zip(self.scales, columns.numbers, strict=True)]
        kept = [_last(column, self.max_items) for column in columns.lists]
        lists = [
            _padded(column, vocabulary, next(offsets), width)
            for vocabulary, column, width in zip(self.list_vocabularies, kept, self._padded_widths(kept), strict=True)
        ]
        return Encoded(
            np.array(rows, np.int32).reshape(len(rows), len(columns)).T,
            np.array(numbers, np.float32).reshape(len(numbers), len(columns)).T,
            tuple(items for items, _ in lists),
            tuple(shares for _, shares in lists),
        )

    def check_seen(self, encoded: Encoded) -> None:
        """Warn of a categorical or list field in which no id is known, though most were in training."""
        if len(encoded.indices) < _ENOUGH_ROWS:
            return
        offsets = self.offsets[:-1]
        list_offsets = offsets[len(offsets) - len(self.fields.lists) :]
        parts = [
            *zip(self.fields.categorical, self.vocabularies, encoded.indices.T, offsets, strict=False),
            *zip(self.fields.lists, self.list_vocabularies, encoded.items, list_offsets, strict=True),
        ]
        for name, vocabulary, rows, offset in parts:
            if 2 * vocabulary.counts[0] < vocabulary.counts.sum() and (rows == offset).all():
                warn(
                    f"column {name!r} holds no value that the model has learnt, so it has no effect on these "
                    f"{len(rows):,} predictions. Check that it is written as it was in training."
                )

    def _padded_widths(self, lists: list[Lists]) -> list[int]:
        """As wide as in training, unless a list here is longer."""
        widths = [int(c.lengths.max(initial=width)) for c, width in zip(lists, self.widths, strict=True)]
        if lists and (rows := len(lists[0].lengths)) * sum(widths) > _MOST_PADDED_ITEMS:
            raise DataError(
                f"column {self.fields.lists[np.argmax(widths)]!r} has lists of up to {max(widths):,} items, "
                f"and {rows:,} rows padded to that would take over 4 GiB. Give fewer rows at a time, or fit "
                "with max_items, such as max_items=64, to keep only each list's last items."
            )
        return widths

    def _counts_by_field(self) -> list[np.ndarray]:
        parts: list[Vocabulary | Bins] = [*self.vocabularies, *self.bins, *self.list_vocabularies]
        return [part.counts for part in parts]


def learn(
    columns: Columns,
    *,
    min_count: int = 2,
    hash_buckets: int | None = None,
    bins: int = 16,
    max_items: int | None = None,
) -> Encoder:
    """Learn an encoder from training rows.

    Args:
        min_count: a value seen less often than this shares its field's first row with the unseen ones.
        hash_buckets: if given, each field's values are hashed into this many buckets, and are not kept.
        bins: the most quantile bins of a numeric field.
        max_items: if given, a longer list is cut to its last items.
    """
    check_count("min_count", min_count)
    check_count("bins", bins, most=10_000)
    if max_items is not None:
        check_count("max_items", max_items)
    if hash_buckets is not None:
        check_count("hash_buckets", hash_buckets, least=2, most=2**30)
    lists = [_last(column, max_items) for column in columns.lists]
    return Encoder(
        columns.fields,
        tuple(Vocabulary.learn(column, min_count, hash_buckets) for column in columns.categories),
        tuple(map(Scale.learn, columns.numbers)),
        tuple(Bins.learn(column, bins) for column in columns.numbers),
        tuple(Vocabulary.learn(column.items, min_count, hash_buckets) for column in lists),
        tuple(int(column.lengths.max(initial=1)) for column in lists),
        max_items,
    )


def _last(column: Lists, max_items: int | None) -> Lists:
    return column if max_items is None else column.take(np.arange(len(column.lengths)), last=max_items)


def _padded(column: Lists, vocabulary: Vocabulary, offset: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Items and their shares, as `[rows, width]`."""
    lengths = column.lengths[:, None]
    filled = np.arange(width) < lengths
    items = np.full(filled.shape, offset, np.int32)
    items[filled] = vocabulary.rows(column.items, offset)
    return items, filled / lengths.astype(np.float32)
