"""Which journeys and which channels each bag holds."""

from typing import NamedTuple

import numpy as np
from scipy import special

_POOL = 1024
_EXACT_BITS = 6


class Draws(NamedTuple):
    """Bags, without a table of rows by bags. Bag b counts row r `scale[r] * pool[start[r] + b]` times."""

    pool: np.ndarray
    start: np.ndarray
    scale: np.ndarray
    columns: np.ndarray


def draw(
    counts: np.ndarray, channels: int, bags: int, row_fraction: float, chosen: int, rng: np.random.Generator
) -> Draws:
    """Let each bag keep each journey with chance `row_fraction`, and `chosen` of the channels.

    A row that stands for n journeys needs a binomial number for every bag. All rows of one n read theirs from
    one shuffled ring of the binomial's quantiles, each from its own random place. Within a bag the rows are
    then independent, and over the bags each journey is kept equally often. A fractional n, or one over
    64, borrows the ring of a slightly larger n and is scaled back, so that the rings stay few.
    """
    unit = 2.0 ** np.maximum(np.frexp(counts)[1] - _EXACT_BITS, 0)
    whole = np.ceil(counts / unit) * unit
    distinct, kind = np.unique(whole, return_inverse=True)
    ring = max(bags, _POOL)
    rings = rng.permuted([_quantiles(count, row_fraction, ring) for count in distinct], axis=1)
    start = kind * 2 * ring + rng.integers(ring, size=len(counts))
    return Draws(np.tile(rings, 2).ravel(), start, counts / whole, _balanced(channels, bags, chosen, rng))


def _quantiles(count: float, chance: float, size: int) -> np.ndarray:
    """Evenly spaced quantiles of a binomial distribution."""
    mean, reach = count * chance, 6 * np.sqrt(count * chance * (1 - chance)) + 6
    kept = np.arange(max(mean - reach, 0) // 1, min(mean + reach, count) + 1, reach // size + 1)
    at_most = special.betainc(count - kept[:-1], kept[:-1] + 1, 1 - chance)
    return kept[np.searchsorted(at_most, (np.arange(size) + 0.5) / size)]


def _balanced(channels: int, bags: int, chosen: int, rng: np.random.Generator) -> np.ndarray:
    """Each bag takes the channels used least so far, ties at random, so their uses differ by one at most."""
    rounds = -(-bags // channels)  # A round of as many bags as channels comes out even, so they run abreast.
    uses, columns = np.zeros((rounds, channels)), []
    for _ in range(min(bags, channels)):
        columns.append(np.argsort(uses + rng.random(uses.shape))[:, :chosen])
        uses[np.arange(rounds)[:, None], columns[-1]] += 1
    return np.stack(columns, axis=1).reshape(-1, chosen)[:bags].astype(np.int32)
