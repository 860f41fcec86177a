"""From tables to predictions, against the simulator's truth and scikit-learn's scores."""

import contextlib
import os
import subprocess
import sys

import flax.linen as nn
import jax
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.special import expit
from sklearn import metrics as reference

import jaxmta
from jaxmta import DataError, FitWarning, esmm, simulate
from jaxmta.esmm.options import default_keep_unclicked

TOWERS_ALONE = esmm.Network(linear=False)


def test_the_defaults_recover_the_truth_on_clicked_and_unclicked_rows(log, fit, rest):
    predicted, truth = esmm.predict(fit, rest.drop("click", "conversion")), log.truth[60_000:]
    for task, least in {"ctr": 0.95, "cvr": 0.8, "ctcvr": 0.88}.items():
        assert np.corrcoef(predicted[task], truth[task])[0, 1] > least
    assert predicted["ctr"].mean() == pytest.approx(truth["ctr"].mean(), rel=0.03)
    assert predicted["ctcvr"].mean() == pytest.approx(truth["ctcvr"].mean(), rel=0.1)
    assert predicted["cvr"].mean() == pytest.approx(truth["cvr"].mean(), rel=0.2)
    assert (fit.batch_size, fit.keep_unclicked) == (512, 1)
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


def test_calibration_is_that_of_the_tenths_by_prediction(fit, rest):
    table, both = esmm.calibration(fit, rest), rest.hstack(esmm.predict(fit, rest)).sort("ctr")
    tenths = both.select("ctr", "click").to_numpy().reshape(10, -1, 2).mean(axis=1)
    np.testing.assert_allclose(table.filter(task="ctr").select("predicted", "observed"), tenths, atol=0.002)
    own = esmm.calibration(fit).group_by("task", maintain_order=True)
    sums = own.agg(pl.sum("rows"), observed=pl.col("rows").dot("observed"))
    assert_frame_equal(sums, fit.validation.select(sums.columns), check_dtypes=False)


def test_a_given_encoder_is_kept_whatever_ids_the_log_has(log, fit, rest, fitted, read):
    again = fitted(log.table[:5000], encoder=fit.encoder, epochs=1)
    assert again.encoder is fit.encoder
    assert np.corrcoef(esmm.predict(again, rest)["ctr"], log.truth["ctr"][60_000:])[0, 1] > 0.8
    with pytest.raises(DataError, match="has its own min_count"):
        fitted(rest, encoder=fit.encoder, min_count=5)
    with pytest.raises(DataError, match="must be the `encoder` of a fit"):
        esmm.fit(read(rest, lists=()), encoder=fit.encoder)


def test_evaluate_by_user_equals_a_loop_over_the_users(fit, rest, read):
    rows = rest[:3000].with_columns(person=pl.when(pl.col("site") > 0).then(pl.col("site") % 7))
    scores, both = esmm.evaluate(fit, rows, user="person"), rows.hstack(esmm.predict(fit, rows))
    people = both.drop_nulls("person").partition_by("person")
    aucs = [reference.roc_auc_score(person["click"], person["ctr"]) for person in people]
    assert scores["grouped_auc"][0] == pytest.approx(np.average(aucs, weights=list(map(len, people))))
    assert scores["users"][0] == 7
    assert_frame_equal(
        esmm.evaluate(fit, read(rows), user="site"), esmm.evaluate(fit, rows.with_columns(x="site"), user="x")
    )
    with pytest.raises(DataError, match="Pass the table"):
        esmm.evaluate(fit, read(rows), user="person")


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


def test_a_rows_prediction_depends_on_nothing_around_it(fit, rest, read):
    whole = esmm.predict(fit, rest)
    assert_frame_equal(esmm.predict(fit, rest.reverse().select(reversed(rest.columns))), whole.reverse())
    assert_frame_equal(esmm.predict(fit, rest[7:8]), whole[7:8], rel_tol=1e-5)
    assert_frame_equal(esmm.predict(fit, read(rest)), whole)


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
    table = fit.params["params"]["table"]["embedding"][:, :18]
    assert unseen[0] not in seen
    np.testing.assert_allclose(table[unseen[0]], table[seen].mean(axis=0), atol=0.002)


def test_a_nearly_unique_id_overfits_and_the_best_epoch_is_kept(log, fitted):
    table = log.table[:10_000].with_columns(site=np.random.default_rng(0).integers(4000, size=10_000))
    fit = fitted(table[:5000], epochs=10, validation=table[5000:], min_count=1, network=TOWERS_ALONE)
    losses = fit.history["validation_loss"]
    assert 0 < fit.best_epoch == losses.arg_min() == len(losses) - 3
    assert fit.history["training_loss"][-1] < fit.history["training_loss"][fit.best_epoch]
    assert_frame_equal(esmm.evaluate(fit, table[5000:]), fit.validation)
    assert fit.validation["log_loss"][[0, 2]].sum() == pytest.approx(losses.min())


def test_rare_conversions_keep_their_rate(log, read):
    fields = {name: log.table[name].max() + 1 for name in log.categorical}
    table = simulate.impressions(50_000, fields=fields, click_rate=0.04, conversion_rate=0.005).table
    with pytest.warns(FitWarning, match=r"only \d+ clicks converted") as caught:
        fit = esmm.fit(read(table))
    observed = table["conversion"].sum() / table["click"].sum()
    assert esmm.predict(fit, table)["cvr"].mean() == pytest.approx(observed, rel=0.4)
    assert esmm.evaluate(fit, table)["calibration"].to_list() == pytest.approx([1, 1, 1], abs=0.15)
    assert fit.warnings == (str(caught[0].message),)


def assert_calibrated(predicted, truth):
    """In each fifth of the rows by pCTR, and overall for the other two."""
    fifths = (predicted["ctr"].rank("ordinal").to_numpy() - 1) * 5 // len(predicted)
    np.testing.assert_allclose(*(np.bincount(fifths, rows["ctr"]) for rows in (predicted, truth)), rtol=0.15)
    np.testing.assert_allclose(predicted.mean(), truth.mean(), rtol=0.15)
    assert np.corrcoef(predicted["ctr"], truth["ctr"])[0, 1] > 0.9


def test_thinning_unclicked_rows_keeps_the_chances_calibrated(log, rest, fitted):
    fit = fitted(log.table[:60_000], network=TOWERS_ALONE, training=esmm.Training(keep_unclicked=0.2))
    assert fit.keep_unclicked == 0.2
    assert_calibrated(esmm.predict(fit, rest), log.truth[60_000:])


def test_only_a_large_log_is_thinned_by_default():
    assert default_keep_unclicked(200_000, 4000) == default_keep_unclicked(10**7, 4 * 10**6) == 1
    assert default_keep_unclicked(10**7, 400_000) == pytest.approx(800_000 / 9_600_000)


@pytest.mark.parametrize("linear", [False, True])
def test_weights_undo_a_biased_log_whatever_their_unit(log, rest, read, linear):
    weight = pl.when((pl.col("click") == 0) & (pl.col("device") == 0)).then(4).otherwise(1)
    sampled = log.table[:60_000].with_columns(w=weight).filter(pl.int_range(pl.len()) % pl.col("w") == 0)
    fit = esmm.fit(read(sampled.with_columns(pl.col("w") / 1e6), weight="w"), network=esmm.Network(linear=linear))
    assert_calibrated(esmm.predict(fit, rest), log.truth[60_000:])
    rows = sampled[:2000]
    repeated = rows[np.repeat(np.arange(2000), rows["w"])].drop("w")
    assert_frame_equal(esmm.evaluate(fit, rows).drop("rows"), esmm.evaluate(fit, repeated).drop("rows"))


def test_the_inverse_propensity_term_moves_the_cvr_and_keeps_it_right(log, rest, fitted):
    plain = fitted(log.table[:60_000], network=TOWERS_ALONE, epochs=1)
    debiased = fitted(log.table[:60_000], training=esmm.Training(inverse_propensity=1), epochs=1)
    assert debiased.linear_share == {"ctr": 0, "cvr": 0}
    before, after = (esmm.predict(fit, rest) for fit in (plain, debiased))
    assert np.corrcoef(before["cvr"], after["cvr"])[0, 1] < 0.99
    assert np.corrcoef(after["cvr"], log.truth["cvr"][60_000:])[0, 1] > 0.6


def test_awkward_numbers_alone_fit_save_and_load_with_a_users_own_tower(log, tmp_path):
    table = log.table[:12_000].with_columns(
        huge=pl.col("price").log() + 1e9, constant=7.0, patchy=pl.when(pl.col("device") > 0).then("site")
    )
    tower = nn.Sequential([nn.Dense(8), nn.tanh, nn.Dense(1)])
    impressions = esmm.read(table, click="click", conversion="conversion", numeric=["huge", "constant", "patchy"])
    fit = esmm.fit(impressions, network=esmm.Network(tower=tower, linear=True))
    predicted = esmm.predict(fit, table)
    assert np.corrcoef(predicted["ctr"], table["huge"])[0, 1] < -0.1
    jaxmta.save(fit, tmp_path / "fit.npz")
    loaded = jaxmta.load(tmp_path / "fit.npz", parts={"Sequential": tower})
    assert_frame_equal(esmm.predict(loaded, table), predicted, check_exact=True)
    assert repr(loaded) == repr(fit)
    jaxmta.save(esmm.scorer(fit), tmp_path / "scorer.npz")
    scorer = jaxmta.load(tmp_path / "scorer.npz")
    np.testing.assert_allclose(np.transpose(scorer(scorer.encoder(table[:5]))), predicted[:5], rtol=1e-4)


def test_hashed_ids_load_under_another_hash_seed(log, rest, fitted, tmp_path):
    fit = fitted(log.table[:5000], hash_buckets=256, epochs=1)
    jaxmta.save(fit, tmp_path / "fit.npz")
    rest[:50].write_csv(tmp_path / "rows.csv")
    script = "import jaxmta; jaxmta.esmm.predict(jaxmta.load('fit.npz'), 'rows.csv').write_ipc('out.ipc')"
    environment = os.environ | {"PYTHONHASHSEED": "123", "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, check=True)
    assert_frame_equal(pl.read_ipc(tmp_path / "out.ipc"), esmm.predict(fit, rest[:50]), check_exact=True)


def test_the_key_alone_decides_the_fit_with_x64_on_or_off(log, rest, fitted):
    def predictions(key):
        return esmm.predict(fitted(log.table[:5000], epochs=1, key=key), rest[:1000])

    first = predictions(3)
    assert first.equals(predictions(jax.random.key(3)))
    assert not first.equals(predictions(4))
    with jax.enable_x64(True):
        assert first.equals(predictions(3))


def test_refits_and_new_batch_sizes_compile_nothing(log, fitted, compilations):
    esmm.predict(fitted(log.table[:5000], epochs=1), log.table[:100])
    compilations.clear()
    training = esmm.Training(embedding_rate=0.2, keep_unclicked=0.9)
    fit = fitted(log.table[6000:12_345], epochs=1, training=training, key=5)
    for rows in (17, 99, 200, 777, 5001):
        esmm.predict(fit, log.table[:rows])
    assert not compilations


def test_the_fit_counts_what_it_did_not_use(log, fitted):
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


def test_long_lists_are_used_whole_in_the_fit_and_in_predictions(log, fitted):
    table = log.table[:5000].with_columns(
        interests=pl.when(pl.int_range(5000) < 2).then(pl.lit("early" + "|late" * 70)).otherwise("interests")
    )
    fit = fitted(table, validation=log.table[5000:7000], epochs=1)
    assert fit.cut_lists == 0
    assert "early" in fit.encoder.list_vocabularies[0].keys
    lists = ["early|late", "|".join(["early"] * 500 + ["late"] * 500), "late"]
    short, long, last = esmm.predict(fit, table[[0] * 3].with_columns(interests=pl.Series(lists)))["ctr"]
    assert long == pytest.approx(short, rel=1e-5)
    assert long != pytest.approx(last, rel=2e-5)


def test_towers_that_learn_nothing_say_so_and_predict_the_base_rates(log, fitted):
    training, table = log.table[:5000], log.table[5000:10_000]
    unrelated = table.with_columns(table.select("click", "conversion").reverse())
    with pytest.warns(FitWarning, match="no better than the base rates"):
        fit = fitted(training, validation=unrelated, network=TOWERS_ALONE)
    expected = training["click"].mean(), training.filter(click=1)["conversion"].mean()
    np.testing.assert_allclose(esmm.predict(fit, table[:3])[:, :2], [expected] * 3, rtol=0.1)


def test_too_few_epochs_and_a_validation_without_conversions_are_warned_of(log, rest, fitted):
    with pytest.warns(FitWarning, match="still falling at epoch 2"):
        fitted(log.table[:5000], epochs=2)
    with pytest.warns(FitWarning, match="nothing checked the conversion tower"):
        fitted(log.table[:5000], epochs=1, validation=rest[:3000].filter(conversion=0))


def test_training_that_blows_up_is_an_error(log, fitted):
    with pytest.raises(DataError, match="diverged"):
        fitted(log.table[:5000], training=esmm.Training(embedding_rate=1e38))
