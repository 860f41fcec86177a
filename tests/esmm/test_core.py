"""The loss, the network and the training step, against plain NumPy and a dense update."""

import functools

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit

from jaxmta import esmm
from jaxmta.esmm import adagrad, folding, loops, stacks

pytestmark = pytest.mark.usefixtures("quick_compiling")

OFFSETS = np.array([0, 3, 40, 45])
MODEL = esmm.ESMM(size=60, embedding_size=4, hidden=(8, 5))
SGD = optax.sgd(0.3)


def random_batch(seed, rows=32):
    """Three fields, two numbers, and two lists, some empty, that share rows with the second field. Padding follows."""
    random = np.random.default_rng(seed)
    features = esmm.Encoded(
        random.integers(OFFSETS[:-1], OFFSETS[1:], size=(rows, 3), dtype=np.int32),
        random.normal(size=(rows, 2)).astype(np.float32),
        random.integers(30, 50, size=rows * 6, dtype=np.int32),
        random.integers(4, size=(rows, 2), dtype=np.int32),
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


def test_the_inverse_propensity_term_is_on_average_the_loss_of_every_impression():
    ctr_logit, cvr_logit = np.float32([-3, 0, 2, -100]), np.float32([1, -1, 0, 0.5])
    term = jax.jit(jax.vmap(jax.value_and_grad(esmm.inverse_propensity_loss, (0, 1)), (0, 0, None, None)))
    clicked, (for_ctr, for_cvr) = term(ctr_logit, cvr_logit, 1, 1)
    np.testing.assert_allclose((expit(ctr_logit) * clicked)[:3], -np.log(expit(cvr_logit[:3])), rtol=1e-5)
    assert (clicked[3], for_cvr[3]) == pytest.approx((-100 * np.log(expit(0.5)), -100 * expit(-0.5)), rel=1e-5)
    assert not np.any([for_ctr, term(ctr_logit, cvr_logit, 0, 1)[0]])


@given(st.floats(0.01, 0.9), st.floats(0.01, 0.9), st.floats(0.05, 1), st.floats(0, 2))
def test_on_thinned_rows_the_objective_is_least_at_the_whole_logs_chances(ctr, cvr, kept, inverse_propensity):
    shares = np.float32([(1 - ctr) * kept, ctr * (1 - cvr), ctr * cvr])
    slopes = objective_slopes(np.float32(logit([ctr, cvr])), esmm.Objective(kept, inverse_propensity), shares)
    np.testing.assert_allclose(slopes, 0, atol=1e-5)


@jax.jit
@jax.grad
def objective_slopes(logits, objective, shares):
    outcomes = esmm.Batch(None, np.array([0, 1, 1]), np.array([0, 0, 1]), None)
    return shares @ objective(esmm.Logits(*jnp.outer(logits, jnp.ones(3))), outcomes)


def test_the_loss_refuses_shapes_that_would_broadcast():
    with pytest.raises(AssertionError):
        esmm.loss(jnp.zeros((4, 1)), jnp.zeros((4, 1)), jnp.zeros(4), jnp.zeros(4))


def test_the_network_equals_the_papers_written_out(params):
    features, weights = random_batch(1).features, jax.tree.map(np.asarray, params["params"])
    table = weights["table"]["embedding"]
    lists = np.split(table[features.items], np.cumsum(features.lengths))[:-1]
    pooled = np.reshape([vectors.sum(axis=0) / max(len(vectors), 1) for vectors in lists], (32, -1))
    inputs = np.hstack([*table[features.indices.T], pooled, features.numbers])
    for name, found in jax.jit(MODEL.apply)(params, features)._asdict().items():
        tower = weights[name]
        layer = inputs @ np.vstack([tower["embedded"]["kernel"], tower["numbers"]["kernel"]])
        layer += tower["embedded"]["bias"]
        layer = np.maximum(layer, 0) @ tower["hidden_1"]["kernel"] + tower["hidden_1"]["bias"]
        output = np.maximum(layer, 0) @ tower["output"]["kernel"][:, 0] + weights["bias"][int(name == "cvr")]
        np.testing.assert_allclose(found, output, atol=1e-5)


class Fork(nn.Module):
    @nn.compact
    def __call__(self, inputs):
        return tuple(jnp.split(nn.Dense(6, name="both")(inputs), 2, axis=-1))


@pytest.mark.parametrize("tower", [nn.Sequential([nn.Dense(1)]), None], ids=["own towers", "built-in towers"])
def test_a_bottom_feeds_each_tower_its_own_half_and_the_towers_share_no_weights(tower):
    model, features = MODEL.clone(tower=tower, bottom=Fork()), random_batch(1).features._replace(items=None)
    random, shapes = np.random.default_rng(0), jax.eval_shape(model.init, jax.random.key(0), features)
    weights = jax.tree.map(lambda leaf: np.float32(random.normal(size=leaf.shape)), shapes["params"])
    assert set(weights) == {"table", "bottom", "ctr", "cvr", "bias"}
    if tower is None:
        assert weights["cvr"]["embedded"]["kernel"].shape == (3, 8)
        return
    inputs = np.hstack([*weights["table"]["embedding"][features.indices.T], features.numbers])
    halves = np.hsplit(inputs @ weights["bottom"]["both"]["kernel"] + weights["bottom"]["both"]["bias"], 2)
    layers = [weights[name]["layers_0"] for name in ("ctr", "cvr")]
    expected = np.hstack([half @ layer["kernel"] + layer["bias"] for half, layer in zip(halves, layers, strict=True)])
    found = jax.jit(lambda weights: model.apply({"params": weights}, features))(weights)
    np.testing.assert_allclose(np.transpose(found), expected + weights["bias"], atol=1e-4)


def test_a_very_long_list_pads_its_own_batch_alone_and_every_row_is_trained_on_once():
    lengths = np.where(np.arange(1000) == 500, 5000, 2).astype(np.int32)[:, None]
    features = esmm.Encoded(
        np.arange(1000)[:, None], np.zeros((1000, 0)), np.arange(1000).repeat(lengths[:, 0]), lengths
    )
    calls = stacks.stack(esmm.Batch(features, *np.ones((3, 1000))), 32)
    batches = [jax.tree.map(lambda part: part[at], stack) for stack, steps in calls for at in range(steps)]  # noqa: B023
    assert [len(batch.features.items) for batch in batches] == [384] * 15 + [6144] + [384] * 16
    assert np.hstack([batch.features.indices[batch.weight > 0, 0] for batch in batches]).tolist() == [*range(1000)]
    for rows, _, items, counts in (batch.features for batch in batches):
        np.testing.assert_array_equal(items[: counts.sum()], rows.repeat(counts[:, 0]))


@given(st.integers(1, 70), st.integers(1, 20), st.integers(1, 5))
def test_the_devices_parts_make_up_each_batch_whatever_the_sizes(rows, batch_size, devices):
    data, found = random_batch(0, rows)._replace(weight=np.arange(1.0, rows + 1)), []
    for stack, steps in stacks.stack(data, batch_size, devices):
        weights = stack.weight.reshape(devices, -1, stack.weight.shape[1]).swapaxes(0, 1)
        found += [batch[batch > 0].tolist() for batch in weights[:steps]]
    assert found == [data.weight[first : first + batch_size].tolist() for first in range(0, rows, batch_size)]


def test_vmap_over_rows_equals_the_batch(params):
    features = random_batch(1).features
    items = np.stack([np.resize(row.items, 6) for row in features.cut(np.arange(33))])
    by_row = jax.jit(jax.vmap(MODEL.apply, (None, 0)))(params, features._replace(items=items))
    chex.assert_trees_all_close(by_row, jax.jit(MODEL.apply)(params, features), atol=1e-5)


def test_a_fit_starts_at_the_base_rates_with_weights_as_spread_as_the_modules_own():
    model, features = esmm.ESMM(5000, hidden=(200, 50)), random_batch(0).features
    state = loops.Trainer(model, 32, SGD).start(0, features, (0.2, 0.03))
    logits = jax.jit(model.apply)(state.params, features)
    np.testing.assert_allclose(expit(np.transpose(logits)), [[0.2, 0.03]] * 32, rtol=1e-5)
    own = esmm.shift_logits(jax.jit(model.init)(jax.random.key(0), features), logit(0.2), logit(0.03))
    chex.assert_trees_all_equal_shapes_and_dtypes(state.params, own)
    chex.assert_trees_all_close(*(jax.tree.map(np.std, weights) for weights in (state.params, own)), rtol=0.15)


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
    assert gradient["params"]["bias"][1] > 0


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


def test_folding_small_fields_changes_nothing(params):
    assert folding.plan_folding(OFFSETS, 4096).rows[:, 0].tolist() == [0, 3, 40]
    plan = folding.plan_folding(OFFSETS, 128)
    assert plan.rows[:, 0].tolist() == [0, 40]
    state, batch = esmm.start(params, SGD), random_batch(1)
    folded = batch._replace(features=folding.reorder(plan, batch.features))
    outcomes = step(state, folded, 0.1, folding=plan), step(state, batch, 0.1)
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


def test_the_core_makes_no_transfer_in_either_precision_and_lowers_for_accelerators(params, strictly):
    plan, batch = folding.plan_folding(OFFSETS, 128), random_batch(1)._replace(maturity=np.linspace(0, 1, 32))

    def first_step(params, batch, objective, plan):
        batch = batch._replace(features=folding.reorder(plan, batch.features))
        state, total = esmm.step(MODEL, SGD, esmm.start(params, SGD), batch, 0.1, objective, plan)
        return state.params, total

    arguments = jax.device_get(params), batch, esmm.Objective(0.5, 0.1, 10.0, 3.0), plan
    single, double = (strictly(first_step, *arguments, dtype=dtype)[0] for dtype in (np.float32, np.float64))
    chex.assert_trees_all_close(single, double, atol=1e-4)


def test_the_loop_on_a_mesh_lowers_for_accelerators_and_never_sends_the_table():
    model, mesh = MODEL.clone(size=12_345), jax.make_mesh((1,), ("x",))
    ((batches, steps),) = stacks.stack(random_batch(0), 16)
    state = jax.eval_shape(lambda: esmm.start(model.init(jax.random.key(0), random_batch(0).features), SGD))
    leaves, tree = jax.tree.flatten((state, batches, steps, 0.1, esmm.Objective(), None))
    loop = jax.jit(lambda *leaves: loops._steps.__wrapped__(model, SGD, 16, mesh, *tree.unflatten(leaves))[1])
    lines = jax.export.export(loop, platforms=["cuda", "tpu"])(*leaves).mlir_module().splitlines()
    gathers = [line for line in lines if "all_gather" in line and "stablehlo." in line]
    assert gathers and not any("12345" in line for line in gathers)


def test_balance_scales_the_conversions_gradient_and_nothing_else():
    logits, shares = np.float32([-1, -2]), np.float32([0.5, 0.3, 0.2])
    plain, balanced = (objective_slopes(logits, esmm.Objective(balance=by), shares) for by in (1.0, 4.0))
    np.testing.assert_allclose(balanced, plain * np.array([1, 4]), rtol=1e-5)
