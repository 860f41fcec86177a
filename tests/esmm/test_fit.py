"""From tables to predictions, against the simulator's truth and scikit-learn's scores."""

import contextlib
import logging
import os
import subprocess
import sys

import jax
import numpy as np
import optax
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.special import expit
from sklearn import metrics as reference

import jaxmta
from jaxmta import DataError, FitWarning, esmm, simulate

LABELS = {"click": "click", "conversion": "conversion"}
FIELDS = {"device": 3, "campaign": 40, "site": 300}
FEATURES = {"categorical": list(FIELDS), "numeric": "price", "lists": "interests"}
SMALL = {"hidden": (32, 16), "batch_size": 128}


def fitted(table, features=FEATURES, **options):
    return esmm.fit(esmm.read(table, **LABELS, **features), **SMALL | options)


@pytest.fixture(scope="module")
def log():
    return simulate.impressions(80_000, fields=FIELDS, key=1)


@pytest.fixture(scope="module")
def fit(log):
    return esmm.fit(esmm.read(log.table[:60_000], **LABELS, **FEATURES))


@pytest.fixture(scope="module")
def rest(log):
    return log.table[60_000:]


def test_the_defaults_recover_the_truth_on_clicked_and_unclicked_rows(log, fit, rest):
    predicted, truth = esmm.predict(fit, rest.drop("click", "conversion")), log.truth[60_000:]
    for task, least in {"ctr": 0.94, "cvr": 0.78, "ctcvr": 0.86}.items():
        assert np.corrcoef(predicted[task], truth[task])[0, 1] > least
    assert predicted["ctr"].mean() == pytest.approx(truth["ctr"].mean(), rel=0.03)
    assert predicted["ctcvr"].mean() == pytest.approx(truth["ctcvr"].mean(), rel=0.1)
    assert predicted["cvr"].mean() == pytest.approx(truth["cvr"].mean(), rel=0.2)
    assert fit.batch_size == 512
    assert fit.warnings == ()


def test_evaluate_equals_scikit_learn(fit, rest):
    scores, both = esmm.evaluate(fit, rest), rest.hstack(esmm.predict(fit, rest))
    cases = [(both, "click"), (both.filter(click=1), "conversion"), (both, "conversion")]
    for row, (rows, label) in zip(scores.iter_rows(named=True), cases, strict=True):
        outcome, probability = rows[label], rows[row["task"]]
        assert (row["rows"], row["observed"]) == (len(rows), outcome.sum())
        assert row["auc"] == pytest.approx(reference.roc_auc_score(outcome, probability))
        assert row["log_loss"] == pytest.approx(reference.log_loss(outcome, probability))
        assert row["calibration"] == pytest.approx(probability.sum() / outcome.sum())


def test_unclicked_rows_do_not_move_the_cvr_auc(fit, rest):
    unclicked = pl.col("click") == 0
    changed = rest.with_columns(
        price=pl.when(unclicked).then(1.0).otherwise("price"),
        conversion=pl.when(unclicked).then(1).otherwise("conversion"),
    )
    before, after = esmm.evaluate(fit, rest), esmm.evaluate(fit, changed)
    assert before["auc"][1] == after["auc"][1]
    assert before["auc"][0] != after["auc"][0]
    assert before["observed"].equals(after["observed"])


def test_scores_that_the_rows_cannot_define_are_null(fit, rest):
    scores = esmm.evaluate(fit, rest.filter(click=0))
    assert scores["auc"].to_list() == [None] * 3
    assert scores["log_loss"].is_null().to_list() == [False, True, False]


def test_a_rows_prediction_depends_on_nothing_around_it(fit, rest):
    whole = esmm.predict(fit, rest)
    assert_frame_equal(esmm.predict(fit, rest.reverse().select(reversed(rest.columns))), whole.reverse())
    assert_frame_equal(esmm.predict(fit, rest[7:8]), whole[7:8], rel_tol=1e-5)
    assert_frame_equal(esmm.predict(fit, esmm.read(rest, **LABELS, **FEATURES)), whole)


def test_the_encoder_and_model_give_the_predictions(fit, rest):
    logits = jax.jit(fit.model.apply)(fit.params, fit.encoder(rest[:100]))
    np.testing.assert_allclose(expit(np.array(logits).T), esmm.predict(fit, rest[:100])[:, :2], rtol=1e-4)


@pytest.mark.parametrize("field", ["device", "campaign", "site", "interests"])
@pytest.mark.parametrize("value", ["never seen", None])
def test_an_unseen_or_empty_id_is_treated_as_a_typical_one(fit, rest, field, value):
    usual = esmm.predict(fit, rest[:4000])
    learnt = (field, value) == ("interests", None)  # the log has empty lists
    with contextlib.nullcontext() if learnt else pytest.warns(FitWarning, match=f"{field!r} holds no value"):
        unknown = esmm.predict(fit, rest[:4000].with_columns(pl.lit(value, pl.String).alias(field)))
    assert 0.8 < unknown["ctr"].mean() / usual["ctr"].mean() < 1.25
    assert 0.6 < unknown["cvr"].mean() / usual["cvr"].mean() < 1.6


def test_where_no_id_is_rare_an_unseen_one_gets_the_mean_of_the_trained_rows(log, fit):
    devices = log.table[:60_000]
    seen, unseen = (fit.encoder(rows).indices[:, 0] for rows in (devices, devices[:1].with_columns(device=9)))
    table = fit.params["params"]["table"]["embedding"]
    assert unseen[0] not in seen
    np.testing.assert_allclose(table[unseen[0]], table[seen].mean(axis=0), atol=0.002)


def test_a_nearly_unique_id_overfits_and_the_best_epoch_is_kept(log):
    table = log.table[:10_000].with_columns(site=np.random.default_rng(0).integers(4000, size=10_000))
    fit = fitted(table[:5000], epochs=10, validation=table[5000:], min_count=1)
    losses = fit.history["validation_loss"]
    assert 0 < fit.best_epoch == losses.arg_min() == len(losses) - 3
    assert fit.history["training_loss"][-1] < fit.history["training_loss"][fit.best_epoch]
    assert_frame_equal(esmm.evaluate(fit, table[5000:]), fit.validation)
    assert fit.validation["log_loss"][[0, 2]].sum() == pytest.approx(losses.min())


def test_rare_conversions_keep_their_rate():
    table = simulate.impressions(50_000, fields=FIELDS, click_rate=0.04, conversion_rate=0.005).table
    with pytest.warns(FitWarning, match=r"only \d+ clicks converted") as caught:
        fit = esmm.fit(esmm.read(table, **LABELS, **FEATURES))
    observed = table["conversion"].sum() / table["click"].sum()
    assert esmm.predict(fit, table)["cvr"].mean() == pytest.approx(observed, rel=0.4)
    assert esmm.evaluate(fit, table)["calibration"].to_list() == pytest.approx([1, 1, 1], abs=0.15)
    assert fit.warnings == (str(caught[0].message),)


def test_awkward_numbers_alone_fit_save_and_load(log, tmp_path):
    table = log.table[:12_000].with_columns(
        huge=pl.col("price").log() + 1e9, constant=7.0, patchy=pl.when(pl.col("device") > 0).then("site")
    )
    fit = fitted(table, {"numeric": ["huge", "constant", "patchy"]}, batch_size=1024, optimizer=optax.adam(0.01))
    predicted = esmm.predict(fit, table)
    assert np.corrcoef(predicted["ctr"], table["huge"])[0, 1] < -0.1
    jaxmta.save(fit, tmp_path / "fit.npz")
    loaded = jaxmta.load(tmp_path / "fit.npz")
    assert_frame_equal(esmm.predict(loaded, table), predicted, check_exact=True)
    assert repr(loaded) == repr(fit)


def test_hashed_ids_load_under_another_hash_seed(log, rest, tmp_path):
    fit = fitted(log.table[:5000], hash_buckets=64, epochs=1)
    jaxmta.save(fit, tmp_path / "fit.npz")
    rest[:50].write_csv(tmp_path / "rows.csv")
    script = "import jaxmta; jaxmta.esmm.predict(jaxmta.load('fit.npz'), 'rows.csv').write_ipc('out.ipc')"
    environment = os.environ | {
        "PYTHONHASHSEED": "123",
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
    }
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, check=True)
    assert_frame_equal(pl.read_ipc(tmp_path / "out.ipc"), esmm.predict(fit, rest[:50]), check_exact=True)


def test_the_key_alone_decides_the_fit_with_x64_on_or_off(log, rest):
    def predictions(key):
        return esmm.predict(fitted(log.table[:5000], epochs=1, key=key), rest[:100])

    first = predictions(3)
    assert first.equals(predictions(jax.random.key(3)))
    assert not first.equals(predictions(4))
    with jax.enable_x64(True):
        assert first.equals(predictions(3))


def test_refits_on_data_of_a_similar_size_compile_nothing(log, caplog):
    esmm.predict(fitted(log.table[:5000], epochs=1), log.table[:100])
    with jax.log_compiles(), caplog.at_level(logging.WARNING):
        esmm.predict(fitted(log.table[6000:12_345], epochs=1, embedding_rate=0.1, key=5), log.table[:777])
        assert "Compiling" not in caplog.text
        jax.jit(lambda value: value + 1)(0)
        assert "Compiling" in caplog.text


def test_the_fit_counts_what_it_did_not_use(log):
    table = log.table[:5000].with_columns(
        conversion=pl.col("conversion") | ((pl.col("click") == 0) & (pl.int_range(5000) < 10)).cast(pl.Int8)
    )
    fit = fitted(table, epochs=1, max_items=3)
    clicks, lost = table.filter(click=1), 10 - table["click"][:10].sum()
    assert fit.summary == esmm.Summary(5000, len(clicks), clicks["conversion"].sum(), lost)
    assert fit.cut_lists == (table["interests"].str.count_matches("|", literal=True) == 3).sum()
    assert fit.validation["observed"].to_list()[:2] == pytest.approx(
        [len(clicks) / 10, fit.summary.conversions / 10], abs=1
    )


def test_long_lists_are_used_whole_in_the_fit_and_in_predictions(log):
    table = log.table[:5000].with_columns(
        interests=pl.when(pl.int_range(5000) < 2).then(pl.lit("early" + "|late" * 70)).otherwise("interests")
    )
    fit = fitted(table, validation=log.table[5000:7000])
    assert fit.cut_lists == 0
    assert "early" in fit.encoder.list_vocabularies[0].keys
    lists = ["early|late", "|".join(["early"] * 500 + ["late"] * 500), "late"]
    short, long, last = esmm.predict(fit, table[[0] * 3].with_columns(interests=pl.Series(lists)))["ctr"]
    assert long == pytest.approx(short, rel=1e-5)
    assert long != pytest.approx(last, rel=2e-5)


def test_a_fit_that_learns_nothing_says_so_and_predicts_the_base_rates(log):
    training, table = log.table[:5000], log.table[5000:10_000]
    unrelated = table.with_columns(table.select("click", "conversion").reverse())
    with pytest.warns(FitWarning, match="no epoch beat the base rates"):
        fit = fitted(training, validation=unrelated)
    expected = training["click"].mean(), training.filter(click=1)["conversion"].mean()
    np.testing.assert_allclose(esmm.predict(fit, table[:3])[:, :2], [expected] * 3, rtol=1e-5)


def test_too_few_epochs_and_a_validation_without_conversions_are_warned_of(log, rest):
    with pytest.warns(FitWarning, match="still falling at epoch 2"):
        fitted(log.table[:5000], epochs=2)
    with pytest.warns(FitWarning, match="nothing checked the conversion tower"):
        fitted(log.table[:5000], epochs=1, validation=rest.filter(conversion=0))


def test_training_that_blows_up_is_an_error(log):
    with pytest.raises(DataError, match="diverged"):
        fitted(log.table[:5000], optimizer=optax.sgd(1e30))
