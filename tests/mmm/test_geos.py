"""Geo markets: reading them, results from draws that are set by hand, and one real fit."""

import datetime

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.signal import lfilter

import jaxmta
from jaxmta import DataError, mmm, simulate

WEEKS = [datetime.date(2022, 1, 3) + datetime.timedelta(weeks=n) for n in range(80)]
SIZE = np.array([2, 4]) / 3  # populations of 1 and 2, against their mean
SPEND = {"tv": np.tile([[0.0, 50], [300, 0], [120, 400]], (20, 1)), "web": np.tile([[20.0, 90], [60, 30]], (30, 1))}
MARKET = simulate.market(65, channels=2, controls=2, geos=3, key=1)


def effect(spend):
    weights = 0.5 ** np.arange(8)
    per_head = lfilter(weights / weights.sum(), 1, spend, axis=0) / SIZE
    return SIZE * 50 * per_head / (per_head + 100)


def gain(spend, periods=range(7, 60)):
    whole = np.vstack([spend, np.tile(spend[-52:].mean(axis=0), (7, 1))])
    without = whole.copy()
    without[periods] = 0
    return (effect(whole) - effect(without)).sum(axis=0)


def read(table, **options):
    columns = {"spend": MARKET.channels, "controls": MARKET.controls, "geo": "geo", "population": "population"}
    return mmm.read(table, date="week", kpi="sales", **columns | options)


def test_the_order_of_rows_does_not_matter():
    data, shuffled = read(MARKET.table), read(MARKET.table.sample(fraction=1, shuffle=True, seed=0))
    assert data.geos == shuffled.geos == ("geo_1", "geo_2", "geo_3")
    np.testing.assert_array_equal(shuffled.spend, MARKET.spend)
    np.testing.assert_array_equal(shuffled.kpi, data.kpi)
    np.testing.assert_allclose(read(MARKET.table, population=None).size, np.nanmean(data.kpi, axis=0))


NATIONAL = MARKET.table.with_columns(pl.col("tv").sum().over("week"))


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (pl.concat([MARKET.table, MARKET.table[4]]), {}, r"2022-01-10 in 'geo_2' twice \(row 5 and row 217"),
        (MARKET.table, {"geo": None, "population": None}, "2022-01-03 twice .* name their column in geo"),
        (MARKET.table.filter(pl.int_range(pl.len()) != 31), {}, "no row for 2022-03-14 in 'geo_2'"),
        (MARKET.table.with_columns(population=0), {}, "'population' .* empty or 0 in row 1"),
        (MARKET.table.with_columns(pl.col("sales") * (pl.col("geo") != "geo_3")), {}, "KPI of 'geo_3'"),
        (MARKET.table, {"geo": None}, "need geo"),
        (NATIONAL, {}, r"same in every geo.*national=\['tv'\]"),
        (NATIONAL.with_columns(search=pl.col("tv") / 2), {}, r"national=\['tv', 'search'\]"),
        (MARKET.table, {"national": "search"}, "'search' .* differs between the geos"),
        (MARKET.table, {"national": "radio"}, "national names 'radio'"),
    ],
)
def test_bad_input_names_its_place(table, options, message):
    with pytest.raises(DataError, match=message):
        read(table, **options)


def test_national_spend_counts_once_and_is_shared_by_population():
    data = read(NATIONAL, national="tv")
    np.testing.assert_allclose(data.spend[..., 0], np.outer(MARKET.spend[..., 0].sum(axis=1), data.size / 1e7), 1e-6)
    assert read(NATIONAL, national=[]).spend[..., 0].sum() == pytest.approx(3 * data.spend[..., 0].sum())


def test_roas_by_geo_and_in_total(known_fit):
    fit = known_fit(SPEND)
    by_geo, total = mmm.roas(fit, by="geo"), mmm.roas(fit)
    assert by_geo.select("geo", "channel").rows() == [("g0", "tv"), ("g0", "web"), ("g1", "tv"), ("g1", "web")]
    wanted, spend = (np.column_stack([f(x) for x in SPEND.values()]) for f in (gain, lambda x: x[7:].sum(axis=0)))
    np.testing.assert_allclose(by_geo["mean"], (wanted / spend).ravel())
    np.testing.assert_allclose(total["mean"], wanted.sum(axis=0) / spend.sum(axis=0))
    np.testing.assert_allclose(mmm.cost_per_unit(fit, by="geo")["cost"], (spend / wanted).ravel())
    np.testing.assert_allclose(mmm.response_curves(fit, by="geo", multipliers=[1])["mean"], wanted.ravel())


def test_groups_and_quarters(known_fit):
    fit = known_fit(SPEND)
    table = mmm.roas(fit, by=["quarter", "geo"], groups={"both": ["web", "tv"]})
    spring = table.filter(quarter=datetime.date(2022, 4, 1))
    assert spring["channel"].to_list() == ["both", "both"] and table["quarter"].n_unique() == 5
    np.testing.assert_allclose(spring["incremental"], sum(gain(x, range(13, 26)) for x in SPEND.values()))
    assert table["spend"].sum() == pytest.approx(sum(x[7:].sum() for x in SPEND.values()))
    for bad in ({"groups": {"a": ["tv"], "b": ["tv"]}}, {"groups": {"web": ["tv"]}}, {"by": ["month", "year"]}):
        with pytest.raises(DataError):
            mmm.roas(fit, **bad)


def test_contributions_and_predictions_by_geo_and_in_total(known_fit):
    fit, wanted = known_fit(SPEND), {name: effect(spend)[7:] for name, spend in SPEND.items()}
    by_geo = mmm.contributions(fit, by="geo")
    np.testing.assert_allclose(by_geo["tv"], wanted["tv"].ravel(), atol=1e-9)
    np.testing.assert_allclose(mmm.contributions(fit)["web"], wanted["web"].sum(axis=1))
    totals = mmm.contribution_totals(fit, by="geo").filter(channel="tv")
    np.testing.assert_allclose(totals["mean"], wanted["tv"].sum(axis=0))
    np.testing.assert_allclose(totals["share"], wanted["tv"].sum(axis=0) / sum(wanted.values()).sum(axis=0))
    assert_frame_equal(mmm.predict(fit)[14:].select("date", "geo", fitted="mean"), by_geo["date", "geo", "fitted"])
    np.testing.assert_allclose(mmm.predict(fit, total=True)["mean"][7:], sum(wanted.values()).sum(axis=1))


def test_a_forecast_for_some_geos_keeps_the_rows_order(known_fit):
    fit = known_fit(SPEND)
    rows = pl.DataFrame({"week": WEEKS[61:59:-1] + WEEKS[60:61], "geo": ["g1", "g1", "g0"], "tv": 70, "web": 0})
    wanted = effect(np.vstack([SPEND["tv"], np.full((2, 2), 70)])) + effect(np.vstack([SPEND["web"], np.zeros((2, 2))]))
    np.testing.assert_allclose(mmm.predict(fit, rows)["mean"], wanted[[61, 60, 60], [1, 1, 0]])
    with pytest.raises(DataError, match=f"skips {WEEKS[60]} in 'g1'"):
        mmm.predict(fit, rows[[0, 2]])
    with pytest.raises(DataError, match="has not seen in row 1"):
        mmm.predict(fit, rows[:1].with_columns(geo=pl.lit("Mars")))


def test_a_prior_predictive_check_on_periods_that_are_padded():
    found = mmm.prior_predictive(read(MARKET.table))
    assert len(found) == 65 and found["mean"].mean() == pytest.approx(found["kpi"].mean())


def test_a_fit_recovers_the_truth_and_is_saved_whole(tmp_path):
    """With a channel that never ran in one geo, a signed control, and a lift test in two geos."""
    spend = MARKET.spend * np.array([[1, 1], [0, 1], [1, 1]])
    lost = (MARKET.response(MARKET.spend) - MARKET.response(spend)).sum(axis=-1).ravel()
    price = np.random.default_rng(0).uniform(9, 11, len(lost))
    sales = pl.col("sales") - lost - pl.col("population") * (price - 10) / 500
    table = MARKET.table.with_columns(sales, tv=spend[..., 0].ravel(), price=price)
    without = spend.copy()
    without[30:36, ::2, 1] = 0
    lift, change = (MARKET.response(spend) - MARKET.response(without)).sum(), (spend - without).sum()
    test = {"channel": "search", "geos": "geo_1|geo_3", "start": WEEKS[30], "end": WEEKS[35], "spend_change": change}
    fit = mmm.fit(
        read(table, controls=[*MARKET.controls, "price"]),
        mmm.Model(signs={"price": "negative"}, harmonics=2),
        lift_tests=pl.DataFrame(test | {"lift": lift, "standard_error": lift / 20}),
        chains=2,
    )
    found = mmm.contribution_totals(fit, by="geo")
    truth = MARKET.response(spend)[7:].sum(axis=0).ravel()
    assert np.abs(found["mean"] - truth).sum() < 0.15 * truth.sum()
    assert mmm.roas(fit, by="geo")["mean"][2] is None
    assert fit.draws["control price"].max() < 0 and fit.draws["control price"].shape[2:] == (3, 1)
    assert mmm.diagnose(fit).lift_tests["mean"][0] == pytest.approx(lift, rel=0.08)
    total = mmm.predict(fit, total=True)[7:].with_columns(mmm.contributions(fit)["kpi"])
    assert 0.8 < total.select(pl.col("kpi").is_between("low", "high").mean()).item() < 1
    jaxmta.save(fit, tmp_path / "fit.npz")
    again = jaxmta.load(tmp_path / "fit.npz")
    assert again.lift_tests == fit.lift_tests and again.model.signs == {"price": "negative"}
    assert_frame_equal(mmm.roas(again, by="geo"), mmm.roas(fit, by="geo"), check_exact=True)
