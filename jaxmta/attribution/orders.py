"""Choosing a Markov chain's order by how well it predicts journeys that it has not seen."""

import numpy as np
import polars as pl

from jaxmta.attribution.chain import runs
from jaxmta.attribution.journeys import Journeys, require
from jaxmta.attribution.paths import Paths
from jaxmta.attribution.rows import Weights, by_outcome
from jaxmta.errors import check_count
from jaxmta.numbering import number

_CLEAR_GAIN = 3.0  # in log likelihood: the held-out journeys are 20 times as likely


def markov_orders(journeys: Journeys, *, up_to: int = 4) -> pl.DataFrame:
    """For each `order`, the held-out `log_likelihood` of the journeys, and whether it is the one `chosen`.

    Each journey's touches and outcome are predicted by the chain of all the other journeys, so nothing is random.
    A state's counts are smoothed with one visit's worth of the order below. The lowest order within 3 of the
    best is chosen.
    """
    require(journeys, "markov_orders", order=True)
    check_count("up_to", up_to, most=20)
    symbols = len(journeys.channels) + 2
    paths, counts = _with_outcomes(journeys)
    weight, own = paths.spread(counts), paths.spread(np.minimum(counts, 1))

    def elsewhere(kind: np.ndarray) -> np.ndarray:
        """How often each touch's kind occurs in other journeys."""
        repeats = Paths(kind, paths.lengths).each(_repeats)
        return np.maximum(np.bincount(kind, weight).take(kind) - own * repeats, 0)

    chance, likelihoods = np.full(len(weight), 1 / symbols), []
    for _, steps in zip(range(min(up_to, paths.lengths.max(initial=2) - 1) + 1), runs(paths, symbols), strict=False):
        chance = (elsewhere(steps.run) + chance) / (elsewhere(steps.before) + 1)
        likelihoods.append(np.log(chance) @ weight)
    by_order = np.array(likelihoods[1:])
    orders, chosen = np.arange(len(by_order)), np.argmax(by_order >= by_order.max() - _CLEAR_GAIN)
    return pl.DataFrame({"order": orders + 1, "log_likelihood": by_order, "chosen": orders == chosen})


def _with_outcomes(journeys: Journeys) -> tuple[Paths, np.ndarray]:
    """Each path and outcome that occur, with the outcome as one more touch, and its number of journeys."""
    touched = journeys.paths.lengths > 0
    paths, converted, counts = by_outcome(journeys.paths, Weights(*(weight * touched for weight in journeys.weights)))
    ended = np.insert(paths.channel, paths.offsets[1:], len(journeys.channels) + converted)
    return Paths(ended, paths.lengths + 1), counts


def _repeats(lists: Paths) -> np.ndarray:
    """How often each entry occurs in its own list."""
    _, kind = number(lists.owners << 32 | lists.channel)
    return np.bincount(kind).take(kind)
