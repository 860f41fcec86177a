import datetime
import os
import subprocess
import sys

import jax
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import jaxmta
from jaxmta import DataError, FitWarning, delay, simulate

PLAIN = {"categorical": {}, "numeric": ()}
LOG = simulate.clicks(4000, days=20, probability=0.3, categorical={"campaign": 5}, numeric=())
PRICED = simulate.clicks(4000, days=30, probability=0.3, categorical={})


def read(log, table=None, **options):
    source = log.table if table is None else table
    return delay.read(source, click_time="clicked", conversion_time="bought", **{"as_of": log.as_of, **options})


def exponential(clicks, **options):
    return delay.fit(clicks, distribution="exponential", **options)


def probability(fit, source, **options):
    return delay.predict(fit, source, **options)["probability"].to_numpy()


@pytest.fixture(scope="module")
def fit():
    return delay.fit(read(LOG, categorical="campaign"))


def test_it_finds_the_simulators_truth(fit):
    predicted = delay.predict(fit, LOG.table)
    seen = LOG.table["bought"].is_not_null().mean()
    assert (fit.converged, fit.distribution) == (True, "exponential")
    assert abs(fit.final_rate - LOG.probability.mean()) < 3 * fit.final_rate_error < fit.final_rate - seen
    assert np.abs(predicted["probability"].to_numpy() - LOG.probability).mean() < 0.03
    assert np.abs(np.log(predicted["expected_delay_days"].to_numpy() / LOG.mean_delay)).mean() < 0.15


def test_em_reaches_the_same_optimum(fit):
    by_em = exponential(read(LOG, categorical="campaign"), penalty=fit.penalty, method="em")
    assert by_em.converged
    assert by_em.loss == pytest.approx(fit.loss, abs=1e-7)
    assert_frame_equal(delay.predict(by_em, LOG.table), delay.predict(fit, LOG.table), rel_tol=3e-3)


def test_pending_clicks_convert_as_often_as_predicted(spiky, spiky_table, spiky_clicks, spiky_fit):
    chance = delay.predict(spiky_fit, spiky_table, as_of="2024-01-30")["will_convert"].to_numpy()
    np.testing.assert_array_equal(delay.predict(spiky_fit, spiky_clicks)["will_convert"], chance)
    pending = ~spiky_clicks.converted
    assert (chance[~pending] == 1).all()
    assert chance[pending].sum() == pytest.approx(spiky.converts[pending].sum(), rel=0.2)


def test_windows_and_pending_clicks_follow_the_closed_forms(fit):
    clicked = [LOG.as_of - datetime.timedelta(days=days) for days in (-1, 2, 9, 9, 9)]
    bought = [None, None, None, LOG.as_of - datetime.timedelta(days=8), LOG.as_of - datetime.timedelta(hours=1)]
    rows = LOG.table.head(5).with_columns(clicked=pl.Series(clicked), bought=pl.Series(bought))
    p, mean = delay.predict(fit, rows.drop("clicked", "bought")).to_numpy().T
    week = delay.predict(fit, rows, within="7d", as_of=LOG.as_of)
    np.testing.assert_allclose(week["probability"], p * (1 - np.exp(-7 / mean)))
    waited = p[1] * (np.exp(-2 / mean[1]) - np.exp(-7 / mean[1])) / (1 - p[1] + p[1] * np.exp(-2 / mean[1]))
    np.testing.assert_allclose(week["will_convert"], [week["probability"][0], waited, 0, 1, 0], rtol=1e-5)
    unlabelled = delay.predict(fit, rows.drop("bought"), within=datetime.timedelta(days=7), as_of=LOG.as_of)
    np.testing.assert_allclose(unlabelled["will_convert"], [*week["will_convert"][:3], 0, 0])


def test_the_encoder_and_the_core_give_the_front_doors_answer(spiky_table, spiky_fit):
    @jax.jit
    def core(weights, indices, numbers):
        return delay.converts_between(*delay.scores(weights, indices, numbers), 0, 7, distribution=weights.distribution)

    rows = spiky_table.head(50)
    found = core(spiky_fit.weights, *spiky_fit.encoder(rows)[:2])
    np.testing.assert_allclose(found, probability(spiky_fit, rows, within="7d"), rtol=1e-4)


def test_an_unseen_or_empty_id_gets_the_average_campaigns_odds(fit):
    p = probability(fit, {"campaign": [*LOG.table["campaign"].unique(), "new", None]})
    logits = np.log(p / (1 - p))
    np.testing.assert_allclose(logits[-2:], logits[:-2].mean(), atol=0.01)


def test_the_tuned_penalty_is_about_the_best_for_the_truth():
    log = simulate.clicks(4000, days=30, probability=0.3, categorical={"a": 200}, numeric=())
    clicks = read(log, categorical="a")
    tuned = exponential(clicks)
    fits = [tuned, *(exponential(clicks, penalty=tuned.penalty * factor) for factor in (0.02, 10))]
    errors = [np.abs(probability(each, log.table) - log.probability).mean() for each in fits]
    assert errors[0] < min(errors[1:])
    assert 1 < tuned.penalty < 4  # the true weights' precisions, on the logit and on the log rate
    assert fits[1].tuning.is_empty()


def test_a_cross_finds_what_neither_field_shows():
    log = simulate.clicks(2000, days=60, probability=0.3, categorical={"kind": 2}, numeric=(), spread=2)
    a = np.arange(2000) % 2
    table = log.table.with_columns(a=a, b=a ^ (log.table["kind"] == "kind_0").to_numpy())
    errors = [
        np.abs(probability(exponential(read(log, table, **kinds)), table) - log.probability).mean()
        for kinds in ({"categorical": "b"}, {"crosses": [("a", "b")]})
    ]
    assert errors[1] < 0.03 < 0.1 < errors[0]


@pytest.mark.parametrize("cut", ["1us", "1d"])
def test_seconds_days_and_timestamps_give_the_same_probabilities(cut):
    stamped = LOG.table.with_columns(pl.col("clicked", "bought").dt.truncate(cut))

    def predicted(table, day, **times):
        fit = delay.fit(read(LOG, table, categorical="campaign", **times), penalty=4)
        return delay.predict(fit, table, within=3 * day, as_of=times["as_of"])

    expected = predicted(stamped, datetime.timedelta(days=1), as_of=LOG.as_of)
    since = (pl.col("clicked", "bought") - datetime.datetime(2024, 1, 1)).dt.total_microseconds()
    for unit, day in {"s": 86_400, "d": 1}.items():
        table = stamped.with_columns(since / (86_400e6 / day))
        assert_frame_equal(
            predicted(table, day, as_of=20 * day - (cut == "1d" and unit == "d"), time_unit=unit), expected
        )


def test_dates_alone_bias_neither_the_rate_nor_the_delay():
    dates = simulate.clicks(400_000, days=14, categorical={"campaign": 1}, numeric=()).table
    dates = dates.cast({"clicked": pl.Date, "bought": pl.Date})
    fit = delay.fit(read(LOG, dates, as_of="2024-01-14", categorical="campaign"))
    p, mean = delay.predict(fit, dates.head(1)).row(0)
    assert p == pytest.approx(0.1, abs=0.005)
    assert mean == pytest.approx(4, abs=0.3)


@pytest.mark.parametrize("p", [0.001, 0.1, 0.9])
def test_short_follow_up_does_not_identify_the_final_rate(p):
    for key in range(5):
        log = simulate.clicks(200, days=3, probability=p, mean_delay=30, key=key, **PLAIN)
        with pytest.warns(FitWarning, match="final conversion rate is not identified") as caught:
            fit = delay.fit(clicks := read(log))
        assert fit.warnings == (str(caught[0].message),)
        assert np.isfinite(delay.predict(fit, log.table).to_numpy()).all()
        table = delay.nowcast(fit, clicks)
        assert (table["observed"] <= table["low"]).all() and (table["high"] <= table["clicks"]).all()


def test_a_log_in_which_every_click_converts_at_once():
    table = LOG.table.with_columns(bought="clicked")
    with pytest.warns(FitWarning, match="all 4,000 clicks have converted"):
        clicks = read(LOG, table, categorical="campaign")
    p, mean = delay.predict(delay.fit(clicks, penalty=4), table).row(0)
    assert p > 0.999
    assert 0 < mean < 1e-4


@pytest.mark.parametrize(
    ("plain", "awkward"),
    [(pl.col("price").log(), 1e9 + pl.col("price").log()), (0, 1e9), (0, None)],
    ids=["near 1e9", "constant", "empty"],
)
def test_awkward_numbers_change_nothing(plain, awkward):
    logs = [PRICED.table.with_columns(price=price) for price in (plain, awkward)]
    expected, found = (exponential(read(PRICED, table, numeric="price"), penalty=4).loss for table in logs)
    assert found == pytest.approx(expected, abs=1e-6)


def test_a_partly_empty_column_is_used_where_it_is_filled():
    table = PRICED.table.with_columns(pl.when(pl.int_range(pl.len()) % 2 == 0).then("price"))
    fit = exponential(read(PRICED, table, numeric="price"))
    misses = np.abs(probability(fit, table) - PRICED.probability)
    assert misses[::2].mean() < 0.03 < misses[1::2].mean() < 0.2
    assert {"(slope)", "(empty)"} < set(delay.coefficients(fit)["value"])


def test_no_penalty_gives_each_group_its_own_fit():
    part = LOG.table.filter(campaign="campaign_0")
    together, alone = exponential(read(LOG, categorical="campaign"), penalty=0), exponential(read(LOG, part))
    assert_frame_equal(delay.predict(together, part), delay.predict(alone, part), rel_tol=1e-3)


def test_stopping_early_is_reported():
    with pytest.warns(FitWarning, match="not converged after 4 steps"):
        fit = exponential(read(LOG, categorical="campaign"), penalty=1, max_steps=4)
    assert not fit.converged
    assert "not converged" in repr(fit)


@pytest.mark.parametrize(
    "options",
    [
        {"penalty": -1},
        {"penalty": np.nan},
        {"method": "sgd"},
        {"distribution": "gamma"},
        {"hash_buckets": 0},
        {"min_count": 0},
        {"max_steps": 0},
    ],
    ids=str,
)
def test_bad_options_are_named(options):
    with pytest.raises(DataError, match=f"^{next(iter(options))}="):
        delay.fit(read(LOG), **options)


def test_a_saved_fit_gives_the_same_nowcast(tmp_path, spiky_clicks, spiky_fit):
    jaxmta.save(spiky_fit, tmp_path / "fit")
    loaded = jaxmta.load(tmp_path / "fit")
    assert repr(loaded) == repr(spiky_fit)
    assert_frame_equal(delay.nowcast(loaded, spiky_clicks), delay.nowcast(spiky_fit, spiky_clicks), check_exact=True)


def test_saved_fits_predict_the_same_under_another_hash_seed(tmp_path):
    table = LOG.table.with_columns(PRICED.table["price"])
    fits = {
        "hashed": exponential(read(LOG, categorical="campaign"), hash_buckets=16),
        "numeric": exponential(read(PRICED, numeric="price")),
    }
    table.write_csv(tmp_path / "log.csv")
    for name, fit in fits.items():
        jaxmta.save(fit, tmp_path / name)
    script = (
        "import jaxmta\n"
        "for name in ('hashed', 'numeric'):\n"
        "    predicted = jaxmta.delay.predict(jaxmta.load(name), 'log.csv', as_of='2024-01-20')\n"
        "    predicted.write_parquet(f'{name}.out')"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=os.environ | {"PYTHONHASHSEED": "7"}, check=True)
    for name, fit in fits.items():
        expected = delay.predict(fit, table, as_of="2024-01-20")
        assert_frame_equal(pl.read_parquet(tmp_path / f"{name}.out"), expected, rel_tol=1e-12)


def test_other_logs_and_batch_sizes_reuse_the_compiled_programs_with_or_without_x64(compilations):
    fit = exponential(read(LOG, categorical="campaign"))
    expected = probability(fit, LOG.table)
    probability(fit, LOG.table.head(1))
    compilations.clear()
    other = simulate.clicks(1900, probability=0.3, categorical={"campaign": 31}, numeric=(), key=2)
    probability(delay.fit(read(other, categorical="campaign"), distribution=delay.Exponential()), other.table)
    with jax.enable_x64(True):
        np.testing.assert_array_equal(probability(exponential(read(LOG, categorical="campaign")), LOG.table), expected)
    for size in (2, 33, 500, 9001):
        rows = np.arange(size) % 4000
        np.testing.assert_allclose(probability(fit, LOG.table[rows]), expected[rows], rtol=1e-12)
    assert compilations == []


def test_pending_clicks_of_a_fit_on_dates_are_aged_and_limited_by_dates():
    table = simulate.clicks(4000, days=14, categorical={}, numeric=()).table.with_columns(pl.col("bought").dt.date())
    fit = exponential(delay.read(table, click_time="clicked", conversion_time="bought", as_of="2024-01-14"))
    rows = {"clicked": ["2024-01-08 03:00", "2024-01-13 23:00"]}
    p, mean = delay.predict(fit, rows).row(0)
    waiting = np.exp(-np.array([6.5, 1.5]) / mean)
    found = delay.predict(fit, rows, as_of="2024-01-14", within="7d")["will_convert"]
    np.testing.assert_allclose(found, p * (waiting - np.exp(-7.5 / mean)) / (1 - p + p * waiting))


def test_rare_values_do_not_bias_the_final_rate():
    """The plain optimum at the same penalty is too low: rare values' weights pass slow buyers off as failures."""
    errors, fields = [], {"a": 10, "b": 1000, "c": 5000}
    for key in range(3):
        log = simulate.clicks(30_000, probability=0.15, mean_delay=6, categorical=fields, numeric=(), key=key)
        tuned = exponential(clicks := read(log, categorical=list(fields)))
        rates = tuned.final_rate, exponential(clicks, penalty=tuned.penalty).final_rate
        errors.append(np.array(rates) / log.converts.mean() - 1)
    corrected, plain = np.mean(errors, axis=0)
    assert plain < -0.03 and abs(corrected) < 0.015


def test_a_fit_that_has_every_click_convert_does_not_pass_for_exact():
    """Nine in ten convert, at a hazard that rises. An exponential takes all the others for slow buyers."""
    log = simulate.clicks(4000, days=30, probability=0.9, mean_delay=8, categorical={"campaign": 1}, spread=0)
    waits = np.where(log.converts, 8 * 86_400 * (log.delay / 8) ** 0.6, np.nan)
    table = log.table.with_columns(bought=pl.col("clicked") + pl.duration(seconds=pl.Series(waits, nan_to_null=True)))
    with pytest.warns(FitWarning, match="has them all convert"):
        fit = exponential(read(log, table, categorical="campaign"), penalty=4)
    assert fit.final_rate > 0.99 and abs(fit.final_rate - 0.9) < 3 * fit.final_rate_error
