"""From impressions to what a fit works on: an encoder, and encoded rows to train, validate and calibrate on."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from jaxmta import features, progress, tables
from jaxmta.esmm.blocks import Blocks, join
from jaxmta.esmm.impressions import Impressions, Piece, pieces_like
from jaxmta.esmm.spool import Spool
from jaxmta.esmm.training import Batch

_MOST_HELD_OUT = 500_000
_CALIBRATION_ROWS = 32_768


@dataclasses.dataclass(frozen=True, eq=False)
class Dataset:
    """Training weights are scaled so that a click's is 1 on average, since the clicks hold the information.

    Attributes:
        unit: the log's own weight that counts as 1. The validation rows keep their own.
        sample: rows of the log, drawn in proportion to their weights.
        cut_lists: how many rows of the log have a list longer than `max_items`.
    """

    encoder: features.Encoder
    training: Blocks
    validation: Spool[Batch]
    is_held_out: bool
    unit: float
    sample: features.Encoded
    base_rates: tuple[float, float]
    cut_lists: int


def prepare(
    log: Impressions,
    validation: "tables.Source | Impressions | None",
    learn: Callable[[Iterable[features.Columns]], features.Encoder],
    seed: int,
) -> Dataset:
    """Go through the log twice: to learn an encoder from the training rows, then to encode."""
    given = Spool[Piece]()
    for piece in () if validation is None else pieces_like(validation, log.fields, log.labels):
        given.append(piece)
    encoder = learn(piece.columns.take(~held) for piece, held in _split(log, validation is None, seed, "Counting ids"))
    training, held_out, cut_lists = Blocks(), Spool[Batch](), 0
    unit, random, sample = log.totals[1:].sum() / log.summary.clicks, np.random.default_rng([seed, 1]), _Sample(log)
    for piece, held in _split(log, validation is None, seed, "Encoding"):
        batch = to_batch(encoder, piece)
        training.add(batch._replace(weight=(batch.weight / unit).astype(np.float32)), np.flatnonzero(~held), random)
        if held.any():
            held_out.append(batch.take(np.flatnonzero(held)))
        sample.add(batch, random)
        cut_lists += 0 if encoder.max_items is None else piece.columns.longer_than(encoder.max_items)
    for piece in given:
        held_out.append(to_batch(encoder, piece))
    drawn = join(sample.parts).features
    return Dataset(encoder, training, held_out, validation is None, float(unit), drawn, log.base_rates, cut_lists)


def to_batch(encoder: features.Encoder, piece: Piece) -> Batch:
    """The piece's arrays, with each row in one stretch of memory."""
    encoded = encoder.encode(piece.columns)
    indices, numbers = map(np.ascontiguousarray, encoded[:2])
    weight = np.ones(len(piece.click)) if piece.weight is None else piece.weight
    return Batch(
        encoded._replace(indices=indices, numbers=numbers), piece.click, piece.click & piece.conversion, weight
    )


def _split(log: Impressions, hold_out: bool, seed: int, task: str) -> Iterator[tuple[Piece, np.ndarray]]:
    """Each piece, and which of its rows are held out. Those have their fair share of clicks and of conversions."""
    random, seen = np.random.default_rng([seed, 0]), np.zeros(3, np.int64)
    stride = max(10, -(-len(log) // _MOST_HELD_OUT))
    with progress.bar(task, len(log), "row") as bar:
        for piece in log.pieces:
            stages, held = piece.stages(), np.zeros(len(piece.click), bool)
            for stage in range(3) if hold_out else ():
                rows = np.flatnonzero(stages == stage)
                due = len(range((stride // 2 - seen[stage]) % stride, len(rows), stride))
                held[random.choice(rows, due, replace=False)] = True
                seen[stage] += len(rows)
            yield piece, held
            bar.update(len(held))


class _Sample:
    """Rows at even steps through the log's summed weight, taken in a random order within each piece."""

    def __init__(self, log: Impressions) -> None:
        self.parts: list[Batch] = []
        self._step, self._position = log.totals.sum() / _CALIBRATION_ROWS, 0.5
        if log.labels.weight is None:
            self._step = max(self._step, 1.0)

    def add(self, batch: Batch, random: np.random.Generator) -> None:
        order = random.permutation(len(batch.weight))
        positions = self._position + np.append(0, np.cumsum(batch.weight[order] / self._step))
        self.parts.append(batch.take(order.repeat(np.diff(positions.astype(np.int64)))))
        self._position = positions[-1]
