"""Shapley attribution: each conversion is shared by its channels' Shapley values in a game among them."""

import dataclasses
from typing import Literal

import numpy as np

from jaxmta.attribution import coalitions, regression
from jaxmta.attribution.credit import Credit, credited
from jaxmta.attribution.hashing import Index, scramble
from jaxmta.attribution.journeys import Journeys, require
from jaxmta.attribution.paths import Paths
from jaxmta.attribution.pooling import pooled
from jaxmta.attribution.refitting import Refitting
from jaxmta.attribution.resampling import Resamples, Resampling
from jaxmta.attribution.rows import Weights
from jaxmta.attribution.splitting import AmongChannels, ChannelScores, Scores, Sets, hand_out_fixed, split
from jaxmta.errors import check_choice
from jaxmta.keys import Key, generator
from jaxmta.processes import Mesh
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
        found, rows = self.index.find(fold(np.add, _names(len(self.solution) - 1)))
        worth.reshape(-1, *self.solution.shape[1:])[found] += self.surplus[rows]
        return worth

    def scores(self, sets: Paths, effort: coalitions.Effort = coalitions.FULL) -> np.ndarray:
        return coalitions.shapley_values(sets, self.worth, self.seed, effort, self.solution.shape[1:])

    def met_in(self, sets: Paths) -> np.ndarray:
        """The sets that occur and whose worth the rough values of these depend on."""
        met = np.zeros(len(self.surplus), bool)

        def note(fold: coalitions.Fold) -> np.ndarray:
            hashes = fold(np.add, _names(len(self.solution) - 1))
            met[self.index.find(hashes)[1]] = True
            return np.zeros(hashes.shape)

        sets.each(lambda part: coalitions.shapley_values(part, note, self.seed, coalitions.ROUGH))
        return np.flatnonzero(met)

    def probability(self, paths: Paths) -> np.ndarray:
        sets = paths.members()
        return self.worth(lambda operation, by_channel: sets.reduce(by_channel[sets.channel], operation))


def shapley(
    journeys: Journeys, *, game: Literal["rate", "count"] = "rate", resamples: int = 0, key: Key = 0, mesh: Mesh = None
) -> Credit:
    """Share each conversion among its own channels in proportion to their Shapley values, floored at 0.

    Args:
        journeys: from `read_events`, `read_paths` or `read_users`.
        game: what a set of channels is worth. `"rate"`: the conversion rate of journeys with exactly those
            channels, which needs journeys that did not convert. `"count"`: the conversions of journeys with
            no other channel (Zhao et al. 2018), which comes to an even split among a journey's channels.
        resamples: how many resamples give the table's 90% intervals; 200 is usual.
        key: seeds them, and the orders that are sampled for journeys of more than 12 channels. Others are exact.
        mesh: pools the journeys of its processes, which share the resamples.
    """
    check_choice("game", game, ("rate", "count"))
    journeys, resampling = pooled(journeys, mesh), Resampling(resamples, key, mesh)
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
    solution, hashes = overall.solve(), sets.all.reduce(_names(sets.channels)[sets.all.channel])
    surplus = _surplus(sets.weights, overall.design @ solution) * (sets.all.lengths > 0)
    game = RateGame(solution, Index.of(hashes), surplus, seed)
    values = sets.converting.each(game.scores, "Shapley")

    def refit(by_path: Resamples) -> np.ndarray:
        """Values are linear in the game, so only their change need be found, and a few orders do for that."""
        refitting = Refitting(sets, values, by_path, resampling.rng)
        solutions = solution[:, None] + overall.shifts(solution, refitting.resamples)
        correction = refitting.scores - refitting.sample.each(lambda part: game.scores(part, coalitions.ROUGH))
        met = game.met_in(refitting.sample)
        met = met[sets.all.lengths[met] > 0]
        index, design, resamples = Index.of(hashes[met]), overall.design[met], refitting.resamples.take(met)

        def scores(block: slice) -> Scores:
            moved = solutions[:, block]
            games = RateGame(moved, index, _surplus(resamples.weights(block), design @ moved), seed)
            return lambda part, entries: games.scores(part, coalitions.ROUGH) + correction[entries, None]

        return refitting.hand_out(scores, cells=6 * len(met))

    fields = credited("shapley", journeys, sets.hand_out(values), resampling.run(journeys, refit), *overall.doubts())
    return Credit(**fields, splitter=AmongChannels(journeys.channels, game), model=game)


def _surplus(weights: Weights, logits: np.ndarray) -> np.ndarray:
    return (weights.conversions - weights.journeys * regression.sigmoid(logits)) / (weights.journeys + PRIOR_JOURNEYS)


def _names(channels: int) -> np.ndarray:
    """A hash for each channel."""
    return scramble(np.arange(channels))
