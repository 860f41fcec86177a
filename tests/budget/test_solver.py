import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize

from jaxmta import budget, mmm
from jaxmta.budget.feasible import project


@pytest.fixture(autouse=True)
def float64():
    with jax.enable_x64(True):
        yield


@jax.jit
def solve_hills(beta, half, slope, total, lower, upper, start):
    return budget.solve(lambda spend: beta * mmm.hill(spend, half, slope), total, lower, upper, start)


def best_of_slsqp(beta, half, slope, lower, upper, random):
    def loss(spend):
        lifted = (spend.clip(1e-12) / half) ** slope
        return -beta @ (lifted / (1 + lifted))

    total = {"type": "eq", "fun": lambda spend: spend.sum() - 1}
    starts = random.dirichlet(np.full(len(beta), 0.5), 30).clip(lower, upper)
    ends = [minimize(loss, x, method="SLSQP", bounds=np.c_[lower, upper], constraints=total) for x in starts]
    return max(-end.fun for end in ends if abs(end.x.sum() - 1) < 1e-7)


@pytest.mark.parametrize("seed", range(40))
def test_plans_match_slsqp_from_many_starts(seed):
    random = np.random.default_rng(seed)
    beta, half, slope = random.lognormal(0, 0.7, 6), random.lognormal(-1.7, 0.8, 6), random.uniform(0.5, 4, 6)
    start = random.dirichlet(np.ones(6))
    bounded = random.random((2, 6)) < seed % 3 / 2
    lower, upper = np.where(bounded[0], 0.5 * start, 0), np.where(bounded[1], 1.5 * start, 1).clip(0, 1)
    money = 10.0 ** random.integers(-3, 7)
    found = solve_hills(money * beta, money * half, slope, money, money * lower, money * upper, money * start)
    shares = np.array(found.spend) / money
    assert found.converged and shares.sum() == pytest.approx(1, abs=1e-9)
    assert (shares >= lower - 1e-9).all() and (shares <= upper + 1e-9).all()
    assert found.gain.sum() / money >= (1 - 1e-4) * best_of_slsqp(beta, half, slope, lower, upper, random)
    assert found.gain.sum() / money >= beta @ mmm.hill(start, half, slope)


@pytest.mark.parametrize("slope", [0.5, 1.0])
def test_equal_concave_channels_share_equally_though_one_starts_at_zero(slope):
    ones = np.ones(3)
    found = solve_hills(ones, 50 * ones, slope * ones, 300.0, 0 * ones, np.inf * ones, np.array([200.0, 100, 0]))
    np.testing.assert_allclose(found.spend, 100, rtol=1e-4)


def test_impossible_bounds_and_gains_that_are_not_numbers_do_not_pass_as_success():
    ones = np.ones(3)
    assert not solve_hills(ones, ones, ones, 50.0, 40 * ones, 60 * ones, ones).converged
    assert not solve_hills(np.nan * ones, ones, ones, 3.0, 0 * ones, 3 * ones, ones).converged


def test_under_vmap_and_grad_against_the_closed_form():
    """With gains w sqrt(x), spend goes in proportion to w^2."""

    def found(weights, total):
        bounds = jnp.zeros(3), jnp.full(3, jnp.inf)
        return budget.solve(lambda spend: weights * mmm.power(spend, 0.5), total, *bounds, jnp.ones(3)).spend

    def wanted(weights, total):
        return total * weights**2 / jnp.sum(weights**2)

    weights, totals = jnp.array([1.0, 2.0, 3.0]), jnp.array([1.0, 700.0])
    over_totals = jax.jit(jax.vmap(found, (None, 0)))(weights, totals)
    np.testing.assert_allclose(over_totals, [wanted(weights, total) for total in totals], rtol=1e-4)
    slopes = [jax.jit(jax.jacrev(function, (0, 1)))(weights, 7.0) for function in (found, wanted)]
    for ours, theirs in zip(*slopes, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-3)
    with jax.enable_x64(False):
        single = jax.jit(found)(np.float32([1, 2, 3]), 14.0)
    assert single.dtype == np.float32 and single.tolist() == pytest.approx([1, 4, 9], rel=1e-2)


@given(st.integers(0, 1000))
def test_projection_is_the_nearest_feasible_point(seed):
    random = np.random.default_rng(seed)
    point, rate, inside = random.normal(size=4), random.uniform(0.2, 2, 4), random.dirichlet(np.ones(4))
    lower, upper = inside * random.choice([0, 0.5, 1], 4), inside * random.choice([1, 2, 9], 4)
    found = project(point, lower, upper, rate)
    assert found.sum() == pytest.approx(1) and (found >= lower - 1e-12).all() and (found <= upper + 1e-12).all()
    assert ((point - found) / rate) @ (inside - found) <= 1e-9
