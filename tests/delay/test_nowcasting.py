import datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from scipy import optimize, special, stats

from jaxmta import DataError, FitWarning, delay, simulate
from jaxmta.delay import levels


def test_a_spike_and_a_long_tail_are_nowcast_within_five_percent(spiky, spiky_clicks, spiky_fit):
    table = delay.nowcast(spiky_fit, spiky_clicks)
    truth = np.bincount(spiky.table["clicked"].dt.day() - 1, spiky.converts)
    assert table["date"].to_list() == [datetime.date(2024, 1, day) for day in range(1, 31)]
    for days in (slice(None), slice(-7, None)):
        assert table["expected"][days].sum() == pytest.approx(truth[days].sum(), rel=0.05)
        assert table["observed"][days].sum() < 0.9 * truth[days].sum()
    assert ((table["low"].to_numpy() <= truth) & (truth <= table["high"].to_numpy())).mean() >= 0.8


def test_the_default_is_chosen_on_held_out_clicks(spiky_fit):
    losses = dict(spiky_fit.candidates.rows())
    assert losses["exponential"] > losses["weibull"] > losses[spiky_fit.distribution]
    assert list(losses) == ["exponential", "weibull", "mixture", "piecewise", "staged"]


def test_groupings_add_up_and_count_what_the_table_does(spiky_table, spiky_clicks, spiky_fit):
    keys = [pl.col("clicked").dt.date().dt.truncate("1w").alias("date"), "region", "campaign"]
    seen = spiky_table.group_by(keys).agg(clicks=pl.len(), observed=pl.count("bought"), cost=pl.sum("cost"))
    fine = delay.nowcast(spiky_fit, spiky_clicks, by=["region", "campaign"], period="week")
    assert_frame_equal(fine.select(seen.columns), seen.sort(seen.columns[:3]), check_dtypes=False)
    np.testing.assert_allclose(fine["cpa"] * fine["expected"], fine["cost"])
    np.testing.assert_allclose(fine["cpa_high"] * fine["low"], fine["cost"])
    whole = delay.nowcast(spiky_fit, spiky_clicks, period=None).row(0, named=True)
    assert whole["expected"] == pytest.approx(fine["expected"].sum())
    assert fine["low"].sum() < whole["low"] < whole["expected"] < whole["high"] < fine["high"].sum()


def test_a_deadline_counts_the_conversions_up_to_it(spiky, spiky_clicks, spiky_fit):
    now, week = (delay.nowcast(spiky_fit, spiky_clicks, until=day, period=None) for day in ("2024-01-30", "2024-02-06"))
    assert now["expected"][0] == now["low"][0] == now["high"][0] == now["observed"][0]
    start = (spiky.table["clicked"] - datetime.datetime(2024, 1, 1)).dt.total_seconds().to_numpy() / 86_400
    truth = (spiky.converts & (start + spiky.delay < 37)).sum()
    assert week["expected"][0] - week["observed"][0] == pytest.approx(truth - week["observed"][0], rel=0.15)
    assert week["high"][0] < delay.nowcast(spiky_fit, spiky_clicks, period=None)["expected"][0]


def test_intervals_hold_the_truth_nine_times_in_ten_where_the_fit_is_most_of_the_doubt(read_spiky):
    hits, misses = [], []
    for key in range(60):
        log = simulate.clicks(4000, days=14, probability=0.3, categorical={"campaign": 1}, numeric=(), key=key)
        clicks = read_spiky(log.table, as_of=log.as_of)
        fit = delay.fit(clicks, distribution="exponential", penalty=1)
        total = delay.nowcast(fit, clicks, period=None).row(0, named=True)
        hits.append(total["low"] <= log.converts.sum() <= total["high"])
        misses.append((fit.final_rate - 0.3) / fit.final_rate_error)
        assert total["high"] - total["low"] > 1.5 * 3.29 * np.sqrt(total["expected"] - total["observed"])
    assert 0.82 <= np.mean(hits) <= 0.99
    assert np.std(misses) == pytest.approx(1, abs=0.2)


def test_a_day_that_converts_twice_as_well_is_expected_to_go_on_so(spiky, spiky_table, read_spiky, spiky_fit):
    on_sale = (spiky_table["clicked"].dt.day() == 29).to_numpy()
    kept = ~on_sale | spiky.converts | (np.arange(len(on_sale)) % 3 == 0)
    clicks, truth = read_spiky(spiky_table.filter(kept)), spiky.converts[on_sale].sum()
    levelled, plain = (delay.nowcast(spiky_fit, clicks, day_levels=on)["expected"] for on in (True, False))
    assert 0 < truth - levelled[28] < 0.75 * (truth - plain[28])
    assert plain.sum() == pytest.approx(delay.predict(spiky_fit, clicks)["will_convert"].sum())


@given(st.integers(0, 1000))
def test_levels_are_the_modes_that_scipy_finds(seed):
    random = np.random.default_rng(seed)
    days, logit, due = np.arange(3000) % 6, random.normal(-1, 0.5, 3000), random.uniform(0.2, 1, 3000)
    converted = random.random(3000) < special.expit(logit + np.linspace(-1, 1, 6)[days]) * due
    found = levels.estimate(np.append(days, 7), *map(np.append, (logit, due, converted, np.ones(3000)), [0] * 4))
    spread = found.error[6]  # a day without clicks keeps the prior
    assert 0.4 < spread <= 1

    def loss(shift):
        seen = special.expit(logit + shift) * due
        return (shift / spread) ** 2 / 2 - stats.bernoulli.logpmf(converted, seen)[days == 0].sum()

    assert found.shift[0] == pytest.approx(optimize.minimize_scalar(loss, bounds=(-3, 3)).x, abs=1e-3)


def test_a_click_alone_on_its_day_keeps_its_logit():
    logit, due, days = np.zeros(2000), np.full(2000, 0.8), np.append(np.arange(1999) % 10, 10)
    found = levels.estimate(days, logit, due, (days < 5) & (np.arange(2000) % 7 > 0), np.ones(2000))
    assert found.shift[10] < -0.2
    assert found.of_pending(days, logit, due)[-1] == pytest.approx(0, abs=0.05)


def test_days_that_differ_by_chance_alone_mostly_get_no_level():
    random, days, ones = np.random.default_rng(0), np.arange(3000) % 30, np.ones(3000)
    found = [levels.estimate(days, -2 * ones, ones, random.random(3000) < special.expit(-2), ones) for _ in range(100)]
    assert np.mean([not each.shift.any() for each in found]) > 0.75


def test_a_group_too_slow_for_the_follow_up_is_named(read_spiky):
    quick, slow = (
        simulate.clicks(size, days=14, probability=0.4, mean_delay=mean, categorical={}, numeric=()).table
        for size, mean in [(50_000, 1), (10_000, 20)]
    )
    table = pl.concat([quick.with_columns(campaign=pl.lit("quick")), slow.with_columns(campaign=pl.lit("slow"))])
    clicks = read_spiky(table.cast({"clicked": pl.Date, "bought": pl.Date}), as_of="2024-01-14")
    fit = delay.fit(clicks, distribution="exponential", penalty=0.1)
    with pytest.warns(FitWarning, match="not identified in 1 of 2 groups, above all {'campaign': 'slow'}"):
        delay.nowcast(fit, clicks, by="campaign")
    assert len(delay.nowcast(fit, clicks, by="campaign", until="2024-01-15")) == 28


@pytest.mark.parametrize(
    ("options", "message"),
    [({"by": "city"}, "by='city'"), ({"period": "year"}, "period="), ({"until": "2024-01-02"}, "before as_of")],
)
def test_bad_options_are_named(spiky_clicks, spiky_fit, options, message):
    with pytest.raises(DataError, match=message):
        delay.nowcast(spiky_fit, spiky_clicks, **options)


@pytest.mark.parametrize(("options", "what"), [({"categorical": "region"}, "features"), ({"window": "30d"}, "window")])
def test_clicks_that_were_read_another_way_are_refused(read_spiky, spiky_fit, options, what):
    with pytest.raises(DataError, match=f"differ in their {what}"):
        delay.nowcast(spiky_fit, read_spiky(**options))


def test_a_backtest_is_the_nowcast_of_the_log_as_it_stood(spiky_table, read_spiky, spiky_clicks):
    settings = {"distribution": "exponential", "penalty": 4}
    table = delay.backtest(spiky_clicks, ["2024-01-15", "2024-01-20"], horizon="10d", by="region", **settings)
    past = read_spiky(as_of="2024-01-15", groups="region", cost="cost")
    then = delay.nowcast(delay.fit(past, **settings), past, until="2024-01-25", by="region", period=None)
    assert table["cut"].to_list() == ["2024-01-15"] * 2 + ["2024-01-20"] * 2
    assert_frame_equal(table[:2].select(then.columns), then)
    followed = spiky_table.filter(pl.col("clicked").dt.day() <= 15, pl.col("bought").dt.day() <= 25)
    assert table["actual"][:2].to_list() == followed.group_by("region").len().sort("region")["len"].to_list()
    assert (table["naive_error"] < table["error"]).all()
    assert not table["covered"].any()  # one exponential misses the tail


@pytest.mark.parametrize(
    ("cuts", "horizon", "message"),
    [([], None, "empty"), ("2023-12-01", None, "not between"), ("2024-01-25", "10d", "past as_of")],
)
def test_cuts_outside_the_log_are_refused(spiky_clicks, cuts, horizon, message):
    with pytest.raises(DataError, match=message):
        delay.backtest(spiky_clicks, cuts, horizon=horizon)
