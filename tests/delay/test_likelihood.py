import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from jaxmta import delay

log_likelihood = jax.jit(delay.log_likelihood)


def by_scipy(logit, log_rate, time, converted):
    p, waits = special.expit(logit), stats.expon(scale=np.exp(-log_rate))
    return np.where(converted, np.log(p) + waits.logpdf(time), np.log(1 - p + p * waits.sf(time)))


@given(st.floats(-12, 12), st.floats(-5, 3), st.floats(0, 30), st.booleans())
def test_it_agrees_with_scipy(logit, log_rate, time, converted):
    expected = by_scipy(logit, log_rate, time, converted)
    assert log_likelihood(logit, log_rate, time, converted) == pytest.approx(expected, rel=1e-5, abs=1e-6)


def test_first_and_second_derivatives_agree_with_differences_even_at_zero():
    grid = np.array(list(itertools.product([-2.0, 0.0, 1.0, 3.0], [-1.0, 0.0], [0.0, 1.0], [0, 1])))
    scores, time, converted = grid[:, :2], grid[:, 2], grid[:, 3] > 0

    def one(scores, time, converted):
        return delay.log_likelihood(*scores, time, converted)

    def difference(function):
        steps = 1e-4 * np.eye(2)
        return lambda x: np.stack([(function(x + step) - function(x - step)) / 2e-4 for step in steps], axis=-1)

    first = difference(lambda scores: by_scipy(*scores.T, time, converted))
    for derivative, expected in [(jax.grad(one), first), (jax.hessian(one), difference(first))]:
        np.testing.assert_allclose(jax.jit(jax.vmap(derivative))(scores, time, converted), expected(scores), atol=1e-5)


@pytest.mark.parametrize("resolution", [None, 1.0])
def test_extreme_scores_give_finite_values_and_gradients(resolution):
    extremes = [-100.0, 0.0, 100.0]
    logit, log_rate, time, converted = jnp.array(list(itertools.product(extremes, extremes, [0, 1, 1e8], [0, 1]))).T
    each = jax.value_and_grad(lambda *row: delay.log_likelihood(*row, resolution), (0, 1))
    values, gradients = jax.jit(jax.vmap(each))(logit, log_rate, time, converted > 0)
    assert values.dtype == jnp.float32
    assert np.isfinite([values, *gradients]).all()


def test_at_a_resolution_the_outcomes_probabilities_add_up_to_one():
    days = np.arange(8.0)
    converts = np.exp(log_likelihood(special.logit(0.2), np.log(0.25), days, True, 1.0))
    waits = np.exp(log_likelihood(special.logit(0.2), np.log(0.25), days, False, 1.0))
    np.testing.assert_allclose(converts, 0.2 * np.diff(stats.expon.cdf(days + 0.5, scale=4), prepend=0), rtol=1e-5)
    np.testing.assert_allclose(np.cumsum(converts) + waits, 1, rtol=1e-6)


def test_a_pending_click_after_one_mean_delay():
    logit = special.logit(0.2)
    assert delay.will_convert(logit, -1.0) == pytest.approx(0.0842, abs=5e-5)
    assert delay.converts_between(logit, np.log(0.25), 4.0, np.inf) == pytest.approx(0.0842, abs=5e-5)


def test_conversion_between_two_times():
    p, waits = 0.2, stats.expon(scale=4)
    elapsed = np.array([0.0, 3.0, 7.0, 9.0])
    each = jax.jit(jax.vmap(jax.value_and_grad(delay.converts_between), (None, None, 0, None)))
    chance, slope = each(special.logit(p), np.log(0.25), elapsed, 7.0)
    pending = 1 - p * waits.cdf(elapsed)
    np.testing.assert_allclose(chance, p * np.maximum(waits.cdf(7) - waits.cdf(elapsed), 0) / pending, atol=1e-6)
    np.testing.assert_allclose(slope, chance * (1 - p) / pending, atol=1e-6)


def test_a_column_against_a_row_is_refused():
    with pytest.raises(AssertionError, match="shape"):
        delay.log_likelihood(jnp.zeros((3, 1)), jnp.zeros(3), jnp.ones(3), jnp.ones(3, bool))
