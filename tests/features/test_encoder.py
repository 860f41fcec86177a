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


def test_lists_are_padded_and_cut_to_their_last_items():
    frame = pl.DataFrame({"seen": ["a|b", None, "c|a|b|b", "b"], "x": range(4)})
    columns = columns_of(frame, numeric="x", lists="seen")
    encoder = features.learn(columns, min_count=1, max_items=3)
    encoded = encoder(frame)
    assert (encoded.items[0] - encoder.offsets[1]).tolist() == [[2, 3, 0], [1, 0, 0], [2, 3, 3], [3, 0, 0]]
    np.testing.assert_allclose(encoded.shares[0], [[0.5, 0.5, 0], [1, 0, 0], [1 / 3] * 3, [1, 0, 0]])
    assert columns.longer_than(3) == 1
    picked = np.array([3, 2, 2])
    np.testing.assert_array_equal(encoder.encode(columns.take(picked)).items[0], encoded.items[0][picked])
    assert encoder(frame[3:]).items[0].shape == (1, 3)


def test_lists_too_large_to_pad_are_refused_not_cut():
    frame = {"seen": ["|".join("a" * 60_000)] + ["a"] * 9_999}
    columns = columns_of(frame, lists="seen")
    with pytest.raises(DataError, match=r"'seen' has lists of up to 60,000 items.*max_items"):
        features.learn(columns).encode(columns)
    assert features.learn(columns, max_items=8).encode(columns).items[0].shape == (10_000, 8)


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
    reached = [*encoded.indices.T, encoded.items[0][encoded.shares[0] > 0]]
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
