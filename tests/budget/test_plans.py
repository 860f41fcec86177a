import dataclasses
import itertools

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import jaxmta
from jaxmta import DataError, FitWarning, budget, mmm

SPLITS = np.array([split for split in itertools.product(range(21), repeat=3) if sum(split) == 20]) / 20


def plan(fit, total=1300, **options):
    return budget.allocate(fit, total=total, **{"periods": 13} | options)


def even(amounts):
    return np.tile(np.divide(amounts, 13), (13, 1, 1))


def test_the_current_mix_counts_dark_periods_of_the_last_52_weeks(known_fit):
    spend = {"a": np.r_[np.full(8, 900.0), np.tile([100, 0, 0, 100], 13)], "b": np.full(60, 50.0)}
    found = plan(known_fit(spend | {"c": np.r_[np.ones(8), np.zeros(52)]}), total=1000)
    assert found.table()["current_spend"].to_list() == [500, 500, 0] and found.table()["spend"][2] == 0
    assert found.constraints.select("lower", "upper").row(0) == pytest.approx((350, 650))


def test_equal_concave_channels_share_equally_though_one_starts_at_zero(known_fit):
    spend = dict(zip("abc", np.r_[np.full((8, 3), 90.0), np.tile([40, 20, 0], (52, 1))].T, strict=True))
    found = plan(known_fit(spend, retention=1e-9), leeway=None)
    assert found.table()["spend"].to_list() == pytest.approx([1300 / 3] * 3, rel=1e-3)


@pytest.mark.parametrize("leeway", [0, 0.3, None])
def test_the_plan_is_never_worth_less_than_the_current_mix(bumpy, leeway):
    found = plan(bumpy, leeway=leeway, constraints=None)
    assert found.table()["spend"].sum() == pytest.approx(1300, rel=1e-12)
    assert found.gain.mean / found.incremental.mean >= (-1e-12 if leeway == 0 else 0.005)
    assert (found.chance_better == 0) == (leeway == 0)


@pytest.mark.parametrize("share", [1, 0.25])
def test_no_split_on_a_grid_is_better_for_the_mean_or_the_worst_draws(bumpy, truth, share):
    def value(amounts):
        return np.sort(truth(bumpy, even(amounts)))[: round(8 * share)].mean()

    found = plan(bumpy, 900, leeway=None, worst_share=share)
    assert found.worst == pytest.approx(value(found.table()["spend"]))
    assert found.worst >= max(map(value, 900 * SPLITS))


def test_caution_moves_money_from_the_least_sure_channel(concave):
    bold, cautious = (plan(concave, leeway=None, worst_share=share) for share in (1, 0.25))
    assert cautious.table()["spend"][1] < 0.9 * bold.table()["spend"][1]
    assert cautious.incremental.mean < bold.incremental.mean


def test_the_gain_and_its_chance_are_those_of_the_draws(concave, truth):
    found = plan(concave)
    lead = truth(concave, found.spend) - truth(concave, even([780, 325, 195]))
    assert found.gain == pytest.approx((lead.mean(), *np.quantile(lead, [0.05, 0.95])))
    assert found.chance_better == np.mean(lead > 0) and 0 < found.chance_better < 1
    assert found.roas.mean == pytest.approx(truth(concave, found.spend).mean() / 1300)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"leeway": 0.05},
        {"leeway": None, "worst_share": 0.25},
        {"bounds": {"a": (0, 500)}},
        {"constraints": budget.Bound(["b", "c"], upper=0.3, unit="share")},
    ],
)
def test_one_more_unit_of_budget_is_worth_the_slope_of_the_frontier(concave, options):
    below, above = budget.frontier(concave, [1290, 1310], periods=13, **options)["worst"]
    assert plan(concave, **options).marginal == pytest.approx((above - below) / 20, rel=2e-3)


@pytest.mark.parametrize("by", ["channel", ["geo", "period"]])
def test_the_incremental_kpi_is_the_prediction_with_the_plan_less_that_without(by_geo, by):
    periods = budget.Periods(13, timing={"b": range(13)}, prices={"a": 1.2, "c": np.linspace(0.8, 1.1, 13)})
    found = plan(by_geo, 1000, periods=periods, by=by)
    schedule = found.schedule()
    weeks = schedule["week"].to_numpy()[-1] + np.timedelta64(7, "D") * np.arange(1, 8).repeat(2)
    tail = pl.DataFrame({"week": weeks, "geo": ["g0", "g1"] * 7, "a": 60.0, "b": [10.0, 15] * 7, "c": [10.5, 4.5] * 7})
    arms = [pl.concat([schedule.with_columns(pl.col(*"abc") * on), tail], how="diagonal") for on in (1, 0)]
    with_plan, without = (
        mmm.predict(by_geo, arm).drop("date").group_by("geo").sum().sort("geo")["mean"] for arm in arms
    )
    by_geos = found.table(by="geo").drop("channel").group_by("geo").sum().sort("geo")["incremental"]
    assert by_geos.to_list() == pytest.approx((with_plan - without).to_list(), rel=1e-9)
    assert found.incremental.mean == pytest.approx(by_geos.sum())
    assert schedule["a"].sum() / 2 + schedule["b"].sum() + schedule["c"].sum() == pytest.approx(1000)


def test_exposure_reach_and_organic_media_agree_with_the_prediction_too(known_fit, spend):
    columns = {"views": 40 * spend["a"], "email": spend["a"][::-1], "seen": spend["c"], "times": spend["b"] / 8}
    options = {"half": np.array([2000.0, 30, 10, 50]), "exposure": {"a": "views"}, "organic": "email"}
    fit = known_fit(spend, columns=columns, reach={"c": "seen"}, frequency={"c": "times"}, **options)
    frequency = dict.fromkeys(["frequency_half", "frequency_slope"], np.full((1, 1, 1), 1.5))
    fit = dataclasses.replace(fit, draws=fit.draws | frequency)
    found = plan(fit, periods=budget.Periods(13, prices={"a": 1.5}))
    schedule = found.schedule()
    assert schedule["email"].to_list() == [60] * 13
    lead = mmm.what_if(fit, schedule, against=schedule.with_columns(pl.col(*"abc") * 0))
    assert found.table()["incremental"].to_list() == pytest.approx(lead["mean"][:3].to_list(), rel=1e-9)


@pytest.mark.parametrize("money", [1e-3, 1e6])
@pytest.mark.parametrize("options", [{}, {"leeway": None}, {"worst_share": 0.25}, {"by": "period"}])
def test_the_currency_changes_no_share(known_fit, spend, concave, money, options):
    scaled = known_fit({name: money * values for name, values in spend.items()})
    scaled = dataclasses.replace(scaled, draws=concave.draws, convergence=concave.convergence)
    found = plan(scaled, 1300 * money, bounds={"c": (0, 2000 * money)}, **options)
    wanted = plan(concave, bounds={"c": (0, 2000)}, **options)
    np.testing.assert_allclose(
        found.table()["spend"] / money, wanted.table()["spend"], rtol=1e-3 if "by" in options else 1e-6
    )


def test_a_dearer_channel_gets_less_and_a_timing_is_followed(concave):
    dearer = plan(
        concave, periods=budget.Periods(13, timing=[2] * 6 + [1] * 7, prices={"a": 3}), leeway=None, total=900
    )
    assert dearer.table()["spend"][0] < 0.9 * plan(concave, 900, leeway=None).table()["spend"][0]
    assert (dearer.schedule()["b"] / dearer.schedule()["b"][-1]).to_list() == pytest.approx([2] * 6 + [1] * 7)


def test_by_geo_no_move_between_geos_helps_and_national_media_follows_the_population(by_geo, truth):
    found = plan(by_geo, 1000, by="geo", leeway=None)
    assert found.table(by="geo").filter(channel="a")["spend"].pct_change()[1] == pytest.approx(1)
    for channel, moved in itertools.product(np.eye(3)[1:], (-0.02, 0.02)):
        assert truth(by_geo, found.spend + np.outer([moved, -moved], channel)).mean() < found.incremental.mean
    kept = plan(by_geo, 1000).table(by="geo").filter(channel="c")["spend"]
    assert kept[0] / kept.sum() == pytest.approx(0.7)


def test_bursts_beat_a_trickle_on_s_shaped_curves(bumpy, truth):
    steady, timed = plan(bumpy, 500), plan(bumpy, 500, by="period")
    assert timed.incremental.mean == pytest.approx(truth(bumpy, timed.spend).mean())
    assert timed.incremental.mean > 1.3 * steady.incremental.mean
    assert timed.schedule()["a"].min() == 0 and timed.schedule()["a"].max() == pytest.approx(120)
    assert (
        timed.constraints.filter(constraint="peak of 'a'")["binds"].item() == "upper" and timed.beyond_data.is_empty()
    )


@pytest.mark.parametrize("leeway", [0.3, None])
def test_a_plan_by_period_keeps_dark_periods_dark(concave, leeway):
    found = plan(concave, 900, periods=budget.Periods(13, timing={"b": [0] * 4 + [1] * 9}), by="period", leeway=leeway)
    assert found.schedule()["b"][:4].max() == 0 < found.schedule()["a"][:4].max()
    assert found.spend.sum() == pytest.approx(900) and found.converged and "fixed" not in found.constraints["binds"]


def test_timing_follows_prices_and_serves_a_cautious_plan(concave, truth):
    cheap = plan(concave, periods=budget.Periods(13, prices=[1] * 6 + [2] * 7), by="period").spend.sum(axis=(1, 2))
    assert cheap[:6].mean() > 1.2 * cheap[6:].mean()
    steady, timed = (plan(concave, worst_share=0.25, by=by) for by in ("channel", "period"))
    assert steady.worst <= timed.worst == pytest.approx(np.sort(truth(concave, timed.spend))[:2].mean())


def test_each_draw_gets_its_own_best_plan(bumpy, tmp_path):
    found = plan(bumpy, 900, leeway=None, per_draw=True)
    for place, row in enumerate(found.draws.rows()):
        alone = dataclasses.replace(bumpy, draws={name: values[:, [place] * 8] for name, values in bumpy.draws.items()})
        assert row == pytest.approx(plan(alone, 900, leeway=None).table()["spend"].to_list(), abs=0.5)
    ends = np.quantile(found.draws.to_numpy(), [0.05, 0.95], axis=0).T
    assert found.table().select("low", "high").to_numpy() == pytest.approx(ends) and np.ptp(ends[1]) > 0
    jaxmta.save(found, tmp_path / "plan.npz")
    loaded = jaxmta.load(tmp_path / "plan.npz")
    assert repr(loaded) == repr(found)
    assert_frame_equal(
        budget.score(loaded, {"again": loaded.schedule()}), budget.score(found, {"again": found.schedule()})
    )


def test_spend_beyond_the_data_is_listed_and_warned_of_when_far(concave):
    assert plan(concave).beyond_data.is_empty()
    assert plan(concave, bounds={"b": 650}).beyond_data.rows() == [("b", 13, pytest.approx(50), 40)]
    with pytest.warns(FitWarning, match=r"10\.0 times as much .* of 'b'"):
        assert plan(concave, 6500, bounds={"b": 5200}).warnings


def test_a_fit_s_warning_follows_it_into_the_plan(concave):
    with pytest.warns(FitWarning, match="not converged"):
        plan(dataclasses.replace(concave, warnings=("the chains have not converged",)))


def test_other_totals_bounds_and_goals_compile_nothing(concave, compilations):
    plan(concave)
    compilations.clear()
    plan(concave, 900, leeway=None, bounds={"a": (10, 500)}, per_draw=True)
    budget.allocate(concave, goal=budget.Target(3000), periods=13)
    assert compilations == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"total": 0}, "total"),
        ({"total": None}, "either total"),
        ({"goal": budget.Target(1)}, "either total"),
        ({"mesh": "cpu"}, "per_draw=True"),
        ({"mesh": "cpu", "per_draw": True}, "must be a jax"),
        ({"leeway": 30}, "leeway"),
        ({"worst_share": 10}, "worst_share"),
        ({"by": "week"}, "by='week'"),
        ({"by": "geo"}, "needs a fit with geos"),
        ({"periods": 0}, "periods"),
        ({"periods": budget.Periods(13, timing=[1, 2])}, "each of the 13 periods"),
        ({"periods": budget.Periods(13, timing={"a": [0] * 13})}, "0 in every period"),
        ({"periods": budget.Periods(13, prices={"a": 110})}, "give 1.1"),
        ({"periods": budget.Periods(13, prices={"tv": 1.1})}, "'tv' is not a paid channel"),
    ],
)
def test_bad_requests(concave, options, message):
    with pytest.raises(DataError, match=message):
        plan(concave, **options)


def test_a_fitted_plan_beats_the_current_mix_under_the_true_response(market, market_fit):
    table = plan(market_fit, total=2e6).table()
    planned, current = (market.incremental(even(table[name])[:, 0]).sum() for name in ("spend", "current_spend"))
    assert planned > current


def test_a_plan_s_kpi_function_refuses_spend_that_would_be_broadcast(concave):
    with pytest.raises(AssertionError, match="shape"):
        budget.kpi_function(plan(concave))(np.ones((13, 3)))
