"""Sharing big data's rows among runs of bags, so that each bag passes over a slice of them.

To first order a coefficient is a sum over the rows. So if each row is in one of k slices and counts k times there,
the mean over the bags is what it would be had every bag passed over every row. A row that moves a coefficient too far
for that, by its count or by a channel that is rare or hard to tell from another, is in every slice instead.
"""

import numpy as np

from jaxmta.attribution.bag_draws import Draws
from jaxmta.attribution.paths import Paths

_LEAST_SLICES = 4
_LEAST_ROWS, _LEAST_BAGS = 2**17, 60  # of a slice
_MOST_PULL = 0.02  # on a coefficient, by one row of a slice. The mean's bias is under half of this


def slices(
    rows: Paths, counts: np.ndarray, draws: Draws, variances: np.ndarray, rng: np.random.Generator
) -> list[tuple[np.ndarray, Draws]]:
    """Each slice's rows, and its bags. `variances` are those of one bag's intercept and coefficients."""
    choices = range(_LEAST_SLICES, min(len(rows) // _LEAST_ROWS, len(draws.columns) // _LEAST_BAGS) + 1)
    if not choices:
        return [(np.arange(len(rows)), draws)]
    widest = rows.each(lambda part: part.reduce(variances[1:][part.channel], np.maximum))
    room = _MOST_PULL / (counts * np.maximum(widest, variances[0]))
    count = max(choices, key=lambda count: np.count_nonzero(room >= count) * (1 - 1 / count))
    sliced, home = room >= count, rng.integers(count, size=len(rows), dtype=np.int16)
    if sliced.mean() < 1 / 2:
        return [(np.arange(len(rows)), draws)]

    def of(number: int, bags: np.ndarray) -> tuple[np.ndarray, Draws]:
        own = np.flatnonzero(~sliced | (home == number))
        scale = draws.scale[own] * np.where(sliced[own], count, 1)
        return own, Draws(draws.pool, draws.start[own] + bags[0], scale, draws.columns[bags])

    return [of(*each) for each in enumerate(np.array_split(np.arange(len(draws.columns)), count))]
