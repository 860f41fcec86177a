"""The probabilistic model of Shao & Li (2011): credit from the conversion rates of channels and pairs."""

import dataclasses

import numpy as np
import polars as pl

from jaxmta import threads
from jaxmta.attribution import regression
from jaxmta.attribution.credit import Credit, credited
from jaxmta.attribution.journeys import Journeys, require
from jaxmta.attribution.paths import Paths
from jaxmta.attribution.pooling import pooled
from jaxmta.attribution.refitting import Refitting
from jaxmta.attribution.resampling import Resampled, Resampling
from jaxmta.attribution.rows import Weights
from jaxmta.attribution.splitting import AmongChannels, Scores, Sets
from jaxmta.keys import Key
from jaxmta.processes import Mesh
from jaxmta.records import record


def pair_rates(converted: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """P(y | i, j) from counts by pair, with P(y | i) on the diagonal. An unseen pair gets the higher of its two."""
    rates = converted / np.where(seen > 0, seen, 1)
    alone = np.einsum("ii...->i...", rates)
    return np.where(seen > 0, rates, np.maximum(alone, alone[:, None]))


def contributions(sets: Paths, rates: np.ndarray) -> np.ndarray:
    """By entry, C(i) = P(y|i) + half the mean over the set's other j of P(y|i,j) - P(y|i) - P(y|j)."""
    result, by_pair = rates[sets.channel, sets.channel], rates.reshape(-1, *rates.shape[2:])
    for entries in sets.blocks(lambda size: size**2):
        if others := len(entries) - 1:
            members, alone = sets.channel[entries], result[entries]
            pairs = Paths((members[..., None] * len(rates) + members.T).ravel(), np.full(members.size, others + 1))
            together = (pairs.matrix(len(by_pair)) @ by_pair).reshape(alone.shape)
            result[entries] = alone / 2 + (together - alone.sum(axis=0)) / (2 * others)
    return result


@record("attribution.PairModel")
@dataclasses.dataclass(frozen=True, eq=False)
class PairModel:
    """The `rates` of `pair_rates`, and the line that turns a journey's summed C into log odds."""

    rates: np.ndarray
    intercept: float
    slope: float

    def scores(self, sets: Paths) -> np.ndarray:
        return contributions(sets, self.rates)

    def probability(self, paths: Paths) -> np.ndarray:
        sets = paths.members()
        return regression.sigmoid(self.intercept + self.slope * sets.reduce(sets.each(self.scores)))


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
            "channels": sets.labels(self.channels, " + ")[sets.owners],
            "channel": pl.Series(self.channels)[sets.channel],
            "contribution": self.model.scores(sets),
        }
        return pl.DataFrame(columns).sort("channels", "channel")


def probabilistic(journeys: Journeys, *, resamples: int = 0, key: Key = 0, mesh: Mesh = None) -> ProbabilisticCredit:
    """Share each conversion among its channels in proportion to their contributions C, floored at 0.

    `resamples`, seeded by `key`, adds 90% intervals to the table. The processes of a `mesh` pool their journeys, and
    share the resamples.
    """
    journeys = pooled(journeys, mesh)
    require(journeys, "probabilistic", nulls=True, channels=regression.MAX_CHANNELS)
    resampling, sets = Resampling(resamples, key, mesh), Sets(journeys)
    sold = sets.weights.conversions[sets.converts]
    converted = sets.converting.pairs(sold, sets.channels)
    rates = pair_rates(converted, converted + sets.all.pairs(sets.weights.nulls, sets.channels))
    raw = sets.all.each(lambda part: contributions(part, rates), "Contributions")
    line = _calibrate(sets.all.reduce(raw), regression.informative(sets.all, sets.weights))
    model, raw = PairModel(rates, *line), raw[sets.all.entries(sets.converts)]
    summed, touched = (
        sets.converting.by_channel(raw * sets.converting.spread(sold), sets.channels),
        converted.diagonal(),
    )
    resampled = resampling.run(journeys, lambda by_path: _refit(sets, Refitting(sets, raw, by_path, resampling.rng)))
    return ProbabilisticCredit(
        **credited("probabilistic", journeys, sets.hand_out(raw), resampled),
        splitter=AmongChannels(journeys.channels, model),
        model=model,
        coefficient=summed / np.where(touched > 0, touched, 1),
        converting_sets=sets.converting,
    )


def _refit(sets: Sets, refitting: Refitting) -> np.ndarray:
    holds = sets.all.matrix(sets.channels)
    holders, weights = holds.tocsc(), (refitting.resamples.conversions, refitting.resamples.journeys)

    def pairs_with(rows: np.ndarray) -> list[Resampled]:
        return [weight.take(rows) @ holds[rows] for weight in weights]

    counts = threads.each(pairs_with, np.split(holders.indices, holders.indptr[1:-1]), "Pairs")

    def scores(block: slice) -> Scores:
        rates = pair_rates(*np.stack([[count.amounts(block) for count in both] for both in counts], axis=1))
        return lambda part, _: contributions(part, rates)

    return refitting.hand_out(scores, cells=5 * sets.channels**2)


def _calibrate(score: np.ndarray, weights: Weights) -> tuple[float, float]:
    """Regress on the score in units of its mean, so that the ridge is as weak at any conversion rate."""
    unit = np.average(score, weights=weights.journeys)
    intercept, slope = regression.Regression(score[:, None] / unit, weights).solve()
    return intercept.item(), (slope / unit).item()
