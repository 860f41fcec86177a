"""Resampling journeys, for every method. A resample is the same paths with other weights.

Each resample counts each journey twice or not at all, which varies any total as much as the bootstrap does.
The weights are never held as journeys by resamples. They are the observed ones plus `loadings.T @ noise`: a
journey follows one of a few thousand coins, or its opposite, at random. Journeys that share a coin are then
uncorrelated on average, and a sum over journeys costs one pass for all the resamples together.
"""

import dataclasses
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np

from jaxmta import processes, threads
from jaxmta.attribution.journeys import Journeys
from jaxmta.attribution.paths import Paths, is_everything
from jaxmta.attribution.rows import Weights
from jaxmta.errors import DataError, check_count
from jaxmta.keys import Key, generator
from jaxmta.numbering import CACHED_CELLS, number
from jaxmta.processes import Mesh

if TYPE_CHECKING:
    from scipy import sparse

Matrix: TypeAlias = "sparse.csr_array | np.ndarray"

MIN_RESAMPLES, MAX_RESAMPLES = 20, 10_000
_COINS = 2048
_CROWD = 16  # more journeys of one kind than this follow one normal draw, not a coin each
_BLOCK_CELLS = 2**25


@dataclasses.dataclass(frozen=True)
class Resampled:
    """A number for each row, in every resample.

    Attributes:
        observed: its value in the data.
        loadings: coins by rows.
        noise: coins by resamples, of mean 0 and variance 1.
    """

    observed: np.ndarray
    loadings: Matrix
    noise: np.ndarray

    def __add__(self, other: "Resampled") -> "Resampled":
        return Resampled(self.observed + other.observed, self.loadings + other.loadings, self.noise)

    def __matmul__(self, matrix: Matrix) -> "Resampled":
        from scipy import sparse

        loadings = self.loadings
        if not sparse.issparse(matrix) or not sparse.issparse(loadings) or loadings.size < CACHED_CELLS:
            return Resampled(self.observed @ matrix, loadings @ matrix, self.noise)
        coins = np.array_split(np.arange(len(self.noise)), 8)
        parts = threads.each(lambda own: loadings[own] @ matrix, coins, "Resampling")
        return Resampled(self.observed @ matrix, sparse.vstack(parts, "csr"), self.noise)

    def take(self, rows: np.ndarray) -> "Resampled":
        if is_everything(rows, len(self.observed)):
            return self
        return Resampled(self.observed[rows], self.loadings[:, rows], self.noise)

    def merge(self, group: np.ndarray, groups: int) -> "Resampled":
        return self @ Paths.single(group).matrix(groups)

    def scale(self, factors: np.ndarray) -> "Resampled":
        return self @ Paths.single(np.arange(len(factors))).matrix(len(factors), factors)

    @property
    def count(self) -> int:
        return self.noise.shape[1]

    def blocks(self, cells: int) -> list[slice]:
        """Runs of resamples that fit in memory together, if each takes this many numbers."""
        width = max(_BLOCK_CELLS // max(cells, 1), 1)
        return [slice(first, first + width) for first in range(0, self.count, width)]

    def total(self) -> np.ndarray:
        """1 by resamples: the sum over the rows."""
        return Resampled(self.observed.sum(keepdims=True), self.loadings.sum(axis=1)[:, None], self.noise).amounts()

    def changes(self, resamples: slice = slice(None)) -> np.ndarray:
        """Rows by resamples: how far each is from what was observed."""
        noise = self.noise[:, resamples]
        parts = np.array_split(noise, 1 + min(self.loadings.size // CACHED_CELLS, noise.shape[1] // 64), axis=1)
        return np.hstack(threads.each(lambda part: self.loadings.T @ part, parts, "Resampling"))

    def amounts(self, resamples: slice = slice(None)) -> np.ndarray:
        """Rows by resamples, for an amount that is never negative. What rounding leaves of nothing is 0."""
        amounts = self.changes(resamples) + self.observed[:, None]
        amounts *= amounts > 1e-12 * self.observed[:, None]
        return amounts


class Resamples(NamedTuple):
    """`Weights` in every resample."""

    conversions: Resampled
    nulls: Resampled
    value: Resampled

    @property
    def journeys(self) -> Resampled:
        return self.conversions + self.nulls

    def take(self, rows: np.ndarray) -> "Resamples":
        return Resamples(*(weight.take(rows) for weight in self))

    def merge(self, group: np.ndarray, groups: int) -> "Resamples":
        return Resamples(*(weight.merge(group, groups) for weight in self))

    def weights(self, resamples: slice = slice(None)) -> Weights:
        """Each as rows by resamples."""
        return Weights(*(weight.amounts(resamples) for weight in self))


Refit: TypeAlias = Callable[[Resamples], np.ndarray]
"""A method as a function of the weights: it gives conversions and value, by channel and resample."""


class Resampling:
    """A method's `resamples`, `key` and `mesh`. Of the resamples, this process works out its `own`."""

    def __init__(self, resamples: int, key: Key, mesh: Mesh = None) -> None:
        if resamples != 0:
            check_count("resamples", resamples, MIN_RESAMPLES, MAX_RESAMPLES)
        self.count, (self.rng,) = int(resamples), generator(key).spawn(1)
        processes.check_same("resamples or key", (self.count, self.rng.bit_generator.state["state"]), mesh)
        if 0 < self.count < (count := processes.place(mesh)[1]):
            raise DataError(f"resamples={self.count} cannot be shared by {count} processes. Raise it.")
        self.mesh, self.own = mesh, np.array(processes.own(range(self.count), mesh), int)

    def run(self, journeys: Journeys, refit: Refit, *, by_row: bool = False) -> np.ndarray | None:
        """What `refit` gives, then `(no touch)` as one more channel, each scaled to the journeys observed.

        It is handed the weights of the distinct paths, or `by_row` those of the rows.
        """
        if not self.count:
            return None
        place = np.arange(len(journeys.row_path)) if by_row else journeys.row_path
        untouched = (journeys.paths.lengths == 0)[journeys.row_path if by_row else slice(None)]
        resamples = draw(journeys.row_weights, place, len(untouched), self.count, self.rng)
        noise = resamples.value.noise.take(self.own, axis=1)
        resamples = Resamples(*(dataclasses.replace(weight, noise=noise) for weight in resamples))
        rest = resamples.take(np.flatnonzero(untouched))
        totals = np.concatenate([refit(resamples), [rest.conversions.total(), rest.value.total()]], axis=1)
        (size,) = resamples.conversions.total() + resamples.nulls.total()
        scaled = totals[..., size > 0] * (journeys.weights.journeys.sum() / size[size > 0])
        return np.concatenate(processes.gather(scaled, self.mesh), axis=-1)


def draw(rows: Weights, place: np.ndarray, places: int, count: int, rng: np.random.Generator) -> Resamples:
    """Resamples of the weights of each place, to which these rows add.

    Journeys of one place, outcome and value are drawn together, so it does not matter how they lie in rows.
    """
    from scipy import sparse

    sold = rows.take(converting := np.flatnonzero(rows.conversions))
    partly = np.where(sold.conversions < 1, -1.0, 1.0)  # apart from whole sales, whose spread they would dilute
    price = np.copysign(sold.value / sold.conversions, partly).astype(np.float32).view(np.uint32)
    example, kind = number(place[converting].astype(np.int64) << 32 | price)
    sold, observed = sold.merge(kind, len(example)), rows.merge(place, places)
    kind, coin, loading, noise = _loadings(np.concatenate([sold.conversions, observed.nulls]), count, rng)
    owner = np.concatenate([place[converting[example]], np.arange(places)]).astype(np.int32)[kind]
    sales, others = slice(kind.searchsorted(len(example))), slice(kind.searchsorted(len(example)), None)

    def resampled(weight: np.ndarray, own: slice, scale: np.ndarray | float = 1.0) -> Resampled:
        loadings = sparse.csr_array((loading[own] * scale, (coin[own], owner[own])), (len(noise), places))
        return Resampled(weight, loadings, noise)

    return Resamples(
        resampled(observed.conversions, sales),
        resampled(observed.nulls, others),
        resampled(observed.value, sales, (sold.value / sold.conversions)[kind[sales]]),
    )


def _loadings(journeys: np.ndarray, count: int, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """For each entry of the loadings, its kind of journey, its coin and its size; and the coins' noise.

    A fractional number of journeys is the next whole number of slightly lighter ones.
    """
    whole = np.maximum(np.ceil(journeys - 1e-9), journeys > 0)
    crowded = whole > _CROWD
    kind = np.repeat(np.arange(len(journeys)), np.where(crowded, 1, whole).astype(np.int64))
    size = (journeys / np.where(crowded, np.sqrt(whole), np.maximum(whole, 1)))[kind]
    size *= rng.integers(2, size=len(kind), dtype=np.int8) * 2 - 1
    normal = np.flatnonzero(crowded[kind])
    coins, normals = min(len(kind), _COINS), min(len(normal), _COINS)
    coin = np.arange(len(kind), dtype=np.int32) % coins
    coin[normal] = coins + np.arange(len(normal)) % _COINS
    limit = np.sqrt(_CROWD)  # so that no weight is negative
    noise = [2.0 * rng.integers(2, size=(coins, count)) - 1, rng.standard_normal((normals, count)).clip(-limit, limit)]
    return kind, coin, size, np.concatenate(noise)
