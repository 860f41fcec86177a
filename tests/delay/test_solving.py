import operator

import jax
import numpy as np
import pytest
from scipy import optimize, special

from jaxmta import delay
from jaxmta.compiling import for_small_arrays

SIZE = 12


def log(seed, length=1500):
    random = np.random.default_rng(seed)
    indices = np.stack([random.integers(0, 3, length), random.integers(3, 11, length)], axis=1)
    numbers = 5 + 2 * random.normal(size=(length, 1))
    logit, log_rate = (random.normal(0, 0.4, (SIZE, 2))[indices].sum(1) - 0.2 * numbers).T
    wait, elapsed = random.exponential(np.exp(-log_rate)), random.uniform(0, 20, length)
    converted = (random.random(length) < special.expit(logit)) & (wait < elapsed)
    return delay.Rows(indices, numbers, np.where(converted, wait, elapsed), converted, np.ones(length))


def solve(rows, penalty, method="lbfgs"):
    return delay.solve(delay.base_rates(rows, SIZE), rows, penalty, method=method)


def solve_each(logs, penalties):
    """Three advertisers at once."""
    stacked = jax.tree.map(lambda *arrays: np.stack(arrays), *logs)
    found = jax.device_get(for_small_arrays(SOLVE_MANY)(stacked, np.array(penalties)))
    return [jax.tree.map(operator.itemgetter(number), found) for number in range(len(logs))]


SOLVE_MANY = jax.vmap(solve)


def flat(weights):
    return np.vstack(weights[:3]).ravel()


def by_scipy(rows, penalty):
    """The paper's loss on a dense matrix, by BFGS with numerical gradients."""
    matrix = np.hstack([np.ones((len(rows.time), 1)), np.eye(SIZE)[rows.indices].sum(1), rows.numbers])

    def loss(weights):
        logit, log_rate = (matrix @ weights.reshape(-1, 2)).T
        p, rate = special.expit(logit), np.exp(log_rate)
        late = p * np.exp(-rate * rows.time)
        fits = np.log(np.where(rows.converted, rate * late, 1 - p + late))
        return (penalty / 2 * weights[2:] @ weights[2:] - rows.weight @ fits) / len(fits)

    start = np.zeros(2 * matrix.shape[1])
    found = optimize.minimize(loss, start, jac="3-point", options={"gtol": 1e-9})
    return found.x, found.fun * len(rows.time)


def test_many_advertisers_reach_scipys_optimum_in_float32_in_few_steps():
    logs, penalties = [log(seed) for seed in range(3)], [0.5, 2.0, 50.0]
    for found, rows, penalty in zip(solve_each(logs, penalties), logs, penalties, strict=True):
        weights, loss = by_scipy(rows, penalty)
        assert found.converged and found.steps < 35
        assert found.position.table.dtype == np.float32
        assert found.value == pytest.approx(loss, rel=1e-6)
        np.testing.assert_allclose(flat(found.position), weights, atol=2e-3)


def test_a_weight_counts_as_repeated_rows():
    rows = log(1)
    picked = np.repeat(np.arange(0, 1500, 2), 2)
    logs = [jax.tree.map(lambda array: array[picked], rows), rows._replace(weight=np.tile([2.0, 0.0], 750)), rows]
    repeated, weighted, whole = (flat(found.position) for found in solve_each(logs, [2.0] * 3))
    assert np.abs(weighted - repeated).max() < 1e-3 < np.abs(whole - repeated).max()


def test_derivatives_of_the_solution_agree_with_refitting():
    rows = log(0)

    def outputs(penalty, stretch):
        found = solve(rows._replace(time=rows.time * stretch), penalty)
        return found.position.table[4, 0] + found.position.bias[1] + found.value / 100

    by_penalty, by_stretch = for_small_arrays(jax.grad(outputs, (0, 1)))(2.0, 1.0)
    (below, low), (above, high) = by_scipy(rows, 1.95), by_scipy(rows, 2.05)
    change = (above - below)[[10, 1]].sum() + (high - low) / 100
    assert by_penalty == pytest.approx(change / 0.1, rel=0.02)
    assert by_stretch == pytest.approx(rows.converted.sum() / 100 - 1, abs=5e-3)


@pytest.mark.parametrize(("dtype", "method"), [(np.float32, "em"), (np.float64, "lbfgs")])
def test_it_follows_the_dtype(dtype, method):
    rows = jax.tree.map(lambda array: array.astype(dtype) if array.dtype == float else array, log(0))
    with jax.enable_x64(True):
        found = jax.eval_shape(lambda rows: solve(rows._replace(weight=1.0), 2.0, method), rows)
    assert {leaf.dtype for leaf in jax.tree.leaves([found.position, found.value])} == {np.dtype(dtype)}


@pytest.mark.parametrize(("dtype", "method"), [(np.float32, "lbfgs"), (np.float64, "em")])
def test_the_core_runs_strictly_and_lowers_for_accelerators(strictly, dtype, method):
    def slope_at_the_optimum(rows):
        found = solve(rows, 3.0, method)
        return found.converged, jax.grad(delay.loss)(found.position, rows, 3.0).table

    converged, slope = strictly(slope_at_the_optimum, log(0), dtype=dtype)
    assert converged and np.abs(slope).max() < 0.05
