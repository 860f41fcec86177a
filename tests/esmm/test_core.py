"""The loss, the network and the training step, against plain NumPy and a dense update."""

import functools

import chex
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from jaxmta import esmm
from jaxmta.esmm import adagrad, folding

OFFSETS = np.array([0, 3, 40, 45])
MODEL = esmm.ESMM(size=60, embedding_size=4, hidden=(8, 5))
SGD = optax.sgd(0.3)


def random_batch(seed, rows=32):
    """Three fields, two numbers, and a list that shares rows with the second field. Some lists are empty."""
    random = np.random.default_rng(seed)
    filled = np.arange(3) < random.integers(4, size=(rows, 1))
    features = esmm.Encoded(
        random.integers(OFFSETS[:-1], OFFSETS[1:], size=(rows, 3), dtype=np.int32),
        random.normal(size=(rows, 2)).astype(np.float32),
        (random.integers(30, 50, size=(rows, 3), dtype=np.int32),),
        (filled / np.maximum(filled.sum(1, keepdims=True), 1, dtype=np.float32),),
    )
    click, conversion = random.random((2, rows)) < 0.5
    return esmm.Batch(features, click, conversion, random.integers(3, size=rows).astype(np.float32))


@pytest.fixture(scope="module")
def params():
    random = np.random.default_rng(0)
    shapes = jax.eval_shape(MODEL.init, jax.random.key(0), random_batch(0).features)
    return jax.tree.map(lambda leaf: jnp.asarray(random.normal(0, 0.4, leaf.shape), leaf.dtype), shapes)


def total_loss(params, batch):
    logits = MODEL.apply(params, batch.features)
    return jnp.sum(batch.weight * esmm.loss(*logits, batch.click, batch.conversion))


total_and_gradient = jax.jit(jax.value_and_grad(total_loss))
step = jax.jit(functools.partial(esmm.step, MODEL, SGD))


def test_both_logits_at_minus_three():
    assert expit(float(esmm.ctcvr_logit(-3.0, -3.0))) == pytest.approx(0.002249, abs=5e-7)
    assert np.exp(-esmm.loss(-3.0, -3.0, 1, 1)) / expit(-3) == pytest.approx(0.002249, abs=5e-7)


@given(st.floats(-12, 12), st.floats(-12, 12), st.booleans(), st.booleans())
def test_the_loss_and_its_gradient_equal_their_closed_forms(a, b, click, conversion):
    ctr, cvr, both = expit(a), expit(b), click and conversion
    expected = -np.log(ctr if click else 1 - ctr) - np.log(ctr * cvr if both else 1 - ctr * cvr)
    pull = (ctr * cvr - both) / (1 - ctr * cvr)
    value, gradient = jax.value_and_grad(esmm.loss, (0, 1))(a, b, click, conversion)
    assert value == pytest.approx(expected, rel=1e-4)
    assert gradient == pytest.approx((ctr - click + pull * (1 - ctr), pull * (1 - cvr)), rel=1e-3, abs=1e-6)


def test_logits_of_100_keep_the_loss_and_gradients_finite():
    grid = np.meshgrid([-100.0, 100.0], [-100.0, 100.0], [0, 1], [0, 1], indexing="ij")
    values, gradients = jax.jit(jax.vmap(jax.value_and_grad(esmm.loss, (0, 1))))(*map(np.ravel, grid))
    assert np.isfinite(gradients).all()
    by_case = values.reshape(2, 2, 2, 2)
    assert by_case[0, 0, 1, 1] == pytest.approx(300)
    assert by_case[1, 1, 0, 0] == pytest.approx(200 - np.log(2))
    np.testing.assert_allclose(values, esmm.loss(*map(np.ravel, grid)))


def test_the_loss_refuses_shapes_that_would_broadcast():
    with pytest.raises(AssertionError):
        esmm.loss(jnp.zeros((4, 1)), jnp.zeros((4, 1)), jnp.zeros(4), jnp.zeros(4))


def test_the_network_equals_the_papers_written_out(params):
    features, weights = random_batch(1).features, jax.tree.map(np.asarray, params["params"])
    table = weights["table"]["embedding"]
    pooled = np.einsum("ri,rie->re", features.shares[0], table[features.items[0]])
    inputs = np.hstack([*table[features.indices.T], pooled, features.numbers])
    for name, logit in jax.jit(MODEL.apply)(params, features)._asdict().items():
        tower = weights[name]
        layer = inputs @ np.vstack([tower["embedded"]["kernel"], tower["numbers"]["kernel"]])
        layer += tower["embedded"]["bias"]
        for part in (tower["hidden_1"], tower["output"]):
            layer = np.maximum(layer, 0) @ part["kernel"] + part["bias"]
        np.testing.assert_allclose(logit, layer[:, 0], atol=1e-5)


def test_vmap_over_rows_equals_the_batch(params):
    features = random_batch(1).features
    by_row = jax.jit(jax.vmap(MODEL.apply, (None, 0)))(params, features)
    chex.assert_trees_all_close(by_row, jax.jit(MODEL.apply)(params, features), atol=1e-5)


def test_shifted_logits_move_by_the_shift(params):
    features = random_batch(1).features

    def logits(shifts):
        return jnp.stack(MODEL.apply(esmm.shift_logits(params, *shifts), features))

    plain, shifted = jax.jit(jax.vmap(logits))(np.float32([[0, 0], [1, -2]]))
    np.testing.assert_allclose((shifted - plain).T, [[1, -2]] * 32, atol=1e-5)
    np.testing.assert_allclose(jax.jit(jax.grad(lambda by: logits(by)[1].mean()))(jnp.zeros(2)), [0, 1])


def test_a_batch_with_no_click_still_trains_the_conversion_tower(params):
    value, gradient = total_and_gradient(params, random_batch(1)._replace(click=np.zeros(32, bool)))
    chex.assert_tree_all_finite((value, gradient))
    assert gradient["params"]["cvr"]["output"]["bias"] > 0


def test_the_sparse_step_equals_a_dense_update(params):
    state = esmm.start(params, SGD)
    dense, squares = jax.tree.map(np.array, params), np.array(state.table.squares)
    for seed in range(4):
        batch = random_batch(seed)
        state, total = step(state, batch, 0.1)
        expected, gradient = jax.device_get(total_and_gradient(dense, batch))
        for_table = gradient["params"]["table"]["embedding"]
        squares += np.mean(for_table**2, axis=1)
        table = dense["params"]["table"]["embedding"] - 0.1 * for_table / np.sqrt(squares)[:, None]
        dense = jax.tree.map(lambda weight, slope: weight - 0.3 * slope / 32, dense, gradient)
        dense["params"]["table"]["embedding"] = table
        assert total == pytest.approx(float(expected), rel=1e-5)
    trained = {"table": {"embedding": state.table.rows}, **state.towers}
    chex.assert_trees_all_close(trained, dense["params"], atol=1e-5)
    np.testing.assert_array_equal(state.table.rows[50:], params["params"]["table"]["embedding"][50:])


@pytest.mark.parametrize(("batch_size", "first_rows"), [(128, [0, 40]), (4096, [0, 3, 40])])
def test_folding_small_fields_changes_nothing(params, batch_size, first_rows):
    plan = folding.plan_folding(OFFSETS, batch_size)
    assert plan.rows[:, 0].tolist() == first_rows
    state, batch = esmm.start(params, SGD), random_batch(1)
    folded = batch._replace(features=folding.reorder(plan, batch.features))
    outcomes = step(state, folded, 0.1, plan), step(state, batch, 0.1)
    chex.assert_trees_all_close(
        *[(after.table.rows, after.table.squares, after.towers, total) for after, total in outcomes],
        rtol=1e-5,
        atol=1e-5,
    )


def test_the_step_under_vmap_and_grad(params):
    state, batch = esmm.start(params, SGD), random_batch(1)

    def loss_after(rate):
        return total_loss(step(state, batch, rate)[0].params, batch)

    values, slopes = jax.jit(jax.vmap(jax.value_and_grad(loss_after)))(np.float32([0.008, 0.01, 0.012]))
    assert slopes[1] < 0
    assert slopes[1] == pytest.approx(float(values[2] - values[0]) / 0.004, rel=0.02)


def test_the_update_needs_no_memory_the_size_of_the_table():
    table = jax.eval_shape(adagrad.start_table, jax.ShapeDtypeStruct((10**7, 18), np.float32))
    update = jax.jit(adagrad.update_table, donate_argnums=0)
    compiled = update.lower(table, [np.zeros(64, np.int32)], [np.zeros((64, 18), np.float32)], 0.1).compile()
    assert compiled.memory_analysis().temp_size_in_bytes < 10**5


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_core_follows_the_dtype_with_x64_on(dtype):
    model, batch = MODEL.clone(param_dtype=dtype), random_batch(0)

    def first_step():
        return esmm.step(model, SGD, esmm.start(model.init(jax.random.key(0), batch.features), SGD), batch)

    with jax.enable_x64(True):
        state, total = jax.eval_shape(first_step)
    assert {leaf.dtype for leaf in jax.tree.leaves((state.params, state.towers, total))} == {np.dtype(dtype)}
