"""Whether the chains can be trusted: rank-normalised R-hat and bulk ESS (Vehtari et al. 2021).

These run in NumPy, since compiling them would take a fifth of a cold fit.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpyro.diagnostics import effective_sample_size, gelman_rubin
from scipy.special import ndtri

from jaxmta.records import record

MOST_R_HAT = 1.02
LEAST_ESS = 400
MOST_DIVERGENT = 0.01


@record("mmm.Convergence")
class Convergence(NamedTuple):
    r_hat: dict[str, np.ndarray]  # by parameter
    ess: dict[str, np.ndarray]
    divergent: np.ndarray  # [chain, draw]
    leapfrog_steps: np.ndarray

    @property
    def draws(self) -> int:
        """In all chains."""
        return self.divergent.size

    @property
    def divergences(self) -> int:
        return int(self.divergent.sum())

    @property
    def worst_r_hat(self) -> float:
        return float(max(np.max(values) for values in self.r_hat.values()))

    @property
    def least_ess(self) -> float:
        return float(min(np.min(values) for values in self.ess.values()))

    @property
    def problems(self) -> tuple[str, ...]:
        """What is wrong, and what to try."""
        found = []
        if self.worst_r_hat > MOST_R_HAT or self.least_ess < LEAST_ESS:
            slowest = min(self.ess, key=lambda name: np.min(self.ess[name]))
            found.append(
                f"the chains have not converged: R-hat reaches {self.worst_r_hat:.3f} (over {MOST_R_HAT} is too "
                f"high) and {slowest!r} has {self.least_ess:.0f} effective draws (under {LEAST_ESS} is too few). "
                "Raise draws and warmup, or narrow the priors."
            )
        if self.divergences > MOST_DIVERGENT * self.draws:
            found.append(
                f"{self.divergences} of {self.draws} draws diverged, so part of the posterior may be missing. "
                "Raise target_acceptance to 0.95 or more, or narrow the priors."
            )
        return tuple(found)


def assess(draws: Mapping[str, np.ndarray], divergent: np.ndarray, leapfrog_steps: np.ndarray) -> Convergence:
    """Judge arrays of [chain, draw, ...]. A value that never moves, or is not finite, fails."""
    r_hat, ess = {}, {}
    with np.errstate(all="ignore"):
        for name, values in draws.items():
            half = values.shape[1] // 2
            split = np.concatenate([values[:, :half], values[:, half : 2 * half]])
            bulk, tails = _normal_scores(split), _normal_scores(np.abs(split - np.median(split, axis=(0, 1))))
            sound = np.isfinite(split).all(axis=(0, 1)) & (np.ptp(split, axis=(0, 1)) > 0)
            r_hat[name] = np.where(sound, np.fmax(gelman_rubin(bulk), gelman_rubin(tails)), np.inf)
            most = divergent.size * np.log10(divergent.size)  # the estimate is unstable for antithetic chains
            ess[name] = np.where(sound, 1 / np.fmax(1 / effective_sample_size(bulk), 1 / most), 0)
    return Convergence(r_hat, ess, divergent, leapfrog_steps)


def _normal_scores(values: np.ndarray) -> np.ndarray:
    """Each value's rank among all chains, as a normal quantile."""
    count = values.shape[0] * values.shape[1]
    order = np.argsort(np.ascontiguousarray(values.reshape(count, -1).T), axis=1)
    scores = np.empty(order.shape)
    np.put_along_axis(scores, order, ndtri((np.arange(count) + 5 / 8) / (count + 1 / 4)), axis=1)
    return scores.T.reshape(values.shape)
