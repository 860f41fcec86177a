"""Shapley attribution: each conversion is shared by its channels' Shapley values in a game among them."""

import dataclasses
from typing import Literal

import numpy as np

from jaxmta import threads
from jaxmta.attribution import coalitions, regression
from jaxmta.attribution.credit import Credit, credited, hand_out, split
from jaxmta.attribution.hashing import Lookup, scramble
from jaxmta.attribution.journeys import Journeys, Weights, require
from jaxmta.attribution.paths import Paths
from jaxmta.errors import check_choice
from jaxmta.keys import Key, generator
from jaxmta.records import record

PRIOR_JOURNEYS = 20.0


@record("attribution.RateGame")
@dataclasses.dataclass(frozen=True, eq=False)
class RateGame:
    """A set of channels is worth its conversion rate, shrunk towards a logistic regression's prediction.

    Attributes:
        intercept: the regression's intercept.
        coefficients: its coefficients.
        surplus: what each set that occurs is worth beyond the prediction, by the sum of its channels' hashes.
    """

    intercept: float
    coefficients: np.ndarray
    surplus: Lookup

    def worth(self, sums: coalitions.Sums) -> np.ndarray:
        """The worth of whichever sets `sums` adds up over."""
        surplus = self.surplus[sums(scramble(np.arange(len(self.coefficients))))]
        return regression.sigmoid(self.intercept + sums(self.coefficients)) + surplus

    def probability(self, paths: Paths) -> np.ndarray:
        sets = paths.members()
        return self.worth(lambda by_channel: sets.reduce(by_channel[sets.channel]))


def shapley(journeys: Journeys, *, game: Literal["rate", "count"] = "rate", key: Key = 0) -> Credit:
    """Share each conversion among its own channels in proportion to their Shapley values, floored at 0.

    Args:
        journeys: from `read_events` or `read_paths`.
        game: what a set of channels is worth. `"rate"`: the conversion rate of journeys with exactly those
            channels, which needs journeys that did not convert. `"count"`: the conversions of journeys with
            no other channel (Zhao et al. 2018), which comes to an even split among a journey's channels.
        key: seeds the orders that are sampled for journeys of more than 12 channels. Others are exact.
    """
    check_choice("game", game, ("rate", "count"))
    rng = generator(key)
    if game == "rate":
        require(journeys, "shapley with game='rate'", nulls=True, channels=regression.MAX_CHANNELS)
    else:
        require(journeys, "shapley")
    (sets, weights), channels = journeys.sets(), len(journeys.channels)
    model, doubts = _rate_game(sets, weights, channels) if game == "rate" else (None, [])
    converting = np.flatnonzero(weights.conversions)
    sets, weights = sets.take(converting), weights.take(converting)
    values = np.ones(len(sets.channel)) if model is None else _values(sets, model, rng)
    totals = hand_out(sets, split(sets, values), weights, channels)
    return Credit(**credited("shapley", journeys, totals, *doubts), model=model)


def _rate_game(sets: Paths, weights: Weights, channels: int) -> tuple[RateGame, list[str]]:
    overall = regression.Regression(sets.matrix(channels), regression.informative(sets, weights))
    solution = overall.solve()
    expected = weights.journeys * regression.sigmoid(overall.design @ solution)
    surplus = (weights.conversions - expected) / (weights.journeys + PRIOR_JOURNEYS) * (sets.lengths > 0)
    by_set = Lookup.of(sets.reduce(scramble(sets.channel)), surplus, 0.0)
    return RateGame(solution[0].item(), solution[1:], by_set), overall.doubts()


def _values(sets: Paths, game: RateGame, rng: np.random.Generator) -> np.ndarray:
    values = np.zeros(len(sets.channel))
    blocks = list(sets.blocks(np.arange(len(sets)), coalitions.coalition_count))

    def solve(piece: tuple[np.ndarray, np.random.Generator]) -> None:
        entries, rng = piece
        values[entries] = coalitions.shapley_values(sets.channel[entries], game.worth, rng)

    threads.each(solve, list(zip(blocks, rng.spawn(len(blocks)), strict=True)), "Shapley")
    return values
