"""One ridge-penalised logistic regression on all the journeys, solved on the host by Newton's method.

Bags start from it, Shapley's game leans on it, and the probabilistic model's scores are calibrated by it.
"""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from jaxmta.attribution.paths import Paths
from jaxmta.attribution.resampling import Resamples
from jaxmta.attribution.rows import Weights

if TYPE_CHECKING:
    from scipy import sparse

PENALTY = 1.0
MAX_CHANNELS = 2_000
_NEAR = 0.1  # a Hessian still serves this far from where it was taken


def sigmoid(logit: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-np.maximum(logit, -700)))


def informative(sets: Paths, weights: Weights) -> Weights:
    """The weights to learn from. Journeys with no touch count only if both of their outcomes were recorded.

    A log of touches holds no user who saw nothing and bought nothing, so its untouched journeys all convert.
    """
    counted = (sets.lengths > 0) | ((weights.conversions > 0) & (weights.nulls > 0))
    return Weights(*(weight * counted for weight in weights))


class Regression:
    """The penalised log loss of some weighted rows. A point is the intercept followed by the coefficients."""

    def __init__(self, features: "sparse.csr_array | np.ndarray", weights: Weights, penalty: float = PENALTY) -> None:
        from scipy import sparse

        ones = sparse.csr_array(np.ones((features.shape[0], 1)))
        self.design = sparse.hstack([ones, sparse.csr_array(features)], "csr")
        self.weights, self.journeys, self.conversions = weights, weights.journeys, weights.conversions
        self.ridge = np.insert(np.full(features.shape[1], float(penalty)), 0, 0)
        self.base = np.insert(np.zeros(features.shape[1]), 0, np.log(weights.conversions.sum() / weights.nulls.sum()))

    def over(self, channels: np.ndarray) -> "Regression":
        """The same rows with only these channels."""
        return Regression(self.design[:, channels + 1], self.weights, self.ridge[1])

    @cached_property
    def _at_base(self) -> tuple[np.ndarray, np.ndarray]:
        return self.hessian(self.base), self.slope(self.base)

    def slope(self, point: np.ndarray) -> np.ndarray:
        residual = self.journeys * sigmoid(self.design @ point) - self.conversions
        return self.design.T @ residual + self.ridge * point

    def hessian(self, point: np.ndarray) -> np.ndarray:
        """Without the penalty."""
        chance, design = sigmoid(self.design @ point), self.design
        rows = Paths(design.indices, np.diff(design.indptr))
        return rows.pairs(self.journeys * chance * (1 - chance), len(point), design.data)

    def step(self, hessian: np.ndarray, slope: np.ndarray) -> np.ndarray:
        """Newton's."""
        return -np.linalg.solve(hessian + np.diag(self.ridge), slope)

    def solve(self, tolerance: float = 1e-7) -> np.ndarray:
        """The minimum. Its last step is within `tolerance`, and its error far smaller."""
        point, (hessian, slope), moved = self.base, self._at_base, 0.0
        for _ in range(200):
            step = self.step(hessian, slope)
            if np.abs(step).max() < tolerance:
                break
            step /= max(np.abs(step).max() / 4, 1)
            too_steep = abs(slope @ step) / 2
            while (slope := self.slope(point + step)) @ step > too_steep:
                step /= 2
            point, moved = point + step, moved + np.abs(step).max()
            if moved > _NEAR:
                hessian, moved = self.hessian(point), 0.0
        return point + step

    def shifts(self, point: np.ndarray, resamples: Resamples) -> np.ndarray:
        """Terms by resamples: how far Newton's step moves a minimum at `point`, under each resample's weights."""
        chance, counted = sigmoid(self.design @ point), self.journeys > 0
        residual = resamples.conversions.scale(counted * (1 - chance)) + resamples.nulls.scale(counted * -chance)
        return np.linalg.solve(self.hessian(point) + np.diag(self.ridge), (residual @ self.design).changes())

    def anchor(self, channel_fraction: float) -> tuple[np.ndarray, np.ndarray]:
        """The minimum and Hessian of the quadratic that suits a regression on a share of the channels.

        Its log odds have about that share of the full model's variance, so the loss is expanded where the
        coefficients are shrunk to match. Bags need two steps fewer from there than from the full solution.
        """
        point = self.solve(tolerance=0.3)
        point[1:] *= np.sqrt(channel_fraction)
        logit = self.design @ point - point[0]
        for _ in range(100):
            chance = sigmoid(point[0] + logit)
            converting, other = (np.average(each, weights=self.journeys) for each in (chance, 1 - chance))
            shift = self.base[0] - np.log(converting / other)
            point[0] += shift
            if abs(shift) < 0.01:
                break
        hessian = self.hessian(point)
        return point + self.step(hessian, self.slope(point)), hessian

    def rounding_gain(self, hessian: np.ndarray) -> float:
        """How far the minimum moves for each unit of relative error in the predicted probabilities."""
        return (np.abs(np.linalg.inv(hessian + np.diag(self.ridge))) @ (self.design.T @ self.conversions)).max()

    def doubts(self) -> list[str]:
        """A warning if the score test finds, at the 5% level, that no channel matters."""
        from scipy import special

        channels = len(self.ridge) - 1
        if channels == 1 or -self._at_base[1] @ self.step(*self._at_base) > special.chdtri(channels, 0.05):
            return []
        return [
            "conversion rates differ between channels by no more than chance, so this credit is mostly "
            "noise. Add data, or use markov or a rule such as linear."
        ]
