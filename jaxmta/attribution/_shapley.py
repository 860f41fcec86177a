"""Shapley attribution: each conversion is shared by its channels' Shapley values in a game among them."""

import dataclasses
from typing import Literal

import numpy as np

from jaxmta.attribution import coalitions, regression
from jaxmta.attribution.credit import Credit, credited
from jaxmta.attribution.hashing import Index, scramble
from jaxmta.attribution.journeys import Journeys, require
from jaxmta.attribution.paths import Paths
from jaxmta.attribution.resampling import Resamples, Resampling
from jaxmta.attribution.rows import Weights
from jaxmta.attribution.splitting import AmongChannels, ChannelScores, Scores, Sets, hand_out_fixed, split
from jaxmta.errors import check_choice
from jaxmta.keys import Key, generator
from jaxmta.records import record

PRIOR_JOURNEYS = 20.0


@record("attribution.RateGame")
@dataclasses.dataclass(frozen=True, eq=False)
class RateGame:
    """A set of channels is worth its conversion rate, shrunk towards a logistic regression's prediction.

    Attributes:
        solution: the regression's intercept, then its coefficients.
        index: the sets that occur, by the sum of their channels' hashes.
        surplus: what each is worth beyond the prediction. It and `solution` may have a further axis, for resamples.
        seed: of the orders that are sampled for large sets.
    """

    solution: np.ndarray
    index: Index
    surplus: np.ndarray
    seed: int

    def worth(self, fold: coalitions.Fold) -> np.ndarray:
        """The worth of whichever sets `fold` runs over."""
        odds_against = np.exp(-self.solution)
        with np.errstate(over="ignore"):
            worth = fold(np.multiply, odds_against[1:])
        worth += 1 / odds_against[0]
        np.divide(1 / odds_against[0], worth, out=worth)
        found, rows = self.index.find(fold(np.add, scramble(np.arange(len(self.solution) - 1))))
        worth.reshape(-1, *self.solution.shape[1:])[found] += self.surplus[rows]
        return worth

    def scores(self, sets: Paths, effort: coalitions.Effort = coalitions.FULL) -> np.ndarray:
        return coalitions.shapley_values(sets, self.worth, self.seed, effort, self.solution.shape[1:])

    def probability(self, paths: Paths) -> np.ndarray:
        sets = paths.members()
        return self.worth(lambda operation, by_channel: sets.reduce(by_channel[sets.channel], operation))


def shapley(journeys: Journeys, *, game: Literal["rate", "count"] = "rate", resamples: int = 0, key: Key = 0) -> Credit:
    """Share each conversion among its own channels in proportion to their Shapley values, floored at 0.

    Args:
        journeys: from `read_events`, `read_paths` or `read_users`.
        game: what a set of channels is worth. `"rate"`: the conversion rate of journeys with exactly those
            channels, which needs journeys that did not convert. `"count"`: the conversions of journeys with
            no other channel (Zhao et al. 2018), which comes to an even split among a journey's channels.
        resamples: how many resamples give the table's 90% intervals; 200 is usual.
        key: seeds them, and the orders that are sampled for journeys of more than 12 channels. Others are exact.
    """
    check_choice("game", game, ("rate", "count"))
    resampling = Resampling(resamples, key)
    if game == "count":
        return _by_count(journeys, resampling)
    require(journeys, "shapley with game='rate'", nulls=True, channels=regression.MAX_CHANNELS)
    return _by_rate(journeys, resampling, int(generator(key).integers(2**62)))


def _by_count(journeys: Journeys, resampling: Resampling) -> Credit:
    require(journeys, "shapley")
    sets, even = Sets(journeys), ChannelScores(np.ones(len(journeys.channels)))
    scores = even.scores(sets.converting)

    def refit(by_path: Resamples) -> np.ndarray:
        resamples = sets.merge(by_path).take(sets.converts)
        return hand_out_fixed(sets.converting, split(sets.converting, scores), resamples, sets.channels)

    fields = credited("shapley", journeys, sets.hand_out(scores), resampling.run(journeys, refit))
    return Credit(**fields, splitter=AmongChannels(journeys.channels, even))


def _by_rate(journeys: Journeys, resampling: Resampling, seed: int) -> Credit:
    sets = Sets(journeys)
    overall = regression.Regression(sets.all.matrix(sets.channels), regression.informative(sets.all, sets.weights))
    index = Index.of(sets.all.reduce(scramble(np.arange(sets.channels))[sets.all.channel]))

    def game_of(solution: np.ndarray, weights: Weights) -> RateGame:
        expected = weights.journeys * regression.sigmoid(overall.design @ solution)
        surplus = (weights.conversions - expected) / (weights.journeys + PRIOR_JOURNEYS)
        surplus[sets.all.lengths == 0] = 0
        return RateGame(solution, index, surplus, seed)

    game = game_of(overall.solve(), sets.weights)
    values = sets.converting.by_entry(game.scores, "Shapley")

    def refit(by_path: Resamples) -> np.ndarray:
        """Values are linear in the game, so only their change need be found, and a few orders do for that."""
        resamples = sets.merge(by_path)
        solutions = game.solution[:, None] + overall.shifts(game.solution, resamples)
        correction = values - sets.converting.by_entry(lambda part: game.scores(part, coalitions.ROUGH))

        def scores(block: slice) -> Scores:
            games = game_of(solutions[:, block], resamples.outcomes(block))
            return lambda part, entries: games.scores(part, coalitions.ROUGH) + correction[entries, None]

        return sets.hand_out_refitted(scores, resamples, cells=5 * len(sets.all))

    fields = credited("shapley", journeys, sets.hand_out(values), resampling.run(journeys, refit), *overall.doubts())
    return Credit(**fields, splitter=AmongChannels(journeys.channels, game), model=game)
