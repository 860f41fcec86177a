"""Bags and resamples, of a log whose users are shared among the processes."""

import polars as pl
import pytest

import jaxmta
from jaxmta import attribution, processes, simulate

TOLERANCE, ACROSS_PROCESSES = {"rtol": 2e-5, "atol": 1e-6}, True


def read(events):
    roles = {"user": "user", "time": "time", "channel": "channel", "conversion": "converted", "value": "revenue"}
    return attribution.read_events(events, **roles)


def run(mesh, folder):
    events = simulate.journeys(3000, 5).table
    journeys = read(events.filter((pl.col("user") % 3).is_in(jaxmta.own([0, 1, 2], mesh))))
    bagged = attribution.bagged_logistic(journeys, bags=101, resamples=21, mesh=mesh)
    found = {"coefficients": bagged.coefficient, "bagged": bagged.resampled}
    for method in (attribution.linear, attribution.markov, attribution.shapley, attribution.probabilistic):
        found[method.__name__] = method(journeys, resamples=21, mesh=mesh).resampled
    assert found["markov"].shape == (2, 6, 21)
    if processes.place(mesh)[1] > 1:
        with pytest.raises(jaxmta.DataError, match="by user, not by date"):
            attribution.markov(read(jaxmta.own(events, mesh)), mesh=mesh)
    return found | {"time_decay": attribution.time_decay(journeys, mesh=mesh).conversions}
