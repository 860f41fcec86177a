"""The probabilistic model of Shao & Li (2011): credit from the conversion rates of channels and pairs."""

import dataclasses

import numpy as np
import polars as pl

from jaxmta.attribution import regression
from jaxmta.attribution.credit import Credit, credited, hand_out, split
from jaxmta.attribution.journeys import Journeys, Weights, require
from jaxmta.attribution.paths import Paths
from jaxmta.records import record


def pair_rates(sets: Paths, weights: Weights, channels: int) -> np.ndarray:
    """P(y | i, j), with P(y | i) on the diagonal. An unseen pair gets the higher of its two rates."""
    holds = sets.matrix(channels)
    converted, seen = (((holds.T * w) @ holds).toarray() for w in (weights.conversions, weights.journeys))
    rates = converted / np.where(seen > 0, seen, 1)
    return np.where(seen > 0, rates, np.maximum.outer(rates.diagonal(), rates.diagonal()))


def contributions(sets: Paths, rates: np.ndarray) -> np.ndarray:
    """By entry, C(i) = P(y|i) + half the mean over the set's other j of P(y|i,j) - P(y|i) - P(y|j)."""
    alone = rates.diagonal()
    interaction = rates - alone - alone[:, None]
    np.fill_diagonal(interaction, 0)
    result = alone[sets.channel]
    for entries in sets.blocks(np.flatnonzero(sets.lengths > 1), lambda size: size**2):
        members = sets.channel[entries]
        others = interaction[members[:, :, None], members[:, None, :]].sum(axis=2)
        result[entries] += others / (2 * (members.shape[1] - 1))
    return result


@record("attribution.PairModel")
@dataclasses.dataclass(frozen=True, eq=False)
class PairModel:
    """The `rates` of `pair_rates`, and the line that turns a journey's summed C into log odds."""

    rates: np.ndarray
    intercept: float
    slope: float

    def probability(self, paths: Paths) -> np.ndarray:
        sets = paths.members()
        return regression.sigmoid(self.intercept + self.slope * sets.reduce(contributions(sets, self.rates)))


@record("attribution.ProbabilisticCredit")
@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ProbabilisticCredit(Credit):
    """Credit, with each channel's `coefficient`: its mean raw C over the converters that it touched."""

    model: PairModel
    coefficient: np.ndarray
    converting_sets: Paths

    def contributions(self) -> pl.DataFrame:
        """The raw C, which may be negative: `channels` (a converting set), `channel` and `contribution`."""
        sets = self.converting_sets
        columns = {
            "channels": sets.labels(self.channels, " + ")[sets.spread(np.arange(len(sets)))],
            "channel": pl.Series(self.channels)[sets.channel],
            "contribution": contributions(sets, self.model.rates),
        }
        return pl.DataFrame(columns).sort("channels", "channel")


def probabilistic(journeys: Journeys) -> ProbabilisticCredit:
    """Share each conversion among its channels in proportion to their contributions C, floored at 0."""
    require(journeys, "probabilistic", nulls=True, channels=regression.MAX_CHANNELS)
    (sets, weights), channels = journeys.sets(), len(journeys.channels)
    rates = pair_rates(sets, weights, channels)
    raw = contributions(sets, rates)
    totals = hand_out(sets, split(sets, raw), weights, channels)
    summed, touched = (hand_out(sets, each, weights, channels)[0] for each in (raw, np.ones_like(raw)))
    return ProbabilisticCredit(
        **credited("probabilistic", journeys, totals),
        model=PairModel(rates, *_calibrate(sets.reduce(raw), regression.informative(sets, weights))),
        coefficient=summed / np.where(touched > 0, touched, 1),
        converting_sets=sets.take(np.flatnonzero(weights.conversions)),
    )


def _calibrate(score: np.ndarray, weights: Weights) -> tuple[float, float]:
    """Regress on the score in units of its mean, so that the ridge is as weak at any conversion rate."""
    unit = np.average(score, weights=weights.journeys)
    intercept, slope = regression.Regression(score[:, None] / unit, weights).solve()
    return intercept.item(), (slope / unit).item()
