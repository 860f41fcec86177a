import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxmta import solvers


def rosenbrock(point, centre=1.0):
    return (centre - point["x"]) ** 2 + 100 * (point["y"] - point["x"] ** 2) ** 2


def minimise(objective, start, max_steps=500):
    return solvers.lbfgs(objective, start, tolerance=1e-9, max_steps=max_steps)


START = {"x": np.float32(-1.2), "y": np.float32(1.0)}


def test_many_curved_valleys_at_once():
    centres = jnp.array([1.0, -0.5, 2.0])
    found = jax.jit(jax.vmap(lambda centre: minimise(lambda point: rosenbrock(point, centre), START)))(centres)
    assert found.converged.all()
    assert len(set(found.steps.tolist())) == 3
    np.testing.assert_allclose(found.position["x"], centres, atol=1e-3)
    np.testing.assert_allclose(found.position["y"], centres**2, atol=4e-3)


@jax.jit
def least_squares(matrix, target):
    return minimise(lambda x: jnp.sum((matrix @ x - target) ** 2) / 2, jnp.zeros(matrix.shape[1]))


@given(st.integers(0, 10_000))
def test_least_squares_agree_with_numpy_below_the_rounding_of_the_loss(seed):
    random = np.random.default_rng(seed)
    matrix, target = random.normal(size=(200, 15)) / 14, 10 * random.normal(size=200)
    found = least_squares(matrix, target)
    assert found.converged
    np.testing.assert_allclose(found.position, np.linalg.lstsq(matrix, target)[0], atol=2e-4)


def test_it_backs_out_of_a_region_where_the_objective_is_undefined():
    found = minimise(lambda x: 50 * x - jnp.log(x), jnp.float32(1.0))
    assert found.converged
    assert found.position == pytest.approx(0.02, rel=1e-3)


def test_it_leaves_a_hilltop_for_the_valley():
    found = minimise(lambda x: jnp.cos(x), jnp.float32(0.01))
    assert found.converged
    assert found.value == pytest.approx(-1)


def test_running_out_of_steps_is_not_convergence():
    found = minimise(rosenbrock, START, max_steps=10)
    assert (found.converged, found.steps) == (False, 10)
    assert found.value == pytest.approx(rosenbrock(found.position))
    assert found.value < rosenbrock(START)


def test_nan_is_not_convergence_and_ends_soon():
    found = minimise(lambda x: jnp.nan * x, jnp.float32(1.0))
    assert not found.converged
    assert found.steps < 20


def test_the_derivative_of_a_minimum():
    def root(scale):
        found = minimise(lambda x: jnp.exp(x) - jax.lax.stop_gradient(scale) * x, jnp.float32(0.0))
        return solvers.implicit(lambda x: jnp.exp(x) - scale * x, found.position)

    assert jax.jit(jax.value_and_grad(root))(4.0) == pytest.approx((np.log(4), 0.25), rel=1e-3)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_it_follows_the_dtype(dtype):
    with jax.enable_x64(True):
        found = jax.eval_shape(lambda x: minimise(jnp.cos, x), dtype(1.0))
    assert found.position.dtype == found.value.dtype == dtype
