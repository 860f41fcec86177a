"""The scripts of docs/embedding.md reach the truth that they simulate. ESMM's is run in tests/esmm."""

import runpy
from pathlib import Path

import jax
import numpy as np
import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def unoptimised():
    before = jax.config.read("jax_disable_most_optimizations")
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", before)


def run(name):
    return runpy.run_path(str(EXAMPLES / f"{name}.py"))


def test_a_network_of_your_own_finds_the_final_rate_of_each_click():
    found = run("delay_on_your_own_network")
    truth = found["log"].probability
    assert found["converted"].mean() < 0.8 * truth.mean()
    assert found["probability"].mean() == pytest.approx(truth.mean(), rel=0.06)
    assert np.corrcoef(found["probability"], truth)[0, 1] > 0.95


def test_a_numpyro_model_of_your_own_finds_the_carryover_and_the_curve(unoptimised):
    found = run("media_in_your_own_numpyro_model")
    for name, truth in found["TRUTH"].items():
        draws = found["draws"][name]
        assert abs(draws.mean() - truth) < 3 * draws.std() < 1.5 * truth
    assert found["draws"]["retention"].std() < 0.1


def test_each_of_many_advertisers_gets_its_own_answer(unoptimised):
    found = run("many_advertisers")
    assert found["converged"].all() and np.ptp(found["true_rates"]) > 0.3 and np.ptp(found["true_shares"]) > 0.1
    np.testing.assert_allclose(found["rates"], found["true_rates"], atol=0.04)
    np.testing.assert_allclose(found["shares"], found["true_shares"], rtol=0.2)


def test_at_the_best_plan_the_gradient_is_the_same_for_every_free_channel():
    found = run("plan_gradient")
    assert found["value"] == pytest.approx(found["plan"].incremental.mean, rel=1e-4)
    held, *free = found["slopes"] / found["plan"].marginal
    assert held < 0.95 and free == pytest.approx([1, 1], rel=2e-3)
