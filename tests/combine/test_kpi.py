"""Completing a media mix KPI, on a market of two geos whose final KPI is known."""

import dataclasses
import datetime

import numpy as np
import polars as pl
import pytest

import jaxmta
from benchmarks import joins
from jaxmta import DataError, FitWarning, combine, delay, mmm, simulate

MARKET = simulate.market(104, channels=3, controls=1, geos=2)
LATE = simulate.late_market(MARKET, orders=1500)
WEEK = datetime.timedelta(weeks=1)


def national(table):
    return table.group_by("week", maintain_order=True).agg(pl.selectors.float().sum()).slice(7)


def read(table=LATE.table, kpi="orders", geo=False):
    table = table if geo else national(table)
    return mmm.read(table, date="week", kpi=kpi, spend=MARKET.channels, geo="geo" if geo else None)


def read_clicks(log=LATE.clicks, as_of=LATE.as_of, **options):
    log = log.cast({"clicked": pl.Date, "bought": pl.Date})
    return delay.read(
        log, click_time="clicked", conversion_time="bought", as_of=as_of, **{"categorical": "geo"} | options
    )


@pytest.fixture(scope="module")
def clicks():
    return read_clicks()


@pytest.fixture(scope="module")
def fit(clicks):
    return delay.fit(clicks)


def assert_near_the_final(found, seen, final):
    short, left = (np.nansum(np.abs(final.kpi - data.kpi)[-6:]) for data in (seen, found))
    assert left < 0.2 * short
    assert np.all(np.abs(found.kpi - final.kpi)[-6:] < 3.5 * found.kpi_error[-6:])
    assert np.array_equal(found.kpi[:-13], seen.kpi[:-13], equal_nan=True) and not found.kpi_error[:-13].any()


def test_a_count_gains_what_the_nowcast_expects(fit, clicks):
    found, weeks = combine.complete_kpi(read(), fit, clicks), delay.nowcast(fit, clicks, period="week")
    last = found.table().tail(13)
    np.testing.assert_allclose(last["kpi"], weeks["expected"])
    np.testing.assert_allclose(last["kpi_error"][-4:], (weeks["high"] - weeks["low"])[-4:] / 3.29, rtol=0.05)
    with pytest.raises(DataError, match="already completed"):
        combine.complete_kpi(found, fit, clicks)


@pytest.mark.parametrize("geo", [False, True])
@pytest.mark.parametrize(("kpi", "value"), [("orders", None), ("sales", "average")])
def test_counts_and_revenue_come_near_their_final_values(fit, clicks, kpi, value, geo):
    seen, final = (read(table, kpi, geo) for table in (LATE.table, LATE.final))
    assert_near_the_final(combine.complete_kpi(seen, fit, clicks, value=value), seen, final)


def test_the_log_may_be_a_sample_or_a_part_of_the_kpi(fit, clicks):
    found = combine.complete_kpi(read(), fit, read_clicks(LATE.clicks[::2]), value="average")
    assert_near_the_final(found, read(), read(LATE.final))
    seen, final = (read(table.with_columns(pl.col("orders") + 900)) for table in (LATE.table, LATE.final))
    assert_near_the_final(combine.complete_kpi(seen, fit, clicks, value=1), seen, final)
    with pytest.raises(DataError, match=r"lack [345]\d% of what the nowcast would add"):
        combine.complete_kpi(seen, fit, clicks, value="average")


def test_weeks_dated_by_their_end_and_geos_spelled_otherwise_give_the_same(fit, clicks):
    wanted = combine.complete_kpi(read(geo=True), fit, clicks)
    table = LATE.table.with_columns(pl.col("week") + WEEK * 6 / 7, state=pl.col("geo").str.to_uppercase())
    ending = mmm.read(table, date="week", kpi="orders", spend=MARKET.channels, geo="state")
    np.testing.assert_allclose(combine.complete_kpi(ending, fit, clicks, geo="geo", dated_by="end").kpi, wanted.kpi)
    with pytest.raises(DataError, match="dated_by='end'"):
        combine.complete_kpi(ending, fit, clicks)


def test_an_unknown_kpi_stays_unknown_and_later_clicks_are_left_out(fit, clicks):
    whole = combine.complete_kpi(read(), fit, clicks)
    holed = dataclasses.replace(read(), kpi=np.where(np.isin(np.arange(104), [100, 103])[:, None], np.nan, read().kpi))
    np.testing.assert_allclose(combine.complete_kpi(holed, fit, clicks).kpi, whole.kpi + 0 * holed.kpi)
    np.testing.assert_allclose(combine.complete_kpi(read(LATE.table[:-4]), fit, clicks).kpi, whole.kpi[:-2])


@pytest.mark.parametrize(
    ("data", "log", "options", "message"),
    [
        ({"kpi": "sales"}, {}, {}, "value='average'"),
        ({"table": LATE.final}, {}, {}, "by the date of the conversion is complete"),
        ({"table": LATE.final, "kpi": "sales"}, {}, {"value": "average"}, "booked by the date of the click"),
        ({}, {}, {"value": 80}, "more than all of 'orders'"),
        ({}, {}, {"value": "mean"}, "value='mean'"),
        ({}, {"as_of": LATE.as_of - WEEK / 2}, {}, "does not foresee clicks"),
        ({}, {"log": LATE.clicks[-15_000:]}, {}, "4 whole periods"),
        ({}, {"log": LATE.clicks[-32_000:]}, {}, "left short"),
        ({}, {}, {"geo": "geo"}, "national"),
        ({"geo": True}, {"categorical": (), "groups": "geo"}, {}, "'geo' is not a feature"),
        ({}, {"log": LATE.clicks[:-9000]}, {"value": "average"}, "clicks stop on"),
        ({"geo": True}, {"log": LATE.clicks.with_columns(pl.col("geo").replace("geo_2", "x"))}, {}, "has 'x'"),
        ({"geo": True}, {"log": LATE.clicks.filter(geo="geo_1")}, {"value": "average"}, "in 'geo_2'"),
    ],
)
def test_what_would_give_a_wrong_kpi_is_refused(fit, data, log, options, message):
    with pytest.raises(DataError, match=message):
        combine.complete_kpi(read(**data), fit, read_clicks(**log), **options)


def test_a_part_that_does_not_fit_the_kpi_warns(fit, clicks):
    with pytest.warns(FitWarning, match="booked by the date of the click"):
        assert combine.complete_kpi(read(LATE.final), fit, clicks, value=1).warnings
    with pytest.warns(FitWarning, match="clicks stop on"):
        combine.complete_kpi(read(), fit, read_clicks(LATE.clicks[:-5000]), value=1)


def test_a_row_s_weight_is_the_noise_s_share_of_its_variance(market_fit, quick, tmp_path):
    """A period that is far out, with an error to match, neither moves the fit nor counts as an outlier."""
    data, noise = market_fit.data, market_fit.parameters["noise"].mean() * market_fit.frame.kpi_scale
    error = np.zeros_like(data.kpi)
    error[-3:] = noise * [[1], [3], [10]]
    weight = mmm.prepare(dataclasses.replace(data, kpi_error=error)).weight[0, :104]
    assert (weight[:-3] == 1).all() and (1 / weight[-3:] - 1) ** 0.5 == pytest.approx([1, 3, 10], rel=0.25)
    found = mmm.fit(dataclasses.replace(data, kpi=data.kpi - error * (error > 5 * noise), kpi_error=error), **quick)
    assert found.parameters["noise"].mean() * found.frame.kpi_scale == pytest.approx(noise, rel=0.03)
    assert "outliers" not in mmm.diagnose(found).findings["check"]
    jaxmta.save(found, tmp_path / "fit.npz")
    np.testing.assert_array_equal(jaxmta.load(tmp_path / "fit.npz").data.kpi_error, error)


def test_the_benchmark_runs_and_the_join_mends_the_forecast(capsys):
    joins.main(["--tiny", "--only", "mmm"])
    *_, truth, alone, joined, _, _ = capsys.readouterr().out.splitlines()[-1].split("|")
    assert abs(float(joined) - float(truth)) < abs(float(alone) - float(truth)) / 2
