"""The core under JAX's guards and on other platforms; and interrupting a fit."""

import functools
import signal
import threading
import time

import jax
import numpy as np
import numpyro.distributions as dist
import pytest

from jaxmta import DataError, mmm, simulate
from jaxmta.mmm import limits, sampler
from jaxmta.mmm.problem import Prior


def read(market, **options):
    return mmm.read(market.table, date="week", kpi="sales", spend=market.channels, controls=market.controls, **options)


def test_a_chain_runs_in_float32_without_transfers_or_leaks_and_keeps_that_dtype_under_float64(guards):
    """tests/mmm/test_density.py does the same in float64."""
    model = mmm.Model(saturation="logistic", trend=None, harmonics=0)
    given = jax.random.key(0), jax.device_put(mmm.prepare(read(simulate.market(20, channels=1, controls=0)), model))
    sample = functools.partial(mmm.sample, warmup=50, draws=20)
    with guards():
        found = jax.jit(sample, compiler_options={"xla_backend_optimization_level": 0})(*given).draws
    with jax.enable_x64(True):
        wider = jax.eval_shape(sample, *given).draws
    assert {values.dtype for values in [*found.values(), *wider.values()]} == {np.dtype(np.float32)}
    assert 0 < np.ptp(np.asarray(found["share"])) < 1


def test_vectorised_chains_of_geos_lower_for_gpus_and_tpus():
    problem = mmm.prepare(read(simulate.market(20, channels=1, controls=1, geos=2), geo="geo"))
    chain = sampler.begin(np.zeros(2, np.uint32), np.zeros(problem.size, np.float32), problem.dense, 40, 0.9)
    chains = jax.tree.map(lambda leaf: np.stack([leaf, leaf]), chain)

    def step(chains):
        return jax.vmap(sampler.advance, (0, None, None))(chains, sampler.schedule(20, 20)[0], problem).history

    exported = jax.export.export(jax.jit(step), platforms=["cuda", "tpu"])(chains)
    assert exported.platforms == ("cuda", "tpu") and "lapack" not in exported.mlir_module()


def test_a_prior_s_numbers_have_one_order_whichever_numpyro_gives_them(monkeypatch):
    prior, fields = Prior("x", dist.TruncatedNormal(1.0, 2.0, low=3.0)), dist.Distribution.gather_pytree_data_fields
    before = jax.tree.leaves(prior)
    backwards = classmethod(lambda cls: fields.__func__(cls)[::-1])
    monkeypatch.setattr(dist.Distribution, "gather_pytree_data_fields", backwards)
    assert jax.tree.leaves(prior) == before and {1, 2, 3} <= {float(leaf) for leaf in before}
    doubled = jax.tree.map(lambda leaf: 2 * leaf, prior).distribution
    assert (doubled.base_dist.loc, doubled.base_dist.scale, doubled.low) == (2, 4, 6)


def test_an_interrupt_reaches_the_caller_and_ends_every_chain(market_fit, quick, monkeypatch):
    """It comes in the first call of the first chain, which goes on only once the caller has had it."""
    heard, calls, wait = threading.Event(), [], jax.block_until_ready

    def interrupt(chain):
        calls.append(threading.current_thread())
        if len(calls) == 1:
            time.sleep(0.3)  # so that the caller is waiting
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        assert heard.wait(20)
        return wait(chain)

    monkeypatch.setattr(jax, "block_until_ready", interrupt)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a run in the background starts out deaf to it
    with pytest.raises(KeyboardInterrupt):
        mmm.fit(market_fit.data, **quick)
    assert all(thread.is_alive() for thread in calls)
    heard.set()
    for thread in calls:
        thread.join()
    assert len(calls) == len(set(calls))


@pytest.mark.parametrize(
    ("limit", "message"),
    [
        ("MOST_CONTROL_VALUES", "control columns are too many"),
        ("MOST_LAGGED_VALUES", "x lags is 2,664"),
        ("MOST_SHARED_COLUMNS", "17 columns for time"),
        ("MOST_DRAWN_VALUES", r"\(warmup \+ draws\) is 8,000"),
    ],
)
def test_problems_past_a_limit_are_refused_before_any_compiling(market, monkeypatch, limit, message):
    monkeypatch.setattr(limits, limit, 10)
    with pytest.raises(DataError, match=message):
        mmm.fit(read(market))


def test_a_mesh_must_be_one(market_data):
    with pytest.raises(DataError, match=r"jax\.make_mesh"):
        mmm.fit(market_data, mesh=jax.devices())
