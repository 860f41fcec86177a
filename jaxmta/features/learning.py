"""Learning an encoder from training rows, which may come in pieces of which one at a time fits in memory."""

import functools
import itertools
import zlib
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from jaxmta import processes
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
    mesh: processes.Mesh = None,
) -> Encoder:
    """Learn an encoder from training rows, or from pieces of them.

    Ids are counted exactly. Over several pieces, numbers are scaled and binned by a sample of 262,144 rows.

    Args:
        min_count: a value seen less often than this shares its field's first row with the unseen ones.
        hash_buckets: if given, each field's values are hashed into this many buckets, and are not kept.
        bins: the most quantile bins of a numeric field.
        max_items: if given, a longer list is cut to its last items.
        mesh: if it spans processes, each gives its own rows, and all get the encoder of all the rows.
    """
    check_count("min_count", min_count)
    check_count("bins", bins, most=10_000)
    if max_items is not None:
        check_count("max_items", max_items)
    if hash_buckets is not None:
        check_count("hash_buckets", hash_buckets, least=2, most=2**30)
    pieces = iter([columns] if isinstance(columns, Columns) else columns)
    first = next(pieces)
    tallies, samples = [Tally(hash_buckets) for _ in (*first.categories, *first.lists)], list[_Sample]()
    for piece in itertools.chain([first], pieces):
        coded = (*piece.categories, *(column.last(max_items).items for column in piece.lists))
        for tally, column in zip(tallies, coded, strict=True):
            tally.add(column)
        samples = [functools.reduce(_Sample.merge, [*samples, _Sample.of(piece.numbers)])]
    processes.check_same("the features or their options", (first.fields, min_count, hash_buckets, max_items), mesh)
    own = samples[0] if processes.place(mesh)[1] == 1 else samples[0].cut()
    sample = functools.reduce(_Sample.merge, processes.gather(own, mesh))
    vocabularies = tuple(processes.total(tally, mesh).vocabulary(min_count) for tally in tallies)
    return Encoder(
        first.fields,
        vocabularies[: len(first.categories)],
        tuple(map(Scale.learn, sample.columns)),
        tuple(Bins.learn(column, bins).out_of(sample.rows) for column in sample.columns),
        vocabularies[len(first.categories) :],
        max_items,
    )


class _Sample(NamedTuple):
    """The numeric columns of one piece, or of the rows that drew the lowest lots among several.

    A piece's lots follow from its own values, so it does not matter which process holds it.
    """

    columns: tuple[np.ndarray, ...]
    lots: np.ndarray
    rows: int

    @classmethod
    def of(cls, columns: tuple[np.ndarray, ...]) -> "_Sample":
        rows, seed = len(columns[0]) if columns else 0, [zlib.crc32(column.tobytes()) for column in columns]
        return cls(columns, np.random.default_rng(seed).random(rows), rows)

    def merge(self, other: "_Sample") -> "_Sample":
        columns = tuple(map(np.append, self.columns, other.columns))
        return _Sample(columns, np.append(self.lots, other.lots), self.rows + other.rows).cut()

    def cut(self) -> "_Sample":
        if len(self.lots) <= _SAMPLED_ROWS:
            return self
        kept = np.argpartition(self.lots, _SAMPLED_ROWS)[:_SAMPLED_ROWS]
        return _Sample(tuple(column[kept] for column in self.columns), self.lots[kept], self.rows)
