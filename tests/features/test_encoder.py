import os
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxmta
from jaxmta import DataError, FitWarning, features, tables


def columns_of(frame, **kinds):
    fields = features.declare(**kinds)
    return features.read(tables.read(pl.DataFrame(frame), fields.columns), fields)


def test_rare_unseen_and_empty_ids_share_the_first_row():
    encoder = features.learn(columns_of({"id": ["b", "a", "b", "a", "b", "once"]}, categorical="id"))
    new = pl.DataFrame({"id": ["a", "b", "once", "never", None], "other": range(5)})
    assert encoder(new).indices[:, 0].tolist() == [1, 2, 0, 0, 0]
    assert encoder.counts.tolist() == [1, 2, 3]


def test_a_field_with_no_known_id_is_noticed_unless_training_had_few_too():
    kinds = {"categorical": ["user", "device"]}
    encoder = features.learn(columns_of({"user": range(100), "device": ["Phone", "Tablet"] * 50}, **kinds))
    encoder.check_seen(encoder({"user": range(100), "device": ["phone"] * 99 + ["Phone"]}))
    with pytest.warns(FitWarning, match="'device' holds no value that the model has learnt") as caught:
        encoder.check_seen(encoder({"user": range(100), "device": ["phone"] * 100}))
    assert len(caught) == 1


def test_a_common_empty_id_has_its_own_row():
    frame = pl.DataFrame({"id": ["a", "a", None, " ", "rare"], "x": range(5)})
    encoder = features.learn(columns_of(frame, categorical="id", numeric="x"))
    assert encoder(frame).indices[:, 0].tolist() == [2, 2, 1, 1, 0]


def test_ids_keep_their_spelling_and_match_across_types():
    frame = {"id": ["007", "7", "123.1700000001", "123.1700000002"]}
    encoder = features.learn(columns_of(frame, categorical="id"), min_count=1)
    rows = encoder(pl.DataFrame(frame)).indices[:, 0]
    assert len(set(rows)) == 4
    assert encoder(pl.DataFrame({"id": [7]})).indices[0, 0] == rows[1]


def test_a_cross_tells_apart_values_that_join_to_the_same_text():
    frame = pl.DataFrame({"a": ["x", "xy", "x", None, "x"], "b": ["yz", "z", "yz", "x", None]})
    encoder = features.learn(columns_of(frame, crosses=[("a", "b")]), min_count=1)
    rows = encoder(frame).indices[:, 0]
    assert encoder.names == ("a x b",)
    assert rows[0] == rows[2]
    assert len(set(rows)) == 4


def test_lists_lie_end_to_end_and_are_cut_to_their_last_items():
    frame = pl.DataFrame({"seen": ["a|b", None, "c|a|b|b", "b"], "liked": ["y", "x|y", "y", "x"]})
    columns = columns_of(frame, lists=["seen", "liked"])
    encoder = features.learn(columns, min_count=1, max_items=3)
    encoded, (empty, a, b, x, y) = encoder(frame), (1, 2, 3, 5, 6)
    assert encoded.items.tolist() == [a, b, y, empty, x, y, a, b, b, y, b, x]
    assert encoded.lengths.tolist() == [[2, 1], [1, 2], [3, 1], [1, 1]]
    assert columns.longer_than(3) == 1
    picked = np.array([3, 2, 2])
    for taken in (encoded.take(picked), encoder.encode(columns.take(picked))):
        assert taken.items.tolist() == [b, x, *[a, b, b, y] * 2]
    assert [part.items.tolist() for part in encoded.cut([1, 2, 4])] == [[empty, x, y], [a, b, b, y, b, x]]
    np.testing.assert_allclose(encoded.list_means(7) @ np.arange(7), [2.5, 6, 1, 5.5, 8 / 3, 6, 3, 5], rtol=1e-6)


def test_one_long_list_takes_no_room_in_the_other_rows():
    columns = columns_of({"seen": ["|".join("a" * 60_000)] + ["a"] * 9_999}, lists="seen")
    assert features.learn(columns).encode(columns).items.shape == (69_999,)


@pytest.mark.parametrize("hash_buckets", [None, 500])
def test_pieces_teach_the_same_ids_as_the_whole_and_like_numbers(hash_buckets, monkeypatch):
    monkeypatch.setattr(features.learning, "_SAMPLED_ROWS", 3000)
    frame = pl.DataFrame({"id": np.random.default_rng(0).integers(6000, size=9000), "x": np.arange(9000)})
    kinds = {"categorical": "id", "numeric": "x"}
    whole = features.learn(columns_of(frame, **kinds), hash_buckets=hash_buckets)
    pieced = features.learn((columns_of(part, **kinds) for part in frame.iter_slices(700)), hash_buckets=hash_buckets)
    np.testing.assert_array_equal(pieced(frame).indices[:, 0], whole(frame).indices[:, 0])
    np.testing.assert_array_equal(pieced(frame[:50]).indices[:, 0], whole(frame).indices[:50, 0])
    np.testing.assert_allclose(pieced(frame).numbers, whole(frame).numbers, atol=0.08)
    np.testing.assert_allclose(pieced.counts, whole.counts, rtol=0.05)


NORMAL = np.random.default_rng(0).normal(size=2000)


@pytest.mark.parametrize(
    "values",
    [NORMAL, 1e9 + NORMAL, 1e300 * NORMAL, 1e-300 * NORMAL, np.exp(2 * NORMAL), np.append(NORMAL[1:], -1e12)],
    ids=["plain", "near 1e9", "huge", "tiny", "skewed", "one outlier"],
)
def test_numbers_come_back_to_the_normal_values_behind_them(values):
    columns = columns_of({"x": values}, numeric="x")
    numbers = features.learn(columns).encode(columns).numbers[:-1, 0]
    normal = NORMAL[1:] if values[-1] == -1e12 else NORMAL[:-1]
    np.testing.assert_allclose(numbers, (normal - normal.mean()) / normal.std(), atol=0.08)


def test_empty_cells_get_their_own_bin_or_the_medians():
    gaps = pl.DataFrame({"x": [None, 1.0, 2.0, 3.0], "row": range(4)})
    with_gaps = features.learn(columns_of(gaps, numeric=["x", "row"]))(gaps)
    assert with_gaps.indices[:, 0].tolist() == [3, 0, 1, 2]
    without = features.learn(columns_of(gaps[1:], numeric=["x", "row"]))(gaps)
    assert without.indices[:, 0].tolist() == [1, 0, 1, 2]
    assert with_gaps.numbers[0, 0] == without.numbers[0, 0] == 0


def test_a_rare_flag_keeps_its_signal():
    columns = columns_of({"flag": [0] * 999 + [1]}, numeric="flag")
    encoded = features.learn(columns).encode(columns)
    assert encoded.numbers[-1, 0] > encoded.numbers[0, 0]


cells = st.tuples(
    st.none() | st.sampled_from("abcdef"),
    st.none() | st.floats(-1e300, 1e300) | st.sampled_from([0.0, 1.0]),
    st.lists(st.sampled_from("xyz"), max_size=4),
)


@given(st.lists(cells, min_size=1, max_size=30), st.none() | st.integers(2, 8))
def test_each_field_stays_in_its_rows_and_the_counts_are_the_training_rows(rows, hash_buckets):
    schema = {"id": pl.String, "x": pl.Float64, "items": pl.List(pl.String)}
    frame = pl.DataFrame(rows, schema=schema, orient="row").with_columns(one=1)
    columns = columns_of(frame, categorical="id", numeric=["x", "one"], lists="items")
    encoder = features.learn(columns, hash_buckets=hash_buckets)
    encoded = encoder.encode(columns)
    reached = [*encoded.indices.T, encoded.items]
    for field, indices in enumerate(reached):
        assert encoder.offsets[field] <= indices.min() <= indices.max() < encoder.offsets[field + 1]
    np.testing.assert_array_equal(np.bincount(np.concatenate(reached), minlength=encoder.size), encoder.counts)
    assert encoder.counts[encoder.offsets[1] : encoder.offsets[3]].all()
    assert np.isfinite(encoded.numbers).all()


def test_hashing_spreads_serial_ids_as_chance_would():
    columns = columns_of({"id": range(4096)}, categorical="id")
    encoder = features.learn(columns, min_count=1, hash_buckets=4096)
    assert encoder.size / 4096 == pytest.approx(1 - np.exp(-1), abs=0.04)


def test_a_saved_hashing_encoder_gives_the_same_rows_under_another_hash_seed(tmp_path):
    frame = pl.DataFrame({"id": [f"é{i}" for i in range(200)]})
    encoder = features.learn(columns_of(frame, categorical="id"), hash_buckets=64)
    jaxmta.save(encoder, tmp_path / "encoder")
    frame.write_csv(tmp_path / "ids.csv")
    script = "import jaxmta; print(jaxmta.load('encoder')('ids.csv').indices.tolist())"
    environment = os.environ | {"PYTHONHASHSEED": "123"}
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment, text=True)
    assert printed.strip() == str(encoder(frame).indices.tolist())


@pytest.mark.parametrize(
    ("kinds", "message"),
    [
        ({"categorical": "Bought ", "labels": ["bought"]}, "is the label"),
        ({"crosses": [("a", "bought")], "labels": ["bought"]}, "is the label"),
        ({"categorical": "a", "numeric": "A"}, "two kinds"),
        ({"crosses": ("a", "b")}, "groups of two or more"),
        ({"crosses": [("a", "b"), ("b", "a")]}, "same cross twice"),
    ],
)
def test_bad_fields_are_refused(kinds, message):
    with pytest.raises(DataError, match=message):
        features.declare(**kinds)
