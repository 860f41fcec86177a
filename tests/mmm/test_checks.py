"""Verdicts, validation, comparisons and export."""

import dataclasses

import arviz
import jax
import numpy as np
import numpyro.distributions as dist
import polars as pl
import pytest
from scipy import stats
from scipy.signal import lfilter

from jaxmta import DataError, mmm
from jaxmta.mmm import lift, validation


def findings(fit, check):
    return mmm.diagnose(fit).findings.filter(check=check)["message"].to_list()


def with_data(fit, **changes):
    return dataclasses.replace(fit, data=dataclasses.replace(fit.data, **changes))


def test_errors_that_foretell_each_other(market_fit):
    drift = lfilter([1], [1, -0.8], np.random.default_rng(0).normal(0, 5e4, (111, 1)), axis=0)
    assert not findings(market_fit, "autocorrelation")
    assert findings(with_data(market_fit, kpi=market_fit.data.kpi + drift), "autocorrelation")


def test_a_negative_baseline(market_fit):
    greedy = dataclasses.replace(market_fit, draws=market_fit.draws | {"intercept": market_fit.draws["intercept"] - 99})
    assert "negative in 104 of 104 periods" in findings(greedy, "baseline")[0]
    assert "with care" in mmm.diagnose(greedy).verdict and "baseline" in mmm.diagnose(greedy).verdict


def test_channels_that_move_together(market_fit):
    media = market_fit.data.media.copy()
    media[..., 2] = media[..., 0] + 0.2 * media[..., 2]
    assert "'tv' and 'social' move together" in findings(with_data(market_fit, media=media), "moving together")[0]


def test_a_test_that_the_fit_contradicts(market, market_fit):
    row = {"channel": "tv", "start": "2022-06-06", "end": "2022-08-29", "spend_change": 1e5, "standard_error": 1e4}
    fit = dataclasses.replace(market_fit, lift_tests=lift.read(pl.DataFrame(row | {"lift": 9e5}), market_fit.data))
    assert "'tv' from 2022-06-06 measured 9e+05" in findings(fit, "lift tests")[0]


def test_a_channel_that_hardly_varies_is_mostly_prior(market, refit):
    steady = 500 * np.random.default_rng(0).uniform(0.9, 1.1, 111)
    lost = market.response(market.spend)[:, 1]
    table = market.table.with_columns(pl.col("sales") - lost, search=steady)
    fit = refit(table)
    (message,) = findings(fit, "mostly prior")
    assert "'search'" in message and mmm.diagnose(fit).prior_weights["prior_weight"][0] < 0.1


def test_the_priors_allow_the_data_and_narrower_ones_allow_less(market_data):
    wide = mmm.prior_predictive(market_data)
    assert wide.select(pl.col("kpi").is_between("low", "high").mean()).item() > 0.95
    assert wide["mean"].mean() == pytest.approx(wide["kpi"].mean())
    narrow = mmm.prior_predictive(
        market_data, mmm.Model(roas=dict.fromkeys(market_data.names, (0.1, 0.2)), harmonics=0)
    )
    assert (narrow["high"] - narrow["low"]).mean() < 0.8 * (wide["high"] - wide["low"]).mean()


def test_validation_never_sees_the_future_and_needs_one_program(market_data, quick, monkeypatch):
    shapes, run = set(), mmm.chains.run
    monkeypatch.setattr(mmm.chains, "run", lambda p, *rest: shapes.add(signature(p)) or run(p, *rest))
    found = mmm.validate(market_data, folds=2, **quick)
    assert len(shapes) == 1 and found.table()["cut"].to_list() == market_data.calendar.dates([85, 98]).tolist()
    assert found.table()["wmape"].max() < 0.06 and found.table()["coverage"].mean() > 0.75
    assert found.roas["fit"].n_unique() == 2 and "Out of sample" in repr(found)
    kpi = np.where(np.arange(111)[:, None] < 98, market_data.kpi, 5 * market_data.kpi)
    changed = mmm.validate(dataclasses.replace(market_data, kpi=kpi), folds=1, **quick)
    np.testing.assert_array_equal(changed.forecasts["mean"], found.forecasts["mean"][13:])
    with pytest.raises(DataError, match="under a third"):
        mmm.validate(market_data, folds=6)


def signature(problem):
    return jax.tree.structure(problem), tuple(np.shape(leaf) for leaf in jax.tree.leaves(problem))


def test_a_test_counts_only_once_it_has_been_measured():
    test = mmm.LiftTest("tv", (), 10, 12, None, 1.0, 1.0, 1.0)
    assert [lift.as_of(test, period, lags=8).standard_error for period in (19, 20)] == [np.inf, 1]
    assert lift.as_of(test._replace(measured_to=13), 14, lags=8).standard_error == 1


def test_the_better_model_wins(market_data, quick):
    models = {"no media": mmm.Model(priors={"share": dist.Beta(2.0, 2e3, validate_args=False)}), "default": mmm.Model()}
    found = mmm.compare_models(market_data, models, folds=1, horizon=26, **quick)
    assert found["model"].to_list() == ["default", "no media"] and found["folds_won"].to_list() == [1, 0]


def test_crps_has_its_closed_form():
    draws, z = stats.norm.ppf((np.arange(4000) + 0.5) / 4000)[:, None], np.array([0.0, 1.5])
    wanted = z * (2 * stats.norm.cdf(z) - 1) + 2 * stats.norm.pdf(z) - 1 / np.sqrt(np.pi)
    np.testing.assert_allclose(validation.crps(draws, z), wanted, atol=1e-3)


def test_roas_side_by_side_covers_the_dates_in_common(known_fit):
    spend = {"tv": np.tile([0.0, 300, 120], 20), "web": np.tile([20.0, 60], 30)}
    fits = {"now": known_fit(spend), "before": known_fit({k: v[:-8] for k, v in spend.items()}, beta=[50, 100])}
    found = mmm.compare_roas(fits)
    assert found["channel", "fit"].rows() == [("tv", "now"), ("tv", "before"), ("web", "now"), ("web", "before")]
    assert found["spend"].to_list() == [spend[name][7:52].sum() for name in found["channel"]]
    np.testing.assert_allclose(found["change"], [0, 0, 0, 1], atol=0.02)
    with pytest.raises(DataError, match="one KPI"):
        mmm.compare_roas(fits | {"money": known_fit(spend, revenue_per_unit=2)})


def test_a_what_if_is_the_difference_of_two_predictions(market, market_fit):
    other = market.table[40:50].with_columns(pl.col("tv") * 2, pl.col("control_1") + 1)
    found = mmm.what_if(market_fit, other)
    changed = mmm.predict(market_fit, market.table.update(other, on="week"))["mean"].sum()
    assert found["part"].to_list() == [*market.channels, "control_1", "total"] and found["mean"][1] == 0
    assert found["mean"][-1] == pytest.approx(changed - mmm.predict(market_fit)["mean"].sum())
    assert 0 < found["low"][0] < found["mean"][0] < found["high"][0]


def test_arviz_reads_the_export(market_fit):
    tree = mmm.to_datatree(market_fit)
    readable = arviz.from_datatree(tree) if arviz.__version__.startswith("0.") else tree
    summary = arviz.summary(readable, var_names=["channel_roas", "retention"], round_to="none")
    assert summary.loc["channel_roas[tv]", "mean"] == pytest.approx(mmm.roas(market_fit)["mean"][0])
    assert summary.loc["retention[search]", "ess_bulk"] == pytest.approx(
        market_fit.convergence.ess["retention"][1], 0.1
    )
    assert tree["prior"]["curve"].shape[2:] == tree["posterior"]["curve"].shape[2:]
    assert tree["sample_stats"]["diverging"].shape == (2, 700)
