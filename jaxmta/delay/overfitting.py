"""Keeping rare values from biasing the parameters that all clicks share.

A rare value's weights lean towards the outcomes of its own few clicks. A pending click then passes for a failure rather
than a slow buyer, so delays come out too short and the final rate too low. So the biases and the distribution are
fitted again, with each click scored as if it had been left out, which one Newton step on its values' weights tells.
"""

import jax
import numpy as np
from scipy import linalg, optimize

from jaxmta.delay.linear import Weights
from jaxmta.delay.scoring import BLOCK, Scorer
from jaxmta.delay.training import Problem

_HARMLESS = 0.02  # weights learnt for each conversion. The final rate's bias is about half of this
_SAMPLE = 16 * BLOCK
_MOST_STEPS = 30


def corrected(problem: Problem, solved: Weights, penalty: float, usage: np.ndarray) -> Weights:
    """The optimum, with its shared parameters refitted if that matters. `usage` has each value's clicks."""
    sample, scores = problem.log.sample(_SAMPLE), len(solved.bias)
    gradients = problem.fits(solved, sample)[1]
    information = sample.outer_sum(gradients)
    by_value = usage[:, None, None] * information[:scores, :scores] / sample.weight.sum()
    covariance = np.linalg.inv(by_value + penalty * np.eye(scores))
    if np.sum(covariance[:, 0] * by_value[:, 0]) <= _HARMLESS * sample.weight @ sample.converted:
        return solved
    lean = sum(np.einsum("rij,rj->ri", covariance[column], gradients[:, :scores]) for column in sample.indices.T)
    left_out = np.column_stack(Scorer(solved, None).scores(sample.indices, sample.numbers)) - lean
    prior, balanced = problem.prior_information(solved), sample.weight @ gradients
    whiten = linalg.inv(linalg.cholesky(information + prior + np.eye(len(prior))))

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        """At the optimum, the prior's slope and the sample's own error together balance the in-sample gradient."""
        move = whiten @ point
        shifted = left_out + move[:scores]
        log_rate = shifted[:, 1] if scores == 2 else shifted[:, 1:]
        fits, slopes = problem.fits(_moved(solved, move), sample, (shifted[:, 0], log_rate))
        value = move @ (prior @ move / 2 + balanced) - sample.weight @ fits
        return value, (prior @ move + balanced - sample.weight @ slopes) @ whiten

    options = {"maxfun": _MOST_STEPS, "gtol": 0.02}
    found = optimize.minimize(loss, np.zeros(len(prior)), jac=True, method="L-BFGS-B", options=options)
    return _moved(solved, whiten @ found.x)


def _moved(weights: Weights, move: np.ndarray) -> Weights:
    bias, parameters = np.split(move, [len(weights.bias)])
    distribution = weights.distribution._replace(parameters=np.asarray(weights.distribution.parameters) + parameters)
    return jax.device_put(weights._replace(bias=np.asarray(weights.bias) + bias, distribution=distribution))
