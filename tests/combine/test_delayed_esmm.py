"""ESMM with delay, against closed forms, the two families' own readers, and the simulator's truth."""

import dataclasses
import datetime

import jax
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from scipy import optimize
from scipy.special import expit

import jaxmta
from benchmarks import join_esmm
from jaxmta import DataError, FitWarning, combine, delay, esmm, features, simulate
from jaxmta.esmm import regression
from jaxmta.esmm.dataset import to_batch
from tests.esmm.conftest import quick_compiling  # noqa: F401

pytestmark = pytest.mark.usefixtures("quick_compiling")

LOG = simulate.delayed_impressions(30_000, mean_delay=6, conversion_rate=0.3)  # as the manual and the tiny benchmark
IS_NEW = np.arange(30_000) % 5 == 0
TRAINING, NEW = LOG.table.filter(~IS_NEW), LOG.table.filter(IS_NEW)
FEATURES = {"categorical": LOG.categorical, "numeric": "price", "lists": "interests"}
WEIBULL = delay.Weibull.of(0.6)


def read(source=TRAINING, **options):
    times = {"impression_time": "shown", "conversion_time": "bought", "as_of": LOG.as_of}
    return combine.read_impressions(source, click="click", **times | FEATURES | options)


def whole(log, name):
    return np.concatenate([getattr(piece, name) for piece in log.pieces])


@pytest.fixture(scope="module")
def fit():
    return combine.esmm_with_delay(read())


@jax.jit
def both_losses(logits, log_rate, click, converted, time, age):
    """The core's loss and the one that a fit trains on, each with its gradient in the two logits."""
    maturity = delay.converts_between(40.0, log_rate, 0.0, age, distribution=WEIBULL)
    batch = esmm.Batch(None, click, converted, 1.0, maturity)
    core = jax.value_and_grad(
        lambda logits: combine.delayed_esmm_loss(*logits, log_rate, click, converted, time, distribution=WEIBULL)
    )
    return core(logits), jax.grad(lambda logits: esmm.Objective()(esmm.Logits(*logits), batch))(logits)


@given(*[st.floats(-5, 5)] * 2, st.floats(-3, 2), st.booleans(), st.booleans(), st.floats(0.05, 30), st.floats(0.1, 1))
def test_the_loss_equals_its_closed_form_and_a_fit_follows_its_gradient(a, b, log_rate, click, converted, age, share):
    both, time = click and converted, age * share if click and converted else age
    ctr, chance, hazard = expit(a), expit(a) * expit(b), np.exp(log_rate) * time**0.6
    seen = chance * 0.6 * hazard / time * np.exp(-hazard) if both else 1 + chance * np.expm1(-hazard)
    (value, slopes), trained = both_losses(np.float32([a, b]), log_rate, click, converted, time, age)
    assert value == pytest.approx(-np.log(ctr if click else 1 - ctr) - np.log(seen), rel=1e-4, abs=1e-5)
    np.testing.assert_allclose(trained, slopes, rtol=1e-3, atol=1e-5)


def test_the_loss_of_old_impressions_is_esmms_and_stays_finite():
    a, b, click = map(np.ravel, np.meshgrid([-100.0, 1.0, 100.0], [-100.0, -2.0], [False, True]))
    pending, zeros = np.zeros(12, bool), np.zeros(12)
    found = jax.jit(combine.delayed_esmm_loss)(a, b, zeros, click, pending, zeros + 1000)
    np.testing.assert_allclose(found, jax.jit(esmm.loss)(a, b, click, pending), rtol=1e-5, atol=1e-6)
    for age in (0.0, 1e9):
        assert np.isfinite(both_losses(np.float32([100, -100]), 0.0, True, True, 1.0, age)[1]).all()


def test_the_join_removes_most_of_the_bias_of_esmm_alone():
    (_, _, truth, alone, joined), _ = join_esmm.measure(tiny=True)
    assert alone < 0.85 * truth
    assert abs(joined - truth) < abs(alone - truth) / 2


def test_evaluating_young_rows_expects_only_what_could_have_been_seen(fit):
    young = LOG.table.filter(pl.col("shown") > LOG.as_of - datetime.timedelta(5))
    scores, final = esmm.evaluate(fit, read(young)), esmm.predict(fit, young)["ctcvr"].sum()
    assert scores["observed"][2] == young["bought"].count()
    assert scores["calibration"][2] == pytest.approx(1, abs=0.2)
    assert scores["predicted"][2] < 0.6 * final
    settled = esmm.read(LOG.table.with_columns(won=LOG.converts), click="click", conversion="won", **FEATURES)
    assert esmm.evaluate(fit, settled)["predicted"][2] == pytest.approx(esmm.predict(fit, LOG.table)["ctcvr"].sum())
    assert fit.delays.distribution != "exponential"


def test_a_fit_saves_and_loads_whole(fit, tmp_path):
    jaxmta.save(fit, tmp_path / "fit.npz")
    loaded = jaxmta.load(tmp_path / "fit.npz")
    assert repr(loaded) == repr(fit)
    assert_frame_equal(esmm.evaluate(loaded, read(NEW)), esmm.evaluate(fit, read(NEW)), check_exact=True)


def test_given_delays_and_validation_rows_are_used(fit):
    options = {"delays": fit.delays, "validation": read(NEW), "network": esmm.Network(linear=False), "epochs": 1}
    other = combine.esmm_with_delay(read(), **options)
    assert other.delays is fit.delays
    assert_frame_equal(other.validation, esmm.evaluate(other, read(NEW)))
    assert esmm.evaluate(other, read())["calibration"][2] == pytest.approx(1, abs=0.05)


def test_the_regression_finds_the_most_likely_final_rate():
    """With one value in its one field, it has a single rate to find."""
    (piece,) = read(TRAINING.with_columns(one=1), categorical="one", numeric=(), lists=()).pieces
    encoder = features.learn(piece.columns)
    rows = to_batch(encoder, piece, lambda piece: -np.expm1(-piece.age / 8))
    seen, converted = rows.maturity[rows.click], rows.conversion[rows.click]
    expected = optimize.brentq(lambda p: converted.sum() / p - (seen / (1 - p * seen))[~converted].sum(), 0.01, 0.9)
    logits = regression.design(rows.features, encoder.size) @ regression.regress(rows, encoder).coefficients()
    assert expit(logits[0, 1]) == pytest.approx(expected, rel=0.005)


@pytest.mark.parametrize(
    ("spelling", "options"),
    [
        (pl.col("shown", "bought").dt.truncate("1h"), {"as_of": "2024-01-15 10:30", "window": "3d"}),
        (pl.col("bought").dt.date(), {"as_of": "2024-01-15"}),
        (pl.col("shown", "bought").dt.epoch("s"), {"as_of": 1_705_300_000, "time_unit": "s"}),
    ],
    ids=["hours and a window", "dated conversions", "seconds"],
)
def test_shards_of_impressions_are_timed_as_delay_reads_their_clicks(spelling, options, tmp_path):
    table = TRAINING.with_columns(spelling).sort(pl.col("bought").is_null(), maintain_order=True)
    for number, shard in enumerate(table.iter_slices(6000)):
        shard.write_csv(tmp_path / f"{number}.csv")
    log = read(tmp_path / "*.csv", **options)
    clicks = delay.read(table.filter(click=1), click_time="shown", conversion_time="bought", **options)
    assert log.clicks.counts == clicks.counts
    np.testing.assert_array_equal(log.clicks.time, clicks.time)
    np.testing.assert_array_equal(whole(log, "age")[whole(log, "click")], clicks.age)
    np.testing.assert_array_equal(whole(log, "conversion")[whole(log, "click")], clicks.converted)
    assert 0 < log.left_out["shown_after_as_of"] == len(table) - len(log)


def test_a_conversion_before_its_impression_is_named_or_dropped():
    row = TRAINING["bought"].is_not_null().arg_max()
    table = TRAINING.with_columns(shown=pl.when(pl.int_range(pl.len()) == row).then(pl.max("shown")).otherwise("shown"))
    with pytest.raises(DataError, match=f"is before 'shown' in row {row + 1} "):
        read(table)
    log = read(table, early_conversions="drop")
    assert (len(log), log.left_out["converted_before_shown"]) == (len(table) - 1, 1)


def test_the_unit_of_weights_does_not_matter_to_the_delays(fit, monkeypatch):
    given = []
    monkeypatch.setattr(delay, "fit", lambda clicks, **_: given.append(clicks) or fit.delays)
    combine.esmm_with_delay(read(TRAINING.with_columns(w=(5 - 4 * pl.col("click")) / 1024), weight="w"), epochs=1)
    assert set(given[0].weight) == {1}
    assert given[0].counts["clicks"] == TRAINING["click"].sum()


def test_an_as_of_long_after_the_export_is_warned_of(fit):
    with pytest.warns(FitWarning, match="stops dead"):
        log = read(simulate.delayed_impressions(24_000, conversion_rate=0.6).table, as_of="2024-03-01")
    assert "stops dead" in combine.esmm_with_delay(log, delays=fit.delays, epochs=1).warnings[0]


def test_young_impressions_are_never_taken_for_final_ones(fit):
    alone = esmm.Fit(**{field.name: getattr(fit, field.name) for field in dataclasses.fields(esmm.Fit)})
    for misuse, message in [
        (lambda: esmm.fit(read()), "Use combine.esmm_with_delay"),
        (lambda: esmm.evaluate(alone, read(NEW)), "Use combine.esmm_with_delay"),
        (lambda: esmm.evaluate(fit, NEW), "up to when its conversions in 'bought' are known"),
        (lambda: combine.esmm_with_delay(read(), delays=fit.delays, validation=NEW), "up to when"),
        (lambda: esmm.evaluate(fit, read(NEW, window="7d")), "differ in their window"),
        (lambda: combine.esmm_with_delay(NEW), "has no times"),
        (lambda: combine.esmm_with_delay(read(), delays="weibull"), "result of delay.fit"),
        (lambda: read(as_of="2023-01-01"), "every click comes after as_of"),
        (lambda: read(NEW.filter(click=0)), "marks no impression as clicked"),
        (lambda: read(numeric="bought"), "is the label"),
    ]:
        with pytest.raises(DataError, match=message):
            misuse()
