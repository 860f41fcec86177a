"""What holds for all the methods alike."""

import subprocess
import sys
from functools import partial

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import jaxmta
from jaxmta import DataError, FitWarning, attribution

RULES = {name: getattr(attribution, name) for name in ("first_touch", "last_touch", "linear", "position_based")}
CHAINS = {"markov": attribution.markov, "markov_3": partial(attribution.markov, order=3)}
NEED_NULLS = {
    "shapley": attribution.shapley,
    "probabilistic": attribution.probabilistic,
    "bagged_logistic": partial(attribution.bagged_logistic, bags=128),
}
MODELS = CHAINS | NEED_NULLS
NEED_NO_NULLS = RULES | CHAINS | {"shapley_count": partial(attribution.shapley, game="count")}
little_data = pytest.mark.filterwarnings("ignore::jaxmta.FitWarning")


def over(methods):
    return pytest.mark.parametrize("method", methods.values(), ids=methods.keys())


every_method = over(NEED_NO_NULLS | NEED_NULLS)
ROW = st.tuples(st.text("ABCD", max_size=6).map(">".join), st.integers(0, 9), st.integers(0, 30))


@every_method
@little_data
@settings(max_examples=12)
@given(rows=st.lists(ROW, max_size=8), price=st.floats(0.5, 100), random=st.randoms(use_true_random=True))
def test_credit_adds_up_is_not_negative_and_ignores_how_rows_lie(from_rows, method, rows, price, random):
    def read(rows):
        idle = ("A", 0, 0, 0.0)  # An empty path at a table's end could be taken for a total.
        return from_rows(idle, *rows, idle, idle)

    rows = [*rows, ("A>B>C>D", 4, 9)]
    halves = [(path, random.randint(0, sold), random.randint(0, lost)) for path, sold, lost in rows]
    pieces = halves + [(row[0], row[1] - half[1], row[2] - half[2]) for row, half in zip(rows, halves, strict=True)]
    random.shuffle(pieces)
    journeys, split = (read([(*row, row[1] * price) for row in each]) for each in (rows, pieces))
    credit = method(journeys)
    table = credit.table().sort("channel")
    assert table["conversions"].sum() == pytest.approx(sum(row[1] for row in rows))
    assert table["conversions"].min() >= 0
    np.testing.assert_allclose(table["value"], price * table["conversions"], atol=1e-6)
    assert_frame_equal(method(split).table().sort("channel"), table)
    assert_frame_equal(method(read(split.table().rows())).table().sort("channel"), table)
    if not isinstance(credit, attribution.BaggedCredit):  # Its bags are drawn anew: see the next test.
        renamed = attribution.group_channels(journeys, dict(zip("ABCD", "ZYXW", strict=True)))
        np.testing.assert_allclose(method(renamed).conversions[::-1], credit.conversions, atol=1e-6)


def test_renaming_channels_moves_bagged_credit_by_no_more_than_another_key(simulated):
    renamed = attribution.group_channels(simulated, lambda name: str(9 - simulated.channels.index(name)))
    first, second = (attribution.bagged_logistic(simulated, key=key).conversions for key in (0, 1))
    assert np.abs(first / second - 1).max() < 0.03
    np.testing.assert_allclose(attribution.bagged_logistic(renamed).conversions[::-1], first, rtol=0.03)


EVENT = st.tuples(st.integers(0, 3), st.sampled_from("ABC"), st.booleans())


@settings(max_examples=12)
@given(events=st.lists(EVENT, max_size=20), random=st.randoms(use_true_random=True))
def test_time_decay_adds_up_and_ignores_shuffling_sharding_and_renaming(events, random):
    rows = [(user, day, *rest) for day, (user, *rest) in enumerate([(0, "A", True), (1, "B", False), *events])]

    def read(rows):
        frame = pl.DataFrame(rows, ["user", "time", "channel", "conversion"], orient="row")
        return attribution.read_events(frame, **{name: name for name in frame.columns}, time_unit="d")

    credit = attribution.time_decay(read(rows)).conversions
    assert credit.sum() == pytest.approx(sum(row[3] for row in rows))
    assert credit.min() >= 0
    random.shuffle(rows)
    shards = sum(read([row for row in rows if row[0] % 2 == odd]) for odd in (0, 1))
    renamed = attribution.group_channels(shards, dict(zip("ABC", "ZYX", strict=True)))
    np.testing.assert_allclose(attribution.time_decay(renamed).conversions[::-1], credit)


@over(NEED_NO_NULLS | NEED_NULLS | {"time_decay": attribution.time_decay})
def test_credit_by_journey_and_by_touch_adds_up(simulated, method):
    credit = method(simulated)
    prefix = "split_" * isinstance(credit, attribution.MarkovCredit)
    conversions, value = pl.sum(prefix + "conversions"), pl.sum(prefix + "value")
    journeys, touches = attribution.by_journey(credit, simulated), attribution.by_touch(credit, simulated)
    assert touches[prefix + "conversions"].min() >= 0
    summed = touches.group_by("journey", "user", "end", "channel").agg(conversions, value)
    assert_frame_equal(summed, journeys, check_row_order=False)
    np.testing.assert_allclose(journeys.group_by("journey").agg(conversions)[:, 1], 1)
    if not prefix:
        by_channel = journeys.group_by("channel").agg(conversions, value).sort("channel")
        np.testing.assert_allclose(by_channel[:, 1:].to_numpy().T, [credit.conversions, credit.value])


@every_method
@little_data
def test_a_row_equals_its_journeys_one_by_one(from_rows, method):
    singly = [("A > B", 1, 0)] * 3 + [("A > B", 0, 1)] * 7
    tables = (method(from_rows(*rows), resamples=20, key=4).table() for rows in (singly, [("A > B", 3, 7)]))
    assert_frame_equal(*tables)


@every_method
def test_a_log_equals_its_path_table(simulated, method):
    columns = {name: name for name in ("path", "conversions", "nulls", "value")}
    assert_frame_equal(method(attribution.read_paths(simulated.table(), **columns)).table(), method(simulated).table())


@every_method
@little_data
def test_one_conversion_beside_a_million(from_rows, method):
    credit = method(from_rows(("A", 1_000_000, 1_000_000), ("B > C > D", 1, 0)))
    assert credit.conversions.sum() == pytest.approx(1_000_001, abs=1e-6)
    assert credit.conversions.min() >= 0
    assert credit.conversions[3 if method is attribution.last_touch else 1] > 0


@every_method
def test_value_equal_to_conversions_gets_equal_credit(simulated, method):
    columns = {"path": "path", "conversions": "conversions", "nulls": "nulls", "value": "conversions"}
    credit = method(attribution.read_paths(simulated.table(), **columns))
    np.testing.assert_allclose(credit.value, credit.conversions)


@over(NEED_NO_NULLS)
def test_only_converting_paths_are_enough(from_rows, method):
    assert method(from_rows(("A > B", 1, 0), ("B > A", 1, 0))).conversions == pytest.approx([1, 1])


@over(NEED_NULLS)
def test_only_converting_paths_are_not_enough(from_rows, method):
    with pytest.raises(DataError, match="needs journeys that did not convert"):
        method(from_rows(("A > B", 1, 0), ("B > A", 1, 0)))


@every_method
def test_nothing_to_attribute_is_refused(from_rows, method):
    with pytest.raises(DataError, match="nothing to attribute"):
        method(from_rows(("A", 0, 5)))
    with pytest.raises(DataError, match="read_events or read_paths"):
        method(pl.DataFrame({"path": ["A"]}))


@over(MODELS)
def test_too_many_channels_are_refused(from_rows, method):
    with pytest.raises(DataError, match="Group the rare ones"):
        method(from_rows(*[(f"C{index}", 1, 1) for index in range(5001)]))


@over(MODELS)
def test_predict_matches_by_name_and_keeps_the_rows(simulated, method):
    credit = method(simulated)
    paths = ["Video", "Search > Email", "Video", "Aardvark > Video"]
    with pytest.warns(FitWarning, match="'Aardvark'"):
        predicted = attribution.predict(credit, attribution.read_paths(pl.DataFrame({"path": paths}), path="path"))
    known = dict(attribution.predict(credit, simulated).select("path", "probability").rows())
    assert predicted["path"].to_list() == paths
    assert predicted["probability"].to_list() == pytest.approx([known[path] for path in [*paths[:3], "Video"]])


@over(RULES)
def test_a_rule_cannot_predict(simulated, method):
    with pytest.raises(DataError, match="no model"):
        attribution.predict(method(simulated), simulated)


@over(MODELS | {"time_decay": attribution.time_decay})
def test_saving_and_loading(simulated, method, tmp_path):
    credit = method(simulated, resamples=20)
    jaxmta.save(credit, tmp_path / "credit.npz")
    jaxmta.save(simulated, tmp_path / "journeys.npz")
    loaded, journeys = jaxmta.load(tmp_path / "credit.npz"), jaxmta.load(tmp_path / "journeys.npz")
    assert_frame_equal(loaded.table(), credit.table())
    assert_frame_equal(method(journeys, resamples=20).table(), credit.table())
    assert_frame_equal(attribution.by_touch(loaded, journeys), attribution.by_touch(credit, simulated))
    if credit.model is not None:
        assert_frame_equal(attribution.predict(loaded, journeys), attribution.predict(credit, simulated))


def test_rules_and_markov_start_without_jax():
    script = """
import sys
from jaxmta import attribution
journeys = attribution.read_paths({"path": ["A > B > A"], "sales": [2]}, path="path", conversions="sales")
attribution.linear(journeys), attribution.markov(journeys), attribution.markov(journeys, order=2, resamples=20)
print("jax" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"
