from functools import partial

import numpy as np
import pytest
from scipy import stats

from jaxmta import DataError, FitWarning, attribution, simulate
from jaxmta.attribution import refitting, resampling
from jaxmta.attribution.rows import Weights
from jaxmta.keys import generator


@pytest.mark.parametrize("paths", [1, 400, 6000])
def test_a_rules_interval_is_the_binomials(from_rows, paths):
    """The 6,000 journeys of A lie on one path, on several, or each on its own, which is more than there are coins."""
    own = [(f"A > C{index % 80} > C{index // 80}", 6000 / paths, 0) for index in range(paths)]
    credit = attribution.first_touch(from_rows(*own, ("B", 3000, 10_000), ("", 1000, 0)), resamples=2000)
    table = credit.table().filter(conversions=6000).row(0, named=True)
    assert [table["low"], table["high"]] == pytest.approx(stats.binom.interval(0.9, 20_000, 0.3), abs=9)
    assert table["share_high"] - table["share_low"] == pytest.approx(3.29 * np.sqrt(0.6 * 0.4 / 10_000), rel=0.07)
    assert credit.table().row(-1, named=True)["high"] == pytest.approx(stats.binom.ppf(0.95, 20_000, 0.05), abs=5)


def test_the_interval_for_value_sees_each_orders_amount(from_rows):
    amounts = np.random.default_rng(0).lognormal(0, 1, 3000)
    table = attribution.linear(from_rows(*[("A", 1, 0, amount) for amount in amounts]), resamples=2000).table()
    assert table.select("low", "high").row(0) == pytest.approx((3000, 3000))
    assert (table["value_high"] - table["value_low"]).item() == pytest.approx(
        3.29 * amounts.std() * 3000**0.5, rel=0.07
    )


def test_weights_are_never_negative_and_vary_as_counts_do():
    counts = np.array([0, 0.25, 1, 3, 16, 17, 1e9])
    drawn = resampling.draw(Weights(counts, counts, 2 * counts), np.arange(7), 7, 4000, generator(0))
    changes = drawn.conversions.changes()
    assert (changes + counts[:, None]).min() >= 0
    np.testing.assert_allclose(changes.var(axis=1), [0, 0.25**2, *counts[2:]], rtol=0.08)
    np.testing.assert_allclose(drawn.value.changes(), 2 * changes)


METHODS = {
    "markov": (attribution.markov, 1e-9),
    "probabilistic": (attribution.probabilistic, 1e-9),
    "markov_3": (partial(attribution.markov, order=3), 0.1),
    "shapley": (attribution.shapley, 0.25),
    "bagged_logistic": (partial(attribution.bagged_logistic, bags=512), 0.4),
}


@pytest.mark.parametrize(("method", "tolerance"), METHODS.values(), ids=METHODS.keys())
def test_resamples_follow_fits_from_scratch_on_their_weights(simulated, monkeypatch, method, tolerance):
    monkeypatch.setattr(refitting, "_LEAST_CHANCE", 1)
    paths, rng = len(simulated.paths), generator(2).spawn(1)[0]
    drawn = resampling.draw(simulated.row_weights, simulated.row_path, paths, 20, rng).weights()
    rows, refits = np.unique(simulated.row_path, return_index=True)[1], []
    for weights in (Weights(*(weight[:, index] for weight in drawn)) for index in range(6)):
        credit = method(simulated.select(rows, weights))
        refits.append(np.array([credit.conversions, credit.value]) * len(simulated.row_path) / weights.journeys.sum())
    found = method(simulated, resamples=20, key=2).resampled[:, :-1]
    gap = (found[..., :6] - np.stack(refits, axis=-1)).std(axis=-1) / found.std(axis=-1)
    assert gap.mean() < tolerance


def test_rescoring_a_sample_of_sets_keeps_the_spread(monkeypatch):
    log = simulate.journeys(20_000, channels=16, key=2).table
    journeys = attribution.read_events(log, user="user", time="time", channel="channel", conversion="converted")
    monkeypatch.setattr(refitting, "_SETS_A_CHANNEL", 100)
    sampled = attribution.shapley(journeys, resamples=30).resampled[0, :-1]
    monkeypatch.setattr(refitting, "_LEAST_CHANCE", 1)
    whole = attribution.shapley(journeys, resamples=30).resampled[0, :-1]
    assert 0 < np.mean((sampled - whole).std(axis=1) / whole.std(axis=1)) < 0.2


@pytest.mark.parametrize("method", [attribution.linear, attribution.markov, partial(attribution.markov, order=2)])
def test_few_conversions_give_a_warning_and_finite_intervals(from_rows, method):
    with pytest.warns(FitWarning, match="rest on 2 conversions"):
        table = method(from_rows(("A > B > A", 1, 0), ("B > C", 1, 1)), resamples=50).table()
    assert (table["low"] >= 0).all()
    assert (table["high"] >= table["conversions"]).all()
    assert table["high"].is_finite().all()


@pytest.mark.parametrize("resamples", [1, -5, 2.5, True, 10**6])
def test_a_senseless_number_of_resamples_is_refused(simulated, resamples):
    with pytest.raises(DataError, match="resamples"):
        attribution.markov(simulated, resamples=resamples)
