"""Learning an encoder from training rows, which may come in pieces of which one at a time fits in memory."""

import itertools
from collections.abc import Iterable

import numpy as np

from jaxmta.errors import check_count
from jaxmta.features.columns import Columns
from jaxmta.features.encoder import Encoder
from jaxmta.features.scale import Bins, Scale
from jaxmta.features.vocabulary import Tally

_SAMPLED_ROWS = 2**18


def learn(
    columns: Columns | Iterable[Columns],
    *,
    min_count: int = 2,
    hash_buckets: int | None = None,
    bins: int = 16,
    max_items: int | None = None,
) -> Encoder:
    """Learn an encoder from training rows, or from pieces of them.

    Ids are counted exactly. Over several pieces, numbers are scaled and binned by a sample of 262,144 rows.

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
    pieces = iter([columns] if isinstance(columns, Columns) else columns)
    first = next(pieces)
    tallies, sample = [Tally(hash_buckets) for _ in (*first.categories, *first.lists)], _Sample()
    for piece in itertools.chain([first], pieces):
        coded = (*piece.categories, *(column.last(max_items).items for column in piece.lists))
        for tally, column in zip(tallies, coded, strict=True):
            tally.add(column)
        sample.add(piece.numbers)
    vocabularies = tuple(tally.vocabulary(min_count) for tally in tallies)
    return Encoder(
        first.fields,
        vocabularies[: len(first.categories)],
        tuple(map(Scale.learn, sample.columns)),
        tuple(Bins.learn(column, bins).out_of(sample.rows) for column in sample.columns),
        vocabularies[len(first.categories) :],
        max_items,
    )


class _Sample:
    """The numeric columns of one piece, or of the rows that drew the lowest lots among several."""

    def __init__(self) -> None:
        self.columns: tuple[np.ndarray, ...] = ()
        self.rows, self._lots, self._random = 0, np.zeros(0), np.random.default_rng(0)

    def add(self, columns: tuple[np.ndarray, ...]) -> None:
        if not columns:
            return
        self.rows += len(columns[0])
        self._lots = np.append(self._lots, self._random.random(len(columns[0])))
        if self.columns:
            kept = np.argpartition(self._lots, min(_SAMPLED_ROWS, len(self._lots) - 1))[:_SAMPLED_ROWS]
            columns = tuple(np.append(old, new)[kept] for old, new in zip(self.columns, columns, strict=True))
            self._lots = self._lots[kept]
        self.columns = columns
