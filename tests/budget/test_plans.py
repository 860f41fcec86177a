import dataclasses

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import jaxmta
from jaxmta import DataError, FitWarning, budget, mmm

SPEND = {"a": np.tile([120.0, 0, 0, 120], 15), "b": np.full(60, 25.0), "c": np.full(60, 15.0)}


@pytest.fixture(scope="module")
def fit(known_fit):
    """The mix is 60, 25 and 15%, and every curve is S-shaped."""
    return known_fit(SPEND, half=np.array([80.0, 30, 10]), slope=3.0, beta=np.array([[50.0, 80, 20], [90, 30, 20]]))


def plan(fit, total=1300, **options):
    return budget.allocate(fit, total=total, periods=13, **options).table()


def test_the_current_mix_counts_dark_periods_of_the_last_52_weeks(known_fit):
    spend = {"a": np.r_[np.full(8, 900.0), np.tile([100, 0, 0, 100], 13)], "b": np.full(60, 50.0)}
    table = plan(known_fit(spend), total=1000)
    assert table["current_spend"].to_list() == [500, 500]
    assert table.select("lower", "upper").row(0) == pytest.approx((350, 650))


@pytest.mark.parametrize("leeway", [0, 0.3, None])
def test_the_plan_is_never_worth_less_than_the_current_mix(fit, leeway):
    table = plan(fit, leeway=leeway)
    assert table["spend"].sum() == pytest.approx(1300, rel=1e-12)
    assert table["incremental"].sum() >= table["current_incremental"].sum() * (1 - 1e-12 if leeway == 0 else 1.01)


def test_a_cap_far_below_the_current_share_is_still_feasible(fit):
    table = plan(fit, total=1000, bounds={"a": (0, 300)})
    assert table["spend"].sum() == pytest.approx(1000) and table["spend"][0] <= 300
    assert table["upper"].to_list() == pytest.approx([300, 1.3 * 700 * 25 / 40, 1.3 * 700 * 15 / 40])


@pytest.mark.parametrize("total", [300, 400])
@pytest.mark.parametrize("fixed", [100, (100, 100)])
def test_a_fixed_channel_stays(fit, total, fixed):
    spend = plan(fit, total, bounds={"b": fixed})["spend"]
    assert spend[1] == pytest.approx(100, rel=1e-12) and spend.sum() == pytest.approx(total)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"total": 50, "bounds": {"a": (40, None), "b": (40, None)}}, "from 80 up, not 50"),
        ({"total": 50, "bounds": dict.fromkeys("abc", (1, 10))}, "from 3 to 30, not 50"),
        ({"bounds": {"tv": (0, 1)}}, "'tv'"),
        ({"bounds": {"a": (5, 1)}}, "upper bound of 'a'"),
        ({"bounds": [(0, 1)] * 3}, "by name"),
        ({"bounds": {"a": (0.2, 0.6)}}, "look like shares"),
        ({"leeway": 30}, "leeway"),
        ({"total": 0}, "total"),
    ],
)
def test_bad_requests(fit, options, message):
    with pytest.raises(DataError, match=message):
        plan(fit, **options)


def test_the_incremental_kpi_is_the_prediction_with_the_plan_less_that_without(known_fit):
    columns = {"views": 40 * SPEND["a"], "email": SPEND["a"][::-1]}
    fit = known_fit(
        SPEND, half=np.array([2000.0, 30, 10, 50]), columns=columns, exposure={"a": "views"}, organic="email"
    )
    found = budget.allocate(fit, total=1500, periods=13)
    schedule = found.schedule()
    tail = {
        "week": schedule["week"].to_numpy()[-1] + np.timedelta64(7, "D") * np.arange(1, 8),
        "a": 60.0,
        "b": 25.0,
        "c": 15.0,
        "email": 60.0,
    }
    arms = [pl.concat([schedule.with_columns(pl.col(*SPEND) * on), pl.DataFrame(tail)]) for on in (1, 0)]
    with_plan, without = (mmm.predict(fit, arm)["mean"].sum() for arm in arms)
    assert found.table()["incremental"].sum() == pytest.approx(with_plan - without)


def test_each_draw_gets_its_own_best_plan(fit, tmp_path):
    found = budget.allocate(fit, total=1300, periods=13, leeway=None, per_draw=True)
    for place, row in enumerate(found.draws.rows()):
        alone = dataclasses.replace(fit, draws={name: values[:, [place] * 2] for name, values in fit.draws.items()})
        assert row == pytest.approx(plan(alone, leeway=None)["spend"].to_list(), abs=0.1)
    assert (found.table()["high"] - found.table()["low"]).max() > 100
    jaxmta.save(found, tmp_path / "plan.npz")
    assert_frame_equal(jaxmta.load(tmp_path / "plan.npz").schedule(), found.schedule())


def test_a_total_far_beyond_the_data_warns(fit):
    with pytest.warns(FitWarning, match="10.0 times as much"):
        plan(fit, total=10 * 160 * 13)


def test_a_fit_s_warning_follows_it_into_the_plan(fit):
    with pytest.warns(FitWarning, match="not converged"):
        plan(dataclasses.replace(fit, warnings=("the chains have not converged",)))


def test_a_fitted_plan_beats_the_current_mix_under_the_true_response(market, market_fit):
    table = plan(market_fit, total=2e6)
    planned, current = (
        market.incremental(np.tile(table[name] / 13, (13, 1))).sum() for name in ("spend", "current_spend")
    )
    assert planned > current
