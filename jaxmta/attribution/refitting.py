"""Credit in every resample, for a method whose scores are themselves fitted to the weights.

Credit moves because the conversions do, which is one sparse product, and because their shares do, which means
scoring sets again in each resample. On big data that second part is estimated from a sample of the sets.
"""

from collections.abc import Callable

import numpy as np

from jaxmta import progress
from jaxmta.attribution.resampling import Resamples
from jaxmta.attribution.splitting import Scores, Sets, hand_out, hand_out_fixed, split

_SETS_A_CHANNEL = 250
_LEAST_CHANCE = 1 / 32


class Refitting:
    """Resamples of some sets' journeys, given the scores that the converting sets have in the data.

    Attributes:
        resamples: the weights of all the sets.
        sample: the converting sets to score again.
        scores: their scores in the data.
    """

    def __init__(self, sets: Sets, scores: np.ndarray, by_path: Resamples, rng: np.random.Generator) -> None:
        self.resamples, self._channels = sets.merge(by_path), sets.channels
        sold, chance = self.resamples.take(sets.converts), _chances(sets)
        drawn = np.flatnonzero(rng.random(len(chance)) < chance)
        self.sample, self.scores = sets.converting.take(drawn), scores[sets.converting.entries(drawn)]
        self._sold = Resamples(*(weight.take(drawn).scale(1 / chance[drawn]) for weight in sold))
        self._rest = hand_out_fixed(sets.converting, split(sets.converting, scores), sold, sets.channels)
        self._rest -= hand_out_fixed(self.sample, split(self.sample, self.scores), self._sold, sets.channels)

    def hand_out(self, scores: Callable[[slice], Scores], cells: int = 0) -> np.ndarray:
        """Conversions and value by channel and resample, given the sample's scores for any run of resamples.

        Each resample's model takes `cells` numbers.
        """
        blocks, totals = self._sold.value.blocks(3 * len(self.sample) + cells), []
        with progress.bar("Resampling", len(blocks), "block") as bar:
            for block in blocks:
                totals.append(hand_out(self.sample, scores(block), self._sold.weights(block), self._channels))
                bar.update()
        return self._rest + np.concatenate(totals, axis=-1)


def _chances(sets: Sets) -> np.ndarray:
    """Each converting set's chance of being drawn: by its weight, and enough for the rarest of its channels."""
    lists, (conversions, _, value) = sets.converting, sets.weights.take(sets.converts)
    weight = np.maximum(conversions, value * conversions.sum() / (value.sum() or 1))
    reach = lists.totals(conversions, sets.channels)
    needed = lists.reduce(_SETS_A_CHANNEL / reach[lists.channel], np.maximum)
    return np.minimum(np.maximum(weight * needed, np.maximum(weight, 1) * _LEAST_CHANCE), 1)
