from unittest import mock

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.test_util import check_grads
from scipy import stats
from sklearn.linear_model import LogisticRegression

from jaxmta import DataError, FitWarning, attribution, devices, simulate
from jaxmta.attribution import bag_blocks, bag_draws, bag_slices
from jaxmta.attribution.rows import by_outcome
from jaxmta.attribution.splitting import Sets
from jaxmta.keys import generator

PLAIN = {"bags": 1, "row_fraction": 1, "channel_fraction": 1}


def scikit_learn(features, converted, weights=1.0, penalty=1.0):
    model = LogisticRegression(solver="newton-cholesky", tol=1e-11)
    return model.fit(
        np.asarray(features, float),
        np.asarray(converted),
        sample_weight=np.ones(len(converted)) * weights / penalty,
    )


def wide_journeys(size, key):
    log = simulate.journeys(size, channels=25, key=key).table
    return attribution.read_events(log, user="user", time="time", channel="channel", conversion="converted")


def check_same_bags(journeys, bags, every=1):
    credit, channels = attribution.bagged_logistic(journeys, bags=bags, key=5), len(journeys.channels)
    sets = Sets(journeys)
    rows, converted, counts = by_outcome(sets.all, sets.weights)
    draws = bag_draws.draw(counts, channels, bags, 0.5, (channels + 1) // 2, generator(5))
    features = rows.matrix(channels).toarray()
    for bag in range(0, bags, every):
        columns = draws.columns[bag]
        model = scikit_learn(features[:, columns], converted, draws.scale * draws.pool[draws.start + bag])
        np.testing.assert_allclose(credit.bag_coefficients[bag, columns], model.coef_[0], atol=1e-4)
    assert credit.converged
    np.testing.assert_allclose(credit.coefficient, np.nan_to_num(credit.bag_coefficients).mean(axis=0))


def test_bags_match_scikit_learn_and_similar_data_does_not_recompile():
    check_same_bags(wide_journeys(4000, key=0), bags=200, every=9)
    compiled = bag_blocks._fit_block._cache_size()
    attribution.bagged_logistic(wide_journeys(4100, key=0), bags=200, penalty=2.0, row_fraction=0.6)
    assert bag_blocks._fit_block._cache_size() == compiled


def test_bags_on_slices_of_the_rows_agree_with_bags_on_them_all(from_rows, monkeypatch):
    """Rare has too few journeys to be cut up, and the last row is a crowd."""
    rng, names = np.random.default_rng(0), np.array([f"C{index}" for index in range(12)])
    holds = rng.random((80_000, 12)) < 0.5
    sold = rng.random(80_000) < 1 / (1 + np.exp(1.5 - holds @ np.linspace(0, 0.5, 12)))
    rows = [(">".join(names[own]), int(each), int(~each)) for own, each in zip(holds, sold, strict=True)]
    journeys = from_rows(*rows, ("Rare", 3, 1), ("Rare > C1", 2, 2), ("C2", 900, 2000))
    whole, cuts = attribution.bagged_logistic(journeys, bags=256), []
    monkeypatch.setattr(bag_slices, "_LEAST_ROWS", 1000)
    monkeypatch.setattr(bag_slices, "_MOST_PULL", 0.1)
    monkeypatch.setattr(bag_blocks, "slices", lambda *given: cuts.extend(bag_slices.slices(*given)) or cuts)
    sliced = attribution.bagged_logistic(journeys, bags=256)
    assert len(cuts) == 4
    assert sliced.converged
    np.testing.assert_allclose(sliced.coefficient, whole.coefficient, atol=0.004)  # half a standard error


def test_separated_channels_with_large_counts_match_scikit_learn(from_rows):
    check_same_bags(from_rows(("A", 1e5, 0), ("B", 0, 1e5), ("A > C", 5.5, 0), ("B > C", 0, 9.5)), bags=6)


@pytest.mark.parametrize("features", ["presence", "counts"])
def test_one_full_bag_is_plain_regression(simulated, one_by_one, features):
    matrix, converted = one_by_one[0].clip(0, 1 if features == "presence" else None), one_by_one[1]
    model = scikit_learn(matrix, converted, penalty=3.0)
    credit = attribution.bagged_logistic(simulated, **PLAIN, features=features, penalty=3.0)
    np.testing.assert_allclose(credit.coefficient, model.coef_[0], atol=1e-4)
    scores = (matrix * model.coef_)[converted].clip(0)
    scores = np.where(scores.any(axis=1, keepdims=True), scores, matrix[converted])
    np.testing.assert_allclose(credit.conversions, (scores.T / scores.sum(axis=1)).sum(axis=1), atol=0.1)
    predicted = attribution.predict(credit, simulated)
    expected = model.predict_proba(matrix)[predicted["user"].cast(int), 1]
    np.testing.assert_allclose(predicted["probability"], expected, atol=1e-4)


def test_plain_regression_finds_the_simulators_truth(world, simulated):
    credit = attribution.bagged_logistic(simulated, **PLAIN)
    np.testing.assert_allclose(credit.coefficient, world.truth.sort("channel")["coefficient"], atol=0.12)
    assert credit.model.intercept == pytest.approx(world.intercept, abs=0.12)


def test_averaging_over_the_bags_that_held_a_channel(simulated, one_by_one):
    zeroed, held = (attribution.bagged_logistic(simulated, bags=8, average=name) for name in ("all", "held"))
    np.testing.assert_allclose(held.coefficient, 2 * zeroed.coefficient)
    typical = (one_by_one[0] > 0).mean(axis=0)
    assert held.model.intercept + typical @ held.coefficient == pytest.approx(
        zeroed.model.intercept + typical @ zeroed.coefficient
    )


def test_x64_changes_nothing(simulated):
    with jax.enable_x64(True):
        wide = attribution.bagged_logistic(simulated, bags=8)
    np.testing.assert_allclose(wide.conversions, attribution.bagged_logistic(simulated, bags=8).conversions, 1e-5)


def test_untouched_journeys_are_learnt_from_only_with_both_outcomes(from_rows):
    rows = [("A", 30, 70), ("B", 10, 90), ("A > B", 40, 60)]
    without, biased, control = (
        attribution.bagged_logistic(from_rows(*rows, *extra), **PLAIN).coefficient
        for extra in ([], [("", 500, 0)], [("", 5, 995)])
    )
    np.testing.assert_allclose(biased, without)
    expected = scikit_learn([[1, 0], [0, 1], [1, 1], [0, 0]] * 2, [1] * 4 + [0] * 4, [30, 10, 40, 5, 70, 90, 60, 995])
    np.testing.assert_allclose(control, expected.coef_[0], atol=1e-4)


def test_draws_are_binomial_and_balanced():
    counts = np.repeat([1, 7, 1e9, 2.5], 500)
    draws = bag_draws.draw(counts, 39, 1024, 0.25, 20, generator(0))
    weights = draws.scale[:, None] * draws.pool[draws.start[:, None] + np.arange(1024)]
    np.testing.assert_allclose(weights.mean(axis=1), counts / 4, rtol=2e-3)
    np.testing.assert_allclose(
        np.bincount(weights[500].astype(int), minlength=8) / 1024,
        stats.binom.pmf(range(8), 7, 0.25),
        atol=1e-3,
    )
    assert weights[1000].var() == pytest.approx(1e9 * 0.25 * 0.75, rel=0.04)
    assert weights[:500].sum(axis=0).var() == pytest.approx(500 * 0.25 * 0.75, rel=0.25)
    assert np.ptp(np.bincount(draws.columns.ravel())) == 1
    assert len({frozenset(bag) for bag in draws.columns if len(set(bag)) == 20}) == 1024


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([("A", 100, 900), ("B", 101, 899), ("A > B", 99, 901)], "no more than chance"),
        ([("A", 1, 0), ("B", 0, 90)], "only one outcome"),
        ([("A", 50, 50), ("B", 50, 50), ("A > B", 5, 500)], "every channel lowers"),
    ],
)
def test_an_untrustworthy_result_says_so(from_rows, rows, message):
    with pytest.warns(FitWarning) as issued:
        credit = attribution.bagged_logistic(from_rows(*rows), bags=8, channel_fraction=1, key=1)
    assert any(message in warning for warning in credit.warnings)
    assert [str(warning.message) for warning in issued] == list(credit.warnings)


@pytest.mark.parametrize(
    "options",
    [
        {"bags": 0},
        {"bags": 1},
        {"row_fraction": 0},
        {"channel_fraction": 1.5},
        {"penalty": 0},
        {"average": "x"},
    ],
)
def test_bad_options_are_refused(simulated, options):
    with pytest.raises(DataError, match=next(iter(options))):
        attribution.bagged_logistic(simulated, **options)


@pytest.fixture(scope="module")
def problem():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(60, 3))
    converted = rng.logistic(size=60) < features @ [2, -1, 0]
    return features, converted, rng.poisson(2, (60, 2)) + 0.5, np.array([[0, 1], [2, 0]])


def test_the_core_under_jit_and_vmap(problem):
    features, converted, weights, columns = problem
    penalties = jnp.array([0.01, 10.0])
    fits = jax.jit(jax.vmap(lambda penalty: attribution.fit_bags(*map(jnp.asarray, problem), penalty=penalty)))(
        penalties
    )
    chex.assert_type(fits.coefficients, jnp.float32)
    assert fits.converged.all()
    for place, bag in np.ndindex(2, 2):
        model = scikit_learn(features[:, columns[bag]], converted, weights[:, bag], float(penalties[place]))
        np.testing.assert_allclose(fits.coefficients[place, bag, columns[bag]], model.coef_[0], atol=1e-4)
        np.testing.assert_allclose(fits.intercept[place, bag], model.intercept_[0], atol=1e-4)


def test_the_core_under_grad(problem):
    features, converted, weights, columns = problem

    @jax.jit
    def coefficients(features, weights, penalty):
        return attribution.fit_bags(
            features, converted, weights, columns, penalty=penalty, tolerance=1e-11
        ).coefficients

    with jax.enable_x64(True):
        check_grads(coefficients, (features, weights, 1.0), order=1, modes=["rev"])


def test_the_core_reports_bags_that_it_could_not_solve(problem):
    features, converted, weights, columns = problem
    weights = weights * np.column_stack([np.ones(60), converted])
    fits = jax.jit(attribution.fit_bags, static_argnames="max_steps")(
        features, converted, weights, columns, max_steps=1
    )
    assert fits.solvable.tolist() == [True, False]
    assert fits.converged.tolist() == [False, False]


def test_no_lapack_call_is_batched(problem):
    """Blocks of bags run on several threads, where batched calls can deadlock."""
    program = jax.jit(attribution.fit_bags).lower(*problem).as_text()
    calls = [line for line in program.splitlines() if "@lapack" in line]
    assert calls
    assert all("x3x3x" not in line for line in calls)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_core_runs_strictly_and_lowers_for_accelerators(problem, strictly, dtype):
    features, converted, weights, columns = problem
    model = scikit_learn(features[:, columns[0]], converted, weights[:, 0])
    fits = strictly(attribution.fit_bags, *problem, dtype=dtype)
    np.testing.assert_allclose(fits.coefficients[0, columns[0]], model.coef_[0], atol=1e-4)


def test_an_accelerator_takes_all_bags_at_once(simulated, monkeypatch):
    in_blocks, widths = attribution.bagged_logistic(simulated, bags=300), []
    fit_block = bag_blocks._fit_block
    monkeypatch.setattr(devices, "accelerated", lambda mesh: True)
    spy = mock.Mock(wraps=fit_block, side_effect=lambda *given: widths.append(len(given[1])) or mock.DEFAULT)
    monkeypatch.setattr(bag_blocks, "_fit_block", spy)
    at_once = attribution.bagged_logistic(simulated, bags=300)
    assert len(widths) == 1 and widths[0] >= 300
    np.testing.assert_allclose(at_once.bag_coefficients, in_blocks.bag_coefficients, atol=1e-5)
