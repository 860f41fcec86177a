"""Bagged logistic regression (Shao & Li 2011): credit by the mean of many regressions' coefficients."""

import dataclasses
from typing import TYPE_CHECKING, Literal

import numpy as np

from jaxmta import threads
from jaxmta.attribution import regression
from jaxmta.attribution.credit import Credit, credited
from jaxmta.attribution.journeys import Journeys, require
from jaxmta.attribution.paths import Paths
from jaxmta.attribution.pooling import pooled
from jaxmta.attribution.refitting import Refitting
from jaxmta.attribution.resampling import Resamples, Resampling
from jaxmta.attribution.rows import by_outcome
from jaxmta.attribution.splitting import AmongChannels, ChannelScores, Sets
from jaxmta.errors import DataError, check_choice, check_count, check_number
from jaxmta.keys import Key, generator
from jaxmta.processes import Mesh
from jaxmta.records import record

if TYPE_CHECKING:
    from jaxmta.attribution.bags import BagFits

MAX_BAGS = 20_000
MAX_CHANNELS = 1_000
_REFITS_A_CHANNEL = 4


@record("attribution.LogisticModel")
@dataclasses.dataclass(frozen=True, eq=False)
class LogisticModel:
    """Log odds that are linear in each channel's presence or, with `counts`, in its number of touches."""

    intercept: float
    coefficients: np.ndarray
    counts: bool

    def probability(self, paths: Paths) -> np.ndarray:
        sets = paths.members(self.counts)
        return regression.sigmoid(self.intercept + sets.reduce(self.coefficients[sets.channel]))


@record("attribution.BaggedCredit")
@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class BaggedCredit(Credit):
    """Credit, with the regressions behind it.

    Attributes:
        bag_coefficients: bags by channels; NaN where the bag lacked the channel, or either outcome.
        converged: whether every bag that was used reached its optimum.
        steps: the most BFGS steps that a bag took.
    """

    model: LogisticModel
    bag_coefficients: np.ndarray
    converged: bool
    steps: int

    @property
    def coefficient(self) -> np.ndarray:
        """Each channel's mean coefficient over the bags."""
        return self.model.coefficients

    def _evidence(self) -> dict[str, np.ndarray]:
        return {"coefficient": self.coefficient}


def bagged_logistic(
    journeys: Journeys,
    *,
    bags: int = 1000,
    row_fraction: float = 0.5,
    channel_fraction: float = 0.5,
    features: Literal["presence", "counts"] = "presence",
    average: Literal["all", "held"] = "all",
    penalty: float = regression.PENALTY,
    resamples: int = 0,
    key: Key = 0,
    mesh: Mesh = None,
) -> BaggedCredit:
    """Share each conversion among its channels by the positive parts of coefficient x feature.

    Args:
        journeys: from `read_events`, `read_paths` or `read_users`, with some that did not convert.
        bags: how many regressions to average. One bag with both fractions at 1 is plain logistic regression.
        row_fraction: the chance that a bag takes a journey.
        channel_fraction: the share of the channels that a bag takes, to the nearest channel.
        features: whether a channel's feature is its presence in the journey or its number of touches.
        average: over `"all"` bags, counting a left-out channel as 0, or over those that `"held"` the channel.
        penalty: the ridge, a normal prior of variance 1 / penalty on each coefficient.
        resamples: how many resamples give the table's 90% intervals; 200 is usual.
        key: seeds them and the bags.
        mesh: shares the bags among its devices. Its processes pool their journeys, and share the resamples.
    """
    from jaxmta.attribution import bag_blocks, bag_draws

    journeys = pooled(journeys, mesh)
    require(journeys, "bagged_logistic", nulls=True, channels=MAX_CHANNELS)
    channels = len(journeys.channels)
    chosen = _check_bags(channels, bags, row_fraction, channel_fraction)
    check_choice("features", features, ("presence", "counts"))
    check_choice("average", average, ("all", "held"))
    check_number("penalty", penalty, low=1e-6, high=1e9)
    resampling, sets = Resampling(resamples, key, mesh), Sets(journeys, repeats=features == "counts")
    observed, matrix = regression.informative(sets.all, sets.weights), sets.all.matrix(channels)
    rows, converted, counts = by_outcome(sets.all, observed)
    draws = bag_draws.draw(counts, channels, bags, row_fraction, chosen, rng := generator(key))
    overall = regression.Regression(matrix, observed, penalty / row_fraction)
    fits = bag_blocks.fit_draws(rows, converted, counts, draws, overall, row_fraction, rng, mesh)

    by_bag = _held_coefficients(fits, draws.columns)
    intercept = np.mean(fits.intercept[fits.solvable], dtype=float)
    held, holding = np.nanmean(by_bag, axis=0), np.isfinite(by_bag).sum(axis=0) / fits.solvable.sum()
    scale = holding if average == "all" else np.ones(channels)
    coefficients = scale * held
    intercept -= np.average(matrix @ (coefficients - holding * held), weights=observed.journeys)
    scores = coefficients[sets.converting.channel]

    def refit(by_path: Resamples) -> np.ndarray:
        refitting = Refitting(sets, scores, by_path, resampling.rng)
        moved = _shifts(overall, fits, draws.columns, refitting.resamples) + _bag_noise(by_bag, resampling)
        moved = scale[:, None] * (held[:, None] + moved)
        return refitting.hand_out(lambda block: lambda part, _: moved[part.channel, block])

    totals, resampled = sets.hand_out(scores), resampling.run(journeys, refit)
    return BaggedCredit(
        **credited("bagged_logistic", journeys, totals, resampled, *overall.doubts(), *_doubts(fits, coefficients)),
        splitter=AmongChannels(journeys.channels, ChannelScores(coefficients), repeats=features == "counts"),
        model=LogisticModel(float(intercept), coefficients, features == "counts"),
        bag_coefficients=by_bag,
        converged=bool((fits.converged == fits.solvable).all()),
        steps=int(fits.steps.max()),
    )


def _check_bags(channels: int, bags: int, row_fraction: float, channel_fraction: float) -> int:
    """The number of channels in a bag."""
    check_count("bags", bags, most=MAX_BAGS)
    check_number("row_fraction", row_fraction, high=1, above=True)
    check_number("channel_fraction", channel_fraction, high=1, above=True)
    chosen = max(int(channel_fraction * channels + 0.5), 1)
    if bags * chosen < channels:
        raise DataError(f"{bags} bags of {chosen} channels cannot cover {channels}. Raise bags or channel_fraction.")
    return chosen


def _held_coefficients(fits: "BagFits", columns: np.ndarray) -> np.ndarray:
    held = np.zeros(fits.coefficients.shape, bool)
    np.put_along_axis(held, columns, np.asarray(fits.solvable)[:, None], axis=1)
    if not held.any(axis=0).all():
        raise DataError(
            "too few bags hold both a journey that converted and one that did not. "
            "Raise `bags` or `row_fraction`, or use a rule such as linear on so little data."
        )
    return np.where(held, fits.coefficients, np.nan).astype(float)


def _shifts(overall: regression.Regression, fits: "BagFits", columns: np.ndarray, resamples: Resamples) -> np.ndarray:
    """Channels by resamples: how far the mean coefficient moves, over the bags that hold the channel.

    A channel's coefficient moves much alike in all of them, so the first few stand for the rest.
    """
    channels = fits.coefficients.shape[1]
    few = columns[: -(-_REFITS_A_CHANNEL * channels // columns.shape[1])]

    def of(bag: int) -> np.ndarray:
        point = np.append(fits.intercept[bag], fits.coefficients[bag, few[bag]]).astype(float)
        return overall.over(few[bag]).shifts(point, resamples)[1:]

    shifts = np.concatenate(threads.each(of, range(len(few)), "Resampling"))
    return Paths.single(few.ravel()).by_channel(shifts, channels) / np.bincount(few.ravel())[:, None]


def _bag_noise(by_bag: np.ndarray, resampling: Resampling) -> np.ndarray:
    """What other bags would change in that mean. On millions of journeys it outweighs their own noise."""
    error = np.nanstd(by_bag, axis=0) / np.sqrt(np.isfinite(by_bag).sum(axis=0))
    return error[:, None] * resampling.rng.standard_normal((len(error), resampling.count))[:, resampling.own]


def _doubts(fits: "BagFits", coefficients: np.ndarray) -> list[str]:
    bags, doubts = len(fits.solvable), []
    if (skipped := bags - fits.solvable.sum()) > bags / 4:
        doubts.append(
            f"{skipped} of {bags} bags held only one outcome and were left out, so the credit rests on very "
            "few journeys. Add data, or raise `row_fraction`."
        )
    if stuck := (fits.solvable & ~fits.converged).sum():
        doubts.append(f"{stuck} of {bags} bags did not converge. Raise `penalty`, or merge look-alike channels.")
    if len(coefficients) > 1 and coefficients.max() < -1e-4:
        doubts.append(
            "every channel lowers the odds of converting, so each conversion was split evenly. "
            "Check that journeys which did not convert were recorded in the same way as the others."
        )
    return doubts
