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

FEATURES = {"categorical": ["campaign", "device"], "numeric": "price"}
PLAIN = {"categorical": {}, "numeric": ()}
LOG = simulate.clicks(40_000, days=14, probability=0.2)
SMALL = simulate.clicks(2000, probability=0.3, key=1)


def read(log, table=None, **options):
    source = log.table if table is None else table
    return delay.read(source, click_time="clicked", conversion_time="bought", **{"as_of": log.as_of, **options})


def probability(fit, source, **options):
    return delay.predict(fit, source, **options)["probability"].to_numpy()


@pytest.fixture(scope="module")
def fit():
    return delay.fit(read(LOG, **FEATURES))


def test_it_finds_the_simulators_truth(fit):
    predicted = delay.predict(fit, LOG.table)
    seen = LOG.table["bought"].is_not_null().mean()
    assert fit.converged
    assert abs(fit.final_rate - LOG.probability.mean()) < 3 * fit.final_rate_error < (fit.final_rate - seen) / 4
    assert np.abs(predicted["probability"].to_numpy() - LOG.probability).mean() < 0.02
    assert np.abs(np.log(predicted["expected_delay_days"].to_numpy() / LOG.mean_delay)).mean() < 0.12


def test_em_reaches_the_same_optimum(fit):
    by_em = delay.fit(read(LOG, **FEATURES), penalty=fit.penalty, method="em")
    assert by_em.converged
    assert by_em.loss == pytest.approx(fit.loss, abs=1e-7)
    assert_frame_equal(delay.predict(by_em, LOG.table), delay.predict(fit, LOG.table), rel_tol=3e-3)


def test_pending_clicks_convert_as_often_as_predicted(fit):
    chance = delay.predict(fit, LOG.table, as_of=LOG.as_of)["will_convert"].to_numpy()
    pending = LOG.table["bought"].is_null().to_numpy()
    assert (chance[~pending] == 1).all()
    for rows in np.array_split(np.flatnonzero(pending), 2):
        assert chance[rows].sum() == pytest.approx(LOG.converts[rows].sum(), rel=0.15)


def test_windows_and_pending_clicks_follow_the_closed_forms(fit):
    clicked = [LOG.as_of - datetime.timedelta(days=days) for days in (-1, 2, 9, 9, 9)]
    bought = [
        None,
        None,
        None,
        LOG.as_of - datetime.timedelta(days=8),
        LOG.as_of - datetime.timedelta(hours=1),
    ]
    rows = LOG.table.head(5).with_columns(clicked=pl.Series(clicked), bought=pl.Series(bought))
    p, mean = delay.predict(fit, rows.drop("clicked", "bought")).to_numpy().T
    week = delay.predict(fit, rows, within="7d", as_of=LOG.as_of)
    np.testing.assert_allclose(week["probability"], p * (1 - np.exp(-7 / mean)))
    waited = p[1] * (np.exp(-2 / mean[1]) - np.exp(-7 / mean[1])) / (1 - p[1] + p[1] * np.exp(-2 / mean[1]))
    np.testing.assert_allclose(week["will_convert"], [week["probability"][0], waited, 0, 1, 0], rtol=1e-5)
    unlabelled = delay.predict(fit, rows.drop("bought"), within=datetime.timedelta(days=7), as_of=LOG.as_of)
    np.testing.assert_allclose(unlabelled["will_convert"], [*week["will_convert"][:3], 0, 0])


def test_the_encoder_and_the_core_give_the_front_doors_answer(fit):
    encoded, clicks = fit.encoder(LOG.table), read(LOG)
    logit, _ = delay.scores(fit.weights, encoded.indices, encoded.numbers)
    np.testing.assert_allclose(jax.nn.sigmoid(logit), probability(fit, LOG.table), rtol=1e-4)
    rows = delay.Rows(encoded.indices, encoded.numbers, clicks.time, clicks.converted)
    assert delay.loss(fit.weights, rows, fit.penalty) / len(clicks) == pytest.approx(fit.loss, rel=1e-5)


def test_an_unseen_or_empty_id_gets_the_average_campaigns_odds(fit):
    names = [*LOG.table["campaign"].unique(), "new", None]
    p = probability(fit, {"campaign": names, "device": ["device_0"] * 22, "price": [40.0] * 22})
    logits = np.log(p / (1 - p))
    np.testing.assert_allclose(logits[-2:], logits[:-2].mean(), atol=0.01)


def test_the_tuned_penalty_is_about_the_best_for_the_truth():
    log = simulate.clicks(20_000, probability=0.2, categorical={"a": 2000, "b": 500}, numeric=())
    clicks = read(log, categorical=["a", "b"])
    tuned = delay.fit(clicks)
    fits = [tuned, *(delay.fit(clicks, penalty=tuned.penalty * factor) for factor in (0.1, 10))]
    errors = [np.abs(probability(each, log.table) - log.probability).mean() for each in fits]
    assert errors[0] < min(errors[1:])
    assert 2 < tuned.penalty < 8  # the true weights' precisions, on the logit and on the log rate
    assert tuned.tuning["penalty"].min() < tuned.penalty < tuned.tuning["penalty"].max()
    assert fits[1].tuning.is_empty()


def test_a_cross_finds_what_neither_field_shows():
    log = simulate.clicks(2000, days=60, probability=0.3, categorical={"kind": 2}, numeric=(), spread=2)
    a = np.arange(2000) % 2
    table = log.table.with_columns(a=a, b=a ^ (log.table["kind"] == "kind_0").to_numpy())
    errors = [
        np.abs(probability(delay.fit(read(log, table, **kinds)), table) - log.probability).mean()
        for kinds in ({"categorical": ["a", "b"]}, {"categorical": "a", "crosses": [("a", "b")]})
    ]
    assert errors[1] < 0.03 < 0.1 < errors[0]


@pytest.mark.parametrize("cut", ["1us", "1d"])
def test_seconds_days_and_timestamps_give_the_same_probabilities(cut):
    stamped = SMALL.table.with_columns(pl.col("clicked", "bought").dt.truncate(cut))
    expected = delay.predict(delay.fit(read(SMALL, stamped, **FEATURES)), stamped, within="3d", as_of=SMALL.as_of)
    start = datetime.datetime(2024, 1, 1)
    for unit, length in {"s": 1, "d": 86_400}.items():
        table = stamped.with_columns((pl.col("clicked", "bought") - start).dt.total_microseconds() / 1e6 / length)
        as_of = 21 * 86_400 / length
        fit = delay.fit(read(SMALL, table, as_of=as_of, time_unit=unit, **FEATURES))
        assert_frame_equal(delay.predict(fit, table, within=3 * 86_400 / length, as_of=as_of), expected)


def test_dates_alone_bias_neither_the_rate_nor_the_delay():
    log = simulate.clicks(400_000, days=14, **PLAIN)
    dates = log.table.cast(pl.Date)
    p, mean = delay.predict(delay.fit(read(log, dates, as_of="2024-01-14")), dates.head(1)).row(0)
    assert p == pytest.approx(0.1, abs=0.002)
    assert mean == pytest.approx(4, abs=0.1)


@pytest.mark.parametrize("p", [0.001, 0.1, 0.9])
def test_short_follow_up_does_not_identify_the_final_rate(p):
    for key in range(5):
        log = simulate.clicks(200, days=3, probability=p, mean_delay=30, key=key, **PLAIN)
        with pytest.warns(FitWarning, match="final conversion rate is not identified") as caught:
            fit = delay.fit(read(log))
        assert fit.warnings == (str(caught[0].message),)
        assert np.isfinite(delay.predict(fit, log.table).to_numpy()).all()


def test_the_final_rates_error_is_its_spread_over_logs():
    fits = [delay.fit(read(simulate.clicks(2000, days=12, probability=0.3, key=key, **PLAIN))) for key in range(80)]
    misses = [(fit.final_rate - 0.3) / fit.final_rate_error for fit in fits]
    assert np.std(misses) == pytest.approx(1, abs=0.2)


def test_a_log_in_which_every_click_converts_at_once():
    table = SMALL.table.with_columns(bought="clicked")
    with pytest.warns(FitWarning, match="all 2,000 clicks have converted"):
        clicks = read(SMALL, table)
    p, mean = delay.predict(delay.fit(clicks), table).row(0)
    assert p > 0.999
    assert 0 < mean < 1e-6


@pytest.mark.parametrize(
    ("plain", "awkward"),
    [(pl.col("price").log(), 1e9 + pl.col("price").log()), (0, 1e9), (0, None)],
    ids=["near 1e9", "constant", "empty"],
)
def test_awkward_numbers_change_nothing(plain, awkward):
    logs = [SMALL.table.with_columns(price=price) for price in (plain, awkward)]
    expected, found = (delay.fit(read(SMALL, table, **FEATURES), penalty=4).loss for table in logs)
    assert found == pytest.approx(expected, abs=1e-6)


def test_a_partly_empty_column_is_used_where_it_is_filled():
    table = LOG.table.with_columns(pl.when(pl.int_range(pl.len()) % 2 == 0).then("price"))
    misses = np.abs(probability(delay.fit(read(LOG, table, **FEATURES)), table) - LOG.probability)
    assert misses[::2].mean() < 0.025 < misses[1::2].mean() < 0.1


def test_no_penalty_gives_each_group_its_own_fit():
    log = simulate.clicks(2000, days=40, probability=0.3, categorical={"kind": 2, "site": 1}, numeric=())
    part = log.table.filter(kind="kind_1")
    together = delay.fit(read(log, categorical=["kind", "site"]), penalty=0)
    assert_frame_equal(delay.predict(together, part), delay.predict(delay.fit(read(log, part)), part), rel_tol=1e-3)


def test_stopping_early_is_reported():
    with pytest.warns(FitWarning, match="not converged after 4 steps"):
        fit = delay.fit(read(SMALL, **FEATURES), penalty=1, max_steps=4)
    assert not fit.converged
    assert "not converged" in repr(fit)


@pytest.mark.parametrize(
    "options",
    [
        {"penalty": -1},
        {"penalty": np.nan},
        {"method": "sgd"},
        {"hash_buckets": 0},
        {"min_count": 0},
        {"max_steps": 0},
    ],
    ids=str,
)
def test_bad_options_are_named(options):
    with pytest.raises(DataError, match=f"^{next(iter(options))}="):
        delay.fit(read(SMALL), **options)


def test_saved_fits_predict_the_same_under_another_hash_seed(tmp_path):
    fits = {
        "hashed": delay.fit(read(SMALL, **FEATURES), hash_buckets=16),
        "numeric": delay.fit(read(SMALL, numeric="price")),
    }
    SMALL.table.write_csv(tmp_path / "log.csv")
    for name, fit in fits.items():
        jaxmta.save(fit, tmp_path / name)
    script = (
        "import jaxmta\n"
        "for name in ('hashed', 'numeric'):\n"
        "    predicted = jaxmta.delay.predict(jaxmta.load(name), 'log.csv', as_of='2024-01-21')\n"
        "    predicted.write_parquet(f'{name}.out')"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=os.environ | {"PYTHONHASHSEED": "7"}, check=True)
    for name, fit in fits.items():
        expected = delay.predict(fit, SMALL.table, as_of="2024-01-21")
        assert_frame_equal(pl.read_parquet(tmp_path / f"{name}.out"), expected, rel_tol=1e-12)
        assert repr(jaxmta.load(tmp_path / name)) == repr(fit)


def test_similar_logs_reuse_the_compiled_programs_with_or_without_x64(caplog):
    def run(log):
        return probability(delay.fit(read(log, **FEATURES)), log.table)

    expected = run(SMALL)
    with jax.log_compiles():
        run(simulate.clicks(1900, probability=0.3, categorical={"campaign": 31, "device": 2}, key=2))
        with jax.enable_x64(True):
            np.testing.assert_array_equal(run(SMALL), expected)
        jax.jit(lambda x: x + 1)(0)
    assert caplog.text.count("Compiling") == 1
