"""Logistic regressions of click and conversion on the encoded features, with penalties learnt from the rows.

Each field's weights have a normal prior with its own variance, set by MacKay's (1992) evidence updates. A field
that says nothing is then shrunk away, and no rows are spent on tuning. It runs on the host: the logs are small,
and compiling would cost more than solving.
"""

from typing import NamedTuple

import numpy as np
from scipy import optimize, sparse
from scipy.special import expit, logit

from jaxmta.esmm.training import Batch
from jaxmta.features import Encoded, Encoder

_ROUNDS = 4
_STEPS = 25
_FIRST_VARIANCE = 0.1
_BIN_VARIANCE = 0.003  # a number's slope comes first; its bins must earn their freedom
_POOLING = 5.0  # a field's variance leans on that of all fields as much as on this many well-seen ids


class Regression(NamedTuple):
    """Weights, and their prior variances, with one column a task.

    The rows are the table's, then the numbers', then a slope on the click's logit, which the conversion alone uses,
    and last the intercept.
    """

    weights: np.ndarray
    variances: np.ndarray

    def coefficients(self) -> np.ndarray:
        """What multiplies `design` to give the two logits."""
        plain = np.delete(self.weights, -2, axis=0)
        plain[:-1, 1] += self.weights[-2, 1] * plain[:-1, 0]
        return plain


class _Groups(NamedTuple):
    """The weights that share a variance: each field's, the numbers', and the lent slope."""

    of_weight: np.ndarray
    is_binned: np.ndarray

    def variances(self, weights: np.ndarray, settled: np.ndarray) -> np.ndarray:
        """Each group's summed squared weights, over how many of them the rows settle. The intercept is free."""
        squares, counts = (np.bincount(self.of_weight, part[:-1]) for part in (weights**2, settled))
        plain = ~self.is_binned
        pooled = (squares[plain].sum() + _POOLING * _FIRST_VARIANCE) / (counts[plain].sum() + _POOLING)
        leaning = np.where(plain, pooled, _BIN_VARIANCE)
        return np.append(((squares + _POOLING * leaning) / (counts + _POOLING))[self.of_weight], np.inf)


def design(features: Encoded, size: int) -> sparse.csr_array:
    """A row an impression: its rows of a table of `size`, with a list's items sharing 1; its numbers; and a 1."""
    rows, fields = features.indices.shape
    ends = fields * np.arange(rows + 1)
    ids = sparse.csr_array((np.ones(rows * fields), features.indices.ravel(), ends), shape=(rows, size))
    if features.items is not None:
        means = features.list_means(size)
        ids += sparse.csr_array((means.data, means.indices, means.indptr[:: features.lengths.shape[1]]), (rows, size))
    return sparse.hstack([ids, sparse.csr_array(np.column_stack([features.numbers, np.ones(rows)]))], format="csr")


def regress(rows: Batch, encoder: Encoder, earlier: Regression | None = None) -> Regression:
    """Fit the click on all rows, then the conversion on the clicked ones. `earlier` lends its penalties."""
    matrix, sizes = design(rows.features, encoder.size), [*np.diff(encoder.offsets), len(encoder.scales), 1]
    is_binned = np.array([*(name in encoder.fields.numeric for name in encoder.names), False, False])
    groups = _Groups(np.repeat(np.arange(len(sizes)), sizes), is_binned)
    starts = [earlier and Regression(*(part[:, task] for part in earlier)) for task in range(2)]
    clicked, weight = rows.click, rows.weight.astype(float)
    clicks = _Task(matrix, np.zeros(len(clicked)), clicked, weight, np.ones(len(clicked)))
    ctr = clicks.fit(groups, starts[0])
    # What makes a click likely often makes a conversion so, and clicks are many.
    lent = clicks.left_out_logits(ctr)[clicked] - ctr.weights[-1]
    conversions = _Task(matrix[clicked], lent, rows.conversion[clicked], weight[clicked], rows.seen[clicked])
    cvr = conversions.fit(groups, starts[1])
    return Regression(*map(np.column_stack, zip(ctr, cvr, strict=True)))


class _Task:
    """One weighted logistic regression, on the rows of `design` and one more input.

    `seen` is the chance that a row's outcome would have shown by now. Below 1, a no may yet turn into a yes.
    """

    def __init__(
        self, matrix: sparse.csr_array, lent: np.ndarray, outcome: np.ndarray, weight: np.ndarray, seen: np.ndarray
    ) -> None:
        self.inputs = sparse.hstack([matrix[:, :-1], sparse.csr_array(lent[:, None]), matrix[:, -1:]], format="csr")
        self.squares, self.outcome, self.weight = self.inputs.power(2), outcome, weight
        self.watched, self.pending = weight * seen, np.flatnonzero(~outcome & (seen < 1))
        self.log_survival = np.log1p(-seen[self.pending])

    def left_out_logits(self, fitted: Regression) -> np.ndarray:
        """About what each row's logit would be had the fit not seen that row, as it has not seen new ones."""
        logits = self.inputs @ fitted.weights
        leverage = self.squares @ (1 / self._precision(*fitted))
        return logits - leverage * self.weight * (self.outcome - expit(logits))

    def fit(self, groups: _Groups, start: Regression | None) -> Regression:
        if start is not None:
            return Regression(self._solve(*start), start.variances)
        weights = np.zeros(self.inputs.shape[1])
        variances = groups.variances(weights, weights)
        weights[-1] = logit((self.weight @ self.outcome + 0.5) / (self.weight.sum() + 1))
        weights = self._solve(weights, variances)
        for _ in range(_ROUNDS):
            variances = groups.variances(weights, 1 - 1 / (self._precision(weights, variances) * variances))
            weights = self._solve(weights, variances)
        return Regression(weights, variances)

    def _precision(self, weights: np.ndarray, variances: np.ndarray) -> np.ndarray:
        """The diagonal of the penalised loss's Hessian."""
        chance = expit(self.inputs @ weights)
        return (self.watched * chance * (1 - chance)) @ self.squares + 1 / variances + 1e-9

    def _losses(self, logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's loss, and its slope in the logit."""
        losses, errors = np.logaddexp(0, logits) - self.outcome * logits, expit(logits) - self.outcome
        later = logits[self.pending] + self.log_survival
        losses[self.pending] -= np.logaddexp(0, later)
        errors[self.pending] -= expit(later)
        return losses, errors

    def _solve(self, weights: np.ndarray, variances: np.ndarray) -> np.ndarray:
        """L-BFGS from these weights, in units in which each has a curvature near 1."""
        scale = self._precision(weights, variances) ** -0.5

        def loss_and_gradient(scaled: np.ndarray) -> tuple[float, np.ndarray]:
            weights = scaled * scale
            logits, pull = self.inputs @ weights, weights / variances
            losses, errors = self._losses(logits)
            loss = (self.weight * losses).sum() + (weights * pull).sum() / 2
            return loss, scale * ((self.weight * errors) @ self.inputs + pull)

        options = {"maxiter": _STEPS, "ftol": 1e-7}
        return (
            scale
            * optimize.minimize(loss_and_gradient, weights / scale, jac=True, method="L-BFGS-B", options=options).x
        )
