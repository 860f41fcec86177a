"""From impressions to what a fit works on: an encoder, and encoded rows to train, validate and calibrate on."""

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Iterator

import jax
import numpy as np

from jaxmta import features, processes, progress, tables
from jaxmta.errors import DataError
from jaxmta.esmm.blocks import Blocks, join
from jaxmta.esmm.impressions import Impressions, Maturity, Piece, pieces_like
from jaxmta.esmm.pooling import Pooled
from jaxmta.esmm.spool import Spool
from jaxmta.esmm.training import Batch

_MOST_HELD_OUT = 500_000
_CALIBRATION_ROWS = 32_768
_HIGHEST_CVR = 1 - 1e-6


@dataclasses.dataclass(frozen=True, eq=False)
class Dataset:
    """Training weights are scaled so that a click's is 1 on average, since the clicks hold the information.

    It is the same in every process, but for which of the training rows each one stores.

    Attributes:
        unit: the log's own weight that counts as 1. The validation rows keep their own.
        sample: rows of the log, drawn in proportion to their weights.
        base_rates: the log's CTR and CVR. In the second, a young click counts by its maturity.
        cut_lists: how many rows of the log have a list longer than `max_items`.
    """

    encoder: features.Encoder
    training: Blocks
    validation: Spool[Batch]
    is_held_out: bool
    unit: float
    sample: Batch
    base_rates: tuple[float, float]
    cut_lists: int


def prepare(
    pooled: Pooled,
    validation: "tables.Source | Impressions | None",
    learn: Callable[[Iterable[features.Columns]], features.Encoder],
    seed: int,
) -> Dataset:
    """Go through the log twice: to learn an encoder from the training rows, then to encode."""
    log, mesh, hold_out = pooled.log, pooled.mesh, validation is None
    given = processes.together(lambda: Spool(() if hold_out else pieces_like(validation, log.fields, log.labels)), mesh)
    encoder = learn(piece.columns.take(~held) for piece, held in _split(pooled, hold_out, seed, "Counting ids"))
    maturity = validation.maturity if isinstance(validation, Impressions) else None
    batches = None if hold_out else (to_batch(encoder, piece, maturity) for piece in given)
    own = processes.together(lambda: _Own(pooled, encoder, seed, batches), mesh)
    processes.check_own("impressions", jax.tree.leaves(own.first), mesh)
    own.training.pool(mesh)
    held_out = own.validation
    if processes.place(mesh)[1] > 1:
        held_out = Spool(itertools.chain.from_iterable(processes.gather(list(held_out), mesh)))
    sample = join(processes.total(own.sample.parts, mesh))
    cvr = min(log.totals[2] / processes.total(own.watched, mesh), _HIGHEST_CVR)
    rates = float(log.totals[1:].sum() / log.totals.sum()), float(cvr)
    return Dataset(
        encoder, own.training, held_out, hold_out, own.unit, sample, rates, processes.total(own.cut_lists, mesh)
    )


def to_batch(encoder: features.Encoder, piece: Piece, maturity: Maturity | None = None) -> Batch:
    """The piece's arrays, with each row in one stretch of memory."""
    encoded = encoder.encode(piece.columns)
    indices, numbers = map(np.ascontiguousarray, encoded[:2])
    weight = np.ones(len(piece.click)) if piece.weight is None else piece.weight
    batch = Batch(
        encoded._replace(indices=indices, numbers=numbers), piece.click, piece.click & piece.conversion, weight
    )
    if piece.age is None:
        return batch
    if maturity is None:
        raise DataError(
            "conversions of these impressions are still arriving, and ESMM alone would take young clicks for failures. "
            "Use combine.esmm_with_delay, or read older impressions with esmm.read."
        )
    return batch._replace(maturity=maturity(piece).astype(np.float32))


class _Own:
    """This process's rows, encoded. What is drawn for a piece depends on its place in the whole log alone.

    Attributes:
        watched: the clicks' summed weight, each times its maturity.
        first: the first piece, by which to tell that two processes have read the same file.
    """

    def __init__(self, pooled: Pooled, encoder: features.Encoder, seed: int, given: Iterable[Batch] | None) -> None:
        log = pooled.log
        self.unit = float(log.totals[1:].sum() / log.summary.clicks)
        self.training, self.sample, self.watched, self.cut_lists = Blocks(), _Sample(pooled), 0.0, 0
        self.validation = Spool(given or ())
        self.first: Batch | None = None
        for number, (piece, held) in enumerate(_split(pooled, given is None, seed, "Encoding"), pooled.before.pieces):
            self._add(to_batch(encoder, piece, log.maturity), held, np.random.default_rng([seed, 1, number]))
            self.cut_lists += 0 if encoder.max_items is None else piece.columns.longer_than(encoder.max_items)

    def _add(self, batch: Batch, held: np.ndarray, random: np.random.Generator) -> None:
        scaled = batch._replace(weight=(batch.weight / self.unit).astype(np.float32))
        self.training.add(scaled, np.flatnonzero(~held), random)
        if held.any():
            self.validation.append(batch.take(np.flatnonzero(held)))
        self.sample.add(batch, random)
        self.watched += float((batch.weight * batch.seen).sum(where=batch.click))
        self.first = self.first or batch


def _split(pooled: Pooled, hold_out: bool, seed: int, task: str) -> Iterator[tuple[Piece, np.ndarray]]:
    """Each piece, and which of its rows are held out. Those have their fair share of clicks and of conversions."""
    seen, stride = pooled.before.rows.copy(), max(10, -(-len(pooled.log) // _MOST_HELD_OUT))
    with progress.bar(task, pooled.own_rows, "row") as bar:
        for number, piece in enumerate(pooled.log.pieces, pooled.before.pieces):
            random = np.random.default_rng([seed, 0, number])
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

    def __init__(self, pooled: Pooled) -> None:
        self.parts: list[Batch] = []
        self._step = max(pooled.log.totals.sum() / _CALIBRATION_ROWS, float(pooled.log.labels.weight is None))
        self._position = 0.5 + pooled.before.weights.sum() / self._step

    def add(self, batch: Batch, random: np.random.Generator) -> None:
        order = random.permutation(len(batch.weight))
        positions = self._position + np.append(0, np.cumsum(batch.weight[order] / self._step))
        self.parts.append(batch.take(order.repeat(np.diff(positions.astype(np.int64)))))
        self._position = positions[-1]
