"""Settings and fixtures for the whole suite. Property tests are seeded, and have no deadline: JAX compiles."""

import gc

import numpy as np
import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

LONGEST = ("test_meshes.py", "test_docs.py", "test_demo.py")


def pytest_collection_modifyitems(items):
    """The longest files start first, so that no core is idle at the end."""
    items.sort(key=lambda item: item.path.name not in LONGEST)


@pytest.fixture(scope="session")
def market():
    from jaxmta import simulate

    return simulate.market(104, channels=3, controls=1, key=3)


@pytest.fixture(scope="session")
def market_data(market):
    from jaxmta import mmm

    return mmm.read(market.table, date="week", kpi="sales", spend=market.channels, controls=market.controls)


@pytest.fixture(scope="session")
def quick():
    """Sampling options for every media mix fit that can share a compiled program."""
    return {"chains": 2, "warmup": 300, "draws": 700}


@pytest.fixture(scope="session")
def market_fit(market_data, quick):
    from jaxmta import mmm

    return mmm.fit(market_data, **quick)


@pytest.fixture(scope="session")
def known_fit():
    """Makes a media mix fit whose draws are the given values, in the data's own units, with a flat baseline."""
    from jaxmta import mmm
    from jaxmta.mmm import convergence, scaling

    def make(spend, *, retention=0.5, half=100.0, slope=1.0, beta=50.0, max_lag="8w", columns=(), **options):
        """Spend is [week], or [week, geo] for geos of population 1, 2, ...; `half` is for a geo of average size."""
        weeks, geos = np.reshape(first := next(iter(spend.values())), (len(first), -1)).shape
        dates = np.datetime64("2022-01-03") + np.timedelta64(7, "D") * np.arange(weeks)
        table = {"week": np.repeat(dates, geos), "sales": np.repeat(100.0 + np.arange(weeks), geos)}
        if geos > 1:
            table |= {"geo": [f"g{geo}" for geo in range(geos)] * weeks, "people": np.tile(np.arange(geos) + 1, weeks)}
            options = {"geo": "geo", "population": "people", "national": []} | options
        table |= {name: np.ravel(values) for name, values in (spend | dict(columns)).items()}
        data = mmm.read(table, date="week", kpi="sales", spend=list(spend), **options)
        setup = scaling.set_up(data, mmm.Model(saturation="hill", trend=None, harmonics=0, max_lag=max_lag))
        values = retention, half / setup.frame.media_scale.mean(axis=0), slope, beta
        values = np.broadcast_arrays(*values, np.zeros((1, 1, len(data.names))))
        draws = dict(zip(["retention", "half", "slope", "beta"], values, strict=False))
        count = draws["beta"].shape[1]
        draws["beta"] = np.repeat(draws["beta"][:, :, None] / setup.frame.kpi_scale.mean(), geos, axis=2)
        draws |= {"noise": np.full((1, count), 0.1), "intercept": np.zeros((1, count, geos, 1))}
        if geos > 1:
            draws["period"] = np.zeros((1, count, len(setup.frame.periods)))
        steps = np.zeros((1, count), bool), np.ones((1, count))
        checks = convergence.Convergence({"beta": np.ones(1)}, {"beta": np.full(1, 1e3)}, *steps)
        return mmm.Fit(data, setup.model, setup.frame, draws, checks, data.warnings)

    return make


@pytest.fixture
def compilations():
    """A list that grows with each program that XLA compiles."""
    import jax

    def listen(event, seconds, **_):
        if event.endswith("backend_compile_duration"):
            seen.append(seconds)

    seen = []
    jax.monitoring.register_event_duration_secs_listener(listen)
    yield seen
    jax.monitoring.unregister_event_duration_listener(listen)


@pytest.fixture(scope="session")
def strictly():
    """Lowers a function for GPUs and TPUs, then runs it with no implicit transfer and no leaked tracer."""
    import jax

    def run(function, *arguments, dtype):
        def cast(array):
            return np.asarray(array, dtype if np.issubdtype(np.asarray(array).dtype, np.floating) else None)

        with jax.enable_x64(dtype == np.float64):
            arguments = jax.device_put(jax.tree.map(cast, arguments))
            compiled = jax.jit(function, compiler_options={"xla_backend_optimization_level": 0})
            gc.freeze()  # looking for leaks collects garbage at every trace
            with jax.transfer_guard("disallow"), jax.checking_leaks():
                found = jax.device_get(compiled(*arguments))
            gc.unfreeze()
            flat = jax.jit(lambda *leaves: jax.tree.leaves(function(*tree.unflatten(leaves))))
            leaves, tree = jax.tree.flatten(arguments)
            assert jax.export.export(flat, platforms=["cuda", "tpu"])(*leaves).platforms == ("cuda", "tpu")
        assert {leaf.dtype for leaf in jax.tree.leaves(found) if leaf.dtype.kind == "f"} == {np.dtype(dtype)}
        return found

    return run
