"""Scores of predicted probabilities against yes-or-no outcomes, on the host and in float64.

Each takes the whole set at once, since an AUC is not the mean of its batches' AUCs. A score that the rows
cannot define, such as the AUC of one kind of outcome, is NaN. A row of weight 2 counts as two rows.
"""

import math
from typing import Final, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, special

from jaxmta.errors import DataError, check_count

_Rows: TypeAlias = tuple[np.ndarray, np.ndarray, np.ndarray]
_SIDES: Final = ("left", "right")


def auc(outcome: ArrayLike, score: ArrayLike, weights: ArrayLike | None = None) -> float:
    """The chance that a random positive row scores above a random negative one; a tie counts as half."""
    outcome, score, weights = _paired(outcome, score, weights)
    pairs = weights[outcome].sum() * weights[~outcome].sum()
    return float(weights[outcome] @ _beaten(outcome, score, weights) / pairs) if pairs else math.nan


def grouped_auc(outcome: ArrayLike, score: ArrayLike, groups: ArrayLike, weights: ArrayLike | None = None) -> float:
    """The mean of each group's own AUC, weighted by its rows. A group with one kind of outcome has none.

    With users as groups it measures the order that each user sees, and gives nothing for telling users apart.
    """
    outcome, score, weights = _paired(outcome, score, weights)
    _, groups = np.unique(_one_a_row(groups, "groups", outcome), return_inverse=True)
    positives, negatives = (np.bincount(groups, weights * side) for side in (outcome, ~outcome))
    mixed = positives * negatives > 0
    if not mixed.any():
        return math.nan
    ranks = groups * len(score) + np.unique(score, return_inverse=True)[1]  # by group, then by score
    in_group = _beaten(outcome, ranks, weights) - (np.cumsum(negatives) - negatives)[groups[outcome]]
    wins = np.bincount(groups[outcome], weights[outcome] * in_group, len(mixed))
    return float(np.average(wins[mixed] / (positives * negatives)[mixed], weights=(positives + negatives)[mixed]))


def log_loss(outcome: ArrayLike, probability: ArrayLike, weights: ArrayLike | None = None) -> float:
    """The mean of minus the log of the probability given to what happened. A certain miss costs 36."""
    outcome, probability, weights = _probabilities(outcome, probability, weights)
    given = np.maximum(np.where(outcome, probability, 1 - probability), np.finfo(float).eps)
    return float(-np.average(np.log(given), weights=weights)) if weights.any() else math.nan


def calibration(outcome: ArrayLike, probability: ArrayLike, weights: ArrayLike | None = None) -> float:
    """Predicted positives over observed ones: 1 is right, and 1.2 promises a fifth too many."""
    outcome, probability, weights = _probabilities(outcome, probability, weights)
    observed = weights[outcome].sum()
    return float((weights * probability).sum() / observed) if observed else math.nan


def calibration_error(
    outcome: ArrayLike, probability: ArrayLike, weights: ArrayLike | None = None, *, bins: int = 10
) -> float:
    """The mean gap between the predicted and the observed rate, over quantile bins of the prediction.

    It sees what `calibration` cannot: predictions that are too high for some rows and too low for others.
    """
    found = calibration_bins(outcome, probability, weights, bins=bins)
    return float(found.share @ np.abs(found.predicted - found.observed)) if len(found.share) else math.nan


class Bins(NamedTuple):
    """Each bin's rows and share of the weight, its two rates, and a 90% interval for the observed one."""

    rows: np.ndarray
    share: np.ndarray
    predicted: np.ndarray
    observed: np.ndarray
    low: np.ndarray
    high: np.ndarray


def calibration_bins(
    outcome: ArrayLike, probability: ArrayLike, weights: ArrayLike | None = None, *, bins: int = 10
) -> Bins:
    """The rows in quantile bins of the prediction, from the lowest. Ties share a bin, and empty bins are left out.

    The interval is Wilson's. There alone weights are not counts: it takes Kish's effective number of rows.
    """
    check_count("bins", bins, most=10_000)
    outcome, probability, weights = _probabilities(outcome, probability, weights)
    places = np.searchsorted(_quantiles(probability, weights, bins), probability)
    filled = np.flatnonzero(np.bincount(places, weights))
    total, squares, predicted, observed = (
        np.bincount(places, weights * factor)[filled] for factor in (1, weights, probability, outcome)
    )
    rate, pull = observed / total, special.ndtri(0.95) ** 2 * squares / total**2
    margin = np.array([[-1], [1]]) * np.sqrt(pull * rate * (1 - rate) + pull**2 / 4)
    ends = np.clip((rate + pull / 2 + margin) / (1 + pull), 0, 1)
    return Bins(np.bincount(places)[filled], total / total.sum(), predicted / total, rate, *ends)


def calibrating_shift(logit: np.ndarray, rate: float, weights: np.ndarray | None = None) -> float:
    """What to add to every logit so that the probabilities' weighted mean is `rate`."""
    logit, target = np.asarray(logit, float), special.logit(rate)

    def excess(shift: float) -> float:
        return np.average(special.expit(logit + shift), weights=weights) - rate

    return optimize.brentq(excess, target - logit.max() - 1, target - logit.min() + 1, xtol=1e-9)


def _quantiles(values: np.ndarray, weights: np.ndarray, bins: int) -> np.ndarray:
    if not weights.any():
        return np.zeros(0)
    equal = weights.min() == weights.max()  # then no sort is needed
    return np.quantile(values, np.arange(1, bins) / bins, method="inverted_cdf", weights=None if equal else weights)


def _beaten(outcome: np.ndarray, score: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each positive row, the weight of the negative rows that score lower, and half that of its ties."""
    negatives = score[~outcome]
    order = np.argsort(negatives)
    negatives, below = negatives[order], np.append(0, np.cumsum(weights[~outcome][order]))
    lower, lower_or_tied = (np.searchsorted(negatives, score[outcome], side) for side in _SIDES)
    return (below[lower] + below[lower_or_tied]) / 2


def _paired(outcome: ArrayLike, score: ArrayLike, weights: ArrayLike | None) -> _Rows:
    outcome = np.asarray(outcome)
    score = _one_a_row(np.asarray(score, float), "predictions", outcome)
    weights = np.ones(len(score)) if weights is None else _one_a_row(np.asarray(weights, float), "weights", outcome)
    _refuse((outcome != 0) & (outcome != 1), outcome, "outcome", "Use 0 and 1.")
    _refuse(np.isnan(score), score, "prediction", "Leave that row out, or give it a number.")
    _refuse(~np.isfinite(weights) | (weights < 0), weights, "weight", "Use finite numbers of at least 0.")
    return outcome.astype(bool), score, weights


def _one_a_row(values: ArrayLike, name: str, outcome: np.ndarray) -> np.ndarray:
    values = np.asarray(values)
    if outcome.ndim != 1 or outcome.shape != values.shape:
        raise DataError(
            f"outcomes of shape {outcome.shape} and {name} of shape {values.shape} do not pair up. "
            "Give one of each a row."
        )
    return values


def _probabilities(outcome: ArrayLike, probability: ArrayLike, weights: ArrayLike | None) -> _Rows:
    outcome, probability, weights = _paired(outcome, probability, weights)
    _refuse((probability < 0) | (probability > 1), probability, "prediction", "Give probabilities, not logits.")
    return outcome, probability, weights


def _refuse(wrong: np.ndarray, values: np.ndarray, name: str, remedy: str) -> None:
    if wrong.any():
        raise DataError(f"the {name} at index {wrong.argmax()} is {values[wrong.argmax()]}. {remedy}")
