"""Fits with known curves. Each new shape compiles, so the tests keep to three channels and 13 periods."""

import numpy as np
import pytest

from benchmarks.workers.hill_market import HillMarket

RANDOM = np.random.default_rng(0)
SPEND = {"a": np.tile([120.0, 0, 0, 120], 15), "b": np.tile([10.0, 40], 30), "c": np.tile([5.0, 25], 30)}
BETA = np.array([70.0, 55, 20]) * RANDOM.lognormal(0, [0.1, 0.6, 0.1], (8, 3))


@pytest.fixture(scope="session")
def spend():
    """A mix of 60, 25 and 15% of 100 a week."""
    return SPEND


@pytest.fixture(scope="session")
def bumpy(known_fit):
    """Eight draws of S-shaped curves, in which b is the least sure."""
    return known_fit(SPEND, half=np.array([80.0, 30, 10]), slope=3.0, beta=BETA)


@pytest.fixture(scope="session")
def concave(known_fit):
    return known_fit(SPEND, half=np.array([80.0, 30, 10]), beta=6 * BETA)


@pytest.fixture(scope="session")
def by_geo(known_fit):
    """Two geos. Channel a is national, and c is bought mostly in the smaller geo."""
    columns = {"a": np.outer(SPEND["a"], [1, 1]), "b": np.outer(SPEND["b"], [0.4, 0.6])}
    columns["c"] = np.outer(SPEND["c"], [0.7, 0.3])
    return known_fit(columns, half=np.array([40.0, 15, 5]), beta=BETA, national=["a"], revenue_per_unit=2.0)


@pytest.fixture(scope="session")
def truth():
    """Gives each draw's incremental KPI from spend by [period, geo, channel], by an independent model."""

    def gains(fit, spend):
        draws = fit.parameters
        draws["half"] = draws["half"][:, None] * fit.frame.media_scale
        draws["beta"] = draws["beta"] * fit.frame.kpi_scale[:, None]
        return HillMarket(fit.data.spend, len(spend), draws).gain(spend)[0]

    return gains
