"""Shapley values of small games, one game for each set of channels. No table over all channels is made."""

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from jaxmta.attribution.hashing import scramble
from jaxmta.attribution.paths import Paths

Fold = Callable[[np.ufunc, np.ndarray], np.ndarray]
Worth = Callable[[Fold], np.ndarray]
"""A game. It is handed a function that adds or multiplies any number of each channel over every coalition."""


class Effort(NamedTuple):
    """Sets of up to `exact_size` are solved exactly, and larger ones from about this many `coalitions`."""

    exact_size: int
    coalitions: int

    def circles(self, size: int) -> int:
        return -(-self.coalitions // size**2)

    def cells(self, size: int) -> int:
        return 2**size if size <= self.exact_size else self.circles(size) * size * (size + 1)


FULL, ROUGH = Effort(12, 2**10), Effort(4, 1)


def shapley_values(sets: Paths, worth: Worth, seed: int, effort: Effort, batch: tuple[int, ...] = ()) -> np.ndarray:
    """Each member's mean gain over the orders of joining. `batch` is the shape of one worth.

    The orders that are sampled depend on the set and the seed alone, so a set has the same values in any company.
    """
    values = np.empty((len(sets.channel), *batch))
    for entries in sets.blocks(lambda size: effort.cells(size) * math.prod(batch)):
        members, size = sets.channel[entries], len(entries)
        exact = size <= effort.exact_size
        values[entries] = _exact(members, worth) if exact else _sampled(members, worth, effort.circles(size), seed)
    return values


def _exact(members: np.ndarray, worth: Worth) -> np.ndarray:
    """For sets of one size, as members by sets."""
    size = len(members)

    def fold(operation: np.ufunc, by_channel: np.ndarray) -> np.ndarray:
        """Coalitions by sets; bit i of a coalition's index says whether it holds member i."""
        own = by_channel[members]
        result = np.empty((2**size, *own.shape[1:]), own.dtype)
        result[0] = operation.identity
        for index in range(size):
            operation(result[: 2**index], own[index], out=result[2**index : 2 ** (index + 1)])
        return result

    # Sums over halves of the table, not a matrix product: BLAS's own threads would fight with ours.
    worths, (leaving, either) = worth(fold), _chances(size)
    values = np.repeat(-np.einsum("c,c...->...", leaving, worths)[None], size, axis=0)
    np.multiply(worths.T, either, out=worths.T)
    for index in reversed(range(size)):
        without, holding = worths[: 2**index], worths[2**index : 2 ** (index + 1)]
        values[index] += np.einsum("c...->...", holding)
        without += holding
    return values


@cache
def _chances(size: int) -> tuple[np.ndarray, np.ndarray]:
    """By coalition: the chance that a given outsider is next to join it; and that plus a member's of being last."""
    chance = np.array([1 / (size * math.comb(size - 1, count)) for count in range(size)] + [0])
    members = np.bitwise_count(np.arange(2**size)).astype(int)
    return chance[members], chance[members] + chance[members - 1]


def _sampled(members: np.ndarray, worth: Worth, circles: int, seed: int) -> np.ndarray:
    """Seat the members in random circles, and let them join round each, from every seat in both directions.

    Each member then joins equally often at every place in the order, which removes most of the error.
    """
    size, names = len(members), scramble(members)[:, None]
    lots = scramble(names.sum(axis=0) + scramble(seed + np.arange(circles))[:, None])
    seats = scramble(names + lots).argsort(axis=0)
    seated = np.take_along_axis(members[:, None], seats, axis=0)

    def fold(operation: np.ufunc, by_channel: np.ndarray) -> np.ndarray:
        """Over every arc: by its length, its first seat, the circle and the set."""
        twice = by_channel[np.concatenate([seated, seated])]
        arcs = np.empty((size + 1, size, *twice.shape[1:]), twice.dtype)
        arcs[0] = operation.identity
        for length in range(size):
            operation(arcs[length], twice[length : length + size], out=arcs[length + 1])
        return arcs

    arcs = worth(fold)
    length, seat = np.ogrid[1 : size + 1, :size]
    starting, ending = arcs[1:].sum(axis=0), arcs[length, (seat - length + 1) % size].sum(axis=0)
    gains = starting - np.roll(starting, -1, axis=0) + ending - np.roll(ending, 1, axis=0) + 2 * (arcs[-1] - arcs[0])
    return gains[seats.argsort(axis=0), *np.indices(seats.shape[1:])].mean(axis=1) / (2 * size)
