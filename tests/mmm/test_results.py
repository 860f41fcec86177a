"""Results from draws that are set by hand, so that each has a right value."""

import datetime

import numpy as np
import polars as pl
import pytest
from scipy.signal import lfilter

from jaxmta import DataError, mmm
from jaxmta.mmm import memo, posterior

FLIGHTS = np.tile([0.0, 0, 300, 120, 0], 12)
WEEKS = [datetime.date(2022, 1, 3) + datetime.timedelta(weeks=n) for n in range(80)]


def effect(spend, retention=0.5, half=100.0, beta=50.0):
    weights = retention ** np.arange(8)
    carried = lfilter(weights / weights.sum(), 1, spend)
    return beta * carried / (carried + half)


def gain(spend, first, scale=1.0, base=0.0):
    """By hand: the spend from `first` on is scaled, and then goes on at its mean of the last 52 weeks."""
    arms = [np.r_[spend[:first], factor * spend[first:], np.full(7, spend[-52:].mean())] for factor in (scale, base)]
    return effect(arms[0]) - effect(arms[1])


def test_roas_marginal_roas_and_curves_by_hand(known_fit):
    fit = known_fit({"tv": FLIGHTS})
    spend, table = FLIGHTS[7:].sum(), mmm.roas(fit)
    wanted = gain(FLIGHTS, 7).sum()
    assert table.select("spend", "incremental", "mean").row(0) == pytest.approx((spend, wanted, wanted / spend))
    assert mmm.marginal_roas(fit)["mean"][0] == pytest.approx(gain(FLIGHTS, 7, 1.01, 1).sum() / (0.01 * spend))
    curve = mmm.response_curves(fit, multipliers=[0, 1, 2])
    assert curve["mean"].to_list() == pytest.approx([0, table["incremental"][0], gain(FLIGHTS, 7, 2).sum()])
    assert curve["spend"].to_list() == [0, spend, 2 * spend]


def test_the_tail_of_the_last_week_counts(known_fit):
    spend = np.r_[np.zeros(59), 200.0]
    incremental = mmm.roas(known_fit({"tv": spend}))["incremental"][0]
    assert incremental == pytest.approx(gain(spend, 7).sum()) and incremental > 1.5 * effect(spend)[-1]


def test_constant_spend_has_the_same_roas_at_the_end_as_in_the_middle(known_fit):
    fit = known_fit({"tv": np.full(60, 80.0)}, retention=0.6)
    middle, last = mmm.roas(fit, start=WEEKS[30], end=WEEKS[33]), mmm.roas(fit, start=str(WEEKS[56]))
    assert middle["spend"][0] == last["spend"][0] == 320
    assert last["mean"][0] == pytest.approx(middle["mean"][0])


def test_roas_in_money_and_in_units(known_fit):
    spend = np.zeros(60)
    spend[30] = 1000
    beta = 50 * 20 / gain(spend, 7).sum()
    money, units = (mmm.roas(known_fit({"tv": spend}, beta=beta, revenue_per_unit=price)) for price in (100, None))
    assert money.select("incremental", "mean").row(0) == pytest.approx((20, 2))
    assert units["mean"][0] == pytest.approx(0.02)
    assert (money["unit"][0], units["unit"][0]) == ("revenue per spend", "units of sales per spend")


def test_each_period_s_units_take_that_period_s_price(known_fit):
    price = np.linspace(1, 3, 60)
    fit = known_fit({"tv": FLIGHTS}, columns={"price": price}, revenue_per_unit="price")
    wanted = gain(FLIGHTS, 7) @ np.r_[price, np.full(7, price[-52:].mean())] / FLIGHTS[7:].sum()
    assert mmm.roas(fit)["mean"][0] == pytest.approx(wanted)


def test_exposure_drives_organic_has_no_roas_and_the_total_pools(known_fit):
    columns = {"views": FLIGHTS, "email": FLIGHTS[::-1]}
    spend = {"tv": FLIGHTS / 4, "web": FLIGHTS}
    fit = known_fit(spend, columns=columns, exposure={"tv": "views"}, organic="email")
    table, total = mmm.roas(fit), mmm.roas(fit, total=True)
    assert table["channel"].to_list() == ["tv", "web"]
    assert table["mean"][0] == pytest.approx(4 * table["mean"][1])
    assert total["mean"].item() == pytest.approx(table["incremental"].sum() / table["spend"].sum())
    np.testing.assert_allclose(mmm.contributions(fit)["email"], effect(FLIGHTS[::-1])[7:], atol=1e-9)
    future = {"week": WEEKS[60:62], "web": [0, 0], "email": [0, 0]}
    by_spend, by_views = (mmm.predict(fit, future | tv)["mean"] for tv in ({"tv": [25, 0]}, {"views": [100, 0]}))
    np.testing.assert_allclose(by_spend, by_views)


def test_no_spend_has_no_roas_and_no_periods_is_an_error(known_fit):
    fit = known_fit({"tv": FLIGHTS})
    assert mmm.roas(fit, start=WEEKS[10], end=WEEKS[11])["mean"].to_list() == [None]
    with pytest.raises(DataError, match="hold no period"):
        mmm.roas(fit, start="2030-01-01")


def test_the_prior_s_interval_is_the_share_s(known_fit):
    fit = known_fit({"tv": np.tile([100.0, 110], 100)})
    table = mmm.roas(fit)
    sales_per_spend = fit.data.kpi[7:].sum() / table["spend"][0]
    assert table["prior_high"][0] / sales_per_spend == pytest.approx(1 - 0.05 ** (1 / 3), rel=0.08)


def test_forecasts_hold_the_carryover_and_keep_the_rows_order(known_fit):
    fit = known_fit({"tv": np.r_[FLIGHTS[1:], 100]}, retention=0.8)
    found = mmm.predict(fit, {"week": [WEEKS[61], WEEKS[60]], "tv": [0, 0]})
    assert found["date"].to_list() == [WEEKS[61], WEEKS[60]]
    np.testing.assert_allclose(found["mean"], effect(np.r_[FLIGHTS[1:], 100, 0, 0], 0.8)[[61, 60]])
    with pytest.raises(DataError, match=f"skips {WEEKS[60]}"):
        mmm.predict(fit, {"week": [WEEKS[61]], "tv": [0]})
    with pytest.raises(DataError, match="no column 'tv'"):
        mmm.predict(fit, {"week": [WEEKS[60]]})


def test_past_rows_replace_the_data_s_spend(known_fit):
    spend = FLIGHTS.copy()
    spend[[20, 22]] = 500, 0
    found = mmm.predict(known_fit({"tv": FLIGHTS}), pl.DataFrame({"week": WEEKS[:60], "tv": spend})[[20, 22]])
    np.testing.assert_allclose(found["mean"], effect(spend)[[20, 22]])


def test_a_past_what_if_buys_exposure_at_that_period_s_price(known_fit):
    cost = FLIGHTS * np.linspace(1, 2, 60)
    fit = known_fit({"tv": cost}, columns={"views": FLIGHTS}, exposure={"tv": "views"})
    doubled = {"week": WEEKS[:60], "tv": 2 * cost}
    np.testing.assert_allclose(mmm.predict(fit, doubled)["mean"][7:], effect(2 * FLIGHTS)[7:])
    with pytest.raises(DataError, match="differs from the data while its exposure does not"):
        mmm.predict(fit, doubled | {"views": FLIGHTS})


@pytest.mark.parametrize("blank", [np.nan, 0.0])
def test_periods_with_no_sales_need_no_price(known_fit, blank):
    columns = {"sales": np.r_[np.arange(1.0, 53), np.full(8, np.nan)], "price": np.r_[np.full(52, 3.0), [blank] * 8]}
    spend = {"tv": np.roll(FLIGHTS, 1)}  # a last row with neither a KPI nor media would be refused
    found, wanted = (known_fit(spend, columns=columns, revenue_per_unit=price) for price in ("price", 3))
    assert mmm.roas(found)["mean"][0] == pytest.approx(mmm.roas(wanted)["mean"][0])
    with pytest.raises(DataError, match=r"'price'.*row 53"):
        known_fit({"tv": FLIGHTS}, columns={"price": columns["price"]}, revenue_per_unit="price")


@pytest.mark.parametrize("function", [mmm.roas, mmm.response_curves, mmm.contributions, mmm.predict, mmm.diagnose])
def test_results_need_a_fit(known_fit, function):
    with pytest.raises(DataError, match="not a Data"):
        function(known_fit({"tv": FLIGHTS}).data)


def test_a_text_control_with_one_level_contributes_nothing(known_fit):
    fit = known_fit({"tv": np.tile([0.0, 300], 30)}, columns={"regime": ["usual"] * 60}, controls="regime")
    assert mmm.contributions(fit)["regime"].to_list() == [0] * 53


def test_carryover_curves_are_each_channel_s_weights_up_to_its_own_lag(known_fit):
    spend = {"tv": np.arange(30.0), "web": np.arange(30.0) % 4}
    found = mmm.carryover_curves(known_fit(spend, retention=np.array([0.5, 0.25]), max_lag={"tv": "3w", "web": "2w"}))
    assert found.select("channel", "days").rows() == [("tv", 0), ("tv", 7), ("tv", 14), ("web", 0), ("web", 7)]
    assert found["mean"].to_list() == pytest.approx([4 / 7, 2 / 7, 1 / 7, 0.8, 0.2])


def test_results_of_one_fit_share_their_sums_within_a_bound(known_fit, monkeypatch):
    fit, calls, each = known_fit({"tv": np.arange(30.0), "web": np.arange(30.0) % 4}), [], posterior.each
    monkeypatch.setattr(posterior, "each", lambda *given: calls.append(given) or each(*given))
    first, total = mmm.cost_per_unit(fit), mmm.cost_per_unit(fit, total=True)
    assert len(calls) == 2 and total["incremental"].item() == pytest.approx(first["incremental"].sum())
    monkeypatch.setattr(memo, "_MOST_BYTES", 0)
    assert mmm.cost_per_unit(fit).equals(first) and len(calls) == 3
