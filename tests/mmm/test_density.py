"""The integrated density against dense linear algebra, and its sampler against numpyro's on the full model."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest
from blackjax.diagnostics import ess_bulk, rhat
from numpyro.infer import MCMC, NUTS
from scipy.linalg import block_diag
from scipy.stats import multivariate_normal

from jaxmta import devices, mmm, simulate
from jaxmta.mmm import convergence, linear, sampler

PARAMETERS = {"noise": 0.7, "curve_amplitude": 1.3, "season_amplitude": 0.4}


def random_terms(geos, amplitudes):
    """Terms, weights with holes, a residual, and the same model as one dense design and prior."""
    random, periods = np.random.default_rng(geos), 9
    terms, designs, spreads = [], [], []
    for columns, amplitude in enumerate(amplitudes, start=2):
        basis = random.normal(size=(periods, geos if amplitude == "noise" else 1, columns))
        term = linear.Term(f"t{columns}", basis, np.zeros(columns), random.uniform(0.5, 2, columns), amplitude)
        by_geo = list(np.broadcast_to(basis, (periods, geos, columns)).transpose(1, 0, 2))
        terms.append(term)
        designs.append(block_diag(*by_geo) if term.by_geo else np.vstack(by_geo))
        spreads.append(np.tile(term.spread(PARAMETERS), geos if term.by_geo else 1))
    weight = random.choice([0.0, 0.5, 1.0, 2.0], (periods, geos))
    return terms, weight, random.normal(size=weight.shape), np.hstack(designs), np.concatenate(spreads)


@pytest.mark.parametrize(
    ("geos", "amplitudes"),
    [(1, ("noise",)), (3, (None, None)), (3, ("noise", "season_amplitude", None, "noise", "curve_amplitude"))],
)
def test_marginal_and_conditional_are_those_of_the_dense_gaussian(geos, amplitudes):
    terms, weight, residual, design, spread = random_terms(geos, amplitudes)
    known = weight.T.ravel() > 0
    design, values, precision = design[known], residual.T.ravel()[known], weight.T.ravel()[known] / 0.7**2
    covariance = np.linalg.inv(design.T * precision @ design + np.diag(spread**-2))
    with jax.enable_x64(True):
        factors, parameters = linear.factorise(terms, weight), jax.tree.map(jnp.asarray, PARAMETERS)
        marginal = jax.jit(linear.log_marginal)(terms, factors, parameters, residual.T)
        normals = np.vstack([np.zeros(len(spread)), np.eye(len(spread))])
        found = jax.jit(jax.vmap(lambda z: linear.draw(z, terms, factors, parameters, residual.T)))(normals)
    wanted = multivariate_normal(cov=design * spread**2 @ design.T + np.diag(1 / precision)).logpdf(values)
    assert float(marginal) == pytest.approx(wanted, rel=1e-9)
    mean, *shifted = np.hstack([np.reshape(found[term.name], (len(normals), -1)) for term in terms])
    np.testing.assert_allclose(mean, covariance @ design.T @ (precision * values), atol=1e-9)
    np.testing.assert_allclose((shifted - mean).T @ (shifted - mean), covariance, atol=1e-9)


def small_data(key=0):
    market = simulate.market(40, channels=2, controls=2, noise=0.06, key=key)
    return mmm.read(market.table, date="week", kpi="sales", spend=market.channels, controls=market.controls)


def test_log_density_under_jit_vmap_and_grad_in_both_precisions():
    problem = mmm.prepare(small_data(), dtype=np.float64)
    position, step = np.random.default_rng(0).uniform(-1, 1, (2, problem.size)) * [[1], [1e-5]]
    with jax.enable_x64(True):
        both = jax.value_and_grad(mmm.log_density)
        along = jax.vmap(lambda x: jax.jvp(lambda x: both(x, problem), (x,), (step,)))
        (exact, gradient), (_, curvature) = jax.device_get(jax.jit(along)(position + np.outer([0, -1, 1], step)))
    assert gradient[0] @ step == pytest.approx((exact[2] - exact[1]) / 2, rel=1e-6)
    np.testing.assert_allclose(curvature[0], (gradient[2] - gradient[1]) / 2, rtol=1e-4, atol=1e-10)
    single = jax.jit(mmm.log_density)(position.astype(np.float32), mmm.prepare(small_data()))
    assert single.dtype == np.float32 and float(single) == pytest.approx(exact[0], abs=1e-2)


def test_the_posterior_is_that_of_plain_nuts_on_the_full_model(monkeypatch, guards):
    """Through `mmm.sample` of two advertisers, in float64 under JAX's guards; and through an accelerator's chains."""
    own = {"control_1": dist.TruncatedNormal(0.0, 1.0, high=0.0)}
    priors = {"controls": own, "trend": dist.Normal(0.5, 2.0), "half": {"search": dist.Gamma(6.0, 5.0)}}
    priors |= {"intercept": dist.Normal(5.0, 2.0)}
    data, model = small_data(), mmm.Model(saturation="logistic", trend="linear", harmonics=0, priors=priors)
    with monkeypatch.context() as patch:
        patch.setattr(devices, "accelerated", lambda _: True)
        patch.setattr(sampler, "advance", None)  # what a chain on its own thread would call
        ours = mmm.fit(data, model, chains=2, warmup=300, draws=1500).parameters
    problems = jax.tree.map(
        lambda *leaves: np.stack(leaves), *(mmm.prepare(small_data(key), model, float) for key in (1, 0))
    )
    each = jax.vmap(functools.partial(mmm.sample, warmup=300, draws=2000))
    with jax.enable_x64(True):
        given = jax.random.split(jax.random.key(0)), jax.device_put(problems)
        with guards():
            core = jax.jit(each)(*given).draws
    assert core["beta"].dtype == np.float64
    plain = MCMC(NUTS(mmm.numpyro_model, dense_mass=True), num_warmup=500, num_samples=3000, progress_bar=False)

    @jax.jit
    def run(problem):
        plain.run(jax.random.key(0), problem)
        return plain.get_samples()

    theirs = jax.device_get(run(mmm.prepare(data, model)))
    theirs["half"] = np.hstack([theirs["half"], theirs.pop("half:1")])
    assert ours.keys() == theirs.keys() and ours["control control_1"].max() <= 0
    for name, wanted in theirs.items():
        for values in (ours[name], np.asarray(core[name])[1]):
            gap = np.quantile(values, [0.25, 0.5, 0.75], axis=0) - np.quantile(wanted, [0.25, 0.5, 0.75], axis=0)
            assert (np.abs(gap) < 0.25 * wanted.std(axis=0)).all(), name


def test_r_hat_and_ess_are_blackjax_s():
    random = np.random.default_rng(0)
    values = random.normal(size=(4, 500, 3))
    for step in range(1, 500):
        values[:, step] += [0, 0.7, 0.5] * values[:, step - 1]
    values[0, :, 2] += 1
    found = convergence.assess({"x": values}, np.zeros((4, 500)), np.ones(1))
    np.testing.assert_allclose(found.r_hat["x"], jax.jit(rhat)(values), atol=1e-3)
    np.testing.assert_allclose(found.ess["x"], jax.jit(ess_bulk)(values), rtol=0.1)
    assert "not converged" in found.problems[0]


@pytest.mark.parametrize("value", [1.0, np.nan])
def test_chains_that_never_move_do_not_pass(value):
    assert convergence.assess({"x": np.full((4, 500), value)}, np.zeros((4, 500)), np.ones(1)).problems
