"""Logs in shards and on disk, and checkpoints."""

import os
import tempfile
import threading

import chex
import numpy as np
import optax
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import jaxmta
from jaxmta import DataError, esmm, storage
from jaxmta.esmm import blocks, checkpoints, loops, spool


@pytest.fixture
def small_windows(monkeypatch):
    monkeypatch.setattr(blocks, "WINDOW", 2**15)


def write_shards(table, folder, suffix, rows):
    for number, shard in enumerate(table.iter_slices(rows)):
        getattr(shard, f"write_{suffix}")(folder / f"{number:02}.{suffix}")
    return folder / f"*.{suffix}"


def test_csv_shards_on_disk_give_the_weights_of_parquet_shards_in_memory(log, fitted, tmp_path, monkeypatch):
    table = log.table[:9000]
    in_memory = fitted(write_shards(table, tmp_path, "parquet", 2000), epochs=1)
    monkeypatch.setattr(spool, "MEMORY", 1000)
    on_disk = fitted(write_shards(table, tmp_path, "csv", 2000), epochs=1)
    chex.assert_trees_all_equal(on_disk.params, in_memory.params)
    assert on_disk.summary == esmm.Summary(9000, table["click"].sum(), table["conversion"].sum(), 0)
    assert on_disk.validation["observed"][-1] == pytest.approx(table["conversion"].sum() / 10, abs=1)
    assert_frame_equal(esmm.predict(on_disk, tmp_path / "*.csv"), esmm.predict(on_disk, table), rel_tol=1e-5)
    by_site = (esmm.evaluate(on_disk, source, user="site") for source in (tmp_path / "*.csv", table))
    assert_frame_equal(*by_site, rel_tol=1e-4)


@pytest.mark.usefixtures("small_windows")
def test_shards_sorted_by_outcome_train_as_well_as_mixed_ones(log, rest, fitted, tmp_path):
    fit = fitted(write_shards(log.table[:60_000].sort("click", "conversion", "site"), tmp_path, "parquet", 6000))
    predicted, truth = esmm.predict(fit, rest), log.truth[60_000:]
    assert not fit.network.linear
    assert np.corrcoef(predicted["ctr"], truth["ctr"])[0, 1] > 0.94
    np.testing.assert_allclose(predicted.mean(), truth.mean(), rtol=0.15)


@pytest.mark.usefixtures("small_windows")
def test_an_epoch_has_every_click_once_in_bounded_windows_and_can_start_at_any():
    rows, random = blocks.Blocks(), np.random.default_rng(0)
    for numbers in np.split(np.arange(100_000), [7, 30_000]):
        features = esmm.Encoded(numbers[:, None], np.zeros((len(numbers), 0)))
        rows.add(
            esmm.Batch(features, numbers < 5000, numbers < 0, np.ones(len(numbers))), np.arange(len(numbers)), random
        )
    windows, covered = zip(*rows.windows((1,), kept=0.25), strict=True)
    seen = np.hstack([window.features.indices[:, 0] for window in windows])
    assert (len(windows), sum(covered), len(set(seen)), (seen < 5000).sum()) == (4, 100_000, len(seen), 5000)
    assert max(covered) <= 2**15
    assert len(seen) - 5000 == pytest.approx(95_000 / 4, rel=0.02)
    assert [window.click.sum() for window in windows] == pytest.approx([1250] * 4, rel=0.15)
    chex.assert_trees_all_equal([window for window, _ in rows.windows((1,), 0.25, start=2)], list(windows[2:]))


@pytest.mark.usefixtures("small_windows")
@pytest.mark.parametrize("saves", [2, 4, 5], ids=["within an epoch", "at its end", "after its validation"])
def test_a_stopped_fit_resumes_to_the_same_weights(log, fitted, tmp_path, monkeypatch, saves):
    options = {"epochs": 2, "training": esmm.Training(keep_unclicked=0.5), "validation": log.table[60_000:62_000]}
    save, written = storage.save, []

    def save_then_stop(*arguments):
        written.append(save(*arguments))
        if len(written) == saves:
            raise KeyboardInterrupt

    monkeypatch.setattr(checkpoints, "SECONDS_BETWEEN", 0)
    monkeypatch.setattr(storage, "save", save_then_stop)
    with pytest.raises(KeyboardInterrupt):
        fitted(log.table[:20_000], checkpoint=tmp_path / "state", **options)
    with pytest.warns(jaxmta.FitWarning, match="still falling"):
        resumed, unbroken = (
            fitted(log.table[:20_000], checkpoint=path, **options) for path in (tmp_path / "state", None)
        )
    chex.assert_trees_all_equal(resumed.params, unbroken.params)
    assert resumed.history.equals(unbroken.history)
    assert (len(written), os.listdir(tmp_path)) == (10, ["state"])


@pytest.mark.usefixtures("small_windows")
def test_an_interrupt_leaves_no_thread_though_its_traceback_is_kept(log, fitted, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    before = set(threading.enumerate())
    monkeypatch.setattr(loops.Trainer, "run", interrupt)
    with pytest.raises(KeyboardInterrupt) as kept:
        fitted(log.table[:20_000], checkpoint=tmp_path / "state")
    for thread in set(threading.enumerate()) - before:
        thread.join(timeout=20)
        assert not thread.is_alive() or thread.daemon, kept
    assert os.listdir(tmp_path) == []


def test_a_checkpoint_is_refused_by_any_other_fit_but_a_longer_one(log, fit, fitted, tmp_path):
    table, path = log.table[:5000], tmp_path / "state"
    fitted(table, epochs=1, checkpoint=path)
    flipped = table.with_columns(click=pl.col("click") | (pl.int_range(5000) == table["click"].arg_min()).cast(pl.Int8))
    with pytest.raises(DataError, match="another log"):
        fitted(flipped, checkpoint=path)
    for change, options in {
        "key": {"key": 1},
        "embedding_rate": {"training": esmm.Training(embedding_rate=0.3)},
        "network or optimizer": {"training": esmm.Training(optax.adam(0.002))},
    }.items():
        with pytest.raises(DataError, match=f"another {change}"):
            fitted(table, checkpoint=path, **options)
    chex.assert_trees_all_equal(fitted(table, checkpoint=path, epochs=30).params, fitted(table, epochs=30).params)
    with pytest.raises(DataError, match="past epochs=1"):
        fitted(table, checkpoint=path, epochs=1)
    jaxmta.save(fit, path)
    with pytest.raises(DataError, match="holds a Fit"):
        fitted(table, checkpoint=path)


def test_a_temporary_folder_that_takes_nothing_is_named(log, read, tmp_path, monkeypatch):
    monkeypatch.setattr(spool, "MEMORY", 1000)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "gone"))
    with pytest.raises(DataError, match=r"gone .*Set TMPDIR"):
        read(log.table[:1000])
