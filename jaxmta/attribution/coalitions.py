"""Shapley values of small games, one game for each set of channels. No table over all channels is made."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

EXACT_SIZE = 12
_SAMPLED_COALITIONS = 2**10

Sums = Callable[[np.ndarray], np.ndarray]
Worth = Callable[[Sums], np.ndarray]
"""A game. It is handed a function that sums any number of each channel over every coalition to be valued."""


def coalition_count(size: int) -> int:
    """How many coalitions `shapley_values` asks the worth of, for a set of this size."""
    return 2**size if size <= EXACT_SIZE else _circles(size) * size * (size + 1)


def shapley_values(members: np.ndarray, worth: Worth, rng: np.random.Generator) -> np.ndarray:
    """Each member's mean gain over the orders of joining, for sets of one size (sets by members)."""
    return _exact(members, worth) if members.shape[1] <= EXACT_SIZE else _sampled(members, worth, rng)


def _exact(members: np.ndarray, worth: Worth) -> np.ndarray:
    size = members.shape[1]

    def sums(by_channel: np.ndarray) -> np.ndarray:
        """Coalitions by sets; bit i of a coalition's index says whether it holds member i."""
        result = np.zeros((2**size, len(members)), by_channel.dtype)
        for index, member in enumerate(members.T):
            np.add(result[: 2**index], by_channel[member], out=result[2**index : 2 ** (index + 1)])
        return result

    return np.einsum("cs,cm->sm", worth(sums), _kernel(size))


@cache
def _kernel(size: int) -> np.ndarray:
    """What each coalition's worth adds to each member's value."""
    holds = np.arange(2**size)[:, None] >> np.arange(size) & 1
    others = holds.sum(axis=1, keepdims=True) - holds
    chance = np.array([1 / (size * math.comb(size - 1, count)) for count in range(size)])
    return (2 * holds - 1) * chance[others]


def _circles(size: int) -> int:
    return -(-_SAMPLED_COALITIONS // size**2)


def _sampled(members: np.ndarray, worth: Worth, rng: np.random.Generator) -> np.ndarray:
    """Seat the members in random circles, and let them join round each, from every seat in both directions.

    Each member then joins equally often at every place in the order, which removes most of the error.
    """
    sets, size = members.shape
    seats = rng.random((sets, _circles(size), size)).argsort(axis=2)
    seated = np.take_along_axis(members[:, None], seats, axis=2)
    seat, length = np.ogrid[:size, : size + 1]

    def sums(by_channel: np.ndarray) -> np.ndarray:
        """Over every arc: sets by circles by its first seat by its length."""
        numbers = np.tile(by_channel[seated], 2)
        before = np.cumsum(numbers, axis=2) - numbers
        return before[..., seat + length] - before[..., seat]

    arcs = worth(sums)
    joins_at_end = np.diff(arcs)[..., (seat - length[:, :-1]) % size, length[:, :-1]]
    joins_at_front = arcs[..., 1:] - np.roll(arcs[..., :-1], -1, axis=2)
    by_seat = (joins_at_end + joins_at_front).mean(axis=3) / 2
    return np.take_along_axis(by_seat, seats.argsort(axis=2), axis=2).mean(axis=1)
