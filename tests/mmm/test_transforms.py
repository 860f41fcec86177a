import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jax.test_util import check_grads
from scipy.signal import lfilter

from jaxmta import mmm

SHAPE = mmm.Shape(mmm.Curve(mmm.geometric, ("retention",)), mmm.Curve(mmm.hill, ("half", "slope")), lags=2)


def draw(retention=0.8, half=1.0, slope=1.0, beta=1.0):
    values = {"retention": retention, "half": half, "slope": slope}
    return {name: jnp.array([value]) for name, value in values.items()} | {"beta": jnp.array([[beta]])}


@given(st.integers(0, 1000))
def test_carryover_is_a_normalised_filter_for_each_channel(seed):
    random = np.random.default_rng(seed)
    spend, weights = random.exponential(size=(5, 2, 3)), random.uniform(0.1, 2, (7, 3))
    wanted = np.stack([lfilter(w / w.sum(), 1, spend[..., c], axis=0) for c, w in enumerate(weights.T)], -1)
    np.testing.assert_allclose(mmm.carryover(spend, weights), wanted, rtol=1e-5)
    np.testing.assert_allclose(mmm.carryover(spend, weights[:, 0])[..., 0], wanted[..., 0], rtol=1e-5)


def test_curves_have_their_closed_forms():
    np.testing.assert_allclose(mmm.hill(jnp.array([1.0, 2.0, 4.0]), 2.0, 2.0), [0.2, 0.5, 0.8], rtol=1e-6)
    np.testing.assert_allclose(mmm.power(jnp.array([0.0, 4.0]), 0.5), [0, 2], rtol=1e-6)
    np.testing.assert_allclose(mmm.delayed(jnp.arange(4.0), 0.5, 1.0), [0.5, 1, 0.5, 0.0625], rtol=1e-6)
    media = np.array([0, 1e-9, 0.3, 2, 50])
    np.testing.assert_allclose(mmm.knee(media, 2.0, 1.5, 1.0), mmm.hill(media, 2.0, 1.5), rtol=1e-5)
    np.testing.assert_allclose(mmm.knee(media, 1.0, 1.0, 4.0), media / (media**4 + 15) ** 0.25, rtol=1e-5)
    assert np.isnan(mmm.hill(np.nan, 1.0, 1.0))


@pytest.mark.parametrize(("spend", "retention", "lags"), [([0, 0, 5, 0], 0.0, 2), ([1] + [0] * 400, 0.1, 401)])
def test_no_carryover_gives_no_response_and_finite_gradients(spend, retention, lags):
    def effect(spend, retention, half, slope):
        carried = mmm.carryover(spend, mmm.geometric(jnp.arange(lags), retention))
        return mmm.hill(carried, half, slope) + mmm.knee(carried, half, slope, 8 * slope), carried

    arguments = jnp.array(spend, jnp.float32), retention, 1.0, 0.5
    response, carried = jax.jit(effect)(*arguments)
    assert (carried == 0).sum() >= 3 and (response[carried == 0] == 0).all() and response.max() > 0
    gradients = jax.jit(jax.grad(lambda *values: effect(*values)[0].sum(), range(4)))(*arguments)
    assert all(np.isfinite(gradient).all() for gradient in gradients)


def test_history_carries_into_a_plan_with_no_spend():
    response = mmm.response(SHAPE, draw(half=100.0), jnp.array([100.0, 0, 0])[:, None, None])
    carried = 100 * 0.8 / 1.8
    np.testing.assert_allclose(response.ravel(), [carried / (carried + 100), 0], rtol=1e-6)


MEDIA = np.linspace(0.5, 2, 4)
CORE = {
    "carryover": lambda x: mmm.carryover(x, x[:3] ** 2),
    "hill": lambda x: mmm.hill(x, x[0], x[1]),
    "knee": lambda x: mmm.knee(x, x[0], x[1], x[2]),
    "power": lambda x: mmm.power(x, x[0]),
    "geometric": lambda x: mmm.geometric(jnp.arange(3), x[0] / 4),
    "weibull": lambda x: mmm.weibull(jnp.arange(3), x[0], x[1]),
    "logistic": lambda x: mmm.logistic(x, x[0]),
    "michaelis_menten": lambda x: mmm.michaelis_menten(x, x[0]),
    "delayed": lambda x: mmm.delayed(jnp.arange(3), x[0] / 4, x[1]),
    "response": lambda x: mmm.response(SHAPE, draw(x[0] / 4, x[1], x[2], x[3]), x[:, None, None]),
    "incremental": lambda x: mmm.incremental(
        SHAPE, draw(x[0] / 4, x[1], x[2], x[3]), x[:, None, None], x[:, None, None] / 2, x[1:, None]
    ),
}


@pytest.mark.parametrize("name", CORE)
def test_core_under_jit_vmap_and_grad(name):
    function = jax.jit(CORE[name])
    with jax.enable_x64(True):
        rows = jnp.array([MEDIA, 1.5 * MEDIA])
        np.testing.assert_allclose(jax.vmap(function)(rows), [CORE[name](row) for row in rows], rtol=1e-12)
        check_grads(lambda x: function(jnp.asarray(x)), (rows[0],), order=1)
        assert function(rows[0]).dtype == jnp.float64
        assert function(rows[0].astype(jnp.float32)).dtype == jnp.float32
