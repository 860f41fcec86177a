import contextlib
import gc

import jax
import pytest

from jaxmta import mmm


@pytest.fixture(scope="session")
def refit(market, quick):
    """Fits another table of the `market`'s columns."""

    def fit(table, model=None, lift_tests=None, **options):
        columns = {"spend": market.channels, "controls": market.controls} | options
        return mmm.fit(mmm.read(table, date="week", kpi="sales", **columns), model, lift_tests=lift_tests, **quick)

    return fit


@pytest.fixture
def guards():
    """A context with no implicit transfer and no leaked tracer. The leak check collects garbage at every trace."""

    @contextlib.contextmanager
    def guarded():
        gc.freeze()
        with jax.transfer_guard("disallow"), jax.checking_leaks():
            yield

    yield guarded
    gc.unfreeze()
