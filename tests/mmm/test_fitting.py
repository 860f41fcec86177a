import dataclasses
import gc
import subprocess
import sys

import jax
import numpy as np
import numpyro.distributions as dist
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.signal import lfilter

import jaxmta
from jaxmta import DataError, FitWarning, mmm, simulate


def future(market, weeks):
    dates = market.table["week"].to_numpy()[-1] + np.timedelta64(7, "D") * np.arange(1, weeks + 1)
    return market.table.drop("sales").head(weeks).with_columns(week=dates)


@pytest.mark.filterwarnings("ignore:the chains have not converged")
def test_intervals_hold_the_true_roas(market, refit):
    held, errors = [], []
    for key in range(6):
        world = simulate.market(104, channels=3, controls=1, key=key)
        table = mmm.roas(refit(world.table)).with_columns(truth=pl.Series(world.roas.values()))
        held += table.select(pl.col("truth").is_between("low", "high")).to_series().to_list()
        errors.append(abs(table["mean"][0] / table["truth"][0] - 1))
        assert (table["high"] - table["low"] < table["prior_high"] - table["prior_low"]).all()
    assert sum(held) >= 14 and np.mean(errors) < 0.2


def test_diagnosis(market_fit):
    found = mmm.diagnose(market_fit)
    assert found.converged and found.r_hat < 1.02 and found.ess > 400
    assert set(found.findings["check"]) <= {"mostly prior"}
    assert found.wmape == pytest.approx(0.03 * np.sqrt(2 / np.pi), rel=0.3)
    assert found.table().filter(parameter="retention")["of"].to_list() == market_fit.data.names
    assert market_fit.draws["retention"].shape == (2, 700, 3)


def test_contributions_add_up_to_the_prediction(market, market_fit):
    parts = mmm.contributions(market_fit)
    total = parts.select(pl.sum_horizontal("baseline", *market.controls, *market.channels)).to_series()
    predicted = mmm.predict(market_fit, market.table)[7:]
    np.testing.assert_allclose(total, parts["fitted"], rtol=1e-12)
    np.testing.assert_allclose(total, predicted["mean"], rtol=1e-9)
    assert 0.85 < ((predicted["low"] < parts["kpi"]) & (parts["kpi"] < predicted["high"])).mean() < 1


def test_forecasts(market, market_fit):
    one, many = (mmm.predict(market_fit, future(market, weeks)) for weeks in (1, 13))
    assert_frame_equal(one, many[:1])
    with pytest.raises(DataError, match=r"'control_1'.*controls='last_year'"):
        mmm.predict(market_fit, future(market, 2).drop("control_1"))
    repeated = mmm.predict(market_fit, future(market, 2).drop("control_1"), controls="last_year")
    spelled_out = future(market, 2).with_columns(market.table["control_1"][-52:-50])
    assert_frame_equal(repeated, mmm.predict(market_fit, spelled_out))


def test_the_curve_holds_its_level_with_growing_uncertainty(market, market_fit):
    only_curve = {
        name: 0 * market_fit.draws[name] for name in ("beta", "trend", "season", "peaks", "controls", "intercept")
    }
    fit = dataclasses.replace(market_fit, draws=market_fit.draws | only_curve)
    found = mmm.predict(fit, future(market, 100))
    np.testing.assert_allclose(found["mean"], mmm.predict(fit)["mean"][-1])
    assert (found["high"] - found["low"])[[0, 50, 99]].diff().min() > 0


def test_money_in_other_units_gives_the_same_roas(market, market_fit, refit):
    scaled = refit(market.table.with_columns(pl.col("sales", *market.channels) * 1e6))
    np.testing.assert_allclose(mmm.roas(scaled)["mean"], mmm.roas(market_fit)["mean"], rtol=0.08)


@pytest.mark.filterwarnings("ignore:the chains have not converged")
def test_channels_in_another_order_give_the_same_roas_by_name(market, market_fit, refit):
    reordered = mmm.roas(refit(market.table, spend=market.channels[::-1]))[::-1]
    assert reordered["channel"].to_list() == market.channels
    np.testing.assert_allclose(reordered["median"], mmm.roas(market_fit)["median"], rtol=0.1)


def test_media_with_no_effect(market, refit):
    spend = market.table.select(market.channels).to_numpy()
    fit = refit(market.table.with_columns(pl.col("sales") - market.response(spend).sum(axis=1)))
    total = mmm.roas(fit, total=True)
    assert total["low"].item() < 0.03 * np.mean(list(market.roas.values()))


def test_awkward_but_valid_data_fits(market, refit):
    table = market.table.with_columns(
        market.table["sales"].clone().scatter([50, 60], [-1000.0, None]),
        event=pl.Series(["na"] * 100 + ["sale"] * 11),
        constant=1,
        **dict.fromkeys("abc", pl.col("control_1")),
    )
    fit = refit(table, controls=["control_1", "a", "b", "c", "event", "constant"])
    parts = mmm.contributions(fit)
    assert fit.converged and parts["kpi"].null_count() == 1 and not parts["constant"].abs().max()
    with pytest.warns(FitWarning, match="'constant' never changed"):
        mmm.predict(fit, future(market, 1).with_columns(constant=2), controls="last_year")
    assert np.corrcoef(parts["a"], parts["control_1"])[0, 1] == pytest.approx(1)


@pytest.mark.filterwarnings("ignore:the chains have not converged")
def test_float32_recovers_an_almost_noiseless_market(refit):
    world = simulate.market(104, channels=3, controls=1, noise=0.001, key=1)
    errors = mmm.roas(refit(world.table))["mean"].to_numpy() / list(world.roas.values()) - 1
    assert (np.abs(errors) < [0.03, 0.25, 0.03]).all()  # the second is always on, so its curve's foot is never seen


def test_what_cannot_be_trusted_warns(market, market_data, quick, refit):
    with pytest.warns(FitWarning, match="'tv' barely varies"):
        refit(market.table.with_columns(tv=100))
    with pytest.warns(FitWarning) as caught:
        short = mmm.fit(market_data, **quick | {"chains": 1, "target_acceptance": 0.5})
    assert not short.converged and "not converged" in str(caught[0].message) == short.warnings[0]


def test_one_key_gives_one_answer_and_refits_neither_compile_nor_grow(market, market_fit, compilations, quick, refit):
    def live_bytes():
        gc.collect()
        return sum(array.nbytes for array in jax.live_arrays())

    with jax.enable_x64(True):
        again = mmm.fit(market_fit.data, key=jax.random.key(0), **quick)
    assert all(np.array_equal(again.draws[name], values) for name, values in market_fit.draws.items())
    before, compilations[:] = live_bytes(), []
    for dropped in range(1, 6):
        model = mmm.Model(priors={"half": dist.LogNormal(0.1 * dropped, 0.6, validate_args=False)})
        assert refit(market.table[:-dropped], model).converged
    assert not compilations and live_bytes() <= before


def test_daily_and_weekly_data_agree_on_the_half_life(quick):
    random, days = np.random.default_rng(0), 7 * 70
    spend = np.repeat(random.exponential(100, 70) * (random.random(70) < 0.6), 7) * random.uniform(0.8, 1.2, days)
    weights = 0.5 ** (np.arange(56) / 7)
    carried = lfilter(weights / weights.sum(), 1, spend)
    sales = 500 + 300 * carried / (carried + 100) + 90 * (np.arange(days) % 7 == 5) + random.normal(0, 120, days)
    daily = pl.DataFrame(
        {
            "day": np.datetime64("2024-01-01") + np.arange(days).astype("timedelta64[D]"),
            "sales": sales,
            "tv": spend,
        }
    )
    weekly = daily.group_by_dynamic("day", every="1w").agg(pl.all().sum())
    fits = [mmm.fit(mmm.read(table, date="day", kpi="sales", spend="tv"), **quick) for table in (daily, weekly)]
    lows, highs = pl.concat(map(mmm.half_lives, fits))["low", "high"]
    assert max(lows) < min(highs) and lows[0] < 7 < highs[0]
    assert fits[0].parameters["weekday"].mean(axis=0).argmax() == 5


def test_monthly_data_keeps_two_lags_and_no_aliased_harmonic(market):
    months = np.arange("2018-01", "2023-01", dtype="datetime64[M]").astype("datetime64[D]")
    data = mmm.read(market.table[7:67].with_columns(week=months), date="week", kpi="sales", spend=market.channels)
    problem = mmm.prepare(data)
    assert problem.shape.lags == 2
    assert sum(term.basis.shape[-1] for term in problem.terms if term.name in ("season", "peaks")) == 10
    assert data.calendar.label(60) == "2023-01-01"


@pytest.mark.filterwarnings("ignore::jaxmta.FitWarning")
def test_a_preset_finds_the_flighted_channel_s_return_and_can_be_saved(market, market_data, tmp_path):
    fit = mmm.fit(market_data, mmm.preset("carryover"), chains=2, warmup=200, draws=200)
    assert mmm.roas(fit)["mean"][0] == pytest.approx(market.roas["tv"], rel=0.5)
    jaxmta.save(fit, tmp_path / "fit.npz")
    assert_frame_equal(mmm.predict(jaxmta.load(tmp_path / "fit.npz")), mmm.predict(fit))


@pytest.mark.parametrize(
    ("name", "media"),
    [
        ("paper", {"retention", "peak", "half", "slope"}),
        ("adstock", {"retention", "exponent"}),
        ("hill_adstock", {"retention", "half", "slope"}),
        ("carryover", {"retention", "peak", "exponent"}),
    ],
)
def test_each_preset_samples_its_published_parameters(market_data, name, media):
    problem = mmm.prepare(market_data, mmm.preset(name))
    baseline = set() if name == "paper" else {"intercept", "trend", "trend_exponent"}
    assert {prior.name for prior in problem.priors} == {"beta", "noise"} | media | baseline
    assert problem.shape.lags == 13


def test_a_saved_fit_gives_the_same_tables_in_a_new_process(market_fit, tmp_path):
    jaxmta.save(market_fit, tmp_path / "fit.npz")
    script = "import jaxmta; jaxmta.mmm.roas(jaxmta.load('fit.npz')).write_parquet('roas.parquet')"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert_frame_equal(pl.read_parquet(tmp_path / "roas.parquet"), mmm.roas(market_fit), check_exact=True)


def test_a_part_of_your_own_is_fitted_and_asked_for_on_loading(market, tmp_path, refit):
    def levelling(media, rate):
        return -jax.numpy.expm1(-rate * media)

    model = mmm.Model(saturation=mmm.Part(levelling, {"rate": dist.LogNormal(0.0, 0.5)}), trend="linear")
    fit = refit(market.table, model)
    assert mmm.roas(fit)["mean"][0] == pytest.approx(market.roas["tv"], rel=0.3)
    jaxmta.save(fit, tmp_path / "fit.npz")
    with pytest.raises(DataError, match=r"parts=\{'levelling'"):
        jaxmta.load(tmp_path / "fit.npz")
    assert_frame_equal(mmm.roas(jaxmta.load(tmp_path / "fit.npz", parts={"levelling": levelling})), mmm.roas(fit))
