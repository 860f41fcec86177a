"""How far a fit's weights may be from the truth, and what that does to a sum over clicks.

The weights are taken to be normal, with the empirical Fisher information plus the prior as their precision, and a
sum's variance comes from its gradient. The shared parameters, the slopes and the commonest values of the fields
get their full covariance. Each rarer value is taken on its own, with the biases making up for its pull on the
whole log. In a large log, both come from a weighted sample of the rows.
"""

import dataclasses
import itertools
from typing import NamedTuple

import jax
import numpy as np
from scipy import linalg, sparse

from jaxmta import threads
from jaxmta.delay import candidates
from jaxmta.delay.conditioning import LEAST_CURVATURE
from jaxmta.delay.linear import Weights
from jaxmta.delay.outcomes import Log
from jaxmta.delay.training import Problem
from jaxmta.records import record

_COMMONEST = 500
_VAGUE = 0.01  # information about a shared parameter in a log that has none
_MOST_PRODUCTS = 30_000_000  # of pairs of a row's gradients; beyond, the full covariance comes from a sample
_LEAST_ROWS, _MOST_ROWS = 30_000, 200_000  # of that sample
_SUMS_AT_ONCE = 4096


class Gradients(NamedTuple):
    """The gradients of some sums, one a row. `by_scores` has a matrix a score, with the columns of `design`."""

    by_scores: list[sparse.csr_array]
    by_parameters: np.ndarray

    @classmethod
    def of(cls, sums: sparse.csr_array, design: sparse.csr_array, gradients: np.ndarray, scores: int) -> "Gradients":
        """`sums` has each row's weight in each sum, and `gradients` each row's in the shared parameters."""
        by_scores = [sparse.csr_array(sums * by_score) @ design for by_score in gradients.T[:scores]]
        return cls(by_scores, sums @ gradients[:, scores:])


def design(indices: np.ndarray, numbers: np.ndarray, size: int) -> sparse.csr_array:
    """The matrix that takes a score's bias, slopes and table, end to end, to that score in each row."""
    rows, leading = len(numbers), 1 + numbers.shape[1]
    columns = np.hstack([np.broadcast_to(np.arange(leading, dtype=np.int32), (rows, leading)), indices + leading])
    values = np.ones(columns.shape)
    values[:, 1:leading] = numbers
    starts = np.arange(rows + 1) * columns.shape[1]
    return sparse.csr_array((values.ravel(), columns.ravel(), starts), shape=(rows, leading + size))


@record("delay.Uncertainty")
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Uncertainty:
    """The covariance of a fit's weights.

    Attributes:
        common: the columns of `design` that have a full covariance.
        root: a square root of that, over their weights on each score in turn, then the distribution's parameters.
        own: for every other column, the covariance of its weights.
        pull: how far the biases fall when that column's weights rise by 1.
    """

    common: np.ndarray
    root: np.ndarray
    own: np.ndarray
    pull: np.ndarray

    def variance(self, gradients: Gradients) -> np.ndarray:
        """The variance of each sum."""
        by_scores, by_parameters = gradients
        joint = sparse.hstack([*(by_score[:, self.common] for by_score in by_scores), by_parameters], format="csr")
        starts = range(0, joint.shape[0], _SUMS_AT_ONCE)
        variance = np.concatenate([np.square(joint[at : at + _SUMS_AT_ONCE] @ self.root).sum(1) for at in starts])
        if len(self.common) == len(self.own):
            return variance
        by_bias = sparse.hstack([by_score[:, [0]] for by_score in by_scores]).toarray()
        pulled, pairs = self.own @ self.pull.mT, itertools.product(enumerate(by_scores), repeat=2)
        alone = sum((first * second) @ self.own[:, i, j] for (i, first), (j, second) in pairs)
        crossed = sum(by_score @ pulled[:, i] for i, by_score in enumerate(by_scores))
        offset = by_bias @ (self.pull @ pulled).sum(0)
        return variance + np.maximum(alone + np.sum((offset - 2 * crossed) * by_bias, axis=1), 0)


def measure(problem: Problem, solved: Weights, penalty: float, usage: np.ndarray) -> Uncertainty:
    """The uncertainty at the optimum. `usage` has the clicks that reach each row of the table."""
    penalty, leading = max(penalty, LEAST_CURVATURE), 1 + len(solved.slopes)
    commonest = np.sort(np.argsort(-usage, kind="stable")[:_COMMONEST])
    common = np.append(np.arange(leading), leading + commonest)
    entries = len(solved.bias) * (leading + usage[commonest].sum() / problem.log.sum())
    rows = min(max(int(_MOST_PRODUCTS / entries**2), _LEAST_ROWS), _MOST_ROWS)
    rare = threads.aside(_of_the_rest, problem, solved, penalty, common, problem.log.sample(_MOST_ROWS))
    return Uncertainty(common, _root(problem, solved, penalty, common, problem.log.sample(rows)), *threads.wait(rare))


def _root(problem: Problem, solved: Weights, penalty: float, common: np.ndarray, sample: Log) -> np.ndarray:
    scores = len(solved.bias)
    used = scores + len(candidates.own(jax.device_get(solved.distribution)).parameters)
    matrix = design(sample.indices, sample.numbers, problem.size)[:, common]
    precision = _information(matrix, _gradients(problem, solved, sample)[:, :used], scores)
    shared = np.append(len(common) * np.arange(scores), np.arange(scores * len(common), len(precision)))
    prior = np.full(len(precision), penalty)
    prior[shared] = _VAGUE
    precision[np.ix_(shared, shared)] += problem.prior_information(solved)[:used, :used]
    lower = linalg.cholesky(precision + np.diag(prior + 1e-12 * np.diag(precision)), lower=True)
    return linalg.lapack.dtrtri(lower, lower=True)[0].T


def _of_the_rest(
    problem: Problem, solved: Weights, penalty: float, common: np.ndarray, sample: Log
) -> tuple[np.ndarray, ...]:
    """`own` and `pull`."""
    scores, columns = len(solved.bias), 1 + len(solved.slopes) + problem.size
    if columns == len(common):
        return (np.zeros((columns, scores, scores)),) * 2
    information = _by_column(sample, problem.size, _gradients(problem, solved, sample)[:, :scores])
    own = np.linalg.inv(information + penalty * np.eye(scores))
    pull = np.linalg.inv(information[0] + _VAGUE * np.eye(scores)) @ information
    own[common], pull[common] = 0, 0
    return own, pull


def _gradients(problem: Problem, solved: Weights, rows: Log) -> np.ndarray:
    return problem.fits(solved, rows)[1] * np.sqrt(rows.weight)[:, None]


def _information(matrix: sparse.csr_array, gradients: np.ndarray, scores: int) -> np.ndarray:
    """The sum of the outer products of the rows' gradients, in all the weights of this design."""
    turned, by_parameters = matrix.T.tocsr(), gradients[:, scores:]

    def block(pair: tuple[int, int]) -> np.ndarray:
        weighted = turned.data * gradients[:, pair].prod(axis=1)[turned.indices]
        return (sparse.csr_array((weighted, turned.indices, turned.indptr), turned.shape) @ matrix).toarray()

    pairs = list(itertools.combinations_with_replacement(range(scores), 2))
    blocks = dict(zip(pairs, threads.each(block, pairs, "Covariance"), strict=True))
    by_weights = np.block([[blocks[min(i, j), max(i, j)] for j in range(scores)] for i in range(scores)])
    crossed = np.vstack([turned @ (by_parameters * gradients[:, [score]]) for score in range(scores)])
    return np.block([[by_weights, crossed], [crossed.T, np.einsum("ri,rj->ij", by_parameters, by_parameters)]])


def _by_column(log: Log, size: int, gradients: np.ndarray) -> np.ndarray:
    """The information about each column's own weights."""
    scores = gradients.shape[1]
    products = (gradients[:, :, None] * gradients[:, None]).reshape(len(gradients), -1)
    return (design(log.indices, log.numbers, size).T @ products).reshape(-1, scores, scores)
