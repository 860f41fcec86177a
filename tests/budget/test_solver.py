import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import LinearConstraint, linprog, minimize

from jaxmta import budget, mmm
from jaxmta.budget import feasible, risk

GROUPS = [[0, 1], [0, 1, 4], [2, 5]]
MEMBERS = np.array([np.isin(range(6), group) for group in GROUPS], float)


@pytest.fixture(autouse=True)
def float64():
    with jax.enable_x64(True):
        yield


@jax.jit
def solve_hills(beta, half, slope, total, lower, upper, start, ends):
    groups = [budget.Group(cells, *pair) for cells, pair in zip(GROUPS, ends, strict=True)]
    return budget.solve(lambda spend: beta * mmm.hill(spend, half, slope), total, lower, upper, start, groups)


def around(inside, random):
    return inside * random.choice([0, 0, 0.5, 1], len(inside)), inside * random.choice([1.1, 2, 99], len(inside))


@pytest.mark.parametrize("seed", range(25))
def test_plans_match_slsqp_from_many_starts(seed):
    random = np.random.default_rng(seed)
    beta, half, slope = random.lognormal(0, 0.7, 6), random.lognormal(-1.7, 0.8, 6), random.uniform(0.5, 4, 6)
    start, money = random.dirichlet(np.ones(6)), 10.0 ** random.integers(-3, 7)
    bounds, ends = np.transpose(around(start, random)), np.transpose(around(MEMBERS @ start, random))
    found = solve_hills(money * beta, money * half, slope, money, *money * bounds.T, money * start, money * ends)
    shares = np.array(found.spend) / money
    assert found.converged and shares.sum() == pytest.approx(1, abs=1e-9)
    assert np.clip(shares, *bounds.T) == pytest.approx(shares, abs=1e-9)
    assert np.clip(MEMBERS @ shares, *ends.T) == pytest.approx(MEMBERS @ shares, abs=1e-9)

    def loss(spend):
        return -beta @ (1 / (1 + (half / spend.clip(1e-12)) ** slope))

    rules = {"bounds": bounds, "constraints": [LinearConstraint(np.ones(6), 1, 1), LinearConstraint(MEMBERS, *ends.T)]}
    rivals = [minimize(loss, x, method="SLSQP", **rules) for x in random.dirichlet(np.full(6, 0.5), 12)]
    assert found.gain.sum() / money >= (1 - 1e-4) * max(-end.fun for end in rivals if end.success)
    assert found.gain.sum() / money >= -loss(start)


@pytest.mark.parametrize("slope", [0.5, 1.0])
def test_equal_concave_channels_share_equally_though_some_start_at_zero(slope):
    ones, start, ends = np.ones(6), np.array([400.0, 200, 0, 0, 0, 0]), np.tile([0, np.inf], (3, 1))
    found = solve_hills(ones, 50 * ones, slope * ones, np.float64(600), 0 * ones, np.inf * ones, start, ends)
    np.testing.assert_allclose(found.spend, 100, rtol=1e-4)


@pytest.mark.parametrize(("beta", "lower", "cap"), [(1.0, 40.0, 99.0), (np.nan, 0.0, 99.0), (1.0, 5.0, 8.0)])
def test_impossible_bounds_and_gains_that_are_not_numbers_do_not_pass_as_success(beta, lower, cap):
    ones, ends = np.ones(6), np.tile([0, cap], (3, 1))
    assert not solve_hills(beta * ones, ones, ones, np.float64(50), lower * ones, 60 * ones, ones, ends).converged


def test_under_vmap_grad_and_jax_s_guards_against_the_closed_form(strictly):
    """With gains w sqrt(x), spend goes in proportion to w^2."""

    def found(weights, total):
        bounds = jnp.zeros(3), jnp.full(3, jnp.inf)
        return budget.solve(lambda spend: weights * mmm.power(spend, 0.5), total, *bounds, jnp.ones(3)).spend

    def wanted(weights, total):
        return total * weights**2 / jnp.sum(weights**2)

    def with_slopes(function):
        both = jax.vmap(lambda *point: (function(*point), jax.jacrev(function, (0, 1))(*point)), (None, 0))
        return jax.tree.leaves(jax.jit(both)(np.array([1.0, 2.0, 3.0]), np.array([1.0, 700.0])))

    for ours, theirs in zip(with_slopes(found), with_slopes(wanted), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-3)
    for dtype in (np.float32, np.float64):
        assert strictly(found, np.array([1.0, 2, 3]), 14.0, dtype=dtype) == pytest.approx([1, 4, 9], rel=1e-2)


@given(st.integers(0, 10_000))
def test_projection_is_the_nearest_feasible_point(seed):
    """No feasible point lies further along the direction from the projection to the point."""
    random = np.random.default_rng(seed)
    point, rate, inside = random.normal(size=6), random.lognormal(0, 2, 6), random.dirichlet(np.ones(6))
    bounds, ends = around(inside, random), around(MEMBERS @ inside, random)
    within = feasible.limits(1.0, *bounds, list(map(budget.Group, GROUPS, *ends)))
    found = feasible.project(point, within, rate)
    assert feasible.excess(found, within) < 1e-12
    pull, sides = (point - found) / rate, (np.r_[MEMBERS, -MEMBERS], np.r_[ends[1], -ends[0]])
    assert -linprog(-pull, *sides, np.ones((1, 6)), [1], np.transpose(bounds)).fun <= pull @ found + 1e-7


@pytest.mark.parametrize(("share", "wanted"), [(1, 5.25), (0.5, 2.5), (0.375, 2.0), (0.1, 1.0)])
def test_the_mean_of_the_worst_share(share, wanted):
    values = np.array([9.0, 1, 4, 7, -50])
    assert risk.worst_mean(values[:4], share) == pytest.approx(wanted)
    value, weights = jax.jit(risk.smooth_worst_mean)(values, np.array([1.0, 1, 1, 1, 0]), share, 1e-3)
    assert value == pytest.approx(wanted, abs=5e-4) and weights @ values == pytest.approx(wanted)
