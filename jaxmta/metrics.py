"""Scores of predicted probabilities against yes-or-no outcomes, on the host and in float64.

Each takes the whole set at once, since an AUC is not the mean of its batches' AUCs. A score that the rows
cannot define, such as the AUC of one kind of outcome, is NaN.
"""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, special

from jaxmta.errors import DataError, check_count


def auc(outcome: ArrayLike, score: ArrayLike) -> float:
    """The chance that a random positive row scores above a random negative one; a tie counts as half."""
    outcome, score = _paired(outcome, score)
    positives, negatives = np.sort(score[outcome]), np.sort(score[~outcome])
    if not (len(positives) and len(negatives)):
        return math.nan
    below = np.searchsorted(negatives, positives, "left") + np.searchsorted(negatives, positives, "right")
    return float(below.mean() / (2 * len(negatives)))


def log_loss(outcome: ArrayLike, probability: ArrayLike) -> float:
    """The mean of minus the log of the probability given to what happened. A certain miss costs 36."""
    outcome, probability = _probabilities(outcome, probability)
    given = np.where(outcome, probability, 1 - probability)
    return float(-np.log(np.maximum(given, np.finfo(float).eps)).mean()) if len(given) else math.nan


def calibration(outcome: ArrayLike, probability: ArrayLike) -> float:
    """Predicted positives over observed ones: 1 is right, and 1.2 promises a fifth too many."""
    outcome, probability = _probabilities(outcome, probability)
    return float(probability.sum() / outcome.sum()) if outcome.any() else math.nan


def calibration_error(outcome: ArrayLike, probability: ArrayLike, bins: int = 10) -> float:
    """The mean gap between the predicted and the observed rate, over quantile bins of the prediction.

    It sees what `calibration` cannot: predictions that are too high for some rows and too low for others.
    """
    check_count("bins", bins, most=10_000)
    outcome, probability = _probabilities(outcome, probability)
    if not len(outcome):
        return math.nan
    groups = np.searchsorted(np.quantile(probability, np.arange(1, bins) / bins), probability)
    return float(np.abs(np.bincount(groups, probability - outcome)).sum() / len(outcome))


def calibrating_shift(logit: np.ndarray, rate: float, weights: np.ndarray | None = None) -> float:
    """What to add to every logit so that the probabilities' weighted mean is `rate`."""
    logit, target = np.asarray(logit, float), special.logit(rate)

    def excess(shift: float) -> float:
        return np.average(special.expit(logit + shift), weights=weights) - rate

    return optimize.brentq(excess, target - logit.max() - 1, target - logit.min() + 1, xtol=1e-9)


def _paired(outcome: ArrayLike, score: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    outcome, score = np.asarray(outcome), np.asarray(score, float)
    if outcome.ndim != 1 or outcome.shape != score.shape:
        raise DataError(
            f"outcomes of shape {outcome.shape} and predictions of shape {score.shape} do not pair up. "
            "Give one of each a row."
        )
    _refuse((outcome != 0) & (outcome != 1), outcome, "outcome", "Use 0 and 1.")
    _refuse(np.isnan(score), score, "prediction", "Leave that row out, or give it a number.")
    return outcome.astype(bool), score


def _probabilities(outcome: ArrayLike, probability: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    outcome, probability = _paired(outcome, probability)
    _refuse((probability < 0) | (probability > 1), probability, "prediction", "Give probabilities, not logits.")
    return outcome, probability


def _refuse(wrong: np.ndarray, values: np.ndarray, name: str, remedy: str) -> None:
    if wrong.any():
        raise DataError(f"the {name} at index {wrong.argmax()} is {values[wrong.argmax()]}. {remedy}")
