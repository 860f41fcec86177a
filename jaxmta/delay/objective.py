"""The penalised loss of a whole click log, and what the log says about the parameters that all clicks share."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array, Bool, Float, Int

from jaxmta import devices
from jaxmta.delay import likelihood
from jaxmta.delay.distributions import Distribution
from jaxmta.delay.linear import Weights, scores
from jaxmta.processes import Mesh


class Rows(NamedTuple):
    """Clicks as arrays.

    Attributes:
        indices: each field's row in the table of weights.
        numbers: numeric features; the penalty suits them best at a standard deviation of 1.
        time: the delay if the click has converted, else the time since the click, in any one unit.
        weight: how many clicks the row stands for; 0 leaves it out.
        resolution, window: as in `log_likelihood`.
        places: if given, `time`, `converted` and `resolution` list the distinct outcomes, and this gives each
            row's. The distribution is then evaluated once an outcome.
    """

    indices: Int[Array, "rows fields"]
    numbers: Float[Array, "rows numeric"]
    time: Float[Array, "outcomes"]
    converted: Bool[Array, "outcomes"]
    weight: Float[Array, "rows"] | float = 1.0
    resolution: ArrayLike | None = None
    window: ArrayLike | None = None
    places: Int[Array, "rows"] | None = None

    @property
    def counts(self) -> Float[Array, "rows"]:
        """`weight`, with one entry a row."""
        return jnp.full(len(self.numbers), self.weight, jnp.result_type(self.time, float))

    def each(self, by_outcome: Array) -> Array:
        """Values that belong to the outcomes, with one entry a row."""
        if self.places is None:
            return by_outcome
        return jnp.asarray(by_outcome).at[self.places].get(mode="promise_in_bounds", wrap_negative_indices=False)

    def log_evidence(self, log_rate: Float[Array, "rows"], distribution: Distribution) -> Float[Array, "rows"]:
        known = likelihood.span(distribution, self.time, self.converted, self.resolution, self.window)
        known = known._replace(before=self.each(known.before), inside=self.each(known.inside))
        return likelihood.log_evidence(log_rate, known, self.each(self.converted), exact=self.resolution is None)


class Information(NamedTuple):
    """What the rows and the prior say of the shared parameters: the biases, then the distribution's."""

    data: Float[Array, "shared shared"]
    prior: Float[Array, "shared shared"]


def regularisation(weights: Weights, penalty: ArrayLike) -> Float[Array, ""]:
    """Half the penalty, times the squares of all weights but the biases; and the distribution's prior."""
    strain = weights.distribution.strain(weights.bias[1:])
    squares = jnp.vdot(weights.table, weights.table) + jnp.vdot(weights.slopes, weights.slopes)
    return (penalty * squares + sum(jnp.sum(each * each) for each in strain)) / 2


def loss(weights: Weights, rows: Rows, penalty: ArrayLike, mesh: Mesh = None) -> Float[Array, ""]:
    """The rows' summed negative log likelihood, plus the regularisation. Rows may be split evenly over a `mesh`."""
    fits = likelihood.from_evidence(*terms(weights, rows, mesh), rows.each(rows.converted))
    return regularisation(weights, penalty) - jnp.sum(rows.weight * fits)


def terms(weights: Weights, rows: Rows, mesh: Mesh) -> tuple[Float[Array, "rows"], Float[Array, "rows"]]:
    """Each row's logit, and the log evidence of its delay or its wait."""
    logit, log_rate = devices.by_rows(scores, mesh)(weights, rows.indices, rows.numbers)
    return logit, rows.log_evidence(log_rate, weights.distribution)


def with_gradients(
    function: Callable[..., Array], distribution: Distribution, window: ArrayLike | None, *columns: Array | None
) -> tuple[Float[Array, "rows"], Float[Array, "rows shared"]]:
    """`log_likelihood` or `converts_between` of each row, with the row's own gradient in the shared parameters."""

    def of_row(parameters: Array, *row: Array) -> Array:
        return function(*row, distribution=distribution._replace(parameters=parameters), window=window)

    each = jax.vmap(lambda row: jax.value_and_grad(of_row, (0, 1, 2))(distribution.parameters, *row))
    values, (by_parameters, by_logit, by_rate) = each(columns)
    return values, jnp.column_stack([by_logit, by_rate, by_parameters])


def information(weights: Weights, rows: Rows) -> Information:
    """The empirical Fisher information at these weights."""
    resolution = None if rows.resolution is None else rows.each(jnp.broadcast_to(rows.resolution, rows.time.shape))
    columns = *scores(weights, rows.indices, rows.numbers), rows.each(rows.time), rows.each(rows.converted), resolution
    _, gradients = with_gradients(likelihood.log_likelihood, weights.distribution, rows.window, *columns)
    data = jnp.matmul(gradients.T * rows.counts, gradients, precision="highest")
    return Information(data, prior_information(weights.bias, weights.distribution))


def prior_information(bias: Float[Array, "scores"], distribution: Distribution) -> Float[Array, "shared shared"]:
    """The curvature of the distribution's prior."""

    def strain(shared: Array) -> Array:
        moved = distribution._replace(parameters=shared[len(bias) :])
        return jnp.concatenate([shared[:0], *moved.strain(shared[1 : len(bias)])])

    slopes = jax.jacfwd(strain)(jnp.concatenate([bias, distribution.parameters]))
    return jnp.matmul(slopes.T, slopes, precision="highest")
